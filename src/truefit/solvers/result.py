"""What a solver is asked for, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from truefit import progress
from truefit.arrays import Array
from truefit.certificate import DUALITY_GAP, Certificate
from truefit.problem import NormalEquations, Point, Problem
from truefit.solvers.factor import Factor

POLISHED = 2**16  # entries of X, up to which an iterative method goes well past the tolerance


@dataclass(frozen=True)
class Goal:
    tol: float = 1e-6
    max_iter: int | None = None  # None leaves each method its own limit
    seed: int = 0
    hurry: bool = False  # stop at the first proof, as a point on a path may
    keep_dual: bool = False
    prove: bool = True  # if not, the Newton decrement is taken on trust
    overlapping: bool = False  # the columns are known to be correlated, as those of splines are

    def steps(self, usual: int) -> range:
        return range(1, (usual if self.max_iter is None else self.max_iter) + 1)

    def aim(self, small: bool, finest: float) -> float:
        """The gap to work towards. A small problem is polished, unless `tol` is loose."""
        return min(self.tol, finest) if small and not self.hurry and self.tol <= 1e-4 else self.tol

    def certify(
        self, gap: float, method: str, iterations: int, measure: str = DUALITY_GAP
    ) -> Certificate:
        return Certificate(float(gap), bool(gap <= self.tol), method, iterations, measure)

    def report(self, method: str, iteration: int, gap: float) -> None:
        if not self.hurry:
            progress.report(f"{method}: step {iteration}, gap about {gap:.0e}")


class Remains(NamedTuple):
    """What an unpenalised fit had at hand when it ended, from which standard errors follow."""

    factor: Factor  # of the Hessian
    losses: Array  # at the solution, for each target
    null_losses: Array
    step: Array | None = None  # taken since the Hessian was formed, if that changes it


@dataclass(frozen=True)
class Solution:
    coef: Array  # K × p, for the shifted design
    certificate: Certificate
    dual: Array | None = None
    raw: Array | None = None  # for the user's columns, if known to more digits than `coef` gives
    separating: list[int] = field(default_factory=list)  # columns for which no optimum exists
    aliased: Array | None = None  # which columns the others determine, if the method can tell
    rank: int | None = None
    point: Point | None = None  # the loss and slope at `coef`, if the certificate gave them
    values: Array | None = None  # the objective of each least-squares target
    remains: Remains | None = None
    sums: NormalEquations | None = None  # if they hold all that the rows say
    by: object = None  # the solver that finished, if another had to hand over

    def spread(self, columns: Array, width: int) -> "Solution":
        """From those columns to all of them, with zeros for the rest."""
        coef = np.zeros((len(self.coef), width))
        coef[:, columns] = self.coef
        separating = columns[self.separating].tolist()
        return Solution(coef, self.certificate, self.dual, separating=separating)


Solver = Callable[[Problem, Array | None, Goal], Solution]  # one method, from a start
Solve = Callable[[Problem, Goal, Array | None], Solution]  # whichever methods suit the problem
Inverse = Callable[[Array], Array]  # about that of a Hessian, applied to a gradient
