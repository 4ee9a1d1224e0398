"""The operations on a row's values that every export target provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truefit.tables.columns import Column
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams


def _operator(sign: str, reflected: bool = False) -> Callable[["Value", "Operand"], "Value"]:
    def apply(own: "Value", other: "Operand") -> "Value":
        return own.ops.binary(sign, *((other, own) if reflected else (own, other)))

    return apply


@dataclass(frozen=True)
class Value:
    """Something that each row has, in the target's own words. Numbers are in double precision."""

    ops: "Algebra"
    code: str
    binding: int = 9  # how tightly its outermost operator binds

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __and__, __or__, equals = map(_operator, ("AND", "OR", "="))

    def __str__(self) -> str:
        return self.code if self.binding == 9 else f"({self.code})"


Operand = Value | float


@dataclass(frozen=True)
class Slot:
    """Adds `value` times the row `index` of `weights` to the scores. None means 1, and row 0."""

    value: Value | None
    index: Value | None
    weights: np.ndarray


class Algebra(ABC):
    """A missing number passes through arithmetic, and makes every comparison fail."""

    @abstractmethod
    def binary(self, sign: str, left: Operand, right: Operand) -> Value: ...

    @abstractmethod
    def call(self, function: str, x: Value) -> Value:
        """abs, exp, floor, ln, sin, sqrt, square or tanh."""

    @abstractmethod
    def where(self, condition: Value, then: Operand, otherwise: Operand = np.nan) -> Value: ...

    @abstractmethod
    def greatest(self, *values: Operand) -> Value:
        """Of values that are not missing."""

    @abstractmethod
    def least(self, *values: Operand) -> Value: ...

    @abstractmethod
    def total(self, values: Sequence[Operand]) -> Value: ...

    @abstractmethod
    def is_missing(self, x: Value) -> Value: ...

    @abstractmethod
    def fill(self, x: Value, filler: Operand) -> Value: ...

    @abstractmethod
    def pick(self, table: np.ndarray, index: Value) -> Value: ...

    @abstractmethod
    def rank(self, x: Value, edges: np.ndarray) -> Value:
        """How many of the rising `edges` are at most x."""

    @abstractmethod
    def first_greatest(self, values: Sequence[Value]) -> Value:
        """The position of the greatest value."""

    @abstractmethod
    def sum_over(self, count: int, summand: Callable[[Value], Value]) -> Value:
        """The sum of summand(i) for i below `count`."""

    @abstractmethod
    def read(self, column: Column) -> Value:
        """A number, flag, date or time, as `Column.read` gives it."""

    @abstractmethod
    def read_label(self, column: Column, term: Levels) -> Value:
        """As `Levels.codes`, but `term.width` where that gives -1."""

    @abstractmethod
    def read_number(self, name: str) -> Value:
        """A bare estimator's column of numbers, none of which may be missing."""

    @abstractmethod
    def read_string(self, name: str, known: Sequence[str]) -> Value:
        """A bare estimator's category: the position among `known`, or else their count."""

    @abstractmethod
    def count_ngrams(self, term: Ngrams) -> Any:
        """The features that a row's text has, with their counts, for `sum_ngrams`."""

    @abstractmethod
    def sum_ngrams(self, counted: Any, summand: Callable[[Value, Value], Value]) -> Value:
        """The sum of summand(feature, count)."""

    def keep(self, x: Value) -> Value:
        """The same value, computed once however often it is used."""
        return x

    def weigh(self, slots: Sequence[Slot], intercept: np.ndarray) -> list[Value]:
        """One score for each intercept."""

        def part(slot: Slot, output: int) -> Operand:
            column = slot.weights[:, output]
            weight = float(column[0]) if slot.index is None else self.pick(column, slot.index)
            return weight if slot.value is None else weight * slot.value

        return [
            self.keep(self.total([base, *(part(s, k) for s in slots if s.weights[:, k].any())]))
            for k, base in enumerate(intercept.tolist())
        ]

    def floor(self, x: Value) -> Value:
        return self.call("floor", x)

    def modulo(self, x: Value, divisor: float) -> Value:
        x = self.keep(x)
        return x - divisor * self.floor(x / divisor)

    def decay(self, x: Value, lowest: float = -700) -> Value:
        """exp(x) for x up to 0, held above the underflow that PostgreSQL treats as an error."""
        return self.call("exp", self.greatest(x, lowest))
