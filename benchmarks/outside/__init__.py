"""Peers that run in a process of their own: glmnet in R, and adelie, which needs NumPy 1.

Each is handed a folder of arrays, times itself, and leaves the path's coefficients there.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from benchmarks.datasets import Missing
from benchmarks.measure import Contender

HERE = Path(__file__).parent


class Answer(NamedTuple):
    seconds: float
    coefs: np.ndarray  # points × K × p
    intercepts: np.ndarray


def outside(
    name: str, X: Any, y: np.ndarray, alphas: np.ndarray, folds: np.ndarray | None, error: Callable
) -> Contender:
    """The lasso path at `alphas` (per row), and with `folds`, each fold's path as well."""
    if name == "glmnet":
        command = [shutil.which("Rscript"), HERE / "glmnet.R"]
    else:
        command = [os.environ.get("ADELIE_PYTHON"), HERE / "adelie_path.py"]
    if not command[0]:
        raise Missing("install Debian's r-cran-glmnet and r-cran-domc, and set ADELIE_PYTHON")
    outputs = int(y.max()) + 1 if y.dtype.kind == "i" else 1
    folder = tempfile.TemporaryDirectory()
    arrays = {"shape": [*X.shape, outputs], "y": y, "alphas": alphas}
    arrays["folds"] = [] if folds is None else folds
    if sp.issparse(X):
        X = X.tocsc()
        arrays |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
    else:
        arrays["values"] = X.T
    for label, array in arrays.items():
        np.asarray(array, np.float64).tofile(Path(folder.name, label))

    def run(tolerance: float, validate: bool = True) -> Answer:
        arguments = [*command, str(tolerance), str(int(validate and folds is not None))]
        subprocess.run(arguments, cwd=folder.name, check=True, capture_output=True)
        seconds, coefs, intercepts = (
            np.fromfile(Path(folder.name, label)) for label in ("seconds", "coefs", "intercepts")
        )
        coefs = coefs.reshape(-1, outputs, X.shape[1])
        return Answer(seconds[0], coefs, intercepts.reshape(-1, outputs))

    return Contender(
        name,
        run,
        lambda answer: error(answer.coefs, answer.intercepts),
        [10.0**-power for power in range(5, 17)],
        reported=lambda answer: answer.seconds,
        trial=None if folds is None else lambda tolerance: run(tolerance, validate=False),
    )
