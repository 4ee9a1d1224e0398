"""The stages of a query, in which each kept value is computed once."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import ClassVar

import truefit
from truefit.errors import InputError
from truefit.model.export.algebra import Value
from truefit.model.export.sql.expressions import Expressions

_PART = r'[^\W\d][\w$]*|"(?:[^"]|"")+"'
_VARIABLE = re.compile("\0(\\d+)\0")  # no name or literal in a query holds a NUL


class Query(Expressions):
    """Each kept value is a column of a stage, which reads the stage before it."""

    title: ClassVar[str]
    fence: ClassVar[str] = ""  # stops the planner from pasting a column's formula into each use
    most_columns: ClassVar[float] = math.inf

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
