"""What all classifiers share: classes, their weights, and decisions from scores."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.base import Estimator, Finish
from truefit.estimators.linear import LinearModel
from truefit.estimators.reading import inputs
from truefit.estimators.reading.elsewhere import where_the_rows_are
from truefit.losses import Loss
from truefit.losses.multiclass import SCHEMES, for_classes
from truefit.problem import Data
from truefit.solvers import Solution


class Classifier(ClassifierMixin, Estimator):
    """Subclasses give `_loss`, and `_scores`: the raw scores of its outputs, outputs × rows."""

    classes_: Array
    class_weight: Any = None
    multiclass: Any = "argmax"

    @where_the_rows_are
    def decision_function(self, X: Any) -> Array:
        """A score for each class, or with two classes the one score of the second."""
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else self._class_scores(scores).T

    @where_the_rows_are
    def predict(self, X: Any) -> Array:
        winners = self._finished(X, self._winners)  # first, as it says if there was no fit
        return self.classes_.take(winners)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are given their own class."""
        return self._measure(accuracy_score, X, y, sample_weight)

    def _scores(self, X: Any) -> Array:
        raise NotImplementedError

    def _finished(self, X: Any, finish: Finish) -> Array:
        return finish(self._scores(X))

    def _winners(self, scores: Array) -> Array:
        return scores[0] > 0 if len(scores) == 1 else self._class_scores(scores).argmax(axis=0)

    def _loss(self) -> Loss:
        """The loss for `classes_`, by way of `_scheme`."""
        raise NotImplementedError

    def _scheme(self, binary: Loss, joint: Callable[[int], Loss]) -> Loss:
        scheme = inputs.read_choice("multiclass", self.multiclass, SCHEMES)
        return for_classes(len(self.classes_), scheme, binary, joint)

    def _class_scores(self, scores: Array) -> Array:
        return self._loss().class_scores(scores) if self.multiclass == "ovo" else scores

    def _read_targets(
        self, y: Any, sample_weight: Any, rows: int
    ) -> tuple[Array, Array | None, Loss]:
        """Set `classes_`. Returns the targets as the loss wants them, the weights and the loss."""
        labels, weights = self._read_classes(y, sample_weight, rows)
        return 2.0 * labels - 1 if len(self.classes_) == 2 else labels, weights, self._loss()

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
    _scores = _finished = LinearModel._scores

    def _assign(self, coef: Array, intercept: Array) -> None:
        centre = intercept.mean() if self._loss().shift_invariant else 0
        self.coef_, self.intercept_ = coef, intercept - centre

    def _keep(self, data: Data, solution: Solution) -> None:
        super()._keep(data, solution)
        self.n_iter_ = np.array([self.n_iter_])
