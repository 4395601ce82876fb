"""Thirteen correct digits, with default settings."""

import json

import exact
import numpy as np
import pytest

import betahat as bh
from betahat.estimation import fitting
from betahat.linalg.reduction import Reduction

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


def digits(fit, coef, errors, sigma):
    return exact.digits([*fit.coef.values(), *fit.se.values(), fit.sigma], [*coef, *errors, sigma])


@pytest.mark.parametrize("name", NIST)
def test_nist(reference_data, name):
    known = json.loads((reference_data / "nist" / "certified.json").read_text())[name]
    fit = bh.fit(known["formula"], reference_data / "nist" / f"{name}.csv")
    assert digits(fit, known["coefficients"], known["std_errors"], known["sigma"]) >= 13
    assert fit.r_squared == pytest.approx(float(known["r_squared"]), rel=1e-12)


def polynomial(rng, n):
    degree = int(rng.integers(5, 10))
    x = rng.uniform(-9, -3, n)
    formula = "y ~ x + " + " + ".join(f"I(x^{p})" for p in range(2, degree + 1))
    return formula, {"x": x, "y": np.sin(x) + rng.normal(0, 0.01, n)}, [(x,) * p for p in range(1, degree + 1)]


def twins(rng, n):
    a, c = rng.normal(size=(2, n))
    b = a + 10.0 ** -rng.integers(2, 11) * rng.normal(size=n)
    return "y ~ a + b + c", {"a": a, "b": b, "c": c, "y": 1 + a + b + c + rng.normal(size=n)}, [(a,), (b,), (c,)]


def timestamps(rng, n):
    t = 1.7e9 + rng.uniform(0, 5000, n)
    y = 3 + 1e-6 * (t - 1.7e9) ** 2 + rng.normal(size=n)
    return "y ~ t + I(t^2)", {"t": t, "y": y}, [(t,), (t, t)]


def small_residual(rng, n):
    a, b = rng.normal(50, 10, (2, n))
    y = 7 + 3 * a - 2e-3 * b + 10.0 ** -rng.integers(1, 8) * rng.normal(size=n)
    return "y ~ a + b", {"a": a, "b": b, "y": y}, [(a,), (b,)]


def large_residual(rng, n):
    x = rng.uniform(0, 20, n)
    y = 1 + x + x**2 + x**3 + x**4 + 1e7 * rng.normal(size=n)
    return "y ~ x + I(x^2) + I(x^3) + I(x^4)", {"x": x, "y": y}, [(x,) * p for p in range(1, 5)]


def far_product(rng, n):
    a, b = 1e6 + rng.normal(size=(2, n))
    y = 1e9 + (a - 1e6) * (b - 1e6) + rng.normal(size=n)
    return "y ~ a * b", {"a": a, "b": b, "y": y}, [(a,), (b,), (a, b)]


def slopes_by_group(rng, n):
    levels = int(rng.choice([3, 8]))
    g = np.arange(n) % levels
    t = 2000 + rng.uniform(0, 2, n)
    y = g + (1 + g) * (t - 2000) ** 2 + rng.normal(0, 0.1, n)
    cells = [(g == level) * 1.0 for level in range(1, levels)]
    columns = [*((cell,) for cell in cells), (t,), (t, t), *((cell, t) for cell in cells)]
    return "y ~ C(g) * t + I(t^2)", {"g": g, "t": t, "y": y}, columns


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "seeds"), [(60, range(8)), (20_000, [8])])
@pytest.mark.parametrize(
    "problem", [polynomial, twins, timestamps, small_residual, large_residual, far_product, slopes_by_group]
)
def test_hard_problems(problem, n, seeds, weighted):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        formula, data, columns = problem(rng, n)
        data["w"] = 10.0 ** rng.uniform(-3, 3, n)
        fit = bh.fit(formula, data, weights="w" if weighted else None)
        truth = exact.least_squares([(np.ones(n),), *columns], data["y"], data["w"] if weighted else None)
        assert digits(fit, *truth) >= 13, seed


def test_a_hard_problem_shared_among_threads():
    rng = np.random.default_rng(1)
    n = 400_000
    a = rng.normal(size=n)
    b = a + 1e-6 * rng.normal(size=n)
    y = 1 + a + b + rng.normal(size=n)
    fit = bh.fit("y ~ a + b", {"a": a, "b": b, "y": y})
    assert digits(fit, *exact.least_squares([(np.ones(n),), (a,), (b,)], y)) >= 13


@pytest.mark.parametrize("seed", range(60))
def test_problems_near_the_limit_of_float64(seed):
    """Whichever precision is chosen, the error is within 1e-13 of the coefficient or of its stated floor."""
    rng = np.random.default_rng(seed)
    n, k = int(rng.choice([15, 200, 9000])), int(rng.integers(1, 5))
    x = rng.normal(size=(k, n)) + rng.uniform(0, 6) * rng.normal(size=n) + rng.normal(0, 20, (k, 1))
    x = x.round(1) if seed % 2 else x
    y = rng.normal(size=k) @ x + 10 ** rng.uniform(-1.5, 1) * rng.normal(size=n)
    fit = bh.fit("y ~ .", {"y": y, **{f"x{j}": x[j] for j in range(k)}})
    coef, errors, sigma = exact.least_squares([(np.ones(n),), *((row,) for row in x)], y)
    assert exact.digits([*fit.se.values(), fit.sigma], [*errors, sigma]) >= 13
    floor = np.hypot(coef, np.array(errors) * max(1, n**0.5 / 5))
    assert (np.abs(np.array(list(fit.coef.values())) - coef) <= 1e-13 * floor).all()


def few_weak_columns(rng, n):
    """Twins, a column that is nearly a sum of others, or a high R², with any means, units, outliers and rounding."""
    x = rng.standard_t(rng.choice([3, 30]), size=(4, n)) + rng.normal(0, 5, (4, 1))
    x = x.round(2) if rng.random() < 0.3 else x
    x[1] = [x[1], x[0], x[0] - 3 * x[2] + x[3]][rng.integers(3)] + 10 ** rng.uniform(-6, -2) * rng.normal(size=n)
    y = rng.normal(size=4) @ x + 10 ** rng.uniform(-5, -2) * rng.normal(size=n)
    x *= 10 ** rng.uniform(-3, 3, (4, 1))
    data = {"y": y, "w": rng.uniform(0.1, 9, n), "g": rng.integers(0, 2, n), **dict(zip("abcd", x, strict=True))}
    return data, [(np.ones(n),), *((row,) for row in x)]


@pytest.mark.parametrize("seed", range(12))
def test_a_few_weak_columns_keep_their_digits_in_one_cheap_pass(seed, monkeypatch):
    recipes, solve = [], fitting.solve
    monkeypatch.setattr(fitting, "solve", lambda recipe, *others: recipes.append(recipe) or solve(recipe, *others))
    data, columns = few_weak_columns(np.random.default_rng(seed), 9000)
    extra = [(data["g"] * 1.0,), (data["g"] * 1.0, data["d"])] * (seed % 3 == 0)
    fit = bh.fit("y ~ a + b + c + d" + " + C(g) * d" * bool(extra), data, weights="w" if seed % 2 else None)
    assert digits(fit, *exact.least_squares(columns + extra, data["y"], data["w"] if seed % 2 else None)) >= 13
    assert [recipe.reduction is not None for recipe in recipes] == [True]


def test_columns_that_follow_near_twins_are_not_taken_for_weak():
    x = np.random.default_rng(0).normal(size=(20, 500))
    x[1] = x[0] + 1e-5 * x[1]
    assert Reduction.of(np.linalg.inv(np.linalg.cholesky(x @ x.T).T), np.linalg.norm(x, axis=1)).weak.tolist() == [1]


def test_a_sample_that_misjudges_the_weak_columns_costs_no_digits():
    rng, n = np.random.default_rng(0), 9000
    a, c = rng.normal(size=(2, n))
    b = a + 1e-5 * rng.normal(size=n)
    sampled = np.arange(n) % 5 == 0
    a, b, c = (np.where(sampled, one, 1e4 * c + rng.normal(0, 1e-2, n)) for one in (a, b, c))
    y = a + b + c + rng.normal(size=n)
    fit = bh.fit("y ~ a + b + c", {"a": a, "b": b, "c": c, "y": y})
    assert digits(fit, *exact.least_squares([(np.ones(n),), (a,), (b,), (c,)], y)) >= 13
