"""Files read in pieces, and folders, give the rows that one file read whole gives."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest

from truefit.errors import InputError
from truefit.tables.files.folders import joined
from truefit.tables.files.writing import write_table
from truefit.tables.pieces import Pieces
from truefit.tables.reading import read_table
from truefit.tables.table import Layout, ReadOptions

ROWS = 3000
SIZE = 30_000


def lines(cell=lambda i: f"w{i % 7}", separator=",", rows=ROWS):
    return "".join(separator.join([str(i), cell(i), f"{i / 7:.2f}"]) + "\n" for i in range(rows))


def text_of(table):
    return table.frame.select(pl.all().cast(pl.String)).fill_null("").rows()


def in_pieces(path, layout=None):
    return list(Pieces.of(path, ReadOptions(), (), layout, SIZE).tables())


PLAIN = "n,word,x\n" + lines()


def tabbed(cells):
    """Wholly quoted cells, but for those in the rows that `cells` names."""
    return "n\tw\tx\n" + lines(lambda i: cells.get(i, '"a ""b"""' if i > 900 else "c"), "\t")


FILES = {
    "plain": PLAIN.encode(),
    "no header": lines().encode(),
    "no last line break": PLAIN[:-1].encode(),
    "CRLF and a mark": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
    "CR": PLAIN.replace("\n", "\r").encode(),
    "gzip": gzip.compress(PLAIN.encode()),
    "UTF-16": PLAIN.replace("w3", "天气").encode("utf-16"),
    "Windows-1252 late": (PLAIN + "1,Café crème brûlée à côté,2\n" * 20).encode("cp1252"),
    "cells of many lines": ("n,word,x\n" + lines(lambda i: f'"a\n""{i}"",\nb"')).encode(),
    "inches": ("n,word,x\n" + lines(lambda i: '5" pipe' if i % 501 == 0 else '"a\nb"')).encode(),
    "tabs, plain quotes": ("n\tw\tx\n" + lines(lambda i: '"so' * (i % 9 < 1), "\t")).encode(),
    "tabs, a late stray quote": tabbed({2900: '"so'}).encode(),
    "tabs, stray quotes in UTF-16": tabbed({0: '"so', 2900: '"so" so'}).encode("utf-16"),
    "tabs, stray quotes that pair up": tabbed({1000: '"so', 2500: 'so"'}).encode(),
    "tabs, a cell of two whole lines": tabbed({1000: '"a\tb\nc\td"', 2900: '"\n"'}).encode(),
    "blanks": ("n word x\n" + lines(separator="  ")).encode(),
    "untidy": (
        "Sales\n\n" + PLAIN.replace("\n2000,", "\n,,\n\n2000,") + "Total,,5\nEnd\n"
    ).encode(),
    "trailing separators": PLAIN.replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_pieces_join_to_the_whole(name, tmp_path):
    (path := tmp_path / "f").write_bytes(FILES[name])
    whole, pieces = read_table(path), in_pieces(path)
    together = joined(pieces)
    assert len(pieces) > 4
    assert together.frame.columns == whole.frame.columns
    assert text_of(together) == text_of(whole)
    assert sorted(together.notes) == sorted(whole.notes)
    assert [p.origin.start for p in pieces[1:]] == np.cumsum(
        [p.frame.height for p in pieces[:-1]]
    ).tolist()
    located = Pieces.of(path, ReadOptions(), (), None, SIZE).cut(path, located=True)
    assert text_of(joined([piece() for piece in located])) == text_of(whole)


def test_a_located_piece_holds_no_rows(tmp_path):
    (path := tmp_path / "f").write_text("n,word,x\n" + lines(rows=30_000))
    pieces = list(Pieces.of(path, ReadOptions(), (), None, 10 * SIZE).cut(path, located=True))
    assert len(pieces) > 4
    assert max(len(pickle.dumps(piece)) for piece in pieces) < 1500


def test_blank_lines_of_one_column_keep_their_places(tmp_path):
    (path := tmp_path / "f").write_text("x\n" + "1\n\n\n" * ROWS + "2\n")
    layout = Layout(("x", "y"), "y", True, ",")
    pieces = in_pieces(path, layout)
    assert len(pieces) > 4
    assert text_of(joined(pieces)) == text_of(read_table(path, layout=layout))


@pytest.mark.parametrize("group", [100, ROWS])
def test_parquet_is_cut_whatever_its_row_groups(group, tmp_path):
    frame = pl.DataFrame({"n": range(ROWS), "word": [f"w{i % 7}" for i in range(ROWS)]})
    frame.write_parquet(path := tmp_path / "f", row_group_size=group)
    pieces = in_pieces(path)
    assert len(pieces) > 2
    assert joined(pieces).frame.equals(frame)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2\n", "line 2002 has 2 cells"),
        ("oops\n", "line 2002 has 1 cell"),
        ('1,"a,2\n', "line 2002 has a quotation"),
    ],
)
def test_a_bad_line_is_named_by_its_place_in_the_file(line, message, tmp_path):
    (path := tmp_path / "f.csv").write_text(PLAIN.replace("\n2000,", f"\n{line}2000,"))
    with pytest.raises(InputError, match=f"f.csv: {message}"):
        in_pieces(path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "part-2.csv").write_text("n,x\n3,30\n4,40\n5,50\n")
    (tmp_path / "part-10.csv").write_text("X;n\n60;6\n70;7\n")
    (tmp_path / "part-1.csv").write_text("n,x\n1,10\n2,20\n")
    (tmp_path / "part-3.csv").write_text("n,x\n")
    for name in ("_SUCCESS", ".part-1.csv.crc", "README.md", "m.truefit"):
        (tmp_path / name).write_text("")
    return tmp_path


@pytest.mark.parametrize("read", [read_table, lambda path: joined(in_pieces(path))])
class TestFolders:
    def test_files_come_in_natural_order_and_columns_match_by_name(self, read, folder):
        table = read(folder)
        assert text_of(table) == [(str(n), str(10 * n)) for n in range(1, 8)]
        assert table.origin.row(3) == "row 2 of part-2.csv"
        assert table.origin.row(5) == "row 1 of part-10.csv"

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"n,z\n1,2\n", "It lacks 'x' and has 'z'"),
            (b"n,x,z\n1,2,3\n", "It has 'z'"),
            (b"1,2\n3,4\n", "has no header"),
            (b"n,x\n1,10\n2,2", "cut short"),
            (b"", "empty"),
            (gzip.compress(PLAIN.encode())[:-100], "cut short"),
        ],
    )
    def test_a_file_that_does_not_belong_is_named(self, read, folder, content, message):
        (folder / "part-5.csv").write_bytes(content)
        with pytest.raises(InputError, match=f"Cannot read .*part-5.csv: .*{message}"):
            read(folder)

    def test_parquet_partitions_are_columns_and_number_widths_may_differ(self, read, tmp_path):
        for year, values in ((2023, [1, 2]), (2024, [2.5]), (2025, [None])):
            (tmp_path / f"year={year}").mkdir()
            pl.DataFrame({"x": values}).write_parquet(tmp_path / f"year={year}/0.parquet")
        assert read(tmp_path).frame.rows() == [
            (1, "2023"),
            (2, "2023"),
            (2.5, "2024"),
            (None, "2025"),
        ]
        pl.DataFrame({"x": ["a"]}).write_parquet(last := tmp_path / "year=2025/1.parquet")
        with pytest.raises(InputError, match=r"1\.parquet: column 'x' is stored as text"):
            read(tmp_path)
        last.write_bytes(last.read_bytes()[:-9])
        with pytest.raises(InputError, match=r"1\.parquet: the file is damaged or cut short"):
            read(tmp_path)


@pytest.mark.parametrize("name", ["o.csv", "o.tsv.gz", "o.json", "o.jsonl", "o.parquet"])
def test_writing_pieces_is_writing_the_whole(name, tmp_path):
    frame = pl.DataFrame({"word": ["=a", "b", "=c", "d"], "x": [0.5, 1.5, None, 3.5]})
    notes = write_table(frame, whole := tmp_path / f"whole-{name}")
    parts = [frame[:0], frame[:1], frame[:0], frame[1:]]
    assert write_table(iter(parts), tmp_path / name) == notes
    assert read_table(tmp_path / name).frame.equals(read_table(whole).frame)
