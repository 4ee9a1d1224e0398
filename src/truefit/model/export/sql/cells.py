"""Reading cells in SQL as `predict` reads them, whether a column is typed or holds text.

SQLite has no regular expressions, so cells are taken apart by trimming.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from string import ascii_lowercase, digits

from truefit.model.export import calendar
from truefit.model.export.algebra import Value
from truefit.model.export.spelling import Labels
from truefit.model.export.sql.query import Query
from truefit.tables.columns import Column
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.values.cells import NO_VALUE, PADDING
from truefit.tables.values.dates import MONTHS
from truefit.tables.values.labels import FALSE, TRUE
from truefit.tables.values.numbers import LARGEST, missing_numbers

_BLANKS = PADDING.replace("\0", "")
_CURRENCIES = "$¢£¤¥฿₡₦₩₪₫€₱₲₴₵₸₹₺₼₽₾₿＄￡￥% "
_GROUP_MARKS = " '’_\xa0\u2009\u202f"
_WEEKDAYS = "mon", "tue", "wed", "thu", "fri", "sat", "sun"


class Reader(Query):
    @abstractmethod
    def text(self, cell: Value) -> Value:
        """Any cell as text, with dates in ISO form."""

    @abstractmethod
    def is_text(self, cell: Value) -> Value: ...

    @abstractmethod
    def plain(self, cell: Value, largest: float = LARGEST) -> Value:
        """A number, or text that plainly is one; else NULL."""

    @abstractmethod
    def respell(self, x: Value, folds: Mapping[str, str], compositions: Mapping[str, str]) -> Value:
        """With accents composed, and each character that is in `folds` replaced."""

    def lower(self, x: Value) -> Value:
        """At least for ASCII."""
        return self.value(f"lower({x})")

    def among(self, x: Value | str, words: Sequence[str]) -> Value:
        return Value(self, f"{x} IN ({self.strings(words)})", 3)

    def trim(self, x: Value | str, characters: str, side: str = "") -> Value:
        return self.value(f"{side}trim({x}, {self.string(characters)})")

    def read_number(self, name: str) -> Value:
        cell = self.cell(name)
        return self.fill(self.plain(cell, 1e150), self._refuse(name, "number", cell))

    def read_string(self, name: str, known: Sequence[str]) -> Value:
        text = self.keep(self.text(self.cell(name)))
        found = self.look_up(text, {level: at for at, level in enumerate(known)})
        absent = self._refuse(name, "category", text)
        return self.fill(found, self.where(self.is_missing(text), absent, len(known)))

    def read(self, column: Column) -> Value:
        cell = self.cell(column.name)
        quick = self.plain(cell)
        if column.kind in ("date", "time"):
            quick = self.real("NULL")
        elif column.style == ",":
            quick = self.value(f"CASE WHEN NOT {self.is_text(cell)} THEN {quick} END")
        value = self.otherwise(quick, self._word(cell), lambda word: self._parse(column, word))
        if column.kind in ("number", "boolean"):
            for mark in missing_numbers(column.missing):
                value = self.value(f"nullif({value}, {self.number(mark)})")
        return value

    def _word(self, cell: Value) -> Value:
        return self.lower(self.trim(self.text(cell), _BLANKS))

    def _parse(self, column: Column, word: Value) -> Value:
        parsers: dict[str, Callable[[Column, Value], Value]] = {
            "number": self._number,
            "boolean": self._flag,
            "date": self._date,
            "time": self._time,
        }
        forgiving = column.lenient or column.kind == "boolean"
        marks = [mark.lower() for mark in (*([] if forgiving else NO_VALUE), *column.missing)]
        if marks:
            word = self.let(f"CASE WHEN NOT {self.among(word, marks)} THEN {word} END")
        value = parsers[column.kind](column, word)
        if forgiving:
            return value
        refusal = self._refuse(column.name, column.kind, word)
        return self.fill(value, self.value(f"CASE WHEN {word} IS NOT NULL THEN {refusal} END"))

    def _refuse(self, name: str, kind: str, cell: Value) -> Value:
        start = self.string(f"truefit: column {name} needs a {kind}, and has ")
        return self.fail(f"{start} || coalesce({self.text(cell)}, 'NULL')")

    def _flag(self, column: Column, word: Value) -> Value:
        word = self.keep(self.trim(word, ".", "r"))
        yes, no = self.among(word, TRUE), self.among(word, FALSE)
        return self.real(f"CASE WHEN {yes} THEN 1 WHEN {no} THEN 0 END")

    def _number(self, column: Column, word: Value) -> Value:
        group = "." if column.style == "," else ","
        if unit := column.unit.lower():
            word = self.let(f"replace(replace(replace({word}, '²', '2'), '³', '3'), 'µ', 'μ')")
            start = f"length({word}) - {len(unit)}"
            ends = f"substr({word}, {start} + 1) = {self.string(unit)} AND {start} > 0"
            word = self.let(f"CASE WHEN {ends} THEN substr({word}, 1, {start}) ELSE {word} END")
        signed = self.keep(self.trim(word, _CURRENCIES + "\xa0\u202f"))
        negative = f"{self.among(f'substr({signed}, 1, 1)', '-−–(')} OR {signed} LIKE '%-'"
        body = self.keep(self.trim(signed, _CURRENCIES + "\xa0\u202f+-−–()"))
        after = self.keep(self.trim(body, digits + group + _GROUP_MARKS, "l"))
        whole = self._before(body, after)
        joined = str(whole)
        for separator in group + _GROUP_MARKS:
            joined = f"replace({joined}, {self.string(separator)}, '')"
        joined = str(self.let(joined))
        leading = f"length({whole}) - length({self.trim(whole, digits, 'l')})"
        trailing = f"length({whole}) - length({self.trim(whole, digits, 'r')})"
        grouped = f"{leading} BETWEEN 1 AND 3 AND {trailing} = 3 AND {whole} NOT LIKE '0%'"
        fits = f"({joined} = {whole} OR {grouped}) AND {after} NOT LIKE '%{group}%'"
        fraction = f"replace({after}, ',', '.')" if group == "." else after
        plain = self.let(f"CASE WHEN {fits} THEN {joined} || {fraction} END")
        return self.value(f"CASE WHEN {negative} THEN -1 ELSE 1 END") * self.plain(plain)

    def _before(self, x: Value, rest: Value) -> Value:
        return self.let(f"substr({x}, 1, length({x}) - length({rest}))")

    def _digits(self, x: Value, also: str = "") -> tuple[Value, Value]:
        """The digits with which a text starts, and the rest."""
        rest = self.keep(self.trim(x, digits + also, "l"))
        return self._before(x, rest), rest

    def _date(self, column: Column, word: Value) -> Value:
        after_name = self.trim(self.trim(word, ascii_lowercase, "l"), ", ", "l")
        weekday = self.among(f"substr({word}, 1, 3)", _WEEKDAYS)
        rest = self.let(f"CASE WHEN {weekday} THEN {after_name} ELSE {word} END")
        fields = []
        for last in (False, False, True):
            number, after = self._digits(rest)
            if last:
                fields.append(calendar.Field(self.keep(self.plain(number)), self._length(number)))
                rest = self.keep(self.trim(after, "日t, ", "l"))
                break
            tail = self.keep(self.trim(after, ascii_lowercase, "l"))  # a month, or "th"
            month = self.look_up(self._before(rest, tail), MONTHS)
            value = self.keep(self.fill(self.plain(number), self.real(month.code)))
            fields.append(calendar.Field(value, self._length(number)))
            rest = self.keep(self.trim(tail, "-/., 年月", "l"))
        clock = self._clock(self.let(f"coalesce(nullif({rest}, ''), '0:00')"))
        a, b, c = fields
        days = calendar.date_of(self, a, b, c, clock, column.style)
        number = self.keep(self.plain(word))
        return self.where(self.is_missing(number), days, calendar.date_of_number(self, number))

    def _length(self, x: Value) -> Value:
        return self.value(f"length({x})")

    def _time(self, column: Column, word: Value) -> Value:
        return calendar.seconds_of(self, self._clock(word)) / 3600

    def _clock(self, text: Value) -> calendar.Clock:
        hour, rest = self._digits(text)
        minute, rest = self._digits(self.keep(self.trim(rest, ":.", "l")))
        second, rest = self._digits(self.keep(self.trim(rest, ":.", "l")), ".,")
        half = self.switch(self.value(f"substr(ltrim({rest}), 1, 2)"), [("'am'", 0), ("'pm'", 12)])
        zone = self.let(f"replace({self.trim(rest, ' apmzutcg', 'l')}, ':', '')")
        hhmm = self.keep(self.plain(self.let(f"substr(substr({zone}, 2) || '0000', 1, 4)")))
        sign = self.switch(
            self.value(f"substr({zone}, 1, 1)"), [("'-'", -1), ("'+'", 1), ("''", 0)]
        )
        return calendar.Clock(
            self.keep(self.plain(hour)),
            self.keep(self.plain(self.let(f"CASE WHEN length({minute}) = 2 THEN {minute} END"))),
            self.keep(self.plain(self.let(f"'0' || replace({second}, ',', '.')"))),
            half,
            sign * (hhmm - 40 * self.floor(hhmm / 100)),
        )

    def read_label(self, column: Column, term: Levels) -> Value:
        labels = Labels(term, column.missing)
        label = self.keep(self.trim(self.text(self.cell(column.name)), _BLANKS))

        def loosely(label: Value) -> Value:
            key = self.keep(self.squeeze(self.respell(label, labels.folds, labels.compositions)))
            if labels.numbered:
                key = self._whole_number(key)
            key = self.let(f"CASE WHEN {key} LIKE '%.' THEN {key} ELSE {key} || '.' END")
            present = Value(self, f"NOT {self.among(self.lower(label), labels.absent)}", 3)
            found = self.fill(self.look_up(key, labels.loose), labels.if_unknown)
            return self.where(present, found, labels.if_absent)

        return self.otherwise(self.look_up(label, labels.exact), label, loosely)

    def squeeze(self, x: Value) -> Value:
        """With one blank between words, and none around them."""
        return self.value(f"trim(regexp_replace({x}, ' +', ' ', 'g'))")

    def _whole_number(self, key: Value) -> Value:
        """+07.0 as 7, and any other key as it is."""
        number, rest = self._digits(self.keep(self.trim(key, "+-", "l")))
        zeros = self.among(f"replace({rest}, ',', '.')", ("", ".", ".0", ".00"))
        whole = f"{number} <> '' AND {zeros}"
        sign = f"CASE WHEN {key} LIKE '-%' THEN '-' ELSE '' END"
        bare = f"coalesce(nullif(ltrim({number}, '0'), ''), '0')"
        return self.let(f"CASE WHEN {whole} THEN {sign} || {bare} ELSE {key} END")

    def runs(self, term: Ngrams) -> list[str]:
        """The n-gram of each length that starts at a row of (token, n); NULL past the end."""
        splitter = term.splitter
        joint = " || ' ' || " if splitter.unit == "word" else " || "
        later = [f"lead(token, {step}) OVER (ORDER BY n)" for step in range(1, splitter.longest)]
        return [
            joint.join(["token", *later[:n]])
            for n in range(splitter.shortest - 1, splitter.longest)
        ]
