"""The main effects of any model, each told in the way that suits how its predictor enters."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.effects.grid import Grid
from betahat.effects.means import mean_table, widest_difference
from betahat.effects.quantities import response_name
from betahat.effects.sentences import OTHERS_ALIKE, Interval, compared_words, response_words, spans_zero, step_words
from betahat.effects.slopes import Scale, quadratic_scale, scales, slope_table, vertex_table
from betahat.errors import BetahatError, counted, listing
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import names_in
from betahat.inference.distributions import checked_level, percent
from betahat.inference.subsets import extra_sum_of_squares
from betahat.table import Page, Shown, Table, plain

_MOST_PREDICTORS = 8
_MOST_ROWS = 30
_MOST_GROUPS = 8
_CHANCE = ", which could be chance"


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Shown):
    """A sentence on each of the strongest predictors, and the tables behind those that need one.

    >>> found = bh.fit("log(price) ~ age * central_air + log(area)", bh.example("houses")).effects()
    >>> len(found.sentences), len(found.tables)
    (3, 2)
    """

    sentences: tuple[str, ...]
    tables: tuple[Table, ...]
    notes: tuple[str, ...]

    def page(self) -> Page:
        """The sentences, then the tables."""
        return Page("Effects", [*self.sentences, *self.notes, *self.tables])

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data.

        >>> len(bh.fit("price ~ area + age", bh.example("houses")).effects().to_dict()["sentences"])
        2
        """
        tables = [{"title": table.title, "rows": table, "notes": table.notes} for table in self.tables]
        result: dict[str, Any] = plain({"sentences": self.sentences, "tables": tables, "notes": self.notes})
        return result


def findings(estimate: Estimate, level: float) -> Findings:
    grid, level = Grid(estimate), checked_level(level)
    keys = by_strength(estimate)
    sentences, tables = [], []
    for key in keys[:_MOST_PREDICTORS]:
        try:
            sentence, table = (_of_factor if grid.inputs[key].discrete else _of_number)(grid, key, level)
        except BetahatError:
            sentence, table = f"The effect of {key} cannot be estimated apart from the other terms.", None
        sentences.append(sentence)
        tables += [table] if table is not None and 1 < len(table) <= _MOST_ROWS else []
    notes = [OTHERS_ALIKE]
    if rest := keys[_MOST_PREDICTORS:]:
        notes.append(f"Not told here, as the weakest: {counted(len(rest), 'more predictor')}, {listing(rest, 6)}.")
    return Findings(tuple(sentences) or ("The model has no predictors.",), tuple(tables), tuple(notes) if keys else ())


def by_strength(estimate: Estimate) -> list[str]:
    """The inputs, by what all their terms together add to the rest, beyond what chance would."""
    columns: dict[str, list[int]] = {}
    for term, own in estimate.design.terms.items():
        for key in dict.fromkeys(name.key for one in term.variables for name in names_in(one.expression)):
            columns.setdefault(key, []).extend(range(own.start, own.stop))
    chance = estimate.sigma**2 if estimate.df_resid else 0.0
    extras = {key: extra_sum_of_squares(estimate, own) for key, own in columns.items()}
    return sorted(extras, key=lambda key: extras[key].df * chance - extras[key].sum_sq)


def _row(table: Table, name: str, place: int) -> Interval:
    return float(table[name][place]), float(table["lower"][place]), float(table["upper"][place])


def _of_number(grid: Grid, key: str, level: float) -> tuple[str, Table | None]:
    estimate = grid.estimate
    if quadratic_scale(grid, key):
        with suppress(BetahatError):
            if sentence := _of_vertex(grid, key, level):
                return sentence, slope_table(Scale.named(grid, key), grid.points(key), level)
    straight = next((scale for scale in scales(grid, key) if scale.degree == 1), None)
    try:
        scale = straight or Scale.named(grid, key)
    except BetahatError:  # it enters in steps
        return _of_factor(grid, key, level, {key: estimate.spreads[key][:2]})
    by = [*grid.partners(key)[:1]] if straight else [key]
    points = grid.points(by)
    table = slope_table(scale, points, level)
    sd = estimate.spreads[key].sd if straight and straight.node == straight.name else 1.0
    told = table
    if len(table) > _MOST_GROUPS and not np.isnan(table["slope"]).any():  # the extremes of so many are mostly noise
        points, told = {}, slope_table(scale, {}, level)
    opening, step = step_words(scale, 10.0 ** math.floor(math.log10(sd)) if sd > 50 or 0 < sd < 0.3 else 1.0)
    if not straight:
        opening = f"The effect of {key} is curved. {opening}"
    order = [place for place in np.argsort(told["slope"]) if not math.isnan(told["slope"][place])]
    ends = sorted({order[0], order[-1]})
    slopes = [_row(told, "slope", place) for place in ends]
    parts = response_words(estimate, slopes, level, step)
    for other, values in points.items():
        text = grid.inputs[other].text
        parts = [f"{part} where {other} is {text(values[place])}" for part, place in zip(parts, ends, strict=True)]
    chance = (_CHANCE if len(ends) == 1 else "; either could be chance") * all(map(spans_zero, slopes))
    between = f" The other {len(order) - 2:,} levels lie between." * (len(order) > 3)
    others = [other for other in scale.depends_on(points) if other != key]
    varies = f" That is an average, and varies with {listing(others, 4)}." if others else ""
    return f"{opening}, {', and '.join(parts)}{chance}.{between}{varies}", table


def _of_vertex(grid: Grid, key: str, level: float) -> str:
    """Only a vertex that the data clearly show is worth telling."""
    (row,) = vertex_table(grid, key, None, None, level).rows()
    if not row["bounded"] or row["position"] != "within the data":
        return ""
    text, partners = grid.inputs[key].text, grid.partners(key)
    shape = "falls and then rises" if row["kind"] == "minimum" else "rises and then falls"
    limits = f" ({percent(level)} interval {text(row['lower'])} to {text(row['upper'])})" * (
        row["lower"] < row["upper"]
    )
    varies = f" That point moves with {listing(partners, 4)}." if partners else ""
    turn = f"its {row['kind']} at {text(row['vertex'])}{limits}"
    return f"As {key} increases, {response_name(grid.estimate)} {shape}, with {turn}.{varies}"


def _of_factor(grid: Grid, key: str, level: float, at: Any = None) -> tuple[str, Table | None]:
    """The greatest mean against the least. Since that pair is chosen by its size, its interval is Tukey's."""
    estimate, text = grid.estimate, grid.inputs[key].text
    points = grid.points(key, at)
    found, (low, high), count = widest_difference(grid, points, level)
    (words,) = response_words(estimate, [found], level)
    compared = compared_words(key, text(points[key][high]), text(points[key][low]))
    sentence = f"On average, {words} {compared}{_CHANCE * spans_zero(found)}."
    varies = f"varies with {listing(partners, 4)}" if (partners := grid.partners(key)) else ""
    if count > 2:
        sentence += f" That is the widest gap among its {count:,} levels{f', and it {varies}' * bool(varies)}."
    elif varies:
        sentence += f" The gap {varies}."
    try:
        return sentence, mean_table(grid, key, None, at, level) if len(points[key]) <= _MOST_ROWS else None
    except BetahatError:  # differences can be estimable where the means are not
        return sentence, None
