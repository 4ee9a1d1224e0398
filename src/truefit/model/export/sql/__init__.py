"""A model as one SELECT."""

from collections.abc import Sequence
from typing import Any

from truefit.errors import InputError
from truefit.model.export.answers import answers
from truefit.model.export.plan import plan_of
from truefit.model.export.scores import Scorer
from truefit.model.export.sql.duckdb import DuckDB
from truefit.model.export.sql.postgresql import PostgreSQL
from truefit.model.export.sql.sqlite import SQLite

DIALECTS: dict[str, type[DuckDB | SQLite | PostgreSQL]] = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgresql": PostgreSQL,
}


def to_sql(
    model: Any,
    table: str,
    dialect: str = "duckdb",
    *,
    keep: Sequence[str] | str = (),
    decimal: str | None = None,
    dates: str | None = None,
    missing: Sequence[str] = (),
) -> str:
    """A query that gives `prediction`, then class probabilities, for each row of `table`.

    Parameters
    ----------
    model : What `truefit.fit` returns, or a fitted regressor or classifier.
    table : The name of a table or view, or `schema.table`.
    dialect : "duckdb", "sqlite" or "postgresql".
    keep : Columns of the table to put before the prediction, such as its key.
    decimal, dates, missing : How cells that are text are spelled, if not as they were in the fit.
    """
    kind = DIALECTS.get({"postgres": "postgresql"}.get(dialect.lower(), dialect.lower()))
    if kind is None:
        raise InputError(f"--dialect: {dialect!r} is not one of {', '.join(DIALECTS)}.")
    plan = plan_of(model, decimal=decimal, dates=dates, missing=missing)
    query = kind(table, plan.positions)
    results = answers(query, plan, Scorer(query, plan).scores())
    if plan.classes is not None:
        results[0] = query.choose(results[0], plan.classes.tolist())
    outputs = dict(zip(plan.output_names(), results, strict=True))
    kept = {
        f"input_{name}" if name in outputs else name: query.cell(name)
        for name in ([keep] if isinstance(keep, str) else keep)
    }
    return query.select(kept | outputs)
