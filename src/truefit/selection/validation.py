"""Cross-validation of a path: the one routine behind every tuned estimator."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import call
from typing import Any

import numpy as np

from truefit import progress, threads
from truefit.arrays import Array
from truefit.certificate import Certificate, worst
from truefit.errors import InputError
from truefit.losses import Loss
from truefit.penalties import Penalty
from truefit.problem import Data, NormalEquations, Problem
from truefit.selection.folds import Folds, partition
from truefit.selection.leave_one_out import LeaveOneOut, require_affordable
from truefit.selection.scoring import Estimate, Predictor, Scoring, SetScoring, average
from truefit.solvers import Goal
from truefit.solvers.paths import Hints, Stretch, follow, uses_normal_equations
from truefit.solvers.squared.ridge_path import RidgePath, ridge_path
from truefit.solvers.squared.wide_path import WidePath

FOLD_SLACK = 100  # times the tolerance
BRIEF = 2**17  # entries of X for each output
STORED_SUMS = 2**27  # numbers, over all folds


@dataclass(frozen=True)
class Validated:
    """A path on all rows, with each point's score on unseen ones."""

    strengths: Array
    stretches: list[Stretch]
    estimate: Estimate
    fold_scores: Array  # folds × points; one row where the folds are pooled
    worst: Certificate  # among the folds' fits

    def coef(self, point: int, width: int) -> Array:
        for stretch in self.stretches:
            if point < len(stretch.coefs):
                break
            point -= len(stretch.coefs)
        return stretch.spread(point, width)

    def then(self, weaker: "Validated") -> "Validated":
        return Validated(
            np.append(self.strengths, weaker.strengths),
            self.stretches + weaker.stretches,
            Estimate(*np.hstack([self.estimate, weaker.estimate])),
            np.hstack([self.fold_scores, weaker.fold_scores]),
            worst([self.worst, weaker.worst]),
        )


class Validator:
    """`penalise` gives the penalty of strength one for a set of rows, so that each fold learns its
    own scaling. With no `folds`, every row is left out by formula. `scored` is the data with the
    weights that scores take."""

    def __init__(
        self,
        data: Data,
        loss: Loss,
        penalise: Callable[[Data], Penalty],
        folds: Folds | None,
        scoring: Scoring,
        scored: Data,
        goal: Goal,
    ) -> None:
        self.problem = Problem(data, loss, penalise(data))
        self._penalise, self._scoring, self._scored = penalise, scoring, scored
        self._goal = goal
        self._folds = folds
        self._ends: dict[int, Array] = {}  # where each path has got to; −1 is that of all rows
        self._ridge: RidgePath | WidePath | None = None
        self._foreseen: tuple[Array, Estimate] | None = None
        self._by_formula: LeaveOneOut | None = None
        self._sums: list[NormalEquations] = []
        if folds is None:
            if loss.quadratic and self.problem.penalty.smooth:
                require_affordable(min(data.rows, data.width))
                self._ridge = ridge_path(self.problem)
            else:
                self._by_formula = LeaveOneOut(self.problem)
        elif data.resident and self._shares_sums(folds):
            tested = [fold.test for fold in folds]  # type: ignore[union-attr]
            self._sums = threads.parallel(partial(self.problem.normal_equations, False), tested)

    def _shares_sums(self, folds: Any) -> bool:
        """Whether one pass, summed fold by fold, gives every fold's X'X."""
        data = self.problem.data
        return (
            uses_normal_equations(self.problem)
            and len(folds) <= 50
            and len(folds) * data.width**2 <= STORED_SUMS
            and all(len(fold.test) for fold in folds)
            and partition(folds, data.rows)
        )

    @property
    def sums(self) -> NormalEquations | None:
        """Those of all rows, if they are at hand."""
        if self._ridge:
            return self._ridge.sums
        return reduce(NormalEquations.plus, self._sums) if self._sums else None

    @property
    def gains_by_foresight(self) -> bool:
        """Whether each call of `validate` takes a pass, which more strengths hardly lengthen."""
        return self._ridge is not None and not self.problem.data.resident

    def foresee(self, strengths: Array) -> None:
        """Score at once all the strengths that `validate` may be given."""
        self._foreseen = strengths, self._leave_one_out(strengths, [])

    def validate(self, strengths: Array, resume: bool = False) -> Validated:
        """If `resume`, these strengths continue those of the last call."""
        if not resume:
            self._ends.clear()
        progress.report(f"fitting {len(strengths)} penalties")
        if self._folds is None:
            stretches = self._whole_path(strengths)
            least_sure = worst(c for stretch in stretches for c in stretch.certificates)
            estimate = self._leave_one_out(strengths, stretches)
            return Validated(strengths, stretches, estimate, estimate.mean[None], least_sure)
        pooled, positions = all(fold.single for fold in self._folds), range(len(self._folds))
        together = self._together
        if self.problem.penalty.smooth:  # the path of all rows then guides those of the folds
            stretches = self._whole_path(strengths)
            guide = [coef for stretch in stretches for coef in stretch.coefs]
            results = together(partial(self._fold, strengths, guide, pooled), positions)
        else:
            tasks = [partial(self._fold, strengths, None, pooled, at) for at in positions]
            stretches, *results = together(call, [partial(self._whole_path, strengths), *tasks])
        results = [one for one in results if one]
        if not results:
            raise InputError(
                "No fold of cv can be scored. Each needs rows with weight to train on and to test, "
                "and for a classifier, tested classes that it also trains on. If the rows are "
                "sorted by class, shuffle or stratify them."
            )
        tested, outcomes, certificates = zip(*results, strict=True)
        if pooled:
            estimate = self._pool(np.concatenate(tested), np.concatenate(outcomes, axis=2))
            scores = estimate.mean[None]
        else:
            scores = np.array([outcome[0] for outcome in outcomes])
            estimate = average(scores) if len(scores) > 1 else Estimate(*outcomes[0])
        return Validated(strengths, stretches, estimate, scores, worst(certificates))

    def _together(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Steps so short that they are mostly Python's would only wait for each other's lock."""
        data, loss = self.problem.data, self.problem.loss
        if loss.quadratic:
            short = data.width <= 100 and (bool(self._sums) or data.entries < BRIEF)
        else:
            short = data.entries * loss.outputs < BRIEF and not loss.stiffness
        return list(map(task, items)) if short and data.resident else data.together(task, items)

    def _whole_path(self, strengths: Array) -> list[Stretch]:
        if self._ridge:
            return [Stretch(*self._ridge.solutions(strengths, self._goal))]
        return list(self._follow(-1, self.problem, strengths, None))

    def _follow(
        self, position: int, problem: Problem, strengths: Array, guide: list[Array] | None
    ) -> Iterable[Stretch]:
        others = [sums for at, sums in enumerate(self._sums) if at != position]
        sums = reduce(NormalEquations.plus, others) if others else None
        goal = self._goal
        if position >= 0:
            goal = fold_goal(problem, goal)
        for stretch in follow(
            problem, strengths, goal, Hints(self._ends.get(position), guide, sums)
        ):
            yield stretch
        if guide is None:
            self._ends[position] = stretch.spread(-1, problem.data.width)

    def _fold(
        self, strengths: Array, guide: list[Array] | None, pooled: bool, position: int
    ) -> tuple[Any, Array, Certificate] | None:
        """The rows tested, their estimate (or if `pooled`, their scores), and the worst fit."""
        assert self._folds is not None
        loss = self.problem.loss
        progress.report(f"fold {position + 1} of {len(self._folds)}")
        fold = self._folds[position]
        training = fold.training(self.problem.data)
        if not training.total_weight:
            return None
        known = None
        if loss.classes:
            # Rows of a class that the fold never saw cannot tell one penalty from another.
            digest = training.digest
            known = np.bincount(loss.labels(digest.y), digest.weights, loss.classes) > 0
            guide = guide if known.all() else None
            known &= known.sum() > 1
        if (testing := fold.testing(self._scored, loss, known)) is None:
            return None
        data, test = testing
        sums = self._sums[position] if self._sums else data.known_sums
        scoring = self._scoring
        if isinstance(scoring, SetScoring) and len(self._folds) > 1:
            scoring = replace(scoring, with_error=False)
        problem = Problem(training, loss, self._penalise(training))
        outcomes, certificates = [], list[Certificate]()
        for stretch in self._follow(position, problem, strengths, guide):
            predict = _predictor(stretch)
            models = partial(_model, stretch, strengths[len(certificates) :], data.width)
            certificates += stretch.certificates
            if pooled:
                outcomes.append(data.each_row(predict, test))
            elif (
                sums
                and len(self._folds) > 1
                and (errors := _squared_errors(scoring, sums, stretch)) is not None
            ):
                weight = data.total_weight if test is None else data.subset_weight(test)
                outcomes.append(np.array([-errors / weight, np.zeros_like(errors)]))
            else:
                outcomes.append(np.array(scoring.estimate(data, test, predict, models)))
        return test, np.concatenate(outcomes, axis=0 if pooled else 1), worst(certificates)

    def _leave_one_out(self, strengths: Array, stretches: list[Stretch]) -> Estimate:
        data = self._scored
        if self._foreseen:
            known, (mean, error) = self._foreseen
            at = np.abs(np.log(known[:, None] / strengths)).argmin(axis=0)
            return Estimate(mean[at], error[at])
        if self._ridge:
            return self._scoring.estimate(data, None, self._ridge.left_out(strengths))
        assert self._by_formula is not None
        points = [(stretch, at) for stretch in stretches for at in range(len(stretch.coefs))]

        def estimate(position: int) -> Estimate:
            stretch, at = points[position]
            assert self._by_formula is not None
            predict = self._by_formula.predictor(
                strengths[position], stretch.spread(at, data.width)
            )
            return self._scoring.estimate(data, None, predict)

        return Estimate(*np.hstack(threads.parallel(estimate, range(len(points)))))

    def _pool(self, rows: Array, scores: Array) -> Estimate:
        """One score from all the single rows that were left out."""
        data = self._scored
        place = np.zeros(data.rows, np.intp)
        place[rows] = np.arange(len(rows))
        return self._scoring.estimate(data, rows, lambda block: scores[..., place[block.span]])


def fold_goal(problem: Problem, goal: Goal) -> Goal:
    """A fold's fits only rank penalties. So they get a looser tolerance and, at the default one,
    no proof where Newton's decrement is a sound guide."""
    if goal.tol >= 1e-4:
        return goal
    curved = problem.penalty.smooth and not (problem.loss.quadratic or problem.loss.stiffness)
    tol = min(FOLD_SLACK * goal.tol, 1e-4)
    return replace(goal, tol=tol, prove=not curved or goal.tol < 1e-6)


def _squared_errors(scoring: Scoring, sums: NormalEquations, stretch: Stretch) -> Array | None:
    """Each point's summed squared error without reading a row, unless that would lose digits."""
    if scoring.name != "neg_mean_squared_error" or stretch.columns is not None:
        return None
    found = sums.evaluate(stretch.coefs)
    return None if found is None else 2 * found.losses.mean(axis=1)


def _model(stretch: Stretch, strengths: Array, width: int, point: int) -> tuple[Array, float]:
    return stretch.spread(point, width), strengths[point]


def _predictor(stretch: Stretch) -> Predictor:
    coefs, _, columns = stretch

    def predict(block: Data) -> Array:
        design = block.design if columns is None else block.design.columns(columns)
        return design.matvec(coefs.reshape(-1, coefs.shape[2])).reshape(*coefs.shape[:2], -1)

    return predict
