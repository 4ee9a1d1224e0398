"""Perceptrons and stochastic gradient descent, at no lower test accuracy than the peer's."""

import sys
from typing import Any

import numpy as np
from sklearn import linear_model as sk
from sklearn.base import clone

import truefit
from benchmarks import datasets
from benchmarks.measure import Contender, Race

FIVE_PASSES = {"max_iter": 5, "tol": None, "random_state": 0}


def _race(ours: Any, peer: Any, train: tuple, test: tuple, target: float = 5) -> Race:
    """The error is the share of the test rows that are wrong."""

    def contender(name: str, model: Any) -> Contender:
        def error(fitted: Any) -> float:
            print(f"{name}: test accuracy {(score := fitted.score(*test)):.4f}", file=sys.stderr)
            return 1 - score

        return Contender(name, lambda _: clone(model).fit(*train), error)

    rival = contender("scikit-learn", peer.set_params(n_jobs=-1))
    size = train[0].nbytes if isinstance(train[0], np.ndarray) else 0
    return Race(contender("truefit", ours), [rival], rival.error(rival.run(None)), target, size)


def _fashion() -> list[tuple]:
    return [(images / 255, y) for images, y in map(datasets.fashion, ("train", "t10k"))]


def perceptron() -> Race:
    """Perceptron, 5 passes in file order, Fashion-MNIST"""
    # Its last weights swing by points of accuracy with the order, so both take the same one.
    models = (library.Perceptron(shuffle=False, **FIVE_PASSES) for library in (truefit, sk))
    return _race(next(models), next(models), *_fashion())


def averaged_perceptron() -> Race:
    """The same, shuffled, and ours averaged"""
    ours = truefit.Perceptron(average=True, **FIVE_PASSES)
    return _race(ours, sk.Perceptron(**FIVE_PASSES), *_fashion())


def _averaged_logistic() -> list[Any]:
    return [lib.SGDClassifier("log_loss", average=True, **FIVE_PASSES) for lib in (truefit, sk)]


def averaged_logistic() -> Race:
    """Averaged logistic SGD, 5 passes, Fashion-MNIST"""
    return _race(*_averaged_logistic(), *_fashion())


def text() -> Race:
    """The same on R8 tf-idf, 8 classes"""
    X, topics = datasets.r8()
    train = 5485  # the stories of the training file come first
    return _race(*_averaged_logistic(), (X[:train], topics[:train]), (X[train:], topics[train:]), 2)


ROWS = {"L1": perceptron, "L2": averaged_perceptron, "L3": averaged_logistic, "L4": text}
