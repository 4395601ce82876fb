"""A text file as blocks of whole records, in UTF-8."""

from __future__ import annotations

import codecs
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any

import numpy as np

from betahat.errors import DataError
from betahat.sources.options import override
from betahat.sources.paths import File

BLOCK_BYTES = 8 << 20
HEAD_BYTES = 64 << 10
HEAD_LINES = 600
_FEWEST_HEAD_LINES = 30
_LONGEST_CELL_BYTES = 1 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_LONE_RETURN = re.compile(rb"\r[^\r\n]")


@dataclass(frozen=True)
class Span:
    """The bytes from `start` to `stop` of a file, less their first `skip` lines."""

    skip: int = 0
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class TextBlock:
    data: bytes
    span: Span = Span()
    index: int = 0
    last: bool = True
    """Whether it ends the file."""
    done: int = 0
    """How far the reading has come, in bytes."""


@dataclass(frozen=True)
class TextFile:
    """A text file. Its encoding is None for as long as it has shown nothing but ASCII."""

    file: File
    encoding: str | None
    translated: bool
    """Whether its bytes must pass through a decoder before its lines can be told apart."""
    quotes: bool
    """Whether a record may run over several lines, inside quotation marks."""

    @classmethod
    def of(cls, file: File, encoding: str | None, quotes: bool = False) -> TextFile:
        with file.open() as stream:
            sample = stream.read(HEAD_BYTES)
        if len(sample) == HEAD_BYTES:
            end = max(sample.rfind(b"\n"), sample.rfind(b"\r"), sample.rfind(b","), 0)
            sample = sample[: end - end % 4 if b"\0" in sample else end]  # so as not to cut a character in two
        if encoding is None and (not sample.isascii() or b"\0" in sample):
            encoding = _encoding_of(sample, file.label)
        if encoding == "utf-8-sig":
            encoding = "utf-8"
        return cls(file, encoding, encoding not in (None, "utf-8") or bool(_LONE_RETURN.search(sample)), quotes)

    @property
    def seekable(self) -> bool:
        return not (self.translated or self.file.packing)

    def head(self, least: int = 0) -> tuple[list[str], bool]:
        """The first lines, and whether they are all."""
        lines: list[Any] = []
        size, whole = 0, True
        with self._open() as stream:
            for line in stream:
                enough = size > HEAD_BYTES and len(lines) >= least + _FEWEST_HEAD_LINES
                if enough or len(lines) >= least + HEAD_LINES:
                    whole = False
                    break
                lines.append(line)
                size += len(line)
        text = self.decode(self.utf8(self._bytes(lines))).removeprefix("\ufeff")
        return io.StringIO(text, newline="\n").readlines(), whole

    def blocks(self, span: Span) -> Iterator[TextBlock]:
        """The last block takes in a short remainder, so that it holds the whole of any footer."""
        held: TextBlock | None = None
        for index, (data, done) in enumerate(self._pieces(span, self.quotes)):
            if held and len(data) < min(HEAD_BYTES, BLOCK_BYTES // 2):
                held = replace(held, data=held.data + data, done=done)
                continue
            if held:
                yield held
            held = TextBlock(data, span, held.index + 1 if held else index, False, done)
        if held:
            yield replace(held, last=span.stop is None)

    def _pieces(self, span: Span, quotes: bool) -> Iterator[tuple[bytes, int]]:
        with self._open() as stream:
            if span.start:
                stream.seek(span.start)
            done = span.start + sum(map(len, islice(iter(stream.readline, stream.read(0)), span.skip)))
            stop = math.inf if span.stop is None else span.stop
            while done < stop and (pieces := self._lines_of_a_block(stream, done, span.stop)):
                if quotes:
                    pieces += self._rest_of_cell(stream, pieces, stop - done - sum(map(len, pieces)))
                done += sum(map(len, pieces))
                yield self._bytes(pieces), done

    def _lines_of_a_block(self, stream: IO[Any], start: int, stop: int | None) -> list[Any]:
        if not self.seekable:
            return [piece for piece in (stream.read(BLOCK_BYTES), stream.readline()) if piece]
        # Find the line's end first, so that the block is read in one piece and never copied.
        stop = self.file.size if stop is None else stop
        if start + BLOCK_BYTES < stop:
            stop = min(stream.seek(start + BLOCK_BYTES) + len(stream.readline()), stop)
            stream.seek(start)
        return [data] if (data := stream.read(max(stop - start, 0))) else []

    def _rest_of_cell(self, stream: IO[Any], pieces: list[Any], left: float) -> Iterator[Any]:
        """The lines that close a quoted cell. Past a long stretch, the odd quote was an inch sign or the like."""
        quote = '"' if self.translated else b'"'
        odd = sum(_count(piece, quote) for piece in pieces) % 2
        room = min(left, _LONGEST_CELL_BYTES)
        while odd and room > 0 and (line := stream.readline()):
            odd ^= line.count(quote) % 2
            room -= len(line)
            yield line

    def first_line(self, block: TextBlock) -> int:
        """The number of a block's first line. Only a message needs it, so it is counted on demand."""
        before = [Span(0, 0, block.span.start)] if block.span.start else []
        count = sum(data.count(b"\n") for span in before for data, _ in self._pieces(span, False))
        earlier = islice(self.blocks(block.span), block.index)
        return 1 + count + block.span.skip + sum(other.data.count(b"\n") for other in earlier)

    def utf8(self, data: bytes) -> bytes:
        if self.encoding or data.isascii():
            return data
        encoding = _encoding_of(data, self.file.label)
        with self._refusing():
            return data if encoding == "utf-8" else data.decode(encoding).encode()

    def decode(self, data: bytes) -> str:
        with self._refusing():
            return data.decode()

    def _bytes(self, pieces: list[Any]) -> bytes:
        if self.translated:
            return "".join(pieces).encode("utf-8" if self.encoding else "latin-1")
        return b"".join(pieces)

    @contextmanager
    def _open(self) -> Iterator[IO[Any]]:
        with self._refusing(), self.file.open() as stream:
            # Latin-1 leaves the bytes as they are, for `utf8` to judge.
            yield io.TextIOWrapper(stream, self.encoding or "latin-1") if self.translated else stream

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise _undecodable(
                f"{self.file.label} is not all {self.encoding or 'UTF-8 or Windows-1252'} text"
            ) from None


def _count(piece: Any, quote: Any) -> int:
    if isinstance(piece, bytes) and len(piece) > HEAD_BYTES:
        return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == quote[0])) if quote in piece else 0
    return int(piece.count(quote))


def _encoding_of(data: bytes, label: str) -> str:
    import chardet

    # Among all code pages, a table's few letters are too little to choose by.
    name = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"]
    if name is None:
        raise _undecodable(f"{label} is not a table in a known format, or text in UTF-8, UTF-16 or Windows-1252")
    return codecs.lookup(name).name


def _undecodable(problem: str) -> DataError:
    return DataError(f"{problem}. If it is text, give its encoding, as in {override('encoding', 'cp1251')}.")
