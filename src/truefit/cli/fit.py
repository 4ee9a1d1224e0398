from pathlib import Path
from typing import Annotated, Any

from typer import Option

import truefit
from truefit.cli import console, options
from truefit.cli.options import check_output, reads_a_file
from truefit.errors import InputError


@reads_a_file
def fit(
    data: options.Data,
    target: options.Target = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the model to this file.")
    ] = None,
    task: Annotated[
        str | None,
        Option(
            metavar="regression|classification|tagging",
            help="By default, inferred from the data. Tagging reads a CoNLL file.",
        ),
    ] = None,
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto, ridge, logistic, lasso, elastic-net, unpenalised, bayesian, huber, "
            "poisson, unpenalised-poisson, linear-svm or svm.",
        ),
    ] = "auto",
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="For svm: rbf, laplacian, poly, sigmoid or linear.")
    ] = None,
    nystrom: Annotated[
        int | None, Option(metavar="N", min=1, help="For svm: approximate the kernel with N rows.")
    ] = None,
    multiclass: Annotated[
        str | None,
        Option(
            metavar="argmax|ovr|ovo",
            help="One joint model, one for each class, or one for each pair.",
        ),
    ] = None,
    errors: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="For unpenalised: classical, robust, HC0 to HC3, or clustered by --group.",
        ),
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=LEVEL",
            help="For unpenalised: the level to compare the others with. Repeatable.",
        ),
    ] = None,
    linear: Annotated[bool, Option("--linear", help="Add no curves or interactions.")] = False,
    drop: options.Drop = None,
    types: options.Types = None,
    weight: options.Weight = None,
    group: options.Group = None,
    text: options.Text = "words",
    text_size: options.TextSize = None,
    text_encoder: options.TextEncoder = None,
    rule: Annotated[
        str,
        Option(
            metavar="best|1se",
            help="1se takes the strongest penalty within a standard error of the best.",
        ),
    ] = "best",
    seed: options.Seed = 0,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    device: Annotated[
        str | None,
        Option(metavar="NAME", help="Run the final fit there: cuda, cuda:1, mps or cpu."),
    ] = None,
    json: options.Json = False,
    **reading: Any,
) -> None:
    """Fit and tune a model, and say what it found."""
    from truefit.tagging.conll import looks_tagged

    if output is not None:
        check_output(output, data)
        if str(output) == "-":
            raise InputError("A model needs a file, as in -o model.truefit.")
    if task == "tagging" or (task is None and model == "auto" and looks_tagged(data, target)):
        from truefit.cli import tagging

        tagging.refuse(model=model != "auto", type=types, weight=weight, group=group)
        tagging.refuse(kernel=kernel, nystrom=nystrom, multiclass=multiclass)
        tagging.refuse(errors=errors, reference=reference, linear=linear, rule=rule != "best")
        tagging.refuse(text=text != "words", text_size=text_size, text_encoder=text_encoder)
        tagging.refuse(memory=memory, scheduler=scheduler, device=device)
        tagging.fit(data, target, drop or [], seed, output, json, reading)
        return _tell_where(output)
    with console.working():
        fitted = truefit.fit(
            data,
            target,
            task=task,
            model=model,
            kernel=kernel,
            nystrom=nystrom,
            multiclass=multiclass,
            errors=errors,
            reference=options.read_references(reference),
            linear=linear,
            drop=drop or (),
            types=options.read_types(types),
            weight=weight,
            group=group,
            text=text,
            text_size=text_size,
            text_encoder=text_encoder,
            rule=rule,
            seed=seed,
            memory=memory,
            scheduler=scheduler,
            device=device,
            **reading,
        )
        if output is not None:
            fitted.save(output)
    if json:
        console.show_json(fitted.summary().to_dict())
    else:
        console.show(str(fitted.summary()))
    _tell_where(output)


def _tell_where(output: Path | None) -> None:
    console.tell(f"Saved to {output}" if output else "Not saved; -o model.truefit would keep it.")
