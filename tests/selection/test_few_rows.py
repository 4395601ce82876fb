"""Searches among far more candidates than rows, which hold the rows and not their cross-products."""

import tracemalloc

import numpy as np
import pytest

import betahat as bh
from betahat.selection import few_rows


def wide(rows, candidates, seed=0):
    x = np.random.default_rng(seed).normal(size=(candidates + 1, rows))
    return {"y": x[-1] + 2 * x[3] - 2 * x[7]} | {f"x{j}": x[j] for j in range(candidates)}


def test_memory_is_linear_in_the_candidates():
    peaks = []
    for candidates in (300, 3000):
        data = wide(100, candidates)
        tracemalloc.start()
        assert {"x3", "x7"} <= set(bh.select("y ~ .", data, "forward").fit.terms)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < min(12 * peaks[0], 60e6)


def test_each_step_is_the_best_by_least_squares():
    data = wide(30, 250)
    path, columns = bh.select("y ~ .", data, "forward").path, [np.ones(30)]
    for step in path.rows()[1:4]:
        sse = {name: np.linalg.lstsq(np.c_[*columns, x], data["y"])[1].sum() or np.inf for name, x in data.items()}
        del sse["y"]
        assert step["term"] == min(sse, key=sse.get)
        columns.append(data[step["term"]])
        assert step["aic"] == pytest.approx(30 * np.log(sse[step["term"]] / 30) + 2 * len(columns))


@pytest.mark.parametrize("low_rank", [False, True])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ . - w", {"method": "forward"}),
        ("y ~ . + g:x3 + poly(x7, 2) + offset(x1)", {"method": "stepwise", "weights": "w", "criterion": "bic"}),
        ("y ~ 0 + . + lag(x3)", {"method": "forward", "keep": "x0", "exclude": [9, 20]}),
        ("y ~ . - w", {"max_size": 2}),
    ],
)
def test_the_same_as_from_the_cross_products(formula, options, low_rank, monkeypatch):
    data, random = wide(24, 30), np.random.default_rng(1)
    if low_rank:
        data |= {f"x{j}": data["x0"] * j + data[f"x{j % 5 + 1}"] for j in range(8, 30)}
    data |= {"g": random.choice(list("abc"), 24), "w": random.uniform(1, 3, 24), "far": 1e6 + np.arange(24.0) % 7}
    data["x2"][4] = data["x5"][4] = data["x6"][11] = np.nan
    expected = bh.select(formula, data, **options)
    monkeypatch.setattr(few_rows, "_LEAST_TERMS", 0)
    found = bh.select(formula, data, **options)
    assert found._candidates.wide
    assert (found.terms, found.notes[1:], found.options) == (expected.terms, expected.notes[1:], expected.options)
    assert found.table["aic"] == pytest.approx(expected.table["aic"])
    assert found.fit.residuals == pytest.approx(expected.fit.residuals, nan_ok=True)
    assert found.fit.notes == expected.fit.notes


def test_an_exact_fit_and_a_constant_response():
    data = wide(20, 210)
    assert bh.select("y ~ .", data | {"y": 1 + data["x9"] / 3}, "forward").terms == ("x9",)
    with pytest.raises(bh.ModelError, match="constant"):
        bh.select("y ~ .", data | {"y": np.full(20, 0.1)}, "forward")


def test_the_exact_search_is_not_advised_where_it_would_be_refused():
    assert "best" not in bh.select("y ~ .", wide(40, 210), "forward").notes[0].partition("the best one")[2]
    assert 'method="best"' in bh.select("y ~ .", wide(40, 10), "forward").notes[0]


def test_the_square_of_a_timestamp_keeps_its_digits():
    data, seconds = wide(30, 205), 120.0 * np.arange(30)
    data |= {"t": 1.7e9 + seconds, "y": (seconds / 1000 - 1) ** 2 + data["y"] / 100}
    chosen = bh.select("y ~ . + I(t^2)", data, "forward")
    assert "I(t^2)" in chosen.terms
    assert chosen.table["aic"][0] == pytest.approx(chosen.fit.aic, abs=1e-5)
