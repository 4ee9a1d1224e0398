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
from truefit.kernels.lanes import on_lines
from truefit.kernels.layouts import Rows
from truefit.kernels.order import shuffle
from truefit.losses import Curvature
from truefit.problem import Hessian

_NONE = np.empty((0, 0))


class ColumnModel:
    """`copied` lists features, among them those of `coordinates`, and holds their entries.

    It gives up once its `sweeps` come to `patience`, and is then `stuck`. A sweep of some
    coordinates counts as that share of one.
    """

    def __init__(
        self, hessian: Hessian, coordinates: Array, copied: tuple[Array, Rows], patience: float
    ) -> None:
        data = hessian.problem.data
        self.coordinates, self.stuck, self.sweeps = coordinates, False, 0.0
        self._transposed, self.patience = copied[1], patience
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
        pushes = (len(own) + (coupling is not None)) * data.rows + ties.shape[1]
        self._pushed = on_lines(1, pushes)[0]
        self._order = np.arange(len(columns))
        shuffle(self._order, 0, 0)
        self._untied: Array | None = None  # the best intercepts while nothing else has moved

    def minimise(self, terms: Terms, coef: Array, slope: Array, guess: Array | None = None) -> None:
        """Move `coef` to the minimum. A later call goes on from where this one stopped."""
        model, swept = self._model, self._swept
        if self._untied is None:
            lean = slope[~swept] @ self._unit
            self._untied = coef[~swept] - self._unit @ lean
            model.slope[:] = slope[swept] - model.ties @ lean - self._damping * coef[swept]
        terms, moving = Terms._make(term[swept] for term in terms), coef[swept]
        terms = terms._replace(l2=terms.l2 + self._damping)  # about the start, by way of `slope`
        guess, self.stuck = (coef if guess is None else guess)[swept], True
        shared = self._transposed, model, terms, self._order, moving, self._pushed, guess
        while self.stuck:
            threads.stop_if_abandoned()
            rounds = 1 + int(min(max(self.patience - self.sweeps, 0), 60)) // 12
            settled, visits = kernels.descend(*shared, rounds)
            self.stuck, self.sweeps = not settled, self.sweeps + max(1, visits / (len(moving) or 1))
            if self.sweeps >= self.patience:
                break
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
