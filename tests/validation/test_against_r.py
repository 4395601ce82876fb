"""Cross-validation and scores against R's refits."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh

FOLDER = Path(__file__).parent.parent / "reference"
KNOWN = json.loads((FOLDER / "validation.json").read_text())
DATA = pd.read_csv(FOLDER / "mixed.csv").assign(fold=lambda d: (d.index + 1) % 5)


def check(found, known):
    figures = [found.rmse, found.r_squared, *found.table["rmse"]]
    assert_allclose(figures, [known["rmse"], known["r_squared"], *known["by_fold"]], rtol=1e-10)


@pytest.mark.parametrize("known", KNOWN["fits"], ids=lambda known: known["formula"])
def test_fits(known):
    check(bh.fit(known["formula"], DATA, weights="w" if known["weighted"] else None).cross_validate("fold"), known)


def test_a_search_is_repeated_as_step_would_be():
    found = bh.select(KNOWN["search"]["formula"], DATA, "backward").cross_validate("fold")
    check(found, KNOWN["search"])
    assert {term: share for term, share in found.chosen.items() if share} == KNOWN["search"]["chosen"]


def test_a_fold_for_each_row():
    assert bh.fit("y ~ x + a", DATA).cross_validate(198).rmse == pytest.approx(KNOWN["leave_one_out"], rel=1e-10)


def test_score_before_and_after_saving(tmp_path):
    fit, known = bh.fit("log(y) ~ x + a", DATA[:120]), KNOWN["score"]
    fit.save(tmp_path / "model.json")
    for model in (fit, bh.load(tmp_path / "model.json")):
        found = model.score(DATA[120:], level=0.8)
        figures = found.to_dict() | {"own_rmse": found.own_unit.rmse}
        assert {name: figures[name] for name in known} == pytest.approx(known, rel=1e-10)
