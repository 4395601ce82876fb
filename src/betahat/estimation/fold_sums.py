"""One pass that keeps a summary for each part of the rows, and what follows from sums of those summaries."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import Blocks
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.levels import Tally
from betahat.errors import LimitError
from betahat.estimation.estimate import Estimate
from betahat.estimation.passes import Passes
from betahat.estimation.solver.summary import Recipe, Summary, summarise
from betahat.linalg.doubled import rounded
from betahat.linalg.threads import in_threads
from betahat.sources.base import Batch, Source
from betahat.spelling import option

_SORTED_NUMBERS = 1 << 20
MOST_NUMBERS = 1 << 26


@dataclass(frozen=True)
class ByPart:
    """A sum for each part that has any rows."""

    sums: dict[int, Any]

    def __add__(self, other: ByPart) -> ByPart:
        both = {part: self.sums[part] + other.sums[part] for part in self.sums.keys() & other.sums.keys()}
        return ByPart(self.sums | other.sums | both)


def by_part(function: Any, key: str, parts: int, batch: Batch) -> ByPart:
    """`function(part, rows)` for the rows of each part, which the column `key` gives; -1 is no part."""
    length = max(_SORTED_NUMBERS // len(batch.columns), 2048 * parts)

    def of_run(start: int) -> ByPart:
        run = batch[start : start + length]
        return ByPart({part: _at_rows(function, part, rows, start + at) for part, rows, at in _cut(run, key, parts)})

    return reduce(operator.add, in_threads(of_run, range(0, batch.size, length)), ByPart({}))


def _cut(batch: Batch, key: str, parts: int) -> Iterator[tuple[int, Batch, Indices]]:
    codes = np.asarray(batch.columns[key], np.int16)  # which NumPy sorts in linear time
    order = codes.argsort(kind="stable")
    bounds = codes.take(order).searchsorted(np.arange(parts + 1, dtype=np.int16)).tolist()
    ordered = Batch(batch.size, {name: column[order] for name, column in batch.columns.items() if name != key})
    for part, (start, stop) in enumerate(pairwise(bounds)):
        if start < stop:
            yield part, ordered[start:stop], order[start:stop]


def _at_rows(function: Any, part: int, rows: Batch, places: Indices) -> Any:
    try:
        return function(part, rows)
    except RowError as error:
        raise error.at(places[error.row]) from None


def summaries(recipe: Recipe, source: Source, key: str, parts: int) -> list[Summary]:
    """Each part's. All have a count for every level of the design, so that any sum of them can be solved."""
    design = recipe.design
    if parts * design.layout.structure.size**2 > MOST_NUMBERS:
        most = MOST_NUMBERS // design.layout.structure.size**2
        way_out = f"Use {option('folds', most)} or fewer" if most > 1 else "Absorb its largest factor"
        raise LimitError(f"{parts:,} folds of a model with {len(design.names):,} columns are too large. {way_out}.")
    passes = Passes(source, design.plan.columns)
    empty = passes.first(lambda batch: summarise(recipe, batch[:0]))
    found = passes.over(partial(by_part, lambda _, rows: summarise(recipe, rows), key, parts))
    assert empty is not None and found is not None
    empty.tallies = {factor: Tally(dict.fromkeys(levels, 0), False) for factor, levels in design.factors.items()}
    return [empty + found.sums[part] if part in found.sums else empty for part in range(parts)]


class CrossProducts(NamedTuple):
    grams: Floats
    """For each part, the weighted cross-products of the design's columns, the response and, last, the constant."""
    shifts: Floats
    """What was taken off each of those columns first. All 0 in a model with no intercept."""
    rows: Indices


def cross_products(design: Design, source: Source, key: str, parts: int) -> CrossProducts:
    """For a method that needs no least-squares fit first. The response is less any offset."""
    layout, k = design.layout, len(design.names)
    firsts = (block for batch in source.batches(design.plan.columns) for block in _blocks(design, batch))
    shifts = next((block.shifts for block in firsts if len(block)), np.zeros(len(layout.shifted)))
    found = summaries(Recipe(design, shifts), source, key, parts)
    origin = layout.origin(shifts)
    plain = (origin.anchor == 0) & ~np.isin(np.arange(k + 1), list(origin.further)) & design.formula.intercept
    others = replace(origin, shift=np.append(origin.shift * ~plain, 0.0), anchor=np.append(origin.anchor, 0))
    columns = np.append(np.arange(k + 1), 0 if design.formula.intercept else k + 1)
    grams = np.zeros((parts, k + 2, k + 2))
    for gram, summary in zip(grams, found, strict=True):
        if summary.gram is not None:
            whole = rounded(summary.gram)[np.ix_(columns, columns)]
            gram[:] = others.from_working(others.from_working(whole).T) if others.shift.any() else whole
    return CrossProducts(grams, np.append(origin.shift * plain, 0.0), np.array([summary.n for summary in found]))


def _blocks(design: Design, batch: Batch) -> Any:
    return Blocks(design, batch, None).between(0, batch.size, 1024)


class HeldOut(NamedTuple):
    """Weighted sums over some rows. The response is less any offset."""

    weight: float
    mean: float
    spread: float
    """The response's sum of squares about its mean."""
    errors: float
    squared_errors: float


def held_out(recipe: Recipe, summary: Summary, estimate: Estimate) -> HeldOut:
    """The errors of an estimate in the rows of a summary: e'We = v'Gv, with G that of [X y] and v = (-b, 1)."""
    k = len(recipe.design.names)
    gram, guess = rounded(summary.gram), np.zeros(k) if recipe.guess is None else recipe.guess
    constant = gram[0 if recipe.design.formula.intercept else k + 1]
    weight = float(summary.moments[0, 0])
    vectors = np.column_stack([[guess, guess - estimate._working_solution], np.ones(2)])
    total, errors = (vectors @ constant[: k + 1]).tolist()
    squares, squared_errors = np.vecdot(vectors @ gram[: k + 1, : k + 1], vectors).tolist()
    mean = total / weight + float(estimate._origin.shift[-1])
    return HeldOut(weight, mean, max(squares - total**2 / weight, 0.0), errors, max(squared_errors, 0.0))
