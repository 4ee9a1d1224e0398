"""Support vector machines and multiclass schemes through `truefit.fit` and the command line."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from samples import outputs, sample
from sklearn.base import clone

import truefit


def rings(rows, seed=0):
    """Classes in rings, which no line separates, with one column in far larger units."""
    random = np.random.default_rng(seed)
    a, b = random.standard_normal((2, rows))
    radius = np.hypot(a, b) + 0.05 * random.standard_normal(rows)
    return pl.DataFrame(
        {
            "a": 5e6 + 1e5 * a,
            "b": b,
            "noise": random.choice(["u", "v"], rows),
            "ring": np.array(["in", "mid", "out"])[np.digitize(radius, [0.9, 1.5])],
            "side": np.array(["left", "centre", "right"])[np.digitize(a + b, [-0.6, 0.6])],
            "height": 1e4 * (2 + np.cos(2 * radius)),
            "slope": 1e-3 * (a - b + 0.1 * random.standard_normal(rows)),
        }
    )


def fitted(target, tmp_path, **options):
    """The model as it comes back from its file, and new rows."""
    model = truefit.fit(rings(500).select("a", "b", "noise", target), target, **options)
    model.save(tmp_path / "m.truefit")
    loaded, new = truefit.load(tmp_path / "m.truefit"), rings(400, seed=1)
    assert np.array_equal(loaded.decision_function(new), model.decision_function(new))
    assert loaded.certificate_.converged
    assert loaded.summary().effects[-1].columns == ("noise",)
    return loaded, new


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("ring", {"model": "svm"}),
        ("ring", {"model": "svm", "kernel": "poly", "multiclass": "ovr"}),
        ("ring", {"model": "SVC", "nystrom": 60}),
        ("side", {"model": "linear-svm"}),
        ("side", {"model": "linear-svm", "multiclass": "ovo", "rule": "1se"}),
        ("side", {"model": "LinearSVC", "multiclass": "argmax"}),
        ("side", {"multiclass": "ovo"}),
    ],
)
def test_classes(target, options, tmp_path):
    model, new = fitted(target, tmp_path, **options)
    scores = model.evaluate(new)
    assert scores["accuracy"] > 0.85
    assert scores["log_loss"] < 0.35
    assert np.array_equal(model.classes_[model.predict_proba(new).argmax(1)], model.predict(new))
    assert (model.summary().tuning.gamma is None) == (target == "side")
    if options.get("multiclass") == "ovo":
        assert model.coefficients().columns[1] == "coefficient_centre v left"


@pytest.mark.parametrize(("target", "name"), [("height", "svm"), ("slope", "linear-svm")])
def test_quantities_in_any_units(target, name, tmp_path):
    model, new = fitted(target, tmp_path, model=name)
    assert model.evaluate(new)["r2"] > 0.93


@pytest.mark.filterwarnings("ignore::truefit.DataWarning")
def test_gamma_follows_the_data():
    x = np.random.default_rng(0).uniform(0, 1, 600)
    slow, fast = (truefit.fit({"x": x, "y": np.sin(k * x)}, "y", model="svr") for k in (3, 40))
    assert fast.summary().tuning.gamma >= 16 * slow.summary().tuning.gamma
    assert fast.summary().held_out.model["r2"] > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "--kernel does not apply to logistic"),
        ({"model": "svm", "kernel": "cubic"}, "--kernel: 'cubic' is not one of"),
        ({"multiclass": "all"}, "--multiclass: 'all' is not one of"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(truefit.InputError, match=message):
        truefit.fit(rings(50).select("a", "ring"), "ring", **options)


def test_the_command_line(tmp_path):
    rings(300).select("a", "b", "ring").write_csv(tmp_path / "t.csv")

    def run(line):
        command = [sys.executable, "-m", "truefit", *line.split(), "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    summary = run("fit t.csv -t ring --model svm --kernel laplacian -o m.truefit")
    assert "and gamma = " in summary["choice"]
    assert run("evaluate m.truefit t.csv")["accuracy"] > 0.9


@pytest.mark.parametrize(
    "model", [truefit.SVC(probability=True), truefit.SVC(kernel="linear"), truefit.SVR()]
)
def test_sparse_support_vectors_are_saved(model, tmp_path):
    X, y = sample(0, 80, 40, classes=3, density=0.1)
    model = clone(model).fit(sp.csr_array(X), y)
    truefit.save(model, tmp_path / "m")
    assert np.array_equal(outputs(truefit.load(tmp_path / "m"), X), outputs(model, X))
