import numpy as np
import pytest
from numpy.testing import assert_allclose

import betahat as bh

rng = np.random.default_rng(3)
U, V, E = rng.normal(size=(3, 200))
DATA = {"year": 2000 + 5 * U, "a b": 50 + V, "twin": V + 0.1 * U, "u": U, "v": V, "g": ["p", "q"] * 100, "y": U + E}


def advised(formula):
    notes = [note for note in bh.fit(formula, DATA).collinearity().notes if "Centring" in note]
    return notes[0].partition(": ")[2] if notes else None


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ year + I(year^2) + I(year^3)",
        "y ~ year * `a b`",
        "y ~ year * g",
        "y ~ log(year) + I(log(year)^2) + v",
        "y ~ year + v + I(year * v)",
    ],
)
def test_advised_centring_keeps_the_fit_and_lowers_the_inflation(formula):
    before, after = bh.fit(formula, DATA), bh.fit(advised(formula), DATA)
    assert_allclose(after.fitted, before.fitted, atol=1e-6)
    assert after.collinearity()["vif"].max() < 5 < before.collinearity()["vif"].max()


@pytest.mark.parametrize(
    "formula", ["y ~ `a b` + twin", "y ~ year + I(year^3)", "y ~ u + I(u^2)", "y ~ 0 + year + I(year^2)", "y ~ year"]
)
def test_centring_is_not_advised_where_it_would_not_help_or_would_change_the_model(formula):
    assert advised(formula) is None


def test_overlapping_terms_are_named():
    found = bh.fit("y ~ v + twin + g", DATA).collinearity()
    assert found["overlaps"].tolist() == ["twin", "v", ""]
    assert found.conditions["terms"][0] == "v, twin"
    x = np.column_stack([np.ones(200), V, DATA["twin"], np.arange(200) % 2])
    assert found.conditions["condition_index"][0] == pytest.approx(np.linalg.cond(x / np.linalg.norm(x, axis=0)))
    assert_allclose(found.correlations["v"], np.corrcoef(x[:, 1:].T)[0])


def test_a_full_factor_stands_in_for_the_intercept():
    vif = bh.fit("y ~ 0 + g + year + twin", DATA).collinearity()["vif"]
    assert_allclose(vif, bh.fit("y ~ g + year + twin", DATA).collinearity()["vif"])


def test_aliased_robust_and_empty_models():
    found = bh.fit("y ~ u + year", DATA, cov="HC3").collinearity()
    assert found["verdict"].tolist() == ["low", "aliased"]
    assert "posterior_correlations" not in found.to_dict()
    with pytest.raises(bh.BetahatError, match="classical"):
        _ = found.posterior_correlations
    assert "no rows" in str(bh.fit("y ~ 1", DATA).collinearity())


def test_the_strongest_correlations_are_printed_to_their_last_digit():
    values = np.random.default_rng(0).normal(size=(9, 40))
    values[2] += values[1]
    found = bh.fit("y ~ .", {"y": values[0]} | {f"x{j}": values[j] for j in range(1, 9)}).collinearity()
    assert f" {np.corrcoef(values[1], values[2])[0, 1]:.3f}\n" in str(found)
