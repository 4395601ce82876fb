"""Whatever a parser is given, it answers or raises a BetahatError."""

import json
from contextlib import suppress

import numpy as np
import pytest
from generating import generated
from hypothesis import given
from hypothesis import strategies as st

import betahat as bh
from betahat.design import transforms
from betahat.estimation import saved

_rng = np.random.default_rng(0)
DATA = {
    "y": _rng.uniform(1, 9, 24),
    "x": np.where(np.arange(24) == 5, np.nan, _rng.normal(size=24)),
    "k": np.arange(24) % 3,
    "t": np.arange(24) + 2000,
    "g": list("abcdefgh" * 3),
    "on": np.arange(24) % 2 == 0,
    "day": np.datetime64("2024-01-01") + np.arange(24),
    "one": np.ones(24),
}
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


def ask(model, new):
    for question in (str, bh.Fit.to_dict, lambda fit: str(fit.predict(new))):
        with suppress(bh.BetahatError):
            question(model)


@generated
@given(FORMULAS, st.sampled_from([None, None, "k"]), st.sampled_from([None, "t", "day"]))
def test_formulas(tmp_path, formula, weights, time):
    try:
        fit = bh.fit(formula, DATA, weights, time)
    except bh.BetahatError:
        return
    assert len(fit.residuals) == fit.n == 24 - sum(fit.dropped.values())
    ask(fit, DATA)
    fit.save(tmp_path / "model.json")
    assert str(bh.load(tmp_path / "model.json")) == str(fit)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from(["g", "x", "ar"]),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.text(max_size=2), parts, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"
    models = [
        bh.fit("log(y) ~ poly(x, 2) + C(k) + lag(y) + one", DATA, time="t"),
        bh.fit("y ~ 0 + on + scale(x)", DATA, "y", cov="HC3"),
        bh.fit("y ~ ns(x, 3) + bs(t, 4) + cut(x, 2)", DATA),
    ]
    return [(model.save(path), path.read_text())[1] for model in models]


@generated
@given(st.data())
def test_saved_models(documents, tmp_path, data):
    """One field is changed, and the checksum made to match, so that the checks behind it are reached."""
    document = json.loads(data.draw(st.sampled_from(documents)))
    holder, key = document, "content"
    while isinstance(holder[key], dict | list) and holder[key] and (key == "content" or data.draw(st.booleans())):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = data.draw(VALUES)
    document["checksum"] = saved._checksum(document["content"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    try:
        model = bh.load(tmp_path / "model.json")
    except bh.BetahatError:
        return
    with np.errstate(all="ignore"):  # a forged number may well overflow
        ask(model, DATA)
