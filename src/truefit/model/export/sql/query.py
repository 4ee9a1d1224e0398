"""Arithmetic and names in SQL, and the stages of a query. A subclass for each engine fills in."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

import truefit
from truefit.errors import InputError
from truefit.model.export.algebra import Algebra, Operand, Value

_BINDING = {"OR": 1, "AND": 2, "+": 4, "-": 4, "*": 5, "/": 5}  # a comparison's is 3
_PART = r'[^\W\d][\w$]*|"(?:[^"]|"")+"'
_VARIABLE = re.compile("\0(\\d+)\0")  # no name or literal in a query holds a NUL
_GROUP = 50  # operands in one bracket or call, as engines limit the depth of an expression
FEW = 24  # choices, up to which a CASE lists them


class Query(Algebra):
    """Each kept value is a column of a stage, which reads the stage before it."""

    title: ClassVar[str]
    fence: ClassVar[str] = ""  # stops the planner from pasting a column's formula into each use
    most_columns: ClassVar[float] = math.inf
    double: ClassVar[str] = "DOUBLE"
    extremes: ClassVar[tuple[str, str]] = "least", "greatest"

    def __init__(self, table: str, positions: Mapping[str, int]) -> None:
        parts = re.findall(_PART, table) if re.fullmatch(rf"({_PART})(\.({_PART}))*", table) else []
        parts = [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts]
        self.table = ".".join(map(self.name, parts or [table]))
        self.positions = positions
        self.prefix = "step" if "step" not in table.lower() else "truefit_" + "s" * len(table)
        self.shared: list[str] = []  # constant tables, for the head of the query
        self._cells: dict[str, str] = {}  # by the form in which the engine compares names
        self._formulas: list[str] = []
        self._kept: dict[str, Value] = {}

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

    # Stages

    def cell(self, name: str) -> Value:
        """A column of the table as it is."""
        if (other := self._cells.setdefault(self.compared(name), name)) != name:
            raise InputError(
                f"{self.title} cannot tell the columns {other!r} and {name!r} apart. Rename one, "
                "or leave it out with --drop, and fit again."
            )
        return self.keep(self.value(self.source(name)))

    def source(self, name: str) -> str:
        return f"source.{self.name(name)}"  # qualified, or SQLite would take a typo for a string

    def keep(self, x: Value) -> Value:
        if _VARIABLE.fullmatch(x.code):
            return x
        if x.code not in self._kept:
            self._kept[x.code] = self.value(f"\0{len(self._formulas)}\0")
            self._formulas.append(x.code)
        return self._kept[x.code]

    def let(self, code: str) -> Value:
        return self.keep(self.value(code))

    def otherwise(self, quick: Value, x: Value, slow: Callable[[Value], Value]) -> Value:
        """`quick`, or where that is NULL slow(x), run only there. slow(NULL) must not fail."""
        first, outer, self._kept = len(self._formulas), self._kept, {}
        result = slow(self.keep(x))
        self._kept = outer
        stages = self._stages([result.code], first, "")
        chain = ",\n        ".join(
            f"{name} AS ({body})".replace("\n    ", " ") for name, body in stages
        )
        last = self._local(f"SELECT {result.code} FROM {stages[-1][0]}", first)
        return self.fill(quick, self.value(f"(\n      WITH {chain}\n      {last})"))

    def _local(self, code: str, first: int) -> str:
        return _VARIABLE.sub(lambda at: f"v{at[1]}" if int(at[1]) >= first else at[0], code)

    def _stages(self, results: Sequence[str], first: int, source: str) -> list[tuple[str, str]]:
        """The name and the SELECT of each stage that leads to `results`.

        Variables before `first` belong to an outer query.
        """

        def needs(code: str) -> set[int]:
            return {at for at in map(int, _VARIABLE.findall(code)) if at >= first}

        wanted = set().union(*map(needs, results))
        uses: dict[int, set[int]] = {}
        for at in reversed(range(first, len(self._formulas))):
            if at in wanted:
                uses[at] = needs(self._formulas[at])
                wanted |= uses[at]
        depth: dict[int, int] = {}
        for at in reversed(uses):
            depth[at] = 1 + max(map(depth.__getitem__, uses[at]), default=0)
        last_use = dict.fromkeys(set().union(*map(needs, results)), math.inf)
        for at, used in uses.items():
            last_use.update({other: max(last_use.get(other, 0), depth[at]) for other in used})
        stages: list[tuple[str, str]] = []
        alive: list[int] = []
        for level, group in groupby(sorted(depth, key=depth.__getitem__), depth.__getitem__):
            new, alive = list(group), [at for at in alive if last_use[at] > level]
            self._check_width(len(alive) + len(new))
            columns = [", ".join(f"v{at}" for at in alive)] * bool(alive)
            columns += [self._local(f"{self._formulas[at]} AS v{at}", first) for at in new]
            name = f"{self.prefix}{f'{first}_' * bool(first)}{level}"
            tail = f" FROM {source}" * bool(source) + self.fence
            stages.append((name, "SELECT " + ",\n    ".join(columns) + tail))
            source, alive = name, alive + new
        return stages

    def _check_width(self, count: int) -> None:
        if count > self.most_columns:
            raise InputError(
                f"The query needs {count:,} columns at once, and {self.title} allows "
                f"{self.most_columns:,}. Export to DuckDB or ONNX, or fit with --model lasso, "
                "fewer columns or fewer classes."
            )

    def select(self, outputs: Mapping[str, Value]) -> str:
        self._check_width(len(outputs))
        table = f"{self.table} AS source"
        stages = self._stages([value.code for value in outputs.values()], 0, table)
        names = self._distinct(list(outputs))
        columns = [f"{v.code} AS {name}" for name, v in zip(names, outputs.values(), strict=True)]
        tables = [*self.shared, *(f"{name} AS (\n  {body})" for name, body in stages)]
        return (
            f"-- Written by truefit {truefit.__version__} for {self.title}.\n"
            + "WITH " + ",\n".join(tables)
            + self._local("\nSELECT " + ",\n  ".join(columns), 0)
            + f"\nFROM {stages[-1][0]}\n"
        )  # fmt: skip

    def _distinct(self, names: list[str]) -> list[str]:
        """Quoted. A name that the engine would take for an earlier one ends in its position."""
        taken: dict[str, str] = {}
        for position, name in enumerate(names, 1):
            if self.compared(name) in taken:
                name = f"{name.encode()[:55].decode(errors='ignore')}_{position}"
            taken[self.compared(name)] = name
        return list(map(self.name, taken.values()))
