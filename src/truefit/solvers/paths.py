"""One problem at a falling sequence of penalty strengths, each solution starting the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.certificate import Certificate, worst
from truefit.problem import NormalEquations, Problem
from truefit.solvers.choose import solvers_for
from truefit.solvers.costs import Costs
from truefit.solvers.l1.lasso_run import lasso_run, suits_a_run
from truefit.solvers.l1.proximal import ProximalNewton
from truefit.solvers.l1.screening import LONGEST_RUN, screened_path, worth_screening
from truefit.solvers.l1.swept_run import suits_sweeps
from truefit.solvers.lone_columns import LoneColumns
from truefit.solvers.result import Goal, Solution, Solver
from truefit.solvers.row_space import RowSpace
from truefit.solvers.smooth.lagged import LaggedNewton
from truefit.solvers.smooth.newton import newton
from truefit.solvers.solving import solve
from truefit.solvers.squared.compressed import Compressed
from truefit.solvers.squared.ridge_path import RidgePath, ridge_path

STRETCH_ENTRIES = 2**20


class Stretch(NamedTuple):
    """Consecutive points of a path. `coefs` is points × K × columns; other columns are zero."""

    coefs: Array
    certificates: list[Certificate]
    columns: Array | None = None  # all of them

    def spread(self, point: int, width: int) -> Array:
        """One point's coefficients over all columns."""
        if self.columns is None:
            return self.coefs[point]
        coef = np.zeros((self.coefs.shape[1], width))
        coef[:, self.columns] = self.coefs[point]
        return coef


class Hints(NamedTuple):
    """What may make a path faster, though never different."""

    start: Array | None = None
    guide: Sequence[Array] | None = None  # the path of nearly the same rows
    sums: NormalEquations | None = None


def uses_normal_equations(problem: Problem) -> bool:
    """Whether a path is best found from X'X alone."""
    if not problem.loss.quadratic:
        return False
    if not problem.data.resident:
        return problem.data.known_sums is not None
    costs = Costs(problem)
    if costs.ridge_path_by_columns > min(costs.ridge_path_by_rows, costs.iterative_path):
        return False
    swept = worth_screening(problem) and suits_sweeps(problem, np.ones(LONGEST_RUN))
    return problem.penalty.smooth or (costs.rows >= 2 * costs.width and not swept)


def follow(problem: Problem, strengths: Array, goal: Goal, hints: Hints) -> Iterator[Stretch]:
    """The solutions with the problem's penalty times each strength."""
    goal = replace(goal, hurry=True)
    costs, smooth = Costs(problem), problem.penalty.smooth
    if smooth and problem.loss.quadratic and RidgePath.suits(problem):
        path = ridge_path(problem, hints.sums)
        for batch in np.array_split(strengths, -(-len(strengths) // _batch(problem))):
            yield _mended(problem, batch, goal, Stretch(*path.solutions(batch, goal)))
    elif LoneColumns.suit(problem) and strengths.min() > 0:
        fewer = LoneColumns(problem)
        start = None if hints.start is None else fewer.lower(hints.start)
        guide = hints.guide and list(map(fewer.lower, hints.guide))
        yield from _lifted(fewer, follow(fewer.reduced, strengths, goal, Hints(start, guide)))
    elif problem.loss.splits:
        yield _side_by_side(problem, strengths, goal, hints)
    elif uses_normal_equations(problem) and strengths.min() > 0:
        sums = hints.sums or problem.normal_equations()
        if suits_a_run(problem, strengths) or (problem.data.width <= 50 and not smooth):
            yield _stretch(lasso_run(problem, strengths, hints.start, goal, sums))
            return
        few_rows = Compressed(problem, sums)
        start = None if hints.start is None else few_rows.lower(hints.start)
        yield from _lifted(few_rows, _warm(few_rows.reduced, strengths, goal, Hints(start)))
    elif smooth and costs.row_space(50) < min(50 * costs.newton_step, costs.iterative_path):
        few_columns = RowSpace(problem)
        yield from _lifted(few_columns, _warm(few_columns.reduced, strengths, goal, Hints()))
    elif worth_screening(problem) and problem.loss.smooth and strengths.min() > 0:
        for columns, found in screened_path(problem, strengths.tolist(), hints.start, goal):
            yield _stretch(found)._replace(columns=columns)
    else:
        yield from _warm(problem, strengths, goal, hints)


def _mended(problem: Problem, strengths: Array, goal: Goal, stretch: Stretch) -> Stretch:
    """Solve on their own the points for which a shared decomposition lacked the digits."""
    for at, certificate in enumerate(stretch.certificates):
        if not certificate.converged:
            found = solve(problem.with_penalty(problem.penalty.scaled(strengths[at])), goal)
            if found.certificate.gap < certificate.gap:
                stretch.coefs[at], stretch.certificates[at] = found.coef, found.certificate
    return stretch


def _side_by_side(problem: Problem, strengths: Array, goal: Goal, hints: Hints) -> Stretch:
    """The paths of independent problems, as the outputs of one."""
    coefs = np.zeros((len(strengths), *problem.shape))

    def one(at: int) -> list[Certificate]:
        start = None if hints.start is None else hints.start[[at]]
        guide = hints.guide and [coef[[at]] for coef in hints.guide]
        certificates: list[Certificate] = []
        part = problem.part(at)
        if not part.data.total_weight:
            return [goal.certify(0, "no rows", 0)] * len(strengths)
        for stretch in follow(part, strengths, goal, Hints(start, guide)):
            for point, certificate in enumerate(stretch.certificates):
                coefs[len(certificates), at] = stretch.spread(point, problem.data.width)[0]
                certificates.append(certificate)
        return certificates

    each = problem.data.together(one, range(problem.loss.outputs))
    return Stretch(coefs, list(map(worst, zip(*each, strict=True))))


def _warm(problem: Problem, strengths: Array, goal: Goal, hints: Hints) -> Iterator[Stretch]:
    if suits_a_run(problem, strengths):
        yield _stretch(lasso_run(problem, strengths, hints.start, goal))
        return
    solutions = _solutions(problem, strengths, goal, hints)
    while batch := list(islice(solutions, _batch(problem))):
        yield _stretch(batch)


def _solutions(problem: Problem, strengths: Array, goal: Goal, hints: Hints) -> Iterator[Solution]:
    solver = _remembering(problem, goal) if strengths.min() > 0 else None
    smooth = problem.penalty.smooth  # and so is the path, which can then be extrapolated
    start, before = hints.start, None
    for at, strength in enumerate(strengths):
        if hints.guide and smooth:  # assume that this path keeps its distance from that one
            start = hints.guide[at] + (0 if before is None else before - hints.guide[at - 1])
        scaled = problem.with_penalty(problem.penalty.scaled(strength))
        found = solver(scaled, start, goal) if solver else solve(scaled, goal, start)
        yield Solution(found.coef, found.certificate)
        if found.by is newton and _can_lag(problem) and strengths.min() > 0:
            solver = LaggedNewton()  # iterating only gets slower as the penalty weakens
        start = found.coef
        if smooth and before is not None and at + 1 < len(strengths):
            start = start + _stride(strengths[at - 1 : at + 2]) * (start - before)
        before = found.coef


def _remembering(problem: Problem, goal: Goal) -> Solver | None:
    """A solver that carries work from one strength to the next, where there is one."""
    if not problem.penalty.smooth:
        return ProximalNewton() if problem.loss.smooth else None
    lags = _can_lag(problem) and solvers_for(problem, goal, solve)[0] is newton
    return LaggedNewton() if lags else None


def _can_lag(problem: Problem) -> bool:
    return problem.data.resident and not problem.loss.stiffness


def _stride(three: Array) -> float:
    """The next step along a path as a share of the last, on the scale of log strength."""
    if not three[0] > three[1] > three[2] > 0:
        return 0.0
    return min(1.0, np.log(three[1] / three[2]) / np.log(three[0] / three[1]))


def _lifted(
    reduction: Compressed | LoneColumns | RowSpace, stretches: Iterator[Stretch]
) -> Iterator[Stretch]:
    for coefs, certificates, _ in stretches:
        lifted = reduction.lift(coefs.reshape(-1, coefs.shape[2]))
        yield Stretch(lifted.reshape(*coefs.shape[:2], -1), certificates)


def _batch(problem: Problem) -> int:
    return max(1, STRETCH_ENTRIES // (problem.loss.outputs * problem.data.width))


def _stretch(found: list[Solution]) -> Stretch:
    return Stretch(np.array([one.coef for one in found]), [one.certificate for one in found])
