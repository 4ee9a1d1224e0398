"""How large pieces, samples and chunks may be within a budget.

The figures are bytes. They are estimates, which benchmarks/scale/shapes.py checks.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from truefit.model.streaming.budget import MB, Budget
from truefit.model.streaming.workers import CHUNKS_AT_ONCE, LANES
from truefit.tables.columns import Column
from truefit.tables.encoding import TextOptions
from truefit.tables.pieces import Extent
from truefit.tables.terms.base import Term

KERNELS = 105 * MB  # compiled ones, and what BLAS and Polars load on first use
COMPILER = 55 * MB  # more for kernels that are not compiled yet, which any fit may meet
READING_LIBRARIES = 110 * MB
FEWEST_SAMPLED = 5000

_PIECE = 2 * MB, 48 * MB
_PIECE_COPIES = 4 * (LANES + 1)  # of a piece, as it is parsed and typed in each lane
_DIGEST = 2000 * 100  # of one column
_LEVEL = 600
_NGRAM = 1200
_CHUNK_ENTRY = 32, 100  # dense and sparse
_TEXT_BYTE = {"chars": 300, "words": 100}
_MATRIX_ORDER, _MATRIX_COPIES = 2000, 10
_COEFFICIENT = 8 * 60
_FEATURES = {"date": 10, "time": 3}  # a row's, for one column
_IN_MEMORY_PIECE, _IN_MEMORY_CELL, _IN_MEMORY_CURVES = 3, 60, 2500


def in_memory(extent: Extent, fitting: bool, curves: bool = False) -> float:
    """The peak of a job that reads the whole table."""
    row = _IN_MEMORY_CELL * extent.columns + _IN_MEMORY_CURVES * curves if fitting else 100
    return _IN_MEMORY_PIECE * extent.size + row * extent.rows


@dataclass(frozen=True)
class Sizes:
    budget: Budget
    extent: Extent
    remote: bool  # the pieces are then the workers' concern

    def piece(
        self, growth: float = 1.0, besides: float = 0.0, job: str = "reading this table"
    ) -> int:
        """`growth` is how many times its usual share of memory the work on a piece takes."""
        if self.remote:
            return int(_PIECE[1] / growth)
        fixed = besides + self.extent.buffers
        row = self.extent.size / max(1, self.extent.rows)
        least = max(_PIECE[0] / growth, 200 * row)
        self.budget.require(fixed + least * growth * _PIECE_COPIES, job)
        self.budget.require(
            fixed + self.extent.indivisible * growth * 3,
            "reading this file whole",
            "Only delimited text and Parquet can be read in pieces.",
        )
        return int(max(least, min(_PIECE[1], (self.budget.room - fixed) / _PIECE_COPIES) / growth))

    def surveyed_piece(self) -> int:
        """Digests, counts and the sample grow beside the pieces."""
        digests = _DIGEST * self.extent.columns * (1 + LANES)
        # A reader's buffers are gone before anything is compiled, so the two share their room.
        return self.piece(1.5, digests - min(self.extent.buffers, COMPILER))

    def sampled_rows(
        self,
        columns: Collection[Column],
        top: pl.DataFrame,
        text: TextOptions,
        curves: bool,
        classes: int,
    ) -> int:
        fixed, row = _choosing(columns, top, text, curves, classes)
        self.budget.require(fixed + row * FEWEST_SAMPLED, "choosing a model of this table")
        return int((self.budget.room - fixed) / row)

    def lacks_for_curves(
        self, columns: Collection[Column], top: pl.DataFrame, text: TextOptions, classes: int
    ) -> str | None:
        """The cap that a search for curves needs, if it is more than there is."""
        fixed, row = _choosing(columns, top, text, True, classes)
        need = fixed + row * FEWEST_SAMPLED
        return self.budget.least(need) if need > self.budget.room else None

    @property
    def most_levels(self) -> int:
        return self.budget.room // (4 * _LEVEL)

    def check_levels(self, name: str, levels: int) -> None:
        self.budget.require(
            max(4.1 * _LEVEL * levels, self.budget.room + 1),
            f"column {name!r}, with about {levels:,} levels,",
            "Leave it out with --drop, or give more.",
        )

    @property
    def most_ngrams(self) -> int:
        return self.budget.room // _NGRAM

    def text_rows(self, texts: Sequence[pl.Series], text: TextOptions) -> int:
        """How many can be cut into n-grams at once."""
        row = 1 + sum(map(_letters, texts)) * _text_byte(text)
        return max(1, int(min(self.budget.room / (3 * LANES), 200 * MB) / row))

    def check_features(self, terms: Sequence[Term], classes: int) -> None:
        coefficients = (1 + sum(term.width for term in terms)) * (classes if classes > 2 else 1)
        matrices = 8 * _MATRIX_COPIES * min(coefficients, _MATRIX_ORDER) ** 2
        self.budget.require(
            matrices + _COEFFICIENT * coefficients, f"a model with {coefficients:,} coefficients"
        )

    def chunk_rows(self, terms: Sequence[Term], entries: float, classes: int) -> int:
        sparse = any(term.storage == "sparse" for term in terms)
        row = max(2, CHUNKS_AT_ONCE) * (100 + 25 * classes + entries * _CHUNK_ENTRY[sparse])
        return max(100, int(min(self.budget.room / 2, 1000 * MB) / row))


def _choosing(
    columns: Collection[Column], top: pl.DataFrame, text: TextOptions, curves: bool, classes: int
) -> tuple[float, float]:
    """What choosing a model takes, and what each row of its sample adds."""
    features = sum(_FEATURES.get(column.kind, 1) for column in columns)
    letters = sum(_letters(top[column.name]) for column in columns if column.kind == "text")
    row = 200 + 60 * features + 80 * classes + letters * _text_byte(text)
    fixed = 10 * MB + 3 * MB * min(max(0, classes - 2), 10)
    if not curves:
        return fixed, row
    row += min(200 * features, 5000 + 100 * features) + 10 * min(features, 15) ** 2
    return fixed + min(features, 30) * 8 * MB, row


def _letters(cells: pl.Series) -> float:
    return float(cells.cast(pl.String).str.len_bytes().mean() or 0)  # type: ignore[arg-type]


def _text_byte(text: TextOptions) -> int:
    return sum(_TEXT_BYTE.get(form, _TEXT_BYTE["words"]) for form in text.forms.split(","))
