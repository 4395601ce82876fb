"""Each of many fits is the single fit on its own rows."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.many.results import SINGLE

STATISTICS = {"n": "n", "df_resid": "df_resid", "sigma": "sigma", "r_squared": "r_squared", "f": "f"}
STATISTICS |= {"adj_r_squared": "adj_r_squared", "p_value": "f_p_value"}


def panel(groups=12, rows=30, seed=0, shuffled=True):
    rng = np.random.default_rng(seed)
    n = groups * rows
    d = pd.DataFrame({"g": np.repeat(np.arange(groups), rows), "t": np.tile(np.arange(1950, 1950 + rows), groups)})
    d["x"], d["z"], d["w"] = rng.normal(size=n), rng.lognormal(size=n), rng.uniform(0.2, 3, n)
    d["f"], d["c"] = rng.choice(list("abcd"), n), rng.integers(0, 6, n)
    d["y"] = 30 + (1 + d.g / 5) * d.x - d.z / 4 + (d.f == "b") + rng.normal(size=n)
    d["sharp"] = 3 * d.x + 1e-7 * rng.normal(size=n)
    d["far"] = 1.7e9 + 1e5 * d.g + rng.uniform(0, 3600, n)
    d["flat"] = np.where(d.g % 2, 0.1, d.z)
    d["twice"] = np.where(d.g % 3, d.z, 2 * d.x + 1)
    d["holey"] = d.y.where(rng.random(n) > 0.2)
    d["w0"] = d.w.where(rng.random(n) > 0.1, 0)
    return d.sample(frac=1, random_state=1).reset_index(drop=True) if shuffled else d


def close(found, expected, tolerance=1e-11, slack=0.0):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    with np.errstate(invalid="ignore"):
        near = np.abs(found - expected) <= tolerance * (np.abs(expected) + np.nan_to_num(slack))
    assert (near | (found == expected) | (np.isnan(found) & np.isnan(expected))).all(), (found, expected)


def assert_same(many, single_of, every=1, tolerance=1e-11):
    statistics, fitted = many.statistics(), 0
    for i, key in list(enumerate(many.keys))[::every]:
        try:
            single = single_of(key)
        except bh.BetahatError:
            single = None
        if single is None or single.n == 1 < len(single.coef):
            assert all(np.isnan(values[i]) for values in many.coef.values())
            assert statistics["note"][i]
            continue
        fitted += 1
        names, own = list(many.coef), many[key]
        coef, se = ([values.get(name, np.nan) for name in names] for values in (single.coef, single.se))
        close([many.coef[name][i] for name in names], coef, tolerance, np.array(se) / 10)
        close([many.se[name][i] for name in names], se, tolerance)
        close([many.p_values[name][i] for name in names], [single.p_values.get(name, np.nan) for name in names], 1e-7)
        for column, attribute in STATISTICS.items():
            close(statistics[column][i], getattr(single, attribute), 1e-7, 1e-6)
        assert (list(own.coef), own.aliased, own.n) == (list(single.coef), single.aliased, single.n)
        close(list(own.coef.values()), list(single.coef.values()), tolerance, np.array(list(single.se.values())) / 10)
        close(list(own.se.values()), list(single.se.values()), tolerance)
        close(own.log_likelihood, single.log_likelihood, 1e-8)
        close(own.residuals, single.residuals, 1e-6, single.sigma)
        assert own.dropped == single.dropped
    assert fitted


FORMULAS = [
    "y ~ x + z",
    "y ~ 1",
    "y ~ 0 + x",
    "log(y) ~ x * log(z) + offset(w / 9)",
    "holey ~ x + f",
    "y ~ f * x",
    "y ~ 0 + f + f:x",
    "y ~ C(f, baseline='c') + x",
    "sharp ~ x + z",
    "y ~ t + I(t^2) + I(t^3)",
    "y ~ far + I(far^2)",
    "y ~ flat + x",
    "y ~ x + twice",
    "flat ~ x",
    "twice ~ x",
    "y ~ poly(x, 2) + scale(z)",
    "I(f == 'a') ~ x",
    "y ~ 0 + I(w / (w + z)) + I(z / (w + z))",
]


@pytest.mark.parametrize("rows", [7, 30])
@pytest.mark.parametrize("formula", FORMULAS)
def test_groups(formula, rows):
    d = panel(rows=rows)
    assert_same(bh.fit_many(formula, d, by="g"), lambda g: bh.fit(formula, d[d.g == g]))


@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "HAC(5)"])
@pytest.mark.parametrize("formula", ["holey ~ x + f", "sharp ~ x + t + I(t^2)", "y ~ 0 + f + flat", "y ~ 0 + x"])
def test_weights_and_covariances(formula, cov):
    d, options = panel(8, 16), {"weights": "w0", "cov": cov, "time": "t"}
    many = bh.fit_many(formula, d, by="g", **options)
    tolerance = 1e-7 if "sharp" in formula and cov != "classical" else 1e-10  # residuals are rounded in float64
    assert_same(many, lambda g: bh.fit(formula, d[d.g == g], **options), tolerance=tolerance)


def test_clusters_and_two_keys():
    d = panel(3, 120)
    many = bh.fit_many("y ~ x", d, by=["f", "g"], cluster="c")
    assert many.keys[:2] == (("a", 0), ("a", 1))
    assert_same(many, lambda key: bh.fit("y ~ x", d[(d.f == key[0]) & (d.g == key[1])], cluster="c"))


@pytest.mark.parametrize("time", [None, "t"])
def test_lags_stay_in_their_group(time):
    d, formula = panel(5).iloc[8:], "y ~ lag(y) + lag(f, 2) + x"
    assert_same(bh.fit_many(formula, d, by="g", time=time), lambda g: bh.fit(formula, d[d.g == g], time=time))


def test_groups_of_every_size():
    d = panel(14, 14)
    d = d[d.t - 1950 < d.g]
    d.loc[d.g == 13, "y"] = np.nan
    for formula in ("y ~ x + z", "y ~ x + f"):
        many = bh.fit_many(formula, d, by="g")
        assert_same(many, lambda g, formula=formula: bh.fit(formula, d[d.g == g]))
    notes = bh.fit_many("y ~ x + z", d, by="g").statistics()["note"]
    assert (notes[1], notes[-1]) == ("Too few rows: 2 for 3 coefficients.", "No row can be used.")


@pytest.mark.parametrize("formula", FORMULAS)
def test_windows(formula):
    d = panel(2, 40)
    many = bh.fit_many(formula, d, by="g", window=11, time="t")
    assert many.keys == tuple((g, t) for g in range(2) for t in range(1960, 1990))
    assert_same(many, lambda key: bh.fit(formula, d[(d.g == key[0]) & d.t.between(key[1] - 10, key[1])], time="t"), 5)


@pytest.mark.parametrize("cov", ["classical", "HC3", "HAC"])
@pytest.mark.parametrize(("window", "step"), [(700, 97), ("all", 1), (3, 1), (20, 50)])
def test_windows_of_any_length_and_step(window, step, cov):
    d, options = panel(1, 1500 if cov == "classical" else 800), {"weights": "w", "cov": cov}
    many, length = (
        bh.fit_many("holey ~ x", d, window=window, step=step, **options),
        len(d) if window == "all" else window,
    )
    assert many.keys == tuple(range(1 if window == "all" else window, len(d) + 1, step))
    every = len(many) // 14 + 1
    assert_same(many, lambda row: bh.fit("holey ~ x", d[max(row - length, 0) : row], **options), every, 1e-10)


@pytest.mark.parametrize("options", [{}, {"weights": "w0"}, {"cov": "HC1"}])
@pytest.mark.parametrize("right", ["x + f", "0 + x + log(z)", "t + I(t^2) + I(t^3)"])
@pytest.mark.parametrize("left", ["y, holey, sharp, flat", "log(y), holey, c"])
def test_responses(left, right, options):
    d = panel(3)
    d.loc[d.f == "a", "holey"] = np.nan
    d.loc[:3, "x"] = np.nan
    many = bh.fit_many(f"cbind({left}) ~ {right}", d, **options)
    assert many.keys == tuple(left.split(", "))
    assert_same(many, lambda y: bh.fit(f"{y} ~ {right}", d, **options))


def test_responses_by_group_on_windows():
    d = panel(2, 20)
    many = bh.fit_many("cbind(y, holey) ~ .", d[["y", "holey", "g", "t", "x"]], by="g", window=15, time="t")
    rows = lambda g, t: d[(d.g == g) & d.t.between(t - 14, t)]  # noqa: E731
    assert_same(many, lambda key: bh.fit(f"{key[0]} ~ x", rows(*key[1:]), time="t"))


@pytest.mark.parametrize("formula", ["y ~ x + f", "sharp ~ x", "y ~ t + I(t^2)", "y ~ flat + x + twice", "twice ~ x"])
def test_common_troubles_need_no_single_fits(formula):
    d = panel(300, 8)
    for many in (bh.fit_many(formula, d, by="g"), bh.fit_many(formula, d, by="g", window=7, time="t")):
        assert np.mean(many._fits.results.route == SINGLE) < 0.02
