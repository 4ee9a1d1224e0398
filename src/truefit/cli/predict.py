from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from truefit.cli import console
from truefit.cli.options import Data, Memory, ModelPath, Scheduler, check_output, reads_a_file


@reads_a_file
def predict(
    model: ModelPath,
    data: Data,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A .csv, .tsv, .parquet, .json or .jsonl file. By default, CSV on "
            "standard output.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Copy columns of the input to the output. Repeatable."),
    ] = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="LEVEL", help="Add the `lower` and `upper` limits of, say, a 0.95 interval."
        ),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add what each column contributes to the row's score.")
    ] = False,
    label: Annotated[
        str | None,
        Option(metavar="CLASS", help="Explain this class's score, not the predicted one's."),
    ] = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Annotated[bool, Option("--json", help="Print a JSON array, not CSV.")] = False,
    **reading: Any,
) -> None:
    """Write one row for each row of DATA: `prediction`, then class probabilities.

    A tagger writes the CoNLL lines of DATA, each with its predicted tag added.
    """
    from truefit.model import answers
    from truefit.model.file import load
    from truefit.model.streaming.applying import predictions
    from truefit.model.streaming.source import Limits
    from truefit.model.table_model import as_table_model
    from truefit.tables.files.writing import check_name, write_table

    if output is not None:
        check_output(output, model, data)
    if hasattr(loaded := load(model), "chain_"):
        from truefit.cli import tagging

        tagging.refuse(keep=keep, explain=explain, label=label)
        tagging.refuse(memory=memory, scheduler=scheduler, interval=interval)
        return tagging.predict(loaded, data, output, json, reading)
    with console.working():
        check_name(output)
        fitted = as_table_model(loaded, model)
        explainer = fitted.explainer(label) if explain or label is not None else None
        intervals = None if interval is None else fitted.intervals(interval)
        tabulate = partial(
            answers.tabulate, fitted, keep=keep or (), explainer=explainer, intervals=intervals
        )
        rows, notes = predictions(fitted, data, reading, Limits(memory, scheduler), tabulate)
    console.tell_notes(notes + write_table(rows, output, ".json" if json else ".csv"))
