"""The models that `truefit compare` tries, and when each is not worth the wait."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from truefit.errors import InputError
from truefit.model.catalogue import LEARNERS, find_learners
from truefit.model.learners import Learner
from truefit.model.sample import Sample
from truefit.tables.table import name_key

_KERNEL_ROWS = 10_000
_KERNEL_CELLS = 20_000_000
_EXACT_WEIGHTS = 2000
_PATH_WEIGHTS = 100_000


class Shape(NamedTuple):
    """Of one fold's problem."""

    rows: int
    features: int
    outputs: int

    @property
    def weights(self) -> int:
        return self.features * self.outputs


@dataclass(frozen=True)
class Contender:
    name: str
    model: str  # as `--model` takes it
    linear: bool = False
    objection: Callable[[Shape], str] = lambda shape: ""  # why to skip it, unless it is asked for

    @property
    def options(self) -> dict[str, Any]:
        return {"linear": True} if self.linear else {"model": self.model}

    def learner(self, sample: Sample) -> Learner | None:
        """None where the model is not for such a target."""
        learner = find_learners(self.model)[sample.classes > 0]
        return None if learner and learner.counts and sample.y.min() < 0 else learner


def _without_penalty(shape: Shape) -> str:
    if 2 * shape.features > shape.rows:
        return f"{shape.rows:,} rows are too few for {shape.features:,} features with no penalty"
    return _by_factoring(shape)


def _by_factoring(shape: Shape) -> str:
    return _slow_with(shape.weights, _EXACT_WEIGHTS, "weights")


def _along_a_path(shape: Shape) -> str:
    return _slow_with(shape.weights, _PATH_WEIGHTS, "weights")


def _with_a_kernel(shape: Shape) -> str:
    cells = shape.rows * shape.features
    return _slow_with(shape.rows, _KERNEL_ROWS, "rows") or _slow_with(cells, _KERNEL_CELLS, "cells")


def _slow_with(count: int, most: int, noun: str) -> str:
    return f"it would be slow with {count:,} {noun}" * (count > most)


# Among models of one size, the earlier is recommended. Any other `--model` can be named.
CONTENDERS = (
    Contender("linear", "auto", linear=True),
    Contender("auto", "auto"),
    Contender("lasso", "lasso", objection=_along_a_path),
    Contender("elastic-net", "elastic-net", objection=_along_a_path),
    Contender("unpenalised", "unpenalised", objection=_without_penalty),
    Contender("bayesian", "bayesian", objection=_by_factoring),
    Contender("huber", "huber", objection=_by_factoring),
    Contender("poisson", "poisson", objection=_by_factoring),
    Contender("linear-svm", "linear-svm", objection=_along_a_path),
    Contender("svm", "svm", objection=_with_a_kernel),
)


def find_contenders(names: Sequence[str] | str) -> list[Contender]:
    """Those named, in a list or with commas between. They are never skipped as slow."""
    found = {}
    for entry in [names] if isinstance(names, str) else names:
        for name in map(str.strip, entry.split(",")):
            if name_key(name) == "linear":
                found["linear"] = CONTENDERS[0]
                continue
            try:
                find_learners(name)
            except InputError:
                known = ", ".join(["linear", *LEARNERS])
                raise InputError(f"--models: {name!r} is not one of {known}.") from None
            found[name] = Contender(name, name)
    return list(found.values())
