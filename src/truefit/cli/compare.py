from typing import Annotated, Any

from typer import Option

import truefit
from truefit.cli import console, options
from truefit.cli.options import reads_a_file
from truefit.errors import InputError


@reads_a_file
def compare(
    data: options.Data,
    target: options.Target = None,
    task: Annotated[
        str | None,
        Option(metavar="regression|classification", help="By default, inferred from the data."),
    ] = None,
    models: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="Try only these, however slow: linear, or what `fit --model` takes. Repeatable.",
        ),
    ] = None,
    drop: options.Drop = None,
    types: options.Types = None,
    weight: options.Weight = None,
    group: options.Group = None,
    text: options.Text = "words",
    text_size: options.TextSize = None,
    text_encoder: options.TextEncoder = None,
    rows: Annotated[
        int, Option(metavar="N", help="Compare on a sample of N rows, if there are more.")
    ] = 50_000,
    seed: options.Seed = 0,
    memory: options.Memory = None,
    json: options.Json = False,
    **reading: Any,
) -> None:
    """Score the applicable models on the same folds, and recommend the simplest good one."""
    from truefit.tagging.conll import looks_tagged

    if task is None and looks_tagged(data, target):
        raise InputError(f"{data} holds tagged sentences, which have one model: `truefit fit`.")
    with console.working():
        result = truefit.compare(
            data,
            target,
            task=task,
            models=models or (),
            drop=drop or (),
            types=options.read_types(types),
            weight=weight,
            group=group,
            text=text,
            text_size=text_size,
            text_encoder=text_encoder,
            rows=rows,
            seed=seed,
            memory=memory,
            **reading,
        )
    if json:
        console.show_json(result.to_dict())
    else:
        console.show(str(result))
