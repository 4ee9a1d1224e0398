"""Text as a distributed representation: dense vectors, learned or pretrained."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from truefit import progress
from truefit.errors import InputError
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.ngrams import Ngrams

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 256
_BATCH = 32


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _main_axes(matrix: np.ndarray, size: int) -> np.ndarray:
    """The leading right singular vectors, as columns; zeros once the matrix has no more."""
    from sklearn.utils.extmath import randomized_svd

    if not 0 < size <= 4096:
        raise InputError(f"The size of text vectors must be from 1 to 4,096, not {size}.")
    axes = np.zeros((matrix.shape[1], size), np.float32)
    if rank := min(size, *matrix.shape):
        axes[:, :rank] = randomized_svd(matrix.astype(np.float32), rank, random_state=0)[2].T
    return axes


@dataclass(frozen=True, eq=False)
class Topics(Term):
    """Latent semantic analysis: tf-idf projected by truncated SVD, then scaled to length 1."""

    ngrams: Ngrams
    axes: np.ndarray

    storage = "dense"

    @classmethod
    def learn(cls, ngrams: Ngrams, rows: Rows, size: int) -> "Topics":
        return cls(ngrams, _main_axes(ngrams.encode(rows), size))

    @property
    def source(self) -> Input:  # type: ignore[override]
        return self.ngrams.source

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def names(self) -> list[str]:
        leading = np.argsort(-np.abs(self.axes), axis=0)[:3].T
        return [
            f"{self.source} topic {number} ({', '.join(map(self.ngrams.readable, grams))})".lstrip()
            for number, grams in enumerate(leading, 1)
        ]

    def encode(self, rows: Rows) -> np.ndarray:
        return unit_rows(self.ngrams.encode(rows) @ self.axes)


@dataclass(frozen=True, eq=False)
class Sentences(Term):
    """Vectors from a pretrained sentence encoder, which is named here and not stored."""

    source: Input
    encoder: str  # a repository on huggingface.co, or a folder
    digest: str  # of its network, so that another version is noticed
    size: int
    axes: np.ndarray | None = None  # to a smaller size than the encoder's own

    storage = "dense"

    @classmethod
    def learn(cls, source: Input, rows: Rows, encoder: str, size: int | None) -> "Sentences":
        vectors, digest = _embed(source, rows, encoder), _load(encoder).digest
        if size in (None, vectors.shape[1]):
            return cls(source, encoder, digest, vectors.shape[1])
        if size > vectors.shape[1]:
            raise InputError(f"{encoder} gives vectors of size {vectors.shape[1]}, not {size}.")
        return cls(source, encoder, digest, size, _main_axes(vectors, size))

    @property
    def width(self) -> int:
        return self.size

    def names(self) -> list[str]:
        return [f"{self.source} dimension {j}".lstrip() for j in range(1, self.size + 1)]

    def encode(self, rows: Rows) -> np.ndarray:
        if _load(self.encoder).digest != self.digest:
            raise InputError(f"{self.encoder} has changed since the model was fitted. Fit again.")
        vectors = _embed(self.source, rows, self.encoder)
        return vectors if self.axes is None else unit_rows(vectors @ self.axes)


def _embed(source: Input, rows: Rows, encoder: str) -> np.ndarray:
    return rows.shared((source, encoder), lambda all_: _load(encoder).embed(all_[source].to_list()))


class _Network:
    """A transformer in ONNX form, whose token vectors are averaged."""

    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
            from huggingface_hub import hf_hub_download
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError:
            raise InputError('Pretrained text needs an extra: pip install ".[embed]"') from None
        try:
            vocabulary, network = (
                Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file))
                for file in ("tokenizer.json", "onnx/model.onnx")
            )
            graph = network.read_bytes()
            tokenizer = Tokenizer.from_file(str(vocabulary))
            tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MOST_TOKENS), Padding()
            self.tokenizer = tokenizer.compile()
            self.session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        except Exception as error:  # the three libraries share no narrower class
            raise InputError(
                f"Cannot load the text encoder {name!r}, which must hold tokenizer.json and "
                f"onnx/model.onnx: {error}"
            ) from None
        self.digest = hashlib.sha256(graph).hexdigest()

    def embed(self, texts: list[str]) -> np.ndarray:
        distinct = sorted(dict.fromkeys(texts) or [""], key=len)  # like lengths need little padding
        batches = []
        for start in range(0, len(distinct), _BATCH):
            progress.report(f"Embedding text {start:,} of {len(distinct):,}")
            tokens = self.tokenizer.encode_batch(distinct[start : start + _BATCH])
            ids = np.array([t.ids for t in tokens], np.int64)
            mask = np.array([t.attention_mask for t in tokens], np.int64)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            states = self.session.run(
                None, {i.name: feed[i.name] for i in self.session.get_inputs()}
            )
            batches.append(np.einsum("rtd,rt->rd", states[0], mask))
        position = {text: row for row, text in enumerate(distinct)}
        return unit_rows(np.vstack(batches))[[position[text] for text in texts]]


_load = lru_cache(maxsize=2)(_Network)
