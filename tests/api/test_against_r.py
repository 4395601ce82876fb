"""R's lm and predict, as recorded by tests/reference/lm.R."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.design import layout

FOLDER = Path(__file__).parents[1] / "reference"
ENTRIES = json.loads((FOLDER / "lm.json").read_text())
DATA, NEW = (pl.read_csv(FOLDER / name, null_values=["NA", ""]) for name in ("mixed.csv", "mixed.new.csv"))
STATISTICS = "n df_resid sigma sse sst r_squared adj_r_squared f f_p_value aic bic log_likelihood".split()  # noqa: SIM905
OTHER_CHOICE = {
    "y ~ a:b": ("a[hi]:b[east]",),
    "y ~ a + b + a:b:flag": ("a[T.lo]", "b[T.north]", "b[T.west]", "a[hi]:b[east]:flag[False]"),
    "y ~ k + C(k)": ("k",),
    "y ~ x + b:g": ("b[east]:g[p]", "b[west]:g[s]"),
}
"""R leaves out the last column of a dependence, so that its coefficients change with the names of the levels."""


def close(values):
    return pytest.approx(np.array(values, float), rel=2e-8, abs=1e-10, nan_ok=True)


@pytest.fixture(params=[0, 1000], ids=["counted", "written out"])
def either_way_with_factors(request, monkeypatch):
    monkeypatch.setattr(layout, "_MOST_WRITTEN_OUT", request.param)
    layout.layout_of.cache_clear()
    yield
    layout.layout_of.cache_clear()


@pytest.mark.parametrize("entry", ENTRIES, ids=[entry["formula"] for entry in ENTRIES])
def test_lm(entry, either_way_with_factors, tmp_path):
    data = DATA.select(entry["columns"]) if entry["columns"] else DATA
    fit = bh.fit(entry["formula"], data, weights=entry["weights"])
    assert [name.replace(" ", "") for name in fit.coef] == entry["names"]
    assert fit.fitted[:3] == close(entry["first_fitted"])
    assert fit.residuals[:3] == close(entry["first_residuals"])
    fit.save(tmp_path / "model.json")
    for model in (fit, bh.load(tmp_path / "model.json")):
        table = model.coefficients()
        if aliased := OTHER_CHOICE.get(entry["formula"]):
            x = np.column_stack([fit.design()[name] for name in fit.coef])
            assert model.aliased == aliased
            assert x @ np.nan_to_num(table["estimate"]) == close(x @ np.nan_to_num(np.array(entry["estimate"], float)))
        for column in () if aliased else table.columns[1:]:
            assert table[column] == close(entry[column]), column
        for name in STATISTICS:
            assert getattr(model, name) == close(entry[name]), name
        predicted = model.predict(
            NEW.with_columns(**{entry["weights"]: 1.0}) if entry["weights"] else NEW
        )  # as R assumes
        for column, values in entry["predict"].items():
            assert predicted[column] == close(values), column
