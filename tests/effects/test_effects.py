import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import betahat as bh
from betahat.effects.multiplicity import range_quantile, range_tail
from betahat.plotting.curves import curve

REFERENCE = Path(__file__).parent.parent / "reference"
R = json.loads((REFERENCE / "effects.json").read_text())


@pytest.fixture(scope="module")
def mixed():
    data = pd.read_csv(REFERENCE / "mixed.csv")
    return data.assign(inner=data.b + data.k.astype(str).where(data.b == "east", data.a), one=(data.u > 0.5) * 1)


@pytest.mark.parametrize("entry", R["effects"], ids=lambda entry: f"{entry['method']} {entry['formula']}")
def test_agrees_with_emmeans(entry, mixed):
    fit = bh.fit(entry["formula"], mixed, weights=entry["weights"])
    table = getattr(fit, entry["method"])(entry["subject"], **({"average": "equal"} | (entry["options"] or {})))
    value = {"means": "mean", "pairwise": "difference", "slopes": "slope"}[entry["method"]]
    for ours, theirs in ((value, "value"), ("std_error", "std_error")):
        assert_allclose(table[ours], np.array(entry[theirs], float), rtol=1e-7)
    for name in {"lower", "upper", "p_value"}.intersection(table):  # R finds Tukey's quantile to about 1e-4 only
        assert_allclose(table[name], np.array(entry[name], float), rtol=1e-5, atol=1e-5 if name != "p_value" else 1e-9)


def test_studentized_range_agrees_with_r():
    for row in R["range"]:
        assert range_tail(np.array([row["q"]]), row["means"], row["df"])[0] == pytest.approx(row["tail"], abs=2e-6)


@pytest.mark.parametrize("df", [1, 2, 7, 12, 100, 10**6])
def test_range_of_two_is_students_t_far_into_the_tail(df):
    t = np.array([0.01, 0.5, 2, 6, 15, 30])
    assert_allclose(range_tail(t * math.sqrt(2), 2, df), 2 * stats.t.sf(t, df), rtol=1e-7)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (5, 10), (28, 2900), (300, 12)])
def test_range_quantile_agrees_with_scipy(means, df):
    assert stats.studentized_range.sf(range_quantile(0.95, means, df), means, df) == pytest.approx(0.05, rel=1e-6)


@pytest.mark.parametrize(
    "terms",
    [
        "exp(z/5) + sin(z):x + cos(z)",
        "I(z^x / 1e6) + I(2^z) + abs(z - 3) + log1p(z):a",
        "log2(z) * log10(x * z) + I(1/z)",
        "center(z) * b + I(center(z)^2) + offset(z^2 / 3)",
        "poly(log(z), 4) * scale(x) + I((z > 2) * z)",
        'I(z * (b == "west")) + z:flag + b',
        "0 + z:a + C(k) + k:z",
    ],
)
def test_slope_is_the_derivative_of_the_prediction(terms, mixed):
    fit = bh.fit(f"y ~ {terms}", mixed)
    case = {"x": 9.0, "a": "lo", "b": "west", "flag": True, "k": 2, "z": 2.5}
    case = {name.key: case[name.key] for name in fit._model.estimate.design.formula.predictors}
    below, above = (fit.predict(case | {"z": z})["prediction"][0] for z in (2.5 - 1e-5, 2.5 + 1e-5))
    assert fit.slopes("z", at=case)["slope"][0] == pytest.approx((above - below) / 2e-5, rel=1e-6)
    assert fit.difference(case | {"z": 2.5 + 1e-5}, case | {"z": 2.5 - 1e-5})["difference"][0] == pytest.approx(
        above - below, rel=1e-6
    )


def test_a_column_used_in_several_ways_is_averaged_as_one(mixed):
    fit = bh.fit('y ~ a + b * I(b == "west"):x + C(k) + k:z + one * a', mixed)
    cells = pd.MultiIndex.from_product([["hi", "lo"], ["east", "north", "west"], [1, 2, 10]], names=["a", "b", "k"])
    grid = cells.to_frame(index=False).assign(x=9.0, z=2.0, one=mixed.dropna(subset="y").one.mean())
    expected = fit.predict(grid)["prediction"].reshape(2, -1).mean(axis=1)
    assert_allclose(fit.means("a", at={"x": 9, "z": 2})["mean"], expected)


@pytest.mark.parametrize(
    "terms", ["poly(z, 2)", "center(z) + I(center(z)^2)", "poly(z, 2, raw=True)", "scale(z) + I(z*z)"]
)
def test_vertex_is_the_same_however_the_quadratic_is_written(terms, mixed):
    plain = bh.fit("y ~ z + I(z^2) + x", mixed)
    expected, found = plain.vertex("z"), bh.fit(f"y ~ {terms} + x", mixed).vertex("z")
    assert expected["vertex"][0] == pytest.approx(-plain.coef["z"] / 2 / plain.coef["I(z^2)"])
    for name in ("vertex", "lower", "upper", "height"):
        assert_allclose(found[name], expected[name], rtol=1e-9)


@pytest.mark.parametrize("terms", ["(z + I(z^2)) * a", "poly(log(z), 2) * a"])
def test_at_fiellers_limits_the_slope_is_just_significant(terms, mixed):
    fit = bh.fit(f"I(y - (z - 3)^2) ~ x + {terms}", mixed)
    for row in fit.vertex("z", by="a", level=0.9).rows():
        slopes = fit.slopes("z", at={"a": row["a"], "z": [row["lower"], row["vertex"], row["upper"]]})
        assert_allclose(slopes["p_value"], [0.1, 1, 0.1], rtol=1e-7)
        assert (row["kind"], row["position"]) == ("maximum", "within the data")


def test_vertex_of_a_weak_curve_is_unbounded(mixed):
    table = bh.fit("y ~ x + I(x^2)", mixed).vertex("x")
    assert (table["lower"][0], table["upper"][0], table["bounded"][0]) == (-np.inf, np.inf, False)
    assert any("unbounded" in note for note in table.notes)


def test_a_far_origin_costs_no_digits(mixed):
    data = mixed.assign(z=(mixed.z * 1000).round())
    near, far = (bh.fit("y ~ z + I(z^2) + x", data.assign(z=data.z + shift)) for shift in (0, 1.7e9))
    assert_allclose(far.slopes("z")["std_error"], near.slopes("z")["std_error"], rtol=1e-7)
    assert_allclose(far.vertex("z")["upper"] - 1.7e9, near.vertex("z")["upper"], atol=1e-4)
    assert_allclose(far.standardized()["estimate"], near.standardized()["estimate"], rtol=1e-7)


def test_intervals_cover_as_stated_at_ten_rows():
    random = np.random.default_rng(0)
    x, g = np.linspace(-1, 2, 10), np.array(list("abcabcabca"))
    hits = []
    for _ in range(400):
        fit = bh.fit("y ~ x + I(x^2) + g", {"y": 3 * (x - 0.4) ** 2 + random.normal(size=10), "x": x, "g": g})
        tables = fit.slopes("x", at={"x": 1}, level=0.8), fit.vertex("x", level=0.8), fit.pairwise("g", level=0.8)
        hits.append(
            [
                ((t["lower"] < truth) & (truth < t["upper"])).all()
                for t, truth in zip(tables, (3.6, 0.4, 0), strict=True)
            ]
        )
    assert_allclose(np.mean(hits, axis=0), 0.8, atol=0.06)


def test_each_groups_equation_is_its_own_fit(mixed):
    found = bh.fit("y ~ (x + log(z)) * b", mixed, weights="w").equations()
    for level, rows in mixed.groupby("b"):
        own = bh.fit("y ~ x + log(z)", rows, weights="w")
        assert_allclose(found.table["estimate"][found.table["b"] == level], list(own.coef.values()))
    assert list(found.equations) == ["b = east", "b = north", "b = west"]
    assert bh.fit("y ~ x + b * g", mixed).equations().equations["b = west, g = s"] == "not estimable"


@pytest.mark.parametrize(
    "terms", ["x + z + b", "x * z * a", "x * b + I(x^2) + I(x^3) + z:a + a", "0 + a + x * z", "a / x + b * z"]
)
def test_standardized_is_the_fit_to_standardized_data(terms, mixed):
    data = mixed.dropna(subset="y")
    scaled = data.assign(**{name: (data[name] - data[name].mean()) / data[name].std() for name in "xyz"})
    table, expected = bh.fit(f"y ~ {terms}", data).standardized(), bh.fit(f"y ~ {terms}", scaled)
    assert_allclose(table["estimate"], [expected.coef[name] for name in table["term"]], rtol=1e-8)
    assert_allclose(table["std_error"], [expected.se[name] for name in table["term"]], rtol=1e-8)


def test_percentages_are_the_same_in_any_base(mixed):
    natural = bh.fit("log(y) ~ z + log(x)", mixed)
    common = bh.fit("log10(y) ~ z + log2(x)", mixed)
    assert common.slopes("z")["percent_change"][0] == pytest.approx(100 * math.expm1(natural.coef["z"]))
    assert common.slopes("log2(x)")["percent_change"][0] == pytest.approx(100 * (1.01 ** natural.coef["log(x)"] - 1))
    assert list(common.explain()["meaning"][1:]) == list(natural.explain()["meaning"][1:])


EXACT = pd.MultiIndex.from_product([[1.0, 2, 4, 8], [1.0, 2, 5], ["p", "q"]], names=["x", "z", "g"]).to_frame(
    index=False
)


@pytest.mark.parametrize(
    ("formula", "y", "term", "sentence"),
    [
        ("y ~ x * g", "1 + 2*x + 3*x*q", "x", "For each further unit of x, y is 2 higher, when g is p."),
        ("y ~ x * g", "1 + 2*x - 4*q", "g[T.q]", "y is 4 lower where g is q than where it is p, when x is 0."),
        ("y ~ x * g", "3*x*q", "x:g[T.q]", "The slope of y in x is 3 higher where g is q than where it is p."),
        ("y ~ g / x", "2*x + 3*x*q", "g[q]:x", "For each further unit of x, y is 5 higher, when g is q."),
        ("y ~ 0 + g", "2 + q", "g[q]", "The mean of y is 3, when g is q."),
        (
            "y ~ x + g",
            "7 + x",
            "Intercept",
            "The mean of y is 7, when x is 0 and g is p; the data do not reach x = 0.",
        ),
        ("log(y) ~ x", "0.8**x", "x", "For each further unit of x, y is 20% lower."),
        ("log(y) ~ log(x)", "x**2", "log(x)", "With 10% more x, y is 21% higher."),
        ("y ~ x + I(x^2)", "5*x - x**2", "x", "The slope of y in x is 5 at x = 0, and changes along the curve."),
        (
            "y ~ x + I(x^2)",
            "5*x - x**2",
            "I(x^2)",
            "bends down: the slope of y in x is 2 lower for each further unit.",
        ),
        ("y ~ x * z + I(x^2)", "3*x*z", "x:z", "The slope of y in x is 3 higher for each further unit of z."),
        ("y ~ (x + I(x^2)) * z", "3*x*z", "x:z", "no meaning alone"),
        ("y ~ g * log(x)", "2*q + log(x)", "g[T.q]", "2 higher where g is q than where it is p, when x is 1."),
        (
            "y ~ g * poly(x, 2)",
            "4*q*x",
            "g[T.q]",
            "15 higher where g is q than where it is p, averaged over the data's x.",
        ),
        ("y ~ g * (x + log(x))", "q", "g[T.q]", "no meaning alone"),
        ("y ~ x + log(x)", "x", "x", "no meaning alone"),
        ("y ~ x + z + I(x/z)", "x", "I(x/z)", "no meaning alone"),
        ("y ~ poly(x, 2)", "x", "poly(x, 2)[1]", "no meaning alone"),
        ("y ~ x + z + s", "x", "x", "cannot tell it apart from s"),
    ],
)
def test_sentences(formula, y, term, sentence):
    data = EXACT.assign(q=(EXACT.g == "q") * 1.0, s=EXACT.x + EXACT.z)
    table = bh.fit(formula, data.assign(y=data.eval(y))).explain()
    assert sentence in dict(zip(table["term"], table["meaning"], strict=True))[term]


def test_curve_is_the_prediction_for_typical_cases(mixed):
    fit = bh.fit("y ~ poly(z, 2) * a + b + x", mixed)
    found = curve(fit._model.estimate, "z", by="a", points=5)
    expected = fit.predict(
        {"z": found.x, "a": ["lo"] * 5, "b": ["west"] * 5, "x": [mixed.dropna(subset="y").x.mean()] * 5}
    )
    assert found.labels == ("a = hi", "a = lo")
    assert_allclose(found.upper[1], expected["mean_upper"])
    assert "b = west" in found.held


def test_a_case_may_be_a_row_of_the_data(mixed):
    fit = bh.fit("y ~ x * b + flag", mixed)
    expected = -np.diff(fit.predict(mixed[:2])["prediction"])
    for cases in ((mixed.iloc[0], mixed.iloc[1]), (mixed[:1], mixed[1:2]), mixed[:2].to_dict("records")):
        assert_allclose(fit.difference(*cases)["difference"], expected)


def test_a_loaded_model_answers(mixed, tmp_path):
    fit = bh.fit("log(y) ~ poly(z, 2) + log(x) * b", mixed)
    fit.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    for method in ("effects", "explain", "equations", "standardized", "importance"):
        assert str(getattr(loaded, method)()) == str(getattr(fit, method)())


def test_errors_follow_the_fits_covariance(mixed):
    fit = bh.fit("y ~ x * a", mixed, cov="HC3")
    weights = np.array([0, 1, 0, 1])
    assert fit.slopes("x", by="a")["std_error"][1] == pytest.approx(math.sqrt(weights @ fit.covariance @ weights))
    assert fit.se["x"] != pytest.approx(bh.fit("y ~ x * a", mixed).se["x"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.slopes("zz"), "no predictor 'zz'"),
        (lambda fit: fit.slopes(3), "by its name"),
        (lambda fit: fit.slopes("b"), "b enters the model as a factor"),
        (lambda fit: fit.slopes("x"), "slope in x cannot be estimated"),
        (lambda fit: fit.slopes("m", at={"m": -1}), r"log\(m\) has no finite value"),
        (lambda fit: fit.slopes("m", at={"b": "wset"}), "Did you mean 'west'"),
        (lambda fit: fit.slopes("m", at={"x": "ten"}), "'ten'"),
        (lambda fit: fit.slopes("m", at={"x": []}), "needs a value"),
        (lambda fit: fit.slopes("m", at={"x": math.inf}), "needs a value"),
        (lambda fit: fit.slopes("m", at=[1]), "at must give"),
        (lambda fit: fit.slopes("m", level=95), "level must"),
        (lambda fit: fit.vertex("m"), r"Add I\(m\^2\)"),
        (lambda fit: fit.means("b", by="b"), "both"),
        (lambda fit: fit.means("b", average="cells"), "average must"),
        (lambda fit: fit.pairwise("b", at={"b": "east"}), "two or more"),
        (lambda fit: fit.pairwise("b", adjust="sidak"), "adjust must"),
        (lambda fit: fit.equations("x"), "not a factor"),
        (lambda fit: fit.difference({"m": 40}, {"b": "east"}), "Only one of the two"),
        (lambda fit: fit.difference({"mm": 40}, {"mm": 50}), "no predictor 'mm'"),
        (lambda fit: fit.difference({"x": 1}, {"x": 2}), "cannot be estimated"),
    ],
)
def test_refusals_name_the_cause(ask, message, mixed):
    with pytest.raises(bh.BetahatError, match=message):
        ask(bh.fit("y ~ x + z + total + log(m) + b", mixed))


def test_any_model_can_be_told(mixed):
    random = np.random.default_rng(1)
    data = mixed.assign(day=pd.date_range("2020-01-01", periods=len(mixed)), same=2.0, mean=mixed.b, flat=1.0)
    pool = [
        "x",
        "z",
        "total",
        "log(z)",
        "I(z^2)",
        "poly(u, 3)",
        "a",
        "b",
        "g",
        "C(k)",
        "k",
        "flag",
        "one",
        "inner",
        "day",
    ]
    pool += ["same", "mean", "I(x > 10)", 'I(g == "p")', "C(z > 2)", "lower(b)", "lag(y, 1)", "I(1/u)", "I(x * flag)"]
    told = 0
    for _ in range(120):
        terms = [random.choice([" * ", ":", " + "]).join(random.choice(pool, 2)) for _ in range(random.integers(3))]
        extra = random.choice(["1", "1", "0", "offset(z)"])
        formula = f"{random.choice(['y', 'y', 'log(y)', 'flat', 'I(2 * x)'])} ~ {' + '.join([extra, *terms])}"
        try:
            fit = bh.fit(formula, data[: random.choice([6, 12, 200, 200])], weights=random.choice([None, "w"]))
        except bh.BetahatError:
            continue
        told += 1
        assert "nan" not in " ".join([*fit.effects().sentences, *fit.explain()["meaning"]]), formula
        json.dumps(fit.effects().to_dict(), allow_nan=False)
        names = [name.key for name in fit._model.estimate.design.formula.predictors][:2]
        calls = [(method, ()) for method in ("equations", "standardized", "importance", "extensions")]
        calls += [(method, (name,)) for method in ("slopes", "vertex", "means", "pairwise") for name in names]
        for method, arguments in calls:
            try:
                str(getattr(fit, method)(*arguments))
            except bh.BetahatError:
                continue
    assert told > 60


def test_findings_tell_each_predictor_in_its_own_way():
    data = EXACT.assign(z=EXACT.z * 1000, y=(EXACT.x - 3) ** 2 * 5 + 2 * EXACT.z + (EXACT.g == "q"))
    assert bh.fit("y ~ g + z + poly(x, 2)", data).effects().sentences == (
        "As x increases, y falls and then rises, with its minimum at 3.",
        "For each further 1000 units of z, y is 2 higher.",
        "On average, y is 1 higher where g is q than where it is p.",
    )


def test_depreciation_of_used_cars(reference_data):
    cars = pd.read_csv(reference_data / "worked/used_mercedes.csv")
    y = np.log(cars.price)
    age, price = (values - values.groupby(cars.model).transform("mean") for values in (cars.age, y))
    common = bh.fit("log(price) ~ age + model", cars).slopes("age")
    assert common["depreciation"][0] == pytest.approx(1 - math.exp(age @ price / (age @ age)))
    own = (age * price).groupby(cars.model).sum() / (age * age).groupby(cars.model).sum()
    assert_allclose(bh.fit("log(price) ~ age * model", cars).slopes("age", by="model")["retained"], np.exp(own))
    small, big = (np.square(price - slope * age).sum() for slope in (common["slope"][0], cars.model.map(own)))
    added = bh.fit("log(price) ~ age + model", cars).extensions(squares=False)
    assert added["f"][0] == pytest.approx((small - big) / 4 / (big / 390))


def test_salaries_cross_classified(reference_data):
    salaries = pd.read_csv(reference_data / "worked/salary.csv")
    cells = salaries.groupby(["E", "M"])[["S", "X"]]
    means, within = cells.mean(), salaries[["S", "X"]] - cells.transform("mean")
    adjusted = means.S + within.S @ within.X / (within.X @ within.X) * (salaries.X.mean() - means.X)
    for formula in ("S ~ X + C(E) * C(M)", "S ~ X + C(E) * M"):
        fit = bh.fit(formula, salaries)
        assert_allclose(fit.means(["E", "M"])["mean"], adjusted)
        share = 0.5 if "C(M)" in formula else salaries.M.mean()
        assert_allclose(fit.means("E")["mean"], adjusted.unstack() @ [1 - share, share])


def test_march_temperatures(reference_data):
    stations = pd.read_csv(reference_data / "worked/us_march_temperature.csv")
    lat, lon, height = stations.latitude, stations.longitude, stations.elevation
    b = np.linalg.lstsq(np.column_stack([lat**0, lat, lon, height, lat * lon, lon**2]), stations.tmax)[0]
    fit = bh.fit("tmax ~ latitude * longitude + elevation + I(longitude^2)", stations)
    assert_allclose(fit.slopes("latitude", at={"longitude": [-120, -75]})["slope"], b[1] + b[4] * np.array([-120, -75]))
    assert fit.vertex("longitude", at={"latitude": 35})["vertex"][0] == pytest.approx(-(b[2] + 35 * b[4]) / 2 / b[5])
    miami, detroit = (
        {"latitude": 25.8, "longitude": -80.2, "elevation": 2},
        {"latitude": 42.3, "longitude": -83, "elevation": 190},
    )
    rows = [[1, a, o, e, a * o, o * o] for a, o, e in (miami.values(), detroit.values())]
    assert fit.difference(miami, detroit)["difference"][0] == pytest.approx(np.subtract(*rows) @ b)


def test_a_quadratic_in_a_root_has_no_vertex_at_a_negative_root():
    x = np.arange(1.0, 31)
    data = {"x": x, "y": (np.sqrt(x) + 3) ** 2 + np.random.default_rng(0).normal(0, 0.1, 30)}
    table = bh.fit("y ~ sqrt(x) + I(sqrt(x)^2)", data).vertex("x")
    assert np.isnan([table[name] for name in ("vertex", "lower", "upper")]).all()
    assert "negative sqrt(x)" in str(table)


def test_shares_that_were_never_counted_are_not_made_up():
    fit = bh.fit('body_mass_g ~ sex + I(species == "Gentoo")', bh.example("penguins"))
    with pytest.raises(bh.BetahatError, match="species enters the model only inside an expression"):
        fit.means("sex", average="proportional")
