"""What every source of rows offers: named columns, read as often as needed, a batch at a time."""

from __future__ import annotations

import copy
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from betahat.errors import DataError, quoted, suggestion
from betahat.note import Note
from betahat.sources.notes import ZonedTimes
from betahat.sources.options import Files

Kind = Literal["number", "date", "text", "category", "boolean", "other"]
"""A "category" is declared to be a factor by its source; "other" (lists, say) cannot enter a model."""

UNSEEN = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
_PLAIN_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ", UNSEEN)


def tidy(text: str) -> str:
    """Without outer spaces or the marks that copying from a page leaves, and with an accented letter spelt one way."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text.translate(_PLAIN_SPACES))).strip()


def name_of(cell: str) -> str:
    """A header's cell on one line."""
    return " ".join(filter(None, map(tidy, cell.splitlines()))) if "\n" in cell else tidy(cell)


def key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return name_of(name).casefold()


@dataclass(slots=True)
class Levels:
    """A factor's column: `labels[code]` is a row's level, and the code -1 is missing.

    Labels may differ from batch to batch, and some may be unused. `declared` says that their order is the source's own.
    """

    codes: NDArray[np.integer[Any]]
    labels: tuple[str, ...]
    declared: bool = False

    def __getitem__(self, rows: Any) -> Levels:
        return Levels(self.codes[rows], self.labels, self.declared)

    def __len__(self) -> int:
        return len(self.codes)

    def relabelled(self, labels: Sequence[str | None]) -> Levels:
        """With a new label for each old one. Equal labels merge, and None or an empty one is missing."""
        places = {label: place for place, label in enumerate(dict.fromkeys(filter(None, labels)))}
        codes = self.codes
        if len(places) < len(labels):
            codes = np.array([*(places[label] if label else -1 for label in labels), -1], np.int32)[codes]
        return Levels(codes, tuple(places), self.declared)


Column = NDArray[Any] | Levels
"""Numbers come in their own integer or float type with NaN for missing; dates as days since 1970-01-01."""


@dataclass(slots=True)
class Batch:
    """Consecutive rows of some columns."""

    size: int
    columns: dict[str, Column]

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Batch:
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        return Batch(size, {name: column[rows] for name, column in self.columns.items()})


Part = Callable[[], Iterator[Batch]]
"""A run of consecutive rows that another process can read: a call that can be sent there, and holds no file's rows."""


class Source(ABC):
    """Rows that can be read again and again, always in the same order."""

    names: tuple[str, ...]
    """The column names as the source spells them; a name may be repeated."""

    label: str = "the data"
    """What to call the source in messages and reports: a file's name, say."""

    origin: Files | None = None
    """The files as they were named, and how to read them: what it takes to open this source again."""

    index: Any = None
    """A pandas frame's index, which answers with a value for each row carry."""

    screens_totals = True
    """Whether rows of totals are refused. New cases may well include one."""

    @abstractmethod
    def kind(self, name: str) -> Kind:
        """What a column holds, in every batch."""

    def holds_dates(self, name: str) -> bool:
        return self.kind(name) == "date"

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """All rows of these columns, in order."""

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        """The same rows in the same order, cut up for the workers of an executor."""
        return [Held(batch) for batch in self.batches(names)]

    def check_unchanged(self) -> None:  # noqa: B027 (most sources cannot tell, and the reader checks their sums)
        """Raise a DataError if the source is known to have changed since it was opened."""

    def as_they_are(self, names: Collection[str]) -> Source:
        """The same rows, with these columns in their own kind although an earlier formula had them read as factors."""
        return self

    def zoned(self, name: str) -> ZonedTimes | None:
        """How a column is read, if it holds times with a zone."""
        return None

    def set_clock(self, name: str, local: bool) -> None:  # noqa: B027
        """Read a zoned column by its local clock or in UTC, whatever its own rows suggest."""

    def localised(self, name: str) -> Source:
        """The same rows, with a zoned column read by its local clock. An earlier fit's source stays as it was."""
        twin = object.__new__(type(self))  # copy.copy would leave out whatever does not pickle
        vars(twin).update({field: one.copy() if isinstance(one, dict) else one for field, one in vars(self).items()})
        twin.set_clock(name, True)
        return twin

    def check_ranges(self, names: Sequence[str], lows: Iterable[float], highs: Iterable[float]) -> None:  # noqa: B027
        """Hear what a pass found these columns' extremes to be, and refuse any that is a code for missing."""

    def keep_percent(self, name: str) -> None:  # noqa: B027
        """Read the text 12% in this column as 12."""

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        """On how these columns were read, where that took any decision."""
        return ()

    def only(self, names: Sequence[str]) -> Source:
        """These columns alone, in a form that pickles: by the paths of their files, or else as a copy."""
        reopening = getattr(self.origin, "reopening", None)
        return (reopening and reopening(self, names)) or Copy(self, names)

    def find(self, name: str) -> str:
        """The column that a user means: an exact match, else the only one that ignores case and outer spaces."""
        return find_column(name, self.names)


class Overlay(Source):
    """A source that adds to another's columns, or changes some of their values."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.names, self.label, self.origin, self.index = source.names, source.label, source.origin, source.index

    def kind(self, name: str) -> Kind:
        return self.source.kind(name)

    def zoned(self, name: str) -> ZonedTimes | None:
        return self.source.zoned(name)

    def check_unchanged(self) -> None:
        self.source.check_unchanged()

    def check_ranges(self, names: Sequence[str], lows: Iterable[float], highs: Iterable[float]) -> None:
        self.source.check_ranges(names, lows, highs)

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        return self.source.notes(names)

    def localised(self, name: str) -> Source:
        twin = copy.copy(self)
        twin.source = self.source.localised(name)
        return twin

    def only(self, names: Sequence[str]) -> Source:
        narrowed = copy.copy(self)
        Overlay.__init__(narrowed, self.source.only(names))
        return narrowed


class Subset(Source):
    """What a source knows of some columns, without a hold on it."""

    def __init__(self, source: Source, names: Sequence[str]) -> None:
        self.names, self.label, self.origin, self.index = tuple(names), source.label, source.origin, source.index
        self._kinds = {name: source.kind(name) for name in names}
        self._zones = {name: source.zoned(name) for name in names}
        self._notes = source.notes(names)

    def kind(self, name: str) -> Kind:
        return self._kinds[name]

    def zoned(self, name: str) -> ZonedTimes | None:
        return self._zones[name]

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        return self._notes


class Copy(Subset):
    def __init__(self, source: Source, names: Sequence[str]) -> None:
        super().__init__(source, names)
        source.check_unchanged()
        self._rows = collect(source, names)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        yield Batch(self._rows.size, {name: self._rows.columns[name] for name in names})


@dataclass(frozen=True)
class Held:
    """A part whose rows are already in memory."""

    batch: Batch

    def __call__(self) -> Iterator[Batch]:
        yield self.batch


def find_column(name: str, names: Sequence[str]) -> str:
    """The one among `names` that `name` means."""
    if names.count(name) == 1:
        return name
    found = [other for other in names if other == name] or [other for other in names if key(other) == key(name)]
    if len(found) == 1:
        return found[0]
    if not found:
        raise DataError(f"There is no column {name!r}. {suggestion(name, names, 'columns')}")
    if len(set(found)) == 1:
        raise DataError(f"{len(found)} columns are named {found[0]!r}. Rename all but one of them.")
    raise DataError(f"{name!r} could mean the column {quoted(found, last='or')}. Spell it exactly, in backticks.")


def number_label(value: float) -> str:
    """A number as a factor's level: 3 rather than 3.0."""
    return str(int(value)) if value == int(value) and abs(float(value)) < 1e19 else str(value)


def natural_order(labels: Iterable[str]) -> list[str]:
    """Labels as a person sorts them: ignoring case, with 2 before 10 and -1.5 before -1."""
    return sorted(labels, key=_natural_key)


def _natural_key(label: str) -> tuple[Any, ...]:
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", label):
        return ("", float(label)), label
    pieces = re.split(r"(\d+)", label.casefold())
    return tuple(float(piece) if place % 2 else piece for place, piece in enumerate(pieces)), label


def joined(columns: Sequence[Column]) -> Column:
    """One column from its consecutive pieces, with a factor's codes put on one list of labels."""
    if len(columns) == 1:
        return columns[0]
    factors = [column for column in columns if isinstance(column, Levels)]
    if not factors:
        return np.concatenate([column for column in columns if not isinstance(column, Levels)] or [np.empty(0)])
    places: dict[str, int] = {}
    codes = [
        np.array([*(places.setdefault(label, len(places)) for label in piece.labels), -1], np.int32)[piece.codes]
        for piece in factors
    ]
    return Levels(np.concatenate(codes), tuple(places), all(piece.declared for piece in factors))


def collect(source: Source, names: Sequence[str]) -> Batch:
    """All rows of these columns as one batch in memory."""
    batches = list(source.batches(names))
    columns = {name: joined([batch.columns[name] for batch in batches]) for name in names}
    return Batch(sum(batch.size for batch in batches), columns)
