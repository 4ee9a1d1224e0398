"""What all classifiers share: classes, their weights, and decisions from scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators import inputs
from truefit.estimators.base import Estimator
from truefit.estimators.linear import LinearModel


class Classifier(ClassifierMixin, Estimator):
    class_weight: Any = None

    def _read_classes(self, y: Any, sample_weight: Any, rows: int) -> tuple[Array, Array | None]:
        """Set `classes_`. Returns each row's class as a position, and its full weight."""
        classes, labels = inputs.read_labels(y, rows)
        weights = inputs.read_weights(sample_weight, rows)
        if weights is not None and not (present := np.bincount(labels, weights) > 0).all():
            # A class with no weight is as good as deleted. Its rows count for nothing anywhere.
            known, classes = classes, classes[present]
            labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
        else:
            known = classes
        if self.class_weight is not None:
            factors = self._class_factors(known, classes, np.bincount(labels, weights))[labels]
            weights = factors if weights is None else weights * factors
        counted = classes if weights is None else classes[np.bincount(labels, weights) > 0]
        if len(counted) < 2:
            only = f"only one class, {counted.tolist()[0]!r}," if len(counted) else "no class"
            raise InputError(
                f"y has {only} among the rows with weight; a classifier needs at least 2 classes."
            )
        self.classes_ = classes
        return labels, weights

    def _class_factors(self, known: Array, classes: Array, totals: Array) -> Array:
        given = self.class_weight
        if isinstance(given, str) and given == "balanced":
            return totals.sum() / (len(classes) * totals)
        if not isinstance(given, Mapping):
            raise InputError(f"class_weight must be None, 'balanced' or a dict, not {given!r}.")
        unknown = set(given) - set(known.tolist())
        if unknown and not set(known.tolist()) <= set(given):
            raise InputError(f"class_weight names {unknown.pop()!r}, which is not a class in y.")
        return np.array(
            [inputs.read_number(f"class_weight[{c!r}]", given.get(c, 1)) for c in classes.tolist()]
        )


class LinearClassifier(Classifier, LinearModel):
    def decision_function(self, X: Any) -> Array:
        """A score for each class, or with two classes the one score of the second."""
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else scores.T

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))
