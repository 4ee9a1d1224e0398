"""Seeded problems, and the ways of storing them, shared by the tests."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp
from sklearn.base import is_classifier

from truefit.design import hstack


def base(seed=0, rows=200):
    """Three standard normal columns, labelled 1 where 2·x1 − x2 + logistic noise > 0."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 3))
    return X, (2 * X[:, 0] - X[:, 1] + random.logistic(size=rows) > 0).astype(int)


def sample(seed, rows=120, columns=6, classes=0, density=0.7):
    """Columns that float32 holds exactly, with zeros, and a noisy target (real if no classes)."""
    random = np.random.default_rng(seed)
    X = np.round(random.standard_normal((rows, columns)) * 64) / 64
    X *= random.random(X.shape) < density
    scores = X @ random.standard_normal((columns, max(classes, 1))) / np.sqrt(columns * density)
    if not classes:
        return X, scores[:, 0] + 3 + 0.5 * random.standard_normal(rows)
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def outputs(model, X):
    """What a model says about rows, as numbers."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def read_only(X):
    X = X.copy()
    for array in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        array.flags.writeable = False
    return X


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy_csr(X):
    """Each entry stored as two halves, in no order, and read-only."""
    rows, columns = (np.tile(index, 2) for index in np.nonzero(X))
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), rows))
    starts = np.searchsorted(rows[order], np.arange(len(X) + 1))
    parts = (X[rows, columns] / 2)[order], columns[order], starts
    return read_only(sp.csr_matrix(parts, X.shape))


def _columns(X):
    return {f"c{j}": X[:, j].copy() for j in range(X.shape[1])}


LAYOUTS = {
    "dense": np.array,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "csr": sp.csr_array,
    "csc": sp.csc_matrix,
    "coo": sp.coo_array,
    "int64 csr": wide_indices,
    "untidy csr": untidy_csr,
    "pandas": lambda X: pd.DataFrame(_columns(X)),
    "polars": lambda X: pl.DataFrame(_columns(X)),
    "arrow": lambda X: pa.table(_columns(X)),
    "blocks": lambda X: hstack([X[:, :1], sp.csr_array(X[:, 1:3]), X[:, 3:]]),
}
MAIN_LAYOUTS = ["dense", "csr", "polars", "blocks"]
