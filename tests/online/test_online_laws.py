"""The laws, as far as they apply to learning by steps."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from samples import LAYOUTS, MAIN_LAYOUTS, outputs, sample
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import truefit as tf
from truefit.solvers.online import feed

pytestmark = pytest.mark.filterwarnings("ignore:.*never separated")

MODELS = {
    "regression": (tf.SGDRegressor(alpha=0.01), 0),
    "averaged elastic net": (tf.SGDRegressor(penalty="elasticnet", alpha=0.02, average=True), 0),
    "mini-batch softmax": (tf.SGDClassifier("log_loss", multiclass="argmax", batch_size=9), 3),
    "averaged hinge": (tf.SGDClassifier(alpha=0.01, average=True), 3),
    "full-batch pairs": (tf.SGDClassifier("log_loss", multiclass="ovo", batch_size=None), 3),
    "mini-batch lasso": (tf.SGDRegressor(penalty="l1", alpha=0.02, batch_size=17, average=True), 0),
    "rescaled perceptron": (tf.Perceptron(rescale=True, average=True), 2),
}
every_model = pytest.mark.parametrize("name", MODELS)
main_layouts = pytest.mark.parametrize("layout", MAIN_LAYOUTS)


def setting(name, seed, **size):
    model, classes = MODELS[name]
    X, y = sample(seed, classes=classes, **size)
    X[:, 4] *= 20
    return clone(model).set_params(max_iter=4, tol=None), X, y


@every_model
@main_layouts
def test_1_a_shift_changes_only_the_intercept(name, layout):
    model, X, y = setting(name, 1)
    moved = LAYOUTS[layout](X + np.array([0, 1.7e9, -3e5, 0, 12, 2.0**30]))
    plain, shifted = clone(model).fit(X, y), model.fit(moved, y)
    assert shifted.coef_ == pytest.approx(plain.coef_, abs=1e-6)
    assert outputs(shifted, moved) == pytest.approx(outputs(plain, X), abs=1e-4)


@every_model
@main_layouts
def test_2_units_change_no_unpenalised_prediction(name, layout):
    model, X, y = setting(name, 2)
    scaled = LAYOUTS[layout](X * 10.0 ** np.array([-30, -9, -2, 0, 8, 25]))
    expected = outputs(model.set_params(penalty=None).fit(X, y), X)
    assert outputs(model.fit(scaled, y), scaled) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("factor", [1e-12, 1e9])
def test_3_scaling_the_target_scales_the_solution(factor):
    X, y = sample(3)
    plain, scaled = (tf.SGDRegressor().fit(X, y * f) for f in (1, factor))
    assert scaled.predict(X) / factor == pytest.approx(plain.predict(X))


@every_model
@main_layouts
def test_4_a_zero_weight_is_a_deleted_row(name, layout):
    model, X, y = setting(name, 4)
    kept = np.random.default_rng(4).random(len(y)) < 0.7
    X[~kept] *= 1e6
    expected = clone(model).fit(X[kept], y[kept]).coef_
    assert model.fit(LAYOUTS[layout](X), y, 1.0 * kept).coef_ == pytest.approx(expected, abs=1e-9)


@every_model
@pytest.mark.parametrize("layout", LAYOUTS)
def test_5_storage_changes_nothing_whole_or_in_pieces(name, layout, monkeypatch):
    model, X, y = setting(name, 5)
    X[:, 1] += 3
    expected = outputs(clone(model).fit(X, y), X)
    stored = LAYOUTS[layout](X)
    assert outputs(model.fit(stored, y), stored) == pytest.approx(expected, abs=1e-8)
    monkeypatch.setattr(feed, "COPIED_ENTRIES", 0)
    monkeypatch.setattr(feed, "PIECE_ENTRIES", 130 if "pairs" in name else 50)
    assert outputs(model.fit(stored, y), stored) == pytest.approx(expected, abs=1e-8)


@every_model
def test_5_categories_equal_their_one_hot_columns(name):
    model, X, y = setting(name, 6)
    size = np.random.default_rng(6).choice(["l", "m", "s"], len(y), p=[0.7, 0.2, 0.1])
    hot = size[:, None] == ["l", "m", "s"]
    for frame, matrix in (
        ({"size": size}, hot),
        ({"size": size, "x": X[:, 0]}, np.c_[hot, X[:, 0]]),
    ):
        expected = clone(model).fit(1.0 * matrix, y).coef_
        assert model.fit(pl.DataFrame(frame), y).coef_ == pytest.approx(expected, abs=1e-8)


@every_model
def test_7_a_seed_fixes_the_model_whatever_the_threads(name):
    model, X, y = setting(name, 8, rows=20_000, columns=60)
    fits = []
    for threads, seed in ((1, 0), (2, 0), (2, 1)):
        with threadpool_limits(threads):
            fits.append(model.set_params(random_state=seed).fit(X, y).coef_)
    assert fits[1] == pytest.approx(fits[0], abs=1e-10)
    assert np.array_equal(fits[1], fits[2]) == (getattr(model, "batch_size", 1) is None)


def test_columns_that_are_always_zero_change_nothing():
    """Were a step to touch every weight, these 20,000 steps would take minutes."""
    X, y = sample(9, rows=20_000, classes=2)
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((len(y), 2_000_000))], format="csr")
    model = tf.SGDClassifier("log_loss", penalty="elasticnet", average=True, max_iter=1, tol=None)
    assert model.fit(wide, y).coef_[:, :6] == pytest.approx(model.fit(X, y).coef_, abs=1e-3)


@pytest.mark.parametrize("store", [np.float32, np.uint8, sp.csr_array])
def test_5_many_columns_and_classes_in_any_storage(store):
    """Both counts leave a part of the kernels' last lanes unused."""
    X, y = sample(10, rows=300, columns=37, classes=19, density=0.4)
    X = np.round(20 * np.abs(X))
    model = tf.SGDClassifier("log_loss", penalty="elasticnet", average=True, max_iter=3, tol=None)
    assert model.fit(store(X), y).coef_ == pytest.approx(clone(model).fit(X, y).coef_, abs=1e-10)
