"""Weighted means over the fitted rows: from the cross-products where they hold them, and else from a pass."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from itertools import product
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms import width
from betahat.effects.parts import TermPart, level_codes
from betahat.errors import DataError, ModelError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock, Model
from betahat.formula.syntax import canonical, names_in
from betahat.formula.terms import Variable
from betahat.linalg.doubled import Doubled, rounded
from betahat.sources.base import Batch, Column, Levels

Given = Mapping[str, Column]
"""Inputs that are set to one value in every row. Each column has a value for each of several such settings."""


class RowMeans:
    def __init__(self, fitted: Estimate | Model) -> None:
        self._model = fitted if isinstance(fitted, Model) else None
        self.estimate: Estimate = fitted.estimate if isinstance(fitted, Model) else fitted
        self.known = dict(self._model.averages) if self._model else {}
        """All that has taken a pass, by a text that says what it is. A saved model keeps this."""
        self.lacking = False
        """Whether a mean was wanted that only the rows could give, and they are gone."""

    def from_pass(
        self, key: str, function: Callable[[FittedBlock], Any], conclude: Callable[[Any], Floats]
    ) -> Floats | None:
        """What `conclude` makes of the function's sum over the rows; None if they are gone."""
        if key not in self.known and self._model:
            with suppress(DataError, ModelError):
                self.known[key] = tuple(conclude(self._model.ordinary.unrepeated.sum_blocks(function)).tolist())
        return np.array(self.known[key]) if key in self.known else None

    def is_beyond_rows(self, rows: Floats) -> bool:
        """Whether a case has more leverage than any fitted row, as an unseen combination of values has."""
        limit = self._model.greatest_reach if self._model and not self.estimate.errors else None
        return limit is not None and not np.square(self.estimate.whiten(rows)).sum() <= limit * (1 + 1e-7)

    def of_product(self, parts: Sequence[TermPart], given: Given) -> Doubled | None:
        """The mean of each product of one column from each part, the first varying fastest.

        A factor has all its levels. There is a row for each setting of the `given` inputs, or else one.
        """
        estimate = self.estimate
        if not parts or not (given or estimate.ill_conditioned or any(part.per for part in parts)):
            means = np.array([self._of_column(frozenset(choice)) for choice in self._choices(parts)])
            if not np.isnan(means).any():
                return Doubled(means[None])

        def conclude(sums: Doubled) -> Floats:
            with np.errstate(all="ignore"):
                means = sums[:, :-1] / sums[:, -1:]
            return np.ravel([means.high, means.low])

        found = self.from_pass(_key(parts, given), partial(_all_sums, estimate, tuple(parts), given), conclude)
        return None if found is None else Doubled(*found.reshape(2, _settings(given), -1))

    def _choices(self, parts: Sequence[TermPart]) -> Any:
        levels = self.estimate.design.factors
        columns = [[(one, which) for which in levels.get(one) or range(width(one.expression))] for one, _ in parts]
        return product(*reversed(columns))

    @cached_property
    def _columns(self) -> dict[frozenset[tuple[Variable, Any]], float]:
        """The mean of each design column, by its parts."""
        estimate, found = self.estimate.ordinary, {frozenset[tuple[Variable, Any]](): 1.0}
        if estimate.centred:
            for column, mean in zip(estimate.design.layout.columns, estimate.mean_of(estimate.factor), strict=True):
                found[frozenset((*column.product, *column.cell))] = mean
        return found

    def _of_column(self, parts: frozenset[tuple[Variable, Any]]) -> float:
        """A baseline, which has no column, has what the other levels leave of the whole. NaN if that is not known."""
        if parts in self._columns:
            return self._columns[parts]
        levels = self.estimate.design.factors
        for factor, label in parts:
            if factor in levels and label == levels[factor][0]:
                rest = parts - {(factor, label)}
                others = [self._of_column(rest | {(factor, level)}) for level in levels[factor][1:]]
                if not math.isnan(mean := self._of_column(rest) - math.fsum(others)):
                    return mean
        return math.nan


def _key(parts: Sequence[TermPart], given: Given) -> str:
    texts = [canonical(one.expression) + (f" per {canonical(per)}" if per else "") for one, per in parts]
    values = {
        key: [one.labels[code] for code in one.codes] if isinstance(one, Levels) else one.tolist()
        for key, one in given.items()
    }
    return " * ".join(texts) + "".join(f", {key} = {value!r}" for key, value in sorted(values.items()))


def _settings(given: Given) -> int:
    return max(map(len, given.values()), default=1)


def _all_sums(estimate: Estimate, parts: Sequence[TermPart], given: Given, fitted: FittedBlock) -> Doubled:
    settings = ({key: column[i : i + 1] for key, column in given.items()} for i in range(_settings(given)))
    sums = [_sums(estimate, parts, setting, fitted) for setting in settings]
    return Doubled(np.array([one.high for one in sums]), np.array([one.low for one in sums]))


def _sums(estimate: Estimate, parts: Sequence[TermPart], given: Given, fitted: FittedBlock) -> Doubled:
    """A block's weighted sums for `of_product`, and then its total weight."""
    design, block, size = estimate.design, fitted.block, len(fitted.block)
    keys = {name.key for part in parts for name in names_in(part.variable.expression)}
    columns_given = {key: column[np.zeros(size, int)] for key, column in given.items()}
    batch = Batch(size, {key: block.column(key) for key in keys.difference(given)} | columns_given)
    weights = np.ones(size) if block.weights is None else block.weights
    cells, count, numeric = np.zeros(size, np.intp), 1, []
    for part in parts:
        if levels := design.factors.get(part.variable):
            changed = given.keys() & {part.variable.name, *(name.key for name in names_in(part.variable.expression))}
            place = design.plan.factors.index(part.variable)
            cells += count * (level_codes(design, part.variable, batch) if changed else block.codes[place])
            count *= len(levels)
        else:
            columns = part.numbers(design, batch, estimate.ill_conditioned)
            numeric.append([(count * which, column) for which, column in enumerate(columns)])
            count *= len(columns)
    sums = Doubled(np.zeros(count + 1))
    with np.errstate(all="ignore"):
        for choice in product(*numeric):
            places = cells + sum(start for start, _ in choice)
            values: Any = reduce(operator.mul, (column for _, column in choice), np.ones(size))
            # Values far from 0 are summed about the first of them, so that their spread is not rounded away.
            first = rounded(values)[0] * estimate.ill_conditioned
            sums += Doubled(np.bincount(places, weights, count + 1).astype(float)) * first
            sums += np.bincount(places, weights * rounded(values - first), count + 1)
    sums[-1] = weights.sum()
    return sums
