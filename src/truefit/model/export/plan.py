"""Any model as what an export needs of it: terms, weights, and how scores become answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from truefit.errors import InputError
from truefit.model.predictor import Link, Predictor
from truefit.model.table_model import TableModel
from truefit.tables.columns import Column
from truefit.tables.table import ReadOptions
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.numeric import Slope
from truefit.tables.terms.pairs import Pairs
from truefit.tables.terms.vectors import Sentences, Topics

if TYPE_CHECKING:
    from truefit.design.similarity import Kernel

MOST_NUMBERS = 5_000_000


@dataclass(frozen=True)
class Support:
    """A kernel sees the features less `centres` and over `spreads`, as `vectors` are."""

    kernel: "Kernel"
    vectors: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray


@dataclass(frozen=True)
class Plan:
    terms: tuple[Term, ...]
    coef: np.ndarray  # features × scores, or support vectors × scores
    intercept: np.ndarray
    support: Support | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)  # none for a bare estimator
    classes: np.ndarray | None = None
    labels: tuple[str, ...] = ()  # of the classes that get a probability
    link: Link | None = None  # for classes
    highest_log: float | None = None  # where the score is the logarithm of the prediction
    positions: Mapping[str, int] = field(default_factory=dict)  # in a file with no header

    def output_names(self) -> list[str]:
        if self.classes is None and len(self.intercept) > 1:
            return [f"prediction_{k}" for k in range(len(self.intercept))]
        return ["prediction", *(f"probability_{label}" for label in self.labels)]


def plan_of(model: Any, **reading: Any) -> Plan:
    """`reading` holds `decimal`, `dates` and `missing`, as for `predict`."""
    if isinstance(model, TableModel):
        plan = _plan_table(model, **reading)
    elif any(reading.values()):
        raise InputError("decimal, dates and missing apply only to a model from `truefit.fit`.")
    else:
        plan = _plan_estimator(model)
    _check_size(plan.coef.size + sum(t.axes.size for t in plan.terms if isinstance(t, Topics)))
    return plan


def _plan_table(model: TableModel, **reading: Any) -> Plan:
    predictor, target = model.predictor, model.target
    for term in predictor.terms:
        _check_term(term)
    if isinstance(predictor, Predictor):
        plan = Plan(predictor.terms, predictor.coef, predictor.intercept)
        plan = replace(plan, highest_log=700 if predictor.logarithmic else None)
    else:
        scaling = predictor.scaling
        plan = _plan_machine(predictor.machine, predictor.terms, scaling.centres, scaling.spreads)
        intercept = predictor.centre + predictor.spread * plan.intercept
        plan = replace(plan, coef=predictor.spread * plan.coef, intercept=intercept)
    names = () if model.layout.header else model.layout.names
    return replace(
        plan,
        columns={column.name: _restyled(column, **reading) for column in model.columns},
        classes=target.classes,
        labels=target.labels,
        link=predictor.link or Link("argmax", len(target.labels)),
        positions={name: position for position, name in enumerate(names)},
    )


def _restyled(column: Column, **reading: Any) -> Column:
    options = ReadOptions(**reading)
    style = {"number": options.decimal, "date": options.dates}.get(column.kind)
    return replace(column, style=style or column.style, missing=(*column.missing, *options.missing))


def _plan_estimator(model: Any) -> Plan:
    from truefit.estimators.kernel_base import KernelModel
    from truefit.estimators.linear import LinearModel
    from truefit.estimators.poisson import PoissonModel

    name = type(model).__name__
    if not isinstance(model, LinearModel | KernelModel):
        raise InputError(
            f"Cannot export a {name}. Models from `truefit fit`, and truefit's regressors and "
            "classifiers, can be exported."
        )
    if not hasattr(model, "intercept_"):
        raise InputError(f"Cannot export this {name}: it is not fitted yet.")
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
    terms = tuple(
        Levels(Input(column), tuple(model.categories_[at].tolist()))
        if at in model.categories_
        else Slope(Input(column), np.nan)
        for at, column in enumerate(names)
    )
    if isinstance(model, KernelModel):
        plan = _plan_machine(model, terms, np.zeros(0), np.ones(0))
    else:
        coef = np.atleast_2d(model.coef_).T.astype(float)
        plan = Plan(terms, coef, np.zeros(coef.shape[1]) + model.intercept_)
    if (classes := getattr(model, "classes_", None)) is None:
        return replace(plan, highest_log=300 if isinstance(model, PoissonModel) else None)
    link = Link(vars(model)["multiclass"], len(classes), tuple(getattr(model, "slopes_", (1, 1))))
    labels = tuple(map(str, classes.tolist())) if hasattr(model, "predict_proba") else ()
    return replace(plan, classes=classes, labels=labels, link=link)


def _plan_machine(
    machine: Any, terms: tuple[Term, ...], centres: np.ndarray, spreads: np.ndarray
) -> Plan:
    """The scaling covers the first features."""
    unscaled = 0, sum(term.width for term in terms) - len(centres)
    centres, spreads = np.pad(centres, unscaled), np.pad(spreads, unscaled, constant_values=1)
    if machine.kernel == "linear":
        coef = machine.coef_.T / spreads[:, None]
        return Plan(terms, coef, machine.intercept_ - centres @ coef)
    if machine.kernel == "precomputed":
        raise InputError("Cannot export a precomputed kernel. Fit with a named one.")
    for term in terms:
        if isinstance(term, Ngrams | Topics):
            column = term.source.column
            raise InputError(
                f"Cannot export a kernel over the text column {column!r}. Fit with "
                f"--model linear-svm, or with --drop {column!r}."
            )
    coef = np.zeros((len(machine.support_), len(machine.intercept_)))
    for outputs, own in machine._terms():
        coef[own, outputs] = machine.dual_coef_[:, own].T
    _check_size(int(np.count_nonzero(coef)) * len(terms), "--nystrom 200, or --model linear-svm")
    vectors = machine.support_vectors_
    vectors = vectors if isinstance(vectors, np.ndarray) else vectors.toarray()
    support = Support(machine._kernel(), vectors.astype(float), centres, spreads)
    return Plan(terms, coef, machine.intercept_, support)


def _check_term(term: Term) -> None:
    name = term.sources[0].column
    if isinstance(term, Pairs):
        raise InputError(
            "Cannot export the sparse features of a LIBSVM file, which are no columns of a table. "
            "Fit an estimator such as LogisticRegression to their matrix, and export that."
        )
    if isinstance(term, Sentences) or (isinstance(term, Ngrams) and term.hashed):
        form = "pretrained" if isinstance(term, Sentences) else "hashed"
        raise InputError(
            f"Cannot export the {form} text of column {name!r}. Fit with --text words."
        )

    if isinstance(term, Ngrams) and term.splitter.unit == "char" and "ς" in term.vocabulary:
        raise InputError(  # the small form of Σ depends on letters outside an n-gram
            f"Cannot export the Greek character n-grams of column {name!r}. Fit with --text words."
        )


def _check_size(count: int, remedy: str = "fewer columns, or a smaller --text-size") -> None:
    if count > MOST_NUMBERS:
        raise InputError(
            f"Cannot export a model of {count:,} numbers; the limit is {MOST_NUMBERS:,}. "
            f"Fit with {remedy}."
        )
