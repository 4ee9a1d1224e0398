import sys
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest

import truefit


@pytest.fixture
def pets(run):
    run("fit", "pets.csv", "-t", "kind", "-o", "m.truefit")
    return truefit.load("m.truefit")


def test_sql_gives_what_predict_does(run, pets):
    printed = run(
        "export", "m.truefit", "--to", "sql", "--table", "pets.csv", "--keep", "id,weight"
    )
    run("predict", "m.truefit", "pets.csv", "-o", "out.parquet")
    found, expected = pl.DataFrame(duckdb.sql(printed.out)), pl.read_parquet("out.parquet")
    assert found.columns == ["id", "weight", *expected.columns]
    assert found["prediction"].equals(expected["prediction"])
    np.testing.assert_allclose(found[:, 3:], expected[:, 1:])
    assert (
        run("export", "m.truefit", "--table", "t", "--dialect", "sqlite", "-o", "m.sql").out == ""
    )
    with open("m.sql", encoding="utf-8") as query:
        assert query.read() == pets.to_sql("t", "sqlite")


def test_a_dash_is_never_the_name_of_a_file(run, pets):
    assert run("export", "m.truefit", "--table", "t", "-o", "-").out == pets.to_sql("t")
    assert "needs a file" in run("fit", "pets.csv", "-t", "kind", "-o", "-").err
    assert not Path("-").exists()


def test_onnx_gives_what_predict_does(run, pets):
    assert run("export", "m.truefit", "--to", "onnx", "-o", "m.onnx").code == 0
    weight = {"weight": np.array([2.0, 25.0, np.nan])}
    labels, chances = onnxruntime.InferenceSession("m.onnx").run(
        ["prediction", "probabilities"], weight
    )
    assert labels.tolist() == pets.predict(weight).tolist()
    np.testing.assert_allclose(chances, pets.predict_proba(weight))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--to sql", "--table NAME"),
        ("--to onnx", "-o model.onnx"),
        ("--to pmml", "'sql' or 'onnx', not 'pmml'"),
        ("--table t --dialect mysql", "duckdb, sqlite, postgresql"),
        ("-o m.onnx --table t", "--table applies only to SQL"),
        ("--to onnx -o m.truefit", "would be lost"),
    ],
)
def test_mistakes_are_named(run, pets, options, message):
    result = run("export", "m.truefit", *options.split())
    assert result.code == 2
    assert message in result.err


def test_the_missing_extra_is_named(run, pets, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in run("export", "m.truefit", "-o", "m.onnx").err
