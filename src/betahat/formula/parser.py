"""Text to syntax trees: one reader of tokens, the grammar of expressions, and the grammar of model terms."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from betahat.errors import FormulaError, LimitError
from betahat.formula.functions import Arguments, Function, Functions
from betahat.formula.syntax import COMPARISONS, LIST, NAME, Call, Expression, Name, Node, Number, Text, calls_in, walk

MAX_LENGTH = 100_000
MAX_NESTING = 40
MAX_PARTS = 20_000

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?
    | (?:(?:base|stats|splines|dplyr|lubridate)::)?(?P<name>{NAME}) | `(?P<backticked>(?:[^`]|``)*)`
    | "(?P<text>[^"]*)" | '(?P<single>[^']*)'
    | (?P<sign>\*\*|%in%|%/%|%%|//|[=!<>]=|[-+*/^:~(),=<>.&|!%$\[\]])""",
    re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_BACKTICKS = "A name with spaces or signs in it, or that starts with a digit, goes in backticks: `sale price`."
_BARE = "A formula names a column alone, without its frame or an index: x, not df$x, df['x'] or x[1]."
_IN_ARITHMETIC = "Arithmetic goes inside I(), as in I(x %% 2) or I(!x)."
_HINTS = {
    "$": f"{_BARE} {_BACKTICKS}",
    "[": f"{_BARE} {_BACKTICKS}",
    "%": f"{_IN_ARITHMETIC} {_BACKTICKS}",
    **dict.fromkeys(("%%", "%/%", "//", "!"), _IN_ARITHMETIC),
    **dict.fromkeys(("and", "or", "not", "&"), "Conditions use &, | and !, inside I(): I(x > 0 & z < 1)."),
    "in": 'For one of several values, write I(g %in% c("a", "b")).',
    "if": "For a choice, write ifelse(x > 0, x, 0).",
    "=": "To compare, write == inside I().",
}
"""By the token that was not expected."""

_STRAY_SETTING = (
    'This belongs in another call, as in ns(x, knots=c(2, 5)) or I(g %in% c("a", "b")). '
    "For a factor, write C(g), with a capital."
)
_SYNONYMS = {"%": "%%", "//": "%/%"}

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
    place, end = 0, len(text)
    while (space := _SPACE.match(text, place)) and (start := space.end()) < end:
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
    return [*tokens, Token("end", "", end, end)]


class Parser:
    """The grammar of expressions, loosest first: |, &, !, comparisons, + and -, * and /, %% and %in%, a sign, ^."""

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
        token = self.tokens[self.place]
        if token.kind not in kinds:
            return None
        self.place += 1
        return token

    def expect(self, kind: str, wanted: str) -> Token:
        token = self.take(kind)
        if token is None:
            raise self.unexpected(wanted)
        return token

    def unexpected(self, wanted: str) -> FormulaError:
        token = self.next
        found = "the text ends" if token.kind == "end" else f"found {self.text[token.start : token.stop][:40]!r}"
        run_together = self.place and {token.kind, self.tokens[self.place - 1].kind} <= {"name", "number"}
        hint = _HINTS.get(token.value) or _BACKTICKS * bool(run_together or token.kind == "text")
        return FormulaError(f"Expected {wanted}, but {found}. {hint}".rstrip(), self.text, token.start, token.stop)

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

    def _call(self, function: str, *arguments: Expression) -> Expression:
        """An operator's call. Its function may spell it otherwise, as it does a named one's."""
        start, given = arguments[0].start, [(None, argument) for argument in arguments]
        if function in ("%in%", "!"):
            return self._bound(self.functions[function], given, start)
        return Call(_SYNONYMS.get(function, function), arguments, start=start, stop=self.stop)

    def _bound(self, function: Function, given: Sequence[tuple[str | None, Expression]], start: int) -> Expression:
        bound = function.bind(Arguments(function, given, self.text, start, self.stop))
        if any(islice(walk(bound), MAX_PARTS, None)):  # diff() and %in% repeat their argument
            raise LimitError(
                f"The call at character {start + 1:,} expands to more than {MAX_PARTS:,} parts. "
                "Compute it as a column of the data."
            )
        return replace(bound, start=start, stop=self.stop)

    def checked(self, expression: Expression) -> Expression:
        """Refuse a list or another setting that no call has taken."""
        for node in calls_in(expression):
            if self.functions[node.function].makes_setting:
                raise FormulaError(_STRAY_SETTING, self.text, node.start, node.stop)
        return expression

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
        if sign := self.take("!"):
            with self.nested():
                return replace(self._call("!", self._comparison()), start=sign.start)
        left = self.sum()
        operator = self.take(*COMPARISONS)
        return self._call(operator.kind, left, self.sum()) if operator else left

    def sum(self) -> Expression:
        parts = [self._product()]
        while sign := self.take("+", "-"):
            part = self._product()
            parts.append(part if sign.kind == "+" else self._call("neg", part))
        return self._call("+", *parts) if len(parts) > 1 else parts[0]

    def _product(self) -> Expression:
        """Python's % and // bind as * does, and R's more tightly."""
        return self._chain(("*", "/", "%", "//"), lambda: self._chain(("%%", "%/%", "%in%"), self._signed))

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
        token = self.take("number", "text", "name", "backticked", "(", "[")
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
        if kind == "[" or (kind == "name" and self.take("(")):
            function = self.functions.spelt(LIST if kind == "[" else value, self.text, start, stop)
            with self.nested():
                arguments = self._arguments("]" if kind == "[" else ")")
            return self._bound(function, arguments, start)
        if kind == "name" and value in ("np.pi", "numpy.pi", "math.pi"):
            return Number(math.pi, start=start, stop=stop)
        return Name(value, start=start, stop=stop)

    def _arguments(self, closing: str) -> list[tuple[str | None, Expression]]:
        arguments: list[tuple[str | None, Expression]] = []
        while not self.take(closing):
            if arguments:
                self.expect(",", f"',' or {closing!r}")
            keyword = None
            if self.next.kind == "name" and self.tokens[self.place + 1].kind == "=":
                keyword = self.next.value
                self.place += 2
            arguments.append((keyword, self.expression()))
        return arguments


class Dot(Node):
    """All the other columns."""


@dataclass(frozen=True)
class Combination(Node):
    """Operands joined from left to right; each has the operator before it ("+" for the first)."""

    operands: tuple[tuple[str, Terms], ...]


Terms = Combination | Dot | Expression


class Syntax(NamedTuple):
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
_LEVELS = {operator: level for level, operators in enumerate(_TERM_OPERATORS) for operator in operators}


class _FormulaParser(Parser):
    """The grammar of model terms, with R's precedence."""

    def terms(self, level: int = 0) -> Terms:
        """Up to the first operator that binds more loosely than those of this level."""
        start = self.next.start
        if level == 0 and (sign := self.take("+", "-")):
            return self._joined(0, sign.kind, self.terms(1), start)
        terms = self._term()
        while (found := _LEVELS.get(self.next.kind, -1)) >= level:
            terms = self._joined(found, "+", terms, start)
        return terms

    def _joined(self, level: int, sign: str, first: Terms, start: int) -> Combination:
        operands = [(sign, first)]
        while operator := self.take(*_TERM_OPERATORS[level]):
            negated = operator.kind == "+" and self.take("-")
            operands.append(("-" if negated else operator.kind, self.terms(level + 1)))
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
        term = self.atom()
        if self.next.kind == "%in%":
            after = [token.value for token in self.tokens[self.place + 1 : self.place + 3]]
            if after[:1] == ["["] or after == [LIST, "("]:  # not nesting, since a list follows
                self.take("%in%")
                term = self._call("%in%", term, self.atom())
        return self.checked(term)

    def end_of_terms(self, kind: str) -> None:
        if self.take(kind):
            return
        tildes = [token for token in self.tokens if token.kind == "~"]
        if self.next.kind in ("|", "~") and len(tildes) > 1:
            raise FormulaError(_SECOND_TILDE, self.text, tildes[1].start)
        if self.next.kind == "|":
            raise FormulaError(_RANDOM_EFFECTS if kind == ")" else _AFTER_BAR, self.text, self.next.start)
        if self.next.kind in COMPARISONS:
            raise FormulaError("A comparison goes inside I(), as in I(x > 0).", self.text, self.next.start)
        raise self.unexpected("an operator such as +" + (", or ')'" if kind == ")" else ""))


def parse_formula(text: str, functions: Functions) -> Syntax:
    """Read "response ~ terms"; the response may be left out."""
    if not isinstance(text, str):
        raise FormulaError(f"The formula comes first, as text such as 'y ~ x'; this is a {type(text).__name__}.")
    return _parse_formula(text, functions)


@lru_cache(maxsize=128)
def _parse_formula(text: str, functions: Functions) -> Syntax:
    parser = _FormulaParser(text, functions=functions)
    kinds = {token.kind for token in parser.tokens}
    if "~" not in kinds:
        raise FormulaError("A formula has a ~ between the response and the predictors, as in 'y ~ x + z'.", text)
    response = None if parser.next.kind == "~" else parser.checked(parser.sum())
    parser.expect("~", "~ after the response")
    terms = parser.terms()
    absorbed = parser.terms() if parser.take("|") else None
    parser.end_of_terms("end")
    return Syntax(text, response, terms, absorbed, "." in kinds)


def parse_expression(text: str, find_name: NameFinder | None = None, *, functions: Functions) -> Expression:
    """Read arithmetic on names. `find_name` lets names such as g[T.b] stand without backticks."""
    parser = Parser(text, find_name, functions=functions)
    expression = parser.checked(parser.expression())
    parser.expect("end", "an operator such as +")
    return expression
