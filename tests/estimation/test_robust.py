from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import betahat as bh

LEVERAGE_ONE = Path(__file__).parent.parent / "cases" / "leverage-one.csv"


@pytest.fixture(scope="module")
def many():
    """Enough rows for several blocks, and enough levels to be counted by cell."""
    rng = np.random.default_rng(0)
    n = 70_000
    x, g, firm = rng.normal(size=n), rng.integers(9, size=n), rng.integers(20_000, size=n)
    data = {
        "x": x,
        "g": g,
        "firm": firm,
        "name": firm.astype(str),
        "w": rng.uniform(0.5, 2, n),
        "t": rng.permutation(n),
    }
    return data | {"y": x + g + rng.normal(size=n) * (1 + abs(x)), "order": np.arange(n)}


def textbook(data, kind):
    root = np.sqrt(data["w"])
    x = np.column_stack([np.ones_like(root), data["x"], *(data["g"] == level for level in range(1, 9))]) * root[:, None]
    bread, (n, k) = np.linalg.inv(x.T @ x), x.shape
    scores = x * (data["y"] * root - x @ (bread @ (x.T @ (data["y"] * root))))[:, None]
    if kind == "HC3":
        scores /= 1 - (x @ bread * x).sum(axis=1, keepdims=True)
        meat = scores.T @ scores
    elif kind == "cluster":
        sums = np.array([np.bincount(data["firm"], column) for column in scores.T])
        groups = len(set(data["firm"]))
        meat = sums @ sums.T * groups / (groups - 1) * (n - 1) / (n - k)
    else:
        scores = scores[np.argsort(data[kind])]
        half = sum((1 - j / 6) * scores[j:].T @ scores[:-j] for j in range(1, 6))
        meat = scores.T @ scores + half + half.T
    return bread @ meat @ bread


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("HC3", {"cov": "HC3"}),
        ("cluster", {"cluster": "firm"}),
        ("cluster", {"cluster": "name"}),
        ("order", {"cov": "HAC(5)"}),
        ("order", {"cov": "HAC(5)", "time": "order"}),
        ("t", {"cov": "hac (5)", "time": "t"}),
    ],
)
def test_blocks_add_up_to_the_textbook_formula(many, kind, options):
    fit = bh.fit("y ~ x + C(g)", many, weights="w", **options)
    assert_allclose(fit.covariance, textbook(many, kind), rtol=1e-7, atol=1e-14)


def test_workers_give_the_same(many):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for options in ({"cov": "HC2"}, {"cluster": "name"}):
            remote = bh.fit("y ~ x", many, executor=pool, **options)
            assert_allclose(remote.covariance, bh.fit("y ~ x", many, **options).covariance, rtol=1e-10)


def test_a_far_origin_and_an_aliased_column_change_nothing(many):
    moved = many | {"far": many["x"] + 1e9}
    fit = bh.fit("y ~ far + I(2 * far)", moved, cov="HC3")
    assert fit.se["far"] == pytest.approx(bh.fit("y ~ x", many, cov="HC3").se["x"], rel=1e-6)


def test_leverage_one_spoils_only_the_coefficient_that_it_touches():
    fit = bh.fit("y ~ g + x", LEVERAGE_ONE, cov="HC3")
    columns = np.genfromtxt(LEVERAGE_ONE, delimiter=",", names=True, dtype=None)[:-1]
    without = bh.fit("y ~ g + x", {name: columns[name] for name in "gxy"}, cov="HC3")
    assert np.isnan(fit.se["g[T.c]"])
    assert_allclose([fit.se[name] for name in without.se], list(without.se.values()), rtol=1e-10)
    assert any("leverage 1" in note for note in fit.notes)


def test_scores_that_cancel_are_no_evidence(many):
    fit = bh.fit("y ~ C(g)", many, cluster="g")
    assert np.isnan(list(fit.p_values.values())).all()
    assert any("cancel" in note for note in fit.notes)


def test_clustered_intervals_use_the_clusters_degrees_of_freedom(many):
    row = bh.fit("y ~ x", many, cluster="g").coefficients().rows()[1]
    assert (row["upper"] - row["estimate"]) / row["std_error"] == pytest.approx(2.306004, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "HC4"}, "cov must be"),
        ({"cov": None}, "cov must be"),
        ({"cov": "cluster"}, "cluster="),
        ({"cov": "HAC(4)"}, "less than the number of rows"),
        ({"cov": "HC3", "cluster": "x"}, "cannot be combined"),
        ({"cluster": "one"}, "only one value"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5], "one": [1] * 4}, **options)


@pytest.mark.parametrize("levels", [8, 150])
def test_clusters_with_a_large_factor_against_the_formula(levels):
    rng, n = np.random.default_rng(0), 3000
    g, cluster, (x, y) = np.arange(n) % levels, rng.integers(0, 1500, n), rng.normal(size=(2, n))
    design = np.column_stack([np.ones(n), x, np.eye(levels)[g, 1:]])
    bread = np.linalg.inv(design.T @ design)
    scores = design * (y - design @ bread @ design.T @ y)[:, None]
    sums = np.array([scores[cluster == one].sum(axis=0) for one in np.unique(cluster)])
    true = bread @ sums.T @ sums @ bread * len(sums) / (len(sums) - 1) * (n - 1) / (n - levels - 1)
    fit = bh.fit("y ~ x + C(g)", {"x": x, "y": y, "g": g, "id": cluster}, cluster="id")
    assert fit.coefficients()["std_error"] == pytest.approx(np.sqrt(true.diagonal()), rel=1e-10)


def test_memory_does_not_grow_as_clusters_times_levels():
    import tracemalloc

    import scipy.sparse  # noqa: F401

    rng, n = np.random.default_rng(0), 60_000
    data = {"y": rng.normal(size=n), "g": np.arange(n) % 400, "id": np.arange(n) // 2}
    tracemalloc.start()
    bh.fit("y ~ C(g)", data, cluster="id")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 30_000 * 400 * 8
