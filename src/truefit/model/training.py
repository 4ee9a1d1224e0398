"""`truefit.fit`: from a table to a tuned model, with an honest score."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from truefit import progress, threads
from truefit.errors import ConvergenceWarning, InputError
from truefit.model import describe
from truefit.model.catalogue import check_target, find_learners, vary
from truefit.model.choice import Choice, Chooser
from truefit.model.insight.diagnostics import diagnose
from truefit.model.insight.effects import study
from truefit.model.insight.figures import Errors, Figures, Verdicts
from truefit.model.leaks import exact_fit_warnings, leak_warnings
from truefit.model.learners import ROUGH, Fit, Learner, Recipe
from truefit.model.on_device import check_dense, check_device
from truefit.model.population import Population
from truefit.model.predictor import Predictor
from truefit.model.preparation import Prepared, Roles
from truefit.model.sample import Sample
from truefit.model.streaming.fitting import Job, prepared
from truefit.model.streaming.source import Limits
from truefit.model.summary import ColumnUse, HeldOut, Summary
from truefit.model.table_model import TableModel
from truefit.model.uncertainty import Inquiry
from truefit.tables.encoding import TextOptions, learn_all_terms
from truefit.tables.table import ReadOptions, warn_of
from truefit.tables.terms.ngrams import Ngrams

_HELD_OUT_ROWS = 100  # folds are run until so many rows have been scored
_PLENTY_OF_ROWS = 4000  # from here, choosing again with the held-out fifth would change little
_TEXT_TOL = 1e-8  # a rare n-gram's weight hardly moves the gap, so solvers agree on it only late


def fit(
    data: Any,
    target: str | int | None = None,
    *,
    task: str | None = None,
    model: str = "auto",
    kernel: str | None = None,
    nystrom: int | None = None,
    multiclass: str | None = None,
    errors: str | None = None,
    reference: Mapping[str, Any] | None = None,
    linear: bool = False,
    drop: Sequence[str | int] | str = (),
    types: Mapping[str, str] | None = None,
    weight: str | int | None = None,
    group: str | int | None = None,
    text: str = "words",
    text_size: int | None = None,
    text_encoder: str | None = None,
    rule: str = "best",
    seed: int = 0,
    memory: str | int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    **reading: Any,
) -> TableModel:
    """Fit and tune a model that predicts one column of a table from the others.

    Parameters
    ----------
    data : A file or a folder, a pandas, Polars or Arrow frame, a dict of columns, or rows.
    target : The column to predict: a name, or a position (1 is first, -1 is last).
    task : "regression" or "classification". By default, inferred from the target.
    model : "auto", "ridge", "logistic", "lasso", "elastic-net", "unpenalised", "bayesian",
        "huber", "poisson", "unpenalised-poisson", "linear-svm" or "svm".
    kernel, nystrom : For "svm", as in `SVC`.
    multiclass : "argmax", "ovr" or "ovo". By default, the estimator's own.
    errors : For an unpenalised model, "classical", "robust", "HC0" to "HC3", or "clustered".
    reference : For some of its categories, the level to compare the others with.
    linear : Add no curves or interactions.
    drop : Columns to leave out.
    types : For some columns, "number", "boolean", "category", "date", "time" or "text".
    weight : A column of row weights.
    group : A column whose equal values are held out together, such as a customer or a patient.
    text : "words", "chars", "hashed", "svd" or "pretrained", or several joined by commas.
    text_size : The size of text vectors, or of the hash table.
    text_encoder : The folder or repository of a pretrained encoder.
    rule : "best", or "1se" for the strongest penalty within one standard error of the best.
    seed : Decides which rows are held out.
    memory : The most that this process may hold, such as "500MB" or "2G". The file or folder is
        then read in pieces, as it is anyway if it would not fit.
    scheduler : The address of a Dask scheduler, whose workers read and keep the pieces.
    device : Where the final fit runs, such as "cuda".
    reading : `separator`, `header`, `encoding`, `sheet`, `decimal`, `dates` and `missing`, which
        settle an ambiguous file.
    """
    if rule not in ("best", "1se"):
        raise InputError(f"--rule is 'best' or '1se', not {rule!r}.")
    if seed < 0:
        raise InputError(f"--seed cannot be negative, as {seed} is.")
    learners, text_options = find_learners(model), TextOptions(text, text_size, text_encoder)
    if task is None and not all(learners):
        task = "regression" if learners[0] else "classification"
    roles = Roles(target, weight, group, drop, types or {})
    curves = not linear and any(learner and learner.curves for learner in learners)
    job = Job(roles, task, ReadOptions(**reading), seed, learners, text_options, curves)
    if device is not None:
        check_device(device, scheduler)
    with prepared(data, job, Limits(memory, scheduler)) as table:
        if (learner := learners[table.sample.classes > 0]) is None:
            raise InputError(f"--model {model} is not for {task}.")
        check_target(learner, table.target.column.name, table.sample.y)
        rows = table.population.rows
        learner = vary(learner, rows.total, kernel=kernel, nystrom=nystrom, multiclass=multiclass)
        progress.report("Encoding the columns")
        terms = learn_all_terms(table.columns, rows, text_options)
        if device is not None:
            check_dense(learner, terms)
        inquiry = Inquiry(errors, reference or {})
        inquiry.check(learner, terms, table)
        chooser = Chooser(learner, Recipe(terms), not linear, rule, seed)
        chooser, notes = table.population.within_means(chooser)
        table.notes.extend(notes)
        fitted = _train(table, chooser, inquiry, device)
    warn_of(fitted.account.warnings)
    return fitted


def _train(table: Prepared, chooser: Chooser, inquiry: Inquiry, device: str | None) -> TableModel:
    population, sample = table.population, table.sample
    learner, terms, seed = chooser.learner, chooser.linear.terms, chooser.seed
    with threads.managed(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # only the final fit is the user's
        choice = population.choose(chooser) if len(sample) < _PLENTY_OF_ROWS else None
        # Where all the rows show no sign of a curve, a part of them is not searched for one.
        again = replace(chooser, curves=False) if choice and choice.straight else chooser
        held_out, checks, last = _score_held_out(again, population, table.target.labels)
        choice = choice or last or population.choose(chooser)
    progress.report("Fitting all rows")
    final = _final_fit(learner, choice, population.everything(device))
    predictor, certificate, _ = final
    progress.report("Summarising")
    inference, spread = inquiry.answer(learner, final, table)
    labels = table.target.labels
    effects, profiles, averages = study(predictor, table.columns, labels, sample, seed)
    alarms = leak_warnings(terms, sample, seed) or exact_fit_warnings(held_out, effects)
    summary = Summary(
        target=table.target.column.name,
        task=table.target.task,
        classes=labels,
        rows=population.rows.total,
        features=sum(term.width for term in predictor.terms),
        model=learner.title,
        curved=choice.curved,
        choice=learner.account or choice.account,
        tuning=choice.tuning,
        columns=_column_uses(
            table, describe.column_uses(table.columns, predictor.terms, population.rows)
        ),
        held_out=held_out,
        effects=effects,
        certificate=certificate,
        notes=tuple(table.notes),
        warnings=tuple(alarms),
        margins=isinstance(predictor, Predictor) and predictor.link is not None,
        logarithmic=predictor.logarithmic,
        loss=learner.loss,
        inference=inference,
    )
    baseline = population.constant_scores()
    figures, columns = Figures(profiles, checks), tuple(table.columns)
    return TableModel(
        table.layout, columns, table.target, predictor, baseline, summary, figures, averages, spread
    )


def _score_held_out(
    chooser: Chooser, population: Population, labels: Sequence[str]
) -> tuple[HeldOut | None, Errors | Verdicts | None, Choice | None]:
    """Run the whole procedure without some rows, and score it on them."""
    sample, learner = population.sample, chooser.learner
    choice, scores, marks = None, [], []
    splits = sample.splits(_HELD_OUT_ROWS, chooser.seed)
    for split in splits:
        train, test = map(sample.take, split)
        rest = population.without(train, test)
        choice = rest.choose(chooser)
        progress.report("Fitting without the held-out rows")
        predictor, *_ = learner.fit(choice.recipe, rest.everything(), choice.near, tol=10 * ROUGH)
        choice = replace(choice, near=predictor)
        scores.append(predictor.scores(test.rows))
        marks.append(rest.assess(predictor, test, scores[-1]))
    if not splits:
        return None, None, None
    test = sample.take(np.concatenate([scored for _, scored in splits]))
    return reduce(add, marks).held_out(), diagnose(test, np.vstack(scores), labels), choice


def _final_fit(learner: Learner, choice: Choice, sample: Sample) -> Fit:
    """Estimators know features only as 'x0', 'x1' and so on; their warnings get the real names."""
    text = any(isinstance(term, Ngrams) for term in choice.recipe.terms)
    settings = {"tol": _TEXT_TOL} if text and sample.classes and learner.curves else {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = learner.fit(choice.recipe, sample, choice.near, **settings)
    names = [name for term in choice.recipe.terms for name in term.names()] if caught else []
    for warning in caught:
        message = re.sub(r"'x(\d+)'", lambda x: repr(names[int(x[1])]), str(warning.message))
        warnings.warn(message, warning.category, stacklevel=4)
    return result


def _column_uses(table: Prepared, used: dict[str, ColumnUse]) -> tuple[ColumnUse, ...]:
    return tuple(
        used.get(name) or ColumnUse(name, "left out", table.left_out[name])
        for name in table.layout.names
        if name != table.layout.target
    )
