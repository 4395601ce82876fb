"""The exact average against brute force, on every kind of formula."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from averaging.brute_force import BruteForce
from scipy import stats

import betahat as bh
from betahat.averaging import enumeration, fitting, prior
from betahat.averaging.quantiles import quantiles

LIMITS = ("prediction", "mean_lower", "mean_upper", "lower", "upper")


def frame(seed=0, n=50):
    random = np.random.default_rng(seed)
    d = pd.DataFrame(random.normal(size=(n, 4)) + 2 * random.normal(size=(n, 1)) + 3, columns=list("xzuv"))
    d["g"], d["w"] = np.resize(list("abc"), n), random.uniform(0.2, 5, n)
    d["y"] = 0.3 * d.x + 0.05 * d.x * d.z + 0.7 * (d.g == "b") + random.normal(size=n)
    return d


def dummies(column):
    return pd.get_dummies(column, drop_first=True).to_numpy(float)


def plain(d, names):
    return {name: dummies(d[name]) if name == "g" else d[name].to_numpy() for name in names}


def agree(result, brute, d, blocks, weights=None, level=0.95):
    assert result.inclusion == pytest.approx(brute.inclusion(brute.posterior), abs=1e-10)
    assert result.prior_inclusion == pytest.approx(brute.inclusion(brute.prior), abs=1e-12)
    assert result.models["probability"] == pytest.approx(np.sort(brute.posterior)[::-1][: len(result.models)])
    table, expected = result.coefficients(level), brute.coefficients(level)
    known = ~np.isnan(table["estimate"])
    for name, values, close in zip(
        ("estimate", "sd", "lower", "upper"), expected.T, (1e-8, 1e-8, 2e-4, 2e-4), strict=True
    ):
        assert (abs(table[name] - values) <= close * expected[:, 1])[known].all(), name
    rows, found = np.column_stack(list(blocks.values())), result.predict(d[:2], level)
    for i in range(2):
        wanted = brute.prediction(rows[i], None if weights is None else weights[i], level)
        assert [found[name][i] for name in LIMITS] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"g": 3.5}, {"weights": "w"}, {"keep": "u + g"}, {"max_size": 2}], ids=str)
def test_numbers_and_a_factor(options):
    d = frame()
    blocks, weights = plain(d, "xgzuv"), d.w.to_numpy() if "weights" in options else None

    def allowed(terms):
        return terms >= set(options.get("keep", "").split(" + ")) - {""} and len(terms) <= options.get("max_size", 9)

    brute = BruteForce(blocks, d.y.to_numpy(), allowed, weights, options.get("g"))
    agree(bh.average("y ~ x + g + z + u + v", d, **options), brute, d, blocks, weights, 0.9)


@pytest.mark.parametrize(
    "options", [{}, {"hierarchy": False}, {"keep": "x:z", "max_size": 5}, {"max_size": 3}], ids=str
)
def test_the_hierarchy_keeps_the_prior_on_size_uniform(options, monkeypatch):
    monkeypatch.setattr(enumeration, "_STACK_NUMBERS", 600)  # so that stacks are split, as they are for many terms
    monkeypatch.setattr(enumeration, "_HELD", 1 << 30)
    d = frame(1)
    blocks = plain(d, "xzg") | {"I(x^2)": d.x**2, "u": d.u, "x:z": d.x * d.z}
    blocks["z:g"] = dummies(d.g) * d[["z"]].to_numpy()
    needs = {"I(x^2)": {"x"}, "x:z": {"x", "z"}, "z:g": {"z", "g"}} if "hierarchy" not in options else {"z:g": {"z"}}

    def allowed(terms):
        closed = all(needs.get(term, set()) <= terms for term in terms)
        return closed and len(terms) <= options.get("max_size", 9) and ("keep" not in options or "x:z" in terms)

    result = bh.average("y ~ x + z + g + I(x^2) + u + x:z + z:g", d, **options)
    agree(result, BruteForce(blocks, d.y.to_numpy(), allowed), d, blocks)


def test_no_intercept():
    d = frame(2)
    blocks = plain(d, "xzu")
    weak = d.y - 0.8 * bh.fit("y ~ 0 + x + z + u", d).fitted
    for y in (d.y, weak):  # the second gives weight to the empty model, whose mean is exactly 0
        result = bh.average("y ~ 0 + x + z + u", d.assign(y=y))
        agree(result, BruteForce(blocks, y.to_numpy(), intercept=False), d, blocks)
    assert "(none)" in result.models["terms"]


def test_aliased_columns_count_once_and_have_no_estimate():
    d = frame(3).assign(total=lambda d: d.x + 1000 * d.z, b=lambda d: (d.g == "b") * 1.0)
    blocks = plain(d, ["x", "z", "total", "u", "b", "g"])
    result = bh.average("y ~ x + z + total + u + b + g", d)
    agree(result, BruteForce(blocks, d.y.to_numpy()), d, blocks)
    assert [name for name, value in result.coef.items() if not math.isnan(value)] == ["Intercept", "u", "g[T.c]"]
    broken = result.predict(d[:3].assign(total=d.total[:3] + np.array([0, 50, 0])))
    assert np.isnan(broken["prediction"]).tolist() == np.isnan(broken["upper"]).tolist() == [False, True, False]


@pytest.mark.parametrize("options", [{}, {"max_size": 1}, {"method": "sample", "draws": 400}], ids=str)
def test_a_constant_term_is_left_out(options):
    d = frame(3).assign(one=7.0, sign=np.resize([-1, 1], 50))
    result = bh.average("y ~ x + one + sign + I(sign^2) + u", d, **options)
    without = bh.average("y ~ x + sign + u", d, **options)
    assert result.inclusion == pytest.approx(
        without.inclusion | {"one": 0, "I(sign^2)": 0}, abs=0.1 * (not result.exact) + 1e-12
    )
    assert result.prior_inclusion == pytest.approx(without.prior_inclusion | {"one": 0, "I(sign^2)": 0})
    assert result.models["terms"].tolist() == without.models["terms"].tolist()
    assert [name for name, value in result.coef.items() if math.isnan(value)] == ["one", "I(sign^2)"]
    assert "never varying: one and I(sign^2)" in " ".join(result.notes)


def test_more_terms_than_rows():
    random = np.random.default_rng(4)
    d = pd.DataFrame(random.normal(size=(8, 9)), columns=list("abcdefhij"))
    blocks = plain(d, d.columns)
    d["y"] = 3 * d.a + random.normal(size=8)
    agree(bh.average("y ~ .", d), BruteForce(blocks, d.y.to_numpy(), lambda terms: len(terms) <= 5), d, blocks)
    whole = bh.average("y ~ .", d, max_size=9)
    brute = BruteForce(blocks, d.y.to_numpy())
    assert whole.inclusion == pytest.approx(brute.inclusion(brute.posterior), abs=1e-10)


def test_many_kept_terms_leave_it_exact():
    random = np.random.default_rng(10)
    x = random.normal(size=(120, 70))
    d = pd.DataFrame(x, columns=[f"x{j}" for j in range(70)]).assign(y=x[:, 68] / 3 + random.normal(size=120))
    blocks = {"kept": x[:, :67]} | plain(d, ["x67", "x68", "x69"])
    brute = BruteForce(blocks, d.y.to_numpy(), lambda terms: "kept" in terms)
    result = bh.average("y ~ .", d, d.columns[:67])
    assert result.exact
    assert list(result.inclusion.values())[66:] == pytest.approx(list(brute.inclusion(brute.posterior).values()))
    with pytest.raises(bh.ModelError, match="one model"):
        bh.average("y ~ .", d, max_size=0)


def test_a_perfect_fit_is_finite_and_names_the_g_that_suits_it():
    d = frame(5).assign(y=lambda d: 1 + 2 * d.x - d.z)
    blocks = plain(d, "xzu")
    result = bh.average("y ~ x + z + u", d)
    agree(result, BruteForce(blocks, d.y.to_numpy()), d, blocks)
    assert any("g=1e+20" in note for note in result.notes)
    assert list(bh.average("y ~ x + z + u", d, g=1e20).coef.values()) == pytest.approx([1, 2, -1, 0], abs=1e-9)


def test_frequency_weights_are_repeated_rows_and_a_trillion_do_not_overflow():
    d = frame(6).assign(count=lambda d: np.ceil(d.w))
    result = bh.average("y ~ x * z + g", d, weights="count", weighting="frequency")
    repeated = bh.average("y ~ x * z + g", d.loc[d.index.repeat(d["count"])])
    for name in ("inclusion", "estimate", "sd", "lower", "upper"):
        assert result.table[name] == pytest.approx(repeated.table[name], abs=1e-8)
    assert result.predict(d[:2])["upper"] == pytest.approx(repeated.predict(d[:2])["upper"])
    options = {"weights": np.full(len(d), 2e10), "weighting": "frequency"}
    huge, fit = bh.average("y ~ x * z + g", d, **options), bh.fit("y ~ x * z + g", d, **options)
    assert huge.coef == pytest.approx(fit.coef)
    assert huge.table["sd"] == pytest.approx(list(fit.se.values()))


def test_absorbed_factors_are_swept_out_with_their_degrees_of_freedom():
    d = frame(7)
    basis = np.linalg.qr(pd.get_dummies(d.g).to_numpy(float), mode="complete")[0][:, 3:].T
    blocks = {name: basis @ column for name, column in plain(d, "xzu").items()}
    brute, result = BruteForce(blocks, basis @ d.y, g=50, intercept=False), bh.average("y ~ x + z + u | g", d)
    assert result.inclusion == pytest.approx(brute.inclusion(brute.posterior))
    found = np.column_stack([result.table[name] for name in ("estimate", "sd", "lower", "upper")])
    assert found == pytest.approx(brute.coefficients(), abs=1e-5)
    with pytest.raises(bh.ModelError, match="keep="):
        result.predict(d)


def test_neither_origin_nor_unit_nor_baseline_matters():
    d = frame(8)
    formula = "y ~ x + I(x^2) + I(x^3) + z * g"
    moved = d.assign(x=d.x + 2000, z=d.z * 1e-9, y=d.y * 1e6 + 1e9, g=d.g.replace("a", "last"))
    first, second = bh.average(formula, d), bh.average(formula, moved)
    assert second.inclusion == pytest.approx(first.inclusion, abs=1e-5)
    assert second.table["sd"][3] == pytest.approx(first.table["sd"][3] * 1e6, rel=1e-4)
    for name in LIMITS:
        assert (second.predict(moved[:3])[name] - 1e9) / 1e6 == pytest.approx(first.predict(d[:3])[name], abs=1e-4)


def test_a_few_models_stand_for_all_in_the_intervals(monkeypatch):
    random = np.random.default_rng(9)
    x = random.normal(size=(40, 10)) + random.normal(size=(40, 1))
    d = pd.DataFrame(x, columns=list("abcdefhijk")).assign(y=x @ np.full(10, 0.2) + random.normal(size=40))
    whole = bh.average("y ~ .", d)
    monkeypatch.setattr(fitting, "MOST_MIXED", 256)
    few = bh.average("y ~ .", d)
    assert len(few._result.mixture.weights) <= 256 < len(whole._result.mixture.weights)
    assert few.coef == whole.coef
    for name in ("lower", "upper"):
        assert (abs(few.table[name] - whole.table[name]) < 0.15 * whole.table["sd"]).all()
        assert few.predict(d[:5])[name] == pytest.approx(whole.predict(d[:5])[name], abs=0.02)


def test_the_prior_is_counted_for_many_interactions():
    """Of m numbers with all their products, s and j of their products can be chosen in C(m, s) C(C(s, 2), j) ways."""
    m = 12
    needs = (0,) * m + tuple(1 << i | 1 << j for i, j in itertools.combinations(range(m), 2))
    counts = [
        sum(math.comb(m, s) * math.comb(math.comb(s, 2), size - s) for s in range(min(m, size) + 1))
        for size in range(len(needs) + 1)
    ]
    assert prior._Counting().of(needs) == pytest.approx(list(map(math.log, counts)))


@pytest.mark.parametrize("df", [3, 30, 10**9])
def test_quantiles_of_mixtures_with_far_modes_and_unlike_scales(df):
    random = np.random.default_rng(df)
    centres, scales = 20 * random.normal(size=(4, 300)), np.exp(2 * random.normal(size=(4, 300)))
    weights = random.dirichlet(np.full(4, 0.3), 300).T
    for probability in (0.001, 0.025, 0.5, 0.9):
        found = quantiles(weights, centres, scales, df, probability)
        assert (weights * stats.t.cdf((found - centres) / scales, df)).sum(axis=0) == pytest.approx(
            probability, abs=1e-6
        )
