from pathlib import Path
from typing import Annotated

from typer import Option

from truefit.cli import console
from truefit.cli.options import ModelPath, check_output
from truefit.errors import InputError


def report(
    model: ModelPath,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An .html file. By default, standard output."),
    ] = None,
) -> None:
    """Write one self-contained HTML page: scores, effects, checks, tuning and data notes."""
    from truefit.model.file import load
    from truefit.model.table_model import as_table_model

    if output is not None:
        check_output(output, model)
    if hasattr(loaded := load(model), "chain_"):
        raise InputError(
            f"{model} holds a tagger, and a report is of a table model. "
            "`truefit evaluate` scores a tagger, tag by tag."
        )
    fitted = as_table_model(loaded, model)
    try:
        page = str(fitted.report()).encode()
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"The figures in {model} do not fit together ({error}).") from None
    console.deliver(page, output)
