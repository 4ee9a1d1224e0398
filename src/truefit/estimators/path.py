"""A model at every strength of its penalty, and the validation curve along that path."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from truefit.arrays import Array
from truefit.certificate import Certificate
from truefit.errors import InputError
from truefit.estimators.linear import LinearModel
from truefit.estimators.reading import inputs
from truefit.problem import Data
from truefit.selection.grid import automatic_grid
from truefit.solvers.paths import Hints, Stretch, follow


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """Fits from the strongest penalty to the weakest. `path[i]` and `path.at(value)` are models.

    Attributes
    ----------
    parameter : "alpha" or "C".
    grid : Its value at each point.
    coefs, intercepts : Each point's `coef_` and `intercept_`, stacked.
    sizes : How many features each point uses.
    certificates : Each point's certificate.
    """

    template: LinearModel  # knows the parameters, columns and classes
    grid: Array
    columns: Array  # those that any point uses, with the intercept last
    values: Array  # points × K × columns
    spreads: Array  # those columns' standard deviations
    certificates: list[Certificate]

    @classmethod
    def of(
        cls,
        template: LinearModel,
        data: Data,
        places: Array | None,
        strengths: Array,
        stretches: list[Stretch],
    ) -> "Path":
        """`places` are those of the data's columns among the model's, if it has only some."""
        everything = np.arange(data.width)
        own = [everything if part.columns is None else part.columns for part in stretches]
        used = np.zeros(data.width, bool)
        used[-1] = data.intercept
        for part, place in zip(stretches, own, strict=True):
            used[place] |= part.coefs.any(axis=(0, 1))
        columns, position = np.flatnonzero(used), np.cumsum(used) - 1
        values = np.zeros((len(strengths), stretches[0].coefs.shape[1], len(columns)))
        first = 0
        for part, place in zip(stretches, own, strict=True):
            kept = used[place]
            values[first : first + len(part.coefs), :, position[place[kept]]] = part.coefs[
                ..., kept
            ]
            first += len(part.coefs)
        if data.intercept:
            values[..., -1] -= values @ data.design.shift[columns]
        with np.errstate(divide="ignore"):
            grid = 1 / strengths if template._strength_name == "C" else strengths
        certificates = [certificate for part in stretches for certificate in part.certificates]
        spreads, columns = (
            np.sqrt(data.variances[columns]),
            columns if places is None else places[columns],
        )
        return cls(template, grid, columns, values, spreads, certificates)

    def __len__(self) -> int:
        return len(self.grid)

    def __getitem__(self, point: int) -> Any:
        template, point = self.template, operator.index(point)
        model = template._like(type(template), **{self.parameter: float(self.grid[point])})
        raw = np.zeros((self.values.shape[1], template._width() + template.fit_intercept))
        raw[:, self.columns] = self.values[point]
        model._assign_raw(raw)
        model.certificate_ = self.certificates[point]
        model.n_iter_ = model.certificate_.iterations
        return model

    def __repr__(self) -> str:
        span = f"{self.parameter} from {self.grid[0]:.3g} to {self.grid[-1]:.3g}"
        return f"Path({type(self.template).__name__}, {len(self)} points, {span})"

    def at(self, value: float) -> Any:
        """The model at one of the grid's values."""
        for point in np.flatnonzero(np.isclose(self.grid, value, rtol=1e-9, atol=0)):
            return self[int(point)]
        raise InputError(f"{self.parameter}={value!r} is not on the grid of this {self!r}.")

    @property
    def parameter(self) -> str:
        return self.template._strength_name

    @property
    def coefs(self) -> Array:
        return np.array([self[point].coef_ for point in range(len(self))])

    @property
    def intercepts(self) -> Array:
        return np.array([self[point].intercept_ for point in range(len(self))])

    @property
    def sizes(self) -> Array:
        features = self.values[..., : len(self.columns) - self.template.fit_intercept]
        return features.any(axis=1).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Curve:
    """The score on unseen rows at each point of a path. Higher is better.

    `best`, `one_se` and `chosen` are positions in `grid`. `one_se` is the most penalised point
    within one standard error of the best.
    """

    parameter: str
    scoring: str
    grid: Array
    mean: Array
    error: Array
    sizes: Array
    best: int
    one_se: int
    chosen: int

    def __str__(self) -> str:
        lines = [f"{'':6}{self.parameter:>10}  {self.scoring:>24}  {'features':>8}"]
        for name, at in (("best", self.best), ("1se", self.one_se)):
            score = f"{self.mean[at]:.5g} ± {self.error[at]:.4g}"
            lines.append(f"{name:6}{self.grid[at]:10.4g}  {score:>24}  {self.sizes[at]:8}")
        return "\n".join(lines)


def fit_path(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    grid: Any = 100,
    eps: float = 1e-3,
) -> Path:
    """Fit a penalised model at many strengths, for about the price of one.

    Parameters
    ----------
    model : An estimator with an `alpha` or a `C`. Its other parameters apply; it is not changed.
    grid : Values of that parameter, or how many to derive from the data.
    eps : How far a derived grid reaches towards no penalty; smaller is further.
    """
    if not isinstance(model, LinearModel) or model._strength_name not in model.get_params():
        raise InputError(f"fit_path needs a truefit model with an alpha or a C, not {model!r}.")
    model = clone(model)
    strengths = inputs.read_grid(f"{model._strength_name} in grid", grid)
    with model._reading(X, y, sample_weight) as (data, loss):
        problem = model._problem(data, loss, 1.0)
        if (columns := problem.needed_columns) is not None:
            problem = problem.columns(columns)
        if isinstance(strengths, int):
            strengths = automatic_grid(problem, strengths, inputs.read_number("eps", eps, 1e-16, 1))
        stretches = list(follow(problem, strengths, model._goal(), Hints()))
        path = Path.of(model, problem.data, columns, strengths, stretches)
    if failed := [one for one in path.certificates if not one.converged]:
        model._warn(f"{len(failed)} of {len(path)} points are {failed[-1]}. {WEAK_END}")
    return path


WEAK_END = "Leave the weakest penalties out of the grid, or raise max_iter or tol."
