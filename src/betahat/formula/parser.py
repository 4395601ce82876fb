"""Text to syntax trees: one reader of tokens, the grammar of expressions, and the grammar of model terms."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from betahat.errors import FormulaError, LimitError
from betahat.formula.functions import Arguments, Functions
from betahat.formula.syntax import COMPARISONS, NAME, Call, Expression, Name, Node, Number, Text

MAX_LENGTH = 100_000
MAX_NESTING = 40

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>{NAME}) | `(?P<backticked>(?:[^`]|``)*)`
    | "(?P<text>[^"]*)" | '(?P<single>[^']*)'
    | (?P<sign>\*\*|%in%|[=!<>]=|[-+*/^:~(),=<>.&|])""",
    re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_BACKTICKS = "A name with spaces or signs in it, or that starts with a digit, goes in backticks: `sale price`."

NameFinder = Callable[[str, int], tuple[str, int] | None]
"""Given a text and a place in it, the name that starts there and where it stops, or None."""


class Token(NamedTuple):
    kind: str  # "number", "name", "backticked", "text", "end", or the sign itself
    value: str
    start: int
    stop: int


def tokenize(text: str, find_name: NameFinder | None = None) -> list[Token]:
    if not isinstance(text, str):
        raise FormulaError(f"Expected text such as 'y ~ x', not a {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise LimitError(
            f"The text has {len(text):,} characters; the limit is {MAX_LENGTH:,}. Try '.' for all columns."
        )
    tokens: list[Token] = []
    place = 0
    while (space := _SPACE.match(text, place)) and (start := space.end()) < len(text):
        if find_name and (found := find_name(text, start)):
            kind, (value, place) = "backticked", found
        elif (match := _TOKEN.match(text, start)) and match.lastgroup:
            kind, value, place = match.lastgroup, match[match.lastgroup], match.end()
            if kind == "sign":
                kind = "^" if value == "**" else value
            elif kind == "backticked":
                value = value.replace("``", "`")
        elif text[start] in "`\"'":
            raise FormulaError(f"This {text[start]} is never closed.", text, start)
        else:
            raise FormulaError(f"{text[start]!r} has no meaning here. {_BACKTICKS}", text, start)
        tokens.append(Token("text" if kind == "single" else kind, value, start, place))
    return [*tokens, Token("end", "", len(text), len(text))]


class Parser:
    """The grammar of expressions, loosest first: |, &, comparisons, + and -, * and /, a sign, ^."""

    def __init__(self, text: str, find_name: NameFinder | None = None, *, functions: Functions) -> None:
        self.text = text
        self.functions = functions
        self.tokens = tokenize(text, find_name)
        self.place = 0
        self._depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.place]

    @property
    def stop(self) -> int:
        """Where the last token taken ends."""
        return self.tokens[self.place - 1].stop

    def take(self, *kinds: str) -> Token | None:
        if self.next.kind not in kinds:
            return None
        self.place += 1
        return self.tokens[self.place - 1]

    def expect(self, kind: str, wanted: str) -> Token:
        token = self.take(kind)
        if token is None:
            raise self.unexpected(wanted)
        return token

    def unexpected(self, wanted: str) -> FormulaError:
        token = self.next
        found = "the text ends" if token.kind == "end" else f"found {self.text[token.start : token.stop][:40]!r}"
        run_together = self.place and {token.kind, self.tokens[self.place - 1].kind} <= {"name", "number"}
        hint = f" {_BACKTICKS}" if run_together or token.kind == "text" else ""
        return FormulaError(f"Expected {wanted}, but {found}.{hint}", self.text, token.start, token.stop)

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LimitError(
                f"Brackets and operators nest more than {MAX_NESTING} deep at character {self.next.start + 1:,}. "
                "Compute that part as a column of the data."
            )

    @contextmanager
    def nested(self) -> Iterator[None]:
        depth = self._depth
        self._deepen()
        yield
        self._depth = depth

    def _call(self, function: str, *arguments: Expression) -> Call:
        return Call(function, arguments, start=arguments[0].start, stop=self.stop)

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], Expression]) -> Expression:
        left, depth = operand(), self._depth
        while operator := self.take(*operators):
            self._deepen()
            left = self._call(operator.kind, left, operand())
        self._depth = depth
        return left

    def expression(self) -> Expression:
        return self._chain(("|",), lambda: self._chain(("&",), self._comparison))

    def _comparison(self) -> Expression:
        left = self.sum()
        operator = self.take(*COMPARISONS)
        return self._call(operator.kind, left, self.sum()) if operator else left

    def sum(self) -> Expression:
        parts = [self._chain(("*", "/"), self._signed)]
        while sign := self.take("+", "-"):
            part = self._chain(("*", "/"), self._signed)
            parts.append(part if sign.kind == "+" else self._call("neg", part))
        return self._call("+", *parts) if len(parts) > 1 else parts[0]

    def _signed(self) -> Expression:
        if sign := self.take("+", "-"):
            with self.nested():
                inner = self._signed()
            if sign.kind == "-":
                inner = Number(-inner.value) if isinstance(inner, Number) else Call("neg", (inner,))
            return replace(inner, start=sign.start, stop=self.stop)
        base = self.atom()
        if not self.take("^"):
            return base
        with self.nested():
            return self._call("^", base, self._signed())

    def atom(self) -> Expression:
        token = self.take("number", "text", "name", "backticked", "(")
        if token is None:
            raise self.unexpected("a name, a number or a call")
        kind, value, start, stop = token
        if kind == "number":
            if not math.isfinite(float(value)):
                raise FormulaError("This number is too large.", self.text, start, stop)
            return Number(float(value), start=start, stop=stop)
        if kind == "text":
            return Text(value, start=start, stop=stop)
        if kind == "(":
            with self.nested():
                inner = self.expression()
            return replace(inner, start=start, stop=self.expect(")", "')'").stop)
        if kind == "name" and self.take("("):
            function = self.functions.spelt(value, self.text, start, stop)
            with self.nested():
                arguments = self._arguments()
            return function.bind(Arguments(function, arguments, self.text, start, self.stop))
        return Name(value, start=start, stop=stop)

    def _arguments(self) -> list[tuple[str | None, Expression]]:
        arguments: list[tuple[str | None, Expression]] = []
        while not self.take(")"):
            if arguments:
                self.expect(",", "',' or ')'")
            keyword = None
            if self.next.kind == "name" and self.tokens[self.place + 1].kind == "=":
                keyword = self.next.value
                self.place += 2
            arguments.append((keyword, self.expression()))
        return arguments


@dataclass(frozen=True)
class Dot(Node):
    """All the other columns."""


@dataclass(frozen=True)
class Combination(Node):
    """Operands joined from left to right; each has the operator before it ("+" for the first)."""

    operands: tuple[tuple[str, Terms], ...]


Terms = Combination | Dot | Expression


@dataclass(frozen=True)
class Syntax:
    """A formula as it was written."""

    text: str
    response: Expression | None
    terms: Terms
    absorbed: Terms | None
    has_dot: bool


_SECOND_TILDE = (
    "A formula has one ~. A second one asks for instrumental variables, which betahat does not fit, and adding the "
    "instrument as a term does not give that model. linearmodels' IV2SLS fits it."
)
_RANDOM_EFFECTS = (
    "A term such as (1 | g) asks for random effects, which betahat does not fit; statsmodels' MixedLM does. Another "
    "model gives each level of g a fixed effect: y ~ x | g."
)
_AFTER_BAR = (
    "A formula has one |, and the absorbed factors after it are joined by +. If what follows are instruments, that is "
    "another kind of model, which betahat does not fit."
)
_TERM_OPERATORS = (("+", "-"), ("*", "/"), ("%in%",), (":",), ("^",))


class _FormulaParser(Parser):
    """The grammar of model terms, with R's precedence."""

    def terms(self, level: int = 0) -> Terms:
        if level == len(_TERM_OPERATORS):
            return self._term()
        start = self.next.start
        sign = self.take("+", "-") if level == 0 else None
        operands = [(sign.kind if sign else "+", self.terms(level + 1))]
        while operator := self.take(*_TERM_OPERATORS[level]):
            negated = operator.kind == "+" and self.take("-")
            operands.append(("-" if negated else operator.kind, self.terms(level + 1)))
        if len(operands) == 1 and not sign:
            return operands[0][1]
        return Combination(tuple(operands), start=start, stop=self.stop)

    def _term(self) -> Terms:
        if token := self.take("."):
            return Dot(start=token.start, stop=token.stop)
        if token := self.take("("):
            with self.nested():
                inner = self.terms()
            self.end_of_terms(")")
            return Combination((("+", inner),), start=token.start, stop=self.stop)
        if self.next.kind not in ("name", "backticked", "number"):
            raise self.unexpected("a column's name or a call")
        return self.atom()

    def end_of_terms(self, kind: str) -> None:
        tildes = [token for token in self.tokens if token.kind == "~"]
        if self.next.kind in ("|", "~") and len(tildes) > 1:
            raise FormulaError(_SECOND_TILDE, self.text, tildes[1].start)
        if self.next.kind == "|":
            raise FormulaError(_RANDOM_EFFECTS if kind == ")" else _AFTER_BAR, self.text, self.next.start)
        if self.next.kind in COMPARISONS:
            raise FormulaError("A comparison goes inside I(), as in I(x > 0).", self.text, self.next.start)
        self.expect(kind, "an operator such as +" + (", or ')'" if kind == ")" else ""))


def parse_formula(text: str, functions: Functions) -> Syntax:
    """Read "response ~ terms"; the response may be left out."""
    if not isinstance(text, str):
        raise FormulaError(f"The formula comes first, as text such as 'y ~ x'; this is a {type(text).__name__}.")
    return _parse_formula(text, functions)


@lru_cache(maxsize=128)
def _parse_formula(text: str, functions: Functions) -> Syntax:
    parser = _FormulaParser(text, functions=functions)
    if not any(token.kind == "~" for token in parser.tokens):
        raise FormulaError("A formula has a ~ between the response and the predictors, as in 'y ~ x + z'.", text)
    response = None if parser.next.kind == "~" else parser.sum()
    parser.expect("~", "~ after the response")
    terms = parser.terms()
    absorbed = parser.terms() if parser.take("|") else None
    parser.end_of_terms("end")
    return Syntax(text, response, terms, absorbed, any(token.kind == "." for token in parser.tokens))


def parse_expression(text: str, find_name: NameFinder | None = None, *, functions: Functions) -> Expression:
    """Read arithmetic on names. `find_name` lets names such as g[T.b] stand without backticks."""
    parser = Parser(text, find_name, functions=functions)
    expression = parser.expression()
    parser.expect("end", "an operator such as +")
    return expression
