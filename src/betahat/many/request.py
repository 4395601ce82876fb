"""What is asked for: the responses of a formula, the columns that group the rows, and the window."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from betahat.arguments import several, whole_number
from betahat.design.plan import Plan, cluster_columns, holds
from betahat.design.transforms import FUNCTIONS, learning_calls
from betahat.design.weights import weight_columns, with_weights
from betahat.errors import DataError, FormulaError, ModelError
from betahat.estimation.planning import open_plan
from betahat.formula.parser import parse_formula, tokenize
from betahat.formula.terms import mentions
from betahat.sources.base import Batch, Overlay, Source, key
from betahat.sources.opening import open_source
from betahat.spelling import option

_MICROSECONDS = {"ms": 10**3, "s": 10**6, "min": 60 * 10**6, "h": 3600 * 10**6, "d": 86_400 * 10**6}
_MICROSECONDS["w"] = 7 * _MICROSECONDS["d"]
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_WORDS = {"second": "s", "minute": "min", "hour": "h", "day": "d", "week": "w", "month": "mo", "quarter": "q"}
_WORDS["year"] = "y"


@dataclass(frozen=True)
class Window:
    unit: Literal["rows", "microseconds", "months", "all"]
    size: int
    step: int
    written: str

    @classmethod
    def of(cls, window: Any, step: Any) -> Window | None:
        if window is None:
            if step is not None:
                raise ModelError(f"{option('step')} moves a window, so it needs {option('window')}.")
            return None
        step = 1 if step is None else whole_number(step, "step, a number of rows,", 1, 10**15)
        if isinstance(window, np.timedelta64 | datetime.timedelta):
            size = whole_number(np.timedelta64(window) / np.timedelta64(1, "us"), "window's microseconds", 1, 10**18)
            return cls("microseconds", size, step, str(window))
        if not isinstance(window, str):
            return cls("rows", whole_number(window, "window", 1, 10**15), step, str(int(window)))
        text = window.strip().lower()
        if text in ("all", "expanding"):
            return cls("all", 0, step, "all")
        if found := re.fullmatch(r"0*([1-9][0-9]{0,11}) ?([a-z]*)", text):
            count, unit = int(found[1]), _WORDS.get(found[2].removesuffix("s"), found[2])
            if not unit:
                return cls("rows", count, step, str(count))
            if unit in _MONTHS:
                return cls("months", min(count * _MONTHS[unit], 120_000), step, text)
            if unit in _MICROSECONDS:
                return cls("microseconds", min(count * _MICROSECONDS[unit], 10**18), step, text)
        raise ModelError(
            f"A window is a number of rows, 'all' for all rows so far, or a span of time such as '90d', in s, min, h, "
            f"d, w, mo, q or y; not {window!r:.40}."
        )

    @property
    def overlaps(self) -> bool:
        return self.unit != "rows" or self.step < self.size

    @property
    def is_span(self) -> bool:
        return self.unit in ("microseconds", "months")


def split_responses(formula: str) -> tuple[list[str], list[str | None], str] | None:
    """For "cbind(a, log(b)) ~ x": each response as written, its column if it is just that, and "~ x"."""
    if isinstance(formula, str) and not formula.lstrip().startswith("cbind"):
        return None
    tokens = tokenize(formula)
    if [token.value for token in tokens[:2]] != ["cbind", "("]:
        return None
    written: list[str] = []
    columns: list[str | None] = []
    depth, first = 0, 2
    for place, token in enumerate(tokens[1:], 1):
        depth += (token.kind == "(") - (token.kind == ")")
        if depth == 0 or (depth == 1 and token.kind == ","):
            if place == first:
                raise FormulaError("A response is missing here.", formula, token.start, token.stop)
            written.append(formula[tokens[first].start : tokens[place - 1].stop])
            alone = place == first + 1 and tokens[first].kind in ("name", "backticked")
            columns.append(tokens[first].value if alone else None)
            first = place + 1
        if depth == 0:
            break
    if depth or tokens[first].kind != "~":
        place = tokens[min(first, len(tokens) - 1)].start
        raise FormulaError("Several responses are written as in 'cbind(y1, log(y2)) ~ x'.", formula, place)
    return written, columns, formula[tokens[first].start :]


@dataclass(frozen=True, eq=False)
class Responses:
    """One right-hand side, for one response or several."""

    responses: tuple[str, ...]
    """As they are written; none if the formula has no cbind()."""
    columns: tuple[str | None, ...]
    """The source's name for each of them that is a plain column."""
    right: str
    """From the ~ on, with any "." written out."""
    first: Plan

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column or written for written, column in zip(self.responses, self.columns, strict=True))

    def plan(self, response: int, source: Source) -> Plan:
        if not response:
            return self.first
        return open_plan(f"{self.responses[response]} {self.right}", source, **self.first.roles)[0]


class _Without(Overlay):
    def __init__(self, source: Source, hidden: set[str]) -> None:
        super().__init__(source)
        self.names = tuple(name for name in source.names if key(name) not in hidden)

    def find(self, name: str) -> str:
        return self.source.find(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return self.source.batches(names)


def open_request(formula: str, data: Any, by: Any, roles: dict[str, Any]) -> tuple[Responses, Source, tuple[str, ...]]:
    """Open the data, and match the formula and the grouping columns to it. `roles` are a plan's."""
    by = several(by)
    if not all(isinstance(name, str) for name in by):
        raise ModelError(
            f"by must name columns, as in {option('by', 'store')}; put the values in the data as a column."
        )
    written, plain, right = split_responses(formula) or ([], [], "")
    text = f"{written[0]} {right}" if written else formula
    syntax = parse_formula(text, FUNCTIONS)
    if syntax.absorbed is not None:
        raise FormulaError(
            f"Many fits absorb no factors. Write this one as a term, with +, or name it in {option('by')} to give "
            "each of its levels a fit of its own.",
            text,
            text.rindex("|", 0, syntax.absorbed.start),
        )
    used, factors = mentions(text, FUNCTIONS)
    time, clusters = roles["time"], cluster_columns(roles["cluster"])
    used += (*weight_columns(roles["weights"]), *([time] if isinstance(time, str) else []))
    others = [
        name
        for code, column in zip(written, plain, strict=True)
        for name in ([column] if column else mentions(f"{code} ~ 1", FUNCTIONS)[0])
    ]
    groupings = [name for name in (*by, *clusters) if name not in (*used, *others)]
    source = open_source(data, (*used, *others, *groupings), factors.union(groupings))
    source, weights = with_weights(source, roles["weights"])
    roles = roles | {"weights": weights}
    by = tuple(dict.fromkeys(map(source.find, by)))
    for name in by:
        if source.kind(name) == "other":
            raise DataError(f"Column {name!r} holds {holds('other')}, so it cannot group the rows. Convert it.")
    if syntax.has_dot:
        hidden = set(map(key, (*by, *others))) - set(map(key, (*used, *clusters)))
        dotted = open_plan(text, _Without(source, hidden), **roles)[0]
        text = dotted.formula.rewritten(term.code for term in dotted.formula.terms)
        right = text[len(dotted.formula.response.code) :].lstrip() if dotted.formula.response else ""
        plan = replace(open_plan(text, source, **roles)[0], left_out=dotted.left_out)
    else:
        plan, source = open_plan(text, source, **roles)
    for variable in plan.factors:
        if learning_calls(variable.expression):
            raise ModelError(f"{variable.name} would have other levels in each fit. Give its limits as numbers.")
    unique = set(source.names) if len(set(source.names)) == len(source.names) else set()
    columns = tuple(name if name is None or name in unique else source.find(name) for name in plain)
    responses = Responses(tuple(written), columns, right, plan)
    if len(set(responses.names)) < len(written):
        raise FormulaError("A response is named twice in cbind().", formula)
    return responses, source, by
