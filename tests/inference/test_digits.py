"""On ill-conditioned designs, every derived answer is held to exact rational arithmetic."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import stats

import betahat as bh
from betahat.design.cases import Cases
from betahat.estimation.subsets import subset_factor
from tests.exact import digits

POWERS = "(x + I(x^2) + I(x^3) + I(x^4) + I(x^5))"
DESIGNS = {  # formula, origin and span of x, levels of g, and the digits that the fit itself has
    "timestamps, nested": ("y ~ g/(x + I(x^2))", 1.7e9, 3600, 3, 11),
    "a minute, nested": ("y ~ g/(x + I(x^2))", 1.7e9, 60, 2, 11),
    "timestamps, crossed": ("y ~ g*(x + I(x^2))", 1.7e9, 3600, 3, 11),
    "timestamps, a large factor": ("y ~ g*(x + I(x^2))", 1.7e9, 3600, 8, 11),
    "timestamps, no intercept": ("y ~ 0 + g + g:x + g:I(x^2)", 1.7e9, 3600, 2, 11),
    "milliseconds, a line": ("y ~ g*x", 1.7e12, 1000, 3, 11),
    "years": (f"y ~ {POWERS}", 1990, 30, 2, 8),
    "years by a factor": (f"y ~ g*{POWERS}", 1990, 30, 2, 8),
}


def inverse(matrix):
    size = len(matrix)
    both = np.hstack([matrix, np.eye(size, dtype=int).astype(object)])
    for j in range(size):
        both[j] = both[j] / both[j, j]
        for i in set(range(size)) - {j}:
            both[i] = both[i] - both[i, j] * both[j]
    return both[:, size:]


def fractions(values):
    return np.array([Fraction(value) for value in values], object)


class Exact:
    """A weighted fit in whole numbers and fractions, with the design read off the coefficients' names."""

    def __init__(self, formula, origin, span, levels, wanted):
        rng, n = np.random.default_rng(1), 12 * levels + 16
        self.formula, self.wanted = formula, wanted
        self.data = {
            "x": origin + rng.integers(0, span, n).astype(float),
            "g": np.array(list("abcdefgh"))[np.arange(n) % levels],
            "w": rng.integers(1, 4, n).astype(float),
            "id": rng.integers(0, n // 2 + 8, n),
        }
        self.data["y"] = (20 * (rng.normal(size=n) + np.square((self.data["x"] - origin) / span))).round()
        self.fit = bh.fit(formula, self.data, weights="w")
        self.terms = {term.name: range(span.start, span.stop) for term, span in self.estimate.design.terms.items()}
        self.x, self.y, self.w = self.rows(self.data), fractions(self.data["y"]), fractions(self.data["w"])
        self.gram, self.moment = self.x.T * self.w @ self.x, self.x.T * self.w @ self.y
        self.v = inverse(self.gram)
        self.b = self.v @ self.moment
        self.e, self.df = self.y - self.x @ self.b, n - len(self.b)
        self.s2 = self.w @ self.e**2 / self.df
        self.influence = self.x @ self.v
        self.h = self.w * (self.influence * self.x).sum(axis=1)

    @property
    def estimate(self):
        return self.fit._model.estimate

    def rows(self, data):
        def part(name, x, g):
            if name.startswith("g["):
                return int(name[-2] == g)
            return 1 if name == "Intercept" else x if name == "x" else x ** int(name[-2])

        cases = zip(fractions(data["x"]), data["g"], strict=True)
        names = [name.split(":") for name in self.fit.coef]
        return np.array([[Fraction(math.prod(part(p, *case) for p in name)) for name in names] for case in cases])

    def sse(self, columns):
        moment = self.moment[columns]
        return self.w @ self.y**2 - moment @ inverse(self.gram[np.ix_(columns, columns)]) @ moment

    def without(self, terms):
        gone = {j for term in terms for j in self.terms[term]}
        return [j for j in range(len(self.b)) if j not in gone]

    def covariance(self, kind):
        """Rounded to 80 digits, which is quicker to work with."""
        n, scores = len(self.y), self.influence * (self.w * self.e)[:, None]
        scores = scores / (1 - self.h)[:, None] if kind == "HC3" else scores
        scores = np.vectorize(lambda value: Fraction(round(value * 2**300), 2**300))(scores)
        if kind == "cluster":
            ids = np.unique(self.data["id"])
            sums = np.array([scores[self.data["id"] == one].sum(axis=0) for one in ids])
            return sums.T @ sums * Fraction(len(ids) * (n - 1), (len(ids) - 1) * self.df)
        lagged = scores[1:].T @ scores[:-1] / 2 if kind == "HAC(1)" else 0 * self.v
        return scores.T @ scores + lagged + lagged.T

    def wald(self, covariance, columns, values=0):
        gap = self.b[columns] - values
        return gap @ inverse(covariance[np.ix_(columns, columns)]) @ gap / len(columns)

    def holds(self, found, true):
        """To the fit's digits, against the largest of the true values."""
        true = np.array(true, float)
        error = float(np.abs(found - true).max() / np.abs(true).max())
        assert error <= 10.0**-self.wanted


@cache
def solved(name):
    return Exact(*DESIGNS[name])


@pytest.fixture(params=DESIGNS)
def exact(request):
    return solved(request.param)


def test_the_fit_has_the_digits_that_the_rest_are_held_to(exact):
    assert digits(list(exact.fit.coef.values()), exact.b) >= exact.wanted


def test_residuals_and_leverage(exact):
    rows = exact.fit.rows()
    exact.holds(rows["residual"], exact.e)
    exact.holds(rows["leverage"], exact.h)


@pytest.mark.parametrize("kind", ["HC0", "HC3", "HAC(1)", "cluster"])
def test_robust_errors_and_tests(exact, kind):
    options = {"cluster": "id"} if kind == "cluster" else {"cov": kind}
    fit, covariance = bh.fit(exact.formula, exact.data, weights="w", **options), exact.covariance(kind)
    assert digits(fit.coefficients()["std_error"] ** 2, covariance.diagonal()) >= exact.wanted
    terms = list(exact.terms)[-2:]
    exact.holds(fit.test(*terms).f, exact.wald(covariance, [j for term in terms for j in exact.terms[term]]))
    if "Intercept" in fit.coef and len(exact.b) < 15:
        exact.holds(fit.f, exact.wald(covariance, list(range(1, len(exact.b)))))


def test_sums_of_squares(exact):
    names, full = list(exact.terms), exact.s2 * exact.df
    nested = [exact.sse(exact.without(names[place:])) for place in range(len(names))] + [full]
    exact.holds(exact.fit.anova(1)["sum_sq"][:-1], -np.diff(nested))
    higher = [[other for other in names if set(name.split(":")) < set(other.split(":"))] for name in names]
    pairs = zip(names, higher, strict=True)
    true = [exact.sse(exact.without([name, *above])) - exact.sse(exact.without(above)) for name, above in pairs]
    exact.holds(exact.fit.anova(2)["sum_sq"][:-1], true)
    for terms in (names[:2], names[1:], names[::2]):
        exact.holds(exact.fit.test(*terms).sum_sq, exact.sse(exact.without(terms)) - full)


def test_type_3_is_the_test_on_sum_to_zero_coding():
    exact = solved("timestamps, crossed")
    names = list(exact.fit.coef)
    for term, f in zip(["x", "I(x^2)"], exact.fit.anova(3)["f"][1:], strict=False):
        mean = fractions([(name == term) + Fraction(name.endswith(f":{term}"), 3) for name in names])
        exact.holds(f, (mean @ exact.b) ** 2 / (mean @ exact.v @ mean * exact.s2))


def test_equations(exact):
    names = list(exact.fit.coef)
    columns = [names.index(name) for name in names if name.count("[") == names[-1].count("[")][-4:]
    exact.holds(exact.fit.test(*(f"`{names[j]}` = 0" for j in columns)).f, exact.wald(exact.v * exact.s2, columns))
    last = list(exact.terms)[-1]
    columns = [exact.terms[last].start - 1, *exact.terms[last]]
    true = exact.wald(exact.v * exact.s2, columns)
    exact.holds(exact.fit.test(last, f"`{names[columns[0]]}` = 0").f, true)
    region = exact.fit.posterior().region(*(names[j] for j in columns))
    assert region.outside(0) == pytest.approx(stats.f.sf(float(true), len(columns), exact.df), rel=1e-4)


def test_predictions_and_their_posterior(exact, tmp_path):
    new = {"x": exact.data["x"][:6] + 0.5, "g": exact.data["g"][:6]}
    rows = exact.rows(new)
    errors = np.sqrt(np.array((rows @ exact.v * rows).sum(axis=1) * exact.s2, float))
    exact.fit.save(tmp_path / "model.json")
    for fit in (exact.fit, bh.load(tmp_path / "model.json")):
        table = fit.predict(new)
        exact.holds(table["prediction"], rows @ exact.b)
        exact.holds((table["mean_upper"] - table["prediction"]) / stats.t.ppf(0.975, exact.df), errors)
    found = exact.estimate.combine(exact.estimate.design_rows(next(Cases(exact.estimate.design, new).batches())))
    exact.holds(found.values, rows @ exact.b)
    exact.holds(exact.estimate.std_errors_of(found.whitened), errors)


def test_the_submodels_that_keep_the_hierarchy(exact):
    def powers(name):
        return "g" in name, int(name[-2]) if "^" in name else int("x" in name)

    names, estimate = list(exact.terms), exact.estimate
    needs = [
        [i for i, other in enumerate(names) if other != name and np.less_equal(powers(other), powers(name)).all()]
        for name in names
    ]
    factor, condition = subset_factor(estimate, needs)
    assert condition < 1e4
    for place, needed in enumerate(needs):
        columns = exact.without(name for i, name in enumerate(names) if i != place and i not in needed)
        q = np.linalg.qr(factor[:, columns])[0]
        left = estimate.effects - q @ (q.T @ estimate.effects)
        exact.holds(estimate.sse + left @ left, exact.sse(columns))


def test_models_that_are_nested_only_by_their_spans():
    exact = solved("timestamps, nested")
    small = bh.fit("y ~ g + poly(x, 2)", exact.data, weights="w")
    assert bh.compare(small, exact.fit).sum_sq == pytest.approx(small.sse - float(exact.s2 * exact.df), rel=1e-8)


def test_an_aliased_column_costs_no_digits():
    exact = solved("years by a factor")
    data = exact.data | {"twin": (exact.data["g"] == "b") * 1.0}
    fit, terms = bh.fit(f"{exact.formula} + twin", data, weights="w"), ["x", "I(x^2)", "I(x^3)"]
    assert len(fit.aliased) == 1
    exact.holds(fit.test(*terms).sum_sq, exact.sse(exact.without(terms)) - exact.s2 * exact.df)
    exact.holds(fit.predict(data)["prediction"], exact.y - exact.e)
    assert np.isnan(fit.predict(data | {"twin": 1 - data["twin"]})["prediction"]).all()
    exact.holds(fit.anova(3)["sum_sq"][1:6], exact.fit.anova(3)["sum_sq"][1:6])
