"""Cases drawn at random: a model, a layout, a shape and a strength. A new seed gives cases that
nothing was tuned to."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import truefit as tf
from benchmarks.measure import Race
from benchmarks.sweep import races
from benchmarks.sweep.made import awkward, gaussian, target, words
from benchmarks.sweep.margins import classifying

KINDS = (
    "Ridge",
    "Lasso",
    "Elastic net",
    "Logistic",
    "L1 logistic",
    "Softmax",
    "Tuned ridge",
    "Tuned lasso",
    "Tuned logistic",
    "Squared hinge",
    "Hinge",
    "Poisson",
)
LAYOUTS: dict[str, Callable[[int, int], Any]] = {
    "": gaussian,
    "float32 ": partial(gaussian, dtype=np.float32),
    "badly conditioned ": awkward,
    "words ": partial(words, length=30),
}


def draw(seed: int) -> dict[str, Callable[[], Race]]:
    random = np.random.default_rng(seed)

    def between(least: float, most: float) -> float:
        return float(f"{least * (most / least) ** random.random():.2g}")

    cases = {}
    for kind in KINDS:
        tuned = kind.startswith("Tuned")
        for layout in LAYOUTS:
            if layout == "words ":
                rows = between(500, 5000 if tuned else 50_000)
                columns = between(500, 5000 if tuned else 100_000)
            else:
                entries = between(1000, 5e5 if tuned else 5e6)
                rows = between(max(100, entries / 3000), max(100, entries / 4))
                columns = max(4, entries / rows)
            shape = int(rows), int(columns)
            classes = int(between(3, 20)) if kind == "Softmax" else 2 * ("ogistic" in kind)
            name = f"{kind}, {layout}{shape[0]:,} × {shape[1]:,}"
            name += f", {classes} classes" * (classes > 2)
            strength = between(0.01, 0.5) if kind[:2] in ("La", "El", "L1") else between(0.01, 100)
            name += f", strength {strength:g}" * (not tuned)
            cases[name] = partial(_race, kind, partial(LAYOUTS[layout], *shape), classes, strength)
    return cases


def _race(kind: str, make: Callable[[], Any], classes: int, strength: float) -> Race:
    """An L1 strength is a share of the one that leaves no coefficient."""
    X = make()
    if kind.lower().endswith("hinge"):
        return classifying(X, loss=kind.lower().replace(" ", "_"), C=1 / strength)
    if kind == "Poisson":
        return races.poisson(X.astype(np.float64), strength / X.shape[0])
    y = target(X, classes, 0.5)
    all_zero = float(np.abs(X.T @ (y - y.mean())).max())
    model = {
        "Ridge": tf.Ridge(strength),
        "Lasso": tf.Lasso(strength * all_zero / len(y)),
        "Elastic net": tf.ElasticNet(2 * strength * all_zero / len(y)),
        "Logistic": tf.LogisticRegression(C=1 / strength),
        "L1 logistic": tf.LogisticRegression(C=1 / strength / all_zero, l1_ratio=1),
        "Softmax": tf.LogisticRegression(C=1 / strength),
        "Tuned ridge": tf.RidgeCV(10),
        "Tuned lasso": tf.LassoCV(alphas=30, eps=0.01),
        "Tuned logistic": tf.LogisticRegressionCV(Cs=10),
    }[kind]
    return (races.tuning if kind.startswith("Tuned") else races.fitting)(model, X, classes)
