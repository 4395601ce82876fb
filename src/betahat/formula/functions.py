"""What the grammar needs to know of a function: its names, its parameters, and where in a formula it may stand."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from betahat.errors import FormulaError, suggestion
from betahat.formula.syntax import Call, Expression, Name, Number, names_in

_MODULES = ("np", "numpy", "math")


class Function:
    """design/transforms/ has the functions themselves."""

    name: str
    aliases: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ("x",)
    """Those before a "*" may be given by position."""
    synonyms: Mapping[str, str] = {}
    """Other packages' names for its parameters."""
    variadic = False
    """Whether it takes any number of arguments by position."""
    makes_setting = False
    """Whether it gives no values, but a setting for another call, as a list does."""
    needs_column = False
    """Whether it has no meaning for a constant."""
    whole_term = False
    """Whether it gives no single number, and so cannot stand inside another call."""
    gives_factor = False
    relabels = False
    """Whether it takes a factor and gives one. Other functions make their factor from numbers."""
    stepwise = False
    """Whether it is constant between jumps, and so has no slope."""
    is_offset = False
    """Whether its coefficient is fixed at 1."""

    def bind(self, arguments: Arguments) -> Expression:
        """The call, with its arguments checked and in order."""
        return arguments.call(self.name, arguments["x"])


class Functions:
    """The functions that a text may call, by name.

    They come in `families`: modules that are imported in turn, only as far as a name needs. Each lists its `FUNCTIONS`,
    and any `INNER` ones, which are operators or arise only from another's `bind`. `advice` says what to write for a
    function of another package, if it knows the name.
    """

    def __init__(self, families: Sequence[str], advice: Callable[[str], str | None]) -> None:
        self._families, self._advice = families, advice
        self._found: dict[str, Function] = {}

    def _members(self, inner: bool) -> Iterator[Function]:
        for family in map(importlib.import_module, self._families):
            yield from family.FUNCTIONS
            yield from getattr(family, "INNER", ()) if inner else ()

    def __iter__(self) -> Iterator[str]:
        return (function.name for function in self._members(inner=True))

    def __getitem__(self, name: str) -> Function:
        if name not in self._found:
            self._found[name] = next(function for function in self._members(inner=True) if function.name == name)
        return self._found[name]

    def spelt(self, name: str, text: str, start: int, stop: int) -> Function:
        """The function that a user means by this name, which may be an alias or NumPy's."""
        prefix, _, rest = name.partition(".")
        bare = rest if prefix in _MODULES else name
        for function in self._members(inner=False):
            if bare == function.name or bare in function.aliases:
                return function
        hint = self._advice(bare) or suggestion(bare, [one.name for one in self._members(inner=False)], "functions")
        raise FormulaError(f"There is no function {name!r}. {hint}", text, start, stop)


class Arguments(dict[str, Expression]):
    """A call's arguments, by the name of their parameter."""

    def __init__(
        self, function: Function, given: Sequence[tuple[str | None, Expression]], text: str, start: int, stop: int
    ) -> None:
        self._name, self._text, self.start, self.stop = function.name, text, start, stop
        self.positional = [value for keyword, value in given if keyword is None]
        parameters = [name for name in function.parameters if name != "*"]
        named = [(function.synonyms.get(keyword, keyword), value) for keyword, value in given if keyword]
        # As in R, arguments without a name take the places that those with one leave.
        places = parameters[: (*function.parameters, "*").index("*")]
        free = [name for name in places if name not in dict(named)]
        self.update([*named, *zip(free, self.positional, strict=False)])
        if self.keys() - parameters or (named if function.variadic else len(self) < len(given)):
            spelt = ", ".join(name + "=" * (name not in places) for name in parameters)
            raise self.error(f"These are not the arguments of {self._name}({spelt}).")
        if "x" in parameters and "x" not in self:
            raise self.error(f"{self._name}() needs something to work on, as in {self._name}(x).")
        if function.needs_column and not names_in(self["x"]):
            raise self.error(
                f"{self._name}() needs a column to work on. A name with spaces goes in backticks, not quotes."
            )

    def error(self, message: str) -> FormulaError:
        return FormulaError(message, self._text, self.start, self.stop)

    def call(self, function: str, *arguments: Expression, settings: tuple[object, ...] = ()) -> Call:
        return Call(function, arguments, settings, start=self.start, stop=self.stop)

    def require(self, *names: str, example: str) -> list[Expression]:
        if lacking := [name for name in names if name not in self]:
            raise self.error(f"{self._name}() needs its argument {lacking[0]}, as in {example}.")
        return [self[name] for name in names]

    def whole_number(self, name: str, least: int, most: int, default: int = 1) -> int:
        value = self.get(name, Number(default))
        if not isinstance(value, Number) or not least <= value.value <= most or value.value % 1:
            raise self.error(f"In {self._name}(), {name} must be a whole number from {least} to {most:,}.")
        return int(value.value)

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.get(name, Name(str(default)))
        if not isinstance(value, Name) or value.name.lower() not in ("true", "t", "false", "f"):
            raise self.error(f"In {self._name}(), {name} must be True or False.")
        return value.name[0] in "Tt"
