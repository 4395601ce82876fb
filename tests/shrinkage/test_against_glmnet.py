import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import betahat as bh

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = json.loads((REFERENCE / "shrinkage.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_the_path_its_errors_and_the_choice(case):
    expected, data = CASES[case], pd.read_csv(REFERENCE / "selection.csv")[: 20 if "wide" in case else None]
    names, i = list(data.columns[1:]), data.index + 1
    data = (data + 0.5).assign(y=data.y, fold=i % 5, w=1 + i % 4, o=i / 50)
    formula = f"y ~ {'0 + ' * (case == 'no intercept')}{' + '.join(names)}{' + offset(o)' * (case == 'offset')}"
    options = {"folds": "fold", "weights": "w" if "weighted" in case else None, "keep": ["x2", "x5"] * (case == "kept")}
    fit = bh.shrink(formula, data, **options)

    path = fit.path.to_pandas()[:100]
    assert path.penalty.tolist() == pytest.approx(expected["penalties"], rel=1e-7)
    assert (path.rmse**2).tolist() == pytest.approx(expected["errors"], rel=1e-6)
    assert (2 * path.rmse * path.rmse_std_error).tolist() == pytest.approx(expected["std_errors"], rel=1e-5)
    assert fit.penalty == pytest.approx(expected["min"])
    assert bh.shrink(formula, data, rule="1se", **options).penalty == pytest.approx(expected["1se"])
    ours = np.transpose(list(fit.coef_path.values()))[np.subtract(expected["places"], 1)]
    theirs = np.array(expected["coefficients"])[:, -ours.shape[1] :]
    assert ours == pytest.approx(theirs, abs=1e-7)
    assert ((ours == 0) == (theirs == 0))[1:].all()

    given = bh.shrink(formula, data, penalty=expected["penalties"][24], **options | {"folds": None})
    assert list(given.coef.values()) == pytest.approx(theirs[2], abs=1e-7)
