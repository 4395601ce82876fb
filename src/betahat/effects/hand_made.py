"""Columns that were made from others before the fit: squares, products, and the dummies of one factor.

The formula treats them as free to change alone, which they are not. The cross-products show them.
"""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.effects.grid import is_two_valued
from betahat.effects.notes import ReadAs
from betahat.effects.row_means import RowMeans
from betahat.estimation.model import FittedBlock
from betahat.formula.syntax import Call, Expression, Name, map_names, names_in

_MOST_COLUMNS = 300
_MOST_TRIED = 4
_CLOSE = 3e-7
"""Such columns are often stored as float32."""


class HandMade:
    """Among the numeric columns that are terms by themselves."""

    def __init__(self, row_means: RowMeans) -> None:
        self._row_means = row_means
        self._estimate = estimate = row_means.estimate
        self._places = {
            name: j
            for j, column in enumerate(estimate.design.layout.columns)
            if len(column.product) == 1 and not column.cell
            if isinstance(name := column.product[0][0].expression, Name) and name.key in estimate.spreads
            if estimate.spreads[name.key].low < estimate.spreads[name.key].high
        }
        self._names = list(self._places)[:_MOST_COLUMNS]
        self._low, self._high, self._mean, self._sd = np.reshape(
            [estimate.spreads[one.key] for one in self._names], (-1, 4)
        ).T
        two_valued = np.array([is_two_valued(estimate, name.key) for name in self._names], bool)
        self._dummy = two_valued & (self._low == 0) & (self._high == 1)

    @cached_property
    def _moments(self) -> Floats:
        """The mean of the product of each two."""
        if len(self._names) < 2:
            return np.zeros((len(self._names),) * 2)
        estimate, places = self._estimate.ordinary, [self._places[name] for name in self._names]
        between = estimate.absorbed.explained[np.ix_(places, places)] if estimate.absorbed else 0.0
        columns = estimate.factor[:, places]
        moments: Floats = (columns.T @ columns + between) / estimate.total_weight
        return moments

    @cached_property
    def products(self) -> dict[Name, tuple[Name, Name]]:
        """Each column that is the product of two others, or the square of one."""
        found: dict[Name, tuple[Name, Name]] = {}
        for c, name in enumerate(self._names):
            matches = np.triu(_close(self._moments, self._mean[c])) & (abs(self._mean[c]) > 1e-3 * self._sd[c])
            for a, b in np.argwhere(matches)[:_MOST_TRIED].tolist():
                pair = self._names[a], self._names[b]
                if name not in names_in(_written_out(Call("*", pair), found)) and self._is_product(c, a, b):
                    found[name] = pair
                    break
        return found

    def _is_product(self, c: int, a: int, b: int) -> bool:
        """Given that c has the mean of a times b."""
        moments = self._moments
        if a == b:
            return not self._dummy[a] and bool(_close(max(self._low[a] ** 2, self._high[a] ** 2), self._high[c]))
        if self._dummy[a] or self._dummy[b]:  # c is 0 where the dummy is, and the mean of (c - ab)² is 0
            a, b = (a, b) if self._dummy[a] else (b, a)
            return bool(_close(moments[a, c], self._mean[c]) and _close(moments[b, c], moments[c, c]))
        keys = [self._names[j].key for j in (c, a, b)]
        unequal = self._row_means.from_pass(f"{keys[0]} is not {keys[1:]}", partial(_unequal, keys), np.sign)
        return unequal is not None and not unequal.any()

    @property
    def derived(self) -> dict[Name, Expression]:
        return {name: _written_out(name, self.products) for name in self.products}

    def notes(self, applied: bool, key: str | None = None) -> tuple[ReadAs, ...]:
        """On all of the products, or on those that involve one column."""
        named = [(name.key, (a.key, b.key)) for name, (a, b) in self.products.items()]
        chosen = tuple((name, pair) for name, pair in named if key in (None, name, *pair))
        return (ReadAs(chosen, applied),) if chosen else ()

    @cached_property
    def dummies(self) -> dict[str, tuple[tuple[str, ...], bool]]:
        """For each dummy in a set of which no two are ever 1 together: that set, and whether one always is."""
        sets: list[list[int]] = []
        for j in (j for j in np.flatnonzero(self._dummy).tolist() if self._names[j] not in self.products):
            # The latest set comes first: a factor's dummies are written together, and rare ones may miss by chance.
            fitting = (members for members in reversed(sets) if (np.abs(self._moments[j, members]) < 1e-11).all())
            if members := next(fitting, None):
                members.append(j)
            else:
                sets.append([j])
        found = [(tuple(self._names[j].key for j in one), bool(abs(self._mean[one].sum() - 1) < 1e-11)) for one in sets]
        return {key: (keys, exhaustive) for keys, exhaustive in found if len(keys) > 1 for key in keys}


def _written_out(node: Expression, products: dict[Name, tuple[Name, Name]]) -> Expression:
    return map_names(node, lambda name: _written_out(Call("*", products[name]), products) if name in products else name)


def _unequal(keys: list[str], fitted: FittedBlock) -> Floats:
    c, a, b = (np.asarray(fitted.block.column(key), np.float64) for key in keys)
    return np.array([np.count_nonzero(~_close(a * b, c))], np.float64)


def _close(one: Floats | float, other: Floats | float) -> Mask:
    return np.asarray(np.abs(one - other) <= _CLOSE * np.abs(other))
