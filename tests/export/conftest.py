import os

import engines
import pytest


@pytest.fixture(scope="session")
def postgresql():
    if (programs := engines.postgres_programs()) is None:
        assert "CI" not in os.environ, "PostgreSQL's server is not installed"
        pytest.skip("install PostgreSQL's server to run its exports")
    with engines.postgres_server(programs) as server:
        yield server


def _engine(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    return {"duckdb": engines.DuckDB, "sqlite": engines.SQLite, "onnx": engines.ONNX}[
        request.param
    ]()


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def database(request):
    return _engine(request)


@pytest.fixture(params=["duckdb", "sqlite", "postgresql", "onnx"])
def engine(request):
    return _engine(request)
