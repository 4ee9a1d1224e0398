"""Predicting and evaluating a table: whole if it fits in memory, and otherwise in pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from truefit import progress
from truefit.model.answers import assessment
from truefit.model.predictor import Predictor
from truefit.model.scores import Assessment
from truefit.model.streaming import sizes as costs
from truefit.model.streaming.source import Limits, Streaming, too_large
from truefit.model.streaming.spill import Spill
from truefit.model.summary import HeldOut
from truefit.tables.columns import Column, UnsettledStyle, distinct_cells, evident_style
from truefit.tables.files.folders import stacked
from truefit.tables.files.writing import Frames
from truefit.tables.pieces import Extent, Pieces
from truefit.tables.reading import read_table
from truefit.tables.table import ReadOptions, Table, merged_notes
from truefit.tables.target import require_rows

if TYPE_CHECKING:
    from truefit.model.table_model import TableModel

Result = TypeVar("Result")
Work = Callable[[Table, ReadOptions], Any]

_TEXT_GROWTH, _KERNEL_GROWTH = 10, 4
_OUTPUT_BYTES = 40  # for one number of the output, on its way there
_HELD_BYTES = 24  # for one that is returned, as the pieces' results are joined
_TO_A_FILE = "The command `truefit predict` writes them to a file instead."


def predictions(
    model: TableModel, data: Any, reading: dict[str, Any], limits: Limits, tabulate: Work
) -> tuple[Frames, list[str]]:
    """What `tabulate` gives, and notes. All rows are done before the first is handed over."""
    return _apply(model, data, ReadOptions(**reading), limits, tabulate, _spooled)


def evaluation(
    model: TableModel, data: Any, reading: dict[str, Any], limits: Limits, weight: str | None
) -> tuple[HeldOut, list[str]]:
    def total(parts: Iterator[Assessment | None]) -> Any:
        return reduce(lambda a, b: a + b if a and b else a or b, parts)

    work = partial(assessment, model, weight=weight)
    result, notes = _apply(model, data, ReadOptions(**reading), limits, work, total)
    if result is None:
        require_rows(0)
    return result.held_out(), notes


def gathered(
    model: TableModel, data: Any, reading: dict[str, Any], work: Work, width: int
) -> tuple[Any, list[str]]:
    """An array or a frame of about `width` values a row, which must fit if the table does not."""

    def whole(parts: Iterator[Any]) -> Any:
        found = list(parts)
        return (np.vstack if isinstance(found[0], np.ndarray) else pl.concat)(found)

    return _apply(model, data, ReadOptions(**reading), Limits(), work, whole, width)


def _apply(
    model: TableModel,
    data: Any,
    options: ReadOptions,
    limits: Limits,
    work: Work,
    join: Callable[[Iterator[Any]], Result],
    width: int = 0,
) -> tuple[Result, list[str]]:
    """The `work` of the whole table, or that of its pieces put together by `join`.

    `width` is how many values of each row the result holds in memory.
    """
    reading = options, (), model.layout
    if not limits.given and not too_large(data, reading, partial(_need, model, width)):
        table = read_table(data, *reading)
        return work(table, options), table.notes
    linear = isinstance(model.predictor, Predictor) and model.predictor.link is None
    libraries = costs.READING_LIBRARIES + (0 if linear else costs.KERNELS + costs.COMPILER)
    with Streaming.of(data, reading, limits, libraries) as source:
        sizes, held = source.sizes, source.sizes.extent.rows * width * _HELD_BYTES
        if held:
            sizes.budget.require(held, "holding a result for every row", _TO_A_FILE)
        pieces = replace(source.pieces, size=sizes.piece(_growth(model, sizes.extent), held))
        styles: dict[str, str | None] = {}
        while True:
            notes: list[str] = []
            results = source.workers.read(pieces, partial(_on_piece, work, options, dict(styles)))
            try:
                return join(_noting(results, notes)), notes
            except UnsettledStyle as unsettled:
                (column,) = unsettled.args
                styles[column.name] = _proven_style(source, pieces, column)


def _need(model: TableModel, width: int, extent: Extent) -> float:
    row = _outputs(model) * _OUTPUT_BYTES + width * _HELD_BYTES
    return costs.in_memory(extent, fitting=False) + extent.rows * row


def _outputs(model: TableModel) -> int:
    return 1 + len(model.target.labels)


def _growth(model: TableModel, extent: Extent) -> float:
    text = any(column.kind == "text" for column in model.columns)
    growth = 1 + _outputs(model) * _OUTPUT_BYTES * extent.rows / max(1, 4 * extent.size)
    return (
        growth + _TEXT_GROWTH * text + _KERNEL_GROWTH * (not isinstance(model.predictor, Predictor))
    )


def _on_piece(
    work: Work, options: ReadOptions, styles: dict[str, str | None], table: Table
) -> tuple[Any, int, list[str]]:
    table = replace(table, notes=list(table.notes), origin=replace(table.origin, styles=styles))
    return work(table, options), table.frame.height, table.notes


def _noting(results: Iterator[tuple[Any, int, list[str]]], notes: list[str]) -> Iterator[Any]:
    rows = 0
    for result, height, more in results:
        notes[:] = merged_notes(notes + more)
        progress.report(f"Scoring the rows: {(rows := rows + height):,}")
        yield result


def _proven_style(source: Streaming, pieces: Pieces, column: Column) -> str | None:
    """The decimal mark or the order of dates of the first piece that proves one."""
    proofs = source.workers.read(pieces, partial(_evident, column))
    return next((style for style in proofs if style not in (None, "?")), None)


def _evident(column: Column, table: Table) -> str | None:
    cells = table.frame[str(table.match(column.name))]
    return evident_style(column.kind, distinct_cells(cells), column.unit)


def _spooled(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The frames again from disk, with the types that suit them all."""
    spill, kept, common = Spill(), [], None
    for frame in frames:
        kept.append(spill.keep(frame))
        empty = frame.clear()
        if common is not None and common.schema != empty.schema:
            empty = pl.DataFrame(map(stacked, zip(common, empty, strict=True)))
        common = empty
    assert common is not None
    schema = common.schema
    return (load().cast(schema) for load in kept)  # type: ignore[arg-type]
