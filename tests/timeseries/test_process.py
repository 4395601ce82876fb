"""The difference equation: its mean, roots, cycles and spectrum."""

import numpy as np
import pytest
from scipy import integrate, stats

import betahat as bh
from betahat.estimation.autoregressive.process import characteristic_roots
from betahat.timeseries import roots, spectrum
from betahat.timeseries.long_run import process_mean


def with_cycles(*cycles):
    pairs = [modulus * np.exp(sign * 2j * np.pi / period) for period, modulus in cycles for sign in (1, -1)]
    return -np.poly(pairs).real[1:]


def test_planted_cycles_are_recovered(simulate):
    model = bh.ar("y", {"y": simulate(with_cycles((4.5, 0.85), (20, 0.97)), 5000)}, criterion="bic")
    cycles = model.cycles()
    assert cycles["period"] == pytest.approx([20, 4.5], rel=0.02)
    assert cycles["modulus"] == pytest.approx([0.97, 0.85], abs=0.02)
    assert cycles["modulus"] ** cycles["half_life"] == pytest.approx(0.5)
    assert cycles["frequency_lower"] == pytest.approx(1 / cycles["period_upper"])
    assert cycles["probability"].tolist() == [1, 1]


def test_intervals_cover(simulate):
    phi, covered = with_cycles((10, 0.9)), []
    share = np.diff(spectrum.cumulative_share(np.roots([1, *-phi]), np.array([0.08, 0.12])))[0]
    for seed in range(120):
        model = bh.ar("y", {"y": simulate(phi, 200, seed, mean=50)}, order=2)
        cycle, mean = model.cycles(0.8, 120, seed).rows()[0], process_mean(model.process, 0.8)
        band = model.variance_share(0.08, 0.12, 0.8, 60, seed).rows()[0]
        covered.append(
            [
                cycle["period_lower"] < 10 < cycle["period_upper"],
                cycle["modulus_lower"] < 0.9 < cycle["modulus_upper"],
                mean[1] < 50 < mean[2],
                band["lower"] < share < band["upper"],
            ]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.8, abs=0.1)


def test_the_sunspots_main_cycle(sunspots):
    model = bh.ar("sunspots", sunspots, time="year")
    assert 10.3 < model.cycles()["period"][0] < 11.3
    assert 10.3 < model.peaks()["period"][0] < 11.3


def test_stationarity_equals_that_of_the_roots():
    phi = np.random.default_rng(0).normal(0, 0.35, (2000, 5))
    expected = [np.abs(np.roots([1, *-own])).max() < 1 for own in phi]
    assert roots.are_stationary(phi).tolist() == expected
    assert 0.3 < np.mean(expected) < 0.7


def test_the_probability_of_stationarity_of_one_lag_is_a_t_area(simulate):
    model = bh.ar("y", {"y": simulate([0.99], 25, seed=3)}, order=1)
    posterior = stats.t(model.fit.df_resid, model.phi[0], model.fit.se["lag(y,1)"])
    expected = posterior.cdf(1) - posterior.cdf(-1)
    assert expected < 0.99
    assert model.stationary_probability(100_000) == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize(
    "phi",
    [
        [],
        [0.0],
        [0.7],
        [-0.9],
        [1, -0.25],
        [0, 0, 0, 0.8],
        [0.5, 0.2, 0],
        with_cycles((7, 0.999), (3, 0.6), (7.5, 0.9)),
    ],
)
def test_shares_and_peaks_equal_brute_force(phi):
    phi, grid = np.array(phi, float), np.linspace(0, 0.5, 200_001)
    density = np.abs(np.fft.rfft([1, *-phi], 400_000)) ** -2.0
    assert spectrum.density(phi[None], np.ones(1), grid[::1000])[0] == pytest.approx(density[::1000])
    area = integrate.cumulative_trapezoid(density, grid, initial=0)
    found = spectrum.cumulative_share(characteristic_roots(phi[None])[0], grid[::1000])
    assert found == pytest.approx(area[::1000] / area[-1], abs=1e-6)
    padded = np.pad(density, 1)
    peaks = grid[(density > padded[:-2]) & (density > padded[2:])]
    assert spectrum.peaks_and_troughs(phi)[0] == pytest.approx(peaks, abs=5e-6)


def test_a_high_order_keeps_its_shares(simulate):
    model = bh.ar("y", {"y": simulate([0.5], 3000)}, order=150)
    table = model.spectrum(np.linspace(0, 0.5, 5001), draws=5)
    area = integrate.cumulative_trapezoid(table["density"], initial=0)
    assert table["cumulative_share"] == pytest.approx(area / area[-1], abs=1e-4)
    assert model.peaks()["share"].sum() == pytest.approx(1)


def test_a_seasonal_lag_is_part_of_the_equation(simulate):
    model = bh.ar("y ~ lag(y, 12)", {"y": simulate([0.3, *[0] * 10, 0.5], 3000, mean=7)}, order=1)
    assert model.phi == pytest.approx([0.3, *[0] * 10, 0.5], abs=0.05)
    assert model.mean == pytest.approx(7, abs=0.3)
    assert np.abs(model.cycles(draws=10)["period"] - 12).min() < 0.5


def test_the_mean_is_undefined_where_there_is_none(simulate):
    data = {"y": simulate([0.5], 60, mean=4)}
    trending = bh.ar("y ~ trend", data, order=1)
    assert np.isnan(trending.mean)
    assert "moves with the other predictors" in str(trending)
    assert bh.ar("y ~ 0", {"y": data["y"] - 4}, order=1).mean == 0
    assert bh.ar("y", data, order=0).mean == pytest.approx(data["y"].mean())


def test_an_explosive_fit_says_so(simulate):
    model = bh.ar("y", {"y": simulate([1.02], 50)}, order=1)
    assert not model.stationary
    assert np.isnan(model.mean)
    assert "explosive" in str(model)
    assert model.stationary_probability() == 0
    for question in (model.spectrum, model.peaks, lambda: model.variance_share(0, 0.1)):
        with pytest.raises(bh.ModelError, match="explosive"):
            question()


@pytest.mark.parametrize(
    "ends", [(9, 13), (-0.1, 0.2), ("a", 0.2), (np.nan, 0.1), ([0.1], [0.2, 0.3]), ([0.1, 0.2], [0.2, 0.3])]
)
def test_frequencies_are_checked(sunspots, ends):
    with pytest.raises(bh.BetahatError, match=r"cycles a step|finite number"):
        bh.ar("sunspots", sunspots, order=2).variance_share(*ends)
