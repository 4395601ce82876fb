"""The one table type, and the way every result shows itself."""

from betahat.table.cells import number, p_value, printable, with_limits
from betahat.table.files import save_batches
from betahat.table.html import STYLE, to_html
from betahat.table.page import Block, Code, Facts, Page
from betahat.table.shown import Shown
from betahat.table.table import Table, notes_of, with_index
from betahat.table.text import to_text
from betahat.table.values import plain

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
