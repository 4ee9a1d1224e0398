"""One block's share of the Hessian."""

from itertools import combinations

import numpy as np

from truefit.arrays import Array
from truefit.design import Design
from truefit.losses import Curvature


def curved_gram(design: Design, curvature: Curvature) -> Array:
    """Its coordinates are those of the flattened K × p coefficients."""
    outputs, width = len(curvature.own), design.shape[1]
    if outputs == 1:
        return design.gram(curvature.own[0])
    out = np.zeros((outputs, width, outputs, width))
    if curvature.coupling is not None:
        _couple(design, curvature.coupling, out)
    for k in range(outputs):
        out[k, :, k] = design.gram(curvature.own[k])
    return out.reshape(outputs * width, -1)


def _couple(design: Design, coupling: Array, out: Array) -> None:
    """Fill the blocks between classes."""
    if (
        design.dense
        and design.on_host
        and (design.shape[1] == 1 or coupling.size * design.shape[1] <= 2**17)
    ):  # one product serves them all
        stacked = (coupling[:, None] * design.toarray().T).reshape(-1, design.shape[0])
        out -= (stacked @ stacked.T).reshape(out.shape)
        return
    for k, other in combinations(range(len(coupling)), 2):
        out[k, :, other] = out[other, :, k] = -design.gram(coupling[k] * coupling[other])
