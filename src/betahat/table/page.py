"""What a result shows, apart from how it is drawn. All text in a page is plain text, never markup."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

from numpy.typing import NDArray


@runtime_checkable
class Tabular(Protocol):
    """As much of a `Table` as drawing and saving need."""

    @property
    def title(self) -> str: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    def __getitem__(self, name: str) -> NDArray[Any]: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Code:
    """An equation or a command: monospaced, and broken only between its terms.

    >>> Code("y = 1 + 2 x").text
    'y = 1 + 2 x'
    """

    text: str
    unbroken: bool = False
    """True for a command, which must stay on one line to be pasted."""


@dataclass(frozen=True, init=False)
class Facts:
    """Labels, each with its text, set in two columns.

    >>> Facts({"Rows": "30"}).pairs
    (('Rows', '30'),)
    """

    pairs: tuple[tuple[str, str], ...]

    def __init__(self, pairs: Mapping[str, str] | Iterable[tuple[str, str]]) -> None:
        object.__setattr__(self, "pairs", tuple(pairs.items() if isinstance(pairs, Mapping) else pairs))


@dataclass(frozen=True)
class Page:
    """A title over blocks: paragraphs, `Code`, `Facts`, tables and further pages. Empty blocks are not drawn.

    >>> from betahat.table import to_text
    >>> print(to_text(Page("A line", [Code("y = 1 + 2 x"), Facts({"Rows": "30"})])))
    A line
    <BLANKLINE>
      y = 1 + 2 x
    <BLANKLINE>
    Rows  30
    """

    title: str
    blocks: Sequence[Block]


class Paged(Protocol):
    """A result that can lay itself out."""

    def page(self) -> Page: ...


Block: TypeAlias = str | Code | Facts | Tabular | Page


def as_block(shown: Block | Paged) -> Block:
    """The block that stands for a result."""
    return shown.page() if hasattr(shown, "page") else shown
