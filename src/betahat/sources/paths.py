"""Local files: finding them, telling their format, and opening their bytes."""

from __future__ import annotations

import atexit
import bz2
import glob
import gzip
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

from betahat.atomic import note_input
from betahat.errors import DataError, quoted, suggestion
from betahat.forking import require_polars
from betahat.sources.base import natural_order

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"<stata_dta>": "stata",
    b"$FL2": "spss",
    b"$FL3": "spss",
    b"HEADER RECORD*******LIB": "xport",
    bytes(12) + b"\xc2\xea\x81\x60": "sas",
}
_OLD_STATA_START = re.compile(rb"[f-s][\x00-\x02]\x01")
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_PACKED_START = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9]1AY)|(?P<xz>\xfd7zXZ)|(?P<zip>PK\x03\x04)")
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


@dataclass(frozen=True)
class File:
    """A file as it was when it was opened."""

    path: str
    label: str
    size: int
    modified: int
    packing: str | None
    start: bytes
    """Its first bytes, unpacked."""
    temporary: bool = False

    @property
    def format(self) -> str:
        """What its content says it is, whatever it is named; the name decides only where the content cannot."""
        for signature, name in _SIGNATURES.items():
            if self.start.startswith(signature):
                return name
        if _OLD_STATA_START.match(self.start):
            return "stata"
        named_json = self.path.lower().endswith((".json", ".jsonl", ".ndjson"))
        return "json" if named_json or _JSON_START.match(self.start) else "text"

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return _unpacked(self.path, self.label, self.packing)

    def unpacked(self) -> File:
        """The file itself, or an unpacked copy, for a library that must seek in it."""
        if not self.packing:
            return self
        with self.open() as stream:
            return _copied(stream, self.label)

    def check_unchanged(self, times: bool = True) -> None:
        """Another machine's copy of a file has its own times, so a worker compares sizes alone."""
        require_polars()
        with _refusing(self.label):
            status = os.stat(self.path)
        if status.st_size != self.size or (times and status.st_mtime_ns != self.modified):
            raise DataError(f"{self.label} has changed since it was first read. Fit the model again.")


def find_files(places: Sequence[Any]) -> tuple[list[File], str]:
    """The files that these paths, globs, folders and streams stand for, each once; and the folder that was named."""
    files: dict[str, File] = {}
    roots = []
    for place in places:
        if hasattr(place, "read"):
            found = [_copy_of_stream(place)]
        elif not isinstance(place, str | os.PathLike):
            raise DataError(f"A {type(place).__name__} is not a path or an open file.")
        elif place == "-":
            found = [_standard_input(sys.stdin)]
        else:
            root, found = _files_at(os.fsdecode(place))
            roots.append(root)
        files |= {file.path: file for file in found}
    if not files:
        raise DataError("The list of files is empty.")
    parquet = [path for path, file in files.items() if file.format == "parquet"]
    if len(parquet) > 1 or (parquet and not os.path.isfile(str(places[0]))):
        from betahat.sources.partitions import refuse_logged_tables

        refuse_logged_tables(parquet)
    return list(files.values()), os.path.commonpath(roots or [os.getcwd()])


def _files_at(given: str) -> tuple[str, list[File]]:
    root = os.path.abspath(os.path.expanduser(given))
    paths = _expanded(given)
    if os.path.exists(root) and not os.path.isdir(root):
        return os.path.dirname(root), [_file(paths[0])]

    from betahat.sources.partitions import is_leftover

    while not os.path.isdir(root):  # the part of a glob before its first wildcard
        root = os.path.dirname(root)
    is_table = any(path.endswith(".parquet") for path in paths) or os.path.isdir(os.path.expanduser(given))
    if kept := [_file(path) for path in paths if not (is_table and is_leftover(path, root))]:
        return root, kept
    raise DataError(f"{given!r} has only files under names that start with _ or a dot, which are not data.")


def _is_parquet(path: str) -> bool:
    """Hive gives its files no suffix."""
    if path.endswith(".parquet") or not os.path.isfile(path):
        return os.path.isfile(path)
    with _refusing(path), open(path, "rb") as stream:
        return stream.read(4) == b"PAR1"


def _expanded(given: str) -> list[str]:
    path = os.path.expanduser(given)
    if os.path.isdir(path):
        if found := list(filter(_is_parquet, glob.glob(os.path.join(glob.escape(path), "**"), recursive=True))):
            return natural_order(found)
        raise DataError(f"{given!r} is a folder. Name a file in it, or several, as {os.path.join(given, '*.csv')!r}.")
    if os.path.exists(path):
        return [path]
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", path):
        raise DataError("betahat reads local files only. Download the data, and pass its path.")
    if "\n" in path or "\0" in path:
        raise DataError(f"{given!r:.60} is not a path. To read text as a file, pass io.StringIO(text).")
    if glob.escape(path) != path:
        matches = glob.glob(path, recursive=True)
        # Excel keeps a lock file named "~$..." beside an open workbook.
        if found := [one for one in matches if os.path.isfile(one) and not os.path.basename(one).startswith("~$")]:
            return natural_order(found)
        raise DataError(f"No file matches {given!r}.")
    folder, name = os.path.split(path)
    beside = [os.path.basename(one) for one in glob.glob(os.path.join(glob.escape(folder), "*"))]
    hint = suggestion(name, beside, "files")
    raise DataError(f"There is no file {given!r}.{' ' + hint if hint.startswith('Did') else ''}")


def _file(path: str, label: str = "", temporary: bool = False) -> File:
    label = label or os.path.basename(path)
    with _refusing(label), open(path, "rb") as stream:
        status = os.fstat(stream.fileno())
        if stat.S_ISFIFO(status.st_mode):
            return _copied(stream, label)
        note_input(path)
        start = stream.read(64)
        packed = _PACKED_START.match(start)
        packing = packed.lastgroup if packed else None
        if packing == "zip" and _is_workbook(path):
            packing = None
    if packing:
        with _unpacked(path, label, packing) as unpacked:
            start = unpacked.read(64)
    if not start:
        raise DataError(f"{label} is empty.")
    return File(os.path.abspath(path), label, status.st_size, status.st_mtime_ns, packing, start, temporary)


def _is_workbook(path: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


@contextmanager
def _unpacked(path: str, label: str, packing: str | None) -> Iterator[IO[bytes]]:
    with _refusing(label), ExitStack() as stack:
        if packing != "zip":
            yield stack.enter_context(_UNPACKERS.get(packing or "", open)(path, "rb"))
            return
        archive = stack.enter_context(zipfile.ZipFile(path))
        members = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX")]
        if len(members) != 1 or members[0].flag_bits & 1:
            held = quoted(member.filename for member in members) or "nothing"
            raise DataError(f"{label} is not one file without a password: it holds {held}. Unpack it first.")
        yield stack.enter_context(archive.open(members[0]))


@contextmanager
def _refusing(label: str, into: str = "") -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise DataError(f"{label} is not at {error.filename} any more, or not on this machine.") from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise DataError(f"{label} is damaged or cut off ({error}). Get a whole copy.") from None
    except OSError as error:
        raise DataError(f"Cannot read {label}{into}: {error.strerror or error}.") from None


@cache
def _standard_input(stream: Any) -> File:
    """It can be read only once, and a command may open its data twice."""
    if stream is None or stream.isatty():
        raise DataError("'-' stands for standard input, but nothing is piped into it.")
    return _copied(getattr(stream, "buffer", stream), "standard input")


def _copy_of_stream(stream: Any) -> File:
    label = os.path.basename(str(getattr(stream, "name", "the stream")))
    try:
        position = stream.tell() if hasattr(stream, "seekable") and stream.seekable() else None
        copy = _copied(stream, label)
    except ValueError as error:
        raise DataError(f"Cannot read {label}: {error}") from None
    if position is not None:
        stream.seek(position)
    return copy


def _copied(stream: Any, label: str) -> File:
    """A stream as a private temporary file, since rows are read more than once."""
    into = " into a temporary file, whose folder TMPDIR sets"
    with _refusing(label, into), tempfile.NamedTemporaryFile(dir=_scratch(), delete=False) as copy:
        while piece := stream.read(1 << 20):
            copy.write(piece.encode() if isinstance(piece, str) else piece)
    return _file(copy.name, label, temporary=True)


@cache
def _scratch() -> str:
    folder = tempfile.mkdtemp(prefix="betahat-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
