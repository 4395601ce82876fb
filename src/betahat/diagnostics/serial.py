"""Autocorrelation of the residuals in time order: the tests of Durbin and Watson, and of Breusch and Godfrey."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from betahat.arrays import Floats
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, SHAPE, Finding, Remedy, Statistic, bic_gain, not_checked
from betahat.diagnostics.spatial import share_a_cluster
from betahat.diagnostics.sums import explained
from betahat.estimation.hat import in_time_order
from betahat.estimation.model import Model
from betahat.estimation.robust import default_lag
from betahat.formula.syntax import names_in

_LONGEST = 12


def autocorrelation(evidence: Evidence) -> list[Finding]:
    """Regress the residuals on the design and their own past: one step of it, and up to 12 for a season."""
    estimate, plan = evidence.estimate, evidence.estimate.design.plan
    n, timed = estimate.n, bool(plan.time or plan.lags)
    steps = np.diff(evidence.response)
    if not timed and ((steps >= 0).all() or (steps <= 0).all()):
        return not_checked("The rows are sorted by the response, so their order says nothing. Name a time column.")
    longest = max(1, min(_LONGEST, estimate.df_resid // 8))
    gram, across, induced, first = _lagged_sums(evidence.model, longest)
    left = gram - across.T @ across
    shares = {p: explained(left[1 : p + 1, 1 : p + 1], gram[1 : p + 1, :1])[0][0] / gram[0, 0] for p in (1, longest)}
    tests = [Statistic(f"Breusch-Godfrey, order {p}", n * r2, p, chdtrc(p, n * r2)) for p, r2 in shares.items()]
    durbin_watson = (gram[0, 0] + gram[1, 1] - 2 * gram[0, 1] - first) / gram[0, 0]
    statistics = (*tests, Statistic("Durbin-Watson", durbin_watson))

    # Least squares itself correlates residuals, strongly so within a small group that has its own coefficient.
    excess = gram[1:, :1] + induced[:, None]
    shares = {p: explained(left[1 : p + 1, 1 : p + 1], excess[:p])[0][0] / gram[0, 0] for p in shares}
    real = [p for p, share in shares.items() if chdtrc(p, estimate.df_resid * share) < evidence.alpha / len(shares)]
    large = [p for p in real if shares[p] - p / n >= LEAST_SHARE]
    correlations = gram[0, 1:] / gram[0, 0]
    lag = 1 + int(np.argmax(np.abs(excess[: max(large, default=1)])))
    order = f"the order of {plan.time or 'the rows'}"
    size = f"correlation {correlations[lag - 1]:z.2f} at lag {lag}, Durbin-Watson {durbin_watson:.2f}"
    if not large:
        start = "Too little autocorrelation to matter" if real else "No sign of autocorrelation"
        return [Finding("ok", f"{start} in {order} ({size}).", "", statistics)]

    text = f"Residuals depend on those before them, in {order} ({size})."
    places = np.argsort(evidence.numbers(plan.time)) if plan.time else np.arange(len(evidence.rows))
    earlier = np.zeros(len(places))
    earlier[places[lag:]] = evidence.rows.measures.residual[places[:-lag]]
    # The order of a file may only reflect how it was sorted, so it excuses no fault in the form or in a row.
    spared = ("regional clustering",) if timed else (*SHAPE, "regional clustering", "outliers", "influence")
    remedy = Remedy(bic_gain(n, 1 - min(shares[large[-1]], 0.999), large[-1]), predictor=earlier, spares=spared)
    response = plan.formula.response
    assert response is not None
    own = {name.name for name in names_in(response.expression)}
    if used := [name.lag for name in plan.lags if name.name in own]:
        text += " With the response's own past among the predictors, that biases the coefficients."
        advice = f"add lag({response.code}, {lag if lag not in used else max(used) + 1})"
    elif estimate.robust and (
        estimate.robust.name.startswith("HAC") or share_a_cluster(evidence, places[1:], places[:-1])
    ):
        text += f" The {estimate.robust.name} standard errors allow for that."
        return [Finding("handled", text, "", statistics, remedy=remedy)]
    else:
        text += " Standard errors may be wrong."
        advice = f"{_hac(n, correlations[0], lag)}, or add lag({response.code}, {lag})"
        if not timed:
            advice = (
                f"if the rows are in time order, {advice}; if they are sorted by group, name its column with cluster="
            )
    return [Finding("problem", text, advice, statistics, remedy=remedy, later=not timed)]


def _hac(n: int, rho: float, lag: int) -> str:
    """Andrews's lag for Bartlett's weights under an AR(1), where that is far past the default."""
    rho = min(abs(rho), 0.97)
    wanted = min(max(round(1.1447 * (4 * rho**2 * n / (1 - rho**2) ** 2) ** (1 / 3)), 2 * lag), n // 4)
    return 'use cov="HAC"' + (
        f' (or, for so long a memory, cov="HAC({wanted})")' if wanted > 2 * default_lag(n) else ""
    )


def _lagged_sums(model: Model, longest: int) -> tuple[Floats, Floats, Floats, float]:
    """E'E and Z'E, where column j of E is the residual j rows earlier, over s, and 0 before the start.

    Then the sums of the hat matrix's diagonals 1 to `longest`, and the first residual's square.
    """
    rank = model.estimate.rank
    gram, across, induced = np.zeros((longest + 1, longest + 1)), np.zeros((rank, longest + 1)), np.zeros(longest)
    run, rows, first = np.zeros(longest), np.zeros((longest, rank)), None
    for z, residuals in in_time_order(model):
        run = np.concatenate([run[-longest:], residuals / model.estimate.sigma])
        rows = np.vstack([rows[-longest:], z])
        first = run[longest] ** 2 if first is None else first
        lagged = np.ascontiguousarray(sliding_window_view(run, longest + 1)[:, ::-1])
        gram += lagged.T @ lagged
        across += z.T @ lagged
        induced += [np.vdot(rows[longest:], rows[longest - j : -j]) for j in range(1, longest + 1)]
    return gram, across, induced, float(first or 0.0)
