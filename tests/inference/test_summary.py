"""Coefficient tables, against certified values, published tables and statsmodels."""

import json
import re

import array_api_strict as strict
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import LAYOUTS, MAIN_LAYOUTS, sample
from scale_samples import in_chunks
from scipy.special import expit

import truefit as tf

NIST = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius"]
NIST += [f"Wampler{n}" for n in range(1, 6)]
ROBUST = ["HC0", "HC1", "HC2", "HC3"]


def logistic(**options):
    return tf.LogisticRegression(C=np.inf, **options)


def agree(ours, theirs, rel=1e-6):
    """Every column of the table."""
    found = np.array([ours.coef, ours.std_error, ours.statistic, ours.lower, ours.upper])
    ends = np.moveaxis(
        np.reshape(np.asarray(theirs.conf_int(1 - ours.level)), (*ours.coef.shape, 2)), -1, 0
    )
    columns = (np.asarray(values).T for values in (theirs.params, theirs.bse, theirs.tvalues))
    assert found == pytest.approx(np.array([*columns, *ends]), rel=rel, abs=rel / 10)
    assert ours.p_value == pytest.approx(np.asarray(theirs.pvalues).T, rel=1000 * rel, abs=1e-300)


def agree_overall(ours, theirs, **names):
    for own, other in ({"log_likelihood": "llf", "aic": "aic", "bic": "bic"} | names).items():
        assert ours.statistics[own] == pytest.approx(getattr(theirs, other), rel=1e-6), own


def homes(seed=0, rows=300):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": random.normal(90, 20, rows),
            "town": random.choice(["east", "north", "south"], rows),
            "age": random.exponential(30, rows),
            "heat": random.choice(["gas", "wood"], rows),
        }
    )
    score = frame.area / 20 + (frame.town == "south") - frame.age / 40 - 4
    return frame, (score + random.logistic(size=rows)).to_numpy()


@pytest.mark.parametrize("again", [False, True], ids=["kept", "from the rows"])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_standard_errors(data, name, layout, again):
    path = data / "nist" / f"{name}.dat"
    text = path.read_text()
    certified = dict(re.findall(r"^\s+B(\d+)\s+\S+\s+(\S+)\s*$", text, re.MULTILINE))
    table = np.loadtxt(path, skiprows=int(re.search(r"Data\s+\(lines (\d+)", text)[1]) - 1)
    y, X, intercept = table[:, 0], table[:, 1:], "0" in certified
    X = layout(X ** np.arange(1, len(certified) + 1 - intercept) if X.shape[1] == 1 else X)
    summary = tf.LinearRegression(fit_intercept=intercept).fit(X, y).summary(*[X, y] * again)
    # Rounding Filip's powers to float64 already moves its answers in the eighth digit.
    close = {"rel": 1e-7 if name == "Filip" else 1e-10, "abs": 1e-14}
    assert summary.std_error == pytest.approx(np.array([*certified.values()], float), **close)
    for key, label in (("noise_std", r"Residual\s+Standard Deviation"), ("r2", "R-Squared")):
        expected = float(re.search(label + r"\s+(\S+)", text)[1])
        assert summary.statistics[key] == pytest.approx(expected, **close)


def test_saheart(data):
    """Table 4.2 of The Elements of Statistical Learning."""
    table = pd.read_csv(data / "esl" / "SAheart.csv")
    X = table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]]
    summary = logistic().fit(X, table.chd).summary()
    assert summary.names[4] == "famhist=Present"
    published = [-4.130, 0.006, 0.080, 0.185, 0.939, -0.035, 0.001, 0.043]
    assert summary.coef == pytest.approx(published, abs=5e-4)
    published = [0.964, 0.006, 0.026, 0.057, 0.225, 0.029, 0.004, 0.010]
    assert summary.std_error == pytest.approx(published, abs=5e-4)
    published = [-4.285, 1.023, 3.034, 3.219, 4.178, -1.187, 0.136, 4.184]
    assert summary.statistic == pytest.approx(published, abs=5e-3)


@pytest.mark.parametrize("layout", MAIN_LAYOUTS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares(layout, weighted, intercept):
    X, y = sample(0)
    weights = np.linspace(0.3, 3, len(y)) if weighted else None
    stored, groups = LAYOUTS[layout](X), np.arange(len(y)) % 17
    model = tf.LinearRegression(fit_intercept=intercept).fit(stored, y, weights)
    oracle = sm.WLS(y, sm.add_constant(X) if intercept else X, weights if weighted else 1.0)
    for summary in (model.summary(level=0.9), model.summary(stored, y, weights)):
        agree(summary, theirs := oracle.fit(), 1e-9)
        assert summary.covariance == pytest.approx(theirs.cov_params())
        names = {"r2": "rsquared", "adjusted_r2": "rsquared_adj", "model_p_value": "f_pvalue"}
        agree_overall(summary, theirs, f="fvalue", observations="nobs", **names)
    for kind in ROBUST:
        summary = model.summary(stored, y, weights, errors=kind)
        agree(summary, oracle.fit(cov_type=kind, use_t=True), 1e-9)
        assert "model_p_value" not in summary.statistics
    theirs = oracle.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    agree(model.summary(stored, y, weights, groups=groups.astype(str)), theirs, 1e-9)


@pytest.mark.parametrize("layout", MAIN_LAYOUTS)
@pytest.mark.parametrize(
    ("model", "oracle", "classes"),
    [
        (logistic(), sm.Logit, 2),
        (logistic(), sm.MNLogit, 4),
        (logistic(reference_class=0), sm.MNLogit, 4),
        (tf.PoissonRegressor(alpha=0), sm.Poisson, 5),
    ],
)
def test_likelihood_models(layout, model, oracle, classes):
    X, y = sample(1, 400, 4, classes)
    stored, groups = LAYOUTS[layout](X), np.arange(len(y)) % 40
    model, oracle = model.fit(stored, y), oracle(y, sm.add_constant(X))
    for summary in (model.summary(), model.summary(stored, y)):
        agree(summary, theirs := oracle.fit(disp=0))
        agree_overall(summary, theirs, null_log_likelihood="llnull", pseudo_r2="prsquared")
        assert summary.statistics["likelihood_ratio"] == pytest.approx(theirs.llr, abs=1e-3)
        assert summary.statistics["model_p_value"] == pytest.approx(theirs.llr_pvalue, rel=1e-3)
    agree(model.summary(stored, y, errors="HC0"), oracle.fit(disp=0, cov_type="HC0"))
    theirs = oracle.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})
    agree(model.summary(stored, y, groups=groups), theirs)


def test_any_class_can_be_the_reference():
    X, y = sample(2, 400, 3, classes=3)
    summary = logistic(reference_class="b").fit(X, np.array(["a", "b", "c"])[y]).summary()
    agree(summary, sm.MNLogit(np.array([1, 0, 2])[y], sm.add_constant(X)).fit(disp=0))
    assert (summary.outputs, "against 'b'" in summary.title) == (("a", "c"), True)
    odds = summary.to_frame()["odds_ratio_upper"].to_numpy()
    assert odds == pytest.approx(np.exp(summary.upper).ravel())


@pytest.mark.parametrize("kind", ROBUST[1:])
def test_logistic_leverage_corrections(kind):
    X, y = sample(3, 150, 3, classes=2)
    model, ones = logistic().fit(X, y), sm.add_constant(X)
    chances = model.predict_proba(X)[:, 1]
    bread = np.linalg.inv(ones.T * (chances * (1 - chances)) @ ones)
    room = 1 - chances * (1 - chances) * np.vecdot(ones @ bread, ones)
    factors = {"HC1": 150 / 146, "HC2": 1 / room, "HC3": 1 / room**2}[kind]
    expected = bread @ (ones.T * ((y - chances) ** 2 * factors) @ ones) @ bread
    assert model.summary(X, y, errors=kind).covariance == pytest.approx(expected)


@pytest.mark.parametrize("errors", ["classical", "HC1", "HC3", "clustered"])
@pytest.mark.parametrize(("model", "classes"), [(tf.LinearRegression(), 0), (logistic(), 2)])
def test_whole_weights_are_repeated_rows(model, classes, errors):
    X, y = sample(4, classes=classes)
    counts, groups = np.arange(len(y)) % 4, np.arange(len(y)) // 5
    X[counts == 0] *= 1e6

    def summary(rows, weights):
        own = groups[rows] if errors == "clustered" else None
        model.fit(X[rows], y[rows], weights)
        given = (X[rows], y[rows], weights) * (errors != "classical")
        return model.summary(*given, errors=errors, groups=own)

    weighted, repeated = summary(slice(None), counts), summary(np.arange(120).repeat(counts), None)
    assert weighted.p_value == pytest.approx(repeated.p_value, rel=1e-4)
    assert weighted.statistics == pytest.approx(repeated.statistics, rel=1e-5)


def test_whole_weights_can_be_precisions():
    X, y = sample(5)
    weights = 1 + np.arange(len(y)) % 4
    summary = tf.LinearRegression().fit(X, y, weights).summary(weights="precision")
    agree(summary, sm.WLS(y, sm.add_constant(X), weights).fit())


@pytest.mark.parametrize("kind", ["ols", "no intercept", "logit", "mnlogit"])
def test_each_category_has_a_reference_level(kind):
    frame, y = homes()
    y = {"logit": 1 * (y > 0), "mnlogit": np.digitize(y, [-1, 1])}.get(kind, y)
    terms = "town + heat + area + age" + " - 1" * (kind == "no intercept")
    oracle = getattr(smf, kind, smf.ols)(f"y ~ {terms}", frame.assign(y=y))
    model = logistic() if "logit" in kind else tf.LinearRegression(fit_intercept=kind == "ols")
    model.fit(frame := frame[["town", "heat", "area", "age"]], y)
    agree(summary := model.summary(), oracle.fit(disp=0))
    agree(
        model.summary(frame, y, errors="HC0"),
        oracle.fit(disp=0, cov_type="HC0", use_t="logit" not in kind),
    )
    assert summary.references == ("town=east", "heat=gas")[kind == "no intercept" :]
    assert not any("left out" in note for note in summary.notes)


def test_the_reference_level_can_be_chosen():
    frame, y = homes()
    model = tf.LinearRegression().fit(frame[["town", "area"]], y)
    oracle = smf.ols("y ~ C(town, Treatment('south')) + area", frame.assign(y=y))
    agree(model.summary(reference={"town": "south"}), oracle.fit())
    with pytest.raises(tf.InputError, match="'east', 'north', 'south', not 'west'"):
        model.summary(reference={"town": "west"})
    with pytest.raises(tf.InputError, match="'area', which is not a category"):
        model.summary(reference={"area": 1})


def test_a_level_with_no_weight_is_not_the_reference():
    frame, y = homes()
    kept = (frame.town != "east").to_numpy()
    summary = tf.LinearRegression().fit(frame, y, 1.0 * kept).summary()
    expected = tf.LinearRegression().fit(frame[kept], y[kept]).summary()
    assert summary.references == expected.references
    assert summary.std_error[~np.isnan(summary.coef)] == pytest.approx(expected.std_error)


@pytest.mark.parametrize(
    ("model", "oracle", "classes"),
    [(tf.LinearRegression(), sm.OLS, 0), (logistic(), sm.Logit, 2), (logistic(), sm.MNLogit, 3)],
)
@pytest.mark.parametrize("errors", ["classical", "HC0"])
def test_aliased_columns_are_named_and_left_out(model, oracle, classes, errors):
    X, y = sample(6, 300, 3, classes)
    padded = np.c_[X, X[:, 0] - 1e6 * X[:, 2] + 5, np.full(300, 7.0)]
    summary = model.fit(padded, y).summary(padded, y, errors=errors)
    kind = "nonrobust" if errors == "classical" else errors
    theirs = oracle(y, sm.add_constant(X)).fit(disp=0, cov_type=kind)
    assert summary.coef[..., :4] == pytest.approx(theirs.params.T, rel=1e-5)
    assert summary.std_error[..., :4] == pytest.approx(theirs.bse.T, rel=1e-5)
    assert np.isnan(summary.p_value[..., 4:]).all()
    assert summary.statistics["aic"] == pytest.approx(theirs.aic)
    assert "'x3' is left out, as it is determined by 'x0', 'x2'" in str(summary)
    assert "the same in every row: 'x4'" in str(summary)


@pytest.mark.parametrize("errors", ["classical", "HC1", "HC3", "clustered"])
@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_origins_units_and_near_collinearity_change_no_test(errors, layout):
    X, y = sample(7)
    groups = np.arange(len(y)) % 30 if errors == "clustered" else None
    moved = X * [1e-9, 1, 1e12, 1, 1, 1] + [0, 1.7e9, 0, 0, 0, 0]
    moved[:, 5] = X[:, 4] + 2.0**-24 * X[:, 5]
    plain, hard = (
        tf.LinearRegression().fit(rows, y).summary(rows, y, errors=errors, groups=groups)
        for rows in (X, LAYOUTS[layout](moved))
    )
    same = [1, 2, 3, 4, 6]
    assert hard.statistic[same] == pytest.approx(plain.statistic[same], rel=1e-5)


@pytest.mark.parametrize("errors", ["HC1", "HC3", "clustered"])
@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_blocks_change_nothing(errors, layout, monkeypatch):
    X, y = sample(8, classes=2)
    X, groups = LAYOUTS[layout](X), np.arange(len(y)) % 9 if errors == "clustered" else None
    model = logistic().fit(X, y)
    whole = model.summary(X, y, errors=errors, groups=groups)
    monkeypatch.setattr("truefit.problem.summing._block_rows", lambda *_: 17)
    parts = model.summary(X, y, errors=errors, groups=groups)
    assert parts.covariance == pytest.approx(whole.covariance)


@pytest.mark.parametrize("place", ["chunks", "device"])
@pytest.mark.parametrize(
    ("model", "classes"),
    [(tf.LinearRegression(), 0), (logistic(), 3), (tf.PoissonRegressor(alpha=0), 4)],
)
def test_rows_may_be_elsewhere(place, model, classes):
    X, y = sample(8, 300, classes=classes)
    X[:, 1], weights = X[:, 0] + 2.0**-12 * X[:, 1], np.arange(300) % 3 / 2
    rows = X, y, weights
    expected = model.fit(*rows).summary(), model.summary(*rows, errors="robust")
    there = strict.asarray(X, device=strict.Device("device1"))
    rows = (in_chunks(*rows),) if place == "chunks" else (there, y, weights)
    found = model.fit(*rows).summary(), model.summary(*rows, errors="robust")
    for ours, in_memory in zip(found, expected, strict=True):
        assert ours.std_error == pytest.approx(in_memory.std_error, rel=1e-5)
        assert ours.statistics == pytest.approx(in_memory.statistics, rel=1e-6)


def test_a_level_seen_once_has_no_robust_error():
    frame, y = homes()
    frame.loc[0, "town"] = "west"
    model, rest = (tf.LinearRegression().fit(frame[at:], y[at:]) for at in (0, 1))
    for kind in ("HC0", "HC3"):
        summary = model.summary(frame, y, errors=kind)
        lone = np.array(summary.names) == "town=west"
        assert np.isnan(summary.std_error[lone])
        expected = rest.summary(frame[1:], y[1:], errors=kind).std_error
        assert summary.std_error[~lone] == pytest.approx(expected)


def test_large_fits_keep_errors_as_exact_as_they_say(monkeypatch):
    monkeypatch.setattr("truefit.design.dense.ROUGH", 160)  # as it is without wide registers
    X, y = sample(9, 40_000, 170, density=1.0)
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    model = tf.LinearRegression().fit(X, y)
    assert "float32" in model.certificate_.method
    summary, exact = model.summary(), model.summary(X, y)
    claimed = float(re.search(r"off by (\S+)", summary.notes[0])[1])
    assert np.abs(summary.std_error / exact.std_error - 1).max() < claimed < 1e-2
    assert not exact.notes


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_level_among_many_rows_is_as_exact_as_the_rest(seed):
    X, y = sample(seed, 150_000, 7, classes=2)
    X[:, 0], y[:12] = np.arange(len(y)) < 12, np.arange(12) < 10
    summary = logistic().fit(X, y).summary()
    agree(summary, sm.Logit(y, sm.add_constant(X)).fit(disp=0), 1e-5)


def test_rows_added_in_batches_have_the_same_summary():
    X, y = sample(18)
    model = tf.LinearRegression()
    for rows in np.array_split(np.arange(120), 3):
        model.partial_fit(X[rows] + 50, y[rows])
    agree(model.summary(), theirs := sm.OLS(y, sm.add_constant(X + 50)).fit())
    agree_overall(model.summary(), theirs, r2="rsquared")


def test_several_targets_have_a_summary_each():
    X, y = sample(10)
    targets = np.c_[y, np.square(y)]
    model = tf.LinearRegression().fit(X, targets)
    for kind, summaries in (
        ("nonrobust", model.summary()),
        ("HC1", model.summary(X, targets, errors="robust")),
    ):
        for summary, target in zip(summaries, targets.T, strict=True):
            agree(summary, sm.OLS(target, sm.add_constant(X)).fit(cov_type=kind, use_t=True))


@pytest.mark.parametrize(
    ("model", "classes", "reason"),
    [
        (tf.Ridge(), 0, "not a maximum-likelihood"),
        (tf.Lasso(0.1), 0, "not a maximum-likelihood"),
        (tf.HuberRegressor(alpha=0), 0, "not a maximum-likelihood"),
        (tf.PrincipalComponentRegression(2), 0, "not a maximum-likelihood"),
        (tf.SGDRegressor(), 0, "not a maximum-likelihood"),
        (tf.LinearSVC(multiclass="ovo"), 4, "not a maximum-likelihood"),
        (tf.LinearRegression(positive=True), 0, "a bound"),
        (tf.LinearRegression(upper_bounds={"x0": 100}), 0, "a bound"),
        (tf.LogisticRegression(), 3, "a penalty"),
        (tf.LogisticRegression(C=1e12), 2, "a penalty"),
        (tf.LogisticRegression(penalty_factor={"x0": 0}), 2, "a penalty"),
        (tf.PoissonRegressor(), 3, "a penalty"),
        (tf.LassoCV(alphas=5), 0, "tuned"),
        (tf.LogisticRegressionCV(Cs=[np.inf]), 2, "tuned"),
        (logistic(multiclass="ovr"), 3, "argmax"),
        (logistic(class_weight="balanced"), 2, "Class weights"),
    ],
)
def test_no_invalid_p_values(model, classes, reason):
    X, y = sample(11, classes=classes)
    for summary in (model.fit(X, y).summary(), model.summary(X, y)):
        assert (summary.p_value, summary.std_error, summary.lower) == (None, None, None)
        assert summary.coef[..., 1:].ravel().tolist() == model.coef_.ravel().tolist()
        assert reason in str(summary)
        assert summary.to_frame().columns[-2:] == ["name", "coef"]


def test_class_weights_take_robust_errors():
    X, y = sample(12, classes=2)
    summary = logistic(class_weight={0: 1, 1: 3}).fit(X, y).summary(X, y, errors="HC0")
    oracle = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=1 + 2 * y)
    agree(summary, oracle.fit(cov_type="HC0", tol=1e-12))


@pytest.mark.parametrize("quasi", [False, True])
def test_separation_has_no_errors(quasi):
    X, y = sample(13, classes=2)
    X[:, 0] = y * (np.arange(len(y)) < 20 if quasi else 1)
    with pytest.warns(tf.ConvergenceWarning, match="separated"):
        summary = logistic().fit(X, y).summary()
    assert summary.p_value is None
    assert "no optimum exists" in str(summary)


def test_complete_separation_leaves_nothing_to_test():
    X, y = sample(13, classes=2)
    X[:, 0] += 10 * y
    with pytest.warns(tf.ConvergenceWarning, match="separated"):
        assert logistic().fit(X, y).summary(X, y).p_value is None


@pytest.mark.parametrize("errors", ["classical", "HC0"])
@pytest.mark.parametrize(
    ("model", "oracle", "classes"),
    [
        (logistic(), sm.Logit, 2),
        (logistic(), sm.MNLogit, 3),
        (tf.PoissonRegressor(alpha=0), sm.Poisson, 4),
    ],
)
def test_a_separated_level_leaves_the_other_errors(model, oracle, classes, errors):
    X, y = sample(13, 300, 3, classes)
    y[:6] = 0
    frame = pd.DataFrame(X).assign(town=["z"] * 6 + ["a"] * 294).rename(columns=str)
    with pytest.warns(tf.ConvergenceWarning):
        summary = model.fit(frame, y).summary(frame, y, errors=errors)
    kind = "nonrobust" if errors == "classical" else errors
    theirs = oracle(y[6:], sm.add_constant(X[6:])).fit(disp=0, cov_type=kind)
    assert summary.coef[..., :4] == pytest.approx(theirs.params.T, abs=1e-6)
    assert summary.std_error[..., :4] == pytest.approx(theirs.bse.T, rel=1e-6)
    assert np.isnan([summary.coef[..., 4], summary.p_value[..., 4]]).all()
    assert "No finite estimate exists for 'town=z':" in str(summary)


@pytest.mark.parametrize("columns", [19, 25, 300])
def test_too_few_rows_have_no_errors(columns):
    X, y = sample(14, 20, columns, density=1)
    model = tf.LinearRegression().fit(X, y)
    for summary in (model.summary(), model.summary(X, y, errors="robust")):
        assert summary.p_value is None
        assert "no more rows than coefficients" in str(summary)
    with pytest.raises(tf.InputError):
        model.predict_interval(X)


def test_a_saved_model_has_its_summary_and_no_rows(tmp_path):
    sizes = []
    for rows in (300, 30_000):
        frame, y = homes(rows=rows)
        model = logistic().fit(frame, y > 0)
        tf.save(model, path := tmp_path / "model")
        assert tf.load(path).summary().to_dict() == model.summary().to_dict()
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] + 100 < 10_000


def test_a_fit_with_many_columns_keeps_no_matrix(tmp_path):
    X, y = sample(15, 2500, 1100, density=0.01)
    model = tf.LinearRegression().fit(X := sp.csr_array(X), y)
    tf.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 50_000
    assert "summary(X, y)" in str(model.summary())
    ones = sm.add_constant(X.toarray())
    noise = np.square(y - model.predict(X)).sum() / (2500 - 1101)
    expected = np.sqrt(noise * np.linalg.inv(ones.T @ ones).diagonal())
    assert model.summary(X, y).std_error == pytest.approx(expected)


def test_a_refit_forgets_the_last_summary():
    X, y = sample(16, classes=2)
    model = logistic().fit(X, y)
    assert model.set_params(C=1).summary().p_value is not None
    assert model.fit(X, y).summary().p_value is None


def test_forms_keep_names_as_text():
    frame, y = homes()
    name = "<script>\x1b[2J面积"
    summary = (
        tf.LinearRegression().fit(frame.rename(columns={"area": name}).assign(one=1), y).summary()
    )
    assert "<script>" not in summary._repr_html_()
    assert "&lt;script&gt;" in summary._repr_html_()
    assert "\x1b" not in str(summary)
    rows = json.loads(json.dumps(summary.to_dict(), allow_nan=False))["coefficients"]
    assert rows == summary.to_frame().to_dicts()
    assert (rows[1]["name"], rows[1]["p_value"]) == (name, summary.p_value[1])
    assert rows[-1]["coef"] is None


def test_wrong_rows_and_options_are_refused():
    X, y = sample(17)
    model = tf.LinearRegression().fit(X, y)
    for message, rows, options in [
        ("need the rows", (), {"errors": "robust"}),
        ("errors must be classical", (X, y), {"errors": "HC9"}),
        ("go together", (X, y), {"errors": "clustered"}),
        ("at least 2 groups", (X, y), {"groups": np.zeros(120)}),
        ("groups has the shape", (X, y), {"groups": [1, 2]}),
        ("groups has a missing value", (X, y), {"groups": ["a", None] * 60}),
        ("level must be", (), {"level": 95}),
        ("there were 120", (X[1:], y[1:]), {}),
        ("not the optimum", (X, y[::-1]), {}),
        ("columns", (X[:, 1:], y), {}),
    ]:
        with pytest.raises(tf.InputError, match=message):
            model.summary(*rows, **options)


@pytest.mark.parametrize("errors", ["classical", "robust", "clustered", "logistic"])
def test_intervals_cover_the_truth(errors):
    """Under noise that the errors allow for, and that the classical ones then do not."""
    random, truth = np.random.default_rng(0), np.array([0.5, 1.0, -0.5])
    groups = np.arange(400) // 4 if errors == "clustered" else None
    covered = []
    for _ in range(300):
        X, noise = random.standard_normal((400, 2)), random.standard_normal(400)
        if errors == "clustered":
            X, noise = X[groups] + 0.3 * X, noise[groups] + 0.3 * noise
        score = truth[0] + X @ truth[1:]
        if errors == "logistic":
            summaries = [logistic().fit(X, random.random(400) < expit(score)).summary()] * 2
        else:
            y = score + noise * (np.square(X).sum(axis=1) if errors == "robust" else 1)
            model = tf.LinearRegression().fit(X, y)
            summaries = [model.summary(X, y, errors=errors, groups=groups), model.summary()]
        covered.append([(one.lower < truth) & (truth < one.upper) for one in summaries])
    own, classical = np.mean(covered, axis=(0, 2))
    assert own == pytest.approx(0.95, abs=0.02)
    assert classical < 0.88 or errors in ("classical", "logistic")


def test_the_usual_tolerance_may_be_asked_for_as_none():
    X, y = sample(0, rows=200)
    usual, none = (tf.LinearRegression(tol=tol).fit(X, y).summary(X, y) for tol in (1e-6, None))
    assert none.std_error == pytest.approx(usual.std_error)
