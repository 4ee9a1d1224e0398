"""The sequence tagger, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from truefit import progress, threads
from truefit.errors import InputError
from truefit.estimators.base import Estimator
from truefit.estimators.reading import inputs
from truefit.kernels.sequences import Lesson
from truefit.tagging import schemes
from truefit.tagging.chain import BLOCK_TOKENS, Chain, feature_maker
from truefit.tagging.features import default_templates
from truefit.tagging.scores import tagging_scores
from truefit.tagging.sentences import DICTS, Sentences, as_list
from truefit.tagging.training import train

MOST_TAGS = 2000  # decoding a token takes the square of this
MOST_COLUMNS = 100


class SequenceTagger(Estimator):
    """The averaged perceptron over sequences, with Viterbi decoding.

    A token is a string, a tuple of columns with the word first, or a dict of features.

    Parameters
    ----------
    templates : Features such as "lower[-1] suffix3[0]"; by default, `default_templates(columns)`.
    scheme : "BIO", "IOB1", "BIOES", "BMES" or "BILOU" allows only its valid sequences, and None
        allows any. "auto" recognises it from the tags.
    margin : The lead that the right tag must have, in updates of one token. 0 is the plain rule.
    max_iter : The passes over the sentences. A pass with no mistake is the last.
    shuffle, random_state : Whether each pass takes a new order, and its seed.

    Attributes
    ----------
    classes_ : The tags.
    scheme_ : The scheme that is enforced, or None.
    mistakes_ : For each pass, the tokens that were corrected.
    chain_ : The templates, weights and transitions.
    """

    # If fitted on a CoNLL file: its width, the columns of the tokens, and that of the tags.
    file_layout_: tuple[int, tuple[int, ...], int] | None = None

    def __init__(
        self,
        *,
        templates: Sequence[str] | None = None,
        scheme: str | None = "auto",
        margin: float = 1.0,
        max_iter: int = 8,
        shuffle: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def fit(self, sentences: Any, tags: Any) -> Self:
        """Both have a list for each sentence."""
        passes = inputs.read_count("max_iter", self.max_iter)
        margin = inputs.read_number("margin", self.margin, most=1e6)
        shuffle = inputs.read_choice("shuffle", self.shuffle, (True, False))
        tokens, labels = Sentences.of(sentences, "sentences"), Sentences.of(tags, "tags")
        tokens.require_shape_of(labels, ("tokens", "tags"))
        if not tokens.items:
            raise InputError("There are no tokens to learn from.")
        scheme, states, gold = self._read_tags(labels)
        columns = tokens.columns()
        templates = self._read_templates(columns)
        progress.report("Building features")
        with threads.managed(self.n_jobs):
            rows, keys, scales = feature_maker(templates, columns).learn(tokens)
        # One update moves a token's own score by the sum of the squares of its features.
        update = len(templates) or np.square(rows[-1], dtype=float).sum() / len(gold)
        lesson = Lesson(tokens.bounds, gold, float(margin * update))
        random = np.random.default_rng(self._seed()) if shuffle else None
        weights, moves, self.mistakes_ = train(rows, len(keys), states, lesson, passes, random)
        if scales is not None:
            weights.data /= np.repeat(scales, np.diff(weights.indptr))
        used = np.flatnonzero(np.diff(weights.indptr))
        self.chain_ = Chain(templates, columns, keys[used], weights[used], moves, states.tags)
        self.classes_ = np.array(sorted(set(states.tags)), object)
        self.scheme_, self.n_iter_ = scheme, len(self.mistakes_)
        self.__dict__.pop("file_layout_", None)
        self._characters = columns == 1 and all(len(cell) == 1 for cell in tokens.cells(1)[0])
        return self

    def predict(self, sentences: Any) -> list[list[Any]]:
        """The best valid tags for each sentence."""
        if "chain_" not in self.__dict__:
            raise NotFittedError("This SequenceTagger is not fitted yet. Call 'fit' first.")
        sentences = as_list(sentences, "sentences")
        if not self._characters and any(isinstance(sentence, str) for sentence in sentences):
            raise InputError(
                "Each sentence must be a list of tokens, not a string. For one sentence, pass "
                "[tokens]; to cut text into tokens, use text.split() or a tokeniser."
            )
        tokens = Sentences.of(sentences, "sentences")
        if len(tokens.items) <= BLOCK_TOKENS:
            path = self.chain_.decode(tokens)
        else:
            with threads.managed(self.n_jobs):
                path = self.chain_.decode(tokens)
        return tokens.nest(list(map(self.chain_.tags.__getitem__, path.tolist())))

    def evaluate(self, sentences: Any, tags: Any) -> dict[str, Any]:
        """The `tagging_scores` of the predictions."""
        predicted = self.predict(sentences)
        return tagging_scores(tags, predicted, phrases=True if self.scheme_ else None)

    def score(self, sentences: Any, tags: Any) -> float:
        """Phrase F1 where the tags mark phrases, and otherwise token accuracy."""
        scores = self.evaluate(sentences, tags)
        return scores.get("f1", scores["accuracy"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags

    def _read_tags(self, labels: Sentences) -> tuple[str | None, schemes.States, np.ndarray]:
        scheme = inputs.read_choice("scheme", self.scheme, ("auto", None, *schemes.SCHEMES))
        names, codes = labels.labels()
        if len(names) > MOST_TAGS:
            raise InputError(
                f"There are {len(names):,} distinct tags, and the limit is {MOST_TAGS:,}. "
                "Were tokens given as tags?"
            )
        if scheme == "auto":
            scheme = schemes.recognise(names, codes, labels.bounds)
        elif scheme and (schemes.Parts.of(names).role == schemes.OUTSIDE).all():
            raise InputError(f"scheme is {scheme!r}, but no tag marks a phrase, as 'B-PER' does.")
        states, gold, mended = schemes.to_states(names, codes, labels.bounds, scheme)
        if len(mended):
            first = int(mended[0])
            warnings.warn(
                f"SequenceTagger: {len(mended):,} of the tags break the {scheme} scheme and were "
                f"mended. The first is {labels.items[first]!r} in {labels.where(first)}, read as "
                f"{states.tags[gold[first]]!r}.",
                stacklevel=3,
            )
        return scheme, states, gold

    def _read_templates(self, columns: int) -> list[str]:
        if self.templates is None:
            if columns > MOST_COLUMNS:
                raise InputError(
                    f"The tokens have {columns:,} columns, and the default templates take at most "
                    f"{MOST_COLUMNS}. Pass templates, or feature dicts."
                )
            return [] if columns == DICTS else default_templates(columns)
        if columns == DICTS:
            raise InputError("templates cannot apply to feature dicts, which are used as they are.")
        if not isinstance(self.templates, list | tuple) or not self.templates:
            raise InputError(f"templates must be a list of strings, not {self.templates!r:.60}.")
        return list(self.templates)
