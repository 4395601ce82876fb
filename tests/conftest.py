import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's data sets, which are not shipped."""
    folder = os.environ.get("BETAHAT_REFERENCE_DATA")
    if not folder:
        pytest.skip("BETAHAT_REFERENCE_DATA is not set")
    return Path(folder).resolve()
