"""Prediction intervals for a table's rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.inference.spread import Spread, read_level
from truefit.model.summary import Summary
from truefit.tables.features import to_sparse
from truefit.tables.table import Counted, counted
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows

_BLOCK_ROWS = 1 << 14


class Intervals:
    """Called with rows and their predictions, gives the columns `lower` and `upper`."""

    def __init__(
        self, terms: Sequence[Term], spread: Spread | None, level: float, summary: Summary
    ) -> None:
        self.level = read_level(level, "--interval")
        if summary.classes:
            raise InputError("--interval is for a quantity. A classifier gives probabilities.")
        if spread is None:
            raise InputError(
                f"This {summary.model} model has no prediction intervals. They need --model "
                "unpenalised or bayesian, at most 2,000 features and, if unpenalised, more rows "
                "than that and standard errors."
            )
        self.terms, self.spread = terms, spread

    def __call__(self, rows: Rows, scores: np.ndarray, notes: list[str]) -> dict[str, pl.Series]:
        blocks = rows.blocks(_BLOCK_ROWS) if rows.count else ()
        variances = [self.spread.variances(self._features(block)) for block in blocks]
        half = self.spread.half_widths(np.concatenate([np.empty(0), *variances]), self.level)
        if unknown := int(np.isnan(half).sum()):
            notes.append(Counted(("no interval",), unknown, _say_unknown))
        ends = {"lower": scores[:, 0] - half, "upper": scores[:, 0] + half}
        return {name: pl.Series(end, nan_to_null=True) for name, end in ends.items()}

    def _features(self, rows: Rows) -> object:
        X = to_sparse(self.terms, rows)
        return X.toarray() if 10 * X.nnz > X.shape[0] * X.shape[1] else X


def _say_unknown(rows: int) -> str:
    return (
        f"There is no interval for {counted(rows, 'row')}: the fitted rows had nothing like them, "
        "such as their level of a category."
    )
