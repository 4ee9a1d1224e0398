"""Seeded problems for the margin and online families: X, and a target from noisy scores of it."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp


def gaussian(rows: int, columns: int, dtype: Any = np.float64) -> np.ndarray:
    return np.random.default_rng([rows, columns]).standard_normal((rows, columns), dtype)


def awkward(rows: int, columns: int) -> np.ndarray:
    """Neighbouring columns are correlated 0.95, and their units span a factor of 1,000."""
    X = gaussian(rows, columns)
    for column in range(1, columns):
        X[:, column] = 0.95 * X[:, column - 1] + (1 - 0.95**2) ** 0.5 * X[:, column]
    return X * np.geomspace(0.03, 30, columns)


def words(rows: int, columns: int, length: int, unit: bool = True) -> sp.csr_matrix:
    """Counts of words drawn by Zipf's law. If `unit`, they are tf-idf rows of length one."""
    random = np.random.default_rng([rows, columns])
    owners = np.repeat(np.arange(rows), 1 + random.geometric(1 / length, rows))
    drawn = random.permutation(columns)[(columns ** random.random(len(owners))).astype(int) - 1]
    X = sp.csr_matrix((np.ones(len(owners)), (owners, drawn)), (rows, columns))
    if unit:
        X.data *= np.log(rows / np.bincount(X.indices)[X.indices]) + 1
        X.data /= np.repeat(sp.linalg.norm(X, axis=1), np.diff(X.indptr))
    return X


def table(rows: int, levels: tuple[int, ...]) -> tuple[pd.DataFrame, sp.csr_matrix]:
    """Five numbers and some categories: as a frame, and one-hot for the peers."""
    random, numbers = np.random.default_rng(rows), gaussian(rows, 5)
    frame, parts = pd.DataFrame(numbers, columns=list("abcde")), [sp.csr_matrix(numbers)]
    for count in levels:
        codes = np.unique((count * random.random(rows) ** 2).astype(int), return_inverse=True)[1]
        frame[f"one of {count}"] = pd.Categorical(codes)
        parts.append(sp.csr_matrix((np.ones(rows), (np.arange(rows), codes))))
    return frame, sp.hstack(parts, format="csr")


def target(X: Any, classes: int = 0, noise: float = 0.3, curved: bool = False) -> np.ndarray:
    """Labels, or with no `classes` numbers. `noise` is relative to the scores' spread."""
    random = np.random.default_rng(X.shape[1])
    coef = random.standard_normal((X.shape[1], max(classes, 1)))
    scores = X @ (coef if sp.issparse(X) else coef / X.std(axis=0)[:, None])
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    scores = np.sin(2 * scores) + scores / 2 if curved else scores
    scores += noise * random.standard_normal(scores.shape)
    return scores.argmax(axis=1) if classes else scores[:, 0]


def split(X: Any, y: np.ndarray, rows: int) -> tuple[tuple, tuple]:
    """The first `rows` to learn from, and the rest to test on."""
    return (X[:rows], y[:rows]), (X[rows:], y[rows:])
