"""Arguments: the tolerance, and 1 to cross-validate. Arrays are in the working folder."""

import multiprocessing
import os
import sys
import time

os.environ["OMP_NUM_THREADS"] = "1"  # the folds run in two processes, which is faster

import adelie
import numpy as np

rows, columns, _ = np.fromfile("shape").astype(int)
y, alphas, folds, values = map(np.fromfile, ("y", "alphas", "folds", "values"))
X = values.reshape(columns, rows).T


def fit(fold: int) -> tuple:
    weights = np.ones(rows) if fold < 0 else 1.0 * (folds != fold)
    state = adelie.grpnet(
        X,
        adelie.glm.gaussian(y, weights=weights / weights.sum()),
        lmda_path=alphas,
        tol=float(sys.argv[1]),
        max_iters=10**8,
        early_exit=False,
        progress_bar=False,
    )
    return state.betas, state.intercepts


def solve() -> tuple[float, tuple]:
    start = time.perf_counter()
    if sys.argv[2] == "1":
        with multiprocessing.get_context("fork").Pool(2) as pool:
            path = pool.map(fit, range(-1, int(folds.max()) + 1), chunksize=1)[0]
    else:
        path = fit(-1)
    return time.perf_counter() - start, path


seconds, (coefs, intercepts) = solve()
np.array(solve()[0] if seconds < 2 else seconds).tofile("seconds")
coefs.toarray().tofile("coefs")
np.asarray(intercepts).tofile("intercepts")
