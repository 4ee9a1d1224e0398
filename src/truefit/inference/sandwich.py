"""Covariances that do not trust the model's own account of the noise.

With gᵢ for a row's gradient, the covariance is H⁻¹ (Σ g g') H⁻¹, summed over rows or over clusters
of rows. Everything here is in a basis B with B·H·B' = I, where it is the middle factor alone.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from truefit.arrays import Array
from truefit.design import Dense, Design
from truefit.problem import Data, Problem

TILE_ENTRIES = 2**19
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # of 1 − h, which divides g g'
ALONE = 1 - 1e-7  # the leverage of a row that some direction fits by itself


class Meat(NamedTuple):
    matrix: Array
    lone: Array | None = None  # Σ x x' · curvature, over rows whose residual says nothing
    clusters: int = 0


def robust(problem: Problem, coef: Array, basis: Array, kind: str, frequencies: bool) -> Meat:
    """`basis` is r × K × p. With `frequencies`, a row stands for as many rows as its weight."""
    loss, power = problem.loss, LEVERAGE_POWERS[kind]
    flat = basis.reshape(len(basis), -1)
    # One product of X with itself is quicker, but squares the condition.
    growth = (np.square(basis) @ problem.data.moments.squares).sum(axis=1)
    direct = loss.outputs == 1 and growth.max() < 1e6 * growth.min()

    def terms(block: Data) -> tuple[Array, Array]:
        block = on_host(block)
        scores = block.design.matvec(coef)
        slopes = loss.evaluate(scores, block.y)[1]
        weights = block.weigh(np.ones(block.rows))
        lone = np.zeros((len(basis),) * 2)
        if loss.outputs == 1:
            bend = loss.curvature(scores, block.y).own[0] * (
                weights > 0 if frequencies else weights
            )
            sizes = np.abs(slopes[0])
            looked_at = np.flatnonzero((sizes <= 1e-5 * sizes.max()) | bool(power))
            leverages = np.zeros(block.rows)
            if len(looked_at):
                design = block.design if power else block.design.rows(looked_at)
                leverages[looked_at] = bend[looked_at] * _squared_lengths(design, flat)
            shares = leverages * (weights if frequencies else 1)  # of the row with all its copies
            if len(alone := np.flatnonzero(shares > ALONE)):
                roots = np.sqrt(shares / np.maximum(leverages, 1e-300) * bend)[None, alone]
                lone = whitened_gram(block.design.rows(alone), basis, roots)
            slopes = slopes * np.where(
                shares > ALONE, 0, np.maximum(1 - leverages, 1e-9) ** (-power / 2)
            )
        slopes = slopes * (np.sqrt(weights) if frequencies else weights)
        if direct:
            return block.design.gram(np.square(slopes[0])), lone
        return whitened_gram(block.design, basis, slopes), lone

    matrix, lone = problem.data.total(terms, flat.shape[1] ** 2)
    return Meat(flat @ matrix @ flat.T if direct else matrix, lone)


def clustered(problem: Problem, coef: Array, basis: Array, groups: Array) -> Meat:
    """`groups` numbers each row's cluster from zero."""
    data, count = problem.data, int(groups.max()) + 1

    def terms(block: Data) -> tuple[Any, Array]:
        own, design = groups[block.span], block.design
        slopes = block.weigh(problem.loss.evaluate(design.matvec(coef), block.y)[1])
        places = own, np.arange(block.rows + 1)
        rows = design.toarray() if design.dense else design.tocsr()
        sums = [sp.csc_array((row, *places), (count, block.rows)).tocsr() @ rows for row in slopes]
        joined = np.hstack(sums) if design.dense else sp.hstack(sums, format="csr")
        return joined, np.bincount(own, block.weights, count)

    sums, sizes = data.total(terms, count * coef.size if data.design.dense else count)
    flat = basis.reshape(len(basis), -1)
    matrix = np.zeros((len(basis),) * 2)
    for tile in _tiles(count, len(basis)):
        whitened = sums[tile] @ flat.T
        matrix += whitened.T @ whitened
    return Meat(matrix, clusters=int(np.count_nonzero(sizes)))


def on_host(block: Data) -> Data:
    if block.on_host:
        return block
    weights = None if block.weights is None else np.asarray(block.weights)
    return Data(Dense(np.asarray(block.design.toarray())), np.asarray(block.y), weights)


def whitened_gram(design: Design, basis: Array, multipliers: Array) -> Array:
    """Σ t t' over the rows, where t = Σₖ multiplierₖ · basisₖ x."""
    total = np.zeros((len(basis),) * 2)
    parts = np.ascontiguousarray(basis.swapaxes(0, 1))
    for tile in _tiles(design.shape[0], len(basis)):
        rows = design.rows(tile)
        whitened: Any = sum(
            rows.matvec(p) * m[tile] for p, m in zip(parts, multipliers, strict=True)
        )
        total += whitened @ whitened.T
    return total


def _squared_lengths(design: Design, basis: Array) -> Array:
    whitened = (design.rows(tile).matvec(basis) for tile in _tiles(design.shape[0], len(basis)))
    return np.concatenate([np.einsum("ri,ri->i", tile, tile) for tile in whitened])


def _tiles(rows: int, width: int) -> Iterator[slice]:
    step = max(1024, TILE_ENTRIES // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
