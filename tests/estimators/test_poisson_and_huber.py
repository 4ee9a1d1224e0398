"""Poisson and Huber regression, against cvxpy, scikit-learn and statsmodels."""

import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from samples import LAYOUTS, MAIN_LAYOUTS, sample
from scipy.special import xlogy
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score

import truefit as tf


def counts(seed, rows=200, columns=6, density=0.7):
    X, y = sample(seed, rows, columns, density=density)
    return X, np.random.default_rng(seed).poisson(np.exp((y - 2) / 2)).astype(float)


def wild(seed, rows=200, columns=6, density=0.7):
    X, y = sample(seed, rows, columns, density=density)
    y[::9] += 20 * np.random.default_rng(seed).exponential(size=len(y[::9]))
    return X, y


FAMILIES = {
    "poisson": (tf.PoissonRegressor, tf.PoissonRegressorCV, counts, "neg_mean_poisson_deviance"),
    "huber": (tf.HuberRegressor, tf.HuberRegressorCV, wild, "neg_mean_absolute_error"),
}
families = pytest.mark.parametrize("family", FAMILIES)


def objective(model, X, y, weights, coef, intercept, scale):
    scores = X @ coef + intercept
    penalty = model.l1_ratio * np.abs(coef).sum() + (1 - model.l1_ratio) * coef @ coef / 2
    if isinstance(model, tf.PoissonRegressor):
        losses = xlogy(y, y) - y * scores - y + np.exp(scores)
        return np.average(losses, weights=weights) + model.alpha * penalty
    size, edge = np.abs(y - scores), model.epsilon * scale
    losses = np.where(size < edge, size**2 / (scale or 1), model.epsilon * (2 * size - edge))
    return weights @ (scale + losses) + 2 * model.alpha * penalty


def minimise(model, X, y, weights):
    coef, intercept, scale = cp.Variable(X.shape[1], nonneg=model.positive), *cp.Variable(2)
    scores = X @ coef + intercept * model.fit_intercept
    penalty = model.l1_ratio * cp.norm1(coef) + (1 - model.l1_ratio) * cp.sum_squares(coef) / 2
    if isinstance(model, tf.PoissonRegressor):
        total = weights @ (cp.exp(scores) - cp.multiply(y, scores)) / weights.sum() + scale**2
    else:  # each residual is split into a squared part and an absolute one
        near = cp.Variable(len(y))
        total = cp.quad_over_lin(cp.multiply(weights**0.5, near), scale) + weights.sum() * scale
        total = total / 2 + model.epsilon * weights @ cp.abs(y - scores - near)
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
    cp.Problem(cp.Minimize(total + model.alpha * penalty)).solve(cp.CLARABEL, **tight)
    return coef.value, intercept.value * model.fit_intercept, max(float(scale.value), 0)


@families
@pytest.mark.parametrize("seed", range(60))
def test_the_gap_is_never_below_the_truth(family, seed):
    kind, _, draw, _ = FAMILIES[family]
    random = np.random.default_rng(seed)
    rows, width = random.integers(12, 90), random.integers(4, 40)
    X, y = draw(seed, rows, width, random.uniform(0.2, 1))
    X[:, 1] = X[:, 0] + random.choice([0, 1e-3, 1]) * X[:, 1]
    weights = np.r_[np.ones(3), random.integers(0, 4, rows - 3)]
    model = kind(
        alpha=10 ** random.uniform(-4, 1),
        l1_ratio=random.choice([0, 0.3, 1]),
        fit_intercept=bool(random.random() < 0.8),
        positive=bool(random.random() < 0.25),
        max_iter=random.choice([1, 3, None, None, None]),
    )
    if family == "huber":
        model.set_params(epsilon=random.choice([1, 1.1, 1.35, 1.35, 3]))
    origins = 2.0 ** random.integers(0, 20, width) * model.fit_intercept * (random.random() < 0.5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.ConvergenceWarning)
        model.fit(LAYOUTS[random.choice(MAIN_LAYOUTS)](X + origins), y, weights)
    ours = model.coef_, model.intercept_ + model.coef_ @ origins, getattr(model, "scale_", 0)
    found = objective(model, X, y, weights, *ours)
    best = objective(model, X, y, weights, *minimise(model, X, y, weights))
    rounding = 1e-14 * np.abs(model.coef_) @ origins * weights.sum() / found  # in the intercept
    assert 1 - best / found <= model.certificate_.gap + 1e-10 + rounding
    assert model.certificate_.converged or model.max_iter


@pytest.mark.parametrize("options", [{}, {"alpha": 0.01, "fit_intercept": False}, {"alpha": 0}])
@families
def test_the_parameters_mean_what_they_do_in_scikit_learn(family, options):
    kind, _, draw, _ = FAMILIES[family]
    X, y = draw(0)
    weights = np.linspace(0.5, 2, len(y))
    ours = kind(**options).fit(X, y, weights)
    theirs = getattr(sk, kind.__name__)(**options, tol=1e-12, max_iter=1000).fit(X, y, weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-4)
    assert ours.predict(X) == pytest.approx(theirs.predict(X), rel=1e-3, abs=1e-3)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights), abs=1e-4)
    if family == "huber":
        assert ours.scale_ == pytest.approx(theirs.scale_, rel=1e-3)
        assert ours.outliers_.tolist() == theirs.outliers_.tolist()


def test_rates_weighted_by_exposure_equal_an_offset():
    X, y = counts(1)
    exposure = np.random.default_rng(1).uniform(0.2, 5, len(y))
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=exposure).fit(tol=1e-12)
    ours = tf.PoissonRegressor(alpha=0).fit(X, y / exposure, exposure)
    assert np.r_[ours.intercept_, ours.coef_] == pytest.approx(theirs.params, abs=1e-9)


@pytest.mark.parametrize("size", [1e-9, 1e6, 1e12])
@pytest.mark.parametrize("ratio", [0, 1])
def test_counts_of_any_size_are_certified(size, ratio):
    X, y = counts(2)
    plain = tf.PoissonRegressor(alpha=0.05, l1_ratio=ratio).fit(X, y)
    scaled = tf.PoissonRegressor(alpha=0.05 * size, l1_ratio=ratio).fit(X, y * size)
    assert scaled.coef_ == pytest.approx(plain.coef_, abs=1e-8)
    assert scaled.intercept_ == pytest.approx(plain.intercept_ + np.log(size))


def test_a_level_with_no_events_has_no_unpenalised_optimum():
    X, y = counts(3)
    frame = pd.DataFrame({"x": X[:, 0], "closed": np.arange(len(y)) < 10})
    with pytest.warns(tf.ConvergenceWarning, match="always zero at one end of 'closed'"):
        model = tf.PoissonRegressor(alpha=0).fit(frame, y * ~frame.closed)
    assert not model.certificate_.converged


def test_unusable_targets_and_options_are_named():
    X, y = counts(4)
    with pytest.raises(tf.InputError, match="zero in every row"):
        tf.PoissonRegressor().fit(X, 0 * y)
    y[7] = -1
    with pytest.raises(tf.InputError, match="negative in row 7"):
        tf.PoissonRegressor().fit(X, y)
    with pytest.raises(tf.InputError, match="epsilon must be a number of at least 1"):
        tf.HuberRegressor(epsilon=0.5).fit(X, y)


def test_an_outlier_pulls_no_harder_for_being_farther():
    X, y = wild(5)
    near, far = (tf.HuberRegressor().fit(X, np.r_[value, y[1:]]) for value in (1e3, 1e8))
    assert far.coef_ == pytest.approx(near.coef_, abs=1e-4)


@pytest.mark.parametrize("alpha", [0, 1e-4])
@pytest.mark.parametrize("spoiled", [0, 30])
def test_huber_recovers_a_line_that_most_rows_lie_on(alpha, spoiled):
    X, _ = sample(6, 200)
    y = X @ np.arange(6.0) + 2
    y[:spoiled] += 5
    model = tf.HuberRegressor(alpha=alpha).fit(X, y)
    assert model.coef_ == pytest.approx(np.arange(6), abs=1e-6)
    assert model.scale_ < 1e-6


@families
@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("size", [(200, 6, 0.7), (60, 1200, 0.05)])
def test_a_path_equals_single_fits(family, ratio, size):
    kind, _, draw, _ = FAMILIES[family]
    X, y = draw(7, *size)
    X = sp.csr_array(X)
    path = tf.fit_path(kind(l1_ratio=ratio), X, y, grid=8, eps=0.05)
    assert all(certificate.converged for certificate in path.certificates)
    for point in (1, 7):
        alone = kind(alpha=path.grid[point], l1_ratio=ratio).fit(X, y)
        assert path[point].predict(X) == pytest.approx(alone.predict(X), rel=1e-2, abs=1e-2)
    if ratio:
        assert np.abs(path[0].coef_).max() < 1e-6 < np.abs(path[1].coef_).max()


@families
@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", "r2"])
def test_tuning_equals_a_loop_over_folds(family, scoring):
    kind, tuned, draw, usual = FAMILIES[family]
    X, y = draw(8, 90, 12)
    model = tuned(alphas=[3, 0.3, 0.03], l1_ratio=0.5, cv=KFold(3), scoring=scoring).fit(X, y)
    plain = [kind(alpha=alpha, l1_ratio=0.5) for alpha in model.alphas_]
    scores = [cross_val_score(one, X, y, cv=3, scoring=scoring or usual).mean() for one in plain]
    assert model.curve_.mean == pytest.approx(scores, rel=1e-2, abs=1e-3)
    best = clone(plain[np.argmax(scores)]).fit(X, y)
    assert model.coef_ == pytest.approx(best.coef_, abs=1e-5)


@families
def test_the_automatic_grid_follows_the_units_of_y(family):
    _, tuned, draw, _ = FAMILIES[family]
    X, y = draw(9, 80, 20)
    plain, scaled = (tuned(alphas=8, cv=3).fit(X, y * factor) for factor in (1, 1e6))
    assert scaled.predict(X) == pytest.approx(1e6 * plain.predict(X), rel=1e-4)


def test_poisson_leaves_one_out_by_formula():
    X, y = counts(10, 60, 4)
    exact, formula = (
        tf.PoissonRegressorCV(alphas=[1, 0.01], cv=cv).fit(X, y).curve_.mean
        for cv in ("loo", "alo")
    )
    assert formula == pytest.approx(exact, rel=0.01)


def test_huber_on_wide_data_goes_straight_to_the_exact_fit():
    X, y = wild(11, 60, 400)
    model = tf.HuberRegressor().fit(X, y)
    assert model.predict(X) == pytest.approx(y, abs=1e-8)
    assert model.coef_ == pytest.approx(tf.LinearRegression().fit(X, y).coef_, abs=1e-6)
    assert model.n_iter_ < 40
