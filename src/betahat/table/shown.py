"""The base of every result that prints."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod

from betahat.numerics import EntryPoints
from betahat.table.html import STYLE, to_html
from betahat.table.page import Page
from betahat.table.text import to_text

_IN_ASCII = {"─": "-", "–": "-", "−": "-", "²": "2", "·": "*", "×": "x", "±": "+/-", "∞": "inf", "…": "..."}


def for_console(text: str) -> str:
    """With ASCII in place of the signs that standard output's encoding lacks, as a file's does on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(sign): plain for sign, plain in _IN_ASCII.items() if not sign.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "replace").decode(encoding)


class Shown(EntryPoints, ABC):
    """A result that shows its `page` in a terminal and a notebook. As a dataclass, it needs `repr=False`.

    >>> class Greeting(Shown):
    ...     def page(self):
    ...         return Page("Hello", [])
    >>> Greeting()
    Hello
    """

    __slots__ = ()

    @abstractmethod
    def page(self) -> Page:
        """What there is to show."""

    def __repr__(self) -> str:
        return for_console(to_text(self))

    def __str__(self) -> str:
        return for_console(to_text(self))

    def _repr_html_(self) -> str:
        return f"<style>{STYLE}</style>{to_html(self)}"
