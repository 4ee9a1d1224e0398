"""From an estimator's parameters to a penalty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.reading import frames, inputs
from truefit.penalties import Penalty
from truefit.problem import Data


@dataclass(frozen=True)
class PenaltyShape:
    """A penalty but for its strength, and but for the scales that each set of rows will give."""

    l1_ratio: float
    factors: Array
    standardized: Array
    bounds: tuple[Array, Array] | None
    mean_loss: bool = False  # whether the loss is a mean over the rows, as the lasso's is

    @classmethod
    def read(
        cls, model: Any, width: int, l1_ratio: Any = 0.0, mean_loss: bool = False
    ) -> "PenaltyShape":
        def option(name: str, default: float) -> Array:
            return _per_coefficient(model, name, default, width)

        factors = option("penalty_factor", 1.0)
        given = getattr(model, "penalty_factor", None) is not None
        if given and not 0 <= factors.min() <= factors.max() < np.inf:
            raise InputError("penalty_factor must be finite and not negative.")
        bounds = None
        positive = inputs.read_choice("positive", getattr(model, "positive", False), (True, False))
        if positive or any(getattr(model, f"{side}_bounds", None) is not None for side in SIDES):
            lower, upper = option("lower_bounds", -np.inf), option("upper_bounds", np.inf)
            lower = np.maximum(lower, 0) if positive else lower
            for at in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)):
                raise InputError(
                    f"No coefficient of {model.coef_names_[at]!r} lies between its lower_bounds, "
                    f"{lower[at]:g}, and its upper_bounds, {upper[at]:g}."
                )
            bounds = lower, upper
        ratio = inputs.read_number("l1_ratio", 0 if l1_ratio is None else l1_ratio, 0, 1)
        return cls(ratio, factors, option("standardize", 0.0) != 0, bounds, mean_loss)

    @property
    def unitless(self) -> Array | None:
        """The columns, if there are any, that no small units would make negligible."""
        columns = self.standardized | (self.factors == 0)
        return columns if columns.any() else None

    def columns(self, index: Array) -> "PenaltyShape":
        """For a shape without bounds."""
        return replace(self, factors=self.factors[index], standardized=self.standardized[index])

    def __call__(self, data: Data) -> Penalty:
        """The penalty of strength one for these rows."""
        width = len(self.factors)
        l1 = l2 = np.zeros(width + data.intercept)
        l2[:width] = self.factors
        if self.standardized.any():
            scales = np.ones(data.width)
            np.copyto(scales[:width], data.variances[:width], where=self.standardized)
            scales[scales == 0] = 1
            l1, l2 = l1 * np.sqrt(scales), l2 * scales
        size = data.total_weight if self.mean_loss else 1.0
        bounds = self.bounds
        if bounds and data.intercept:
            bounds = np.append(bounds[0], -np.inf), np.append(bounds[1], np.inf)
        l1_term = l1 * (size * self.l1_ratio) if self.l1_ratio else None
        return Penalty(l2 * (size * (1 - self.l1_ratio)), l1_term, bounds)


SIDES = ("lower", "upper")


def _per_coefficient(model: Any, name: str, default: float, width: int) -> Array:
    """An option given as one value, a value for each coefficient or column, or a dict by name."""
    given = getattr(model, name, None)
    if given is None or isinstance(given, Real):
        return np.full(width, float(default if given is None else given))
    widths = frames.widths(model.n_features_in_, model.categories_)
    try:
        if not isinstance(given, Mapping):
            values = np.asarray(given, np.float64)
            if values.shape == (len(widths),):
                return np.repeat(values, widths)
            return np.array(np.broadcast_to(values, width))
        values = np.full(width, default)
        names = model.coef_names_
        columns = np.repeat(getattr(model, "feature_names_in_", names), widths)
        unknown = [key for key in given if not ((names == key) | (columns == key)).any()]
        for key, value in given.items():
            values[(names == key) | (columns == key)] = value
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be one value, {width} values or a dict by column name, not {given!r}."
        ) from None
    if unknown:
        raise InputError(f"{name} names {unknown[0]!r}, which is not a column of X.")
    return values
