from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.selection import importance


@pytest.fixture(scope="module")
def mixed():
    return pd.read_csv(Path(__file__).parent.parent / "reference/mixed.csv").dropna().assign(same=3.0)


def by_term(table, column="lmg"):
    return dict(zip(table["term"], table[column], strict=True))


@pytest.mark.parametrize(
    ("start", "terms", "needs"),
    [
        ("1", "x z b g a", {}),
        ("1", "x z total same b", {}),
        ("1", "b g x b:g x:b", {"b:g": "b g", "x:b": "x b"}),
        ("1", "z x I(z^2) x:z", {"I(z^2)": "z", "x:z": "x z"}),
        ("1", "z x:a x:b", {"x:b": "x:a"}),
        ("0", "x z u", {}),
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_agrees_with_fitting_every_order(start, terms, needs, weights, mixed):
    terms, needs = terms.split(), {term: set(needs.get(term, "").split()) for term in terms.split()}

    @cache
    def r_squared(some):
        return bh.fit(f"y ~ {' + '.join([start, *sorted(some)])}", mixed, weights=weights).r_squared if some else 0

    def gain(term, given):
        return r_squared(frozenset({term, *given})) - r_squared(frozenset(given))

    orders = [order for order in permutations(terms) if all(needs[t] <= set(order[:i]) for i, t in enumerate(order))]
    table = bh.fit(f"y ~ {' + '.join([start, *terms])}", mixed, weights=weights).importance()
    for row in table.rows():
        (term,) = (one for one in terms if set(one.split(":")) == set(row["term"].split(":")))
        places = [order[: order.index(term)] for order in orders]
        expected = (
            gain(term, min(places, key=len)),
            gain(term, max(places, key=len)),
            np.mean([gain(term, p) for p in places]),
        )
        assert_allclose([row["alone"], row["last"], row["lmg"]], expected, atol=1e-12)


def test_a_constant_within_the_terms_counts_for_none_of_them(mixed):
    found, expected = (bh.fit(f"y ~ {start} + b + x + a", mixed).importance() for start in "01")
    for column in ("alone", "last", "lmg"):
        assert by_term(found, column) == pytest.approx(by_term(expected, column))


def test_twenty_terms_are_exact():
    """With two independent blocks of predictors, each term's part is what it is in its own block."""
    random = np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(60), random.normal(size=(60, 21))]))[0][:, 1:]
    x = basis[:, :20] @ np.kron(np.eye(5), random.normal(size=(4, 4)))
    data = pd.DataFrame(x).add_prefix("x").assign(y=basis @ random.normal(size=21))
    table = bh.fit("y ~ .", data).importance()
    assert not table["lmg_error"].any()
    for block in range(5):
        own = by_term(bh.fit("y ~ " + " + ".join(f"x{4 * block + j}" for j in range(4)), data).importance())
        assert {term: by_term(table)[term] for term in own} == pytest.approx(own, abs=1e-12)


@pytest.mark.parametrize(
    "terms", ["(x + z + u)^2 + I(z^2) + total + m + b * g", "x + z + u + total + m + b + g + a + w + k"]
)
def test_sampling_is_within_its_stated_error(terms, mixed, monkeypatch):
    fit = bh.fit(f"y ~ {terms}", mixed)
    exact = by_term(fit.importance())
    monkeypatch.setattr(importance, "MOST_EXACT_TERMS", 0)
    sampled = fit.importance(seed=1)
    assert sampled["lmg"].sum() == pytest.approx(fit.r_squared)
    scores = (sampled["lmg"] - [exact[term] for term in sampled["term"]]) / sampled["lmg_error"]
    assert 0.3 < np.abs(scores).max() < 4
    assert_allclose(fit.importance(seed=1)["lmg"], sampled["lmg"], rtol=0)


def test_origin_does_not_matter_unless_the_hierarchy_is_off(mixed):
    near, far = (bh.fit("y ~ x * z + I(z^2)", mixed.assign(z=mixed.z + shift)) for shift in (0, 1e5))
    assert by_term(far.importance()) == pytest.approx(by_term(near.importance()), abs=1e-8)
    assert by_term(far.importance(hierarchy=False)) != pytest.approx(
        by_term(near.importance(hierarchy=False)), abs=0.01
    )


@pytest.mark.parametrize(("formula", "message"), [("y ~ 1", "no terms"), ("same ~ x", "constant")])
def test_refuses_where_there_is_nothing_to_share(formula, message, mixed):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit(formula, mixed).importance()
