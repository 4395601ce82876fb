"""Agreement with R's step and leaps, from tests/reference/selection.R, and with the hard cases."""

import json
from pathlib import Path

import pytest

import betahat as bh

TESTS = Path(__file__).parent.parent
R = json.loads((TESTS / "reference/selection.json").read_text())
CASES = [case for case in json.loads((TESTS / "cases/cases.json").read_text()) if "select_by_aic" in case["expect"]]
CORRELATED = TESTS / "reference/selection.csv"


@pytest.mark.parametrize("search", R["searches"], ids=lambda s: f"{s['method']} {s['criterion']} {s['formula'][:24]}")
def test_each_step_is_that_of_step(search):
    options = {name: search[name] for name in ("method", "criterion", "keep", "weights") if name in search}
    path = bh.select(search["formula"], TESTS / "reference" / search["file"], **options).path
    assert path[search["criterion"]] == pytest.approx(search["values"], abs=1e-8)
    if "total" not in search["formula"] or search["method"] == "backward":  # rounding settles R's ties among aliases
        steps = [(row["action"], set(row["term"].split(":"))) for row in path.rows()[1:]]
        assert steps == [({"+": "add", "-": "drop"}[step[0]], set(step[2:].split(":"))) for step in search["steps"][1:]]


def test_the_best_of_each_size_is_that_of_leaps():
    sizes = bh.select("y ~ .", CORRELATED, each_size=True).sizes
    assert sizes["terms"].tolist() == ["(none)", *R["best"]["sizes"]["terms"]]
    assert sizes["r_squared"][1:] == pytest.approx(R["best"]["sizes"]["r_squared"], rel=1e-10)


@pytest.mark.parametrize("criterion", ["cp", "adj_r_squared", "bic"])
def test_the_runners_up_are_those_of_leaps(criterion):
    table = bh.select("y ~ .", CORRELATED, criterion=criterion).table
    assert table["terms"].tolist() == R["best"][criterion]["terms"]
    assert table[criterion] == pytest.approx(R["best"][criterion]["values"], abs=1e-9)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
@pytest.mark.parametrize("method", ["best", "backward"])
def test_hard_cases(case, method):
    chosen, expected = (
        bh.select(case["formula"], TESTS / "cases" / case["file"], method),
        case["expect"]["select_by_aic"],
    )
    assert (list(chosen.terms), chosen.fit.n) == (expected["terms"], expected["n"])
    assert [chosen.fit.aic, chosen.table["aic"][0]] == pytest.approx([expected["aic"]] * 2, rel=1e-9)
