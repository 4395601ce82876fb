"""One fault sets off many alarms. Apply the best remedy, see which other alarms end, and repeat with the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import SHAPE, Finding
from betahat.errors import BetahatError

_MOST_TRIALS = 12
_TRIAL_WORK = 2000
"""Trials times coefficients: a very wide model gets fewer."""

_Key = tuple[str, str]
_Alarms = dict[_Key, Finding]
_Checks = Mapping[str, Callable[[Evidence], list[Finding]]]


def untangled(evidence: Evidence, findings: dict[str, list[Finding]], checks: _Checks) -> dict[str, list[Finding]]:
    """The findings, with those that another's remedy ends marked as its side effects."""
    causes: dict[_Key, str] = {}
    with suppress(BetahatError):  # a trial that cannot be fitted leaves the remaining alarms standing
        alarms = _alarms(findings)
        if not evidence.complete and len(alarms) > 1:  # an alarm that does not show on the sample stands
            evidence = evidence.with_worst(frozenset(subject for _, subject in alarms))
            alarms = _remaining(evidence, alarms, checks)
        # Curvature and interactions are settled apart from remedies, such as a column of regions, that would hide them.
        direct = {key: own for key, own in alarms.items() if not own.remedy or SHAPE[0] not in own.remedy.spares}
        if len(direct) < len(alarms) and any(check in SHAPE for check, _ in direct):
            causes |= {key: cause for key, cause in _traced(evidence, direct, checks) if key[0] in SHAPE}
            alarms = {key: own for key, own in alarms.items() if key not in causes}
            causes |= {key: cause for key, cause in _traced(evidence, alarms, checks) if key[0] not in SHAPE}
        else:
            causes.update(_traced(evidence, alarms, checks))

    def marked(check: str, finding: Finding) -> Finding:
        cause = causes.get(_key(check, finding))
        if cause is None or finding.verdict != "problem":
            return finding
        text = f"{finding.text.partition('. ')[0].rstrip('.')}. {cause}"
        return replace(finding, verdict="side effect", text=text, advice="")

    return {check: [marked(check, finding) for finding in own] for check, own in findings.items()}


def _key(check: str, finding: Finding) -> _Key:
    """Findings about terms are told apart by their subject; any other check has only one."""
    return check, finding.subject if finding.remedy and finding.remedy.term else ""


def _alarms(findings: Mapping[str, list[Finding]]) -> _Alarms:
    return {
        _key(check, one): one for check, own in findings.items() for one in own if one.verdict in ("problem", "handled")
    }


def _remaining(trial: Evidence, alarms: _Alarms, checks: _Checks) -> _Alarms:
    if trial.estimate.exact or trial.estimate.df_resid < 3:
        return {}
    raised = _alarms({check: checks[check](trial) for check in dict.fromkeys(check for check, _ in alarms)})
    return {key: raised[key] for key in alarms if key in raised}


def _traced(evidence: Evidence, alarms: _Alarms, checks: _Checks) -> Iterator[tuple[_Key, str]]:
    """Each alarm that a remedy ends, with a sentence on what had been mended by then."""
    suspects, mended = frozenset(subject for _, subject in alarms), set()
    for _ in range(min(_MOST_TRIALS, max(_TRIAL_WORK // (evidence.estimate.rank + 1), 1))):
        remedies = {key: own.remedy for key, own in alarms.items() if own.remedy}
        if len(alarms) < 2 or not remedies:
            return
        ranked = sorted(remedies, key=lambda key: -remedies[key].gain)
        chosen = ranked[0]
        trial = evidence.after(remedies[chosen], suspects)
        left = _remaining(trial, {key: alarms[key] for key in alarms if key != chosen}, checks)
        # Weights can win by treating a symptom: then a rival outlives them, and its own remedy ends the need for them.
        rivals = (key for key in ranked if key in left and remedies[key].values is None)
        rival = next((key for key in rivals if chosen[0] not in remedies[key].spares), None)
        if rival and not remedies[chosen].term:
            other = evidence.after(remedies[rival], suspects)
            if not _remaining(other, {chosen: alarms[chosen]}, checks):
                chosen, trial = rival, other
                left = _remaining(trial, {key: alarms[key] for key in alarms if key != chosen}, checks)
        mended.add(chosen[0])
        cause = "Mending the other problems ends this."
        if chosen[0] == "normality":
            cause = "That is part of the problem of normality."
        elif len(mended) == 1:
            cause = f"Mending the problem of {chosen[0]} ends this."
        ended = [key for key in alarms if key != chosen and key not in left]
        yield from ((key, cause) for key in ended if key[0] not in remedies[chosen].spares)
        evidence, alarms = trial, left
