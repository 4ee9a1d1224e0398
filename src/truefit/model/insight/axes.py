"""A column's values as something to draw an effect along: levels, bins and their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from truefit.tables.columns import Column
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.levels import Levels
from truefit.text import quantity

_FACETS = {
    "day of year": ("time of year", "season"),
    "weekday": ("weekday", "weekday"),
    "hour": ("time of day", "time"),
}
_WEEK = "Mon Tue Wed Thu Fri Sat Sun".split()  # noqa: SIM905
_LONGEST_LABEL = 60


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    kind: str  # a column's, or "season" or "weekday"
    values: pl.Series

    @classmethod
    def of(cls, source: Input, column: Column, terms: Sequence[Term], rows: Rows) -> "Axis":
        if source.part:
            facet, kind = _FACETS[source.part]
            values = rows[Input(column.name)] % 1 * 24 if kind == "time" else rows[source]
            return cls(f"{column.name} ({facet})", kind, values)
        for term in terms if column.kind == "category" else ():
            if isinstance(term, Levels) and term.source == source:
                # The model's own levels: a rare value, which could name a person, stays pooled.
                return cls(column.name, "category", pl.Series(term.labels())[term.codes(rows)])
        return cls(column.name, column.kind, rows[source])

    @property
    def ordered(self) -> bool:
        return self.kind in ("number", "date", "time", "season")

    @cached_property
    def levels(self) -> tuple[list[str], np.ndarray]:
        """The distinct values, commonest first unless they have an order, and each row's."""
        values = self.values
        if self.kind == "boolean":
            values = values != 0
        listed = values.cast(pl.String).to_list()
        cells = ["(missing)" if cell is None else cell[:_LONGEST_LABEL] for cell in listed]
        counts = Counter(cells)
        labels = sorted(counts, key=lambda label: (-counts[label], label))
        if self.kind == "weekday":
            labels = [label for label in (*_WEEK, "(missing)") if label in labels]
        places = {label: place for place, label in enumerate(labels)}
        return labels, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))

    def bins(self, most: int) -> tuple[list[str], np.ndarray]:
        """Up to `most` levels or ranges of about equal size, and each row's; -1 for none."""
        if not self.ordered:
            labels, codes = self.levels
            return labels[:most], np.where(codes < most, codes, -1)
        x = self.values.to_numpy()
        present = np.sort(x[~np.isnan(x)])
        starts = np.unique(present)
        ends = starts
        if len(starts) > most:
            starts = np.unique(present[len(present) * np.arange(most) // most])
            ends = present[np.searchsorted(present, [*starts[1:], np.inf]) - 1]
        dash = "–" if self.kind in ("number", "time") and present[:1].sum() >= 0 else " to "
        labels = [
            dash.join(dict.fromkeys(quantity(value, self.kind, 3) for value in span))
            for span in zip(starts, ends, strict=True)
        ]
        if self.kind == "date" and ends is not starts:
            labels = [f"from {quantity(start, self.kind)}" for start in starts]
        codes = np.where(np.isnan(x), len(labels), np.searchsorted(starts, x, "right") - 1)
        return labels + ["(missing)"] * (len(present) < len(x)), codes
