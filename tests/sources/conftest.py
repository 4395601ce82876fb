import numpy as np
import pytest

import betahat as bh
from betahat.sources import grid, text_file, typed
from betahat.sources.base import Levels, collect
from betahat.sources.opening import open_source


@pytest.fixture
def write(tmp_path):
    def written(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written


@pytest.fixture
def values():
    """Columns as plain lists, with None for missing. Without names, all that the reader finds by itself."""

    def plain(column):
        if isinstance(column, Levels):
            return [column.labels[code] if code >= 0 else None for code in column.codes]
        return [None if np.isnan(value) else value for value in column.tolist()]

    def read(data, *names, factors=(), **options):
        source = open_source(bh.read(data, **options) if options else data, names, factors)
        found = {name: source.find(name) for name in names or source.names}
        batch = collect(source, list(found.values()))
        return {name: plain(batch.columns[own]) for name, own in found.items()}

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few thousand rows behave as one of many millions."""
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(grid, "PART_BYTES", 9000)
    monkeypatch.setattr(typed, "SLICE_CELLS", 600)
