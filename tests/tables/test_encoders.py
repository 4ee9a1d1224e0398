"""The public transformers, against scikit-learn's where it has the same thing."""

import pickle
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import truefit
from truefit import InputError, NgramEncoder, TableEncoder, TextEmbedder

TEXTS = [
    "the cat sat on the mat",
    "a cat and a kitten purr",
    "the kitten sat",
    "shares fell as the bank cut rates",
    "the bank raised rates",
    "shares and rates rose",
]
TABLE = pd.DataFrame({"id": range(6), "size": [1, 2, None, 4, 5, 9], "hue": [*"rrgb", None, "r"]})


def test_numbers_are_filled_and_flagged_and_categories_are_one_hot():
    encoder = TableEncoder(sparse_output=False).set_output(transform="pandas").fit(TABLE)
    new = encoder.transform(pd.DataFrame({"hue": ["G", "violet", None], "size": [None, 7, 1]}))
    assert encoder.left_out_ == {"id": "identifier"}
    assert new.to_dict("list") == {
        "size is missing": [1, 0, 0],
        "size": [4, 7, 1],
        "hue = r": [0, 0, 0],
        "hue = b": [0, 0, 0],
        "hue = g": [1, 0, 0],
        "hue = (missing)": [0, 0, 1],
    }


def test_rare_and_unseen_levels_share_a_feature():
    encoder = TableEncoder().fit(
        {"c": [f"v{n}" for n in range(12)] * 3 + ["once", "twice", "twice"]}
    )
    other = list(encoder.get_feature_names_out()).index("c = (other)")
    assert encoder.transform({"c": ["once", "twice", "new"]}).indices.tolist() == [other] * 3


def test_dates_give_a_trend_and_the_cycles_that_they_cover():
    def features(**span):
        encoder = TableEncoder().fit(pd.DataFrame({"t": pd.date_range("2024-01-01", **span)}))
        row = encoder.transform({"t": ["2031-03-05 14:30"]}).toarray()[0]
        return {name: v for name, v in zip(encoder.get_feature_names_out(), row, strict=True) if v}

    assert set(features(periods=30)) == {"t trend", "t weekday = Wed"}
    hourly = features(periods=24 * 400, freq="h")
    assert {"t month = Mar", "t hour = 14", "t yearly sine"} < set(hourly)
    assert hourly["t daily cosine"] == pytest.approx(np.cos(2 * np.pi * 14.5 / 24))


def test_a_spline_basis_sums_to_one_and_is_level_beyond_the_data():
    x = np.random.default_rng(0).lognormal(size=(200, 1))
    basis = TableEncoder(splines=5).fit(x).transform([[-9], [x.min()], [1.3], [x.max()], [1e9]])
    basis = basis.toarray()[:, 1:]
    np.testing.assert_allclose(basis.sum(axis=1), 1)
    np.testing.assert_array_equal(basis[[0, 4]], basis[[1, 3]])


@pytest.mark.parametrize("grams", [(1, 1), (1, 2), (2, 3)])
def test_word_features_equal_scikit_learns(grams):
    theirs = TfidfVectorizer(ngram_range=grams, sublinear_tf=True, token_pattern=r"\w+").fit(TEXTS)
    ours = NgramEncoder(ngram_range=grams).fit(TEXTS)
    new = ["The cat THE cat", "", "dog", *TEXTS]
    order = np.argsort(ours.get_feature_names_out())
    assert ours.get_feature_names_out()[order].tolist() == theirs.get_feature_names_out().tolist()
    np.testing.assert_allclose(
        ours.transform(new).toarray()[:, order], theirs.transform(new).toarray()
    )


def test_character_features_equal_scikit_learns():
    padded = [f" {text} " for text in TEXTS]
    theirs = TfidfVectorizer(analyzer="char", ngram_range=(2, 4), sublinear_tf=True).fit_transform(
        padded
    )
    ours = NgramEncoder("char", (2, 4)).fit_transform(TEXTS)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray())


def test_a_crowded_vocabulary_loses_its_rarest_words():
    twice = " ".join(
        f"w{n:x}".translate(str.maketrans("0123456789", "ghijklmnop")) for n in range(21_000)
    )
    encoder = NgramEncoder(ngram_range=(1, 1)).fit([twice] * 2 + ["common"] * 3)
    assert encoder.get_feature_names_out().tolist() == ["common"]


def test_chinese_needs_no_segmenter():
    names = NgramEncoder().fit(["很好吃，送餐快", "不好吃 too slow"]).get_feature_names_out()
    assert {"好吃", "不好", "快", "too slow"} < set(names)


def test_hashed_features_are_readable_and_use_a_stable_hash():
    encoder = NgramEncoder(ngram_range=(1, 1), n_features=1024).fit(TEXTS)
    (bucket,) = encoder.transform(["cat"]).indices
    assert encoder.get_feature_names_out()[bucket] == f"cat #{bucket}"
    assert encoder.transform(["unseen"]).nnz == 1
    assert bucket == zlib.crc32(b"cat") % 1024


def test_learned_vectors_put_like_with_like():
    embedder = TextEmbedder(2).fit(TEXTS)
    np.testing.assert_allclose(np.linalg.norm(embedder.transform(TEXTS), axis=1), 1)
    assert {text for text, _ in embedder.most_similar("kitten", TEXTS, 3)} == set(TEXTS[:3])
    assert {word for word, _ in embedder.most_similar("bank", top=3)} < set(
        " ".join(TEXTS[3:]).split()
    )
    assert TextEmbedder(50).fit_transform(TEXTS).shape == (6, 50)


def test_a_pretrained_encoder_knows_words_that_the_texts_lack(tmp_path):
    embedder = TextEmbedder(encoder="pretrained").fit(TEXTS)
    vectors = embedder.transform(TEXTS)
    assert vectors.shape == (6, 384)
    np.testing.assert_allclose(embedder.transform(TEXTS[2:3]), vectors[2:3], atol=1e-5)
    assert {text for text, _ in embedder.most_similar("monetary policy", TEXTS, 3)} == set(
        TEXTS[3:]
    )
    truefit.save(TextEmbedder(4, "pretrained").fit(TEXTS), tmp_path / "m")
    assert truefit.load(tmp_path / "m").most_similar("feline", TEXTS, 1)[0][0] in TEXTS[:3]
    with pytest.raises(InputError, match="Cannot load the text encoder"):
        TextEmbedder(encoder=str(tmp_path)).fit(TEXTS)


@pytest.mark.parametrize(
    ("encoder", "X", "grid"),
    [
        (TableEncoder(), TABLE.assign(note=TEXTS), {"splines": [0, 2]}),
        (NgramEncoder(), TEXTS, {"analyzer": ["word", "char"]}),
        (TextEmbedder(), pd.DataFrame({"note": TEXTS}), {"n_components": [2, 3]}),
    ],
)
def test_encoders_work_in_scikit_learn_and_survive_saving(encoder, X, grid, tmp_path):
    grid = {f"{type(encoder).__name__.lower()}__{name}": values for name, values in grid.items()}
    search = GridSearchCV(make_pipeline(clone(encoder), Ridge()), grid, cv=2, error_score="raise")
    fitted = search.fit(X, np.arange(6)).best_estimator_[0]
    truefit.save(fitted, tmp_path / "m")
    for copy in (truefit.load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        assert copy.get_params() == fitted.get_params()
        assert abs(copy.transform(X) - fitted.transform(X)).max() == 0
        assert len(copy.get_feature_names_out()) == fitted.transform(X).shape[1]


def test_a_long_table_is_encoded_as_its_rows_are_alone():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=20_000), "k": rng.choice([*"abc"], 20_000)})
    encoder = TableEncoder(splines=4, sparse_output=False).fit(table)
    np.testing.assert_array_equal(encoder.transform(table)[::97], encoder.transform(table[::97]))
