"""Each formula function against NumPy, difference quotients and its own inverse; and the algebra of powers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.design.calculus import derivatives, monotone_steps
from betahat.design.evaluate import Evaluator
from betahat.design.powers import leading_powers, monomial, polynomial_degree
from betahat.design.transforms import FUNCTIONS, Elementwise
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Name, canonical

X = np.linspace(0.1, 0.9, 40)
Y = np.random.default_rng(0).normal(size=40)
ELEMENTWISE = [f"{name}(x)" for name in FUNCTIONS if isinstance(FUNCTIONS[name], Elementwise)]
MIRROR = str.maketrans("<>", "><")
MONOTONE = ["I(2 - 3*x)", "I(4/x)", "I(x^-2)", "I(log(x + 1)/2)", "scale(sqrt(x))", "center(exp(x))", "log1p(x)"]
MONOTONE += ["log(x, 3)", "log(x, base=0.5)", "I(2^x)", "I(0.5^x)", "np.power(x, 3)", "standardize(x)"]
INVERTIBLE = [f"{name}(x)" for name in FUNCTIONS if getattr(FUNCTIONS[name], "inverse", None)]
CURVES = ["ns(x, 4)", "bs(log(x), 6)", "fourier(x, 0.7, 2)"]
CURVES += [f"{name}(x, knots=0.5, Boundary.knots=c(0.2, 0.8))" for name in ("ns", "bs")]
CHOICES = [
    "ifelse(x > 0.5, log(x - 0.5), sqrt(0.5 - x))",
    "pmin(x, 0.6, 2*x^2)",
    "pmax(0.5, x)",
    "I(x %% 0.27 + 1.01 %% x)",
]


def parsed(text):
    return parse_expression(text, functions=FUNCTIONS)


def state_of(text):
    return bh.fit(f"y ~ {text}", {"x": X, "y": Y})._model.estimate.design.state


@pytest.mark.parametrize(
    "text",
    [
        *ELEMENTWISE,
        *MONOTONE,
        *CURVES,
        *CHOICES,
        "poly(x, 4)",
        "poly(log(x), 3, raw=True)",
        "I(x^x)",
        "I(sin(x)/(1 + x*x))",
    ],
)
def test_derivatives_are_the_limits_of_difference_quotients(text):
    node, state = parsed(text), state_of(text)
    above, at, below = (Evaluator({"x": X + step}.get, text, state) for step in (1e-6, 0, -1e-6))
    for slope, high, low in zip(derivatives(node, Name("x"), at), above.values(node), below.values(node), strict=True):
        assert_allclose(np.broadcast_to(slope, X.shape), (high - low) / 2e-6, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("text", [*MONOTONE, *INVERTIBLE])
def test_inverses_lead_back_to_the_column(text):
    node, state = parsed(text), state_of(text)
    (values,) = Evaluator({"x": X}.get, text, state).values(node)
    steps = monotone_steps(node, text, state)
    assert (values[-1] > values[0]) == (sum(not step.rising for step in steps) % 2 == 0)
    for step in steps:
        values = step.inverse(values)
    assert steps[-1].inner == Name("x")
    assert_allclose(values, X, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "constant", "exact", "leading", "degree"),
    [
        ("I(2*x^3/z)", 2, {"x": 3, "z": -1}, None, 3),
        ("I(-x*x*z)", -1, {"x": 2, "z": 1}, {"x": 2, "z": 1}, 2),
        ("I((x - 5)^2)", 1, {"+(x,neg(5.0))": 2}, {"x": 2}, 2),
        ("I(scale(x)^2*log(x))", 1, {"scale(x)": 2, "log(x)": 1}, {"x": 2, "log(x)": 1}, np.inf),
        ("poly(x, 3)", 1, {"poly(x,3)": 1}, {"x": 3}, 3),
        ("poly(x, 3, raw=True)", 1, {"x": 1}, {"x": 3}, 3),
    ],
)
def test_powers(text, constant, exact, leading, degree):
    def spelt(powers):
        return {canonical(atom.expression): power for atom, power in powers.items()}

    node = parsed(text)
    assert (monomial(node).constant, spelt(monomial(node).powers)) == (constant, exact)
    assert spelt(leading_powers(node)) == (leading or {canonical(node.arguments[0]): 1})
    assert polynomial_degree(node, Name("x")) == degree


def slope_on(indicator):
    return Y[indicator].mean() - Y[~indicator].mean()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("test", ["dose > 0.1", "dose <= 0.1", "0.3 == dose", "dose != 0.3", "dose * 10 >= 7"])
def test_a_threshold_means_the_same_in_every_precision(dtype, test):
    frame = pd.DataFrame({"dose": np.repeat([0, 0.1, 0.3, 0.7], 10), "y": Y})
    fit = bh.fit(f"y ~ I({test})", frame.astype({"dose": dtype}))
    assert list(fit.coef.values())[1] == pytest.approx(slope_on(frame.eval(test).to_numpy()))


@pytest.mark.parametrize(
    ("operator", "method"), [("==", "eq"), ("!=", "ne"), ("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge")]
)
@pytest.mark.parametrize(("step", "moment"), [("D", "2024-03-15"), ("10min", "2024-03-01 02:10")])
def test_a_date_is_compared_with_text(operator, method, step, moment, tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=40, freq=step), "y": Y})
    frame.to_csv(tmp_path / "d.csv", index=False)
    for test in (f'day {operator} "{moment}"', f'"{moment}" {operator.translate(MIRROR)} day'):
        for data in (frame, pl.from_pandas(frame), tmp_path / "d.csv"):
            found = list(bh.fit(f"y ~ I({test})", data).coef.values())[1]
            assert found == pytest.approx(slope_on(getattr(frame.day, method)(moment).to_numpy()))


@pytest.mark.parametrize("test", ['day == "March 15"', 'day > "15/03/2024"', 'x == "2024-03-15"', 'g > "a"'])
def test_what_cannot_be_compared_is_refused(test):
    frame = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=40), "x": X, "g": list("ab") * 20, "y": Y})
    with pytest.raises(bh.FormulaError, match="compare"):
        bh.fit(f"y ~ I({test})", frame)


def test_asinh_is_fitted_differentiated_and_undone():
    x = np.linspace(-30, 30, 40)
    fit = bh.fit("asinh(y) ~ np.arcsinh(x)", {"x": x, "y": np.sinh(2 * np.arcsinh(x) + Y)})
    slope, intercept = np.polyfit(np.log(x + np.sqrt(x**2 + 1)), 2 * np.arcsinh(x) + Y, 1)
    assert_allclose(list(fit.coef.values()), [intercept, slope])
    assert_allclose(fit.slopes("x", at={"x": 3})["slope"], slope / np.sqrt(10))
    assert_allclose(fit.probability(f"y > {np.sinh(intercept)}", {"x": 0})["probability"], 0.5)
