"""Lags and leads within units, against a dictionary from unit and time to value."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.design.lagged import Lagged
from betahat.design.timeline import timeline_of
from betahat.formula.syntax import Name
from betahat.sources.base import collect
from betahat.sources.opening import open_source


def shifted(data, lag, time="t"):
    name = Name("y", lag)
    return collect(Lagged(open_source(data), [name], time, unit="id"), [name.key]).columns[name.key]


def panel(kept, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"id": np.repeat(np.arange(30), 12), "t": np.tile(np.arange(12), 30), "y": rng.normal(size=360)})
    return d[rng.random(360) < kept]


@pytest.mark.parametrize("kept", [1, 0.8, 0.2])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("ids", [lambda i: i, lambda i: i * 10**15 + 1, lambda i: "firm " + i.astype(str)])
def test_lags_and_leads_stay_within_units(kept, shuffled, ids):
    d = panel(kept).assign(id=lambda d: ids(d.id))
    d = d.sample(frac=1, random_state=0) if shuffled else d
    at = dict(zip(zip(d.id, d.t, strict=True), d.y, strict=True))
    for lag in (1, 3, -1, -2, 50):
        expected = [at.get((unit, t - lag), np.nan) for unit, t in zip(d.id, d.t, strict=True)]
        np.testing.assert_array_equal(shifted(d, lag), expected)
        np.testing.assert_array_equal(shifted(d, lag, None), d.groupby("id").y.shift(lag))


def test_a_row_without_its_unit_or_time_is_no_ones_lag():
    d = {"id": ["a", None, "a", "a", None], "t": [1, 2, np.nan, 2, 3], "y": [1.0, 2, 3, 4, 5]}
    np.testing.assert_array_equal(shifted(d, 1), [np.nan, np.nan, np.nan, 1, np.nan])
    line = timeline_of(open_source(d), "t", "id")
    assert (line.rows.tolist(), line.units.tolist(), line.ticks.tolist()) == ([0, 3], [0, 0], [0, 1])


def test_a_repeated_time_names_its_unit():
    d = {"id": ["a", "b", "a", "b"], "t": [2001, 2001, 2002, 2001], "y": [1.0, 2, 3, 4]}
    with pytest.raises(bh.DataError, match="2001 is repeated in column 't' for id 'b', in rows 2 and 4"):
        shifted(d, 1)


@pytest.mark.parametrize(
    "apart", [lambda i, t: pd.DateOffset(months=i % 12, years=t), lambda i, t: pd.DateOffset(days=i + 7 * t)]
)
def test_units_that_start_on_dates_of_their_own(apart):
    d = panel(0.9)
    dated = d.assign(t=[pd.Timestamp("2001-01-31") + apart(i, t) for i, t in zip(d.id, d.t, strict=True)])
    np.testing.assert_array_equal(shifted(dated, 1), shifted(d, 1))


def test_a_day_that_only_one_unit_lacks_is_a_gap_and_no_holiday():
    days = pd.bdate_range("2024-01-01", periods=30).delete(10)
    d = pd.DataFrame({"id": np.repeat([1, 2], 29), "t": np.tile(days, 2), "y": np.arange(58.0)}).drop(index=20)
    assert d.y[np.isnan(shifted(d, 1))].tolist() == [0, 21, 29]


def test_irregular_times_can_be_ranked():
    d = open_source({"id": [1, 1, 1, 2, 2], "t": [0.0, 1.7, 2.1, 1.7, 9.3]})
    with pytest.raises(bh.DataError, match="irregular"):
        timeline_of(d, "t", "id")
    assert timeline_of(d, "t", "id", irregular=True).ticks.tolist() == [0, 1, 2, 1, 3]
