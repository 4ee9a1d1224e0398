"""The principal axes of X, for principal components and for ridge at many strengths at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, svd

from truefit import threads
from truefit.arrays import EPSILON, Array
from truefit.problem import Data, NormalEquations, Problem
from truefit.problem.duality import DUAL_ROUNDING
from truefit.problem.normal_equations import slope_and_loss
from truefit.solvers.factor import square_root


class Spectrum(NamedTuple):
    """Directions B, one to a row, in which both the loss and an L2 penalty are diagonal:

        B · X'SX · B' = diag(values),   B · diag(l2) · B' = diag(penalised).

    The unpenalised come first, then the principal axes of what they leave, largest first.
    """

    basis: Array
    values: Array
    penalised: Array

    @classmethod
    def of(cls, gram: Array, l2: Array) -> "Spectrum":
        free, rest = np.flatnonzero(l2 == 0), np.flatnonzero(l2 > 0)
        free_axes = _unit_axes(gram[np.ix_(free, free)])
        shared = free_axes @ gram[np.ix_(free, rest)]
        unit = l2[rest] ** -0.5
        values, axes = principal_axes(
            partial_out(gram[np.ix_(rest, rest)], shared) * np.outer(unit, unit)
        )
        axes *= unit
        basis = np.zeros((len(free_axes) + len(values), len(gram)))
        basis[: len(free_axes), free] = free_axes
        basis[len(free_axes) :, rest] = axes
        basis[len(free_axes) :, free] = -(axes @ shared.T) @ free_axes
        penalised = np.arange(len(basis)) >= len(free_axes)
        return cls(basis, np.append(np.ones(len(free_axes)), values), penalised)


def lost_share(
    problem: Problem, strengths: Array, coefs: Array, sums: NormalEquations | None
) -> Array:
    """For strengths × K × p ridge coefficients, each strength's duality gap where it is gross.

    Huge values, such as a row of codes for missing data, can drown the other directions. A spectrum
    takes those for absent, but the gradient still shows them. Finer gaps here would be rounding.
    """
    data, l2, flat = problem.data, problem.penalty.l2, coefs.reshape(-1, coefs.shape[2])

    def terms(block: Data) -> tuple[Array, Array]:
        scores = block.design.matvec(flat).reshape(*coefs.shape[:2], -1)
        return slope_and_loss(block, (scores - block.y).reshape(len(flat), -1))

    known = sums and sums.evaluate(coefs)
    slopes, losses = (known.slopes, known.losses) if known else data.total(terms, flat.size)
    penalties = strengths[:, None, None] * l2
    null = sums.losses.sum() if sums else problem.null_loss
    norms = np.sqrt(sums.gram.diagonal()) if sums else data.norms
    gradients = np.abs(slopes.reshape(coefs.shape) + penalties * coefs)
    gradients = np.maximum(gradients - DUAL_ROUNDING * null**0.5 * norms, 0)
    gaps = (np.square(gradients) / np.where(penalties > 0, penalties, np.inf)).sum(axis=(1, 2))
    values = 2 * losses.reshape(len(coefs), -1).sum(axis=1)
    values += (penalties * coefs**2).sum(axis=(1, 2))
    gross = (gaps > 1e-2 * values) & (values > 1e-4 * null)
    return np.where(gross, np.minimum(gaps / (values + 1e-300), 1), 0.0)


def _unit_axes(gram: Array) -> Array:
    """Rows B that span the range, with B · gram · B' = I.

    The last column, which is the intercept if there is one, goes first, so that a constant column
    gets no share of it.
    """
    first = np.eye(len(gram))[-1:][gram.diagonal()[-1:] > 0] / np.sqrt(
        gram.diagonal()[-1:, None] + 1e-300
    )
    shared = first @ gram
    left = partial_out(gram, shared)
    scale = np.sqrt(left.diagonal()) + 1e-150
    sizes, axes = principal_axes(left / np.outer(scale, scale))
    axes /= np.sqrt(sizes)[:, None] * scale
    return np.vstack([first, axes - (axes @ shared.T) @ first])


def partial_out(gram: Array, shared: Array) -> Array:
    """gram − shared'·shared, with exact zeros for the columns of which only rounding is left."""
    left = gram - shared.T @ shared
    gone = left.diagonal() <= 1e-13 * gram.diagonal()
    left[gone] = left[:, gone] = 0
    return left


def principal_axes(gram: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of a Gram matrix, largest first, and its eigenvectors as rows.

    Rank is decided on scaled columns. Where their sizes differ widely, an eigensolver would lose
    the small ones, so the axes come from the singular vectors of a Cholesky factor instead.
    """
    live = np.flatnonzero(gram.diagonal() > 0)
    if not len(live):
        return np.empty(0), np.empty((0, len(gram)))
    live = live[np.argsort(-gram.diagonal()[live], kind="stable")]
    matrix = gram[np.ix_(live, live)]
    scale = np.sqrt(matrix.diagonal())
    floor = 8 * len(live) * EPSILON
    with threads.lend_to_blas(4 * len(live)):
        if scale[0] <= 3e3 * scale[-1]:
            values, vectors = np.linalg.eigh(matrix)
            values, vectors = values[::-1], vectors.T[::-1]
            real = values > floor * np.maximum(np.square(vectors) @ scale**2, values[0] / len(live))
            values, vectors = values[real], vectors[real]
        else:
            values, vectors = _graded_svd(square_root(matrix)[0])
    axes = np.zeros((len(values), len(gram)))
    axes[:, live] = vectors
    return values, axes


def _graded_svd(root: Array) -> tuple[Array, Array]:
    """Squared singular values and left vectors. Pivoted QR first keeps the small ones accurate."""
    rotation, triangle, _ = qr(root, mode="economic", pivoting=True)
    span = np.abs(triangle[0, 0] / triangle[-1, -1])
    vectors, values, _ = svd(triangle, lapack_driver="gesvd" if span > 1e10 else "gesdd")
    return np.square(values), (rotation @ vectors).T
