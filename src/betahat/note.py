"""What a reader must be told, kept as data until it is printed.

A package declares its kinds of note in its own `notes.py`, and `render/words/` has a module of the package's name that
words them. So code asks for a note's class and fields, never for its sentence.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, dataclass_transform

Kind = TypeVar("Kind", bound="Note")


@dataclass_transform(frozen_default=True)
class Note:
    """A subclass lists its fields as a frozen dataclass would. Hundreds of real ones would be slow to import."""

    _fields: ClassVar[tuple[str, ...]] = ()
    _wording: ClassVar[Callable[[Any], str]]

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(inspect.get_annotations(cls))

    def __init__(self, *values: object, **named: object) -> None:
        vars(self).update(zip(self._fields, values, strict=False), **named)

    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and type(other) is type(self) and other._values() == self._values()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._values()))})"

    def __str__(self) -> str:
        from betahat.render.words import sentence  # the one import against the layers, which the import contract lists

        return sentence(self)


def words(kind: type[Kind]) -> Callable[[Callable[[Kind], str]], Callable[[Kind], str]]:
    """Declare the function that puts a kind of note into English."""

    def register(wording: Callable[[Kind], str]) -> Callable[[Kind], str]:
        kind._wording = wording
        return wording

    return register


def worded(notes: Iterable[Note | str]) -> tuple[str, ...]:
    return tuple(map(str, notes))
