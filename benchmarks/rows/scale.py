"""Rows on Dask workers, and on a GPU."""

import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn
from sklearn import linear_model as sk
from sklearn.base import clone

import truefit
from benchmarks.datasets import Missing
from benchmarks.measure import TOLERANCES, Contender, Race
from benchmarks.objectives import excess, logistic, softmax, squared
from benchmarks.rows.common import default, tight, tuned


def _rows(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    scores = X @ random.standard_normal((columns, max(classes, 1))) / columns**0.5
    scores += random.gumbel(size=scores.shape)
    return X, scores.argmax(axis=1) if classes else scores[:, 0]


def on_dask() -> Race:
    """Logistic on Dask, 1,000,000 × 50, two workers"""
    import dask.array as da
    from dask_ml.linear_model import LogisticRegression
    from distributed import Client, wait

    X, y = _rows(1_000_000, 50, 2)
    ours = truefit.LogisticRegression()
    error = excess(logistic, X, y, tight(ours, X, y), l2=1)
    client = Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )

    def placed(values: np.ndarray) -> Any:
        halves = zip(np.split(values, 2), client.nthreads(), strict=True)
        held = [(client.scatter(half, workers=worker), half.shape) for half, worker in halves]
        return da.concatenate([da.from_delayed(*half, values.dtype) for half in held]).persist()

    wait(rows := (placed(X), placed(y)))  # a partition for each worker suits dask-ml best
    chunks = truefit.Chunks.from_dask(*rows)
    clone(ours).fit(chunks)
    print(f"N: {chunks.traffic}", file=sys.stderr)
    peers = [
        tuned(f"dask-ml {solver}", LogisticRegression(solver=solver, max_iter=1000), *rows, error)
        for solver in ("lbfgs", "newton")
    ]
    return Race(default("truefit", ours, *rows, error), peers, 1e-6, 10)


def _on_a_gpu(classes: int, against_cpu: bool) -> Race:
    if not find_spec("torch") or not (torch := __import__("torch")).cuda.is_available():
        raise Missing("it needs PyTorch, a GPU, and SCIPY_ARRAY_API=1 for scikit-learn")
    X, y = _rows(1_000_000, 200, classes)
    ours = truefit.LogisticRegression() if classes else truefit.Ridge()
    loss = {0: squared, 2: logistic}.get(classes, softmax)
    score = excess(loss, X, y, tight(ours, X, y), l2=1)
    there = torch.as_tensor(X).cuda(), torch.as_tensor(y).cuda()

    def theirs(model: Any, tol: float) -> Any:
        with sklearn.config_context(array_api_dispatch=True):
            model = clone(model).set_params(tol=tol).fit(*there)
        model.coef_, model.intercept_ = model.coef_.cpu().numpy(), model.intercept_.cpu().numpy()
        return model

    peer = sk.LogisticRegression(max_iter=10_000) if classes else sk.Ridge(solver="svd")
    peers = [Contender("scikit-learn on the GPU", partial(theirs, peer), score, TOLERANCES)]
    if against_cpu:
        peers = [default("truefit on the CPU", ours, X, y, score)]
    return Race(default("truefit", ours, *there, score), peers, 1e-6, 10 if against_cpu else 2)


def _gpu_row(title: str, classes: int, against_cpu: bool) -> Any:
    row = partial(_on_a_gpu, classes, against_cpu)
    row.__doc__ = f"{title} on a GPU, 1,000,000 × 200"
    return row


ROWS = {"N": on_dask} | {
    f"GPU{2 * at + against_cpu + 1}": _gpu_row(title, classes, against_cpu)
    for at, (title, classes) in enumerate([("Ridge", 0), ("Logistic", 2), ("Softmax", 10)])
    for against_cpu in (False, True)
}
