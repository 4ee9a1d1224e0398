"""Perceptrons and stochastic gradient descent, on seeded data."""

from typing import Any

import numpy as np
from sklearn import linear_model as sk
from sklearn.base import clone

import truefit
from benchmarks.measure import Contender, Race
from benchmarks.rows.online import FIVE_PASSES
from benchmarks.sweep.made import gaussian, split, table, target, words

TARGET = 3
NOISE = 0.003  # in a test score, from the order of the rows alone


def _race(name: str, X: Any, classes: int, rows: int, frame: Any = None, **options: Any) -> Race:
    """The error is the test score's shortfall from scikit-learn's, on the same settings."""
    y, options = target(X, classes), {"random_state": 0} | options
    peer = getattr(sk, name)(**options, **({"n_jobs": -1} if classes > 2 else {}))
    train, test = split(X, y, rows)
    reached = clone(peer).fit(*train).score(*test)

    def contender(label: str, model: Any, stored: Any) -> Contender:
        train, test = split(stored, y, rows)
        return Contender(
            label, lambda _: clone(model).fit(*train), lambda fitted: reached - fitted.score(*test)
        )

    ours = contender("truefit", getattr(truefit, name)(**options), X if frame is None else frame)
    return Race(ours, [contender("scikit-learn", peer, X)], NOISE, TARGET)


def tiny() -> Race:
    """SGDClassifier on its defaults, 200 × 10"""
    return _race("SGDClassifier", gaussian(10_200, 10), 2, 200)


def tall() -> Race:
    """SGDRegressor on its defaults, 1,000,000 × 20 in float32"""
    return _race("SGDRegressor", gaussian(1_020_000, 20, np.float32), 0, 1_000_000)


def text() -> Race:
    """SGDClassifier on its defaults, 100,000 × 200,000 tf-idf"""
    return _race("SGDClassifier", words(120_000, 200_000, 50), 2, 100_000)


def topics() -> Race:
    """Logistic SGD, 5 passes, 20 classes, 20,000 × 50,000 tf-idf"""
    X = words(30_000, 50_000, 60)
    return _race("SGDClassifier", X, 20, 20_000, loss="log_loss", **FIVE_PASSES)


def categories() -> Race:
    """Elastic-net SGDRegressor, 5 passes, a frame of 200,000 rows with up to 5,000 levels"""
    frame, X = table(220_000, (10, 200, 5000))
    return _race("SGDRegressor", X, 0, 200_000, frame, penalty="elasticnet", **FIVE_PASSES)


def hundred_classes() -> Race:
    """Perceptron, 5 passes in file order, 100 classes, 20,000 × 100"""
    return _race("Perceptron", gaussian(25_000, 100), 100, 20_000, shuffle=False, **FIVE_PASSES)


def stream() -> Race:
    """SGDClassifier, 300 calls of partial_fit with 32 × 20"""
    X = gaussian(19_600, 20)
    (X, y), test = split(X, target(X, 2), 9600)

    def learn(library: Any) -> Any:
        model = library.SGDClassifier(random_state=0)
        for start in range(0, len(y), 32):
            model.partial_fit(X[start : start + 32], y[start : start + 32], [0, 1])
        return model

    reached = learn(sk).score(*test)
    ours, peer = (
        Contender(name, learn, lambda fitted: reached - fitted.score(*test), (library,))
        for name, library in (("truefit", truefit), ("scikit-learn", sk))
    )
    return Race(ours, [peer], NOISE, TARGET)


CASES = {
    f"online {case.__name__.replace('_', ' ')}": case
    for case in (tiny, tall, text, topics, categories, hundred_classes, stream)
}
