"""L1 penalties, penalty factors and bounds, against cvxpy."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracles import minimise, objective
from samples import LAYOUTS, base, sample
from scipy.optimize import nnls
from sklearn import linear_model as sk
from sklearn.base import clone

import truefit as tf
from truefit.solvers.costs import Costs

KINDS = {"squared": 0, "logistic": 2, "softmax": 3}


def model_for(kind, l1, l2, weight, **options):
    if kind == "squared":
        return tf.ElasticNet((l1 + l2) / weight, l1_ratio=l1 / (l1 + l2), **options)
    return tf.LogisticRegression(C=1 / (l1 + l2), l1_ratio=l1 / (l1 + l2), **options)


@pytest.fixture(params=["matrix", "columns", "screened"])
def method(request, monkeypatch):
    """Force each way of solving the quadratic model, and screening."""
    if request.param == "columns":
        monkeypatch.setattr(Costs, "sweeps_for_a_gram", lambda *_: np.inf)
        monkeypatch.setattr("truefit.solvers.l1.proximal.TINY", 0)
        monkeypatch.setattr("truefit.solvers.choose.WHOLE", 0)
    if request.param == "screened":
        monkeypatch.setattr("truefit.solvers.choose.worth_screening", lambda _: True)
    return request.param


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(90, 8), (30, 70)])
@pytest.mark.parametrize(("l1", "l2"), [(1.5, 0), (0.5, 1)])
@pytest.mark.parametrize("extras", ["none", "no intercept", "factors", "bounds"])
def test_against_cvxpy(method, kind, shape, l1, l2, extras):
    X, y = sample(0, *shape, KINDS[kind])
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    random, width = np.random.default_rng(0), shape[1]
    weights = random.uniform(0.2, 2, len(y))
    factors = np.r_[0, random.uniform(0.5, 2, width - 1)] if extras == "factors" else np.ones(width)
    lower, upper = np.r_[0.1, 0, np.full(width - 2, -0.2)], np.r_[9, 0, np.full(width - 2, 0.3)]
    options = {"penalty_factor": factors, "fit_intercept": extras != "no intercept"}
    options |= {"lower_bounds": lower, "upper_bounds": upper} if extras == "bounds" else {}
    terms = weights, l1 * factors, l2 * factors
    bounds = (lower, upper) if extras == "bounds" else None
    coef, intercept = minimise(kind, X, y, *terms, bounds, options["fit_intercept"])
    best = objective(kind, X, y, coef, intercept, *terms)
    if kind == "softmax":  # an unpenalised column is fixed only up to a constant
        coef[:, factors == 0] -= coef[:, factors == 0].mean(axis=0)
    for layout in ("dense", "csr", "blocks"):
        model = model_for(kind, l1, l2, weights.sum(), **options).fit(
            LAYOUTS[layout](X), y, weights
        )
        found = objective(kind, X, y, model.coef_, model.intercept_, *terms)
        assert (found - best) / found <= model.certificate_.gap + 1e-12 <= 1e-6
        assert np.atleast_2d(model.coef_) == pytest.approx(coef, abs=2e-3)
        assert not np.atleast_2d(model.coef_)[np.abs(coef) < 1e-9].any()  # zeros are exact
        assert bounds is None or ((lower <= model.coef_) & (model.coef_ <= upper)).all()


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("positive", [False, True])
def test_it_means_what_it_means_in_scikit_learn(name, positive):
    X, y = sample(1)
    Y, weights = np.c_[y, -y], np.linspace(1, 3, len(y))
    expected = getattr(sk, name)(0.1, positive=positive, tol=1e-14).fit(X, Y, weights)
    model = getattr(tf, name)(0.1, positive=positive).fit(X, Y, weights)
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-8)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=1e-8)


def test_a_tiny_target_and_alpha_give_the_scaled_solution():
    X, y = base()
    expected = tf.Lasso(0.05).fit(X, y).coef_
    assert expected.any()
    assert tf.Lasso(0.05e-6).fit(X, y * 1e-6).coef_ * 1e6 == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(100, 10), (30, 60)])
def test_positive_least_squares_is_nnls(shape):
    X, y = sample(2, *shape)
    model = tf.LinearRegression(positive=True, fit_intercept=False).fit(X, y)
    assert np.linalg.norm(model.predict(X) - y) == pytest.approx(nnls(X, y)[1], abs=1e-7)
    assert model.coef_.min() == 0


def test_options_by_column_name_cover_a_category():
    X, y = sample(3)
    frame = pd.DataFrame({"a": X[:, 0], "town": np.where(X[:, 1] > 0, "x", "y"), "b": X[:, 2]})
    model = tf.Lasso(100, penalty_factor={"town": 0}, lower_bounds={"b": 0.5}).fit(frame, y)
    assert model.coef_[0] == 0
    assert model.coef_[1] != model.coef_[2]
    assert model.coef_[3] == 0.5
    with pytest.raises(tf.InputError, match="'b' lies between"):
        tf.Lasso(lower_bounds={"b": 1}, upper_bounds=0).fit(frame, y)


@pytest.mark.parametrize("alpha", [1e-2, 1e-5, 1e-9])
def test_duplicates_and_full_dummy_sets_are_certified(alpha):
    X, y = sample(4, 60, 40)
    X = np.c_[X, X[:, :20], -X[:, :5], np.eye(4)[np.arange(60) % 4]]
    assert tf.Lasso(alpha).fit(X, y).certificate_.converged


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_optimality_conditions_hold_on_wide_data(kind, layout):
    X, y = sample(5, 300, 4000, KINDS[kind], density=0.05)
    model = model_for(kind, 1.0, 0, 300).fit(layout(X), y)
    assert ("screening" in model.certificate_.method) == (layout is np.array)
    if kind == "squared":
        residuals = (y - model.predict(X))[:, None]
    else:
        residuals = (np.eye(KINDS[kind])[y] - model.predict_proba(X))[:, -len(model.coef_) :]
    pull, coef = residuals.T @ X, np.atleast_2d(model.coef_)
    assert np.abs(pull).max() <= 1.001
    assert pull[coef != 0] == pytest.approx(np.sign(coef[coef != 0]), abs=1e-3)
    assert 20 < np.count_nonzero(coef) < 300 * len(coef)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("overlap", [0, 0.99])
def test_sweeps_of_counts_reach_what_a_matrix_does(kind, intercept, overlap, monkeypatch):
    """Counts lean on the intercept, and columns that overlap make sweeps give up."""
    X, y = sample(6, 400, 600, KINDS[kind], density=0.03)
    X = np.abs(X)
    X[:, 1::2] = overlap * X[:, ::2] + (1 - overlap) * X[:, 1::2]
    X, weights = sp.csr_array(X), np.arange(400) % 3
    model = model_for(kind, 0.1, 0, weights.sum(), fit_intercept=intercept, tol=1e-9)
    swept = clone(model).fit(X, y, weights)
    monkeypatch.setattr(Costs, "sweeps_for_a_gram", lambda *_: 0.0)
    model.fit(X, y, weights)
    values = [
        objective(kind, X, y, np.atleast_2d(one.coef_), one.intercept_, weights, l1=0.1)
        for one in (swept, model)
    ]
    assert swept.certificate_.converged
    assert values[0] == pytest.approx(values[1], rel=2e-9)


@pytest.mark.parametrize("ratio", [1, 0.5])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("overlap", [0, 0.999])
def test_a_swept_path_is_within_its_certificates_of_scikit_learns(ratio, options, overlap):
    """Columns that overlap make the sweeps hand the rest of the path over to a matrix."""
    X, y = sample(7, 900, 1300, density=0.006)
    X[:, 1::2] = overlap * X[:, ::2] + (1 - overlap) * X[:, 1::2]
    X, weights = sp.csr_array(np.abs(X)), 1.0 + np.arange(900) % 3
    path = tf.fit_path(tf.ElasticNet(l1_ratio=ratio, **options), X, y, weights, grid=30, eps=0.03)
    assert overlap or "coordinate descent" in {one.method for one in path.certificates}
    peer = sk.ElasticNet(l1_ratio=ratio, tol=1e-9, max_iter=3000, warm_start=True, **options)
    for model, certificate in list(zip(path, path.certificates, strict=True))[::7]:
        with warnings.catch_warnings(action="ignore"):  # short of its optimum, it still bounds it
            peer.set_params(alpha=model.alpha).fit(X, y, weights)
        l1, l2 = model.alpha * weights.sum() * np.array([ratio, 1 - ratio])
        ours, theirs = (
            objective("squared", X, y, one.coef_, one.intercept_, weights, l1, l2)
            for one in (model, peer)
        )
        assert certificate.converged
        assert 1 - theirs / ours <= certificate.gap + 1e-12


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, np.float32])
def test_many_dense_columns_are_swept_at_once_whatever_their_origin(layout):
    X, y = sample(8, 500, 700, density=1)
    model = tf.ElasticNet(0.02).fit(layout(X + 2.0**15), y)
    assert model.certificate_.converged
    assert model.n_iter_ <= 2
    assert model.coef_ == pytest.approx(sk.ElasticNet(0.02, tol=1e-10).fit(X, y).coef_, abs=1e-4)


def test_several_targets_are_each_their_own_lasso():
    X, y = sample(7, 300, 180)
    Y, weights = np.c_[y, X[:, 0] + 1e6, np.full(300, 2.0)], np.arange(300) % 3
    together = tf.Lasso(0.02).fit(X, Y, weights)
    assert together.certificate_.converged
    for at, target in enumerate(Y.T):
        alone = tf.Lasso(0.02).fit(X, target, weights)
        assert together.coef_[at] == pytest.approx(alone.coef_, abs=1e-6)
        assert together.intercept_[at] == pytest.approx(alone.intercept_, abs=1e-6)
