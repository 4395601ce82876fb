"""C() and lower(), which give factors."""

from __future__ import annotations

import numpy as np

from betahat.design.transforms.base import Transform
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression, Name, Number, Text
from betahat.sources.base import Levels, number_label


class AsFactor(Transform):
    name = "C"
    aliases = ("factor", "as.factor")
    parameters = ("x", "baseline")
    gives_factor = stepwise = whole_term = needs_column = True

    def bind(self, arguments: Arguments) -> Expression:
        match arguments.get("baseline"):
            case None:
                return arguments.call(self.name, arguments["x"])
            case Name(label) | Text(label):
                return arguments.call(self.name, arguments["x"], Text(label))
            case Number() as number:
                return arguments.call(self.name, arguments["x"], number)
        raise arguments.error('A baseline is one level, as in C(g, baseline="north").')

    def levels(self, argument: Levels) -> Levels:
        return argument

    def baseline(self, call: Call) -> str | None:
        match call.arguments:
            case (_, Text(label)):
                return label
            case (_, Number(value)):
                return number_label(value)
        return None


class LowerCase(Transform):
    name = "lower"
    gives_factor = stepwise = needs_column = True

    def levels(self, argument: Levels) -> Levels:
        places: dict[str, int] = {}
        merged = [places.setdefault(label.strip().lower(), len(places)) for label in argument.labels]
        return Levels(np.array([*merged, -1]).take(argument.codes), tuple(places), argument.declared)
