"""Exports read cells as `predict` does, however they are spelled and whatever type they have."""

import unicodedata
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from engines import assert_agree

import truefit
from truefit.model.export.sql import to_sql

pytestmark = pytest.mark.filterwarnings("ignore::truefit.DataWarning")


def model_of(cells, kind, copies=4, **options):
    """A model with a different answer for each value of its one column, x."""
    cells = pl.Series("x", cells)
    y = np.random.default_rng(0).normal(size=len(cells)).round(3)
    frame = pl.concat([pl.DataFrame([cells, pl.Series("y", y)])] * copies)
    options = {"task": "regression", "linear": True, "types": {"x": kind}} | options
    if kind in ("number", "boolean", "date", "time"):
        options["model"] = "unpenalised"
    return truefit.fit(frame, "y", **options)


def agree(engine, model, cells, **reading):
    frame = pl.DataFrame({"x": cells})
    assert_agree(engine.predict(model, frame, **reading), model, frame, **reading)


NUMBERS = ["1", " 2.5 ", "-3e2", "+.5", "7.", "1,234.5", "1 234", "12,34,567", "1'000", "$5", "5 €"]
NUMBERS += ["-$5.10", "$-6", "(3.5)", "($1,200)", "12%", "4-", "−8", "1E-320", "1e-999", "1\xa0500"]
NUMBERS += ["", " ", None, "NA", "nan", "#DIV/0!", "-", "None", "-999", "-999.0", "unknown", "1e60"]


def test_numbers_as_text(database):
    model = model_of(["1", "2", None, "7.5", "4"], "number", missing=["-999", "Unknown"])
    for cells in (NUMBERS[:-1], NUMBERS[-1:]):
        agree(database, model, cells)


def test_decimal_commas_as_text_and_as_numbers(database):
    model = model_of(["1,5 kg", "2 kg", None, "1.234,5 kg"], "number")
    agree(database, model, ["1.234", "0,25 kg", "-1.234.567,5", "3kg", "1 000,1", "?"])
    agree(database, model, [1.234, 0.25, None, float("nan")])
    agree(database, model, ["1.234", "0.25"], decimal=".")


@pytest.mark.parametrize("cell", ["12 apples", "1,5", "0,500", "1.2.3", "inf", "1e999", "1e61"])
def test_a_cell_that_is_no_number_stops_the_query_unless_the_fit_had_such_cells(database, cell):
    cells = [cell, "1.5", "2.25"]
    with pytest.raises(database.Error, match="column x needs a number"):
        database.predict(model_of(["1", "2", None], "number"), pl.DataFrame({"x": cells}))
    agree(database, model_of(["1", "2", "oops"], "number"), cells)


def test_typed_numbers(engine):
    model = model_of([1, 2, None, 9, -999], "number", missing=-999)
    for cells in ([1, 7, None, -999, 2**40], [0.1, float("nan"), 5e-324, -999.0], [True, False]):
        agree(engine, model, cells)
    with pytest.raises(engine.Error, match="column x"):
        engine.predict(model, pl.DataFrame({"x": [1.0, float("inf")]}))


def test_flags(engine):
    model = model_of(["Yes", "No", None], "boolean")
    agree(engine, model, ["YES", " no ", "t", "Off.", "是", "1", "0.0", "maybe", "", None])
    for cells in ([True, False, None], [1, 0, None]):
        agree(engine, model, cells)


LEVELS = ["Köln", "AA", "Aa", "北京", "O’Hara", "new  york", "Straße", "007", "-3", "etc.", "ガス"]
LEVELS += ["it's", 'say "no"', "back\\slash\\", "-- no", "/* no */", "'); DROP TABLE t; --", "%s ?"]
LEVELS += ["$$", "a\tb\nc", "\x1b[2J", "|=", "한국", "m²", "ΟΔΟΣ", "😀", "None", "0", "İzmir"]
SPELLINGS = [" KÖLN\xa0", "köln.", "aa", "o'hara", "New\u3000York", "STRASSE", "7", "+7.00", "7.5"]
SPELLINGS += [
    "-03",
    "3",
    "etc",
    "ｶﾞｽ",
    "ＥＴＣ",
    "a b c",
    "m2",
    "οδος",
    "00",
    "-0",
    "İZMIR",
    "Koln",
    ".",
]
SPELLINGS += ["", None, "n/a", "\\N", "unseen", "rare", "|", "nope"]


@pytest.mark.parametrize("extra", [[], [None]], ids=["plain", "with missing"])
@pytest.mark.parametrize("rare", [False, True], ids=["all kept", "pooled"])
def test_categories(engine, extra, rare):
    model = model_of(
        (LEVELS + extra) * 3 + ["rare"] * rare, "category", copies=1, model="unpenalised"
    )
    apart = [unicodedata.normalize("NFD", level) for level in (*LEVELS, "KÖLN")]
    agree(engine, model, LEVELS + SPELLINGS + apart)
    agree(engine, model, ["AA", "Aa", "nope"], missing=["aa"])


def test_categories_that_a_loader_turned_into_numbers_or_flags(engine):
    codes = model_of(["02134", "10001", "7"], "category")
    agree(engine, codes, [2134, 10001, 8, None])
    agree(engine, codes, [2134.0, 7.0, 7.5, float("nan")])
    agree(engine, model_of(["Y", "N"], "category"), [True, False, None])


def moments(count):
    seconds = np.random.default_rng(0).integers(-3e9, 5e9, count)
    return [datetime(1970, 1, 1) + timedelta(seconds=int(s)) for s in seconds]


@pytest.fixture(scope="module")
def dated():
    return model_of([*moments(300), None], "date", copies=1)


def test_typed_dates(engine, dated):
    edges = [datetime(*day) for day in [(2000, 2, 29), (1900, 3, 1), (2100, 2, 28), (1969, 12, 31)]]
    cells = pl.Series([*moments(200), *edges, datetime(2024, 1, 31, 7, 0, 0, 250_000), None])
    agree(engine, dated, cells)
    agree(engine, dated, cells.dt.date())


DATES = ["2024-01-31", "2024/1/5", "2024-02", "02/2024", "Jan 31, 2024", "31-Jan-24", "March 2024"]
DATES += [
    "Mon, 1st Sept 1969",
    "2024年1月31日",
    "25/12/2024",
    "01.02.68",
    "3. 4. 2024",
    "",
    None,
    "NaT",
]
DATES += ["2024-01-31T23:30:00Z", "2024-01-31 23:30:15.5+05:30", "2024-01-31 00:10-08", "20240131"]
DATES += ["5 May 2021, 6:05 PM", "2021-05-05 12.05 am UTC", "1999", "45322.5", "1706700000"]


def test_dates_as_text(engine, dated):
    agree(engine, dated, DATES, dates="dmy")
    agree(engine, dated, ["12/25/2024", "01/02/2024 7:00", "2024-03-04"], dates="mdy")
    for cells in (["25/12/2024"], ["12/25/2024", "01/01/2024"], [1706700000123, 20240229]):
        agree(engine, dated, cells)


@pytest.mark.parametrize(
    "cell", ["01/02/2024", "2023-02-29", "2024-13-01", "soon", "2024-01-01 25:00"]
)
def test_an_impossible_or_ambiguous_date_is_an_error(engine, dated, cell):
    with pytest.raises(engine.Error, match="column x"):
        engine.predict(dated, pl.DataFrame({"x": [cell]}))


def test_time_zones_and_date_styles_of_the_session_change_nothing(postgresql, dated):
    frame = pl.DataFrame({"x": [datetime(2024, 3, 4, 23, 30, tzinfo=UTC)]})
    run = postgresql.connection.execute
    run("CREATE TABLE zoned AS SELECT timestamptz '2024-03-04 23:30Z' AS x")
    run("SET timezone = 'Asia/Kolkata'; SET datestyle = 'SQL, MDY'")
    try:
        assert_agree(postgresql.run(to_sql(dated, "zoned", "postgresql")), dated, frame)
    finally:
        run("RESET ALL")


def test_times(engine):
    model = model_of([*(moment.time() for moment in moments(200)), None], "time", copies=1)
    agree(engine, model, ["18:30", "6:30 pm", "18.30.00", "12:00AM", "0:00:30,5", "1:00+02", None])
    agree(engine, model, [moment.time() for moment in moments(30)])


TEXTS = [
    "It's a LOVELY day, isn’t it?",
    "call 0123456789 now!!",
    "Grüße aus Köln",
    "你好，世界。good",
]
TEXTS += [
    'a "quoted" back\\slash -- /* */',
    "ΟΔΟΣ ΣΟΦΙΑΣ",
    "ガスです",
    "naïve café… ½ ﬁn",
    "x_y 12ab 😀",
]
NEW_TEXTS = [
    "",
    None,
    "  ",
    "LOVELY lovely\tlovely\r\nday",
    "ＣＡＬＬ　９９９９９９ ＮＯＷ",
    "ｶﾞｽです",
    "NA",
]
NEW_TEXTS += [
    "𝐠𝐨𝐨𝐝 day™",
    "dayЖ day§day",
    "GRÜSSE KÖLN",
    "οδος Σοφιας",
    "1234 a123456b",
    "Ⅷ \x1b|=",
]


@pytest.mark.parametrize("form", ["words", "chars", "svd"])
def test_text(engine, form):
    model = model_of(
        [t for t in TEXTS if form != "chars" or "Σ" not in t], "text", text=form, text_size=3
    )
    apart = [unicodedata.normalize("NFD", text) for text in TEXTS]
    agree(engine, model, TEXTS + NEW_TEXTS + apart)
    agree(engine, model, ["", "§"])


def test_greek_character_ngrams_are_refused():
    with pytest.raises(truefit.InputError, match="Greek character n-grams of column 'x'"):
        to_sql(model_of(TEXTS, "text", text="chars"), "t")
