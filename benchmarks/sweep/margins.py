"""Support vector machines, on seeded data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

import truefit
from benchmarks.measure import Contender, Race
from benchmarks.objectives import hinge, squared_hinge
from benchmarks.rows.common import LOOSE_TOO, default, liblinear
from benchmarks.rows.margins import kernel_race
from benchmarks.sweep.made import awkward, gaussian, split, table, target, words

TARGET = 3
SMALL = 10_000  # entries, up to which the race is between estimators, with their input checks


def _objective(ours: Any, X: Any, y: np.ndarray) -> Callable[[Any], float]:
    """What `ours` minimises, for the coefficients of any model."""

    def value(model: Any) -> float:
        coef = np.atleast_2d(model.coef_)
        scores = X @ coef.T + model.intercept_
        if isinstance(ours, truefit.LinearSVR):
            loss = np.maximum(np.abs(scores[:, 0] - y) - ours.epsilon, 0).sum()
        elif ours.multiclass == "argmax":
            own = np.arange(len(coef)) == y[:, None]
            loss = ((scores + ~own).max(axis=1) - scores[own]).sum()
        else:
            each = hinge if ours.loss == "hinge" else squared_hinge
            labels = range(len(coef)) if len(coef) > 1 else [1]
            loss = sum(each(scores[:, [k]], y == label).sum() for k, label in enumerate(labels))
        return ours.C * loss + (np.abs(coef).sum() if ours.l1_ratio else np.square(coef).sum() / 2)

    return value


def _linear(ours: Any, X: Any, y: np.ndarray, frame: Any = None) -> Race:
    """Against LIBLINEAR, whose penalty on the intercept fades as its column of `bias` grows."""
    value = _objective(ours, X, y)
    regression = isinstance(ours, truefit.LinearSVR)
    joint = not regression and ours.multiclass == "argmax"
    squared = ours.loss == "squared_hinge" and not joint
    accuracy = 1e-6 if squared else 1e-4
    best = value(clone(ours).set_params(tol=accuracy / 100).fit(X, y))

    def error(model: Any) -> float:
        return value(model) / best - 1

    def wrapped(name: str, peer: Any) -> Contender:
        peer.set_params(C=ours.C, intercept_scaling=3, max_iter=3000, random_state=0)
        models = {tol: clone(peer).set_params(tol=tol) for tol in LOOSE_TOO}
        return Contender(name, lambda tol: models[tol].fit(X, y), error, LOOSE_TOO)

    if regression:
        peers = [wrapped("scikit-learn", svm.LinearSVR(epsilon=ours.epsilon))]
    elif joint:
        peers = [wrapped("scikit-learn", svm.LinearSVC(multi_class="crammer_singer"))]
    elif y.max() > 1 or X.size <= SMALL:
        peers = [wrapped("scikit-learn", svm.LinearSVC(ours.penalty, ours.loss))]
    else:
        methods, rows = {"dual": "-s 3"}, sp.csr_matrix(X, dtype=np.float64)
        if squared:
            methods = {"L1": "-s 5 -R"} if ours.l1_ratio else {"primal": "-s 2 -R", "dual": "-s 1"}
        if squared and X.shape[0] > 100 * X.shape[1]:  # the dual is then far behind
            del methods["dual"]
        peers = [
            liblinear(f"LIBLINEAR {name}", f"{method} -c {ours.C}", rows, y, error, bias)
            for name, method in methods.items()
            for bias in [1 if "-R" in method else 3]
        ]
    stored = X if frame is None else frame
    return Race(default("truefit", ours, stored, y, error), peers, accuracy, TARGET)


def classifying(X: Any, classes: int = 2, noise: float = 0.3, **options: Any) -> Race:
    return _linear(truefit.LinearSVC(**options), X, target(X, classes, noise))


def tiny() -> Race:
    """Squared hinge, 100 × 5"""
    return classifying(gaussian(100, 5))


def small_hinge() -> Race:
    """Hinge, 500 × 20"""
    return classifying(gaussian(500, 20), loss="hinge")


def tall() -> Race:
    """Squared hinge, 1,000,000 × 10"""
    return classifying(gaussian(1_000_000, 10))


def tall_hinge() -> Race:
    """Hinge, 300,000 × 30 in float32, C = 0.01"""
    return classifying(gaussian(300_000, 30, np.float32), loss="hinge", C=0.01)


def square() -> Race:
    """Hinge, 1,500 × 1,500"""
    return classifying(gaussian(1500, 1500), loss="hinge")


def wide() -> Race:
    """Squared hinge, 50,000 × 500,000 tf-idf"""
    return classifying(words(50_000, 500_000, 60))


def conditioned() -> Race:
    """Squared hinge, 20,000 × 60 correlated columns in unlike units, C = 100"""
    return classifying(awkward(20_000, 60), C=100)


def lasso() -> Race:
    """L1 squared hinge, 20,000 × 50,000 tf-idf, C = 0.3"""
    return classifying(words(20_000, 50_000, 40), penalty="l1", C=0.3)


def hundred_classes() -> Race:
    """Squared hinge, 100 classes, 10,000 × 50"""
    return classifying(gaussian(10_000, 50), 100)


def topics() -> Race:
    """Hinge, 20 classes, 10,000 × 50,000 tf-idf"""
    return classifying(words(10_000, 50_000, 60), 20, loss="hinge")


def joint() -> Race:
    """Crammer–Singer, 10 classes, 5,000 × 40, C = 0.1"""
    return classifying(gaussian(5000, 40), 10, multiclass="argmax", C=0.1)


def categories() -> Race:
    """Hinge, a frame of 100,000 rows with up to 5,000 levels, C = 0.1"""
    frame, X = table(100_000, (10, 200, 5000))
    return _linear(truefit.LinearSVC(loss="hinge", C=0.1), X, target(X, 2), frame)


def regression() -> Race:
    """LinearSVR, 30,000 × 30"""
    X = gaussian(30_000, 30)
    return _linear(truefit.LinearSVR(epsilon=0.1), X, target(X))


def counts() -> Race:
    """LinearSVR with epsilon = 0, 5,000 × 10,000 raw word counts"""
    X = words(5000, 10_000, 15, unit=False)
    return _linear(truefit.LinearSVR(), X, target(X))


def tuning() -> Race:
    """LinearSVCCV, 8 Cs × 5 folds, 10,000 × 50; the error is the test score's shortfall"""
    X = gaussian(20_000, 50)
    train, test = split(X, target(X, 2), 10_000)
    Cs = np.geomspace(1e-4, 10, 8)
    ours, peer = truefit.LinearSVCCV(Cs=Cs), GridSearchCV(svm.LinearSVC(), {"C": Cs}, n_jobs=-1)
    best = clone(ours).fit(*train).score(*test)
    ours, peer = (
        default(name, model, *train, lambda fitted: best - fitted.score(*test))
        for name, model in (("truefit", ours), ("scikit-learn", peer))
    )
    return Race(ours, [peer], 1e-3, TARGET)


def _kernel(X: Any, rows: int, classes: int, predict: bool = False, **options: Any) -> Race:
    train, test = split(X, target(X, classes, curved=True), rows)
    return kernel_race("SVC" if classes else "SVR", train, test, TARGET, predict, **options)


def digits() -> Race:
    """SVC with the linear kernel, the 8 × 8 digits"""
    train, test = split(*load_digits(return_X_y=True), 1400)
    return kernel_race("SVC", train, test, TARGET, False, kernel="linear")


def small_kernel() -> Race:
    """RBF SVC, 200 × 5"""
    return _kernel(gaussian(5200, 5), 200, 2)


def tall_kernel() -> Race:
    """RBF SVC, 15,000 × 20 in float32"""
    return _kernel(gaussian(20_000, 20, np.float32), 15_000, 2)


def kernel_classes() -> Race:
    """RBF SVC, 50 classes, 3,000 × 30"""
    return _kernel(gaussian(5000, 30), 3000, 50)


def kernel_text() -> Race:
    """RBF SVC, 3,000 × 20,000 tf-idf"""
    return _kernel(words(5000, 20_000, 40), 3000, 2)


def weak_kernel() -> Race:
    """RBF SVR, 3,000 × 8, C = 100"""
    return _kernel(gaussian(6000, 8), 3000, 0, C=100)


def polynomial() -> Race:
    """Cubic SVC, 3 classes, 4,000 × 100"""
    return _kernel(gaussian(7000, 100), 4000, 3, kernel="poly", coef0=1)


def few_predictions() -> Race:
    """Predictions of an RBF SVC for 10 rows, from 3,000 × 30"""
    return _kernel(gaussian(3010, 30), 3000, 3, predict=True)


CASES = {
    f"svm {case.__name__.replace('_', ' ')}": case
    for case in (
        *(tiny, small_hinge, tall, tall_hinge, square, wide, conditioned, lasso, hundred_classes),
        *(topics, joint, categories, regression, counts, tuning, digits, small_kernel),
        *(tall_kernel, kernel_classes, kernel_text, weak_kernel, polynomial, few_predictions),
    )
}
