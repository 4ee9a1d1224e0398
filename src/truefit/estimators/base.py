"""What all estimators share: reading X, reporting a fit, and scoring rows."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from inspect import signature
from math import isfinite
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from truefit import errors, threads
from truefit.arrays import Array
from truefit.certificate import NEWTON_DECREMENT
from truefit.design import Design
from truefit.devices import fetched
from truefit.errors import InputError
from truefit.estimators.reading import dask_collections, frames, inputs
from truefit.problem import Data, NotFinite
from truefit.solvers import Goal, Solution

Other = TypeVar("Other", bound="Estimator")

READ_FROM_DATA = {"n_features_in_", "feature_names_in_", "categories_", "classes_", "_target_ndim"}

Finish = Callable[[Array], Array]  # from K × n scores to results with the rows last


def as_they_are(scores: Array) -> Array:
    return scores


@cache
def _parameters(kind: Any) -> frozenset[str]:
    return frozenset(signature(kind).parameters)


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by filters for either library's warning."""


class Estimator(BaseEstimator):
    """Subclasses define the parameters. Those they leave out take the values here."""

    fit_intercept: Any = True
    tol: Any = 1e-6
    max_iter: Any = None
    random_state: Any = None
    n_jobs: Any = None
    _separation = "the classes are separated by {}", "a finite C"  # a cause, and its remedy

    def _set(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they came, which is scikit-learn's convention."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def coef_names_(self) -> Array:
        """A name for each coefficient: a column's own, or `column=level` for a category."""
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            names = [f"x{position}" for position in range(self.n_features_in_)]
        return np.array(frames.coefficient_names(list(names), self.categories_), dtype=object)

    def _width(self) -> int:
        """How many coefficients each output has."""
        return int(frames.widths(self.n_features_in_, self.categories_).sum())

    @contextmanager
    def _fitting(self, X: Any, read: Callable[[Any], Design] | None = None) -> Iterator[Design]:
        """Read X, by default as the first rows. A fit that fails leaves the estimator as it was."""
        before = dict(self.__dict__)
        try:
            design = (read or self._read_first)(X)
            try:
                with self._threads(design):
                    yield design
            except NotFinite:
                raise inputs.unusable_cell(design, lambda: self.coef_names_.tolist()) from None
        except BaseException:
            self.__dict__ = before
            raise

    def _threads(self, design: Design) -> AbstractContextManager[None]:
        return threads.managed(self.n_jobs)

    def _read_first(self, X: Any) -> Design:
        """X for a new fit, whose columns are remembered."""
        inputs.read_choice("fit_intercept", self.fit_intercept, (True, False))
        self.__dict__.pop("feature_names_in_", None)
        self.categories_: frames.Categories = {}
        if not frames.is_frame(X):
            design = inputs.read_matrix(X)
            self.n_features_in_ = design.shape[1]
            return design
        inputs.require_cells(X.shape)
        names = frames.column_names(X)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        design, self.categories_ = frames.read_frame(X)
        self.n_features_in_ = len(names)
        return design

    def _like(self, kind: type[Other], **changed: Any) -> Other:
        """An estimator of that kind, with the parameters and the columns that this one has."""
        kinds: list[Any] = [kind, type(self)]
        shared = frozenset.intersection(*map(_parameters, kinds))
        other = kind(**{name: getattr(self, name) for name in shared} | changed)
        other._adopt(self)
        return other

    def _adopt(self, other: "Estimator") -> None:
        """Take what it has read of the columns and classes."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(
            {name: vars(other)[name] for name in READ_FROM_DATA & vars(other).keys()}
        )

    def _measure(self, metric: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> float:
        if dask_collections.is_dask(X):
            columns = dask_collections.predicted_beside(self.predict, X, y, sample_weight)
        else:
            columns = list(map(fetched, (self.predict(X), y, sample_weight)))
        predicted, truth, weights = columns
        return float(metric(truth, predicted, sample_weight=weights))

    def _goal(self) -> Goal:
        limit = None if self.max_iter is None else inputs.read_count("max_iter", self.max_iter)
        tol = self._usual_tol() if self.tol is None else inputs.read_number("tol", self.tol)
        return Goal(tol, limit, self._seed())

    def _usual_tol(self) -> float:
        return 1e-6

    def _seed(self) -> int:
        """With no seed given, fits are still repeatable."""
        if self.random_state is None or isinstance(self.random_state, Integral):
            return inputs.read_count("random_state", self.random_state or 0, least=0)
        return int(check_random_state(self.random_state).randint(2**31))

    def _certify(self, solution: Solution) -> None:
        """Keep the certificate, and warn with the cause and the remedy if it proves too little."""
        self.certificate_ = certificate = solution.certificate
        if certificate.converged:
            return
        if solution.separating:
            names = self.coef_names_[solution.separating].tolist()
            listed = ", ".join(map(repr, names[:10])) + (" and more" if len(names) > 10 else "")
            cause, penalty = self._separation
            message = (
                f"No optimum exists: {cause.format(listed)}, so the coefficients grow without "
                f"limit. Use a penalty ({penalty}), or leave such columns out."
            )
        elif certificate.iterations >= (self.max_iter or np.inf):
            message = f"{certificate}. It stopped at max_iter={self.max_iter}; raise that limit."
        elif certificate.gap == np.inf and certificate.measure == NEWTON_DECREMENT:
            cause, penalty = self._separation
            message = (
                f"{certificate}. The coefficients keep growing, as they do when "
                f"{cause.format('some columns')}. Use a penalty ({penalty})."
            )
        else:
            message = (
                f"{certificate}. Rounding stops further progress towards tol={self._goal().tol:g}. "
                "Strengthen the penalty, remove nearly collinear columns, centre and scale them "
                "for a kernel, or raise tol."
            )
        self._warn(message)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{type(self).__name__}: {message}", ConvergenceWarning, stacklevel=5)

    def _read_new(self, X: Any) -> Design:
        """X for a fitted model, with its columns checked against those of the fit."""
        if "n_features_in_" not in self.__dict__:
            raise exceptions.NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        if frames.is_frame(X):
            inputs.require_cells(X.shape)
            self._check_columns(frames.column_names(X))
            return frames.read_frame(X, self.categories_)[0]
        if self.categories_:
            raise InputError("The model was fitted on a frame with categories, so X must be one.")
        design = inputs.read_matrix(X)
        self._check_width(design.shape[1])
        return design

    def _linear_scores(
        self, design: Design, coef: Array, intercept: Any, finish: Finish = as_they_are
    ) -> Array:
        """`finish` of the K × n scores, applied while each block of them is in cache."""
        offsets = np.reshape(intercept, (-1, 1))
        if not design.dense and design.shape[0] > 1000:  # as each block's product would lay it out
            coef = np.asfortranarray(coef)

        def finished(rows: Design) -> Array:
            with np.errstate(all="ignore"):
                scores = rows.matvec(coef)
            if not (isfinite(np.vdot(scores, scores)) or np.isfinite(scores).all()):
                raise inputs.unusable_cell(design, lambda: self.coef_names_.tolist())
            scores += offsets
            return finish(scores)

        if design.shape[0] * design.row_entries <= 2**16:
            return finished(design)
        with threads.managed(self.n_jobs):
            data = Data(design, np.empty((0, design.shape[0])))
            if not design.on_host:
                return data.each_row(lambda block: finished(block.design))
            first = finished(design.rows(slice(1)))
            out = np.empty((design.shape[0], *first.shape[:-1]), first.dtype).T

            def fill(block: Data) -> tuple[()]:
                out[..., block.span] = finished(block.design)
                return ()

            data.total(fill)
            return out

    def _check_columns(self, names: list[Any]) -> None:
        fitted = list(getattr(self, "feature_names_in_", names))
        if names != fitted:
            unseen, missing = set(names) - set(fitted), set(fitted) - set(names)
            message = "The feature names should match those that were passed during fit.\n"
            for title, group in (
                ("unseen at fit time", unseen),
                ("seen at fit time, yet now missing", missing),
            ):
                if group:
                    listed = "".join(f"- {name}\n" for name in sorted(map(str, group))[:10])
                    message += f"Feature names {title}:\n{listed}"
            if not unseen and not missing:
                message += "Feature names must be in the same order as they were in fit.\n"
            raise InputError(message)
        self._check_width(len(names))

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
