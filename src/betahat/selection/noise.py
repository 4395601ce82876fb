"""What pure noise does to a model, and what a search finds in it.

Normal noise looks the same in any orthonormal coordinates. So it is drawn in those of the factor, which gives exactly
the distribution that new columns of n random numbers would, at a cost that does not depend on n.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.errors import ModelError, counted
from betahat.inference.distributions import f_p_value, ratio
from betahat.inference.statistics import information
from betahat.linalg.threads import single_threaded_blas
from betahat.progress import Progress
from betahat.selection.criteria import Criterion
from betahat.selection.problem import Score
from betahat.selection.projection import Projection, score
from betahat.selection.search import INTERRUPTED, Outcome, Search
from betahat.selection.tables import statistics
from betahat.table import Page, Shown, Table, p_value, plain

_PADDING_DRAWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class NoiseCheck(Shown):
    """A selected model beside what noise alone would give.

    >>> check = bh.select("price ~ area + age + lot", bh.example("houses")).noise_check(runs=19)
    >>> check.p_value, len(check.runs)
    (0.05, 19)
    """

    padding: Table
    """The selected model with so many predictors of pure noise added: its mean R², adjusted R², AIC and BIC."""
    comparison: Table
    """The selected model beside the typical and the luckiest of those selected from noise."""
    runs: Table
    """The model that each search in noise selected."""
    p_value: float
    """The chance that the search gains as much as it did, if no candidate has anything to do with the response."""
    verdict: str

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data.

        >>> bh.select("price ~ area + age", bh.example("houses")).noise_check(runs=9).to_dict()["p_value"]
        0.1
        """
        result: dict[str, Any] = plain(self)
        return result

    def page(self) -> Page:
        return Page("Noise check", [self.padding, self.comparison, self.verdict])


def noise_check(
    search: Search, outcome: Outcome, df_resid: int, added: Sequence[int] | None, runs: int, seed: int, seconds: float
) -> NoiseCheck:
    """`df_resid` is that of the model with every candidate."""
    criterion, chosen = outcome.criterion, outcome.best[0]
    if chosen.sse <= criterion.problem.floor:
        raise ModelError("The selected model fits exactly, so there is no residual variation for noise to explain.")
    for_padding, for_searches = np.random.default_rng(seed).spawn(2)
    padding = _padding(criterion, chosen, added, for_padding)
    found = _searches(replace(search, top=1, each_size=False), criterion, df_resid, runs, for_searches, seconds)
    observed = _findings(criterion, [(criterion, chosen)])
    simulated = _findings(criterion, found)

    chance = (1 + np.count_nonzero(simulated["gain"] >= observed["gain"][0] - 1e-9)) / (1 + len(found))
    shown = {
        name: np.concatenate([observed[name], np.quantile(simulated[name], [0.5, 0.95, 1], method="inverted_cdf")])
        for name in ("size", "r_squared", "gain")
    }
    comparison = Table(
        {"response": ["the data", "noise, median", "noise, 95th percentile", "noise, highest"], **shown},
        f"The same search on {counted(len(found), 'response')} of pure noise",
        [f"gain is how far the search improved {criterion.label} on the smallest model."]
        + [f"The check was cut short after {len(found):,} of its {runs:,} runs."] * (len(found) < runs),
    )
    fooled = np.mean(simulated["size"] > criterion.problem.kept.bit_count())
    verdict = (
        f"In noise, the search selected something in {fooled:.0%} of the runs, and the usual F test called what it "
        f"selected significant at 5% in {np.mean(simulated['p_value'] < 0.05):.0%}. "
        + (
            f"It seldom or never gained as much as on the data (p = {p_value(chance)}), so the candidates do tell "
            "something of the response, though not every selected term need be real."
            if chance <= 0.05
            else f"These runs do not tell its gain on the data from luck (p = {p_value(chance)})."
        )
    )
    table = Table({"run": np.arange(1, len(found) + 1), **simulated}, "Models selected from noise")
    return NoiseCheck(padding, comparison, table, float(chance), verdict)


def _padding(criterion: Criterion, chosen: Score, added: Sequence[int] | None, random: np.random.Generator) -> Table:
    """With df residual degrees of freedom, q columns of noise leave a Beta((df - q)/2, q/2) share of SSE."""
    problem = criterion.problem
    n, df = problem.n, problem.n - chosen.k
    if added is None:
        added = [count for count in (1, 10, 50, 100, 500) if 2 * count <= df]
    if max(added, default=0) >= df:
        raise ModelError(
            f"The selected model leaves {counted(df, 'degree')} of freedom, so at most {df - 1:,} noise predictors "
            f"can be added, not {max(added):,}."
        )
    counts = np.array(sorted({0, *added}))
    shares = np.ones((len(counts), _PADDING_DRAWS))
    shares[1:] = random.beta((df - counts[1:, None]) / 2, np.diff(counts)[:, None] / 2, shares[1:].shape)
    sse, k = chosen.sse * shares.cumprod(axis=0), chosen.k + counts[:, None]
    aic, bic = (information(sse, n, k, penalty) for penalty in (2, np.log(n)))
    columns = {
        "r_squared": 1 - sse / problem.total,
        "adj_r_squared": 1 - sse / (n - k) / (problem.total / (n - problem.intercept)),
        "aic": aic,
        "bic": bic,
        "aic_fooled": aic < aic[0],
    }
    return Table(
        {"noise_predictors": counts} | {name: draws.mean(axis=1) for name, draws in columns.items()},
        "The selected model, with predictors of pure noise added",
        [f"Means of {_PADDING_DRAWS:,} draws. aic_fooled is the share of them in which the noise improved AIC."],
    )


def _searches(
    search: Search, criterion: Criterion, df_resid: int, runs: int, random: np.random.Generator, seconds: float
) -> list[tuple[Criterion, Score]]:
    """The search on responses that the kept terms fit as they do the real one, with noise for their residuals."""
    problem, deadline = criterion.problem, time.monotonic() + seconds
    kept = Projection.of(problem, problem.kept)
    fitted = problem.vectors[-1] - kept.residuals[-1]
    found: list[tuple[Criterion, Score]] = []
    with single_threaded_blas(), Progress("Searching in noise", runs) as progress:
        for _ in range(runs):
            residual = random.standard_normal(len(fitted))
            residual[-1] = random.chisquare(df_resid) ** 0.5 if df_resid else 0.0
            for basis, _ in kept.bases:
                residual -= basis.q @ (residual @ basis.q)
            response = fitted + residual * (kept.score.sse / (residual @ residual)) ** 0.5
            drawn = replace(problem, vectors=np.vstack([problem.vectors[:-1], response]))
            own = Criterion.named(criterion.name, drawn, response[-1] ** 2 / max(df_resid, 1))
            outcome = search.run(own, deadline, lambda _: progress.update(len(found)))
            if outcome.stopped == INTERRUPTED and not found:
                raise KeyboardInterrupt
            if outcome.stopped:
                break
            found.append((own, outcome.best[0]))
    if not found:
        raise ModelError("No search in noise finished within the time limit. Raise time_limit, or search forward.")
    return found


def _findings(criterion: Criterion, found: list[tuple[Criterion, Score]]) -> dict[str, Any]:
    """Each selected model's size and R², and its gain and usual F test against the kept terms alone."""
    problem = criterion.problem
    smallest = score(problem, problem.kept)
    basics = statistics(problem, [chosen for _, chosen in found])
    df, df_resid = basics["k"] - smallest.k, problem.n - basics["k"]
    f = ratio(ratio(np.maximum(smallest.sse - basics["sse"], 0), df), basics["sse"] / df_resid)
    gains = [own.loss(smallest)[0] - own.loss(chosen)[0] for own, chosen in found]
    return {
        "size": basics["size"],
        "r_squared": basics["r_squared"],
        "gain": np.where(df > 0, gains, 0.0),
        "p_value": np.where(df > 0, f_p_value(f, df, df_resid), np.nan),
    }
