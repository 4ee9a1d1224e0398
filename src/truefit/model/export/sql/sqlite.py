"""SQLite. It has no arrays, regular expressions or Unicode tables, so loops are recursive."""

from collections.abc import Callable, Mapping
from string import ascii_lowercase, digits

import numpy as np

from truefit.model.export import spelling
from truefit.model.export.algebra import Value
from truefit.model.export.sql.cells import Reader
from truefit.model.export.sql.expressions import FEW
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.values.numbers import LARGEST


class SQLite(Reader):
    title = "SQLite"
    fence = " LIMIT -1 OFFSET 0"
    most_columns = 2000
    double = "REAL"
    extremes = "min", "max"

    def pick(self, table: np.ndarray, index: Value) -> Value:
        """A long table is a blob of equal fields, any of which `substr` finds at once."""
        fields = [repr(x) for x in table.astype(float).tolist()]
        if len(table) <= FEW:
            return self.switch(index, enumerate(fields))
        width = max(map(len, fields)) + 1
        blob = "".join(field.ljust(width) for field in fields)
        return self.real(f"substr(CAST('{blob}' AS BLOB), {(index * width + 1).code}, {width})")

    def sum_over(self, count: int, summand: Callable[[Value], Value]) -> Value:
        counter = f"counter (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counter LIMIT {count})"
        each = summand(self.value("i")).code
        return self.value(f"(WITH RECURSIVE {counter} SELECT total({each}) FROM counter)")

    def number_after(self, text: str, mark: str, end: str) -> Value:
        rest = "substr(leaf, nullif(instr(leaf, mark), 0) + length(mark), 9)"
        return self.value(
            f"(SELECT CAST({rest} AS INTEGER) FROM (SELECT {text} AS leaf, {mark} AS mark))"
        )

    def fail(self, message: str) -> Value:
        """No query can raise an error of its own, but a bad JSON path is quoted in one."""
        return self.value(f"json_extract('0', {message})")

    def text(self, cell: Value) -> Value:
        return self.value(f"({cell} || '')")

    def is_text(self, cell: Value) -> Value:
        return Value(self, f"typeof({cell}) = 'text'", 3)

    def plain(self, cell: Value, largest: float = LARGEST) -> Value:
        """A comparison with a number converts a text only if all of it is one."""
        number = self.real(cell.code)
        usable = f"CAST({cell} AS NUMERIC) = {cell} AND abs({number}) <= {largest}"
        return self.value(f"CASE WHEN {usable} THEN {number} END")

    def squeeze(self, x: Value) -> Value:
        mark = "char(65535)"  # not a character, so it is in no text
        marked = f"replace({x}, ' ', ' ' || {mark})"
        return self.value(f"trim(replace(replace({marked}, {mark} || ' ', ''), {mark}, ''))")

    def respell(self, x: Value, folds: Mapping[str, str], compositions: Mapping[str, str]) -> Value:
        """Each step makes the next replacement that applies."""
        x, table = self.keep(x), f"{self.prefix}_spellings{len(self.shared) + 1}"
        steps = [
            *compositions.items(),
            *(p for p in folds.items() if p[0].lower() != p[1] or p[0] > "z"),
        ]
        steps += [(old, new) for old, new in compositions.items() if new.lower() == new.upper()]
        rows = [f"({n}, {self.strings(step)})" for n, step in enumerate(steps or [(" ", " ")], 1)]
        self.shared.append(f"{table} (n, old, new) AS (VALUES {', '.join(rows)})")
        following = f"SELECT n FROM {table} WHERE n > done AND instr(s, old)"
        step = f"SELECT replace(s, old, new), n FROM changes, {table} WHERE n = ({following})"
        loop = f"WITH RECURSIVE changes (s, done) AS (SELECT {x}, 0 UNION ALL {step})"
        folded = f"({loop} SELECT s FROM changes ORDER BY done DESC)"
        return self.let(f"lower(CASE WHEN {x} GLOB '*[^ -~]*' THEN {folded} ELSE {x} END)")

    def count_ngrams(self, term: Ngrams) -> Value:
        text = self.fill(self.text(self.cell(term.source.column)), self.value("''"))
        text = self.keep(self.squeeze(self.respell(text, *spelling.text_folds(term))))
        if term.splitter.unit == "char":
            step = "SELECT substr(rest, 1, 1), substr(rest, 2), n + 1 FROM tokens WHERE rest <> ''"
            tables = f"tokens (token, rest, n) AS (SELECT ' ', {text} || ' ', 0 UNION ALL {step})"
        else:
            tables = self._words(text)
        runs = self.runs(term)
        columns = ", ".join(f"{run} AS run{at}" for at, run in enumerate(runs))
        gram = self.switch(self.value("key"), ((at, f"run{at}") for at in range(len(runs))))
        feature = self.look_up(self.value("gram"), spelling.vocabulary(term))
        lengths = f"json_each('{[0] * len(runs)}')"
        steps = [
            tables,
            f"runs AS (SELECT {columns} FROM tokens)",
            f"grams AS (SELECT {gram} AS gram FROM runs CROSS JOIN {lengths}{self.fence})",
            f"features AS (SELECT {feature} AS f FROM grams{self.fence})",
            "counts AS (SELECT f, count(*) AS n FROM features WHERE f IS NOT NULL GROUP BY f)",
        ]
        chain = ",\n      ".join(steps)
        return self.let(
            f"(WITH RECURSIVE {chain} SELECT json_group_object(f || '', n) FROM counts)"
        )

    def _words(self, text: Value) -> str:
        """Cuts off a run of digits or letters or one character at a time, and joins up words."""
        rest = (
            f"CASE WHEN rest GLOB '[0-9]*' THEN ltrim(rest, '{digits}') WHEN rest GLOB '[a-z]*' "
            f"THEN ltrim(rest, '{ascii_lowercase}') ELSE substr(rest, 2) END"
        )
        step = f"SELECT rest, {rest}, n + 1 FROM cuts WHERE rest <> ''"
        piece = "substr(whole, 1, length(whole) - length(rest))"
        spelled = "CASE WHEN piece GLOB '[0-9][0-9][0-9][0-9][0-9]*' THEN '00000' ELSE piece END"
        within = f"piece GLOB {self.string(f'[{spelling.word_class()}]*')}"
        starts = "NOT (within AND coalesce(lag(within) OVER (ORDER BY n), 0))"
        return ",\n      ".join(
            [
                f"cuts (whole, rest, n) AS (SELECT '', {text}, 0 UNION ALL {step})",
                f"pieces AS (SELECT n, {piece} AS piece FROM cuts WHERE n{self.fence})",
                f"kinds AS (SELECT n, {spelled} AS piece, {within} AS within FROM pieces)",
                f"edges AS (SELECT n, piece, {starts} AS starts FROM kinds)",
                "words AS (SELECT piece, sum(starts) OVER (ORDER BY n) AS n FROM edges)",
                "tokens AS (SELECT group_concat(piece, '') AS token, n FROM words "
                "WHERE piece <> ' ' GROUP BY n)",
            ]
        )

    def sum_ngrams(self, counted: Value, summand: Callable[[Value, Value], Value]) -> Value:
        each = summand(self.value("CAST(key AS INTEGER)"), self.value("value")).code
        return self.value(f"(SELECT total({each}) FROM json_each({counted}))")
