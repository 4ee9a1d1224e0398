import numpy as np
import polars as pl
import pytest

from truefit.model.streaming import sizes


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(sizes, "_PIECE", (10_000, 1_500_000))


@pytest.fixture(scope="session")
def shops():
    """A long table, with what only its last rows show, and three targets."""
    rng, rows = np.random.default_rng(0), 90_000
    x, z = rng.normal(size=(2, rows))
    town = rng.choice(["Bern", "Basel", "Chur", "bern"], rows, p=[0.5, 0.3, 0.15, 0.05])
    town[-40:] = "Sion"
    score = x + 0.5 * z + x * z / 2 + (town == "Basel") + 2 * (town == "Sion")
    size = np.where(score + rng.logistic(size=rows) > 0, "large", "small")
    return pl.DataFrame(
        {
            "x": x.round(5),
            "z": pl.Series(z.round(4)).scatter(rng.choice(rows, 900), None),
            "town": town,
            "noise": rng.normal(size=rows).round(2),
            "sales": (score + rng.normal(size=rows)).round(4),
            "size": size,
            "grade": np.where(np.arange(rows) >= rows - 3, "rare", size),
            "w": rng.integers(0, 4, rows),
            "owner": rng.integers(0, 3000, rows),
        }
    )


@pytest.fixture(scope="session")
def shops_csv(shops, tmp_path_factory):
    shops.write_csv(path := tmp_path_factory.mktemp("shops") / "shops.csv")
    return path
