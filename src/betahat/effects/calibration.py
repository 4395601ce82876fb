"""Inverse prediction: the value of a predictor that gives an observed response."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import Floats
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.weights import weight_expression
from betahat.effects.averaging import grid_rows
from betahat.effects.grid import ReferenceGrid, along
from betahat.effects.notes import Calibrated, DataRange, ReadingTrouble
from betahat.effects.quantities import Quantities, not_estimable
from betahat.effects.roots import bisected
from betahat.effects.slopes import SlopeScale
from betahat.errors import DataError, LimitError, ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Expression, Name, names_in
from betahat.inference.distributions import checked_level, percent
from betahat.note import Note
from betahat.sources.base import key as column_key
from betahat.spelling import either, option
from betahat.table import Table, number

_INSIDE = 512
_OUTWARD = 2.0 ** np.arange(-9, 30, 1 / 16)
"""Distances past the standards, in units of their range, at which the curve is followed."""
MOST_READINGS = 100_000


class Calibration:
    """The fitted curve in the one predictor that `at` leaves open, and the prediction band about it."""

    def __init__(self, estimate: Estimate, at: Any, replicates: Any, level: float) -> None:
        self._exact = isinstance(replicates, float) and replicates == np.inf
        """Whether the readings are values of the mean itself."""
        _require_band(estimate, of_case=not self._exact)
        self._replicates = np.array([np.inf]) if self._exact else _numbers(replicates, "replicates", positive=True)
        self._estimate, self._grid, self._level = estimate, ReferenceGrid(estimate), checked_level(level)
        plan, response = estimate.design.plan, estimate.design.formula.response
        assert response is not None
        if len(measured := names_in(response.expression)) != 1:
            raise ModelError(f"A reading is the value of one column, which {response.name} is not. Make it a column.")
        self._response, self._measured = response.expression, measured[0].key
        weight = None
        if isinstance(at, Mapping) and plan.weights and plan.weights not in self._grid.inputs:
            weight = next((at[name] for name in at if column_key(str(name)) == column_key(plan.weights)), None)
            at = {name: at[name] for name in at if column_key(str(name)) != column_key(plan.weights)}
        self._at = self._grid.points(at=at)
        self._key = _unknown(self._grid, self._at)
        self._weight = self._weight_rule(weight)

    def _weight_rule(self, given: Any) -> Expression | float | None:
        """A reading's weight: as given, or worked out as the standards' were. None for the mean weight."""
        plan = self._estimate.design.plan
        if plan.weights is None or plan.weighting != "precision":
            return None
        if given is not None:
            return float(_numbers(given, "The weight", positive=True)[0])
        known = {column_key(key): key for key in (self._key, self._measured, *self._at)}
        if column_key(plan.weights) in known:
            return Name(plan.weights)
        node = weight_expression(plan.weights, lambda name: known.get(column_key(name), name))
        return node if node and all(name.key in known.values() for name in names_in(node)) else None

    def _means(self, x: Floats) -> Quantities:
        return Quantities.of(self._estimate, grid_rows(self._grid, along(self._at, self._key, x)))

    def _variances(self, x: Floats, readings: Floats) -> Any:
        """The variance s²/w of one measurement at each x."""
        estimate, rule = self._estimate, self._weight
        if rule is None or isinstance(rule, float):
            weighted = estimate.design.plan.weighting != "frequency"
            return estimate.sigma**2 / (rule or (estimate.total_weight / estimate.n if weighted else 1))
        columns: dict[str, Any] = {key: self._grid.column(key, values) for key, values in self._at.items()}
        # A weight such as 1/x or 1/√x is continued through 0, so that the reading of a blank has an interval.
        columns |= {key: np.where(v == 0, 1e-30, v) for key, v in ((self._key, x), (self._measured, readings))}
        for signed in (columns, columns | {key: np.abs(columns[key]) for key in (self._key, self._measured)}):
            with suppress(RowError), np.errstate(divide="ignore"):
                weights = Evaluator(signed.__getitem__, estimate.design.plan.weights or "", {}).values(rule)[0]
                return estimate.sigma**2 / np.abs(weights)
        return np.inf

    def _branch(self) -> tuple[Floats, tuple[float, float]]:
        """Points along the curve for as far as it is defined and monotone, and what stands for "no limit" each way."""
        low, high, *_ = self._estimate.spreads[self._key]
        inside = np.union1d(np.linspace(low, high, _INSIDE), np.geomspace(low, high, _INSIDE)[1:-1] if low > 0 else [])
        inside = inside[np.append(True, np.diff(inside) > 1e-7 * np.minimum(np.abs(inside[1:]), high - low))]
        signs = np.sign(np.diff(self._means(inside).values))
        if np.isnan(signs).any() or not signs.any():
            raise not_estimable(self._estimate, f"The slope in {self._key}") if signs.any() else _flat(self._key)
        direction = signs[signs != 0][0]
        if (signs == -direction).any():
            raise ModelError(
                f"The fitted curve turns near {self._key} = {number(inside[np.argmax(signs == -direction)], 3)}, among "
                "the standards, so one reading can come from two values. Fit the standards on one side of that, or "
                "a curve that only rises or falls."
            )
        (below, least), (above, greatest) = self._outward(low, -1, direction), self._outward(high, 1, direction)
        return np.concatenate([below[::-1], inside, above]), (least, greatest)

    def _outward(self, end: float, side: int, direction: float) -> tuple[Floats, float]:
        x = end + side * self._grid.inputs[self._key].span * np.append(0, _OUTWARD)
        limit = side * np.inf
        if not self._defined(x):
            last = next(i for i in range(1, len(x)) if not self._defined(x[i : i + 1])) - 1
            limit = float(bisected(self._defined, x[last : last + 1], x[last + 1 : last + 2])[0])
            limit = 0.0 if abs(limit) < 1e-12 * abs(x[last] - x[last + 1]) else limit
            x = np.append(x[: last + 1], limit + (x[last] - limit) * 2.0 ** -np.arange(0.5, 36, 0.5))
        elif side * end < 0:  # 0 lies on this side, and is where a curve in 1/x ends
            x = side * np.union1d(side * x, side * end * 2.0 ** -np.arange(0.5, 36, 0.5))
        onward = np.append(side * direction * np.diff(self._means(x).values) > 0, False)
        return x[1 : 1 + onward.argmin()], limit if onward[:-1].all() else side * np.inf

    @np.errstate(all="ignore")
    def _defined(self, x: Floats) -> bool:
        try:
            return bool((np.abs(self._means(x).values) < 1e100).all())
        except ModelError:
            return False

    def table(self, y: Any) -> Table:
        estimate, readings, counts = self._estimate, _numbers(y, "A reading"), self._replicates
        if (np.floor(counts) != counts).any() or len(counts) not in (1, len(readings)):
            raise DataError(
                "replicates is how many measurements each reading is the mean of: a whole number, or one each."
            )
        if len(readings) > MOST_READINGS:
            raise LimitError(f"There are {len(readings):,} readings, and the limit is {MOST_READINGS:,} at a time.")
        design, (x, ends) = estimate.design, self._branch()
        targets = Evaluator(lambda _: readings, design.formula.text, design.state).values(self._response)[0]
        counts = np.broadcast_to(counts, len(readings))
        pieces = [slice(start, start + 512) for start in range(0, len(readings), 512)]
        found = [self._inverted(x, ends, readings[piece], targets[piece], counts[piece]) for piece in pieces]
        value, lower, upper, bounded = map(np.concatenate, zip(*found, strict=True))
        (low, high, *_), text = estimate.spreads[self._key], self._grid.inputs[self._key].text
        position = np.select([value < low, value > high, value == value], ["below", "above", "within"], "")
        name = "reading" if self._measured in _COLUMNS else self._measured
        columns = dict(zip((name, *_COLUMNS), (readings, value, lower, upper, bounded), strict=False))
        columns["position"] = np.array([one and f"{one} the standards" for one in position.tolist()], object)
        weights = design.plan.weights if design.plan.weighting == "precision" else None
        weight = "mean" if self._weight is None else "given" if isinstance(self._weight, float) else "computed"
        scale = design.plan.written(self._response) * (not isinstance(self._response, Name))
        means_of = () if self._exact else tuple(np.unique(counts).astype(int).tolist())
        notes: list[Note] = [Calibrated(means_of, scale, weights, weight)]
        if self._grid.inputs[self._key].kind == "date":
            notes.append(DataRange(self._key, text(low), text(high), tuple(map(text, value[value == value][:8]))))
        troubles = {
            "outside": (value < low) | (value > high),
            "unbounded": ~bounded & (value == value),
            "unreached": np.isnan(value) & ~np.isnan(readings),
        }
        for trouble, rows in troubles.items():
            if rows.any():
                notes.append(ReadingTrouble(trouble, int(rows.sum()), len(rows), self._key, text(low), text(high)))
        at = f" at {self._grid.label(self._at, 0)}" * bool(self._at)
        title = f"Calibration of {self._key} from {self._measured}{at}, with {percent(self._level)} intervals"
        return Table(columns, title, [*notes, *self._grid.beyond(self._at)])

    def _inverted(
        self, x: Floats, ends: tuple[float, float], readings: Floats, targets: Floats, counts: Floats
    ) -> tuple[Any, ...]:
        """The interval is every x whose band holds the reading: (y - f(x))² ≤ t² (var f(x) + s²/(m w(x)))."""

        def holds(x: Floats, shape: Any = np.s_[:]) -> Any:
            means = self._means(x)
            multiples = means.multiples(self._level)
            noise = 0.0 if self._exact else self._variances(x, readings[shape]) / counts[shape]
            return (targets[shape] - means.values) ** 2 <= multiples**2 * (means.errors**2 + noise)

        heights = self._means(x).values
        sign = np.sign(heights[-1] - heights[0])
        after = np.searchsorted(sign * heights, sign * targets)
        reached, after = (after > 0) & (after < len(x)), np.clip(after, 1, len(x) - 1)
        value = bisected(lambda x: sign * self._means(x).values < sign * targets, x[after - 1], x[after])
        # The limits are first bracketed on the points x, with a row for each reading, and then found by bisection.
        held, (low, high, *_) = holds(x, np.s_[:, None]), self._estimate.spreads[self._key]
        places, among = np.arange(len(x)), held & (x >= low) & (x <= high)
        # Far from the standards a polynomial's band comes to hold anything. Only what adjoins them counts.
        first = np.minimum(np.where(among, places, len(x)).min(axis=1), after)
        last = np.maximum(np.where(among, places, -1).max(axis=1), after - 1)
        before = np.where(~held & (places < first[:, None]), places, -1).max(axis=1)
        beyond = np.where(~held & (places > last[:, None]), places, len(x)).min(axis=1)
        bounded = (before >= 0) & (beyond < len(x))
        before, beyond = np.where(~bounded & held[:, 0], -1, before), np.where(~bounded & held[:, -1], len(x), beyond)
        inner = np.minimum(x.take(before + 1, mode="clip"), value), np.maximum(x.take(beyond - 1, mode="clip"), value)
        lower = np.where(before < 0, ends[0], bisected(holds, inner[0], x.take(before, mode="clip")))
        upper = np.where(beyond == len(x), ends[1], bisected(holds, inner[1], x.take(beyond, mode="clip")))
        return *(np.where(reached, one, np.nan) for one in (value, lower, upper)), bounded & reached


_COLUMNS = ("estimate", "lower", "upper", "bounded", "position")


def _require_band(estimate: Estimate, of_case: bool) -> None:
    if absorbed := estimate.design.formula.absorbed:
        cause = f"absorbs {listing(term.name for term in absorbed)}. Write that as a term, and give its level"
        raise ModelError(f"A reading needs one line, and this fit {cause} with {option('at')}.")
    if not estimate.df_resid:
        raise ModelError("The curve passes through every standard, which leaves no measure of error. Add standards.")
    plan = estimate.design.plan
    kind = plan.errors or (estimate.robust and plan.weighting != "sampling" and estimate.robust.name)
    if kind and of_case:
        raise ModelError(
            f"Calibration inverts the interval for one independent case, which a fit with {kind} errors does not give. "
            f"Refit without them; for a spread that grows with x, use weights such as {option('weights', '1/x^2')}. "
            f"Or find where the mean has this value, with {either('replicates=math.inf', '--replicates inf')}."
        )


def _unknown(grid: ReferenceGrid, at: Mapping[str, list[Any]]) -> str:
    if many := [key for key, values in at.items() if len(set(values)) > 1]:
        raise ModelError(f"The readings were taken at one value of {many[0]}. Calibrate for each value in turn.")
    left = [key for key in grid.inputs if key not in at]
    if len(left) != 1:
        raise ModelError(
            f"Calibration finds one predictor, so {option('at')} must give the values of all the others. "
            + (f"These have none: {listing(left)}." if left else "Here none is left to find.")
        )
    if not SlopeScale(grid, grid.inputs[left[0]].name).smooth:
        raise ModelError(f"{left[0]} enters the model as a factor or in steps, so there is no curve to read it from.")
    return left[0]


def _flat(key: str) -> ModelError:
    return ModelError(f"The fitted response does not change with {key}, so a reading says nothing of it.")


def _numbers(values: Any, what: str, positive: bool = False) -> Floats:
    """A missing reading is NaN, and gets no answer."""
    listed = several(values.to_list() if hasattr(values, "to_list") else values)
    try:
        found = np.array([np.nan if one is None else float(one) for one in listed])
    except (TypeError, ValueError):
        found = np.empty(0)
    if not len(found) or isinstance(values, Mapping) or np.isinf(found).any() or (positive and not (found > 0).all()):
        raise DataError(f"{what} must be a {'positive' if positive else 'finite'} number, not {values!r:.60}.")
    return found
