"""The term of a sparse column, as a wide LIBSVM file has."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from truefit.tables.files.libsvm import flatten
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input, Rows


@dataclass(frozen=True, eq=False)
class Pairs(Term):
    """One feature for each of the `indices` seen in training."""

    source: Input
    indices: np.ndarray

    storage = "sparse"

    @classmethod
    def learn(cls, source: Input, rows: Rows) -> "Pairs":
        return cls(source, flatten(rows[source])["index"].unique().sort().to_numpy())

    @property
    def width(self) -> int:
        return len(self.indices)

    def name(self, feature: int) -> str:
        return f"feature_{self.indices[feature]}"

    readable = name

    def names(self) -> list[str]:
        return list(map(self.name, range(self.width)))

    def encode(self, rows: Rows) -> Any:
        return rows.shared(self, self._matrix)

    def _matrix(self, rows: Rows) -> Any:
        from scipy import sparse

        row, index, value = (column.to_numpy() for column in flatten(rows[self.source]))
        at = np.searchsorted(self.indices, index).clip(max=self.width - 1)
        seen = self.indices[at] == index
        return sparse.csr_array((value[seen], (row[seen], at[seen])), (rows.count, self.width))
