"""Differences among marginal means or slopes: each pair, each against a control, or any contrast."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import Floats
from betahat.effects.dunnett import MOST_COMPARISONS
from betahat.effects.grid import ReferenceGrid
from betahat.effects.means import compared_points, crossed_with
from betahat.effects.multiplicity import ADJUSTMENTS, adjusted
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import Adjusted, ColumnMeaning, NotAContrast, NotEstimable
from betahat.effects.own_unit import median_contrasts, percent_columns, scale_without_ratios
from betahat.effects.quantities import not_estimable, response_name
from betahat.effects.slopes import SlopeScale
from betahat.errors import LimitError, ModelError, choose, listing, suggestion
from betahat.inference.distributions import checked_level, ratio
from betahat.inference.statistics import with_intervals
from betahat.note import Note
from betahat.spelling import either, option
from betahat.table import Table, number

MOST_PAIRS = 50_000
_PIECE = 1024


class Comparisons:
    """The means at each level of some factors, or the slopes in a predictor there, within each group of `by`."""

    def __init__(self, grid: ReferenceGrid, factors: Any, by: Any, at: Any, slope: Any, level: float) -> None:
        self._grid, self._level = grid, checked_level(level)
        self._keys, self._points = keys, points = compared_points(grid, factors, by, at)
        self._scale = None if slope is None else SlopeScale.named(grid, slope)
        self._cells = list(zip(*(points[key] for key in keys), strict=True))[
            : math.prod(len(set(points[key])) for key in keys)
        ]
        self._labels = [
            ", ".join(grid.inputs[k].text(v) for k, v in zip(keys, one, strict=True)) for one in self._cells
        ]
        self._groups = len(points[keys[0]]) // len(self._cells)

    def pairs(self, control: Any, adjust: Any) -> Table:
        each, default = len(self._cells), "tukey" if control is None else "dunnett"
        adjustment = choose(adjust or default, ADJUSTMENTS, "adjust")
        if each < 2:
            raise ModelError(f"A comparison needs two or more values of {listing(self._keys)}.")
        if adjustment == "dunnett" and control is None:
            raise ModelError(
                f"Dunnett's method compares each level with one control. Name it with {option('control')}."
            )
        if adjustment == "dunnett" and each - 1 > MOST_COMPARISONS:
            raise LimitError(f"Dunnett's method takes {MOST_COMPARISONS} comparisons. Use {option('adjust', 'holm')}.")
        if (count := self._groups * (math.comb(each, 2) if control is None else each - 1)) > MOST_PAIRS:
            raise LimitError(
                f"That makes {count:,} pairs, and the limit is {MOST_PAIRS:,}. Choose some levels with {option('at')}."
            )
        if control is None:
            left, right = np.triu_indices(each, 1)
        else:
            left, right = np.delete(np.arange(each), self._place(control)), np.full(each - 1, self._place(control))
        weights = np.zeros((len(left), each))
        weights[np.arange(len(left)), left], weights[np.arange(len(left)), right] = 1, -1
        names = {"first": [self._labels[i] for i in left], "second": [self._labels[i] for i in right]}
        note = Adjusted(
            adjustment if len(left) > 1 else "none", self._groups > 1, "pair" if control is None else "control"
        )
        return self._table(weights, names, "difference", note)

    def contrasts(self, given: Any, adjust: Any) -> Table:
        named = isinstance(given, Mapping) and given and not any(np.isscalar(one) for one in given.values())
        weights = np.array([self._weights(one) for one in (given.values() if named else [given])])
        adjustment = choose(adjust or "none", ("holm", "bonferroni", "none"), "adjust")
        names = list(map(str, given)) if named else [self._written(weights[0])]
        note = Adjusted(adjustment if len(weights) > 1 else "none", self._groups > 1, "contrast")
        return self._table(weights, {"contrast": names}, "estimate", note)

    def _place(self, level: Any) -> int:
        """Of a level, given as a value for each factor or as it is printed."""
        if isinstance(level, str) and level in self._labels:
            return self._labels.index(level)
        if len(values := several(level)) == len(self._keys):
            cell = tuple(self._grid.checked(key, [value])[0] for key, value in zip(self._keys, values, strict=True))
            if cell in self._cells:
                return self._cells.index(cell)
        hint = suggestion(str(level), self._labels, "levels")
        raise ModelError(f"{level!r} is not among the levels of {listing(self._keys)} that are compared. {hint}")

    def _weights(self, given: Any) -> Floats:
        values = list(given.values()) if isinstance(given, Mapping) else several(given)
        places = list(map(self._place, given)) if isinstance(given, Mapping) else range(len(self._cells))
        finite = all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values)
        if len(set(places)) != len(values) or not finite or not any(values):
            first, *_, last = *self._labels, self._labels[-1]
            example = either(f"{{{first!r}: 1, {last!r}: -1}}", f"'{first}=1, {last}=-1'")
            raise ModelError(f"A contrast gives some levels one number each, not all 0, as in {example}.")
        return np.bincount(places, values, len(self._cells)).astype(float)

    def _written(self, weights: Floats) -> str:
        terms = sorted(zip(weights, self._labels, strict=True), key=lambda term: term[0] < 0)
        parts = (f"{'-+'[int(w > 0)]} {f'{number(abs(w))} × ' * int(abs(w) != 1)}{label}" for w, label in terms if w)
        return " ".join(parts).removeprefix("+ ")

    def _table(self, weights: Floats, names: dict[str, list[str]], name: str, adjustment: Adjusted) -> Table:
        grid, keys, points, scale = self._grid, self._keys, self._points, self._scale
        estimate, each = grid.estimate, len(self._cells)
        balanced = bool(np.allclose(weights.sum(axis=1) / np.abs(weights).sum(axis=1), 0, atol=1e-9))
        rows, nesting = estimable_rows(grid, points, scale.node if scale else None, keys if balanced else None)
        level_share = weights.sum(axis=1) * (not balanced and not scale)
        families = [self._family(weights, one, level_share, name, adjustment.method) for one in self._split(rows)]
        columns: dict[str, Any] = {key: np.concatenate([family[key] for family in families]) for key in families[0]}
        if np.isnan(columns[name]).all():
            raise not_estimable(estimate, f"A difference between levels of {listing(keys)}")
        multiples = columns.pop("multiple")
        depends = scale.depends_on(points) if scale else crossed_with(grid, keys, points)
        notes: list[Note] = [adjustment] if name == "difference" or len(weights) > 1 else []
        if not scale and balanced:
            columns |= percent_columns(estimate, columns, name)
        if not scale and (unit := scale_without_ratios(estimate)):
            whole = zip(self._split(estimable_rows(grid, points)[0]), self._split(multiples), strict=True)
            medians = [median_contrasts(estimate, unit, one, weights, multiple, name) for one, multiple in whole]
            columns |= {key: np.concatenate([one[key] for one in medians]) for key in medians[0]}
            notes.append(ColumnMeaning(f"median_{name}", unit.name))
        notes += [NotAContrast()] * (not balanced)
        notes += (
            grid.held(depends) if scale or (balanced and "median_lower" not in columns) else grid.held_for_means(points)
        )
        notes += [*nesting, *grid.beyond(points)]
        if unknown := int(np.isnan(columns[name]).sum()):
            notes.append(NotEstimable(unknown, "difference" if name == "difference" else "contrast"))
        groups = {k: [v for v in values[::each] for _ in weights] for k, values in points.items() if k not in keys}
        columns = {key: labels * self._groups for key, labels in names.items()} | columns
        what = f"the slope in {scale.text}" if scale else f"the mean of {response_name(estimate)}"
        title = f"{'Differences' if name == 'difference' else 'Contrasts'} in {what} by {listing(keys)}"
        return Table(grid.columns(groups, columns) | columns, with_intervals(title, estimate, self._level), notes)

    def _split(self, values: Floats) -> list[Floats]:
        return np.split(values, self._groups)

    def _family(self, weights: Floats, rows: Floats, level_share: Floats, name: str, method: str) -> dict[str, Any]:
        """One group's columns. Comparisons that cannot be made, and means that are in no other, do not count."""
        finite, parts = np.isfinite(rows).all(axis=1), []
        for piece in (slice(start, start + _PIECE) for start in range(0, len(weights), _PIECE)):
            sums = weights[piece][:, finite] @ rows[finite]
            sums[weights[piece][:, ~finite].any(axis=1)] = np.nan
            found = self._grid.means(sums, level_share[piece])
            parts.append([found.values, found.errors, np.broadcast_to(found.df, len(found.values))])
        values, errors, df = np.hstack(parts)
        t, (p_values, multiples) = ratio(values, errors), np.full((2, len(values)), np.nan)
        known = ~np.isnan(errors)
        means = int(weights[~np.isnan(values)].any(axis=0).sum())
        root = found.vcov_root[known] if method == "dunnett" and errors[known].all() else None
        p_values[known], multiples[known] = adjusted(t[known], df[known], self._level, method, means, root)
        columns = {name: values, "std_error": errors, "t": t} | ({"df": df} if np.ndim(found.df) else {})
        limits = {"lower": values - multiples * errors, "upper": values + multiples * errors}
        return columns | {"p_value": p_values, **limits, "multiple": multiples}
