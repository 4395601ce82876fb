"""A remedy is tried before it is advised, and extended until its alarm ends."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from betahat.diagnostics.evidence import BeyondSampleError, Evidence
from betahat.diagnostics.finding import Finding, not_checked
from betahat.diagnostics.notes import Obstacle, Outliers
from betahat.diagnostics.outliers import MOST_ROWS
from betahat.diagnostics.remedy import Remedy
from betahat.errors import BetahatError
from betahat.estimation.estimate import Estimate
from betahat.inference.statistics import r_squared

Check = Callable[[Evidence], Finding]

DECISIVE = 20.0
"""A fall in BIC that leaves no doubt."""
_MOST_STEPS = 12
_TRIAL_WORK = 2000
"""Trials times coefficients: a very wide model gets fewer."""


def obstacle_to_all(estimate: Estimate) -> Obstacle | None:
    return "exact" if estimate.exact else "few rows" if estimate.df_resid < 3 else None


def run(check: Check, evidence: Evidence) -> Finding:
    obstacle = obstacle_to_all(evidence.estimate)
    return not_checked(obstacle) if obstacle else evidence.once(check)


def completed(evidence: Evidence, finding: Finding, check: Check) -> Finding:
    """With its remedy extended until the check's alarm ends, or taken away if it cannot be fitted."""
    if finding.verdict != "problem" or finding.remedy is None or not (finding.remedy.changes_formula or finding.rows):
        return finding
    if finding.rows and not evidence.complete:
        return finding
    # `first` is the part of the remedy for what was found, and `rest` is for what would show only after that.
    remedy, first, rest, trial = finding.remedy, finding.remedy, Remedy(), None
    try:
        trial = evidence.with_extremes.after(remedy)
        for _ in range(most_steps(evidence)):
            again = run(check, trial)
            if again.verdict != "problem" or again.remedy is None:
                break
            longer = remedy.then(again.remedy)
            if longer == remedy or not (again.remedy.changes_formula or again.rows):
                break
            if len(longer.exclude) > min(MOST_ROWS, len(finding.rows) + max(3, evidence.estimate.n / 20)):
                # New rows keep taking the place of those left out, so the model fails, unless these are wild.
                wild = finding.gain > DECISIVE and not is_long_tail(finding)
                return finding if wild else replace(finding, verdict="doubtful")
            trial, remedy = trial.after(again.remedy), longer
            same = rest == Remedy() and set(again.subjects[:1]) <= set(finding.subjects)
            first, rest = (longer, rest) if same else (first, rest.then(again.remedy))
    except BeyondSampleError:
        return finding
    except BetahatError:
        if trial is None:
            return replace(finding, remedy=None)
    assert trial is not None
    comparable = evidence.complete and not (remedy.response or evidence.estimate.errors)
    comparable &= trial.estimate.n == evidence.estimate.n
    rise = (r_squared(evidence.estimate), r_squared(trial.estimate)) if comparable else None
    kept = set(first.added) <= set(remedy.added) and set(first.replaced) <= set(remedy.replaced)
    stages = (first, rest) if kept and rest.changes_formula else None
    return replace(finding, remedy=remedy, stages=stages, r_squared=rise)


def most_steps(evidence: Evidence) -> int:
    return min(_MOST_STEPS, max(_TRIAL_WORK // (evidence.estimate.rank + 1), 1))


def is_long_tail(finding: Finding | None) -> bool:
    """Whether outliers were found that no gap parts from the other rows."""
    if finding is None or finding.verdict not in ("problem", "doubtful"):
        return False
    return isinstance(finding.note, Outliers) and not finding.note.apart
