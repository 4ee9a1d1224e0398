"""Running the final fit of a table on a GPU, or on another device that PyTorch knows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from truefit.errors import InputError
from truefit.model.learners import Learner
from truefit.model.sample import Sample
from truefit.tables.terms.base import Term

MOST_FEATURES = 10_000
# The estimators that need only sums over the rows, wherever those are.
BY_SUMS = {
    "LinearRegression",
    "Ridge",
    "Lasso",
    "ElasticNet",
    "LogisticRegression",
    "LinearSVC",
    "PoissonRegressor",
}


def check_device(name: str, scheduler: str | None) -> None:
    """Refuse before the work what would fail after it."""
    from truefit.devices import to_device

    if scheduler is not None:
        raise InputError("--device is one of this machine, so it does not go with --scheduler.")
    to_device(np.zeros(1), name)


def check_dense(learner: Learner, terms: Sequence[Term]) -> None:
    if learner.estimator not in BY_SUMS:
        raise InputError(f"--device: {learner.title} runs only on the CPU.")
    if (features := sum(term.width for term in terms)) > MOST_FEATURES:
        raise InputError(
            f"--device is for dense fits of up to {MOST_FEATURES:,} features, and this table has "
            f"{features:,}. Its sparse fit is quicker on the CPU."
        )


def sent(design: Any, name: str) -> Any:
    from truefit.devices import to_device

    return to_device(design.toarray(raw=True), name)


@dataclass(frozen=True)
class SentSample(Sample):
    device: str = "cpu"

    @classmethod
    def of(cls, sample: Sample, device: str) -> "SentSample":
        given = {field.name: getattr(sample, field.name) for field in fields(sample) if field.init}
        return cls(**given, device=device)

    def design(self, terms: Sequence[Term]) -> Any:
        return sent(super().design(terms), self.device)
