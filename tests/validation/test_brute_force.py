"""Cross-validation of every kind of fit and search, against refits on each training set."""

from fractions import Fraction

import exact
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.selection import few_rows


def panel(n=240, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "u", "e"])
    d = d.assign(firm=np.arange(n) % 12, t=np.arange(n) // 12, day=np.arange(n), fold=rng.integers(0, 4, n))
    d = d.assign(g=rng.choice(list("abc"), n), w=rng.uniform(0.5, 2, n), copies=rng.integers(1, 4, n))
    d["y"] = 20 + d.x + (d.g == "b") + d.firm / 4 + d.e
    d["sharp"] = 1e6 * d.firm + 1e3 * d.x + d.e / 100
    d["holey"] = d.z.mask(d.index % 17 == 3)
    # Each of these is seen in one fold alone; "a" is the baseline.
    d["rare"] = np.where((d.fold == 1) & (d.u > 1), "a", np.where((d.fold == 2) & (d.u > 1), "z", d.g + "x"))
    d["spike"], d["twin"] = 1.0 * ((d.fold == 0) & (d.u > 0)), np.where((d.fold == 3) & (d.u > 0), d.z, 2 * d.x)
    return d


D = panel()


def refitted(fitting, data, splits, response, weights=None):
    """The RMSE of each fold and of all, and the rows that have no prediction."""
    sums, lost = [], 0
    for train, test in splits:
        predicted = fitting(data[train]).predict(data, on_error="nan")["prediction"]
        errors = (response - predicted)[test]
        known = np.isfinite(errors)
        w = np.ones(len(data)) if weights is None else data[weights].to_numpy()
        sums.append([w[test][known] @ errors[known] ** 2, w[test][known].sum()])
        lost += (~known).sum()
    return np.sqrt(np.divide(*np.vstack([sums, np.sum(sums, axis=0)]).T)), lost


def by_column(data):
    return [((data.fold != fold).to_numpy(), (data.fold == fold).to_numpy()) for fold in sorted(set(data.fold))]


def rmses(found):
    return [*found.table["rmse"], found.rmse]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * g + poly(z, 2)", {}),
        ("y ~ 1", {}),
        ("y ~ 0 + x + z", {}),
        ("y ~ 0 + g + g:x", {"weights": "w"}),
        ("y ~ x + offset(3 * z)", {"weights": "w", "weighting": "sampling"}),
        ("y ~ x + g", {"weights": "copies", "weighting": "frequency"}),
        ("y ~ x + C(firm)", {"cov": "HC3"}),
        ("y ~ x + I(2 * x) + z", {}),
        ("y ~ x + rare", {}),
        ("y ~ x * rare + spike", {}),
        ("y ~ x + twin", {}),
        ("y ~ x | firm", {"cluster": "t"}),
        ("y ~ x + g | firm + t + rare", {"weights": "w"}),
        ("y ~ x + rare | firm", {"weights": "copies", "weighting": "frequency"}),
        ("sharp ~ x | firm", {}),
        ("sharp ~ x + firm", {}),
    ],
)
def test_a_column_of_folds(formula, options):
    fit = bh.fit(formula, D, **options)
    found, response = fit.cross_validate("fold"), D[formula.split()[0]].to_numpy()
    expected, lost = refitted(
        lambda d: bh.fit(formula, d, **options), D, by_column(D), response, options.get("weights")
    )
    assert_allclose(rmses(found), expected, rtol=1e-6 if "sharp" in formula else 1e-10)
    assert found.n + found.unpredicted == fit.n
    assert fit.n > len(D) or found.unpredicted == lost
    assert bool(lost) == ("rare" in formula or "twin" in formula)


@pytest.mark.parametrize("formula", ["y ~ x + rare", "y ~ 0 + x", "y ~ x + offset(z)", "y ~ x | rare"])
def test_press_is_a_fold_for_each_row(formula):
    data = D[:60]
    fit = bh.fit(formula, data, weights="w")
    found = fit.cross_validate(60)
    assert found.r_squared == pytest.approx(fit.predicted_r_squared, rel=1e-9)
    alone = fit.rows()["leverage"] == 1
    assert found.rmse**2 * data.w[~alone].sum() == pytest.approx(fit.press, rel=1e-9)
    assert found.unpredicted == alone.sum() == ("rare" in formula) * (data.rare.value_counts() == 1).sum()


def test_the_own_unit_is_the_mean_that_predict_gives():
    found = bh.fit("log(y) ~ x", D, weights="w").cross_validate("fold")
    means = np.empty(len(D))
    for train, test in by_column(D):
        means[test] = bh.fit("log(y) ~ x", D[train], weights="w").predict(D[test])["y_mean"]
    assert found.own_unit.rmse == pytest.approx(np.average((D.y - means) ** 2, weights=D.w) ** 0.5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + ns(day, 3) + cut(z, 3)", {"time": "day"}),
        ("y ~ x + lag(y, 1) | firm", {"time": "t", "unit": "firm"}),
        ("y ~ x + lag(x, 2)", {}),
        ("y ~ x", {"cov": "HAC"}),
        ("y ~ x", {"time": "day", "errors": "AR(1)"}),
        ("y ~ x", {"time": "t", "unit": "firm", "errors": "AR(2)"}),
    ],
)
def test_forward_in_time(formula, options):
    data = D.sample(frac=1, random_state=1) if "time" in options else D
    times = data[options.get("time", "day")].to_numpy()
    periods = np.unique(times[bh.fit(formula, data, **options).rows()["row"] - 1])
    later = periods[len(periods) - len(periods) // 2 :]
    starts = [*later[np.arange(3) * len(later) // 3], np.inf]
    splits = [(times < starts[i], (starts[i] <= times) & (times < starts[i + 1])) for i in range(3)]
    expected, _ = refitted(lambda d: bh.fit(formula, d, **options), data, splits, data.y.to_numpy())
    assert_allclose(rmses(bh.fit(formula, data, **options).cross_validate(3)), expected, rtol=1e-7)


def exact_rmse(x, y, powers, folds):
    """Each prediction is the intercept of an exact fit about that row."""
    squares = []
    for i in range(len(y)):
        train = folds != folds[i]
        moved = x[:, train] - x[:, [i]]
        assert all(Fraction(a) - Fraction(x[0, i]) == Fraction(b) for a, b in zip(x[0, train], moved[0], strict=True))
        columns = [(np.ones(train.sum()),), *((row,) * power for row in moved for power in range(1, powers + 1))]
        squares.append((y[i] - float(exact.least_squares(columns, y[train])[0][0])) ** 2)
    return np.mean(squares) ** 0.5


def test_a_polynomial_far_from_zero_and_a_wild_row():
    rng = np.random.default_rng(3)
    x, folds = 1000 + rng.integers(0, 999, 30) / 64, np.arange(30) % 3
    y = np.sin(x / 3) + rng.normal(size=30) / 100
    formula = "y ~ " + " + ".join(f"I(x^{power})" for power in range(1, 6))
    found = bh.fit(formula, {"x": x, "y": y, "fold": folds}).cross_validate("fold")
    assert found.rmse == pytest.approx(exact_rmse(x[None], y, 5, folds), rel=1e-9)
    x[0] = 1e10  # the total less this row's fold would have no digits left
    found = bh.fit("y ~ x", {"x": x, "y": y, "fold": folds}).cross_validate("fold")
    assert found.rmse == pytest.approx(exact_rmse(x[None], y, 1, folds), rel=1e-7)
    x[0] = 1e30
    wild = pd.DataFrame({"x": x, "y": y, "fold": folds})
    expected, _ = refitted(lambda d: bh.fit("y ~ x", d), wild, by_column(wild), y)
    assert_allclose(rmses(bh.fit("y ~ x", wild).cross_validate("fold")), expected, rtol=1e-9)
    assert "Fold 0 has 100% of the squared error" in str(found.notes)


@pytest.mark.parametrize("name", ["Filip", "Longley"])
def test_nist(reference_data, name):
    data = pd.read_csv(reference_data / "nist" / f"{name}.csv").assign(fold=lambda d: d.index % 4)
    terms = [f"I(x^{power})" for power in range(1, 11)] if name == "Filip" else data.columns.drop(["y", "fold"])
    formula = f"y ~ {' + '.join(terms)}"
    expected, _ = refitted(lambda d: bh.fit(formula, d), data, by_column(data), data.y.to_numpy())
    assert_allclose(rmses(bh.fit(formula, data).cross_validate("fold")), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options", "wide"),
    [
        ("y ~ (x + z + g)^2 + u", {}, False),
        ("y ~ x + holey + u + rare + spike", {"method": "stepwise", "weights": "w"}, False),
        ("y ~ x * z + u + g", {"criterion": "cp", "hierarchy": False, "keep": "u"}, False),
        ("y ~ x + z + u + g | firm", {"method": "backward"}, False),
        ("y ~ x + z + u", {"weights": "copies", "weighting": "frequency"}, False),
        ("y ~ (x + z + u + w + day + t + firm)^3", {"method": "forward", "max_size": 3}, False),
        ("y ~ (x + z + u + w + day + t + firm + g)^3", {"method": "forward", "weights": "copies"}, True),
    ],
)
def test_searches(formula, options, wide, monkeypatch):
    data = D[:48] if "^3" in formula else D.dropna()
    if wide:
        monkeypatch.setattr(few_rows, "_LEAST_TERMS", 0)
    chosen = bh.select(formula, data, **options)
    found, searches = chosen.cross_validate("fold"), []

    def fitting(rows):
        searches.append(bh.select(formula, rows, **options))
        return searches[-1].fit

    same = bh.fit(chosen.formula, data, **{name: options[name] for name in options if name.startswith("weight")})
    assert chosen.fit.cross_validate().rmse == pytest.approx(same.cross_validate().rmse)
    expected, _ = refitted(fitting, data, by_column(data), data.y.to_numpy(), options.get("weights"))
    assert_allclose(rmses(found), expected, rtol=1e-9)
    assert found.chosen == {term: np.mean([term in one.terms for one in searches]) for term in found.chosen}


def test_a_search_in_noise_scores_below_zero_where_its_model_does_not():
    noise = np.random.default_rng(4).normal(size=(60, 251))
    chosen = bh.select("y ~ .", pd.DataFrame(noise, columns=["y", *(f"x{j}" for j in range(250))]), "forward")
    naive = chosen.fit.cross_validate()
    assert chosen.cross_validate().r_squared < 0 < 0.5 < naive.r_squared
    assert "flattered" in naive.notes[0]
