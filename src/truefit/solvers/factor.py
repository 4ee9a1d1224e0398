"""The inverse of a Hessian, right even where forming the matrix has lost the digits.

Cholesky's method factors the directions that the matrix describes well, after scaling it to a
unit diagonal. The rest are measured again from the rows. Each proves to be either a direction of
small curvature, which joins the factor, or one along which the scores change by no more than the
rounding in X: an aliasing among columns. This matches the accuracy of a QR factorisation, yet
needs only sums over rows and keeps sparse X sparse.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular

from truefit import threads
from truefit.arrays import EPSILON, Array, add_to_diagonal
from truefit.kernels import diagonal as kernels
from truefit.problem import Hessian, NotFinite

Probe = Callable[[Array], tuple[Array, Array]]  # S → SH and SHS'

ROUNDING_IN_X = 1e-14  # relative to the raw entries
# The smallest pivot that is trusted, and the unit of rounding.
PRECISION = {np.dtype(np.float64): (1e-10, EPSILON), np.dtype(np.float32): (1e-4, 2.0**-23)}
NO_INTERCEPTS = slice(0)


class Factor:
    """Solves with a symmetric matrix H ≥ 0, giving the shortest solution where H is singular.

    `sizes` are the norms of the unshifted columns. The length of a solution is not measured in the
    `intercepts`. Without a `probe`, weak directions are taken as aliased.
    """

    def __init__(self, matrix: Array, sizes: Array, intercepts: slice, probe: Probe | None) -> None:
        trusted, self.rounding = PRECISION[matrix.dtype]
        diagonal = matrix.diagonal()
        self._noise = ROUNDING_IN_X * sizes
        self._scale = np.sqrt(diagonal + self._noise * self._noise / trusted)
        self._empty = diagonal <= 0
        (live,) = (~self._empty).nonzero()
        self._kept, self._root, self.condition = _cholesky(matrix, live, self._scale, trusted)
        self._weak = self.null = np.empty((0, len(matrix)))
        self._whole = self._kept is live and len(live) == len(matrix)  # and in their own order
        if len(self._kept) < len(live):
            left = np.setdiff1d(live, self._kept)
            doubtful = -self.inverse(matrix[left])
            doubtful[np.arange(len(left)), left] = 1
            self.null = doubtful if probe is None else self._measure(doubtful, probe)
            self._prepare_shortening(intercepts)

    @classmethod
    def plain(cls, matrix: Array) -> "Factor":
        """From the matrix alone."""
        return cls(matrix, np.zeros(len(matrix)), NO_INTERCEPTS, None)

    @property
    def rank(self) -> int:
        return len(self._kept) + len(self._weak)

    @property
    def aliased(self) -> Array:
        """The coordinates that take part in a linear dependency."""
        if self._whole:
            return self._empty
        parts = np.abs(self.null) * self._scale
        return self._empty | (parts > 1e-6 * parts.max(axis=1, keepdims=True)).any(axis=0)

    def parts(self) -> tuple[Array, Array, Array, Array, Array]:
        """The scales, the trusted coordinates, their scaled lower factor packed by columns, the
        weak directions at unit curvature, and the coordinates with no curvature."""
        packed = lapack.dtrttp(self._root, uplo="L")[0] if len(self._kept) else np.empty(0)
        return self._scale, self._kept, packed, self._weak, self._empty

    def solve(self, right: Array) -> Array:
        """H⁺ applied to each row of `right`."""
        return self.shortest(self.inverse(right))

    def shortest(self, rows: Array) -> Array:
        """The shortest vectors that give the same scores."""
        if len(self.null):
            rows = rows - (rows @ self._null_basis) @ self._null_steps
        return rows if self._whole else rows * ~self._empty

    def inverse(self, right: Array) -> Array:
        """Some solution for each row of `right`. The operator is symmetric."""
        if self._whole:
            return lapack.dpotrs(self._root, (right / self._scale).T, 1, 1)[0].T / self._scale
        out = (right @ self._weak.T) @ self._weak if len(self._weak) else np.zeros(right.shape)
        if len(self._kept):
            scale = self._scale[self._kept]
            solved, _ = lapack.dpotrs(self._root, (right[:, self._kept] / scale).T, lower=1)
            out[:, self._kept] += solved.T / scale
        return out

    def _measure(self, doubtful: Array, probe: Probe) -> Array:
        """Sort the directions into the weak, which are kept, and the null, which are returned."""
        null = []
        for _ in range(20):
            products, energy = probe(doubtful)
            known = self.inverse(products)  # the part that the factor already spans
            overlap = products @ known.T
            doubtful = doubtful - known
            energy = energy - overlap
            own, removed = energy.diagonal(), np.abs(overlap.diagonal())
            real = own + 1e-4 * removed > np.square(np.abs(doubtful) @ self._noise)
            null.append(doubtful[~real])
            doubtful = doubtful[real]
            if len(doubtful) and (removed[real] <= 1e-2 * own[real]).all():
                doubtful = self._absorb(doubtful, energy[np.ix_(real, real)])
            if not len(doubtful):
                break
        return np.vstack([*null, doubtful])

    def _absorb(self, directions: Array, energy: Array) -> Array:
        """Keep the directions that are clearly distinct, and return what the others add."""
        scale = np.sqrt(energy.diagonal())
        kept, root, _ = _cholesky(energy, np.arange(len(energy)), scale, 1e-4)
        directions = directions / scale[:, None]
        unit = solve_triangular(root, directions[kept], lower=True)
        self._weak = np.vstack([self._weak, unit])
        self.condition = np.inf
        left = np.setdiff1d(np.arange(len(energy)), kept)
        shared = energy[np.ix_(kept, left)] / np.outer(scale[kept], scale[left])
        return directions[left] - solve_triangular(root, shared, lower=True).T @ unit

    def _prepare_shortening(self, intercepts: slice) -> None:
        counted = np.ones(len(self._scale), bool)
        counted[intercepts] = False
        # Rounding dust on a column in tiny units would otherwise outweigh the real entries.
        parts = np.abs(self.null) * self._scale
        self.null = self.null * (parts > 1e-12 * parts.max(axis=1, keepdims=True, initial=0))
        moving = self.null[(self.null * counted).any(axis=1)]
        self._null_basis, triangle = np.linalg.qr((moving * counted).T)
        self._null_steps = solve_triangular(triangle, moving, trans="T")


def _cholesky(
    matrix: Array, live: Array, scale: Array, trusted: float
) -> tuple[Array, Array, float]:
    """The coordinates with trusted pivots, their scaled lower factor, and about its condition."""
    if not len(live):
        return live, np.empty((0, 0)), 1.0

    def scaled() -> Array:
        out = np.zeros((len(live), len(live)))
        kernels.to_unit_diagonal(np.ascontiguousarray(matrix), live, scale, out)
        return out.T

    with threads.lend_to_blas(len(live)):
        root, failed = lapack.dpotrf(scaled(), lower=1, overwrite_a=1, clean=0)
        if not failed:
            reciprocal, _ = lapack.dpocon(root, 1.0, "L")
            # No pivot is smaller than about that reciprocal.
            if reciprocal > 1e3 * trusted or (
                reciprocal > trusted / 10 and root.diagonal().min() ** 2 > trusted
            ):
                return live, root, 1 / reciprocal
        root, order, rank, _ = lapack.dpstrf(scaled(), tol=trusted, lower=1, overwrite_a=1)
    root = np.asfortranarray(root[:rank, :rank])
    return live[order[:rank] - 1], root, root.diagonal().min(initial=1) ** -2


def square_root(gram: Array) -> tuple[Array, Array]:
    """L with LL' = gram and as many columns as its rank, which is decided on a unit diagonal.

    Also the rows of L that form a triangle.
    """
    norms = np.sqrt(gram.diagonal())
    norms = np.where(norms > 0, norms, 1.0)
    scaled = gram / norms
    scaled /= norms[:, None]
    with threads.lend_to_blas(len(gram)):
        floor = 8 * len(gram) * EPSILON
        root, order, rank, _ = lapack.dpstrf(scaled.T, tol=floor, lower=1, overwrite_a=1)
    return np.tril(root[:, :rank])[np.argsort(order)] * norms[:, None], order[:rank] - 1


def factorise(hessian: Hessian, matrix: Array | None = None) -> Factor:
    """The factor of a problem's Hessian. `matrix` is the loss's part, if that is at hand."""
    problem = hessian.problem
    matrix = np.ascontiguousarray(hessian.of_loss() if matrix is None else matrix)
    data, outputs, sizes = problem.data, problem.loss.outputs, np.empty(len(matrix))
    if not kernels.penalise(matrix, problem.penalty.l2, data.design.shift, data.intercept, sizes):
        raise NotFinite
    gauge = _fix_gauge(matrix, outputs) if problem.loss.shift_invariant else None

    def probe(steps: Array) -> tuple[Array, Array]:
        products, energy = hessian.along(steps)
        extra = steps * np.tile(problem.penalty.l2, outputs)
        if gauge is not None:
            extra += np.tile(steps.reshape(len(steps), outputs, -1).sum(axis=1) * gauge, outputs)
        return products + extra, energy + extra @ steps.T

    intercepts = slice(data.width - 1, None, data.width) if data.intercept else NO_INTERCEPTS
    return Factor(matrix, sizes, intercepts, probe)


def free_step(hessian: Hessian, gradient: Array, columns: Array) -> Array:
    """The Newton step in a few columns, such as the intercept, with all others held still."""
    step = np.zeros_like(gradient)
    if len(columns):
        outputs = len(gradient)
        matrix = hessian.of_loss(columns)
        add_to_diagonal(matrix, hessian.problem.penalty.l2[columns])
        if hessian.problem.loss.shift_invariant:
            _fix_gauge(matrix, outputs)
        factor = Factor.plain(matrix)
        step[:, columns] = -factor.solve(gradient[:, columns].reshape(1, -1)).reshape(outputs, -1)
    return step


def _fix_gauge(matrix: Array, outputs: int) -> Array:
    """Give curvature to moving all classes together, which the softmax loss cannot see."""
    gauge = matrix.diagonal().reshape(outputs, -1).sum(axis=0) / outputs**2
    blocks = matrix.reshape(outputs, len(gauge), outputs, len(gauge))
    np.einsum("kjlj->klj", blocks)[:] += gauge
    return gauge
