"""An estimator with a smooth loss, and the peers that solve its problem."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model as sk
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import truefit as tf
from benchmarks.measure import TOLERANCES, Contender, Race
from benchmarks.objectives import logistic, objective, softmax, squared
from benchmarks.rows.common import HAS_INTELEX, liblinear
from benchmarks.rows.inference import bayesian_race, huber_race, poisson_race
from benchmarks.sweep.made import target

TARGET = 3
SMALL = 10_000  # entries, up to which the race is between estimators, with their input checks
LONG = 100_000  # iterations: peers stop on their tolerance


def _fits(name: str, model: Any, X: Any, y: Any, error: Callable, option: str = "") -> Contender:
    """With `option`, at the loosest value of that which will do. Building it is not timed."""
    tolerances = TOLERANCES[::2] if option else (None,)
    models = {tol: clone(model).set_params(**{option: tol} if option else {}) for tol in tolerances}
    return Contender(name, lambda tol: models[tol].fit(X, y), error, tolerances)


def _value(ours: Any, X: Any, y: np.ndarray, model: Any, strength: float) -> float:
    """What `ours` minimises at that alpha or C, for the coefficients of any model."""
    ratio = getattr(ours, "l1_ratio_", ours.l1_ratio)
    if is_classifier(ours):
        loss, size = softmax if y.max() > 1 else logistic, 1 / strength
    else:
        loss, size = squared, strength * (len(y) if ratio else 1)
    coef, intercept = (np.asarray(part, float) for part in (model.coef_, model.intercept_))
    return objective(loss, X, y, coef, intercept, size * ratio, size * (1 - ratio))


def fitting(ours: Any, X: Any, classes: int = 0, frame: Any = None, noise: float = 0.5) -> Race:
    y = target(X, classes, noise)
    y = y if classes else y.astype(X.dtype)
    strength = getattr(ours, "C", getattr(ours, "alpha", 0.0))
    value = partial(_value, ours, X, y, strength=strength)
    best = value(clone(ours).set_params(tol=1e-9).fit(X, y))

    def error(model: Any) -> float:
        return value(model) / best - 1

    peers = _classifiers if classes else _lassos if ours.l1_ratio else _ridges
    fits = partial(_fits, X=X, y=y, error=error)
    mine = fits("truefit", ours, X=X if frame is None else frame)
    return Race(mine, list(peers(ours, X, y, fits)), 1e-6, TARGET)


def _ridges(ours: Any, X: Any, y: Any, fits: Callable) -> Any:
    alpha = getattr(ours, "alpha", 0.0)
    if getattr(ours, "positive", False):
        yield fits("scikit-learn", sk.Ridge(alpha, positive=True, max_iter=LONG), option="tol")
    elif sp.issparse(X):
        for solver in ("sparse_cg", "lsqr"):
            yield fits(f"scikit-learn {solver}", sk.Ridge(alpha, solver=solver), option="tol")
    else:
        yield fits("scikit-learn Cholesky", sk.Ridge(alpha, solver="cholesky"))
        if X.size < 10**5 and not alpha:
            yield fits("scikit-learn", sk.LinearRegression())
        if HAS_INTELEX and X.shape[0] > X.shape[1]:
            from sklearnex import linear_model as intelex

            yield fits("intelex", intelex.Ridge(alpha) if alpha else intelex.LinearRegression())


def _lassos(ours: Any, X: Any, y: Any, fits: Callable) -> Any:
    import skglm

    columns = X.tocsc() if sp.issparse(X) else np.asfortranarray(X)
    tall = X.shape[0] > 5 * X.shape[1] and not sp.issparse(X)
    shared = {"alpha": ours.alpha, "l1_ratio": ours.l1_ratio}
    model = sk.ElasticNet(max_iter=LONG, precompute=tall, **shared)
    yield fits("scikit-learn", model, X=columns, option="tol")
    if not tall:
        yield fits("skglm", skglm.ElasticNet(max_iter=1000, **shared), X=columns, option="tol")


def _classifiers(ours: Any, X: Any, y: Any, fits: Callable) -> Any:
    def sklearn(solver: str) -> Contender:
        model = sk.LogisticRegression(
            C=ours.C, l1_ratio=ours.l1_ratio, solver=solver, max_iter=3000
        )
        return fits(f"scikit-learn {solver}", model, option="tol")

    two = y.max() == 1
    error = fits.keywords["error"]  # type: ignore[attr-defined]
    if ours.l1_ratio and two and X.size <= SMALL:
        model = sk.LogisticRegression(
            C=ours.C, l1_ratio=1, solver="liblinear", intercept_scaling=100
        )
        yield fits("scikit-learn liblinear", model, option="tol")
    elif ours.l1_ratio and two:
        import skglm

        model = skglm.SparseLogisticRegression(alpha=1 / ours.C / len(y), max_iter=1000)
        yield fits(
            "skglm", model, X=X.tocsc() if sp.issparse(X) else np.asfortranarray(X), option="tol"
        )
        yield liblinear("LIBLINEAR", f"-s 6 -c {ours.C} -R", sp.csr_matrix(X), y, error, 1)
    elif ours.l1_ratio:
        yield sklearn("saga")
    else:
        if X.shape[1] * (1 if two else y.max() + 1) <= 1000:
            yield sklearn("newton-cholesky")
        yield sklearn("newton-cg")
        if X.shape[1] * y.max() <= 200_000:  # beyond that it is far behind
            yield sklearn("lbfgs")
        if two and sp.issparse(X):
            yield liblinear("LIBLINEAR", f"-s 0 -c {ours.C} -R", X, y, error, 1)


def tuning(ours: Any, X: Any, classes: int = 0) -> Race:
    """On one grid and the same folds. The final fit is scored, at the strength that it chose."""
    y = target(X, classes, 0.5)
    fitted, name = clone(ours).fit(X, y), "C" if classes else "alpha"
    grid = getattr(fitted, f"{name}s_")
    ours = clone(ours).set_params(**{f"{name}s": grid})

    def error(model: Any) -> float:
        strength = float(np.ravel(getattr(model, f"{name}_"))[0])
        best = fitted.path_.at(strength)
        return _value(fitted, X, y, model, strength) / _value(fitted, X, y, best, strength) - 1

    fits = partial(_fits, X=X, y=y, error=error)
    if classes:
        solver = "newton-cholesky" if X.shape[1] * classes <= 1000 else "newton-cg"
        shared = {"Cs": grid, "l1_ratios": (0,), "scoring": "neg_log_loss", "solver": solver}
        model = sk.LogisticRegressionCV(use_legacy_attributes=False, max_iter=3000, **shared)
    elif fitted.l1_ratio_:
        model = sk.ElasticNetCV(alphas=grid, l1_ratio=fitted.l1_ratio_, max_iter=LONG)
    else:
        theirs = fits("scikit-learn", sk.RidgeCV(grid, cv=ours.cv))
        return Race(fits("truefit", ours), [theirs], 1e-4, TARGET)
    peers = [
        fits(f"scikit-learn, {jobs} job(s)", clone(model).set_params(n_jobs=jobs), option="tol")
        for jobs in ((1, 2) if X.size > 50_000 else (1,))
    ]
    return Race(fits("truefit", ours), peers, 1e-4, TARGET)


def predicting(method: str, X: Any, rows: int, classes: int, store: Callable = lambda X: X) -> Race:
    y, fitted = target(X[:2000], classes), store(X[:2000])
    ours = (tf.LogisticRegression() if classes else tf.Ridge()).fit(fitted, y)
    theirs = (sk.LogisticRegression() if classes else sk.Ridge()).fit(fitted, y)
    theirs.coef_, theirs.intercept_, new = ours.coef_, ours.intercept_, store(X[:rows])
    expected = getattr(theirs, method)(new)

    def contender(name: str, model: Any) -> Contender:
        call = getattr(model, method)
        return Contender(name, lambda _: call(new), lambda found: np.abs(found - expected).max())

    return Race(contender("truefit", ours), [contender("scikit-learn", theirs)], 1e-5, TARGET)


def components(X: np.ndarray, count: int) -> Race:
    y = target(X)
    theirs = make_pipeline(PCA(count, random_state=0), sk.LinearRegression())
    expected = clone(theirs).set_params(pca__svd_solver="full").fit(X, y).score(X, y)
    fits = partial(_fits, X=X, y=y, error=lambda model: abs(model.score(X, y) - expected))
    ours = fits("truefit", tf.PrincipalComponentRegression(count))
    return Race(ours, [fits("scikit-learn", theirs)], 1e-6, TARGET)


def poisson(X: Any, alpha: float, ratio: float = 0.0) -> Race:
    y = 1.0 * np.random.default_rng(1).poisson(np.exp(target(X, noise=0.1) / 2))
    return poisson_race(X, X, y, alpha, ratio)


def huber(X: Any) -> Race:
    return huber_race(X, target(X, noise=0.5))


def bayesian(X: Any) -> Race:
    return bayesian_race(X, target(X, noise=0.5))
