"""A table that prints as a page of its own."""

from __future__ import annotations

from betahat.table import STYLE, Table, to_html, to_text


class PagedTable(Table):
    """For answers that are tables to a program, but read better as sentences or beside further tables."""

    def __repr__(self) -> str:
        return to_text(self.page())

    __str__ = __repr__

    def to_text(self, width: int | None = None) -> str:
        """The whole page as text."""
        return to_text(self.page(), width=width, whole=True)

    def _repr_html_(self) -> str:
        return f"<style>{STYLE}</style>{to_html(self.page())}"
