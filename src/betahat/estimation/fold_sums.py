"""One pass that keeps a summary for each part of the rows, and what follows from sums of those summaries."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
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
from betahat.estimation.model import Model, rows_changed
from betahat.estimation.passes import Passes
from betahat.estimation.refitting import part_of_summary
from betahat.estimation.solver.solving import solve
from betahat.estimation.solver.summary import Recipe, Summary, summarise
from betahat.linalg.doubled import rounded
from betahat.linalg.threads import blas_for, in_threads
from betahat.sources.base import Batch, Source
from betahat.spelling import option

_SORTED_NUMBERS = 3 << 19
_LEAST_RUN = 2048
MOST_NUMBERS = 1 << 26


@dataclass(frozen=True)
class ByPart:
    """A sum for each part that has any rows."""

    sums: dict[int, Any]

    def __add__(self, other: ByPart) -> ByPart:
        both = {part: self.sums[part] + other.sums[part] for part in self.sums.keys() & other.sums.keys()}
        return ByPart(self.sums | other.sums | both)


def by_part(function: Callable[[int, Batch], Any], key: str, parts: int, batch: Batch) -> ByPart:
    """`function(part, rows)` for the rows of each part, which the column `key` gives; -1 is no part."""
    length = max(_SORTED_NUMBERS // len(batch.columns), _LEAST_RUN * parts)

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


def _at_rows(function: Callable[[int, Batch], Any], part: int, rows: Batch, places: Indices) -> Any:
    try:
        return function(part, rows)
    except RowError as error:
        raise error.at(places[error.row]) from None


def summaries(recipe: Recipe, source: Source, key: str, parts: int) -> dict[int, Summary]:
    """Of each part that has rows. All have a count for every level of the design, so any sum can be solved."""
    design = recipe.design
    if parts * design.layout.structure.size**2 > MOST_NUMBERS:
        most = MOST_NUMBERS // design.layout.structure.size**2
        way_out = f"Use {option('folds', most)} or fewer" if most > 1 else "Absorb its largest factor"
        raise LimitError(f"{parts:,} folds of a model with {len(design.names):,} columns are too large. {way_out}.")
    passes = Passes(source, design.plan.columns)
    found = passes.over(partial(by_part, lambda _, rows: summarise(recipe, rows), key, parts))
    sums: dict[int, Summary] = found.sums if found else {}
    for summary in sums.values():
        for factor, levels in design.factors.items():
            summary.tallies[factor] = Tally(dict.fromkeys(levels, 0) | summary.tallies[factor].counts, False)
    return sums


class PartProducts(NamedTuple):
    grams: Floats
    """For each part, the weighted cross-products of the design's columns, the response and, last, the constant."""
    shifts: Floats
    """What was taken off each of those columns first. All 0 in a model with no intercept."""
    rows: Indices


def cross_products(design: Design, source: Source, key: str, parts: int) -> PartProducts:
    """For a method that needs no least-squares fit first. The response is less any offset."""
    layout, k = design.layout, len(design.names)
    firsts = (block for batch in source.batches(design.plan.columns) for block in _blocks(design, batch))
    shifts = next((block.shifts for block in firsts if len(block)), np.zeros(len(layout.shifted)))
    found = summaries(Recipe(design, shifts), source, key, parts)
    origin = layout.origin(shifts)
    plain = (origin.anchor == 0) & ~np.isin(np.arange(k + 1), list(origin.further)) & design.formula.intercept
    others = replace(origin, shift=np.append(origin.shift * ~plain, 0.0), anchor=np.append(origin.anchor, 0))
    columns = np.append(np.arange(k + 1), 0 if design.formula.intercept else k + 1)
    grams, rows = np.zeros((parts, k + 2, k + 2)), np.zeros(parts, np.intp)
    for part, summary in found.items():
        whole, rows[part] = rounded(summary.gram)[np.ix_(columns, columns)], summary.n
        grams[part] = others.from_working(others.from_working(whole).T) if others.shift.any() else whole
    return PartProducts(grams, np.append(origin.shift * plain, 0.0), rows)


def _blocks(design: Design, batch: Batch) -> Any:
    return Blocks(design, batch, None).between(0, batch.size, 1024)


class HeldOut(NamedTuple):
    """The errors in some rows, as weighted sums. The response is less any offset."""

    rows: int
    weight: float
    mean: float
    spread: float
    """The response's sum of squares about its mean."""
    errors: float
    squares: float


class PartSummaries:
    """A fitted model's summary, part by part. It is taken again in more digits if a sum of parts needs that."""

    def __init__(self, model: Model, source: Source, key: str, parts: int, wider: PartSummaries | None = None) -> None:
        """`wider` is that of a model with more terms, on the same rows and parts, which may spare the pass."""
        estimate = model.estimate.ordinary
        self._rows, self._moments = (source, key, parts), estimate.sample.moments
        self.recipe: Recipe
        self.parts: list[Summary]
        if wider and (narrowed := wider._narrowed(estimate.design)):
            self.recipe, self.parts = narrowed
            return
        self.recipe = model.last_pass[0] if model.last_pass else Recipe(estimate.design, estimate._shifts)
        if self.recipe.slices == 1 and not estimate.absorbed:  # the sums are then of residuals, and cancel no digits
            self.recipe = replace(self.recipe, guess=estimate._coordinates.solution)
        self.parts = self._read(self.recipe)

    def _read(self, recipe: Recipe) -> list[Summary]:
        """The rows are taken as the fitted ones if their inputs have the same sums of squares."""
        source, _, count = self._rows
        found, plan = summaries(recipe, *self._rows), recipe.design.plan
        inputs = [0, *(row for row, key in enumerate(plan.numeric, 1) if key != plan.weights)]
        squares = sum(part.moments[1, inputs] for part in found.values() if part.gram is not None)
        fitted = self._moments[1, inputs]
        with np.errstate(invalid="ignore"):  # an input that is only logged may be too large to square
            differs = (np.abs(squares - fitted) > 1e-9 * fitted).any()
        if differs or len(found) < count:
            raise rows_changed(source.label)
        return [found[part] for part in range(count)]

    def _narrowed(self, design: Design) -> tuple[Recipe, list[Summary]] | None:
        if design.formula.absorbed or design.state != {key: self.recipe.design.state.get(key) for key in design.state}:
            return None
        found = list(filter(None, (part_of_summary(self.recipe, part, design) for part in self.parts)))
        return (found[0][0], [part for _, part in found]) if found else None

    def lies_far_off(self, summary: Summary) -> bool:
        """Whether a wild value elsewhere has put the common origin so far from these rows that they lose digits."""
        shifts, ranges = summary.shifts[1 : 1 + len(summary.lows)], summary.highs - summary.lows
        return bool(((ranges > 0) & (np.abs(shifts - summary.lows) > 1e6 * ranges)).any())

    def solved(self, summary: Summary, rows: Callable[[], Source]) -> Estimate | None:
        """The fit to a sum of the `parts`; None if those have just been taken again, and must be added anew.

        Absorbed factors are swept out row by row where digits are short, and for that `rows` gives the summed ones.
        """
        recipe, earlier, absorbed = self.recipe, None, None
        design = recipe.design
        while True:
            if design.formula.absorbed:
                from betahat.estimation.absorbed.sweep import swept

                absorbed, summary = swept(recipe, summary, earlier)
            with blas_for(len(design.names)):
                outcome = solve(recipe, summary, saturated=True, absorbed=absorbed)
            if isinstance(outcome, Estimate):
                return outcome
            recipe, earlier = Recipe(design, recipe.shifts, None, outcome, absorbed), summary
            if not absorbed:
                self.recipe, self.parts = recipe, self._read(recipe)
                return None
            summary = replace(_total(recipe, rows()), tallies=summary.tallies)

    def held_out(self, part: int, estimate: Estimate) -> HeldOut | None:
        """e'We = v'Gv, with G the part's cross-products of [X y] and v = (-b, 1).

        None where only the rows can tell: if some may not be estimable, or float64 would not do.
        """
        recipe, summary, k = self.recipe, self.parts[part], len(estimate.design.names)
        if recipe.slices > 1 or estimate.design is not recipe.design or estimate.rank < k or estimate.absorbed:
            return None
        gram, guess = rounded(summary.gram), np.zeros(k) if recipe.guess is None else recipe.guess
        constant, weight = gram[0 if recipe.design.formula.intercept else k + 1, : k + 1], float(summary.moments[0, 0])
        vectors = np.column_stack([[guess, guess - estimate._coordinates.solution], np.ones(2)])
        total, errors = (vectors @ constant).tolist()
        squares, squared_errors = np.vecdot(vectors @ gram[: k + 1, : k + 1], vectors).tolist()
        spread, sizes = squares - total**2 / weight, np.abs(vectors) @ np.sqrt(gram.diagonal()[: k + 1])
        if squared_errors < 1e-6 * sizes[1] ** 2 or (summary.n > 1 and spread < 1e-6 * sizes[0] ** 2):
            return None
        mean = total / weight + float(estimate._coordinates.origin.shift[-1])
        return HeldOut(summary.n, weight, mean, spread * (summary.n > 1), errors, squared_errors)


def _total(recipe: Recipe, source: Source) -> Summary:
    total = Passes(source, recipe.design.plan.columns).over(partial(summarise, recipe))
    assert total is not None
    return total
