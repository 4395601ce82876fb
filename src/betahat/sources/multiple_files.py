"""Several files as one source. Each is read in its own way, and columns are matched by name."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.errors import DataError, counted, quoted
from betahat.note import Note
from betahat.progress import Progress
from betahat.sources.base import Batch, Column, Kind, Levels, Part, Source, key
from betahat.sources.kinds import FACTORS, KIND_WORDS, as_kind
from betahat.sources.lazy import Lazy
from betahat.sources.notes import InSomeFiles, UnevenColumns, ZonedTimes
from betahat.sources.partitions import partition_column
from betahat.sources.text_columns import AmbiguousDatesError
from betahat.sources.text_source import TextSource

_KEPT_HEADS = 20


class MultipleFiles(Source):
    def __init__(
        self,
        sources: Iterable[Source],
        partitions: Sequence[Mapping[str, str]],
        wanted: Collection[str],
        factors: Collection[str],
    ) -> None:
        """`partitions` has, for each file, the values that its folders' names give to further columns."""
        self._sources: list[Source] = []
        self._partitions = partitions
        self._factors = set(map(key, factors))
        self._kinds: dict[str, Kind] = {}
        keys = set(map(key, wanted))
        for source in sources:
            self._sources.append(source)
            for name in source.names:
                if key(name) in keys:
                    _kind_in_file(source, name)  # while its first rows are at hand
            self._release(source)
        first = self._sources[0]
        known = set(map(key, first.names))
        later = {key(name): name for source in self._sources for name in source.names if key(name) not in known}
        stored = {*known, *later}
        self._partitioned = {
            name: partition_column([partition.get(name, "") for partition in partitions], key(name) in self._factors)
            for name in dict.fromkeys(name for partition in partitions for name in partition)
            if key(name) not in stored
        }
        self._kinds |= {name: kind for name, (kind, _) in self._partitioned.items()}
        self.names = (*first.names, *later.values(), *self._partitioned)
        others = len(self._sources) - 1
        self.label = f"{first.label} and {counted(others, 'other file')}" if others else first.label

    def _release(self, source: Source) -> None:
        if isinstance(source, TextSource) and len(self._sources) > _KEPT_HEADS:
            source.grid.forget_head()

    def as_they_are(self, names: Collection[str]) -> Source:
        factors = self._factors.difference(map(key, names))
        if factors == self._factors:
            return self
        return MultipleFiles((source.as_they_are(names) for source in self._sources), self._partitions, names, factors)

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
            if kind := _kind_in_file(source, source.find(name)):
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

    def _written(self, name: str) -> list[tuple[TextSource, str]]:
        return [(source, source.find(name)) for source in self._sources if isinstance(source, TextSource)]

    def _check_units(self, name: str) -> None:
        """As within a file, a bare amount may be in any currency, but is not taken for a percentage."""
        readings = ((source.reading(spelt), source.label) for source, spelt in self._written(name))
        units = {one.unit: label for one, label in readings if one.kind == "number" and not one.blank}
        if len(units.keys() - ({""} if "%" not in units else set())) > 1:
            held = " and ".join(f"{repr(unit) if unit else 'no unit'} in {label}" for unit, label in units.items())
            raise DataError(f"The files' columns disagree: {name!r} has {held}. Write them all in one unit.")

    def _zoned_in_each(self, name: str) -> list[tuple[Source, ZonedTimes]]:
        sources = () if name in self._partitioned else self._sources
        return [(source, zoned) for source in sources if (zoned := source.zoned(source.find(name)))]

    def _share_time_zone(self, name: str) -> None:
        """Zoned times are local days only if all are midnights, and one hour's file cannot show that."""
        if any(not zoned.local and zoned.zone != "UTC" for _, zoned in self._zoned_in_each(name)):
            self.set_clock(name, False)

    def zoned(self, name: str) -> ZonedTimes | None:
        found = [zoned for _, zoned in self._zoned_in_each(name)] if self.kind(name) == "date" else []
        zoned = min(found, key=lambda zoned: zoned.zone == "UTC", default=None)
        return zoned and ZonedTimes(name, zoned.zone, zoned.local)

    def set_clock(self, name: str, local: bool) -> None:
        for source, zoned in self._zoned_in_each(name):
            source.set_clock(zoned.column, local)

    def localised(self, name: str) -> Source:
        twin, zoned = copy.copy(self), dict(self._zoned_in_each(name))
        twin._sources = [one.localised(zoned[one].column) if one in zoned else one for one in self._sources]
        return twin

    def keep_percent(self, name: str) -> None:
        for source, spelt in self._written(name):
            source.keep_percent(spelt)

    def _share_date_order(self, name: str) -> None:
        """One day's file cannot show whether 01/02 is day-first, but the others may."""
        unsure, settled = [], {}
        for source, spelt in self._written(name):
            try:
                reading = source.reading(spelt)
            except AmbiguousDatesError:
                unsure.append((source, spelt))
            else:
                if reading.order and not reading.any_order:
                    settled[reading.order] = reading
        for source, spelt in unsure:
            if len(settled) == 1:
                source.adopt(spelt, *settled.values())
            source.reading(spelt)

    def _plan(self, place: int, names: Sequence[str]) -> tuple[list[str], Callable[[Part], Iterator[Batch]]]:
        """The columns to read from one file, and what brings its batches to the names and kinds of all."""
        source, stored = self._sources[place], [name for name in names if name not in self._partitioned]
        kinds = {name: self.kind(name) for name in stored}
        columns = {name: (spelt := source.find(name), source.kind(spelt), kind) for name, kind in kinds.items()}
        constants = {name: self._partitioned[name][1][place : place + 1] for name in names if name not in kinds}
        source.screens_totals = self.screens_totals
        return [spelt for spelt, _, _ in columns.values()], partial(_conformed, columns, constants)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        with Progress("Reading files", len(self._sources)) as progress:
            for place, source in enumerate(self._sources):
                progress.update(place)
                stored, conform = self._plan(place, names)
                yield from conform(partial(source.batches, stored))

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        parts: list[Part] = []
        for place, source in enumerate(self._sources):
            stored, conform = self._plan(place, names)
            parts += [partial(conform, part) for part in source.parts(stored)]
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
        if uneven := tuple(name for name in self.names if key(name) not in shared and name not in self._partitioned):
            notes.append(UnevenColumns(uneven))
        return tuple(notes)


def _kind_in_file(source: Source, name: str) -> Kind | None:
    """None for a column without values, which agrees with any kind."""
    try:
        kind = source.kind(name)
    except AmbiguousDatesError:
        return "date"
    blank = (
        source.reading(name).blank
        if isinstance(source, TextSource)
        else isinstance(source, Lazy) and source.is_blank(name)
    )
    return None if blank else kind


def _conformed(columns: dict[str, tuple[str, Kind, Kind]], constants: dict[str, Column], part: Part) -> Iterator[Batch]:
    for batch in part():
        result = {name: value[np.zeros(batch.size, np.intp)] for name, value in constants.items()}
        for name, (spelt, stored_kind, kind) in columns.items():
            column = as_kind(kind, stored_kind, batch.columns[spelt], f"Column {name!r}")
            unordered = isinstance(column, Levels) and kind == "text"
            result[name] = replace(column, declared=False) if unordered else column  # type: ignore[type-var]
        yield Batch(batch.size, result)
