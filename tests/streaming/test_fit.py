"""A table read in pieces gives the model that it gives in memory."""

import gzip
import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import truefit
from truefit.errors import InputError
from truefit.model.streaming import sizes, source
from truefit.sources import Stream
from truefit.tables.columns import read_columns
from truefit.tables.pieces import Pieces
from truefit.tables.reading import read_table
from truefit.tables.table import ReadOptions
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.numeric import Slope

PLENTY = "64G"  # the test's own process may be large already
OTHERS = ["sales", "size", "grade", "w", "owner"]


def fit(data, target, **options):
    used = (target, options.get("weight"), options.get("group"))
    return truefit.fit(data, target, drop=[name for name in OTHERS if name not in used], **options)


def assert_same(streamed, whole, rows, tolerance=1e-5):
    mine, theirs = streamed.summary(), whole.summary()
    assert streamed.columns == whole.columns
    assert streamed.target.labels == whole.target.labels
    assert (mine.rows, mine.columns, mine.curved) == (theirs.rows, theirs.columns, theirs.curved)
    assert mine.notes[:-1] == theirs.notes
    assert "read in pieces" in mine.notes[-1]
    assert streamed.coefficients()["feature"].equals(whole.coefficients()["feature"])
    assert mine.certificate.converged
    assert mine.held_out.rows == theirs.held_out.rows
    assert mine.held_out.model == pytest.approx(theirs.held_out.model, abs=2e-3)
    assert mine.held_out.baseline == pytest.approx(theirs.held_out.baseline)
    np.testing.assert_allclose(streamed.baseline, whole.baseline, atol=1e-9)
    np.testing.assert_allclose(
        streamed.decision_function(rows), whole.decision_function(rows), atol=tolerance
    )


@pytest.mark.parametrize(
    ("target", "options", "tolerance"),
    [
        ("sales", {}, 1e-6),
        ("sales", {"model": "least-squares", "weight": "w"}, 1e-9),
        ("sales", {"model": "lasso", "seed": 3}, 1e-4),
        ("size", {"weight": "w", "group": "owner"}, 2e-3),
        ("size", {"model": "unpenalised"}, 2e-3),
        ("grade", {"linear": True}, 0.05),
    ],
)
def test_the_streamed_model_is_the_one_in_memory(shops, shops_csv, target, options, tolerance):
    streamed = fit(shops_csv, target, memory=PLENTY, **options)
    assert_same(streamed, fit(shops_csv, target, **options), shops[-2000:], tolerance)
    assert "town = Sion" in streamed.coefficients()["feature"]
    assert streamed.summary().curved == (options.keys().isdisjoint({"model", "linear"}))


def test_least_squares_is_that_of_all_rows(shops, shops_csv):
    model = truefit.fit(
        shops_csv, "sales", model="least-squares", drop=["town", *OTHERS[1:]], memory=PLENTY
    )
    z = shops["z"]
    X = np.c_[np.ones(len(z)), shops["x"], z.is_null(), z.fill_null(z.median()), shops["noise"]]
    expected = np.linalg.lstsq(X, shops["sales"])[0]
    np.testing.assert_allclose(model.coefficients()["coefficient"], expected, rtol=1e-9)


@pytest.mark.parametrize("model", ["lasso", "linear-svm"])
def test_other_classifiers_reach_the_score_in_memory(shops, shops_csv, model):
    streamed, whole = (fit(shops_csv, "size", model=model, memory=m) for m in (PLENTY, None))
    assert streamed.certificate_.converged
    assert streamed.evaluate(shops) == pytest.approx(whole.evaluate(shops), abs=1e-3)


def test_standard_errors_and_intervals_are_those_of_all_rows(shops, shops_csv):
    options = {"model": "least-squares", "errors": "robust"}
    streamed, whole = (fit(shops_csv, "sales", memory=m, **options) for m in (PLENTY, None))
    assert str(streamed.summary().inference) == str(whole.summary().inference)
    np.testing.assert_allclose(*(m.predict_interval(shops[:5], 0.9) for m in (streamed, whole)))


def test_a_cap_with_no_room_for_curves_says_so(shops_csv, monkeypatch):
    monkeypatch.setattr(sizes.Sizes, "lacks_for_curves", lambda *_: "900MB")
    summary = fit(shops_csv, "sales", memory=PLENTY).summary()
    assert not summary.curved
    assert "were not tried: that needs --memory 900MB" in summary.notes[-1]


def test_a_folder_of_parquet_files_sorted_by_the_target(shops, tmp_path):
    ordered = shops.sort("grade", "town")
    for number, part in enumerate(ordered.iter_slices(25_000)):
        part.write_parquet(tmp_path / f"part-{number}.parquet")
    streamed = fit(tmp_path, "grade", linear=True, memory=PLENTY)
    assert_same(streamed, fit(ordered, "grade", linear=True), shops[-2000:], 0.05)


def test_types_come_from_all_rows(tmp_path):
    rng, rows = np.random.default_rng(1), 82_000
    at = np.arange(rows)
    x = rng.normal(size=rows).round(4)
    days = [
        date(2020, 1, 1) + timedelta(int(day)) for day in np.r_[[0] * 30_000, at[30_000:] // 60]
    ]

    def late(usual, last, count=1):
        return np.where(at < rows - count, np.asarray(usual).astype(str), last)

    frame = pl.DataFrame(
        {
            "turns_to_text": late(at % 5, "many", rows // 3),
            "one_slip": late(x, "oops"),
            "not_a_flag": late(at % 2, "2"),
            "flag": at % 3 == 0,
            "not_constant": late(0 * at, "7"),
            "constant": 0 * at,
            "late_values": np.where(at < rows - 9, "NA", (at % 4).astype(str)),
            "late_comma": late(at % 50, "2,5"),
            "month_first": [f"{day:%m/%d/%Y}" for day in days],
            "counter": at,
            "no_counter": late(at, "5"),
            "order_id": rng.permutation(rows),
            "user_id": at % 20_500,
            "code": [f"c{n}" for n in at],
            "y": late((x + rng.normal(size=rows)).round(3), "", 5),
        }
    )
    frame.write_csv(path := tmp_path / "t.csv")
    streamed, whole = (truefit.fit(path, "y", linear=True, memory=m) for m in (PLENTY, None))
    assert_same(streamed, whole, frame[::100], 1e-2)
    assert {use.name: use.type for use in streamed.summary().columns if use.type != "number"} == {
        "turns_to_text": "category",
        "flag": "boolean",
        "month_first": "date",
        "user_id": "category",
        **dict.fromkeys(["constant", "counter", "order_id", "code"], "left out"),
    }
    assert "row 82000: 'oops'" in str(streamed.summary())


@pytest.mark.parametrize("text", ["words", "hashed"])
def test_the_vocabulary_comes_from_all_rows(tmp_path, text):
    rng, rows = np.random.default_rng(2), 81_000
    words = rng.integers(0, 60, (rows, 3))
    reviews = [" ".join(f"w{word}" for word in row) for row in words]
    reviews[-2:] = ["splendid w1 w2"] * 2
    frame = pl.DataFrame({"review": reviews, "y": (words < 9).sum(1) + rng.normal(size=rows)})
    frame.write_parquet(path := tmp_path / "t.parquet")
    options = {"text": text, "text_size": 1024 if text == "hashed" else None}
    streamed, whole = (truefit.fit(path, "y", memory=m, **options) for m in (PLENTY, None))
    assert_same(streamed, whole, frame[-500:], 1e-2)
    assert text == "hashed" or "review: splendid" in streamed.coefficients()["feature"]


def test_a_classifier_of_text_agrees_though_its_solver_differs(tmp_path):
    rng = np.random.default_rng(4)
    words = rng.zipf(1.3, (3000, 8)) % 4000
    score = rng.normal(size=4000)[words].sum(axis=1)
    reviews = [" ".join(f"w{word}" for word in row) for row in words]
    frame = pl.DataFrame({"review": reviews, "y": score > np.median(score)})
    frame.write_csv(path := tmp_path / "t.csv")
    streamed, whole = (truefit.fit(path, "y", memory=m) for m in (PLENTY, None))
    assert_same(streamed, whole, frame, 1e-3)


def test_held_out_groups_are_whole(tmp_path):
    """Each patient has an effect of their own, which a model can only learn by cheating."""
    rng = np.random.default_rng(3)
    patient = rng.integers(0, 300, 85_000)
    y = rng.normal(size=300)[patient] + 0.3 * rng.normal(size=len(patient))
    pl.DataFrame({"bed": [f"b{n}" for n in patient], "patient": patient, "y": y}).write_parquet(
        path := tmp_path / "t.parquet"
    )
    honest = truefit.fit(path, "y", group="patient", memory=PLENTY).summary().held_out
    cheating = truefit.fit(path, "y", drop="patient", memory=PLENTY).summary().held_out
    assert honest.model["r2"] < 0.02 < 0.85 < cheating.model["r2"]


def test_a_short_table_a_stream_and_a_compressed_file(shops):
    short = shops[:300]
    packed = gzip.compress(short.write_csv().encode())
    streamed, whole = (fit(io.BytesIO(packed), "size", memory=m) for m in (PLENTY, None))
    assert_same(streamed, whole, short, 2e-3)


def test_a_small_sample_changes_the_choice_but_not_the_rows_fitted(shops, shops_csv, monkeypatch):
    monkeypatch.setattr(sizes.Sizes, "sampled_rows", lambda *_: 6000)
    model = fit(shops_csv, "sales", linear=True, memory=PLENTY)
    assert "with 6,000 of its rows" in model.summary().notes[-1]
    terms = model.predictor.terms
    rows = Rows(read_columns(model.columns, read_table(shops), ReadOptions()), len(shops))
    X = np.hstack([_dense(term.encode(rows)) for term in terms])
    scaled = np.repeat([isinstance(t, Slope) for t in terms], [t.width for t in terms])
    ridge = truefit.Ridge(model.summary().tuning.value, standardize=scaled).fit(X, shops["sales"])
    np.testing.assert_allclose(model.predict(shops), ridge.predict(X), atol=1e-8)


def _dense(block):
    return block if isinstance(block, np.ndarray) else block @ np.eye(block.width)


def test_text_is_parsed_once(shops_csv, monkeypatch):
    rows, tables = [], Pieces.tables

    def counted(pieces):
        for table in tables(pieces):
            rows.append(table.frame.height)
            yield table

    monkeypatch.setattr(Pieces, "tables", counted)
    fit(shops_csv, "size", linear=True, memory=PLENTY)
    assert len(rows) > 5
    assert sum(rows[1:]) == 90_000  # after a look at the first piece


@pytest.mark.parametrize(("target", "most"), [("sales", 2), ("size", 8)])
def test_the_two_fits_of_a_long_table_take_few_passes(shops_csv, monkeypatch, target, most):
    expected = fit(shops_csv, target, linear=True).summary().held_out.model
    passes, total = [], Stream.total
    monkeypatch.setattr(Stream, "total", lambda *given: passes.append(1) or total(*given))
    monkeypatch.setattr("truefit.problem.partitioned.DEAR_ENTRIES", 0)
    model = fit(shops_csv, target, linear=True, memory=PLENTY)
    assert model.certificate_.converged
    assert model.summary().held_out.model == pytest.approx(expected, abs=2e-4)
    assert len(passes) <= most


def test_a_table_too_large_for_memory_is_streamed_unasked(shops_csv, monkeypatch):
    assert not any(
        "pieces" in note for note in fit(shops_csv, "sales", linear=True).summary().notes
    )
    monkeypatch.setattr(source, "free_memory", lambda: 50_000_000)
    assert "too large for memory" in fit(shops_csv, "sales", linear=True).summary().notes[-1]
    with pytest.raises(InputError, match=r"kernel SVM.* needs all the rows in memory"):
        fit(shops_csv, "size", model="svm")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "svm"}, "needs all the rows in memory, so it cannot be used with --memory"),
        ({"model": "linear-svm"}, "linear support vector regression.* needs all the rows"),
        ({"model": "huber"}, "needs all the rows in memory"),
        ({"model": "unpenalised", "errors": "clustered", "group": "owner"}, "need all the rows"),
        ({"text": "pretrained"}, "--text pretrained needs all the rows"),
        ({"memory": "lots"}, "--memory is a size such as 500MB"),
        ({"memory": "20MB"}, r"needs at least \d+MB, and --memory allows 20MB"),
        ({"weight": "x"}, r"--weight: column 'x', row \d+: a weight"),
    ],
)
def test_refusals(shops_csv, options, message):
    with pytest.raises(InputError, match=message):
        fit(shops_csv, "sales", **{"memory": PLENTY} | options)


def test_a_frame_is_not_streamed(shops):
    with pytest.raises(InputError, match="--memory needs the path"):
        fit(shops.lazy(), "sales", memory=PLENTY)
    with pytest.raises(InputError, match="Dask frame is not gathered"):
        fit(pytest.importorskip("dask.dataframe").from_pandas(shops[:9].to_pandas()), "sales")
