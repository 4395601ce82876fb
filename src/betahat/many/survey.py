"""The first pass: which groups there are, and which levels the factors have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.design.blocks import usable_rows
from betahat.design.design import Design
from betahat.design.groups import Groups
from betahat.design.levels import Tally, check_levels, factor_levels
from betahat.design.plan import Plan
from betahat.errors import DataError, listing
from betahat.estimation.pile import Pile
from betahat.estimation.state import state_sizes
from betahat.many.grouping import has_values
from betahat.sources.base import Batch


@dataclass(frozen=True)
class Sizes:
    """The number of rows in each of some groups."""

    groups: Groups
    rows: Indices

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def merged(cls, parts: Sequence[Sizes]) -> Sizes:
        groups, places = Groups.union([part.groups for part in parts])
        rows = np.bincount(np.concatenate(places), np.concatenate([part.rows for part in parts]), len(groups))
        return cls(groups, rows.astype(np.intp))


@dataclass(frozen=True)
class Survey:
    """What must be known before any sums are taken: the groups, and for each plan its factors' levels."""

    rows: int
    sizes: Pile[Sizes]
    tallies: list[dict[Any, Tally]]
    single_precision: bool

    def __add__(self, other: Survey) -> Survey:
        tallies = [
            {variable: tally.merged(theirs[variable], variable) for variable, tally in mine.items()}
            for mine, theirs in zip(self.tallies, other.tallies, strict=True)
        ]
        single = self.single_precision or other.single_precision
        return Survey(self.rows + other.rows, self.sizes + other.sizes, tallies, single)

    def designs(self, plans: Sequence[Plan]) -> list[Design]:
        designs = []
        for plan, tallies in zip(plans, self.tallies, strict=True):
            levels = tuple(tally.levels(variable) for variable, tally in tallies.items())
            for variable, found in zip(plan.factors, levels, strict=True):
                if not found:
                    raise DataError(f"No row has a value in each of {listing(map(repr, plan.columns))}.")
                check_levels(plan, variable, found)
            designs.append(shared_design(plan, levels))
        return designs


def surveyed(plans: Sequence[Plan], by: Sequence[str], count: bool, batch: Batch) -> Survey:
    """Of one batch. The groups' rows are counted only if `count`."""
    keys = [batch.columns[name] for name in by]
    present, sizes = has_values(keys), []
    if count:
        groups, codes = Groups.of([key if present is None else key[present] for key in keys] or [np.zeros(batch.size)])
        sizes = [Sizes(groups, np.bincount(codes, minlength=len(groups)))]
    tallies: list[dict[Any, Tally]] = [{} for _ in plans]
    for plan, found in zip(plans, tallies, strict=True):
        kept = usable_rows(plan, batch, [*plan.columns, *by])[0] if plan.factors else None
        for variable in plan.factors:
            column = factor_levels(plan, variable, batch, {})
            codes = (column.codes if kept is None else column.codes[kept]).astype(np.intp, copy=False)
            found[variable] = Tally.of(variable, column, np.bincount(codes[codes >= 0], minlength=len(column.labels)))
    single = any(isinstance(column, np.ndarray) and column.dtype.char in "ef" for column in batch.columns.values())
    return Survey(batch.size, Pile(tuple(sizes), Sizes.merged), tallies, single)


def shared_design(plan: Plan, levels: tuple[tuple[str, ...], ...]) -> Design:
    """With every level that any fit has. Ones stand in for the constants that each fit learns for itself."""
    return Design(plan, levels, {call: (1.0,) * size for call, size in state_sizes(plan).items()})
