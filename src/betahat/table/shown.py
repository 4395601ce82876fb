"""The base of every result that prints."""

from __future__ import annotations

from abc import ABC, abstractmethod

from betahat.table.html import STYLE, to_html
from betahat.table.page import Page
from betahat.table.text import to_text


class Shown(ABC):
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
        return to_text(self)

    def __str__(self) -> str:
        return to_text(self)

    def _repr_html_(self) -> str:
        return f"<style>{STYLE}</style>{to_html(self)}"
