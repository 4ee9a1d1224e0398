"""The report: what it holds, that its figures are right, and that users' text stays text."""

import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import truefit
from truefit.model.insight.diagnostics import diagnose
from truefit.model.sample import Sample
from truefit.report.scales import Scale
from truefit.tables.terms.inputs import Rows

HOSTILE = "<script>alert(1)</script>\"'><img src=x>&amp;"
ALWAYS = ["Effects", "Tuning", "Data", "Certificate", "baseline", "converged"]
CLASSES = ["Confusion", "ROC curve", "Calibration"]
TUNED = ["Cross-validation curve", "Coefficient path"]
TAGS = (
    "html|head|meta|title|style|body|main|header|nav|a|section|footer|h[123]|p|span|strong|small|"
    "i|b|div|ul|li|d[ltd]|table|thead|tbody|t[rhd]|details|summary|figure|figcaption|code|"
    "svg|line|text|polyline|polygon|circle|path"
)


class Page(HTMLParser):
    """Checks, as it reads, that tags nest and that nothing runs or is fetched."""

    def __init__(self, html):
        super().__init__()
        self.open, self.texts = [], []
        self.feed(html)
        assert not self.open
        assert not re.search(r"url\(|@import|https?:|\bnan\b", html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        assert re.fullmatch(TAGS, tag)
        for name, value in attributes:
            assert name != "src"
            assert not name.startswith("on")
            assert name != "href" or value.startswith("#")
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts += [data] * ("style" not in self.open)


def homes(n=400, seed=0):
    rng = np.random.default_rng(seed)
    area, age, town = rng.uniform(30, 200, n), rng.uniform(0, 6, n), rng.choice(["北京", "Köln"], n)
    view = rng.choice(["sunny", "gloomy"], n)
    price = 0.02 * area + 2 * np.sin(age) * (1 + (town == "北京")) + (view == "sunny")
    blurb = [f"a {word} flat on floor {rng.integers(300)}" for word in view]
    noisy = price + rng.normal(0, 0.3, n)
    return pl.DataFrame({"area": area, "age": age, "town": town, "blurb": blurb, "price": noisy})


def banded(frame, count):
    rank = frame["price"].rank("ordinal").cast(pl.Int64) - 1
    return frame.with_columns(price="band " + (rank * count // len(frame)).cast(pl.String))


@pytest.fixture(scope="module")
def curved():
    return truefit.fit(homes(), "price")


def test_the_default_model_has_every_section_after_saving(curved, tmp_path):
    curved.save(tmp_path / "m")
    truefit.load(tmp_path / "m").report(tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text("utf-8")
    assert html == curved.report()
    text = Page(html).text
    for words in (*ALWAYS, *TUNED, "Residuals", "Interactions", "age × town", "北京", "sunny"):
        assert words in text


@pytest.mark.parametrize(
    ("classes", "options", "expected"),
    [
        (2, {"linear": True}, CLASSES + TUNED),
        (25, {"linear": True}, [*CLASSES, *TUNED, "By class", "(the rest)"]),
        (0, {"model": "lasso"}, [*TUNED, "Features in use"]),
        (0, {"model": "unpenalised"}, ["No penalty", "Residuals", "Coefficients", "std. error"]),
        (3, {"model": "linear-svm", "multiclass": "ovo"}, [*CLASSES, *TUNED, " v band"]),
        (2, {"model": "svm"}, [*CLASSES, TUNED[0], "no path", "Köln"]),
    ],
)
def test_each_kind_of_model(classes, options, expected):
    frame = homes(200).drop("blurb")
    model = truefit.fit(banded(frame, classes) if classes else frame, "price", **options)
    text = Page(model.report()).text
    assert [words for words in ALWAYS + expected if words not in text] == []


def test_a_curve_is_the_partial_dependence_in_the_columns_own_units(curved):
    trace = next(p for p in curved.figures.profiles if p.effect == "age")
    frame = homes()
    average = np.array([curved.predict(frame.with_columns(age=x)).mean() for x in trace.x[::10]])
    drawn = trace.y[0, ::10]
    np.testing.assert_allclose(drawn - drawn.mean(), average - average.mean(), atol=0.01)
    truth = 3 * np.sin(trace.x[::10])
    np.testing.assert_allclose(drawn - drawn.mean(), truth - truth.mean(), atol=0.5)


def test_the_path_passes_through_the_chosen_model():
    frame = homes().select("area", "age", "price")
    model = truefit.fit(frame, "price", model="lasso")
    tuning, weights = model.summary().tuning, dict(model.coefficients().iter_rows())
    assert len(tuning.path) == 2
    for line in tuning.path:
        expected = weights[line.feature] * frame[line.feature].std(ddof=0)
        assert line.values[tuning.grid.index(tuning.value)] == pytest.approx(expected, 1e-3)


def test_held_out_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    odds, weight = rng.normal(0, 2, 20_000).round(1), rng.uniform(0.5, 2, 20_000)
    y = (rng.logistic(size=20_000) < odds).astype(np.intp)
    found = diagnose(Sample(Rows({}, len(y)), y, 2, weight), odds[:, None], ["no", "yes"])
    confusion = metrics.confusion_matrix(y, odds > 0, sample_weight=weight)
    np.testing.assert_allclose(found.confusion, confusion)
    (curve,) = found.curves
    assert curve.area == pytest.approx(metrics.roc_auc_score(y, odds, sample_weight=weight))
    assert metrics.auc(curve.false, curve.true) == pytest.approx(curve.area, abs=1e-3)
    np.testing.assert_allclose(found.observed, found.promised, atol=0.04)
    errors = diagnose(
        Sample(Rows({}, len(y)), odds + 1 + rng.normal(size=len(y)), 0), odds[:, None], []
    )
    np.testing.assert_allclose(
        [errors.low, errors.high] - errors.mean,
        [[-1.28], [1.28]] * np.ones(len(errors.mean)),
        atol=0.2,
    )
    np.testing.assert_allclose(errors.mean, 1, atol=0.15)


def test_the_file_does_not_grow_with_the_rows_or_name_a_rare_value(tmp_path):
    sizes = []
    for n in (3000, 30_000):
        frame = homes(n).drop("blurb")
        frame[7, "town"] = "Secret Lane"
        street = (pl.int_range(n) % 12).cast(pl.String)
        frame = frame.with_columns(town=pl.col("town") + street)
        truefit.fit(frame, "price", linear=True).save(path := tmp_path / str(n))
        assert b"Secret" not in zipfile.ZipFile(path).read("model.json")
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.2 * sizes[0] < 100_000


def test_users_text_stays_text_everywhere():
    frame = banded(homes(), 3).with_columns(
        pl.col("town", "price") + HOSTILE[:25], pl.col("blurb") + " <b>\u202e", empty=None
    )
    frame = frame.rename(lambda name: f"{name} {HOSTILE}")
    model = truefit.fit(frame, f"price {HOSTILE}")
    result = truefit.compare(frame, f"price {HOSTILE}", models="linear", drop=[1, 2, 4])
    for html in (model.report(), *(x._repr_html_() for x in (model, model.summary(), result))):
        assert f"price {HOSTILE[:25]}" in Page(html).text
        assert "\u202e" not in html


def test_a_notebook_cell_styles_only_itself(curved):
    html = curved._repr_html_()
    assert "Coefficient path" in Page(html).text
    style = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", re.search("<style>(.*)</style>", html, re.S)[1])
    selectors = [s for rule in re.findall(r"([^{}]+)\{", style) for s in rule.split(",")]
    assert [s for s in selectors if not s.strip().startswith(".truefit")] == []


@pytest.mark.parametrize("name", [n for n in truefit.__all__ if n[0].isupper()])
def test_estimators_display_in_a_notebook(name):
    if hasattr(cls := getattr(truefit, name), "get_params"):
        assert name in cls()._repr_html_()


def test_an_older_file_and_a_tiny_table_say_what_they_lack():
    older = truefit.load(Path(__file__).parents[1] / "model" / "format-1.truefit")
    text = Page(older.report()).text
    assert [words for words in [*ALWAYS, "Fit it again"] if words not in text] == []
    tiny = truefit.fit({"x": [1.5, 2.5], "y": [1.25, 3.5]}, "y", task="regression")
    assert "too few rows" in Page(tiny.report()).text


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.floats(-1e15, 1e15), st.floats(-9, 2))
def test_ticks_say_what_they_mark(low, log_width):
    width = 10**log_width * max(abs(low), 1e-12)
    ticks = Scale(low, low + width).ticks()
    assert 1 <= len(set(ticks.values())) == len(ticks) <= 8
    for value, label in ticks.items():
        for suffix, power in {"k": "e3", "M": "e6", "G": "e9", "T": "e12"}.items():
            label = label.replace(suffix, power)
        assert float(label) == pytest.approx(value, abs=width / 100)
