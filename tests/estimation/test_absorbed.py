"""Absorbed factors against NumPy's least squares on the dummies."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.linalg import indicators


def panel(seed=0, workers=60, firms=12, moving=0.15):
    """Unbalanced, shuffled, with singletons, and with firms in two pieces."""
    rng = np.random.default_rng(seed)
    worker = np.repeat(np.arange(workers), rng.integers(1, 8, workers))
    n, half = len(worker), firms // 2
    firm = (worker + np.cumsum((rng.random(n) < moving) * rng.integers(0, half, n))) % half + half * (worker % 2)
    frame = pd.DataFrame({"worker": worker * 1000 + 7, "firm": firm, "year": rng.integers(2001, 2006, n)})
    frame = frame.assign(x=rng.normal(size=n) + np.sin(worker), z=rng.normal(size=n) + firm, w=rng.uniform(0.5, 3, n))
    frame = frame.assign(y=frame.x - frame.z / 2 + np.cos(worker) + firm % 3 + rng.normal(size=n))
    return frame.assign(name="f" + frame.firm.astype(str), school=worker % 7 / 10).sample(frac=1, random_state=seed)


class OnDummies:
    def __init__(self, frame, factors, weights=None, columns=("x", "z")):
        groups = [frame.groupby(factor.split(":")).ngroup() for factor in factors.split(" + ")]
        self.x = np.column_stack([frame[list(columns)], *map(pd.get_dummies, groups)]).astype(float)
        self.w = frame[weights].to_numpy() if weights else np.ones(len(frame))
        inverse = np.linalg.pinv(self.x * np.sqrt(self.w)[:, None], 1e-10)
        self.b = inverse @ (frame.y * np.sqrt(self.w))
        self.residuals = frame.y.to_numpy() - self.x @ self.b
        self.df = len(frame) - np.linalg.matrix_rank(self.x)
        self.sse = self.w @ self.residuals**2
        self.se = np.sqrt(np.square(inverse).sum(axis=1) * self.sse / self.df)
        self.leverage = np.square(self.x @ inverse).sum(axis=1) * self.w

    def check(self, fit):
        assert list(fit.coef) == ["x", "z"]
        assert_allclose([*fit.coef.values(), *fit.se.values()], [*self.b[:2], *self.se[:2]], rtol=1e-10)
        assert fit.df_resid == self.df
        assert_allclose(fit.residuals, self.residuals, atol=1e-9)


FACTORS = ["worker", "name", "worker + year", "name + worker", "worker + firm + year", "name:year + worker"]


@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_fit_is_that_on_dummies(factors, weights):
    frame = panel()
    fit, truth = bh.fit(f"y ~ x + z | {factors}", frame, weights=weights), OnDummies(frame, factors, weights)
    truth.check(fit)
    total = truth.w @ (frame.y - np.average(frame.y, weights=truth.w)) ** 2
    assert fit.r_squared == pytest.approx(1 - truth.sse / total)
    assert fit.within_r_squared == pytest.approx(1 - truth.sse / OnDummies(frame, factors, weights, ()).sse)
    assert fit.aic == pytest.approx(fit.n * np.log(truth.sse / fit.n) + 2 * (fit.n - truth.df))
    assert_allclose(fit.rows()["leverage"], truth.leverage, atol=1e-9)


@pytest.mark.parametrize("factors", FACTORS)
def test_predictions_and_effects_survive_saving(factors, tmp_path):
    frame = panel(1)
    fit, truth = bh.fit(f"y ~ x + z | {factors}", frame), OnDummies(frame, factors)
    fit.save(tmp_path / "m.json")
    for model in (fit, bh.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fit))):  # noqa: S301
        predicted = model.predict(frame)
        assert_allclose(predicted["prediction"], frame.y - truth.residuals, atol=1e-9)
        margin = (fit.coefficients()["upper"][0] - fit.coef["x"]) / fit.se["x"] * fit.sigma
        assert_allclose(predicted["upper"] - predicted["prediction"], margin * np.sqrt(1 + truth.leverage), rtol=1e-8)
        total = frame.x * fit.coef["x"] + frame.z * fit.coef["z"]
        for factor in factors.split(" + "):
            table, labels = model.absorbed(factor), frame[factor.split(":")].astype(str).agg(":".join, axis=1)
            total += labels.map(dict(zip(table["level"], table["effect"], strict=True)))
            assert dict(zip(table["level"], table["n"], strict=True)) == labels.value_counts().to_dict()
        assert_allclose(total, predicted["prediction"], atol=1e-9)


def test_each_piece_has_its_own_reference_and_no_prediction_crosses_pieces():
    frame = panel(moving=0.6)
    fit = bh.fit("y ~ x | worker + name", frame)
    table = fit.absorbed("name")
    assert table["level"][table["effect"] == 0].tolist() == ["f0", "f6"]
    assert table["piece"].tolist() == [1] * 6 + [2] * 6
    predicted = fit.predict({"x": [0, 0], "worker": [7, 7], "name": ["f5", "f6"]})["prediction"]
    assert np.isnan(predicted).tolist() == [False, True]
    with pytest.raises(bh.DataError, match="worker is '8'"):
        fit.predict({"x": 0, "worker": 8, "name": "f5"})


def test_a_dependence_among_three_factors_costs_no_degree_of_freedom():
    frame = panel().assign(cohort=lambda d: d.year - d.firm)
    fit = bh.fit("y ~ x + z | year + firm + cohort", frame)
    OnDummies(frame, "year + firm + cohort").check(fit)
    assert "do not settle" in fit.absorbed("cohort").notes[0]


@pytest.mark.parametrize("moving", [0.1, 1.0])
@pytest.mark.parametrize("limits", [{}, {"_MOST_ELIMINATIONS": 0}, {"_MOST_PRODUCTS": 0}])
def test_the_iterative_routes_agree(moving, limits, monkeypatch):
    frame = panel(2, workers=400, firms=160, moving=moving)
    for name, value in ({"_MOST_DIRECT": 0} | limits).items():
        monkeypatch.setattr(indicators, name, value)
    OnDummies(frame, "worker + firm", "w").check(bh.fit("y ~ x + z | worker + firm", frame, weights="w"))
    assert any("conservative" in note for note in bh.fit("y ~ x | worker + firm + year", frame).notes)


def test_a_solve_that_has_not_converged_is_an_error(monkeypatch):
    for name in ("_MOST_DIRECT", "_MOST_ELIMINATIONS", "_QUICK_STEPS", "_MOST_STEPS"):
        monkeypatch.setattr(indicators, name, 2)
    with pytest.raises(bh.ModelError, match="not converged"):
        bh.fit("y ~ x | worker + firm", panel(moving=0.5))


def test_what_the_factors_explain_costs_no_digits():
    frame = panel().assign(x=lambda d: (d.x * 64).round() / 64, y=lambda d: (d.y * 64).round() / 64)
    far = frame.assign(x=frame.x + frame.worker * 2**12 + frame.year * 2**20, y=frame.y - frame.worker * 2**14)
    fit, truth = bh.fit("y ~ x + z | worker + year", far), OnDummies(frame, "worker + year")
    assert_allclose([*fit.coef.values(), *fit.se.values()], [*truth.b[:2], *truth.se[:2]], rtol=1e-10)
    assert_allclose(fit.residuals, truth.residuals, atol=1e-5)


@pytest.mark.parametrize("term", ["school", "log(1 + school)", "I(school > 0.3)", "C(school)", "I(year - school)"])
def test_what_is_constant_within_levels_has_no_estimate(term):
    frame = panel()
    fit, truth = bh.fit(f"y ~ {term} + x + z | worker + year", frame), OnDummies(frame, "worker + year")
    assert set(fit.aliased) == set(fit.coef) - {"x", "z"} and fit.df_resid == truth.df
    assert_allclose([fit.coef["x"], fit.se["z"]], [truth.b[0], truth.se[1]], rtol=1e-10)


def test_every_container_gives_the_same_fit(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    frame = panel(3).reset_index(drop=True)
    frame.loc[[3, 50], "worker"], frame.loc[9, "name"], frame.loc[70, "x"] = np.nan, None, np.nan
    frame.to_csv(tmp_path / "d.csv", index=False)
    for part in range(4):
        frame[part * 70 : (part + 1) * 70 if part < 3 else None].to_parquet(tmp_path / f"{part}.parquet")
    truth = OnDummies(frame.dropna(), "worker + name:year", "w")
    for data in (frame, pl.from_pandas(frame), tmp_path / "d.csv", tmp_path / "*.parquet", dask.from_pandas(frame, 5)):
        fit = bh.fit("y ~ x + z | worker + name:year", data, weights="w")
        truth.check(fit)
        assert fit.dropped == {"missing x": 1, "missing worker": 2, "missing name": 1}
        assert_allclose(fit.predict(frame.dropna()[:5])["prediction"], fit.fitted[:5])


def test_updates_keep_the_absorbed_factors():
    fit = bh.fit("y ~ x | worker", panel())
    assert fit.update(". ~ . + z").formula == "y ~ x + z | worker"
    assert fit.update(". ~ . | . + year").formula == "y ~ x | worker + year"
    assert fit.update(". ~ . | 1").formula == "y ~ x"


def test_a_factor_too_large_for_a_term_is_shown_how_to_be_absorbed():
    with pytest.raises(bh.LimitError, match=r"y ~ x \| id$"):
        bh.fit("y ~ x + C(id)", {"y": np.arange(30_000.0), "x": np.arange(30_000) % 7, "id": np.arange(30_000) // 2})
