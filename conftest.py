"""What the examples in docstrings can take for granted."""

import numpy as np
import pytest

import betahat


@pytest.fixture(autouse=True)
def _example_surroundings(request, monkeypatch):
    """Text is laid out for one width everywhere, and each docstring's example has an empty folder, `bh` and `np`."""
    monkeypatch.setenv("COLUMNS", "120")
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
        request.node.dtest.globs.update(bh=betahat, np=np)
