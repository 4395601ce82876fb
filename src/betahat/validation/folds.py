"""Which fold each row belongs to. That depends on the usable rows and the seed alone, never on how they are read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from betahat.arguments import entropy, seed_number, whole_number
from betahat.arrays import Indices, Mask
from betahat.design.blocks import usable_rows
from betahat.design.evaluate import RowError, numbers_as_levels
from betahat.design.groups import Groups
from betahat.design.plan import Plan
from betahat.design.transforms import lone_column
from betahat.errors import DataError, LimitError, ModelError, choose, counted
from betahat.estimation.covariance.keyed import KeyedSums
from betahat.estimation.passes import Passes
from betahat.sources.base import Batch, Column, Levels, Overlay, Source, natural_order
from betahat.spelling import option
from betahat.validation.notes import HowSplit, Split

Sum = TypeVar("Sum", bound=Any)

FOLD = "\0fold"
"""The key of each row's part, counted from 0, in the batches of `Folds.dealt`; -1 for a row that is not used."""
USUAL_FOLDS = 10
MOST_FOLDS = 10_000
SPLITS = ("rows", "clusters", "time")


@dataclass(frozen=True, eq=False)
class Folds:
    """The usable rows, cut into parts. Each part is a fold, but for the first of a split in time, which only trains."""

    plan: Plan
    split: Split
    labels: tuple[str, ...]
    """One for each fold."""
    seed: int
    column: str | None = None
    """The column whose values decide; with None, the rows' order does."""
    groups: Groups | None = None
    part_of: Any = None
    """The part of each of the column's `groups`; or, forward along the rows, the first row of each fold."""
    complete: bool = False
    """Whether every row is known to be usable."""

    @classmethod
    def of(
        cls,
        plan: Plan,
        source: Source,
        folds: Any = USUAL_FOLDS,
        seed: Any = 0,
        split: Any = None,
        rows: int = 0,
        series: bool = False,
    ) -> Folds:
        """`folds`, `seed` and `split` are as the user gave them. `rows` are the usable ones, if their number is known.

        `source` has the plan's lags and exclusions, and repeats the rows of frequency weights, as a model's does.
        `series` says that the rows are in time order, although the plan does not show it.
        """
        seed = seed_number(seed)
        if isinstance(folds, str):
            if split is not None:
                raise ModelError(f"A column of folds settles the split, so leave {option('split')} out.")
            column = source.find(folds)
            groups, order, labels = _values(plan, source, column)
            if not 2 <= len(labels) <= MOST_FOLDS:
                error = LimitError if len(labels) > 1 else DataError
                has = counted(len(labels), "value")
                raise error(f"A column of folds needs from 2 to {MOST_FOLDS:,} values, and {column!r} has {has}.")
            return cls(plan, "column", labels, seed, column, groups, np.argsort(order))
        if isinstance(folds, Iterable):
            raise ModelError("folds is a number, or the name of a column; put the rows' folds in the data as a column.")
        wanted = whole_number(folds, "folds", 2, MOST_FOLDS)
        kind, key = _split(plan, split, series)
        if key is None:
            if not rows and kind == "time":
                rows = Passes(source, plan.columns).over(partial(_usable_count, plan)) or 0
            if kind == "time":
                starts = _forward_starts(rows, wanted, "row")
                return cls(plan, kind, _numbered(len(starts)), seed, part_of=starts)
            return cls(plan, kind, _numbered(_count(wanted, rows, "row") if rows else wanted), seed)
        groups, order, labels = _values(plan, source, key)
        if kind == "time":
            starts = _forward_starts(len(labels), wanted, "period")
            spans = zip(starts, [*starts[1:] - 1, len(labels) - 1], strict=True)
            names = tuple(labels[a] if a == b else f"{labels[a]} to {labels[b]}" for a, b in spans)
            return cls(plan, kind, names, seed, key, groups, np.searchsorted(starts, np.argsort(order), "right"))
        count = _count(wanted, len(labels), "cluster")
        parts = np.random.default_rng(entropy(seed)).permutation(len(labels)) % count
        return cls(plan, kind, _numbered(count), seed, key, groups, parts[np.argsort(order)])

    @property
    def forward(self) -> bool:
        return self.split == "time"

    @property
    def parts(self) -> int:
        return len(self.labels) + self.forward

    @property
    def tested(self) -> range:
        """The parts that are folds, in the order of `labels`."""
        return range(self.forward, self.parts)

    @property
    def note(self) -> HowSplit:
        return HowSplit(self.split, len(self.labels), self.column, self.seed)

    def trains(self, part: int, codes: Indices) -> Mask:
        """Whether each row, by its part, is in the training set of this one."""
        return (codes >= 0) & ((codes < part) if self.forward else (codes != part))

    def training(self, sums: Sequence[Sum]) -> Iterator[Sum]:
        """From a sum for each part, that of each fold's training set. They are added: a difference could lose all."""
        before = accumulate(sums[:-1])
        if self.forward:
            yield from before
            return
        after = list(accumulate(sums[:0:-1]))
        yield after.pop()
        for earlier in before:
            yield earlier + after.pop() if after else earlier

    def dealt(self, source: Source) -> Source:
        """The source, whose batches have the plan's columns and FOLD beside those asked for."""
        return _Dealt(source, self)

    def codes(self, batch: Batch, kept: Indices | None, earlier: int) -> Indices:
        """The parts of a batch's usable rows, which come after so many `earlier` ones."""
        size = batch.size if kept is None else len(kept)
        if self.groups is not None and self.column is not None:
            column = batch.columns[self.column]
            found: Indices = self.part_of[self.groups.find([column if kept is None else column[kept]])]
            return found
        if self.forward:
            return np.searchsorted(self.part_of, np.arange(earlier, earlier + size), "right")
        return self._shuffled(earlier, size)

    def _shuffled(self, start: int, size: int) -> Indices:
        """The rows are dealt like cards: each round gives every fold one, in a random order. So n need not be known."""
        skipped = start % self.parts
        stream = np.random.PCG64(entropy(self.seed)).advance(start - skipped)
        keys = stream.random_raw((-(-(skipped + size) // self.parts), self.parts))
        # A key's last bits are made its place, since NumPy sorts twice as fast as it argsorts.
        places = np.uint64((1 << self.parts.bit_length()) - 1)
        keys &= ~places
        keys |= np.arange(self.parts, dtype=np.uint64)
        keys.sort(axis=1)
        keys &= places
        order: Indices = keys.view(np.int64).ravel()
        return order[skipped : skipped + size]


class _Dealt(Overlay):
    def __init__(self, source: Source, folds: Folds) -> None:
        super().__init__(source)
        self._folds = folds

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        folds, plan, earlier = self._folds, self._folds.plan, 0
        for batch in self.source.batches(list(dict.fromkeys([*plan.columns, *names, *filter(None, [folds.column])]))):
            kept = None if folds.complete else usable_rows(plan, batch, plan.columns)[0]
            codes = found = folds.codes(batch, kept, earlier)
            if kept is not None:
                codes = np.full(batch.size, -1)
                codes[kept] = found
            earlier += len(found)
            yield Batch(batch.size, batch.columns | {FOLD: codes})


def _split(plan: Plan, split: Any, series: bool) -> tuple[Split, str | None]:
    """The kind of split, and the column that it follows."""
    offered: dict[Split, str | None] = {}
    if plan.time or ((plan.lags or plan.errors or series) and not plan.unit):
        offered["time"] = plan.time
    if plan.clusters or plan.unit:
        offered["clusters"] = plan.clusters[0] if plan.clusters else plan.unit
    if split is not None:
        kind = choose(split, SPLITS, "split")
        if kind == "rows":
            return "rows", None
        if kind not in offered:
            role = option("time" if kind == "time" else "cluster")
            raise ModelError(f"{option('split', kind)} needs a model with {role}, and this one has none.")
        return next(pair for pair in offered.items() if pair[0] == kind)
    factors = (*plan.factors, *(variable for term in plan.formula.absorbed for variable in term.variables))
    with_effects = {column.key for factor in factors if (column := lone_column(factor.expression))}
    for pair in offered.items():
        if pair[1] not in with_effects:
            return pair
    if offered:
        name = next(iter(offered.values()))
        raise ModelError(
            f"Each {name} has an effect of its own in this model, so one that is held out whole cannot be predicted. "
            f"{option('split', 'rows')} holds out single rows instead, for the error in more rows of a known {name}."
        )
    return "rows", None


def _usable_count(plan: Plan, batch: Batch) -> int:
    kept, _ = usable_rows(plan, batch, plan.columns)
    return batch.size if kept is None else len(kept)


def _keys(plan: Plan, name: str, batch: Batch) -> KeyedSums | None:
    kept, _ = usable_rows(plan, batch, plan.columns)
    column = batch.columns[name] if kept is None else batch.columns[name][kept]
    if (lacking := column.codes < 0 if isinstance(column, Levels) else ~np.isfinite(column)).any():
        row = int(lacking.argmax())
        raise RowError(f"{name!r} has no value", row if kept is None else kept[row], ". Give every row its fold.")
    return KeyedSums.of([column]) if len(column) else None


def _values(plan: Plan, source: Source, name: str) -> tuple[Groups, Indices, tuple[str, ...]]:
    """A column's values in the usable rows; their order, the same whether read as numbers or as text; their labels."""
    found = Passes(source, list(dict.fromkeys((*plan.columns, name)))).over(partial(_keys, plan, name))
    if found is None:
        raise DataError(f"No row of {source.label} can be used.")
    column: Column = found.total()[0][0]
    levels = column if isinstance(column, Levels) else numbers_as_levels(column, source.kind(name) == "date")
    places = {levels.labels[code]: place for place, code in enumerate(levels.codes.tolist())}
    labels = tuple(natural_order(places) if isinstance(column, Levels) else places)
    return Groups((column,)), np.array([places[label] for label in labels]), labels


def _count(wanted: int, most: int, unit: str) -> int:
    """The usual number of folds gives way where there are fewer things to hold out."""
    if most < 2:
        raise ModelError(f"There are too few {unit}s to cross-validate: only {most} could be held out.")
    if wanted > most and wanted != USUAL_FOLDS:
        raise ModelError(
            f"{wanted:,} folds are too many for {most:,} {unit}s to hold out. Use {option('folds', most)}."
        )
    return min(wanted, most)


def _forward_starts(periods: int, wanted: int, unit: str) -> Indices:
    """The later half is cut into folds. Fits to less would show mostly what a short history costs."""
    later = periods // 2
    count = _count(wanted, later, unit)
    starts: Indices = periods - later + np.arange(count) * later // count
    return starts


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, count + 1)))
