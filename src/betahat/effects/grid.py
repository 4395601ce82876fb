"""The reference grid: a model's inputs, and the points at which a question sets some of them."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np

from betahat.arguments import several
from betahat.arrays import EPS, Floats
from betahat.design.cases import conformed
from betahat.design.evaluate import Evaluator, date_label
from betahat.design.plan import NUMERIC
from betahat.design.transforms import FUNCTIONS, lone_column
from betahat.effects.notes import Extrapolated, LevelsAveraged, OthersHeld
from betahat.effects.parts import level_codes, summands
from betahat.effects.quantities import Quantities
from betahat.effects.row_means import RowMeans
from betahat.errors import BetahatError, DataError, LimitError, ModelError, listing, suggestion
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Expression, Name, Text, map_names, names_in, walk
from betahat.formula.terms import Variable
from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Levels, find_column
from betahat.sources.values import from_values
from betahat.spelling import either
from betahat.table import number

Average = Literal["rows", "equal", "proportional", "commonest"]
Points = Mapping[str, Sequence[Any]]
"""By input key, one value for each point: a label, or a number."""

_MOST_NUMBERS = 110_000_000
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
    skewed: bool = False
    """Whether it is positive, and covers several powers of ten."""

    @property
    def discrete(self) -> bool:
        return len(self.values) > 1

    @property
    def labelled(self) -> bool:
        return isinstance(self.values[0], str)

    @property
    def binary(self) -> bool:
        return self.values == (0, 1)

    def commonest(self, most: int) -> list[int]:
        """The places of the values with most rows, the largest first."""
        return [int(place) for place in np.argsort(np.negative(self.shares), kind="stable")[:most]]

    def rounded(self, value: float) -> float:
        """To about a hundredth of the column's range, or of a positive value that is small beside the range."""
        size = min(self.span, 3 * value) if value > 0 and self.skewed else self.span
        return round(float(value), -math.floor(math.log10(size / 30)))

    def text(self, value: Any) -> str:
        """A value in words, to a precision that suits the column's range."""
        if isinstance(value, str):
            return value
        if self.kind == "date" and abs(value) < 2e6:
            return date_label(round(value) if self.span > 30 else value)
        finer = math.ceil(math.log10(max(abs(value) / self.span, 1))) if self.span and math.isfinite(value) else 0
        return number(value, min(max(4, 3 + finer), 15))


def point_count(points: Points) -> int:
    """Where no input is set, there is one point: the average case."""
    return max(map(len, points.values()), default=1)


def picked(points: Points, places: Sequence[int]) -> dict[str, list[Any]]:
    """Some of the points. A place may be repeated."""
    return {key: [values[place] for place in places] for key, values in points.items()}


def along(point: Points, key: str, x: Floats) -> dict[str, list[Any]]:
    """One point of the other inputs, at each of these values of `key`."""
    return picked(point, [0] * len(x)) | {key: x.tolist()}


def is_two_valued(estimate: Estimate, key: str) -> bool:
    """Whether a column takes two values at most: just then is its variance (mean - low)(high - mean)."""
    if key not in estimate.spreads:
        return True
    low, high, mean, sd = estimate.spreads[key]
    bound = (mean - low) * (high - mean)
    return abs(sd**2 * (estimate.n - 1) / estimate.n - bound) <= 1e-11 * bound + 2 * EPS * abs(mean) * (high - low)


class ReferenceGrid:
    """`average` says what becomes of the inputs that a point leaves open.

    With "rows" they keep their values in the fitted rows, and the answer is the mean over those. Otherwise a number is
    held at its mean, and a factor's levels count equally or in proportion, or the commonest stands for all.
    `derived` has the columns that are to be read as functions of others. A factor that is `apart`, such as month(date),
    is an input of its own, and does not follow its column.
    """

    def __init__(
        self,
        fitted: Estimate | Model | RowMeans,
        average: Average = "equal",
        derived: Mapping[Name, Expression] | None = None,
        apart: Iterable[Variable] = (),
    ) -> None:
        self.row_means = fitted if isinstance(fitted, RowMeans) else RowMeans(fitted)
        self.estimate, self.average = self.row_means.estimate, average
        self.design = self.estimate.design
        self.levels, formula = self.design.factors, self.design.formula
        self.variables = {one: _substituted(one, derived or {}) for one in (*formula.variables, *formula.offsets)}
        """Each of the formula's variables as it is read here."""
        products = [*(term.variables for term in formula.terms), *((offset,) for offset in formula.offsets)]
        self.products = [tuple(map(self.variables.__getitem__, variables)) for variables in products]
        """The variables of each term, and then of each offset."""
        self.keys = {one: [name.key for name in names_in(one.expression)] for one in self.variables.values()}
        """The inputs that each variable reads."""
        self.apart = [one for one in apart if self._can_part(one)]
        self.keys |= {one: [one.name] for one in self.apart}
        read = {key for keys in self.keys.values() for key in keys}
        self._names = [name for name in formula.predictors if name.key in read]

    def _can_part(self, factor: Variable) -> bool:
        """Whether it is worked out from a column that no variable beside it in a term reads."""
        if factor not in self.levels or factor not in self.keys or lone_column(factor.expression):
            return False
        beside = (one for variables in self.products if factor in variables for one in variables if one != factor)
        return not any(set(self.keys[one]) & set(self.keys[factor]) for one in beside if one not in self.levels)

    def narrowed(self, key: str, places: Iterable[int]) -> ReferenceGrid:
        """The grid in which a change in this input acts through only some of its terms."""
        grid = copy.copy(self)
        grid.terms_with = self.terms_with | {key: list(places)}
        return grid

    def lone_key(self, factor: Variable) -> str | None:
        """The input whose values are this factor's levels."""
        name = lone_column(factor.expression)
        return factor.name if factor in self.apart else name.key if name else None

    @cached_property
    def average_level(self) -> tuple[Floats, float] | None:
        """What a mean's row and its variance factor gain when absorbed levels count as `average` says.

        None where they count by their rows' weights: for "rows", or if the data identify no other average.
        """
        if not self.estimate.absorbed or self.average not in ("equal", "proportional"):
            return None
        from betahat.estimation.absorbed.levels import average_level

        found = average_level(self.estimate, self.average == "equal")
        if found and self.estimate.aliased.any() and not self.estimate.combine(found[0][None]).estimable.all():
            return None
        return found

    def means(self, rows: Floats, totals: Any = 1.0) -> Quantities:
        """Sums of means, whose weights add up to `totals`. Their errors include those of any absorbed levels."""
        found = Quantities.of(self.estimate, rows)
        if not np.any(totals) or not self.average_level or not self.average_level[1]:
            return found
        error = np.nan if self.estimate.robust else self.estimate.sigma * math.sqrt(self.average_level[1])
        extra = np.broadcast_to(np.where(totals, totals * error, 0.0), len(rows))
        return replace(found, vcov_root=np.column_stack([found.vcov_root, extra]))

    @cached_property
    def terms_with(self) -> dict[str, list[int]]:
        """For each input, the places in `products` of those that read it."""
        places: dict[str, list[int]] = {}
        for place, variables in enumerate(self.products):
            for key in self.keys_of(variables):
                places.setdefault(key, []).append(place)
        return places

    def keys_of(self, variables: Iterable[Variable]) -> list[str]:
        return list(dict.fromkeys(key for variable in variables for key in self.keys[variable]))

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """By key."""
        factors: dict[Name, tuple[tuple[str, ...], tuple[int, ...]]] = {}
        for (variable, levels), counts in zip(self.levels.items(), self.estimate.sample.counts, strict=True):
            name = Name(variable.name) if variable in self.apart else lone_column(variable.expression)
            if name and (name not in factors or name == variable.expression):
                factors[name] = levels, counts
        names = [*self._names, *(Name(one.name) for one in self.apart)]
        return {name.key: self._input(name, factors.get(name)) for name in names}

    def _input(self, name: Name, factor: tuple[tuple[str, ...], tuple[int, ...]] | None) -> Input:
        kind = self.design.plan.kinds.get(name.name, "category")
        if factor:
            return Input(name, kind, factor[0], tuple(count / self.estimate.n for count in factor[1]))
        if kind in NUMERIC:
            low, high, mean, _ = self.estimate.spreads[name.key]
            if low < high and is_two_valued(self.estimate, name.key):
                return Input(
                    name, kind, (low, high), ((high - mean) / (high - low), (mean - low) / (high - low)), high - low
                )
            return Input(name, kind, (min(max(mean, low), high),), (1.0,), high - low, skewed=0 < 100 * low < high)
        labels = ("False", "True") if kind == "boolean" else (*dict.fromkeys(self._compared_with(name)), OTHER)
        return Input(name, kind, labels, (1 / len(labels),) * len(labels), counted=False)

    def _compared_with(self, name: Name) -> Iterator[str]:
        for node in (node for variable in self.keys for node in walk(variable.expression)):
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
            node = map_names(
                parse_expression(text, functions=FUNCTIONS),
                lambda name: Name(find_column(name.name, columns), name.lag),
            )
            for one in self.apart:
                if node == one.expression or (node in names_in(one.expression) and node not in self._names):
                    return Name(one.name)
            for part in (part for one in self.keys for whole in summands(one.expression) for part in walk(whole)):
                if part == node and len(names_in(node)) == 1:
                    return part
        absorbed = [name.key for name in self.design.formula.absorbed_inputs]
        if text in absorbed:
            table = either(f'absorbed("{text}")', f"'betahat fit --absorbed {text}'")
            raise ModelError(
                f"{text} is absorbed. To compare its levels, make it a term; for their effects, see {table}."
            )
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
        return list(dict.fromkeys(other for place in self.terms_with[key] for other in self.partners_in(place, key)))

    def partners_in(self, place: int, key: str) -> list[str]:
        """The same through one of its terms. In a - b or log(a/b), neither input changes the other's effect."""
        variables, shared = self.products[place], []
        readers = [one for one in variables if key in self.keys[one]]
        for one in variables:
            keys = self.keys[one]
            if readers == [one] and len(keys) > 1:
                parts = ([name.key for name in names_in(part)] for part in summands(one.expression))
                keys = [other for part in parts if key in part for other in part]
            shared += keys
        return [other for other in shared if other != key]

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
        """A user's values for an input, as labels or numbers like those that it was fitted on."""
        known = self.inputs[key]
        column = self.column(key, values) if len(values) else np.array([np.nan])
        if (column.codes < 0).any() if isinstance(column, Levels) else not np.isfinite(column).all():
            raise DataError(f"{key} needs a value that is neither missing nor infinite.")
        for variable in self.levels:
            if self.keys[variable] == [key]:
                level_codes(self.design, variable, Batch(len(column), {key: column}))
        if isinstance(column, Levels):
            return [column.labels[code] for code in column.codes]
        if not known.labelled:
            return list(map(float, column))
        levels = Evaluator(lambda _: column, "", {}).levels(known.name, known.kind == "date")
        return [levels.labels[code] for code in levels.codes]

    def column(self, key: str, values: Sequence[Any]) -> Column:
        fitted = self.inputs[key].kind
        if fitted in NUMERIC and isinstance(values[0], float) and all(isinstance(one, float) for one in values):
            return np.array(values)
        kind, column = from_values(values)
        return conformed(key, column, kind, fitted)

    def held(self, keys: Iterable[str]) -> list[OthersHeld]:
        """What was done with these inputs."""
        inputs = [self.inputs[key] for key in keys]
        average = "proportional" if self.average == "rows" and self.row_means.lacking else self.average
        fixed, averaged = [], []
        for one in inputs:
            if average == "rows" or (one.labelled and average != "commonest"):
                averaged.append(one.name.key)
            else:
                value = (
                    one.values[int(np.argmax(one.shares))] if one.labelled else self.estimate.spreads[one.name.key].mean
                )
                fixed.append((one.name.key, one.text(value)))
        return [OthersHeld(tuple(fixed), tuple(averaged), average, average != self.average)] if inputs else []

    def held_for_means(self, points: Iterable[str]) -> list[Note]:
        """What was done with all other inputs, and with any absorbed factors."""
        notes: list[Note] = [*self.held(key for key in self.inputs if key not in points)]
        if absorbed := tuple(term.name for term in self.design.formula.absorbed):
            found = self.average_level
            unknown = bool(self.estimate.robust and ((found and found[1]) or np.isnan(self.estimate.std_errors[0])))
            notes.append(LevelsAveraged(absorbed, self.average if found else "rows", unknown))
        return notes

    def beyond(self, points: Points) -> list[Extrapolated]:
        """The ranges of the inputs that some point lies outside."""
        ranges = []
        for key, values in points.items():
            if not self.inputs[key].labelled:
                (low, high, *_), text = self.estimate.spreads[key], self.inputs[key].text
                if min(values) < low or max(values) > high:
                    ranges.append((key, text(low), text(high)))
        return [Extrapolated(tuple(ranges))] if ranges else []

    def label(self, points: Points, place: int) -> str:
        """One point in words: "type = detached, age = 20"."""
        return ", ".join(f"{key} = {self.inputs[key].text(values[place])}" for key, values in points.items())

    def columns(self, points: Points, taken: Iterable[str]) -> dict[str, Any]:
        """The points as a table's first columns, under names other than those `taken`."""
        reserved, result = set(taken), {}
        for key, values in points.items():
            name = f"{key} (predictor)" if key in reserved else key
            result[name] = list(map(self.inputs[key].text, values)) if self.inputs[key].kind == "date" else list(values)
        return result


def _substituted(variable: Variable, derived: Mapping[Name, Expression]) -> Variable:
    if not derived:
        return variable
    return replace(variable, expression=map_names(variable.expression, lambda name: derived.get(name, name)))
