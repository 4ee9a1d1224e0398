"""Prediction intervals and Bayesian ridge, against statsmodels, scikit-learn and simulation."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from samples import LAYOUTS, MAIN_LAYOUTS, sample
from scipy.stats import multivariate_normal
from sklearn import linear_model as sk

import truefit as tf


@pytest.mark.parametrize("layout", MAIN_LAYOUTS)
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_intervals(layout, intercept):
    (X, y), new = sample(0), 3 * sample(1, 10)[0]
    weights, precisions = np.linspace(0.3, 3, len(y)), np.linspace(1, 5, 10)
    origin, widen = [0, 1.7e9 * intercept, 0, 0, 0, 0], sm.add_constant if intercept else np.array
    model = tf.LinearRegression(fit_intercept=intercept).fit(
        LAYOUTS[layout](X + origin), y, weights
    )
    theirs = sm.WLS(y, widen(X), weights).fit().get_prediction(widen(new), weights=precisions)
    for mean in (False, True):
        found = model.predict_interval(
            LAYOUTS[layout](new + origin), 0.8, mean=mean, sample_weight=precisions
        )
        assert found == pytest.approx(theirs.conf_int(obs=not mean, alpha=0.2), abs=1e-5)


def test_the_scale_of_the_weights_changes_no_interval():
    X, y = sample(2)
    weights = np.linspace(0.3, 3, len(y))
    plain, scaled = (tf.LinearRegression().fit(X, y, w) for w in (weights, 1e4 * weights))
    assert scaled.predict_interval(X) == pytest.approx(plain.predict_interval(X))


def test_what_the_rows_never_showed_has_no_interval():
    X, y = sample(3)
    frame = pd.DataFrame({"x": X[:, 0], "twice": 2 * X[:, 0], "one": 1.0, "town": ["a", "b"] * 60})
    new = frame[:4].assign(twice=frame.twice[:4] + np.eye(4)[1], one=[1, 1, 2, 1], town=[*"aaac"])
    found = tf.LinearRegression().fit(frame, y).predict_interval(new)
    assert np.isnan(found).all(axis=1).tolist() == [False, True, True, True]
    plain = np.c_[X[:, 0], frame.town == "b"]
    assert found[:1] == pytest.approx(
        tf.LinearRegression().fit(plain, y).predict_interval(plain[:1])
    )


@pytest.mark.parametrize(
    ("model", "rows", "columns"),
    [(tf.LinearRegression(), 12, 5), (tf.BayesianRidge(), 30, 5), (tf.BayesianRidge(), 80, 40)],
)
def test_intervals_cover_new_rows(model, rows, columns):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        X = random.standard_normal((rows + 30, columns))
        y = X @ random.standard_normal(columns) + 5 + 2 * random.standard_normal(len(X))
        lower, upper = model.fit(X[:rows], y[:rows]).predict_interval(X[rows:], 0.9).T
        covered.append((lower < y[rows:]) & (y[rows:] < upper))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("size", [(120, 6), (60, 45), (30, 70), (30, 400)])
@pytest.mark.parametrize("layout", ["dense", "csr"])
@pytest.mark.parametrize(
    "options",
    [{}, {"fit_intercept": False}, {"alpha_1": 2, "alpha_2": 1, "lambda_1": 3, "lambda_2": 0.5}],
)
def test_bayesian_ridge_is_scikit_learns(size, layout, options):
    (X, y), new = sample(4, *size), sample(5, 8, size[1])[0]
    X[:, 1], weights = X[:, 0], np.linspace(1, 2, len(y)) if "alpha_1" in options else None
    ours = tf.BayesianRidge(**options, tol=1e-10, compute_score=True)
    ours.fit(LAYOUTS[layout](X + 2), y, weights)
    theirs = sk.BayesianRidge(**options, tol=1e-12, max_iter=400, compute_score=True)
    theirs.fit(X + 2, y, weights)
    for name in ("alpha_", "lambda_", "coef_", "intercept_", "sigma_", "X_offset_"):
        assert np.allclose(getattr(ours, name), getattr(theirs, name), 1e-5, 1e-9), name
    assert ours.scores_[-1] == pytest.approx(theirs.scores_[-1])
    found, expected = ours.predict(LAYOUTS[layout](new), True), theirs.predict(new, True)
    assert np.array(found) == pytest.approx(np.array(expected), rel=1e-5)


def test_the_evidence_is_the_density_of_y_and_is_at_its_peak():
    X, y = sample(6, 40)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    model = tf.BayesianRidge(**flat, fit_intercept=False).fit(X, y := y - 3)

    def density(alpha, lambda_):
        covariance = np.eye(40) / (alpha * model.alpha_) + X @ X.T / (lambda_ * model.lambda_)
        return multivariate_normal(cov=covariance).logpdf(y)

    assert model.summary().statistics["log_evidence"] == pytest.approx(density(1, 1))
    assert density(1, 1) > max(density(*f) for f in [(1.01, 1), (0.99, 1), (1, 1.01), (1, 0.99)])


def test_a_flag_beside_a_price_is_not_shrunk_away():
    random = np.random.default_rng(7)
    price, flag = random.normal(3e5, 1e5, 500), random.random(500) < 0.5
    y = price + 2e5 * flag + random.normal(0, 1e3, 500)
    model = tf.BayesianRidge().fit(np.c_[price, flag], y)
    assert model.coef_ == pytest.approx([1, 2e5], rel=0.01)


@pytest.mark.parametrize("size", [(120, 6), (30, 400)])
def test_standardizing_equals_scaling_the_columns(size):
    X, y = sample(8, *size)
    raw = X * 10.0 ** (np.arange(size[1]) % 7 - 3) + 5
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    ours, plain = tf.BayesianRidge(standardize=True).fit(raw, y), tf.BayesianRidge().fit(scaled, y)
    new, moved = 2 * scaled, 2 * raw - raw.mean(axis=0)
    expected = plain.predict_interval(new)
    assert ours.predict_interval(sp.csr_array(moved)) == pytest.approx(expected, rel=1e-4)


def test_the_posterior_is_summarised_and_saved(tmp_path):
    X, y = sample(9)
    tf.save(model := tf.BayesianRidge().fit(X + 3, y), tmp_path / "model")
    loaded = tf.load(tmp_path / "model")
    summary, ones = loaded.summary(), sm.add_constant(X + 3)
    precision = model.alpha_ * ones.T @ ones + model.lambda_ * np.diag([0, *[1] * 6])
    assert summary.std_error == pytest.approx(np.sqrt(np.linalg.inv(precision).diagonal()))
    assert summary.p_value is None
    assert "p_value" not in summary.to_frame().columns
    assert np.array_equal(loaded.predict(X, return_std=True), model.predict(X, return_std=True))


def test_a_search_cut_short_says_so():
    with pytest.warns(tf.ConvergenceWarning, match="max_iter=1"):
        tf.BayesianRidge(max_iter=1).fit(*sample(10))
