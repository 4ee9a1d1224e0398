"""The model file keeps everything, and trusts nothing."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import KFold

import truefit
from truefit import InputError

ESTIMATORS = [
    cls
    for cls in (getattr(truefit, name) for name in truefit.__all__)
    if isinstance(cls, type) and issubclass(cls, ClassifierMixin | RegressorMixin)
]
X = pd.DataFrame(
    {"x": np.sin(np.arange(60)), "z": np.cos(np.arange(60) ** 2), "hue": [*"rgb"] * 20}
)


@pytest.fixture(scope="module")
def saved(shop_model, tmp_path_factory):
    truefit.save(shop_model, path := tmp_path_factory.mktemp("saved") / "shop.truefit")
    return path


def edited(path, change, compression=zipfile.ZIP_STORED):
    copy = path.with_name("edited.truefit")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w", compression) as new:
        change(document := json.loads(old.read("model.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "model.json" else old.read(name))
    return copy


def test_a_table_model_comes_back_exactly(shop, shop_model, saved, tmp_path):
    loaded = truefit.load(saved)
    np.testing.assert_array_equal(loaded.predict(shop), shop_model.predict(shop))
    assert loaded.summary() == shop_model.summary()
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(shop_model)).predict(shop), loaded.predict(shop)
    )


@pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)
@pytest.mark.filterwarnings("ignore:Perceptron:truefit.ConvergenceWarning")  # the classes overlap
def test_every_public_estimator_comes_back_exactly(cls, tmp_path):
    y = X.x + np.sin(np.arange(60) * 7.0)
    model = cls().fit(X, np.where(y > 0, "up", "down") if is_classifier(cls()) else y - y.min())
    truefit.save(model, tmp_path / "m")
    loaded = truefit.load(tmp_path / "m")
    assert (type(loaded), loaded.get_params(), vars(loaded).keys()) == (
        cls,
        model.get_params(),
        vars(model).keys(),
    )
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_parameters_may_be_data_but_not_code(tmp_path):
    truefit.save(truefit.RidgeCV(cv=KFold(3), penalty_factor={"x": np.inf}), tmp_path / "m")
    loaded = truefit.load(tmp_path / "m")
    assert (loaded.cv.get_n_splits(), loaded.penalty_factor) == (3, {"x": np.inf})
    for model in (truefit.RidgeCV(scoring=lambda *_: 0), KFold(3)):
        with pytest.raises(InputError, match="Cannot save"):
            truefit.save(model, tmp_path / "m")
    assert truefit.load(tmp_path / "m").cv.get_n_splits() == 3


def test_a_file_from_format_1_still_opens():
    model = truefit.load(Path(__file__).with_name("format-1.truefit"))
    expected = json.loads(Path(__file__).with_name("format-1.json").read_text(encoding="utf-8"))
    np.testing.assert_allclose(model.predict(expected["rows"]), expected["predictions"])


def test_prediction_loads_neither_scikit_learn_nor_numba(shop, saved):
    shop.write_csv(rows := saved.with_name("rows.csv"))
    script = (
        f"import sys, truefit; truefit.load({str(saved)!r}).predict({str(rows)!r}); "
        "assert not {'sklearn', 'numba', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_file_cut_anywhere_or_with_a_flipped_bit_is_refused(saved, tmp_path):
    content = saved.read_bytes()
    middle = len(content) // 2
    damaged = [content[:size] for size in range(4, len(content), len(content) // 40)]
    for broken in [
        *damaged,
        content[:-1],
        content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :],
    ]:
        (tmp_path / "m").write_bytes(broken)
        with pytest.raises(InputError, match="truncated or damaged"):
            truefit.load(tmp_path / "m")


def test_other_files_are_refused(saved, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps([1]))
    with pytest.raises(InputError, match="not a truefit model"):
        truefit.load(tmp_path / "pickle")
    with pytest.raises(InputError, match="No such file"):
        truefit.load(tmp_path / "absent")
    with pytest.raises(InputError, match=r"version 2, which is newer.*Upgrade"):
        truefit.load(edited(saved, lambda document: document.update(version=2)))
    with pytest.raises(InputError, match="repacked"):
        truefit.load(edited(saved, lambda document: None, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    "node",
    [
        {"type": "os.system", "fields": {"command": "true"}},
        {"type": "load", "fields": {"path": "m"}},
        {"type": "Ridge", "fields": {"__class__": 1}},
        {"type": "Ridge", "fields": {"predict": 1}},
        {
            "type": "Ridge",
            "fields": {"coef_": {"type": "array", "dtype": "O", "shape": [1], "member": 0}},
        },
        {
            "type": "Ridge",
            "fields": {"coef_": {"type": "array", "dtype": "<f8", "shape": [10**12], "member": 0}},
        },
        {
            "type": "Ridge",
            "fields": {
                "coef_": [{"type": "array", "dtype": "<f8", "shape": [-1], "member": 0}] * 2
            },
        },
        {"type": "Input", "fields": {"column": "not a model"}},
    ],
)
def test_a_document_can_name_only_listed_classes_and_its_own_bytes(saved, node):
    with pytest.raises(InputError, match="Cannot load"):
        truefit.load(edited(saved, lambda document: document.update(model=node)))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.data())
def test_a_mangled_document_is_refused_or_still_a_model(shop, saved, data):
    def mangle(document):
        node, key = document, "model"
        for _ in range(data.draw(st.integers(2, 12))):
            if isinstance(node[key], dict | list) and node[key]:
                node = node[key]
                keys = (
                    [k for k in node if k != "type"] if isinstance(node, dict) else range(len(node))
                )
                key = data.draw(st.sampled_from(keys))
        node[key] = data.draw(st.sampled_from([None, -1, 10**12, "x", [], {}, True]))

    try:
        predictions = truefit.load(edited(saved, mangle)).predict(shop.head(3))
    except InputError:
        return
    assert predictions.shape == (3,)
