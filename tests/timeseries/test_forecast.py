import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import toeplitz

import betahat as bh
from betahat.estimation import saved


@pytest.mark.parametrize(("phi", "n"), [([0.6], 25), ([1.0, -0.5], 30)])
def test_intervals_cover_on_short_series(simulate, phi, n):
    covered = []
    for seed in range(350):
        y = simulate(phi, n + 10, seed, mean=3)
        table = bh.ar("y", {"y": y[:n]}, order=len(phi)).forecast(10, level=0.9, draws=500, seed=seed)
        covered.append((table["lower"] < y[n:]) & (y[n:] < table["upper"]))
    assert np.mean(covered, axis=0)[[0, 9]] == pytest.approx(0.9, abs=0.04)


def test_one_step_is_the_fit_s_own_prediction(simulate):
    y = simulate([0.6], 12, mean=1e9)
    model = bh.ar("y", {"y": y}, order=1)
    found, exact = model.forecast(1, draws=400_000), model.fit.predict({"lag(y,1)": y[-1]})
    for name in ("prediction", "lower", "upper"):
        assert found[name] == pytest.approx(exact[name], abs=0.025 * model.sigma, rel=0)


def test_seeds(sunspots):
    model = bh.ar("sunspots", sunspots, order=2)
    first, again, other = (model.forecast(3, seed=seed)["upper"].tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert model.forecast(5, seed=1)["upper"][:3].tolist() == first


def test_missing_values_at_the_end_are_conditioned_on_the_others(simulate):
    y = simulate([1.2, -0.9, 0.4], 20_000)
    y[[-2, -4, -5, -7]] = np.nan
    model = bh.ar("y", {"y": y}, order=3)
    impulse = np.fft.irfft(1 / np.fft.rfft([1, *-model.phi], 4096))
    covariance = toeplitz([impulse[j:] @ impulse[: 4096 - j] for j in range(23)]) * model.sigma**2
    known = np.flatnonzero(~np.isnan(y[-20:]))
    gain = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, 20:]).T
    sd = np.sqrt((covariance[20:, 20:] - gain @ covariance[known, 20:]).diagonal())
    table = model.forecast(3, draws=100_000)
    assert table["prediction"] == pytest.approx(model.mean + gain @ (y[-20:][known] - model.mean))
    assert table["upper"] - table["lower"] == pytest.approx(2 * 1.96 * sd, rel=0.015)


@pytest.fixture
def shop(simulate):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=86), "temp": rng.normal(15, 5, 86)})
    data["deal"] = rng.choice(["none", "small", "large"], 86)
    data["y"] = np.exp(simulate([0.5], 86) / 10 + 0.02 * data.temp + 0.3 * (data.deal == "large"))
    return data


SHOP = "log(y) ~ trend + poly(temp, 2) + deal * lag(temp, 2) + offset(temp / 50) + sin(day)"


def test_other_predictors_follow_the_fit_s_predictions(shop, tmp_path):
    model, later = bh.ar(SHOP, shop[:80], order=2), shop[80:].drop(columns="y")
    stepped = shop.assign(trend=np.arange(1, 87))
    for row in range(80, 86):
        stepped.loc[row, "y"] = np.exp(model.fit.predict(stepped)["prediction"][row])
    blank = bh.ar(SHOP, shop.assign(y=shop.y[:80]), order=2)
    model.save(tmp_path / "model.json")
    blank.save(tmp_path / "blank.json")
    for table in (
        model.forecast(6, later),
        model.forecast(6, later.drop(columns="day")),
        model.forecast(6, shop[::-1].set_index("day")),
        blank.forecast(),
        model.forecast(future=later),
        bh.load(tmp_path / "model.json").forecast(6, later),
        bh.load(tmp_path / "blank.json").forecast(6),
    ):
        assert table["y_median"] == pytest.approx(stepped.y[80:].to_numpy(), rel=1e-10)
        assert table["y_upper"] == pytest.approx(np.exp(table["upper"]))
        assert (table["time"] == later.day.to_numpy()).all()


def test_what_the_future_lacks_is_named(shop):
    model, later = bh.ar(SHOP, shop[:80], order=2), shop[80:]
    for future, cause in [
        (None, "future values of 'temp' and 'deal', for 6 steps"),
        (later.drop(columns="deal"), "future values of 'deal'.*no column"),
        (later[:4], r"none for step 5 \(2021-03-26\)"),
        (later.drop(82), "none for step 3"),
        (shop[:6], "none for step 1"),
        (later.assign(deal="huge"), "'huge' at step 1"),
        (later.assign(temp="warm"), "held numbers"),
    ]:
        with pytest.raises(bh.DataError, match=cause):
            model.forecast(6, future)
    with pytest.raises(bh.DataError, match="'temp' 1 step before the last value"):
        bh.ar(SHOP, shop[:80].assign(temp=shop.temp.drop(78)), order=2).forecast(1, later)


def test_a_lagged_predictor_is_known_for_as_many_steps(shop):
    model = bh.ar("y ~ lag(temp, 2)", shop, order=0)
    intercept, slope = model.fit.coef.values()
    assert model.forecast(2)["prediction"] == pytest.approx(intercept + slope * shop.temp[-2:].to_numpy())


def test_an_aliased_predictor_forecasts_only_what_is_estimable(shop):
    model = bh.ar("y ~ temp + twice", shop.assign(twice=2 * shop.temp), order=1)
    expected = bh.ar("y ~ temp", shop, order=1).forecast(1, {"temp": 3})["prediction"]
    assert model.forecast(1, {"temp": 3, "twice": 6})["prediction"] == pytest.approx(expected)
    with pytest.raises(bh.ModelError, match="not estimable"):
        model.forecast(1, {"temp": 3, "twice": 7})


def test_explosive_forecasts_do_not_overflow():
    y = 1.5 ** np.arange(30) + np.random.default_rng(0).normal(size=30)
    model = bh.ar("y", {"y": y}, order=1)
    table = model.forecast(1000, draws=50)
    assert np.isfinite(table["upper"]).all()
    assert "explosive" in str(table)
    with pytest.raises(bh.ModelError, match=r"after 1,50\d steps.*explosive"):
        model.forecast(5000, draws=50)
    assert model.turning_points(3000, draws=50)["peak_by"][-1] == 0
    logged = bh.ar("log(y)", {"y": np.exp(y / 1000)}, order=1).forecast(20)
    assert np.isnan(logged["y_upper"][-1])


def test_a_few_explosive_draws_spoil_no_long_forecast(simulate):
    model = bh.ar("y", {"y": simulate([0.3], 9, seed=1)}, order=1)
    assert 0.9 < model.stationary_probability() < 0.995
    table = model.forecast(3000, level=0.5, draws=1000)
    assert table["lower"][-1] < model.mean < table["upper"][-1] < 10


def test_turning_points_of_independent_values(simulate):
    y = np.append(simulate([], 20_000), 0.5)
    model = bh.ar("y", {"y": y}, order=0)
    table = model.turning_points(40, window=1, draws=100_000)
    below = stats.norm(model.mean, model.sigma).cdf(0.5)
    assert table["peak"][0] == pytest.approx((1 - below**2) / 2, abs=0.005)
    assert table["trough"][0] == pytest.approx((1 - (1 - below) ** 2) / 2, abs=0.005)
    assert table["peak"][1] == pytest.approx(1 / 3, abs=0.005)
    assert table["peak_by"] == pytest.approx(np.cumsum(table["peak"]))
    assert table["peak_by"][-1] == 1


def test_turning_points_of_a_wave():
    wave = np.cos(2 * np.pi * (np.arange(200) - 203) / 16)  # its next peak is 4 steps after the last value
    table = bh.ar("y", {"y": wave + 1e-4 * np.random.default_rng(0).normal(size=200)}, order=4).turning_points(30)
    assert table["peak"].tolist() == [step == 4 for step in range(1, 31)]
    assert table["trough"].tolist() == [step == 12 for step in range(1, 31)]
    assert "higher than the 2 values before" in table.notes[0]


def test_a_loaded_model_answers_alike(gappy, tmp_path):
    model = bh.ar("sqrt(sunspots) ~ trend", gappy, time="year")
    model.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    assert loaded.table.rows() == model.table.rows()
    for question in ("forecast", "turning_points", "cycles"):
        found, expected = (getattr(own, question)(draws=200) for own in (loaded, model))
        assert all(found[name] == pytest.approx(expected[name]) for name in expected)
    assert "from 1700 to 2008" in str(loaded)
    with pytest.raises(bh.ModelError, match="loaded model"):
        loaded.residual_acf()


def test_a_damaged_field_is_reported(shop, tmp_path):
    path = tmp_path / "model.json"
    bh.ar("y ~ trend + deal + temp", shop, max_order=2).save(path)
    content = json.loads(path.read_text())["content"]
    changes = [{name: bad} for name in ("order", "time", "recent", "scores") for bad in (-1, [], {})]
    changes += [{"recent": content["recent"] | {name: bad}} for name in content["recent"] for bad in ("x", [])]
    for change in changes:
        saved.write(path, "ar", content | change)
        with pytest.raises(bh.DataError, match="damaged"):
            bh.load(path)


@pytest.mark.parametrize(
    "options", [{"steps": 0}, {"steps": 10**7}, {"steps": "3"}, {"draws": 0}, {"seed": "a"}, {"level": 2}]
)
def test_arguments_are_checked(sunspots, options):
    with pytest.raises(bh.BetahatError, match=next(iter(options))):
        bh.ar("sunspots", sunspots, order=2).forecast(**options)


def test_a_count_of_draws_may_be_written_as_a_float():
    model = bh.ar("sunspots", bh.example("sunspots"), order=2)
    assert str(model.turning_points(3, draws=1e3)) == str(model.turning_points(3, draws=1000))
    assert str(model.forecast(3, draws=1e3)) == str(model.forecast(3, draws=1000))
