"""From the candidates to their average: what is refused, which method runs, and what must be said."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.arguments import entropy, finite_number, whole_number
from betahat.arrays import EPS
from betahat.averaging import notes
from betahat.averaging.averaged import Averaged, Estimates, Inclusion, Leader
from betahat.averaging.enumeration import MOST_FREE_TERMS, MOST_TERMS, TooMuchWorkError, enumerated
from betahat.averaging.mixture import ModelMixture, membership
from betahat.averaging.prior import ModelPrior
from betahat.averaging.sampling import CHAINS, sampled, standard_error
from betahat.averaging.space import Space
from betahat.averaging.weighing import Weighing, thinned
from betahat.design.plan import Plan
from betahat.errors import BetahatError, LimitError, ModelError, choose, counted, listing
from betahat.inference.new_rows import NewRows
from betahat.note import Note
from betahat.progress import Progress
from betahat.selection.full_model import Candidates
from betahat.selection.hierarchy import shared_margins
from betahat.selection.notes import Caution
from betahat.selection.projection import score
from betahat.spelling import option

MOST_MIXED = 4096
_MIXED_NUMBERS = 8e6
_EXACT_MODELS = 25 * math.log(2) + 1e-6
_MOST_EXACT_MODELS = 32 * math.log(2) + 1e-6
_MOST_WORK = 2e10
UNMIXED = 0.025
_TIGHT = 1.25


@dataclass(frozen=True)
class AverageSettings:
    g: float | None
    method: str | None
    draws: int | None
    top: int
    seed: int

    @staticmethod
    def checked(g: Any, method: Any, draws: Any, top: Any, seed: Any) -> AverageSettings:
        if g is not None and not 1e-6 <= finite_number(g, "g") <= 1e20:
            raise BetahatError(f"g must be a number from 1e-6 to 1e20, not {g!r}.")
        method = None if method is None else choose(method, ("exact", "sample"), "method")
        draws = None if draws is None else whole_number(draws, "draws", 50 * CHAINS, 10_000_000)
        if method == "exact" and draws:
            raise BetahatError(f"{option('method', 'exact')} samples nothing, so it takes no {option('draws')}.")
        return AverageSettings(g and float(g), method, draws, whole_number(top, "top", 1, 65_536), entropy(seed))


def check_plan(plan: Plan, cov: str) -> None:
    """A model's probability is its likelihood's, so the errors must be those that the likelihood describes."""
    given = {
        option("cluster"): plan.clusters,
        option("cov", cov): cov.strip().lower() != "classical",
        option("errors"): plan.errors,
        option("weighting", "sampling"): plan.weighting == "sampling",
    }
    if names := [name for name, value in given.items() if value]:
        raise ModelError(
            "Models are weighed by their likelihood under independent errors of known relative variance, so "
            f"averaging does not go with {listing(names)}. Transform the response, add lags or the groups as terms, "
            "or give precision weights."
        )
    formula, factors = plan.formula, set(plan.factors)
    if not formula.terms:
        raise ModelError("The formula has no terms, so there is only one model and nothing to average.")
    if not formula.intercept and any(factors.issuperset(term.variables) for term in formula.terms):
        raise ModelError(
            "Without an intercept a factor's coefficients are means in one model and differences in another, so they "
            "cannot be averaged. Keep the intercept."
        )
    if hidden := shared_margins(formula.terms, factors):
        raise ModelError(
            "Some interactions share a lower term that the formula lacks, so their coefficients would mean one thing "
            f"in one model and another in the next. Add {listing(term.name for term in hidden)} to the formula."
        )


def averaged(candidates: Candidates, settings: AverageSettings) -> Averaged:
    problem, full, few = candidates.problem, candidates.full, candidates.few
    if problem.n - problem.intercept < 3:
        rows = counted(problem.rows, "usable row") + " and these absorbed factors" * bool(problem.absorbed_df)
        raise ModelError(f"With {rows}, the coefficients have no posterior variance. It takes at least 4 free rows.")
    if not candidates.df_resid and candidates.max_size is None:  # n - 3 columns on average, as in R's BMS
        room = int((problem.n - problem.intercept - 2) / problem.widths.mean())
        most = min(problem.max_size, max(room, problem.kept.bit_count() + 1))
        candidates = replace(candidates, problem=replace(problem, max_size=most))
    space = Space.of(candidates, settings.g)
    prior = ModelPrior.of(space.problem)
    weighing = _weighed(space, prior, settings)
    mixture, estimates = _summarised(space, weighing)
    kept, constant = membership([problem.kept, space.constant], len(problem.columns))
    scores = (score(space.problem, model) for model in weighing.leading)
    errors = np.zeros(len(prior.inclusion)) if weighing.errors is None else weighing.errors
    sample = few or full.estimate.sample
    result = Averaged(
        NewRows((few or full.estimate).design, full.source.label, full.conventions, sample.lows, sample.highs),
        mixture,
        estimates,
        Inclusion(*np.where(constant, 0.0, [prior.inclusion, np.where(kept, 1.0, weighing.inclusion), errors])),
        tuple(Leader(model & ~space.constant, max(1 - sse, 0.0), weighing.leading[model]) for model, sse, _ in scores),
        prior.log_count,
        weighing.draws,
        (),
        full if candidates.df_resid and not few else None,
    )
    return replace(result, notes=tuple(_notes(candidates, result, settings)))


def _weighed(space: Space, prior: ModelPrior, settings: AverageSettings) -> Weighing:
    """Exactly where that is feasible; otherwise by sampling."""
    terms, insisted = len(space.problem.columns), settings.method == "exact"
    feasible = terms <= MOST_TERMS and terms - space.problem.kept.bit_count() <= MOST_FREE_TERMS
    feasible &= prior.log_count <= (_MOST_EXACT_MODELS if insisted else _EXACT_MODELS)
    if not feasible and prior.log_count == 0:
        raise ModelError(f"{option('keep')} and {option('max_size')} leave one model, so there is nothing to average.")
    if insisted and not feasible:
        raise LimitError(
            f"The {terms:,} terms allow too many models to weigh one by one: the limits are 2^32 models, and "
            f"{MOST_TERMS} terms of which {MOST_FREE_TERMS} are not kept. Use {option('method', 'sample')}, or set "
            f"{option('keep')} or {option('max_size')}."
        )
    if (feasible and settings.method != "sample") or prior.log_count == 0:
        with suppress(TooMuchWorkError), Progress("Weighing models", math.exp(prior.log_count)) as progress:
            return enumerated(space, prior, settings.top, math.inf if insisted else _MOST_WORK, progress.update)
    with Progress("Sampling models", settings.draws) as progress:
        return sampled(space, prior, settings.top, settings.draws, settings.seed, progress.update)


def _summarised(space: Space, weighing: Weighing) -> tuple[ModelMixture, Estimates]:
    columns = weighing.inclusion @ space.problem.widths
    places, weights = thinned(weighing.weights, int(np.clip(_MIXED_NUMBERS / (1 + columns) ** 2, 64, MOST_MIXED)))
    mixture, df = ModelMixture(space, weighing.models[places] & ~space.constant, weights), space.df
    mean, variance, error = np.zeros((3, len(space.lengths) - 1 + space.problem.intercept))
    # A covariance matrix has the square of the columns' condition number; the mixture's own factors do not.
    exact_variance = weighing.moments is not None and space.condition**2 * EPS < 1e-6
    for some, centres, squares in () if exact_variance else mixture.coefficients(np.arange(len(mean))):
        mean[some] = mixture.weights @ centres
        variance[some] = mixture.weights @ (squares * df / (df - 2) + np.square(centres - mean[some]))
        if weighing.chains is not None:
            shares = (weighing.chains[places] == np.arange(CHAINS)[:, None]) * mixture.weights
            error[some] = standard_error(shares @ centres / shares.sum(axis=1, keepdims=True))
    if weighing.moments is not None:
        slopes, covariance, noise = weighing.moments
        rows, known, own = space.coefficient_rows(np.arange(len(mean)))
        rows *= space.lengths[-1] / space.lengths[:-1]
        mean = known + rows @ slopes
        if exact_variance:
            variance = np.vecdot(rows @ covariance, rows) + own * noise * space.lengths[-1] ** 2
    return mixture, Estimates(mean, np.sqrt(np.maximum(variance, 0)), error)


def _notes(candidates: Candidates, result: Averaged, settings: AverageSettings) -> Iterator[Note | str]:
    space, design, sample = result.mixture.space, result.design, candidates.full.estimate.sample
    problem = space.problem
    if result.draws:
        unmixed = (
            term.name for term, error in zip(design.terms, result.inclusion.error, strict=True) if error > UNMIXED
        )
        yield notes.SimulationError(CHAINS, result.draws, float(result.inclusion.error.max()), tuple(unmixed))
    kept, most = problem.kept & ~space.constant, problem.max_size - space.constant.bit_count()
    yield notes.Priors(space.g, settings.g is None, (kept.bit_count(), most), problem.has_hierarchy)
    if kept:
        yield Caution("kept", candidates.names(kept))
    if space.constant:
        yield notes.Remark("constant", (candidates.names(space.constant), bool(design.formula.absorbed)))
    if not candidates.df_resid:
        yield notes.Remark("saturated", (problem.rows,))
    _, sse, k = score(problem, result.leading[0].model)
    if problem.n > k > problem.intercept:
        variance = sse / (problem.n - k) if sse > 1e-24 else 0.0
        factor = math.sqrt(space.shrinkage * space.squares(sse) / space.df / variance) if variance else math.inf
        if factor > _TIGHT:
            f = (1 - sse) / (k - problem.intercept) / variance if variance else math.inf
            yield notes.TightPrior(factor, min(f, 1e20))
    if (undetermined := (result.undetermined & (result.column_inclusion > 0))[design.shown]).any():
        yield notes.Undetermined(tuple(np.array(design.names[design.shown], object)[undetermined]))
    if design.formula.absorbed:
        yield notes.Remark("absorbed")
    if not design.formula.intercept:
        yield Caution("uncentred")
    yield Caution("same rows", (sample.n, tuple(sample.dropped.items())))
    yield from candidates.full.reading
