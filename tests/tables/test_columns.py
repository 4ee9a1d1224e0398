"""Types are inferred as a person would, and later tables are read with them."""

import datetime

import polars as pl
import pytest

from truefit.errors import InputError
from truefit.tables.columns import Column, read_columns
from truefit.tables.table import ReadOptions, Table
from truefit.tables.target import learn_target
from truefit.tables.typist import Typist
from truefit.tables.values.cells import FEW_CELLS
from truefit.tables.values.labels import Lookup, count_labels, read_labels


def typist(columns, separator=None, **options):
    return Typist(
        Table(pl.DataFrame(columns), separator=separator, from_text=True), ReadOptions(**options)
    )


def infer(cells, name="x", **options):
    column, values = typist({name: cells}, **options).type_column(pl.Series(name, cells))
    return column.kind, values.to_list()


def days(*parts):
    return pytest.approx(
        datetime.datetime(*parts, tzinfo=datetime.UTC).timestamp() / 86400, abs=1e-9
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1e3", " 7 ", "3504."], [1234.5, 1000, 7, 3504]),
        (["1.234,5", "2,5", "1.000"], [1234.5, 2.5, 1000]),
        (["1 234,5", "12\xa0000"], [1234.5, 12000]),
        (["1'234.5", "1,23,456"], [1234.5, 123456]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,200.00", "-$5", "(3.5)", "4-", "−2", "１２"], [1200, -5, -3.5, -4, -2, 12]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["2", "", " ", "NA", "n/a", "?", "null", "NaN", "-", "None", "#N/A"], [2] + [None] * 10),
    ],
)
def test_numbers_in_any_style(cells, values):
    assert infer(cells) == ("number", values)


def test_an_ambiguous_comma_is_settled_by_evidence_or_an_option_and_never_guessed():
    cells = ["1,234", "5,678"]
    with pytest.raises(InputError, match=r"'x'.*'1,234'.*--decimal"):
        infer(cells, separator=";")
    assert infer(cells, decimal=",")[1] == [1.234, 5.678]
    assert infer(cells, decimal=".")[1] == infer(cells, separator=",")[1] == [1234, 5678]
    german = typist({"x": cells, "y": ["1.234", "5.678"], "z": ["2,5", "3,25"]}, ";")
    values = german.type_columns("xy", {}).values
    assert (values["x"][0], values["y"][0]) == (1.234, 1234)
    hosts = typist({"ip": ["10.100.200.250", "10.0.0.1"], "y": ["1.234", "5.678"]}, ";")
    assert hosts.type_columns("y", {}).values["y"][0] == 1.234


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "31-Jan-2024"),
        *("31 January 2024", "Jan 31, 2024", "Wed, 31st jan 2024", "2024年1月31日"),
        *("2024-01-31T00:00:00Z", "2024-01-31 05:30:00+05:30", "1/31/2024 12:00 AM"),
    ],
)
def test_dates_in_any_spelling(cell):
    assert infer([cell, "NA"]) == ("date", [days(2024, 1, 31), None])


def test_times_and_months():
    assert infer(["2024-01-31 3:30:15.5 pm"])[1] == [days(2024, 1, 31, 15, 30, 15, 500000)]
    assert infer(["2024-03", "Apr 2024"])[1] == [days(2024, 3, 1), days(2024, 4, 1)]
    assert infer(["18.00.00", "6:30 am"]) == ("time", [18, 6.5])
    assert infer(["45322", "45323"], "order_date")[1] == [days(2024, 1, 31), days(2024, 2, 1)]
    assert infer([20240131, 20240201], "order_date")[1] == [days(2024, 1, 31), days(2024, 2, 1)]


def test_serial_dates_need_a_name_that_no_quantity_would_have():
    assert infer(["45322", "45323"], "Day")[1] == [days(2024, 1, 31), days(2024, 2, 1)]
    assert infer(["3", "17"], "day") == ("number", [3, 17])
    for name, noted in (("order_day", True), ("sales_per_day", False)):
        judge = typist({name: ["45322", "45323"]})
        assert judge.guess(judge.cells(name)) == "number"
        assert any(f"--type {name}=date" in note for note in judge.table.notes) == noted


def test_ambiguous_dates_need_an_option():
    with pytest.raises(InputError, match=r"'01/02/2024'.*--dates dmy"):
        infer(["01/02/2024", "03/04/2024"])
    assert infer(["01/02/2024"], dates="mdy")[1] == [days(2024, 1, 2)]
    assert infer(["01/02/2024", "13/02/2024"])[1][0] == days(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["Yes", "no", "NO"], "boolean"),
        (["0", "1", ""], "boolean"),
        (["m", "f"], "category"),
        (["yes", "no", "maybe"], "category"),
        (["0", "1", "2", "3+"] * 9, "category"),
        (["02134", "10001"], "category"),
        (["1.2.3", "1.4.0"], "category"),
        (["New York", "San Jose"] * 20, "category"),
        ([f"Store {n % 30}" for n in range(40)], "category"),
        ([f"arrived late on day {n}" for n in range(20)], "text"),
        ([f"味道很好送餐也快{n}" for n in range(20)], "text"),
    ],
)
def test_kinds(cells, kind):
    assert infer(cells)[0] == kind


def test_a_slip_in_a_numeric_column_is_missing_and_is_reported():
    reader = typist({"x": [*map(str, range(2, 30)), "about 7", "inf"]})
    assert reader.type_columns(["x"], {}).values["x"].to_list() == [*range(2, 30), None, None]
    assert "row 29: 'about 7' is not a number (and 1 other cell)" in reader.table.notes[0]


def test_a_code_for_missing_is_pointed_out_and_can_be_named():
    columns = {"x": ["-200", "-200,0", "-200", "1,5", "2"]}
    (reader := typist(columns)).type_columns(["x"], {})
    assert "--missing -200" in reader.table.notes[0]
    assert infer(columns["x"], missing=["-200"])[1] == [None, None, None, 1.5, 2]


def test_identifiers_and_constants_are_left_out_unless_asked_for():
    n = range(1, 41)
    columns = {
        "customerID": [7 * i for i in n],
        "record": list(n),
        "key": [f"k{i}" for i in n],
        "same": ["a"] * 40,
        "void": [""] * 40,
        "day": list(n),
        "paid": [7 * i for i in n],
        "store_id": [i % 4 for i in n],
    }
    typed = typist(columns).type_columns(columns, {})
    assert typed.left_out == dict.fromkeys(["customerID", "record", "key"], "identifier") | {
        "same": "constant",
        "void": "empty",
    }
    assert [column.kind for column in typed.columns] == ["number", "number", "category"]
    assert "record" in typist(columns).type_columns(columns, {"Record": "numeric"}).values


def test_spellings_of_a_label_are_merged_but_short_codes_are_not():
    counts, merged = count_labels(
        pl.Series(["Male", "male", "Male", "Male.", "AA", "Aa", "1", "1.0"])
    )
    assert counts == {"Male": 4, "1": 2, "AA": 1, "Aa": 1}
    assert ("male", "Male") in merged
    assert list(map(Lookup(list(counts)).position, ["MALE", "Aa", "+1", "x"])) == [0, 3, 1, -1]


def later(column, cells, **options):
    table = Table(pl.DataFrame({"Unit Price ": cells}))
    return read_columns([column], table, ReadOptions(**options))[column.name].to_list()


def test_a_later_table_is_read_with_the_saved_style_unless_it_proves_another():
    assert later(Column("unit_price", "number", ","), ["1.234", "1,234"]) == [1234, 1.234]
    assert later(Column("unit_price", "number", ","), ["1.234", "2.5"]) == [1.234, 2.5]
    assert later(Column("unit_price", "number"), ["1,234", "2,5"]) == [1.234, 2.5]
    assert later(Column("unit_price", "date", "mdy"), ["01/02/2024"]) == [days(2024, 1, 2)]
    assert later(Column("unit_price", "date", "mdy"), ["01/02/2024", "13/02/2024"])[0] == days(
        2024, 2, 1
    )
    assert later(Column("unit_price", "date"), [45322, 1706659200]) == [days(2024, 1, 31)] * 2
    assert later(Column("unit_price", "boolean"), ["TRUE", "n", "1.0", "maybe"]) == [1, 0, 1, None]


def test_a_later_table_that_does_not_fit_is_an_error():
    with pytest.raises(InputError, match="'unit_price', row 2: 'free' is not a number"):
        later(Column("unit_price", "number"), ["1", "free"])
    with pytest.raises(InputError, match="--dates"):
        later(Column("unit_price", "date"), ["01/02/2024"])
    with pytest.raises(InputError, match="lacks: 'weight'"):
        later(Column("weight", "number"), ["1"])


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (["1.5", "2.5", "4"], None, None),
        ([str(n) for n in range(30)] * 9, None, None),
        (["0"] * 50 + ["1"] * 30 + ["2"] * 9 + ["3"] * 3 + ["4"], None, None),
        (["0", "1"], "regression", None),
        (["no", "yes"], "regression", None),
        (["1", "0", ""], None, [0, 1]),
        ([str(n) for n in range(1, 12)] * 9, None, list(range(1, 12))),
        (["+1", "-1"], None, ["-1", "+1"]),
        (["01", "02"], None, ["01", "02"]),
        (["1.50", "2.5", "4"], "classification", ["1.50", "2.5", "4"]),
        (["None", "Mild", "-"], None, ["-", "Mild", "None"]),
        ([True, False], None, [False, True]),
    ],
)
def test_the_task_and_the_labels_follow_the_target(cells, task, classes):
    target, _ = learn_target(typist({"y": cells}), "y", task, None)
    assert repr(None if target.classes is None else target.classes.tolist()) == repr(classes)


@pytest.mark.parametrize(
    ("cells", "task", "message"),
    [
        (["a", "a"], None, "same value in every row"),
        (["", "NA"], None, "no values"),
        (["a", "b"], "regression", "row 1: 'a' is not a number"),
        ([f"k{n}" for n in range(50)], None, "too many"),
        (["2024-01-31", "2024-02-01"], None, "holds dates"),
    ],
)
def test_a_target_that_cannot_be_learned(cells, task, message):
    with pytest.raises(InputError, match=message):
        learn_target(typist({"y": cells}), "y", task, None)


@pytest.mark.parametrize(
    "cells",
    [
        [" a", "A\xa0", "e\u0301", "É", "n/a", None, "ＮＡ", "b.", "b"],
        [1.0, 2.5, float("nan"), None, -3.0],
        [True, None, False],
        [7, None, -2, 7],
    ],
)
def test_short_and_long_columns_have_the_same_labels(cells):
    short, long = (read_labels(pl.Series(cells * times)) for times in (1, FEW_CELLS))
    assert short.to_list() * FEW_CELLS == long.to_list()
    (few, merged), (many, also) = count_labels(short), count_labels(long)
    assert ([(label, FEW_CELLS * n) for label, n in few.items()], merged) == ([*many.items()], also)
