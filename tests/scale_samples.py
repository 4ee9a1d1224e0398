"""Models that take their rows in parts, and what it means to agree with the fit in memory."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from oracles import objective

import truefit as tf

# Each model, with the number of classes that it is given.
MODELS = {
    "least squares": (tf.LinearRegression(), 0),
    "least squares through zero": (tf.LinearRegression(fit_intercept=False), 0),
    "bounded least squares": (tf.LinearRegression(positive=True), 0),
    "ridge": (tf.Ridge(3.0, standardize=True), 0),
    "lasso": (tf.Lasso(0.05), 0),
    "elastic net": (tf.ElasticNet(0.05, standardize=True), 0),
    "poisson": (tf.PoissonRegressor(alpha=0.1, l1_ratio=0.5), 3),
    "logistic": (tf.LogisticRegression(), 2),
    "balanced logistic": (tf.LogisticRegression(class_weight="balanced", standardize=True), 2),
    "unpenalised logistic": (tf.LogisticRegression(C=np.inf), 2),
    "sparse logistic": (tf.LogisticRegression(C=0.05, l1_ratio=1), 2),
    "softmax": (tf.LogisticRegression(), 3),
    "reference softmax": (tf.LogisticRegression(C=np.inf, reference_class=1), 3),
    "sparse softmax": (tf.LogisticRegression(C=0.1, l1_ratio=0.7), 3),
    "logistic by pairs": (tf.LogisticRegression(multiclass="ovo"), 3),
    "squared hinge": (tf.LinearSVC(), 2),
    "squared hinge, one against the rest": (tf.LinearSVC(), 3),
    "sparse squared hinge": (tf.LinearSVC("l1", C=0.1), 2),
}
TUNED = {
    "ridge by leaving one out": (tf.RidgeCV(), 0),
    "tuned ridge": (tf.RidgeCV(cv=4, standardize=True), 0),
    "tuned lasso": (tf.LassoCV(alphas=20), 0),
    "elastic net by absolute error": (
        tf.ElasticNetCV(alphas=8, l1_ratio=[0.3, 1], scoring="mae"),
        0,
    ),
    "tuned logistic": (tf.LogisticRegressionCV(Cs=6, cv=3, class_weight="balanced"), 2),
    "tuned sparse softmax": (tf.LogisticRegressionCV(Cs=4, l1_ratios=1, cv=3), 3),
    "tuned softmax by classes": (tf.LogisticRegressionCV(Cs=4, cv=3, multiclass="ovr"), 3),
}
CUTS = [0, 0, 1, 40, 40, 170, 300]  # of 300 rows: empty, tiny and uneven


def in_chunks(*columns, cuts=CUTS, layout=None, client=None):
    def load(start, stop):
        X, *others = (None if column is None else column[start:stop] for column in columns)
        return tf.Chunk(layout(X) if layout else X, *others)

    return tf.Chunks([partial(load, *span) for span in pairwise(cuts)], client)


KINDS = {0: "squared", 2: "logistic", 3: "softmax"}


def objective_of(model, X, y):
    ratio = model.l1_ratio
    strength = 1 / model.C if hasattr(model, "C") else model.alpha * (len(y) if ratio else 1)
    kind, penalty = (
        KINDS[len(getattr(model, "classes_", []))],
        (strength * ratio, strength * (1 - ratio)),
    )
    return objective(kind, X, y, model.coef_, model.intercept_, 1.0, *penalty)


def assert_same_fit(found, expected, within=1e-6):
    assert found.certificate_.converged
    assert found.certificate_.measure == expected.certificate_.measure
    if hasattr(expected, "curve_"):
        assert found.curve_.grid == pytest.approx(expected.curve_.grid, rel=1e-8)
        assert found.scores_ == pytest.approx(expected.scores_, rel=5e-3)
        assert found.curve_.chosen == expected.curve_.chosen
    assert found.coef_ == pytest.approx(expected.coef_, abs=within)
    assert found.intercept_ == pytest.approx(expected.intercept_, abs=within, rel=within)
    assert np.array_equal(getattr(found, "classes_", []), getattr(expected, "classes_", []))
