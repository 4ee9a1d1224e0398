"""Prints the passes that each model makes over a cluster's rows, and the bytes of one pass."""

from functools import partial
from typing import Any

import numpy as np
from distributed import Client

import truefit as tf
from benchmarks.sweep.made import gaussian, target, words

TALL, WIDE = "400,000 × 50", "20,000 × 200,000, sparse"
CASES = [
    ("`Ridge`", tf.Ridge(), TALL, 0),
    ("`Lasso`", tf.Lasso(0.01), TALL, 0),
    ("`LassoCV`, 100 alphas × 5 folds", tf.LassoCV(), TALL, 0),
    ("`RidgeCV`, leaving one out", tf.RidgeCV(), TALL, 0),
    ("`LogisticRegression`", tf.LogisticRegression(), TALL, 2),
    ("The same with an L1 penalty", tf.LogisticRegression(C=0.001, l1_ratio=1), TALL, 2),
    ("The same with 3 classes", tf.LogisticRegression(), TALL, 3),
    ("`LinearSVC`", tf.LinearSVC(), TALL, 2),
    ("`LogisticRegressionCV`, 10 Cs × 5 folds", tf.LogisticRegressionCV(Cs=10), TALL, 2),
    ("`LogisticRegression`", tf.LogisticRegression(), WIDE, 2),
]


def load(shape: str, classes: int, part: int) -> tuple[Any, np.ndarray]:
    X = gaussian(400_000, 50) if shape == TALL else words(20_000, 200_000, 40)
    return X[part::2].copy(), target(X, classes, noise=1.0)[part::2]


def main() -> None:
    print("| Model | X | Passes | Sent | Received |\n|---|---|--:|--:|--:|")
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        for name, model, shape, classes in CASES:
            chunks = tf.Chunks([partial(load, shape, classes, part) for part in range(2)], client)
            assert model.fit(chunks).certificate_.converged
            passes, sent, received = vars(chunks.traffic).values()
            each = (f"{total / passes / 1e3:,.0f} kB" for total in (sent, received))
            print(f"| {name} | {shape} | {passes} | {' | '.join(each)} |", flush=True)


if __name__ == "__main__":
    main()
