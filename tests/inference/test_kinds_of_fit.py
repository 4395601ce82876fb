"""Each question on each kind of fit agrees with the equivalent plain fit, or is refused with its reason."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.estimation.refitting import fitted

RNG = np.random.default_rng(0)
N = 240
DATA = pd.DataFrame({"firm": RNG.choice(list("ABCDEFGH"), N), "year": RNG.choice(["p", "q", "r"], N)})
DATA = DATA.assign(x=RNG.integers(1000, 1004, N), g=RNG.choice(["a", "b"], N), w=RNG.integers(1, 4, N), t=range(N))
DATA = DATA.assign(size=DATA["firm"].map(ord) ** 2 % 7, state=DATA["firm"] < "E", school=RNG.integers(0, 12, N))
DATA["y"] = 9 + (DATA["x"] - 1000) / 2 + (DATA["g"] == "a") + DATA["size"] / 3 + RNG.normal(size=N)
CASE = {"x": 1002, "g": "b", "firm": "C", "year": "q"}


def loaded(fit, folder):
    fit.save(folder / "model.json")
    return bh.load(folder / "model.json")


def rows(table, terms=("x", "g", "x:g")):
    return [
        row[name] for row in table.rows() if row["term"] in terms for name in ("df", "sum_sq", "f", "p_value", "share")
    ]


def numbers(test):
    return [test.f, test.df, test.df_resid, test.p_value]


def smaller(fit, right):
    return fit.formula.replace("x * g", right)


QUESTIONS = {
    "anova 1": lambda fit: rows(fit.anova(1)),
    "anova 2": lambda fit: rows(fit.anova(2)),
    "anova 3": lambda fit: rows(fit.anova(3)),
    "sums": lambda fit: [*fit.sums_of_squares()["sum_sq"], *fit.sums_of_squares()["df"]],
    "term": lambda fit: numbers(fit.test("g + x:g")),
    "equation": lambda fit: numbers(fit.test("x = 0.4", "x:g")),
    "derive": lambda fit: [fit.derive("exp(x) * x:g[T.b]")[name][0] for name in ("estimate", "std_error", "lower")],
    "covariance": lambda fit: fit.design("covariance")["x"][-3:],
    "predict": lambda fit: [fit.predict(CASE)[name][0] for name in ("prediction", "y_median", "y_mean")],
    "X": lambda fit: fit.design()["x:g[T.b]"],
    "lack of fit": lambda fit: numbers(fit.lack_of_fit()),
    "compare": lambda fit: numbers(bh.compare(smaller(fit, "x"), fit)),
    "compare by rows": lambda fit: numbers(bh.compare(smaller(fit, "I(2 * x)"), fit)),
}
NEED_ROWS = ("X", "lack of fit", "compare", "compare by rows")
ABSORBED, DUMMIES = "sqrt(y) ~ x * g | firm + year", "sqrt(y) ~ firm + year + x * g"
REPEATED = DATA.loc[DATA.index.repeat(DATA["w"])]
KINDS = {
    "absorbed": ({}, DATA, {}),
    "precision": ({"weights": "w"}, DATA, {"weights": "w"}),
    "frequency": ({"weights": "w", "weighting": "frequency"}, REPEATED, {}),
    "sampling": ({"weights": "w", "weighting": "sampling"}, DATA, {"weights": "w", "weighting": "sampling"}),
    "HC3": ({"cov": "HC3"}, DATA, {"cov": "HC3"}),
    "clustered": ({"cluster": "school"}, DATA, {"cluster": "school"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_absorbed_factors_answer_as_their_dummies_do(kind, tmp_path):
    options, data, plain_options = KINDS[kind]
    fit, plain = bh.fit(ABSORBED, DATA, **options), bh.fit(DUMMIES, data, **plain_options)
    saved = loaded(fit, tmp_path)
    for name, ask in QUESTIONS.items():
        if name == "lack of fit" and fit.to_dict()["cov"] != "classical":
            with pytest.raises(bh.ModelError, match="only for the classical model"):
                ask(fit)
            continue
        assert ask(fit) == pytest.approx(ask(plain), rel=1e-6), name
        if name in NEED_ROWS:
            with pytest.raises(bh.ModelError, match="needs the fitted rows"):
                ask(saved)
        else:
            assert ask(saved) == pytest.approx(ask(plain), rel=1e-6), name


@pytest.mark.parametrize("right", ["x * g", "x + size", "poly(x, 2) + g:x", "1"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_absorbed_factors_own_test(right, weights, tmp_path):
    fit, plain = (bh.fit(text, DATA, weights) for text in (f"y ~ {right} | firm + year", f"y ~ firm + year + {right}"))
    expected = numbers(bh.compare(f"y ~ {right}", plain))
    for model in (fit, loaded(fit, tmp_path)):
        row = model.anova().rows()[0]
        assert numbers(model.test("year + firm")) == pytest.approx(expected)
        assert [row["f"], row["df"]] == pytest.approx(expected[:2])
        assert model.anova(1)["sum_sq"][0] == pytest.approx(plain.anova(1)["sum_sq"][:2].sum())
        assert model.anova(1)["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("right", ["x + x:year", "g + g:year", "g * year", "x * g * year"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_terms_that_are_crossed_with_an_absorbed_factor(right, number):
    fit, plain = bh.fit(f"y ~ {right} | year", DATA), bh.fit(f"y ~ year + {right}", DATA)
    ours, theirs = (
        {frozenset(row["term"].split(":")): row["f"] for row in one.anova(number).rows()} for one in (fit, plain)
    )
    terms = [term for term in theirs if term not in ({"year"}, {"Residuals"})]
    assert [ours[term] for term in terms] == pytest.approx([theirs[term] for term in terms])


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("x", "x | firm"),
        ("x | year", "x + g | firm + year"),
        ("x | state", "x | firm"),
        ("x + size + year", "x | firm + year"),
        ("x | firm + year", "x | firm:year"),
        ("x | firm", "x + g + firm"),
        ("0 + x", "x | firm"),
    ],
)
def test_fits_that_absorb_different_factors(small, large):
    fits = [bh.fit(f"y ~ {right}", DATA) for right in (small, large)]
    dummies = [bh.fit(f"y ~ {right.replace('|', '+')}", DATA) for right in (small, large)]
    assert numbers(bh.compare(*fits[::-1])) == pytest.approx(numbers(bh.compare(*dummies)))


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.test("Intercept"), "take the place of the intercept"),
        (lambda fit: fit.derive("x / Intercept"), "take the place of the intercept"),
        (lambda fit: fit.test("firm[T.B] = 0"), "their levels' effects"),
        (lambda fit: fit.test("firm"), r'compare\("y ~ x \+ size \| year", fit\)'),
        (lambda fit: fit.test("size"), "constant within their levels"),
        (lambda fit: fit.update(cov="HC1").test("firm", "year"), "no robust covariance"),
        (lambda fit: bh.compare("y ~ x", fit.update(cov="HC1")), "no robust covariance"),
        (lambda fit: bh.compare("y ~ g | firm", fit), "not nested"),
        (lambda fit: bh.compare("y ~ x | g", fit), "not nested"),
        (lambda fit: bh.compare("y ~ x + firm + year", fit), "the same model"),
        (
            lambda fit: bh.compare(fit.update(weights="w"), fit.update(weights="w", weighting="sampling")),
            "weights differ",
        ),
    ],
)
def test_what_is_refused(ask, words):
    with pytest.raises(bh.BetahatError, match=words):
        ask(bh.fit("y ~ x + size | firm + year", DATA))


def test_autoregressive_errors():
    fit = bh.Fit(fitted("y ~ x * g", DATA, time="t", errors="AR(1)"))
    assert fit.design().rows() == bh.fit("y ~ x * g", DATA).design().rows()
    assert fit.derive("exp(x)")["std_error"] == pytest.approx([np.exp(fit.coef["x"]) * fit.se["x"]])
    assert "filtered" in fit.anova().notes[-1]
    for name in ("lack of fit", "compare"):
        with pytest.raises(bh.ModelError, match=r"independent errors|autoregressive errors"):
            QUESTIONS[name](fit)
