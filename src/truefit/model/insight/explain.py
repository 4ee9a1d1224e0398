"""Why each row got its score: a baseline, and what each column added to it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.model.insight.shares import Averages, Share, split
from truefit.model.predictor import AnyPredictor, Predictor
from truefit.tables.columns import Column
from truefit.tables.table import listing
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.values.labels import Lookup

_MOST_TERMS = 5
_BLOCK_NUMBERS = 1 << 20


class Explainer:
    """Called with rows and their scores, gives `score`, `baseline` and a column for each column.

    A file with no `averages` measures contributions from zero, and its baseline is the intercept.
    """

    def __init__(
        self,
        predictor: AnyPredictor,
        averages: Averages | None,
        columns: Sequence[Column],
        labels: Sequence[str],
        label: object = None,
    ) -> None:
        if not isinstance(predictor, Predictor):
            raise InputError(
                "Cannot explain a kernel SVM: its score is not a sum over columns. "
                "Fit with --model auto or --model linear-svm."
            )
        self.names = [column.name for column in columns]
        self.shares = split(predictor, averages.factors if averages else None)
        intercept = predictor.by_class(predictor.intercept)
        self.usual = averages.shares if averages else np.zeros((len(self.shares), len(intercept)))
        self.baselines = intercept + self.usual.sum(axis=0)
        self.chosen = None if label is None else _position(str(label), labels)
        # The one score of two classes is the second's, and the first's is its opposite.
        self.sign = -1 if len(labels) == 2 and self.chosen == 0 else 1

    def __call__(self, rows: Rows, scores: np.ndarray) -> dict[str, pl.Series]:
        which = scores.argmax(axis=1)
        if self.chosen is not None and scores.shape[1] > 1:
            which[:] = self.chosen
        size = max(1, _BLOCK_NUMBERS // max(scores.shape[1], 16))
        blocks = [
            self._explain(block, which[at * size : at * size + block.count])
            for at, block in enumerate(rows.blocks(size))
        ]
        return pl.concat(blocks).to_dict()

    def _explain(self, rows: Rows, which: np.ndarray) -> pl.DataFrame:
        each, added = np.arange(rows.count), {name: np.zeros(rows.count) for name in self.names}
        terms: dict[str, pl.Series] = {}
        for share, mean in zip(self.shares, self.usual, strict=True):
            amount = self.sign * (share.of(rows)[each, which] - mean[which])
            for source in share.sources:
                added[source.column] += amount / len(share.sources)
            terms |= _leading_terms(share, rows, which, self.sign)
        baseline = self.sign * self.baselines[which]
        contributions = {f"contribution_{name}": amount for name, amount in added.items()}
        totals = {"score": baseline + sum(added.values()), "baseline": baseline}
        return pl.DataFrame(totals | contributions | terms)


def _position(label: str, labels: Sequence[str]) -> int:
    if not labels:
        raise InputError("--label names a class, and a regression model has none.")
    if (position := Lookup(labels).position(label)) < 0:
        raise InputError(f"--label: there is no class {label!r}. There are {listing(labels, 20)}.")
    return position


def _leading_terms(share: Share, rows: Rows, which: np.ndarray, sign: int) -> dict[str, pl.Series]:
    """For a text, the n-grams that move each row's score most, as "free (+1.2); call (+0.8)"."""
    term = next((term for term in share.weights if isinstance(term, Ngrams)), None)
    if term is None:
        return {}
    found = term.encode(rows).tocoo()
    amount = sign * found.data * share.weights[term][found.col, which[found.row]]
    leading = (
        pl.DataFrame({"row": found.row, "feature": found.col, "amount": amount})
        .filter(pl.col("amount") != 0)
        .sort("row", -pl.col("amount").abs(), "feature")
        .filter(pl.int_range(pl.len()).over("row") < _MOST_TERMS)
    )
    features, place = np.unique(leading["feature"], return_inverse=True)
    names = pl.Series([term.readable(j) for j in features], dtype=pl.String).gather(place)
    plus = pl.when(pl.col("amount") > 0).then(pl.lit("+")).otherwise(pl.lit(""))
    phrase = pl.format("{} ({}{})", names, plus, pl.col("amount").round_sig_figs(2))
    joined = leading.with_columns(text=phrase).group_by("row").agg(pl.col("text").str.join("; "))
    blank = pl.repeat("", rows.count, eager=True)
    return {f"terms_{term.source.column}": blank.scatter(joined["row"], joined["text"])}
