"""The blocks of several terms, side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import Rows

_BLOCK_ROWS = 2048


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
    for ready, run in groupby((term.encode(rows) for term in terms), sparse.issparse):
        blocks = list(run)
        parts += blocks if ready else [_join([Slots.of(block) for block in blocks])]
    return sparse.hstack(parts, format="csr") if len(parts) > 1 else parts[0]


def _join(blocks: list[Slots]) -> Any:
    from scipy import sparse

    offsets = np.cumsum([0] + [block.width for block in blocks]).tolist()
    shifts = np.repeat(offsets[:-1], [len(block.index) for block in blocks]).astype(np.int32)
    shape = blocks[0].index.shape[1], len(shifts)
    index, value = np.empty(shape, np.int32), np.empty(shape)
    for start in range(0, shape[0], _BLOCK_ROWS):  # a transposition is quick within the cache
        span = slice(start, start + _BLOCK_ROWS)
        index[span] = np.concatenate([block.index[:, span] for block in blocks]).T + shifts
        value[span] = np.concatenate([block.value[:, span] for block in blocks]).T
    starts = np.arange(0, index.size + 1, shape[1], dtype=sparse.get_index_dtype(maxval=index.size))
    matrix = sparse.csr_array((value.ravel(), index.ravel(), starts), (len(index), offsets[-1]))
    matrix.eliminate_zeros()
    return matrix
