"""The average over too many models to list: weighted tempered Gibbs sampling (Zanella and Roberts, 2019).

Each step scores every model that is one term away, and moves to one of them; a visit counts by an importance weight.
Since a chain never stays, it passes freely between rival terms, where a Metropolis chain would stick to one. Inclusion
is averaged from each term's probability given the others, and the spread of independent chains gives the errors.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.averaging.prior import Prior
from betahat.averaging.space import Space
from betahat.averaging.weighing import Weighing
from betahat.selection.problem import Problem, members
from betahat.selection.projection import Projection

CHAINS = 8
_WARM_UP = 0.2
_EXPLORING = 5.0
"""The rate at which terms of no promise are tried, beside a rate of about 1 for dropping each term of the model."""
_REMEMBERED_NUMBERS = 1 << 21


class _Visit(NamedTuple):
    log_posterior: float
    log_weight: float
    inclusion: Floats
    """Each term's probability, given the rest of the model."""
    terms: Indices
    cumulative: Floats
    """Of the probabilities that each of the `terms` is the next to enter or leave."""


def default_draws(problem: Problem) -> int:
    """Fewer where each takes longer."""
    return int(np.clip(2e9 / problem.vectors.size // 4000, 1, 4)) * 4000


def sampled(space: Space, prior: Prior, top: int, draws: int, seed: int, report: Callable[[float], None]) -> Weighing:
    problem, random, steps = space.problem, np.random.default_rng(seed), -(-draws // CHAINS)
    visit = lru_cache(_REMEMBERED_NUMBERS // len(problem.columns))(lambda model: _visit(space, prior, model))
    inclusion = np.zeros((CHAINS, len(problem.columns)))
    chains: list[dict[int, float]] = []
    log_posteriors: dict[int, float] = {}
    warm_up = int(_WARM_UP * steps)
    for chain in range(CHAINS):
        model, shares = _start(problem, chain / (CHAINS - 1), warm_up // 2, random), defaultdict[int, float](float)
        for step, chance in enumerate(random.random(steps)):
            here = visit(model)
            log_posteriors[model] = here.log_posterior
            if step >= warm_up:
                weight = max(float(np.exp(here.log_weight)), 1e-300)
                shares[model] += weight
                inclusion[chain] += weight * here.inclusion
            model ^= 1 << here.terms.item(here.cumulative.searchsorted(chance * here.cumulative[-1]))
            report(chain * steps + step)
        total = sum(shares.values())
        inclusion[chain] /= total
        chains.append({model: share / total for model, share in shares.items()})
    return Weighing(
        np.minimum(inclusion.mean(axis=0), 1),
        _leading(chains, log_posteriors, top),
        np.array([model for chain in chains for model in chain], object),
        np.array([share / CHAINS for chain in chains for share in chain.values()]),
        chains=np.repeat(np.arange(CHAINS), [len(chain) for chain in chains]),
        errors=standard_error(inclusion),
    )


def standard_error(by_chain: Floats) -> Floats:
    errors: Floats = by_chain.std(axis=0, ddof=1) / CHAINS**0.5
    return errors


def _start(problem: Problem, share: float, most: int, random: np.random.Generator) -> int:
    """The chains start far apart, from the smallest model to the largest that can be left while warming up."""
    model = problem.kept
    for _ in range(round(share * min(problem.max_size - model.bit_count(), most, problem.n // 2))):
        model |= 1 << int(random.choice(problem.addable(model)))
    return model


def _visit(space: Space, prior: Prior, model: int) -> _Visit:
    problem, size = space.problem, model.bit_count()
    here = Projection.of(problem, model)

    def log_posterior(sse: Floats | float, k: Indices | int, size: int) -> Floats:
        found: Floats = space.log_bayes_factor(sse, k - problem.intercept) + prior.log_by_size[size]
        return found

    own = float(log_posterior(*here.score[1:], size))
    addable, removable = problem.addable(model), problem.removable(model)
    gains = []
    for score, terms, change in ((here.additions, addable, 1), (here.removals, removable, -1)):
        if terms:
            moves = score(terms)
            gains.append(log_posterior(moves.sse, moves.k, size + change) - own)
    terms_moved, gain = np.array(addable + removable), np.concatenate(gains)
    log_staying = -np.logaddexp(0, gain)
    log_included = log_staying.copy()
    log_included[: len(addable)] += gain[: len(addable)]
    inclusion = np.zeros(len(problem.columns))
    inclusion[members(model)] = 1.0
    inclusion[terms_moved] = np.exp(log_included)
    log_rates = np.log(inclusion[terms_moved] + _EXPLORING / len(inclusion)) - log_staying
    cumulative = np.exp(log_rates - log_rates.max()).cumsum()
    return _Visit(own, -float(log_rates.max() + np.log(cumulative[-1])), inclusion, terms_moved, cumulative)


def _leading(chains: list[dict[int, float]], log_posteriors: dict[int, float], top: int) -> dict[int, float]:
    """The models' ratios are exact. Their total is estimated as in capture and recapture: by the share of each half of
    the chains that falls on the models that the other half found."""
    best = sorted(log_posteriors, key=lambda model: (-log_posteriors[model], model))
    ratios = {model: float(np.exp(log_posteriors[model] - log_posteriors[best[0]])) for model in best}
    captured = recaptured = 0.0
    for first, second in ((chains[::2], chains[1::2]), (chains[1::2], chains[::2])):
        found = set[int]().union(*first)
        captured += sum(ratios[model] for model in found)
        recaptured += sum(share for chain in second for model, share in chain.items() if model in found) / len(second)
    total = max(captured / recaptured, sum(ratios.values())) if recaptured else np.nan
    return {model: ratios[model] / total for model in best[:top]}
