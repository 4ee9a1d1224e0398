"""Token accuracy, and precision, recall and F1 of whole phrases, as conlleval counts them."""

from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.tagging.schemes import Phrases, phrase_kind, recognise
from truefit.tagging.sentences import Sentences


def tagging_scores(tags: Any, predicted: Any, *, phrases: bool | None = None) -> dict[str, Any]:
    """`sentences`, `tokens` and `accuracy`, for a list of tags for each sentence.

    Where the tags mark `phrases` (by default, judged from the tags) there are also `precision`,
    `recall`, `f1` and `phrases`, the true count, and under `kinds` the same four for each kind.
    A phrase is right if its kind and both its ends are.
    """
    truth, guess = Sentences.of(tags, "tags"), Sentences.of(predicted, "predicted")
    truth.require_shape_of(guess, ("tags", "predicted tags"))
    if not truth.items:
        raise InputError("There are no tokens to score.")
    (names, right), (guessed_names, guessed) = truth.labels(), guess.labels()
    place = {name: at for at, name in enumerate(dict.fromkeys(names + guessed_names))}
    names, guessed = list(place), np.array([place[name] for name in guessed_names])[guessed]
    scores = {
        "sentences": len(truth.bounds) - 1,
        "tokens": len(right),
        "accuracy": float(np.mean(right == guessed)),
    }
    if phrases is None:
        phrases = any(map(phrase_kind, names)) or bool(recognise(names, right, truth.bounds))
    if not phrases:
        return scores
    kinds, kind_of = np.unique([phrase_kind(name) for name in names], return_inverse=True)
    true, found = (_spans(names, codes, truth.bounds, kind_of) for codes in (right, guessed))
    _, here, there = np.intersect1d(true[0], found[0], assume_unique=True, return_indices=True)
    hits = true[:, here][:, (true[:, here] == found[:, there]).all(axis=0)]
    counts = np.array([np.bincount(s[2], minlength=len(kinds)) for s in (hits, found, true)]).T
    by_kind = {
        str(kind): _rates(*row)
        for kind, row in zip(kinds, counts.tolist(), strict=True)
        if any(row)
    }
    return scores | _rates(*counts.sum(axis=0).tolist()) | {"kinds": by_kind}


def _spans(names: list[Any], codes: Array, bounds: Array, kind_of: Array) -> Array:
    """The first token, the last token and the kind of each phrase."""
    opens, closes, _ = Phrases.of(names, codes, bounds)
    return np.array([np.flatnonzero(opens), np.flatnonzero(closes), kind_of[codes[opens]]])


def _rates(hits: int, found: int, true: int) -> dict[str, Any]:
    return {
        "precision": hits / max(found, 1),
        "recall": hits / max(true, 1),
        "f1": 2 * hits / max(found + true, 1),
        "phrases": true,
    }
