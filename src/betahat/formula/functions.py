"""The fixed list of functions, and the check of each call's arguments."""

from __future__ import annotations

from dataclasses import replace

from betahat.errors import FormulaError, suggestion
from betahat.formula.syntax import Call, Expression, Name, Number, Text, map_names, names_in

ELEMENTWISE = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
STATEFUL = ("center", "scale", "poly")
"""Functions whose meaning is fixed by the fitted rows."""
WHOLE_TERMS = ("C", "poly", "rawpoly", "offset")
"""Functions that give no single number, and so cannot stand inside another."""

MAX_DEGREE = 20
MAX_LAG = 1_000_000

PARAMETERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("I", *ELEMENTWISE, "center", "scale", "lower", "offset"), ("x",)),
    "poly": ("x", "degree", "raw"),
    "lag": ("x", "k"),
    "C": ("x", "baseline"),
}
_OTHER_SPELLINGS = {"factor": "C", "as.factor": "C", "centre": "center", "absolute": "abs"}


def function_named(name: str, text: str, start: int, stop: int) -> str:
    """The function that `name` spells."""
    prefix, _, rest = name.partition(".")
    bare = rest if prefix in ("np", "numpy", "math") else name
    function = _OTHER_SPELLINGS.get(bare, bare)
    if function not in PARAMETERS:
        hint = suggestion(bare, list(PARAMETERS), "functions")
        raise FormulaError(f"There is no function {name!r}. {hint}", text, start, stop)
    return function


def checked_call(
    function: str, given: list[tuple[str | None, Expression]], text: str, start: int, stop: int
) -> Expression:
    """A call with its arguments in order. A lag moves down to the columns: lag(log(x)) is log(lag(x))."""

    def error(message: str) -> FormulaError:
        return FormulaError(message, text, start, stop)

    parameters = PARAMETERS[function]
    bound: dict[str, Expression] = {}
    for place, (keyword, value) in enumerate(given):
        name = keyword or (parameters[place] if place < len(parameters) else "")
        if name not in parameters or name in bound:
            raise error(f"These are not the arguments of {function}({', '.join(parameters)}).")
        bound[name] = value
    if "x" not in bound:
        raise error(f"{function}() needs something to work on, as in {function}(x).")
    x = bound["x"]
    if function in (*STATEFUL, "C", "lower", "lag") and not names_in(x):
        raise error(f"{function}() needs a column to work on. A name with spaces goes in backticks, not quotes.")

    def whole_number(name: str, least: int, most: int) -> int:
        value = bound.get(name, Number(1))
        if not isinstance(value, Number) or not least <= value.value <= most or value.value % 1:
            raise error(f"In {function}(), {name} must be a whole number from {least} to {most:,}.")
        return int(value.value)

    arguments: tuple[Expression, ...] = (x,)
    if function == "lag":
        steps = whole_number("k", 0, MAX_LAG)
        return replace(map_names(x, lambda name: replace(name, lag=name.lag + steps)), start=start, stop=stop)
    if function == "poly":
        arguments = (x, Number(whole_number("degree", 1, MAX_DEGREE)))
        raw = bound.get("raw", Name("false"))
        if not isinstance(raw, Name) or raw.name.lower() not in ("true", "t", "false", "f"):
            raise error("In poly(), raw must be True or False.")
        function = "rawpoly" if raw.name[0] in "Tt" else "poly"
    if "baseline" in bound:
        match bound["baseline"]:
            case Name(label) | Text(label):
                arguments = (x, Text(label))
            case Number() as number:
                arguments = (x, number)
            case _:
                raise error('A baseline is one level, as in C(g, baseline="north").')
    return Call(function, arguments, start=start, stop=stop)
