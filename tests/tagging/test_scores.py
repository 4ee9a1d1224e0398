"""Phrase scores against seqeval."""

import numpy as np
import pytest
from seqeval import metrics

import truefit as tf


@pytest.mark.parametrize("letters", ["BI", "I", "IE", "BIES"])
@pytest.mark.parametrize("seed", range(5))
def test_any_sequences_valid_or_not_score_as_in_seqeval(letters, seed):
    random = np.random.default_rng(seed)
    names = ["O", *(f"{letter}-{kind}" for letter in letters for kind in ("PER", "A-B", "地名"))]
    tags = [random.choice(names, random.integers(0, 9)).tolist() for _ in range(60)]
    guess = [[t if random.random() < 0.8 else str(random.choice(names)) for t in s] for s in tags]
    scores = tf.tagging_scores(tags, guess)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(tags, guess))
    report = metrics.classification_report(tags, guess, output_dict=True)
    assert len(scores["kinds"]) == 3
    for kind, rates in [("micro avg", scores), *scores["kinds"].items()]:
        ours = [rates[key] for key in ("precision", "recall", "f1", "phrases")]
        assert ours == pytest.approx(list(report[kind].values()))


def test_words_of_a_segmentation_are_phrases():
    scores = tf.tagging_scores(["BMESBE"], ["BESSBE"])
    assert (scores["precision"], scores["recall"]) == (2 / 4, 2 / 3)


def test_tags_that_mark_no_phrases_get_accuracy_alone():
    scores = tf.tagging_scores([["NN", "VB"], ["IN"]], [["NN", "NN"], ["IN"]])
    assert scores == {"sentences": 2, "tokens": 3, "accuracy": 2 / 3}
