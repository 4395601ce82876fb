import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import betahat as bh
from betahat.diagnostics.sample import sample_rows


def test_closed_forms_equal_refits():
    rng = np.random.default_rng(1)
    x, z, shift, e = rng.normal(size=(4, 14))
    data = {"x": x, "z": z, "shift": shift, "y": x + e, "w": rng.uniform(0.2, 3, 14)}
    data["x"][2], data["w"][5] = np.nan, 0
    formula = "y ~ x + z + I(x + z) + offset(shift)"
    fit = bh.fit(formula, data, "w")
    rows, press = fit.rows(dfbetas=True), 0
    assert rows["row"].tolist() == [1, 2, 4, 5, *range(7, 15)]
    assert np.isnan(rows["dfbetas_I(x + z)"]).all()
    for row in rows.rows():
        i = row["row"] - 1
        without = bh.fit(formula, {name: np.delete(values, i) for name, values in data.items()}, "w")
        error = data["y"][i] - without.predict({name: values[i] for name, values in data.items()})["prediction"][0]
        press += data["w"][i] * error**2
        assert row["studentized"] == pytest.approx(row["standardized"] * fit.sigma / without.sigma)
        change = (fit.coef["x"] - without.coef["x"]) / (fit.se["x"] * without.sigma / fit.sigma)
        assert row["dfbetas_x"] == pytest.approx(change)
    assert fit.press == pytest.approx(press)


def test_undefined_measures_are_nan_with_a_reason():
    alone = bh.fit("y ~ g", {"g": list("aaabbbc"), "y": [1, 2, 4, 3, 5, 9, 7.3]})
    last = alone.rows().rows()[-1]
    assert (last["leverage"], last["residual"]) == (1, 0)
    assert np.isnan([last["standardized"], last["studentized"], last["cooks_distance"]]).all()
    assert alone.press == pytest.approx(1.5**2 * (42 / 9 + 168 / 9))  # over the six rows that others can predict
    assert "row 7" in alone.rows().notes[0]
    exact = bh.fit("y ~ x", {"x": [0.1, 0.2, 0.3, 0.4], "y": [0.3, 0.6, 0.9, 1.2]}).rows()
    assert np.isnan(exact["studentized"]).all()
    assert "exact" in exact.notes[0]


def test_a_far_row_is_not_taken_for_one_of_leverage_one():
    x = np.array([1, 2, 3, 4, 5, 1e5])
    rows = bh.fit("y ~ x", {"x": x, "y": [2, 1, 4, 3, 6, 0]}).rows()
    assert 1 - rows["leverage"][-1] == pytest.approx(1 / (1.2 + (1e5 - 3) ** 2 / 10), rel=1e-5)


def test_the_sample_is_bounded_seeded_and_keeps_the_extremes():
    rng = np.random.default_rng(2)
    x, e = rng.normal(size=(2, 100_000))
    fit = bh.fit("y ~ x", {"x": x, "y": x + e, "note": np.arange(100_000).astype("U6")})
    rows, fit = fit.rows(), fit._model
    sample = sample_rows(fit, size=1000)
    assert 850 < sample.random.sum() < 1150
    assert len(sample) < 1400
    for values in (rows["studentized"], -rows["studentized"], rows["leverage"], rows["cooks_distance"]):
        assert np.isin(rows["row"][np.argsort(-values)[:50]], sample.measures.row).all()
    assert_allclose(sample.batch.columns["x"], x[sample.measures.row - 1])
    assert_array_equal(sample_rows(fit, size=1000).measures.row, sample.measures.row)
    other = sample_rows(fit, ["note"], size=1000, seed=1)
    assert np.isin(other.measures.row[other.random], sample.measures.row).mean() < 0.1
    notes = other.batch.columns["note"]
    assert [notes.labels[code] for code in notes.codes] == [str(row - 1) for row in other.measures.row]
