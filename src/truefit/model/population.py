"""All the rows of a table, of which a sample guides the choices. In memory the two are one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from truefit.model.choice import Choice, Chooser
from truefit.model.on_device import SentSample
from truefit.model.predictor import AnyPredictor
from truefit.model.sample import Sample
from truefit.model.scores import Assessment, constant_scores
from truefit.tables.terms.inputs import Rows


@dataclass(frozen=True)
class Population:
    sample: Sample

    @property
    def rows(self) -> Rows:
        """What terms are learned from."""
        return self.sample.rows

    def everything(self, device: str | None = None) -> Any:
        """What a learner fits."""
        return self.sample if device is None else SentSample.of(self.sample, device)

    def without(self, train: Sample, test: Sample) -> "Population":
        """The rows that `train` stands for, where the sample is split into that and `test`."""
        return Population(train)

    def within_means(self, chooser: Chooser) -> tuple[Chooser, list[str]]:
        """The chooser that there is memory for, and notes of what that leaves out."""
        return chooser, []

    def choose(self, chooser: Chooser) -> Choice:
        return chooser.choose(self.sample)

    def constant_scores(self) -> np.ndarray:
        return constant_scores(self.sample.y, self.sample.weight, self.sample.classes)

    def assess(self, predictor: AnyPredictor, test: Sample, scores: np.ndarray) -> Assessment:
        """A fit of these rows, on those left out. `scores` are its scores for `test`."""
        kind = test.classes > 0, predictor.logarithmic
        return Assessment.of(test.y, scores, self.constant_scores(), test.weight, *kind)
