"""The default models of real files, on those files as each engine loads them."""

import polars as pl
import pytest
from engines import ONNX, DuckDB, SQLite, assert_agree

import truefit
from truefit.model.export.sql import to_sql
from truefit.tables.reading import read_table
from truefit.tables.table import ReadOptions
from truefit.tables.values.cells import as_text

pytestmark = pytest.mark.filterwarnings("ignore::truefit.DataWarning")

TARGETS = {
    "AirQualityUCI.csv": "CO(GT)",
    "Telco-Customer-Churn.csv": "Churn",
    "adult.data": -1,
    "auto-mpg.data": 1,
    "bank.csv": "y",
    "bike_hour.csv": "cnt",
    "house_prices_train.csv": "SalePrice",
    "titanic_train.csv": "Survived",
    "watermelon_3.0.csv": -1,
}


@pytest.mark.parametrize("name", TARGETS)
def test_default_models(data, name, postgresql, tmp_path):
    path = tmp_path / name
    path.write_bytes(b"".join((data / "tables" / name).read_bytes().splitlines(True)[:500]))
    model = truefit.fit(path, TARGETS[name])
    table, options = read_table(path, layout=model.layout), ReadOptions()
    text = pl.DataFrame([as_text(column) for column in table.frame])
    numbers = text.with_columns(
        c.read(text[c.name], options, []) for c in model.columns if c.kind == "number"
    )
    duckdb = DuckDB()
    if name == "auto-mpg.data":  # DuckDB cannot split on runs of blanks
        duckdb.load(text, "t")
    else:
        duckdb.connection.execute("CREATE TABLE t AS FROM read_csv(?)", [str(path)])
    assert_agree(duckdb.run(to_sql(model, "t")), model, path)
    sniffed = pl.DataFrame(duckdb.connection.sql("FROM t"))
    if not model.layout.header:
        sniffed.columns = text.columns
    for engine, frame in [
        (SQLite(), text),
        (SQLite(), numbers),
        (postgresql, sniffed),
        (ONNX(), numbers),
    ]:
        assert_agree(engine.predict(model, frame), model, path)
