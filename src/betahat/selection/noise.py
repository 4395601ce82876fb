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
from betahat.selection.notes import Caution, NoiseVerdict
from betahat.selection.problem import ScoredModel
from betahat.selection.projection import Projection, score
from betahat.selection.search import Outcome, Search
from betahat.selection.tables import statistics
from betahat.spelling import option
from betahat.table import Page, Shown, Table, plain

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

    @property
    def beyond_luck(self) -> bool:
        """Whether the search gained more on the data than it does in noise, at the 5% level."""
        return self.p_value <= 0.05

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

    as_good = int(np.count_nonzero(simulated["gain"] >= observed["gain"][0] - 1e-9))
    chance = (1 + as_good) / (1 + len(found))
    shown = {
        name: np.concatenate([observed[name], np.quantile(simulated[name], [0.5, 0.95, 1], method="inverted_cdf")])
        for name in ("size", "r_squared", "gain")
    }
    comparison = Table(
        {"response": ["the data", "noise, median", "noise, 95th percentile", "noise, highest"], **shown},
        f"The same search on {counted(len(found), 'response')} of pure noise",
        [Caution("gain", (criterion.label,)), *[Caution("cut short", (len(found), runs))] * (len(found) < runs)],
    )
    kept = criterion.problem.kept
    fooled, significant = np.mean(simulated["size"] > kept.bit_count()), np.mean(simulated["p_value"] < 0.05)
    verdict = NoiseVerdict(float(fooled), float(significant), len(found), as_good, chance, chosen.model != kept)
    table = Table({"run": np.arange(1, len(found) + 1), **simulated}, "Models selected from noise")
    return NoiseCheck(padding, comparison, table, chance, str(verdict))


def _padding(
    criterion: Criterion, chosen: ScoredModel, added: Sequence[int] | None, random: np.random.Generator
) -> Table:
    """With df residual degrees of freedom, q columns of noise leave a Beta((df - q)/2, q/2) share of SSE."""
    problem = criterion.problem
    n, df = problem.rows, problem.n - chosen.k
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
    sse, k = chosen.sse * shares.cumprod(axis=0), chosen.k + problem.absorbed_df + counts[:, None]
    aic, bic = (information(sse, n, k, penalty) for penalty in (2, np.log(n)))
    columns = {
        "r_squared": problem.r_squared(sse),
        "adj_r_squared": 1 - sse / (n - k) / problem.response_variance,
        "aic": aic,
        "bic": bic,
        "aic_fooled": aic < aic[0],
    }
    return Table(
        {"noise_predictors": counts} | {name: draws.mean(axis=1) for name, draws in columns.items()},
        "The selected model, with predictors of pure noise added",
        [Caution("padding", (_PADDING_DRAWS,))],
    )


def _searches(
    search: Search, criterion: Criterion, df_resid: int, runs: int, random: np.random.Generator, seconds: float
) -> list[tuple[Criterion, ScoredModel]]:
    """The search on responses that the kept terms fit as they do the real one, with noise for their residuals."""
    problem, deadline = criterion.problem, time.monotonic() + seconds
    kept = Projection.of(problem, problem.kept)
    fitted = problem.vectors[-1] - kept.residuals[-1]
    found: list[tuple[Criterion, ScoredModel]] = []
    with single_threaded_blas(), Progress("Searching in noise", runs) as progress:
        for _ in range(runs):
            residual = random.standard_normal(len(fitted))
            residual[-1] = random.chisquare(df_resid) ** 0.5 if df_resid else 0.0
            for basis, _ in kept.bases:
                residual -= basis.q @ (residual @ basis.q)
            response = fitted + residual * (kept.score.sse / (residual @ residual)) ** 0.5
            drawn = replace(problem, vectors=np.vstack([problem.vectors[:-1], response]))
            ranking = Criterion.named(criterion.name, drawn, response[-1] ** 2 / max(df_resid, 1))
            outcome = search.run(ranking, deadline, lambda _: progress.update(len(found)))
            if outcome.stopped == "interrupted" and not found:
                raise KeyboardInterrupt
            if outcome.stopped:
                break
            found.append((ranking, outcome.best[0]))
    if not found:
        raise ModelError(f"No search in noise finished in time. Raise {option('time_limit')}, or search forward.")
    return found


def _findings(criterion: Criterion, found: list[tuple[Criterion, ScoredModel]]) -> dict[str, Any]:
    """Each selected model's size and R², and its gain and usual F test against the kept terms alone."""
    problem = criterion.problem
    smallest = score(problem, problem.kept)
    basics = statistics(problem, [chosen for _, chosen in found])
    k = basics["k"] - problem.absorbed_df
    df, df_resid = k - smallest.k, problem.n - k
    f = ratio(ratio(np.maximum(smallest.sse - basics["sse"], 0), df), basics["sse"] / df_resid)
    gains = [ranking.loss(smallest)[0] - ranking.loss(chosen)[0] for ranking, chosen in found]
    return {
        "size": basics["size"],
        "r_squared": basics["r_squared"],
        "gain": np.where(df > 0, gains, 0.0),
        "p_value": np.where(df > 0, f_p_value(f, df, df_resid), np.nan),
    }
