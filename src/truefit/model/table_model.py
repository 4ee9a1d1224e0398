"""A fitted model of a table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import polars as pl

from truefit.certificate import Certificate
from truefit.errors import InputError
from truefit.inference.spread import Spread
from truefit.model import file
from truefit.model.insight.explain import Explainer
from truefit.model.insight.figures import Figures
from truefit.model.insight.shares import Averages
from truefit.model.intervals import Intervals
from truefit.model.predictor import (
    AnyPredictor,
    Predictor,
    likeliest,
    probabilities,
    score_count,
)
from truefit.model.scores import Assessment
from truefit.model.streaming import applying
from truefit.model.streaming.source import Limits
from truefit.model.summary import HeldOut, Summary
from truefit.tables.columns import Column, read_columns
from truefit.tables.files.atomic import replacing
from truefit.tables.plain import PlainReader
from truefit.tables.reading import read_table, to_series
from truefit.tables.table import Counted, Layout, ReadOptions, Table, counted, listing, warn_of
from truefit.tables.target import Target, read_weights, usable_rows
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.values.cells import as_text, is_coded

_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """What `truefit.fit` returns.

    `data` is anything that `fit` takes, or one row as a dictionary. Keywords such as `separator`
    and `decimal` steer the reading of a file, as they do for `fit`. A file that is too large for
    memory is read in pieces.
    """

    layout: Layout
    columns: tuple[Column, ...]
    target: Target
    predictor: AnyPredictor
    baseline: np.ndarray  # the scores of the trivial model
    account: Summary
    figures: Figures | None = None  # older files have neither
    averages: Averages | None = None
    spread: Spread | None = None  # for prediction intervals

    def __post_init__(self) -> None:
        read = {source.column for term in self.predictor.terms for source in term.sources}
        scores = len(self.target.labels) if len(self.target.labels) > 2 else 1
        if not read <= {column.name for column in self.columns}:
            raise ValueError("a term reads a column that the model does not have")
        if not self.baseline.shape == (score_count(self.predictor),) == (scores,):
            raise ValueError("the scores do not match the target")

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def classes_(self) -> np.ndarray:
        if self.target.classes is None:
            raise AttributeError("A regression model has no classes.")
        return self.target.classes

    @property
    def certificate_(self) -> Certificate:
        return self.account.certificate

    def predict(self, data: Any, **reading: Any) -> np.ndarray:
        """One value or label for each row, in order."""
        scores = self.decision_function(data, **reading).reshape(-1, len(self.baseline))
        if self.target.classes is None:
            return scores[:, 0]
        return self.target.classes[likeliest(scores)]

    def predict_proba(self, data: Any, **reading: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        if not self.target.labels:
            raise InputError("A regression model has no probabilities.")
        scores = self.decision_function(data, **reading).reshape(-1, len(self.baseline))
        return probabilities(scores)

    def predict_interval(self, data: Any, level: float = 0.95, **reading: Any) -> np.ndarray:
        """Rows × 2: the limits within which that share of such rows' targets lies."""
        tabulate = partial(self.tabulate, intervals=self.intervals(level))
        limits, notes = applying.gathered(self, data, reading, tabulate, 3)
        warn_of(notes)
        return limits.select("lower", "upper").to_numpy()

    def decision_function(self, data: Any, **reading: Any) -> np.ndarray:
        """The score or log odds of each row; one for each class where there are more than two."""
        notes: list[str] = []
        if not reading and (rows := self._plain.read(data, notes)):
            scores = self.predictor.scores(rows)
            self._note_unseen(rows, notes)
        else:
            scores, notes = applying.gathered(self, data, reading, self.scores, len(self.baseline))
        warn_of(notes)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def evaluate(self, data: Any, weight: str | None = None, **reading: Any) -> dict[str, float]:
        """The model's metrics on rows that include the target."""
        result, notes = applying.evaluation(self, data, reading, Limits(), weight)
        warn_of(notes)
        return result.model

    def summary(self) -> Summary:
        """What was done with each column, the held-out score, the effects and the certificate."""
        return self.account

    def explain(self, data: Any, label: Any = None, **reading: Any) -> pl.DataFrame:
        """Each row's prediction and `score`, as a `baseline` plus a contribution from each column.

        With more than two classes the score is that of the predicted class, or else of `label`.
        """
        tabulate = partial(self.tabulate, explainer=self.explainer(label))
        width = 3 + len(self.target.labels) + len(self.columns)
        explained, notes = applying.gathered(self, data, reading, tabulate, width)
        warn_of(notes)
        return explained

    def report(self, path: str | os.PathLike | None = None) -> str | None:
        """Write a self-contained HTML page to `path`; with no path, return it."""
        from truefit.model.page import sections

        html = sections.document(self.account, self.figures, self._outputs())
        if path is None:
            return html
        with replacing(path) as stream:
            stream.write(html.encode())
        return None

    def coefficients(self) -> pl.DataFrame:
        """The weight of the intercept and of each feature, in the columns' own units."""
        if not isinstance(self.predictor, Predictor):
            raise InputError("A kernel model has support vectors, and no coefficients.")
        names = ["(intercept)", *(name for term in self.predictor.terms for name in term.names())]
        weights = np.vstack([self.predictor.intercept, self.predictor.coef])
        outputs = self.predictor.output_names(self.target.labels)
        headings = [f"coefficient_{name}" for name in outputs] or ["coefficient"]
        return pl.DataFrame({"feature": names} | dict(zip(headings, weights.T, strict=True)))

    def save(self, path: str | os.PathLike) -> None:
        file.save(self, path)

    def to_sql(self, table: str, dialect: str = "duckdb", **options: Any) -> str:
        """One query that predicts for each row of `table`. See `truefit.to_sql`."""
        from truefit.model.export.sql import to_sql

        return to_sql(self, table, dialect, **options)

    def to_onnx(self, path: str | os.PathLike | None = None, **options: Any) -> Any:
        """The model as an ONNX graph. See `truefit.to_onnx`."""
        from truefit.model.export.onnx import to_onnx

        return to_onnx(self, path, **options)

    def read(self, data: Any, reading: dict[str, Any]) -> tuple[Table, ReadOptions]:
        options = ReadOptions(**reading)
        return read_table(data, options, layout=self.layout), options

    @cached_property
    def _plain(self) -> PlainReader:
        return PlainReader(self.columns)

    def intervals(self, level: float) -> Intervals:
        return Intervals(self.predictor.terms, self.spread, level, self.account)

    def explainer(self, label: Any = None) -> Explainer:
        return Explainer(self.predictor, self.averages, self.columns, self.target.labels, label)

    def scores(self, table: Table, options: ReadOptions) -> np.ndarray:
        """Rows × scores. What deserves a note is added to the table's."""
        return self._scores(self._rows(table, options))

    def _rows(self, table: Table, options: ReadOptions) -> Rows:
        rows = Rows(read_columns(self.columns, table, options), table.frame.height)
        self._note_unseen(rows, table.notes)
        return rows

    def _scores(self, rows: Rows) -> np.ndarray:
        if not rows.count:
            return np.zeros((0, len(self.baseline)))
        return np.vstack([self.predictor.scores(block) for block in rows.blocks(_BLOCK_ROWS)])

    def tabulate(
        self,
        table: Table,
        options: ReadOptions,
        keep: Sequence[str] = (),
        explainer: Explainer | None = None,
        intervals: Intervals | None = None,
    ) -> pl.DataFrame:
        """The columns to `keep`, `prediction`, each class's probability, then any explanation."""
        kept = [table.frame[name] for name in table.find_all(keep, "--keep")]
        rows = self._rows(table, options)
        scores = self._scores(rows)
        if self.target.classes is None:
            results = {"prediction": pl.Series(scores[:, 0])}
        else:
            results = {"prediction": to_series(self.target.classes).gather(likeliest(scores))}
            for label, chances in zip(self.target.labels, probabilities(scores).T, strict=True):
                results[f"probability_{label}"] = pl.Series(chances)
        if intervals:
            results |= intervals(rows, scores, table.notes)
        if explainer:
            results |= explainer(rows, scores)
        kept = [
            as_text(column) if table.from_text and is_coded(column) else column for column in kept
        ]
        carried = {f"input_{c.name}" if c.name in results else c.name: c for c in kept}
        return pl.DataFrame(carried | results)

    def assess(self, table: Table, options: ReadOptions, weight: str | None = None) -> HeldOut:
        return cast(Assessment, self.assessment(table, options, weight)).held_out()

    def assessment(
        self, table: Table, options: ReadOptions, weight: str | None = None
    ) -> Assessment | None:
        """None for a piece of a table in which no row has a target."""
        name = table.match(self.target.column.name)
        if name is None:
            raise InputError(
                f"To evaluate, the table needs the target, {self.target.column.name!r}."
            )
        y = self.target.read(table.frame[name], options, table.notes, table.origin)
        weights = read_weights(table, options, weight)
        kept = usable_rows(y, weights, table.notes, table.origin)
        y, scores = y[kept], self.scores(table, options)[kept]
        weights = None if weights is None else weights[kept]
        kind = bool(self.target.labels), self.predictor.logarithmic
        return Assessment.of(y, scores, self.baseline, weights, *kind) if len(y) else None

    def _note_unseen(self, rows: Rows, notes: list[str]) -> None:
        """Many unknown values in a column that had no rare ones suggest another coding."""
        limit = max(10, rows.count / 4)
        for term in self.predictor.terms if rows.count > limit else ():
            if not isinstance(term, Levels) or term.other or term.source.part:
                continue
            if np.count_nonzero(unknown := term.codes(rows) < 0) > limit:
                unseen = rows[term.source].filter(unknown).drop_nulls()
                if len(unseen) > limit:
                    notes.append(_say_unseen(term.source.column, unseen))

    def _outputs(self) -> list[str]:
        if not isinstance(self.predictor, Predictor):
            return []
        return self.predictor.output_names(self.target.labels)

    def _repr_html_(self) -> str:
        from truefit.model.page import sections

        return sections.cell(self.account, self.figures, self._outputs())

    def __repr__(self) -> str:
        account = self.account
        return (
            f"<TableModel: {account.model} of {account.target!r} on "
            f"{counted(len(self.columns), 'column')}>"
        )


def _say_unseen(column: str, unseen: pl.Series) -> str:
    examples = listing(unseen.unique(maintain_order=True), 3)
    return Counted(
        ("unseen", column),
        len(unseen),
        lambda rows: (
            f"In column {column!r}, {counted(rows, 'row')} have values that the model "
            f"never saw: {examples}."
        ),
    )


def as_table_model(model: Any, path: str | os.PathLike) -> TableModel:
    """What was loaded from `path`, if it can read a table."""
    if not isinstance(model, TableModel):
        raise InputError(
            f"{path} holds a bare {type(model).__name__}, which knows nothing of files or columns. "
            "Use it from Python, or make a model with `truefit fit`."
        )
    return model
