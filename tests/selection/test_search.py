"""Ties, exact fits, wide data, limits, and searches that are cut short."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import hadamard
from subsets import weak_signal

import betahat as bh
from betahat.progress import Progress

METHODS = ("best", "forward", "backward", "stepwise")
SMALL = weak_signal(0, 40, 4)


@pytest.mark.parametrize("method", ["best", "forward", "stepwise"])
def test_of_equal_terms_the_first_written_is_chosen(method):
    data = SMALL | {"y": SMALL["y"] + 3 * SMALL["x0"], "twin": SMALL["x0"] / 3 + 1}
    assert bh.select("y ~ twin + x0", data, method).terms == ("twin",)
    assert bh.select("y ~ x0 + twin", data, method).terms == ("x0",)


def test_ties_in_an_orthogonal_design_go_by_the_order_of_the_formula():
    columns = hadamard(32).astype(float)
    data = {"y": columns[:, 1:7].sum(axis=1) + columns[:, 20]} | {f"x{j}": columns[:, j] for j in range(1, 15)}
    table = bh.select("y ~ .", data, max_size=2, top=6).table
    assert table["terms"].tolist() == [*(f"x1 + x{j}" for j in range(2, 7)), "x2 + x3"]


def test_a_search_on_threads_takes_the_same_course_every_time():
    data = weak_signal(2, 300, 42, 0.8)
    first, second = (bh.select("y ~ .", data, each_size=True).to_dict() for _ in range(2))
    assert first == second


@pytest.mark.parametrize("method", METHODS)
def test_the_smallest_exact_fit_wins(method):
    data = weak_signal(1, 80, 25)
    chosen = bh.select("y ~ .", data | {"y": 5 + 2 * data["x3"] - data["x7"]}, method)
    assert (chosen.terms, chosen.finished, chosen.table["r_squared"][0]) == (("x3", "x7"), True, 1)


@pytest.mark.parametrize("scale", [1e-9, 1e-4])
def test_huge_effects_do_not_hide_weak_ones(scale):
    data = weak_signal(1, 80, 18, 0.5)
    expected = bh.select("y ~ .", data, keep=["x3", "x7"]).table["terms"].tolist()
    assert (
        bh.select("y ~ .", data | {"y": data["x3"] - data["x7"] + scale * data["y"]}).table["terms"].tolist()
        == expected
    )


def test_neither_origin_nor_unit_matters():
    data = weak_signal(3, 60, 8, 0.8)
    moved = data | {"y": data["y"] * 1e-60, "x0": data["x0"] + 1e7, "x1": data["x1"] * 1e80, "x2": data["x2"] * 1e-80}
    before, after = (bh.select("y ~ .", one, each_size=True).sizes for one in (data, moved))
    assert after["terms"].tolist() == before["terms"].tolist()
    assert after["r_squared"] == pytest.approx(before["r_squared"], abs=1e-8)


def test_scores_on_filip_are_those_of_precise_fits(reference_data):
    formula = "y ~ x + " + " + ".join(f"I(x^{degree})" for degree in range(2, 11))
    file = reference_data / "nist/Filip.csv"
    for row in bh.select(formula, file, hierarchy=False, each_size=True).sizes.rows()[1:]:
        assert row["aic"] == pytest.approx(bh.fit(f"y ~ {row['terms']}", file).aic, abs=1e-4)


def test_scores_past_float64_are_not_called_proven():
    time = 1.7e9 + 30 * np.arange(40.0)
    formula, data = "y ~ x0 + t + I(t^2) + I(t^3)", SMALL | {"t": time}
    assert bh.select(formula, data).exact  # each power is taken less the lower ones, which are in every model with it
    chosen = bh.select(formula, data, hierarchy=False)
    assert not chosen.exact
    assert any("only rough" in note for note in chosen.notes)


@pytest.mark.parametrize("method", ["forward", "stepwise"])
def test_more_candidates_than_rows(method):
    data = weak_signal(1, 30, 80)
    data["y"] = 0.2 * data["y"] + 3 * data["x7"] - 2 * data["x60"]
    chosen = bh.select("y ~ .", data, method)
    assert chosen.path["term"][1:3].tolist() == ["x7", "x60"]
    assert chosen.fit.df_resid == 30 - 1 - int(30 / np.log(30))
    assert chosen.fit.aic == pytest.approx(chosen.table["aic"][0])
    assert bh.select("y ~ .", data, method, max_size=80).fit.df_resid >= 2


def test_the_best_pair_among_more_candidates_than_rows():
    data = weak_signal(4, 15, 30, 0.8)
    best = bh.select("y ~ .", data, max_size=2).table["terms"].tolist()
    x = np.column_stack([np.ones(15), *list(data.values())[1:]])
    pairs = [(i, j) for i in range(30) for j in range(i + 1, 30)]
    i, j = min(pairs, key=lambda pair: np.linalg.lstsq(x[:, [0, pair[0] + 1, pair[1] + 1]], data["y"])[1][0])
    assert best[0] == f"x{i} + x{j}"


def test_a_time_limit_gives_the_best_so_far():
    chosen = bh.select("y ~ .", weak_signal(0, 400, 150, 0.8), time_limit=0.05)
    assert (chosen.exact, chosen.finished, chosen.interrupted) == (False, False, False)
    assert "time limit" in chosen.notes[0]
    assert "time limit" in chosen.fit.notes[0]
    assert chosen.fit.aic == pytest.approx(chosen.table["aic"][0])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("slices", [1, 4])
def test_ctrl_c_gives_the_best_so_far(method, slices, monkeypatch):
    updates = iter(range(slices - 1, -1, -1))

    def update(*_):
        if not next(updates):
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "update", update)
    chosen = bh.select("y ~ .", weak_signal(0, 200, 30), method)
    assert (chosen.exact, chosen.interrupted) == (False, True)
    assert "cut short" in str(chosen)
    assert chosen.fit.aic == pytest.approx(chosen.table["aic"][0])


def test_a_small_search_does_not_load_numba():
    code = (
        "import sys, betahat as bh; print(bh.select('price ~ .', bh.example('houses')).exact, 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]


def test_the_chosen_fit_is_an_ordinary_one_on_the_rows_of_the_search(tmp_path):
    data = SMALL | {"y": SMALL["y"] + 3 * SMALL["x0"], "gappy": np.where(np.arange(40) < 5, np.nan, np.arange(40) % 2)}
    chosen = bh.select("y ~ x0 + gappy + offset(x1)", data, criterion="bic")
    direct = bh.fit("y ~ x0 + offset(x1)", {name: values[5:] for name, values in data.items()})
    assert dict(chosen.fit.coef) == pytest.approx(dict(direct.coef))
    assert chosen.fit.residuals == pytest.approx(direct.residuals)
    assert chosen.table["f"][0] == pytest.approx(direct.f)
    chosen.fit.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    assert "selected by BIC" in str(loaded)
    assert loaded.predict({"x0": 1, "x1": 0})["prediction"] == pytest.approx(sum(direct.coef.values()))


def test_keep_takes_any_spelling_and_brings_what_a_term_needs():
    data = SMALL | {"odd name": SMALL["x3"]}
    formula = "y ~ x0 * x1 + I(x2^2) + `odd name`"
    for keep in (["x1:x0", "I(x2 ** 2)", "odd name"], "X0*x1 + I(x2^2) + `odd name`"):
        chosen = bh.select(formula, data, keep=keep)
        assert chosen.terms == ("x0", "x1", "I(x2^2)", "odd name", "x0:x1")
    assert bh.select(data=data, **chosen.options).to_dict() == json.loads(json.dumps(chosen.to_dict()))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "lasso"}, "method must be"),
        ({"criterion": "r2"}, "criterion must be"),
        ({"keep": "x00"}, "Did you mean 'x0'"),
        ({"keep": [1]}, "named by text"),
        ({"keep": ["x0", "x1"], "max_size": 1}, "Raise max_size"),
        ({"max_size": -1}, "max_size must be"),
        ({"max_size": 1.5}, "max_size must be"),
        ({"top": 0}, "top must be"),
        ({"time_limit": float("nan")}, "time_limit must be"),
        ({"hierarchy": "no"}, "hierarchy must be"),
        ({"time_limit": 10**400}, "time_limit must be"),
        ({"each_size": np.ones(2)}, "each_size must be"),
        ({"each_size": "no"}, "each_size must be"),
        ({"each_size": True, "method": "forward"}, 'Only method="best"'),
        ({"data": SMALL | {"y": np.full(40, 0.1)}}, "constant"),
        ({"data": weak_signal(0, 3, 1), "criterion": "aicc"}, "undefined even for the smallest"),
        ({"data": weak_signal(0, 10, 12), "method": "backward"}, 'Use method="forward"'),
        ({"data": weak_signal(0, 10, 12), "method": "forward", "criterion": "cp"}, "fits exactly"),
        ({"data": weak_signal(0, 40, 60)}, "small max_size"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.select(**{"formula": "y ~ .", "data": SMALL} | options)


def test_too_many_submodels_are_refused_but_only_those_allowed_count():
    data = weak_signal(0, 50, 17)
    with pytest.raises(bh.LimitError, match=r"65,536.*select"):
        bh.submodels("y ~ .", data)
    assert len(bh.submodels("y ~ .", data, max_size=2)) == 1 + 17 + 17 * 16 // 2


def test_a_saturated_submodel_has_no_criterion_and_comes_last():
    table = bh.submodels("y ~ .", weak_signal(0, 4, 3))
    assert table["k"][-1] == 4
    assert np.isnan(table["aic"]).tolist() == [False] * 7 + [True]


def test_kept_terms_are_named_as_in_a_hypothesis():
    chosen = bh.select("y ~ x0 + poly(x1, 2)", SMALL, keep="x1", max_size=1)
    assert chosen.terms == ("poly(x1, 2)",)


def test_an_exact_fit_in_large_units_leaves_the_limits_finite():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.integers(0, 9, 40) for j in range(6)}
    assert bh.select("y ~ .", data | {"y": 1e6 * data["x0"]}).terms == ("x0",)


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cluster": "g"}, {"exclude": ["n3", 9], "label": "name"}])
def test_advice_on_the_chosen_fit_can_be_given_to_the_search(options):
    data = SMALL | {"y": SMALL["y"] + 3 * SMALL["x0"], "g": np.arange(40) % 8, "name": [f"n{i}" for i in range(40)]}
    chosen = bh.select("y ~ x0 + x1 + x2", data, **options)
    assert dict(chosen.fit.se) == pytest.approx(dict(bh.fit(chosen.formula, data, **options).se))
    assert bh.select(data=data, **chosen.options).to_dict() == chosen.to_dict()


def test_an_identifier_is_passed_over_and_named():
    data = SMALL | {"y": SMALL["y"] + 3 * SMALL["x0"], "code": [f"C{i}" for i in range(40)]}
    chosen = bh.select("y ~ .", data)
    assert chosen.to_dict()["table"] == bh.select("y ~ . - code", data).to_dict()["table"]
    for notes in (chosen.notes, chosen.fit.notes, bh.submodels("y ~ .", data).notes):
        assert any("code" in note and "identifier" in note for note in notes)
