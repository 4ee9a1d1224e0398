"""Cross-validation and each of its shortcuts, against plain refits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import base, sample
from sklearn import linear_model as sk
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_limits

import truefit as tf

GRID = [3.0, 0.3, 0.03]
FAMILIES = {
    "ridge": (tf.RidgeCV(GRID), 0),
    "lasso": (tf.LassoCV(alphas=[0.3, 0.1, 0.03]), 0),
    "elastic net": (tf.ElasticNetCV(alphas=[0.3, 0.1, 0.03]), 0),
    "logistic": (tf.LogisticRegressionCV(Cs=GRID), 2),
    "softmax": (tf.LogisticRegressionCV(Cs=GRID), 3),
    "sparse logistic": (tf.LogisticRegressionCV(Cs=GRID, l1_ratios=1), 2),
    "sparse softmax": (tf.LogisticRegressionCV(Cs=GRID, l1_ratios=0.5), 3),
}
every_family = pytest.mark.parametrize("family", FAMILIES)


def setting(family, shape=(90, 6), **options):
    model, classes = FAMILIES[family]
    return clone(model).set_params(tol=1e-12, **options), *sample(0, *shape, classes)


def refits(model, X, y, weights, splits):
    """For each split and each point, a plain fit on the training rows alone."""
    for train, test in splits:
        yield [clone(point).fit(X[train], y[train], weights[train]) for point in model.path_], test


def row_scores(fitted, X, y):
    if is_classifier(fitted):
        return fitted.predict_log_proba(X)[np.arange(len(y)), y]
    return -np.square(fitted.predict(X) - y).reshape(len(y), -1).mean(axis=1)


def brute_force(model, X, y, weights, splits):
    return np.array(
        [
            [np.average(row_scores(fit, X[test], y[test]), weights=weights[test]) for fit in fits]
            for fits, test in refits(model, X, y, weights, splits)
        ]
    )


def leave_one_out(model, X, y, weights):
    return weights @ brute_force(model, X, y, weights, ms.LeaveOneOut().split(X)) / weights.sum()


@every_family
@pytest.mark.parametrize("shape", [(90, 6), (45, 1100)])
@pytest.mark.parametrize(
    ("layout", "standardize"), [(np.array, False), (np.array, True), (sp.csr_array, True)]
)
def test_folds_equal_refits_that_learn_their_own_scaling(family, shape, layout, standardize):
    model, X, y = setting(family, shape, cv=3, standardize=standardize)
    X[:15, 0] *= 30
    X[20:, 1] = 0  # constant in one fold's training rows
    weights = np.linspace(0.5, 2, len(y))
    model.fit(layout(X), y, weights)
    splitter = (ms.StratifiedKFold if is_classifier(model) else ms.KFold)(3)
    expected = brute_force(model, X, y, weights, splitter.split(X, y))
    assert model.scores_ == pytest.approx(expected, rel=1e-4)
    assert model.curve_.mean == pytest.approx(expected.mean(axis=0), rel=1e-4)
    assert model.curve_.error == pytest.approx(expected.std(axis=0, ddof=1) / 3**0.5, rel=1e-2)
    final = clone(model.path_[expected.mean(axis=0).argmax()]).fit(X, y, weights)
    assert model.coef_ == pytest.approx(final.coef_, abs=1e-5)
    assert model.certificate_.converged


@every_family
@pytest.mark.parametrize(
    "splitter",
    [
        ms.GroupKFold(3),
        ms.TimeSeriesSplit(3),
        ms.ShuffleSplit(2, train_size=0.6, test_size=0.2, random_state=0),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter_or_list_of_splits(family, splitter):
    model, X, y = setting(family, cv=splitter)
    groups = np.arange(len(y)) % 7
    splits = list(splitter.split(X, y, groups))
    model.fit(X, y, groups=groups)
    assert model.scores_ == pytest.approx(
        brute_force(model, X, y, np.ones(len(y)), splits), rel=1e-5
    )
    assert np.array_equal(clone(model).set_params(cv=splits).fit(X, y).scores_, model.scores_)


@pytest.mark.parametrize("cv", [3, 0.3])
@pytest.mark.parametrize("groups", [None, np.arange(100) // 5])
def test_counts_and_fractions_keep_strata_and_groups(cv, groups):
    X, y = np.arange(100.0)[:, None], (np.arange(100) % 5 == 0).astype(int)
    tested = []

    def spy(model, X, y):
        tested.append(X[:, 0].astype(int))
        return 0.0

    tf.LogisticRegressionCV(Cs=[1], cv=cv, scoring=spy).fit(X, y, groups=groups)
    assert sum(map(len, tested)) == (30 if cv == 0.3 else 100)
    for rows in tested:
        assert y[rows].mean() == pytest.approx(0.2, abs=0.02)
        assert groups is None or np.isin(groups, groups[rows]).sum() == len(rows)


@pytest.mark.parametrize("shape", [(40, 5), (30, 40), (25, 300)])
@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"fit_intercept": False}, {"penalty_factor": {"x2": 0}}, {"penalty_factor": {"x1": 0}}],
)
def test_ridge_leave_one_out_is_exact(shape, layout, options):
    X, y = sample(1, *shape)
    X[:, 0] *= 1e5
    X[:, 1] = np.arange(len(y)) == 0  # the first row alone decides this coefficient
    Y, weights = np.c_[y, y**2], np.linspace(0.5, 2, len(y))
    model = tf.RidgeCV([1e-6, 0.1, 100], cv="loo", **options).fit(layout(X), Y, weights)
    assert model.curve_.mean == pytest.approx(leave_one_out(model, X, Y, weights), rel=1e-6)


@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
@pytest.mark.parametrize("columns", [31, 200])
@pytest.mark.parametrize("weights", [np.ones(30), np.geomspace(0.1, 10, 30)])
def test_ridge_leave_one_out_on_wide_rows_that_repeat(layout, columns, weights):
    X, y = sample(2, 30, columns)
    X[[1, 2]], X[:, 0], Y = X[0], X[:, 0] + 1e6, np.c_[y, y**2]
    model = tf.RidgeCV([1e-9, 0.1, 100], cv="loo").fit(layout(X), Y, weights)
    assert model.curve_.mean == pytest.approx(leave_one_out(model, X, Y, weights), rel=1e-6)
    for point, certificate in zip(model.path_, model.path_.certificates, strict=True):
        assert certificate.converged
        assert point.predict(X) == pytest.approx(clone(point).fit(X, Y, weights).predict(X))


@pytest.mark.parametrize("trouble", ["a row", "a code for missing", "columns"])
@pytest.mark.parametrize("rows", [30, 200])
def test_a_ridge_path_is_right_where_huge_values_drown_the_rest(trouble, rows):
    X, y = sample(3, rows, 80, density=1)
    if trouble == "columns":
        X[:, :40] = 1e8 * X[:, :1]
    else:
        X[0] = 6e7 * X[0] if trouble == "a row" else -99999999
    for point in tf.fit_path(tf.Ridge(), X, y, grid=[100.0, 1.0]):
        assert point.predict(X) == pytest.approx(clone(point).fit(X, y).predict(X), abs=1e-3)


def test_ridge_leave_one_out_on_data_large_enough_for_float32_leverages():
    X, y = sample(1, 30_000, 200)
    X[:, 1], X[5] = np.arange(len(y)) == 0, 100 * X[5]  # two rows of high leverage
    expected = sk.RidgeCV([1e3, 1e-3], store_cv_results=True).fit(X, y).cv_results_.mean(axis=0)
    assert -tf.RidgeCV([1e3, 1e-3]).fit(X, y).curve_.mean == pytest.approx(expected, rel=1e-8)


@every_family
def test_leave_one_out_by_refits_is_exact(family):
    model, X, y = setting(family, (24, 3), cv="loo", standardize=True)
    weights = np.linspace(0.5, 2, len(y))
    model.fit(X, y, weights)
    assert model.curve_.mean == pytest.approx(leave_one_out(model, X, y, weights), rel=1e-5)


@every_family
@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_approximate_leave_one_out_is_close(family, layout):
    model, X, y = setting(family, (150, 10), cv="alo")
    weights = np.linspace(0.5, 2, len(y))
    exact = clone(model).set_params(cv="loo").fit(X, y, weights).curve_
    model.fit(layout(X), y, weights)
    in_sample = [np.average(row_scores(fit, X, y), weights=weights) for fit in model.path_]
    # With an L1 term, leaving a row out can change which features are in the model.
    error = 0.02 if model.l1_ratio_ else 0.006
    assert model.curve_.mean == pytest.approx(exact.mean, rel=error)
    assert model.curve_.error == pytest.approx(exact.error, rel=3 * error)
    assert in_sample[-1] != pytest.approx(exact.mean[-1], rel=0.05)


@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_approximate_leave_one_out_on_wide_data(family):
    model, X, y = setting(family, (60, 400), cv="alo", Cs=[0.003, 0.03])
    exact = clone(model).set_params(cv="loo").fit(X, y).curve_.mean
    assert model.fit(X, y).curve_.mean == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(
    ("family", "scoring", "theirs"),
    [
        ("lasso", "absolute_error", "neg_mean_absolute_error"),
        ("ridge", "squared_error", "neg_mean_squared_error"),
        ("ridge", "r2", "r2"),
        ("logistic", "log_loss", "neg_log_loss"),
        ("logistic", "zero_one", "accuracy"),
        ("softmax", "accuracy", "accuracy"),
        ("logistic", "auc", "roc_auc"),
        ("softmax", "auc", "roc_auc_ovr"),
        ("softmax", "f1_macro", "f1_macro"),
        ("logistic", "squared_error", "neg_brier_score"),
        ("softmax", "squared_error", "neg_brier_score"),
        ("sparse logistic", metrics.make_scorer(metrics.matthews_corrcoef), None),
        ("lasso", lambda model, X, y: float(model.coef_ @ X.mean()) - model.alpha, None),
    ],
)
def test_scores_are_scikit_learns(family, scoring, theirs):
    splitter = ms.KFold(3)
    model, X, y = setting(family, cv=splitter, scoring=scoring)
    X = pd.DataFrame(X + 50).add_prefix("c")
    model.fit(X, y)
    expected = [
        ms.cross_val_score(m, X, y, cv=splitter, scoring=theirs or scoring) for m in model.path_
    ]
    assert pytest.approx(np.array(expected), rel=1e-5) == model.scores_.T


@pytest.mark.parametrize("cv", [3, "loo"])
def test_class_weights_steer_the_fits_but_not_the_scores(cv):
    model, X, y = setting("logistic", (40, 3), cv=cv, class_weight={0: 8})
    splitter = ms.StratifiedKFold(3) if cv == 3 else ms.LeaveOneOut()
    expected = brute_force(model.fit(X, y), X, y, np.ones(40), splitter.split(X, y)).mean(axis=0)
    assert model.curve_.mean == pytest.approx(expected, rel=1e-5)


def test_leave_one_out_pools_rows_for_a_score_of_the_set():
    model, X, y = setting("ridge", cv="loo", scoring="r2")
    left_out = [ms.cross_val_predict(sk.Ridge(alpha), X, y, cv=ms.LeaveOneOut()) for alpha in GRID]
    assert model.fit(X, y).curve_.mean == pytest.approx([metrics.r2_score(y, p) for p in left_out])
    assert (model.curve_.error > 0).all()


def test_the_choice_is_scikit_learns():
    X, y = sample(2, 80, 30)
    expected = sk.ElasticNetCV(l1_ratio=[0.2, 0.9], alphas=25, tol=1e-10).fit(X, y)
    model = tf.ElasticNetCV(l1_ratio=[0.2, 0.9], alphas=25).fit(X, y)
    assert (model.alpha_, model.l1_ratio_) == pytest.approx((expected.alpha_, expected.l1_ratio_))
    assert model.mse_path_ == pytest.approx(
        expected.mse_path_[int(model.l1_ratio_ > 0.5)], rel=1e-3
    )
    expected, model = (library.RidgeCV(GRID).fit(X, y) for library in (sk, tf))
    assert (model.alpha_, model.best_score_) == pytest.approx(
        (expected.alpha_, expected.best_score_)
    )


@pytest.mark.parametrize("cv", [5, 0.3, "alo"])
def test_the_one_standard_error_rule_takes_the_simplest_model_within_reach(cv):
    X, y = sample(3, 200, 30)
    model = tf.LassoCV(rule="1se", cv=cv).fit(X, y)
    curve = model.curve_
    floor = curve.mean[curve.best] - curve.error[curve.best]
    assert model.alpha_ == curve.grid[curve.mean >= floor].max() > curve.grid[curve.best]
    assert model.coef_ == pytest.approx(tf.Lasso(model.alpha_).fit(X, y).coef_)
    assert [line.split()[0] for line in str(curve).splitlines()] == ["alpha", "best", "1se"]


@pytest.mark.parametrize("model", [tf.LassoCV(alphas=30), tf.RidgeCV(30), tf.RidgeCV(30, cv=4)])
def test_an_automatic_grid_grows_past_its_weak_edge(model):
    X, y = sample(4, 60, 20)
    y = X[:, :3].sum(axis=1) + 1e-3 * (y - 3)
    model = clone(model).fit(X, y)
    assert len(model.alphas_) > 30
    assert model.alpha_ < model.alphas_[29]
    assert np.diff(np.log(model.alphas_)) == pytest.approx(
        np.log(model.alphas_[1] / model.alphas_[0])
    )
    again = clone(model).set_params(alphas=model.alphas_).fit(X, y)
    assert again.curve_.mean == pytest.approx(model.curve_.mean, rel=1e-3)
    assert len(clone(model).set_params(alphas=model.alphas_[:30]).fit(X, y).alphas_) == 30


def test_a_crowded_l1_grid_stops_growing_once_its_score_has_turned():
    X, y = sample(4, 2500, 900, density=0.02)
    whole = tf.LassoCV(alphas=60, eps=1e-4).fit(X := sp.csr_array(X), y)
    model = tf.LassoCV(alphas=16, eps=whole.alphas_[15] / whole.alphas_[0]).fit(X, y)
    assert model.alpha_ == pytest.approx(whole.alpha_)
    assert model.alpha_ < model.alphas_[15]
    assert len(model.alphas_) < 16 + 16


def test_an_l1_grid_grows_past_a_dip_where_columns_are_in_unlike_units():
    X, y = load_breast_cancer(return_X_y=True)
    assert tf.LogisticRegressionCV(l1_ratios=1).fit(X, y).best_score_ > -0.11


def test_an_automatic_grid_grows_past_its_strong_edge():
    X = np.random.default_rng(0).standard_normal((60, 5))
    y = (X[:, 0] > 0) ^ (np.arange(60) < 30)  # each half misleads about the other
    model = tf.LogisticRegressionCV(Cs=10, cv=ms.KFold(2)).fit(X, y)
    assert len(model.Cs_) > 10
    assert model.Cs_[-10] > model.C_


@every_family
def test_a_fold_with_no_weight_is_skipped(family):
    model, X, y = setting(family, cv=ms.KFold(3))
    weights = 1.0 * (np.arange(90) >= 30)
    expected = clone(model).set_params(cv=ms.KFold(2)).fit(X[30:], y[30:])
    assert model.fit(X, y, weights).scores_ == pytest.approx(expected.scores_, rel=1e-5)


@pytest.mark.parametrize("cv", [5, 0.3, "loo", "alo"])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratios": 1}, {"reference_class": 2}, {"scoring": "auc"}]
)
def test_a_class_with_one_row(cv, options):
    X, y = base(rows=40)
    y[0] = 2
    model = tf.LogisticRegressionCV(Cs=5, cv=cv, **options).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.isfinite([model.curve_.mean, model.curve_.error]).all()


@pytest.mark.parametrize("family", ["ridge", "lasso", "logistic", "sparse logistic"])
@pytest.mark.parametrize("shape", [(200_000, 50), (250, 40_000)])
@pytest.mark.parametrize("cv", [4, "alo"])
def test_nothing_as_large_as_x_is_built(family, shape, cv):
    """So no fold copies it, and the square of its longer side is never formed."""
    model, X, y = setting(family, shape, cv=cv)
    model.set_params(tol=1e-6).fit(X[:40, :30], y[:40])  # compiling allocates too
    with threadpool_limits(2):
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 0.7 * X.nbytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": "kfold"}, "cv must be"),
        ({"cv": 500}, "cv=500 needs"),
        ({"cv": [([0, 1], [999])]}, "cv gave rows"),
        ({"cv": []}, "No fold"),
        ({"rule": "min"}, "rule must be"),
        ({"scoring": "nope"}, "scoring must be"),
        ({"scoring": metrics.mean_squared_error}, "make_scorer"),
        ({"alphas": [1, -1]}, "alphas must be"),
        ({"alphas": []}, "alphas must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(tf.InputError, match=message):
        tf.LassoCV(**options).fit(*base())


@pytest.mark.parametrize("seed", [3, 7])
def test_rare_levels_do_not_flatter_weak_penalties(seed):
    random = np.random.default_rng(seed)
    X, levels = random.normal(size=(1500, 4)), random.zipf(1.3, 1500).clip(0, 120)
    scores = (2 * X[:, 0] - X[:, 1]) * (1 + seed % 3 * 2) + 9 * random.normal(size=121)[levels]
    y = scores + random.logistic(size=1500) > 0
    frame = pd.DataFrame(X).add_prefix("x").assign(level=levels.astype(str))
    usual, exact = (tf.LogisticRegressionCV(tol=tol).fit(frame, y) for tol in (1e-6, 1e-10))
    assert pytest.approx(exact.C_) == usual.C_
    np.testing.assert_allclose(usual.scores_.mean(axis=0), exact.scores_.mean(axis=0), rtol=0.01)


@pytest.mark.parametrize("model", [tf.LogisticRegressionCV(), tf.PoissonRegressorCV()])
def test_nor_do_they_where_levels_are_too_many_for_a_factor(model):
    random = np.random.default_rng(0)
    X, levels = random.normal(size=(3000, 2)), random.zipf(1.15, 3000) % 1500
    scores = X[:, 0] + 3 * random.normal(size=1500)[levels]
    y = scores > 0 if is_classifier(model) else random.poisson(np.exp(scores / 2))
    frame = pd.DataFrame(X).add_prefix("x").assign(level=levels.astype(str))
    usual, exact = (clone(model).set_params(tol=tol).fit(frame, y) for tol in (1e-6, 1e-8))
    assert usual.curve_.best == exact.curve_.best
    np.testing.assert_allclose(usual.curve_.mean, exact.curve_.mean, rtol=0.02)
