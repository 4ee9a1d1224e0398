"""`truefit.fit`: right answers, honest scores, clear errors."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truefit
from truefit import DataWarning, InputError, progress
from truefit.model.sample import Sample
from truefit.tables.terms.inputs import Rows


def noise(rows, columns, seed=0):
    return pl.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, columns)), [f"x{j}" for j in range(columns)]
    )


def line(rows=300, spread=1.0):
    table = noise(rows, 4)
    return table.with_columns(y=3 * pl.col("x0") - pl.col("x1") + spread * pl.col("x3")).drop("x3")


def test_every_type_of_column_contributes(shop_model):
    summary = shop_model.summary()
    types = ["left out", "number", "number", "category", "date", "text", "boolean"]
    assert [use.type for use in summary.columns] == types
    assert summary.held_out.model["rmse"] < 0.45 < 2 < summary.held_out.baseline["rmse"]
    large = {frozenset(effect.columns) for effect in summary.effects if effect.size > 0.25}
    assert large >= set(
        map(frozenset, [["size"], ["age"], ["day"], ["review"], ["town", "member"]])
    )
    assert shop_model.certificate_.converged
    assert "'lovely'" in str(summary)


def test_the_final_model_is_the_tuned_ridge_on_all_rows():
    table = line().with_columns(pl.col("x0") * 1e6 + 1.7e9)
    model = truefit.fit(table, "y", linear=True)
    X, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    oracle = make_pipeline(StandardScaler(), Ridge(model.summary().tuning.value)).fit(X, y)
    np.testing.assert_allclose(model.predict(table), oracle.predict(X), rtol=1e-7, atol=1e-7)
    weights = model.coefficients()
    assert weights["feature"].to_list() == ["(intercept)", "x0", "x1", "x2"]
    assert weights["coefficient"][1] == pytest.approx(3e-6, rel=0.1)


def test_the_penalty_follows_the_noise():
    clean, noisy = (
        truefit.fit(line(spread=s), "y", linear=True).summary().tuning for s in (0.1, 30)
    )
    assert noisy.value > 100 * clean.value
    assert (
        truefit.fit(line(), "y", rule="1se").summary().tuning.value
        > truefit.fit(line(), "y").summary().tuning.value
    )


def test_the_reported_score_finds_nothing_in_pure_noise():
    scores = [
        truefit.fit(noise(150, 12, seed), "x0").summary().held_out.model["r2"] for seed in range(4)
    ]
    assert np.mean(scores) < 0.02


def test_held_out_targets_reach_no_choice(monkeypatch):
    from truefit.model.choice import Chooser

    seen, choose = [], Chooser.choose
    monkeypatch.setattr(
        Chooser, "choose", lambda self, rows: seen.append(set(rows.y)) or choose(self, rows)
    )
    summary = truefit.fit(line(1000), "y").summary()
    assert [len(rows) for rows in seen] == [1000, 1000 - summary.held_out.rows]


def test_groups_keep_a_model_from_scoring_by_memory():
    people = noise(60, 2).with_columns(
        person=pl.int_range(60), tag=pl.format("t{}", pl.int_range(60))
    )
    visits = (
        pl.concat([people] * 8)
        .with_columns(y=pl.col("x0") + 0.3 * noise(480, 1, 1)["x0"])
        .drop("x0")
    )
    assert truefit.fit(visits, "y", drop="person").summary().held_out.model["r2"] > 0.8
    assert truefit.fit(visits, "y", group="person").summary().held_out.model["r2"] < 0.1


@pytest.mark.parametrize("seed", range(10))
def test_splits_divide_no_group_and_always_fit_every_class(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.integers(0, 2, 40), 2, 3, 3]
    groups = rng.integers(0, 12, len(y)) if seed % 2 else np.arange(len(y))
    splits = Sample(Rows({}, len(y)), y, 4, None, groups if seed % 2 else None).splits(1000, seed)
    assert splits
    for fitted, scored in splits:
        assert set(y[fitted]) == {0, 1, 2, 3}
        assert not set(groups[fitted]) & set(groups[scored])


def test_weights_equal_repeated_rows_and_weight_zero_a_deleted_row():
    table = line(60).with_columns(w=pl.int_range(60) % 3)
    repeated = (
        table.filter(pl.col("w") > 0).with_columns(pl.int_ranges("w").alias("w")).explode("w")
    )
    weighted = truefit.fit(table, "y", weight="w", model="ols")
    np.testing.assert_allclose(
        weighted.predict(table), truefit.fit(repeated, "y", drop="w", model="ols").predict(table)
    )
    assert "20 rows with weight 0" in weighted.summary().notes[0]


@pytest.mark.parametrize("task", [None, "classification"])
@pytest.mark.parametrize(("labels", "classes"), [("01" * 20 + "-", "01"), ("+-" * 20, "+-")])
def test_a_dash_is_a_missing_label_only_among_numbers(labels, classes, task):
    x = np.random.default_rng(0).standard_normal(len(labels))
    summary = truefit.fit({"x": x, "y": list(labels)}, "y", task=task, linear=True).summary()
    assert (summary.classes, summary.rows) == (tuple(classes), 40)


def test_rows_without_a_target_are_counted():
    summary = truefit.fit(line().with_columns(pl.col("y").shift(3)), "y").summary()
    assert (summary.rows, summary.notes) == (
        297,
        ("Skipped 3 rows with no target; the first is row 1.",),
    )


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [2, 10], [0.5, 1.5], ["10", "9", "x"]]
)
def test_labels_come_back_as_given_and_metrics_match_scikit_learn(labels):
    table = line()
    rank = (table["y"].rank() - 1) * len(labels) // len(table)
    table = table.with_columns(y=pl.Series(labels).gather(rank.cast(int)), w=pl.col("x2").abs())
    model = truefit.fit(table, "y", drop="w", linear=True)
    predicted, chances, y, w = (
        model.predict(table),
        model.predict_proba(table),
        table["y"].to_list(),
        table["w"],
    )
    assert repr(model.classes_.tolist()) == repr(labels)
    assert (model.classes_[chances.argmax(axis=1)] == predicted).all()
    codes, guesses = ([labels.index(label) for label in column] for column in (y, predicted))
    expected = {
        "accuracy": metrics.accuracy_score(codes, guesses, sample_weight=w),
        "log_loss": metrics.log_loss(codes, chances, sample_weight=w),
    }
    if len(labels) == 2:
        expected["auc"] = metrics.roc_auc_score(codes, chances[:, 1], sample_weight=w)
    assert model.evaluate(table, weight="w") == pytest.approx(expected)
    assert expected["accuracy"] > 0.75


@pytest.mark.parametrize(
    "y", [["a", "b"], ["a", "a", "b"], [*"aabb", "c"], [1.5, 2.5, 4], [1.5] * 7 + [2, 3]]
)
def test_tiny_tables_and_single_row_classes_still_fit(y):
    model = truefit.fit({"x": np.arange(len(y)) ** 1.5, "y": y}, "y")
    assert model.certificate_.converged
    assert np.isfinite(model.decision_function({"x": [0.5, None]})).all()


def test_a_prediction_does_not_depend_on_the_other_rows_or_the_form(shop, shop_model, tmp_path):
    expected = shop_model.predict(shop)
    shuffled = (
        shop.drop("spend", "id").select(pl.all().name.to_uppercase())[:, ::-1].with_columns(extra=1)
    )
    shuffled.write_csv(
        tmp_path / "new.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    )
    for form in (shuffled, shop.to_pandas(), shop.to_arrow(), tmp_path / "new.csv"):
        np.testing.assert_allclose(shop_model.predict(form), expected)
    np.testing.assert_allclose(shop_model.predict(shop.row(7, named=True)), expected[7:8])
    np.testing.assert_allclose(shop_model.predict(pl.concat([shop] * 80))[-900:], expected)
    assert shop_model.predict(shop.clear()).shape == (0,)
    assert np.isfinite(shop_model.predict(dict.fromkeys(shop.columns))).all()


def test_the_same_seed_gives_the_same_model(shop, shop_model):
    np.testing.assert_array_equal(
        truefit.fit(shop, "spend").predict(shop), shop_model.predict(shop)
    )


def test_a_column_in_another_coding_is_pointed_out(shop, shop_model):
    with pytest.warns(DataWarning, match="'town', 900 rows have values that the model never saw"):
        shop_model.predict(shop.with_columns(pl.col("town").rank("dense")))


def test_unknown_test_labels_are_an_error():
    model = truefit.fit(
        line().with_columns(
            y=pl.when(pl.col("y") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
        ),
        "y",
    )
    with pytest.raises(InputError, match=r"never saw: 'flat', first in row 2"):
        model.evaluate(line(2).with_columns(y=pl.Series(["up", "flat"])))


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        (pl.col("y"), pl.col("y") * 1.2 + 5),
        (pl.col("y"), pl.col("y").exp()),
        (pl.col("y") > 1, pl.col("y")),
        (pl.col("y") > 1, pl.when(pl.col("y") > 1).then(pl.lit("left")).otherwise(pl.lit("stays"))),
        (pl.col("y") > 1, pl.when(pl.col("y") > 1).then("x2")),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(target, leak):
    with pytest.warns(DataWarning, match="given away by 'after', almost"):
        truefit.fit(line().with_columns(y=target, after=leak), "y", linear=True)
    assert not truefit.fit(line().with_columns(y=target), "y", linear=True).summary().warnings


@pytest.mark.filterwarnings("ignore::truefit.DataWarning")
def test_a_column_that_separates_the_classes_is_named_when_no_optimum_exists():
    table = line().select(size="x0", y=pl.col("x0") > 0)
    with pytest.warns(truefit.ConvergenceWarning, match="separated by 'size'"):
        assert not truefit.fit(table, "y", model="unpenalised").certificate_.converged


def test_columns_that_add_up_to_the_target_are_named():
    with pytest.warns(DataWarning, match="'x0', 'x1' together"):
        truefit.fit(line(spread=0), "y")


@pytest.mark.parametrize("classify", [False, True])
def test_the_lasso_leaves_out_noise(classify):
    table = noise(300, 30).with_columns(y=3 * pl.col("x0") + pl.col("x29")).drop("x29")
    model = truefit.fit(
        table.with_columns(pl.col("y") > 0) if classify else table, "y", model="lasso", rule="1se"
    )
    used = model.coefficients().filter(pl.col("coefficient") != 0)["feature"]
    assert "x0" in used
    assert len(used) < 10


@pytest.mark.parametrize("text", ["chars", "hashed", "svd", "words,pretrained"])
def test_each_form_of_text_learns_and_is_saved(text, shop, tmp_path):
    table = shop.select("review", y=pl.col("review").str.contains("lovely")).head(200)
    truefit.fit(table, "y", text=text, text_size=64).save(tmp_path / "m")
    new = {"review": ["what a lovely visit", "an awful visit"]}
    assert truefit.load(tmp_path / "m").predict(new).tolist() == [True, False]


def test_long_work_reports_progress():
    with progress.watch((reports := []).append):
        truefit.fit(line(), "y")
    assert {"Reading the table", "Tuning the penalty", "Fitting all rows"} <= set(reports)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "x_one"}, "no column 'x_one'.*'x0', 'x1'"),
        ({"target": None}, "--target"),
        ({"drop": "x0,x1,x2"}, "No column is left"),
        ({"drop": "y"}, "cannot also be dropped"),
        ({"weight": "x0"}, "'x0', row 2: a weight"),
        ({"types": {"x0": "colour"}}, "'colour' is not one of"),
        ({"model": "forest"}, "'forest' is not one of"),
        ({"model": "logistic", "task": "regression"}, "not for regression"),
        ({"task": "ranking"}, "--task"),
        ({"text": "emoji"}, "--text"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        truefit.fit(line(), **{"target": "y"} | options)


def test_the_tuning_curve_is_the_error_of_refits_without_each_row():
    table = line(40, spread=3)
    tuning = truefit.fit(table, "y", linear=True).summary().tuning
    X, y = StandardScaler().fit_transform(table.drop("y").to_numpy()), table["y"].to_numpy()
    for point in (0, 20, 40):
        guesses = cross_val_predict(Ridge(tuning.grid[point]), X, y, cv=LeaveOneOut())
        assert tuning.loss[point] == pytest.approx(metrics.mean_squared_error(y, guesses))
    best = np.argmin(tuning.loss)
    assert tuning.grid[best + 1] < tuning.value < tuning.grid[best - 1]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_final_classifier_is_the_tuned_logistic_regression(classes):
    table = line(150, spread=3).with_columns(w=1 + pl.int_range(150) % 3)
    table = table.with_columns(y=(pl.col("y").rank() - 1) * classes // 150)
    model = truefit.fit(table, "y", linear=True, weight="w")
    X, w = table.drop("y", "w").to_numpy(), table["w"].to_numpy() / 2
    X = StandardScaler().fit(X, sample_weight=w).transform(X)
    oracle = LogisticRegression(C=model.summary().tuning.value, tol=1e-10).fit(X, table["y"], w)
    np.testing.assert_allclose(model.predict_proba(table), oracle.predict_proba(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore::truefit.DataWarning")
def test_classes_that_happen_to_be_apart_do_not_make_it_certain():
    table = noise(60, 2).with_columns(y=pl.col("x0") > 0, x0=pl.col("x0") + pl.col("x0").sign())
    model = truefit.fit(table, "y")
    assert model.predict_proba({"x0": 1.0, "x1": 0.0})[0, 0] > 1e-3


def test_many_classes_give_the_same_answers_row_by_row():
    table = line(400).with_columns(pl.col("x1").shift(5), y=pl.col("y").rank() // 41, k="x2")
    table = table.with_columns(pl.col("k").sign())
    model = truefit.fit(table, "y", task="classification", types={"k": "category"}, linear=True)
    np.testing.assert_allclose(model.predict_proba(table)[:9], model.predict_proba(table[:9]))


@pytest.mark.parametrize("size", [1e-130, 1e55])
def test_a_column_may_have_any_units_that_can_be_squared(size):
    table = line().with_columns(y=pl.col("y") + pl.col("x0") * pl.col("x1"))
    scaled = table.with_columns(pl.col("x0") * size)
    expected = truefit.fit(table, "y").predict(table)
    np.testing.assert_allclose(truefit.fit(scaled, "y").predict(scaled), expected, atol=1e-4)
    with pytest.raises(InputError, match="'x1' holds values near 3e-200"):
        truefit.fit(table.with_columns(pl.col("x1") * 1e-200), "y")
