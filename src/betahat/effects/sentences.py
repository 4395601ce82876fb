"""What each coefficient means, in one sentence that is true of this model and not merely of a simpler one."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from betahat.design.layout import DesignColumn
from betahat.effects.grid import Grid
from betahat.effects.quantities import response_name, unlogged_name
from betahat.effects.slopes import Scale
from betahat.effects.standardized import contrasted_factors
from betahat.errors import listing
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, Name, Number, names_in
from betahat.formula.terms import Variable
from betahat.inference.distributions import percent
from betahat.inference.prediction import log_response
from betahat.inference.statistics import coefficient_table
from betahat.table import Table, number, with_limits

OTHERS_ALIKE = "Each figure compares cases that are alike in the other predictors. It does not by itself show a cause."

Interval = tuple[float, float, float]
"""An estimate and its limits."""


def spans_zero(found: Interval) -> bool:
    return bool(found[1] < 0 < found[2])


def change_words(found: Interval, level: float, unit: str = "") -> str:
    """ "2 higher (95% interval 1 to 3)", or with limits on both sides of 0, "(... 1 lower to 5 higher)"."""
    value, lower, upper = found
    size, low, high = (f"{text.removeprefix('-')}{unit}" for text in with_limits(*found))
    words = f"{size} {'lower' if value < 0 else 'higher'}" if value else "no different"
    if math.isnan(lower) or lower == upper:
        return words
    limits = (
        f"{low} lower to {high} higher"
        if spans_zero(found)
        else f"{high} to {low}"
        if value < 0
        else f"{low} to {high}"
    )
    return f"{words} ({percent(level)} interval {limits})"


def response_words(estimate: Estimate, changes: Sequence[Interval], level: float, step: float = 1.0) -> list[str]:
    """`change_words` for each, the first led by "y is". They are in percent if the response is a logarithm."""
    logged, values = log_response(estimate.design), np.multiply(changes, step)
    name, unit = response_name(estimate), ""
    if logged and np.nanmax(np.abs(values)) * logged.log_of_base < 20:
        name, unit, values = unlogged_name(estimate), "%", 100 * np.expm1(values * logged.log_of_base)
    first, *rest = (change_words(tuple(found), level, unit) for found in values.tolist())
    return [f"{name} is {first}", *rest]


def step_words(scale: Scale, units: float = 1.0) -> tuple[str, float]:
    """A step along a scale as the opening of a sentence, and its length. On a log scale it is always 10%."""
    if step := scale.per_percent(10):
        return f"With 10% more {scale.name.key}", step
    several = f"{number(units)} {scale.unit.replace(' of', 's of', 1)}"
    return f"For each further {scale.unit if units == 1 else several}", units


def compared_words(name: str, level: str, baseline: str, link: str = "than") -> str:
    return f"where {name} is {level} {link} where it is {baseline}"


def interval_words(found: Interval, level: float) -> str:
    value, lower, upper = with_limits(*found)
    return f"{value} ({percent(level)} interval {lower} to {upper})" if found[1] < found[2] else value


def lone_column(variable: Variable) -> str:
    """The column that a factor such as C(x) is made of; empty if it is made in any other way."""
    node = variable.expression
    while isinstance(node, Call) and node.function in ("C", "lower"):
        node = node.arguments[0]
    return node.key if isinstance(node, Name) else ""


def _called(factor: Variable) -> str:
    return lone_column(factor) or factor.name


def meaning_table(estimate: Estimate, level: float) -> Table:
    table, reader = coefficient_table(estimate, level), _Reader(estimate, level)
    limits = zip(*(table[name].tolist() for name in ("estimate", "lower", "upper")), strict=True)
    meanings = np.array([reader.sentence(j, found) for j, found in enumerate(limits)], object)
    return Table({"term": table["term"], "meaning": meanings}, "What each coefficient means", OTHERS_ALIKE)


class _Reader:
    """A coefficient is a difference in each of its variables, with every other variable at 0 or at its baseline."""

    def __init__(self, estimate: Estimate, level: float) -> None:
        self.estimate, self.level = estimate, level
        self.design = design = estimate.design
        self.grid, self.levels = Grid(estimate), design.factors
        self.contrasted = contrasted_factors(design)
        self.users: dict[Name, list[Variable]] = defaultdict(list)
        for variable in design.formula.variables:
            for name in names_in(variable.expression):
                self.users[name].append(variable)
        self.terms_with: dict[Variable, list[tuple[Variable, ...]]] = defaultdict(list)
        for term in design.formula.terms:
            for variable in term.variables:
                self.terms_with[variable].append(term.variables)
        self.tangled = estimate.solved.basis[:-1, :-1][:, estimate.aliased] != 0
        """For each aliased column, the columns that it is a combination of."""

    def sentence(self, j: int, found: Interval) -> str:
        column, estimate = self.design.layout.columns[j], self.estimate
        if estimate.aliased[j]:
            return "It has no value: its column is empty, or duplicates others."
        if self.tangled[j].any():
            others = listing((self.design.names[i] for i in np.flatnonzero(estimate.aliased)[self.tangled[j]]), 3)
            return f"It has no meaning alone, since the data cannot tell it apart from {others}."
        changed = [variable for variable, _ in column.product] + [f for f, _ in column.cell if f in self.contrasted[j]]
        if not changed:
            return self._mean(column, found)
        where = self._where(column, changed)
        if where is None:
            return "It has no meaning alone, since it holds only where several functions of one predictor are all 0."
        if not self._free_to_change(changed):
            return self._curved(changed, found, where) or self._no_meaning(changed)
        if len(changed) == 1:
            return self._main_effect(column, changed[0], found, where)
        effect, step = self._effect(column, changed[:-1]), self._step(column, changed[-1])
        return f"The {effect} is {change_words(found, self.level)} {step}{where}."

    def _free_to_change(self, changed: list[Variable]) -> bool:
        """Whether a difference in each of these variables picks out only the terms that contain them all."""
        inputs = [name for one in changed for name in names_in(one.expression)]
        kin = {other for one in changed for other in self._kin(one)}.difference(changed)
        if len(set(inputs)) < len(inputs) or any(map(_is_polynomial, changed)):
            return False
        if len(inputs) > len(changed):
            return not kin
        others = (own for one in kin for own in self.terms_with[one])
        return not any({name for one in own for name in names_in(one.expression)}.issuperset(inputs) for own in others)

    def _mean(self, column: DesignColumn, found: Interval) -> str:
        formula, spreads = self.design.formula, self.estimate.spreads
        variables = (*formula.variables, *formula.offsets)
        where = self._conditions(column, variables)
        if where is None:
            return "It sets the height of the whole surface, and is the mean of no particular case."
        words = f"The mean of {response_name(self.estimate)} is {interval_words(found, self.level)}{where}"
        plain = (one.expression.key for one in variables if isinstance(one.expression, Name))
        outside = next((key for key in plain if key in spreads and not spreads[key].low <= 0 <= spreads[key].high), "")
        return f"{words}; the data do not reach {outside} = 0." if outside else f"{words}."

    def _conditions(self, column: DesignColumn, variables: Iterable[Variable]) -> str | None:
        """In words, that these variables are 0 or at the column's levels; None if they cannot all be."""
        cell, wanted = dict(column.cell), dict.fromkeys(variables)
        bases = [
            one
            for one in wanted
            if not any(base in wanted and _power_of(one.expression, base.expression) > 1 for base in self._kin(one))
        ]
        inputs = [name for one in bases for name in names_in(one.expression)]
        if len(set(inputs)) < len(inputs):
            return None
        averaged = [one for one in bases if isinstance(one.expression, Call) and one.expression.function == "poly"]
        fixed = [
            f"{_called(one)} is {cell.get(one, self.levels[one][0])}" if one in self.levels else _zero_words(one)
            for one in bases
            if one not in averaged
        ]
        over = listing(name.key for one in averaged for name in names_in(one.expression))
        return f", when {listing(fixed, 6)}" * bool(fixed) + f", averaged over the data's {over}" * bool(over)

    def _kin(self, variable: Variable) -> list[Variable]:
        return [other for name in names_in(variable.expression) for other in self.users.get(name, ())]

    def _where(self, column: DesignColumn, changed: list[Variable]) -> str | None:
        """The values of the other variables that matter: those of the terms that contain the changed ones."""
        containing = [own for own in self.terms_with[changed[0]] if set(changed) <= set(own)]
        where = self._conditions(column, (one for own in containing for one in own if one not in changed))
        offsets = [one.name for one in self.design.formula.offsets if set(self._kin(one)) & set(changed)]
        return None if where is None else where + f", beyond what {listing(offsets)} adds" * bool(offsets)

    def _main_effect(self, column: DesignColumn, variable: Variable, found: Interval, where: str) -> str:
        node, step, opening, compared = variable.expression, 1.0, "On average", ""
        if variable in self.levels:
            compared = f" {self._step(column, variable)}"
        elif isinstance(node, Name) and self.grid.inputs[node.key].values == (0, 1):
            compared = f" {compared_words(variable.name, '1', '0')}"
        elif isinstance(node, Call) and node.function in ("center", "scale") and isinstance(node.arguments[0], Name):
            scale = Scale(self.grid, node.arguments[0])
            unit = scale.unit if node.function == "center" else f"standard deviation of {scale.text}"
            opening = f"For each further {unit}"
        elif isinstance(node, Name) or len(names_in(node)) == 1:
            opening, step = step_words(Scale(self.grid, node))
        else:
            opening = f"For each further unit of {variable.name}"
        (words,) = response_words(self.estimate, [found], self.level, step)
        return f"{opening}, {words}{compared}{where}."

    def _effect(self, column: DesignColumn, variables: list[Variable]) -> str:
        response, first = response_name(self.estimate), variables[0]
        if len(variables) > 1:
            steps = listing(self._step(column, one, "as against") for one in variables[1:])
            return f"change in the {self._effect(column, [first])} {steps}"
        if first not in self.levels:
            return f"slope of {response} in {first.name}"
        return f"difference in {response} of {_called(first)} = {dict(column.cell)[first]} from {self.levels[first][0]}"

    def _step(self, column: DesignColumn, variable: Variable, link: str = "than") -> str:
        if variable in self.levels:
            return compared_words(_called(variable), dict(column.cell)[variable], self.levels[variable][0], link)
        return f"for each further unit of {variable.name}"

    def _curved(self, changed: list[Variable], found: Interval, where: str) -> str | None:
        """The first two coefficients of a polynomial that is written out in powers."""
        kin = list(dict.fromkeys(self._kin(changed[0])))
        base = next((one for one in kin if all(_power_of(other.expression, one.expression) for other in kin)), None)
        if len(changed) > 1 or base is None or base in self.levels or _is_polynomial(base):
            return None
        if any(len(set(kin) & set(own)) > 1 for one in kin for own in self.terms_with[one]):
            return None
        powers = {one: _power_of(one.expression, base.expression) for one in kin}
        slope = f"slope of {response_name(self.estimate)} in {base.name}"
        if powers[changed[0]] == 1:
            words = interval_words(found, self.level)
            return f"The {slope} is {words} at {base.name} = 0{where}, and changes along the curve."
        if powers[changed[0]] != 2:
            return None
        value, lower, upper = (2 * one for one in found)
        near = f" near {base.name} = 0" if max(powers.values()) > 2 else ""
        return (
            (
                f"The curve bends {'down' if value < 0 else 'up'}{near}: the {slope} is "
                f"{change_words((value, lower, upper), self.level)} for each further unit{where}."
            )
            if value
            else f"The curve does not bend{near}{where}."
        )

    def _no_meaning(self, changed: list[Variable]) -> str:
        names = listing(
            dict.fromkeys(
                name.key
                for one in changed
                for name in names_in(one.expression)
                if len(self.users[name]) > 1 or _is_polynomial(one)
            )
        )
        return f"It has no meaning alone, since other columns change with {names} too. See the slopes or the means."


def _zero_words(variable: Variable) -> str:
    match variable.expression:
        case Call("log" | "log2" | "log10", (Name() as name,)):
            return f"{name.key} is 1"
        case Call("center" | "scale", (Name() as name,)):
            return f"{name.key} is at its mean"
        case Call("rawpoly" | "sqrt" | "log1p" | "offset", (Name() as name, *_)):
            return f"{name.key} is 0"
    return f"{variable.name} is 0"


def _is_polynomial(variable: Variable) -> bool:
    return isinstance(variable.expression, Call) and variable.expression.function.endswith("poly")


def _power_of(node: Expression, base: Expression) -> int:
    """p if the expression is just base^p for a whole p; otherwise 0."""
    if node == base:
        return 1
    match node:
        case Call("I", (inner,)):
            return _power_of(inner, base)
        case Call("^", (inner, Number(power))) if power > 1 and power % 1 == 0:
            return _power_of(inner, base) * int(power)
        case Call("*", (left, right)) if _power_of(left, base) and _power_of(right, base):
            return _power_of(left, base) + _power_of(right, base)
    return 0
