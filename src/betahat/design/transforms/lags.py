"""lag(), which moves down to the columns as it is read: lag(log(x)) is log(lag(x))."""

from __future__ import annotations

from dataclasses import replace

from betahat.formula.functions import Arguments, Function
from betahat.formula.syntax import Expression, map_names

MAX_LAG = 1_000_000


class Lag(Function):
    name = "lag"
    parameters = ("x", "k")
    needs_column = True

    def bind(self, arguments: Arguments) -> Expression:
        steps = arguments.whole_number("k", 0, MAX_LAG)
        lagged = map_names(arguments["x"], lambda name: replace(name, lag=name.lag + steps))
        return replace(lagged, start=arguments.start, stop=arguments.stop)
