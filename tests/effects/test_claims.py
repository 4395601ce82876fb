"""Every number in every claim of `effects`, on made-up models, against predictions and refits."""

import math

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.effects import claims
from betahat.formula.syntax import names_in

NUMBERS = ["x", "log(x)", "sqrt(x)", "poly(x, 3)", "(x + I(x^2))", "center(x)", "I(1/x)", "poly(log(x), 2)"]
OTHERS = ["z", "log(z)", "poly(z, 2)", "g", "h", "d", "flag", "C(k)"]


def made_up(seed):
    random, n = np.random.default_rng(seed), 240
    shared = random.normal(size=n)  # so that a joint average differs from a product of separate ones

    def tied():
        return shared + random.normal(size=n)

    data = pd.DataFrame({"x": np.exp(0.3 * tied()), "z": np.exp(0.4 * tied()), "w": random.uniform(0.2, 3, n)})
    data["g"], data["h"] = np.array(list("abc"))[np.digitize(tied(), [-0.8, 0.4])], np.where(tied() > 0.5, "p", "q")
    data["d"], data["flag"], data["k"] = 1 * (tied() > 0.8), tied() > 0, np.digitize(tied(), [-1, 0, 1])
    sizes = random.choice([0, 0, 3], 5)
    parts = [data.x * (data.g == "a"), (data.x - 1.2) ** 2, data.d * data.z, data.k, data.flag * (data.h == "p")]
    data["y"] = sizes @ np.array(parts, float) + random.normal(size=n)
    a, b, c = random.choice(OTHERS[random.integers(3) :][:1] + OTHERS[3:], 3, replace=False)
    shape = random.choice(["{x} * {a} + {b} * {c}", "{x} * {a} * {b}", "{x} + {a} + {b}", "{a} * ({x} + {b} + {c})"])
    formula = f"y ~ {random.choice(['1', '1', '0'])} + " + shape.format(x=random.choice(NUMBERS), a=a, b=b, c=c)
    return formula, data, {"weights": random.choice([None, "w"]), "cov": random.choice(["classical", "HC1"])}


class BruteForce:
    def __init__(self, fit, data, weights):
        self.fit, self.data, self.weights = fit, data, data[weights] if weights else None

    def at(self, rows, case):
        (key,) = case.columns
        kind = self.data[key].dtype.kind
        return rows.assign(**{key: {"b": "True".__eq__, "i": int, "f": float}.get(kind, str)(case.value)})

    def mean(self, rows):
        return np.average(self.fit.predict(rows)["prediction"], weights=self.weights)

    def effect(self, of, rows):
        if isinstance(of, claims.Contrast):
            return self.mean(self.at(rows, of.case)) - self.mean(self.at(rows, of.against))
        x = rows[of.name]
        moved = [x * math.exp(step) if of.unit == "percent" else x + step for step in (1e-5, -1e-5)]
        return np.subtract(*(self.mean(rows.assign(**{of.name: values})) for values in moved)) / 2e-5


def p_value(fit, *keys):
    terms = fit._model.estimate.design.formula.terms
    reads = [{name.name for one in term.variables for name in names_in(one.expression)} for term in terms]
    return fit.test([term.name for term, names in zip(terms, reads, strict=True) if names >= set(keys)]).p_value


@pytest.mark.parametrize("seed", range(40))
def test_each_claim_agrees_with_brute_force(seed):
    formula, data, options = made_up(seed)
    fit = bh.fit(formula, data, **options)
    brute, close = BruteForce(fit, data, options["weights"]), lambda x: pytest.approx(x, rel=1e-5, abs=1e-7)
    found = fit.effects()
    assert len(found.claims) >= 3
    for claim, sentence in zip(found.claims, found.sentences, strict=True):
        if isinstance(claim, claims.NoMeaning):
            assert fit.aliased
            continue
        (key,) = claim.predictors
        assert ("varies with" in sentence) == bool(claim.variation.clear)
        assert all(p < 0.05 for _, p in claim.variation.clear)
        if "~ 1" in formula:
            for other, p in (*claim.variation.clear, *claim.variation.unclear):
                assert p == close(p_value(fit, key, other))
        if isinstance(claim, claims.AverageEffect):
            if not math.isnan(claim.average.value):
                assert claim.average.value == close(brute.effect(claim.of, data))
            for case, change in (*claim.variation.ends, *claim.along):
                assert change.value == pytest.approx(brute.effect(claim.of, brute.at(data, case)), rel=2e-3, abs=1e-3)
            assert "chance" not in sentence or claim.average.spans_zero
        elif isinstance(claim, claims.FactorEffect):
            assert claim.count == data[key].nunique()
            assert "~ 0" in formula or claim.test.p == close(p_value(fit, key))
            if claim.gap:
                assert claim.gap[1].lower > 0
                assert claim.gap[1].value == close(brute.effect(claim.gap[0], data))
        elif isinstance(claim, claims.Turns):
            sign, reach = 1 if claim.rises_first else -1, np.ptp(data[key]) / 20
            for place in map(float, claim.places):
                left, turn, right = (
                    sign * brute.mean(data.assign(**{key: place + step})) for step in (-reach, 0, reach)
                )
                assert left < turn > right
                sign = -sign
        else:
            assert claim.gap[1].value == pytest.approx(brute.effect(claim.gap[0], data), rel=0.05)


@pytest.mark.parametrize("formula", ["y ~ 0 + g + x", "y ~ g / x", "y ~ 0 + g / x", "y ~ 0 + g:h + x"])
def test_a_factor_is_tested_alike_however_it_is_coded(formula):
    data = made_up(1)[1]
    (claim,) = (one for one in bh.fit(formula, data).effects().claims if one.predictors == ("g",))
    expected = bh.compare("y ~ x + h" if "h" in formula else "y ~ x", bh.fit(formula, data))
    assert (claim.test.f, claim.test.df) == (pytest.approx(expected.f), expected.df)


def test_an_interaction_is_claimed_by_chance_no_more_than_the_level_allows():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(150):
        data = {name: random.normal(size=60) for name in "abcey"} | {"t": np.tile([0, 1], 30)}
        (claim,) = (one for one in bh.fit("y ~ t * (a + b + c + e)", data).effects().claims if one.predictors == ("t",))
        alarms += bool(claim.variation.clear)
    assert 1 <= alarms <= 15
