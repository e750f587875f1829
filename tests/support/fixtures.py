import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real datasets."""
    folder = os.environ.get("TAGSTREAM_DATA")
    if not folder:
        pytest.skip("set TAGSTREAM_DATA to the folder of real datasets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def expected(data):
    """Counts and figures for each real dataset, from an independent implementation."""
    return json.loads((data / "expected.json").read_text())
