"""Chunking CoNLL-2000, against CRFsuite's averaged perceptron."""

import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from seqeval.metrics import f1_score

import truefit
from benchmarks import datasets
from benchmarks.measure import Contender, Race

PASSES = 10  # the peer's
_folder = tempfile.TemporaryDirectory()


@cache
def conll(part: str) -> tuple[list[Any], list[Any]]:
    return truefit.read_conll(datasets.shared(f"conll2000/{part}.txt"))


def attributes(sentence: list[tuple[str, str]]) -> list[list[str]]:
    """The chunking template of CRFsuite's tutorial, written out for speed."""
    edge = [("<s>", "<s>")] * 2
    w, p = zip(*edge, *sentence, *edge, strict=True)
    windows = zip(w, w[1:], w[2:], w[3:], w[4:], p, p[1:], p[2:], p[3:], p[4:], strict=False)
    return [
        [
            *(f"a{a}", f"b{b}", f"c{c}", f"d{d}", f"e{e}", f"f{b}|{c}", f"g{c}|{d}"),
            *(f"h{A}", f"i{B}", f"j{C}", f"k{D}", f"l{E}"),
            *(f"m{A}|{B}", f"n{B}|{C}", f"o{C}|{D}", f"p{D}|{E}"),
            *(f"q{A}|{B}|{C}", f"r{B}|{C}|{D}", f"s{C}|{D}|{E}"),
        ]
        for a, b, c, d, e, A, B, C, D, E in windows
    ]


def crfsuite() -> Callable[[list[Any]], list[Any]]:
    """Train the peer. Returns what tags sentences with it."""
    import pycrfsuite

    trainer = pycrfsuite.Trainer("ap", {"max_iterations": PASSES}, verbose=False)
    for sentence, tags in zip(*conll("train"), strict=True):
        trainer.append(attributes(sentence), tags)
    trainer.train(path := str(Path(_folder.name) / "model"))
    tagger = pycrfsuite.Tagger()
    tagger.open(path)
    return lambda sentences: [tagger.tag(attributes(sentence)) for sentence in sentences]


def fit() -> Callable[[list[Any]], list[Any]]:
    return truefit.SequenceTagger().fit(*conll("train")).predict


def _race(ours: Callable[[Any], Any], peer: Callable[[Any], Any], tags: Callable) -> Race:
    """The error is how far test F1 falls short: of 93.6 for us, and of 93 for the peer."""

    def contender(name: str, run: Callable[[Any], Any], least: float) -> Contender:
        def error(result: Any) -> float:
            f1 = f1_score(conll("test")[1], tags(result))
            print(f"{name}: test F1 {100 * f1:.2f}", file=sys.stderr)
            return max(0, least - f1)

        return Contender(name, run, error)

    return Race(contender("truefit", ours, 0.936), [contender("CRFsuite", peer, 0.93)], 0, 5)


def training() -> Race:
    """Chunking, CoNLL-2000, from 211,727 tokens to a model"""
    conll("train")
    return _race(lambda _: fit(), lambda _: crfsuite(), lambda tag: tag(conll("test")[0]))


def tagging() -> Race:
    """Tagging its 47,377 test tokens"""
    ours, peer, new = fit(), crfsuite(), conll("test")[0]
    return _race(lambda _: ours(new), lambda _: peer(new), list)


def one_at_a_time() -> Race:
    """The same, one sentence to a call"""
    ours, peer, new = fit(), crfsuite(), conll("test")[0]
    return _race(lambda _: [ours([s])[0] for s in new], lambda _: [peer([s])[0] for s in new], list)


ROWS = {"M1": training, "M2": tagging, "M3": one_at_a_time}
