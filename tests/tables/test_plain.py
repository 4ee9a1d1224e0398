"""The short cut for rows in memory gives what the usual reading gives."""

import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truefit
from truefit.tables.plain import PlainReader

CELLS = {
    "x": [1.5, -2, True, None, np.nan, np.float32(3), "2,5", "NA", "soon", np.inf, 10**400],
    "town": ["Bern", " bern. ", "Ko\u0308ln", "7", 7, 7.0, "Rome", "n/a", "", None, np.nan, True],
    "member": [True, 0, "Yes", "no", " y ", "maybe", None, "是"],
    "day": [
        *("2023-05-06", "2023-05-06 17:30", "2022-12-31T23:59:59", "2023-02-30", "6 May 2023"),
        *(datetime.date(2024, 2, 29), datetime.datetime(2023, 1, 2, 3), None),
    ],
}


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    x, town = rng.normal(size=500), rng.choice(["Bern", "Köln", "7", None], 500)
    day, member = rng.uniform(19_000, 19_800, 500), rng.random(500) < 0.5
    y = x * (town == "Bern") + np.abs(x) + member + np.sin(day * 6.283) + rng.normal(0, 0.2, 500)
    x[::20] = np.nan
    moments = (day * 86_400_000).astype("M8[ms]")
    return truefit.fit({"x": x, "town": town, "member": member, "day": moments, "y": y}, "y")


def outcome(model, data, **reading):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return model.predict(data, **reading).round(8).tolist(), [
                str(w.message) for w in caught
            ]
        except truefit.InputError as error:
            return str(error)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.fixed_dictionaries({name: st.sampled_from(cells) for name, cells in CELLS.items()}))
def test_one_row_however_it_is_spelled(model, row):
    assert outcome(model, row) == outcome(model, row, header=True)  # an option rules it out


@pytest.mark.parametrize("build", [list, pd.DataFrame, pl.DataFrame])
def test_records_and_frames(model, build):
    rows = [
        {"x": x, "town": town, "member": "yes", "day": "2023-05-06", "extra": 1}
        for x in (0.5, None, -3.0)
        for town in ("Bern", "KÖLN", None, "Rome", "Oslo", "Riga", "Nice")
    ]
    data = build(rows)
    assert not PlainReader(model.columns).read(data, [])._others
    predictions, notes = outcome(model, data)
    assert (predictions, notes) == outcome(model, data, header=True)
    assert "never saw: 'Rome'" in notes[0]
