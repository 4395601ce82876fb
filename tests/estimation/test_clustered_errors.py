"""Clustered, CR2, Driscoll-Kraay and panel HAC errors, against R (tests/reference/clusters.R) and their definitions."""

import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import betahat as bh

REFERENCE = Path(__file__).parents[1] / "reference"
PANEL = pd.read_csv(REFERENCE / "clusters.csv")
KINDS = [
    {"cluster": "state"},
    {"cluster": ["id", "year"]},
    {"cluster": "state", "cov": "CR2"},
    {"time": "year", "cov": "DK(2)"},
]


def answers(package):
    table = pd.read_csv(REFERENCE / f"clusters-{package}.csv", keep_default_na=False, na_values=["NA", "NaN"])
    return [pytest.param(row, id=f"{row.factors}/{row.cluster}/{row.weights}") for row in table.itertuples()]


def spellings(factors):
    """With the factors absorbed, as terms, and some each way."""
    names = factors.split(" + ") if factors else []
    splits = {(tuple(names[:i]), tuple(names[i:])) for i in range(len(names) + 1)}
    for terms, absorbed in sorted(splits | {split[::-1] for split in splits}):
        dummies = "".join(" + " + re.sub(r"(\w+)", r"C(\1)", term) for term in terms)
        yield f"y ~ x + z{dummies}{' | ' * bool(absorbed)}{' + '.join(absorbed)}"


def errors(fit):
    return [fit.se["x"], fit.se["z"]]


@pytest.mark.parametrize("case", answers("fixest"))
def test_against_fixest(case):
    options = {"cov": case.cluster, "time": "year"} if "DK" in case.cluster else {"cluster": case.cluster.split(" + ")}
    first, *others = (bh.fit(f, PANEL, weights=case.weights or None, **options) for f in spellings(case.factors))
    for other in others:
        np.testing.assert_allclose(errors(other), errors(first), rtol=1e-9)
    if case.factors == "id + firm" and case.cluster != "state":
        # fixest counts the 20 firms as 19 effects, though they fall into 10 pieces with the ids.
        n = len(PANEL) - 7
        k = {"id": 22, "id + year": 22}.get(case.cluster, 22 + 35)
        scale = 1.0 if case.cluster == "state + job + year" else np.sqrt((n - k) / (n - k + 9))
    else:
        scale = 1.0
    if any("negative variance" in note for note in first.notes):
        assert not (np.array(errors(first)) < scale * np.array([case.se_x, case.se_z])).any()
    else:
        np.testing.assert_allclose(errors(first), [scale * case.se_x, scale * case.se_z], rtol=1e-7)
        assert scale != 1 or first.p_values["x"] == pytest.approx(case.p_x, rel=1e-6)


@pytest.mark.parametrize("case", answers("clubSandwich"))
def test_cr2_against_clubsandwich(case):
    for formula in spellings(case.factors):
        fit = bh.fit(formula, PANEL, weights=case.weights or None, cluster=case.cluster, cov="CR2")
        joint = fit.test("x", "z")
        found = [*errors(fit), *fit._estimate.coef_df[1:3], joint.f, joint.df_resid]
        np.testing.assert_allclose(found, [case.se_x, case.se_z, case.df_x, case.df_z, case.f, case.df], rtol=1e-7)


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("formula", ["y ~ x + z | id + year", "y ~ x + z + C(id) + C(year) + job"])
def test_every_route_gives_the_same_errors(formula, options, tmp_path):
    fit = bh.fit(formula, PANEL, **options)
    fit.save(tmp_path / "model.json")
    for place, start in enumerate(range(0, len(PANEL), 70)):
        PANEL.sample(frac=1, random_state=0)[start : start + 70].to_csv(tmp_path / f"part{place}.csv", index=False)
    with ThreadPoolExecutor(2) as executor:
        in_parts = bh.fit(formula, str(tmp_path / "part*.csv"), executor=executor, **options)
    loaded = bh.load(tmp_path / "model.json")
    assert loaded.notes == fit.notes
    for other in (loaded, in_parts, fit.update(), bh.fit(formula, PANEL[:-7], **options)):
        np.testing.assert_allclose(errors(other), errors(fit), rtol=1e-9)
        assert other.test("x", "z").p_value == pytest.approx(fit.test("x", "z").p_value, rel=1e-7)


@pytest.mark.parametrize("options", [*KINDS, {"cov": "HC1"}, {"cov": "HC3"}])
def test_frequencies_are_repeated_rows(options):
    d = PANEL.assign(f=np.ceil(PANEL.w))
    fit = bh.fit("y ~ x + z | id + year", d, weights="f", weighting="frequency", **options)
    repeated = bh.fit("y ~ x + z | id + year", d.loc[d.index.repeat(d.f)], **options)
    np.testing.assert_allclose(errors(fit), errors(repeated), rtol=1e-9)
    assert fit.p_values["x"] == pytest.approx(repeated.p_values["x"], rel=1e-8)
    huge = bh.fit("y ~ x + z", d, weights="f * 1e9", weighting="frequency", **options)
    assert huge.n == d.f.sum() * 1e9
    assert huge.se["x"] > 0


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC2", "HC3"])
def test_hc_errors_under_absorption_are_those_of_the_dummies(cov):
    absorbed, dummies = (bh.fit(f"y ~ x + z {f}", PANEL, "w", cov=cov) for f in ("| id + year", "+ C(id) + C(year)"))
    np.testing.assert_allclose(errors(absorbed), errors(dummies), rtol=1e-9)


def test_hc3_is_refused_without_leverage(monkeypatch):
    monkeypatch.setattr("betahat.linalg.indicators.MOST_INVERTED", 5)
    with pytest.raises(bh.BetahatError, match="HC3 needs each row's leverage"):
        bh.fit("y ~ x | id + year", PANEL, cov="HC3")


@pytest.mark.parametrize("cov", ["classical", "CR2"])
def test_the_clusters_own_dummies_have_no_errors(cov):
    fit = bh.fit("y ~ x + C(id) + job", PANEL, cluster="state", cov=cov)
    assert [name for name, se in fit.se.items() if se > 0] == [name for name in fit.se if name[0] in "xj"]
    assert any("the intercept and C(id) are undefined" in note for note in fit.notes)
    assert list(fit._estimate.own_dummies) == ["C(id)" in name for name in fit.se]


def test_without_an_intercept_a_crossed_factor_keeps_its_contrasts():
    fit, absorbed = (bh.fit(f, PANEL, cluster="id", cov="CR2") for f in ("y ~ 0 + job + x + C(id)", "y ~ job + x | id"))
    assert np.isnan(fit.se["job[b]"])
    assert fit.se["x"] == pytest.approx(absorbed.se["x"])
    assert fit.test("job[b] = job[a]").p_value == pytest.approx(absorbed.p_values["job[T.b]"])


def test_hac_errors_follow_the_units_and_their_gaps():
    d = PANEL.sample(frac=1, random_state=0)
    fit = bh.fit("y ~ x + z", d, unit="id", time="year", cov="HAC(3)")
    x, unit, year = np.column_stack([np.ones(len(d)), d.x, d.z]), d.id.to_numpy(), d.year.to_numpy()
    bartlett = np.maximum(1 - np.abs(year - year[:, None]) / 4, 0) * (unit == unit[:, None])
    half = np.linalg.pinv(x) * fit.residuals
    np.testing.assert_allclose(fit.covariance, half @ bartlett @ half.T, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "CR2"}, "clusters in one way"),
        ({"cov": "CR2", "cluster": ["id", "year"]}, "clusters in one way"),
        ({"cov": "DK"}, "Name the periods with time="),
        ({"cov": "DK", "time": "year", "cluster": "id"}, "cannot be combined"),
        ({"cov": "DK(11)", "time": "year"}, "less than the number of periods, 11"),
        ({"cov": "HAC", "time": "year"}, "is repeated"),
        ({"cov": "HAC", "time": "year", "unit": "state"}, "rows at one time"),
        ({"cluster": [1, 2]}, "must name a column"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit("y ~ x", PANEL, **options)


@pytest.mark.parametrize(("formula", "options"), [("y ~ lag(x) | id", {}), ("y ~ lag(x)", {"cluster": "id"})])
def test_a_lag_that_would_cross_units_is_refused(formula, options):
    with pytest.raises(bh.BetahatError, match='unit="id"'):
        bh.fit(formula, PANEL, **options)


def test_cr2_on_large_clusters_needs_little_memory():
    rng = np.random.default_rng(0)
    d = {"g": np.arange(120_000) % 4, "x": rng.normal(size=120_000), "y": rng.normal(size=120_000)}
    tracemalloc.start()
    fit = bh.fit("y ~ x", d, cluster="g", cov="CR2")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert fit._estimate.coef_df[1] == pytest.approx(3, abs=0.01)


def coverage(simulate, formula, **options):
    rng = np.random.default_rng(0)
    return np.mean([bh.fit(formula, simulate(rng), **options).p_values["x"] > 0.05 for _ in range(400)])


def test_cr2_covers_with_few_uneven_clusters():
    g = np.repeat(range(8), [60, 5, 5, 30, 10, 5, 5, 10])

    def simulate(rng):
        return {"g": g, "x": rng.normal(size=8)[g], "y": rng.normal(0, 0.5, 8)[g] + rng.normal(size=len(g))}

    assert coverage(simulate, "y ~ x", cluster="g") < 0.88
    assert 0.92 < coverage(simulate, "y ~ x", cluster="g", cov="CR2") < 0.985


def test_two_periods_cover_as_stated():
    def simulate(rng):
        return {"id": np.arange(120) // 2, "x": rng.normal(size=120), "y": rng.normal(size=120)}

    assert 0.92 < coverage(simulate, "y ~ x | id", cluster="id") < 0.975


@pytest.mark.parametrize("options", [{"cluster": ["id", "t"]}, {"time": "t", "cov": "DK"}])
def test_shocks_that_units_share_are_covered(options):
    unit, t = np.divmod(np.arange(40 * 50), 50)

    def simulate(rng):
        x, y = rng.normal(size=(2, 50))[:, t] + rng.normal(size=(2, len(t)))
        return {"id": unit, "t": t, "x": x, "y": y}

    assert 0.89 < coverage(simulate, "y ~ x | id", **options) < 0.98
