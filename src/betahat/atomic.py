"""Output files that are either written whole or not touched."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from betahat.errors import BetahatError

_inputs: ContextVar[set[str] | None] = ContextVar("inputs", default=None)


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Within this, no output replaces a file that has been read: on a command line that is one slip of the hand."""
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def note_input(path: str | os.PathLike[str]) -> None:
    if (inputs := _inputs.get()) is not None:
        inputs.add(os.fspath(path))


def _check_not_input(target: Path) -> None:
    if target.exists() and any(os.path.exists(path) and target.samefile(path) for path in _inputs.get() or ()):
        raise OSError(errno.EEXIST, "It is an input of this command, and would be lost. Give another name")


def output_path(path: str | os.PathLike[str]) -> Path:
    """The `path` argument of a call that writes a file, checked and with `~` expanded."""
    text = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise BetahatError(f"Cannot write to {path!r:.60}. Give the name of a file.")
    return Path(os.path.expanduser(text))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file beside `path`, with the same suffix, that takes its place if the block ends well.

    >>> with replacing("note.txt") as temporary:
    ...     _ = temporary.write_text("whole")
    >>> Path("note.txt").read_text()
    'whole'
    """
    given = output_path(path)
    try:
        if given.is_dir():
            raise OSError(errno.EISDIR, "It is a folder. Give the name of a file")
        if given.exists() and not given.is_file():
            yield given  # a device or a pipe, such as /dev/stdout, must not be renamed over
            return
        target = Path(os.path.realpath(given))  # write through a link, as `open` does
        if not target.parent.is_dir():
            raise OSError(errno.ENOENT, f"There is no folder {str(given.parent)!r}")
        _check_not_input(target)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        if mode is not None and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "The file is read-only")
        temporary = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{given.suffix[:20]}")
        try:
            temporary.touch(0o666 if mode is None else 0o600, exist_ok=False)
            yield temporary
            _check_not_input(target)  # rows that stream to the output are opened only now
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if mode is not None:
                temporary.chmod(mode)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BetahatError(f"Cannot write {str(given)!r}. {error.strerror or error}.") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` as UTF-8, whole or not at all.

    >>> write_text("note.txt", "R² = 0.9")
    >>> Path("note.txt").read_text("utf-8")
    'R² = 0.9'
    """
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode("utf-8", "backslashreplace"))
