"""The column to predict: its task, its classes, and its labels as they were written."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.tables.columns import Column
from truefit.tables.table import WHOLE, Counted, Origin, ReadOptions, Table, counted, listing
from truefit.tables.typist import Typist, is_whole
from truefit.tables.values.labels import Lookup, count_labels

TASKS = ("regression", "classification")
MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Target:
    column: Column
    labels: tuple[str, ...] = ()  # as written; empty for regression
    classes: np.ndarray | None = None  # the same labels, as the values that `predict` returns

    def __post_init__(self) -> None:
        if len(self.labels) != (0 if self.classes is None else len(self.classes)):
            raise InputError("The labels and the classes differ in number.")

    @property
    def task(self) -> str:
        return TASKS[bool(self.labels)]

    def read(
        self, cells: pl.Series, options: ReadOptions, notes: list[str], origin: Origin = WHOLE
    ) -> np.ndarray:
        """Numbers, or positions in `labels`; NaN where the target is missing."""
        values = self.column.read(cells, options, notes, origin)
        if not self.labels:
            return values.to_numpy()
        positions = Lookup(self.labels).positions(values)
        if len(rows := (positions == -1).arg_true()):
            raise InputError(
                f"Column {cells.name!r} has labels that the model never saw: "
                f"{listing(values.gather(rows).unique(maintain_order=True))}, first in "
                f"{origin.row(rows[0])}. It knows {listing(self.labels, 10)}."
            )
        spellings = values.unique(maintain_order=True).cast(pl.String)
        others = spellings.filter(~spellings.is_in(self.labels))
        if len(others):
            pairs = zip(others.head(3), Lookup(self.labels).positions(others), strict=False)
            readings = ", ".join(f"{label!r} as {self.labels[at]!r}" for label, at in pairs)
            notes.append(f"In column {cells.name!r}, read {readings}.")
        return positions.cast(pl.Float64).to_numpy()


def learn_target(
    typist: Typist, name: str, task: str | None, weights: np.ndarray | None
) -> tuple[Target, np.ndarray]:
    """The target, and its value in each row as `Target.read` gives it."""
    if task not in (None, *TASKS):
        raise InputError(f"--task is 'regression' or 'classification', not {task!r}.")
    cells, notes = typist.cells(name), typist.table.notes
    if weights is not None:  # a row of weight 0 must not bring a class of its own
        cells = only(cells, pl.Series(weights > 0))
    kind = typist.guess(cells)
    if task is None and kind in ("date", "time"):
        raise InputError(f"The target {name!r} holds {kind}s. Predict a number or a label.")
    if task == "regression" or kind == "number":
        column, values = typist.type_column(cells, "boolean" if kind == "boolean" else "number")
        distinct = values.drop_nulls().n_unique()
        if task == "regression" or not (task or _looks_like_classes(values.drop_nulls(), distinct)):
            _check_variety(name, distinct)
            return Target(column), values.to_numpy()
        if distinct > 1:  # among numbered classes, a "-" is a missing label and not one more class
            cells = only(cells, values.is_not_null())
        if distinct > 2 and task is None:
            notes.append(
                f"The target has only {distinct} whole values, so they are taken as classes. "
                "Pass --task regression to predict a quantity."
            )
    column, values = typist.type_column(cells, "category")
    counts, _ = count_labels(values)
    _check_variety(name, len(counts))
    if len(counts) > MOST_CLASSES or (task is None and len(counts) > max(20, values.count() / 2)):
        rows, distinct = typist.variety(values)
        raise InputError(
            f"The target {name!r} has {distinct:,} different labels in "
            f"{counted(rows, 'row')}, such as {listing(counts, 3)}: too many for "
            "classes. If they are quantities, pass --task regression."
        )
    labels = _in_order(list(counts))
    target = Target(column, tuple(labels), _natural(labels, cells.dtype, typist.table.from_text))
    return target, target.read(cells, typist.options, notes, typist.table.origin)


def only(cells: pl.Series, kept: pl.Series) -> pl.Series:
    return cells.to_frame().select(pl.when(kept).then(pl.first())).to_series().alias(cells.name)


def _looks_like_classes(values: pl.Series, distinct: int) -> bool:
    if distinct <= 2:
        return True
    if distinct > 20 or len(values) < 5 * distinct or not is_whole(values):
        return False
    counts = values.alias("value").value_counts().to_numpy()
    consecutive = np.ptp(counts[:, 0]) == distinct - 1
    # Counts of things tail off into rare values; codes for classes do not.
    return distinct <= 4 or bool(consecutive and counts[:, 1].min() >= 0.2 * len(values) / distinct)


def _check_variety(name: str, distinct: int) -> None:
    if distinct < 2:
        problem = "has the same value in every row" if distinct else "has no values"
        raise InputError(f"The target {name!r} {problem}, so there is nothing to learn.")


def _in_order(labels: list[str]) -> list[str]:
    try:
        return sorted(labels, key=float)
    except ValueError:
        return sorted(labels)


def _natural(labels: list[str], dtype: pl.DataType, from_text: bool) -> np.ndarray:
    """Labels in the type of the user's column; from a text file, numbers that print the same."""
    if dtype == pl.Boolean:
        return np.array([label == "true" for label in labels])
    for number in (int, float) if from_text or dtype.is_numeric() else ():
        try:
            values = np.array([number(label) for label in labels], dtype=number)
        except (ValueError, OverflowError):
            continue
        if dtype.is_numeric() or list(map(str, values.tolist())) == labels:
            return values
    return np.array(labels, dtype=object)


def read_weights(table: Table, options: ReadOptions, name: str | int | None) -> np.ndarray | None:
    if name is None:
        return None
    cells = table.frame[table.find(name, "--weight")]
    return as_weights(cells, Typist(table, options).type_column(cells, "number")[1], table.origin)


def as_weights(cells: pl.Series, values: pl.Series, origin: Origin) -> np.ndarray:
    if len(rows := (values < 0).fill_null(True).arg_true()):
        raise InputError(
            f"--weight: column {cells.name!r}, {origin.row(rows[0])}: a weight is a number that is "
            f"not negative, and this is "
            f"{'empty' if cells[rows[0]] is None else repr(cells[rows[0]])}."
        )
    return values.to_numpy()


def usable_rows(
    y: np.ndarray, weights: np.ndarray | None, notes: list[str], origin: Origin = WHOLE
) -> np.ndarray:
    """The positions of the rows that have a target and some weight. A piece may have none."""

    def skipped(unfit: np.ndarray, reason: str) -> str:
        first = origin.row(int(unfit.argmax()))
        return Counted(
            reason,
            int(unfit.sum()),
            lambda count: f"Skipped {counted(count, 'row')} with {reason}; the first is {first}.",
        )

    usable = np.ones(len(y), bool)
    weightless = np.zeros(len(y), bool) if weights is None else weights == 0
    for unfit, reason in ((np.isnan(y) & ~weightless, "no target"), (weightless, "weight 0")):
        if unfit.any():
            notes.append(skipped(unfit, reason))
            usable &= ~unfit
    if not origin.is_piece:
        require_rows(int(usable.sum()))
    return np.flatnonzero(usable)


def require_rows(usable: int) -> None:
    if not usable:
        raise InputError("No row has a target and a weight above 0.")
