"""The average over too many models to list: weighted tempered Gibbs sampling (Zanella and Roberts, 2019).

Each step scores every model that is one term away, and moves to one of them; a visit counts by an importance weight.
Since a chain never stays, it passes freely between rival terms, where a Metropolis chain would stick to one. Inclusion
is averaged from each term's probability given the others, and the spread of independent chains gives the errors.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from betahat.arrays import Floats, Indices
from betahat.averaging.prior import ModelPrior
from betahat.averaging.space import Space
from betahat.averaging.weighing import Weighing
from betahat.selection.problem import Problem, members
from betahat.selection.projection import Moves, Projection

CHAINS = 8
_FIRST_DRAWS = 16_000
_PRECISE = 0.01
_WARM_UP = 0.2
_EXPLORING = 5.0
"""The rate at which terms of no promise are tried, beside a rate of about 1 for dropping each term of the model."""
_REMEMBERED_NUMBERS = 1 << 21


class _Visit(NamedTuple):
    weight: float
    inclusion: Floats
    """Each term's probability, given the rest of the model."""
    terms: Indices
    cumulative: Floats
    """Of the rates at which each of the `terms` enters or leaves."""


def sampled(
    space: Space, prior: ModelPrior, top: int, draws: int | None, seed: int, report: Callable[[float], None]
) -> Weighing:
    """Without a number of `draws`, they double until every inclusion has an error of 0.01, or the work is too much."""
    problem = space.problem
    most = draws or _affordable_draws(problem)
    steps, sampler = -(-(draws or min(_FIRST_DRAWS, most)) // CHAINS), _Sampler(space, prior, seed, report)
    sampler.warm_up(int(_WARM_UP * steps))
    inclusion, shares = (
        np.zeros((CHAINS, len(problem.columns))),
        [defaultdict[int, float](float) for _ in range(CHAINS)],
    )
    more = steps - int(_WARM_UP * steps)
    while True:
        for chain, visited in enumerate(shares):
            for model, here, _ in sampler.walk(chain, more):
                visited[model] += here.weight
                inclusion[chain] += here.weight * here.inclusion
        totals = np.array([sum(visited.values()) for visited in shares])
        errors = standard_error(inclusion / totals[:, None])
        if errors.max() <= _PRECISE or 2 * sampler.draws > most:
            break
        more = sampler.draws // CHAINS
    chains = [
        {model: weight / total for model, weight in one.items()} for one, total in zip(shares, totals, strict=True)
    ]
    return Weighing(
        np.minimum((inclusion / totals[:, None]).mean(axis=0), 1),
        _leading(chains, sampler.log_posteriors, top),
        np.array([model for chain in chains for model in chain], object),
        np.array([share / CHAINS for chain in chains for share in chain.values()]),
        draws=sampler.draws,
        chains=np.repeat(np.arange(CHAINS), [len(chain) for chain in chains]),
        errors=errors,
    )


def standard_error(by_chain: Floats) -> Floats:
    errors: Floats = by_chain.std(axis=0, ddof=1) / CHAINS**0.5
    return errors


def _affordable_draws(problem: Problem) -> int:
    """By the size of the problem and not by the clock, so that the result can be repeated."""
    cost = 1 + problem.vectors.size / 8000 + np.count_nonzero(problem.widths > 1) / 10
    cost *= 1 if problem.independent else 2
    return 2000 << max(int(math.log2(128 / cost)), 0)


class _Sampler:
    def __init__(self, space: Space, prior: ModelPrior, seed: int, report: Callable[[float], None]) -> None:
        self.space, self.problem, self.prior, self.report = space, space.problem, prior, report
        self.random, self.draws = np.random.default_rng(seed), 0
        self.models: list[int] = []
        """Where each chain is."""
        self.log_posteriors: dict[int, float] = {}
        self.paces = np.ones(len(self.problem.columns))
        """A factor on each term's rates of entering and leaving, which leaves the posterior as it is."""
        self.projection = Projection.of(self.problem, self.problem.kept)
        self.visit = lru_cache(_REMEMBERED_NUMBERS // len(self.paces))(self._visit)

    def warm_up(self, steps: int) -> None:
        """Start the chains far apart, and then slow down the terms that only ever leave to come straight back."""
        problem, (dropped, returned) = self.problem, np.zeros((2, len(self.paces)))
        # With far more columns than rows, a chain that starts large stays among models that only fit the noise.
        most = min(problem.max_size - problem.kept.bit_count(), steps // 2, problem.n**2 // (4 * len(problem.vectors)))
        for chain, share in enumerate(np.linspace(0, 1, CHAINS)):
            model, last = problem.kept, -1
            for _ in range(round(share * most)):
                model |= 1 << int(self.random.choice(problem.addable(model)))
            self.models.append(model)
            for model, _, term in self.walk(chain, steps):
                dropped[term] += model >> term & 1
                returned[term] += term == last and not model >> term & 1
                last = term
        self.paces = np.clip(3 * (dropped - returned + 1) / (dropped + 1), 0.1, 1)
        self.visit.cache_clear()

    def walk(self, chain: int, steps: int) -> Iterator[tuple[int, _Visit, int]]:
        """Each model that a chain visits, with the term that then enters or leaves."""
        for chance in self.random.random(steps):
            here = self.visit(self.models[chain])
            term = here.terms.item(here.cumulative.searchsorted(chance * here.cumulative[-1]))
            yield self.models[chain], here, term
            self.models[chain] ^= 1 << term
            self.draws += 1
            self.report(self.draws)

    def _log_posterior(self, sse: Any, k: Any, size: Any) -> Any:
        return self.space.log_bayes_factor(sse, k - self.problem.intercept) + self.prior.log_by_size[size]

    def _visit(self, model: int) -> _Visit:
        problem, size, last = self.problem, model.bit_count(), self.projection
        here = self.projection = Projection.of(problem, model) if last.model & ~model else last.including(model)
        own = self.log_posteriors[model] = float(self._log_posterior(here.score.sse, here.score.k, size))
        moves = _additions(here, problem.addable(model))
        if removable := problem.removable(model):
            moves.append(here.removals(removable))
        terms, sse, k = map(np.concatenate, zip(*(some[1:] for some in moves), strict=True))
        inclusion = np.zeros(len(self.paces))
        inclusion[members(model)] = 1.0
        change = np.where(inclusion[terms], -1, 1)
        gains = self._log_posterior(sse, k, size + change) - own
        inclusion[terms] = np.exp(-np.logaddexp(0, -change * gains))
        # A term's rate is its pace times (its inclusion + a little), over the probability of its present state.
        log_rates = np.log(self.paces[terms] * (inclusion[terms] + _EXPLORING / len(inclusion)))
        log_rates += np.logaddexp(0, gains)
        cumulative = np.exp(log_rates - log_rates.max()).cumsum()
        return _Visit(math.exp(-min(log_rates.max(), 600)) / cumulative[-1], inclusion, terms, cumulative)


def _additions(here: Projection, terms: list[int]) -> list[Moves]:
    """`here.additions`, but with one block-diagonal Cholesky factor for all the wide terms that it serves well."""
    problem, (model, sse, k) = here.problem, here.score
    wide = np.array(terms, np.intp)[problem.widths[terms] > 1]
    if len(wide) < 2 or problem.widths[wide].sum() > 500:
        return [here.additions(terms)] if terms else []
    columns = [column for term in wide for column in problem.columns[term]]
    owner, residuals = np.repeat(np.arange(len(wide)), problem.widths[wide]), here.residuals[columns]
    factor = np.linalg.cholesky(residuals @ residuals.T * (owner == owner[:, None]) + 1e-13 * np.eye(len(owner)))
    effects = solve_triangular(factor, residuals @ here.residuals[-1], lower=True, check_finite=False)
    left = sse - np.bincount(owner, np.square(effects))
    sound = (np.bincount(owner, factor.diagonal() < 1e-2) == 0) & (left > 1e-2 * sse)
    rest = sorted(set(terms).difference(wide[sound].tolist()))
    found = [Moves(model, wide[sound], left[sound], k + problem.widths[wide[sound]])]
    return [*found, here.additions(rest)] if rest else found


def _leading(chains: list[dict[int, float]], log_posteriors: dict[int, float], top: int) -> dict[int, float]:
    """The models' ratios are exact. Their total is estimated as in capture and recapture: by the share of each half of
    the chains that falls on the models that the other half found."""
    best = sorted(log_posteriors, key=lambda model: (-log_posteriors[model], model))
    ratios = {model: math.exp(log_posteriors[model] - log_posteriors[best[0]]) for model in best}
    captured = recaptured = 0.0
    for first, second in ((chains[::2], chains[1::2]), (chains[1::2], chains[::2])):
        found = set[int]().union(*first)
        captured += sum(ratios[model] for model in found)
        recaptured += sum(share for chain in second for model, share in chain.items() if model in found) / len(second)
    total = max(captured / recaptured, sum(ratios.values())) if recaptured else math.nan
    return {model: ratios[model] / total for model in best[:top]}
