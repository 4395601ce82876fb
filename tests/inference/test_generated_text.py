"""Any text about a fit gets an answer or a BetahatError."""

from contextlib import suppress

import numpy as np
import pytest
from generating import generated
from hypothesis import given
from hypothesis import strategies as st

import betahat as bh

_rng = np.random.default_rng(0)
DATA = {"y": _rng.uniform(1, 9, 24), "x": _rng.uniform(1, 2, 24), "g": list("abc" * 8), "odd name": np.arange(24.0)}
DATA["twin"] = 2 * DATA["x"]
FITS = [bh.fit("y ~ x * g + log(x)", DATA), bh.fit("y ~ 0 + x + twin + g + poly(`odd name`, 2)", DATA)]
NAMES = [*dict.fromkeys(name for fit in FITS for name in fit.coef), "g", "x:g", "sigma", "y", '"a"']
NUMBERS = ["0", "1", "2", "0.5", "-1", "64", "1e69", "1e-69", "1e308", "1e-308", "1e999"]
FUNCTIONS = "I log log1p log10 exp sqrt abs center scale poly lag offset C -".split()  # noqa: SIM905
ARITHMETIC, COMPARISONS = ["+", "-", "*", "/", "^"], ["<", ">", ">=", "<="]
SIGNS = [*ARITHMETIC, *COMPARISONS, "=", "==", "!=", ":", ",", ";", "&", "|", " and ", " or "]


def joined(parts, signs):
    return st.builds("{} {} {}".format, parts, st.sampled_from(signs), parts)


def texts(names, signs):
    """Mostly well-formed comparisons of arithmetic, and some noise."""
    sides = st.recursive(
        st.sampled_from(names) | st.sampled_from(NUMBERS),
        lambda parts: (
            joined(parts, ARITHMETIC * 6 + SIGNS)
            | st.builds("{}({})".format, st.sampled_from(["", "", "", *FUNCTIONS]), parts)
        ),
        max_leaves=4,
    )
    limited = st.builds("{} {} {}".format, sides, st.sampled_from(signs), st.sampled_from(NUMBERS))
    pieces = st.sampled_from([*names, *NUMBERS, *SIGNS, *"()[]`'\"~. \n"]) | st.text(max_size=2)
    noise = st.lists(pieces, max_size=8).map("".join)
    return sides | limited | joined(sides, signs) | joined(limited, ["&", "|", ","]) | noise


@generated
@given(st.sampled_from(range(len(FITS))), st.lists(texts(NAMES, ["="]), min_size=1, max_size=2))
def test_hypotheses(which, hypotheses):
    fit = FITS[which]
    with suppress(bh.BetahatError):
        test = fit.test(*hypotheses)
        assert 0 <= test.p_value <= 1
        assert 1 <= test.df <= fit.n - fit.df_resid
        assert test.hypothesis[0].split()[0] in str(test)


@generated
@given(st.sampled_from(range(len(FITS))), texts(NAMES, COMPARISONS))
def test_expressions_in_the_coefficients(which, text):
    posterior = FITS[which].posterior(draws=20, seed=0)
    with suppress(bh.BetahatError):
        draws = posterior.derive(text)
        assert draws.shape == (20,)
        assert np.isfinite(draws).all()
        assert "20 draws" in str(draws)
    with suppress(bh.BetahatError):
        assert 0 <= posterior.probability(text) <= 1


MODELS = [
    *(bh.fit(f"{left} ~ x", DATA) for left in ("y", "log(y)", "I(1 / y)", "scale(sqrt(y))", "log(y / twin)")),
    bh.population("y ~ x", [1, 2], 3),
    bh.population("log1p(y) ~ x", [1, 2], 0.1),
]


@generated
@given(st.sampled_from(range(len(MODELS))), texts(["y", "y", "y", "y / twin", "x", '"a"'], COMPARISONS))
def test_events(which, event):
    with suppress(bh.BetahatError):
        assert 0 <= MODELS[which].probability(event, {"x": 1.5})["probability"][0] <= 1


@pytest.mark.parametrize("text", ["[" * 99_000, "C(" + "a" * 99_000, "x = 1," * 99_000], ids=["[", "C(", "equations"])
def test_a_very_long_hypothesis_is_refused_briefly(text):
    with pytest.raises(bh.BetahatError) as error:
        FITS[0].test(text)
    assert len(str(error.value)) < 1000
