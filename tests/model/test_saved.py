"""Files that earlier releases wrote still open, and give the answers that they gave then."""

import json
import re
import zipfile

import numpy as np
import pytest
from saved import FOLDER, answers, kinds

import truefit
from truefit.tables.terms.base import Term

KNOWN = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.filterwarnings("ignore::truefit.DataWarning")
@pytest.mark.parametrize("name", KNOWN)
def test_a_saved_model_gives_its_old_answers(name):
    found = answers(model := truefit.load(FOLDER / f"{name}.truefit"))
    for method, expected in KNOWN[name].items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-6, atol=1e-9)
        else:
            assert found[method] == expected
    if isinstance(model, truefit.TableModel):
        assert model.account.target in str(model.summary())
        assert "<html" in model.report()


def test_every_kind_has_a_file():
    assert kinds().keys() <= KNOWN.keys(), "run tests/saved.py, and commit what it adds"


def test_every_term_is_in_a_file():
    held = set()
    for name in KNOWN:
        with zipfile.ZipFile(FOLDER / f"{name}.truefit") as archive:
            held.update(re.findall(r'"type": "(\w+)"', archive.read("model.json").decode()))
    terms = {term.__name__ for term in Term.__subclasses__()}
    assert terms - held == {"Sentences"}  # that one needs a pretrained network
