import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import sample
from sklearn import linear_model as sk
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truefit as tf

layouts = pytest.mark.parametrize("layout", [np.array, sp.csr_array])
shapes = pytest.mark.parametrize("shape", [(60, 5), (20, 25), (20, 300), (400, 3000)])


def shortest(X, y):
    return np.linalg.pinv(X - X.mean(axis=0), rcond=1e-12) @ (y - y.mean(axis=0))


@layouts
@shapes
def test_least_squares_gives_the_shortest_solution_for_each_target(layout, shape):
    X, y = sample(0, *shape)
    Y = np.c_[y, y**2, np.full_like(y, 0.1)]
    model = tf.LinearRegression().fit(layout(X), Y)
    assert model.coef_ == pytest.approx(shortest(X, Y).T, abs=1e-9)
    assert model.intercept_.shape == (3,)
    assert model.rank_ == min(shape[0] - 1, shape[1])


@layouts
def test_aliased_columns_are_named(layout):
    X, y = sample(0, 60, 4)
    X = np.c_[X, X[:, 0] + 1000 * X[:, 1], np.full(60, 0.1), np.zeros(60)]
    model = tf.LinearRegression().fit(layout(X), y)
    assert model.aliased_ == ["x0", "x1", "x4", "x5", "x6"]
    assert model.rank_ == 4
    assert model.coef_ == pytest.approx(shortest(X, y), abs=1e-9)


def test_a_column_that_varies_only_by_rounding_is_constant():
    X, y = sample(0, 60, 2)
    model = tf.LinearRegression().fit(np.c_[X, np.where(y > 3, 0.1 + 0.2, 0.3)], y)
    assert model.aliased_ == ["x2"]
    assert model.coef_ == pytest.approx([*shortest(X, y), 0], abs=1e-9)


@pytest.mark.parametrize("closeness", [1e-4, 1e-7, 1e-10])
@pytest.mark.parametrize("rows", [40, 100_000])
def test_nearly_collinear_columns_are_told_apart(closeness, rows):
    X, y = sample(0, 40, 3, density=1)
    X[:, 2] = X[:, 0] + closeness * X[:, 2]
    with mpmath.workdps(60):
        exact = mpmath.lu_solve(mpmath.matrix(np.c_[X, np.ones(40)].tolist()), y.tolist())
    model = tf.LinearRegression().fit(np.tile(X, (rows // 40, 1)), np.tile(y, rows // 40))
    assert model.coef_ == pytest.approx(np.array(exact.tolist(), float)[:3, 0], rel=1e-7)


@pytest.mark.parametrize("trouble", ["none", "aliased", "collinear", "huge", "outlier"])
def test_the_float32_factor_loses_nothing(trouble, monkeypatch):
    monkeypatch.setattr("truefit.design.dense.ROUGH", 160)  # as it is without wide registers
    X, y = sample(0, 30_000, 200)
    X[:, 1] = {"aliased": X[:, 0], "collinear": X[:, 0] + 1e-4 * X[:, 1]}.get(trouble, X[:, 1])
    expected = shortest(X, y)
    units = np.r_[1e30 if trouble == "huge" else 1, np.ones(199)]
    weights = np.ones(len(y))
    if trouble == "outlier":
        X, y, weights = np.vstack([X, X[0] * 1e60]), np.r_[y, 0], np.r_[weights, 0]
    model = tf.LinearRegression().fit(X * units, y, weights)
    assert model.coef_ * units == pytest.approx(expected, rel=1e-7, abs=1e-9)
    assert ("float32" in model.certificate_.method) == (trouble not in ("huge", "outlier"))


@layouts
def test_wide_data_with_a_timestamp(layout):
    X, y = sample(0, 30, 200)
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    assert tf.LinearRegression().fit(layout(X), y).predict(X) == pytest.approx(y, abs=1e-9)
    freed = tf.Ridge(penalty_factor={"x0": 0}).fit(X / np.r_[1e7, np.ones(199)], y)
    assert tf.Ridge().fit(layout(X), y).coef_[1:] == pytest.approx(freed.coef_[1:], abs=1e-9)


@layouts
@shapes
@pytest.mark.parametrize("alpha", [1e-8, 2.0, [0.5, 30.0]])
@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_means_what_it_means_in_scikit_learn(layout, shape, alpha, intercept):
    X, y = sample(1, *shape)
    Y, weights = np.c_[y, np.abs(y)], np.linspace(0.5, 2, len(y))
    expected = sk.Ridge(np.array(alpha, ndmin=1), fit_intercept=intercept, solver="svd").fit(
        X, Y, weights
    )
    model = tf.Ridge(alpha, fit_intercept=intercept).fit(layout(X), Y, weights)
    close = 1e-7 if "Cholesky" in model.certificate_.method else 1e-3
    assert model.coef_ == pytest.approx(expected.coef_, abs=close)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=10 * close)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_shapes_match_scikit_learn(name, shape):
    X, y = sample(1)
    ours, theirs = (getattr(library, name)().fit(X, y.reshape(shape)) for library in (tf, sk))
    assert ours.coef_.shape == theirs.coef_.shape
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
    assert ours.predict(X).shape == theirs.predict(X).shape


def test_standardize_penalises_scaled_coefficients():
    X, y = sample(2)
    X *= [1, 10, 1e4, 1e-3, 1, 7]
    expected = make_pipeline(StandardScaler(), sk.Ridge(20)).fit(X, y)
    model = tf.Ridge(20, standardize=True).fit(X, y)
    assert model.coef_ * X.std(axis=0) == pytest.approx(expected[-1].coef_)


@layouts
@pytest.mark.parametrize(
    ("shape", "wanted"), [((80, 6), 3), ((80, 6), 0.8), ((30, 200), 5), ((400, 500), 2)]
)
@pytest.mark.parametrize("standardize", [False, True])
def test_principal_components_match_the_pipeline(layout, shape, wanted, standardize, monkeypatch):
    monkeypatch.setattr("truefit.solvers.squared.components.LANCZOS_FROM", 300)
    X, y = sample(3, *shape)
    X *= np.linspace(1, 4, shape[1])
    X[:, :8] += 6 * np.outer(y, np.ones(min(8, shape[1])))
    scaler, pca = StandardScaler(with_std=standardize), PCA(wanted, svd_solver="full")
    expected = make_pipeline(scaler, pca, sk.LinearRegression()).fit(X, y)
    model = tf.PrincipalComponentRegression(wanted, standardize=standardize).fit(layout(X), y)
    assert model.predict(X[::-1] + 1) == pytest.approx(expected.predict(X[::-1] + 1), abs=1e-7)
    assert model.explained_variance_ratio_ == pytest.approx(pca.explained_variance_ratio_)
    assert model.explained_variance_ == pytest.approx(pca.explained_variance_)


def test_all_components_are_least_squares_whatever_the_units():
    X, y = sample(3)
    X *= [1e9, 1, 1e-5, 1, 1e3, 1]
    expected = tf.LinearRegression().fit(X, y).coef_
    assert tf.PrincipalComponentRegression().fit(X, y).coef_ == pytest.approx(expected, rel=1e-8)


def test_many_levels_stay_codes():
    random = np.random.default_rng(0)
    shop = random.integers(0, 20_000, 100_000)
    y = np.sin(shop) + 0.1 * random.standard_normal(len(shop))
    model = tf.Ridge(fit_intercept=False, tol=1e-12).fit(
        pd.DataFrame({"shop": pd.Categorical(shop)}), y
    )
    expected = np.bincount(shop, y) / (np.bincount(shop) + 1)
    assert model.coef_ == pytest.approx(expected[np.unique(shop)], abs=1e-5)
