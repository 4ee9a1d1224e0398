"""Default steps on raw data, stopping, divergence, streams and saved state."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracles import minimise, objective
from samples import base, sample
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)
from threadpoolctl import threadpool_limits

import truefit as tf

never_separated = pytest.mark.filterwarnings("ignore:.*never separated")


def raw_table(rows=2000):
    """A price, a flag, Unix seconds and a column with a heavy tail."""
    random = np.random.default_rng(0)
    X = np.c_[
        random.normal(5e6, 2e6, rows),
        random.random(rows) < 0.3,
        1.7e9 + random.random(rows) * 3e7,
        np.exp(2 * random.standard_normal(rows)),
    ]
    return X, 1e-6 * X[:, 0] + 5 * X[:, 1] + 0.1 * random.standard_normal(rows)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("batch", [1, 32, None])
@pytest.mark.parametrize("loss", ["squared_error", "epsilon_insensitive"])
def test_raw_columns_need_no_tuning(store, batch, loss):
    X, y = raw_table()
    model = tf.SGDRegressor(loss, batch_size=batch).fit(store(X), y + 1e6)
    assert model.coef_[:2] == pytest.approx([1e-6, 5], rel=0.02)
    assert model.score(X, y + 1e6) > 0.997


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_hinge"])
def test_a_timestamp_does_not_hide_the_column_that_decides(loss):
    X, y = base(rows=1000)
    X[:, 2] = 1.7e9 + 3e7 * np.random.default_rng(0).random(len(y))
    best = tf.LogisticRegression().fit(X, y).score(X, y)
    assert tf.SGDClassifier(loss).fit(X, y).score(X, y) > best - 0.01


def test_real_unscaled_tables_come_near_the_optimum():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert (
        tf.SGDRegressor().fit(X, y).score(X, y) > tf.LinearRegression().fit(X, y).score(X, y) - 1e-3
    )
    X, y = load_breast_cancer(return_X_y=True)
    exact = tf.LogisticRegression(C=1e4 / len(y)).fit(X, y)
    assert tf.SGDClassifier("log_loss").fit(X, y).score(X, y) > exact.score(X, y) - 0.01


@pytest.mark.parametrize(("kind", "classes"), [("squared", 0), ("logistic", 2), ("softmax", 3)])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("batch", [1, 16, None])
def test_rescaled_steps_minimise_the_objective_in_raw_units(kind, classes, ratio, batch):
    X, y = sample(1, rows=400, classes=classes)
    X = X * [1, 100, 0.01, 5, 0.3, 1] + [0, 0, 0, 40, 0, 0]
    model = tf.SGDClassifier("log_loss", multiclass="argmax") if classes else tf.SGDRegressor()
    model.set_params(alpha=0.03, penalty="elasticnet", l1_ratio=ratio, batch_size=batch).fit(X, y)
    penalty = {"l1": 0.03 * len(y) * ratio, "l2": 0.03 * len(y) * (1 - ratio)}
    best = objective(kind, X, y, *minimise(kind, X, y, **penalty), **penalty)
    assert objective(kind, X, y, model.coef_, model.intercept_, **penalty) < 1.005 * best
    assert (model.coef_[..., 2] == 0).all() == (ratio > 0)


def documents():
    random = np.random.default_rng(0)
    owners, drawn = np.arange(4000).repeat(30), (20_000 ** random.random(120_000)).astype(int)
    X = TfidfTransformer().fit_transform(sp.csr_array((np.ones(120_000), (owners, drawn))))
    return X, X @ random.standard_normal(X.shape[1]) + 0.3 * random.standard_normal(4000) > 0


@pytest.mark.parametrize("price", [False, True])
def test_a_weakly_penalised_hinge_on_words_comes_near_its_optimum(price):
    X, y = documents()
    if price:
        X = sp.hstack([X, np.random.default_rng(1).normal(5e4 + 5e3 * y, 1e4)[:, None]])
    values = [
        np.maximum(1 + (1 - 2 * y) * m.fit(X, y).decision_function(X), 0).mean()
        + 0.5e-4 * np.square(m.coef_).sum()
        for m in (tf.SGDClassifier(), tf.LinearSVC(loss="hinge", C=1e4 / 4000))
    ]
    assert values[0] < 1.02 * values[1]


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_passes_end_near_the_optimum_whatever_the_threads(store):
    X, y = sample(0, rows=20_000, columns=60, classes=2)
    with threadpool_limits(2):
        models = [tf.SGDClassifier("log_loss", n_jobs=n).fit(store(X), y) for n in (1, 2)]
    assert models[0].loss_history_ == models[1].loss_history_
    models.append(tf.LogisticRegression(C=0.5).fit(X, y))
    _, found, best = (objective("logistic", X, y, m.coef_, m.intercept_, l2=2) for m in models)
    assert found < 1.002 * best


def test_rare_words_under_a_penalty_settle_in_five_passes():
    X, y = documents()
    values = [
        np.logaddexp(0, (1 - 2 * y) * m.fit(X, y).decision_function(X)).mean()
        + 0.5e-3 * np.square(m.coef_).sum()
        for m in (
            tf.SGDClassifier("log_loss", alpha=1e-3, max_iter=5, tol=None),
            tf.LogisticRegression(C=1e3 / 4000),
        )
    ]
    assert values[0] < 1.001 * values[1]


def test_strong_shrinking_leaves_the_intercept_alone():
    X, y = base(rows=1000)[0], np.arange(1000) % 10 == 0
    model = tf.SGDClassifier("log_loss", alpha=10).fit(X, y)
    assert model.intercept_ == pytest.approx(np.log(1 / 9), abs=0.05)


def test_rows_sorted_by_class_are_mixed_well():
    X, y = base(rows=50_000)
    order = np.argsort(y)
    model = tf.SGDClassifier("log_loss", max_iter=1, tol=None).fit(X[order], y[order])
    assert np.r_[model.coef_[0], model.intercept_] == pytest.approx([2, -1, 0, 0], abs=0.25)


@pytest.mark.parametrize("schedule", ["constant", "invscaling", "adaptive"])
def test_every_schedule_can_take_its_step_from_the_data(schedule):
    X, y = raw_table()
    assert tf.SGDRegressor(learning_rate=schedule).fit(X, y).score(X, y) > 0.99


def test_adaptive_steps_and_averages_beat_a_constant_step():
    X, y = sample(2, rows=500)
    model = tf.SGDRegressor(learning_rate="constant", eta0=0.1, penalty=None)
    exact = tf.LinearRegression().fit(X, y).coef_
    constant, averaged, adaptive = (
        np.abs(clone(model).set_params(**changed).fit(X, y).coef_ - exact).max()
        for changed in ({}, {"average": True}, {"learning_rate": "adaptive"})
    )
    assert adaptive < 0.1 * constant
    assert averaged < 0.5 * constant


def test_early_stopping_keeps_the_pass_that_did_best_on_held_out_rows():
    X, y = sample(3, rows=200, columns=150, classes=2)
    model = tf.SGDClassifier("log_loss", penalty=None, eta0=0.003, learning_rate="constant")
    model.set_params(early_stopping=True, validation_fraction=0.3).fit(X, y)
    best = int(np.argmin(model.validation_history_)) + 1
    assert best < model.n_iter_ == len(model.validation_history_) < 200
    assert model.loss_history_[-1] < model.loss_history_[best - 1]
    assert np.array_equal(
        clone(model).set_params(max_iter=best, tol=None).fit(X, y).coef_, model.coef_
    )
    assert model.t_ - 1 == pytest.approx(140 * best, abs=2 * best)


def test_running_out_of_passes_is_said():
    with pytest.warns(tf.ConvergenceWarning, match="max_iter=2; raise that limit"):
        tf.SGDRegressor(max_iter=2).fit(*sample(4))


@pytest.mark.parametrize(
    "settings",
    [
        {"eta0": 0.01},  # overflows
        {"eta0": 1e-17, "batch_size": None, "max_iter": 1},  # grows, and stays finite
        {"eta0": 1e-18, "batch_size": None, "max_iter": 30},
    ],
)
def test_divergence_is_an_error_and_changes_nothing(settings):
    X, y = raw_table()
    model = tf.SGDRegressor().fit(X, y)
    before = pickle.dumps((model.coef_, model.state_, model.loss_history_))
    model.set_params(learning_rate="constant", tol=None, **settings)
    with pytest.raises(tf.InputError, match=r"diverged.*eta0"):
        model.fit(X, y)
    with pytest.raises(tf.InputError, match="diverged"):
        model.set_params(eta0=1.0).partial_fit(X, y)
    assert pickle.dumps((model.coef_, model.state_, model.loss_history_)) == before


def test_full_batches_diverge_just_beyond_the_longest_stable_step():
    X, y = sample(4)
    longest = 2 * len(y) / np.linalg.norm(np.c_[X, np.ones(len(y))], 2) ** 2
    model = tf.SGDRegressor(batch_size=None, learning_rate="constant", tol=None, max_iter=10)
    assert (np.diff(model.set_params(eta0=0.99 * longest).fit(X, y).loss_history_) < 0).all()
    with pytest.raises(tf.InputError, match="diverged"):
        model.set_params(eta0=1.01 * longest, max_iter=30).fit(X, y)


@pytest.mark.parametrize("seed", range(4))
def test_full_batches_of_a_joint_squared_hinge_settle_among_its_corners(seed):
    noisy = np.random.default_rng(seed).standard_normal((300, 14))
    X, y = noisy[:, :7], (noisy[:, :7] + 0.3 * noisy[:, 7:]).argmax(axis=1)
    model = tf.SGDClassifier("squared_hinge", multiclass="argmax", batch_size=None, penalty=None)
    losses = model.fit(X, y).loss_history_
    assert losses[-1] < 1.001 * min(losses) < 0.9 * losses[0]


def test_steps_far_too_long_for_a_bounded_slope_are_reported():
    X, y = raw_table()
    with pytest.raises(tf.InputError, match="diverged"):
        tf.SGDClassifier(learning_rate="constant", eta0=0.01).fit(X, y > 6)


@pytest.mark.parametrize("size", [1, 100])
def test_a_raw_stream_is_learned_in_one_pass(size):
    X, y = raw_table(1500)
    order, model = np.argsort(X[:, 2]), tf.SGDRegressor()
    for rows in order.reshape(-1, size):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > 0.98


def test_later_batches_may_bring_new_levels():
    random = np.random.default_rng(5)
    towns = np.r_[random.choice(["b", "d"], 500), random.choice(["a", "b", "d"], 3000)]
    frame = pd.DataFrame({"town": towns, "x": random.normal(size=len(towns))})
    y = frame.x + frame.town.map({"a": 5, "b": 0, "d": 1})
    model = tf.SGDRegressor(average=2000, penalty="elasticnet").partial_fit(frame[:500], y[:500])
    model.partial_fit(frame[500:], y[500:])
    assert model.coef_names_.tolist() == ["town=b", "town=d", "town=a", "x"]
    assert model.score(frame, y) > 0.999


@never_separated
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tf.SGDRegressor(penalty="elasticnet", alpha=0.01, average=True), 0),
        (tf.SGDRegressor(batch_size=8, random_state=3), 0),
        (tf.SGDClassifier("log_loss", multiclass="argmax", average=150), 3),
        (tf.Perceptron(average=True, multiclass="ovo"), 3),
    ],
)
def test_a_saved_model_resumes_exactly(model, classes, tmp_path):
    X, y = sample(6, rows=300, classes=classes)
    model = clone(model).set_params(max_iter=2, tol=None).fit(X[:100], y[:100])
    resumed = pickle.loads(pickle.dumps(model))
    for rows in (slice(100, 200), slice(200, 300)):
        tf.save(resumed, tmp_path / "m")
        resumed = tf.load(tmp_path / "m").partial_fit(X[rows], y[rows])
        model.partial_fit(X[rows], y[rows])
    assert np.array_equal(resumed.coef_, model.coef_)
    assert np.array_equal(resumed.intercept_, model.intercept_)
    assert resumed.loss_history_ == model.loss_history_
    assert len(model.loss_history_) == 4
    # Stopping changes nothing either.
    stopped = clone(model).fit(X, y).partial_fit(X, y)
    assert stopped.coef_ == pytest.approx(clone(model).set_params(max_iter=3).fit(X, y).coef_)


def test_a_warm_start_begins_at_the_last_fit():
    X, y = raw_table()
    model = tf.SGDRegressor(warm_start=True, batch_size=None, max_iter=10, tol=None)
    first = model.fit(X, y).loss_history_
    assert model.fit(X, y).loss_history_[0] < first[-1]


def test_classes_of_a_stream():
    X, y = base()
    names = np.array(["no", "yes"])[y]
    model = tf.SGDClassifier(class_weight={"yes": 3})
    with pytest.raises(tf.InputError, match="needs classes"):
        model.partial_fit(X[:1], names[:1])
    model.partial_fit(X[:1], names[:1], classes=["yes", "no"])
    with pytest.raises(tf.InputError, match="'maybe', which is not among"):
        model.partial_fit(X[:1], ["maybe"])
    weighted = tf.SGDClassifier().partial_fit(X[:1], names[:1], ["no", "yes"], 1 + 2 * y[:1])
    weighted.partial_fit(X, names, sample_weight=1 + 2 * y)
    assert np.array_equal(model.partial_fit(X, names).coef_, weighted.coef_)


@pytest.mark.parametrize("model", [tf.SGDClassifier(), tf.SGDClassifier(eta0=0.1), tf.Perceptron()])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_unusable_cell_is_named(model, value):
    X, y = base()
    started = clone(model).partial_fit(X, y)
    X[17, 1] = value
    for learn in (clone(model).fit, started.partial_fit):
        with pytest.raises(tf.InputError, match="column 'x1', row 17"):
            learn(X, y)


@pytest.mark.parametrize(
    "option",
    [
        {"loss": "log"},
        {"penalty": "L3"},
        {"batch_size": 0},
        {"eta0": 0},
        {"average": 0.5},
        {"learning_rate": 0.1},
        {"alpha": 0, "learning_rate": "optimal"},
        {"validation_fraction": 0, "early_stopping": True},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(tf.InputError, match=next(iter(option))):
        tf.SGDClassifier(**option).fit(*base())


@never_separated
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [tf.SGDRegressor, tf.SGDClassifier, tf.Perceptron])
def test_check_estimator(kind):
    reason = "a weight lengthens one step, and a repeated row adds another"
    unequal = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    check_estimator(kind(), expected_failed_checks=unequal)
    check_dataframe_column_names_consistency(kind.__name__, kind())
