"""The blocks of several terms, side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.pairs import Pairs

_BLOCK_ROWS = 8000


def spans(terms: Iterable[Term]) -> Iterator[tuple[Term, slice]]:
    """Each term with the positions of its features."""
    start = 0
    for term in terms:
        yield term, slice(start, start := start + term.width)


def feature_names(terms: Sequence[Term], features: np.ndarray) -> list[str]:
    """The names of a few features, without spelling out all the others."""
    starts = np.cumsum([0] + [term.width for term in terms])
    owners = np.searchsorted(starts, features, "right") - 1
    return [terms[t].name(int(at - starts[t])) for t, at in zip(owners, features, strict=True)]


def by_storage(terms: Iterable[Term]) -> list[Term]:
    """The order in which `to_design` needs them."""
    return sorted(terms, key=lambda term: ("dense", "codes", "sparse").index(term.storage))


def to_design(terms: Sequence[Term], rows: Rows) -> Any:
    """The X that estimators take, for terms ordered `by_storage`."""
    from truefit.design import Codes, hstack

    dense, codes, scattered = (
        [term for term in terms if term.storage == storage]
        for storage in ("dense", "codes", "sparse")
    )
    parts: list[Any] = []
    if dense:
        parts.append(np.hstack([term.encode(rows) for term in dense], dtype=np.float64))
    if codes:
        table = np.column_stack([term.codes(rows) for term in codes])  # type: ignore[attr-defined]
        parts.append(Codes(table, [term.width for term in codes]))
    if scattered:
        parts.append(to_sparse(scattered, rows))
    return hstack(parts)


def to_array(terms: Sequence[Term], rows: Rows) -> np.ndarray:
    blocks = (term.encode(rows) for term in terms)
    return np.hstack([b if isinstance(b, np.ndarray) else b.toarray() for b in blocks], dtype=float)


def variances(design: Any, weight: np.ndarray) -> np.ndarray:
    """Of each feature of a design."""
    shares = weight[None] / weight.sum()
    return np.maximum(design.rmatvec(shares, squared=True) - design.rmatvec(shares) ** 2, 0)[0]


def to_sparse(terms: Sequence[Term], rows: Rows) -> Any:
    """One CSR matrix."""
    from scipy import sparse

    parts: list[Any] = []
    for ready, run in groupby(terms, lambda term: isinstance(term, Ngrams | Pairs)):
        alike = list(run)
        parts += [term.encode(rows) for term in alike] if ready else [_from_slots(alike, rows)]
    return sparse.hstack(parts, format="csr") if len(parts) > 1 else parts[0]


def _from_slots(terms: Sequence[Term], rows: Rows) -> Any:
    """By blocks of rows, which stay in the cache from their encoding to their transposition."""
    from scipy import sparse

    from truefit import threads

    def block(start: int) -> Any:
        index = np.arange(start, min(start + _BLOCK_ROWS, rows.count))
        some = rows if len(index) == rows.count else rows.take(index)
        slots = Slots.beside([Slots.of(term.encode(some)) for term in terms])
        starts = np.arange(0, slots.index.size + 1, len(slots.index), dtype=np.int32)
        parts = slots.value.T.astype(float, order="C").ravel(), slots.index.T.flatten(), starts
        matrix = sparse.csr_array(parts, (some.count, slots.width))
        matrix.eliminate_zeros()
        return matrix

    first = block(0)  # alone, as it fills what the blocks share
    others = threads.parallel(block, range(_BLOCK_ROWS, rows.count, _BLOCK_ROWS))
    return sparse.vstack([first, *others], format="csr") if others else first
