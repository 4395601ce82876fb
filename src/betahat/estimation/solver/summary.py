"""The summary of some rows: the cross-products of [X y], and the few counts and ranges beside them. Summaries add."""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import NONE_DROPPED, Blocks
from betahat.design.design import Design
from betahat.design.levels import Tally
from betahat.design.rounding import atom_units
from betahat.formula.terms import Variable
from betahat.linalg.crossproducts import CrossProducts
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.reduction import Reduction
from betahat.linalg.threads import blas_for, in_threads
from betahat.sources.base import Batch

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed
    from betahat.estimation.absorbed.totals import BatchTotals

_TASK_NUMBERS = 1 << 21


@dataclass(frozen=True, eq=False)
class Recipe:
    """How a pass takes its cross-products."""

    design: Design
    shifts: Floats | None
    """For the rows of a block; None takes the means of the one block that there is."""
    guess: Floats | None = None
    """Rough coefficients. Their fit is taken off the response, so that a high R² costs no digits."""
    slices: int = 1
    """1 for float64; each further slice adds about 20 bits."""
    absorbed: Absorbed | None = None
    """What an earlier pass found of the absorbed factors, to be swept out row by row."""
    reduction: Reduction | None = None
    """A cheaper way than slicing every column, for a design with no coded ones."""


@dataclass(slots=True)
class Summary:
    n: int
    dropped: Counter[str]
    gram: Any
    """Of the working columns; None if there were no rows."""
    shifts: Any
    moments: Any
    """The weighted sums of the constant and the shifted numeric inputs, and of their squares."""
    lows: Any
    highs: Any
    log_weights: float
    tallies: dict[Variable, Tally]
    units: dict[Any, float]
    """The relative rounding error of each input or function of inputs (see design/rounding.py), from a precise pass."""
    single: bool
    """Whether any input is in single precision."""
    by_level: Any = None
    """The sums for the absorbed factors."""

    def __add__(self, other: Summary) -> Summary:
        if self.gram is None or other.gram is None:
            gram, moments = (other.gram, other.moments) if self.gram is None else (self.gram, self.moments)
        else:
            with np.errstate(over="ignore", invalid="ignore"):  # solving names the column that is too large
                gram = (self.gram if isinstance(self.gram, Doubled) else Doubled(self.gram)) + other.gram
                moments = self.moments + other.moments
        return Summary(
            self.n + other.n,
            self.dropped + other.dropped,
            gram,
            other.shifts if self.shifts is None else self.shifts,
            moments,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            self.log_weights + other.log_weights,
            {variable: tally.merged(other.tallies[variable], variable) for variable, tally in self.tallies.items()},
            {atom: max(self.units.get(atom, 0), other.units.get(atom, 0)) for atom in self.units | other.units},
            self.single or other.single,
            None if self.by_level is None else self.by_level + other.by_level,
        )


def summarise(recipe: Recipe, batch: Batch) -> Summary:
    """A large batch is cut into tasks for threads, in a way that does not depend on how many there are."""
    if not recipe.design.formula.absorbed or recipe.shifts is None:
        return _in_tasks(recipe, batch, None)
    from betahat.estimation.absorbed.totals import BatchTotals  # it needs scipy.sparse, which is slow to import

    totals = BatchTotals(recipe.design, batch)
    summary = _in_tasks(recipe, batch, totals)
    summary.by_level = totals.totals(summary.by_level)
    return summary


def _in_tasks(recipe: Recipe, batch: Batch, totals: BatchTotals | None) -> Summary:
    sweep = recipe.absorbed.sweep(batch, fitting=True) if recipe.absorbed else None
    blocks = Blocks(recipe.design, batch, recipe.shifts, precise=recipe.slices > 1, summing=True, correction=sweep)
    length = batch.size if recipe.shifts is None else blocks.length()
    layout = recipe.design.layout
    structure = layout.structure
    copies = 1 if recipe.reduction else recipe.slices
    numbers = batch.size * (structure.height + 4 * len(structure.coded)) * copies
    tasks = min(numbers // _TASK_NUMBERS, numbers // (40 * structure.size**2), batch.size // 2048)
    if totals:  # each task has sums for every level
        tasks = min(tasks, batch.size // (4 * totals.levels))
    with blas_for(structure.height * copies, batch.size):
        if tasks < 2 or recipe.shifts is None:
            return _summarise(recipe, batch, blocks, totals, max(length, 1), (0, batch.size))
        spans = list(pairwise(np.linspace(0, batch.size, tasks + tasks % 2 + 1).astype(int).tolist()))
        # Threads gain only on long NumPy calls. With many factors the calls are short, and they would wait on the GIL.
        mapped = in_threads if structure.height * recipe.slices > 3 * len(layout.codings) else map
        return reduce(operator.add, mapped(partial(_summarise, recipe, batch, blocks, totals, length), spans))


@np.errstate(all="ignore")  # overflow shows in the cross-products, where its column can be named
def _summarise(
    recipe: Recipe, batch: Batch, blocks: Blocks, totals: BatchTotals | None, length: int, span: tuple[int, int]
) -> Summary:
    design, (start, stop) = recipe.design, span
    plan, layout = design.plan, design.layout
    products = CrossProducts(layout.structure, recipe.slices, plan.weights is not None, recipe.reduction)
    counts = [np.zeros(len(factor.labels), np.int64) for factor in blocks.factors]
    single = any(batch.columns[key].dtype.char in "ef" for key in plan.numeric)  # type: ignore[union-attr]
    result = Summary(
        0, NONE_DROPPED, None, None, None, np.inf, -np.inf, 0.0, {}, {}, single, totals and totals.new_sums()
    )
    for block in blocks.between(start, stop, length):
        first = block.span.start == start
        copies = np.asarray(block.column(plan.weights), np.float64) if plan.weights and plan.by_frequency else None
        result.n += len(block) if copies is None else int(copies.sum())
        result.lows = block.lows if first else np.minimum(result.lows, block.lows)
        result.highs = block.highs if first else np.maximum(result.highs, block.highs)
        if block.dropped:
            result.dropped = result.dropped + block.dropped
        for count, factor in zip(counts, blocks.factors, strict=True):
            codes = block.take(factor.codes).astype(np.intp, copy=False)
            count += np.bincount(codes, copies, len(count)).astype(np.int64, copy=False)
        if totals:
            totals.add(block, result.by_level)
        numbers = block.numbers
        if numbers is None:
            continue
        result.shifts = block.shifts
        if recipe.guess is not None:
            numbers[layout.response_row] -= block.times(recipe.guess)
        if recipe.slices > 1 and not result.units:
            result.units = atom_units(block)
        if block.weights is not None:
            numbers *= np.sqrt(block.weights) if recipe.slices == 1 else Doubled(block.weights).sqrt()
            result.log_weights += float(np.log(block.weights).sum()) if copies is None else 0.0
        products.add(numbers, block.codes)
    if result.shifts is not None:
        result.gram = products.matrix()
        dense = rounded(products.dense)
        result.moments = np.array([dense[0], dense.diagonal()])
    for variable, factor, count in zip(plan.factors, blocks.factors, counts, strict=True):
        result.tallies[variable] = Tally.of(variable, factor, count)
    return result
