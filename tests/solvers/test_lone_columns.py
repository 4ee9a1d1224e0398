"""Merging the columns that only one row has changes no answer."""

import numpy as np
import pytest
import scipy.sparse as sp
from samples import sample
from sklearn.base import clone

import truefit as tf
from truefit.solvers.lone_columns import LoneColumns

ROWS, LONE = 150, 6000
FACTORS = np.random.default_rng(0).uniform(0.3, 3, LONE + 20)


def with_lone_columns(classes, dtype=np.float64):
    """Some rows have none, some columns are empty, and one lone entry is a stored zero."""
    shared, y = sample(0, ROWS, 10, classes)
    random = np.random.default_rng(1)
    values = np.append(0, random.normal(size=LONE - 1) / 8)
    owners = np.append(4, random.integers(5, ROWS, LONE - 1))
    lone = sp.csr_array((values, (owners, np.arange(LONE))), (ROWS, LONE + 10))
    return sp.hstack([lone, sp.csr_array(shared)], format="csr", dtype=dtype), y


def both_ways(model, X, y, monkeypatch):
    weights, merged, build = np.arange(ROWS) % 4 / 2, [], LoneColumns.__init__
    monkeypatch.setattr(LoneColumns, "__init__", lambda *given: merged.append(build(*given)))
    found = clone(model).fit(X, y, weights)
    assert merged
    assert found.certificate_.converged
    monkeypatch.setattr(LoneColumns, "suit", lambda _: False)
    return found, clone(model).fit(X, y, weights)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tf.Ridge(), 0),
        (tf.LogisticRegression(), 2),
        (tf.LogisticRegression(), 3),
        (tf.LogisticRegression(multiclass="ovo"), 3),
        (tf.LinearSVC(loss="hinge"), 2),
    ],
)
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"penalty_factor": FACTORS}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_fit_is_the_same(model, classes, options, dtype, monkeypatch):
    model = clone(model).set_params(tol=1e-11, **options)
    found, expected = both_ways(model, *with_lone_columns(classes, dtype), monkeypatch)
    assert found.coef_ == pytest.approx(expected.coef_, abs=2e-5)
    assert found.intercept_ == pytest.approx(expected.intercept_, abs=2e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_tuning_is_the_same(classes, monkeypatch):
    model = tf.LogisticRegressionCV(Cs=[0.1, 1, 10], cv=3, penalty_factor=FACTORS, tol=1e-11)
    found, expected = both_ways(model, *with_lone_columns(classes), monkeypatch)
    assert found.scores_ == pytest.approx(expected.scores_, rel=1e-4)
    assert found.path_.coefs == pytest.approx(expected.path_.coefs, abs=1e-4)


def test_a_warm_start_survives_the_merging():
    X, y = with_lone_columns(3)
    model = tf.LogisticRegression(penalty_factor=FACTORS, warm_start=True).fit(X, y)
    assert model.n_iter_ > 2
    assert model.fit(X, y).n_iter_ == 1


def test_a_lone_entry_that_is_not_a_number_is_named():
    X, y = with_lone_columns(2)
    X.data[X.indices == 7] = np.nan
    with pytest.raises(ValueError, match="x7"):
        tf.LogisticRegression().fit(X, y)
