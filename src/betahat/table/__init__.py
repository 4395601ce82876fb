"""The one table type, and the way every result shows itself."""

import importlib
from typing import TYPE_CHECKING, Any

from betahat.table.cells import number, p_value, printable, with_limits
from betahat.table.page import Block, Code, Facts, Page
from betahat.table.shown import Shown
from betahat.table.table import Table, notes_of, with_index
from betahat.table.text import to_text
from betahat.table.values import plain

if TYPE_CHECKING:
    from betahat.table.files import save_batches
    from betahat.table.html import STYLE, to_html

_ON_FIRST_USE = {"save_batches": "files", "STYLE": "html", "to_html": "html"}

__all__ = [
    "STYLE",
    "Block",
    "Code",
    "Facts",
    "Page",
    "Shown",
    "Table",
    "notes_of",
    "number",
    "p_value",
    "plain",
    "printable",
    "save_batches",
    "to_html",
    "to_text",
    "with_index",
    "with_limits",
]


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
