"""What the tuned estimators share: validate a path, choose a point, and fit it on all rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from truefit.errors import InputError
from truefit.estimators import inputs
from truefit.estimators.linear import LinearModel
from truefit.estimators.path import WEAK_END, Curve, Path
from truefit.estimators.scorers import read_scoring
from truefit.losses import Loss
from truefit.problem import Data, Problem
from truefit.selection.folds import Fold, make_folds
from truefit.selection.search import choose, search
from truefit.selection.validation import Validated, Validator
from truefit.solvers import Solution
from truefit.solvers.choose import solve_near


class Candidate(NamedTuple):
    template: LinearModel
    problem: Problem
    validated: Validated


class Tuned(LinearModel):
    """Mixed into a family of models. `_plain` is the family's estimator for one strength."""

    cv: Any
    scoring: Any
    rule: Any
    eps: Any
    _plain: type[LinearModel]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows that share a value of `groups` stay on one side of every split."""
        with self._fitting(X) as design:
            data, loss = self._read_rows(design, y, sample_weight)
            rule = inputs.read_choice("rule", self.rule, ("best", "1se"))
            name = self._strength_name
            grid = inputs.read_grid(f"{name}s", getattr(self, f"{name}s"))
            depth = inputs.read_number("eps", self.eps, 1e-16, 1)
            templates = self._templates()
            # Class weights steer the fit, but as in scikit-learn they do not weigh the scores.
            scored = data.reweighted(inputs.read_weights(sample_weight, data.rows))
            scoring = read_scoring(self.scoring, templates[0], X, y, scored, loss)
            folds = self._folds(data, loss, groups)

            def validate(template: LinearModel) -> Candidate:
                shape = template._penalty_shape(data)
                validator = Validator(data, loss, shape, folds, scoring, scored, self._goal())
                return Candidate(template, validator.problem, search(validator, grid, depth))

            winner = max(map(validate, templates), key=_best_score)
            self._keep(data, self._conclude(winner, rule, scoring.name))
        return self

    def _templates(self) -> list[LinearModel]:
        """A plain estimator for each setting that is searched, besides the strength."""
        for name in {"l1_ratio", "l1_ratios"} & self.get_params().keys():
            if not (ratios := np.ravel(getattr(self, name)).tolist()):
                raise InputError(f"{name} must hold at least one value.")
            return [self._like(self._plain, l1_ratio=ratio) for ratio in ratios]
        return [self._like(self._plain)]

    def _folds(self, data: Data, loss: Loss, groups: Any) -> list[Fold] | None:
        """None where every row is to be left out by formula."""
        cv = self._usual_cv(data) if self.cv is None else self.cv
        if data.rows < 2:
            raise InputError("Cross-validation needs at least 2 rows, but n_samples=1.")
        if isinstance(cv, str) and cv in ("loo", "alo") and groups is not None:
            if self.cv is not None:
                raise InputError(f"cv={cv!r} leaves out single rows, so it cannot respect groups.")
            cv = 5
        if isinstance(cv, str) and cv == "alo" and not loss.smooth:
            raise InputError("cv='alo' needs a smooth loss. Use 'loo' or a number of folds.")
        if isinstance(cv, str) and (cv == "alo" or (cv == "loo" and self._has_closed_form(data))):
            return None
        targets = loss.labels(data.y) if loss.classes else data.y[0]
        return make_folds(cv, targets, loss.classes > 0, groups, self._seed())

    def _usual_cv(self, data: Data) -> Any:
        return 5

    def _has_closed_form(self, data: Data) -> bool:
        return False

    def _conclude(self, winner: Candidate, rule: str, scoring: str) -> Solution:
        template, problem, validated = winner
        if not validated.worst.converged:
            self._warn(f"Some fits along the path are {validated.worst}. {WEAK_END}")
        best, one_se = choose(validated.estimate)
        chosen = best if rule == "best" else one_se
        self.path_ = path = Path.of(
            template, problem.data, validated.strengths, validated.stretches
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
        return solve_near(final, self._goal(), near)


def _best_score(candidate: Candidate) -> float:
    return float(np.nan_to_num(candidate.validated.estimate.mean, nan=-np.inf).max())
