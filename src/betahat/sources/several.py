"""Several files as one source. Each is read in its own way, and columns are matched by name."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from betahat.errors import DataError, counted, quoted
from betahat.note import Note
from betahat.progress import Progress
from betahat.sources.base import Batch, Kind, Levels, Part, Source, key
from betahat.sources.harmony import FACTORS, KIND_WORDS, as_kind
from betahat.sources.stored_notes import InSomeFiles, UnevenColumns
from betahat.sources.typed import Lazy
from betahat.sources.written import AmbiguousDatesError, Written

_KEPT_HEADS = 20


class Several(Source):
    def __init__(self, sources: Iterable[Source], wanted: Collection[str], factors: Collection[str]) -> None:
        self._sources: list[Source] = []
        self._factors = set(map(key, factors))
        self._kinds: dict[str, Kind] = {}
        keys = set(map(key, wanted))
        for source in sources:
            self._sources.append(source)
            for name in source.names:
                if key(name) in keys:
                    _own_kind(source, name)  # while its first rows are at hand
            self._release(source)
        first = self._sources[0]
        known = set(map(key, first.names))
        later = {key(name): name for source in self._sources for name in source.names if key(name) not in known}
        self.names = (*first.names, *later.values())
        self.label = f"{first.label} and {counted(len(self._sources) - 1, 'other file')}"

    def _release(self, source: Source) -> None:
        if isinstance(source, Written) and len(self._sources) > _KEPT_HEADS:
            source.grid.forget_head()

    def as_they_are(self, names: Collection[str]) -> Source:
        factors = self._factors.difference(map(key, names))
        if factors == self._factors:
            return self
        return Several((source.as_they_are(names) for source in self._sources), names, factors)

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = self._agreed(name)
        return self._kinds[name]

    def _agreed(self, name: str) -> Kind:
        lacking = [source for source in self._sources if key(name) not in map(key, source.names)]
        if lacking:
            having = next(source for source in self._sources if source not in lacking)
            raise DataError(
                f"The files' columns disagree: {name!r} is in {having.label}, but not in "
                f"{quoted((source.label for source in lacking), 3, 'or')}. The columns of {lacking[0].label} are "
                f"{quoted(lacking[0].names, 12)}. Rename the column, or leave out such files."
            )
        examples: dict[Kind, Source] = {}
        for source in self._sources:
            if kind := _own_kind(source, source.find(name)):
                examples.setdefault(kind, source)
            self._release(source)
        self._share_date_order(name)
        self._share_time_zone(name)
        self._check_units(name)
        if len(examples) < 2:
            return next(iter(examples), None) or self._sources[0].kind(self._sources[0].find(name))
        if set(examples) <= {*FACTORS, *(["number"] if key(name) in self._factors else [])}:
            return "text"
        held = " and ".join(f"{KIND_WORDS.get(kind, 'other values')} in {one.label}" for kind, one in examples.items())
        raise DataError(f"The files' columns disagree: {name!r} holds {held}. Correct it; or, for levels, use C().")

    def _written(self, name: str) -> list[tuple[Written, str]]:
        return [(source, source.find(name)) for source in self._sources if isinstance(source, Written)]

    def _check_units(self, name: str) -> None:
        """As within a file, a bare amount may be in any currency, but is not taken for a percentage."""
        readings = ((source.reading(own), source.label) for source, own in self._written(name))
        units = {one.unit: label for one, label in readings if one.kind == "number" and not one.blank}
        if len(units.keys() - ({""} if "%" not in units else set())) > 1:
            held = " and ".join(f"{repr(unit) if unit else 'no unit'} in {label}" for unit, label in units.items())
            raise DataError(f"The files' columns disagree: {name!r} has {held}. Write them all in one unit.")

    def _share_time_zone(self, name: str) -> None:
        """Zoned times are local days only if all are midnights, and one hour's file cannot show that."""
        typed = [(source.local, source.find(name)) for source in self._sources if isinstance(source, Lazy)]
        dated = [(source, own) for source, own in self._written(name) if source.reading(own).kind == "date"]
        if all(local.get(own, True) for local, own in typed) and not any(s.reading(own).offsets for s, own in dated):
            return
        for local, own in typed:
            local.update({own: False} if own in local else {})
        for source, own in dated:
            source.adopt(own, replace(source.reading(own), offsets=True))

    def _share_date_order(self, name: str) -> None:
        """One day's file cannot show whether 01/02 is day-first, but the others may."""
        unsure, settled = [], {}
        for source, own in self._written(name):
            try:
                reading = source.reading(own)
            except AmbiguousDatesError:
                unsure.append((source, own))
            else:
                if reading.order and not reading.any_order:
                    settled[reading.order] = reading
        for source, own in unsure:
            if len(settled) == 1:
                source.adopt(own, *settled.values())
            source.reading(own)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        kinds = {name: self.kind(name) for name in names}
        with Progress("Reading files", len(self._sources)) as progress:
            for done, source in enumerate(self._sources):
                progress.update(done)
                own = _columns(source, kinds)
                yield from _renamed(partial(source.batches, [name for name, _, _ in own.values()]), own)

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        kinds = {name: self.kind(name) for name in names}
        parts: list[Part] = []
        for source in self._sources:
            own = _columns(source, kinds)
            parts += [partial(_renamed, part, own) for part in source.parts([name for name, _, _ in own.values()])]
            self._release(source)
        return parts

    def check_unchanged(self) -> None:
        for source in self._sources:
            source.check_unchanged()

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        labels: dict[Note | str, list[str]] = {}
        keys = set(map(key, names))
        for source in self._sources:
            for note in source.notes([name for name in source.names if key(name) in keys]):
                labels.setdefault(note, []).append(source.label)
        notes = [
            note if len(files) == len(self._sources) else InSomeFiles(tuple(files), note)
            for note, files in labels.items()
        ]
        shared = set.intersection(*(set(map(key, source.names)) for source in self._sources))
        if uneven := tuple(name for name in self.names if key(name) not in shared):
            notes.append(UnevenColumns(uneven))
        return tuple(notes)


def _own_kind(source: Source, name: str) -> Kind | None:
    """None for a column without values, which agrees with any kind."""
    try:
        kind = source.kind(name)
    except AmbiguousDatesError:
        return "date"
    blank = (
        source.reading(name).blank
        if isinstance(source, Written)
        else isinstance(source, Lazy) and source.is_blank(name)
    )
    return None if blank else kind


def _columns(source: Source, kinds: dict[str, Kind]) -> dict[str, tuple[str, Kind, Kind]]:
    """For each column: its name and kind in this file, and its kind in all."""
    return {name: (own := source.find(name), source.kind(own), kind) for name, kind in kinds.items()}


def _renamed(part: Part, columns: dict[str, tuple[str, Kind, Kind]]) -> Iterator[Batch]:
    for batch in part():
        renamed = {}
        for name, (own, own_kind, kind) in columns.items():
            column = as_kind(kind, own_kind, batch.columns[own], f"Column {name!r}")
            renamed[name] = (
                Levels(column.codes, column.labels) if isinstance(column, Levels) and kind == "text" else column
            )
        yield Batch(batch.size, renamed)
