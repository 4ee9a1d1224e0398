"""Arrays on a device. array-api-strict's second device refuses to mix with the host, as a GPU does.

PyTorch and CuPy are tested too where they are installed, on a GPU if there is one.
"""

from importlib.util import find_spec

import array_api_strict as strict
import numpy as np
import pyarrow as pa
import pytest
from samples import sample
from scale_samples import MODELS, TUNED, assert_same_fit
from sklearn.base import clone

import truefit as tf
from truefit import devices
from truefit.problem import summing


def on_strict(values):
    return strict.asarray(values, device=strict.Device("device1"))


def on_torch(values):
    import torch

    return devices.to_device(values, "cuda" if torch.cuda.is_available() else "cpu")


def on_cupy(values):
    import cupy

    return cupy.asarray(values)


LIBRARIES = {"array_api_strict": on_strict, "torch": on_torch, "cupy": on_cupy}


@pytest.fixture(params=[name for name in LIBRARIES if find_spec(name)])
def send(request):
    return LIBRARIES[request.param]


@pytest.mark.parametrize("name", MODELS | TUNED)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_is_that_on_the_host(send, name, weighted, monkeypatch):
    monkeypatch.setattr(summing, "DEVICE_ENTRIES", 1200)
    model, classes = (MODELS | TUNED)[name]
    X, y = sample(0, 300, classes=classes)
    weights = np.arange(300) % 3 if weighted else None
    found = clone(model).fit(
        send(X.astype(np.float32)), send(y), send(weights) if weighted else None
    )
    assert_same_fit(found, clone(model).fit(X, y, weights), 2e-5)
    rows = send(X)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(found, method):
            result = getattr(found, method)(rows)
            assert (type(result), result.device) == (type(rows), rows.device)
            assert devices.fetched(result) == pytest.approx(getattr(found, method)(X))
    assert found.score(rows, send(y)) == pytest.approx(found.score(X, y))


@pytest.fixture
def fetches(monkeypatch):
    """The size of each array that comes to the host."""
    sizes, fetch = [], devices.DeviceArray.__array__
    monkeypatch.setattr(
        devices.DeviceArray,
        "__array__",
        lambda self, *a, **k: sizes.append(self.size) or fetch(self, *a, **k),
    )
    return sizes


@pytest.mark.parametrize("scheme", ["ovr", "ovo"])
def test_each_pair_or_class_fetches_its_targets_once(send, scheme, fetches):
    X, y = sample(0, 20_000, classes=3)
    tf.LogisticRegression(multiclass=scheme).fit(send(X), y)
    weights = 2 * 3 * (scheme == "ovo")  # of the rows that sit out
    assert sum(size > 1000 for size in fetches) == 1 + 3 + weights


@pytest.mark.parametrize("name", ["least squares", "ridge", "logistic", "softmax"])
def test_only_y_and_sums_leave_the_device(send, name, fetches):
    model, classes = MODELS[name]
    X, y = sample(0, 20_000, classes=classes)
    clone(model).fit(rows := send(X), y)
    assert [size for size in fetches if size > 1000] == [len(y)]
    assert np.array_equal(devices.fetched(rows), X)


def test_raw_columns_and_text_labels(send):
    X, y = sample(1, 300, classes=2)
    labels, moved = np.array(["no", "yes"])[y], X * [1e-9, 1, 1, 1, 1, 1e9] + [0, 1.7e9, 0, 0, 0, 0]
    found = tf.LogisticRegression(C=np.inf).fit(send(moved), labels)
    assert found.certificate_.converged
    expected = tf.LogisticRegression(C=np.inf).fit(X, labels).predict(X)
    assert found.predict(send(moved)).tolist() == expected.tolist()


def test_many_classes_use_sampled_factors(send):
    X, y = sample(10, 4000, 120, classes=20)
    found = tf.LogisticRegression(C=0.1).fit(send(X), y)
    assert "L-BFGS" in found.certificate_.method
    assert_same_fit(found, tf.LogisticRegression(C=0.1).fit(X, y), 2e-3)


def test_nearly_collinear_columns(send):
    x = np.linspace(0, 1, 300)
    X = np.vander(x, 10)[:, :-1]
    found = tf.LinearRegression().fit(send(X), X.sum(axis=1))
    assert found.coef_ == pytest.approx(np.ones(9), abs=1e-6)


def test_a_missing_value_is_named(send):
    X, y = sample(0, 300)
    X[200, 3] = np.nan
    with pytest.raises(tf.InputError, match="NaN in column 'x3', row 200"):
        tf.Ridge().fit(send(X), y)


@pytest.mark.parametrize("model", [tf.Ridge(), tf.LogisticRegression(), tf.SVC()])
def test_tensors_that_numpy_cannot_read(model):
    torch = pytest.importorskip("torch")
    X, y = (torch.as_tensor(values).bfloat16() for values in sample(0, 300, classes=2))
    expected = clone(model).fit(X.double().numpy(), y.double().numpy())
    for rows in (X, X.float().requires_grad_()):
        assert clone(model).fit(rows, y).intercept_ == pytest.approx(expected.intercept_, abs=1e-3)
    for given in ((X.to_sparse(), y), (X, y.to_sparse())):
        with pytest.raises(tf.InputError, match="sparse tensor"):
            model.fit(*given)


def test_other_models_refuse_rows_on_a_gpu(monkeypatch):
    X, y = sample(0, 300, classes=2)
    monkeypatch.setattr(devices, "on_cpu", lambda _: False)
    with pytest.raises(tf.InputError, match="Move X to the CPU"):
        tf.SVC().fit(on_strict(X), y)


def test_a_device_without_float64_is_refused_and_arrow_is_no_device(monkeypatch):
    X, y = sample(0, 300)
    assert tf.Ridge().fit(X, y).score(X, pa.array(y)) > 0.5
    monkeypatch.setattr(devices, "on_cpu", lambda _: False)
    with pytest.raises(tf.InputError, match="has no float64"):
        tf.Ridge().fit(strict.asarray(X.astype(np.float32), device=strict.Device("no_float64")), y)
