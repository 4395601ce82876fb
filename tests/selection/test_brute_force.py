"""Every method against least squares on the rows, for each submodel of many random problems."""

import numpy as np
import pytest
from subsets import Case, name_of, random_case, weak_signal

import betahat as bh
from betahat.selection import branch_and_bound, subtree
from betahat.selection.compiler import COMPILER


def close(value):
    return pytest.approx(value, abs=2e-5)  # twins that differ by 1e-7 leave the reference about this good


def losses(case, table):
    return -table[case.criterion] if case.criterion == "adj_r_squared" else table[case.criterion]


def check_rows(case, table, models):
    found = [models[case.parse(text)] for text in table["terms"]]
    assert losses(case, table) == close([loss for loss, _, _ in found])
    assert table["k"].tolist() == [k for _, _, k in found]


def within_size(case, models):
    return {terms: score for terms, score in models.items() if case.max_size is None or len(terms) <= case.max_size}


def check_best(case, models):
    unpadded = {
        terms: loss
        for terms, (loss, _, k) in within_size(case, models).items()
        if all(models.get(terms - {term}, (0, 0, -1))[2] != k for term in terms)
    }
    for each_size in (False, True):
        chosen = bh.select(case.formula, case.data, each_size=each_size, **case.options)
        check_rows(case, chosen.table, models)
        assert losses(case, chosen.table) == close(sorted(unpadded.values())[:5])
        assert chosen.exact
    sizes = sorted({len(terms) for terms in unpadded})
    check_rows(case, chosen.sizes, models)
    assert chosen.sizes["size"].tolist() == sizes
    assert losses(case, chosen.sizes) == close(
        [min(v for t, v in unpadded.items() if len(t) == size) for size in sizes]
    )
    _, sse, k = models[case.parse(chosen.table["terms"][0])]
    assert (chosen.fit.sse, chosen.fit.n - chosen.fit.df_resid) == (pytest.approx(sse, rel=1e-6), k)


def check_steps(case, models, method):
    """Each step tries every move that the rules allow, and takes the best; an aliased term leaves before all else."""
    chosen = bh.select(case.formula, case.data, method, **case.options)
    allowed = models if method == "backward" else within_size(case, models)
    here = (max if method == "backward" else min)(models, key=len)
    for step in range(1, chosen.trace["step"].max() + 1):
        tried = chosen.trace.take(chosen.trace["step"] == step)
        moves = [here ^ case.parse(term or "(none)") for term in tried["term"]]
        larger = {here | {term} for term in case.terms if method != "backward"}
        smaller = {here - {term} for term in case.terms if method != "forward"}
        assert set(moves) == ({here} | larger | smaller) & set(allowed)
        assert losses(case, tried) == close([models[move][0] for move in moves])
        (taken,) = (move for move, is_taken in zip(moves, tried["taken"], strict=True) if is_taken)
        must_shrink = case.max_size is not None and len(here) > case.max_size
        if not (taken < here and models[taken][2] == models[here][2]):
            assert models[taken][0] == close(min(models[move][0] for move in moves if move != here or not must_shrink))
        here = taken
    assert here == case.parse(" + ".join(chosen.terms) or "(none)")
    assert here in within_size(case, models)
    assert chosen.examined == 1 + np.count_nonzero(chosen.trace["action"] != "stop")


@pytest.mark.parametrize("seed", range(200))
def test_factors_hierarchy_kept_terms_weights_and_collinearity(seed):
    case = random_case(seed)
    models = case.models()
    check_best(case, models)
    check_steps(case, models, ("forward", "backward", "stepwise")[seed % 3])
    table = bh.submodels(case.formula, case.data, **case.options)
    assert sorted(map(sorted, map(case.parse, table["terms"]))) == sorted(map(sorted, within_size(case, models)))
    check_rows(case, table, models)
    assert np.diff(losses(case, table)).min(initial=0) > -1e-8


@pytest.fixture
def compiled_in_short_rounds(monkeypatch):
    """Small problems then go through all that large ones do: threads that share out nodes, and local improvement."""
    assert COMPILER.is_loaded(wait=300)
    monkeypatch.setattr(subtree, "cores", lambda: 3)
    monkeypatch.setattr(subtree, "_WORK_ALONE", 1)
    monkeypatch.setattr(subtree, "_ROUND", 500)
    monkeypatch.setattr(branch_and_bound, "_PATIENCE", 10)


@pytest.mark.parametrize("seed", range(1000, 1016))
def test_the_compiled_kernel_on_mixed_terms(seed, compiled_in_short_rounds):
    case = random_case(seed, most_terms=10)
    check_best(case, case.models())


@pytest.mark.parametrize(("seed", "neighbours"), list(enumerate([0, 0.5, 0.8, 0.95, -0.8, 0.999])))
def test_the_compiled_kernel_on_single_columns(seed, neighbours, compiled_in_short_rounds):
    data = weak_signal(seed, 40, 11, neighbours)
    case = Case(data, [(name,) for name in data if name != "y"])
    check_best(case, case.models())


def test_a_term_without_its_margin_is_the_model_that_was_scored():
    """In the full design a:h leaves a's slope to a:g; alone, it has a slope for every level."""
    data = random_case(0).data
    data["y"] = data["a"] * np.where(data["h"] == "s", 3, 1) + 0.1 * data["e"]
    case = Case(data, [("a", "g"), ("a", "h")], criterion="bic")
    chosen = bh.select(case.formula, data, **case.options)
    assert chosen.terms == (name_of(("a", "h")),)
    assert chosen.fit.bic == pytest.approx(chosen.table["bic"][0]) == case.models()[frozenset({("a", "h")})][0]
