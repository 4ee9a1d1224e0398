"""Strings in ONNX, by way of ONNX Runtime's `Tokenizer`: no standard operator cuts a string up."""

import re
from collections.abc import Mapping

from onnx import TensorProto, helper

from truefit.model.export.algebra import Value
from truefit.model.export.onnx.graph import INT64, STRING, Graph
from truefit.tables.values.cells import PADDING

_NONE = "\uffff"  # not a character, so it is in no text
_SOLID = "[^" + "".join(f"\\x{{{ord(blank):x}}}" for blank in PADDING) + "]"
_ACCENTS = r"[\p{M}\x{1160}-\x{11ff}\x{ff9e}\x{ff9f}]*"


class Strings(Graph):
    """Strings come as a vector, and their pieces as rows × pieces, padded with ""."""

    def pieces(self, x: Value, pattern: str, least: int = 1) -> Value:
        """The matches of a pattern, in `least` columns or more."""
        # One more string spares the operator an empty batch, and sets the width.
        x = self.node("Concat", x, self.node("Unsqueeze", _NONE * least, [0]), axis=0)
        found = self.node(
            "Tokenizer", x, tokenexp=f"(?s){_NONE}|{pattern}", mark=0, mincharnum=1, pad_value=""
        )
        return self.node("Slice", found, [0], [-1], [0])

    def piece(self, pieces: Value, at: int = 0) -> Value:
        return self.flat(self.node("Slice", pieces, [at], [at + 1], [1]))

    def matches(self, x: Value, pattern: str) -> Value:
        return self.node("RegexFullMatch", x, pattern=f"(?s){pattern}")

    def is_among(self, x: Value, words: list[str]) -> Value:
        """In any case."""
        return self.matches(x, "(?i)" + "|".join(map(re.escape, words)))

    def plus(self, left: Value | str, right: Value | str) -> Value:
        return self.node("StringConcat", left, right)

    def look_up(self, key: Value, positions: Mapping[str, int], default: int = -1) -> Value:
        positions = positions or {_NONE: default}
        keys, values = list(positions), list(positions.values())
        found = self.node(
            "LabelEncoder", key, keys_strings=keys, values_int64s=values, default_int64=default
        )
        return self.cast(found)

    def trimmed(self, x: Value) -> Value:
        return self.piece(self.pieces(x, f"{_SOLID}(.*{_SOLID})?"))

    def joined(self, pieces: Value) -> Value:
        """Each row's pieces as one string. Each turn of a loop joins neighbours."""
        turn, going, wide, odd, even, narrow, still = (self.fresh().code for _ in range(7))
        numbers = {name: self.fresh().code for name in ("zero", "one", "two", "end")}
        zero, one, two, end = numbers.values()
        body = helper.make_graph(
            [
                *(
                    helper.make_node("Constant", [], [name], value_ints=[number])
                    for name, number in zip(numbers.values(), (0, 1, 2, 2**62), strict=True)
                ),
                helper.make_node("Slice", [wide, zero, end, one, two], [even]),
                helper.make_node("Slice", [wide, one, end, one, two], [odd]),
                helper.make_node("StringConcat", [even, odd], [narrow]),
                helper.make_node("Identity", [going], [still]),
            ],
            "join",
            [
                helper.make_tensor_value_info(turn, INT64, []),
                helper.make_tensor_value_info(going, TensorProto.BOOL, []),
                helper.make_tensor_value_info(wide, STRING, [None, None]),
            ],
            [
                helper.make_tensor_value_info(still, TensorProto.BOOL, []),
                helper.make_tensor_value_info(narrow, STRING, [None, None]),
            ],
        )
        width = self.cast(self.node("Shape", pieces, start=1))
        turns = self.floor(self.call("ln", width - 0.5) / 0.6931471805599453) + 1
        padded = self.shifted(pieces, 0, self.binary("^", 2, turns) - width)
        turns = self.cast(self.node("Squeeze", turns), INT64)
        return self.flat(self.node("Loop", turns, True, padded, body=body))

    def shifted(self, pieces: Value, drop: int, add: Value | list[int]) -> Value:
        """Without the first `drop` columns, and with `add` empty ones at the end."""
        count = self.cast(self.tensor(add), INT64)
        shape = self.node("Concat", self.node("Shape", pieces, end=1), count, axis=0)
        longer = self.node("Concat", pieces, self.node("Expand", "", shape), axis=1)
        return self.node("Slice", longer, [drop], [2**62], [1])

    def replaced(self, x: Value, pattern: str, others: str, new: str) -> Value:
        """`others` matches whatever lies between the matches of `pattern`."""
        pieces = self.pieces(x, f"{pattern}|{others}")
        return self.joined(self.where(self.matches(pieces, pattern), new, pieces))

    def squeezed(self, x: Value) -> Value:
        """With one blank between words, and none around them."""
        return self.replaced(self.piece(self.pieces(x, "[^ ](.*[^ ])?")), " +", "[^ ]+", " ")

    def respelled(
        self, x: Value, folds: Mapping[str, str], compositions: Mapping[str, str]
    ) -> Value:
        """With accents composed, and each character that is in `folds` replaced."""
        composed = {parts: folds.get(whole, whole) for parts, whole in compositions.items()}
        x = self._translated(x, "." + _ACCENTS, composed) if composed else x
        x = self._translated(x, "[a-z0-9 ]+|.", folds)
        uncased = {parts: c for parts, c in compositions.items() if c.lower() == c.upper()}
        return self._translated(x, "." + _ACCENTS, uncased) if uncased else x

    def _translated(self, x: Value, pattern: str, table: Mapping[str, str]) -> Value:
        pieces, table = self.pieces(x, pattern), table or {_NONE: _NONE}
        old, new = list(table), list(table.values())
        found = self.node(
            "LabelEncoder", pieces, keys_strings=old, values_strings=new, default_string=_NONE
        )
        return self.joined(self.where(self.node("Equal", found, _NONE), pieces, found))
