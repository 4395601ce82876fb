"""What the grammar needs to know of a function: its names, its parameters, and where in a formula it may stand."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from betahat.errors import FormulaError, suggestion
from betahat.formula.syntax import Call, Expression, Name, Number, names_in


class Function:
    """design/transforms/ has the functions themselves."""

    name: str
    aliases: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ("x",)
    needs_column = False
    """Whether it has no meaning for a constant."""
    whole_term = False
    """Whether it gives no single number, and so cannot stand inside another call."""
    gives_factor = False
    is_offset = False
    """Whether its coefficient is fixed at 1."""

    def bind(self, arguments: Arguments) -> Expression:
        """The call, with its arguments checked and in order."""
        return arguments.call(self.name, arguments["x"])


class Functions(dict[str, Function]):
    """The functions that a text may call, by each of their names. `inner` ones arise only from another's `bind`."""

    def __init__(self, functions: Sequence[Function], inner: Iterable[Function] = ()) -> None:
        super().__init__((function.name, function) for function in (*functions, *inner))
        self._spelt = {name: function for function in functions for name in (function.name, *function.aliases)}

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def spelt(self, name: str, text: str, start: int, stop: int) -> Function:
        prefix, _, rest = name.partition(".")
        bare = rest if prefix in ("np", "numpy", "math") else name
        if bare not in self._spelt:
            hint = suggestion(bare, list(dict.fromkeys(one.name for one in self._spelt.values())), "functions")
            raise FormulaError(f"There is no function {name!r}. {hint}", text, start, stop)
        return self._spelt[bare]


class Arguments(dict[str, Expression]):
    """A call's arguments, by the name of their parameter."""

    def __init__(
        self, function: Function, given: Sequence[tuple[str | None, Expression]], text: str, start: int, stop: int
    ) -> None:
        self._name, self._text, self.start, self.stop = function.name, text, start, stop
        parameters = function.parameters
        for place, (keyword, value) in enumerate(given):
            name = keyword or (parameters[place] if place < len(parameters) else "")
            if name not in parameters or name in self:
                raise self.error(f"These are not the arguments of {self._name}({', '.join(parameters)}).")
            self[name] = value
        if "x" not in self:
            raise self.error(f"{self._name}() needs something to work on, as in {self._name}(x).")
        if function.needs_column and not names_in(self["x"]):
            raise self.error(
                f"{self._name}() needs a column to work on. A name with spaces goes in backticks, not quotes."
            )

    def error(self, message: str) -> FormulaError:
        return FormulaError(message, self._text, self.start, self.stop)

    def call(self, function: str, *arguments: Expression) -> Call:
        return Call(function, arguments, start=self.start, stop=self.stop)

    def whole_number(self, name: str, least: int, most: int) -> int:
        """1 if it is not given."""
        value = self.get(name, Number(1))
        if not isinstance(value, Number) or not least <= value.value <= most or value.value % 1:
            raise self.error(f"In {self._name}(), {name} must be a whole number from {least} to {most:,}.")
        return int(value.value)

    def flag(self, name: str) -> bool:
        """False if it is not given."""
        value = self.get(name, Name("false"))
        if not isinstance(value, Name) or value.name.lower() not in ("true", "t", "false", "f"):
            raise self.error(f"In {self._name}(), {name} must be True or False.")
        return value.name[0] in "Tt"
