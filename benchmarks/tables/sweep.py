"""Fitting and predicting on made-up tables of many shapes, beside the scikit-learn pipeline.

python -m benchmarks.tables.sweep [--frames | --commands] [SHAPE ...]

Both sides get the same pandas frame, and then as processes the same CSV file. Times are warm, and
medians where a run is short. The loss is RMSE or log loss on 5,000 new rows.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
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
    "100 rows, classes": Shape(100, 5, (3, 6), 3),
    "1,000 rows": Shape(1000, 12, (2, 5, 20), 2),
    "300 columns": Shape(20_000, 300, (4, 10)),
    "300 columns, classes": Shape(20_000, 300, (4, 10), 2),
    "50,000 levels": Shape(200_000, 5, (8, 50_000), 2),
    "100 classes": Shape(10_000, 20, (5,), 100),
    "2,000,000 rows": Shape(2_000_000, 8, (5, 40)),
}
FILES = "100 rows", "1,000 rows", "300 columns", "50,000 levels", "2,000,000 rows"
SIDES = "scikit-learn", "truefit --linear", "truefit"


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


def clock(work: Callable[[], Any], seconds: float = 1) -> tuple[float, Any]:
    times: list[float] = []
    while sum(times) < seconds and len(times) < 200:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def fit(side: str, train: pd.DataFrame, classify: bool) -> Any:
    if side != "scikit-learn":
        return truefit.fit(train, "y", linear=side.endswith("--linear"))
    with threadpool_limits(1 if classify else None, "blas"):  # its faster setting
        return peers.linear(classify).fit(train.drop(columns="y"), train.y)


def cells(times: list[float], theirs: list[float]) -> str:
    shown = [f"{1000 * t:,.3g} ms" if t < 0.9995 else f"{t:.3g} s" for t in times]
    if times is not theirs:
        shown = [f"{cell} ({a / b:.1f}×)" for cell, a, b in zip(shown, theirs, times, strict=True)]
    return " | ".join(shown)


def race(name: str) -> None:
    shape = SHAPES[name]
    train, new = make(shape)
    row, classify, theirs = new.iloc[0].drop("y").to_dict(), shape.classes > 0, None
    for side in SIDES:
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
        if classify:
            known = new[new.y.isin(model.classes_)]
            loss = log_loss(known.y, predict(known), labels=model.classes_)
        else:
            loss = root_mean_squared_error(new.y, predict(new))
        print(f"| {name} | {side} | {cells(times, theirs)} | {loss:.4f} |", flush=True)


def race_commands(name: str, folder: Path) -> None:
    train, model, out = (str(folder / file) for file in ("train.csv", "model", "out.csv"))
    make(SHAPES[name])[0].to_csv(train, index=False)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    theirs = None
    for side in SIDES:
        commands = [
            ["truefit", "fit", train, "-t", "y", "-o", model, *side.split()[1:]],
            ["truefit", "predict", model, train, "-o", out],
        ]
        if side == "scikit-learn":
            script = "benchmarks.tables.script"
            commands = [[script, "fit", train, model], [script, "predict", model, train, out]]
        run = partial(subprocess.run, check=True, capture_output=True)
        times = [clock(partial(run, [sys.executable, "-m", *words]), 2.5)[0] for words in commands]
        theirs = theirs or times
        print(f"| {name} | {side} | {cells(times, theirs)} |", flush=True)


def main(arguments: list[str]) -> None:
    warnings.simplefilter("ignore")
    names = [argument for argument in arguments if not argument.startswith("--")]
    if "--commands" not in arguments:
        print("| Table | Side | Fit | One row | 100 rows | All rows | Loss |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for name in names or SHAPES:
            race(name)
    if "--frames" not in arguments:
        print("\n| File | Side | Fit | Predict |\n|---|---|--:|--:|")
        for name in names or FILES:
            with tempfile.TemporaryDirectory() as folder:
                race_commands(name, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
