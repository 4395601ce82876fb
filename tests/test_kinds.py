"""Every public question is put to every kind of fit.

Each answer is held to that of a twin (the same model by other means: dummies, repeated rows, columns made by hand),
or to a covariance worked out here; or else it is refused, and the table says where. None is the plain fit's answer.
"""

import json
import pickle
import re
import subprocess
import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import linalg

import betahat as bh
from betahat.cli import main

UNITS, TIMES = 12, 10
N = UNITS * TIMES
BASE = "x + z + I(z^2) + g"
FORMULA = f"y ~ {BASE}"


def made():
    rng = np.random.default_rng(36)  # for which two-way clusters need no repair of a negative eigenvalue
    unit, t = np.divmod(np.arange(N), TIMES)
    x, z, g = rng.integers(0, 3, N) + 1.0, rng.integers(-1, 3, N) + 0.0, rng.integers(0, 3, N)
    v, errors = rng.uniform(0, 9, N), linalg.toeplitz(0.6 ** np.arange(N), np.eye(N)[0]) @ rng.normal(size=N)
    y = 30 + 2 * x + z - z**2 + g + rng.normal(size=UNITS)[unit] + np.sin(v) + errors
    columns = {
        "y": y,
        "x": x,
        "z": z,
        "v": v,
        "g": np.array(list("abc"))[g],
        "unit": [f"u{u}" for u in unit],
        "t": t,
        "i": np.arange(N),
    }
    columns |= {"w": rng.integers(1, 4, N), "day": np.datetime64("2020-01-01") + np.arange(N), "all": ["all"] * N}
    return pl.DataFrame(columns).with_columns(
        twice=2 * pl.col("x"),
        log_y=pl.col("y").log(),
        inverse=1 / pl.col("x"),
        before=pl.col("v").shift().over("unit"),
        band=pl.when(pl.col("v") <= 4).then(pl.lit("a")).otherwise(pl.lit("b")),
        month_name=pl.col("day").dt.month().cast(str).str.pad_start(2, "m"),
        side=pl.when(pl.col("t") < 5).then(pl.lit("p")).otherwise(pl.lit("q")),
        left=pl.format("l{}", pl.col("t") // 5 * 2 + pl.col("i") % 2),
        right=pl.format("r{}", pl.col("t") // 5 * 2 + pl.col("i") // 10 % 2),
        **{f"v{k}": pl.col("v") ** k for k in (2, 3)},
    )


DATA = made()
NEW = DATA[10:14]  # the start of a unit, so that its lags are those that were fitted

# name: what is added to the formula (or a whole formula), and the options
KINDS = {
    "plain": ("", {}),
    "precision": ("", {"weights": "w"}),
    "frequency": ("", {"weights": "w", "weighting": "frequency"}),
    "sampling": ("", {"weights": "w", "weighting": "sampling"}),
    "expression": ("", {"weights": "1/x"}),
    "robust": ("", {"cov": "HC3"}),
    "clustered": ("", {"cluster": "unit"}),
    "two-way": ("", {"cluster": ["unit", "t"]}),
    "CR2": ("", {"cluster": "unit", "cov": "CR2"}),
    "DK": ("", {"unit": "unit", "time": "t", "cov": "DK(2)"}),
    "absorbed": ("| unit", {}),
    "absorbed robust": ("| unit + t", {"cov": "HC1", "weights": "w"}),
    "panel": ("+ lag(v)", {"unit": "unit", "time": "t"}),
    "spline": ("+ bs(v, df=3)", {}),
    "cut": ("+ cut(v, [0, 4, 9])", {}),
    "calendar": ("+ month(day)", {}),
    "transformed": (f"log(y) ~ {BASE}", {}),
    "AR": ("", {"time": "i", "errors": "AR(1)"}),
    "excluded": ("", {"exclude": [5, 60]}),
    "aliased": ("+ twice", {}),
    "unidentified": ("+ left + right", {}),
    "selected": ("", {}),
    "loaded": ("", {}),
}
# The same model by other means: its formula, data and options.
TWINS = {
    "frequency": (FORMULA, DATA[np.repeat(np.arange(N), DATA["w"]).tolist()], {}),
    "sampling": (FORMULA, DATA, {"weights": "w", "cov": "HC1"}),
    "expression": (FORMULA, DATA, {"weights": "inverse"}),
    "absorbed": (f"{FORMULA} + unit", DATA, {}),
    "absorbed robust": (f"{FORMULA} + unit + C(t)", DATA, {"cov": "HC1", "weights": "w"}),
    "panel": (f"{FORMULA} + before", DATA, {}),
    "spline": (f"{FORMULA} + v + v2 + v3", DATA, {}),
    "cut": (f"{FORMULA} + band", DATA, {}),
    "calendar": (f"{FORMULA} + month_name", DATA, {}),
    "transformed": (f"log_y ~ {BASE}", DATA, {}),
    "excluded": (FORMULA, DATA.filter(~pl.col("i").is_in([4, 59])), {}),
    "aliased": (FORMULA, DATA, {}),
    "unidentified": (f"{FORMULA} + left + I(right == 'r1') + I(right == 'r3')", DATA, {}),
    "selected": (FORMULA, DATA, {}),
    "loaded": (FORMULA, DATA, {}),
}


ROBUST = ("robust", "clustered", "two-way", "CR2", "DK")
ABSORBED = ("absorbed", "absorbed robust")
NOT_CLASSICAL = (*ROBUST, "sampling", "absorbed robust", "AR")
NEED_ROWS = "press predicted_r_squared fitted residuals innovations update without lack_of_fit design compare"

# The questions, the kinds that refuse them, and the reason that they give. The first line that applies counts.
REFUSED = [
    ("absorbed", set(KINDS) - set(ABSORBED), "absorbs no factor"),
    (f"{NEED_ROWS} extensions rows diagnose", ["loaded"], "needs the fitted rows"),
    ("press predicted_r_squared importance extensions compare select", ["AR"], r"AR\(1\)|autoregress"),
    ("calibrate", ABSORBED, "absorbs"),
    ("calibrate", set(NOT_CLASSICAL) - {"sampling"}, "one independent case"),
    ("calibrate", ["aliased"], "cannot be estimated"),
    ("probability posterior lack_of_fit", NOT_CLASSICAL, "independent"),
    ("lack_of_fit", ["panel", "spline", "cut", "calendar"], "needs replicates"),
    ("fit_many", [*ABSORBED, "CR2", "DK", "panel", "AR", "excluded"], "absorb|CR2|unit|errors|exclude"),
]
# Where a kind and its twin are meant to differ.
DIFFERENT = [
    ("f f_p_value importance collinearity", ABSORBED, "they are of the terms, within the absorbed levels"),
    ("predict", ["absorbed robust"], "the levels' effects have no robust covariance"),
    ("predict calibrate", ["sampling"], "a new case's spread does not depend on a sampling weight"),
    ("calibrate", ["expression"], "the weight follows the x that is sought"),
    ("without", ["frequency"], "a row goes with all its repeats"),
]
# What describes the least-squares line, and so is the plain fit's under every robust covariance.
OF_THE_LINE = """n df_resid sigma sse ssr sst r_squared adj_r_squared aic bic log_likelihood press predicted_r_squared
    fitted residuals innovations coef sums_of_squares importance collinearity rows"""


def entry(table, kind, question):
    return next((text for names, kinds, text in table if question in names.split() and kind in kinds), None)


def formula_of(kind):
    more = KINDS[kind][0]
    return more if "~" in more else f"{FORMULA} {more}".strip()


def reloaded(fit):
    fit.save("fit.json")
    return bh.load("fit.json")


@cache
def fitted(kind):
    if kind == "selected":
        return bh.select(f"{FORMULA} + w", DATA, criterion="bic").fit
    fit = bh.fit(formula_of(kind), DATA, **KINDS[kind][1])
    return reloaded(fit) if kind == "loaded" else fit


@cache
def twin(kind):
    formula, data, options = TWINS[kind]
    return bh.fit(formula, data, **options)


@pytest.fixture(autouse=True)
def in_a_folder_with_the_data(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "kinds"
    if not folder.exists():
        folder.mkdir()
        DATA.write_parquet(folder / "d.parquet")
        NEW.write_parquet(folder / "new.parquet")
    monkeypatch.chdir(folder)


def ask(fit, method, *arguments, **options):
    """A method's result, which must print, and must not show an absorbed fit's hidden intercept."""
    result = getattr(fit, method)
    result = result(*arguments, **options) if callable(result) and method != "errors" else result
    text = str(result).replace("with the Intercept and one term", "")  # a legend
    assert "Intercept" not in text or "|" not in fit.formula or method == "equations"  # which says that it averages
    return result


def cells(table, names, term=None):
    rows = slice(None) if term is None else list(table[table.columns[0]]).index(term)
    return [table[name][rows] for name in names.split()]


def table_of(method, *arguments, columns, term=None, **options):
    return lambda fit: cells(ask(fit, method, *arguments, **options), columns, term)


def printed(method, *arguments):
    """For an answer in words, or one that names what differs from the twin: it has no numbers to compare."""
    return lambda fit: [ask(fit, method, *arguments)][:0]


def f_test(test):
    return test.f, test.df, test.p_value


def core(fit):
    return fit.coef["z"], fit.se["z"], fit.p_values["z"]


def others_of_x(fit):
    case = NEW.row(1, named=True) | {"day": "2020-01-12", "lag(v)": NEW["v"][0]}
    used = re.findall(r"lag\(v\)|\w+", fit.formula.split("~")[1].split("|")[0])
    return {name: case[name] for name in used if name in case and name != "x"}


def calibrate(fit):
    reading = np.log(33) if "log_y" in fit.formula else 33
    return cells(ask(fit, "calibrate", reading, at=others_of_x(fit)), "estimate lower")


def probability(fit):
    event = f"log_y > {np.log(33)}" if "log_y" in fit.formula else "y > 33"
    return cells(ask(fit, "probability", event, NEW), "probability")


def posterior(fit):
    found = ask(fit, "posterior", draws=200, seed=0)
    assert ("Intercept" in found.to_table().columns) == ("Intercept" in fit.coef)
    return *cells(found.summary(), "median sd", "z"), found.contour_probability("z")


def side_by_side(fit):
    table = bh.side_by_side(fit, digits=9)
    assert ("Intercept" in table["term"]) == ("|" not in fit.formula)
    return [float(part.strip("()")) for part in cells(table, "(1)", "z")[0].split()]


def covariance(fit):
    place = list(fit.coef).index("z")
    return fit.covariance[place, place] ** 0.5


def to_dict(fit):
    whole = json.loads(json.dumps(ask(fit, "to_dict"), allow_nan=False))
    return [row["std_error"] for row in whole["coefficients"] if row["term"] == "z"]


def report(fit):
    fit.report("fit.html")
    page = Path("fit.html").read_text("utf-8")
    assert f"{fit.n} used" in page
    assert ">Intercept<" not in page or "|" not in fit.formula
    return ()


ERRORS = "std_error p_value lower"
NUMBERS = "n df_resid sigma sse ssr sst r_squared adj_r_squared f f_p_value aic bic log_likelihood press"
WORDS = "formula terms aliased notes dropped errors within_r_squared absorbed summary page effects explain diagnose"
QUESTIONS = {
    **{name: lambda fit, name=name: ask(fit, name) for name in NUMBERS.split()},
    **{name: lambda fit, name=name: ask(fit, name) for name in NEED_ROWS.split()[1:5]},
    **{name: lambda fit, name=name: ask(fit, name)["z"] for name in ("coef", "se", "p_values")},
    **{name: printed(name) for name in WORDS.split()},
    **{one.__name__: one for one in (calibrate, probability, posterior, side_by_side, covariance, to_dict, report)},
    "coefficients": table_of("coefficients", columns=f"estimate {ERRORS}", term="z"),
    "predict": table_of("predict", NEW, columns="prediction mean_lower lower"),
    "update": lambda fit: core(fit.update(". ~ . + x:z")),
    "without": lambda fit: core(fit.without([2])),
    "save": lambda fit: (*core(reloaded(fit)), *cells(reloaded(fit).slopes("z"), f"slope {ERRORS}")),
    "pickle": lambda fit: core(pickle.loads(pickle.dumps(fit))),  # noqa: S301
    "sums_of_squares": lambda fit: ask(fit, "sums_of_squares")["sum_sq"][-2:],
    "anova": lambda fit: [cells(ask(fit, "anova", type), "f p_value", "g") for type in (2, 3)],
    "test": lambda fit: f_test(ask(fit, "test", "z = 1")),
    "lack_of_fit": lambda fit: f_test(ask(fit, "lack_of_fit")),
    "derive": table_of("derive", "2 * z", columns="estimate std_error lower"),
    "design": lambda fit: (*cells(ask(fit, "design", "covariance"), "z", "z"), len(ask(fit, "design"))),
    "compare": lambda fit: f_test(bh.compare(fit.update(". ~ . - g"), fit)),
    "slopes": table_of("slopes", "z", at={"z": 0}, columns=f"slope {ERRORS}"),
    "equations": lambda fit: cells(ask(fit, "equations", "g").table.take([2]), "estimate std_error"),
    "vertex": table_of("vertex", "z", columns="vertex lower upper"),
    "difference": table_of("difference", {"z": 1}, {"z": 0}, columns=f"difference {ERRORS}"),
    "means": table_of("means", "g", average="rows", columns="mean std_error"),
    "pairwise": table_of("pairwise", "g", columns=f"difference {ERRORS}"),
    "contrast": table_of("contrast", "g", [1, 1, -2], columns=f"estimate {ERRORS}"),
    "standardized": table_of("standardized", columns="estimate std_error", term="z"),
    "importance": table_of("importance", columns="last", term="g"),
    "extensions": table_of("extensions", columns="r_squared f p_value", term="x:z"),
    "collinearity": table_of("collinearity", columns="se_factor", term="g"),
    "rows": table_of("rows", columns="residual studentized leverage cooks_distance"),
    "plot": printed("plot", "coefficients"),
}


@cache
def answer(fit, question):
    found = QUESTIONS[question](fit)
    parts = found if isinstance(found, list | tuple) else [found]
    return np.concatenate([[], *(np.ravel(part) for part in parts)])


def agree(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-10)


def refusal(kind, question):
    """A context in which the call is refused with its reason, if the table says so."""
    reason = entry(REFUSED, kind, question)
    return pytest.raises(bh.BetahatError, match=reason) if reason else nullcontext()


def test_every_public_method_and_command_is_asked():
    assert {name for name in dir(bh.Fit) if not name.startswith("_")} <= set(QUESTIONS)
    listed = subprocess.run([sys.executable, "-m", "betahat", "--help"], capture_output=True, text=True).stdout
    commands = set(re.findall(r"^  (\w+)  +[A-Z]", listed, re.MULTILINE))
    assert commands - {"columns", "population", "ar", "acf"} == set(COMMANDS)  # those four take no fit


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_question(kind, question):
    fit = fitted(kind)
    with refusal(kind, question):
        found = answer(fit, question)
    if entry(REFUSED, kind, question) or not len(found) or kind == "plain":
        return
    if entry(DIFFERENT, kind, question):
        assert np.isfinite(found).any()
    elif kind in TWINS:
        agree(found, answer(twin(kind), question))
    elif kind in ROBUST and question in OF_THE_LINE.split():
        agree(found, answer(fitted("plain"), question))
    elif question not in ("n", "df_resid"):
        assert not np.allclose(found, answer(fitted("plain"), question), atol=0)


def by_hand(kind):
    """The coefficients, their covariance and the leverages, from the textbook's formulas."""
    y, x, z, g, w, unit, t = (DATA[name].to_numpy() for name in ("y", "x", "z", "g", "w", "unit", "t"))
    X = np.c_[np.ones(N), x, z, z**2, g == "b", g == "c"]
    if kind in ("precision", "AR"):
        errors = linalg.toeplitz(fitted(kind).errors.phi[0] ** np.arange(N)) if kind == "AR" else np.diag(1 / w)
        root = np.linalg.cholesky(errors)
        X, y = np.linalg.solve(root, X), np.linalg.solve(root, y)
    bread = np.linalg.inv(X.T @ X)
    b, rest = bread @ X.T @ y, np.eye(N) - X @ bread @ X.T
    e, same_unit, same_time, small = rest @ y, unit[:, None] == unit, t[:, None] == t, (N - 1) / (N - 6)
    if kind == "CR2":
        e = linalg.fractional_matrix_power(rest * same_unit, -0.5).real @ e
    related = {
        "robust": np.diag(np.diag(rest) ** -2),
        "clustered": same_unit * small * UNITS / (UNITS - 1),
        "two-way": (same_unit | same_time) * small * TIMES / (TIMES - 1),
        "CR2": same_unit,
        "DK": np.maximum(1 - abs(t[:, None] - t) / 3, 0) * small * TIMES / (TIMES - 1),
    }
    if kind not in related:
        return b, bread * (e @ e) / (N - 6), 1 - np.diag(rest)
    return b, bread @ X.T @ (np.outer(e, e) * related[kind]) @ X @ bread, 1 - np.diag(rest)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in TWINS])
def test_a_kind_without_a_twin_has_the_covariance_worked_out_by_hand(kind):
    b, V, leverage = by_hand(kind)
    agree(fitted(kind).rows()["leverage"], leverage)
    of_z, square, levels = np.eye(6)[2], np.eye(6)[3], np.eye(6)[4:]
    combinations = dict.fromkeys(("coefficients", "slopes", "side_by_side", "save", "pickle"), of_z)
    combinations |= {"derive": 2 * of_z, "difference": of_z + square, "contrast": [1, -2] @ levels, "equations": of_z}
    for question, weights in combinations.items():
        agree(answer(fitted(kind), question)[:2], [weights @ b, (weights @ V @ weights) ** 0.5])
    for question in ("se", "covariance", "to_dict"):
        agree(answer(fitted(kind), question), V[2, 2] ** 0.5)
    agree(answer(fitted(kind), "test")[0], (b[2] - 1) ** 2 / V[2, 2])
    if kind != "CR2":  # which scales a joint F
        agree(answer(fitted(kind), "anova")[0], b[4:] @ np.linalg.solve(V[4:, 4:], b[4:]) / 2)


FROM_DATA = [kind for kind in KINDS if kind not in ("selected", "loaded")]


@pytest.mark.parametrize("kind", FROM_DATA)
def test_other_ways_to_the_same_fit_keep_every_role(kind):
    fit, formula, options = fitted(kind), formula_of(kind), KINDS[kind][1]
    agree(answer(fit, "update"), core(bh.fit(formula.replace("+ g", "+ g + x:z"), DATA, **options)))
    without = options | {"exclude": [2, *options.get("exclude", ())]}
    agree(answer(fit, "without"), core(bh.fit(formula, DATA, **without)))
    with refusal(kind, "select"):
        agree(core(bh.select(formula, DATA, keep=fit.terms, **options).fit), core(fit))
    with refusal(kind, "fit_many"):
        many = bh.fit_many(formula, DATA, by="all", **options)
        agree(np.ravel([core(many)]), core(fit))
        agree(list(many["all"].coef.values()), list(fit.coef.values()))


def test_side_by_side_says_what_kind_each_fit_is():
    table = bh.side_by_side({kind: fitted(kind) for kind in ("plain", "absorbed", "two-way", "CR2", "AR")}, stars=True)
    rows = {row.pop("term"): list(row.values()) for row in table.rows()}
    assert rows["unit effects"] == ["", "yes", "", "", ""]
    assert rows["Standard errors"] == ["classical", "classical", "clustered", "CR2", "AR(1)"]
    assert rows["Clusters"] == ["", "", "12 (unit); 10 (t)", "12 (unit)", ""]
    for name, p in fitted("CR2").p_values.items():
        assert rows[name][3].count("*") == sum(p < limit for limit in (0.05, 0.01, 0.001))


# command: its arguments, and the question whose numbers it must print
COMMANDS = {
    "fit": ([], "coefficients"),
    "predict": ([], "predict"),
    "anova": ([], "anova"),
    "test": (["-H", "z = 1"], "test"),
    "derive": (["-e", "2 * z"], "derive"),
    "compare": ([], "compare"),
    "design": (["--matrix", "covariance"], "coefficients"),
    "effects": (["--pairwise", "g"], "pairwise"),
    "calibrate": (["--y", "33"], "calibrate"),
    "importance": ([], "importance"),
    "posterior": ([], "posterior"),
    "probability": (["--event", "y > 33", "--new", "new.parquet"], "probability"),
    "select": (["--keep", "x + z + I(z^2) + g"], "select"),
    "extensions": ([], "extensions"),
    "diagnose": ([], "diagnose"),
    "rows": ([], "rows"),
    "collinearity": ([], "collinearity"),
    "plot": (["-k", "coefficients", "-o", "fit.svg"], "plot"),
    "report": (["-o", "fit.html"], "report"),
}


def command_line(kind, command):
    fit, formula = fitted(kind), formula_of(kind)
    model = [formula, "d.parquet"]
    for name, value in KINDS[kind][1].items():
        model += [word for one in np.atleast_1d(value) for word in (f"--{name}", str(one))]
    if kind == "loaded" or command == "predict":
        fit.save("fit.json")
        model = ["fit.json", *["new.parquet"] * (command == "predict")]
    if command == "compare":
        model.insert(0, formula.replace(" + g", ""))
    if command == "calibrate":
        model += ["--at", ", ".join(f"{name}={value}" for name, value in others_of_x(fit).items())]
    return ["betahat", command, *model, *COMMANDS[command][0], "--json"]


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        (kind, command)
        for kind in (*FROM_DATA, "loaded")
        for command in COMMANDS
        if (kind, command) != ("loaded", "select")
        if command not in ("plot", "report") or kind in ("absorbed robust", "AR", "loaded")  # drawing is slow
    ],
)
def test_a_command_gives_what_its_method_does(kind, command, monkeypatch, capsys):
    question = COMMANDS[command][1]
    monkeypatch.setattr(sys, "argv", command_line(kind, command))
    try:
        status = main()
    except SystemExit as stop:
        status = stop.code
    output = capsys.readouterr()
    if reason := entry(REFUSED, kind, question):
        assert status == 2
        assert re.search(reason, output.err)
        return
    assert not status, output.err
    assert kind not in ABSORBED or '"Intercept' not in output.out
    numbers = []
    json.loads(output.out, parse_float=lambda text: numbers.append(float(text)))
    if command == "design":
        expected = answer(fitted(kind), "se") ** 2
    elif question in ("select", "diagnose", "plot", "report"):
        assert output.out.strip() not in ("", "{}", "[]")
        return
    else:
        expected = answer(fitted(kind), question)[: 2 if command == "posterior" else None]
    for value in expected[np.isfinite(expected) & (expected % 1 != 0)]:
        assert np.isclose(numbers, value, rtol=1e-6, atol=1e-12).any(), value
