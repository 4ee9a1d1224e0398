"""Unicode's part in reading labels and text, as tables, for targets that know little of it.

A table has only the characters that can matter to the model's own levels or vocabulary.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice, product

import numpy as np
import polars as pl

from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import UNSPACED, Ngrams, fold_text
from truefit.tables.values.cells import NO_LABEL
from truefit.tables.values.labels import Lookup


def _spellings(fold: Callable[[str], str], characters: Iterable[str]) -> dict[str, str]:
    return {old: new for old in characters if (new := fold(old)) != old}


@cache
def _characters() -> pl.Series:
    codes = np.r_[1:0xD800, 0xE000:0x32400, 0xE0000:0xE01F0]  # the others are unassigned or private
    return pl.Series([codes.astype("<u4").tobytes().decode("utf-32-le")]).str.split("").explode()


def _matching(pattern: str) -> list[str]:
    return _characters().filter(_characters().str.contains(pattern)).to_list()


@cache
def ranges(pattern: str) -> str:
    """What goes between the brackets of a class of the characters that match `pattern`."""
    codes = np.array([ord(character) for character in _matching(pattern)])
    runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    return "".join(chr(run[0]) + (f"-{chr(run[-1])}" if len(run) > 1 else "") for run in runs)


def _alphabet(text: str) -> set[str]:
    """Its characters, and their letters and accents apart."""
    return set(text) | set(unicodedata.normalize("NFD", "".join(set(text))))


def word_class() -> str:
    return ranges(rf"[\w--[{UNSPACED}]]")


def _fold_label(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return " " if folded.isspace() else folded


@cache
def _label_folds() -> dict[str, str]:
    """Other cases and widths, blanks and ligatures, but no ornamental forms of letters."""
    plain = ("<wide", "<narrow", "<noBreak", "<compat")
    tags = {c: unicodedata.decomposition(c) for c in _characters()[:0x10000].to_list()}
    usual = (c for c, tag in tags.items() if c <= "ÿ" or tag[:1] != "<" or tag.startswith(plain))
    return _spellings(_fold_label, usual)


class Labels:
    """How a cell without its padding finds its feature."""

    def __init__(self, term: Levels, missing: Sequence[str]) -> None:
        self.absent = sorted({mark.lower() for mark in (*NO_LABEL, *missing)})
        self.if_absent = term.width - term.missing
        self.if_unknown = len(term.levels) if term.other else term.width
        lookup = Lookup(term.levels)
        self.exact = {
            unicodedata.normalize(form, level): position
            for form in ("NFD", "NFC")
            for level, position in lookup.exact.items()
            if level.lower() not in self.absent
        }
        # With one final full stop, which is easier to add to a cell than to take from it.
        self.loose = {key + ".": position for key, position in lookup.loose.items()}
        self.numbered = any(key.lstrip("-").isdigit() for key in lookup.loose)
        keys = "\n".join(self.loose) + ("0+-," if self.numbered else "")
        alphabet = _alphabet(keys)
        own = _spellings(_fold_label, sorted(set("".join(term.levels))))
        self.folds = own | {
            old: new
            for old, new in _label_folds().items()
            if new in alphabet or (alphabet.issuperset(new) and new in keys)
        }
        self.compositions = _compositions(alphabet | set(self.folds))


def text_folds(term: Ngrams) -> tuple[dict[str, str], dict[str, str]]:
    """What each character becomes in a text, and what becomes a character."""
    alphabet = _alphabet("".join(term.vocabulary) + "0123456789 ")
    old = _characters()
    new = old.to_frame().select(fold_text(pl.first()).str.replace_all(r"\s", " ")).to_series()
    old, new = old.filter(old != new), new.filter(old != new)
    word = rf"^[\w--[{UNSPACED}]]+$"
    # A character that stays unknown matters only if it splits the text in another way.
    splits = (old.str.contains(word) != new.str.contains(word)) | (new.str.len_chars() > 1)
    folds = {
        before: after
        for before, after, split in zip(old, new, splits, strict=True)
        if split or after in alphabet
    }
    if alphabet & {"σ", "ς"} and term.splitter.unit == "word":
        del folds["Σ"]  # its small form depends on its place in the word
    return folds, _compositions(alphabet | set(folds))


@cache
def _decomposed() -> dict[str, str]:
    apart = _spellings(lambda c: unicodedata.normalize("NFD", c), _characters()[:0x10000].to_list())
    return {c: parts for c, parts in apart.items() if unicodedata.normalize("NFC", parts) == c}


def _compositions(alphabet: set[str]) -> dict[str, str]:
    """Letters with separate accents, longest first, and each as one character."""
    found = {parts: c for c, parts in _decomposed().items() if c in alphabet}
    return dict(sorted(found.items(), key=lambda pair: -len(pair[0])))


def vocabulary(term: Ngrams) -> dict[str, int]:
    """Each n-gram's feature, also as it reads where a text's Σ has been left as it is."""
    features = {gram: feature for feature, gram in enumerate(term.vocabulary)}
    for gram, feature in list(features.items()):
        pieces = re.split("([σς])", gram)
        places = [("Σ", piece) if at % 2 else (piece,) for at, piece in enumerate(pieces)]
        for spelling in map("".join, islice(product(*places), 64)) if len(pieces) > 1 else ():
            if spelling.lower() == gram:
                features[spelling] = feature
    return features
