"""What each coefficient means: a claim that is true of this model, and not merely of a simpler one."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from betahat.design.calculus import monotone_steps
from betahat.design.powers import monomial
from betahat.design.transforms import (
    Centring,
    Logarithm,
    breaks,
    is_comparison,
    knots,
    lone_column,
    transform_of,
    unwrapped,
    without_as_factor,
)
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import (
    Case,
    Claim,
    ClaimContext,
    Coefficient,
    Conditions,
    Contrast,
    CurveCoefficient,
    Increment,
    Interval,
    MeanAt,
    NoMeaning,
)
from betahat.effects.grid import ReferenceGrid
from betahat.effects.hand_made import HandMade
from betahat.effects.quantities import response_name
from betahat.effects.row_means import RowMeans
from betahat.effects.slopes import SlopeScale
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.estimation.notes import ConstantWithin, Reference
from betahat.formula.syntax import Call, Expression, Name, names_in, walk
from betahat.formula.terms import Variable
from betahat.inference.caveats import aliasing_notes
from betahat.inference.distributions import checked_level, t_quantile
from betahat.inference.response import response_scale
from betahat.inference.terms import contrasted_factors


def step_along(scale: SlopeScale, curved: bool = False) -> Increment:
    """A step that the data could make: one unit, or a power of ten where that is far from the standard deviation.

    Along a curve it is shorter, since a slope holds only for a short way.
    """
    if length := scale.per_percent(10):
        return Increment(scale.name.key, "percent", 10, length)
    if scale.node != scale.name:
        return Increment(scale.text)
    low, high, _, sd = scale.grid.estimate.spreads[scale.name.key]
    if scale.dated and sd > 365:
        return Increment(scale.text, "year", 1, 365.25)
    counts = high - low > 1 and not (low % 1 or high % 1)
    reach = sd / 3 if curved and not (counts and sd < 50) else sd
    size = 10.0 ** math.floor(math.log10(reach)) if reach > 50 or (0 < reach < 0.3 and not counts) else 1.0
    return Increment(scale.text, "day" if scale.dated else "unit", size, size)


class CoefficientReader:
    """A coefficient is a difference in each of its variables, with every other variable at 0 or at its baseline."""

    def __init__(self, fitted: Estimate | Model, level: float) -> None:
        row_means = RowMeans(fitted)
        self.estimate = estimate = row_means.estimate
        self.hand_made = HandMade(row_means)
        apart = _seasons_and_bins(ReferenceGrid(row_means))
        self.grid = grid = ReferenceGrid(row_means, "rows", self.hand_made.derived, apart)
        absorbed = tuple(term.name for term in estimate.design.formula.absorbed)
        outcome = ClaimContext(response_name(estimate), checked_level(level), response_scale(estimate), 0.0, absorbed)
        self.outcome = outcome._replace(start=_mean_response(grid)) if outcome.needs_start else outcome
        self._contrasted = contrasted_factors(estimate.design)
        self._readers: dict[Expression, dict[Variable, None]] = defaultdict(dict)
        self._terms_with: dict[Variable, list[tuple[Variable, ...]]] = defaultdict(list)
        for variables in map(self._pieces, grid.products[: len(estimate.design.formula.terms)]):
            for variable in variables:
                self._terms_with[variable].append(variables)
                for name in _moved_by(variable):
                    self._readers[name][variable] = None
        self._tangled = estimate.null_space != 0
        """For each column, the aliased columns whose effect its coefficient takes up."""
        self._references: set[int] = set()
        self._constant_within: dict[int, tuple[str, str]] = {}
        """For each column that is constant within a factor: its term, and that factor."""
        self._read_aliases()
        self._margins = t_quantile(level, estimate.coef_df) * estimate.std_errors

    def _read_aliases(self) -> None:
        """An aliased column at a baseline makes the rest of its term differences from it, as in an event study."""
        estimate, design = self.estimate, self.estimate.design
        spans = {term.name: range(span.start, span.stop) for term, span in design.terms.items()}
        for note in aliasing_notes(estimate):
            if isinstance(note, ConstantWithin):
                self._constant_within |= {j: (term, note.factor) for term in note.terms for j in spans[term]}
            elif isinstance(note, Reference) and len(note.columns) == 1:
                j = design.names.index(note.columns[0])
                if len(cell := design.layout.columns[j].cell) - len(self._contrasted[j]) == 1:
                    self._references.add(j)
                    for i in spans[note.term]:
                        self._contrasted[i] = frozenset(dict(cell))
                        self._tangled[i, np.count_nonzero(estimate.aliased[:j])] = False

    def _pieces(self, variables: Iterable[Variable]) -> tuple[Variable, ...]:
        """The variables as the grid reads them, with a product of columns such as I(a*b) taken apart, as a:b is."""
        pieces = []
        for variable in map(self.grid.variables.__getitem__, variables):
            constant, powers = monomial(variable.expression)
            names = [atom.expression for atom, power in powers.items() if power == 1]
            plain = [Variable(name.key, name, name.key, name.key) for name in names if isinstance(name, Name)]
            if (
                constant == 1
                and len(powers) == len(plain) > 1
                and all(one.key in self.estimate.spreads for one in plain)
            ):
                known = {one.expression: one for one in self.grid.variables.values()}
                pieces += [known.get(one.expression, one) for one in plain]
            else:
                pieces.append(variable)
        return tuple(pieces)

    def claim(self, j: int) -> Claim:
        estimate, column = self.estimate, self.estimate.design.layout.columns[j]
        cell = dict(column.cell)
        changed = [*self._pieces(one for one, _ in column.product), *(f for f in cell if f in self._contrasted[j])]
        subject = tuple(dict.fromkeys(name.key for one in changed for name in names_in(one.expression))), self.outcome
        if estimate.aliased[j]:
            within = self._constant_within[j][1:] if j in self._constant_within else self.outcome.within
            return NoMeaning(*subject, "reference" if j in self._references else "aliased", within)
        tangled = np.flatnonzero(estimate.aliased)[self._tangled[j]].tolist()
        among_levels = changed and not column.product and not estimate.unidentified[j]
        if tangled and not (among_levels and all(i in self._constant_within for i in tangled)):
            return NoMeaning(*subject, "tangled", tuple(estimate.design.names[i] for i in tangled))
        value, margin = estimate.coef[j], self._margins[j]
        found = Interval.about(value, margin)
        dummies, exhaustive = self.hand_made.dummies.get(subject[0][0], ((), False)) if changed else ((), False)
        if exhaustive and len(changed) == 1 and not cell:  # all of a factor's dummies, with no intercept
            cell, changed = {changed[0]: "1"}, []
        if not changed:
            variables = [*self._terms_with, *estimate.design.formula.offsets]
            conditions = self._conditions(cell, (one for one in variables if one in cell or one.name not in dummies))
            return MeanAt(*subject, found, conditions) if conditions else NoMeaning(*subject, "height")
        conditions = self._where(cell, changed)
        if conditions is None:
            return NoMeaning(*subject, "never zero")
        conditions = conditions._replace(including=tuple(dict.fromkeys(self._constant_within[i][0] for i in tangled)))
        if not self._free_to_change(changed):
            shared = (name.key for one in changed for name in names_in(one.expression) if self._is_shared(one, name))
            curve = self._curved(changed, found, conditions)
            return curve or NoMeaning(*subject, "moves with", tuple(dict.fromkeys(shared)))
        steps = [self._step(one, cell, alone=len(changed) == 1) for one in changed]
        if (
            len(changed) > 1
            and not cell
            and all(len(self._terms_with[one]) == len(self._related(one)) == 1 for one in changed)
        ):
            steps = [self._lone_product(changed, steps)]
        return Coefficient(*subject, tuple(steps), found, conditions)

    def _is_shared(self, variable: Variable, name: Name) -> bool:
        return len(self._readers.get(name, ())) > 1 or transform_of(variable.expression).several

    def _related(self, variable: Variable) -> list[Variable]:
        """The variables that read any of the same inputs, itself included."""
        return list(dict.fromkeys(one for name in _moved_by(variable) for one in self._readers.get(name, ())))

    @cached_property
    def independent(self) -> set[Variable]:
        """The variables that can surely change while all others stay, as each of log(a/c) and log(b/c) can.

        One can if it alone reads some continuous input. Those are set aside, and the rest are looked at again.
        """
        found = {one for one in self._terms_with if len(self._related(one)) == 1}
        continuous = [self._readers.get(one.name, {}) for one in self.grid.inputs.values() if not one.discrete]
        while alone := [left for users in continuous if len(left := users.keys() - found) == 1]:
            found.update(*alone)
        return found

    def _free_to_change(self, changed: list[Variable]) -> bool:
        """Whether a difference in each of these variables picks out only the terms that contain them all."""
        inputs = [name for one in changed for name in _moved_by(one)]
        related = {other for one in changed for other in self._related(one)}.difference(changed)
        if len(set(inputs)) < len(inputs) or any(transform_of(one.expression).several for one in changed):
            return False
        if len(inputs) > len(changed):
            return not related or self.independent.issuperset(changed)
        if self.independent.issuperset((*changed, *related)):
            return True
        terms = (term for one in related for term in self._terms_with[one])
        return not any({name for one in term for name in _moved_by(one)} >= set(inputs) for term in terms)

    def _where(self, cell: dict[Variable, str], changed: list[Variable]) -> Conditions | None:
        """The values of the other variables that matter: those of the terms that contain the changed ones."""
        containing = [term for term in self._terms_with[changed[0]] if set(changed) <= set(term)]
        conditions = self._conditions(cell, (one for term in containing for one in term if one not in changed))
        keys = {name.key for one in changed for name in names_in(one.expression)}
        stepped = any(_moved_by(one) != names_in(one.expression) for one in changed)
        offsets = self.estimate.design.formula.offsets
        # A column beside a ratio or a difference that reads it changes while that stays.
        compound = self.independent if len(keys) == len(changed) and self.independent.issuperset(changed) else ()
        beyond = [
            one.name
            for one, read in self.grid.keys.items()
            if keys.intersection(read) and not any(one in term for term in containing)
            if stepped or one in offsets or _moved_by(one) != names_in(one.expression) or one in compound
        ]
        return conditions and conditions._replace(beyond=tuple(beyond))

    def _conditions(self, cell: dict[Variable, str], variables: Iterable[Variable]) -> Conditions | None:
        """That these variables are 0, or at the levels of the cell; None if they cannot all be."""
        wanted = dict.fromkeys(variables)
        bases = [one for one in wanted if not any(b in wanted and _power(one, b) > 1 for b in self._related(one))]
        inputs = [name for one in bases for name in names_in(one.expression)]
        averaged = [
            one
            for one in bases
            if (function := transform_of(one.expression)).several and function.stages and not function.curve
        ]
        crossed = any(len(set(term) & set(averaged)) > 1 for one in averaged for term in self._terms_with[one])
        if len(set(inputs)) < len(inputs) or crossed or any(is_periodic(one.expression) for one in bases):
            return None
        fixed = [self._at_zero(one, cell) for one in bases if one not in averaged]
        return Conditions(
            tuple(case for case, _ in fixed),
            tuple(name.key for one in averaged for name in names_in(one.expression)),
            self.estimate.design.plan.weights is not None,
            unreached=tuple(case for case, reached in fixed if not reached),
        )

    def _at_zero(self, variable: Variable, cell: dict[Variable, str]) -> tuple[Case, bool]:
        """Where a variable is 0, in terms of its column if that can be found; and whether the data reach there."""
        design, node = self.estimate.design, variable.expression
        if variable in cell or variable in self.grid.levels:
            return Case((self._called(variable),), cell.get(variable) or self.grid.levels[variable][0]), True
        if is_comparison(unwrapped(node)):
            return Case((self._called(variable),), "false"), True
        value: float = next(iter(knots(node, design.state)), 0.0)  # a spline's columns are all 0 at its first knot
        if transform_of(node).several and isinstance(node, Call):
            node = node.arguments[0]
        with np.errstate(all="ignore"):
            for step in monotone_steps(node, design.formula.text, design.state):
                value, node = float(step.inverse(np.float64(value))), step.inner
        if not isinstance(node, Name) or node.key not in self.estimate.spreads or not math.isfinite(value):
            return Case((variable.name,), "0"), math.isfinite(value)
        low, high, *_ = self.estimate.spreads[node.key]
        return Case((node.key,), self.grid.inputs[node.key].text(value)), low - 1e-9 * (high - low) <= value <= high

    def _called(self, variable: Variable) -> str:
        """A factor by its column, and a comparison without the I() or C() round it."""
        node = unwrapped(variable.expression)
        if name := lone_column(node):
            return name.key
        inner = without_as_factor(node)
        return self.estimate.design.plan.written(inner) if is_comparison(inner) else variable.name

    def contrast(self, key: str) -> Contrast:
        """The higher of a column's two values against the lower; a dummy against the group that has none."""
        known = self.grid.inputs[key]
        dummies, exhaustive = self.hand_made.dummies.get(key, ((key,), False))
        low, high = map(known.text, known.values)
        return Contrast(Case((key,), high), Case((key,) if exhaustive else dummies, low))

    def _step(self, variable: Variable, cell: dict[Variable, str], alone: bool) -> Increment | Contrast:
        node, called, function = variable.expression, (self._called(variable),), transform_of(variable.expression)
        if variable in self.grid.levels:
            return Contrast(Case(called, cell[variable]), Case(called, self.grid.levels[variable][0]))
        if is_comparison(unwrapped(node)):
            return Contrast(Case(called, "true"), Case(called, "false"))
        if isinstance(node, Name) and self.grid.inputs[node.key].binary:
            return self.contrast(node.key)
        if isinstance(function, Centring) and isinstance(node, Call) and isinstance(node.arguments[0], Name):
            node = node.arguments[0]
            if function.divides:
                return Increment(node.key, "standard deviation")
        if alone and isinstance(function, Logarithm) and isinstance(node, Call) and not function.shift:
            inner = node.arguments[0]
            name = inner.key if isinstance(inner, Name) else self.estimate.design.plan.written(inner)
            return Increment(name, "percent", 10, math.log(1.1) / function.log_of_base)
        if isinstance(node, Name) and node.key in self.estimate.spreads:
            step = step_along(SlopeScale(self.grid, node))
            # A percent change compounds, so it is not told for a step that is far longer than the data.
            if alone and (step.unit == "year" or (step.size < 1 and self.outcome.scale)):
                return step
            return Increment(node.key, "unit" if step.unit == "unit" else "day")
        return Increment(node.key if isinstance(node, Name) else variable.name)

    def _lone_product(self, variables: list[Variable], steps: list[Increment | Contrast]) -> Increment | Contrast:
        """A product whose columns enter nowhere else is one predictor."""
        cases = [step.case for step in steps if isinstance(step, Contrast)]
        if len(cases) == len(steps) and len({case.value for case in cases}) == 1:
            return Contrast(Case(tuple(case.columns[0] for case in cases), cases[0].value), Case((), ""))
        return Increment(":".join(one.name for one in variables))

    def _curved(self, changed: list[Variable], found: Interval, conditions: Conditions) -> Claim | None:
        """The first two coefficients of a polynomial that is written out in powers."""
        related = self._related(changed[0])
        base = next((one for one in related if all(_power(other, one) for other in related)), None)
        if len(changed) > 1 or base is None or base in self.grid.levels or transform_of(base.expression).several:
            return None
        order = _power(changed[0], base)
        if order > 2 or any(len(set(related) & set(term)) > 1 for one in related for term in self._terms_with[one]):
            return None
        origin, reached = self._at_zero(base, {})
        higher = max(_power(one, base) for one in related) > 2
        if not reached and (order == 1 or higher):
            conditions = conditions._replace(unreached=(origin, *conditions.unreached))
        keys = tuple(name.key for name in names_in(base.expression))
        derivative = Interval(*(order * one for one in found))
        return CurveCoefficient(keys, self.outcome, base.name, order, derivative, higher, conditions)


def _moved_by(variable: Variable) -> list[Expression]:
    """What must change for a variable to. A threshold such as I(x > 10) can be crossed with next to no change in x."""
    node = unwrapped(variable.expression)
    threshold = isinstance(node, Call) and node.function in ("<", "<=", ">", ">=")
    return [node] if threshold or is_seasonal(node) else list(names_in(variable.expression))


def is_periodic(node: Expression) -> bool:
    return isinstance(node, Call) and transform_of(node).period(node) > 0


def is_seasonal(node: Expression) -> bool:
    """Whether it is a wave in time, or a factor of the calendar."""
    return is_periodic(node) or (transform_of(node).gives_factor and any(transform_of(p).calendar for p in walk(node)))


def _seasons_and_bins(grid: ReferenceGrid) -> list[Variable]:
    """The factors that are told by their levels, and not by the column that they come from: seasons, and bins."""
    uses = Counter(key for keys in grid.keys.values() for key in keys)
    bins = [one for one in grid.levels if breaks(one.expression, grid.design.state) and uses[grid.keys[one][0]] == 1]
    return bins + [one for one in grid.levels if is_seasonal(one.expression)]


def _mean_response(grid: ReferenceGrid) -> float:
    return float(grid.estimate.values(grid_rows(grid, {}))[0])


def _power(variable: Variable, base: Variable) -> int:
    """p if the variable is just base^p for a whole p; otherwise 0."""
    found, unit = monomial(variable.expression), monomial(base.expression)
    if variable == base:
        return 1
    if transform_of(variable.expression).several or found.powers.keys() != unit.powers.keys() or not unit.powers:
        return 0
    power = max(found.powers[atom] / degree for atom, degree in unit.powers.items() if degree)
    return int(power) if power > 1 and power % 1 == 0 and unit.raised(power) == found else 0
