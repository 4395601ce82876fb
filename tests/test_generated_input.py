"""Whatever formula and options a call is given, it answers or raises a BetahatError; and so does its result."""

import numpy as np
import pytest
from generating import DATA, ROWS, ask, generated, questions
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.design import transforms

NUMBERS = ["0", "1", "2", "3", "0.5", "-1", "1e300", "1e-300", "64", "1000001"]
FUNCTIONS = [*transforms.FUNCTIONS, "np.log2", "np.where", "s"]
SIGNS = ["+", "-", "*", "/", "^", ":", "**", ">", "==", "!=", "&", "|", "=", ",", "%in%", "%%", "//", "& !"]
LISTS = st.lists(st.sampled_from([*NUMBERS, "Inf", "-Inf", "pi", "'a'", "'2024-01-09'"]), max_size=3).map(", ".join)
SETTINGS = st.one_of(
    st.sampled_from([*NUMBERS, "4", "'week'", "'b'", "Treatment('b')"]),
    st.builds("{}c({})".format, st.sampled_from(["", "", "knots=", "Boundary.knots=", "levels="]), LISTS),
    st.sampled_from(["degree=1", "intercept=TRUE", "right=FALSE", "include.lowest=TRUE", "[-Inf, 1, Inf]"]),
)
WITH_SETTINGS = ["poly", "lag", "lead", "diff", "C", "relevel", "log", "round", *["ns", "bs", "cut", "fourier"] * 2]


def expressions(atoms, signs=SIGNS):
    def longer(parts):
        return st.one_of(
            st.builds("{} {} {}".format, parts, st.sampled_from(signs), parts),
            st.builds("({})".format, parts),
            st.builds("{}({})".format, st.sampled_from(FUNCTIONS), parts),
            st.builds(
                "{}({}, {})".format,
                st.sampled_from(WITH_SETTINGS),
                parts,
                st.lists(SETTINGS, min_size=1, max_size=2).map(", ".join),
            ),
            st.builds("{}({}, {}, {})".format, st.sampled_from(["ifelse", "pmin", "clip"]), parts, parts, parts),
            st.builds("{}(day)".format, st.sampled_from(["year", "month", "weekday", "hour"])),
            st.builds("{} %in% [{}]".format, parts, LISTS),
        )

    return st.recursive(st.sampled_from(atoms), longer, max_leaves=6)


def noise(words):
    return st.lists(st.sampled_from([*words, *SIGNS, *"()[]!$`'\"~. "]) | st.text(max_size=2), max_size=10).map("".join)


ARITHMETIC = expressions([*DATA, *DATA, *NUMBERS, '"a"', "pi"], SIGNS[:4] * 3 + SIGNS)
TERMS = expressions([*DATA, "x", "g", "k"], ["+", "+", "*", ":", "/", "-"]) | st.builds("I({})".format, ARITHMETIC)
FORMULAS = st.one_of(
    st.builds("y ~ {}{}".format, st.sampled_from(["", "", "0 + ", ". - "]), TERMS),
    st.builds("{} ~ {}".format, ARITHMETIC, TERMS),
    st.builds("y ~ {}".format, ARITHMETIC),
    st.builds("y ~ {} | {}".format, TERMS, TERMS),
    noise([*DATA, *FUNCTIONS, *NUMBERS]),
)


# Most of those are refused, so these are made of parts that each make sense.
SOUND_TERMS = [
    *("x", "x", "z", "g", "k", "on", "t", "day", "one", "wave", "C(k)", "I(x^2)", "log(z)", "scale(x)", "poly(z, 2)"),
    *("ns(x, 3)", "bs(z, df=4)", "bs(x, knots=[0], degree=1)", "ns(day, df=2)", "cut(z, 3)", "cut(x, [-Inf, 0, Inf])"),
    *("month(day)", "quarter(day)", "weekday(day)", "year(day)", "fourier(t, 12, 2)", "fourier(day, 'year', 1)"),
    *("lag(y)", "lag(x, 2)", "lead(z)", "diff(x)", "lag(g)", "ns(lag(z), 2)", "offset(z)", "I(t > 2040)"),
]
SOUND_FORMULAS = st.builds(
    "{} ~ {}{}{}".format,
    st.sampled_from(
        ["y"] * 6 + ["log(y)", "sqrt(y)", "I(1/y)", "diff(y)", "scale(y)", "on", "one", "cbind(y, log(z))"]
    ),
    st.sampled_from([""] * 5 + ["0 + "]),
    st.recursive(
        st.sampled_from(SOUND_TERMS),
        lambda parts: st.builds("{} {} {}".format, parts, st.sampled_from("++++*:/"), parts),
        max_leaves=4,
    ),
    st.sampled_from([""] * 9 + [" | g", " | g + wave", " | k:on", " | quarter(day)", " | cut(z, 3)", " | t", " | one"]),
)
ROLES = [
    *({"weights": weights} for weights in ("k", "z", "1/z^2", "exp(x)", "on", "lag(z)")),
    *({"weights": weights, "weighting": kind} for weights in ("k", "k + 1") for kind in ("frequency", "sampling")),
    *({"cov": cov} for cov in ("HC0", "HC1", "HC2", "HC3", "HAC", "HAC(2)")),
    *({"cluster": cluster} for cluster in ("g", "on", "one", "t", ["g", "wave"], ["g", "k", "on"])),
    *({"cluster": cluster, "cov": "CR2"} for cluster in ("g", "k")),
    *({"time": time} for time in ("t", "day")),
    *({"time": "t", "errors": errors} for errors in ("AR", "AR(0)", "AR(1)", "AR(3)", "AR(30)")),
    *({"unit": "g", "time": "wave"} | more for more in ({}, {}, {"cov": "DK"}, {"cov": "DK(9)"}, {"errors": "AR(1)"})),
    {"exclude": [1, 7]},
    {"label": "t", "exclude": 2003},
    {"exclude": list(range(4, ROWS))},
]
ODD_ROLES = st.one_of(
    st.fixed_dictionaries({"weights": ARITHMETIC | noise([*DATA, *NUMBERS])}),
    st.dictionaries(st.sampled_from(["time", "unit", "cluster", "label"]), st.sampled_from([*DATA, "", "g:k"])),
    st.dictionaries(st.sampled_from(["cov", "errors"]), noise(["AR", "HAC", "DK", "CR", "HC", *NUMBERS])),
)
OPTIONS = st.lists(st.sampled_from(ROLES), max_size=2).map(
    lambda roles: {k: v for one in roles for k, v in one.items()}
)
CALLS = {
    "select": lambda formula, **options: bh.select(formula, DATA, **options),
    "groups": lambda formula, **options: bh.fit_many(formula, DATA, by="on", **options),
    "windows": lambda formula, **options: bh.fit_many(formula, DATA, window=30, **options),
    "responses": lambda formula, **options: bh.fit_many(f"cbind(z, y) ~{formula.partition('~')[2]}", DATA, **options),
    "ar": lambda formula, time="t", **_: bh.ar(formula, DATA, max_order=2, time=time),
    "average": lambda formula, **options: bh.average(formula, DATA, **options),
    "lasso": lambda formula, cov=None, errors=None, **options: bh.shrink(formula, DATA, folds=3, **options),
    "ridge": lambda formula, cov=None, errors=None, **options: bh.shrink(formula, DATA, "ridge", 0.1, **options),
}
fewer = settings(generated, max_examples=generated.max_examples // 5)


def check_round_trip(model, path):
    """A loaded model prints and predicts as the one that was saved."""

    def shown(one):
        try:
            if isinstance(one, bh.Autoregression):  # whose summary tests the residuals too, if it has them
                return str(one.fit), str(one.forecast(2, seed=0))
            return str(one), str(one.predict(DATA))
        except bh.BetahatError as error:
            return type(error)

    model.save(path)
    assert shown(bh.load(path)) == shown(model)


def check_fit(formula, options, data, path):
    try:
        fit = bh.fit(formula, DATA, **options)
    except bh.BetahatError:
        return
    if options.get("weighting") != "frequency":
        assert len(fit.residuals) == fit.n == ROWS - sum(fit.dropped.values())
    if not {"weights", "errors"} & set(options):
        assert np.sum(fit.residuals**2) == pytest.approx(fit.sse, rel=1e-6, abs=1e-12 * np.sum(fit.fitted**2))
    ask(fit, ["to_dict", *data.draw(questions(fit))])
    check_round_trip(fit, path)


@generated
@given(FORMULAS, OPTIONS | st.just({}), st.data())
def test_any_formula(tmp_path, formula, options, data):
    check_fit(formula, options, data, tmp_path / "model.json")


@generated
@given(SOUND_FORMULAS, st.one_of(OPTIONS, OPTIONS, OPTIONS, ODD_ROLES), st.data())
def test_any_options(tmp_path, formula, options, data):
    check_fit(formula, options, data, tmp_path / "model.json")


@pytest.mark.parametrize("call", CALLS)
@fewer
@given(st.one_of(SOUND_FORMULAS, SOUND_FORMULAS, FORMULAS), OPTIONS | st.just({}), st.data())
def test_the_other_calls_that_take_a_formula(tmp_path, call, formula, options, data):
    try:
        model = CALLS[call](formula, **options)
    except bh.BetahatError:
        return
    ask(model, ["to_dict", *data.draw(questions(model))])
    check_round_trip(model.fit if call == "select" else model, tmp_path / "model.json")


@pytest.mark.parametrize(
    ("call", "formula"),
    [
        ("select", "y ~ lead(k, 2)"),
        ("ar", "y ~ 0 + I(1 %in% [0])"),
        ("groups", "y ~ x + k - k"),
        ("responses", "y ~ x - k"),
        ("windows", "sqrt(y) ~ 0 + offset(z)"),
        ("average", "on ~ 0 + ns(lag(z), 2)"),
    ],
)
def test_what_long_runs_have_found(tmp_path, call, formula):
    model = CALLS[call](formula)
    assert model.to_dict()
    check_round_trip(model.fit if call == "select" else model, tmp_path / "model.json")
