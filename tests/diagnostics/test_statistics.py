"""The statistics that R's reference does not cover, against statsmodels, SciPy and brute force."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from betahat.diagnostics import masking, statistics


def test_dickey_fuller():
    tools = pytest.importorskip("statsmodels.tsa.stattools")
    series = np.random.default_rng(0).normal(size=200).cumsum()
    assert statistics.dickey_fuller(series, 0) == pytest.approx(tools.adfuller(series, 0, autolag=None)[0])
    smooth = np.convolve(series, [1, 0.8, 0.3], "valid")
    lags = tools.adfuller(smooth, 6, autolag="BIC")[2]
    assert lags
    assert statistics.dickey_fuller(smooth, 6) == pytest.approx(
        tools.adfuller(smooth[6 - lags :], lags, autolag=None)[0]
    )


@pytest.mark.parametrize("n", [30, 100, 1000])
@pytest.mark.parametrize("trending", range(6))
def test_engle_granger_limits_are_mackinnons(n, trending):
    tables = pytest.importorskip("statsmodels.tsa.adfvalues")
    assert statistics.engle_granger_limit(n, trending) == pytest.approx(
        tables.mackinnoncrit(trending + 1, "c", n)[1], abs=0.05
    )


def test_intraclass_correlation():
    rng = np.random.default_rng(0)
    groups = np.arange(6000) % 1000
    values = rng.normal(size=6000) + rng.normal(size=1000)[groups]
    correlation, test = statistics.intraclass_correlation(values, groups)
    assert correlation == pytest.approx(0.5, abs=0.04)
    assert test.statistic == pytest.approx(stats.f_oneway(*values.reshape(6, 1000).T).statistic)


def test_least_trimmed_squares_finds_the_best_half():
    x, y = np.random.default_rng(0).normal(size=(2, 13))
    y[:4] += 8
    q = np.linalg.qr(np.column_stack([np.ones(13), x]))[0]
    best = min(np.linalg.lstsq(q[rows, :], y[rows,])[1][0] for rows in combinations(range(13), 8))
    residuals = masking.least_trimmed_squares(q, y - q @ (q.T @ y), np.random.default_rng(0))
    assert np.sort(residuals**2)[:8].sum() == pytest.approx(best)
