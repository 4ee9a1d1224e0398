"""The result of comparing models, as data and as text."""

from dataclasses import asdict, dataclass
from typing import Any

from truefit.model.summary import METRICS
from truefit.tables.table import counted
from truefit.text import aligned, number, printable

_SAME_SIZE = 1.1  # up to this ratio, the plainer kind of model is the simpler


@dataclass(frozen=True)
class Standing:
    name: str  # as `models=` takes it
    title: str
    score: float  # the comparison's metric; lower is better
    standard_error: float
    metrics: dict[str, float]
    size: float  # features with a weight, or support vectors; the mean over the folds
    unit: str
    seconds: float  # to tune and fit one fold
    converged: bool
    options: dict[str, Any]  # the keywords of `truefit.fit` that choose this model
    command: str


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `truefit.compare` returns."""

    target: str
    task: str
    metric: str
    rows: int  # in the table
    sampled_rows: int  # of which so many were used,
    scored_rows: int  # and so many scored
    folds: int
    tried: tuple[Standing, ...]  # the plainer kinds first
    baseline: Standing
    skipped: dict[str, str]
    notes: tuple[str, ...]

    @property
    def models(self) -> list[Standing]:
        """From the best score to the worst."""
        return sorted(self.tried, key=lambda model: float(f"{model.score:.6g}"))

    @property
    def best(self) -> Standing:
        return self._sound[0]

    @property
    def recommended(self) -> Standing:
        """The simplest within one standard error of the best. Any linear model beats a kernel."""
        near = [model for model in self.tried if model in self._sound and self._is_near(model)]
        near = [model for model in near if model.unit == "feature"] or near
        least = min(model.size for model in near)
        return next(model for model in near if model.size <= _SAME_SIZE * least)

    @property
    def _sound(self) -> list[Standing]:
        return [model for model in self.models if model.converged] or self.models

    def _is_near(self, model: Standing) -> bool:
        return model.score <= self.best.score + self.best.standard_error

    def to_dict(self) -> dict[str, Any]:
        choice = self.recommended
        verdict = {"best": self.best.name, "recommended": choice.name, "command": choice.command}
        fields = {name: value for name, value in asdict(self).items() if name != "tried"}
        return fields | {"models": list(map(asdict, self.models))} | verdict

    def heading(self) -> str:
        sample = f"a sample of {self.sampled_rows:,} of " * (self.sampled_rows < self.rows)
        return (
            f"Target {self.target!r}: {self.task}, from {sample}{counted(self.rows, 'row')}. Each "
            f"model is scored on the same {counted(self.scored_rows, 'held-out row')}, "
            f"in {counted(self.folds, 'fold')}."
        )

    def table(self) -> list[list[str]]:
        other = "r2" if self.task == "regression" else "accuracy"
        rows = [["model", METRICS[self.metric], METRICS.get(other, other), "size", "time", ""]]
        for model in self.models:
            marks = {
                "best": model is self.best,
                "recommended": model is self.recommended,
                "did not converge": not model.converged,
            }
            cost = [counted(round(model.size), model.unit), f"{model.seconds:.2f} s"]
            rows.append([*_scores(model, other), *cost, ", ".join(filter(marks.get, marks))])
        return [*rows, [*_scores(self.baseline, other), "", "", ""]]

    def verdict(self) -> str:
        choice = self.recommended
        reason = "the simplest model within one standard error of the best"
        doubt = " But none is clearly better than the baseline." * self._is_near(self.baseline)
        return f"Recommended: {choice.title}, {reason}.{doubt}"

    def remarks(self) -> list[str]:
        return [*(f"Skipped {name}: {why}" for name, why in self.skipped.items()), *self.notes]

    def __repr__(self) -> str:
        blocks = [
            [self.heading()],
            aligned(self.table()),
            [self.verdict(), f"  {self.recommended.command}"],
            self.remarks(),
        ]
        return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)

    def _repr_html_(self) -> str:
        from truefit.model.page import sections

        return sections.comparison(self)


def _scores(model: Standing, other: str) -> list[str]:
    score = f"{number(model.score)} ± {number(model.standard_error, 2)}"
    return [model.name, score, f"{model.metrics[other]:z.4f}" if other in model.metrics else ""]
