"""The data sets that ship with the package."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

from betahat.errors import DataError, suggestion
from betahat.forking import require_polars
from betahat.sources.base import Source
from betahat.sources.frames import open_frame

if TYPE_CHECKING:
    import polars as pl

EXAMPLES = ("houses", "penguins", "sunspots")


def example_frame(name: str) -> pl.DataFrame:
    """The example of this name, read afresh."""
    if not isinstance(name, str) or name not in EXAMPLES:
        raise DataError(f"There is no example {name!r:.60}. {suggestion(str(name), EXAMPLES, 'examples')}")
    require_polars()
    import polars as pl

    return pl.read_csv(files("betahat").joinpath("data", f"{name}.csv").read_bytes(), infer_schema_length=None)


def example_source(name: str) -> Source:
    """What `example:name` stands for."""
    source = open_frame(example_frame(name), f"example:{name}")
    assert source is not None
    return source
