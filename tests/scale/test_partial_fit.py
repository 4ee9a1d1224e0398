"""`partial_fit` of least squares and ridge equals `fit` on all the rows so far."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from samples import LAYOUTS, MAIN_LAYOUTS, sample
from scale_samples import assert_same_fit
from sklearn.base import clone

import truefit as tf

CUTS = [0, 1, 4, 90, 91, 300]
MODELS = [
    tf.LinearRegression(),
    tf.LinearRegression(fit_intercept=False),
    tf.LinearRegression(positive=True),
    tf.Ridge(5.0),
    tf.Ridge(5.0, standardize=True, fit_intercept=False),
]


def in_batches(model, X, y, weights=None, cuts=CUTS, store=np.array):
    model = clone(model)
    for span in (slice(*ends) for ends in pairwise(cuts)):
        model.partial_fit(store(X[span]), y[span], None if weights is None else weights[span])
    return model


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("layout", MAIN_LAYOUTS)
@pytest.mark.parametrize("rows", [4, 300])
def test_batches_give_the_fit_of_all_rows(model, layout, rows):
    X, y = sample(0, 300, density=1)
    weights = (1 + np.arange(300)) % 4
    found = in_batches(model, X, y, weights, CUTS[: CUTS.index(rows) + 1], LAYOUTS[layout])
    expected = clone(model).fit(X[:rows], y[:rows], weights[:rows])
    if getattr(model, "positive", False) and rows < 6:  # many solutions fit equally
        assert found.predict(X[:3]) == pytest.approx(expected.predict(X[:3]), abs=1e-7)
    else:
        assert_same_fit(found, expected, 1e-9)


def test_raw_and_aliased_columns_over_many_batches():
    X, y = sample(1, 3000)
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.full(3000, 0.1)])
    moved = X + np.array([0, 0, 2.0**40, 1.7e9, 0, 0, 0, 0])
    found = in_batches(tf.LinearRegression(), moved, y, cuts=range(0, 3001, 10))
    assert found.coef_ == pytest.approx(tf.LinearRegression().fit(X, y).coef_, abs=1e-10)
    assert found.aliased_ == ["x0", "x1", "x6", "x7"]


def test_a_polynomial_that_normal_equations_cannot_fit():
    X = np.vander(np.linspace(0, 1, 300), 12)[:, :-1]
    found = in_batches(tf.LinearRegression(), X, X.sum(axis=1))
    assert found.coef_ == pytest.approx(np.ones(11), abs=1e-6)


def test_new_levels_and_a_summary():
    X, y = sample(2, 300)
    frame = pd.DataFrame({"town": np.repeat(list("mazb"), 75), "a": X[:, 0] + 50})
    found = in_batches(tf.LinearRegression(), frame, y, store=pd.DataFrame)
    expected = tf.LinearRegression().fit(frame, y)
    assert_same_fit(found, expected, 1e-9)
    assert str(found.summary()).splitlines()[:-1] == str(expected.summary()).splitlines()[:-1]
    assert found.predict_interval(frame) == pytest.approx(expected.predict_interval(frame))


@pytest.mark.parametrize("model", [tf.LinearRegression(), tf.Ridge(3.0)])
def test_it_goes_on_from_a_fit_and_from_a_file(model, tmp_path):
    X, y = sample(3, 300)
    X, y = np.column_stack([X + 100, X[:, 0]]), np.column_stack([y, y**2])
    tf.save(clone(model).fit(X[:100], y[:100]), tmp_path / "first")
    tf.save(tf.load(tmp_path / "first").partial_fit(X[100:200], y[100:200]), tmp_path / "second")
    found = tf.load(tmp_path / "second").partial_fit(X[200:], y[200:])
    assert_same_fit(found, clone(model).fit(X, y), 1e-9)
    assert_same_fit(found.fit(X[:50], y[:50]), clone(model).fit(X[:50], y[:50]), 1e-12)


def test_a_bad_batch_changes_nothing():
    X, y = sample(4, 300)
    model = tf.Ridge().partial_fit(X[:100], y[:100])
    with pytest.raises(tf.InputError, match="NaN in column 'x0', row 0"):
        model.partial_fit(X * np.nan, y)
    with pytest.raises(tf.InputError, match="target"):
        model.partial_fit(X, X)
    assert_same_fit(model.partial_fit(X[100:], y[100:]), tf.Ridge().fit(X, y), 1e-10)


@pytest.mark.parametrize("columns", range(1, 12))
def test_the_observations_are_counted_exactly(columns):
    X, y = sample(0, 400, columns, density=1)
    summary = in_batches(tf.LinearRegression(), X, y, cuts=[0, 133, 400]).summary()
    assert re.search(r"observations +400\n", str(summary))


def test_it_never_forgets_a_fit_in_silence():
    X, y = sample(5, 50, 400)
    with pytest.raises(tf.InputError, match="cannot go on from this fit"):
        tf.Ridge().fit(X, y).partial_fit(X, y)


def test_a_batch_with_no_weight_changes_nothing():
    X, y = sample(0, 300)
    weights = np.repeat([1.0, 0.0, 2.0], 100)
    model = in_batches(tf.Ridge(), X, y, weights, cuts=[0, 100, 200, 300])
    assert_same_fit(model, tf.Ridge().fit(X, y, weights), 1e-10)
