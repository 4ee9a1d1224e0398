"""The same quadratic model as `gram_model`, for more coordinates than a matrix can serve.

Coordinate descent on the columns themselves, with Anderson extrapolation every few sweeps
(Bertrand and Massias, "Anderson acceleration of coordinate descent", 2021).
"""

import numpy as np

from truefit import threads
from truefit.arrays import Array, inner
from truefit.kernels import coordinates as kernels
from truefit.kernels.coordinates import Terms
from truefit.kernels.layouts import Rows
from truefit.problem import Hessian

DEPTH = 5  # sweeps between extrapolations
ROUNDS = 400


class ColumnModel:
    """`copied` lists columns, among them those of `coordinates`, and holds their entries."""

    def __init__(
        self, hessian: Hessian, coordinates: Array, copied: tuple[Array, Rows], seed: int
    ) -> None:
        data = hessian.problem.data
        self.coordinates = coordinates
        self.bend = hessian.moments[1].ravel()[coordinates]
        columns, self._transposed = copied
        self._random = np.random.default_rng(seed)
        curvature = hessian.curvature(data)
        outputs, own = np.divmod(coordinates, data.width)
        self._model = kernels.ColumnModel(
            outputs,
            np.searchsorted(columns, own),
            np.empty(0),
            self.bend,
            np.ascontiguousarray(curvature.diagonal),
            np.empty((0, 0)) if curvature.coupling is None else curvature.coupling,
        )
        self._pushed = np.zeros((len(curvature.diagonal) + 1, data.rows))
        self._start: Array | None = None

    def minimise(self, terms: Terms, coef: Array, slope: Array) -> None:
        """Move `coef` to the minimum. A later call goes on from where this one stopped."""
        if self._start is None:
            self._start, self._model = coef.copy(), self._model._replace(slope=slope.copy())
        everything = self._random.permutation(len(coef))
        for _ in range(ROUNDS):
            if self._sweep(terms, everything, coef):
                return
            order = everything[(coef[everything] != 0) | (terms.l1[everything] == 0)]
            history = [(coef.copy(), self._pushed.copy())]
            while len(history) <= DEPTH and not self._sweep(terms, order, coef):
                history.append((coef.copy(), self._pushed.copy()))
            if len(history) > DEPTH:
                self._extrapolate(terms, coef, *map(np.array, zip(*history, strict=True)))

    def _sweep(self, terms: Terms, order: Array, coef: Array) -> bool:
        threads.stop_if_abandoned()
        return kernels.column_sweep(self._transposed, self._model, terms, order, coef, self._pushed)

    def _extrapolate(self, terms: Terms, coef: Array, coefs: Array, pushes: Array) -> None:
        moves = np.diff(coefs, axis=0) * np.sqrt(self.bend)
        products = moves @ moves.T
        shares = np.linalg.solve(
            products + (1e-12 * products.trace() + 1e-300) * np.eye(DEPTH), np.ones(DEPTH)
        )
        shares /= shares.sum()
        guess, pushed = shares @ coefs[1:], np.tensordot(shares, pushes[1:], 1)
        within = ((terms.lower <= guess) & (guess <= terms.upper)).all()
        if within and self._value(terms, guess, pushed) < self._value(terms, coef, self._pushed):
            coef[:], self._pushed = guess, pushed

    def _value(self, terms: Terms, coef: Array, pushed: Array) -> float:
        changes = pushed[:-1] / (self._model.diagonal + 1e-300)
        energy = inner(changes, pushed[:-1]) - inner(pushed[-1], pushed[-1])
        penalty = inner(terms.l1, np.abs(coef)) + 0.5 * inner(terms.l2 * coef, coef)
        return inner(self._model.slope, coef - self._start) + 0.5 * energy + penalty
