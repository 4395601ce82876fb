"""Against R's BMS: tests/reference/averaging.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import betahat as bh

CASES = json.loads((Path(__file__).parents[1] / "reference/averaging.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_bms(case):
    data = pd.read_csv(Path(bh.__file__).parent / f"data/{case['data']}.csv")
    data = data[::20] if case["data"] == "houses" else data.dropna()
    result = bh.average(case["formula"], data, case["keep"], g=case["g"])
    table = result.table
    assert result.exact
    assert list(result.inclusion.values()) == pytest.approx(case["inclusion"], abs=1e-8)
    assert table["estimate"] == pytest.approx([case["intercept"], *case["mean"]], rel=1e-6)
    assert table["sd"][1:] == pytest.approx(case["sd"], rel=1e-6)
    probabilities = result.models["probability"]
    assert probabilities[:4] / probabilities[0] == pytest.approx(case["leading"][:4], rel=1e-6)
    if "prediction" in case:
        found = result.predict(data[:3])
        assert found["prediction"] == pytest.approx(case["prediction"], rel=1e-7)
        width = np.subtract(case["upper"], case["lower"]).mean()
        for limit in ("lower", "upper"):  # BMS takes them from a density on a grid
            assert found[limit] == pytest.approx(case[limit], abs=0.002 * width)
