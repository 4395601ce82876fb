"""The scales of the response and of the predictors, chosen together among a few logs, roots and powers.

Choices are compared by deviance, (n - k) log SSE with the response scaled by its Jacobian, plus a cost for each change
and for each scale that is harder to read. So a plain scale stays wherever it fits about as well.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from betahat.arrays import Floats
from betahat.design.layout import DesignColumn
from betahat.design.levels import factor_levels
from betahat.design.transforms import transform_of
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE
from betahat.diagnostics.notes import Obstacle
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import box_cox, explained
from betahat.estimation.hat import pieces, whitened
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.formula.syntax import Name, backticked, names_in
from betahat.formula.terms import Variable


@dataclass(frozen=True, eq=False)
class Scale:
    spelling: str
    of: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]
    cost: float
    """The deviance by which it must beat the plain scale or the log."""

    def code(self, name: Name) -> str:
        column = backticked(name.name)
        return self.spelling.format(
            f"{'lag' if name.lag > 0 else 'lead'}({column}, {abs(name.lag)})" if name.lag else column
        )


PLAIN = Scale("{}", lambda x: x, np.zeros_like, 0)
LOG = Scale("log({})", np.log, lambda x: -np.log(x), 0)
ROOT = Scale("sqrt({})", np.sqrt, lambda x: -np.log(4 * x) / 2, 3.5)
LOG1P = Scale("log1p({})", np.log1p, lambda x: -np.log1p(x), 3.5)
RECIPROCAL = Scale("I(1/{})", np.reciprocal, lambda x: -2 * np.log(x), 4)
SQUARE = Scale("I({}^2)", np.square, lambda x: np.log(2 * x), 8)
"""Recognised in a formula, but never advised."""
PARABOLA = Scale("I({}^2)", lambda x: x, np.zeros_like, 7)
"""A predictor as it is, with its square beside it."""

POWERS = np.arange(-20, 21) / 10
_CHANGE, _MATCHING_LOG = 5.0, 2.0
"""The cost of any change; and of a predictor's log beside a new log of the response, which makes a power law."""
_BEYOND_LOG = 0.1
"""A root or a reciprocal must add this share to what the best scale gains over the plain one."""
_MOST_COLUMNS = 300
_MANY_STEPS = 40
"""Among more changes than these, one that does not help at first is not tried again."""


class ScaledColumn(NamedTuple):
    """A variable that is one column on one of the scales, up to its unit and origin."""

    name: Name
    scale: Scale


def as_scaled_column(evidence: Evidence, variable: Variable) -> ScaledColumn | None:
    """Found from the values, so that log10(x), scale(x) and I(100/x) are all recognised."""
    design, names = evidence.design, names_in(variable.expression)
    if len(names) != 1 or names[0].key not in design.plan.numeric or variable in design.factors:
        return None
    if variable.expression == names[0]:
        return ScaledColumn(names[0], PLAIN)
    x, (values, *more) = evidence.numbers(names[0].key), evidence.values(variable)
    with np.errstate(all="ignore"):
        for scale in () if more else (PLAIN, LOG, ROOT, LOG1P, RECIPROCAL, SQUARE):
            if abs(np.corrcoef(scale.of(x), values)[0, 1]) > 1 - 1e-12:
                return ScaledColumn(names[0], scale)
    return None


def base_of(variable: Variable, name: Name) -> str:
    """What to raise to a power: a variable on the plain scale, such as center(x), unless it cannot stand inside I()."""
    return PLAIN.code(name) if transform_of(variable.expression).whole_term else variable.code


def scales_for(evidence: Evidence, name: Name) -> list[Scale]:
    """The scales that a column's values allow. Over a narrow range all are nearly straight, and only the log stays."""
    low, high = evidence.estimate.spreads[name.key][:2]
    if low < 0 or not 1e-100 < high < 1e100 or 0 < low < 1e-100 or evidence.plan.kinds[name.name] == "date":
        return [PLAIN]
    if _is_logged(evidence, name.name):
        return [PLAIN]
    if low == 0:  # adding 1 suits only counts, or numbers so large that the 1 is lost in them
        values = evidence.numbers(name.key)
        return [PLAIN, ROOT, LOG1P] if not (values % 1).any() or np.median(values) > 20 else [PLAIN, ROOT]
    return [PLAIN, LOG, ROOT, RECIPROCAL] if high > 3 * low else [PLAIN, LOG] if high > 1.2 * low else [PLAIN]


def _is_logged(evidence: Evidence, name: str) -> bool:
    """Whether the name says that the column is a log already: log_wage, or lwage beside wage."""
    beside = re.fullmatch(r"(?:log|ln|l)(.{3,})", name)
    names = (evidence.original or evidence).model.source.names
    return bool(re.match(r"(?i:log|ln)\d*[\W_A-Z]", name) or (beside and beside[1] in names))


class Choice(NamedTuple):
    response: Scale
    predictors: Mapping[Variable, Scale]
    """Only those that change."""
    deviance: float
    cost: float

    @property
    def score(self) -> float:
        return self.deviance + self.cost


class ScaleSearch:
    """Every column that a choice of scales could need, crossed once, so that each choice costs a small solve."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence = evidence.on_sample
        estimate = evidence.estimate
        self._df: float = estimate.df_resid - 1  # Bartlett's correction, without which small samples raise false alarms
        if estimate.design.plan.weighting == "sampling":  # Kish's effective share of the rows
            self._df *= evidence.weights.mean() ** 2 / np.square(evidence.weights).mean()
        self._unit = max(1.0, self._df * LEAST_SHARE / 4)
        """Costs grow with the rows, or the least difference would count in large data."""
        self.response = as_scaled_column(evidence, evidence.left_side)
        self.obstacle = self._obstacle()
        self.current = self.response.scale if self.response else PLAIN
        self.responses, self.narrow = [self.current], False
        """The scales to compare; and whether nine in ten responses are within a factor of 2."""
        if self.response and not self.obstacle:
            self.responses = list(dict.fromkeys((self.current, *scales_for(evidence, self.response.name))))
            low, high = np.quantile(evidence.numbers(self.response.name.key), [0.05, 0.95])
            self.narrow = bool(high < 2 * low)
            if high < 3 * low:  # the log would do nearly as much, and is far easier to read
                self._forgo_reciprocal()
        self._scaled, self._options = self._predictors()
        self._past = [variable for variable, form in self._scaled.items() if self._is_past(form)]
        self._columns = {
            j: [variable for variable, _ in column.product if variable in self._scaled]
            for j, column in enumerate(estimate.design.layout.columns)
            if any(variable in self._scaled for variable, _ in column.product)
        }
        """The design's columns that can change, each with its variables that do."""
        self._cross_products()

    def _forgo_reciprocal(self) -> None:
        self.responses = [scale for scale in self.responses if scale is self.current or scale is not RECIPROCAL]

    def _obstacle(self) -> Obstacle | None:
        estimate = self._evidence.estimate
        if self.response is None or self.response.name.lag:
            return "compound response"
        if estimate.design.formula.offsets or not estimate.centred:
            return "tied scale"
        low, high = estimate.spreads[self.response.name.key][:2]
        if low < 0:
            return "negative"
        extreme = not 1e-100 < high < 1e100 or (low > 0 and not 1e-9 < math.log(high / low) < 100)
        return "few values" if self._evidence.binary or extreme else None

    def _predictors(self) -> tuple[dict[Variable, ScaledColumn], dict[Variable, list[Scale]]]:
        """The predictors that could change scale: each is a main effect, and the only use of its column."""
        evidence, estimate = self._evidence, self._evidence.estimate
        formula, present, options = estimate.design.formula, {}, {}
        uses = Counter(name for one in (*formula.variables, *formula.offsets) for name in names_in(one.expression))
        if max(uses.values(), default=0) > 1:  # a reciprocal is no gain if a square is needed as well
            self._forgo_reciprocal()
        for variable in (term.variables[0] for term in formula.terms if len(term.variables) == 1 and estimate.centred):
            form = as_scaled_column(evidence, variable)
            if form is None or uses[form.name] > 1 or (count := len(np.unique(evidence.numbers(form.name.key)))) < 3:
                continue
            scales = scales_for(evidence, form.name)
            if self._is_past(form):
                self.responses = [scale for scale in self.responses if scale in (self.current, *scales)]
                scales = self.responses
            elif form.scale is PLAIN and count > 3:
                scales.append(PARABOLA)
            options[variable] = list(dict.fromkeys((form.scale, *scales)))
            sizes = (
                math.prod(len(options[one]) for one, _ in column.product if one in options)
                for column in estimate.design.layout.columns
            )
            if sum(size for size in sizes if size > 1) > _MOST_COLUMNS:
                del options[variable]
                break
            present[variable] = form
        return present, options

    def _is_past(self, form: ScaledColumn) -> bool:
        """Whether it is a lag of the response, whose scale it must keep."""
        return self.response is not None and (form.name.name, form.scale) == (self.response.name.name, self.current)

    def _cross_products(self) -> None:
        """Of every column that can change, on each of its scales, and then of the responses."""
        evidence, estimate = self._evidence, self._evidence.estimate
        scaled: dict[tuple[Variable, Scale], Floats] = {}
        pool: dict[object, Floats] = {}
        for variable, form in self._scaled.items():
            x = evidence.numbers(form.name.key)
            for scale in self._options[variable]:  # an affine change keeps the present span only in a main effect
                scaled[variable, scale] = evidence.values(variable)[0] if scale is form.scale else scale.of(x)
            if PARABOLA in self._options[variable]:
                scaled[variable, PARABOLA], pool[variable] = scaled[variable, PLAIN], np.square(x - x.mean())
        for j, changing in self._columns.items():
            rest = self._unchanging(estimate.design.layout.columns[j])
            for scales in product(*map(self._options.__getitem__, changing)):
                pool[j, scales] = math.prod(map(scaled.__getitem__, zip(changing, scales, strict=True)), start=rest)
        fitted = evidence.rows.measures.fitted
        pool["fitted"] = np.square(fitted - fitted.mean())
        self._place = {key: place for place, key in enumerate(pool)}
        columns = np.vstack([*pool.values(), *self._responses()])
        if estimate.centred:
            columns -= columns.mean(axis=1, keepdims=True)
        roots = np.sqrt(evidence.weights)
        columns *= roots
        # Project out the whole design, then put back the directions that only its changing columns span.
        across = np.zeros((len(columns), estimate.rank))
        for block in evidence.blocks():
            for rows in pieces(estimate, len(block)):
                across += (columns[:, block.span][:, rows] * roots[block.span][rows]) @ whitened(estimate, block, rows)
        freed = across @ extra_sum_of_squares(estimate, list(self._columns)).directions.T
        gram = columns @ columns.T
        self._floor = 1e-13 * gram.diagonal()[len(pool) :] + 1e-300
        self._gram = gram - evidence.absorbed_part(columns) - across @ across.T + freed @ freed.T
        """Of what the unchanging columns of the design leave of these."""
        spanned = self._gram.diagonal() < 1e-12 * gram.diagonal()
        self._gram[spanned] = self._gram[:, spanned] = 0.0
        self._deviances: dict[tuple[int, ...], Floats] = {}

    def _unchanging(self, column: DesignColumn) -> Floats:
        """The part of a column that no choice of scale touches."""
        evidence, design = self._evidence, self._evidence.estimate.design
        values = np.ones(len(evidence.rows))
        for variable, which in column.product:
            if variable not in self._scaled:
                values *= evidence.values(variable)[which]
        for variable, level in column.cell:
            levels = factor_levels(design.plan, variable, evidence.rows.batch[:], design.state)
            values *= levels.codes == levels.labels.index(level)
        return values

    def _responses(self) -> list[Floats]:
        """On each scale, over the geometric mean of its slope; then Box and Cox's powers, where those exist."""
        evidence = self._evidence
        if self.response is None or self.obstacle:
            return [evidence.response - sum(evidence.values(one)[0] for one in evidence.formula.offsets)]
        y = evidence.numbers(self.response.name.key)
        # A zero stands for any value too small to record, and the slope of a root there would be infinite.
        inside = np.where(y > 0, y, np.quantile(y[y > 0], 0.05) / 2)
        scaled = [scale.of(y) / np.exp(scale.log_slope(inside).mean()) for scale in self.responses]
        return [*scaled, *(box_cox(y, POWERS).T * np.exp(np.log(y).mean()))] if y.min() > 0 else scaled

    def nonadditivity(self) -> float:
        """The p-value of Tukey's one degree of freedom: the square of the fitted values as a further predictor."""
        return float(chdtrc(1, max(self.deviances({})[0] - self.deviances({}, "fitted")[0], 0)))

    def deviances(self, changes: Mapping[Variable, Scale], *further: str) -> Floats:
        """With these predictors changed: for each of `responses`, and then for each of `POWERS`."""
        scales = {variable: form.scale for variable, form in self._scaled.items()} | dict(changes)
        places = [self._place[j, tuple(map(scales.__getitem__, changing))] for j, changing in self._columns.items()]
        places += [self._place[variable] for variable, scale in changes.items() if scale is PARABOLA]
        places += map(self._place.__getitem__, further)
        if (key := tuple(places)) not in self._deviances:
            first, rows = len(self._place), self._gram[places]
            sse = self._gram.diagonal()[first:] - explained(rows[:, places], rows[:, first:])[0]
            self._deviances[key] = self._df * np.log(np.maximum(sse, self._floor))
        return self._deviances[key]

    def choice(self, response: Scale, changes: Mapping[Variable, Scale]) -> Choice:
        changes = {one: scale for one, scale in changes.items() if scale is not self._scaled[one].scale}
        changed = response is not self.current
        cost = response.cost + _CHANGE * changed
        for variable, scale in changes.items():
            if variable not in self._past:
                matching = changed and scale is response is LOG
                cost += _MATCHING_LOG * (changed and response is not LOG and scale is not response)  # a mix of scales
                cost += max(scale.cost - self._scaled[variable].scale.cost, 0) + (
                    _MATCHING_LOG if matching else _CHANGE
                )
        deviance = float(self.deviances(changes)[self.responses.index(response)])
        return Choice(response, changes, deviance, cost * self._unit)

    def best(self, response: Scale) -> Choice:
        """The predictors' scales for this scale of the response, by taking the best single changes first."""
        past = dict.fromkeys(self._past, response)
        steps = [{one: scale} for one, scales in self._options.items() if one not in past for scale in scales]
        # A scale that is hard to read, or that a narrow range hardly feels, is no gain if a square is needed as well.
        if response is not self.current and (response is RECIPROCAL or ROOT not in self.responses):
            steps = [step for step in steps if PARABOLA not in step.values()]
        best = self.choice(response, past)
        logs = {one: LOG for one, scales in self._options.items() if LOG in scales and one not in past}
        steps.append(logs)  # where predictors overlap, their logs may help only together
        if len(steps) > _MANY_STEPS:
            best = min(best, self.choice(response, {**past, **logs}), key=lambda choice: choice.score)
            steps += [{one: self._scaled[one].scale} for one in best.predictors if one not in past]
        while True:
            start = best
            scores = [self.choice(response, {**start.predictors, **step}).score for step in steps]
            for place in np.argsort(scores, kind="stable")[: sum(score < start.score for score in scores)]:
                rival = self.choice(response, {**best.predictors, **steps[place]})
                # A step that has lost most of its promise was partly the same as an earlier one, and must wait.
                if best.score - rival.score > max(0.5 * (start.score - scores[place]), 1e-9):
                    best = rival
            if best is start:
                return best
            if len(steps) > _MANY_STEPS:
                steps = [step for step, score in zip(steps, scores, strict=True) if score < start.score]

    def choices(self) -> list[Choice]:
        """The best for each of `responses`. Any other scale must clearly add to what the log gains over the plain."""
        best = {scale: self.best(scale) for scale in self.responses}
        gain = best[PLAIN].score - min(choice.score for choice in best.values()) if PLAIN in best else 0.0
        extra = _BEYOND_LOG * gain * (LOG in best)
        return [
            choice._replace(cost=choice.cost + extra * (scale not in (PLAIN, LOG))) for scale, choice in best.items()
        ]

    def remedy(self, response: Scale, changes: Mapping[Variable, Scale]) -> Remedy:
        return Remedy(
            response.code(self.response.name) if self.response and response is not self.current else None,
            tuple((one.code, to.code(self._scaled[one].name)) for one, to in changes.items() if to is not PARABOLA),
            tuple(f"I({base_of(one, self._scaled[one].name)}^2)" for one, to in changes.items() if to is PARABOLA),
        )
