"""The principal axes of X, for principal components and for ridge at many strengths at once."""

import numpy as np
from scipy.linalg import lapack, qr, svd

from truefit import threads
from truefit.arrays import EPSILON, Array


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
        if scale[0] <= 1e3 * scale[-1]:
            values, vectors = np.linalg.eigh(matrix)
            values, vectors = values[::-1], vectors.T[::-1]
            real = values > floor * np.maximum(np.square(vectors) @ scale**2, values[0] / len(live))
            values, vectors = values[real], vectors[real]
        else:
            root, order, rank, _ = lapack.dpstrf(
                matrix / np.outer(scale, scale), tol=floor, lower=1
            )
            root = np.tril(root[:, :rank])[np.argsort(order)] * scale[:, None]
            values, vectors = _graded_svd(root)
    axes = np.zeros((len(values), len(gram)))
    axes[:, live] = vectors
    return values, axes


def _graded_svd(root: Array) -> tuple[Array, Array]:
    """Squared singular values and left vectors. Pivoted QR first keeps the small ones accurate."""
    rotation, triangle, _ = qr(root, mode="economic", pivoting=True)
    span = np.abs(triangle[0, 0] / triangle[-1, -1])
    vectors, values, _ = svd(triangle, lapack_driver="gesvd" if span > 1e10 else "gesdd")
    return np.square(values), (rotation @ vectors).T


def centre(gram: Array) -> tuple[Array, Array]:
    """From the Gram matrix with an intercept, that of the centred features, and their means."""
    means = gram[-1, :-1] / gram[-1, -1]
    centred = gram[:-1, :-1] - np.outer(means, gram[-1, :-1])
    constant = centred.diagonal() <= 1e-13 * gram.diagonal()[:-1]
    centred[constant] = centred[:, constant] = 0
    return centred, means
