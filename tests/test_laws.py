"""The eight laws, over every estimator and layout that they apply to."""

import copy
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from oracles import minimise, objective
from samples import LAYOUTS, MAIN_LAYOUTS, outputs, sample
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import truefit as tf
from truefit.problem import summing

# Each model, with the number of classes that it is given.
MODELS = {
    "least squares": (tf.LinearRegression(), 0),
    "ridge": (tf.Ridge(3.0), 0),
    "standardized ridge": (tf.Ridge(3.0, standardize=True), 0),
    "components": (tf.PrincipalComponentRegression(3), 0),
    "bounded least squares": (tf.LinearRegression(positive=True), 0),
    "lasso": (tf.Lasso(0.05), 0),
    "standardized elastic net": (tf.ElasticNet(0.05, standardize=True), 0),
    "sparse logistic": (tf.LogisticRegression(C=0.2, l1_ratio=1), 2),
    "sparse softmax": (tf.LogisticRegression(C=0.2, l1_ratio=0.7), 3),
    "hinge": (tf.LinearSVC(loss="hinge"), 2),
    "squared hinge, one against the rest": (tf.LinearSVC(), 3),
    "sparse squared hinge": (tf.LinearSVC("l1", C=0.1), 2),
    "crammer-singer": (tf.LinearSVC(multiclass="argmax"), 3),
    "logistic by pairs": (tf.LogisticRegression(multiclass="ovo"), 3),
    "support vector regression": (tf.LinearSVR(epsilon=0.1), 0),
    "logistic": (tf.LogisticRegression(), 2),
    "balanced logistic": (tf.LogisticRegression(class_weight="balanced", standardize=True), 2),
    "unpenalised logistic": (tf.LogisticRegression(C=np.inf), 2),
    "softmax": (tf.LogisticRegression(), 3),
    "unpenalised softmax": (tf.LogisticRegression(C=np.inf), 3),
    "reference softmax": (tf.LogisticRegression(reference_class=0), 3),
    "standardized bayesian": (tf.BayesianRidge(standardize=True, tol=1e-10), 0),
    "huber": (tf.HuberRegressor(alpha=3.0), 0),
    "poisson": (tf.PoissonRegressor(alpha=0.05, l1_ratio=0.5), 0),
    "unpenalised poisson": (tf.PoissonRegressor(alpha=0), 0),
}
# The other laws apply to these only in part: see tests/online.
ONLINE = {
    f"descent in batches of {size}": (tf.SGDRegressor(batch_size=size, max_iter=1, tol=None), 0)
    for size in (1, None)
}
UNITLESS = [
    name
    for name in MODELS
    if name.startswith(("least", "bounded", "unpen", "standard", "balanced"))
]

every_model = pytest.mark.parametrize("name", MODELS)
main_layouts = pytest.mark.parametrize("layout", MAIN_LAYOUTS)
seeds = pytest.mark.parametrize("seed", range(2))


def setting(name, seed, **size):
    model, classes = (MODELS | ONLINE)[name]
    X, y = sample(seed, classes=classes, **size)
    return clone(model), X, np.maximum(y - 2, 0) / 2 if "poisson" in name else y


def fit(model, X, y, layout="dense", **more):
    fitted = clone(model).fit(LAYOUTS[layout](X), y, **more)
    assert fitted.certificate_.converged
    return fitted


@every_model
@main_layouts
@seeds
def test_1_a_shift_changes_only_the_intercept(name, layout, seed):
    model, X, y = setting(name, seed)
    moved = X + np.array([0, 1.7e9, -3e5, 0, 12, 2.0**40])
    plain, shifted = fit(model, X, y), fit(model, moved, y, layout)
    assert shifted.coef_ == pytest.approx(plain.coef_, abs=1e-7)
    # A score near 2⁴⁰ holds about four decimals.
    assert outputs(shifted, LAYOUTS[layout](moved)) == pytest.approx(outputs(plain, X), abs=1e-3)


@every_model
@main_layouts
@seeds
def test_2_units_never_decide_convergence_nor_an_unpenalised_prediction(name, layout, seed):
    model, X, y = setting(name, seed)
    scaled = X * 10.0 ** np.random.default_rng(seed).permutation([-30, -9, -2, 0, 8, 25])
    rescaled = fit(model, scaled, y, layout)
    if name in UNITLESS:
        expected = outputs(fit(model, X, y), X)
        assert outputs(rescaled, LAYOUTS[layout](scaled)) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", [name for name, (_, classes) in MODELS.items() if not classes])
@main_layouts
@pytest.mark.parametrize("factor", [1e-12, 1e-6, 1e9])
def test_3_scaling_the_target_scales_the_solution(name, layout, factor):
    model, X, y = setting(name, 0)
    plain, scaled = fit(model, X, y), fit(matched_penalty(model, factor), X, factor * y, layout)
    if "poisson" in name:  # whose scores are logarithms
        assert scaled.predict(LAYOUTS[layout](X)) / factor == pytest.approx(plain.predict(X))
        return
    assert scaled.coef_ / factor == pytest.approx(plain.coef_, abs=1e-8)
    assert scaled.intercept_ / factor == pytest.approx(plain.intercept_, abs=1e-8)


def matched_penalty(model, factor):
    """An L1 term grows with the target, and an L2 term does not."""
    if isinstance(model, tf.LinearSVR):
        return clone(model).set_params(C=model.C * factor, epsilon=model.epsilon * factor)
    if isinstance(model, tf.BayesianRidge):
        return clone(model).set_params(alpha_2=1e-6 * factor**2, lambda_2=1e-6 * factor**2)
    if isinstance(model, tf.HuberRegressor | tf.PoissonRegressor):
        power = -1 if isinstance(model, tf.HuberRegressor) else 1
        return clone(model).set_params(alpha=model.alpha * factor**power)
    if not (ratio := getattr(model, "l1_ratio", 0)):
        return model
    l1, l2 = model.alpha * ratio * factor, model.alpha * (1 - ratio)
    changed = {"alpha": l1 + l2} | ({"l1_ratio": l1 / (l1 + l2)} if l2 else {})
    return clone(model).set_params(**changed)


@every_model
@main_layouts
@seeds
def test_4_weights_are_repeats_and_zero_is_deletion(name, layout, seed):
    model, X, y = setting(name, seed)
    counts = np.random.default_rng(seed).integers(0, 4, len(y))
    X[counts == 0] *= 1e6
    weighted = fit(model, X, y, layout, sample_weight=counts)
    repeated = fit(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.coef_ == pytest.approx(repeated.coef_, abs=1e-7)
    assert weighted.intercept_ == pytest.approx(repeated.intercept_, abs=1e-7)


@every_model
@pytest.mark.parametrize("layout", LAYOUTS)
def test_5_and_6_storage_changes_nothing_and_is_not_written_to(name, layout):
    model, X, y = setting(name, 3)
    stored, weights = LAYOUTS[layout](X), np.linspace(1, 2, len(y))
    before = copy.deepcopy((stored, y, weights))
    fitted = clone(model).fit(stored, y, sample_weight=weights)
    expected = outputs(fit(model, X, y, sample_weight=weights), X)
    assert outputs(fitted, stored) == pytest.approx(expected, abs=1e-8)
    assert contents(stored) == contents(before[0])
    assert (y.tolist(), weights.tolist()) == (before[1].tolist(), before[2].tolist())


def contents(X):
    if sp.issparse(X):
        return [getattr(X, part, np.array(0)).tolist() for part in ("data", "indices", "indptr")]
    return (X.toarray() if hasattr(X, "toarray") else np.asarray(X)).tolist()


@every_model
@pytest.mark.parametrize("dtype", ["u1", "i1", "i4", "u8", "f2", "f4", ">f8", "g", "?"])
def test_5_any_numeric_type_gives_the_same_fit(name, dtype):
    model, X, y = setting(name, 4)
    X = np.round(np.abs(X) * 30).astype(dtype)
    expected = fit(model, X.astype(float), y).coef_
    assert fit(model, X, y).coef_ == pytest.approx(expected, abs=1e-9)


@every_model
@pytest.mark.parametrize(
    "library", [pd.DataFrame, pl.DataFrame, lambda c: pl.DataFrame(c).to_arrow()]
)
def test_5_categories_equal_their_one_hot_columns(name, library):
    model, X, y = setting(name, 5, rows=300)
    random = np.random.default_rng(5)
    size, town = random.choice(["l", "m", "s"], len(y)), random.choice(["b", "a"], len(y))
    frame = library({"x": X[:, 0], "size": size.tolist(), "z": X[:, 1], "town": town.tolist()})
    hot = np.c_[X[:, 0], size[:, None] == ["l", "m", "s"], X[:, 1], town[:, None] == ["a", "b"]]
    fitted, expected = clone(model).fit(frame, y), fit(model, hot, y)
    assert fitted.coef_ == pytest.approx(expected.coef_, abs=1e-7)
    assert outputs(fitted, frame) == pytest.approx(outputs(expected, hot), abs=1e-7)
    assert fitted.coef_names_.tolist() == [
        "x",
        "size=l",
        "size=m",
        "size=s",
        "z",
        "town=a",
        "town=b",
    ]


@every_model
@main_layouts
def test_5_and_7_chunks_and_threads_change_nothing(name, layout, monkeypatch):
    model, X, y = setting(name, 6)
    whole = fit(model, X, y, layout)
    monkeypatch.setattr(summing, "SHARED_ENTRIES", 0)
    monkeypatch.setattr(summing, "_block_rows", lambda *_: 17)
    monkeypatch.setattr("truefit.estimators.reading.frames.COPIED_ENTRIES", 0)
    for threads in (1, 2):
        with threadpool_limits(threads):
            assert fit(model, X, y, layout).coef_ == pytest.approx(whole.coef_, abs=1e-8)


@pytest.mark.parametrize("name", MODELS | ONLINE)
@pytest.mark.parametrize("layout", ["dense", "polars"])
def test_6_large_inputs_are_not_copied(name, layout):
    model, X, y = setting(name, 7, rows=150_000, columns=50)
    model.fit(LAYOUTS[layout](X[:500]), y[:500])  # compiling allocates too
    stored = LAYOUTS[layout](X)
    with threadpool_limits(2):
        tracemalloc.start()
        model.fit(stored, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 0.6 * X.nbytes


@every_model
@pytest.mark.parametrize("size", [(30_000, 60, 1.0), (1500, 4000, 0.005)])
def test_7_a_seed_fixes_the_model_and_threads_move_it_within_tolerance(name, size):
    model, X, y = setting(name, 8, rows=size[0], columns=size[1], density=size[2])
    if size[1] > size[0]:
        if name.startswith(("unpenalised", "bounded")):
            return  # there is no one optimum to agree on
        rows = 400 if "bayesian" in name else None  # it takes every principal axis
        X, y = sp.csr_array(X[:rows]), y[:rows]
    with threadpool_limits(2):
        first, again = (clone(model).fit(X, y) for _ in range(2))
    with threadpool_limits(1):
        single = clone(model).fit(X, y)
    assert np.array_equal(first.coef_, again.coef_)
    assert outputs(single, X) == pytest.approx(outputs(first, X), abs=2e-3)


@pytest.mark.parametrize(("kind", "classes"), [("logistic", 2), ("softmax", 3)])
@main_layouts
@pytest.mark.parametrize("max_iter", [1, 2, 3, None])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_8_the_gap_bounds_the_truth_and_decides_converged(kind, classes, layout, max_iter, ratio):
    X, y = sample(9, classes=classes)
    penalty = {"l1": 0.2 * ratio, "l2": 0.2 * (1 - ratio)}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = tf.LogisticRegression(C=5, l1_ratio=ratio, max_iter=max_iter).fit(
            LAYOUTS[layout](X), y
        )
    value = objective(kind, X, y, model.coef_, model.intercept_, **penalty)
    best = objective(kind, X, y, *minimise(kind, X, y, **penalty), **penalty)
    certificate = model.certificate_
    assert (value - best) / value <= certificate.gap + 1e-12
    assert certificate.converged == (certificate.gap <= 1e-6)
    assert certificate.converged if max_iter is None else certificate.iterations <= max_iter
    said = [str(w.message) for w in caught if issubclass(w.category, tf.ConvergenceWarning)]
    assert len(said) == (not certificate.converged)
    assert all("raise that limit" in message for message in said)
