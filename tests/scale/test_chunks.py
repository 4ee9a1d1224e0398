"""Rows in chunks give the fit that they give in memory, in few passes and little memory."""

import threading
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracles import minimise, objective
from samples import LAYOUTS, MAIN_LAYOUTS, sample
from scale_samples import KINDS, MODELS, TUNED, assert_same_fit, in_chunks, objective_of
from sklearn.base import clone
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit

import truefit as tf
from truefit import threads
from truefit.design import outline
from truefit.sources import Stream

EVERY = MODELS | TUNED


def weights_for(rows):
    weights = np.random.default_rng(1).integers(0, 4, rows).astype(float)
    weights[0] = 0  # a whole chunk
    return weights


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_is_that_in_memory(name, weighted):
    model, classes = EVERY[name]
    X, y = sample(0, 300, classes=classes)
    weights = weights_for(300) if weighted else None
    found = clone(model).fit(in_chunks(X, y, weights))
    assert_same_fit(found, clone(model).fit(X, y, weights), 2e-5)


@pytest.mark.parametrize("name", ["least squares", "lasso", "logistic", "softmax"])
@pytest.mark.parametrize("layout", MAIN_LAYOUTS)
def test_rows_sorted_by_their_target_with_a_timestamp(name, layout):
    model, classes = MODELS[name]
    X, y = sample(1, 300, classes=classes)
    X, y = X[np.argsort(y)], np.sort(y)
    moved = X + np.array([0, 1.7e9, 0, 0, 0, 0])
    found = clone(model).fit(in_chunks(moved, y, layout=LAYOUTS[layout]))
    assert found.certificate_.converged
    assert found.coef_ == pytest.approx(clone(model).fit(X, y).coef_, abs=1e-6)


@pytest.mark.parametrize(("l1_ratio", "classes"), [(0, 2), (1, 2), (0.5, 3)])
def test_the_certificate_bounds_the_true_gap(l1_ratio, classes):
    X, y = sample(2, 300, classes=classes)
    model = tf.LogisticRegression(l1_ratio=l1_ratio, max_iter=2)
    with pytest.warns(tf.ConvergenceWarning):
        model.fit(in_chunks(X, y))
    kind, penalty = KINDS[classes], {"l1": l1_ratio, "l2": 1 - l1_ratio}
    least = objective(kind, X, y, *minimise(kind, X, y, **penalty), **penalty)
    assert 0 < 1 - least / objective_of(model, X, y) <= model.certificate_.gap


def test_chunks_may_lack_a_level_or_a_class():
    X, y = sample(3, 300, classes=3)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(town=np.repeat(list("zyxwv"), 60))
    labels = np.array(["b", "c", "a"])[np.sort(y)]
    found = tf.LogisticRegression().fit(in_chunks(frame, labels))
    expected = tf.LogisticRegression().fit(frame, labels)
    assert_same_fit(found, expected)
    assert found.coef_names_.tolist() == expected.coef_names_.tolist()
    assert found.predict(frame).tolist() == expected.predict(frame).tolist()


@pytest.mark.parametrize(
    "model", [tf.LinearRegression(), tf.Ridge([1, 9]), tf.Lasso(0.1), tf.RidgeCV(cv=3)]
)
def test_several_targets(model):
    X, y = sample(4, 300)
    y = np.column_stack([y, 1e6 + X[:, 0] - y])
    assert_same_fit(clone(model).fit(in_chunks(X, y)), clone(model).fit(X, y))


def test_aliased_columns_get_the_shortest_solution():
    X, y = sample(5, 300)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    found = tf.LinearRegression().fit(in_chunks(X, y))
    assert_same_fit(found, tf.LinearRegression().fit(X, y))
    assert found.aliased_ == ["x0", "x1", "x6"]


def test_separated_classes_are_named():
    X, _ = sample(6, 300, density=1)
    with pytest.warns(tf.ConvergenceWarning, match="separated by 'x2'"):
        tf.LogisticRegression(C=np.inf).fit(in_chunks(X, X[:, 2] > 0))


@pytest.mark.parametrize(
    ("model", "classes", "most"),
    [
        (tf.LinearRegression(), 0, 2),
        (tf.Ridge(standardize=True), 0, 2),
        (tf.Lasso(0.01), 0, 2),
        (tf.RidgeCV(cv=5), 0, 2),
        (tf.LassoCV(standardize=True), 0, 2),
        (tf.LogisticRegression(), 2, 9),
        (tf.LogisticRegression(), 4, 9),
        (tf.LinearSVC(), 4, 10),
    ],
)
def test_few_passes(model, classes, most):
    X, y = sample(7, 3000, classes=classes)
    chunks = in_chunks(X, y, None, np.arange(3000) % 5, cuts=[0, 1000, 3000])
    assert clone(model).fit(chunks).certificate_.converged
    assert chunks.passes <= most


@pytest.mark.parametrize(("signal", "alphas"), [(0, 50), (10, 50), (10, 3)])
def test_leaving_one_out_takes_two_passes_however_the_grid_grows(signal, alphas):
    random = np.random.default_rng(1)
    X = random.standard_normal((300, 6))
    noise = random.standard_normal(300)
    y = signal * X.sum(axis=1) + noise - tf.Ridge().fit(X, noise).predict(X)
    found, expected = (
        tf.RidgeCV(alphas).fit(chunks := in_chunks(X, y)),
        tf.RidgeCV(alphas).fit(X, y),
    )
    assert len(found.alphas_) > alphas
    assert chunks.passes == 2
    assert found.scores_ == pytest.approx(expected.scores_, rel=1e-10)
    assert_same_fit(found, expected)


def test_folds_share_their_passes():
    X, y = sample(7, 300, classes=2)
    passes = []
    for folds in (2, 10):
        tf.LogisticRegressionCV(Cs=[0.01, 0.1, 1], cv=folds).fit(chunks := in_chunks(X, y))
        passes.append(chunks.passes)
    assert passes[1] <= 1.2 * passes[0]


@pytest.mark.parametrize(
    "cv",
    [
        7,
        KFold(3, shuffle=True, random_state=0),
        StratifiedKFold(3, shuffle=True, random_state=0),
        PredefinedSplit(np.arange(300) % 4 - 1),
    ],
)
def test_folds_are_those_in_memory(cv):
    X, y = sample(8, 300, classes=3)
    model = tf.LogisticRegressionCV(Cs=[0.1, 1], cv=cv, tol=1e-10)
    found, expected = clone(model).fit(in_chunks(X, 2 - y)), clone(model).fit(X, 2 - y)
    assert found.scores_ == pytest.approx(expected.scores_, rel=1e-4)


def test_a_class_that_one_fold_never_trains_on():
    X, y = sample(9, 300, classes=2)
    y[200] = 2
    model = tf.LogisticRegressionCV(Cs=[0.1, 1], cv=KFold(3))
    assert_same_fit(clone(model).fit(in_chunks(X, y)), clone(model).fit(X, y), 1e-5)


@pytest.mark.parametrize("cv", [4, 0.3])
def test_groups_stay_together_across_chunks(cv):
    """Each group has a column of its own, which would predict it perfectly if it leaked."""
    groups = np.arange(300) % 60
    X, y = np.eye(60)[groups], np.random.default_rng(0).standard_normal(60)[groups]
    model = tf.RidgeCV([1e-3], cv=cv)
    assert clone(model).fit(in_chunks(X, y, None, None, groups)).best_score_ < -0.3
    assert clone(model).fit(in_chunks(X, y)).best_score_ > -0.1


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tf.Ridge(), 0),
        (tf.Lasso(0.004), 0),
        (tf.LogisticRegression(), 3),
        (tf.LogisticRegression(l1_ratio=1), 2),
        (tf.RidgeCV(3), 0),
    ],
)
def test_wide_sparse_rows_form_no_square_matrix(model, classes):
    random = np.random.default_rng(0)
    X = sp.random_array((300, 20_000), density=1e-3, rng=random, format="csr") * 3
    y = random.integers(0, classes or 5, 300)
    tracemalloc.start()
    found = clone(model).fit(in_chunks(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.certificate_.converged
    assert peak < 100e6  # X'X would take 3.2 GB
    if not hasattr(found, "curve_"):
        assert objective_of(found, X, y) == pytest.approx(
            objective_of(clone(model).fit(X, y), X, y), rel=2e-6
        )


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tf.Ridge(positive=True), 0),
        (tf.ElasticNet(0.002), 0),
        (tf.LogisticRegression(l1_ratio=0.5), 3),
    ],
)
def test_more_columns_in_use_than_a_matrix_may_hold(model, classes, monkeypatch):
    monkeypatch.setattr(outline, "SMALL_MATRIX", 10)
    X, y = sample(0, 300, 400, classes, density=0.02)
    found = clone(model).fit(in_chunks(X, y, layout=sp.csr_array))
    assert np.count_nonzero(found.coef_) > 100
    assert_same_fit(found, clone(model).fit(X, y), 1e-4)


def test_many_dense_classes_use_sampled_factors():
    X, y = sample(10, 4000, 120, classes=20)
    found = tf.LogisticRegression(C=0.1).fit(in_chunks(X, y, cuts=[0, 1500, 4000]))
    assert "L-BFGS" in found.certificate_.method
    assert_same_fit(found, tf.LogisticRegression(C=0.1).fit(X, y), 2e-3)


def test_one_chunk_is_held_at_a_time():
    def load(seed):
        return sample(seed, 20_000, 10, classes=2)

    peaks = []
    for count in (2, 2, 16):
        tracemalloc.start()
        tf.LogisticRegression().fit(tf.Chunks(partial(load, seed) for seed in range(count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize("name", ["ridge", "softmax", "tuned logistic"])
def test_chunks_may_be_loaded_side_by_side(name, monkeypatch):
    monkeypatch.setattr(threads._Process, "hold", lambda _: 2)
    monkeypatch.setattr(threads._Process, "release", lambda _: None)
    (model, classes), loading = EVERY[name], set()
    X, y = sample(0, 300, classes=classes)

    def load(rows):
        loading.add(threading.get_ident())
        time.sleep(1e-3)
        return X[rows], y[rows]

    loaders = [partial(load, slice(start, start + 60)) for start in range(0, 300, 60)]
    expected = clone(model).fit(tf.Chunks(loaders))
    assert len(loading) == 1
    assert_same_fit(clone(model).fit(tf.Chunks(loaders, at_once=2)), expected, 1e-10)
    assert len(loading) > 1


@pytest.mark.parametrize("name", [name for name in EVERY if EVERY[name][1]])
def test_a_start_from_a_sample_and_late_moments_change_nothing(name, monkeypatch):
    """As on a cluster."""
    monkeypatch.setattr(Stream, "idle_entries", 2**12)
    model, classes = EVERY[name]
    X, y = sample(0, 6000, classes=classes)
    weights = weights_for(6000) * (np.arange(6000) >= 900)
    found = clone(model).fit(in_chunks(X, y, weights, cuts=[0, 1, 900, 903, 4000, 6000]))
    assert_same_fit(found, clone(model).fit(X, y, weights), 2e-5)


def test_rows_that_are_not_aligned_are_not_copied():
    """That is how they arrive from a network."""
    X, y = sample(0, 100_000, 40, classes=2)
    received = np.frombuffer(b" " + X.tobytes(), offset=1).reshape(X.shape)
    tf.LogisticRegression().fit(received, y)
    tracemalloc.start()
    tf.LogisticRegression().fit(received, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_a_path():
    X, y = sample(11, 300)
    found, expected = (
        tf.fit_path(tf.Lasso(), *rows, grid=10) for rows in ([in_chunks(X, y)], [X, y])
    )
    assert found.coefs == pytest.approx(expected.coefs, abs=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        tf.SVC(),
        tf.SVR(),
        tf.LinearSVC(loss="hinge"),
        tf.LinearSVC(C=np.inf),
        tf.LinearSVR(),
        tf.PrincipalComponentRegression(),
        tf.SGDClassifier(),
        tf.Perceptron(),
    ],
)
def test_other_models_refuse(model):
    X, y = sample(0, 300, classes=2)
    with pytest.raises(tf.InputError, match="needs all its rows in memory"):
        model.fit(in_chunks(X, y), None)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"cv": "alo"}, "cv='alo'"),
        ({"cv": "loo"}, "cv='loo'"),
        ({"cv": TimeSeriesSplit()}, "each split of cv"),
        ({"scoring": "auc"}, "scoring"),
    ],
)
def test_tuning_that_needs_single_rows_is_refused(option, message):
    X, y = sample(0, 300, classes=2)
    with pytest.raises(tf.InputError, match=message):
        tf.LogisticRegressionCV(**option).fit(in_chunks(X, y))


def test_bad_chunks_are_named():
    X, y = sample(0, 300)

    def fit(last):
        tf.RidgeCV(cv=2).fit(tf.Chunks([lambda: (X, y), lambda: last]))

    holed = X.copy()
    holed[7, 2] = np.nan
    for last, message in [
        ((holed, y), "NaN in column 'x2', row 307"),
        ((X[:, 1:], y), "Chunk 1: X has 5 features"),
        ((X, y[1:]), "Chunk 1: X and y have inconsistent"),
        ((X, y * np.nan), "Chunk 1: y contains NaN"),
        (X, "loader of chunk 1"),
    ]:
        with pytest.raises(tf.InputError, match=message):
            fit(last)
    with pytest.raises(tf.InputError, match="no rows"):
        tf.Ridge().fit(in_chunks(X, y, cuts=[0, 0, 0]))


def test_a_loader_that_fails_among_the_folds_ends_the_fit():
    X, y = sample(0, 300, classes=2)
    calls = iter(range(10**6))

    def load():
        if next(calls) > 25:
            raise OSError("the disk is gone")
        return X, y

    with pytest.raises(OSError, match="the disk is gone"):
        tf.LogisticRegressionCV(Cs=5).fit(tf.Chunks([load]))


def test_labels_of_two_types_are_named():
    X, labels = np.eye(4), np.array([0, 1, 0, 1])
    with pytest.raises(tf.InputError, match="strings in some chunks and numbers in others"):
        tf.LogisticRegression().fit(
            tf.Chunks([lambda: (X, labels), lambda: (X, labels.astype(str))])
        )
