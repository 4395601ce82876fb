"""What a model reads, known before any row is: its formula, the kind of each column, and the columns beside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from betahat.design.transforms import FUNCTIONS, learning_calls, transform_of
from betahat.errors import DataError, FormulaError, ModelError
from betahat.formula.syntax import COMPARISONS, Call, Expression, Name, Text, calls_in, names_in
from betahat.formula.terms import Formula, Variable, expand
from betahat.sources.base import Kind, Source, find_column

Unusable = Literal["empty", "constant", "identifier", "free text", "no values"]
Weighting = Literal["precision", "frequency", "sampling"]
NUMERIC: tuple[Kind, ...] = ("number", "date")


@dataclass(frozen=True, eq=False)
class Plan:
    formula: Formula
    kinds: Mapping[str, Kind]
    """By source column. A row is used when all of these, and their lags, have a value."""
    weights: str | None = None
    time: str | None = None
    clusters: tuple[str, ...] = ()
    """A column for each way in which the errors are clustered."""
    unit: str | None = None
    """The column that tells a panel's units apart."""
    also: tuple[Name, ...] = ()
    """Columns that a row must have although the formula does not use them, so that two models share their rows."""
    weighting: Weighting = "precision"
    errors: str | None = None
    """The process that the errors follow, such as "AR(2)"."""
    label: str | None = None
    """The column that names the rows. The fit does not read it."""
    excluded: tuple[int, ...] = ()
    """The rows that the user left out, counted from 1."""
    left_out: tuple[tuple[str, Unusable], ...] = ()
    """The columns that "." passed over, and why."""

    @property
    def roles(self) -> dict[str, Any]:
        """The keywords of `make_plan` that give another formula all that this one has beside its own."""
        cluster = list(self.clusters) if len(self.clusters) > 1 else next(iter(self.clusters), None)
        others = {"time": self.time, "unit": self.unit, "cluster": cluster, "errors": self.errors}
        return {"weights": self.weights, "weighting": self.weighting} | others

    @property
    def role_columns(self) -> tuple[str, ...]:
        """The columns that the model reads beside its formula."""
        return tuple([name for name in (self.weights, self.time, *self.clusters, self.unit) if name is not None])

    @property
    def by_frequency(self) -> bool:
        return self.weighting == "frequency"

    @cached_property
    def inputs(self) -> tuple[Name, ...]:
        return tuple(dict.fromkeys((*self.formula.inputs, *self.also, *map(Name, self.role_columns))))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The keys of the inputs in a batch."""
        return tuple([name.key for name in self.inputs])

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The keys of those that the terms and offsets read."""
        return tuple(name.key for name in self.formula.predictors)

    @cached_property
    def numeric(self) -> tuple[str, ...]:
        categorical = set(self.categorical)
        return tuple([key for key in self.columns if key not in self.keys and key not in categorical])

    @cached_property
    def keys(self) -> frozenset[str]:
        """The columns that only tell which group a row is in. Even if they are numbers, blocks hold no copy of them."""
        formula = self.formula
        if not formula.absorbed and not self.unit:
            return frozenset()
        response = names_in(formula.response.expression) if formula.response else []
        measured = {name.key for name in (*response, *formula.predictors)} | {self.weights, self.time}
        return frozenset([*(name.key for name in formula.absorbed_inputs), *filter(None, [self.unit])]) - measured

    @cached_property
    def categorical(self) -> tuple[str, ...]:
        return tuple(name.key for name in self.inputs if self.kinds[name.name] not in NUMERIC)

    @cached_property
    def lags(self) -> tuple[Name, ...]:
        return tuple(name for name in self.inputs if name.lag)

    @cached_property
    def factors(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.formula.variables if self.is_factor(variable.expression))

    @cached_property
    def calls(self) -> list[Call]:
        """Every call in the formula, each after those inside it."""
        formula = self.formula
        variables = [*formula.variables, *formula.offsets, *([formula.response] if formula.response else [])]
        variables += [variable for term in formula.absorbed for variable in term.variables]
        return [call for variable in variables for call in calls_in(variable.expression)]

    @cached_property
    def learning_rounds(self) -> list[list[Call]]:
        """The calls that learn from the rows, grouped so that each comes after those inside it."""
        rounds: dict[int, dict[Call, None]] = {}
        for call in self.calls:
            if transform_of(call).learns(call):
                rounds.setdefault(len(learning_calls(call)), {})[call] = None
        return [list(rounds[depth]) for depth in sorted(rounds)]

    @cached_property
    def calendar_columns(self) -> set[str]:
        """The columns that are read by the calendar and the clock."""
        return {name.name for call in self.calls if transform_of(call).calendar for name in names_in(call)}

    def is_factor(self, expression: Expression) -> bool:
        if isinstance(expression, Name):
            return self.kinds[expression.name] not in NUMERIC
        return transform_of(expression).gives_factor

    def is_date(self, expression: Expression) -> bool:
        """Whether it is worked out from a column of dates, and not from a part of one, such as its year."""
        if any(transform_of(call).calendar for call in calls_in(expression)):
            return False
        return not self.is_factor(expression) and any(self.kinds[name.name] == "date" for name in names_in(expression))

    def check_dates(self) -> None:
        """Refuse a date that is compared with other text, or a number with a date: they could never be equal."""
        for node in (call for variable in self.formula.variables for call in calls_in(variable.expression)):
            for text, other in (node.arguments, node.arguments[::-1]) if node.function in COMPARISONS else ():
                if isinstance(text, Text) and not self.is_factor(other) and self.is_date(other) == (text.days is None):
                    cause = 'Write the date as "2024-12-31".' if text.days is None else "That column holds no dates."
                    raise FormulaError(f"These cannot be compared. {cause}", self.formula.text, node.start, node.stop)

    def written(self, expression: Expression) -> str:
        return self.formula.text[expression.start : expression.stop]

    def check_types(self) -> None:
        formula = self.formula
        for variable in (*formula.variables, *formula.offsets):
            self._check(variable.expression, number=not self.is_factor(variable.expression))
        for variable in (variable for term in formula.absorbed for variable in term.variables):
            self._check(variable.expression, number=False)
        if formula.response:
            self._check(formula.response.expression, number=True)
        for role, name in (("weights", self.weights), ("time", self.time)):
            if name is not None and self.kinds[name] not in (NUMERIC if role == "time" else ("number",)):
                wanted = "numbers or dates" if role == "time" else "numbers"
                raise DataError(f"The {role} column {name!r} must hold {wanted}, but holds {_HOLDS[self.kinds[name]]}.")

    def check_number(self, expression: Expression) -> None:
        self._check(expression, number=True)

    def _check(self, node: Expression, number: bool) -> None:
        def error(message: str) -> FormulaError:
            return FormulaError(message, self.formula.text, node.start, node.stop)

        if isinstance(node, Text):
            raise error("Quoted text can only be compared with a column. A name with spaces goes in backticks.")
        if isinstance(node, Name) and number and self.kinds[node.name] not in (*NUMERIC, "boolean"):
            raise NotNumeric(node.name, self.formula.text, node.start, node.stop)
        if not isinstance(node, Call):
            return
        arguments = node.arguments
        if misuse := transform_of(node).misuse(node, number, self.is_factor, self.is_date):
            raise error(misuse)
        texts = [argument for argument in arguments if isinstance(argument, Text)]
        if node.function in COMPARISONS and len(texts) == 1:
            other = next(argument for argument in arguments if argument is not texts[0])
            if node.function not in ("==", "!=") and (texts[0].days is None or not self.is_date(other)):
                raise error(f'{node.function} compares numbers, or a column of dates with a date such as "2024-12-31".')
            self._check(other, number=False)
        elif transform_of(node).relabels:
            self._check(arguments[0], number=False)
        else:
            for argument in arguments:
                self._check(argument, number=True)


class NotNumeric(FormulaError):
    """A column of text stands where a number is needed. Whoever has the rows can say which values are at fault."""

    def __init__(self, column: str, *place: object) -> None:
        self.column = column
        message = (
            f"A number is needed here, but {column!r} holds text or categories. "
            f'To use one of its levels as 0 or 1, compare it: I({column} == "level").'
        )
        super().__init__(message, *place)  # type: ignore[arg-type]


_HOLDS: dict[Kind, str] = {
    "number": "numbers",
    "date": "dates",
    "text": "text",
    "category": "categories",
    "boolean": "true and false",
    "other": "values that are neither numbers, dates nor text",
}


def holds(kind: Kind) -> str:
    return _HOLDS[kind]


def make_plan(
    text: str,
    source: Source,
    weights: str | None = None,
    time: str | None = None,
    cluster: str | Sequence[str] | None = None,
    also: Sequence[Name] = (),
    columns: tuple[str, ...] | None = None,
    *,
    weighting: Weighting = "precision",
    unit: str | None = None,
    errors: str | None = None,
) -> Plan:
    """Match a formula and the columns beside it to a source. The formula sees only `columns`, if they are given."""
    roles = (
        role_column(source, "weights", weights),
        role_column(source, "time", time),
        tuple(dict.fromkeys(map(source.find, cluster_columns(cluster)))),
        role_column(source, "unit", unit),
    )
    try:
        formula, names = _remembered_formula(text, columns or source.names, roles, tuple(also))
    except FormulaError:
        formula = None
    if formula is None:  # once more, since the source may know where else a missing name stands
        formula, names = _formula(text, columns or source.names, roles, tuple(also), source.find)
    return _plan(formula, names, tuple(map(source.kind, names)), roles, tuple(also), weighting, errors)


def role_column(source: Source, role: str, name: str | None) -> str | None:
    if name is not None and not isinstance(name, str):
        raise ModelError(f"{role} must name a column, as in {role}='w'; put the values in the data as a column.")
    return None if name is None else source.find(name)


def cluster_columns(cluster: Any) -> tuple[str, ...]:
    """What `cluster` names: no column, one or several."""
    if cluster is None:
        return ()
    names = tuple(cluster) if isinstance(cluster, list | tuple) else (cluster,)
    if not all(isinstance(name, str) for name in names):
        raise ModelError("cluster must name a column, or a list of columns; put the values in the data as a column.")
    return names


_Roles = tuple[str | None, str | None, tuple[str, ...], str | None]


def _formula(
    text: str, columns: tuple[str, ...], roles: _Roles, also: tuple[Name, ...], find: Callable[[str], str] | None = None
) -> tuple[Formula, tuple[str, ...]]:
    weights, time, clusters, unit = roles
    named = [name for name in (weights, time, *clusters, unit) if name is not None]
    unique = set(columns) if len(set(columns)) == len(columns) else set()
    formula = expand(
        text,
        columns,
        find or (lambda name: name if name in unique else find_column(name, columns)),
        named,
        functions=FUNCTIONS,
    )
    return formula, tuple(dict.fromkeys([name.name for name in (*formula.inputs, *also)] + named))


_remembered_formula = lru_cache(maxsize=64)(_formula)


@lru_cache(maxsize=64)
def _plan(
    formula: Formula,
    names: tuple[str, ...],
    kinds: tuple[Kind, ...],
    roles: _Roles,
    also: tuple[Name, ...],
    weighting: Weighting,
    errors: str | None,
) -> Plan:
    if "other" in kinds:
        raise DataError(f"Column {names[kinds.index('other')]!r} holds {_HOLDS['other']}. Convert it, or leave it out.")
    plan = Plan(formula, dict(zip(names, kinds, strict=True)), *roles, also, weighting, errors)
    plan.check_types()
    return plan
