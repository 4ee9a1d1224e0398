"""PostgreSQL. A cell of any type is read through its text, and no cast is left to fail."""

import json
import re
from collections.abc import Callable, Mapping

import numpy as np

from truefit.errors import InputError
from truefit.model.export import spelling
from truefit.model.export.algebra import Value
from truefit.model.export.sql.cells import Reader
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.values.numbers import LARGEST

_NAME_BYTES = 63
_MANTISSA = "^[-+]?([0-9]{1,150}[.]?[0-9]{0,99}|[.][0-9]{1,99})"


class PostgreSQL(Reader):
    title = "PostgreSQL"
    fence = " OFFSET 0"
    most_columns = 1664
    double = "float8"

    def compared(self, name: str) -> str:
        return name.encode()[:_NAME_BYTES].decode(errors="ignore")

    def quote(self, text: str) -> str:
        """With a backslash, in the form that does not depend on `standard_conforming_strings`."""
        quoted = super().quote(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def string(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"PostgreSQL's text cannot hold the NUL character in {text[:60]!r}.")
        if re.search("[\1-\x1f\x7f-\x9f]", text):
            escape = re.compile("[\1-\x1f\x7f-\x9f\\\\']")
            return "E'" + escape.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "'"
        return self.quote(text)

    def pick(self, table: np.ndarray, index: Value) -> Value:
        return self.value(f"('{{{self.numbers(table)}}}'::float8[])[{index}::int + 1]")

    def rank(self, x: Value, edges: np.ndarray, below: int = 0) -> Value:
        return self.value(f"width_bucket({x}, '{{{self.numbers(edges)}}}'::float8[])")

    def sum_over(self, count: int, summand: Callable[[Value], Value]) -> Value:
        each = summand(self.value("i")).code
        return self.value(f"(SELECT sum({each}) FROM generate_series(0, {count - 1}) AS i)")

    def look_up(self, key: Value, positions: Mapping[str, int]) -> Value:
        return self.value(f"({self._entry(positions, key)})::int")

    def _entry(self, table: Mapping[str, int | str], key: Value | str) -> str:
        held = {k: entry for k, entry in table.items() if "\0" not in k}  # no cell has a NUL
        return f"{self.string(json.dumps(held, ensure_ascii=False))}::jsonb ->> {key}"

    def fail(self, message: str) -> Value:
        return self.real(message)

    def text(self, cell: Value) -> Value:
        """JSON's dates do not depend on `DateStyle`."""
        as_json = f"to_json({cell}) #>> '{{}}'"
        dated = f"pg_typeof({cell}) IN ('date', 'timestamp', 'timestamptz')"
        return self.value(f'(CASE WHEN {dated} THEN {as_json} ELSE {cell}::text END COLLATE "C")')

    def is_text(self, cell: Value) -> Value:
        return Value(self, f"jsonb_typeof(to_jsonb({cell})) = 'string'", 3)

    def plain(self, cell: Value, largest: float = LARGEST) -> Value:
        text, number = f'{cell}::text COLLATE "C"', f"{cell}::text::float8"
        usable = f"CASE WHEN abs({number}) <= {largest} THEN {number} END"
        return self.value(
            f"CASE WHEN {text} ~ '{_MANTISSA}([eE][-+]?0*[0-9]{{1,2}})?$' THEN {usable} "
            f"WHEN {text} ~ '{_MANTISSA}[eE]-[0-9]+$|^false$' THEN 0 "
            f"WHEN {text} = 'true' THEN 1 END"
        )

    def respell(self, x: Value, folds: Mapping[str, str], compositions: Mapping[str, str]) -> Value:
        x = self.keep(x)
        characters = f"unnest(string_to_array(normalize({x}), NULL)) WITH ORDINALITY AS u (c, n)"
        joined = f"string_agg(coalesce({self._entry(folds, 'c')}, c), '' ORDER BY n)"
        folded = f"(SELECT normalize({joined}) FROM {characters})"
        return self.value(f"CASE WHEN {x} ~ '^[ -~]*$' THEN lower({x}) ELSE {folded} END")

    def count_ngrams(self, term: Ngrams) -> Value:
        text = self.fill(self.text(self.cell(term.source.column)), self.value("''"))
        text = self.keep(self.respell(text, *spelling.text_folds(term)))
        if term.splitter.unit == "char":
            tokens = f"unnest(string_to_array(' ' || {self.squeeze(text)} || ' ', NULL))"
            token = "token"
        else:
            pattern = self.string(f"[{spelling.word_class()}]+|[^ ]")
            text = self.value(f"regexp_replace({text}, '[0-9]{{5,}}', '00000', 'g')")
            tokens, token = f"regexp_matches({text}, {pattern}, 'g')", "token[1]"
        tokens = f"(SELECT {token} AS token, n FROM {tokens} WITH ORDINALITY AS u (token, n)) AS u"
        feature = self.look_up(self.value("gram"), spelling.vocabulary(term))
        grams = f"SELECT unnest(ARRAY[{', '.join(self.runs(term))}]) AS gram FROM {tokens}"
        counts = f"SELECT {feature} AS f, count(*) AS n FROM ({grams}) AS g GROUP BY 1"
        return self.let(
            f"ARRAY(SELECT point(f, n) FROM ({counts} OFFSET 0) AS c WHERE f IS NOT NULL)"
        )

    def sum_ngrams(self, counted: Value, summand: Callable[[Value, Value], Value]) -> Value:
        each = summand(self.value("(entry[0])"), self.value("entry[1]")).code
        return self.value(f"(SELECT coalesce(sum({each}), 0) FROM unnest({counted}) AS entry)")
