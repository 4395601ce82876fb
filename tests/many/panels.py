"""Made-up panels, and the comparison of many fits with single ones."""

import numpy as np
import pandas as pd

import betahat as bh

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
