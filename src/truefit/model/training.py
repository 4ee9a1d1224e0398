"""`truefit.fit`: from a table to a tuned model, with an honest score."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from truefit import progress, threads
from truefit.errors import ConvergenceWarning, InputError
from truefit.model import describe
from truefit.model.catalogue import find_learners, vary
from truefit.model.choice import Choice, Chooser
from truefit.model.insight.diagnostics import diagnose
from truefit.model.insight.effects import study
from truefit.model.insight.figures import Errors, Figures, Verdicts
from truefit.model.leaks import exact_fit_warnings, leak_warnings
from truefit.model.learners import ROUGH, Fit, Learner, Recipe
from truefit.model.predictor import Predictor
from truefit.model.preparation import Prepared, Roles, prepare
from truefit.model.sample import Sample
from truefit.model.scores import constant_scores, measure
from truefit.model.summary import ColumnUse, HeldOut, Summary
from truefit.model.table_model import TableModel
from truefit.tables.encoding import TextOptions, learn_all_terms
from truefit.tables.table import ReadOptions, warn_of

_HELD_OUT_ROWS = 100  # folds are run until so many rows have been scored
_PLENTY_OF_ROWS = 4000  # from here, choosing again with the held-out fifth would change little


def fit(
    data: Any,
    target: str | int | None = None,
    *,
    task: str | None = None,
    model: str = "auto",
    kernel: str | None = None,
    nystrom: int | None = None,
    multiclass: str | None = None,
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
    **reading: Any,
) -> TableModel:
    """Fit and tune a model that predicts one column of a table from the others.

    Parameters
    ----------
    data : A path, an open file, a pandas, Polars or Arrow frame, a dict of columns, or rows.
    target : The column to predict: a name, or a position (1 is first, -1 is last).
    task : "regression" or "classification". By default, inferred from the target.
    model : "auto", "ridge", "logistic", "lasso", "elastic-net", "unpenalised",
        "linear-svm" or "svm".
    kernel, nystrom : For "svm", as in `SVC`.
    multiclass : "argmax", "ovr" or "ovo". By default, the estimator's own.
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
    table = prepare(
        data, Roles(target, weight, group, drop, types or {}), task, ReadOptions(**reading)
    )
    sample = table.sample
    if (learner := learners[sample.classes > 0]) is None:
        raise InputError(f"--model {model} is not for {task}.")
    learner = vary(learner, len(sample), kernel=kernel, nystrom=nystrom, multiclass=multiclass)
    progress.report("Encoding the columns")
    terms = learn_all_terms(table.columns, sample.rows, text_options)
    chooser = Chooser(learner, Recipe(terms), not linear, rule, seed)
    with threads.managed(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # only the final fit is the user's
        held_out, checks, choice = _score_held_out(chooser, sample, table.target.labels)
        if choice is None or len(sample) < _PLENTY_OF_ROWS:
            choice = chooser.choose(sample)
    progress.report("Fitting all rows")
    predictor, certificate = _final_fit(learner, choice, sample)
    progress.report("Summarising")
    labels = table.target.labels
    effects, profiles, averages = study(predictor, table.columns, labels, sample, seed)
    alarms = leak_warnings(terms, sample, seed) or exact_fit_warnings(held_out, effects)
    summary = Summary(
        target=table.target.column.name,
        task=table.target.task,
        classes=labels,
        rows=len(sample),
        features=sum(term.width for term in predictor.terms),
        model=learner.title,
        curved=choice.curved,
        choice=choice.account,
        tuning=choice.tuning,
        columns=_column_uses(
            table, describe.column_uses(table.columns, predictor.terms, sample.rows)
        ),
        held_out=held_out,
        effects=effects,
        certificate=certificate,
        notes=tuple(table.notes),
        warnings=tuple(alarms),
        margins=isinstance(predictor, Predictor) and predictor.link is not None,
    )
    warn_of(alarms)
    baseline = constant_scores(sample.y, sample.weight, sample.classes)
    figures, columns = Figures(profiles, checks), tuple(table.columns)
    return TableModel(
        table.layout, columns, table.target, predictor, baseline, summary, figures, averages
    )


def _score_held_out(
    chooser: Chooser, sample: Sample, labels: Sequence[str]
) -> tuple[HeldOut | None, Errors | Verdicts | None, Choice | None]:
    """Run the whole procedure without some rows, and score it on them."""
    choice, scores, trivial = None, [], []
    splits = sample.splits(_HELD_OUT_ROWS, chooser.seed)
    for fitted, scored in splits:
        train = sample.take(fitted)
        choice = chooser.choose(train)
        predictor = chooser.learner.fit(choice.recipe, train, choice.near, tol=10 * ROUGH).predictor
        choice = replace(choice, near=predictor)
        scores.append(predictor.scores(sample.rows.take(scored)))
        trivial.append(
            np.tile(constant_scores(train.y, train.weight, train.classes), (len(scored), 1))
        )
    if not splits:
        return None, None, None
    test = sample.take(np.concatenate([scored for _, scored in splits]))
    model, baseline = (
        measure(test.y, np.vstack(s), test.weight, test.classes > 0) for s in (scores, trivial)
    )
    if "auc" in baseline:  # folds differ a little in their frequencies, which is no skill
        baseline["auc"] = 0.5
    return HeldOut(len(test), model, baseline), diagnose(test, np.vstack(scores), labels), choice


def _final_fit(learner: Learner, choice: Choice, sample: Sample) -> Fit:
    """Estimators know features only as 'x0', 'x1' and so on; their warnings get the real names."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = learner.fit(choice.recipe, sample, choice.near)
    names = [name for term in choice.recipe.terms for name in term.names()] if caught else []
    for warning in caught:
        message = re.sub(r"'x(\d+)'", lambda x: repr(names[int(x[1])]), str(warning.message))
        warnings.warn(message, warning.category, stacklevel=3)
    return result


def _column_uses(table: Prepared, used: dict[str, ColumnUse]) -> tuple[ColumnUse, ...]:
    return tuple(
        used.get(name) or ColumnUse(name, "left out", table.left_out[name])
        for name in table.layout.names
        if name != table.layout.target
    )
