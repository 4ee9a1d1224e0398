"""The same quadratic model as `gram_model`, where forming its matrix would cost more than it saves.

Coordinate descent on the columns themselves, with Anderson extrapolation every few sweeps
(Bertrand and Massias, "Anderson acceleration of coordinate descent", 2021). The intercepts follow
each move exactly. That centres the columns without a copy, which spares most of the sweeps.
"""

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.kernels import column_descent as kernels
from truefit.kernels.coordinates import Terms
from truefit.kernels.layouts import Rows
from truefit.losses import Curvature
from truefit.problem import Hessian

DEPTH = 5  # sweeps between extrapolations
_NONE = np.empty((0, 0))


class ColumnModel:
    """`copied` lists features, among them those of `coordinates`, and holds their entries.

    It gives up after about `patience` sweeps, and is then `stuck`.
    """

    def __init__(
        self, hessian: Hessian, coordinates: Array, copied: tuple[Array, Rows], patience: float
    ) -> None:
        data = hessian.problem.data
        self.coordinates, self.stuck, self.sweeps = coordinates, False, 0
        self._transposed, self._rounds = copied[1], int(patience) // (DEPTH + 1) + 1
        outputs, columns = np.divmod(coordinates, data.width)
        self._swept = columns < data.features.shape[1]
        outputs, columns = outputs[self._swept], columns[self._swept]
        own, diagonal, coupling = curvature = hessian.curvature(data)
        intercepts = len(own) * data.intercept
        damping = np.zeros(data.width) if hessian.damping is None else hessian.damping
        model = kernels.Model(
            outputs,
            np.searchsorted(copied[0], columns),
            np.empty(len(columns)),
            np.zeros(len(columns)),
            np.zeros((len(columns), intercepts)),
            np.ascontiguousarray(diagonal),
            _NONE if coupling is None else np.ascontiguousarray(coupling),
        )
        kernels.measure(self._transposed, model, np.ascontiguousarray(own))
        self.bend = np.zeros(len(coordinates))
        self._damping = damping[columns]
        self.bend[self._swept] = model.bend + self._damping
        self._unit = _unit_moves(curvature, damping[-1]) if intercepts else _NONE
        ties = model.ties @ self._unit
        bend = np.maximum(model.bend - np.vecdot(ties, ties), 1e-10 * model.bend)
        self._model = model._replace(bend=bend, ties=ties)
        self._pushed = np.zeros((len(own) + (coupling is not None)) * data.rows + ties.shape[1])
        self._order = np.random.default_rng(0).permutation(len(columns))
        self._untied: Array | None = None  # the best intercepts while nothing else has moved

    def minimise(self, terms: Terms, coef: Array, slope: Array) -> None:
        """Move `coef` to the minimum. A later call goes on from where this one stopped."""
        model, swept = self._model, self._swept
        if self._untied is None:
            lean = slope[~swept] @ self._unit
            self._untied = coef[~swept] - self._unit @ lean
            model.slope[:] = slope[swept] - model.ties @ lean - self._damping * coef[swept]
        terms, moving = Terms._make(term[swept] for term in terms), coef[swept]
        terms = terms._replace(l2=terms.l2 + self._damping)  # about the start, by way of `slope`
        guess, history = np.empty(0), np.empty((DEPTH + 1, len(moving)))
        shared = self._transposed, model, terms, self._order, moving, self._pushed
        for _ in range(self._rounds):
            threads.stop_if_abandoned()
            self.sweeps += DEPTH + 1
            if kernels.sweeps(*shared, guess, history):
                break
            guess = _extrapolated(history, terms, model.bend + terms.l2)
        else:
            self.stuck = True
        coef[swept] = moving
        tied = self._pushed[len(self._pushed) - model.ties.shape[1] :]
        coef[~swept] = self._untied - self._unit @ tied


def _unit_moves(curvature: Curvature, damping: float) -> Array:
    """U with UU' the inverse of the intercepts' Hessian, on the moves that the loss can see."""
    sums = curvature.own.sum(axis=1) + damping
    if curvature.coupling is None:
        return np.diag(np.where(sums > 0, sums, np.inf) ** -0.5)
    matrix = -curvature.coupling @ curvature.coupling.T
    np.fill_diagonal(matrix, sums)
    scale = np.where(sums > 0, sums, np.inf) ** -0.5
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    return scale[:, None] * vectors * np.where(values > 1e-12, values, np.inf) ** -0.5


def _extrapolated(history: Array, terms: Terms, bend: Array) -> Array:
    """The mix of these points whose moves most nearly cancel, with the last one's signs."""
    moves = history[1:] - history[:-1]
    products = (moves * bend) @ moves.T
    products.flat[:: DEPTH + 1] += 1e-12 * products.trace() + 1e-300
    shares = np.linalg.solve(products / products.trace(), np.ones(DEPTH))
    guess = history[-1] + shares / shares.sum() @ (history[1:] - history[-1])
    guess[(guess * history[-1] <= 0) & (terms.l1 > 0)] = 0
    return np.minimum(np.maximum(guess, terms.lower), terms.upper)
