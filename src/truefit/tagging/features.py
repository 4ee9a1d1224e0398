"""From tokens to numbered features, by templates or from the user's own dicts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen
from truefit.errors import InputError
from truefit.kernels import hashing
from truefit.kernels.hashing import View
from truefit.kernels.layouts import CodeRows, SparseRows
from truefit.tagging.sentences import Sentences

_PART = re.compile(
    r"\s*(?:(text|lower|shape)|(prefix|suffix)([1-9]\d{0,3}))"
    r"\[\s*([+-]?\d{1,6})\s*(?:,\s*(\d{1,6})\s*)?\]\s*"
)
_WORD_TEMPLATES = (
    "bias",
    "text[0]",
    *(f"lower[{offset}]" for offset in range(-2, 3)),
    "lower[-1] lower[0]",
    "lower[0] lower[1]",
    "prefix3[0]",
    *(f"suffix{length}[0]" for length in (2, 3, 4)),
    "shape[0]",
    "shape[-1] shape[0] shape[1]",
)
# With further columns, such as parts of speech, these add nothing.
_WORD_ONLY = ("lower[-1] lower[1]", "prefix1[0]", "suffix1[0]", "suffix3[-1]", "suffix3[1]")


def default_templates(columns: int = 1) -> list[str]:
    """The templates that a tagger uses for tokens of that many columns, the word first."""
    templates = [*_WORD_TEMPLATES, *(_WORD_ONLY if columns == 1 else ())]
    for column in range(1, columns):
        templates += [
            " ".join(f"text[{offset},{column}]" for offset in range(first, first + size))
            for size in (1, 2, 3)
            for first in range(-2, 4 - size)
        ]
        templates += [f"lower[0] text[{offset},{column}]" for offset in (-1, 0, 1)]
        templates += [f"lower[{offset}] text[0,{column}]" for offset in (-1, 1)]
    return templates


class Vocabulary(NamedTuple):
    """The keys of a model's features, and the table that finds them."""

    keys: Array
    table: Array

    @classmethod
    def of(cls, keys: Array) -> "Vocabulary":
        return cls(*hashing.number_keys(keys, np.empty(len(keys), np.int32)))


class Templates:
    """Each template joins views of nearby tokens, and gives each token one feature."""

    def __init__(self, templates: Sequence[str], columns: int) -> None:
        views: dict[tuple[int, int, int], int] = defaultdict(count().__next__)
        parts = [
            (at, views[view], offset)
            for at, template in enumerate(templates)
            for view, offset in _parse(template, columns)
        ]
        self.views = np.array(list(views), np.intp).reshape(-1, 3)
        self.parts = np.array(parts, np.intp).reshape(-1, 3)
        self.count, self.columns = len(templates), columns
        self._no_offsets = frozen(np.zeros(self.count, np.int32))

    def learn(self, sentences: Sentences) -> tuple[CodeRows, Array, Array | None]:
        """The rows of features, each feature's key, and what its values were divided by."""
        hashes = self._hashes(sentences)
        codes = np.empty((len(sentences.items), self.count), np.int32)

        def number(at: int) -> Array:
            keys = hashing.template_keys(hashes, sentences.bounds, self.parts, at, at + 1)
            return hashing.number_keys(keys[0], codes[:, at])[0]

        keys = threads.parallel(number, range(self.count))
        offsets = np.cumsum([0, *map(len, keys[:-1])], dtype=np.int32)
        return CodeRows(frozen(codes), frozen(offsets)), np.concatenate(keys), None

    def find(self, sentences: Sentences, vocabulary: Vocabulary) -> CodeRows:
        hashes = self._hashes(sentences)
        keys = hashing.template_keys(hashes, sentences.bounds, self.parts, 0, self.count)
        return CodeRows(frozen(hashing.find_keys(keys, *vocabulary)), self._no_offsets)

    def _hashes(self, sentences: Sentences) -> Array:
        return _hash_cells(*sentences.cells(self.columns), self.columns, self.views)


class Dicts:
    """A string value is a feature of its own, and a number is the value of its key's feature."""

    def learn(self, sentences: Sentences) -> tuple[SparseRows, Array, Array | None]:
        starts, pairs, keys, values = self._read(sentences)
        keys, features = np.unique(keys, return_inverse=True)
        # Each feature's largest size becomes one, so that its units do not matter.
        scales = np.zeros(len(keys))
        np.maximum.at(scales, features, np.abs(values))
        scales[scales < 1e-30] = 1
        return _sparse_rows(starts, features, values / scales[features], pairs), keys, scales

    def find(self, sentences: Sentences, vocabulary: Vocabulary) -> SparseRows:
        starts, pairs, keys, values = self._read(sentences)
        features = hashing.find_keys(keys[None], *vocabulary)[:, 0]
        return _sparse_rows(starts, np.maximum(features, 0), values * (features >= 0), pairs)

    def _read(self, sentences: Sentences) -> tuple[Array, Array, Array, Array]:
        """Each token's run of pairs, as positions among the distinct pairs; their keys; values."""
        try:
            starts, pairs, distinct = _number_pairs(list(map(dict.items, sentences.items)))
            named = [_feature(*pair) for pair in distinct]
        except TypeError:  # something is nested, or wrong
            flat = [_flat_token(sentences, at) for at in range(len(sentences.items))]
            starts, pairs, distinct = _number_pairs(flat)
            named = [_feature(*pair) for pair in distinct]
        names = [name for name, _ in named]
        keys = _hash_cells(names, "".join(names), 1, np.zeros((1, 3), np.intp))[0]
        return starts, pairs, keys, np.array([value for _, value in named], np.float64)


def _number_pairs(tokens: list[Any]) -> tuple[Array, Array, list[Any]]:
    starts = np.cumsum([0, *map(len, tokens)], dtype=np.uint64)
    place: dict[Any, int] = defaultdict(count().__next__)
    pairs = map(place.__getitem__, chain.from_iterable(tokens))
    return starts, np.fromiter(pairs, np.int32, int(starts[-1])), list(place)


def _feature(name: Any, value: Any) -> tuple[str, float]:
    if isinstance(value, str):
        return f"{name}\0{value}", 1.0
    if value is None:
        return str(name), 0.0
    if isinstance(value, int | float | Real | np.bool_) and abs(float(value)) <= 1e30:
        return str(name), float(value)
    raise TypeError(f"{name!r} is {value!r:.60}")


def _flat_token(sentences: Sentences, at: int) -> list[tuple[Any, Any]]:
    token = sentences.items[at]
    if not isinstance(token, Mapping):
        raise InputError(
            f"Each token must be a feature dict, but {sentences.where(at)} is {token!r:.60}."
        )
    try:
        return list(_flat_pairs(token, ""))
    except TypeError as error:
        raise InputError(
            f"In {sentences.where(at)}, {error}. A feature's value must be a string, a number "
            "within ±1e30, a list of strings or a dict."
        ) from None


def _flat_pairs(token: Mapping[Any, Any], prefix: str) -> Iterator[tuple[Any, Any]]:
    for name, value in token.items():
        if isinstance(value, Mapping):
            yield from _flat_pairs(value, f"{prefix}{name}:")
        elif isinstance(value, list | tuple | set) and all(isinstance(v, str) for v in value):
            yield from ((f"{prefix}{name}", item) for item in sorted(value))
        else:
            _feature(name, value)
            yield f"{prefix}{name}", value


def _sparse_rows(starts: Array, features: Array, values: Array, pairs: Array) -> SparseRows:
    parts = starts, features.astype(np.uint32)[pairs], values.astype(np.float32)[pairs]
    return SparseRows(*map(frozen, parts))


def _parse(template: Any, columns: int) -> Iterator[tuple[tuple[int, int, int], int]]:
    """The view (its kind, length and column) and the offset of each part."""
    if not isinstance(template, str) or (template != "bias" and _PART.sub("", template or "?")):
        raise InputError(
            f"templates: cannot read {template!r:.60}. A template is 'bias', or parts such as "
            "'lower[-1] text[0,1]', each one of text, lower, shape, prefixN or suffixN with an "
            "[offset] or an [offset,column]."
        )
    for whole, affix, length, offset, column in _PART.findall(template):
        if int(column or 0) >= columns:
            raise InputError(
                f"templates: {template!r} reads column {column}, but the tokens' last column is "
                f"{columns - 1}."
            )
        yield (
            (View[(whole or affix).upper()].value, int(length or 0), int(column or 0)),
            int(offset),
        )


def _hash_cells(cells: list[str], text: str, columns: int, views: Array) -> Array:
    characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    lengths = np.fromiter(map(len, cells), np.intp, len(cells))
    return hashing.hash_views(characters, lengths, columns, views, _character_forms())


@cache
def _character_forms() -> Array:
    """Each character's lower case, and its shape: X, x, d, o (a letter with no case) or itself."""
    codes = np.arange(0x10000, dtype=np.uint32)
    characters = codes.view("U1")
    upper = np.strings.isupper(characters)
    lower = codes.copy()
    lower[upper] = [ord(character.lower()[0]) for character in characters[upper].tolist()]
    kinds = upper, *(test(characters) for test in (np.strings.islower, np.strings.isnumeric))
    shape = np.select([*kinds, np.strings.isalpha(characters)], list(b"Xxdo"), codes.view("i4"))
    return np.column_stack([lower, shape]).astype(np.uint32)
