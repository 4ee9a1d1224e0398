"""CoNLL files through the command line."""

import json
import sys
from pathlib import Path

import pytest
from seqeval import metrics

import truefit as tf

NAMES = ["Ann", "Bo", "Cy", "李"]
TEXT = "".join(
    f"{a} NNP B-PER\nsaw VBD O\n{b} NNP B-PER\nLee NNP I-PER\n\n" for a in NAMES for b in NAMES
)


@pytest.fixture
def fitted(run):
    Path("train.txt").write_text(TEXT, "utf-8")
    return run("fit", "train.txt", "-o", "m")


def test_fit_says_what_it_found(fitted, run):
    assert (fitted.code, fitted.err.splitlines()[-1]) == (0, "Saved to m")
    for words in ("64 tokens in 16 sentences", "BIO, enforced", "held-out", "Baseline", "PER"):
        assert words in fitted.out
    assert tf.load("m").predict([[("Bo", "NNP"), ("saw", "VBD")]]) == [["B-PER", "O"]]
    piped = run("fit", "-", "--task", "tagging", "--json", "--drop", 2, stdin=TEXT.encode())
    summary = json.loads(piped.out)
    assert (summary["columns"], summary["target"], summary["held_out"]["f1"]) == ([1], 3, 1)


def test_predict_adds_a_column_and_keeps_every_line(fitted, run):
    new = "-DOCSTART- -X-\n\n李\tNNP\nsaw\tVBD\n\n\nAnn\tNNP\nLee\tNNP\n".encode()
    tagged = "-DOCSTART- -X-\n\n李\tNNP\tB-PER\nsaw\tVBD\tO\n\n\nAnn\tNNP\tB-PER\nLee\tNNP\tI-PER\n"
    assert run("predict", "m", "-", stdin=new).out == tagged
    assert run("predict", "m", "-", "-o", "out.conll", stdin=new).code == 0
    assert Path("out.conll").read_text("utf-8") == tagged
    rows = json.loads(run("predict", "m", "-", "--json", stdin=new).out)
    assert rows[2] == {"sentence": 2, "token": "Ann", "prediction": "B-PER"}


def test_other_columns_can_be_the_tags(fitted, run):
    assert run("fit", "train.txt", "--target", 2, "-o", "pos").code == 0
    assert run("predict", "pos", "-", stdin=b"Bo\nsaw\n").out == "Bo NNP\nsaw VBD\n"
    scores = json.loads(run("evaluate", "pos", "train.txt", "--json").out)
    assert scores == {"task": "tagging", "sentences": 16, "tokens": 64, "accuracy": 1}


def test_a_token_cannot_steer_the_terminal(fitted, run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("predict", "m", "-", stdin=b"\x1b[2J NNP\n").out.startswith("\\x1b[2J NNP ")


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        (["fit", "new.txt", "-o", "m"], TEXT + "Ann O\n", "line 81 has 2 columns"),
        (["fit", "new.txt", "--target", "9"], TEXT, "a column from 2 to 3"),
        (["fit", "new.txt", "--text-size", "9"], TEXT, "--text-size is for tables"),
        (["fit", "new.txt", "--weight", "2"], TEXT, "--weight is for tables"),
        (["predict", "m", "new.txt", "-o", "train.txt"], "Ann\nsaw\n", "has 1 column"),
        (["predict", "m", "new.txt"], "Ann B-PER\nsaw O\n", "Column 2 of new.txt holds tags"),
        (["evaluate", "m", "new.txt"], "Ann NNP\n", "needs the tags, in column 3"),
        (["evaluate", "m", "new.txt"], "Ann B-PER NNP\n", "not the model's tags"),
    ],
)
def test_errors_name_the_cause_and_lose_nothing(fitted, run, arguments, content, message):
    Path("new.txt").write_text(content, "utf-8")
    before = [Path(name).read_bytes() for name in ("m", "train.txt")]
    failed = run(*arguments)
    assert (failed.code, failed.out) == (2, "")
    assert message in failed.err
    assert [Path(name).read_bytes() for name in ("m", "train.txt")] == before


def test_evaluate_agrees_with_seqeval_on_what_predict_wrote(run, data):
    train, test = (data / "conll2000" / f"{part}.txt" for part in ("train", "test"))
    assert run("fit", train, "-o", "m").code == run("predict", "m", test, "-o", "out").code == 0
    blocks = Path("out").read_text().strip().split("\n\n")
    tags, predicted = ([[r.split()[at] for r in b.split("\n")] for b in blocks] for at in (2, 3))
    evaluated = run("evaluate", "m", test, "--json")
    assert "'I-LST'" in evaluated.err
    scores = json.loads(evaluated.out)
    for name in ("accuracy", "precision", "recall", "f1"):
        assert scores[name] == pytest.approx(getattr(metrics, f"{name}_score")(tags, predicted))
