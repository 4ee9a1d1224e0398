"""Choosing the terms for each column. Nothing here sees the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.tables.columns import Column
from truefit.tables.features import by_storage
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import DAYS_A_YEAR, Input, Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams, Splitter
from truefit.tables.terms.numeric import Missing, Slope
from truefit.tables.terms.pairs import Pairs
from truefit.tables.terms.vectors import DEFAULT_ENCODER, Sentences, Topics

TEXT_FORMS = ("words", "chars", "hashed", "svd", "pretrained")
_SMALLEST = 1e-140  # below it a column's squares vanish, and it would pass for a constant


@dataclass(frozen=True)
class TextOptions:
    forms: str = "words"  # one or more of TEXT_FORMS, joined by commas
    size: int | None = None  # of vectors, or the number of buckets
    encoder: str | None = None

    def __post_init__(self) -> None:
        for form in self.forms.split(","):
            if form not in TEXT_FORMS:
                raise InputError(f"--text: {form!r} is not one of {', '.join(TEXT_FORMS)}.")
        if self.size is not None and self.size < 1:
            raise InputError(f"--text-size must be at least 1, not {self.size}.")


def learn_all_terms(columns: Sequence[Column], rows: Rows, text: TextOptions) -> list[Term]:
    """In the order that a design needs."""
    terms = by_storage(term for column in columns for term in learn_terms(column, rows, text))
    if not terms:
        raise InputError("No column is left to predict from.")
    return terms


def learn_terms(column: Column, rows: Rows, text: TextOptions) -> list[Term]:
    source = Input(column.name)
    match column.kind:
        case "category":
            return [Levels.learn(source, rows)]
        case "text":
            terms = [_text_term(form, source, rows, text) for form in text.forms.split(",")]
            return [term for term in terms if term.width]
        case "sparse":
            return [Pairs.learn(source, rows)]
    values = rows[source]
    parts = {"date": _date_parts(values), "time": ["", "clock hour"]}.get(column.kind, [""])
    terms = [Missing(source)] if rows.missing(source) else []
    for part in (Input(column.name, part) for part in parts):
        derived: Any = rows[part]
        if (low := derived.min()) == (high := derived.max()):
            continue
        if derived.dtype == pl.Enum:
            terms.append(Levels(part, Levels.learn(part, rows).levels))
        elif (size := max(-low, high)) < _SMALLEST:
            raise InputError(
                f"Column {column.name!r} holds values near {size:.0e}; the limit is {_SMALLEST:g}. "
                "Rescale it, or leave it out with --drop."
            )
        else:
            terms.append(Slope(part, rows.median(part)))
    return terms


def _date_parts(days: pl.Series) -> Iterator[str]:
    """The trend, and each cycle that the dates cover."""
    yield "trend"
    span = float(np.ptp(days.drop_nulls().to_numpy()))
    if span > 0.9 * DAYS_A_YEAR and (days / DAYS_A_YEAR % 1).round(1).n_unique() > 3:
        yield from ("yearly sine", "yearly cosine", "day of year", "month")
    if span >= 7 and days.floor().n_unique() > span / 20:  # not for monthly figures
        yield "weekday"
    if (days % 1).round(3).drop_nulls().n_unique() > 1:
        yield from ("daily sine", "daily cosine", "hour")


def _text_term(form: str, source: Input, rows: Rows, text: TextOptions) -> Term:
    if form == "pretrained":
        return Sentences.learn(source, rows, text.encoder or DEFAULT_ENCODER, text.size)
    splitter = Splitter("char", 1, 4) if form == "chars" else Splitter.for_words(rows[source])
    buckets = (text.size or 1 << 18) if form == "hashed" else None
    ngrams = Ngrams.learn(source, rows, splitter, buckets)
    if form == "svd":
        return Topics.learn(ngrams, rows, text.size or 100)
    # Under a ridge penalty, the full idf leaves rare n-grams too free.
    return replace(ngrams, idf=np.sqrt(ngrams.idf))
