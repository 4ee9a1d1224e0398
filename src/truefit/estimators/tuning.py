"""What the tuned estimators share: validate a path, choose a point, and fit it on all rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.linear import LinearModel
from truefit.estimators.path import WEAK_END, Curve, Path
from truefit.estimators.reading import inputs
from truefit.estimators.reading.partitions import ChunkReader
from truefit.estimators.reading.penalty import PenaltyShape
from truefit.estimators.reading.scorers import read_scoring
from truefit.losses import Loss
from truefit.problem import Data, NormalEquations, Problem
from truefit.problem.partitioned import Partitioned
from truefit.selection.folds import Folds, make_folds, numbered_folds
from truefit.selection.search import choose, search
from truefit.selection.validation import Validated, Validator
from truefit.solvers import Solution
from truefit.solvers.solving import solve_near


class Candidate(NamedTuple):
    template: LinearModel
    problem: Problem
    validated: Validated
    sums: NormalEquations | None
    columns: Array | None  # those of the problem, if it has only some


class Tuned(LinearModel):
    """Mixed into a family of models. `_plain` is the family's estimator for one strength."""

    cv: Any
    scoring: Any
    rule: Any
    eps: Any
    _plain: type[LinearModel]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows that share a value of `groups` stay on one side of every split."""
        with self._reading(X, y, sample_weight, groups) as (data, loss):
            rule = inputs.read_choice("rule", self.rule, ("best", "1se"))
            name = self._strength_name
            grid = inputs.read_grid(f"{name}s", getattr(self, f"{name}s"))
            depth = inputs.read_number("eps", self.eps, 1e-16, 1)
            templates = self._templates()
            scored = self._scored(data, sample_weight)
            scoring = read_scoring(self.scoring, templates[0], X, y, scored, loss)
            folds = self._folds(data, loss, groups)

            def validate(template: LinearModel) -> Candidate:
                shape = template._penalty_shape(data)
                columns = self._needed_columns(data, loss, shape)
                rows, judged = data, scored
                if columns is not None:
                    rows = data.columns(columns)
                    judged = rows.reweighted(scored.weights)
                    shape = shape.columns(columns[: rows.features.shape[1]])
                validator = Validator(rows, loss, shape, folds, scoring, judged, self._goal())
                validated = search(validator, grid, depth)
                return Candidate(template, validator.problem, validated, validator.sums, columns)

            winner = max(map(validate, templates), key=_best_score)
            found, columns = self._conclude(winner, rule, scoring.name), winner.columns
            self._keep(data, found if columns is None else found.spread(columns, data.width))
        return self

    def _needed_columns(self, data: Data, loss: Loss, shape: PenaltyShape) -> Array | None:
        """A scorer that is given whole models needs them all."""
        if data.design.occupied is None or callable(self.scoring):
            return None
        return Problem(data, loss, shape(data)).needed_columns

    def _templates(self) -> list[LinearModel]:
        """A plain estimator for each setting that is searched, besides the strength."""
        for name in {"l1_ratio", "l1_ratios"} & vars(self).keys():
            if not (ratios := np.ravel(getattr(self, name)).tolist()):
                raise InputError(f"{name} must hold at least one value.")
            return [self._like(self._plain, l1_ratio=ratio) for ratio in ratios]
        return [self._like(self._plain)]

    def _scored(self, data: Data, sample_weight: Any) -> Data:
        """Class weights steer the fit, but as in scikit-learn they do not weigh the scores."""
        if getattr(self, "class_weight", None) is None:
            return data
        if isinstance(data, Partitioned):
            return data.for_scores()
        return data.reweighted(inputs.read_weights(sample_weight, data.rows))

    def _read_chunks(self, reader: ChunkReader) -> tuple[Data, Loss]:
        outline = reader.outline
        narrow = outline.shape[1] < outline.largest_matrix
        cv = self._cv(outline.shape[1] if narrow else np.inf, reader.deals_itself)
        if not _leaves_one_out(cv):
            return reader.read_rows(cv)
        data, loss = reader.read_rows()
        exact = loss.quadratic and self._templates()[0].l1_ratio == 0 and narrow
        if not exact or not (cv == "alo" or self._has_closed_form(data)):
            raise InputError(
                f"cv={cv!r} needs all the rows in memory here. Give cv a number of folds."
            )
        return data, loss

    def _folds(self, data: Data, loss: Loss, groups: Any) -> Folds | None:
        """None where every row is to be left out by formula."""
        if data.rows < 2:
            raise InputError("Cross-validation needs at least 2 rows, but n_samples=1.")
        if isinstance(data, Partitioned):
            return numbered_folds(data)
        cv = self._cv(min(data.rows, data.width), groups is not None)
        if isinstance(cv, str) and cv == "alo" and not loss.smooth:
            raise InputError("cv='alo' needs a smooth loss. Use 'loo' or a number of folds.")
        if _leaves_one_out(cv) and (cv == "alo" or self._has_closed_form(data)):
            return None
        targets = loss.labels(data.y) if loss.classes else data.y[0]
        return make_folds(cv, targets, loss.classes > 0, groups, self._seed())

    def _cv(self, order: float, grouped: bool) -> Any:
        """`order` is that of the matrix that leaving one out would need."""
        if self.cv is None:
            return 5 if grouped else self._usual_cv(order)
        if grouped and _leaves_one_out(self.cv):
            raise InputError(f"cv={self.cv!r} leaves out single rows, so it cannot respect groups.")
        return self.cv

    def _usual_cv(self, order: float) -> Any:
        return 5

    def _has_closed_form(self, data: Data) -> bool:
        return False

    def _conclude(self, winner: Candidate, rule: str, scoring: str) -> Solution:
        template, problem, validated, sums, columns = winner
        if not validated.worst.converged:
            self._warn(f"Some fits along the path are {validated.worst}. {WEAK_END}")
        best, one_se = choose(validated.estimate)
        chosen = best if rule == "best" else one_se
        self.path_ = path = Path.of(
            template, problem.data, columns, validated.strengths, validated.stretches
        )
        self.curve_ = Curve(
            path.parameter,
            scoring,
            path.grid,
            *validated.estimate,
            path.sizes,
            best,
            one_se,
            chosen,
        )
        self.scores_ = validated.fold_scores
        self.best_score_ = float(validated.estimate.mean[best])
        self.l1_ratio_ = template.l1_ratio
        setattr(self, f"{path.parameter}s_", path.grid)
        setattr(self, f"{path.parameter}_", float(path.grid[chosen]))
        near = Solution(validated.coef(chosen, problem.data.width), path.certificates[chosen])
        final = problem.with_penalty(problem.penalty.scaled(validated.strengths[chosen]))
        return solve_near(final, self._goal(), near, sums)


def _leaves_one_out(cv: Any) -> bool:
    return isinstance(cv, str) and cv in ("loo", "alo")


def _best_score(candidate: Candidate) -> float:
    return float(np.nan_to_num(candidate.validated.estimate.mean, nan=-np.inf).max())
