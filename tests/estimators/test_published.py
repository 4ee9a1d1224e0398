"""Certified and published answers."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from truefit import LinearRegression, LogisticRegression

# Correct digits of the worst coefficient, from an 80-digit solve of the same float64 inputs.
LIMITS = {
    "Filip": 7.6,
    "Longley": 14.6,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Norris": 14.1,
    "Pontius": 13.5,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}


def read_nist(path):
    text = path.read_text()
    certified = dict(re.findall(r"^\s+B(\d+)\s+(\S+)\s+\S+\s*$", text, re.MULTILINE))
    first = int(re.search(r"Data\s+\(lines (\d+)", text)[1])
    table = np.loadtxt(path, skiprows=first - 1)
    y, X = table[:, 0], table[:, 1:]
    intercept = "0" in certified
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(certified) + 1 - intercept)
    return X, y, intercept, np.array([float(value) for value in certified.values()])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("name", LIMITS)
def test_nist_is_within_one_digit_of_the_limit(data, name, layout):
    X, y, intercept, certified = read_nist(data / "nist" / f"{name}.dat")
    model = LinearRegression(fit_intercept=intercept).fit(layout(X), y)
    found = np.r_[model.intercept_, model.coef_] if intercept else model.coef_
    assert np.abs(found / certified - 1).max() <= 10 ** (1 - LIMITS[name])
    assert model.certificate_.converged
    assert model.aliased_ == []


def test_prostate(data):
    table = pd.read_csv(data / "esl" / "prostate.csv")
    X = table.loc[:, "lcavol":"pgg45"]
    X, train = (X - X.mean()) / X.std(), table.train == "T"
    model = LinearRegression().fit(X[train], table.lpsa[train])
    published = [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    assert np.r_[model.intercept_, model.coef_] == pytest.approx(published, abs=5e-4)
    error = np.mean((model.predict(X[~train]) - table.lpsa[~train]) ** 2)
    assert error == pytest.approx(0.521, abs=5e-4)


def test_saheart(data):
    table = pd.read_csv(data / "esl" / "SAheart.csv")
    table["famhist"] = table.famhist == "Present"
    X = table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]]
    model = LogisticRegression(C=np.inf).fit(X, table.chd)
    published = [-4.130, 0.006, 0.080, 0.185, 0.939, -0.035, 0.001, 0.043]
    assert np.r_[model.intercept_, model.coef_[0]] == pytest.approx(published, abs=5e-4)
    assert model.certificate_.measure == "Newton decrement"


@pytest.mark.parametrize("reference", [None, 1, 7])
def test_vowel(data, reference):
    table = pd.read_csv(data / "esl" / "vowel.csv")
    X, y, train = table.filter(like="x."), table.y, table.is_train == 1
    model = LogisticRegression(C=np.inf, reference_class=reference).fit(X[train], y[train])
    assert 1 - model.score(X[train], y[train]) == pytest.approx(0.22, abs=0.005)
    assert 1 - model.score(X[~train], y[~train]) == pytest.approx(0.51, abs=0.005)
