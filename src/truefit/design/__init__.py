"""The ways that X can be stored, behind one set of products."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from truefit.design.base import Design
from truefit.design.blocks import Blocks
from truefit.design.codes import Codes
from truefit.design.dense import Dense
from truefit.design.intercept import WithIntercept
from truefit.design.sparse import Sparse
from truefit.errors import InputError

__all__ = ["Blocks", "Codes", "Dense", "Design", "Sparse", "WithIntercept", "as_design", "hstack"]


def as_design(X: Any) -> Design:
    """A view of a design, a two-dimensional numeric array or a SciPy sparse matrix."""
    if isinstance(X, Design):
        return X
    return Sparse.checked(X) if sp.issparse(X) else Dense(X)


def hstack(parts: Sequence[Any]) -> Design:
    """Arrays, sparse matrices and `Codes` side by side, as an X that every estimator accepts."""
    designs = [as_design(part) for part in parts]
    if len(heights := {design.shape[0] for design in designs}) != 1:
        raise InputError(f"The parts of X must have one number of rows, not {sorted(heights)}.")
    ends = np.cumsum([design.shape[1] for design in designs])
    return Blocks.of(
        [(d, np.arange(end - d.shape[1], end)) for d, end in zip(designs, ends, strict=True)]
    )
