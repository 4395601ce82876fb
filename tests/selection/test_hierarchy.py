import numpy as np
import pytest

import betahat as bh
from betahat.design.transforms import FUNCTIONS
from betahat.formula.terms import expand
from betahat.selection.hierarchy import needs
from betahat.selection.problem import members


def needed(formula, term, hierarchy=True):
    terms = expand(formula, ["x", "z", "g", "h"], str, functions=FUNCTIONS).terms
    factors = {variable for one in terms for variable in one.variables if variable.name in ("g", "h")}
    names = [one.name for one in terms]
    return {names[other] for other in members(needs(terms, factors, hierarchy)[names.index(term)])}


@pytest.mark.parametrize(
    ("formula", "term", "expected"),
    [
        ("~ x * z * g", "x:z:g", {"x", "z", "g", "x:z", "x:g", "z:g"}),
        ("~ x + I(x^2) + I(x**3)", "I(x**3)", {"x", "I(x^2)"}),
        ("~ (x + I(x^2)) * g", "I(x^2):g", {"x", "I(x^2)", "g", "x:g"}),
        ("~ x + z + I(x*z) + I(x*x)", "I(x*z)", {"x", "z"}),
        ("~ x + I((x - 50)^2)", "I((x - 50)^2)", {"x"}),
        ("~ x + I(center(x)^2)", "I(center(x)^2)", {"x"}),
        ("~ x + log(x) + I(log(x)^2)", "I(log(x)^2)", {"log(x)"}),
        ("~ poly(x, 2) + I(x^3)", "I(x^3)", {"poly(x, 2)"}),
        ("~ x + z + I(x/z^2)", "I(x/z^2)", set()),
        ("~ x + sqrt(x) + I(x^0.5)", "x", set()),
        ("~ x + I(2*x)", "I(2*x)", set()),
        ("~ g + x:g", "g:x", {"g"}),
    ],
)
def test_a_term_needs_the_terms_that_divide_it(formula, term, expected):
    assert needed(formula, term) == expected


def test_without_hierarchy_a_term_needs_only_what_it_would_span_anyway():
    formula = "~ x * z + x * g + g * h + I(x^2)"
    found = {term: needed(formula, term, hierarchy=False) for term in ("x:z", "I(x^2)", "x:g", "g:h")}
    assert found == {"x:z": set(), "I(x^2)": set(), "x:g": {"x"}, "g:h": {"g", "h"}}


@pytest.mark.parametrize("method", ["best", "forward", "backward", "stepwise"])
@pytest.mark.parametrize("curve", ["ns(x, 4)", "poly(x, 3)"])
@pytest.mark.parametrize("slope", [0, 3])
def test_a_curve_is_chosen_without_the_line_that_it_holds(method, curve, slope):
    x = np.linspace(-1, 1, 101)
    data = {"x": x, "y": slope * x + x**2 + np.cos(99 * x) / 10}
    assert bh.select(f"y ~ x + {curve}", data, method).terms == (curve,)


@pytest.mark.parametrize("method", ["best", "forward"])
def test_an_interaction_keeps_the_line_beside_a_curve(method):
    x, z, e = np.random.default_rng(0).normal(size=(3, 200))
    data = {"x": x, "z": z, "y": x + z + 2 * x**2 + x * z + e}
    assert set(bh.select("y ~ x * z + ns(x, 4)", data, method).terms) == {"x", "z", "ns(x, 4)", "x:z"}
