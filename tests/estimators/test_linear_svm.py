import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from samples import base, sample
from sklearn import model_selection as ms
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_digits, load_svmlight_file
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

import truefit as tf
from truefit.design import as_design
from truefit.losses import Hinge
from truefit.penalties import Penalty
from truefit.problem import Data, Problem
from truefit.solvers import solving
from truefit.solvers.margins.choose import margin_solvers
from truefit.solvers.margins.dual_descent import dual_descent

MODELS = {
    "hinge": (tf.LinearSVC(loss="hinge"), 2),
    "squared hinge": (tf.LinearSVC(), 2),
    "l1 hinge": (tf.LinearSVC("l1", "hinge"), 2),
    "l1 squared hinge": (tf.LinearSVC("l1"), 2),
    "crammer-singer": (tf.LinearSVC(loss="hinge", multiclass="argmax"), 4),
    "insensitive": (tf.LinearSVR(epsilon=0.2), 0),
    "absolute": (tf.LinearSVR(), 0),
    "squared insensitive": (tf.LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"), 0),
}


def stated(model, X, y, weights, coef, intercept):
    """The documented objective, as a cvxpy expression."""
    scores = X @ coef.T + np.ones((len(y), 1)) @ intercept
    if isinstance(model, tf.LinearSVR):
        errors = cp.pos(cp.abs(scores[:, 0] - y) - model.epsilon)
    elif coef.shape[0] == 1:
        errors = cp.pos(1 - cp.multiply(2 * y - 1, scores[:, 0]))
    else:
        own = np.eye(coef.shape[0])[y]
        errors = cp.max(scores + 1 - own, axis=1) - cp.sum(cp.multiply(own, scores), axis=1)
    errors = cp.square(errors) if "squared" in model.loss else errors
    penalty = cp.sum(cp.abs(coef)) if model.l1_ratio else cp.sum_squares(coef) / 2
    return model.C * weights @ errors + penalty


def true_gap(model, X, y, weights):
    coef = np.atleast_2d(model.coef_)
    found = stated(model, X, y, weights, cp.Constant(coef), model.intercept_[None]).value
    intercept = cp.Variable((1, len(coef))) * model.fit_intercept
    problem = cp.Problem(
        cp.Minimize(stated(model, X, y, weights, cp.Variable(coef.shape), intercept))
    )
    return 1 - problem.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND) / found


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(150, 6), (30, 80)])
@pytest.mark.parametrize(("C", "intercept"), [(0.05, True), (3, False), (1e4, True)])
def test_against_cvxpy(name, shape, C, intercept):
    model, classes = MODELS[name]
    X, y = sample(0, *shape, classes)
    weights = np.linspace(0, 2, len(y))
    model = clone(model).set_params(C=C, fit_intercept=intercept).fit(sp.csr_array(X), y, weights)
    assert model.certificate_.converged
    assert true_gap(model, X, y, weights) <= model.certificate_.gap + 1e-8


@pytest.mark.filterwarnings("ignore::truefit.errors.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name in MODELS if "l1" not in name])
@pytest.mark.parametrize("max_iter", [2, 6, None])
@pytest.mark.parametrize("dual", [False, True])
def test_no_method_claims_more_than_is_true(name, max_iter, dual, monkeypatch):
    if dual:
        monkeypatch.setattr(solving, "margin_solvers", lambda _: [dual_descent])
        monkeypatch.setattr(solving, "solvers_for", lambda *_: [])
    model, classes = MODELS[name]
    X, y = sample(1, 60, 150, classes, density=0.1)
    model = clone(model).set_params(max_iter=max_iter).fit(sp.csr_array(X), y)
    assert true_gap(model, X, y, np.ones(len(y))) <= model.certificate_.gap + 1e-8
    assert model.certificate_.converged or max_iter


@pytest.mark.parametrize("name", [name for name in MODELS if "l1" not in name and "cr" not in name])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_running_sums_from_a_sampled_start_reach_the_general_methods_optimum(
    name, store, monkeypatch
):
    model, classes = MODELS[name]
    X, y = sample(2, 9000, 10, classes)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    found = clone(model).fit(store(X), y, weights)
    assert found.certificate_.method == "piecewise Newton"
    assert found.certificate_.converged
    monkeypatch.setattr(solving, "margin_solvers", lambda _: [])
    ours, best = (
        stated(model, X, y, weights, cp.Constant(np.atleast_2d(m.coef_)), m.intercept_[None]).value
        for m in (found, clone(model).set_params(tol=1e-9).fit(X, y, weights))
    )
    assert 1 - best / ours <= found.certificate_.gap + 1e-12


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_timestamps_give_the_fit_of_a_scaled_copy(loss):
    random = np.random.default_rng(0)
    X = np.c_[1.7e9 + random.uniform(0, 3.15e7, 400), random.standard_normal(400)]
    y, scale = 2 * X[:, 1] + random.logistic(size=400) > 0, X.std(axis=0)
    mapped = tf.LinearSVC(loss=loss, penalty_factor=scale**-2.0).fit((X - X.mean(0)) / scale, y)
    assert tf.LinearSVC(loss=loss).fit(X, y).coef_ * scale == pytest.approx(mapped.coef_, abs=1e-6)
    assert mapped.coef_[0, 1] > 0.4


@pytest.mark.parametrize("name", ["heart_scale", "svmguide1"])
def test_the_hinge_is_libsvms_linear_machine(data, name):
    X, y = load_svmlight_file(data / "libsvm" / name)
    X, C = X.toarray(), 1 / X.max() ** 2
    expected = svm.SVC(kernel="linear", C=C, tol=1e-8).fit(X, y)
    model = tf.LinearSVC(loss="hinge", C=C, tol=1e-9).fit(X, y)
    ours, theirs = (
        stated(
            model, X, 1 * (y > 0), np.ones(len(y)), cp.Constant(m.coef_), m.intercept_[None]
        ).value
        for m in (model, expected)
    )
    assert theirs * (1 - 1e-5) <= ours <= theirs * (1 + 1e-9)
    assert np.mean(model.predict(X) == expected.predict(X)) > 0.999


@pytest.mark.parametrize("name", ["hinge", "squared hinge", "l1 squared hinge"])
@pytest.mark.parametrize("C", [1e2, 1e6])
def test_separable_raw_data_at_large_c(name, C):
    X, y = load_digits(n_class=3, return_X_y=True)
    model = clone(MODELS[name][0]).set_params(C=C).fit(X, y)
    assert model.certificate_.converged
    assert model.score(X, y) == 1


def test_a_target_far_from_zero_changes_only_the_intercept():
    X, y = sample(0, 40, 4)
    near, far = (tf.LinearSVR().fit(X, y + offset) for offset in (0, 1e9))
    assert far.predict(X) - 1e9 == pytest.approx(near.predict(X), abs=1e-5)
    assert far.n_iter_ <= 2 * near.n_iter_


@pytest.mark.parametrize("units", [1, [1e6, 1e-3, 1]])
def test_the_hard_margin_exists_or_is_refused(units):
    X, y = base()
    apart = X[:, 1] + X[:, 2] > 0.1
    model = tf.LinearSVC(C=np.inf).fit(X * units, apart)
    coef, intercept = cp.Variable(3), cp.Variable()
    margins = cp.multiply(2 * apart - 1, X @ coef + intercept)
    scaled = cp.multiply(coef, np.min(units) / np.array(units))
    cp.Problem(cp.Minimize(cp.sum_squares(scaled)), [margins >= 1]).solve(cp.CLARABEL)
    assert model.coef_[0] * units == pytest.approx(coef.value, rel=1e-3, abs=1e-3)
    with pytest.raises(tf.InputError, match="cannot be separated"):
        tf.LinearSVC(C=np.inf).fit(X * units, y)


@pytest.mark.parametrize(
    "model",
    [tf.LinearSVC(), tf.LinearSVC(loss="hinge"), tf.LogisticRegression(), tf.SVC(gamma=0.2)],
)
@pytest.mark.parametrize("classes", [3, 9])
@pytest.mark.parametrize(
    ("scheme", "wrapper"), [("ovr", OneVsRestClassifier), ("ovo", OneVsOneClassifier)]
)
def test_schemes_equal_scikit_learns_wrappers_around_binary_fits(model, classes, scheme, wrapper):
    X, y = sample(2, 200, 4, classes)
    new = 3 * sample(3, 300, 4)[0]  # reaches the regions that the schemes leave undecided
    ours, expected = clone(model).set_params(multiclass=scheme).fit(X, y), wrapper(model).fit(X, y)
    assert ours.decision_function(new) == pytest.approx(expected.decision_function(new), abs=1e-4)
    assert np.array_equal(ours.predict(new), expected.predict(new))
    if hasattr(ours, "predict_proba"):
        assert np.array_equal(ours.predict_proba(new).argmax(axis=1), ours.predict(new))
        assert ours.predict_proba(new).sum(axis=1) == pytest.approx(1)


def test_a_three_way_tie_of_votes_goes_to_the_largest_sum_and_then_to_the_first():
    model = tf.LinearSVC(multiclass="ovo").fit(*sample(0, 60, 3, classes=3))
    model.coef_, model.intercept_ = np.eye(3), np.zeros(3)  # X is now the pairs' scores
    assert model.predict([[1, -1, 5], [1, -5, 1], [1, -1, 1]]).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (tf.LinearSVCCV(), "accuracy"),
        (tf.LinearSVCCV(loss="hinge", multiclass="ovo", tol=1e-10), "accuracy"),
        (tf.LinearSVCCV(multiclass="argmax", tol=1e-10), "accuracy"),
        (tf.LinearSVCCV("l1", standardize=True), "accuracy"),
        (tf.LogisticRegressionCV(multiclass="ovr", tol=1e-10), "neg_log_loss"),
        (tf.LogisticRegressionCV(multiclass="ovo", l1_ratios=1, tol=1e-10), "neg_log_loss"),
    ],
)
def test_tuning_equals_a_grid_search(model, scoring):
    X, y = sample(4, 150, 6, classes=3)
    model = clone(model).set_params(Cs=[0.05, 0.3, 5], cv=3).fit(X, y)
    expected = ms.GridSearchCV(model.path_[0], {"C": model.Cs_}, cv=3, scoring=scoring).fit(X, y)
    assert model.curve_.mean == pytest.approx(expected.cv_results_["mean_test_score"], rel=1e-4)
    assert model.coef_ == pytest.approx(expected.best_estimator_.coef_, abs=1e-5)


@pytest.mark.parametrize(("C", "kept"), [(1, False), (1e5, True)])
def test_corners_under_a_very_weak_penalty_keep_a_factor_in_reserve(C, kept):
    X = sp.random_array((4000, 20_000), density=0.002, format="csr", rng=0)
    data = Data.of(as_design(X), np.resize([-1.0, 1.0], 4000), None, True)
    penalty = Penalty(np.append(np.full(20_000, 1 / C), 0))
    assert len(margin_solvers(Problem(data, Hinge(), penalty))) == 1 + kept


@pytest.mark.parametrize("C", [0.1, 1e4])
def test_a_squared_hinge_on_tall_sparse_rows_iterates_before_it_factors(C):
    X, y = sample(0, 2000, 700, 2, density=0.01)
    model = tf.LinearSVC(C=C).fit(sp.csr_array(X), y)
    assert model.certificate_.converged
    assert model.certificate_.method.startswith("Newton-CG")
    expected = tf.LinearSVC(C=C, tol=1e-10).fit(X, y)
    ours, best = (
        stated(one, X, y, np.ones(2000), cp.Constant(one.coef_), one.intercept_[None]).value
        for one in (model, expected)
    )
    assert 1 - best / ours <= model.certificate_.gap + 1e-12
