"""The same quadratic model as `gram_model`, for rows that are elsewhere and too many coordinates
for a matrix to be sent.

Accelerated proximal gradient steps (Beck and Teboulle, 2009), scaled by the Hessian's diagonal and
restarted when they turn uphill. Each takes one product with the Hessian, and so one pass.
"""

import numpy as np

from truefit.arrays import Array, inner
from truefit.kernels.coordinates import Terms
from truefit.penalties import Penalty
from truefit.problem import Hessian

STEPS = 2000


class ProductModel:
    def __init__(self, hessian: Hessian, coordinates: Array) -> None:
        self._hessian, self.coordinates = hessian, coordinates
        self.bend = hessian.moments[1].ravel()[coordinates]
        self._stiffness = 1.0  # how far the Hessian exceeds its diagonal

    def minimise(self, terms: Terms, coef: Array, slope: Array) -> None:
        """Move `coef` to the minimum, and `slope` with it."""
        penalty = Penalty(terms.l2, terms.l1, (terms.lower, terms.upper))
        ahead, its_slope, run = coef.copy(), slope.copy(), 0
        for _ in range(STEPS):
            if (np.abs(penalty.excess(coef, -slope)) <= terms.allowed).all():
                return
            metric = self._stiffness * self.bend + 1e-300
            moved = penalty.nearest(metric * ahead - its_slope, metric)
            pushed = self._times(step := moved - ahead, terms)
            if inner(step, pushed) > inner(step * metric, step) * (1 + 1e-9):
                self._stiffness *= 2
                continue
            run = 0 if inner(step * metric, moved - coef) < 0 else run + 1
            lead, new_slope = run / (run + 3), its_slope + pushed
            ahead, its_slope = moved + lead * (moved - coef), new_slope + lead * (new_slope - slope)
            coef[:], slope[:] = moved, new_slope

    def _times(self, step: Array, terms: Terms) -> Array:
        whole = np.zeros(self._hessian.problem.shape)
        whole.ravel()[self.coordinates] = step
        return self._hessian.times(whole).ravel()[self.coordinates] - terms.l2 * step
