from typing import Any

from truefit.cli import console
from truefit.cli.options import Data, Json, Memory, ModelPath, Scheduler, Weight, reads_a_file


@reads_a_file
def evaluate(
    model: ModelPath,
    data: Data,
    weight: Weight = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Score a model on rows that include the target, beside a trivial baseline."""
    from truefit.model.file import load
    from truefit.model.streaming.applying import evaluation
    from truefit.model.streaming.source import Limits
    from truefit.model.table_model import as_table_model
    from truefit.tables.table import counted

    if hasattr(loaded := load(model), "chain_"):
        from truefit.cli import tagging

        tagging.refuse(weight=weight, memory=memory, scheduler=scheduler)
        return tagging.evaluate(loaded, data, json, reading)
    with console.working():
        fitted = as_table_model(loaded, model)
        result, notes = evaluation(fitted, data, reading, Limits(memory, scheduler), weight)
    console.tell_notes(notes)
    if json:
        console.show_json(
            {"task": fitted.task, "rows": result.rows, **result.model, "baseline": result.baseline}
        )
    else:
        console.show(
            "\n".join([f"Score on {counted(result.rows, 'row')}", *result.lines(fitted.task)])
        )
