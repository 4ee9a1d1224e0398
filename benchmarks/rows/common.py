"""Contenders that several rows use."""

from collections.abc import Callable
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks.measure import TOLERANCES, Contender

HAS_INTELEX = find_spec("sklearnex") is not None
LOOSE_TOO = (1, 0.3, *TOLERANCES[:14])


def default(name: str, model: Any, X: Any, y: Any, error: Callable) -> Contender:
    """Building the estimator is not timed."""
    own = clone(model)
    return Contender(name, lambda _: own.fit(X, y), error)


def tuned(
    name: str, model: Any, X: Any, y: Any, error: Callable, option: str = "tol", first: float = 1
) -> Contender:
    """A peer at the loosest tolerance that will do. Above `first` it is known to fall short."""
    tolerances = [tol for tol in TOLERANCES if tol <= first * 1.01]
    models = {tol: clone(model).set_params(**{option: tol}) for tol in tolerances}
    return Contender(name, lambda tol: models[tol].fit(X, y), error, tolerances)


def tight(model: Any, X: Any, y: Any) -> Any:
    """The reference optimum. A peer that beat it would show a negative error."""
    return clone(model).set_params(tol=1e-10).fit(X, y)


def liblinear(name: str, options: str, X: Any, y: Any, error: Callable, bias: float) -> Contender:
    """LIBLINEAR's own package, for two classes. Converting the data to its form is not counted.

    The intercept is a column of `bias`, or absent at −1. Its dual solvers penalise that column,
    so they approach a free intercept only as `bias` grows.
    """
    from liblinear import liblinearutil as lib

    problem = lib.problem(np.where(y > 0, 1.0, -1.0), X, bias)
    parameters = {tol: lib.parameter(f"{options} -B {bias} -e {tol} -q") for tol in LOOSE_TOO}

    def score(model: Any) -> float:
        sign = model.get_labels()[0]
        coef, intercept = model.get_decfun()
        return error(SimpleNamespace(coef_=sign * np.array(coef), intercept_=sign * intercept))

    return Contender(name, lambda tol: lib.train(problem, parameters[tol]), score, LOOSE_TOO)
