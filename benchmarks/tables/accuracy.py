"""Held-out RMSE or log loss of `truefit.fit`, beside a tuned linear pipeline and boosting.

python -m benchmarks.tables.accuracy [TABLE ...]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

import truefit
from benchmarks.tables import peers
from benchmarks.tables.datasets import FRESH_TABLES, TABLES, Dataset, load

SIDES = ("truefit", "linear", "boosting")


def losses(dataset: Dataset, side: str) -> tuple[float, float]:
    """The mean loss and seconds over four folds, or over one where that has 2,000 rows."""
    frame, target = load(dataset)
    X, y = frame.drop(columns=target), frame[target]
    folds = (StratifiedKFold if dataset.classify else KFold)(4, shuffle=True, random_state=0)
    results = []
    for train, test in list(folds.split(X, y))[: 1 if len(y) >= 8000 else 4]:
        started = time.process_time()
        model = _fit(side, X.iloc[train], y.iloc[train], dataset.classify)
        seconds = time.process_time() - started
        if dataset.classify:
            loss = log_loss(y.iloc[test], model.predict_proba(X.iloc[test]), labels=model.classes_)
        else:
            loss = root_mean_squared_error(y.iloc[test], model.predict(X.iloc[test]))
        results.append((loss, seconds))
    return tuple(np.mean(results, axis=0))


def _fit(side: str, X: pd.DataFrame, y: pd.Series, classify: bool):
    if side == "truefit":
        task = "classification" if classify else "regression"
        return truefit.fit(X.join(y), y.name, task=task)
    categories = X.select_dtypes(exclude="number").shape[1]
    return (
        peers.linear(classify) if side == "linear" else peers.boosting(classify, categories)
    ).fit(X, y)


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    print(
        "| Table | truefit | Linear pipeline | Boosting | ÷ linear | ÷ boosting "
        "|\n|---|--:|--:|--:|--:|--:|"
    )
    ratios = []
    for name in names:
        ours, linear, boosting = (losses((TABLES | FRESH_TABLES)[name], side)[0] for side in SIDES)
        ratios.append((ours / linear, ours / boosting))
        print(
            f"| {name} | {ours:.5g} | {linear:.5g} | {boosting:.5g} | {ours / linear:.3f} "
            f"| {ours / boosting:.3f} |",
            flush=True,
        )
    for title, summary in (
        ("Geometric mean", np.exp(np.log(ratios).mean(axis=0))),
        ("Worst", np.max(ratios, axis=0)),
    ):
        print(f"| **{title}** | | | | {summary[0]:.3f} | {summary[1]:.3f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or [*TABLES, *FRESH_TABLES])
