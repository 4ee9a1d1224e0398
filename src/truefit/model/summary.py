"""What a fit has to tell, as data and as text."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from truefit.certificate import Certificate
from truefit.inference.summary import FitSummary
from truefit.tables.table import counted, listing
from truefit.text import aligned, number, printable

METRICS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "log_loss": "log loss", "auc": "AUC"}
_MOST_COLUMNS = 120
_MOST_EFFECTS = 10


@dataclass(frozen=True)
class ColumnUse:
    name: str
    type: str  # a column type, or "left out"
    detail: str


@dataclass(frozen=True)
class Effect:
    columns: tuple[str, ...]
    size: float  # the standard deviation of its share of the score, over the training rows
    detail: str
    parts: tuple[str, ...] = ()  # the one or two things that act, such as "day (weekday)"

    @property
    def name(self) -> str:
        return " × ".join(self.parts or self.columns)

    @property
    def pair(self) -> bool:
        return len(self.parts or self.columns) == 2


@dataclass(frozen=True)
class HeldOut:
    """Scores on rows that played no part in fitting or tuning, beside the trivial model's."""

    rows: int
    model: dict[str, float]
    baseline: dict[str, float]

    def lines(self, task: str) -> list[str]:
        trivial = "the mean" if task == "regression" else "class frequencies"
        rows = [
            [METRICS.get(name, name), number(value), number(self.baseline[name])]
            for name, value in self.model.items()
        ]
        return aligned([["", "model", f"baseline ({trivial})"], *rows])


@dataclass(frozen=True)
class PathLine:
    """A feature's weight times its standard deviation, at each point of a grid of penalties."""

    feature: str
    output: int  # which of the scores it is for
    values: list[float]


@dataclass(frozen=True)
class Tuning:
    """The penalty of the linear model, and the validation loss along the grid that chose it."""

    parameter: str
    value: float
    grid: list[float]
    loss: list[float]
    standard_error: list[float]
    size: list[float]
    gamma: float | None = None  # a kernel's, chosen along with it
    path: tuple[PathLine, ...] = ()  # of the largest features


@dataclass(frozen=True, repr=False)
class Summary:
    target: str
    task: str
    classes: tuple[str, ...]
    rows: int
    features: int
    model: str
    curved: bool
    choice: str  # how the penalty and the terms were chosen
    tuning: Tuning | None
    columns: tuple[ColumnUse, ...]
    held_out: HeldOut | None
    effects: tuple[Effect, ...]
    certificate: Certificate
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    margins: bool = False  # whether the effects are on margins and not on log odds
    logarithmic: bool = False  # or on the logarithm of a quantity
    loss: str = ""  # what `tuning` measures, if not squared error or log loss
    inference: FitSummary | None = None  # the coefficient table of a model that has a valid one

    def to_dict(self) -> dict[str, Any]:
        table = self.inference and self.inference.to_dict()
        return asdict(replace(self, inference=None)) | {"inference": table}

    def __repr__(self) -> str:
        classes = f" between {listing(self.classes, 8)}" if self.classes else ""
        columns = [[use.name, use.type, use.detail] for use in self.columns]
        if len(columns) > _MOST_COLUMNS:
            columns = _abridged(columns)
        sections = {
            f"Target {self.target!r}: {self.task}{classes}, from {counted(self.rows, 'row')}.": [],
            "Columns": aligned(columns),
            **self._score_section(),
            f"Largest effects on {self.scale} (size is one standard deviation)": aligned(
                [effect.name, number(effect.size, 3), effect.detail]
                for effect in self.effects[:_MOST_EFFECTS]
            )
            or ["  none"],
            f"Model: {self.model}, {counted(self.features, 'feature')}, fitted to all rows": [
                f"  {self.choice}",
                f"  Certificate: {self.certificate}",
            ],
        }
        blocks = [[title, *lines] for title, lines in sections.items()]
        if self.inference:
            blocks.insert(-1, [self.inference.heading, *self.inference.lines()])
        if self.notes:
            blocks.append(["Notes", *(f"  {note}" for note in self.notes)])
        return "\n\n".join("\n".join(map(printable, block)) for block in blocks)

    def _repr_html_(self) -> str:
        from truefit.model.page import sections

        return sections.cell(self)

    @property
    def scale(self) -> str:
        """What the effects add to."""
        if len(self.classes) == 2:
            return f"the {'margin' if self.margins else 'log odds'} of {self.classes[1]!r}"
        if self.logarithmic:
            return f"the logarithm of {self.target}"
        return "the class scores" if self.classes else self.target

    def _score_section(self) -> Mapping[str, list[str]]:
        if self.held_out is None:
            return {"There are too few rows for a held-out score.": []}
        return {
            f"Score on {counted(self.held_out.rows, 'held-out row')}": self.held_out.lines(
                self.task
            )
        }


def _abridged(columns: list[list[str]]) -> list[list[str]]:
    """The first few columns of each type, and a count of the rest."""
    by_type: dict[str, list[list[str]]] = {}
    for column in columns:
        by_type.setdefault(column[1], []).append(column)
    shown = []
    for kind, alike in by_type.items():
        shown += alike[:10]
        shown += [[f"and {len(alike) - 10:,} more", kind, "--json lists them"]] * (len(alike) > 10)
    return shown
