"""Names, literals and arithmetic in SQL. A subclass for each engine fills in."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from truefit.errors import InputError
from truefit.model.export.algebra import Algebra, Operand, Value

_BINDING = {"OR": 1, "AND": 2, "+": 4, "-": 4, "*": 5, "/": 5}  # a comparison's is 3
_GROUP = 50  # operands in one bracket or call, as engines limit the depth of an expression
FEW = 24  # choices, up to which a CASE lists them


class Expressions(Algebra):
    double: ClassVar[str] = "DOUBLE"
    extremes: ClassVar[tuple[str, str]] = "least", "greatest"

    # Spelling

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise InputError(f"{name!r} cannot be a name in SQL.")
        return '"' + name.replace('"', '""') + '"'

    def compared(self, name: str) -> str:
        """What the engine makes of a quoted name."""
        return name.encode().lower().decode()

    def quote(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def string(self, text: str) -> str:
        """Control characters go by number, so that no terminal or editor acts on them."""
        parts = [
            self.controls(part) if at % 2 else self.quote(part)
            for at, part in enumerate(re.split("([\0-\x1f\x7f-\x9f]{1,99})", text))
            if part
        ]
        return self._grouped(parts or ["''"], lambda some: f"({' || '.join(some)})")

    def controls(self, run: str) -> str:
        return f"char({','.join(str(ord(character)) for character in run)})"

    def strings(self, texts: Iterable[str]) -> str:
        return ", ".join(map(self.string, texts))

    def number(self, x: float) -> str:
        if math.isnan(x):
            return "NULL"
        return str(int(x)) if x == int(x) and abs(x) < 1e9 else repr(float(x))

    def numbers(self, table: np.ndarray) -> str:
        return ",".join(map(repr, table.tolist()))

    def _operand(self, x: Operand, binding: int = 0) -> str:
        if isinstance(x, Value):
            return x.code if x.binding > binding else str(x)
        return f"({self.number(x)})" if x < 0 and binding else self.number(x)

    def _grouped(self, parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
        while len(parts) > 1:
            groups = [parts[at : at + _GROUP] for at in range(0, len(parts), _GROUP)]
            parts = [join(group) if len(group) > 1 else group[0] for group in groups]
        return parts[0]

    # Arithmetic

    def value(self, code: str) -> Value:
        return Value(self, code)

    def real(self, code: str) -> Value:
        return self.value(f"CAST({code} AS {self.double})")

    def binary(self, sign: str, left: Operand, right: Operand) -> Value:
        if sign == "^":
            return self.value(f"power({self._operand(left)}, {self._operand(right)})")
        binding = _BINDING.get(sign, 3)
        code = f"{self._operand(left, binding - 1)} {sign} {self._operand(right, binding)}"
        return Value(self, code, binding)

    def call(self, function: str, x: Value) -> Value:
        if function == "square":
            return self.binary("^", x, 2)
        return self.value(f"{function}({x.code})")

    def where(self, condition: Value, then: Operand, otherwise: Operand = np.nan) -> Value:
        last = f" ELSE {self._operand(otherwise)}".removesuffix(" ELSE NULL")
        code = f"CASE WHEN {condition.code} THEN {self._operand(then)}{last} END"
        return self.value(code) if isinstance(then, Value) else self.real(code)

    def least(self, *values: Operand) -> Value:
        return self._extreme(self.extremes[0], values)

    def greatest(self, *values: Operand) -> Value:
        return self._extreme(self.extremes[1], values)

    def _extreme(self, function: str, values: Sequence[Operand]) -> Value:
        parts = list(map(self._operand, values))
        return self.value(self._grouped(parts, lambda some: f"{function}({', '.join(some)})"))

    def total(self, values: Sequence[Operand]) -> Value:
        if not any(isinstance(value, Value) for value in values):
            return self.real(self._operand(sum(values)))
        parts = [self._operand(value, 4) for value in values]
        plus = "\n      + " if sum(map(len, parts)) > 80 else " + "
        return self.value(self._grouped(parts, lambda some: f"({plus.join(some)})"))

    def is_missing(self, x: Value) -> Value:
        return Value(self, f"{x} IS NULL", 3)

    def fill(self, x: Value, filler: Operand) -> Value:
        return self.value(f"coalesce({x.code}, {self._operand(filler)})")

    def rank(self, x: Value, edges: np.ndarray, below: int = 0) -> Value:
        if len(edges) > 3 * FEW:
            step = len(edges) // FEW + 1
            starts = range(0, len(edges) + 1, step)
            ranks = [self.rank(x, edges[at : at + step - 1], below + at).code for at in starts]
            edges = edges[step - 1 :: step]
        else:
            ranks = [str(below + at) for at in range(len(edges) + 1)]
        return self.split(x, list(map(self.number, edges)), ranks)

    def split(self, x: Value, edges: Sequence[str], choices: Sequence[str]) -> Value:
        """The choice for the interval that holds x."""
        cases = [f"WHEN {x} < {edge} THEN {own}" for edge, own in zip(edges, choices, strict=False)]
        return self.value(f"CASE {' '.join(cases)} ELSE {choices[-1]} END" if cases else choices[0])

    def switch(self, x: Value, choices: Iterable[tuple[Any, Any]]) -> Value:
        cases = " ".join(f"WHEN {key} THEN {choice}" for key, choice in choices)
        return self.value(f"CASE {x.code} {cases} END" if cases else "CAST(NULL AS INTEGER)")

    def first_greatest(self, values: Sequence[Value]) -> Value:
        return self.switch(
            self.keep(self.greatest(*values)), zip(values, range(len(values)), strict=True)
        )

    def choose(self, position: Value, classes: Sequence[Any]) -> Value:
        """The class itself, in its own type."""
        if all(isinstance(label, bool) for label in classes):
            spelled = [str(label).upper() for label in classes]
        elif all(isinstance(label, int) for label in classes):
            spelled = list(map(str, classes))
        elif all(isinstance(label, float) for label in classes):
            spelled = [self.real(self.number(label)).code for label in classes]
        else:
            spelled = [self.string(str(label)) for label in classes]
        return self.switch(position, enumerate(spelled))

    def look_up(self, key: Value, positions: Mapping[str, int]) -> Value:
        """NULL for an unknown key. `key` should be cheap to compute."""
        listed = {
            k: at for k, at in positions.items() if len(positions) <= FEW or not k.isprintable()
        }
        found = self.switch(key, ((self.string(k), at) for k, at in listed.items()))
        if len(listed) == len(positions):
            return found
        indexed = self.search(key, {k: at for k, at in positions.items() if k not in listed})
        return self.fill(found, indexed) if listed else indexed

    def search(self, key: Value, positions: Mapping[str, int]) -> Value:
        """A tree of comparisons, whose leaves are strings such as "|key=position|key=position"."""
        used = set("".join(positions))
        marks = (c for c in map(chr, (124, 61, *range(0x2400, 0x30000))) if c not in used)
        start, end = next(marks), next(marks)

        def tree(keys: list[str]) -> str:
            if len(keys) <= 2 * FEW:
                return self.string("".join(f"{start}{k}{end}{positions[k]}" for k in keys))
            step = max(2 * FEW, len(keys) // FEW + 1)
            branches = [tree(keys[at : at + step]) for at in range(0, len(keys), step)]
            return self.split(key, list(map(self.string, keys[step::step])), branches).code

        return self.number_after(tree(sorted(positions)), f"'{start}' || {key} || '{end}'", start)

    def number_after(self, text: str, mark: str, end: str) -> Value:
        """The whole number between `mark` and `end` in a text, or NULL."""
        number = f"split_part(split_part({text}, {mark}, 2), '{end}', 1)"
        return self.value(f"CAST(nullif({number}, '') AS INTEGER)")

    @abstractmethod
    def fail(self, message: str) -> Value:
        """A number whose computation stops the query with a message."""
