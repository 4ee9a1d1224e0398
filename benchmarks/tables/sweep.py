"""Fitting and predicting on made-up tables of many shapes, beside the scikit-learn pipeline.

python -m benchmarks.tables.sweep [SHAPE ...]

Both sides get the same pandas frame. Times are warm, and medians where a run is short. The loss is
RMSE or log loss on 5,000 new rows.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import truefit
from benchmarks.tables import peers

_NEW_ROWS = 5000


class Shape(NamedTuple):
    rows: int
    numbers: int
    levels: tuple[int, ...]  # of each category
    classes: int = 0


SHAPES = {
    "100 rows": Shape(100, 5, (3, 6)),
    "1,000 rows": Shape(1000, 12, (2, 5, 20), 2),
    "300 columns": Shape(20_000, 300, (4, 10)),
    "300 columns, classes": Shape(20_000, 300, (4, 10), 2),
    "50,000 levels": Shape(200_000, 5, (8, 50_000), 2),
    "100 classes": Shape(10_000, 20, (5,), 100),
    "2,000,000 rows": Shape(2_000_000, 8, (5, 40)),
}


def make(shape: Shape) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows to fit, and new ones: correlated numbers of all scales, and a linear truth."""
    rng, count = np.random.default_rng(0), shape.rows + _NEW_ROWS
    outputs = shape.classes if shape.classes > 2 else 1
    X = rng.normal(size=(count, shape.numbers)) + 0.5 * rng.normal(size=(count, 1))
    score = X @ rng.normal(0, 2 / shape.numbers**0.5, (shape.numbers, outputs))
    frame = pd.DataFrame(X * 10.0 ** rng.integers(-2, 4, shape.numbers)).add_prefix("x")
    frame.loc[rng.random(count) < 0.03, "x0"] = np.nan
    for position, levels in enumerate(shape.levels):
        codes = (levels * rng.random(count) ** 2).astype(int)
        score += rng.normal(0, 0.7, (levels, outputs))[codes]
        frame[f"c{position}"] = np.array([f"level {k}" for k in range(levels)], object)[codes]
    if shape.classes > 2:
        frame["y"] = [f"class {k}" for k in (score + rng.gumbel(size=score.shape)).argmax(axis=1)]
    else:
        noisy = score[:, 0] + rng.logistic(size=count)
        frame["y"] = noisy > 0 if shape.classes else noisy
    return frame.iloc[: shape.rows], frame.iloc[shape.rows :]


def clock(work: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while sum(times) < 1 and len(times) < 200:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def fit(side: str, train: pd.DataFrame, classify: bool) -> Any:
    if side != "scikit-learn":
        return truefit.fit(train, "y", linear=side.endswith("--linear"))
    with threadpool_limits(1 if classify else None, "blas"):  # its faster setting
        return peers.linear(classify).fit(train.drop(columns="y"), train.y)


def race(name: str, sides: list[str]) -> None:
    shape = SHAPES[name]
    train, new = make(shape)
    row, classify, theirs = new.iloc[0].drop("y").to_dict(), shape.classes > 0, None
    for side in sides:
        fit(
            side,
            make(shape._replace(rows=500, numbers=3, classes=min(shape.classes, 3)))[0],
            classify,
        )
        seconds, model = clock(partial(fit, side, train, classify))
        predict = model.predict_proba if classify else model.predict
        one = partial(predict, row)
        if side == "scikit-learn":
            one = partial(predict, new.iloc[:1])  # it is spared making the frame
        times = [
            seconds,
            *(clock(job)[0] for job in (one, *(partial(predict, f) for f in (new[:100], train)))),
        ]
        theirs = theirs or times
        cells = [f"{1000 * t:,.3g} ms" if t < 1 else f"{t:.3g} s" for t in times]
        if times is not theirs:
            cells = [
                f"{cell} ({a / b:.1f}×)" for cell, a, b in zip(cells, theirs, times, strict=True)
            ]
        if classify:
            known = new[new.y.isin(model.classes_)]
            loss = log_loss(known.y, predict(known), labels=model.classes_)
        else:
            loss = root_mean_squared_error(new.y, predict(new))
        print(f"| {name} | {side} | {' | '.join(cells)} | {loss:.4f} |", flush=True)


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    print("| Table | Side | Fit | One row | 100 rows | All rows | Loss |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in names or SHAPES:
        race(name, ["scikit-learn", "truefit --linear", "truefit"])


if __name__ == "__main__":
    main(sys.argv[1:])
