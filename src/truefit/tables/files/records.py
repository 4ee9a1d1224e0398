"""JSON Lines, a JSON array of objects, and lists of dictionaries."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from truefit.errors import InputError


def is_json(text: bytes) -> bool:
    """Also after a comment or a code fence, so that the error can point at that line."""
    return re.match(rb'(?:(?://|```).*\n)?\s*(?:\[\s*)?\{\s*["}]', text) is not None


def read_json(text: bytes) -> pl.DataFrame:
    return from_records(_objects(text.decode()))


def _objects(text: str) -> Iterator[Any]:
    # Numbers keep their spelling, so that labels come back as they were written.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    position, visible = 0, re.compile(r"\S")
    while start := visible.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise InputError("the JSON is nested too deeply.") from None
        yield from value if isinstance(value, list) else [value]


def from_records(records: Iterable[Any]) -> pl.DataFrame:
    """An absent key is a missing value, and a nested object gives columns named `outer.inner`."""
    columns: dict[str, list[Any]] = {}
    height = 0
    for record in records:
        if not isinstance(record, Mapping):
            raise InputError(f"row {height + 1} is not an object with named values.")
        for name, value in dict(_flat(record)).items():
            column = columns.setdefault(name, [])
            column.extend([None] * (height - len(column)))
            column.append(value)
        height += 1
    return pl.DataFrame(
        [
            from_values(name, cells + [None] * (height - len(cells)))
            for name, cells in columns.items()
        ]
    )


def _flat(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def from_values(name: str, values: Iterable[Any]) -> pl.Series:
    """A column from Python values. Where their types differ, all are read as text."""
    values = [None if isinstance(v, float) and v != v else v for v in values]
    types = set(map(type, values)) - {type(None)}
    if types == {int, float}:
        return pl.Series(name, values, pl.Float64, strict=False)
    if len(types) == 1 and types.isdisjoint((list, tuple)):
        column = pl.Series(name, values, strict=False)
        if column.dtype != pl.Object:
            return column
    return pl.Series(name, [None if v is None else _text(v) for v in values], pl.String)


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
