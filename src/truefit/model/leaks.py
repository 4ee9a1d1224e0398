"""Finding columns that give the target away."""

from collections.abc import Iterator, Sequence

import numpy as np

from truefit.model.sample import Sample
from truefit.model.summary import Effect, HeldOut
from truefit.tables.table import listing
from truefit.tables.terms.base import Term
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.numeric import Missing, Slope

_ROWS = 10_000
_FEWEST_ROWS = 30
_SUSPECT = {True: 0.95, False: 0.99}  # the share of the variance explained, for classes or not


def leak_warnings(terms: Sequence[Term], sample: Sample, seed: int) -> list[str]:
    names = _leaking_columns(terms, sample, seed)
    return [_warning(f"{listing(names, 10)}, almost perfectly")] * bool(names)


def exact_fit_warnings(held_out: HeldOut | None, effects: Sequence[Effect]) -> list[str]:
    if not held_out or held_out.rows < _FEWEST_ROWS or held_out.model.get("r2", 0) <= 0.99999:
        return []
    large = [effect for effect in effects if effect.size > 0.01 * effects[0].size]
    names = dict.fromkeys(name for effect in large for name in effect.columns)
    return [_warning(f"{listing(names, 10)} together, exactly")]


def _warning(culprits: str) -> str:
    return (
        f"The target is given away by {culprits}. If that is not known when you predict, it is a "
        "leak: leave it out with --drop."
    )


def _leaking_columns(terms: Sequence[Term], sample: Sample, seed: int) -> list[str]:
    """The columns that predict the target almost perfectly on their own."""
    sample = sample.at_most(_ROWS, seed)
    if len(sample) < _FEWEST_ROWS or np.ptp(sample.y) == 0:
        return []
    limit = _SUSPECT[sample.classes > 0]
    suspects = (term for term in terms if max(_explained(term, sample), default=0) > limit)
    return list(dict.fromkeys(term.source.column for term in suspects))


def _explained(term: Term, sample: Sample) -> Iterator[float]:
    if isinstance(term, Levels):
        yield _explained_by_groups(term.codes(sample.rows) + 1, sample.y, sample.classes)
    elif isinstance(term, Slope | Missing):
        x = term.encode(sample.rows)[:, 0]
        order = np.argsort(x)
        x, y = x[order], sample.y[order]
        rises = x[1:] > x[:-1]
        if (distinct := 1 + np.count_nonzero(rises)) == 1:
            return
        rank, bins = np.append(0, np.cumsum(rises)), min(distinct, len(x) // 4)
        yield _explained_by_groups(rank * bins // distinct, y, sample.classes)
        if not sample.classes:
            x, y = x - x.mean(), y - y.mean()
            yield (x @ y / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-300)) ** 2
        elif distinct > len(x) / 2:  # do the classes come in runs along the column?
            changes = y[1:] != y[:-1]
            yield float(np.count_nonzero(changes) < sample.classes and rises[changes].all())


def _explained_by_groups(group: np.ndarray, y: np.ndarray, classes: int) -> float:
    """R² when each row is predicted by the other rows of its group."""
    sizes = np.bincount(group)
    if classes:
        cells, counts = np.unique(group * classes + y, return_counts=True)
        agreement = counts @ ((counts - 1) / np.maximum(sizes[cells // classes] - 1, 1))
        chance = np.square(np.bincount(y) / len(y)).sum()
        return (agreement - chance * sizes[sizes > 1].sum()) / len(y) / (1 - chance)
    size = sizes[group]
    others = np.where(
        size > 1, (np.bincount(group, y)[group] - y) / np.maximum(size - 1, 1), y.mean()
    )
    return 1 - np.square(y - others).mean() / y.var()
