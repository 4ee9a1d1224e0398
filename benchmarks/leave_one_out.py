"""How far cv="alo" is from exact refits on real data. Run `python -m benchmarks.leave_one_out`."""

import numpy as np
import pandas as pd
from sklearn.base import clone

import truefit as tf
from benchmarks.datasets import shared


def tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    heart, vowel, prostate = (
        pd.read_csv(shared(f"esl/{name}.csv")) for name in ("SAheart", "vowel", "prostate")
    )
    colon = np.loadtxt(shared("wide/colon-cancer.txt"))
    found = {
        "SAheart": (
            heart.loc[:, "sbp":"age"].assign(famhist=heart.famhist == "Present"),
            heart.chd,
        ),
        "vowel": (vowel.filter(like="x.")[:330], vowel.y[:330]),
        "prostate": (prostate.loc[:, "lcavol":"pgg45"], prostate.lpsa),
        "colon": (colon[:, 1:], colon[:, 0]),
    }
    arrays = {name: (np.array(X, float), np.array(y)) for name, (X, y) in found.items()}
    return {name: ((X - X.mean(axis=0)) / X.std(axis=0), y) for name, (X, y) in arrays.items()}


CASES = [
    ("SAheart", "logistic", tf.LogisticRegressionCV()),
    ("SAheart", "L1 logistic", tf.LogisticRegressionCV(l1_ratios=1)),
    ("vowel", "softmax", tf.LogisticRegressionCV()),
    ("prostate", "lasso", tf.LassoCV(alphas=20)),
    ("colon", "logistic", tf.LogisticRegressionCV()),
    ("colon", "L1 logistic", tf.LogisticRegressionCV(l1_ratios=1)),
]


def main() -> None:
    print("| Data | Model | Error at the best point | Worst error | Extra loss from its choice |")
    print("|---|---|--:|--:|--:|")
    for name, title, model in CASES:
        X, y = tables()[name]
        rough = clone(model).set_params(cv="alo").fit(X, y).curve_
        exact = clone(model).set_params(cv="loo", **{f"{rough.parameter}s": rough.grid})
        exact = exact.fit(X, y).curve_
        errors = np.abs(rough.mean / exact.mean - 1)
        regret = exact.mean[rough.best] / exact.mean[exact.best] - 1
        figures = f"{errors[exact.best]:.2%} | {errors.max():.1%} | {regret:.2%}"
        print(f"| {name}, {len(X)} × {X.shape[1]:,} | {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
