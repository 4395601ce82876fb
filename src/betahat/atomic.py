"""Output files that are either written whole or not touched."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from betahat.errors import BetahatError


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
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        if mode is not None and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "The file is read-only")
        temporary = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{given.suffix[:20]}")
        try:
            temporary.touch(0o666 if mode is None else 0o600, exist_ok=False)
            yield temporary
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
