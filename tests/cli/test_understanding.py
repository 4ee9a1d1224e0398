"""`report`, `predict --explain` and `compare` on the command line."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import truefit

TAGGER = Path(__file__).parents[1] / "tagging" / "format-1.truefit"


def test_a_report_goes_to_a_file_or_to_standard_output_with_no_heavy_import(run):
    run("fit", "pets.csv", "-t", "kind", "-o", "m", "--linear")
    assert run("report", "m", "-o", "r.html") == (0, "", "Saved to r.html\n")
    assert run("report", "m").out == Path("r.html").read_text("utf-8")
    assert "would be lost" in run("report", "m", "-o", "m").err
    script = (
        "import sys, truefit; m = truefit.load('m'); m.report(); m.explain('pets.csv'); "
        "assert not {'sklearn', 'numba', 'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_other_models_are_refused_by_name(run):
    truefit.save(truefit.Ridge().fit([[0], [1]], [0, 1]), "bare")
    for arguments, words in (
        (["report", "bare", "-o", "r.html"], "a bare Ridge"),
        (["report", TAGGER, "-o", "r.html"], "holds a tagger"),
        (["predict", TAGGER, "pets.csv", "--explain"], "--explain is for tables"),
    ):
        result = run(*arguments)
        assert (result.code, words in result.err, Path("r.html").exists()) == (2, True, False)


def test_explanations_follow_the_probabilities(run):
    run("fit", "pets.csv", "-t", "kind", "-o", "m", "--linear")
    out = run("predict", "m", "pets.csv", "--explain", "--label", "Dog", "--keep", "id").out
    table = pl.read_csv(out.encode())
    assert table.columns[:2] + table.columns[4:] == [
        *("id", "prediction", "score", "baseline", "contribution_weight")
    ]
    odds = (table["baseline"] + table["contribution_weight"]).to_numpy()
    np.testing.assert_allclose(1 / (1 + np.exp(-odds)), table["probability_Dog"])


def test_the_command_that_compare_recommends_runs_as_printed(run):
    pets = pl.read_csv("pets.csv", infer_schema=False).rename({"kind": "pet's kind"})
    pets.with_columns(litter=pl.int_range(120) // 4, w=2, legs=pl.int_range(120) % 3).write_csv(
        "my pets.csv", separator=";", null_value="-9"
    )
    options = "-t 3 --group litter --weight w --drop id --type legs=category --sep ; --missing -9"
    arguments = ["compare", "my pets.csv", *options.split(), "--header", "--models", "lasso,linear"]
    result = json.loads(run(*arguments, "--json").out)
    assert {model["name"] for model in result["models"]} == {"lasso", "linear"}
    assert all(model["score"] < result["baseline"]["score"] for model in result["models"])
    assert f"  {result['command']}\n" in run(*arguments).out
    summary = json.loads(run(*shlex.split(result["command"])[1:], "--json").out)
    assert [use["type"] for use in summary["columns"]].count("left out") == 3
    assert summary["columns"][-1]["type"] == "category"
    assert ("L1" in summary["model"]) == (result["recommended"] == "lasso")
