"""Small inputs on which an established library fails."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from oracles import minimise
from samples import base, sample, untidy_csr, wide_indices
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, make_scorer

import truefit as tf


def timestamps(rows=400):
    random = np.random.default_rng(0)
    X = np.c_[1.7e9 + random.uniform(0, 3.15e7, rows), random.standard_normal(rows)]
    return X, 2 * X[:, 1] + random.logistic(size=rows)


def test_a_flag_beside_a_price_keeps_its_slope():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(5e6, 2e6, 500), random.integers(0, 2, 500)]
    y = X @ [1e-6, 5] + 0.1 * random.standard_normal(500)
    assert tf.LinearRegression().fit(X, y).coef_ == pytest.approx([1e-6, 5], rel=0.01)


@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_timestamps_give_the_fit_of_a_scaled_copy(layout):
    X, y = timestamps()
    scale = X.std(axis=0)
    scaled = (X - X.mean(axis=0)) / scale
    expected = sm.OLS(y, sm.add_constant(scaled)).fit().params[1:]
    assert tf.LinearRegression().fit(layout(X), y).coef_ * scale == pytest.approx(expected)
    expected, _ = minimise("logistic", scaled, (y > 0).astype(int), l2=scale**-2.0)
    found = tf.LogisticRegression().fit(layout(X), y > 0).coef_
    assert found * scale == pytest.approx(expected, abs=1e-5)


def test_sparse_dummies_beside_a_large_column():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(2e5, 1e3, 300), np.eye(7)[random.integers(0, 7, 300)]]
    y = X @ [1e-3, *range(7)] + random.standard_normal(300)
    centred = X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + np.eye(8), centred.T @ y)
    assert tf.Ridge().fit(sp.csr_array(X), y).coef_ == pytest.approx(expected, rel=1e-8)


def separation_warning(X, y, **options):
    with pytest.warns(tf.ConvergenceWarning, match="No optimum exists") as caught:
        model = tf.LogisticRegression(**{"C": np.inf} | options).fit(X, y)
    assert not model.certificate_.converged
    assert np.isfinite(model.coef_).all()
    return model, str(caught[0].message)


@pytest.mark.parametrize("rows", [200, 60_000])
def test_complete_separation_names_the_column(rows):
    X, _ = base(rows=rows)
    frame = pd.DataFrame(X * [1e-3, 1e4, 1], columns=["dose", "age", "height"])
    model, message = separation_warning(frame, X[:, 0] > 0)
    assert "by 'dose'," in message
    assert "age" not in message
    assert model.score(frame, X[:, 0] > 0) == 1


@pytest.mark.parametrize(("rows", "noise"), [(200, 0), (40_000, 60)])
@pytest.mark.parametrize("options", [{}, {"C": 1, "penalty_factor": {"flag": 0}}])
def test_a_flag_on_positive_rows_only_is_named(rows, noise, options):
    X, y = base(rows=rows)
    X = np.c_[X, np.random.default_rng(1).standard_normal((rows, noise))]
    frame = pd.DataFrame(X).add_prefix("x").assign(flag=(y * np.cumsum(y) <= 10) * y)
    assert "by 'flag', so" in separation_warning(frame, y, **options)[1]


def test_a_separating_level_is_named():
    X, y = base()
    town = np.where((y * np.cumsum(y) <= 10) * y, "north", np.where(X[:, 2] > 0, "east", "west"))
    frame = pd.DataFrame({"x": X[:, 0], "town": town})
    assert "'town=north'" in separation_warning(frame, y)[1]


def test_one_separable_class_among_three():
    separation_warning(*load_iris(return_X_y=True))


def test_a_far_outlier_is_not_separation():
    X, y = base()
    X[0], y[0] = [1e4, 0, 0], 1
    expected = sm.Logit(y[1:], sm.add_constant(X[1:])).fit(disp=False).params[1:]
    assert tf.LogisticRegression(C=np.inf).fit(X, y).coef_[0] == pytest.approx(expected)


@pytest.mark.parametrize("C", [1e4, 1e8, 1e12])
def test_a_weak_penalty_on_separable_classes_has_an_optimum(C):
    X, _ = base()
    assert tf.LogisticRegression(C=C).fit(X, X[:, 0] > 0).certificate_.converged
    assert tf.LogisticRegression(C=C).fit(*load_iris(return_X_y=True)).certificate_.converged


def test_the_intercept_is_not_shrunk():
    X = np.random.default_rng(0).standard_normal((1000, 5))
    model = tf.LogisticRegression(C=0.001).fit(X, np.arange(1000) < 100)
    assert model.intercept_[0] == pytest.approx(np.log(1 / 9), abs=0.01)


@pytest.mark.parametrize("layout", [wide_indices, untidy_csr])
def test_unusual_csr(layout):
    X, y = base()
    stored = layout(X)
    indices = stored.indices.copy()
    expected = tf.LogisticRegression().fit(X, y).coef_
    assert tf.LogisticRegression().fit(stored, y).coef_ == pytest.approx(expected)
    assert np.array_equal(stored.indices, indices)


def test_more_sparse_columns_than_rows_with_no_penalty_end_in_a_warning_of_separation():
    random = np.random.default_rng(0)
    X = sp.random_array((700, 900), density=0.01, rng=random, format="csr")
    with pytest.warns(tf.ConvergenceWarning, match="No optimum exists"):
        model = tf.LogisticRegression(C=np.inf).fit(X, random.integers(0, 2, 700))
    assert model.certificate_.iterations < 30


@pytest.mark.parametrize(
    "model",
    [
        tf.LinearRegression(),
        tf.LinearRegression(fit_intercept=False),
        tf.Ridge(standardize=True),
        tf.Lasso(penalty_factor=[1, 0]),
        tf.RidgeCV(standardize=True),
    ],
)
@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
@pytest.mark.parametrize("rows", [50, 2000])
def test_a_column_too_small_to_square_is_not_dropped_in_silence(model, layout, rows):
    X = np.random.default_rng(0).standard_normal((rows, 2))
    with pytest.raises(tf.InputError, match="Column 'x1' holds values near"):
        model.fit(layout(X * [1, 1e-200]), X[:, 1])


def test_a_penalty_makes_such_a_column_negligible():
    X = np.random.default_rng(0).standard_normal((50, 2))
    model = tf.Ridge(standardize=[True, False]).fit(X * [1, 1e-200], X[:, 0])
    assert model.coef_[0] == pytest.approx(50 / 51)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tf.Ridge(), 0),
        (tf.Lasso(0.01, standardize=True), 0),
        (tf.HuberRegressor(alpha=1), 0),
        (tf.LogisticRegression(fit_intercept=False), 3),
        (tf.LinearSVC(class_weight="balanced"), 3),
        (tf.RidgeCV(5), 0),
        (tf.LassoCV(alphas=5, scoring="r2"), 0),
        (tf.LogisticRegressionCV(Cs=4, class_weight="balanced"), 2),
        (tf.LogisticRegressionCV(Cs=4, scoring=make_scorer(accuracy_score)), 2),
    ],
)
def test_empty_columns_among_hashed_features_change_nothing(model, classes):
    X, y = sample(0, 80, 12, classes)
    places = np.sort(np.random.default_rng(0).choice(5000, 12, replace=False))
    hashed = np.zeros((80, 5000))
    hashed[:, places] = X
    few, many = clone(model).fit(X, y), clone(model).fit(sp.csr_array(hashed), y)
    assert many.coef_[..., places] == pytest.approx(few.coef_, abs=1e-3)
    assert np.count_nonzero(many.coef_) == np.count_nonzero(few.coef_)
    assert many.intercept_ == pytest.approx(few.intercept_, abs=1e-3)
    if hasattr(model, "cv"):
        assert many.curve_.mean == pytest.approx(few.curve_.mean, rel=1e-3)
        assert many.path_.coefs[..., places] == pytest.approx(few.path_.coefs, abs=1e-2)
    elif not isinstance(model, tf.HuberRegressor):
        paths = [tf.fit_path(model, rows, y, grid=4) for rows in (X, sp.csr_array(hashed))]
        assert paths[1].coefs[..., places] == pytest.approx(paths[0].coefs, abs=1e-2)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (tf.BayesianRidge(), (30, 80)),
        (tf.PrincipalComponentRegression(), (200, 30)),
        (tf.RidgeCV([0.1, 10]), (200, 30)),
    ],
)
def test_a_row_that_drowns_the_other_axes_is_warned_of(model, shape):
    X, y = sample(3, *shape, density=1)
    X[0] = -99999999
    with pytest.warns(tf.ConvergenceWarning, match="not converged"):
        clone(model).fit(X, y)


def test_a_lasso_that_rounding_stops_is_no_worse_than_its_start():
    X = np.random.default_rng(0).normal(size=(30, 80))
    y = X[:, :5].sum(axis=1)
    X[0] = -99999999
    with warnings.catch_warnings(action="ignore"):
        assert tf.Lasso(0.1).fit(X, y).score(X, y) > -1
