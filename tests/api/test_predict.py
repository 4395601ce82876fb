import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh

HOUSES = bh.example("houses")


def test_intervals_cover_as_stated():
    rng = np.random.default_rng(0)
    x, hits = np.arange(8.0), np.zeros(2)
    for _ in range(1500):
        row = bh.fit("y ~ x", {"x": x, "y": x + rng.normal(size=8)}).predict({"x": 9}, level=0.8).rows()[0]
        hits += row["mean_lower"] < 9 < row["mean_upper"], row["lower"] < 9 + rng.normal() < row["upper"]
    assert hits / 1500 == pytest.approx(0.8, abs=0.035)


def test_extrapolation_by_range_and_by_leverage(tmp_path):
    rng = np.random.default_rng(1)
    a = np.linspace(0, 1, 100)
    data = {"a": a, "b": a + rng.normal(0, 0.05, 100), "y": rng.normal(size=100)}
    fit = bh.fit("y ~ a + b", data)
    fit.save(tmp_path / "model.json")
    for model in (fit, bh.load(tmp_path / "model.json")):
        assert not model.predict(data)["extrapolated"].any()
        flags = model.predict({"a": [0.5, 1.01, 0.9, None], "b": [0.5, 1.0, 0.1, 0.5]})["extrapolated"]
        assert flags.tolist() == [False, True, True, False]


@pytest.mark.parametrize(("function", "base"), [("log", np.e), ("log10", 10), ("log2", 2)])
def test_a_log_response_in_its_own_unit(function, base):
    natural, fit = (bh.fit(f"{name}(price) ~ age", HOUSES) for name in ("log", function))
    row = fit.predict({"age": 30}).rows()[0]
    assert [row["price_median"], row["price_lower"]] == pytest.approx([base ** row["prediction"], base ** row["lower"]])
    assert row["price_mean"] == pytest.approx(row["price_median"] * np.exp(natural.sigma**2 / 2))


def test_a_new_case_takes_its_own_weight():
    fit = bh.fit("price ~ age", HOUSES, weights="area")
    one, four = fit.predict({"age": [30], "area": [1]}).rows()[0], fit.predict({"age": 30, "area": 4}).rows()[0]
    average = fit.predict({"age": 30, "area": HOUSES["area"].mean()})
    assert fit.predict({"age": 30})["upper"] == pytest.approx(average["upper"])
    own = [
        (row["upper"] - row["prediction"]) ** 2 - (row["mean_upper"] - row["prediction"]) ** 2 for row in (one, four)
    ]
    assert own[0] == pytest.approx(4 * own[1])


def test_many_levels_agree_with_the_covariance_matrix():
    fit = bh.fit("price ~ neighborhood + age * C(condition > 4) + type", HOUSES)
    row = HOUSES.row(17, named=True)
    x = {"Intercept": 1, "age": row["age"], f"neighborhood[T.{row['neighborhood']}]": 1, f"type[T.{row['type']}]": 1}
    x |= {"C(condition > 4)[T.1]": 1, "age:C(condition > 4)[T.1]": row["age"]} if row["condition"] > 4 else {}
    vector = np.array([x.get(name, 0) for name in fit.coef])
    found = fit.predict(row).rows()[0]
    ratio = (found["mean_upper"] - found["prediction"]) / (found["upper"] - found["prediction"])
    variance = vector @ fit.covariance @ vector
    assert ratio**2 == pytest.approx(variance / (variance + fit.sigma**2))


def test_values_typed_as_text_and_names_in_another_case():
    fit = bh.fit("price ~ area + C(garage) + air", HOUSES.with_columns(air=pl.col("central_air") == "yes"))
    typed = fit.predict({"AREA": "1500", "garage": "2", "air": "true"})
    assert typed.rows() == fit.predict({"area": 1500, "garage": 2.0, "air": 1}).rows()


def test_no_rows_and_no_predictors():
    assert len(bh.fit("price ~ age + type", HOUSES).predict(HOUSES[:0])) == 0
    assert bh.fit("price ~ 1", HOUSES).predict(HOUSES[:3])["prediction"] == pytest.approx([HOUSES["price"].mean()] * 3)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"area": 1}, "needs 'type'"),
        ({"area": "big", "type": "duplex"}, "'area' held numbers.*'big'"),
        ({"area": [1, 0], "type": "duplex"}, "row 2, where area is 0"),
        ({"area": 1, "type": ["duplex", "duplx"]}, "'duplx' in row 2.*Did you mean 'duplex'"),
        (7, "cannot be used as data"),
    ],
)
def test_bad_cases(new, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit("price ~ log(area) + type", HOUSES).predict(new)


@pytest.mark.parametrize("level", ["1.0", "true", "2024Q1", "Jan 2024"])
def test_a_lone_level_in_a_file_is_the_fitted_one(level, tmp_path):
    fit = bh.fit("y ~ C(g)", {"y": [1, 3, 7, 9], "g": [level, level, "other", "other"]})
    (tmp_path / "new.csv").write_text(f"g\n{level}\n")
    assert fit.predict(tmp_path / "new.csv")["prediction"] == pytest.approx([2])


@pytest.mark.parametrize("typed", ["20240102", "today"])
def test_a_typed_date_is_not_guessed(typed):
    fit = bh.fit("y ~ day", {"y": [1, 3, 4], "day": ["2024-01-01", "2024-01-02", "2024-01-03"]})
    with pytest.raises(bh.DataError, match="Write a date as"):
        fit.predict({"day": typed})


def test_skipped_rows_of_new_data_are_noted(tmp_path):
    (tmp_path / "new.csv").write_text("x,k\n1,1\n,\n2,1\n")
    assert (
        "Empty rows were skipped."
        in bh.fit("y ~ x", {"y": [1, 3, 4], "x": [1, 2, 3]}).predict(tmp_path / "new.csv").notes
    )


@pytest.mark.parametrize("in_file", [False, True])
def test_a_lone_midnight_is_not_taken_for_a_day_after_a_fit_on_hours(in_file, tmp_path):
    hours = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=30, freq="h", tz="Asia/Tokyo"), "y": range(30)})

    def given(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        return tmp_path / "new.csv" if in_file else frame

    fit, midnight = bh.fit("y ~ t", hours), hours[24:25]
    assert fit.predict(given(midnight))["prediction"] == pytest.approx([24])
    assert fit.predict(given(midnight.assign(t=midnight["t"].dt.tz_convert("UTC"))))["prediction"] == pytest.approx(
        [24]
    )


@pytest.mark.parametrize(
    "formula",
    ["price ~ log(area) + type", "price ~ I(1 / log(area)) | type", "price ~ cut(area, c(1, 1000, 9000)) + type"],
)
def test_a_bad_row_need_not_stop_the_others(formula):
    fit = bh.fit(formula, HOUSES, weights="lot")
    area, kind = [900, 0, -1, np.inf, 900, None, 900, 1200], [*["duplex"] * 4, "tent", "tent", "duplex", "detached"]
    new = pd.DataFrame({"area": area, "type": kind, "lot": [*[5000] * 6, -1, 9000]}, index=list("abcdefgh"))
    with pytest.raises(bh.DataError, match='on_error="nan"'):
        fit.predict(new)
    table = fit.predict(new, on_error="nan")
    pd.testing.assert_frame_equal(table.to_pandas().dropna(), fit.predict(new.loc[["a", "h"]]).to_pandas())
    assert "for 1 row with a missing value" in table.notes[-2] and "for 5 rows with a level" in table.notes[-1]
    assert np.isnan(fit.predict(new[1:5], on_error="nan")["prediction"]).all()


def test_a_printed_prediction_shows_its_case():
    data = {"y": [1, 3, 4, 9, 7], "day": [f"2024-01-0{day}" for day in range(1, 6)], "lower": list("aabba")}
    table = bh.fit("y ~ day + lower", data).predict({"day": "2024-01-03", "lower": "b"})
    assert table.columns == ("prediction", "mean_lower", "mean_upper", "lower", "upper", "extrapolated")
    assert "\n2024-01-03  b  " in str(table) and "2024-01-03" in table._repr_html_()


def test_a_case_past_a_splines_boundary_says_so():
    fit = bh.fit("price ~ ns(log(area), df=3, Boundary.knots=c(6.5, 8))", HOUSES)
    table = fit.predict({"area": [500, 1500, 0, 3500]}, on_error="nan")
    assert table["extrapolated"].tolist() == [True, False, False, True]
    assert "2 rows past the boundary knots" in table.notes[-1]
    assert (fit.test(fit.terms[0]).df, fit.anova()["df"][0]) == (3, 3)
