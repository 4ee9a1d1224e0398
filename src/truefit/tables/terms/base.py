"""What every term offers, and the block of features that most of them produce."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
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

    @classmethod
    def beside(cls, blocks: Sequence["Slots"]) -> "Slots":
        starts = list(accumulate((block.width for block in blocks), initial=0))
        index = [block.index + start for block, start in zip(blocks, starts, strict=False)]
        value = np.concatenate([block.value for block in blocks])
        return cls(np.concatenate(index), value, starts[-1])

    def rows(self, span: slice) -> "Slots":
        return Slots(self.index[:, span], self.value[:, span], self.width)

    def toarray(self) -> np.ndarray:
        count = self.index.shape[1]
        out = np.zeros((count, self.width), self.value.dtype)
        out.ravel()[self.index + self.width * np.arange(count)] = self.value
        return out

    def __matmul__(self, coef: np.ndarray) -> np.ndarray:
        return np.einsum("sr,srk->rk", self.value, coef.take(self.index, axis=0))

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Of each feature, over the rows."""
        return np.bincount(self.index.ravel(), (self.value * weights).ravel(), self.width)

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
