from typing import Any

from truefit.cli import console
from truefit.cli.options import Data, Json, ModelPath, Weight, reads_a_file


@reads_a_file
def evaluate(
    model: ModelPath, data: Data, weight: Weight = None, json: Json = False, **reading: Any
) -> None:
    """Score a model on rows that include the target, beside a trivial baseline."""
    from truefit.model.file import load
    from truefit.model.table_model import as_table_model
    from truefit.tables.table import counted

    if hasattr(loaded := load(model), "chain_"):
        from truefit.cli import tagging

        tagging.refuse(weight=weight)
        return tagging.evaluate(loaded, data, json, reading)
    with console.working():
        fitted = as_table_model(loaded, model)
        table, options = fitted.read(data, reading)
        result = fitted.assess(table, options, weight)
    console.tell_notes(table.notes)
    if json:
        console.show_json(
            {"task": fitted.task, "rows": result.rows, **result.model, "baseline": result.baseline}
        )
    else:
        console.show(
            "\n".join([f"Score on {counted(result.rows, 'row')}", *result.lines(fitted.task)])
        )
