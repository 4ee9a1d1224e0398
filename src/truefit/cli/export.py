from pathlib import Path
from typing import Annotated, Any

from typer import Option

import truefit
from truefit.cli import console
from truefit.cli.options import ModelPath, check_output
from truefit.errors import InputError


def export(
    model: ModelPath,
    to: Annotated[
        str | None, Option(metavar="sql|onnx", help="By default, the ending of the output's name.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A file. By default, SQL goes to standard output."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="For SQL: the table or view that holds the rows.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="For SQL: duckdb (the default), sqlite or postgresql."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="For SQL: select these columns too. Repeatable."),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="For SQL: the decimal mark of numbers held as text.")
    ] = None,
    dates: Annotated[
        str | None, Option(metavar="dmy|mdy", help="The order of dates held as text.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Another spelling of missing, such as -999. Repeatable."),
    ] = None,
) -> None:
    """Write the model, with its encoders, as one SQL query or as an ONNX file."""

    if output is not None:
        check_output(output, model)
    target = (to or ("sql" if output is None or str(output) == "-" else output.suffix[1:])).lower()
    if target not in ("sql", "onnx"):
        raise InputError(f"--to is 'sql' or 'onnx'{f', not {to!r}' if to else ''}.")
    fitted = truefit.load(model)
    if target == "onnx":
        for_sql = {"table": table, "dialect": dialect, "keep": keep, "decimal": decimal}
        for name, given in for_sql.items():
            if given:
                raise InputError(f"--{name} applies only to SQL.")
        if output is None:
            raise InputError("ONNX needs a file: add -o model.onnx.")
        graph = truefit.to_onnx(fitted, dates=dates, missing=missing or ())
        return console.deliver(graph.SerializeToString(), output)
    if table is None:
        raise InputError("SQL needs the name of the table that holds the rows: add --table NAME.")
    known = getattr(getattr(fitted, "layout", None), "names", ())
    kept = [n for e in keep or () for n in ([e] if e in known else map(str.strip, e.split(",")))]
    spelling: dict[str, Any] = {"decimal": decimal, "dates": dates, "missing": missing or ()}
    query = truefit.to_sql(fitted, table, dialect or "duckdb", keep=kept, **spelling)
    console.deliver(query.encode(), output)
