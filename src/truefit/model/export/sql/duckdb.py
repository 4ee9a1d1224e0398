"""DuckDB. It turns subqueries into joins, which lose the order of rows, so loops run over lists."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from truefit.model.export import spelling
from truefit.model.export.algebra import Value
from truefit.model.export.sql.cells import Reader
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.values.numbers import LARGEST


class DuckDB(Reader):
    title = "DuckDB"

    def source(self, name: str) -> str:
        if name not in self.positions or not re.fullmatch(r"column_\d+", name):
            return super().source(name)
        # `read_csv` counts the columns of a file with no header from 0.
        return f"COLUMNS('^({name}|column0*{self.positions[name]})$')"

    def controls(self, run: str) -> str:
        return f"decode(unhex('{run.encode().hex()}'))"

    def number(self, x: float) -> str:
        spelled = super().number(x)
        return spelled + "e0" * ("." in spelled and "e" not in spelled)  # or it would be a DECIMAL

    def pick(self, table: np.ndarray, index: Value) -> Value:
        return self.value(f"('[{self.numbers(table)}]'::DOUBLE[])[{index}::INTEGER + 1]")

    def sum_over(self, count: int, summand: Callable[[Value], Value]) -> Value:
        return self.value(f"list_sum([{summand(self.value('i')).code} FOR i IN range({count})])")

    def fail(self, message: str) -> Value:
        return self.real(f"error({message})")

    def otherwise(self, quick: Value, x: Value, slow: Callable[[Value], Value]) -> Value:
        """Stages may be of any width, and pass over NULL quickly."""
        quick = self.keep(quick)
        return self.fill(quick, slow(self.keep(self.where(self.is_missing(quick), x))))

    def text(self, cell: Value) -> Value:
        return self.value(f"{cell}::VARCHAR")

    def among(self, x: Value | str, words: Sequence[str]) -> Value:
        listed = self.string("␟".join(["", *words, ""]))  # IN would become a join
        return self.value(f"contains({listed}, '␟' || {x} || '␟')")

    def is_text(self, cell: Value) -> Value:
        return self.value(f"regexp_matches(typeof({cell}), '^(VARCHAR|ENUM)')")

    def plain(self, cell: Value, largest: float = LARGEST) -> Value:
        number = f"TRY_CAST({cell} AS DOUBLE)"
        return self.value(f"CASE WHEN abs({number}) <= {largest} THEN {number} END")

    def respell(self, x: Value, folds: Mapping[str, str], compositions: Mapping[str, str]) -> Value:
        x = self.keep(x)
        old, new = self.string("".join(folds)), self.string("␟".join(folds.values()))
        found = f"string_split({new}, '␟')[nullif(strpos({old}, c), 0)]"
        folded = f"[coalesce({found}, c) FOR c IN string_split(nfc_normalize({x}), '')]"
        simple = f"regexp_full_match({x}, '[ -~]*')"
        joined = f"nfc_normalize(array_to_string({folded}, ''))"
        return self.value(f"CASE WHEN {simple} THEN lower({x}) WHEN {x} <> '' THEN {joined} END")

    def count_ngrams(self, term: Ngrams) -> Value:
        text = self.fill(self.text(self.cell(term.source.column)), self.value("''"))
        text = self.keep(self.respell(text, *spelling.text_folds(term)))
        splitter, joint = term.splitter, ""
        if splitter.unit == "char":
            tokens = self.let(f"string_split(' ' || {self.squeeze(text)} || ' ', '')")
        else:
            pattern, joint = self.string(f"[{spelling.word_class()}]+|[^ ]"), " "
            text = self.value(f"regexp_replace({text}, '[0-9]{{5,}}', '00000', 'g')")
            tokens = self.let(f"regexp_extract_all({text}, {pattern})")
        runs = []
        for length in range(splitter.shortest, splitter.longest + 1):
            # Lists are zipped, because each use of a list within a loop over it would copy it.
            shifted = ", ".join(f"{tokens}[{start + 1}:]" for start in range(length))
            gram = f" || '{joint}' || ".join(f"run[{start + 1}]" for start in range(length))
            runs.append(f"[{gram} FOR run IN list_zip({shifted}, TRUE)]")
        grams = self.let(" || ".join(runs))
        feature = self.look_up(self.value("gram"), spelling.vocabulary(term))
        return self.let(f"map_entries(list_histogram([{feature} FOR gram IN {grams}]))")

    def sum_ngrams(self, counted: Value, summand: Callable[[Value, Value], Value]) -> Value:
        each = summand(self.value("entry['key']"), self.value("entry['value']"))
        return self.value(f"coalesce(list_sum([{each.code} FOR entry IN {counted}]), 0)")
