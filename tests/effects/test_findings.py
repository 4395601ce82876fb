"""The sentences on effects, with numbers worked by hand."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh


def test_an_effect_whose_interval_spans_zero_could_be_chance():
    # The difference of the means is 1, with standard error sqrt(2/3) on 4 df: a margin of 2.267.
    fit = bh.fit("y ~ g", {"y": [1, 2, 3, 2, 3, 4], "g": list("aaabbb")})
    assert fit.effects().sentences == (
        "On average, y is 1.0 higher (95% interval 1.3 lower to 3.3 higher) where g is b than where it is a, "
        "which could be chance.",
    )


def test_slopes_are_told_by_their_extremes_for_few_groups_and_by_their_average_for_many():
    def told(groups):
        g, x = np.repeat(np.arange(groups), 3), np.tile([-1.0, 0, 1], groups)
        return bh.fit("y ~ x * C(g)", {"y": (1 + g) * x, "x": x, "g": g}).effects().sentences

    assert "For each further unit of x, y is 1 higher where g is 0, and 3 higher where g is 2." in told(3)
    assert "For each further unit of x, y is 5 higher. That is an average, and varies with g." in told(9)


def told(formula, data, **options):
    return " ".join(bh.fit(formula, data, **options).effects().sentences)


def meanings(formula, data):
    table = bh.fit(formula, data).explain()
    return dict(zip(table["term"], table["meaning"], strict=True))


@pytest.mark.parametrize(
    ("x", "mean", "turns"),
    [
        (np.repeat([0.5, 1, 2], 40), lambda x: np.interp(x, [0.5, 1, 2], [10.6, 19.7, 26.1]), False),
        (np.linspace(0, 10, 400), lambda x: 20 * np.minimum(x, 3), False),
        (np.repeat([1.0, 2, 3], 40), lambda x: np.interp(x, [1, 2, 3], [10, 20, 15]), True),
        (np.linspace(0, 10, 400), lambda x: x * (14 - x), True),
    ],
)
def test_a_fall_is_told_only_where_the_rows_fall(x, mean, turns):
    fit = bh.fit("y ~ x + I(x^2)", {"x": x, "y": mean(x) + np.random.default_rng(0).normal(0, 0.1, len(x))})
    (row,), (sentence,) = fit.vertex("x").rows(), fit.effects().sentences
    assert x.min() < row["lower"] < row["upper"] < x.max()
    assert ("rises and then falls" in sentence) == turns == (" lower" in sentence or "falls" in sentence)


def test_a_cubic_is_told_by_both_its_turns():
    x = np.linspace(-3, 3, 61)
    expected = "As x increases, y rises until about -1, falls until about 1, and then rises again."
    assert told("y ~ poly(x, 3)", {"x": x, "y": x**3 - 3 * x}) == expected


def test_a_factor_does_not_lead_with_its_least_certain_levels():
    g = np.repeat(list("abcd"), [50, 50, 1, 1])
    y = np.repeat([0, 2, 4, -2.0], [50, 50, 1, 1]) + np.append(np.tile([-1, 1], 50), [0, 0])
    # About the grand mean of 1 the levels have squares 50 + 50 + 9 + 9, and within them 100: F = (118/3) / (100/98).
    assert told("y ~ g", {"y": y, "g": g}).startswith("The mean of y differs among the 4 levels of g (F = 38.5 on 3")
    assert "where g is b than where it is a" in told("y ~ g", {"y": y, "g": g})


PANEL = pd.DataFrame({"unit": np.repeat(np.arange(6), 4), "year": np.tile(np.arange(4), 6)})
PANEL = PANEL.assign(treated=1 * (PANEL.unit > 3), post=1 * (PANEL.year > 1))
PANEL = PANEL.assign(y=PANEL.unit**2 + PANEL.year + 3 * PANEL.treated * PANEL.post, both=PANEL.treated * PANEL.post)


@pytest.mark.parametrize(
    ("terms", "sentence"),
    [
        ("treated:post", "y is 3 higher where treated and post are both 1 than elsewhere."),
        ("I(treated * post)", "y is 3 higher where treated and post are both 1 than elsewhere."),
        ("treated * post", "from treated = 0 to treated = 1 is 3 higher where post is 1 than where it is 0."),
        ("treated + post + both", "from treated = 0 to treated = 1 is 3 higher where post is 1 than where it is 0."),
        ("C(treated):C(post)", "from treated = 0 to treated = 1 is 3 higher where post is 1 than where it is 0."),
    ],
)
def test_a_difference_in_differences_is_told_once_and_as_itself(terms, sentence):
    sentences = bh.fit(f"y ~ C(unit) + C(year) + {terms}", PANEL).effects().sentences
    assert len(sentences) == 3
    assert sum(one.endswith(sentence) for one in sentences) == 1


def test_a_factor_that_another_is_nested_in_has_no_effect_of_its_own():
    assert "The effect of treated cannot be estimated apart from C(unit)." in told("y ~ C(unit) + treated", PANEL)


def test_squares_and_products_made_by_hand_are_told_as_if_the_formula_had_them():
    random = np.random.default_rng(0)
    x, z, d = random.uniform(0, 10, 200), random.normal(3, 1, 200), random.integers(2, size=200)
    data = {"x": x, "z": z, "d": d, "x2": np.float32(x**2), "x3": x**3, "xz": x * z, "dz": d * z}
    data["y"] = x * (12 - x) + x * z + 4 * d * z + random.normal(size=200)
    by_hand, written = "y ~ x + z + d + x2 + x3 + xz + dz", "y ~ x + z + d + I(x^2) + I(x^3) + x:z + z:d"
    assert told(by_hand, data) == told(written, data)
    assert list(meanings(by_hand, data).values()) == list(meanings(written, data).values())
    assert "Write I(x^2)" in bh.fit(by_hand, data).slopes("x").notes[0]


def test_a_column_that_only_has_the_mean_of_a_product_is_not_taken_for_one():
    random = np.random.default_rng(0)
    x, z, y = random.normal(3, 1, (3, 50))
    found = bh.fit("y ~ x + z + c", {"x": x, "z": z, "y": y, "c": random.permutation(x * z)}).effects()
    assert (len(found.sentences), len(found.notes)) == (3, 1)


def test_dummies_made_by_hand_are_compared_with_the_group_that_has_none():
    data = {"y": [1, 1, 3, 3, 7, 7], "a": [1, 1, 0, 0, 0, 0], "b": [0, 0, 1, 1, 0, 0], "c": [0, 0, 0, 0, 1, 1]}
    assert "y is 6 higher where c is 1 than where b and c are both 0." in told("y ~ b + c", data)
    assert "y is 6 higher where c is 1 than where a is 1." in told("y ~ 0 + a + b + c", data)
    assert meanings("y ~ 0 + a + b + c", data)["b"] == "The mean of y is 3, when b is 1."


def test_a_jump_is_told_apart_from_the_slope_and_a_hinge_has_none():
    x = np.arange(20.0)
    assert told("y ~ x + I(x > 10)", {"x": x, "y": 2 * x + 5 * (x > 10)}) == (
        "For each further unit of x, y is 2 higher on average. "
        "Apart from that, y is 5 higher just above x = 10 than just below."
    )
    assert "just above" not in told("y ~ x + I((x > 10) * (x - 10))", {"x": x, "y": x + np.maximum(x, 10)})


def test_a_curve_in_a_logarithm_is_followed_on_that_scale():
    x = np.geomspace(0.01, 1e4, 61)
    rising = told("y ~ poly(log(x), 2)", {"x": x, "y": (np.log(x) + 10) ** 2})
    assert rising.startswith(f"With 10% more x, y is {2 * (np.log(10) + 10) * np.log(1.1):.4} higher on average.")
    assert told("y ~ poly(log(x), 2)", {"x": x, "y": np.log(2 * x) ** 2}).endswith("with its minimum at 0.5.")


def prices(seed=0, n=300):
    rng = np.random.default_rng(seed)
    d = {name: np.exp(rng.normal(size=n) / 3) for name in ("price", "income", "cpi")}
    d["g"] = rng.choice(["a", "b"], n)
    d["y"] = np.log(d["income"] / d["cpi"]) - 2 * np.log(d["price"] / d["cpi"]) + rng.normal(size=n) / 10
    return d


def test_ratios_that_share_a_divisor_are_told_as_they_are_written():
    fit = bh.fit("y ~ log(price/cpi) + log(income/cpi)", prices())
    told = {claim.of[0].name: claim.change.value for claim in fit.effects().claims}
    assert told == pytest.approx({name: fit.coef[f"log({name})"] for name in ("price/cpi", "income/cpi")})
    assert fit.explain()["meaning"][1].startswith("With 10% more price/cpi, y is 0.19")
    slope = fit.slopes("log(cpi)")
    assert slope["slope"][0] == pytest.approx(-fit.coef["log(price/cpi)"] - fit.coef["log(income/cpi)"])
    assert not slope.notes


def test_a_column_beside_its_difference_is_told_apart_from_it():
    fit = bh.fit("y ~ diff(price) + lag(diff(price)) + lag(price, 2)", prices())
    claims = fit.effects().claims
    assert sorted(claim.change.value for claim in claims) == pytest.approx(sorted(list(fit.coef.values())[1:]))
    assert [claim.conditions.beyond for claim in claims if claim.conditions.beyond] == [("lag(diff(price))",)]


@pytest.mark.parametrize(
    ("term", "partners"),
    [("log(price/cpi)", {"g"}), ("I(price - 2*cpi)", {"g"}), ("I(price/cpi)", {"g", "cpi"})],
)
def test_a_slope_varies_only_with_what_it_is_multiplied_by(term, partners):
    (claim,) = (one for one in bh.fit(f"y ~ {term} * g", prices()).effects().claims if one.predictors == ("price",))
    assert {name for name, _ in (*claim.variation.clear, *claim.variation.unclear)} == partners


def test_a_spline_in_a_logarithm_is_told_in_percent_among_the_data():
    conc = np.tile(12.5 / 2.0 ** np.arange(9), 4)
    signal = 1 / (1 + 4 / conc) + np.random.default_rng(0).normal(size=36) / 100
    (claim,) = bh.fit("signal ~ ns(log(conc), df=3)", {"conc": conc, "signal": signal}).effects().claims
    assert claim.of.unit == "percent"
    assert all(np.quantile(conc, 0.1) < float(case.value) < np.quantile(conc, 0.9) for case, _ in claim.along)


def test_a_ratio_is_no_evidence_for_an_interaction_of_its_parts():
    fit = bh.fit("y ~ log(price/cpi) + log(income/cpi) + price:cpi", prices())
    (claim,) = (one for one in fit.effects().claims if one.predictors == ("price",))
    assert claim.variation.unclear == (("cpi", pytest.approx(fit.p_values["price:cpi"])),)
