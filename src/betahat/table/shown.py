"""The base of every result that prints."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod

from betahat import atomic
from betahat.errors import BetahatError, listing
from betahat.numerics import EntryPoints
from betahat.table.page import Page, Tabular
from betahat.table.text import to_text

DOCUMENTS = (".md", ".tex", ".html", ".docx")
_IN_ASCII = {"─": "-", "–": "-", "−": "-", "²": "2", "·": "*", "×": "x", "±": "+/-", "∞": "inf", "…": "..."}


def for_console(text: str) -> str:
    """With ASCII in place of the signs that standard output's encoding lacks, as a file's does on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(sign): plain for sign, plain in _IN_ASCII.items() if not sign.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "replace").decode(encoding)


def save_document(block: Page | Tabular, path: str | os.PathLike[str]) -> None:
    """In the format that the suffix names. Each writer is imported when it is first needed."""
    target = atomic.output_path(path)
    match target.suffix.lower():
        case ".md":
            from betahat.table.markdown import to_markdown

            atomic.write_text(target, to_markdown(block))
        case ".tex":
            from betahat.table.latex import to_latex

            atomic.write_text(target, to_latex(block))
        case ".html":
            from betahat.table.html import document

            atomic.write_text(target, document(block))
        case ".docx":
            from betahat.table.word import write_word

            with atomic.replacing(target) as temporary:
                write_word(block, temporary)
        case _:
            raise BetahatError(f"Cannot save this as {str(target)!r}. End the name in {listing(DOCUMENTS, 4, 'or')}.")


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

    def _document(self) -> Page | Tabular:
        return self.page()

    def to_latex(self, label: str | None = None) -> str:
        r"""As LaTeX for pdflatex, whose first line names the packages it needs. `label` is a table's, for \ref.

        >>> print(bh.fit("price ~ area", bh.example("houses")).anova().to_latex("tab:anova"))
        % Needs \usepackage{booktabs}
        ...\label{tab:anova}...
        """
        from betahat.table.latex import to_latex

        return to_latex(self._document(), label)

    def to_markdown(self) -> str:
        """As Markdown, with pipe tables.

        >>> print(bh.Table({"term": ["age"], "estimate": [0.25]}).to_markdown())
        | term | estimate |
        | :--- | -------: |
        | age  |     0.25 |
        """
        from betahat.table.markdown import to_markdown

        return to_markdown(self._document())

    def to_html(self) -> str:
        """As a fragment of HTML, with its style and every row.

        >>> "<table" in bh.fit("price ~ area", bh.example("houses")).to_html()
        True
        """
        return _styled_html(Page("", [self._document()]), whole=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what is printed as a document: md, tex, html or docx.

        >>> bh.fit("price ~ area", bh.example("houses")).summary().save("summary.tex")
        """
        save_document(self._document(), path)

    def __repr__(self) -> str:
        return for_console(to_text(self))

    def __str__(self) -> str:
        return for_console(to_text(self))

    def _repr_html_(self) -> str:
        return _styled_html(self.page(), whole=False)


def _styled_html(page: Page, whole: bool) -> str:
    from betahat.table.html import STYLE, to_html

    return f"<style>{STYLE}</style>{to_html(page, whole=whole)}"
