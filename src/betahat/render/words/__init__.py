"""Every sentence: a module for each package, which words the notes that the package makes."""

from __future__ import annotations

import importlib

from betahat.note import Note


def sentence(note: Note) -> str:
    """A package's words are imported when one of its notes is first printed."""
    kind = type(note)
    if "_wording" not in vars(kind):
        importlib.import_module(f"{__name__}.{kind.__module__.split('.')[1]}")
    return kind._wording(note)
