"""Text about a fit: arithmetic on its coefficients, and conditions such as "0 < a < b"."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator
from betahat.design.transforms import FUNCTIONS, transform_of, unwrapped
from betahat.errors import BetahatError, DataError, FormulaError, ModelError, quoted
from betahat.estimation.combinations import Combinations
from betahat.estimation.estimate import Estimate
from betahat.formula.parser import NameFinder, Parser
from betahat.formula.syntax import COMPARISONS, Call, Expression, Name, Text, names_in, walk
from betahat.inference.lookup import find_coefficient, match_coefficient, spellings
from betahat.spelling import either

_LARGEST = 1e70
"""The square of a ratio of such numbers is still a float64."""
_AFTER_NAME = re.compile(r"(?<=\S)(?=\s*(?:[-+*/^=<>!,)&|]|$)|\s+(?:and|or)\b)")
_NOT_A_NAME = re.compile(r"[-+*/^=<>!,()&|`]|[\d.]+(?:[eE][-+]?\d+)?\s*(?:[-+*/^=<>!,)&|]|$|and\b|or\b)")
_LIKE_A_COEFFICIENT = re.compile(r"(?:[\w.]+|`[^`]*`)(?:\([^()]*\))?(?=[\[:])(?:[\w.:]|\[[^\]]*\]|\([^()]*\)|`[^`]*`)+")


class ConditionParser(Parser):
    """The grammar of expressions, in which comparisons may also be chained, and & and | spelt "and" and "or"."""

    def __init__(self, text: str, find_name: NameFinder | None = None) -> None:
        if not isinstance(text, str):
            raise FormulaError(f"Expected text such as 'age > 0', not {text!r:.40}.")
        super().__init__(text, find_name, functions=FUNCTIONS)
        words = {"and": "&", "or": "|"}
        self.tokens = [
            token._replace(kind=words.get(token.value, "name")) if token.kind == "name" else token
            for token in self.tokens
        ]

    def _comparison(self) -> Expression:
        whole = right = self.sum()
        first = self.place
        with self.nested():
            while operator := self.take(*COMPARISONS):
                self._deepen()
                left, chained, right = right, self.place - 1 > first, self.sum()
                link = self._call(operator.kind, left, right)
                whole = self._call("&", whole, link) if chained else link
        return whole

    def whole(self) -> Expression:
        expression = self.expression()
        self.expect("end", "an operator such as + or >")
        return expression


def coefficient_finder(design: Design) -> NameFinder:
    """Lets a coefficient stand as it is printed. The shortest name that an operator follows is taken."""
    longest = 2 * spellings(design.names).longest + 20

    def find(text: str, start: int) -> tuple[str, int] | None:
        if not _NOT_A_NAME.match(text, start) or text[start] == "`":
            for end in _AFTER_NAME.finditer(text, start + 1, start + 2 * longest):
                if end.start() - start > longest:
                    break
                if match_coefficient(design, text[start : end.start()]) is not None:
                    return text[start : end.start()], end.start()
        unknown = _LIKE_A_COEFFICIENT.match(text, start)
        return (unknown[0], unknown.end()) if unknown else None

    return find


def coefficients_in(design: Design, node: Expression, text: str, others: Collection[str] = ()) -> dict[str, int]:
    """The design column of each name in an expression, but for any of the `others` that no coefficient is called."""
    for part in walk(node):
        function = transform_of(part)
        of_columns = function.stages or function.whole_term or function.gives_factor
        if of_columns or isinstance(part, Text) or (isinstance(part, Name) and part.lag):
            _located(design, text[part.start : part.stop], part, text)
            raise FormulaError("This is not arithmetic on the coefficients.", text, part.start, part.stop)
    names = [name for name in names_in(node) if name.name not in others or name.name in design.names]
    return {name.name: _located(design, name.name, name, text) for name in names}


def _located(design: Design, name: str, node: Expression, text: str) -> int:
    try:
        return find_coefficient(design, name)
    except BetahatError as error:
        raise FormulaError(str(error), text, node.start, node.stop) from None


def constant(node: Expression, text: str) -> float:
    """The value of an expression that has no names."""
    try:
        if not any(isinstance(part, Text) for part in walk(node)):
            return float(Evaluator(_no_column, text, {}).values(node)[0])
    except DataError:
        pass
    raise FormulaError("This is not a finite number.", text, node.start, node.stop)


def _no_column(key: str) -> Any:
    raise KeyError(key)


class NotLinear(FormulaError):
    """An expression is not a sum of multiples of the coefficients."""


def linear_form(design: Design, node: Expression, text: str) -> Floats:
    """The weight on each coefficient, and last the constant."""
    places = coefficients_in(design, node, text)

    def form(part: Expression) -> Floats:
        unit = np.zeros(len(design.names) + 1)
        match unwrapped(part):
            case _ if not names_in(part):
                unit[-1] = constant(part, text)
                return unit
            case Name(name):
                unit[places[name]] = 1.0
                return unit
            case Call("+", parts):
                return sum(map(form, parts), unit)
            case Call("neg", (inner,)):
                return -form(inner)
            case Call("*", (left, right)) if not names_in(left):
                return constant(left, text) * form(right)
            case Call("*" | "/" as operator, (left, right)) if not names_in(right):
                operate: Callable[[Floats, float], Floats] = np.multiply if operator == "*" else np.divide
                return operate(form(left), constant(right, text))
        way_out = either("derive()", "'betahat derive'")
        raise NotLinear(
            f"This is not linear in the coefficients. Write a ratio a/b = 2 as a = 2*b; for anything else, "
            f"use {way_out}.",
            text,
            part.start,
            part.stop,
        )

    with np.errstate(all="ignore"):
        weights = form(node)
    if not np.abs(weights).max() < _LARGEST or (np.abs(weights[:-1]) < 1 / _LARGEST)[weights[:-1] != 0].any():
        message = f"This divides by zero, or has a number beyond {1 / _LARGEST:.0e} to {_LARGEST:.0e}."
        raise FormulaError(message, text, node.start, node.stop)
    return weights


def estimated(estimate: Estimate, rows: Floats, labels: list[str]) -> Combinations:
    """Weights on the coefficients as estimates. An error names any combination that the data cannot determine."""
    found = estimate.linear_combination(rows)
    if not found.estimable.all():
        place = int(np.argmin(found.estimable))
        overlap = rows[place] @ estimate.null_space
        aliased = np.flatnonzero(estimate.aliased)
        culprits = [estimate.design.names[j] for j in (aliased[overlap != 0] if overlap.any() else aliased)]
        raise ModelError(
            f"{labels[place]!r:.200} cannot be estimated: it depends on the coefficient of {quoted(culprits, 4)}, "
            "which the data cannot tell from others (an aliased column or an empty cell; the fit's notes say which). "
            "Leave out the duplicate, or ask about a combination that the data do determine."
        )
    return found


def require_estimable(estimate: Estimate, places: Mapping[str, int]) -> None:
    """Refuse any of these coefficients, given by name and column, that the data cannot determine."""
    rows = np.zeros((len(places), len(estimate.design.names)))
    rows[np.arange(len(places)), list(places.values())] = 1.0
    estimated(estimate, rows, list(places))
