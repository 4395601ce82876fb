"""The reference grid: rows of the design for chosen values of some predictors, with the others held or averaged."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, Literal

import numpy as np

from betahat.arguments import several
from betahat.arrays import EPS, Floats, Indices
from betahat.design.cases import conformed
from betahat.design.evaluate import Evaluator, RowError, date_label
from betahat.design.levels import factor_levels
from betahat.design.plan import NUMERIC
from betahat.errors import BetahatError, DataError, LimitError, ModelError, listing, suggestion
from betahat.estimation.estimate import Estimate
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Expression, Name, Text, map_names, names_in, walk
from betahat.formula.terms import Variable
from betahat.inference.calculus import derivatives, varies_smoothly
from betahat.linalg.doubled import Doubled, rounded
from betahat.sources.base import Batch, Column, Kind, Levels, find_column
from betahat.sources.values import from_values
from betahat.table import number

Average = Literal["equal", "proportional", "commonest"]
Points = Mapping[str, Sequence[Any]]
"""By input key, one value for each point: a label, or a number."""

_MOST_NUMBERS = 110_000_000
_PIECE_NUMBERS = 1 << 20
_MOST_ENUMERATED = 10_000
OTHER = "(other)"
"""Stands for the levels of a column that the formula never names."""


@dataclass(frozen=True)
class Input:
    """A column that the right-hand side reads, and the values that stand for it when none is chosen."""

    name: Name
    kind: Kind
    values: tuple[Any, ...]
    """A factor's labels; both values of a number that takes only two; else the mean."""
    shares: tuple[float, ...]
    """Of the rows, for each value."""
    span: float = 0.0
    """The width of a number's range."""
    counted: bool = True
    """False where the shares are unknown, and only taken as equal."""

    @property
    def discrete(self) -> bool:
        return len(self.values) > 1

    @property
    def labelled(self) -> bool:
        return isinstance(self.values[0], str)

    def text(self, value: Any) -> str:
        """A value in words, to a precision that suits the column's range."""
        if isinstance(value, str):
            return value
        if self.kind == "date" and abs(value) < 2e6:
            return date_label(round(value) if self.span > 30 else value)
        finer = math.ceil(math.log10(max(abs(value) / self.span, 1))) if self.span and math.isfinite(value) else 0
        return number(value, min(max(4, 3 + finer), 15))


def is_two_valued(estimate: Estimate, key: str) -> bool:
    """Whether a column takes two values at most: just then is its variance (mean - low)(high - mean)."""
    if key not in estimate.spreads:
        return True
    low, high, mean, sd = estimate.spreads[key]
    bound = (mean - low) * (high - mean)
    return abs(sd**2 * (estimate.n - 1) / estimate.n - bound) <= 1e-11 * bound + 2 * EPS * abs(mean) * (high - low)


class Grid:
    """`average` says how a factor that is given no level is summed over; "commonest" holds it at one level instead."""

    def __init__(self, estimate: Estimate, average: Average = "equal") -> None:
        self.estimate, self.design, self.average = estimate, estimate.design, average
        formula = self.design.formula
        self.products = [*(term.variables for term in formula.terms), *((offset,) for offset in formula.offsets)]
        """The variables of each term, and then of each offset."""
        self._keys = {one: [name.key for name in names_in(one.expression)] for own in self.products for one in own}
        self._levels = self.design.factors

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """By key."""
        factors: dict[Expression, tuple[tuple[str, ...], tuple[int, ...]]] = {}
        for (variable, levels), counts in zip(self._levels.items(), self.estimate.sample.counts, strict=True):
            if _lone_input(variable) and (variable.expression not in factors or isinstance(variable.expression, Name)):
                factors[names_in(variable.expression)[0]] = levels, counts
        return {name.key: self._input(name, factors.get(name)) for name in self.design.formula.predictors}

    def _input(self, name: Name, factor: tuple[tuple[str, ...], tuple[int, ...]] | None) -> Input:
        kind = self.design.plan.kinds[name.name]
        if factor:
            return Input(name, kind, factor[0], tuple(count / self.estimate.n for count in factor[1]))
        if kind in NUMERIC:
            low, high, mean, _ = self.estimate.spreads[name.key]
            if low < high and is_two_valued(self.estimate, name.key):
                return Input(
                    name, kind, (low, high), ((high - mean) / (high - low), (mean - low) / (high - low)), high - low
                )
            return Input(name, kind, (min(max(mean, low), high),), (1.0,), high - low)
        labels = ("False", "True") if kind == "boolean" else (*dict.fromkeys(self._compared_with(name)), OTHER)
        return Input(name, kind, labels, (1 / len(labels),) * len(labels), counted=False)

    def _compared_with(self, name: Name) -> Iterator[str]:
        for node in (node for variable in self._keys for node in walk(variable.expression)):
            if isinstance(node, Call) and name in names_in(node):
                yield from (argument.value for argument in node.arguments if isinstance(argument, Text))

    def expression(self, text: Any) -> Expression:
        """The input, or the part of the formula such as log(x), that `text` names."""
        if not isinstance(text, str):
            raise ModelError(f"A predictor is given by its name, not as {text!r}.")
        keys, columns = list(self.inputs), list(self.design.plan.kinds)
        with suppress(DataError):
            return self.inputs[find_column(text, keys)].name
        with suppress(BetahatError):
            node = map_names(parse_expression(text), lambda name: Name(find_column(name.name, columns), name.lag))
            for part in (part for variable in self._keys for part in walk(variable.expression)):
                if part == node and len(names_in(node)) == 1:
                    return part
        raise ModelError(f"The model has no predictor {text!r}. {suggestion(text, keys, 'predictors')}")

    def find(self, text: Any) -> str:
        """The key of the input that `text` names, by itself or as a factor such as C(x)."""
        node = self.expression(text)
        key = names_in(node)[0].key
        if not isinstance(node, Name) and not (self.design.plan.is_factor(node) and self.inputs[key].labelled):
            raise ModelError(f"Name the column {key!r} itself here, with values in its own unit, and not {text}.")
        return key

    def partners(self, key: str) -> list[str]:
        """The other inputs on which the effect of this one depends."""
        shared = ([one for variable in own for one in self._keys[variable]] for own in self.products)
        return list(dict.fromkeys(other for keys in shared if key in keys for other in keys if other != key))

    def points(self, by: Any = None, at: Any = None, first: Points | None = None) -> dict[str, list[Any]]:
        """Every combination of the values of `by`, of `at` and of `first`, which varies fastest."""
        if at is not None and not isinstance(at, Mapping):
            raise ModelError(f"at must give values by predictor, as in at={{'age': [10, 20]}}, not {at!r}.")
        axes = {key: self.spread(key) for key in map(self.find, several(by))}
        axes |= {self.find(name): self.checked(self.find(name), several(values)) for name, values in (at or {}).items()}
        for key, values in (first or {}).items():
            axes[key] = axes.pop(key, list(values))
        axes = {key: list(dict.fromkeys(values)) for key, values in axes.items()}
        size = math.prod(map(len, axes.values()))
        if size * (len(self.design.names) + 100) > _MOST_NUMBERS:
            raise LimitError(f"That makes {size:,} combinations of {listing(axes)}, which is too many. Ask for fewer.")
        return dict(zip(axes, map(list, zip(*product(*axes.values()), strict=True)), strict=True))

    def spread(self, key: str) -> list[Any]:
        """A factor's levels; for a number, its mean and one standard deviation to each side, within its range."""
        if self.inputs[key].discrete:
            return list(self.inputs[key].values)
        low, high, mean, sd = self.estimate.spreads[key]
        return list(dict.fromkeys(min(max(value, low), high) for value in (mean - sd, mean, mean + sd)))

    def checked(self, key: str, values: Sequence[Any]) -> list[Any]:
        """A user's values for an input, as labels or numbers like its own."""
        own = self.inputs[key]
        column = self._column(key, values) if len(values) else np.array([np.nan])
        if (column.codes < 0).any() if isinstance(column, Levels) else not np.isfinite(column).all():
            raise DataError(f"{key} needs a value that is neither missing nor infinite.")
        for variable in self._levels:
            if self._keys[variable] == [key]:
                self._codes(variable, Batch(len(column), {key: column}))
        if isinstance(column, Levels):
            return [column.labels[code] for code in column.codes]
        if not own.labelled:
            return list(map(float, column))
        levels = Evaluator(lambda _: column, "", {}).levels(own.name, own.kind == "date")
        return [levels.labels[code] for code in levels.codes]

    def _column(self, key: str, values: Sequence[Any]) -> Column:
        fitted = self.inputs[key].kind
        if fitted in NUMERIC and isinstance(values[0], float) and all(isinstance(one, float) for one in values):
            return np.array(values)
        kind, column = from_values(values)
        return conformed(key, column, kind, fitted)

    def _weights(self, key: str) -> Floats:
        shares = np.array(self.inputs[key].shares)
        if self.average == "proportional" and not self.inputs[key].counted:
            raise ModelError(
                f"{key} enters the model only inside an expression, so the fit has not counted its rows at each level. "
                "Give it a value with at=, or use average='equal'."
            )
        if self.average == "commonest":
            return np.array(np.arange(len(shares)) == shares.argmax(), np.float64)
        return shares if self.average == "proportional" else np.full(len(shares), 1 / len(shares))

    def rows(self, points: Points, slope: Name | None = None) -> Floats:
        """The working row at each point, then its offset; or their derivatives with respect to the input `slope`."""
        given = {key: self._column(key, values) for key, values in points.items()}
        result = np.zeros((max(map(len, points.values()), default=1), len(self.design.names) + 1))
        step = _PIECE_NUMBERS // result.shape[1]
        try:
            with np.errstate(all="ignore"):
                for piece in (slice(start, start + step) for start in range(0, len(result), step)):
                    self._fill(result[piece], {key: column[piece] for key, column in given.items()}, slope)
        except RowError as error:
            raise ModelError(f"{error.args[0]}{error.args[2].partition('. ')[0]}. Choose another value.") from None
        return result

    def _fill(self, rows: Floats, given: dict[str, Column], slope: Name | None) -> None:
        k, origin = len(self.design.names), self.estimate.origin
        if self.design.formula.intercept and slope is None:
            rows[:, 0] = 1.0
        places = [*self.design.layout.slices, *[slice(k, k + 1)] * len(self.design.formula.offsets)]
        shift = np.append(origin.shift[:k], 0.0)
        for variables, columns in zip(self.products, places, strict=True):
            if slope is None or any(varies_smoothly(one.expression, slope) for one in variables):
                term, anchors = self._term(variables, columns, given, len(rows), slope), rows[:, origin.anchor[columns]]
                moved = (Doubled(anchors) if isinstance(term, Doubled) else anchors) * shift[columns]
                rows[:, columns] += rounded(term - moved)

    def _term(
        self, variables: Sequence[Variable], columns: slice, given: dict[str, Column], size: int, slope: Name | None
    ) -> Any:
        """A term's columns. A factor with an input to itself is averaged by weights, any other by enumeration."""
        keys = [key for variable in variables for key in self._keys[variable]]
        alone = {one: self._keys[one][0] for one in variables if one in self._levels and _lone_input(one)}
        averaged = {
            variable: key
            for variable, key in alone.items()
            if keys.count(key) == 1 and key not in given and self.inputs[key].values == self._levels[variable]
        }
        free = [key for key in dict.fromkeys(keys) if key not in given and key not in averaged.values()]
        first = dict(self.design.layout.columns[columns.start].cell) if columns.start < len(self.design.names) else {}
        total: Any = 0.0
        for held, weight in self._enumerated(free, size):
            batch = Batch(size, given | held)
            value, change = np.ones((1, 1)), np.zeros((1, 1))
            for variable in variables:
                if levels := self._levels.get(variable):
                    if variable in averaged:
                        part = self._weights(averaged[variable])[None]
                    else:
                        part = self._codes(variable, batch)[:, None] == np.arange(len(levels))
                    part, rate = part[:, levels.index(first[variable]) :], None
                else:
                    part, rate = self._numbers(variable, batch, slope)
                if slope is not None:  # the product rule
                    change = _crossed(change, part) + (0.0 if rate is None else _crossed(value, rate))
                value = _crossed(value, part)
            total = total + weight * (value if slope is None else change)
        return total

    def _enumerated(self, keys: Sequence[str], size: int) -> Iterator[tuple[dict[str, Column], float]]:
        """Each combination of the values that stand for these inputs, as columns of this size, with its weight."""
        weights = [self._weights(key) for key in keys]
        if math.prod(map(np.count_nonzero, weights)) > _MOST_ENUMERATED:
            raise LimitError(f"There are too many combinations of {listing(keys)} to average. Give them values.")
        columns = {key: self._column(key, self.inputs[key].values) for key in keys}
        for places in product(*map(np.flatnonzero, weights)):
            held = {key: columns[key][np.full(size, place)] for key, place in zip(keys, places, strict=True)}
            yield held, math.prod(own[place] for own, place in zip(weights, places, strict=True))

    def _codes(self, variable: Variable, batch: Batch) -> Indices:
        found, levels = factor_levels(self.design.plan, variable, batch, self.design.state), self._levels[variable]
        place = {level: code for code, level in enumerate(levels)}
        for label in found.labels:
            if label not in place:
                raise DataError(f"{variable.name} has no level {label!r}. {suggestion(label, levels, 'levels')}")
        codes: Indices = np.array([place[label] for label in found.labels])[found.codes]
        return codes

    def _numbers(self, variable: Variable, batch: Batch, slope: Name | None) -> tuple[Any, Floats | None]:
        """A variable's columns and their derivatives. Powers and products are formed past float64, as in the fit."""

        def stacked(columns: list[Any]) -> Any:
            if isinstance(columns[0], Doubled):
                return Doubled(stacked([own.high for own in columns]), stacked([own.low for own in columns]))
            return np.column_stack([np.broadcast_to(column, batch.size) for column in columns])

        node, state = variable.expression, self.design.state
        evaluator = partial(Evaluator, batch.columns.__getitem__, self.design.formula.text, state)
        values = stacked(evaluator(precise=bool(self.design.layout.products)).values(node))
        return values, None if slope is None else stacked(derivatives(node, slope, evaluator(), state))

    def held(self, keys: Iterable[str]) -> str:
        """A sentence on what was done with these inputs; empty if there are none."""
        fixed, averaged = [], []
        for key in keys:
            own = self.inputs[key]
            if own.discrete and self.average != "commonest":
                averaged.append(key)
            else:
                fixed.append(f"{key} = {own.text(own.values[int(np.argmax(own.shares))])}")
        typical = "mean or commonest level" if self.average == "commonest" else "mean"
        weights = "equal weights" if self.average == "equal" else "weights in proportion to their rows"
        sentences = [
            f"Held at the {typical}: {listing(fixed, 12)}." if fixed else "",
            f"Averaged over the levels of {listing(averaged, 12)}, with {weights}." if averaged else "",
        ]
        return " ".join(filter(None, sentences))

    def beyond(self, points: Points) -> str:
        """A sentence on the points that lie outside the data; empty if none does."""
        ranges = []
        for key, values in points.items():
            if not self.inputs[key].labelled:
                (low, high, *_), text = self.estimate.spreads[key], self.inputs[key].text
                if min(values) < low or max(values) > high:
                    ranges.append(f"{key} from {text(low)} to {text(high)}")
        return f"Some of this is extrapolation: the data have {listing(ranges)}." if ranges else ""

    def label(self, points: Points, place: int) -> str:
        """One point in words: "type = detached, age = 20"."""
        return ", ".join(f"{key} = {self.inputs[key].text(values[place])}" for key, values in points.items())

    def columns(self, points: Points, taken: Iterable[str]) -> dict[str, Any]:
        """The points as a table's first columns, under names other than those `taken`."""
        reserved, result = set(taken), {}
        for key, values in points.items():
            own = self.inputs[key]
            name = f"{key} (predictor)" if key in reserved else key
            result[name] = list(map(own.text, values)) if own.kind == "date" else list(values)
        return result


def _lone_input(variable: Variable) -> bool:
    """Whether a factor's levels are those of one column."""
    node = variable.expression
    while isinstance(node, Call) and node.function in ("C", "lower"):
        node = node.arguments[0]
    return isinstance(node, Name)


def _crossed(left: Any, right: Any) -> Any:
    """Each row's products of every column on the left with every one on the right, the left varying fastest."""
    crossed = right[:, :, None] * left[:, None, :]
    return crossed.reshape(len(crossed), -1)
