"""The encoders of `truefit.fit`, as scikit-learn transformers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from truefit.errors import InputError
from truefit.tables.columns import read_columns
from truefit.tables.encoding import TextOptions, learn_terms
from truefit.tables.features import to_sparse
from truefit.tables.reading import read_table, to_series
from truefit.tables.table import Layout, ReadOptions, warn_of
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.ngrams import Ngrams, Splitter
from truefit.tables.terms.numeric import Slope, Spline, find_knots
from truefit.tables.terms.vectors import DEFAULT_ENCODER, Sentences, Topics, unit_rows
from truefit.tables.typist import Typist
from truefit.tables.values.cells import as_text

_TEXT = Input("")


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a raw table of numbers, categories, booleans, dates and text into features.

    Parameters
    ----------
    types : Overrides the guessed type of some columns, as in `{"zip": "category"}`.
    drop : Columns to leave out, besides identifiers and constants.
    text : How to represent text, as for `truefit.fit`.
    splines : If positive, each number also gets a linear spline basis with so many pieces.
    sparse_output : Whether `transform` returns a CSR matrix or an array.

    Attributes
    ----------
    columns_ : The columns used, with their types.
    left_out_ : For each other column, the reason.
    terms_ : The fitted encoders, in the order of the features.
    """

    def __init__(
        self,
        types: Mapping[str, str] | None = None,
        drop: Sequence[str] = (),
        text: str = "words",
        splines: int = 0,
        sparse_output: bool = True,
    ) -> None:
        self.types = types
        self.drop = drop
        self.text = text
        self.splines = splines
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        table = read_table(X)
        dropped = table.find_all(self.drop, "drop")
        names = [name for name in table.frame.columns if name not in dropped]
        typed = Typist(table, ReadOptions()).type_columns(names, self.types or {})
        rows = Rows(typed.values, table.frame.height)
        self.terms_: list[Term] = []
        for column in typed.columns:
            for term in learn_terms(column, rows, TextOptions(self.text)):
                self.terms_ += [term, *self._spline(term, rows)]
        self.columns_, self.left_out_ = typed.columns, typed.left_out
        self.layout_ = Layout(tuple(table.frame.columns), None, table.header, table.separator)
        self.n_features_in_ = table.frame.width
        if table.header:
            self.feature_names_in_ = np.array(table.frame.columns, dtype=object)
        warn_of(table.notes)
        return self

    def _spline(self, term: Term, rows: Rows) -> list[Term]:
        if self.splines < 1 or not isinstance(term, Slope):
            return []
        knots = find_knots(rows.numbers(term.source, term.fill), self.splines + 1)
        return [Spline(term.source, term.fill, knots, len(knots) - 1)] if len(knots) > 2 else []

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table = read_table(X, layout=self.layout_)
        rows = Rows(read_columns(self.columns_, table, ReadOptions()), table.frame.height)
        warn_of(table.notes)
        matrix = to_sparse(self.terms_, rows)
        return matrix if self.sparse_output else matrix.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([name for term in self.terms_ for name in term.names()], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class _TextTransformer(TransformerMixin, BaseEstimator):
    """Takes a sequence of texts, or a table with one column."""

    term_: Term

    def _learn(self, rows: Rows) -> Term:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(_texts(X))
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> Any:
        rows = _texts(X)
        return self._fit(rows).encode(rows)

    def _fit(self, rows: Rows) -> Term:
        if not (rows[_TEXT].str.strip_chars() != "").any():
            raise InputError("There is no text to learn from.")
        self.term_ = self._learn(rows)
        return self.term_

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.term_.encode(_texts(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.term_.names(), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class NgramEncoder(_TextTransformer):
    """Tf-idf of word or character n-grams. Chinese and Japanese need no segmenter.

    Parameters
    ----------
    analyzer : "word" or "char".
    ngram_range : The shortest and the longest n-gram.
    min_df : The fewest texts that an n-gram must be in; by default 2 (1 below 100 texts), or
        as many as keep the vocabulary within 20,000 or four times the number of texts.
    n_features : If given, n-grams are hashed into so many features.
    """

    def __init__(
        self,
        analyzer: str = "word",
        ngram_range: tuple[int, int] = (1, 2),
        min_df: int | None = None,
        n_features: int | None = None,
    ) -> None:
        self.analyzer = analyzer
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.n_features = n_features

    def _learn(self, rows: Rows) -> Term:
        splitter = Splitter(self.analyzer, *self.ngram_range)
        return Ngrams.learn(_TEXT, rows, splitter, self.n_features, self.min_df)


class TextEmbedder(_TextTransformer):
    """Dense vectors of length 1, such that similar texts have a large dot product.

    Parameters
    ----------
    n_components : The size of the vectors; by default 100, or a pretrained encoder's own.
    encoder : "svd" learns them from the texts. "pretrained" is all-MiniLM-L6-v2. Anything else
        names a folder, or a repository on huggingface.co, with a sentence encoder in ONNX form.
    """

    def __init__(self, n_components: int | None = None, encoder: str = "svd") -> None:
        self.n_components = n_components
        self.encoder = encoder

    def _learn(self, rows: Rows) -> Term:
        if self.encoder == "svd":
            size = 100 if self.n_components is None else self.n_components
            return Topics.learn(Ngrams.learn(_TEXT, rows, Splitter()), rows, size)
        encoder = DEFAULT_ENCODER if self.encoder == "pretrained" else self.encoder
        return Sentences.learn(_TEXT, rows, encoder, self.n_components)

    def most_similar(self, query: str, among: Any = None, top: int = 5) -> list[tuple[str, float]]:
        """The texts `among` that are nearest to `query`, with their cosines, nearest first.

        Without `among`, vectors learned by SVD look through the words of their vocabulary.
        """
        check_is_fitted(self)
        if among is not None:
            rows = _texts(among)
            texts, vectors = rows[_TEXT].to_list(), self.term_.encode(rows)
        elif isinstance(self.term_, Topics):
            words = self.term_.ngrams.vocabulary
            kept = [j for j, word in enumerate(words) if " " not in word and word != query.lower()]
            texts, vectors = [words[j] for j in kept], unit_rows(self.term_.axes[kept])
        else:
            raise InputError("A pretrained encoder needs the texts to look through: pass `among`.")
        cosines = vectors @ self.term_.encode(_texts([query]))[0]
        return [(texts[j], float(cosines[j])) for j in np.argsort(-cosines, kind="stable")[:top]]


def _texts(X: Any) -> Rows:
    if isinstance(X, str | bytes) or sparse.issparse(X):
        raise InputError("Expected a sequence of texts.")
    if len(getattr(X, "shape", ())) == 2:
        if X.shape[1] != 1:
            raise InputError(f"Expected one column of text, not {X.shape[1]}.")
        X = read_table(X).frame.to_series()
    texts: pl.Series = as_text(to_series(X)).fill_null("")
    return Rows({_TEXT.column: texts}, len(texts))
