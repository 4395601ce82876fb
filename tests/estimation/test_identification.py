"""No coefficient depends on how a factor's levels are named."""

import json

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.effects.events import factor_of_periods
from betahat.estimation import saved


@pytest.fixture(scope="module")
def d():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"id": np.repeat(range(18), 6), "period": np.tile(range(1, 7), 18), "x": rng.normal(size=108)})
    d = d.assign(school=rng.integers(8, 18, 18)[d.id], treat=d.id % 2, region=d.id // 6, since=d.period - 2 - d.id % 3)
    d = d.assign(age=d.school + d.period, treated=d.treat > 0, firm=3 * d.region + rng.integers(0, 3, 108))
    return d.assign(y=d.x + rng.normal(size=18)[d.id] + 2 * d.treat * (d.period > 3) + rng.normal(0, 0.1, 108))


def estimated(fit, part=""):
    return {name: value for name, value in fit.coef.items() if part in name and not np.isnan(value)}


@pytest.mark.parametrize(
    "terms",
    [
        "school + x + C(id)",
        "C(id) + C(region) + x",
        "C(region) + C(id) + school",
        "age + x + C(id) + C(period)",
        "C(region) + C(region):C(id)",
        "C(id) + C(firm) + x",
        "C(id):treated",
        "0 + school + C(id)",
        "school * C(id)",
        "treat:C(period, baseline=3) + C(id) + C(period)",
        "treat * C(period) + C(id)",
        "C(since, baseline=-1) + C(id) + C(period)",
    ],
)
def test_the_order_of_the_levels_changes_nothing(d, terms):
    fit = bh.fit(f"y ~ {terms}", d)
    rng = np.random.default_rng(1)
    names = [name for name in ("id", "firm", "region") if f"C({name})" in terms]
    orders = {name: [0, *rng.permutation(np.unique(d[name])[1:])] for name in names}
    other = bh.fit(f"y ~ {terms}", d.assign(**{name: pd.Categorical(d[name], orders[name]) for name in names}))
    assert fit.aliased
    assert estimated(other) == pytest.approx(estimated(fit), abs=1e-9)
    kept = [name for name in fit.coef if name not in fit.aliased]
    x = np.column_stack([fit.design()[name] for name in kept])
    coef, (sse,), *_ = np.linalg.lstsq(x, d.y)
    errors = np.sqrt(np.linalg.inv(x.T @ x).diagonal() * sse / fit.df_resid)
    for name in estimated(fit):
        assert (fit.coef[name], fit.se[name]) == pytest.approx((coef[kept.index(name)], errors[kept.index(name)]))


@pytest.mark.parametrize("formula", ["y ~ school + C(region) + x + C(id)", "y ~ C(id) + x + school + C(region)"])
def test_what_is_constant_within_a_factor_is_named(d, formula):
    fit = bh.fit(formula, d)
    assert fit.aliased == ("school", "C(region)[T.1]", "C(region)[T.2]")
    assert estimated(fit) == pytest.approx(estimated(bh.fit("y ~ x + C(id)", d)))
    assert "school and C(region) are aliased" in fit.notes[0]
    assert "constant within the levels of C(id)" in fit.notes[0]


def test_nested_anova_keeps_the_outer_factor(d):
    table = bh.fit("y ~ C(region) + C(id)", d).anova(type=1)
    outer, inner = (((d.y.groupby(d[by]).transform("mean") - d.y.mean()) ** 2).sum() for by in ("region", "id"))
    assert list(table["df"][:2]) == [2, 15]
    np.testing.assert_allclose(table["sum_sq"][:2], [outer, inner - outer])


@pytest.mark.parametrize("effects", ["+ C(id) + C(period)", "| id + period", "+ C(treat) + C(period)"])
@pytest.mark.parametrize("treatment", ["treat", "treated"])
def test_an_event_study_keeps_its_baseline(d, treatment, effects):
    fit = bh.fit(f"y ~ {treatment}:C(period, baseline=5) {effects}", d)
    gaps = d.pivot_table("y", "period", "treat").diff(axis=1)[1]
    np.testing.assert_allclose(list(estimated(fit, "baseline").values()), (gaps - gaps[5]).drop(5), atol=1e-12)
    assert "the reference" in fit.notes[0]


def test_time_since_treatment_is_not_identified_if_all_are_treated(d):
    fit = bh.fit("y ~ x + C(since, baseline=-1) | id + period", d)
    assert list(estimated(fit)) == ["x"]
    assert np.isnan(fit.se["C(since, baseline=-1)[T.0]"])
    assert "cannot tell apart" in fit.notes[1]


@pytest.mark.parametrize(
    ("formula", "periods"),
    [
        ("y ~ treat:C(period, baseline=5) | id + period", "C(period, baseline=5)"),
        ("y ~ treat:C(period) + C(id) + C(period)", "C(period)"),
        ("y ~ C(since, baseline=-1) | id + period", "C(since, baseline=-1)"),
        ("y ~ treat * C(period)", None),
        ("y ~ C(id) + C(period)", None),
    ],
)
def test_event_studies_are_recognised(d, formula, periods):
    design = bh.fit(formula, d)._estimate.design
    assert getattr(factor_of_periods(design, design.formula.terms[-1]), "name", None) == periods


def test_a_saved_model_keeps_its_choice_and_format_1_its_answers(d, tmp_path):
    fit, path = bh.fit("y ~ school + C(id)", d), tmp_path / "model.json"
    fit.save(path)
    assert bh.load(path).aliased == ("school",)
    document = json.loads(path.read_text())
    del document["content"]["aliases_last"]
    path.write_text(json.dumps(document | {"version": 1, "checksum": saved._checksum(document["content"])}))
    assert bh.load(path).aliased == ("C(id)[T.17]",)
