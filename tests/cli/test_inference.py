"""Coefficient tables, intervals, and the Bayesian, Huber and Poisson models of a table."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import mean_poisson_deviance

import truefit

TERMS = "area + C(town, Treatment('north'))"
NAMES = {"(intercept)": "Intercept", "area": "area"}
NAMES |= {f"town = {t}": f"C(town, Treatment('north'))[T.{t}]" for t in ("east", "south")}


def homes(rows=400, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": random.normal(90, 20, rows).round(1),
            "town": random.choice(["east", "north", "south"], rows, p=[0.2, 0.5, 0.3]),
            "street": random.integers(0, 40, rows),
            "share": random.uniform(0.5, 3, rows).round(2),
            "copies": random.integers(1, 4, rows),
        }
    )
    score = frame.area / 40 + 0.7 * (frame.town == "south") - 2
    return frame.assign(
        price=(100 * score + random.normal(0, 30, rows)).round(2),
        sold=1 * (score + random.logistic(size=rows) > 0),
        visits=random.poisson(np.exp(score)),
    )


def fit(frame, target, model="unpenalised", **options):
    used = ["area", "town", target, *(options[k] for k in ("weight", "group") if k in options)]
    return truefit.fit(frame[used], target, model=model, **options)


def agree(rows, theirs):
    assert sorted(row["name"] for row in rows) == sorted(NAMES)
    for row in rows:
        name = NAMES[row["name"]]
        found = [row[key] for key in ("coef", "std_error", "lower", "upper")]
        expected = [theirs.params[name], theirs.bse[name], *theirs.conf_int().loc[name]]
        assert found == pytest.approx(expected, rel=1e-5)
        assert row["p_value"] == pytest.approx(theirs.pvalues[name], rel=1e-3)


def test_each_kind_of_error_and_weight():
    frame = homes()
    price, sold = (f"{target} ~ {TERMS}" for target in ("price", "sold"))
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": frame.street}}
    repeated = frame.loc[frame.index.repeat(frame.copies)]
    for target, options, theirs in [
        ("price", {}, smf.ols(price, frame).fit()),
        ("price", {"errors": "hc3"}, smf.ols(price, frame).fit(cov_type="HC3", use_t=True)),
        ("price", {"group": "street"}, smf.ols(price, frame).fit(**clusters, use_t=True)),
        ("price", {"group": "street", "errors": "classical"}, smf.ols(price, frame).fit()),
        ("price", {"weight": "share"}, smf.wls(price, frame, weights=frame.share).fit()),
        ("price", {"weight": "copies"}, smf.ols(price, repeated).fit()),
        ("sold", {}, smf.logit(sold, frame).fit(disp=0)),
        ("sold", {"weight": "copies"}, smf.logit(sold, repeated).fit(disp=0)),
        ("sold", {"group": "street"}, smf.logit(sold, frame).fit(disp=0, **clusters)),
    ]:
        agree(fit(frame, target, **options).summary().inference.to_dict()["coefficients"], theirs)


def test_a_number_that_codes_a_category_is_the_one_left_out():
    frame = homes()
    coded = frame[["area", "town", "price"]].assign(code=frame.town.str.len() * 1.5)
    table = truefit.fit(coded, "price", model="unpenalised").summary().inference
    rows = [row for row in table.to_dict()["coefficients"] if row["coef"] is not None]
    agree(rows, smf.ols(f"price ~ {TERMS}", frame).fit())
    assert "'code' is left out" in table.notes[0]


def test_doubtful_classical_errors_are_not_the_default():
    frame = homes()
    assert fit(frame, "sold", weight="share").summary().inference.errors == "HC1"
    assert fit(frame, "visits", "unpenalised-poisson").summary().inference.errors == "HC1"
    table = fit(frame, "visits", "unpenalised-poisson", errors="classical").summary().inference
    agree(table.to_dict()["coefficients"], smf.poisson(f"visits ~ {TERMS}", frame).fit(disp=0))


def test_classes_are_compared_with_the_first():
    frame = homes()
    table = truefit.fit(frame[["area", "price", "town"]], "town", model="unpenalised").summary()
    theirs = sm.MNLogit(frame.town, sm.add_constant(frame[["area", "price"]])).fit(disp=0)
    assert table.inference.outputs == ("north", "south")
    assert table.inference.std_error == pytest.approx(theirs.bse.to_numpy().T, rel=1e-5)


@pytest.mark.parametrize("model", ["auto", "lasso", "huber", "poisson", "bayesian"])
def test_other_models_have_no_p_values(model):
    summary = fit(homes(), "visits", model, task="regression").summary()
    assert "p_value" not in json.dumps(summary.to_dict())
    with pytest.raises(truefit.InputError, match="--errors does not apply"):
        fit(homes(), "visits", model, errors="robust")


def test_the_command_line_prints_the_table_and_the_intervals(run):
    frame = homes()
    frame[["area", "town", "price"]].to_csv("homes.csv", index=False)
    command = "fit", "homes.csv", "-t", "price", "--model", "unpenalised", "-o", "m.truefit"
    printed = run(*command, "--reference", "town=east").out
    assert "with classical standard errors" in printed
    assert "Reference levels: town = east." in printed
    theirs = smf.ols(f"price ~ {TERMS}", frame).fit()
    agree(json.loads(run(*command, "--json").out)["inference"]["coefficients"], theirs)
    assert "town = south" in truefit.load("m.truefit").report().partition('id="coefficients"')[2]

    new = frame[:5].assign(town=[*frame.town[:4], "west"])
    new.to_csv("new.csv", index=False)
    result = run("predict", "m.truefit", "new.csv", "--interval", 0.9)
    found = pd.read_csv(io.StringIO(result.out))
    assert found.columns.tolist() == ["prediction", "lower", "upper"]
    expected = theirs.get_prediction(new[:4]).conf_int(obs=True, alpha=0.1)
    assert found.to_numpy()[:4, 1:] == pytest.approx(expected)
    assert found.iloc[4].isna().tolist() == [False, True, True]
    assert "no interval for 1 row" in result.err


def test_intervals_import_no_solver(tmp_path):
    fit(homes(), "price").save(tmp_path / "m")
    script = (
        "import sys, truefit;"
        "truefit.load(sys.argv[1]).predict_interval({'area': 90, 'town': 'east'});"
        "print(sorted({'sklearn', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"]).strip() == b"[]"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t weight --model unpenalised --errors clustered", "needs --group"),
        ("-t weight --model unpenalised --errors huge", "--errors must be classical"),
        ("-t weight --model unpenalised --reference kind=fish", "has no level 'fish'"),
        ("-t weight --model unpenalised --reference size=1", "'size' is not a category"),
        ("-t weight --model unpenalised --reference kind", "COLUMN=LEVEL"),
        ("-t weight --reference kind=Dog", "Add --model unpenalised"),
    ],
)
def test_bad_options_are_named(run, options, message):
    result = run("fit", "pets.csv", *options.split())
    assert (result.code, message in result.err) == (2, True)


def test_intervals_are_refused_where_there_are_none():
    frame = homes()
    for model, level, message in [
        (fit(frame, "price"), 95, "between 0 and 1"),
        (fit(frame, "sold"), 0.9, "probabilities"),
        (fit(frame, "price", "lasso"), 0.9, "lasso model has no prediction intervals"),
    ]:
        with pytest.raises(truefit.InputError, match=message):
            model.predict_interval(frame, level)


@pytest.mark.parametrize("model", ["unpenalised", "bayesian"])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_intervals_cover_new_rows(model, unit, tmp_path):
    frame, new = (rows.assign(price=rows.price * unit) for rows in (homes(3000), homes(5000, 1)))
    fit(frame, "price", model).save(tmp_path / "m")
    lower, upper = truefit.load(tmp_path / "m").predict_interval(new, 0.9).T
    assert ((lower < new.price) & (new.price < upper)).mean() == pytest.approx(0.9, abs=0.02)


def test_poisson_predicts_and_is_scored_in_counts(tmp_path):
    frame, new = homes(2000), homes(500, 1)
    fit(frame, "visits", "poisson").save(tmp_path / "m")
    model = truefit.load(tmp_path / "m")
    predicted = model.predict(new)
    assert predicted == pytest.approx(np.exp(new.area / 40 + 0.7 * (new.town == "south") - 2), 0.2)
    assert model.evaluate(new)["deviance"] == pytest.approx(
        mean_poisson_deviance(new.visits, predicted)
    )
    held_out = model.summary().held_out
    assert held_out.model["deviance"] < 0.8 * held_out.baseline["deviance"]
    assert np.exp(model.explain(new)["score"].to_numpy()) == pytest.approx(predicted)
    assert "effects on the logarithm of visits" in str(model.summary())
    with pytest.raises(truefit.InputError, match="'price' has values as low as -"):
        fit(frame, "price", "poisson")


def test_huber_is_not_misled_by_outliers():
    frame, new = homes(), homes(500, 1)
    frame.loc[frame.area > 125, "price"] = 1e4
    huber, ridge = (
        fit(frame, "price", model, linear=True).evaluate(new) for model in ("huber", "ridge")
    )
    assert huber["rmse"] < 35 < 200 < ridge["rmse"]


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("price", {"weight": "copies"}),
        ("sold", {"errors": "robust"}),
        ("visits", {"model": "unpenalised-poisson"}),
        ("price", {"group": "street"}),
    ],
)
def test_a_table_in_pieces_has_the_same_errors(target, options, tmp_path):
    frame = homes(90_000)
    used = ["area", "town", target, *(options[k] for k in ("weight", "group") if k in options)]
    frame[used].to_parquet(path := tmp_path / "homes.parquet")
    options = {"model": "unpenalised"} | options
    whole, pieces = (truefit.fit(path, target, memory=m, **options).summary() for m in (None, "8G"))
    if "group" in options:
        assert pieces.inference.p_value is None
        assert "Clustered errors need all the rows in memory" in str(pieces)
        return
    assert pieces.inference.std_error == pytest.approx(whole.inference.std_error, rel=1e-6)
    assert pieces.inference.statistics == pytest.approx(whole.inference.statistics)
    assert pieces.held_out.model == pytest.approx(whole.held_out.model, rel=1e-3)
