"""What a fitted model makes of one table, or one piece of it: scores, predictions and marks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.model.insight.explain import Explainer
from truefit.model.intervals import Intervals
from truefit.model.predictor import (
    likeliest,
    probabilities,
)
from truefit.model.scores import Assessment
from truefit.tables.columns import read_columns
from truefit.tables.reading import to_series
from truefit.tables.table import Counted, ReadOptions, Table, counted, listing
from truefit.tables.target import read_weights, usable_rows
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.values.cells import as_text, is_coded

if TYPE_CHECKING:
    from truefit.model.table_model import TableModel

_BLOCK_ROWS = 1 << 16


def scores_of(model: "TableModel", table: Table, options: ReadOptions) -> np.ndarray:
    """Rows × scores. What deserves a note is added to the table's."""
    return _in_blocks(model, _rows(model, table, options))


def _rows(model: "TableModel", table: Table, options: ReadOptions) -> Rows:
    rows = Rows(read_columns(model.columns, table, options), table.frame.height)
    note_unseen(model, rows, table.notes)
    return rows


def _in_blocks(model: "TableModel", rows: Rows) -> np.ndarray:
    if not rows.count:
        return np.zeros((0, len(model.baseline)))
    first, *others = map(model.predictor.scores, rows.blocks(_BLOCK_ROWS))
    return np.vstack([first, *others]) if others else first


def tabulate(
    model: "TableModel",
    table: Table,
    options: ReadOptions,
    keep: Sequence[str] = (),
    explainer: Explainer | None = None,
    intervals: Intervals | None = None,
) -> pl.DataFrame:
    """The columns to `keep`, `prediction`, each class's probability, then any explanation."""
    kept = [table.frame[name] for name in table.find_all(keep, "--keep")]
    rows = _rows(model, table, options)
    scores = _in_blocks(model, rows)
    if model.target.classes is None:
        results = {"prediction": pl.Series(scores[:, 0])}
    else:
        results = {"prediction": to_series(model.target.classes).gather(likeliest(scores))}
        for label, chances in zip(model.target.labels, probabilities(scores).T, strict=True):
            results[f"probability_{label}"] = pl.Series(chances)
    if intervals:
        results |= intervals(rows, scores, table.notes)
    if explainer:
        results |= explainer(rows, scores)
    kept = [as_text(column) if table.from_text and is_coded(column) else column for column in kept]
    carried = {f"input_{c.name}" if c.name in results else c.name: c for c in kept}
    return pl.DataFrame(carried | results)


def assessment(
    model: "TableModel", table: Table, options: ReadOptions, weight: str | None = None
) -> Assessment | None:
    """None for a piece of a table in which no row has a target."""
    name = table.match(model.target.column.name)
    if name is None:
        raise InputError(f"To evaluate, the table needs the target, {model.target.column.name!r}.")
    y = model.target.read(table.frame[name], options, table.notes, table.origin)
    weights = read_weights(table, options, weight)
    kept = usable_rows(y, weights, table.notes, table.origin)
    y, scores = y[kept], scores_of(model, table, options)[kept]
    weights = None if weights is None else weights[kept]
    kind = bool(model.target.labels), model.predictor.logarithmic
    return Assessment.of(y, scores, model.baseline, weights, *kind) if len(y) else None


def note_unseen(model: "TableModel", rows: Rows, notes: list[str]) -> None:
    """Many unknown values in a column that had no rare ones suggest another coding."""
    limit = max(10, rows.count / 4)
    for term in model.predictor.terms if rows.count > limit else ():
        if not isinstance(term, Levels) or term.other or term.source.part:
            continue
        if np.count_nonzero(unknown := term.codes(rows) < 0) > limit:
            unseen = rows[term.source].filter(unknown).drop_nulls()
            if len(unseen) > limit:
                notes.append(_say_unseen(term.source.column, unseen))


def _say_unseen(column: str, unseen: pl.Series) -> str:
    examples = listing(unseen.unique(maintain_order=True), 3)
    return Counted(
        ("unseen", column),
        len(unseen),
        lambda rows: (
            f"In column {column!r}, {counted(rows, 'row')} have values that the model "
            f"never saw: {examples}."
        ),
    )
