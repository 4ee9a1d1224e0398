"""Sparse solutions among very many columns.

The problem is solved on the few columns likeliest to matter, for several strengths in a row. One
product then tests all those solutions against every column. A solution whose dual point no other
column objects to has the same duality gap in the whole problem, so nothing is left to chance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from truefit.arrays import Array
from truefit.problem import Point, Problem
from truefit.solvers.costs import FEW
from truefit.solvers.l1.lasso_run import lasso_run, suits_a_run
from truefit.solvers.l1.proximal import ProximalNewton
from truefit.solvers.l1.swept_run import suits_sweeps, swept_run
from truefit.solvers.l1.working_set import room_to_enter
from truefit.solvers.result import POLISHED, Goal, Solution

SPARE = 400  # coefficients beyond those in use
LONGEST_RUN = 30  # of strengths
NEAR = 0.7  # the pressure at which a column may well enter


def worth_screening(problem: Problem) -> bool:
    data = problem.data
    wide = data.width > max(1000, 2 * data.rows if data.design.dense else 0)
    return wide and data.resident and problem.penalty.l1 is not None


def screened(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    ((columns, (found,)),) = screened_path(problem, [1.0], start, goal)
    certificate = replace(found.certificate, method=f"{found.certificate.method} with screening")
    return replace(found, certificate=certificate).spread(columns, problem.data.width)


def screened_path(
    problem: Problem, strengths: Sequence[float], start: Array | None, goal: Goal
) -> Iterator[tuple[Array, list[Solution]]]:
    """Runs of solutions for the penalty times each strength, and the columns that each run uses."""
    done, steps, rough = 0, 0, start is None and len(strengths) == 1
    # A long run shares the test, but more of it is wasted when a column objects.
    longest = LONGEST_RUN if problem.loss.quadratic else 8
    run = longest // 2
    screen = _Screen(problem, problem.start(start), strengths[:run][-1])
    rough, solver = rough and screen.crowded, ProximalNewton()
    swept = suits_sweeps(problem, strengths[:run])
    while done < len(strengths):
        columns, width = screen.likeliest(), problem.data.width
        # Sweeps skip most columns at zero anyway, and then none can object and cut a run short.
        if swept and not solver.stuck and len(columns) > max(width / 5, 2 * FEW):
            columns = np.arange(width)
        # While columns are still pouring in, exact solutions would be wasted.
        aim = replace(goal, keep_dual=True, hurry=goal.hurry or problem.data.entries > POLISHED)
        if rough:
            aim = replace(aim, tol=max(goal.tol, 0.05), hurry=True)
        if goal.max_iter:
            aim = replace(aim, max_iter=max(1, goal.max_iter - steps))
        solver, some = ProximalNewton(solver.stuck), problem.columns(columns)
        found = _solve_run(solver, some, strengths[done : done + run], screen.coef[:, columns], aim)
        steps += found[0].certificate.iterations
        passed, entering = screen.test(columns, found, strengths[done : done + len(found)])
        spent = steps >= (goal.max_iter or np.inf)
        if rough and not spent:
            rough = entering > 0.3 * int(np.count_nonzero(screen.coef))
            continue
        if passed or spent:
            first = found[0].certificate
            gap = first.gap if passed else 1.0
            found[0] = replace(found[0], certificate=goal.certify(gap, first.method, steps))
            yield columns, found[: max(passed, 1)]
            done, steps = done + max(passed, 1), 0
        run = min(run + longest // 4, longest) if passed == len(found) else -(-2 * run // 3)


def _solve_run(
    solver: ProximalNewton, problem: Problem, strengths: Sequence[float], start: Array, goal: Goal
) -> list[Solution]:
    found = list[Solution]()
    if suits_sweeps(problem, strengths) and not solver.stuck:
        found = swept_run(problem, strengths, start, goal)
        solver.stuck = len(found) < len(strengths)
    strengths, start = strengths[len(found) :], found[-1].coef if found else start
    if len(strengths) and suits_a_run(problem, strengths):
        return found + lasso_run(problem, strengths, start, goal)
    for strength in strengths:
        scaled = problem.with_penalty(problem.penalty.scaled(strength))
        found.append(solver(scaled, found[-1].coef if found else start, goal))
        if found[-1].separating:
            break
    return found


class _Screen:
    """The last solution, and how near each column is to entering it."""

    def __init__(self, problem: Problem, point: Point, strength: float) -> None:
        self._problem = problem
        self.coef = point.coef
        l1, _, lower, upper = problem.penalty.terms
        self._ease = 1 / np.maximum(l1, 1e-100)
        self._rising, self._falling = upper > 0, lower < 0
        self._always = (l1 == 0) | (lower > 0) | (upper < 0)
        self._pressure = self._pressures(-point.slope[None])[0] / strength
        self._kept = np.empty(0, np.intp)

    @property
    def crowded(self) -> bool:
        """Whether more columns want to enter than may at once."""
        data = self._problem.data
        room = SPARE // 2 if data.design.dense else room_to_enter(data, 0)
        return int(np.count_nonzero(self._pressure > 1)) > room

    def likeliest(self) -> Array:
        held = self._always | self.coef.any(axis=0)
        used = int(held.sum())
        held[self._kept] = True
        spare = max(min(SPARE // len(self.coef), len(held) // 10), used)
        if not (data := self._problem.data).design.dense:
            near = int(np.count_nonzero(self._pressure > NEAR)) - used
            spare = max(spare // 4, min(near, room_to_enter(data, used)))
        pressure = np.where(held, -1, self._pressure)
        if spare + held.sum() > 0.8 * len(held):
            return np.arange(len(held))
        held[np.argpartition(pressure, -spare)[-spare:]] = True
        return np.flatnonzero(held)

    def test(
        self, columns: Array, found: list[Solution], strengths: Sequence[float]
    ) -> tuple[int, int]:
        """How many solutions in a row hold for all columns, and how many object to the next."""
        data = self._problem.data
        duals = [
            np.zeros((len(self.coef), data.rows)) if one.dual is None else one.dual for one in found
        ]
        pulls = data.correlations(-np.vstack(duals)).reshape(len(found), *self.coef.shape)
        pressures = self._pressures(pulls)
        pressures /= np.reshape(strengths, (-1, 1))
        objecting = pressures > 1
        objecting[:, columns] = False
        counts = objecting.sum(axis=1)
        passed = int(np.argmax(counts > 0)) if counts.any() else len(found)
        last = min(passed, len(found) - 1)
        self.coef = np.zeros_like(self.coef)
        self.coef[:, columns] = found[last].coef
        self._pressure = pressures[last:].max(axis=0)
        if passed == len(found) > 1:  # carry each column's trend one run further
            self._pressure = np.maximum(self._pressure, 2 * pressures[-1] - pressures[0])
        # Without progress along the path, the set must not cycle.
        self._kept = self._kept[:0] if passed else columns[pressures[0, columns] > NEAR]
        return passed, int(counts[last])

    def _pressures(self, pulls: Array) -> Array:
        """The strength below which each column would leave zero."""
        if self._problem.penalty.bounds:
            pulls = pulls * np.where(pulls > 0, self._rising, self._falling)
        sizes = np.abs(pulls, out=pulls)
        return (sizes[:, 0] if sizes.shape[1] == 1 else sizes.max(axis=1)) * self._ease
