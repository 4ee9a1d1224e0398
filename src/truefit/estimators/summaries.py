"""`summary()` for the estimators: what they keep for it, and when its errors would not hold."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from truefit.arrays import Array
from truefit.certificate import NEWTON_DECREMENT
from truefit.errors import InputError
from truefit.estimators.base import Estimator
from truefit.estimators.reading import frames, inputs
from truefit.inference import gathering
from truefit.inference.fitted import Fitted
from truefit.inference.information import Information
from truefit.inference.likelihood import tabulate_kept, tabulate_rows, tabulate_separated
from truefit.inference.notes import BIASED, NO_OPTIMUM, NOT_CONVERGED, OTHER_ROWS
from truefit.inference.request import Request, read_errors
from truefit.inference.spread import read_level
from truefit.inference.summary import FitSummary
from truefit.losses import Loss, Squared
from truefit.losses.multiclass import Reduction
from truefit.problem import Data
from truefit.solvers import Solution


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
            tables = [tabulate_kept(*target, request) for target in self._by_target(fit)]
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

    def _by_target(self, fit: Fitted) -> list[tuple[Fitted, Information | None]]:
        kept = self._information
        return [(one, kept and kept.of_target(at)) for at, one in enumerate(fit.by_target())]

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
            if self._separated:
                return [tabulate_separated(fit, request, whole)]
            targets = self._by_target(fit)
            problems = map(whole.part, range(len(targets))) if len(targets) > 1 else [whole]
            return [
                tabulate_rows(*target, request, problem, self._goal().tol)
                for target, problem in zip(targets, problems, strict=True)
            ]


def read_weights_kind(weights: Any) -> bool | None:
    kind = inputs.read_choice("weights", weights, (None, "count", "precision"))
    return None if kind is None else kind == "count"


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
