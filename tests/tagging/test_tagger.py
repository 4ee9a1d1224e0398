"""The tagger against enumeration, a textbook perceptron and real text."""

import itertools
import pickle
import tracemalloc
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import truefit as tf

PEOPLE, PLACES = ["Ann", "Bo", "Cy", "Di"], ["Rome", "New", "York", "Oslo"]
OTHERS = ["saw", "in", "the", "left", ",", "12"]
SCHEMES = ["BIO", "IOB1", "BIOES", "BMES", "BILOU"]


def spell(scheme, kind, length, abuts):
    if scheme in ("BIO", "IOB1"):
        letters = ("B" if scheme == "BIO" or abuts else "I") + "I" * (length - 1)
    else:
        begin, inside, end, single = scheme.replace("O", "")
        letters = single if length == 1 else begin + inside * (length - 2) + end
    return [f"{letter}-{kind}" for letter in letters]


def corpus(seed=0, size=60, scheme="BIO", noise=0.0):
    """Sentences of names, places and other words."""
    random = np.random.default_rng(seed)
    sentences, tags = [], []
    for _ in range(size):
        words, labels, last = [], [], None
        for kind in random.choice(["PER", "LOC", "O"], random.integers(1, 5)).tolist():
            length = 1 if kind == "O" else int(random.integers(1, 4))
            pool = {"PER": PEOPLE, "LOC": PLACES, "O": OTHERS}[kind]
            pool = PEOPLE + PLACES + OTHERS if random.random() < noise else pool
            words += random.choice(pool, length).tolist()
            labels += ["O"] if kind == "O" else spell(scheme, kind, length, kind == last)
            last = kind
        sentences.append(words)
        tags.append(labels)
    return sentences, tags


def valid(scheme, tags):
    for before, after in itertools.pairwise(["O", *tags, "O"] if scheme else []):
        same = before[1:] == after[1:] != ""
        if scheme == "BIO":
            allowed = after[0] != "I" or same
        elif scheme == "IOB1":
            allowed = after[0] != "B" or same
        else:
            allowed = (same and after[0] in "IMEL") if before[0] in "BIM" else after[0] in "BSUO"
        if not allowed:
            return False
    return True


def textbook(sentences, tags, scheme, passes, margin=0.0):
    """The averaged perceptron over feature dicts: its weights, its mistakes and its decoder."""
    names = sorted({tag for sentence in tags for tag in sentence})

    def features(sentence, path):
        counts = Counter(itertools.pairwise(["edge", *path, "edge"]))
        for token, tag in zip(sentence, path, strict=True):
            for name, value in token.items():
                counts[name, tag] += value
        return counts

    def best(weights, sentence, gold=None):
        def score(path):
            lead = margin * sum(a != b for a, b in zip(path, gold or path, strict=True))
            return lead + sum(weights[key] * n for key, n in features(sentence, path).items())

        # Ties go to the earliest tag, from the last token backwards.
        paths = (path[::-1] for path in itertools.product(names, repeat=len(sentence)))
        return list(max((path for path in paths if valid(scheme, path)), key=score))

    weights, total, mistakes = Counter(), Counter(), []
    for _ in range(passes):
        mistakes.append(0)
        for sentence, gold in zip(sentences, tags, strict=True):
            path = best(weights, sentence, gold)
            mistakes[-1] += sum(a != b for a, b in zip(path, gold, strict=True))
            weights.update(features(sentence, gold))
            weights.subtract(features(sentence, path))
            total.update(weights)
    mean = Counter({key: value / (passes * len(tags)) for key, value in total.items()})
    return mean, mistakes, lambda sentence: best(mean, sentence)


@pytest.mark.parametrize("scheme", ["BIO", "BIOES", None])
@pytest.mark.parametrize("margin", [0, 1])
def test_training_is_the_textbook_averaged_perceptron(scheme, margin):
    words, tags = corpus(1, 150, scheme or "BIO", noise=0.3)
    short = [at for at in range(len(tags)) if len(tags[at]) <= 3]
    sentences = [[{word: 1, f"at {at}": 1} for at, word in enumerate(words[s])] for s in short]
    tags = [tags[at] for at in short]
    mean, mistakes, decode = textbook(sentences, tags, scheme, 2, margin=2 * margin)
    tagger = tf.SequenceTagger(scheme=scheme, margin=margin, max_iter=2, shuffle=False)
    tagger.fit(sentences, tags)
    assert tagger.mistakes_ == mistakes
    names = [*tagger.classes_, "edge"]
    moves = np.array([[mean[a, b] for b in names] for a in names])
    allowed = np.isfinite(tagger.chain_.moves)
    assert tagger.chain_.moves[allowed] == pytest.approx(moves[allowed], abs=1e-5)
    emissions = [value for (name, _), value in mean.items() if name not in names and value]
    assert np.sort(tagger.chain_.weights.data) == pytest.approx(np.sort(emissions), abs=1e-5)
    assert tagger.predict(sentences) == [decode(sentence) for sentence in sentences]


@pytest.mark.parametrize("scheme", [*SCHEMES, None])
@pytest.mark.parametrize("size", [60, 600])  # the larger splits BIO tags into two states
def test_decoding_gives_the_best_valid_sequence(scheme, size):
    sentences, tags = corpus(2, size, scheme or "BIO")
    tagger = tf.SequenceTagger(templates=["bias"], scheme=scheme and "auto").fit(sentences, tags)
    assert tagger.scheme_ == scheme
    chain, names = tagger.chain_, tagger.classes_.tolist()
    assert (len(chain.tags) > len(names)) == (scheme == "BIO" and size == 600)
    random = np.random.default_rng(0)
    for length in (1, 2, 3, 4, 4):
        moves = np.where(np.isfinite(chain.moves), random.normal(size=chain.moves.shape), -np.inf)
        weights = chain.weights.copy()
        weights.data = random.normal(size=weights.nnz)
        tagger.chain_ = replace(chain, moves=moves, weights=weights)
        emission, scores = weights.toarray()[0], {}
        for path in itertools.product(range(len(chain.tags)), repeat=length):
            score = emission[list(path)].sum() + moves[(-1, *path), (*path, -1)].sum()
            if score > -np.inf:
                assert scores.setdefault(tuple(chain.tags[s] for s in path), score) == score
        everything = itertools.product(names, repeat=length)
        assert set(scores) == {path for path in everything if valid(scheme, path)}
        found = tuple(tagger.predict([["x"] * length])[0])
        assert scores[found] == pytest.approx(max(scores.values()), abs=1e-5)


def test_a_person_then_a_place_gives_the_best_valid_sequence():
    sentences, tags = [["John", "Smith"], ["New", "York"]], [["B-PER", "I-PER"], ["B-LOC", "I-LOC"]]
    as_dicts = [[{word: 1} for word in sentence] for sentence in sentences]
    question = [{"John": 9}, {"York": 8}]
    tagger = tf.SequenceTagger(scheme=None, margin=30, shuffle=False, max_iter=3)
    assert tagger.fit(as_dicts, tags).predict([question]) == [["B-PER", "I-LOC"]]
    decode = textbook(as_dicts, tags, "BIO", 3, margin=30)[2]
    tagger.set_params(scheme="auto").fit(as_dicts, tags)
    assert tagger.predict([question]) == [decode(question)]
    tagger = tf.SequenceTagger().fit(sentences, tags)
    assert valid("BIO", tagger.predict([["John", "York"]])[0])
    assert tagger.predict([["John"], [], ["New"]]) == [["B-PER"], [], ["B-LOC"]]


@pytest.mark.parametrize("states", [15, 16, 17, 70])
def test_many_tags_and_a_long_sentence_against_plain_dynamic_programming(states):
    random = np.random.default_rng(states)
    words = random.integers(0, 5, (40, 50))
    tags = (words * 7 + random.integers(0, states, words.shape)) % states
    tagger = tf.SequenceTagger(templates=["text[0]"], max_iter=2).fit(words, tags)
    moves, text = tagger.chain_.moves.astype(float), random.integers(0, 5, 3000)
    emissions = tagger.chain_.weights.toarray()[
        pd.Index(pd.unique(words.ravel())).get_indexer(text)
    ]
    best = moves[-1, :-1] + emissions[0]
    for emission in emissions[1:]:
        best = (best[:, None] + moves[:-1, :-1]).max(axis=0) + emission
    found = tagger.predict([text])[0]
    total = moves[(-1, *found), (*found, -1)].sum() + emissions[np.arange(3000), found].sum()
    assert total == pytest.approx((best + moves[:-1, -1]).max(), abs=1e-2)


def by_hand(sentence, at):
    def cell(offset, column=0):
        return sentence[at + offset][column] if 0 <= at + offset < len(sentence) else "\1"

    def kind(c):
        tests = {"X": c.isupper(), "x": c.islower(), "d": c.isdigit(), "o": c.isalpha(), c: True}
        return next(name for name, passed in tests.items() if passed)

    return {
        "bias": "",
        "text[0]": cell(0),
        "lower[-1] text[1,1]": f"{cell(-1).lower()}|{cell(1, 1)}",
        "prefix2[0]": cell(0).lower()[:2],
        "suffix3[2]": cell(2).lower()[-3:],
        "shape[0]": "".join(name for name, _ in itertools.groupby(map(kind, cell(0)))),
    }


def test_templates_equal_feature_dicts_built_by_hand():
    random = np.random.default_rng(3)
    words, tags = corpus(3, 200, noise=0.3)
    endings = ["", "", "ÉCALE", "écale", "Жук", "北京", "😀", "-7b"]
    words = [[w.replace("o", "u") + random.choice(endings) for w in s] for s in words]
    sentences = [[(w, str(len(w))) for w in s] for s in words]
    dicts = [[by_hand(s, at) for at in range(len(s))] for s in sentences]
    templated = tf.SequenceTagger(templates=list(dicts[0][0])).fit(sentences[:150], tags[:150])
    given = tf.SequenceTagger().fit(dicts[:150], tags[:150])
    assert templated.mistakes_ == given.mistakes_
    weights = [np.sort(tagger.chain_.weights.data) for tagger in (templated, given)]
    assert weights[0] == pytest.approx(weights[1])
    assert templated.predict(sentences[150:]) == given.predict(dicts[150:])


def test_feature_dicts_may_nest_and_their_units_do_not_matter():
    words, tags = corpus(4, noise=0.2)

    def tagged(token):
        sentences = [[token(word) for word in sentence] for sentence in words]
        return tf.SequenceTagger().fit(sentences[:40], tags[:40]).predict(sentences[40:])

    plain = tagged(lambda w: {"w:is": w, "upper": float(w.istitle()), "length": len(w)})
    assert plain == tagged(lambda w: {"w": {"is": [w]}, "upper": w.istitle(), "length": len(w)})
    assert plain == tagged(
        lambda w: {"w:is": w, "upper": np.bool_(w.istitle()), "length": len(w) * 2.0**40, "n": None}
    )


@pytest.mark.parametrize(
    "store",
    [
        lambda s: [[(word,) for word in sentence] for sentence in s],
        lambda s: (np.array(sentence) for sentence in s),
        lambda s: pd.Series(map(tuple, s), index=range(len(s), 0, -1)),
    ],
)
def test_storage_changes_nothing(store):
    sentences, tags = corpus(5, noise=0.3)
    plain = tf.SequenceTagger().fit(sentences, tags)
    other = tf.SequenceTagger().fit(store(sentences), [np.array(t) for t in tags])
    assert other.mistakes_ == plain.mistakes_
    assert other.predict(store(sentences)) == plain.predict(sentences)


def test_seed_fixes_the_model_whatever_the_threads():
    sentences, tags = corpus(6, 2000, noise=0.3)
    results = []
    for threads, seed in ((1, 0), (2, 0), (2, 1)):
        with threadpool_limits(threads):
            tagger = tf.SequenceTagger(random_state=seed).fit(sentences, tags)
            results.append((tagger.mistakes_, tagger.predict([*sentences, []])))
    assert results[0] == results[1] != results[2]
    assert results[2][1][:-1] == [tagger.predict([sentence])[0] for sentence in sentences]


def test_a_text_that_was_never_cut_into_sentences_is_learned():
    (sentences, tags), new = corpus(7, 1000), corpus(8)
    whole = tf.SequenceTagger().fit(*([[*itertools.chain(*part)]] for part in (sentences, tags)))
    assert whole.score(*new) > 0.9 * tf.SequenceTagger().fit(sentences, tags).score(*new)


def test_chinese_characters_as_tokens():
    random = np.random.default_rng(9)
    lexicon = ["我", "爱", "北京", "天安门", "上海", "大学生", "的", "今天", "天气", "很", "𠮷祥"]
    texts = [random.choice(lexicon, 6).tolist() for _ in range(200)]
    tags = [[t[0] for word in text for t in spell("BMES", "", len(word), False)] for text in texts]
    tagger = tf.SequenceTagger().fit(["".join(text) for text in texts], tags)
    assert tagger.scheme_ == "BMES"
    assert tagger.predict(["今天天安门很𠮷祥"]) == [list("BEBMESBE")]


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ("NN VB DT NN", None),
        ("S M L M", None),
        ("B I B S S I E E B", None),
        ("B I O B", "BIO"),
        ("b_per i_per o", "BIO"),
        ("B-A B-B O", "BIO"),
        ("I-A I-A O I-B", "IOB1"),
        ("I-A E-A I-A O E-B", None),
        ("B-A M-A E-A O S-B", "BMES"),
    ],
)
def test_schemes_are_recognised_from_the_tags(tags, scheme):
    tagger = tf.SequenceTagger().fit([range(len(tags.split()))], [tags.split()])
    assert tagger.scheme_ == scheme
    assert tagger.predict([range(len(tags.split()))]) == [tags.split()]


def test_a_lone_token_has_a_valid_tag_even_if_none_was_seen():
    assert tf.SequenceTagger().fit(["北京"], ["BE"]).predict(["北"]) == [["S"]]


def test_tags_that_break_the_scheme_are_mended_and_named():
    sentences, tags = corpus(10)
    with pytest.warns(UserWarning, match="1 of the tags.*'I-LOC' in sentence 60, token 1.*'B-LOC'"):
        tagger = tf.SequenceTagger().fit([*sentences, ["in", "Oslo"]], [*tags, ["O", "I-LOC"]])
    assert tagger.predict([["in", "Oslo"]]) == [["O", "B-LOC"]]


def test_whole_numbers_as_tags_come_back_as_numbers():
    tagger = tf.SequenceTagger().fit([["a", "b"], ["b"]], [np.array([7, 3]), [3]])
    assert tagger.predict([["a", "b"]]) == [[7, 3]]
    assert tagger.score([["a", "b"]], [[7, 7]]) == 0.5


@pytest.mark.parametrize(
    ("sentences", "tags", "options", "message"),
    [
        ([], [], {}, "no tokens"),
        ([["a"]], None, {}, "tags must hold a list for each sentence"),
        ([["a"], 3], [["x"], ["x"]], {}, "item 1 is 3"),
        ([["a"]], [["x"], ["x"]], {}, "1 lists of tokens, but 2 of tags"),
        ([["a"], ["a", "b"]], [["x"], ["x"]], {}, "Sentence 1 has 2 tokens, but 1 tags"),
        ([["a", None]], [["x", "y"]], {}, "sentence 0, token 1 is None"),
        ([["a", "b"]], [["x", np.nan]], {}, "sentence 0, token 1 has the tag nan"),
        ([[("a", "N"), ("b",)]], [["x", "y"]], {}, "2 columns, but sentence 0, token 1"),
        ([[{"a": 1}, "b"]], [["x", "y"]], {}, "feature dict, but sentence 0, token 1"),
        ([[{"a": 1}, {"a": np.nan}]], [["x", "y"]], {}, "sentence 0, token 1, 'a' is nan"),
        ([[{"a": 1}]], [["x"]], {"templates": ["bias"]}, "cannot apply to feature dicts"),
        ([["a"]], [["x"]], {"templates": ["word(0)"]}, r"cannot read 'word\(0\)'"),
        ([["a"]], [["x"]], {"templates": ["text[0,1]"]}, "reads column 1"),
        ([["a"]], [["x"]], {"templates": "bias"}, "must be a list"),
        ([["a"]], [["x"]], {"scheme": "BIO"}, "no tag marks a phrase"),
        ([["a"]], [["x"]], {"max_iter": 0}, "max_iter"),
        ([range(2001)], [range(2001)], {}, "2,001 distinct tags"),
    ],
)
def test_bad_input_is_named(sentences, tags, options, message):
    with pytest.raises(tf.InputError, match=message):
        tf.SequenceTagger(**options).fit(sentences, tags)


def test_bad_input_to_predict_is_named():
    with pytest.raises(NotFittedError):
        tf.SequenceTagger().predict([["a"]])
    tagger = tf.SequenceTagger().fit(*corpus())
    with pytest.raises(tf.InputError, match="list of tokens, not a string"):
        tagger.predict(["Ann", "left"])
    with pytest.raises(tf.InputError, match="a string, but sentence 9000, token 0"):
        tagger.predict([["a"]] * 9000 + [[("a", "N")]])


def test_saving_pickling_and_searching(tmp_path):
    sentences, tags = corpus(11, noise=0.2)
    search = GridSearchCV(tf.SequenceTagger(), {"templates": [["bias"], None]}, cv=3)
    tagger = search.fit(sentences, tags).best_estimator_
    assert tagger.templates is None
    expected = tagger.predict(sentences)
    tf.save(tagger, tmp_path / "m")
    copies = tf.load(tmp_path / "m"), pickle.loads(pickle.dumps(tagger))
    for copy in (*copies, clone(tagger).fit(sentences, tags)):
        assert copy.predict(sentences) == expected
    with pytest.raises(tf.InputError, match="do not match"):
        replace(tagger.chain_, tags=["O"])


def test_a_tagger_saved_by_the_first_release_still_tags():
    tagger = tf.load(Path(__file__).with_name("format-1.truefit"))
    expected = ["B-PER", "O", "B-LOC", "O", "B-PER"]
    assert tagger.predict([["Ann", "left", "Oslo", ",", "Bo"]]) == [expected]


def test_memory_follows_the_weights_that_are_used():
    """Weights and their averages for 400 tags by these 60,000 features would take 190 MB."""
    words = [[f"w{at}", f"v{at}"] for at in range(10_000)]
    tags = [[at % 200, 200 + at % 200] for at in range(10_000)]
    tagger = tf.SequenceTagger(templates=["text[0]", "text[1]", "text[-1]", "lower[0]"], max_iter=1)
    tagger.fit(words, tags).predict(words[:1])
    tracemalloc.start()
    tagger.fit(words, tags).predict(words[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_conll_2000_chunking(data):
    train, test = (tf.read_conll(data / "conll2000" / f"{part}.txt") for part in ("train", "test"))
    assert (len(train[0]), sum(map(len, train[0]))) == (8936, 211_727)
    assert tf.SequenceTagger().fit(*train).score(*test) >= 0.936
