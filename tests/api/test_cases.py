"""The small inputs under tests/cases, on which other tools go wrong."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import betahat as bh

FOLDER = Path(__file__).parents[1] / "cases"
CASES = {case["id"]: case for case in json.loads((FOLDER / "cases.json").read_text())}


def fitted(case):
    path = FOLDER / case["file"]
    data = pd.read_csv(path, dtype=case["dtypes"]) if "dtypes" in case else path
    return bh.fit(case["formula"], data, weights=case.get("weights"), time=case.get("time"))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "error_mentions" in case["expect"]])
def test_refused(name, capsys):
    case = CASES[name]
    with pytest.raises(bh.BetahatError) as caught:
        fitted(case).predict(FOLDER / case.get("new", case["file"]))
    assert all(word in str(caught.value) for word in case["expect"]["error_mentions"])
    assert not capsys.readouterr().out


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "coefficients" in case["expect"]])
def test_answered(name):
    case = CASES[name]
    expect, fit = case["expect"], fitted(case)

    def close(value):
        return pytest.approx(value, rel=expect["rtol"], abs=expect.get("atol", 0), nan_ok=True)

    assert list(fit.aliased) == expect.get("aliased", [])
    assert list(fit.coef) == [*expect["coefficients"], *fit.aliased]
    for key, found in (("coefficients", fit.coef), ("std_errors", fit.se), ("p_values", fit.p_values)):
        assert {term: found[term] for term in expect.get(key, {})} == close(expect.get(key, {}))
    for key in {"sigma", "n", "df_resid", "r_squared"} & set(expect):
        assert getattr(fit, key) == close(expect[key])
    for word in expect.get("note_mentions", []):
        assert word in " ".join(fit.notes)
    if "predictions" in expect:
        assert fit.predict(FOLDER / case["new"])["prediction"] == close(np.array(expect["predictions"], float))
    assert expect.get("r_squared_must_be_labelled", "R²") in str(fit)


def test_what_is_undefined_is_not_rounding_noise():
    constant, perfect = fitted(CASES["constant-response"]), fitted(CASES["perfect-fit"])
    assert all(map(math.isnan, [constant.r_squared, constant.f, constant.p_values["x"], perfect.p_values["z"]]))
    assert (perfect.coef["z"], perfect.sigma, perfect.p_values["x"]) == (0, 0, 0)
    assert not perfect.residuals.any()


def test_an_aliased_column_is_named_with_what_it_duplicates():
    assert (
        "total is aliased, and has no coefficient: it is a combination of parts and labour."
        in fitted(CASES["sum-of-parts"]).notes
    )


def test_a_saved_model_predicts_in_a_fresh_process(tmp_path):
    case = CASES["save-load"]
    fitted(case).save(tmp_path / "model.json")
    script = "import sys, betahat; print(betahat.load(sys.argv[1]).predict(sys.argv[2])['prediction'].tolist())"
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.json", FOLDER / case["new"]])
    assert json.loads(output) == pytest.approx(case["expect"]["predictions"], rel=1e-9)
