import numpy as np
import polars as pl
import pytest

import truefit


@pytest.fixture(scope="package")
def shop():
    """A table with every type of column, and targets that depend on all of them."""
    rng = np.random.default_rng(0)
    n = 900
    size, age = rng.normal(50, 10, n), rng.uniform(0, 6, n)
    town = rng.choice(["Bern", "Köln", "北京"], n)
    day = rng.integers(19000, 19800, n)
    mood = rng.choice(["lovely", "awful"], n)
    member = rng.random(n) < 0.5
    score = 0.1 * size + 2 * np.sin(age) + 2 * (town == "北京") * member + (mood == "lovely")
    score += np.sin(2 * np.pi * day / 365.25) + rng.normal(0, 0.3, n)
    return pl.DataFrame(
        {
            "id": np.arange(n),
            "size": pl.Series(size).set(pl.Series(rng.random(n) < 0.02), None),
            "age": age,
            "town": town,
            "day": pl.Series(day).cast(pl.Date),
            "review": [f"a {m} visit number {rng.integers(500)}" for m in mood],
            "member": member,
            "spend": score,
        }
    )


@pytest.fixture(scope="package")
def shop_model(shop):
    return truefit.fit(shop, "spend")
