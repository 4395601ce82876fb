"""Each of many fits is the single fit on its own rows."""

import numpy as np
import pytest
from many.panels import assert_same, close, panel

import betahat as bh
from betahat.many.results import SINGLE

FORMULAS = [
    "y ~ x + z",
    "y ~ 1",
    "y ~ 0 + x",
    "log(y) ~ x * log(z) + offset(w / 9)",
    "holey ~ x + f",
    "y ~ f * x",
    "y ~ f / t",
    "y ~ 0 + f * x",
    "y ~ f:x",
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
@pytest.mark.parametrize("right", ["x + f", "0 + x + log(z)", "x + offset(w)", "t + I(t^2) + I(t^3)"])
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


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize(
    "weights",
    [{"weights": "1/z^2"}, {"weights": "w", "weighting": "sampling"}, {"weights": "c", "weighting": "frequency"}],
)
def test_kinds_of_weights(weights, cov):
    d, options = panel(4), weights | {"cov": cov}
    assert_same(
        bh.fit_many("y ~ .", d[["y", "x", "g", "z", "w", "c"]], by="g", **options),
        lambda g: bh.fit("y ~ .", d[d.g == g][["y", "x", "z", "w", "c"]], **options),
        tolerance=1e-10,
    )
    assert_same(
        bh.fit_many("cbind(y, holey) ~ x", d, **options), lambda y: bh.fit(f"{y} ~ x", d, **options), tolerance=1e-10
    )


def test_weights_as_an_array():
    d = panel(4)
    many = bh.fit_many("y ~ x", d, by="g", weights=d.w.to_numpy())
    assert_same(many, lambda g: bh.fit("y ~ x", d[d.g == g], weights="w"))


def test_responses_that_fit_closely_need_no_single_fits():
    many = bh.fit_many("cbind(sharp, y) ~ x + t + I(t^2)", panel(), weights="w")
    assert not (many._fits.results.route == SINGLE).any()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ ns(x, df=3)",
        "y ~ bs(x, df=4) + fourier(t, 12, 1)",
        "y ~ cut(x, breaks=c(-9, -1, 0, 9)) + pmin(z, 1)",
        "y ~ quarter(day) + year(day)",
        "diff(y) ~ diff(x, 2) + lead(x)",
        "lead(log(y)) ~ ifelse(x > 0, x, 0)",
    ],
)
def test_formula_functions(formula, tmp_path):
    d = panel(4).assign(day=lambda d: np.datetime64("2000-01-01") + (d.t.to_numpy() - 1950) * np.timedelta64(20, "D"))
    many = bh.fit_many(formula, d, by="g", time="t")
    assert_same(many, lambda g: bh.fit(formula, d[d.g == g], time="t"))
    many.save(tmp_path / "many.json")
    expected = bh.fit(formula, d[d.g == 2], time="t").predict(d[d.g == 2])
    for found in (many.predict(d), bh.load(tmp_path / "many.json").predict(d)):
        for name in set(expected.columns) - {"extrapolated"}:
            close(found[name][d.g == 2], expected[name], 1e-9)


@pytest.mark.parametrize("formula", ["y ~ f + u", "y ~ u + f", "y ~ f + C(u) + x", "y ~ f * C(c > 3)", "y ~ flat * f"])
def test_aliased_levels_are_reported_as_in_a_single_fit(formula):
    d = panel(6, 14).assign(u=lambda d: d.f.map({"a": 1, "b": 1, "c": 2, "d": 5}))
    assert_same(bh.fit_many(formula, d, by="g"), lambda g: bh.fit(formula, d[d.g == g]))


def test_nested_slopes_in_groups_that_they_saturate():
    d = panel(25, 5).assign(x=lambda d: d.c % 3, f=lambda d: d.f.replace("d", "a"))
    assert_same(bh.fit_many("y ~ f / x", d, by="g"), lambda g: bh.fit("y ~ f / x", d[d.g == g]))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ z", {"by": "g"}),
        ("y ~ lag(z)", {"by": "g"}),
        ("y ~ scale(z)", {"by": "g"}),
        ("y ~ z", {"window": 50, "step": 1000}),
        ("cbind(y, z) ~ x", {}),
    ],
)
def test_one_code_for_missing_in_a_long_frame_is_refused(formula, options):
    d = panel(3, 8000)
    d.loc[12_346, "z"] = -999
    with pytest.raises(bh.DataError, match="'z' has -999"):
        bh.fit_many(formula, d, **options)
