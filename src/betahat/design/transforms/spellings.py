"""What users of R and patsy type: spellings that mean one of ours, and what to write for those that do not."""

from __future__ import annotations

from betahat.formula.functions import Arguments, Function
from betahat.formula.syntax import Expression, Name, Number, Text
from betahat.spelling import either


class Quoted(Function):
    name = "Q"

    def bind(self, arguments: Arguments) -> Expression:
        if not isinstance(name := arguments["x"], Text):
            raise arguments.error('Q() takes the name of a column in quotes, as in Q("sale price").')
        return Name(name.value)


class PowerCall(Function):
    name = "power"
    aliases = ("pow",)
    parameters = ("x", "p")

    def bind(self, arguments: Arguments) -> Expression:
        return arguments.call("I", arguments.call("^", *arguments.require("x", "p", example="power(x, 2)")))


class Square(Function):
    name = "square"

    def bind(self, arguments: Arguments) -> Expression:
        return arguments.call("I", arguments.call("^", arguments["x"], Number(2.0)))


class Clip(Function):
    name = "clip"
    parameters = ("x", "low", "high")

    def bind(self, arguments: Arguments) -> Expression:
        x, low, high = arguments.require(*self.parameters, example="clip(x, 0, 10)")
        return arguments.call("pmin", arguments.call("pmax", x, low), high)


FUNCTIONS = (Quoted(), PowerCall(), Square(), Clip())

CONTRASTS = (
    "Sum",
    "Poly",
    "Helmert",
    "Diff",
    "contr.sum",
    "contr.poly",
    "contr.helmert",
    "contr.SAS",
    "sum",
    "helmert",
)
_INSTEAD = {
    "s lo pspline cr rcs nsk gp": "betahat fits no penalised smooth, and has R's splines alone. Use ns(x, df=4).",
    "te ti t2": "For a surface, cross two splines: ns(x, df=3)*ns(z, df=3).",
    "cc": "For a cyclic curve, use fourier(x, period, k).",
    "polym": "Cross the polynomials: poly(x, 2)*poly(z, 2).",
    "interaction paste paste0": "For a level for each combination, write a:b.",
    " ".join((*CONTRASTS, "ordered", "as.ordered")): (
        "A factor is always coded against a baseline, as in C(g, baseline='a'). The fit is the same in any coding, "
        "and means and contrast give other comparisons."
    ),
    "i Categorical astype": "For a factor, write C(g).",
    "mean sd std median var": "Use center(x) or scale(x), or write the number out.",
    "min max": "For the lesser or the greater in each row, use pmin(x, 0) or pmax(x, 0).",
    "quantile qcut ntile seq range arange linspace": (
        "Write the numbers out, as in c(2, 4, 6). ns(x, df=4) puts its knots at quantiles by itself."
    ),
    "L l shift Lag": "Use lag(x, k), or lead(x, k).",
    "d D": "Use diff(x, k).",
    "wday weekdays dayofweek": "Use weekday(date).",
    "months season": "Use month(date) or quarter(date).",
    "isin": 'Write I(g %in% c("a", "b")).',
    "between": "Write I(x >= 1 & x <= 5).",
    "ln": "The natural logarithm is log(x).",
    "is.na isna isnull isnan": "Rows with a missing value are left out. Fill it in, and add the indicator as a column.",
    "Error strata": "To give each level of g a fixed effect, write y ~ x | g. betahat fits no random effects.",
    "Surv": "betahat fits no survival model.",
}
_ADVICE = {name: instead for names, instead in _INSTEAD.items() for name in names.split()}


def advice(name: str) -> str | None:
    """For a function of another package, or a method such as x.mean."""
    if name == "cbind":
        return f"Several responses make several fits: use {either('fit_many()', repr('betahat fit'))}."
    return _ADVICE.get(name) or _ADVICE.get(name.rpartition(".")[2])
