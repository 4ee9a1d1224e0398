"""Categories and class labels, and which spellings count as the same one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import polars as pl

from truefit.tables.values.cells import FEW_CELLS, NO_LABEL, by_distinct, coded, tidy

TRUE = ("true", "yes", "y", "t", "on", "是")
FALSE = ("false", "no", "n", "f", "off", "否")
WHOLE = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0{0,2})?")

# Rows for each label, commonest first, and the (rarer, commoner) spellings that were merged.
LabelCounts = tuple[dict[str, int], list[tuple[str, str]]]


def read_labels(column: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Strings without padding, or null."""
    return by_distinct(column, lambda d: tidy(d, [*NO_LABEL, *missing], "NFC").cast(coded()))


def label_key(label: str) -> str:
    """What is left without letter case, a final full stop and the style of a whole number."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("’", "'").split())
    if whole := WHOLE.fullmatch(key):
        return whole[1] + whole[2]
    return key.removesuffix(".") or key


def count_spellings(labels: pl.Series) -> pl.DataFrame:
    """Each `label` as it is written, and its `count`."""
    counts = labels.drop_nulls().alias("label").value_counts()
    return counts.cast({"label": pl.String, "count": pl.Int64})


def add_counts(*counts: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(counts).group_by("label").sum()


def count_labels(labels: pl.Series) -> LabelCounts:
    if len(labels) > FEW_CELLS:
        return merge_spellings(count_spellings(labels))
    counts = Counter(label for label in labels.to_list() if label is not None)
    return _merged(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def merge_spellings(counts: pl.DataFrame) -> LabelCounts:
    return _merged(counts.sort("count", "label", descending=[True, False]).iter_rows())


def _merged(commonest_first: Iterable[tuple[str, int]]) -> LabelCounts:
    totals: dict[str, int] = {}
    usual: dict[str, str] = {}
    merged = []
    for label, count in commonest_first:
        key = label_key(label)
        first = usual.setdefault(key, label)
        if len(label) <= 2 and key.isalpha() and key not in ("no", "y", "n", "m", "f"):
            first = label  # short codes can differ in case alone, as the genotypes AA and Aa do
        if first != label:
            merged.append((label, first))
        totals[first] = totals.get(first, 0) + count
    return dict(sorted(totals.items(), key=lambda item: -item[1])), merged


class Lookup:
    """Finds labels in a list: as written, or else in another spelling."""

    def __init__(self, known: Sequence[str]) -> None:
        self.exact = {label: position for position, label in enumerate(known)}

    @cached_property
    def loose(self) -> dict[str, int]:
        loose = {label_key(label): position for label, position in reversed(self.exact.items())}
        for spellings in (("1", *TRUE), ("0", *FALSE)) if len(loose) <= 2 else ():
            found = [loose[key] for key in spellings if key in loose]
            if found and all(key in ("0", "1", *TRUE, *FALSE) for key in loose):
                loose = dict.fromkeys(spellings, found[0]) | loose
        return loose

    def position(self, label: str) -> int:
        return self.exact[label] if label in self.exact else self.loose.get(label_key(label), -1)

    def positions(self, labels: pl.Series) -> pl.Series:
        """-1 for an unknown label, and null for null."""
        return by_distinct(labels, lambda d: pl.Series(map(self.position, d), dtype=pl.Int32))
