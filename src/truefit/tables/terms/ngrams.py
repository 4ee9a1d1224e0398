"""Text as a local representation: tf-idf of word or character n-grams."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.values.cells import detached
from truefit.tables.values.labels import add_counts

LONGEST = 8
MOST_FEATURES = 1 << 22
# In scripts without spaces each character is a token, so that n-grams find the words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKENS = {"word": rf"[\w--[{UNSPACED}]]+|\S", "char": r"."}
_GAP = re.compile(r"(?<=[\u0e00-\u0e7f\u3040-\u9fff]) (?=[\u0e00-\u0e7f\u3040-\u9fff])")


@dataclass(frozen=True)
class Splitter:
    """Cuts text into runs of `shortest` to `longest` words or characters."""

    unit: str = "word"
    shortest: int = 1
    longest: int = 2

    def __post_init__(self) -> None:
        if self.unit not in _TOKENS:
            raise InputError(f"The unit of n-grams is 'word' or 'char', not {self.unit!r}.")
        if not 1 <= self.shortest <= self.longest <= LONGEST:
            raise InputError(f"The range of n-grams must rise within 1 to {LONGEST}.")

    @classmethod
    def for_words(cls, texts: pl.Series) -> "Splitter":
        """Words and pairs of them; where a token is one character, runs of three too."""
        some = texts.gather_every(len(texts) // 200 + 1)
        unspaced = int(some.str.count_matches(f"[{UNSPACED}]").sum())
        return cls("word", 1, 3 if 2 * unspaced > int(some.str.len_chars().sum()) else 2)

    def count(self, texts: pl.Series) -> tuple[pl.Series, Any]:
        """The distinct n-grams, and a sparse matrix of how often each text has each."""
        from scipy import sparse

        row, token, spellings = self._tokens(texts)
        joint = " " if self.unit == "word" else ""
        start, gram, names = np.arange(len(token)), token, spellings
        all_names, blocks = [], []
        for length in range(1, self.longest + 1):
            if length > 1:  # lengthen each n-gram that does not end its text
                goes_on = np.append(row, -1)[start + length - 1] == row[start]
                start = start[goes_on]
                keys = gram[goes_on].astype(np.int64) * len(spellings) + token[start + length - 1]
                distinct, gram = _distinct(pl.Series(keys))
                head, tail = np.divmod(distinct.to_numpy(), max(len(spellings), 1))
                names = names.gather(head) + joint + spellings.gather(tail)
            if length >= self.shortest:
                ends = np.searchsorted(row[start], np.arange(len(texts) + 1)).astype(np.int32)
                ones = np.ones(len(gram), np.float32)
                block = sparse.csr_array((ones, gram, ends), (len(texts), len(names))).tocsc()
                block.sum_duplicates()
                blocks.append(block)
                all_names.append(names)
        return pl.concat(all_names), sparse.hstack(blocks, format="csc")

    def _tokens(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray, pl.Series]:
        """For each token its row and its position among the distinct tokens, and those tokens."""
        text = fold_text(pl.first())
        if self.unit == "char":
            text = " " + text.str.replace_all(r"\s+", " ").str.strip_chars() + " "
        else:  # telephone numbers and codes are all different, but their presence tells
            text = text.str.replace_all("[0-9]{5,}", "00000")
        lists = texts.to_frame().select(text.str.extract_all(_TOKENS[self.unit])).to_series()
        row = np.repeat(np.arange(len(texts), dtype=np.int32), lists.list.len().to_numpy())
        spellings, token = _distinct(lists.explode().drop_nulls())
        return row, token, spellings


def fold_text(text: pl.Expr) -> pl.Expr:
    """In one Unicode form and case, with plain quotes and dashes."""
    text = text.str.normalize("NFKC").str.to_lowercase()
    return text.str.replace_many(list("‘’“”–—"), list("''\"\"--"))


def _distinct(values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The sorted distinct values, and each value's position among them."""
    distinct = values.unique().sort()
    return distinct, _positions(values, distinct)


def _positions(values: pl.Series, among: pl.Series) -> np.ndarray:
    places = pl.int_range(len(among), dtype=pl.Int32, eager=True)
    if values.is_empty():
        return np.zeros(0, np.int32)
    return values.replace_strict(among, places, default=-1, return_dtype=pl.Int32).to_numpy()


class Spread(NamedTuple):
    """How many texts have each n-gram, and how many have one of each bucket."""

    splitter: Splitter
    grams: pl.Series
    texts: np.ndarray
    in_bucket: np.ndarray

    @classmethod
    def of(cls, source: Input, splitter: Splitter, buckets: int | None, rows: Rows) -> "Spread":
        grams, counts = _counts(source, rows, splitter)
        in_bucket = np.zeros(0, np.int64)
        if buckets:
            grouped = _regroup(counts, _buckets(grams, buckets), buckets)
            in_bucket = np.bincount(grouped.indices, minlength=buckets)
        return cls(splitter, grams, np.diff(counts.indptr), in_bucket)

    @property
    def size(self) -> int:
        return len(self.grams)

    def plus(self, others: Sequence["Spread"], most: int) -> "Spread":
        """Past `most` n-grams the rarest are forgotten. The order is that of `Splitter.count`."""
        parts = [self, *others]
        counts = add_counts(
            *(pl.DataFrame({"label": p.grams, "count": p.texts.astype(np.int64)}) for p in parts)
        )
        if counts.height > most:
            counts = counts.top_k(most, by=["count", "label"])
        gram = pl.col("label")
        length = (
            gram.str.count_matches(" ") if self.splitter.unit == "word" else gram.str.len_chars()
        )
        grams, texts = counts.sort(length, gram)
        in_bucket = np.sum([part.in_bucket for part in parts], axis=0)
        return Spread(self.splitter, detached(grams), texts.to_numpy(), in_bucket)


@dataclass(frozen=True, eq=False)
class Ngrams(Term):
    """Features are (1 + log count) × idf, scaled so that each row has length 1."""

    source: Input
    splitter: Splitter
    vocabulary: tuple[str, ...]  # when hashed, the commonest n-gram of each bucket
    idf: np.ndarray
    hashed: bool = False

    storage = "sparse"

    def __post_init__(self) -> None:
        if self.idf.shape != (len(self.vocabulary),):
            raise ValueError("the vocabulary and its weights differ in length")

    @classmethod
    def learn(
        cls,
        source: Input,
        rows: Rows,
        splitter: Splitter,
        buckets: int | None = None,
        least: int | None = None,
    ) -> "Ngrams":
        """Keep n-grams that are in `least` texts or more, or hash all of them into `buckets`."""
        if buckets is not None and not 0 < buckets <= MOST_FEATURES:
            raise InputError(f"The number of buckets must be from 1 to {MOST_FEATURES:,}.")
        _, grams, texts, in_bucket = rows.add_up(partial(Spread.of, source, splitter, buckets))
        if buckets is None:
            least = least or _least_texts(texts, rows.total)
            kept = np.flatnonzero(texts >= min(least, texts.max(initial=0)))
            if len(kept) > MOST_FEATURES:
                kept = np.sort(np.argsort(-texts, kind="stable")[:MOST_FEATURES])
            vocabulary, texts = grams.gather(kept), texts[kept]
        else:
            bucket = _buckets(grams, buckets)
            common_first = np.argsort(-texts, kind="stable")
            used, first = np.unique(bucket[common_first], return_index=True)
            vocabulary = pl.repeat("", buckets, eager=True)
            vocabulary = vocabulary.scatter(used, grams.gather(common_first[first]))
            texts = in_bucket
        idf = 1 + np.log((1 + rows.total) / (1 + texts))
        return cls(source, splitter, tuple(vocabulary.to_list()), idf, buckets is not None)

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    def readable(self, feature: int) -> str:
        gram = self.vocabulary[feature]
        gram = _GAP.sub("", gram) if self.splitter.unit == "word" else f"[{gram}]"
        return f"{gram} #{feature}".lstrip() if self.hashed else gram

    def name(self, feature: int) -> str:
        return f"{self.source}: " * bool(self.source.column) + self.readable(feature)

    def names(self) -> list[str]:
        return list(map(self.name, range(self.width)))

    @cached_property
    def _known(self) -> pl.Series:
        return pl.Series(self.vocabulary, dtype=pl.String)

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.vocabulary, range(self.width), strict=True))

    def _features(self, grams: pl.Series) -> np.ndarray:
        if self.hashed:
            return _buckets(grams, self.width)
        if 5 * len(grams) < self.width:  # a join would pass over the whole vocabulary
            return np.array([self._places.get(gram, -1) for gram in grams.to_list()], np.int32)
        return _positions(grams, self._known)

    def encode(self, rows: Rows) -> Any:
        return rows.shared(self, self._tf_idf)

    def _tf_idf(self, rows: Rows) -> Any:
        grams, counts = _counts(self.source, rows, self.splitter)
        feature = self._features(grams)
        matrix = _regroup(counts, feature, self.width)
        value = (1 + np.log(matrix.data, dtype=np.float64)) * self.idf[matrix.indices]
        row = np.repeat(np.arange(rows.count), np.diff(matrix.indptr))
        matrix.data = value / np.sqrt(np.bincount(row, value**2))[row]
        return matrix


def _least_texts(texts: np.ndarray, rows: int) -> int:
    """How many texts an n-gram must be in. The rarest cost most of the time and add nothing."""
    room = max(20_000, 4 * rows)
    crowded_out = np.sort(texts)[-room - 1] if len(texts) > room else 0
    return max(2 if rows >= 100 else 1, int(crowded_out) + 1)


def _counts(source: Input, rows: Rows, splitter: Splitter) -> tuple[pl.Series, Any]:
    return rows.once((source, splitter), lambda: splitter.count(rows[source]))


def _buckets(grams: pl.Series, count: int) -> np.ndarray:
    """CRC-32 is the same everywhere and for ever, as a saved model needs."""
    return np.fromiter(map(zlib.crc32, grams.cast(pl.Binary).to_list()), np.int64) % count


def _regroup(counts: Any, feature: np.ndarray, width: int) -> Any:
    """Add each column of `counts` to the column `feature` of a CSR matrix; -1 drops it."""
    from scipy import sparse

    kept = np.flatnonzero(feature >= 0)
    by_row = counts[:, kept].tocsr()
    index = feature[kept].astype(by_row.indices.dtype)[by_row.indices]
    matrix = sparse.csr_array((by_row.data, index, by_row.indptr), (counts.shape[0], width))
    matrix.sum_duplicates()
    return matrix
