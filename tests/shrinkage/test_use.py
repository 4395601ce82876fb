"""Awkward columns, refusals, predictions, saving, pictures and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main

FORMULA = "log(body_mass_g) ~ species + flipper_length_mm + bill_depth_mm"
rng = np.random.default_rng(3)
DATA = pd.DataFrame(rng.normal(size=(80, 3)), columns=["x", "z", "u"]).assign(g=list("abcd") * 20, one=1.0)
DATA["y"] = 5 + DATA.x + DATA.z / 2 + rng.normal(size=80)


@pytest.fixture(scope="module")
def penguins():
    return bh.example("penguins").to_pandas()


@pytest.fixture(scope="module")
def lasso(penguins):
    return bh.shrink(FORMULA, penguins, folds=4)


@pytest.mark.parametrize("method", ["lasso", "ridge"])
@pytest.mark.parametrize("rows", [80, 6])
def test_a_constant_column_changes_nothing(method, rows):
    data = DATA.assign(nearly=[0.1 + 0.2, 0.3] * 40)[:rows]
    fit, plain = (bh.shrink(f"y ~ x + z{more}", data, method, 0.1) for more in (" + one + nearly", ""))
    assert fit.coef == pytest.approx(plain.coef | {"one": 0, "nearly": 0})
    assert "Constant in the rows used, and so given the coefficient 0: one and nearly." in fit.notes


def test_a_column_of_ones_is_an_intercept():
    fit, plain = (bh.shrink(formula, DATA) for formula in ("y ~ 0 + one + x + z", "y ~ x + z"))
    assert list(fit.coef.values()) == pytest.approx(list(plain.coef.values()))


def test_of_duplicates_the_lasso_takes_the_first_and_ridge_shares():
    data = DATA.assign(inches=DATA.x / 2.54 + 7)
    fit, plain = bh.shrink("y ~ x + inches + z", data), bh.shrink("y ~ x + z", data)
    assert fit.coef == pytest.approx(plain.coef | {"inches": 0})
    assert any("duplicated by terms that are in: inches." in note for note in fit.notes)
    ridge = bh.shrink("y ~ x + inches + z", data, "ridge")
    assert ridge.coef["inches"] == pytest.approx(2.54 * ridge.coef["x"])


def test_an_empty_cell_is_not_predicted():
    data = DATA.assign(h=np.where((DATA.u > 0) | (DATA.g == "a"), "p", "q"))
    for formula in ("y ~ g * h", "y ~ C(g, baseline='c') * h"):
        fit = bh.shrink(formula, data, "ridge", 0.5)
        assert np.isnan(fit.predict({"g": ["a", "a", "c"], "h": ["p", "q", "q"]})["prediction"]).tolist() == [0, 1, 0]
        assert any("not independent" in note for note in fit.notes)


def test_a_choice_at_the_end_of_the_path_is_told():
    noise = bh.shrink("u ~ x + z", DATA, rule="1se")
    assert noise.terms == () and "largest on the path" in noise.notes[0]
    exact = bh.shrink("I(x + 2 * z) ~ x + z + u", DATA)
    assert exact.coef["z"] == pytest.approx(2, abs=1e-6) and "smallest on the path" in exact.notes[0]


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x | g", {}, "absorbs no factors"),
        ("y ~ 1", {}, "no term to penalise"),
        ("y ~ x", {"keep": "x"}, "no term to penalise"),
        ("y ~ x", {"keep": "xx"}, "xx"),
        ("one ~ x", {}, "response is constant"),
        ("I(2 * x) ~ x + z", {"keep": "x"}, "fitted exactly"),
        ("y ~ one", {}, "Every term is constant"),
        ("y ~ x + I(2 * x)", {"penalty": 0}, "no single answer"),
        ("y ~ x", {"penalty": -1}, "0 or more"),
        ("y ~ x", {"penalty": np.nan}, "finite"),
        ("y ~ x", {"penalty": "1se"}, 'rule="1se"'),
        ("y ~ x", {"penalty": 1, "rule": "1se"}, "does not go with"),
        ("y ~ x", {"folds": None}, "no penalty can be chosen"),
        ("y ~ x", {"method": "elastic"}, "'lasso' or 'ridge'"),
        ("y ~ log(x)", {}, "row 2"),
        ("y ~ x", {"weights": "z"}, "cannot be negative"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(bh.BetahatError, match=cause):
        bh.shrink(formula, DATA, **options)


def test_predictions_are_read_as_a_fits_are(lasso, penguins):
    new = penguins[:6].assign(bill_depth_mm=[18, 99, 18, 18, 18, 18], species=["Adelie"] * 5 + ["Emperor"])
    with pytest.raises(bh.DataError, match=r"'Emperor'.*row 6.*on_error"):
        lasso.predict(new)
    ours, plain = (fit.predict(new, on_error="nan") for fit in (lasso, bh.fit(FORMULA, penguins)))
    assert ours.columns == ("prediction", "extrapolated", "body_mass_g_median", "body_mass_g_mean")
    assert ours.notes[2:] == plain.notes[2:] and len(ours.notes) == 5
    assert (ours["extrapolated"] == plain["extrapolated"]).all()
    b = lasso.coef
    expected = b["Intercept"] + new.flipper_length_mm * b["flipper_length_mm"] + new.bill_depth_mm * b["bill_depth_mm"]
    expected[5] = np.nan
    assert ours["body_mass_g_median"] == pytest.approx(np.exp(expected), nan_ok=True)
    assert ours["body_mass_g_mean"] == pytest.approx(np.exp(expected + lasso.cv_rmse**2 / 2), nan_ok=True)
    assert len(lasso.predict(penguins[:0])) == 0
    with pytest.raises(bh.ModelError, match="no intervals"):
        lasso.predict(new, level=0.9)


@pytest.mark.parametrize(("penalty", "terms"), [(0.3, ("x", "scale(z)")), (9, ())])
def test_terms_that_are_left_out_need_no_values(penalty, terms):
    fit = bh.shrink("y ~ g + log(u + 9) + x + scale(z)", DATA, penalty=penalty, weights="one")
    b = fit.coef
    expected = b["Intercept"] + b["x"] * DATA.x + b["scale(z)"] * (DATA.z - DATA.z.mean()) / DATA.z.std()
    assert fit.terms == terms
    for new in (DATA[["y", "x", "z"]], DATA.assign(g="unseen", u=np.nan)):
        assert fit.predict(new)["prediction"] == pytest.approx(expected)
        assert fit.score(new).rmse == pytest.approx(((DATA.y - expected) ** 2).mean() ** 0.5)


def test_score(lasso, penguins):
    predicted, score = lasso.predict(penguins), lasso.score(penguins)
    assert score.rmse == pytest.approx(((np.log(penguins.body_mass_g) - predicted["prediction"]) ** 2).mean() ** 0.5)
    grams = penguins.body_mass_g - predicted["body_mass_g_mean"]
    assert score.own_unit.rmse == pytest.approx((grams**2).mean() ** 0.5)
    assert score.n == lasso.n == 342 and np.isnan(score.coverage)


@pytest.mark.parametrize("options", [{}, {"penalty": 0.01, "folds": None, "keep": "species"}])
def test_a_loaded_model_is_the_same(options, penguins, tmp_path):
    fit = bh.shrink(f"{FORMULA} + ns(bill_length_mm, df=3) + species * island", penguins, "ridge", **options)
    fit.save(tmp_path / "m.json")
    loaded = bh.load(tmp_path / "m.json")
    new = penguins.assign(island=penguins.island[::-1].to_numpy())
    assert (str(loaded), loaded.to_dict()) == (str(fit), fit.to_dict())
    assert loaded.predict(new).to_pandas().equals(fit.predict(new).to_pandas())


def test_a_file_gives_what_a_frame_does(tmp_path):
    data = DATA.assign(z=DATA.z.mask(DATA.index % 9 == 0))
    for part in range(2):
        data[40 * part : 40 * part + 40].to_csv(tmp_path / f"{part}.csv", index=False)
    frame, files = (bh.shrink("y ~ x + z + g", source, exclude=[2]) for source in (data, str(tmp_path / "*.csv")))
    assert files.coef == pytest.approx(frame.coef)
    assert files.dropped == frame.dropped == {"excluded": 1, "missing z": 9}


def test_a_column_of_folds_is_no_predictor_and_they_are_a_fits_folds(tmp_path):
    DATA[["x", "z", "y"]].assign(part=DATA.index % 4).to_csv(path := tmp_path / "d.csv", index=False)
    assert list(bh.shrink("y ~ .", path, folds="part").coef) == ["Intercept", "x", "z"]
    for folds in ("part", 5):
        plain = bh.fit("y ~ x + z", path).cross_validate(folds, seed=4)
        assert bh.shrink("y ~ x + z", path, penalty=0, folds=folds, seed=4).cv_rmse == pytest.approx(plain.rmse)


def test_the_picture_shows_the_path(lasso):
    effects, errors = lasso.plot().axes
    assert errors.lines[0].get_ydata() == pytest.approx(lasso.path["rmse"])
    assert {text.get_text() for text in effects.get_legend().get_texts()} == set(lasso.terms)
    assert len(bh.shrink("y ~ x + z", DATA, penalty=0, folds=None).plot().axes) == 1


def test_the_commands(lasso, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return CliRunner().invoke(main, words)

    result = run("shrink", FORMULA, "example:penguins", "--folds", "4", "--save", "m.json", "--json")
    assert json.loads(result.stdout)["coef"] == pytest.approx(lasso.coef)
    assert run("predict", "m.json", "example:penguins", "-o", "p.csv").exit_code == 0
    expected = lasso.predict(bh.example("penguins"))["prediction"]
    assert pd.read_csv("p.csv").prediction.to_numpy() == pytest.approx(expected, nan_ok=True)
    for command in ("anova", "fit", "diagnose"):
        refused = run(command, "m.json")
        assert refused.exit_code == 2 and "penalised" in refused.output


@pytest.mark.parametrize("rows", [4, 400])
def test_a_term_too_large_to_square_is_refused(rows):
    data = dict(zip("yx", np.random.default_rng(0).normal(size=(2, rows)), strict=True))
    with pytest.raises(bh.DataError, match="too large"):
        bh.shrink("y ~ x + I(1e300)", data)
