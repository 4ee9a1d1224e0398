"""Users' sentences and tags as flat lists. Each error names the sentence and the token."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError

DICTS = 0  # in place of a number of columns


class Sentences(NamedTuple):
    """All tokens or tags in one list, and the `bounds` that cut it into sentences."""

    items: list[Any]
    bounds: Array
    first: int = 0  # the number of the first sentence, if these are a part of the whole

    @classmethod
    def of(cls, nested: Any, name: str) -> "Sentences":
        nested = as_list(nested, name)
        try:
            bounds = np.array([0, *accumulate(map(len, nested))], np.intp)
        except TypeError:
            bounds = None
        if bounds is None or any(issubclass(kind, Mapping) for kind in set(map(type, nested))):
            at = next(at for at, item in enumerate(nested) if not _is_sentence(item))
            raise InputError(
                f"{name} must hold a list for each sentence, but item {at} is {nested[at]!r:.60}."
            )
        return cls(list(chain.from_iterable(nested)), bounds)

    def where(self, position: int) -> str:
        sentence = int(np.searchsorted(self.bounds, position, "right")) - 1
        return f"sentence {self.first + sentence}, token {position - self.bounds[sentence]}"

    def nest(self, items: list[Any]) -> list[list[Any]]:
        return [items[start:stop] for start, stop in pairwise(self.bounds.tolist())]

    def require_shape_of(self, other: "Sentences", names: tuple[str, str]) -> None:
        mine, theirs = np.diff(self.bounds), np.diff(other.bounds)
        if len(mine) != len(theirs):
            raise InputError(
                f"There are {len(mine)} lists of {names[0]}, but {len(theirs)} of {names[1]}."
            )
        for at in np.flatnonzero(mine != theirs)[:1]:
            raise InputError(
                f"Sentence {at} has {mine[at]} {names[0]}, but {theirs[at]} {names[1]}."
            )

    def columns(self) -> int:
        """How many columns the first token has."""
        first = self.items[0]
        return DICTS if isinstance(first, Mapping) else len(_as_cells(first))

    def cells(self, columns: int) -> tuple[list[str], str]:
        """The text of every token's columns, row by row, and all of it joined."""
        cells = self.items
        if columns > 1:
            plain = set(map(type, cells)) <= {tuple, list} and set(map(len, cells)) == {columns}
            cells = list(chain.from_iterable(cells)) if plain else [None]
        try:
            return cells, "".join(cells)
        except TypeError:
            cells = [cell for at in range(len(self.items)) for cell in self._checked(at, columns)]
            return cells, "".join(cells)

    def _checked(self, at: int, columns: int) -> list[str]:
        token = self.items[at]
        cells = _as_cells(token)
        if isinstance(token, Mapping) or len(cells) != columns:
            wanted = "a string" if columns == 1 else f"a tuple of {columns} columns"
            raise InputError(f"Each token must be {wanted}, but {self.where(at)} is {token!r:.60}.")
        if not all(map(_is_label, cells)):
            raise InputError(
                f"Tokens must hold text or numbers, but {self.where(at)} is {token!r:.60}."
            )
        return [str(cell) for cell in cells]

    def labels(self) -> tuple[list[Any], Array]:
        """The distinct tags, sorted, and each one's position among them."""
        try:
            distinct = sorted(set(self.items))
        except TypeError:
            distinct = [None]
        if not all(map(_is_label, distinct)):
            text = isinstance(self.items[0], str)
            at = next(
                at
                for at, tag in enumerate(self.items)
                if not _is_label(tag) or isinstance(tag, str) != text
            )
            raise InputError(
                f"Tags must be all strings or all numbers, but {self.where(at)} has the tag "
                f"{self.items[at]!r:.60}."
            )
        place = {tag: at for at, tag in enumerate(distinct)}
        codes = np.fromiter(map(place.__getitem__, self.items), np.intp, len(self.items))
        return [tag.item() if isinstance(tag, np.generic) else tag for tag in distinct], codes


def as_list(nested: Any, name: str) -> list[Any]:
    if type(nested) is list:
        return nested
    if isinstance(nested, str | bytes | Mapping) or not isinstance(nested, Iterable):
        raise InputError(f"{name} must hold a list for each sentence, not {nested!r:.60}.")
    return list(nested)


def _is_sentence(item: Any) -> bool:
    return hasattr(item, "__len__") and not isinstance(item, Mapping)


def _as_cells(token: Any) -> Any:
    several = isinstance(token, Sequence | np.ndarray) and not isinstance(token, str | bytes)
    return token if several and len(token) else [token]


def _is_label(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Real | np.bool_) and value == value)
