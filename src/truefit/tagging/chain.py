"""A trained tagger as plain data, and decoding with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from truefit import threads
from truefit.arrays import Array
from truefit.errors import InputError
from truefit.kernels import sequences, tag_weights
from truefit.kernels.tag_weights import TagWeights
from truefit.tagging.features import Dicts, Templates, Vocabulary
from truefit.tagging.sentences import DICTS, Sentences

BLOCK_TOKENS = 4096  # a block's keys stay in cache


def feature_maker(templates: list[str], columns: int) -> Templates | Dicts:
    return Dicts() if columns == DICTS else Templates(templates, columns)


@dataclass(frozen=True, eq=False)
class Chain:
    """`weights` has a row for each of `keys` and a column for each state, whose tag is in `tags`.

    `moves[i, j]` scores state j after state i. Its last row and column are a sentence's edge.
    """

    templates: list[str]
    columns: int
    keys: np.ndarray
    weights: sp.csr_array
    moves: np.ndarray
    tags: list[Any]

    def __post_init__(self) -> None:
        # Kernels check no index, and these may come from a file.
        states = len(self.tags)
        shapes = self.keys.ndim, self.weights.shape, self.moves.shape
        if (
            not states
            or self.columns < 0
            or shapes != (1, (len(self.keys), states), (states + 1,) * 2)
        ):
            raise InputError("the tagger's parts do not match in size")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def decode(self, sentences: Sentences) -> Array:
        """The best allowed state for each token."""
        items, bounds, _ = sentences
        if len(items) <= BLOCK_TOKENS:
            return self._decode_block(sentences) if items else np.empty(0, np.intp)
        cuts = np.searchsorted(bounds, np.arange(0, len(items), BLOCK_TOKENS))
        cuts = np.union1d(cuts, np.searchsorted(bounds, len(items)))

        def block(at: int) -> Array:
            part = bounds[cuts[at] : cuts[at + 1] + 1]
            tokens = items[part[0] : part[-1]]
            return self._decode_block(Sentences(tokens, part - part[0], int(cuts[at])))

        self._tables  # noqa: B018  (built once, before the threads ask)
        return np.concatenate(threads.parallel(block, range(len(cuts) - 1)))

    def _decode_block(self, sentences: Sentences) -> Array:
        features, vocabulary, weights, moves = self._tables
        rows = features.find(sentences, vocabulary)
        return sequences.decode(rows, sentences.bounds, weights, moves, len(self.tags))

    @cached_property
    def _tables(self) -> tuple[Templates | Dicts, Vocabulary, TagWeights, Array]:
        size, matrix = len(self.moves), self.weights
        weights = TagWeights.empty(len(self.keys) + 1, size).with_room(matrix.nnz)
        features = np.repeat(np.arange(len(self.keys), dtype=np.int32), np.diff(matrix.indptr))
        states, amounts = matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
        tag_weights.change(weights, features, states, amounts, 0)
        moves = np.pad(self.moves.astype(np.float32), (0, weights.rows.shape[1] - size))
        vocabulary = Vocabulary.of(self.keys.astype(np.uint64))
        return feature_maker(self.templates, self.columns), vocabulary, weights, moves
