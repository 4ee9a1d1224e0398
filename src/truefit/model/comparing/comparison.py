"""`truefit.compare`: several models, each tuned afresh on the same folds."""

import os
import shlex
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from truefit import progress, threads
from truefit.errors import ConvergenceWarning, InputError
from truefit.model.catalogue import find_learners, vary
from truefit.model.choice import Chooser
from truefit.model.comparing.contenders import CONTENDERS, Contender, Shape, find_contenders
from truefit.model.comparing.standings import Comparison, Standing
from truefit.model.leaks import leak_warnings
from truefit.model.learners import ROUGH, Learner, Recipe
from truefit.model.on_device import BY_SUMS
from truefit.model.predictor import AnyPredictor, Predictor
from truefit.model.preparation import Prepared, Roles
from truefit.model.sample import Folds, Sample
from truefit.model.scores import constant_scores, mean_and_error, measure, row_losses
from truefit.model.streaming.fitting import Job, prepared
from truefit.model.streaming.source import Limits
from truefit.model.streaming.streamed import Streamed
from truefit.tables.encoding import TextOptions, learn_all_terms
from truefit.tables.table import ReadOptions, warn_of
from truefit.tables.terms.base import Term

SAMPLE_ROWS = 50_000
_SCORED_ROWS = 5000  # folds are run until so many rows have been scored
_FEWEST_ROWS = 10
_DEFAULTS = [("model", "auto"), ("text", "words"), ("seed", 0)]  # which a command leaves out


class Run(NamedTuple):
    """One model on one fold."""

    scores: np.ndarray
    size: int = 0
    unit: str = "feature"
    seconds: float = 0.0
    converged: bool = True


def compare(
    data: Any,
    target: str | int | None = None,
    *,
    task: str | None = None,
    models: Sequence[str] | str = (),
    drop: Sequence[str | int] | str = (),
    types: Mapping[str, str] | None = None,
    weight: str | int | None = None,
    group: str | int | None = None,
    text: str = "words",
    text_size: int | None = None,
    text_encoder: str | None = None,
    rows: int = SAMPLE_ROWS,
    seed: int = 0,
    memory: str | int | None = None,
    **reading: Any,
) -> Comparison:
    """Score the applicable models on the same folds, and recommend the simplest good one.

    Parameters
    ----------
    models : The ones to try: "linear", or what `fit` takes as `model`. By default, all that apply
        and are not too slow.
    rows : A longer table is compared on a random sample of about so many rows.

    The other parameters are those of `fit`.
    """
    if rows < _FEWEST_ROWS or seed < 0:
        raise InputError(f"--rows must be at least {_FEWEST_ROWS}, and --seed at least 0.")
    contenders = find_contenders(models)
    text_options = TextOptions(text, text_size, text_encoder)
    roles = Roles(target, weight, group, drop, types or {})
    job = Job(roles, task, ReadOptions(**reading), seed, find_learners("auto"), text_options, True)
    shared: dict[str, Any] = {"task": task, "text": text, "text_size": text_size}
    shared |= {"text_encoder": text_encoder, "seed": seed, "memory": memory}
    with prepared(data, job, Limits(memory, None)) as table:
        options = vars(roles) | {"target": table.target.column.name} | shared
        return _compare(
            table, job, contenders, rows, lambda own: _command(data, options | own | reading)
        )


def _compare(
    table: Prepared,
    job: Job,
    named: Sequence[Contender],
    rows: int,
    command: Callable[[dict[str, Any]], str],
) -> Comparison:
    seed, population = job.seed, table.population
    streamed = population if isinstance(population, Streamed) else None
    sample = table.sample.at_most(rows, seed)
    sample = replace(sample, rows=sample.rows.detached())
    splits = sample.splits(_SCORED_ROWS, seed)
    if len(sample) < _FEWEST_ROWS or not splits:
        raise InputError(f"There are too few rows to compare models on: {len(sample)}.")
    folds = Folds.of(sample, splits)
    progress.report("Encoding the columns")
    terms = [learn_all_terms(table.columns, train.rows, job.text) for train, _ in folds.pairs]
    outputs = sample.classes if sample.classes > 2 else 1
    shape = Shape(len(folds.pairs[0][0]), sum(term.width for term in terms[0]), outputs)
    if streamed:
        streamed.store.sizes.check_features(terms[0], sample.classes)

    standings, skipped = [], {}
    for contender in named or CONTENDERS:
        if (learner := contender.learner(sample)) is None:
            if named:
                kind = table.target.task + " with values below 0" * bool(sample.y.min() < 0)
                raise InputError(f"--models: {contender.name} is not for {kind}.")
        elif streamed and (want := _want_of_memory(contender, learner, streamed)):
            skipped[contender.name] = want
        elif objection := contender.objection(shape):
            skipped[contender.name] = f"{objection}. Name it in --models to try it anyway."
        else:
            try:
                varied = vary(learner, shape.rows)
                runs = _run(contender, varied, folds, terms, seed, in_turn=bool(streamed))
            except InputError as error:
                skipped[contender.name] = str(error)
                continue
            title = learner.title + " with curves" * (learner.curves and not contender.linear)
            options = contender.options
            standing = _standing(contender.name, title, runs, folds.tested)
            standings.append(replace(standing, options=options, command=command(options)))
    if not standings:
        raise InputError(" ".join(f"Cannot fit {name}: {why}" for name, why in skipped.items()))
    trivial = [
        Run(np.tile(constant_scores(train.y, train.weight, train.classes), (len(test), 1)))
        for train, test in folds.pairs
    ]
    warn_of(leak_warnings(terms[0], sample, seed))
    return Comparison(
        target=table.target.column.name,
        task=table.target.task,
        metric="log_loss" if sample.classes else "rmse",
        rows=table.population.rows.total,
        sampled_rows=len(sample),
        scored_rows=len(folds.tested),
        folds=len(splits),
        tried=tuple(standings),
        baseline=_standing("baseline", "baseline", trivial, folds.tested),
        skipped=skipped,
        notes=tuple(table.notes),
    )


def _want_of_memory(contender: Contender, learner: Learner, table: Streamed) -> str:
    """Why `fit` could not make this model of a table that is read in pieces, if it could not."""
    if learner.estimator not in BY_SUMS:
        return "it needs all the rows in memory, and the table is read in pieces."
    if table.lack and learner.curves and not contender.linear:
        return f"its search for curves needs --memory {table.lack}."
    return ""


def _run(
    contender: Contender,
    learner: Learner,
    folds: Folds,
    terms: list[list[Term]],
    seed: int,
    in_turn: bool,
) -> list[Run]:
    """All that `fit` does, from the encoders on, with the training rows of each fold.

    Folds run `in_turn` where the sample was sized to fill the memory with one fit.
    """

    def one(fold: int) -> Run:
        train, test = folds.pairs[fold]
        status = f"{contender.name}, fold {fold + 1} of {len(terms)}"
        progress.report(status)
        started = time.perf_counter()
        with progress.watch(lambda _: None):
            chooser = Chooser(learner, Recipe(terms[fold]), not contender.linear, "best", seed)
            choice = chooser.choose(train)
            predictor, certificate, _ = learner.fit(
                choice.recipe, train, choice.near, tol=10 * ROUGH
            )
        seconds = time.perf_counter() - started
        return Run(predictor.scores(test.rows), *_size(predictor), seconds, certificate.converged)

    with threads.managed(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the standings say so
        every = range(len(terms))
        return list(map(one, every)) if in_turn else threads.parallel(one, every)


def _size(predictor: AnyPredictor) -> tuple[int, str]:
    if isinstance(predictor, Predictor):
        return int(predictor.coef.any(axis=1).sum()), "feature"
    return len(predictor.machine.support_), "support vector"


def _standing(name: str, title: str, runs: list[Run], test: Sample) -> Standing:
    scores, classify = np.vstack([run.scores for run in runs]), test.classes > 0
    score, error = mean_and_error(row_losses(test.y, scores, classify), test.weight, test.groups)
    if not classify and score > 0:  # from the mean square to its root
        score, error = score**0.5, error / (2 * score**0.5)
    return Standing(
        name,
        title,
        score,
        error,
        measure(test.y, scores, test.weight, classify),
        float(np.mean([run.size for run in runs])),
        runs[0].unit,
        float(np.median([run.seconds for run in runs])),
        all(run.converged for run in runs),
        {},
        "",
    )


def _command(data: Any, options: Mapping[str, Any]) -> str:
    """The `truefit fit` command for these keywords of `truefit.fit`."""
    words = [os.fspath(data) if isinstance(data, str | os.PathLike) else "FILE"]
    for name, value in options.items():
        option = "--type" if name == "types" else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(option if value else f"--no-{name}")
        elif isinstance(value, Mapping):
            words += [word for pair in value.items() for word in (option, "=".join(pair))]
        elif value is not None and (name, value) not in _DEFAULTS:
            each = [value] if isinstance(value, str | int | float) else value
            words += [word for one in each for word in (option, str(one))]
    return shlex.join(["truefit", "fit", *words, "-o", "model.truefit"])
