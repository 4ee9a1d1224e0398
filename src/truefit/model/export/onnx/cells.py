"""Reading a row's cells in ONNX as `predict` reads them. Each column is one input."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from string import ascii_uppercase

import numpy as np

from truefit.model.export import calendar, spelling
from truefit.model.export.algebra import Slot, Value
from truefit.model.export.onnx.graph import DOUBLE, INT64, STRING
from truefit.model.export.onnx.strings import Strings
from truefit.model.export.plan import Plan
from truefit.tables.columns import Column
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.values.cells import NO_VALUE
from truefit.tables.values.dates import CLOCK, DATE, MONTHS
from truefit.tables.values.labels import FALSE, TRUE, WHOLE
from truefit.tables.values.numbers import LARGEST, missing_numbers

Counted = tuple[Value, Value, Value]  # the row, feature and count of each n-gram in a batch
_SMALL = {letter: letter.lower() for letter in ascii_uppercase} | dict.fromkeys("\xa0\u202f", " ")
_NUMBER = r"\d{1,20}(\.\d{0,20})?"
_ZONE = r"[-+]\d\d:?(\d\d)?"


class Reader(Strings):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._matrix = None
        if not plan.columns and not any(isinstance(term, Levels) for term in plan.terms):
            self._matrix = self.input("X", DOUBLE, len(plan.terms))
            return
        # Columns without weight are inputs too, so that the inputs do not depend on the fit.
        for column in plan.columns.values():
            words = column.kind not in ("number", "boolean") or column.style == "words"
            self.input(column.name, STRING if words else DOUBLE)
        for term in () if plan.columns else plan.terms:
            words = any(isinstance(level, str) for level in getattr(term, "levels", ()))
            self.input(term.source.column, STRING if words else DOUBLE)

    def _finite(self, x: Value, name: str) -> Value:
        wrong = self.node("Not", self.call("abs", x) < np.inf)
        return self.refusing(wrong, x, f"{name} has a missing or infinite value")

    @cached_property
    def _matrix_columns(self) -> dict[str, Value]:
        assert self._matrix is not None
        columns = self.split(self._finite(self._matrix, "X"), len(self.plan.terms))
        return {term.source.column: x for term, x in zip(self.plan.terms, columns, strict=True)}

    def read_number(self, name: str) -> Value:
        if self._matrix is not None:
            return self._matrix_columns[name]
        return self._finite(self.column(self.input(name, DOUBLE)), f"column {name}")

    def weigh(self, slots: Sequence[Slot], intercept: np.ndarray) -> list[Value]:
        if self._matrix is not None:  # it need not be taken apart
            slots = [Slot(self._finite(self._matrix, "X"), None, self.plan.coef)]
        return super().weigh(slots, intercept)

    def read_string(self, name: str, known: Sequence[str]) -> Value:
        positions = {level: at for at, level in enumerate(known)}
        return self.column(self.look_up(self.input(name, STRING), positions, len(known)))

    def _by_distinct(self, name: str, read: Callable[[Value], Value]) -> Value:
        """read(cells without padding), computed once for each distinct cell."""
        cells = self.node("Concat", self.input(name, STRING), np.array([""], object), axis=0)
        distinct, _, places = self.several("Unique", 3, cells, sorted=0)
        places = self.node("Slice", places, [0], [-1])
        return self.column(self.node("Gather", read(self.trimmed(distinct)), places))

    def read(self, column: Column) -> Value:
        if column.kind not in ("number", "boolean") or column.style == "words":
            return self._by_distinct(column.name, lambda cells: self._parse(column, cells))
        x = self.column(self.input(column.name, DOUBLE))
        for mark in missing_numbers(column.missing):
            x = self.where(x.equals(mark), np.nan, x)
        beyond = self.call("abs", x) > LARGEST
        return self._checked(column, beyond, self.where(beyond, np.nan, x))

    def _checked(self, column: Column, wrong: Value, x: Value) -> Value:
        if column.lenient or column.kind == "boolean":
            return x
        return self.refusing(wrong, x, f"column {column.name} has a cell that is no {column.kind}")

    def _parse(self, column: Column, cells: Value) -> Value:
        absent = self.is_among(cells, [*NO_VALUE, *column.missing])
        text = self.respelled(cells, _SMALL, {})
        if column.kind == "boolean":
            flags = dict.fromkeys(TRUE, 1) | dict.fromkeys(FALSE, 0)
            flag = self.look_up(text, flags | {f"{word}.": x for word, x in flags.items()})
            x = self.where(flag < 0, self._number(text), flag)
        elif column.kind == "time":
            seconds = calendar.seconds_of(self, self._clock(text, self.pieces(text, r"\d+", 4), 0))
            x = self.where(self.matches(text, _unnamed(CLOCK)), seconds / 3600)
        else:
            x = self._date(text, column.style)
        wrong = self.is_missing(x) & self.node("Not", absent)
        return self._checked(column, wrong, self.where(absent, np.nan, x))

    def _number(self, text: Value) -> Value:
        return self.cast(self.where(self.matches(text, _NUMBER), text, "NaN"))

    def _date(self, text: Value, order: str | None) -> Value:
        pieces = self.pieces(text, r"\d+|" + "|".join(MONTHS), 7)
        fields = []
        for at in range(3):
            field = self.piece(pieces, at)
            month = self.look_up(field, MONTHS)
            digits = [self.cast(self.matches(field, rf"\d{{{n},}}")) for n in range(1, 5)]
            number = self.where(month > 0, month, self._number(field))
            fields.append(calendar.Field(number, self.total(digits)))
        a, b, c = fields
        days = calendar.date_of(self, a, b, c, self._clock(text, pieces, 3), order)
        counted = calendar.date_of_number(self, self._number(text))
        written = self.where(self.matches(text, _unnamed(DATE)), days)
        return self.where(self.matches(text, _NUMBER), counted, written)

    def _clock(self, text: Value, pieces: Value, first: int) -> calendar.Clock:
        """The numbers of the clock are among the `pieces` of the text, from the `first`."""
        hour, minute, second, fraction = (self.piece(pieces, first + at) for at in range(4))
        start = r"(.*[t ])?\d\d?[:.]\d\d" if first == 0 else r".*[\d日](t|,? +)\d\d?[:.]\d\d"

        def given(pattern: str, x: Value) -> Value:
            return self.where(self.matches(text, start + pattern), x, 0)

        seconds = given(r"[:.]\d\d.*", self._number(second))
        seconds += given(r"[:.]\d\d[.,]\d.*", self._number(self.plus("0.", fraction)))
        zone = self.pieces(self.piece(self.pieces(text, _ZONE + "$")), r"\d\d", 2)
        hours, minutes = (self.fill(self._number(self.piece(zone, at)), 0) for at in range(2))
        offset = 60 * hours + minutes
        offset = given(r".*\+.*", offset) - given(".*-.*", offset)
        half = self.where(
            self.matches(text, ".*pm.*"), 12, self.where(self.matches(text, ".*am.*"), 0)
        )
        return calendar.Clock(
            self.fill(self._number(hour), 0),
            self.fill(self._number(minute), 0),
            seconds,
            half,
            offset,
        )

    def read_label(self, column: Column, term: Levels) -> Value:
        labels = spelling.Labels(term, column.missing)

        def code(label: Value) -> Value:
            key = self.squeezed(self.respelled(label, labels.folds, labels.compositions))
            if labels.numbered:
                digits = self.piece(self.pieces(key, r"[1-9]\d*"))
                digits = self.where(self.node("Equal", digits, ""), "0", digits)
                signed = self.where(self.matches(key, r"\+?-.*"), self.plus("-", digits), digits)
                key = self.where(self.matches(key, WHOLE.pattern), signed, key)
            key = self.where(self.matches(key, r".*\."), key, self.plus(key, "."))
            exact, loose = (
                self.look_up(label, labels.exact),
                self.look_up(key, labels.loose, labels.if_unknown),
            )
            found = self.where(exact < 0, loose, exact)
            return self.where(self.is_among(label, labels.absent), labels.if_absent, found)

        return self._by_distinct(column.name, code)

    def count_ngrams(self, term: Ngrams) -> Counted:
        splitter = term.splitter
        text = self.respelled(self.input(term.source.column, STRING), *spelling.text_folds(term))
        if splitter.unit == "char":
            tokens = self.pieces(self.plus(self.plus(" ", self.squeezed(text)), " "), ".")
        else:
            text = self.replaced(text, "[0-9]{5,}", "[0-9]{1,4}|[^0-9]+", "00000")
            tokens = self.pieces(text, f"[{spelling.word_class()}]+|[^ ]")
        grams, runs = tokens, [tokens]
        for step in range(1, splitter.longest):
            later = self.shifted(tokens, step, [step])
            longer = self.plus(self.plus(grams, " ") if splitter.unit == "word" else grams, later)
            runs.append(grams := self.where(self.node("Equal", later, ""), "", longer))
        features = self.look_up(
            self.node("Concat", *runs[splitter.shortest - 1 :], axis=1), spelling.vocabulary(term)
        )
        rows = self.node("CumSum", self.zeros(1) + 1, np.array(0), exclusive=1)
        known = self.node(
            "Compress", self.flat(rows * term.width + features), self.flat(features >= 0)
        )
        keys, _, _, counts = self.several("Unique", 4, self.cast(known, INT64))
        row = self.floor(self.cast(keys) / term.width)
        return self.cast(row, INT64), self.cast(keys) - row * term.width, self.cast(counts)

    def sum_ngrams(self, counted: Counted, summand: Callable[[Value, Value], Value]) -> Value:
        row, feature, count = counted
        return self.column(
            self.node(
                "ScatterElements", self.zeros(), row, summand(feature, count), reduction="add"
            )
        )


def _unnamed(pattern: str) -> str:
    return re.sub(r"\?<\w+>", "?:", pattern)
