"""A fitted model of a table."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from truefit.certificate import Certificate
from truefit.errors import InputError
from truefit.inference.spread import Spread
from truefit.model import answers, file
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
from truefit.model.streaming import applying
from truefit.model.streaming.source import Limits
from truefit.model.summary import Summary
from truefit.tables.columns import Column
from truefit.tables.files.atomic import replacing
from truefit.tables.plain import PlainReader
from truefit.tables.table import Layout, counted, warn_of
from truefit.tables.target import Target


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
        return probabilities(scores, overwrite=True)

    def predict_interval(self, data: Any, level: float = 0.95, **reading: Any) -> np.ndarray:
        """Rows × 2: the limits within which that share of such rows' targets lies."""
        tabulate = partial(answers.tabulate, self, intervals=self.intervals(level))
        limits, notes = applying.gathered(self, data, reading, tabulate, 3)
        warn_of(notes)
        return limits.select("lower", "upper").to_numpy()

    def decision_function(self, data: Any, **reading: Any) -> np.ndarray:
        """The score or log odds of each row; one for each class where there are more than two."""
        notes: list[str] = []
        if not reading and (rows := self._plain.read(data, notes)):
            scores = self.predictor.scores(rows)
            answers.note_unseen(self, rows, notes)
        else:
            work = partial(answers.scores_of, self)
            scores, notes = applying.gathered(self, data, reading, work, len(self.baseline))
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
        tabulate = partial(answers.tabulate, self, explainer=self.explainer(label))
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

    @cached_property
    def _plain(self) -> PlainReader:
        return PlainReader(self.columns)

    def intervals(self, level: float) -> Intervals:
        return Intervals(self.predictor.terms, self.spread, level, self.account)

    def explainer(self, label: Any = None) -> Explainer:
        return Explainer(self.predictor, self.averages, self.columns, self.target.labels, label)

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


def as_table_model(model: Any, path: str | os.PathLike) -> TableModel:
    """What was loaded from `path`, if it can read a table."""
    if not isinstance(model, TableModel):
        raise InputError(
            f"{path} holds a bare {type(model).__name__}, which knows nothing of files or columns. "
            "Use it from Python, or make a model with `truefit fit`."
        )
    return model
