import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which are too large or not free enough to bundle."""
    folder = os.environ.get("SHRINKPATH_DATA")
    if not folder:
        pytest.skip("SHRINKPATH_DATA does not name the folder of public data sets")
    return Path(folder)
