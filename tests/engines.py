"""Real engines that run exported models. Each gives a frame like that of `truefit predict`."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
import psycopg

from truefit.model.export.onnx import to_onnx
from truefit.model.export.sql import to_sql


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def predict(self, model, frame, table="t", **options):
        self.load(frame, table)
        return self.run(to_sql(model, table, self.name, **options))

    def run(self, query):
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)

    def create(self, frame, table, types):
        columns = [
            f"{quoted(n)} {types.get(t.base_type(), 'text')}" for n, t in frame.schema.items()
        ]
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({', '.join(columns)})")


class DuckDB(Database):
    name, Error = "duckdb", duckdb.Error

    def __init__(self):
        self.connection = duckdb.connect()

    def run(self, query):
        plan = self.connection.execute(f"EXPLAIN (FORMAT json) {query}").fetchone()[1]
        assert '_JOIN"' not in plan, "a join would shuffle the rows of a large table"
        return super().run(query)

    def load(self, frame, table):
        self.connection.register("frame", frame.to_arrow())
        self.connection.execute(f"CREATE OR REPLACE TABLE {quoted(table)} AS FROM frame")


class SQLite(Database):
    name, Error = "sqlite", sqlite3.Error

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def load(self, frame, table):
        self.create(frame, table, {pl.Float64: "real", pl.Int64: "integer", pl.Boolean: "integer"})
        rows = frame.with_columns(pl.selectors.temporal().cast(pl.String)).iter_rows()
        marks = ", ".join("?" * frame.width)
        self.connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)


class PostgreSQL(Database):
    name, Error = "postgresql", psycopg.Error

    def __init__(self, connection):
        self.connection = connection

    def load(self, frame, table):
        types = {pl.Float64: "float8", pl.Int64: "bigint", pl.Int32: "int", pl.Boolean: "boolean"}
        types |= {pl.Date: "date", pl.Datetime: "timestamp", pl.Time: "time", pl.Decimal: "numeric"}
        # COPY fills gaps in earlier pages, so the rows are put in order afterwards.
        self.create(frame.select(pl.all(), row_=pl.int_range(pl.len())), "loaded", types)
        with self.connection.cursor().copy("COPY loaded FROM STDIN") as copy:
            for position, row in enumerate(frame.iter_rows()):
                copy.write_row((*row, position))
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} AS TABLE loaded ORDER BY row_")


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return next((Path(program).resolve().parent for program in found if program), None)


@contextmanager
def postgres_server(programs):
    """A new server that listens only on a socket in a private folder."""
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-c listen_addresses= -k {folder} -p 5432 -F"
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", options)
        try:
            address = {"host": folder, "port": 5432, "user": "test", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                yield PostgreSQL(connection)
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


class ONNX:
    name, Error = "onnx", onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument

    def predict(self, model, frame, **options):
        proto = to_onnx(model, **options)
        onnx.checker.check_model(proto, full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level, settings.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(proto.SerializeToString(), settings)
        feed = {wanted.name: self.cells(frame, wanted) for wanted in session.get_inputs()}
        prediction, *probabilities = session.run(None, feed)
        columns = [*np.atleast_2d(prediction.T), *(p for each in probabilities for p in each.T)]
        return pl.DataFrame([pl.Series(str(at), c.tolist()) for at, c in enumerate(columns)])

    def cells(self, frame, wanted):
        if len(wanted.shape) == 2:
            return frame.cast(float).to_numpy()
        column = frame[wanted.name if wanted.name in frame else wanted.name.removeprefix("input_")]
        if wanted.type == "tensor(string)":
            return column.cast(pl.String).fill_null("").to_numpy()
        return column.cast(float).to_numpy()


def assert_agree(found, model, data, **reading):
    """With `predict` and `predict_proba`."""
    expected = model.predict(data, **reading)
    if not hasattr(model, "classes_"):
        close = {"rtol": 1e-9, "atol": 1e-9 * np.abs(expected).max()}
        return np.testing.assert_allclose(
            found.to_numpy().reshape(expected.shape), expected, **close
        )
    assert found[:, 0].to_list() == expected.tolist()
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(data, **reading)
        np.testing.assert_allclose(found[:, 1:].to_numpy(), chances, rtol=1e-7, atol=1e-12)
    else:
        assert found.width == 1
