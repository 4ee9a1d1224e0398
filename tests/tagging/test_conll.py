"""CoNLL files as people save them."""

import gzip
import io
import re

import pytest

import truefit as tf

TEXT = 'He PRP B-NP\nsaid VBD B-VP\n" " O\n\n# # B-NP\n5 CD I-NP\ncafé NN I-NP\n'
SENTENCES = [
    [("He", "PRP"), ("said", "VBD"), ('"', '"')],
    [("#", "#"), ("5", "CD"), ("café", "NN")],
]
TAGS = [["B-NP", "B-VP", "O"], ["B-NP", "I-NP", "I-NP"]]


def read(content, **options):
    raw = content.encode() if isinstance(content, str) else content
    return tf.read_conll(io.BytesIO(raw), **options)


@pytest.mark.filterwarnings("ignore::truefit.tables.table.DataWarning")
@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.strip(),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(" ", "\t").replace("\n\n", "\n\t\t\n"),
        TEXT.replace(" ", " \t  ").replace("\n", "  \n"),
        "\n\n" + TEXT.replace("\n\n", "\n\n\n\n") + "\n\n",
        "-DOCSTART- -X- O\n\n" + TEXT,
        "# id = 1\n# sentence 1\n" + TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("é", "e\u0301"),
        re.sub(r"\S+", lambda cell: '"{}"'.format(cell[0].replace('"', '""')), TEXT),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids=lambda _: "",
)
def test_spellings_of_one_file(content):
    assert read(content) == (SENTENCES, TAGS)


def test_options_settle_the_rest():
    with pytest.warns(UserWarning, match="Line 1 was read as a header"):
        assert read("word pos tag\n" + TEXT, header=True) == (SENTENCES, TAGS)
    assert read(TEXT.replace(" ", ";"), separator=";") == (SENTENCES, TAGS)
    assert read(TEXT.encode("cp1252"), encoding="cp1252") == (SENTENCES, TAGS)
    words, parts_of_speech = zip(*SENTENCES[0], strict=True)
    assert [part[0] for part in read(TEXT, target=2)] == [list(words), list(parts_of_speech)]


def test_a_tag_spelled_in_two_ways_is_pointed_out():
    with pytest.warns(UserWarning, match=r"'b-np.' \(line 8\).*'B-NP' \(line 1\)"):
        read(TEXT + "it PRP b-np.\n")


def test_tokens_may_be_or_hold_unusual_blanks():
    assert read("北 B\n\u3000 S\n\u2028 S\n")[0] == [["北", "\u3000", "\u2028"]]
    assert read("New York\tB\n \tO\nis\tO\n")[0] == [["New York", " ", "is"]]


def test_conll_u_gives_words_and_parts_of_speech():
    rows = [("1-2", "du", "_"), ("1", "de", "ADP"), ("2", "le", "DET"), ("2.1", "x", "X")]
    lines = "".join(f"{n}\t{word}\tlemma\t{tag}" + "\t_" * 6 + "\n" for n, word, tag in rows)
    with pytest.warns(UserWarning, match="Skipped 2 comments"):
        assert read(f"# text = du\n{lines}\n" * 2) == ([["de", "le"]] * 2, [["ADP", "DET"]] * 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("said VBD", "said"), "line 2 has 2 columns, where most.* 3: 'said B-VP'"),
        ("a\n" + TEXT + "a b c d\n", "line 1 has 1 column.*Also malformed: line 9"),
        ("a\tN\tO\nb\t\tO\nc\tN\tO\n", "line 2 has an empty cell"),
        ("\n \n", "holds no tokens"),
        ("a\nb\n", "needs a token and its tag"),
    ],
)
def test_malformed_lines_are_reported_by_number(content, message):
    with pytest.raises(tf.InputError, match=message):
        read(content)
