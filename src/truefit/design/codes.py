"""Categories held as integer codes, standing for one-hot columns that are never built."""

import copy
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from truefit.arrays import Array, frozen
from truefit.design.base import Index
from truefit.design.sparse import Scattered
from truefit.errors import InputError
from truefit.kernels.layouts import CodeRows


class Codes(Scattered):
    """`codes` has a column for each category, with `levels` values. −1 sets no level."""

    def __init__(self, codes: Array, levels: Sequence[int] | Array) -> None:
        counts = np.asarray(levels, np.int64)
        if codes.ndim != 2 or counts.shape != codes.shape[1:] or (counts < 1).any():
            raise InputError("Codes takes an n × m array and m positive level counts.")
        if (codes >= counts.astype(np.int32)).any():
            raise InputError("A category code is not below its level count.")
        offsets = (np.cumsum(counts) - counts).astype(np.int32)
        self._layout = CodeRows(frozen(np.ascontiguousarray(codes, np.int32)), frozen(offsets))
        self.shape = (len(codes), int(counts.sum()))

    @property
    def layout(self) -> CodeRows:
        return self._layout

    @property
    def row_entries(self) -> float:
        return len(self._layout.offsets)

    def rows(self, index: Index) -> "Codes":
        subset = copy.copy(self)
        subset._layout = self._layout._replace(codes=frozen(self._layout.codes[index]))
        subset.shape = (len(subset._layout.codes), self.shape[1])
        return subset

    def tocsr(self) -> sp.csr_array:
        codes, offsets = self._layout
        present = codes >= 0
        columns = (codes + offsets)[present]
        starts = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
        return sp.csr_array((np.ones(len(columns)), columns, starts), self.shape)

    def first_above(self, limit: float) -> None:
        return None
