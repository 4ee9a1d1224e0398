"""Support vector machines."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.base import clone

import truefit
from benchmarks import datasets
from benchmarks.measure import Contender, Race
from benchmarks.objectives import excess, hinge, squared_hinge
from benchmarks.rows.common import HAS_INTELEX, default, liblinear, tight, tuned


def _hinge(X: Any, y: np.ndarray) -> Race:
    ours = truefit.LinearSVC(loss="hinge")
    error = excess(hinge, X, y, clone(ours).set_params(tol=1e-7).fit(X, y), l2=1)
    peers = [liblinear(f"LIBLINEAR, bias {b}", "-s 3 -c 1", X, y, error, b) for b in (1, 3, 10)]
    return Race(default("truefit", ours, X, y, error), peers, 1e-4, 2)


def hinge_census() -> Race:
    """Hinge SVM, a9a, C = 1"""
    return _hinge(*datasets.libsvm("a9a"))


def hinge_text() -> Race:
    """Hinge SVM, R8 tf-idf, C = 1"""
    X, topics = datasets.r8()
    return _hinge(X, 1 * (topics == "earn"))


def squared_hinge_images() -> Race:
    """Squared hinge, Fashion-MNIST, shirts against the rest, C = 1"""
    images, classes = datasets.fashion()
    X, y, ours = images / 255, 1 * (classes == 6), truefit.LinearSVC()
    error = excess(squared_hinge, X, y, tight(ours, X, y), l2=1)
    model = svm.LinearSVC(dual=False, intercept_scaling=10)
    peers = [tuned("scikit-learn primal", model, X, y, error, first=1e-3)]
    return Race(default("truefit", ours, X, y, error), peers, 1e-6, 2, X.nbytes)


def kernel_race(
    name: str, train: tuple, test: tuple, target: float, predict: bool, **options: Any
) -> Race:
    """The error is the test score's shortfall from ours. Peers try their default tolerance last."""
    ours = getattr(truefit, name)(**options)
    best = clone(ours).fit(*train).score(*test)
    narrow = hasattr(train[0], "toarray") and train[0].shape[1] < 1000  # the peers are faster dense
    theirs = [part.toarray() if narrow else part for part in (train[0], test[0])]

    def entrant(label: str, model: Any, X: Any, new: Any, tolerances: tuple) -> Contender:
        def error(fitted: Any) -> float:
            return best - fitted.score(new, test[1])

        def fit(tol: float | None) -> Any:
            return clone(model).set_params(tol=tol).fit(X, train[1])

        if not predict:
            return Contender(label, fit, error, tolerances)
        fitted = fit(tolerances[-1])
        return Contender(label, lambda _: fitted.predict(new), lambda _: error(fitted))

    options["cache_size"] = ours.cache_size
    libraries = {}
    if HAS_INTELEX:
        libraries["intelex"] = import_module("sklearnex.svm")
    if not HAS_INTELEX or len(train[1]) <= 5000:  # beyond that, LIBSVM is several times slower
        libraries["scikit-learn"] = svm
    peers = [
        entrant(label, getattr(library, name)(**options), *theirs, (1e-1, 1e-2, 1e-3))
        for label, library in libraries.items()
    ]
    return Race(entrant("truefit", ours, train[0], test[0], (None,)), peers, 1e-3, target)


def _census(predict: bool) -> Race:
    return kernel_race("SVC", datasets.libsvm("a9a"), datasets.libsvm("a9a.t", 123), 3, predict)


def _images(predict: bool) -> Race:
    (X, y), (new, truth) = datasets.fashion(), datasets.fashion("t10k")
    return kernel_race("SVC", (X[:10_000] / 255, y[:10_000]), (new / 255, truth), 3, predict, C=10)


def all_images() -> Race:
    """RBF SVM, all 60,000 rows of Fashion-MNIST, C = 10; the error is on the test set"""
    (X, y), (new, truth) = datasets.fashion(), datasets.fashion("t10k")
    ours = default(
        "truefit", truefit.SVC(C=10), X / 255, y, lambda m: 1 - m.score(new / 255, truth)
    )
    return Race(ours, [], 1, 1, 8 * X.size)


def _delays(predict: bool) -> Race:
    table = datasets.flights().sample(40_000, random_state=0)
    X = table[["dep_delay", "distance", "air_time", "month", "day", "hour"]].to_numpy(float)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), table.arr_delay.to_numpy() / 60
    return kernel_race("SVR", (X[:20_000], y[:20_000]), (X[20_000:], y[20_000:]), 2, predict)


def _row(work: str, race: Callable[..., Race], *arguments: Any) -> Callable[[], Race]:
    def row() -> Race:
        return race(*arguments)

    row.__doc__ = work
    return row


ROWS = {
    "J1": hinge_census,
    "J2": hinge_text,
    "J3": squared_hinge_images,
    "K1": _row("RBF SVM, a9a", _census, False),
    "K2": _row("Its predictions, 16,281 rows", _census, True),
    "K3": _row("RBF SVM, 10,000 rows of Fashion-MNIST, C = 10", _images, False),
    "K4": _row("Its predictions, 10,000 rows", _images, True),
    "K5": _row("RBF SVR, 20,000 flights × 6", _delays, False),
    "K6": _row("Its predictions, 20,000 rows", _delays, True),
    "K7": all_images,
}
