"""Designs side by side: numbers beside categories beside text."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from truefit.arrays import Array, frozen
from truefit.design.base import Design, Index
from truefit.design.sparse import Scattered
from truefit.kernels import joining
from truefit.kernels.layouts import SparseRows

Part = tuple[Design, Array]  # a design, and the ascending positions of its columns in the whole


class Blocks(Design):
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.shape = (parts[0][0].shape[0], sum(len(places) for _, places in parts))
        self.copies = any(part.copies for part, _ in parts)

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Design:
        """The simplest design for these parts: none empty, none nested, the dense ones last."""
        flat: list[Part] = []
        for part, places in parts:
            if isinstance(part, Blocks):
                flat += [(piece, places[within]) for piece, within in part.parts]
            elif len(places):
                flat.append((part, places))
        if len(flat) == 1:
            return flat[0][0]
        return cls(sorted(flat, key=lambda part: part[0].dense))

    @property
    def shift(self) -> Array:
        return self._side_by_side([part.shift for part, _ in self.parts])

    @property
    def row_entries(self) -> float:
        return sum(part.row_entries for part, _ in self.parts)

    def matvec(self, coef: Array) -> Array:
        scores, *others = (part.matvec(coef.take(places, axis=1)) for part, places in self.parts)
        for other in others:
            scores += other
        return scores

    def rmatvec(self, residuals: Array, squared: bool = False) -> Array:
        return self._side_by_side([part.rmatvec(residuals, squared) for part, _ in self.parts])

    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        return self.bordered(weights)[:-1, :-1].copy()

    def bordered(
        self, weights: Array | None, border: Array | None = None, rough: bool = False
    ) -> Array:
        """The ones and the border join the dense columns, so one product crosses them all."""
        rows, width = self.shape
        border = np.empty((0, rows)) if border is None else border
        dense = [(part, places) for part, places in self.parts if part.dense]
        scattered = [(part, places) for part, places in self.parts if isinstance(part, Scattered)]
        stack = np.vstack([*(part.toarray().T for part, _ in dense), np.ones(rows), border])
        own = np.concatenate([*(places for _, places in dense), width + np.arange(1 + len(border))])
        out = np.empty((width + 1 + len(border),) * 2)
        roots = 1.0 if weights is None else np.sqrt(weights)
        stack *= roots
        out[own[:, None], own] = stack @ stack.T
        stack *= roots
        for part, places in scattered:
            out[places[:, None], places] = part.gram(weights)
            _set_both(out, own, places, part.rmatvec(stack))
        for (left, left_places), (right, right_places) in combinations(scattered, 2):
            _set_both(out, left_places, right_places, left.cross(right, weights))
        return out

    def outer(self, weights: Array) -> Array:
        return sum(part.outer(weights[places]) for part, places in self.parts)  # type: ignore[return-value]

    def rows(self, index: Index) -> "Blocks":
        return Blocks([(part.rows(index), places) for part, places in self.parts])

    def columns(self, index: Array) -> Design:
        position = np.full(self.shape[1], -1)
        position[index] = np.arange(len(index))
        parts = []
        for part, places in self.parts:
            kept = np.flatnonzero(position[places] >= 0)
            if len(kept):
                subset = part if len(kept) == len(places) else part.columns(kept)
                parts.append((subset, position[places[kept]]))
        return Blocks.of(parts)

    def toarray(self, raw: bool = False) -> Array:
        return self._side_by_side([part.toarray(raw) for part, _ in self.parts])

    def tocsr(self) -> sp.csr_array:
        order = np.argsort(np.concatenate([places for _, places in self.parts]))
        return sp.hstack([part.tocsr() for part, _ in self.parts], format="csr")[:, order]

    @property
    def layout(self) -> SparseRows:
        parts = [(part.layout, places) for part, places in self.parts]
        starts = np.zeros(self.shape[0] + 1, np.uint64)
        for rows, _ in parts:
            joining.count(rows, starts[1:])
        ends = np.cumsum(starts, out=starts)[:-1].copy()
        columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
        for rows, places in parts:
            joining.append(rows, places.astype(np.uint32), ends, columns, values)
        return SparseRows(frozen(starts), frozen(columns), frozen(values))

    def centred(self, sample: Array, shift: Array | None = None) -> Design:
        return Blocks.of(
            [
                (part.centred(sample, None if shift is None else shift[places]), places)
                for part, places in self.parts
            ]
        )

    def first_above(self, limit: float) -> tuple[int, int, float] | None:
        found = [(part.first_above(limit), places) for part, places in self.parts]
        cells = [(cell[0], int(places[cell[1]]), cell[2]) for cell, places in found if cell]
        return min(cells, default=None)

    def _side_by_side(self, pieces: list[Array]) -> Array:
        out = np.empty((*pieces[0].shape[:-1], self.shape[1]))
        for piece, (_, places) in zip(pieces, self.parts, strict=True):
            out[..., places] = piece
        return out


def _set_both(matrix: Array, down: Array, across: Array, block: Array) -> None:
    matrix[down[:, None], across] = block
    matrix[across[:, None], down] = block.T
