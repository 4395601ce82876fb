"""C(), relevel() and lower(), which take a factor and give one."""

from __future__ import annotations

import numpy as np

from betahat.design.transforms.base import Learnt, Test, Transform
from betahat.design.transforms.settings import Treatment, label
from betahat.design.transforms.spellings import CONTRASTS, advice
from betahat.formula.functions import Arguments, Function
from betahat.formula.syntax import LIST, Call, Expression, Name, Number, Text, listed
from betahat.sources.base import Levels, number_label


def spelt(level: Expression) -> str:
    assert isinstance(level, Text | Number)
    return level.value if isinstance(level, Text) else number_label(level.value)


class AsFactor(Transform):
    """Its settings are the levels in order, if they are stated."""

    name = "C"
    aliases = ("factor", "as.factor", "as.character")
    parameters = ("x", "baseline", "*", "levels")
    synonyms = {"contrast": "baseline"}  # noqa: RUF012
    gives_factor = relabels = stepwise = whole_term = needs_column = True
    way_out = "Add that value to the levels, or drop those rows."

    def bind(self, arguments: Arguments) -> Expression:
        second, levels = arguments.get("baseline"), arguments.get("levels")
        match second:
            case Call(function) if function == LIST and levels is None:
                second, levels = None, second
            case Call(Treatment.name, reference):
                second = reference[0] if reference else None
            case Name(Treatment.name | "contr.treatment") if second in arguments.positional:
                second = None
            case Name(name) if name in CONTRASTS and second in arguments.positional:
                raise arguments.error(f"There are no {name} contrasts. {advice(name)}")
        order = tuple(dict.fromkeys(spelt(label(arguments, level)) for level in listed(levels))) if levels else ()
        baseline = [label(arguments, second)] if second else []
        return arguments.call(self.name, arguments["x"], *baseline, settings=order)

    def levels(self, call: Call, argument: Levels, learnt: Learnt) -> Levels:
        if not call.settings:
            return argument
        places = {level: place for place, level in enumerate(call.settings)}
        codes = np.array([*(places.get(level, -1) for level in argument.labels), -1])
        return Levels(codes.take(argument.codes), call.settings, True)

    def baseline(self, call: Call) -> str | None:
        return spelt(call.arguments[1]) if len(call.arguments) > 1 else None


class Relevel(Function):
    name = "relevel"
    parameters = ("x", "ref")
    needs_column = True

    def bind(self, arguments: Arguments) -> Expression:
        x, ref = arguments.require("x", "ref", example='relevel(g, ref="north")')
        if isinstance(ref, Number):
            raise arguments.error(
                f'To R, a number here is a place among the levels. For a level, write "{spelt(ref)}".'
            )
        x, order = (x.arguments[0], x.settings) if isinstance(x, Call) and x.function == AsFactor.name else (x, ())
        return arguments.call(AsFactor.name, x, label(arguments, ref), settings=order)


class LowerCase(Transform):
    name = "lower"
    aliases = ("tolower",)
    gives_factor = relabels = stepwise = needs_column = True

    def misuse(self, call: Call, as_number: bool, is_factor: Test, is_date: Test) -> str | None:
        wrong = as_number or not is_factor(call.arguments[0])
        return "lower() takes a column of text, and gives a factor." if wrong else None

    def levels(self, call: Call, argument: Levels, learnt: Learnt) -> Levels:
        places: dict[str, int] = {}
        merged = [places.setdefault(level.strip().lower(), len(places)) for level in argument.labels]
        return Levels(np.array([*merged, -1]).take(argument.codes), tuple(places), argument.declared)


FUNCTIONS = (AsFactor(), Relevel(), LowerCase())
