"""Splines and steps against R, and their knots from every kind of source."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from generating import generated
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import betahat as bh
from betahat.design.powers import leading_powers
from betahat.design.transforms import breaks, knots
from betahat.design.transforms.base import Quantiles
from betahat.estimation import quantiles

R = json.loads((Path(__file__).parents[1] / "reference/splines.json").read_text())
DATA = pl.DataFrame(R["data"], strict=False)


def cases(kind):
    return pytest.mark.parametrize("case", R[kind], ids=lambda case: case["term"])


def joints(fit, of=knots):
    design = fit._model.estimate.design
    return of(design.formula.variables[0].expression, design.state)


@cases("splines")
def test_a_spline_has_the_knots_coefficients_and_extrapolation_of_r(case, tmp_path):
    fit = bh.fit(f"y ~ {case['term']}", DATA)
    assert_allclose(joints(fit), case["knots"], rtol=1e-14)
    assert_allclose(list(fit.coef.values()), case["coef"], rtol=1e-8)
    fit.save(tmp_path / "model.json")
    for model in (fit, bh.load(tmp_path / "model.json")):
        assert_allclose(model.predict(R["new"])["prediction"], case["predicted"], rtol=1e-8)


@cases("steps")
def test_a_step_has_the_levels_and_coefficients_of_r(case):
    fit = bh.fit(f"y ~ {case['term']}", DATA)
    assert_allclose(list(fit.coef.values()), case["coef"], rtol=1e-9)
    ours = [re.sub(r"\[T\.(.*?)\](?=:|$)", r"\1", name) for name in fit.coef]
    assert ours[1:] == [name.replace(", Inf]", ",Inf]") for name in case["names"][1:]]


def test_stated_breaks_are_not_rounded_in_the_levels():
    fit = bh.fit("y ~ 0 + cut(m + 1950, c(0, 1995.5, Inf))", DATA)
    assert [name.partition("))")[2] for name in fit.coef] == ["[(0,1995.5]]", "[(1995.5,Inf]]"]
    days = {"d": np.datetime64("2024-01-01") + np.arange(80), "y": DATA["y"]}
    fit = bh.fit("y ~ cut(d, c(-Inf, '2024-02-01', Inf), right=FALSE)", days)
    assert list(fit.coef)[1].endswith("[T.[2024-02-01,Inf)]")
    assert_allclose(fit.coef["Intercept"], DATA["y"][:31].mean())


def test_rows_that_are_not_used_teach_nothing():
    data = {"x": np.r_[np.arange(21.0), 1e3, -50], "y": np.r_[np.cos(np.arange(21)), np.nan, 1], "w": [1] * 22 + [0]}
    assert joints(bh.fit("y ~ ns(x, 4)", data, weights="w")) == (0, 5, 10, 15, 20)
    steps = bh.fit("y ~ cut(x, 4)", data, weights="w")
    assert joints(steps, breaks) == (5, 10, 15)
    assert_allclose(steps.predict({"x": [99]})["prediction"], data["y"][16:21].mean())


def test_frequencies_count_in_the_knots():
    counted = bh.fit("y ~ ns(x, 4)", DATA, weights="k", weighting="frequency")
    assert_allclose(joints(counted), np.quantile(np.repeat(DATA["x"], DATA["k"]), np.linspace(0, 1, 5)), rtol=1e-14)


def test_knots_that_fall_on_the_boundary_move_inside():
    x = np.r_[np.zeros(6), 8, 16, 24, np.full(4, 32)]
    fit = bh.fit("y ~ ns(x, 4)", {"x": x, "y": np.cos(np.arange(13))})
    assert joints(fit) == (0, 1, 8, 29, 32)
    assert np.isfinite(list(fit.coef.values())).all()


def test_a_column_with_no_rows_under_it_is_aliased():
    fit = bh.fit("y ~ bs(x, knots=c(8, 100, 101), degree=2, Boundary.knots=c(0, 200))", DATA)
    assert np.isnan(list(fit.coef.values())).tolist() == [False] * 4 + [True] * 2


def test_knots_are_the_same_from_a_frame_a_stream_and_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(quantiles, "MOST_BINS", 64)
    frame = pl.DataFrame(np.random.default_rng(0).standard_cauchy((3000, 3)), ["x", "z", "y"]).sort("x")
    for part, rows in enumerate(frame.iter_slices(700)):
        rows.write_parquet(tmp_path / f"{part}.parquet")
    formula, files = "y ~ ns(x, 7) + cut(z, 3) + bs(asinh(z), 5)", str(tmp_path / "*.parquet")
    with ThreadPoolExecutor(2) as executor:
        fits = [bh.fit(formula, frame), bh.fit(formula, files), bh.fit(formula, files, executor=executor)]
    whole, *others = (fit._model.estimate.design.state for fit in fits)
    assert others == [whole, whole]
    assert_allclose(joints(fits[0]), np.quantile(frame["x"], np.linspace(0, 1, 8)), rtol=1e-11)


@generated
@given(
    st.lists(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, -0.0, 1.0]), max_size=60), min_size=1),
    st.booleans(),
)
def test_order_statistics_are_exact_in_few_bins(batches, sent):
    values = np.sort(np.concatenate(batches))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantiles, "MOST_BINS", 32)
        search = quantiles.QuantileSearch(Quantiles((0.0, 0.5, 1.0)), sent)
        while isinstance(search, quantiles.QuantileSearch):
            total = reduce(add, (search.tally(np.array(batch)) for batch in batches))
            assert len(total.keys) <= 32 or (len(batches) == 1 and not sent)
            search = search.narrowed(total)
    if not len(values):
        assert search == ()
        return
    below, above = values[(len(values) - 1) // 2], values[len(values) // 2]
    assert search == (values[0], below if below == above else below / 2 + above / 2, values[-1])


def test_a_spline_needs_its_argument_in_the_hierarchy():
    x, spline = (
        leading_powers(one.expression)
        for one in bh.fit("y ~ x + ns(x, 3)", DATA)._model.estimate.design.formula.variables
    )
    assert x.items() < spline.items()


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("bs(x, df=2)", "from 3"),
        ("ns(x, df=5, knots=c(6, 8))", "df=3"),
        ("ns(x, knots=100)", "inside the range"),
        ("ns(x, knots=my_knots)", "in numbers"),
        ("ns(x, knots=1, Boundary.knots=c(2, 3))", "between them"),
        ("ns(x, 3, Boundary.knots=c(200, 300))", "No row"),
        ("ns(0*x, 3)", "constant"),
        ("ns(pmax(x, 13), 3)", "every knot"),
        ("log(ns(x, 3))", "term of its own"),
        ("cut(x)", "breaks"),
        ("cut(x, c(1, 1, 2))", "differ"),
        ("cut(k, c(1, 2, 10))", "no level in row 1, where k is 1. .*include.lowest"),
        ("cut(0*x, 3)", "no range"),
    ],
)
def test_refusals(term, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit(f"y ~ {term}", DATA)
