"""Files as people save them give the same table as a clean one, or a message."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from truefit.errors import InputError
from truefit.tables.files import source
from truefit.tables.files.atomic import replacing
from truefit.tables.files.writing import write_table
from truefit.tables.reading import read_table
from truefit.tables.table import Layout, ReadOptions
from truefit.tables.typist import Typist

CLEAN = "city,rent,rooms\nZürich,1200.5,2\nGenève,980.25,1\nZürich,2100.75,4\nGenève,,3\n"
EXPECTED = {
    "city": ["Zürich", "Genève", "Zürich", "Genève"],
    "rent": [1200.5, 980.25, 2100.75, None],
    "rooms": [2, 1, 4, 3],
}
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


def read(content, layout=None, **options):
    if isinstance(content, str | bytes):
        content = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return read_table(content, ReadOptions(**options), layout=layout)


def typed(content, **options):
    table = read(content, **options)
    values = Typist(table, ReadOptions(**options)).type_columns(table.frame.columns, {}).values
    return {name: column.to_list() for name, column in values.items()}


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    options = {"default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def written(method, **options):
    getattr(pl.DataFrame(EXPECTED), method)(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


SHEET = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": CLEAN.replace(",,", ",?,").replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "German thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "padded": CLEAN.replace(",", " , "),
    "quoted and padded": CLEAN.replace("Zürich,", '"Zürich" , ').replace(",2\n", ', "2"\n'),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "title": "Rents in 2024\n\n" + CLEAN,
    "title with separators": "Rents,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nBy,someone\n\n" + CLEAN,
    "group names": "Place,Flat,\n" + CLEAN,
    "units": HEADER + ",CHF,count\n" + BODY,
    "units with words": HEADER + "name,CHF,1\n" + BODY,
    "units that are all dashes": HEADER + "-,-,-\n" + BODY,
    "a rule under the header": HEADER + "----,-----,---\n" + BODY,
    "units in brackets": HEADER + "[-],[CHF/month],[-]\n" + BODY,
    "types as units": HEADER + "string,float,int\n" + BODY,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": HEADER + "\n,,\n  \n" + BODY + ",,\n,,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "totals": CLEAN + "Total,4281.5,10\n",
    "remark below": CLEAN + "\nSource: a survey\n",
    "spelled missing": CLEAN.replace(",,", ",N/A,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": written("write_csv", compression="zstd"),
    "zip": zipped(rents=CLEAN),
    "Parquet": written("write_parquet"),
    "Arrow file": written("write_ipc"),
    "JSON Lines": written("write_ndjson").replace(b'"rent":null,', b""),
    "JSON array": json.dumps(pl.DataFrame(EXPECTED).to_dicts(), indent=2),
    "Excel": workbook(notes=[["Read me"]], rents=[["Rents"], [], *SHEET]),
    "pandas": pd.DataFrame(EXPECTED),
    "pandas objects": pd.DataFrame(EXPECTED, dtype=object).replace({2: "2"}),
    "pandas nullable": pd.DataFrame(EXPECTED).convert_dtypes().astype({"city": "category"}),
    "Polars": pl.DataFrame(EXPECTED).lazy(),
    "Arrow": pa.table(EXPECTED),
    "columns": EXPECTED,
    "records": pl.DataFrame(EXPECTED).to_dicts(),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(form):
    assert typed(SAME[form]) == EXPECTED


def test_a_first_row_with_unreadable_numbers_is_not_taken_for_units():
    assert read(HEADER + "Chur,on request,several\n" + BODY * 3).frame["city"][0] == "Chur"


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("title", "1 row above the table"),
        ("empty rows", "3 empty rows"),
        ("empty columns", "2 empty columns"),
        ("totals", "row of totals"),
        ("units", "row of units"),
        ("remark below", "from line 7"),
        ("Windows-1252", "--encoding"),
        ("Excel", "sheet 'rents'"),
    ],
)
def test_nothing_is_skipped_in_silence(form, note):
    assert note in " ".join(read(SAME[form]).notes)
    assert not read(CLEAN).notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN + "Bern,1,2,3\n", "line 6 has 4 cells"),
        (HEADER + "Bern,5\n" + BODY, "line 2 has 2 cells"),
        (CLEAN + "Bern,5", "line 6 has 2 cells"),
        (CLEAN + "Bern\n" + BODY, "line 6 has 1 cell"),
        (CLEAN + '"Bern,5,1\n' + BODY, "line 6 has a quotation mark"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (SAME["Parquet"][:-20], "cut short"),
        (SAME["Excel"][:-200], "cut short"),
        (zipped(a=CLEAN, b=CLEAN), "'a', 'b'"),
        ('{"a": 1}\n{"a": }\n', "line 2 is not valid JSON"),
        ('// rents\n{"a": 1}\n', "line 1 is not valid JSON"),
        ("1 1:2 2:3\n0 1:4\n1 1:2 2:3\n1 1:x\n", "line 4"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_file_is_named_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_archive_cannot_unpack_without_limit(monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        read(gzip.compress(b"1,2\n" * 1000))


@pytest.mark.parametrize(
    ("content", "header"),
    [
        (BODY, False),
        ("ham\tsee you\nspam\twin now\nham\ton my way\n", False),
        ("label\ttext\nspam\twin now\nham\ton my way\n", True),
        ("country,2019,2020,growth\nFrance,1,2,1.5\nPeru,3,4,0.5\n", True),
        ("0,1,2\n1.5,2.5,3\n2.5,1.5,4\n", True),
        ("?,1,a\n2,,b\n3,4,c\n4,5,d\n", False),
    ],
)
def test_the_header_is_told_from_the_data(content, header):
    assert read(content).frame.height == content.count("\n") - header
    assert read(content, header=not header).frame.height == content.count("\n") - (not header)


def test_quotation_marks_in_tab_separated_text_swallow_no_rows():
    texts = ['"Hello', "plain", 'she said"', '5" nails']
    assert read("".join(f"ham\t{text}\n" for text in texts)).frame[:, 1].to_list() == texts


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.text('ab,;"\n\t é', max_size=6).map(lambda text: f"x{text}x"), min_size=1, max_size=5
    ),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_quotes_is_read_back(texts, separator):
    rows = [(str(number), text, "1") for number, text in enumerate(texts)]
    csv.writer(buffer := io.StringIO(), delimiter=separator).writerows([("n", "text", "y"), *rows])
    assert read(buffer.getvalue()).frame.rows() == rows


def test_pandas_periods_and_intervals_are_read_as_they_print():
    months = pd.period_range("1970-01", periods=2, freq="M")
    frame = pd.DataFrame({"month": months, "band": pd.cut([1, 3], [0, 2, 4])})
    assert typed(frame) == {"month": [0, 31], "band": ["(0, 2]", "(2, 4]"]}


def test_repeated_and_absent_names_are_made_distinct():
    assert read("a,a,,a_2\n1,2,3,4\n").frame.columns == ["a", "a_3", "column_3", "a_2"]


def test_workbook_cells_keep_their_meaning():
    rows = [["day", "paid", "share", "code"], [datetime.date(2024, 1, 31), True, 1 / 3, 7]]
    rows += [
        [datetime.date(2024, 2, 1), False, 1e-12, "x"],
        [datetime.date(2024, 2, 1), False, 2, "x"],
    ]
    assert typed(workbook(data=rows)) == {
        "day": [19753, 19754, 19754],
        "paid": [1, 0, 0],
        "share": [pytest.approx(1 / 3, rel=1e-15), 1e-12, 2],
        "code": ["7", "x", "x"],
    }


def test_a_later_libsvm_file_gets_the_training_columns():
    first = read("+1 1:0.5 3:2 # a remark\n-1 2:1e1\n")
    assert first.frame.rows() == [("+1", 0.5, 0, 2), ("-1", 0, 10, 0)]
    layout = Layout(tuple(first.frame.columns), "label", True, None)
    assert read("0 2:4 9:1\n0\n", layout).frame.rows() == [("0", 0, 4, 0), ("0", 0, 0, 0)]


def test_a_later_file_without_header_may_lack_the_target():
    layout = Layout(("column_1", "column_2", "column_3"), "column_2", False, ",")
    assert read("a,1\nb,2\n", layout).frame.columns == ["column_1", "column_3"]
    with pytest.raises(InputError, match="expects 3, or 2 without the target"):
        read("a,1,2,3\n", layout)


def test_rows_to_predict_keep_their_places_even_when_empty():
    assert (
        read(HEADER + ",,\n" + BODY, Layout(tuple(EXPECTED), "rent", True, ",")).frame.height == 5
    )
    alone = read("review\ngood, very\n\nbad, sadly\n", Layout(("y", "review"), "y", True, ","))
    assert alone.frame["review"].to_list() == ["good, very", "", "bad, sadly"]


@pytest.mark.parametrize(
    ("path", "shape", "header", "kinds"),
    [
        ("tables/AirQualityUCI.csv", (9357, 15), True, {"date": 1, "time": 1, "number": 13}),
        (
            "tables/Telco-Customer-Churn.csv",
            (7043, 21),
            True,
            {"number": 3, "boolean": 6, "category": 11},
        ),
        ("tables/adult.data", (32561, 15), False, {"number": 6, "category": 9}),
        ("tables/adult.test", (16281, 15), False, {"number": 6, "category": 9}),
        ("tables/auto-mpg.data", (398, 9), False, {"number": 8, "text": 1}),
        ("tables/bank.csv", (4521, 17), True, {"number": 7, "boolean": 4, "category": 6}),
        ("tables/bike_hour.csv", (17379, 17), True, {"date": 1, "number": 12, "boolean": 3}),
        (
            "tables/house_prices_test.csv",
            (1459, 80),
            True,
            {"number": 36, "boolean": 1, "category": 42},
        ),
        (
            "tables/house_prices_train.csv",
            (1460, 81),
            True,
            {"number": 37, "boolean": 1, "category": 42},
        ),
        (
            "tables/titanic_train.csv",
            (891, 12),
            True,
            {"number": 5, "boolean": 1, "category": 4, "text": 1},
        ),
        ("tables/watermelon_3.0.csv", (17, 9), True, {"number": 2, "boolean": 1, "category": 6}),
        ("tables/watermelon_3.0_alpha.csv", (17, 3), True, {"number": 2, "boolean": 1}),
        ("text/SMSSpamCollection", (5574, 2), False, {"category": 1, "text": 1}),
        ("text/r8-test-all-terms.txt", (2189, 2), False, {"category": 1, "text": 1}),
        ("text/r8-train-all-terms.txt", (5485, 2), False, {"category": 1, "text": 1}),
        ("text/waimai_10k.csv", (11987, 2), True, {"boolean": 1, "text": 1}),
        ("libsvm/a9a", (32561, 2), True, {"number": 1, "sparse": 1}),
    ],
)
def test_public_files_need_no_options(data, path, shape, header, kinds):
    table = read_table(data / path)
    columns = Typist(table, ReadOptions()).type_columns(table.frame.columns, {}).columns
    assert (table.frame.shape, table.header) == (shape, header)
    assert pd.Series([column.kind for column in columns]).value_counts().to_dict() == kinds
    assert not any(column.lenient for column in columns)


def test_public_files_agree_with_pandas_told_how_to_read_them(data):
    path = data / "tables/AirQualityUCI.csv"
    theirs = pd.read_csv(path, sep=";", decimal=",").iloc[:9357, :15]
    ours = pd.DataFrame(typed(path))
    np.testing.assert_allclose(ours.iloc[:, 2:], theirs.iloc[:, 2:], rtol=1e-15)
    assert (pd.to_datetime(ours.Date, unit="D") == pd.to_datetime(theirs.Date, dayfirst=True)).all()
    path = data / "tables/watermelon_3.0_gbk.csv"
    assert typed(path)["色泽"] == pd.read_csv(path, encoding="gbk")["色泽"].tolist()


@pytest.mark.parametrize("name", ["o.csv", "o.TSV", "o.csv.gz", "o.parquet", "o.json", "o.jsonl"])
def test_written_tables_read_back(tmp_path, name):
    write_table(pl.DataFrame(EXPECTED), tmp_path / name)
    assert typed(tmp_path / name) == EXPECTED


def test_text_is_not_written_as_a_formula(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+1", "-1.5", "<=50K", "-"]
    notes = write_table(pl.DataFrame({"=name": cells}), tmp_path / "o.csv")
    expected = ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]
    assert (tmp_path / "o.csv").read_text().split() == expected
    assert "4 cells" in notes[0]


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    def interrupted():
        with replacing(path) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]
