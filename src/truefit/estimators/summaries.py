"""`summary()` and prediction intervals for the estimators."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from truefit import threads
from truefit.arrays import Array
from truefit.certificate import NEWTON_DECREMENT
from truefit.errors import InputError
from truefit.estimators.base import Estimator
from truefit.estimators.reading import frames, inputs
from truefit.inference import gathering
from truefit.inference.information import Information
from truefit.inference.likelihood import (
    NO_OPTIMUM,
    NOT_CONVERGED,
    TOO_FEW_ROWS,
    TOO_LARGE,
    Fitted,
    Request,
    read_errors,
    tabulate,
    tabulate_separated,
)
from truefit.inference.spread import Spread, read_level
from truefit.inference.summary import FitSummary
from truefit.losses import Loss, Squared
from truefit.losses.multiclass import Reduction
from truefit.problem import Data, Problem
from truefit.solvers import Solution
from truefit.solvers.costs import LARGEST_MATRIX

BIASED = (
    "There are no standard errors or p-values: {}, so the usual ones would be wrong. Unpenalised "
    "LinearRegression, LogisticRegression and PoissonRegressor have them."
)
NOT_KEPT = "The fit kept too little for standard errors. Pass its rows again: summary(X, y)."
OTHER_ROWS = "X, y and sample_weight must be the rows that the model was fitted to: {}."


class Summarised(Estimator):
    """For an estimator with `coef_` and `intercept_`."""

    coef_: Array
    intercept_: Any
    _assign_raw: Callable[[Array], None]
    _likelihood: str | None = None  # its name, where with no penalty it is maximum likelihood
    _unbiased = False  # whether the last fit was
    _separated = False
    _information: Information | None = None

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        errors: str | None = None,
        groups: Any = None,
        level: float = 0.95,
        reference: dict[Any, Any] | None = None,
        weights: str | None = None,
    ) -> Any:
        """The coefficients with, where they are valid, standard errors, tests and intervals.

        Returns a `FitSummary`, or with several targets a list of them.

        Parameters
        ----------
        X, y, sample_weight : The rows of the fit again, for any errors but classical ones.
        errors : "classical", "robust" (HC1), "HC0" to "HC3", or "clustered".
        groups : Each row's cluster. With it, errors are clustered by default.
        level : Of the intervals.
        reference : For some categories by name, the level to compare with. By default the first.
        weights : Whether a weight is a "count" of rows or a row's "precision". By default, whole
            numbers are counts.
        """
        fit = self._fitted(reference)
        kind = read_errors(errors, groups is not None)
        request = Request(kind, None, read_level(level), read_weights_kind(weights))
        if (kind == "clustered") != (groups is not None):
            raise InputError("errors='clustered' and groups go together.")
        if reason := self._objection(kind):
            return fit.plain(reason, *self._fit_notes())
        if X is None and kind != "classical":
            raise InputError(f"{kind} errors need the rows: summary(X, y, errors={errors!r}).")
        if X is None and self._separated:
            return fit.plain(NO_OPTIMUM, "For any that are finite all the same: summary(X, y).")
        if X is None:
            tables = [self._tabulate(fit, at, request) for at in range(_targets(fit))]
        else:
            tables = self._tabulate_rows(fit, request, X, y, sample_weight, groups)
        return tables if len(tables) > 1 else tables[0]

    def _inform(self, data: Data, solution: Solution) -> None:
        """After a fit, keep what its standard errors need."""
        if self._likelihood is None:
            return
        bounds = (
            getattr(self, name, None) is not None for name in ("lower_bounds", "upper_bounds")
        )
        free = not (getattr(self, "positive", False) or any(bounds))
        self._unbiased = free and solution.certificate.measure == NEWTON_DECREMENT
        self._information, self._separated = None, bool(solution.separating)
        if self._unbiased and solution.certificate.converged:
            self._information, coef = gathering.after_fit(data, self._summary_loss(), solution)
            if coef is not solution.coef:
                self._assign_raw(data.raw(coef))

    def _summary_loss(self) -> Loss:
        loss = self._loss  # type: ignore[attr-defined]
        return loss() if hasattr(self, "classes_") else loss(1)

    def _fitted(self, reference: dict[Any, Any] | None = None) -> Fitted:
        check_is_fitted(self, "coef_")
        raw = np.atleast_2d(self.coef_)
        title = str(self._likelihood if self._unbiased else type(self).__name__)
        if self.fit_intercept:
            raw = np.column_stack([raw, np.broadcast_to(self.intercept_, len(raw))])
        labels = [str(label) for label in getattr(self, "classes_", [])]
        outputs = labels or [f"y{at}" for at in range(len(raw))]
        loss = self._summary_loss() if self._likelihood else Squared()
        if len(labels) == 2:
            title += f": {'log odds' if self._likelihood else 'score'} of {labels[1]!r}"
        elif labels and getattr(self, "multiclass", None) == "ovo":
            outputs = [f"{a} v {b}" for at, a in enumerate(labels) for b in labels[at + 1 :]]
        elif labels and self._unbiased and not isinstance(loss, Reduction):
            base = self._reference()  # type: ignore[attr-defined]
            title += f": log odds against {labels[base or 0]!r}"
            if base is not None:
                raw, outputs = np.delete(raw, base, axis=0), labels[:base] + labels[base + 1 :]
        names = self.coef_names_.tolist()
        return Fitted(title, loss, raw, self.fit_intercept, names, outputs, self._levels(reference))

    def _levels(self, reference: dict[Any, Any] | None) -> list[list[int]]:
        """The columns of each category, its reference level first."""
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        ends = np.cumsum(frames.widths(self.n_features_in_, self.categories_))
        wanted, categories = dict(reference or {}), []
        for at, levels in self.categories_.items():
            columns, known = list(range(ends[at] - len(levels), ends[at])), levels.tolist()
            if names[at] in wanted:
                level = inputs.read_choice(
                    f"reference[{names[at]!r}]", wanted.pop(names[at]), known
                )
                columns.insert(0, columns.pop(known.index(level)))
            categories.append(columns)
        for name in wanted:
            raise InputError(f"reference names {name!r}, which is not a category in X.")
        return categories

    def _objection(self, errors: str) -> str | None:
        """Why the usual standard errors would not hold."""
        if hasattr(self, "curve_"):
            return BIASED.format("the penalty was tuned on these rows")
        if not self._likelihood:
            return BIASED.format("this is not a maximum-likelihood fit")
        if not self._unbiased:
            return BIASED.format("a penalty or a bound biases the coefficients")
        if isinstance(self._summary_loss(), Reduction):
            return "There are standard errors only with multiclass='argmax'."
        if not self.certificate_.converged and not self._separated:
            return NOT_CONVERGED
        if getattr(self, "class_weight", None) is not None and errors == "classical":
            return (
                "Class weights are not observations, so classical errors would be wrong. Use "
                "summary(X, y, errors='robust')."
            )
        return None

    def _fit_notes(self) -> list[str]:
        notes = [f"Certificate: {self.certificate_}"] if hasattr(self, "certificate_") else []
        if (curve := getattr(self, "curve_", None)) is not None:
            notes.append(
                f"{curve.parameter} = {curve.grid[curve.chosen]:.4g}, by cross-validation."
            )
        return notes

    def _tabulate(self, fit: Fitted, target: int, request: Request) -> FitSummary:
        fit, found = _one_target(fit, target), self._information
        if found and found.root is None and found.count() <= fit.raw.shape[1]:
            return fit.plain(TOO_FEW_ROWS)
        if found is None or found.root is None or found.root.error > gathering.USELESS:
            return fit.plain(TOO_LARGE if fit.raw.size > LARGEST_MATRIX else NOT_KEPT)
        own = slice(target, target + 1)
        found = replace(found, losses=found.losses[own], null_losses=found.null_losses[own])
        return tabulate(fit, found, request)

    def _tabulate_rows(
        self, fit: Fitted, request: Request, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> list[FitSummary]:
        reader: Any = copy.copy(self)
        with reader._reading(X, y, sample_weight) as (data, loss):
            again = reader.coef_names_.tolist() if hasattr(reader, "feature_names_in_") else None
            named = again and hasattr(self, "feature_names_in_")
            if reader._width() != len(fit.names) or (named and again != fit.names):
                raise InputError(OTHER_ROWS.format("the columns or their levels differ"))
            classes = (getattr(model, "classes_", np.empty(0)).tolist() for model in (self, reader))
            if next(classes) != next(classes) or loss.outputs != len(fit.raw):
                raise InputError(OTHER_ROWS.format("the targets differ"))
            if groups is not None:
                request = request._replace(groups=_read_groups(groups, data))
            if getattr(self, "class_weight", None) is not None:
                request = request._replace(frequencies=False)
            whole = gathering.unpenalised(data, loss)
            problems = [whole]
            if _targets(fit) > 1:
                problems = [whole.part(at) for at in range(loss.outputs)]
            return [self._tabulate_problem(fit, *one, request) for one in enumerate(problems)]

    def _tabulate_problem(
        self, fit: Fitted, target: int, problem: Problem, request: Request
    ) -> FitSummary:
        fit, kept = _one_target(fit, target), self._information
        if self._separated:
            return tabulate_separated(fit, request, problem)
        found, gap = gathering.from_rows(problem, problem.data.shifted(fit.raw))
        if kept and (kept.rows != found.rows or not np.isclose(kept.weight, found.weight)):
            raise InputError(
                OTHER_ROWS.format(f"there were {kept.rows:,}, of weight {kept.weight:g}")
            )
        if gap > 10 * max(self.tol, 1e-8):
            raise InputError(OTHER_ROWS.format("the coefficients are not the optimum for these"))
        if kept and len(kept.losses) and fit.loss.quadratic:  # the solver had more digits of it
            found = replace(found, losses=kept.losses[target : target + 1])
        return tabulate(fit, found, request, problem)


class WithIntervals(Summarised):
    """For a regression with normal noise."""

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        mean: bool = False,
        sample_weight: Any = None,
        weights: str | None = None,
    ) -> Array:
        """Rows × 2: the limits within which that share of new targets lies, or their `mean`.

        They are NaN where the fitted rows do not determine the mean, as for an unseen level.
        `sample_weight` is the precision of the new rows, and `weights` is as for `summary`.
        """
        predictions = self.predict(X)  # type: ignore[attr-defined]
        spread = self._spread(weights)
        precisions = inputs.read_weights(sample_weight, len(predictions))
        half = spread.half_widths(self._variances(X, spread), level, precisions, mean)
        return predictions.reshape(-1, 1) + np.outer(half, [-1, 1])

    def _spread(self, weights: str | None = None) -> Spread:
        if len(np.atleast_2d(self.coef_)) > 1:
            raise InputError("Intervals are for one target. Fit the targets one at a time.")
        if not self._unbiased:
            raise InputError("A fit with bounds has no prediction intervals.")
        if (found := self._information) is None or found.root is None:
            raise InputError(
                f"Prediction intervals need at most {gathering.KEPT_ORDER:,} coefficients, and "
                "more rows than that. BayesianRidge has no such limit."
            )
        return Spread.of_least_squares(found, self.fit_intercept, read_weights_kind(weights))

    def _variances(self, X: Any, spread: Spread) -> Array:
        design = self._read_new(X)

        def variances(block: Data) -> Array:
            rows = block.design
            return spread.variances(rows.toarray() if rows.dense else rows.tocsr())

        with threads.managed(self.n_jobs):
            return Data(design, np.empty((0, design.shape[0]))).each_row(variances)


def read_weights_kind(weights: Any) -> bool | None:
    kind = inputs.read_choice("weights", weights, (None, "count", "precision"))
    return None if kind is None else kind == "count"


def _targets(fit: Fitted) -> int:
    return len(fit.raw) if fit.loss.quadratic else 1


def _one_target(fit: Fitted, at: int) -> Fitted:
    if _targets(fit) == 1:
        return fit
    return replace(fit, title=f"{fit.title}, target {at}", raw=fit.raw[at : at + 1])


def _read_groups(groups: Any, data: Data) -> Array:
    if not data.resident:
        raise InputError("Clustered errors need the rows in memory.")
    values = np.asarray(groups)
    if values.shape != (data.rows,):
        raise InputError(f"groups has the shape {values.shape}, but X has {data.rows} rows.")
    if values.dtype.kind in "fM" and (missing := np.isnan(values)).any():
        raise InputError(f"groups has a missing value in row {missing.argmax()}.")
    if values.dtype.kind in "fM":
        return np.unique(values, return_inverse=True)[1]
    try:
        return inputs.read_labels(values, data.rows)[1]
    except InputError as error:
        raise InputError(str(error).replace("y ", "groups ", 1)) from None
