"""A syntax tree and the data's column names to a list of terms, by the algebra of Wilkinson and Rogers as R has it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from operator import or_

from betahat.errors import BetahatError, FormulaError, LimitError
from betahat.formula.functions import Function, Functions
from betahat.formula.parser import Combination, Dot, Terms, parse_formula
from betahat.formula.syntax import (
    CONSTANTS,
    Call,
    Expression,
    Name,
    Number,
    Text,
    backticked,
    calls_in,
    canonical,
    map_names,
    names_in,
)

MAX_COLUMNS = 10_000
_MAX_STEPS = 1_000_000
_NO_FUNCTION = Function()


@dataclass(frozen=True)
class Variable:
    """A column or a call. Two spellings of one expression are one variable."""

    key: str
    expression: Expression = field(compare=False)
    name: str = field(compare=False)
    """As written, but a lone column without its backticks."""
    code: str = field(compare=False)
    """As a formula must spell it."""


@dataclass(frozen=True)
class Term:
    """One variable, or the interaction of several."""

    variables: tuple[Variable, ...]

    @cached_property
    def name(self) -> str:
        return ":".join(variable.name for variable in self.variables)

    @property
    def code(self) -> str:
        return ":".join(variable.code for variable in self.variables)

    @cached_property
    def key(self) -> frozenset[str]:
        """The same for a:b and b:a."""
        return frozenset(variable.key for variable in self.variables)


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula with its operators expanded and its names matched to the data's columns."""

    text: str
    response: Variable | None
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Variable, ...]
    columns: tuple[str, ...]
    """The source's columns that the text reaches, in the source's order: all that it takes to expand it again."""
    absorbed: tuple[Term, ...] = ()
    """The factors after the |. With them there is always an intercept, which is not shown."""

    @property
    def response_name(self) -> str:
        return self.response.name if self.response else ""

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The variables of the terms, each once."""
        return tuple({variable: None for term in self.terms for variable in term.variables})

    @cached_property
    def predictors(self) -> tuple[Name, ...]:
        """The columns, lagged or not, that the right-hand side reads."""
        return _inputs((*self.variables, *self.offsets))

    @cached_property
    def inputs(self) -> tuple[Name, ...]:
        """The same, between those of the response and those of the absorbed factors."""
        response = _inputs([self.response] if self.response else [])
        return tuple(dict.fromkeys((*response, *self.predictors, *self.absorbed_inputs)))

    @cached_property
    def absorbed_inputs(self) -> tuple[Name, ...]:
        return _inputs(variable for term in self.absorbed for variable in term.variables)

    def rewritten(self, terms: Iterable[str]) -> str:
        """The text of this formula with other terms. Its intercept, offsets and absorbed factors stay."""
        parts = [*([] if self.intercept else ["0"]), *terms, *(offset.code for offset in self.offsets)]
        after_bar = f" | {' + '.join(term.code for term in self.absorbed)}" * bool(self.absorbed)
        return f"{self.response.code if self.response else ''} ~ {' + '.join(parts) or '1'}{after_bar}".lstrip()


def _inputs(variables: Iterable[Variable]) -> tuple[Name, ...]:
    return tuple({name: None for variable in variables for name in names_in(variable.expression)})


def mentions(text: str, functions: Functions) -> tuple[tuple[str, ...], frozenset[str]]:
    """The column names that a formula spells, and those among them that it uses only as factors."""
    return _mentions(parse_formula(text, functions).text, functions)


@lru_cache(maxsize=128)
def _mentions(text: str, functions: Functions) -> tuple[tuple[str, ...], frozenset[str]]:
    syntax = parse_formula(text, functions)
    only_factor: dict[str, bool] = {}

    def visit(node: Terms | None, as_factor: bool = False) -> None:
        if isinstance(node, Name):
            only_factor[node.name] = only_factor.get(node.name, True) and as_factor
        elif isinstance(node, Combination):
            for _, operand in node.operands:
                visit(operand, as_factor)
        elif isinstance(node, Call):
            with_text = any(isinstance(argument, Text) and argument.days is None for argument in node.arguments)
            for argument in node.arguments:
                visit(argument, with_text or functions[node.function].relabels)

    visit(syntax.response)
    visit(syntax.terms)
    visit(syntax.absorbed, as_factor=True)
    return tuple(only_factor), frozenset(name for name, factor in only_factor.items() if factor)


def expand(
    text: str,
    columns: Sequence[str],
    find: Callable[[str], str],
    reserved: Collection[str] = (),
    *,
    functions: Functions,
) -> Formula:
    """The terms of a formula. `find` matches a name to one of `columns`; "." leaves out those that are `reserved`."""
    return _Expansion(text, columns, find, reserved, functions).formula()


_TermSet = dict[int, None]
"""Terms in order, each a bit mask of its variables."""


class _Expansion:
    def __init__(
        self,
        text: str,
        columns: Sequence[str],
        find: Callable[[str], str],
        reserved: Collection[str],
        functions: Functions,
    ) -> None:
        self.syntax = parse_formula(text, functions)
        self.functions = functions
        self.text = text
        self.columns = columns
        self.find = find
        self.reserved = set(reserved)
        self.reached: set[str] = set()
        self.bits: dict[Variable, int] = {}
        self.intercept = True
        self.steps = 0

    def error(self, message: str, node: Terms) -> FormulaError:
        return FormulaError(message, self.text, node.start, node.stop)

    def function(self, node: Expression) -> Function:
        return self.functions[node.function] if isinstance(node, Call) else _NO_FUNCTION

    def formula(self) -> Formula:
        response = self.variable(self.syntax.response) if self.syntax.response else None
        if response:
            self.check_response(response.expression)
            self.reserved.update(name.name for name in names_in(response.expression))
        absorbed = self.absorbed(self.syntax.absorbed, response) if self.syntax.absorbed else ()
        masks = sorted(self.terms(self.syntax.terms, True), key=int.bit_count)
        variables = list(self.bits)
        terms, offsets = [], []
        for mask in masks:
            members = _members(variables, mask)
            for member in members:
                if member == response:
                    raise self.error(f"The response {member.name} cannot also be a predictor.", member.expression)
                if self.function(member.expression).is_offset and len(members) > 1:
                    raise self.error("An offset cannot be part of an interaction.", member.expression)
            if self.function(members[0].expression).is_offset:
                offsets.append(members[0])
            else:
                terms.append(Term(members))
        reached = tuple(filter(self.reached.__contains__, self.columns))
        return Formula(
            self.text, response, self.intercept or bool(absorbed), tuple(terms), tuple(offsets), reached, absorbed
        )

    def absorbed(self, node: Terms, response: Variable | None) -> tuple[Term, ...]:
        masks, variables = list(self.terms(node, True)), list(self.bits)
        self.bits, self.intercept = {}, True  # so that the other terms keep their own order
        for variable in variables:
            expression = variable.expression
            if variable == response:
                raise self.error(f"The response {variable.name} cannot also be absorbed.", expression)
            if isinstance(expression, Call) and not (self.function(expression).stepwise and names_in(expression)):
                raise self.error(f"Only factors can be absorbed. For one, write C({variable.code}).", expression)
        self.reserved.update(name.name for name in _inputs(variables))
        return tuple(Term(_members(variables, mask)) for mask in masks)

    def check_response(self, response: Expression) -> None:
        if not names_in(response):
            raise self.error("The response must use a column. A name with spaces goes in backticks.", response)
        if self.function(response).whole_term or self.function(response).gives_factor:
            raise self.error("The response must be one number for each row.", response)

    def variable(self, written: Expression) -> Variable:
        code = self.text[written.start : written.stop]
        if isinstance(written, Name):
            column = self.column(written)
            return Variable(canonical(column), column, code if written.lag else written.name, code)
        has_column = any(name.name not in CONSTANTS for name in names_in(written))
        expression = map_names(written, self.column_or_constant if has_column else self.column)
        for node in calls_in(expression):
            if node is not expression and self.function(node).whole_term:
                raise self.error("This call makes a term of its own, and cannot stand inside another.", node)
            if self.function(node).needs_column and not names_in(node):
                raise self.error("This call needs a column to work on.", node)
        return Variable(canonical(expression), expression, code, code)

    def column_or_constant(self, name: Name) -> Expression:
        try:
            return self.column(name)
        except FormulaError:
            if name.name not in CONSTANTS:
                raise
            return Number(CONSTANTS[name.name], start=name.start, stop=name.stop)

    def column(self, name: Name) -> Name:
        try:
            found = self.find(name.name)
        except BetahatError as error:
            raise self.error(str(error), name) from None
        self.reached.add(found)
        return name if found == name.name else Name(found, name.lag, start=name.start, stop=name.stop)

    def mask(self, variable: Variable) -> int:
        return 1 << self.bits.setdefault(variable, len(self.bits))

    def terms(self, node: Terms, adding: bool) -> _TermSet:
        if isinstance(node, Number):
            if node.value not in (0, 1):
                raise self.error("A number among the terms must be 0 or 1. Arithmetic goes inside I().", node)
            self.intercept = adding == bool(node.value)
            return {}
        if isinstance(node, Dot):
            names = [name for name in self.columns if name not in self.reserved]
            self.spend(len(names), len(names))
            inputs = [self.column(Name(name, start=node.start, stop=node.stop)) for name in names]
            return {self.mask(Variable(canonical(one), one, one.name, backticked(one.name))): None for one in inputs}
        if not isinstance(node, Combination):
            return {self.mask(self.variable(node)): None}
        result: _TermSet = {}
        for operator, operand in node.operands:
            if operator == "^":
                result = self.power(result, operand, node)
                continue
            right = self.terms(operand, adding != (operator == "-"))
            if operator == "-":
                for mask in right:
                    result.pop(mask, None)
            elif operator == "+":
                result |= right
            elif not result or not right:
                raise self.error(f"{operator} needs terms on both sides. Arithmetic goes inside I().", node)
            elif operator == "*":
                result = result | right | self.cross(result, right)
            elif operator == "/":
                result = result | self.cross({reduce(or_, result): None}, right)
            else:
                result = self.cross(result, right if operator == ":" else {reduce(or_, right): None})
            self.spend(len(right), len(result))
        return result

    def power(self, base: _TermSet, exponent: Terms, node: Combination) -> _TermSet:
        if len(base) < 2:
            written = self.text[node.start : node.stop]
            raise self.error(f"Among terms, a power only crosses them. For arithmetic write I({written}).", node)
        if not isinstance(exponent, Number) or exponent.value < 1 or exponent.value % 1:
            raise self.error("Terms are crossed to a whole power, as in (a + b + c)^2.", exponent)
        result = base
        for _ in range(1, int(min(exponent.value, len(base)))):
            result = self.cross(base, result)
        return result

    def cross(self, left: _TermSet, right: _TermSet) -> _TermSet:
        result: _TermSet = {}
        for one in left:
            result |= {one | other: None for other in right}
            self.spend(len(right), len(result))
        return result

    def spend(self, steps: int, terms: int) -> None:
        self.steps += steps
        if terms > MAX_COLUMNS or self.steps > _MAX_STEPS:
            raise LimitError(
                f"The formula expands past the limit of {MAX_COLUMNS:,} design columns. "
                "Cross fewer terms, or to a lower order."
            )


def _members(variables: Sequence[Variable], mask: int) -> tuple[Variable, ...]:
    members = []
    while mask:
        lowest = mask & -mask
        members.append(variables[lowest.bit_length() - 1])
        mask ^= lowest
    return tuple(members)
