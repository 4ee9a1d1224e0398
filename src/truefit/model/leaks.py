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
        yield _explained_by_groups(term.codes(sample.rows) + 1, sample)
    elif isinstance(term, Slope | Missing):
        x = term.encode(sample.rows)[:, 0]
        values, rank = np.unique(x, return_inverse=True)
        if len(values) > 1:
            bins = min(len(values), len(x) // 4)
            yield _explained_by_groups(rank * bins // len(values), sample)
        if x.std() > 0 and not sample.classes:
            yield np.corrcoef(x, sample.y)[0, 1] ** 2
        if len(values) > 2 and sample.classes:  # do the classes come in runs along the column?
            by_value = sample.y[np.lexsort((np.arange(len(x)) % 2, x))]
            changes = np.count_nonzero(np.diff(by_value))
            yield float(len(values) > len(x) / 2 and changes < sample.classes)


def _explained_by_groups(group: np.ndarray, sample: Sample) -> float:
    """R² when each row is predicted by the other rows of its group."""
    y, size = sample.y, np.bincount(group)[group]
    if sample.classes:
        cell = np.unique(group * sample.classes + y, return_inverse=True)[1]
        agreement = (np.bincount(cell)[cell] - 1) / np.maximum(size - 1, 1)
        chance = np.square(np.bincount(y) / len(y)).sum()
        return (np.where(size > 1, agreement, chance).mean() - chance) / (1 - chance)
    others = np.where(
        size > 1, (np.bincount(group, y)[group] - y) / np.maximum(size - 1, 1), y.mean()
    )
    return 1 - np.square(y - others).mean() / y.var()
