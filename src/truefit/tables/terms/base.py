"""What every term offers, and the block of features that most of them produce."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from truefit.tables.terms.inputs import Input, Rows


@dataclass(frozen=True)
class Slots:
    """A sparse matrix with the same few slots in every row. Both arrays are slots × rows."""

    index: np.ndarray
    value: np.ndarray
    width: int

    @classmethod
    def of(cls, block: "Slots | np.ndarray") -> "Slots":
        if isinstance(block, Slots):
            return block
        if block.shape[1] == 1:
            return cls(np.zeros((1, len(block)), np.int32), block.T, 1)
        index = np.broadcast_to(np.arange(block.shape[1], dtype=np.int32), block.shape)
        return cls(index.T, block.T, block.shape[1])

    def __matmul__(self, coef: np.ndarray) -> np.ndarray:
        return np.einsum("sr,srk->rk", self.value, coef.take(self.index, axis=0))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The transpose times `values`, which has a row for each row."""
        if values.shape[1] == 1:
            return np.bincount(self.index.ravel(), (self.value * values.T).ravel(), self.width)[
                :, None
            ]
        from scipy import sparse

        starts = np.arange(0, self.index.size + 1, len(self.index))
        parts = self.value.T.ravel().astype(float), self.index.T.ravel(), starts
        return sparse.csc_array(parts, (self.width, len(values))) @ values

    def times(self, other: "Slots") -> "Slots":
        """Every product of one of these features with one of the other's."""
        shape = len(self.index) * len(other.index), self.index.shape[1]
        index = self.index[:, None] * other.width + other.index
        value = self.value[:, None] * other.value
        return Slots(index.reshape(shape), value.reshape(shape), self.width * other.width)


class Term(ABC):
    source: Input
    storage: ClassVar[str]  # how a solver should hold the block: "dense", "codes" or "sparse"

    @property
    def sources(self) -> tuple[Input, ...]:
        return (self.source,)

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abstractmethod
    def names(self) -> list[str]:
        """A readable name for each feature."""

    def name(self, feature: int) -> str:
        return self.names()[feature]

    @abstractmethod
    def encode(self, rows: Rows) -> Any:
        """An array, `Slots` or a CSR matrix, with one row for each of `rows`."""
