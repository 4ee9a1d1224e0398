import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "TRUEFIT_DATA" not in os.environ:
        pytest.skip("set TRUEFIT_DATA to the folder of public data sets")
    return Path(os.environ["TRUEFIT_DATA"])
