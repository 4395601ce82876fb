import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.selection import additions, candidate_sums
from betahat.selection.candidates import interactions
from betahat.sources.base import Batch, Levels, Source

REFERENCE = Path(__file__).parent.parent / "reference"


@pytest.fixture(scope="module")
def mixed():
    data = pd.read_csv(REFERENCE / "mixed.csv")
    return data.assign(inner=data.b + data.k.astype(str).where(data.b == "east", data.a))


@pytest.fixture
def no_refits(monkeypatch):
    monkeypatch.setattr(additions, "refit", lambda *_: pytest.fail("The one pass did not suffice."))


def assert_as_refitted(table, formula, data, **options):
    assert len(table)
    for row in table.rows():
        big = bh.fit(f"{formula} + {row['terms']}", data, **options)
        small = bh.fit(
            formula, data.dropna(subset=[name.name for name in big._model.estimate.design.plan.inputs]), **options
        )
        assert (row["n"], row["df"]) == (big.n, small.df_resid - big.df_resid), row["terms"]
        assert row["aic_change"] == pytest.approx(big.aic - small.aic, abs=1e-6), row["terms"]
        assert row["r_squared"] == pytest.approx(1 - big.sse / small.sst, abs=1e-9), row["terms"]


@pytest.mark.parametrize("entry", json.loads((REFERENCE / "effects.json").read_text())["extensions"])
def test_agrees_with_r(entry, mixed, no_refits):
    table = bh.fit(entry["formula"], mixed, weights=entry["weights"]).extensions(unused=True)
    found = {row["terms"]: row for row in table.rows()}
    assert found.keys() == {row["terms"] for row in entry["rows"]}
    for row in entry["rows"]:
        assert_allclose(
            *([one[name] for name in row if name != "terms"] for one in (found[row["terms"]], row)), rtol=1e-8
        )
    assert (np.diff(table["aic_change"]) > -1e-8).all()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + x + z",
        "y ~ 0 + b + x",
        "y ~ x + z + total + a + offset(u)",
        "y ~ inner * x + z + g",
        "y ~ 1",
        "y ~ C(k) + lag(x, 1) + u",
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_each_row_is_a_model_that_can_be_typed(formula, weights, mixed):
    data = mixed.rename(columns={"m": "odd `name`"})
    if "lag" in formula:
        data = data.dropna()
    groups = ["u * flag", "g + g:`odd ``name```", "I(u^2) + I(u^3)", "poly(u, 3)"]
    table = bh.fit(formula, data, weights=weights).extensions(unused=True, groups=groups)
    assert_as_refitted(table, formula, data, weights=weights)


def test_far_origins_and_near_duplicates():
    random = np.random.default_rng(0)
    t, x = random.integers(0, 3600, 300) + 1.7e9, random.normal(size=300)
    data = pd.DataFrame({"y": random.normal(size=300), "t": t, "x": x, "near": x + 1e-5 * random.normal(size=300)})
    data = data.assign(later=t + random.integers(0, 9, 300), copy=3 * x, answer=data.y + 1e-6 * random.normal(size=300))
    table = bh.fit("y ~ t + x", data).extensions(unused=True, groups="I(t^2) + I(t^3)")
    assert set(table["terms"]) == {"t:x", "I(t^2)", "I(x^2)", "near", "later", "answer", "I(t^2) + I(t^3)"}
    assert_as_refitted(table, "y ~ t + x", data)


def test_a_bad_column_spoils_no_other(mixed):
    data = mixed[["y", "x", "z"]].assign(
        empty=np.nan, huge=mixed.u.where(mixed.index != 5, np.inf), same="a", name=[f"n{i}" for i in range(200)],
        typo=mixed.u.astype(str).where(mixed.index != 7, "oops"), few=mixed.u.where(mixed.index < 3),
    )  # fmt: skip
    table = bh.fit("y ~ x", data).extensions(unused=True)
    assert set(table["terms"]) == {"z", "I(x^2)"}
    assert all(
        f"Not scored: {name}" in str(table.notes) or f"and {name} (" in str(table.notes) for name in data.columns[3:]
    )


class InPieces(Source):
    """Batches that each have labels of their own, and a count of the passes that reach the end."""

    def __init__(self, source):
        self.source, self.names, self.passes = source, source.names, 0

    def kind(self, name):
        return self.source.kind(name)

    def batches(self, names):
        (whole,) = self.source.batches(names)
        for start in range(0, whole.size, 9):
            part = whole[start : start + 9]
            yield Batch(part.size, {name: self.relabelled(column) for name, column in part.columns.items()})
        self.passes += 1

    @staticmethod
    def relabelled(column):
        if not isinstance(column, Levels):
            return column
        codes, labels = pd.factorize(np.array([*column.labels, None], object)[column.codes])
        return Levels(codes, tuple(labels))


def test_one_pass_over_batches_gives_the_same(mixed, no_refits):
    fit = bh.fit("y ~ x + z + a + inner", mixed)
    expected, source = fit.extensions(unused=True, groups="g * u"), InPieces(fit._model.source)
    found = bh.Fit(replace(fit._model, source=source)).extensions(unused=True, groups="g * u")
    assert source.passes == 1
    with ThreadPoolExecutor(2) as executor:
        spread = bh.Fit(replace(fit._model, source=source, executor=executor)).extensions(unused=True, groups="g * u")
    for table in (found, spread):
        assert list(table["terms"]) == list(expected["terms"])
        assert_allclose(table["f"], expected["f"], rtol=1e-9)


def test_what_is_offered(mixed):
    fit = bh.fit("y ~ x + I(x^2) + z * one", mixed.assign(one=(mixed.u > 0) * 1))
    assert set(fit.extensions()["terms"]) == {"x:z", "x:one", "I(z^2)"}
    assert list(fit.extensions(groups={"mine": ["a", "b"]}, interactions=False, squares=False)["group"]) == ["mine"]
    assert [one.code for one in interactions(bh.fit("y ~ u + x + w + z", mixed)._model.estimate, most=2)] == ["x:z"]


def test_refusals(mixed, tmp_path):
    fit = bh.fit("y ~ x", mixed)
    for options, message in (
        ({"groups": "zz"}, "no column 'zz'"),
        ({"groups": 3}, "right-hand"),
        ({"groups": "0 + z"}, "intercept"),
        ({"unused": "z"}, "True or False"),
    ):
        with pytest.raises(bh.BetahatError, match=message):
            fit.extensions(**options)
    fit.save(tmp_path / "model.json")
    with pytest.raises(bh.BetahatError, match="rows"):
        bh.load(tmp_path / "model.json").extensions()
    assert "fits exactly" in str(bh.fit("total ~ x + z", mixed).extensions().notes)
    assert np.isnan(bh.fit("y ~ x", mixed, cov="HC1").extensions()["p_value"]).all()


def test_march_temperatures(reference_data):
    fit = bh.fit("tmax ~ latitude + longitude + elevation", reference_data / "worked/us_march_temperature.csv")
    table = fit.extensions()
    assert list(table["terms"][:2]) == ["latitude:longitude", "I(longitude^2)"]
    assert_allclose([fit.aic, *table["aic"][:2]], [2888.3, 2663.9, 2767.9], atol=0.05)


def test_an_identifier_is_named_and_never_crossed(mixed, monkeypatch):
    fit = bh.fit("y ~ x", mixed[["y", "x", "z"]].assign(id=[f"C{i}" for i in range(200)]))
    monkeypatch.setattr(candidate_sums._Rows, "_by_cell", lambda *_: pytest.fail("A factor was crossed."))
    table = fit.extensions(unused=True)
    assert set(table["terms"]) == {"z", "I(x^2)"}
    assert table.notes[-1] == "Not scored: id (it is an identifier)."
