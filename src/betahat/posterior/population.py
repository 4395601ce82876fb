"""A model that is stated rather than fitted: its design comes from the formula and the names of its coefficients."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from betahat.arguments import finite_number
from betahat.arrays import Floats
from betahat.design.blocks import Blocks
from betahat.design.calculus import monotone_steps
from betahat.design.cases import Cases, conformed
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.levels import baseline, factor_levels
from betahat.design.plan import make_plan
from betahat.design.transforms import FUNCTIONS
from betahat.errors import BetahatError, FormulaError, ModelError, counted, quoted, suggestion
from betahat.estimation.model import Absent
from betahat.estimation.state import state_sizes
from betahat.formula.syntax import Name, names_in
from betahat.formula.terms import Variable, mentions
from betahat.inference.lookup import find_coefficient
from betahat.inference.notes import Unanswered
from betahat.note import Note
from betahat.posterior.notes import AssumedBaseline
from betahat.sources.base import Kind, Levels, collect, natural_order, number_label
from betahat.spelling import either, option

_UNNAMED = "\0"
"""Stands for a baseline until the cases show what it is called."""


def stated_design(formula: str, names: Sequence[str], levels: Any) -> Design:
    """A column is a factor if `levels` has it, or if a coefficient's name gives it a level, as g[T.b] does."""
    columns, only_factors = mentions(formula, functions=FUNCTIONS)
    if not isinstance(levels, Mapping) or any(isinstance(one, str) or not np.iterable(one) for one in levels.values()):
        raise BetahatError("levels lists each factor's levels, the baseline first: {'g': ['a', 'b', 'c']}.")
    if strays := [name for name in levels if name not in columns]:
        raise ModelError(f"The formula has no column {strays[0]!r}. {suggestion(str(strays[0]), columns, 'columns')}")
    kinds: dict[str, Kind] = {}
    for column in columns:
        labels = set(map(_label, levels.get(column, ()))) or set(_named_levels(column, names))
        is_factor = bool(labels) or column in only_factors
        kinds[column] = (
            "number" if not is_factor else "boolean" if labels and labels <= {"False", "True"} else "category"
        )
    plan = make_plan(formula, Absent(columns, kinds, "the stated model"))
    if plan.formula.response is None:
        raise FormulaError("The formula needs a response before the ~, as in 'y ~ x'.", formula)
    if state_sizes(plan):
        raise ModelError(
            "center(), scale() and poly() take their meaning from fitted rows, and a stated model has none. "
            "Write the arithmetic out, as in I(x - 10) or poly(x, 2, raw=True)."
        )
    return Design(plan, tuple(_levels(factor, kinds, names, levels) for factor in plan.factors), {})


def _label(level: Any) -> str:
    return number_label(level) if isinstance(level, float) and np.isfinite(level) else str(level)


def _named_levels(factor: str, names: Sequence[str]) -> dict[str, bool]:
    """The levels that the coefficients' names give a factor, and for each whether it is set against a baseline."""
    pattern = re.compile(rf"(?:^|:)`?{re.escape(factor)}`?\[(T\.)?(.*?)\](?=:|$)")
    return {found[2]: bool(found[1]) for name in names for found in pattern.finditer(name)}


def _levels(
    factor: Variable, kinds: Mapping[str, Kind], names: Sequence[str], stated: Mapping[str, Any]
) -> tuple[str, ...]:
    column, first = names_in(factor.expression)[0].name, baseline(factor)
    named = _named_levels(factor.name, names) or _named_levels(column, names)
    if column in stated:
        labels = [_label(level) for level in stated[column]]
    elif kinds[column] == "boolean":
        labels = ["False", "True"]
    else:
        baselines = [label for label, contrasted in named.items() if not contrasted]
        first = first if first is not None else natural_order(baselines)[0] if baselines else _UNNAMED
        labels = natural_order({first, *named})
    if len(labels) < 2 or len(set(labels)) < len(labels) or (first is not None and first not in labels):
        raise ModelError(
            f"{factor.name} needs two or more levels, each stated once. {_how_to_state(factor, ['a', 'b'])}"
        )
    return tuple(sorted(labels, key=lambda label: label != first))


def _how_to_state(factor: Variable, levels: Sequence[str]) -> str:
    name, first = names_in(factor.expression)[0].name, list(levels)[:6]
    spelt = either(f"levels={ {name: first} }", option("levels", f"{name}={','.join(first)}"))
    return f"List them with the baseline first: {spelt}."


def _with_baselines(design: Design, cases: Cases) -> tuple[Design, list[Note]]:
    """A baseline that was never named is the cases' one level that has no coefficient, if a fit would choose it too."""
    strays: dict[Variable, set[str]] = {
        factor: set() for factor, known in design.factors.items() if known[0] == _UNNAMED
    }
    for batch in cases.batches() if strays else ():
        for factor, found in strays.items():
            column = factor_levels(design.plan, factor, batch, {})
            found.update(column.labels[code] for code in np.unique(column.codes) if code >= 0)
    levels = dict(design.factors)
    notes: list[Note] = []
    for factor, found in strays.items():
        named = levels[factor][1:]
        if unknown := natural_order(found.difference(named)):
            first = unknown[0].strip().casefold()
            if (
                len(unknown) > 1
                or natural_order([first, *map(str.casefold, named)])[0] != first
                or first in map(str.casefold, named)
            ):
                raise ModelError(
                    f"{factor.name} has no coefficient for {quoted(unknown)}, and its baseline was not named. "
                    f"{_how_to_state(factor, [unknown[0], *named])}"
                )
            levels[factor] = (unknown[0], *named)
            notes.append(AssumedBaseline(factor.name, unknown[0]))
    return Design(design.plan, tuple(levels.values()), {}), notes


def stated_coefficients(design: Design, coef: Any) -> Floats:
    """From a mapping by name, or a sequence in design order."""
    names = design.names
    if isinstance(coef, Mapping):
        given: dict[int, Any] = {}
        for name, value in coef.items():
            if given.setdefault(find_coefficient(design, name), (name, value))[0] != name:
                raise ModelError(f"The coefficient {name!r} is given twice.")
        if lacking := [name for j, name in enumerate(names) if j not in given]:
            raise ModelError(f"No value is given for {quoted(lacking)}. Every coefficient needs one, if only 0.")
        coef = [given[j][1] for j in range(len(names))]
    if isinstance(coef, str | set | frozenset) or not np.iterable(coef) or len(values := list(coef)) != len(names):
        raise ModelError(f"coef must give {counted(len(names), 'number')}, by name or in this order: {quoted(names)}.")
    return np.array(
        [finite_number(value, f"The coefficient {name!r}") for name, value in zip(names, values, strict=True)]
    )


def stated_means(design: Design, coef: Floats, cases: Cases) -> tuple[Floats, list[Note]]:
    """X beta, plus any offset, with notes; NaN where a case lacks a value."""
    design, notes = _with_baselines(design, cases)
    means = np.concatenate([np.zeros(0), *_means(design, coef, cases)])
    if lacking := int(np.isnan(means).sum()):
        notes.append(Unanswered("answer", lacking, "missing"))
    return means, notes


def _means(design: Design, coef: Floats, cases: Cases) -> Iterator[Floats]:
    start = 0
    for batch in cases.batches():
        means = np.full(batch.size, np.nan)
        try:
            for block in Blocks(design, batch, np.zeros(len(design.layout.shifted)), fitting=False):
                if len(block):
                    means[block.rows] = block.times(coef) + block.offset
        except RowError as error:
            raise error.at(start + error.row) from None
        start += batch.size
        yield means


def response_column(design: Design, values: Floats) -> tuple[str, Floats]:
    """The column whose transform the response is, so that the same formula can be fitted to what was simulated."""
    formula = design.formula
    assert formula.response is not None
    steps = monotone_steps(formula.response.expression, formula.text, design.state)
    column = steps[-1].inner if steps else formula.response.expression
    if not isinstance(column, Name) or column.lag:
        raise ModelError(f"{formula.response.name} cannot be undone to one column. State the model for a plain name.")
    for step in steps:
        with np.errstate(all="ignore"):
            undone = step.inverse(values)
        if (~np.isnan(values) & ~np.isfinite(undone)).any() or (step.only_positive and (undone == 0).any()):
            raise ModelError(
                f"Some simulated values of {formula.response.name} are ones that no finite {column.name} gives. "
                "Use a smaller sigma, or state the model for a plain name."
            )
        values = undone
    return column.name, values


def case_columns(design: Design, cases: Cases) -> dict[str, Any]:
    """All columns of the cases, as a table holds them; a predictor typed as text becomes the number that it is."""
    source = cases.source
    names = [name for name in dict.fromkeys(source.names) if source.kind(name) != "other"]
    batch = collect(source, names)
    numeric = {source.find(name.name) for name in design.formula.predictors if name.key in design.plan.numeric}
    columns: dict[str, Any] = {}
    for name, column in batch.columns.items():
        kind = source.kind(name)
        if name in numeric:
            columns[name] = conformed(name, column, kind, "number")
        elif isinstance(column, Levels):
            labels = [label == "True" for label in column.labels] if kind == "boolean" else column.labels
            columns[name] = np.array([*labels, None], object).take(column.codes)
        else:
            columns[name] = np.rint(column * 86_400e3).astype("M8[ms]") if kind == "date" else column
    return columns
