"""Newton's method along a path, where each start is already near its optimum.

The Hessian of an earlier point then gives a good enough step, and a dual point that is just as
feasible. It is formed again only when the start is far off or the certificate fails.
"""

from truefit.arrays import Array
from truefit.problem import Hessian, Point, Problem
from truefit.solvers.factor import factorise
from truefit.solvers.result import Goal, Solution
from truefit.solvers.smooth.newton import Step, factored_step, newton

NEAR = 10  # times the tolerance
TRUSTED = 3  # the same where no proof follows, as an old Hessian may understate the distance


class LaggedNewton:
    def __init__(self) -> None:
        self._known: tuple[Point, Array] | None = None  # a point, and the loss's Hessian there
        self._untried = False

    def __call__(self, problem: Problem, start: Array | None, goal: Goal) -> Solution:
        self._untried = True
        return newton(problem, start, goal, self._direction, curved=False)

    def _direction(self, problem: Problem, point: Point, goal: Goal) -> Step:
        if self._known and self._untried:
            self._untried = False
            step = self._step(problem, point, goal, *self._known)
            reach = NEAR if goal.prove else TRUSTED
            near = problem.relative(step.decrement, problem.value(point)) <= reach * goal.tol
            if near and (step.last or goal.prove):
                return step
        self._untried, self._known = False, (point, Hessian(problem, point).of_loss())
        return self._step(problem, point, goal, *self._known)

    def _step(
        self, problem: Problem, point: Point, goal: Goal, anchor: Point, matrix: Array
    ) -> Step:
        factor = factorise(Hessian(problem, anchor), matrix.copy())
        return factored_step(problem, point, goal, factor)._replace(anchor=anchor)
