"""Names and labels stay text, and rows keep their order."""

import numpy as np
import polars as pl
import pytest
from engines import DuckDB, assert_agree

import truefit
from truefit.model.export.sql import to_sql

NAMES = [
    'a"b',
    "it's",
    "x\\",
    "-- c",
    "/* d",
    "e\nf",
    "名 前",
    "select",
    "v0",
    "prediction",
    "#1",
    "%s",
]
LABELS = ["'; DROP TABLE t; --", 'q"\\', "AA", "Aa", "é" * 40 + "1", "é" * 40 + "2"]


@pytest.fixture(scope="module")
def awkward():
    X = np.random.default_rng(0).normal(size=(120, len(NAMES)))
    frame = pl.DataFrame(X, NAMES).with_columns(y=np.array(LABELS)[X[:, :6].argmax(axis=1)])
    return frame, truefit.fit(frame, "y", linear=True)


def test_column_names_and_labels(engine, awkward):
    frame, model = awkward
    assert_agree(engine.predict(model, frame), model, frame)


@pytest.mark.parametrize(
    "table", ['t"; DROP TABLE t; --', "step1", "STEP2", "source", "my file.csv"]
)
def test_table_names_and_kept_columns(database, awkward, table):
    frame, model = awkward
    found = database.predict(model, frame, table, keep=["y", "prediction"])
    assert found.columns[:3] == ["y", "input_prediction", "prediction"]
    assert found.columns[3] == "probability_'; DROP TABLE t; --"
    assert found["y"].equals(frame["y"])
    assert_agree(found[:, 2:], model, frame)


def test_a_table_in_a_schema(database, awkward):
    frame, model = awkward
    database.load(frame, "a.b")
    schema = "public" if database.name == "postgresql" else "main"
    assert_agree(database.run(to_sql(model, f'{schema}."a.b"', database.name)), model, frame)


def test_an_absent_column_is_an_error(database, awkward):
    frame, model = awkward
    with pytest.raises(database.Error, match="select"):
        database.predict(model, frame.drop("select"))


@pytest.mark.parametrize(
    ("dialect", "names"), [("duckdb", "aA"), ("sqlite", "aA"), ("postgresql", ["é" * 32, "é" * 33])]
)
def test_names_that_an_engine_confuses_are_refused(dialect, names):
    model = truefit.Ridge().fit(pl.DataFrame(np.eye(2), list(names)), [1, 2])
    with pytest.raises(truefit.InputError, match="cannot tell the columns"):
        to_sql(model, "t", dialect)


def test_duckdb_keeps_the_order_of_many_rows():
    frame = pl.DataFrame({"x": np.arange(130_000.0)}).with_columns(
        c=pl.format("c{}", pl.first() % 50)
    )
    model = truefit.fit(
        frame.head(500).with_columns(y=pl.first() ** 0.5), "y", types={"x": "number"}
    )
    assert_agree(DuckDB().predict(model, frame), model, frame)
