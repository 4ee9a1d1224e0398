"""Least squares, the lasso, logistic regression and their kin, on seeded data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import truefit as tf
from benchmarks.measure import Race
from benchmarks.sweep.made import awkward, gaussian, table, words
from benchmarks.sweep.races import bayesian, components, fitting, huber, poisson, predicting, tuning


def _with_levels(ours: Any, rows: int, levels: tuple[int, ...], classes: int = 0) -> Race:
    frame, X = table(rows, levels)
    return fitting(ours, X, classes, frame)


def _in_frame(kind: Callable, X: np.ndarray) -> Any:
    return kind({f"x{at}": column for at, column in enumerate(X.T.copy())})


def _from_frame(ours: Any, kind: Callable, X: np.ndarray, classes: int = 0) -> Race:
    """The peers are given the array."""
    return fitting(ours, X, classes, _in_frame(kind, X))


LOGISTIC, F32 = tf.LogisticRegression, np.float32
_pandas = partial(_in_frame, pd.DataFrame)

# Each case's name says what the work is.
CASES: dict[str, Callable[[], Race]] = {
    "Least squares, 300 × 10": lambda: fitting(tf.LinearRegression(), gaussian(300, 10)),
    "Ridge, 300 × 10": lambda: fitting(tf.Ridge(), gaussian(300, 10)),
    "Lasso, 300 × 10": lambda: fitting(tf.Lasso(0.01), gaussian(300, 10)),
    "Logistic, 300 × 10": lambda: fitting(LOGISTIC(), gaussian(300, 10), 2),
    "Softmax, 100 × 4, 3 classes": lambda: fitting(LOGISTIC(), gaussian(100, 4), 3),
    "L1 logistic, 300 × 10": lambda: fitting(LOGISTIC(l1_ratio=1), gaussian(300, 10), 2),
    "Ridge, 5,000 × 50": lambda: fitting(tf.Ridge(), gaussian(5000, 50)),
    "Lasso, 5,000 × 50, badly conditioned": lambda: fitting(tf.Lasso(0.003), awkward(5000, 50)),
    "Logistic, 5,000 × 50": lambda: fitting(LOGISTIC(), gaussian(5000, 50), 2),
    "Softmax, 5,000 × 50, 10 classes": lambda: fitting(LOGISTIC(), gaussian(5000, 50), 10),
    "Least squares, 10 million × 8": lambda: fitting(tf.LinearRegression(), gaussian(10**7, 8)),
    "Ridge, 1 million × 60, float32": lambda: fitting(tf.Ridge(), gaussian(10**6, 60, F32)),
    "Ridge, 2,000 × 2,000": lambda: fitting(tf.Ridge(), gaussian(2000, 2000)),
    "Ridge, 400 × 30,000": lambda: fitting(tf.Ridge(), gaussian(400, 30_000)),
    "Ridge, words 30,000 × 100,000": lambda: fitting(tf.Ridge(), words(30_000, 100_000, 40)),
    "Positive ridge, words 5,000 × 20,000": lambda: fitting(
        tf.Ridge(positive=True), words(5000, 20_000, 30)
    ),
    "Ridge, frame of 300,000 rows, 50,000 levels": lambda: _with_levels(
        tf.Ridge(), 300_000, (50_000, 30)
    ),
    "Ridge, Polars frame 500,000 × 20": lambda: _from_frame(
        tf.Ridge(), pl.DataFrame, gaussian(500_000, 20)
    ),
    "Lasso, 500,000 × 40": lambda: fitting(tf.Lasso(0.01), gaussian(500_000, 40)),
    "Strong lasso, 500 × 10,000": lambda: fitting(tf.Lasso(0.08), gaussian(500, 10_000)),
    "Weak lasso, 300 × 3,000, float32": lambda: fitting(tf.Lasso(0.005), gaussian(300, 3000, F32)),
    "Elastic net, 1,500 × 1,500, badly conditioned": lambda: fitting(
        tf.ElasticNet(0.01), awkward(1500, 1500)
    ),
    "Weak lasso, words 10,000 × 50,000": lambda: fitting(tf.Lasso(2e-4), words(10_000, 50_000, 40)),
    "Logistic, 3 million × 8": lambda: fitting(LOGISTIC(), gaussian(3 * 10**6, 8), 2),
    "Logistic, 200,000 × 100, float32": lambda: fitting(LOGISTIC(), gaussian(200_000, 100, F32), 2),
    "Logistic, 50,000 × 60, badly conditioned": lambda: fitting(LOGISTIC(), awkward(50_000, 60), 2),
    "Logistic, pandas frame 100,000 × 20": lambda: _from_frame(
        LOGISTIC(), pd.DataFrame, gaussian(100_000, 20), 2
    ),
    "Weak logistic, 2,000 × 2,000": lambda: fitting(LOGISTIC(C=100), gaussian(2000, 2000), 2),
    "Strong logistic, 300 × 20,000": lambda: fitting(LOGISTIC(C=0.001), gaussian(300, 20_000), 2),
    "Logistic, words 50,000 × 100,000": lambda: fitting(LOGISTIC(), words(50_000, 100_000, 40), 2),
    "Logistic, frame of 300,000 rows, 50,000 levels": lambda: _with_levels(
        LOGISTIC(), 300_000, (50_000, 30), 2
    ),
    "Logistic, words hashed into 5,000 × 1 million": lambda: fitting(
        LOGISTIC(), words(5000, 2**20, 40), 2
    ),
    "Softmax, 20,000 × 40, 100 classes": lambda: fitting(LOGISTIC(), gaussian(20_000, 40), 100),
    "Softmax, words 10,000 × 30,000, 20 classes": lambda: fitting(
        LOGISTIC(C=10), words(10_000, 30_000, 40), 20
    ),
    "L1 logistic, 20,000 × 200": lambda: fitting(
        LOGISTIC(C=0.01, l1_ratio=1), gaussian(20_000, 200), 2
    ),
    "L1 logistic, words 20,000 × 50,000": lambda: fitting(
        LOGISTIC(l1_ratio=1), words(20_000, 50_000, 40), 2
    ),
    "L1 softmax, 3,000 × 60, 5 classes": lambda: fitting(
        LOGISTIC(C=0.05, l1_ratio=1), gaussian(3000, 60), 5
    ),
    "Principal components, 20 of 20,000 × 300": lambda: components(awkward(20_000, 300), 20),
    "Poisson, 300 × 10": lambda: poisson(gaussian(300, 10), 0.01),
    "Poisson, words 20,000 × 5,000": lambda: poisson(words(20_000, 5000, 30), 1e-4),
    "Huber, 300 × 10": lambda: huber(gaussian(300, 10)),
    "Huber, 10,000 × 40, badly conditioned": lambda: huber(awkward(10_000, 40)),
    "Bayesian ridge, 300 × 10": lambda: bayesian(gaussian(300, 10)),
    "Tuned ridge, 300 × 10": lambda: tuning(tf.RidgeCV(), gaussian(300, 10)),
    "Tuned ridge, 5 folds, 20,000 × 100": lambda: tuning(
        tf.RidgeCV(20, cv=5), awkward(20_000, 100)
    ),
    "Tuned lasso, 300 × 10": lambda: tuning(tf.LassoCV(), gaussian(300, 10)),
    "Tuned lasso, 100,000 × 50": lambda: tuning(tf.LassoCV(), gaussian(100_000, 50)),
    "Tuned elastic net, 200 × 2,000": lambda: tuning(
        tf.ElasticNetCV(alphas=30, eps=0.01), gaussian(200, 2000)
    ),
    "Tuned logistic, 300 × 10": lambda: tuning(
        tf.LogisticRegressionCV(Cs=10), gaussian(300, 10), 2
    ),
    "Tuned logistic, 30,000 × 40": lambda: tuning(
        tf.LogisticRegressionCV(Cs=10), awkward(30_000, 40), 2
    ),
    "Tuned logistic, words 5,000 × 20,000": lambda: tuning(
        tf.LogisticRegressionCV(Cs=10), words(5000, 20_000, 30), 2
    ),
    "Tuned softmax, 3,000 × 20, 5 classes": lambda: tuning(
        tf.LogisticRegressionCV(Cs=10), gaussian(3000, 20), 5
    ),
    "Predict, one row": lambda: predicting("predict", gaussian(2000, 20), 1, 0),
    "Predict, one row of a pandas frame": lambda: predicting(
        "predict", gaussian(2000, 20), 1, 2, _pandas
    ),
    "Predict, 1 million × 30": lambda: predicting("predict", gaussian(10**6, 30), 10**6, 0),
    "Probabilities, one sparse row": lambda: predicting(
        "predict_proba", words(2000, 50_000, 40), 1, 2
    ),
    "Probabilities, 500,000 × 30, float32": lambda: predicting(
        "predict_proba", gaussian(500_000, 30, F32), 500_000, 2
    ),
    "Probabilities, 100,000 × 30, 20 classes": lambda: predicting(
        "predict_proba", gaussian(10**5, 30), 10**5, 20
    ),
    "Classes, words 100,000 × 50,000, 10 classes": lambda: predicting(
        "predict", words(10**5, 50_000, 40), 10**5, 10
    ),
}
