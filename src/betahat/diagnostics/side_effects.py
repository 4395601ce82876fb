"""One fault sets off many alarms. Those that end once the others are mended are marked as side effects."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Verdict
from betahat.diagnostics.notes import FurtherTerm, ScaleOfResponse, Shape, Tested, UnequalSpread
from betahat.diagnostics.outliers import FEW_ROWS
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.trials import DECISIVE, Check, completed, is_long_tail, most_steps, run
from betahat.errors import BetahatError

FORM = ("curvature", "lack of fit", "interactions")
ROWS = ("outliers", "influence")
_MEAN = ("response scale", "trend and season", *FORM, *ROWS)
"""The checks whose remedies change the fitted values. They explain one another in the order of their gains."""
_EXPLAINED_BY = {
    "unit root": (*_MEAN, "repeated units"),
    "response scale": ROWS,
    "trend and season": FORM,
    **dict.fromkeys(FORM, (*_MEAN, "kind of response", "repeated units", "unequal variance", "autocorrelation")),
    **dict.fromkeys(ROWS, ("response scale", "trend and season", *FORM, "unequal variance")),
    "unequal variance": (*_MEAN, "kind of response", "repeated units"),
    "normality": (*_MEAN, "unequal variance"),
    "autocorrelation": (*_MEAN, "repeated units"),
    "regional clustering": _MEAN,
}
"""For each check, those whose fault can set off its alarm."""
_CAUSES = {cause for causes in _EXPLAINED_BY.values() for cause in causes}
_NEED_STATIONARITY = {"response scale", *FORM, "unequal variance", "normality", "autocorrelation", "left-out columns"}
_SMALL_SAMPLE = 100
_COSTLY = 50_000
"""Past so many rows times coefficients, only the leading remedy is extended before it is tried on other alarms."""


def with_side_effects(evidence: Evidence, checks: Mapping[str, Check]) -> dict[str, Finding]:
    """The checks' findings, with those that another's remedy ends marked as its side effects."""
    findings = {name: run(check, evidence) for name, check in checks.items()}
    findings |= {name: completed(evidence, findings[name], checks[name]) for name in ROWS if name in checks}
    causes = _Causes(evidence, findings, checks)
    with suppress(BetahatError):  # a trial that cannot be fitted leaves the remaining alarms standing
        causes.trace()
    result = {
        name: finding if finding.restated or name in ROWS else completed(evidence, finding, checks[name])
        for name, finding in causes.result.items()
    }
    for name, finding in result.items() if evidence.estimate.errors else ():
        if finding.remedy and (finding.remedy.cov or finding.remedy.cluster):
            result[name] = replace(finding, remedy=replace(finding.remedy, errors=""))
    problems = {name for name, finding in result.items() if finding.verdict == "problem"}
    if "unit root" in problems:  # no test holds for residuals that wander, but a log must come before differences
        for name in result.keys() & _NEED_STATIONARITY:
            if findings[name].verdict in ("problem", "doubtful", "suggestion") and not _is_plain_log(findings[name]):
                result[name] = _explained(findings[name], "unit root")
    elif "normality" in problems and (rows := result.get("outliers")) and is_long_tail(rows):
        result["outliers"] = _explained(findings["outliers"], "normality", len(rows.rows) <= FEW_ROWS)
    elif "normality" in problems and not result["normality"].restated:
        # In few rows, a long tail looks like a wrong row.
        for name in problems.intersection(ROWS):
            if result[name].gain < DECISIVE and evidence.estimate.n < _SMALL_SAMPLE:
                result[name] = _explained(findings[name], "normality", doubtful=True)
    return result


def _is_plain_log(finding: Finding) -> bool:
    note, remedy = finding.note, finding.remedy
    return isinstance(note, ScaleOfResponse) and abs(note.power) < 0.3 and remedy is not None and not remedy.added


def _explained(finding: Finding, cause: str, doubtful: bool = False) -> Finding:
    verdict: Verdict = "doubtful" if doubtful else "side effect"
    return replace(finding, verdict=verdict, cause=cause, remedy=None, alternative=None, r_squared=None, restated=False)


def _stands(finding: Finding) -> bool:
    """Laxer than a first alarm, so that one which was only just raised does not end by chance."""
    weak = finding.verdict == "doubtful" and isinstance(finding.note, Tested) and finding.note.p_value < 0.02
    return finding.verdict == "problem" or weak


class _Causes:
    """Try the best remedy, see which other alarms end, and go on with the rest."""

    def __init__(self, evidence: Evidence, findings: Mapping[str, Finding], checks: Mapping[str, Check]) -> None:
        self.result = dict(findings)
        self._original = self._evidence = evidence
        self._checks, self._whole = checks, evidence.complete
        self._leader, self._costly = "", evidence.estimate.n * evidence.estimate.rank > _COSTLY
        self._open = {
            name: finding
            for name, finding in findings.items()
            if (name in _EXPLAINED_BY or name in _CAUSES)
            and (finding.verdict in ("problem", "doubtful") or finding.weights is not None)
        }
        """The alarms that are not yet settled, as they are after the remedies so far."""

    def trace(self) -> None:
        if len(self._open) > 1 and self._causes() and not self._whole:
            self._move_to(self._evidence.with_extremes)
        steps = most_steps(self._evidence)
        for _ in range(min(steps, 3) if self._costly else steps):
            if len(self._open) < 2 or not (causes := self._causes()):
                return
            cause = next((name for name in causes[1:] if self._underlies(name, causes[0])), causes[0])
            self._leader = self._leader or cause
            self._mend(cause)

    def _underlies(self, rival: str, leader: str) -> bool:
        """Whether the leading remedy only treats a symptom: the rival outlives it, and the rival's remedy ends it."""
        remedy = self._open[leader].remedy
        if rival in ROWS and leader in _MEAN and remedy and remedy.added:  # a square may bend the fit to one wild row
            again = self._after(rival, leader)
            if not _stands(again) or (again.remedy and not again.remedy.added):
                return True
        scales = self._open[rival].remedy
        if leader in ROWS and rival in ("response scale", *FORM) and scales and not scales.added:
            # On a wrong scale many rows look wild, and one new scale is a simpler account than several wrong rows.
            if not self._ends(leader, rival):
                return rival == "response scale" or self._ends(rival, leader)
            several = len(self._open[leader].rows) > 2 and self._open[rival].gain > 0
            return several and all(self._clears(rival, name) for name in ROWS if name in self._open)
        if leader in ROWS and rival == "unequal variance":
            moderate = self._open[rival].verdict == "problem" and self._open[leader].gain < DECISIVE
            if moderate or is_long_tail(self._open.get("outliers")):
                return self._ends(rival, leader)
        return self._ends(rival, leader) and not self._ends(leader, rival)

    def _clears(self, cause: str, name: str) -> bool:
        """Whether a remedy leaves none of the rows that a check names under suspicion."""
        return self._ends(cause, name) or set(self._after(cause, name).rows).isdisjoint(self._open[name].rows)

    def _causes(self) -> list[str]:
        """The open alarms that have something to try, the likeliest cause first."""
        able = {
            name: finding.gain
            for name, finding in self._open.items()
            if name in _CAUSES and (finding.weights is not None or (finding.remedy and finding.verdict == "problem"))
        }
        return sorted(able, key=lambda name: (name != "kind of response", name not in _MEAN, -able[name]))

    def _trial(self, cause: str) -> Evidence:
        remedy = self._open[cause].remedy
        if cause == self._leader or not self._costly:
            remedy = completed(self._evidence, self._open[cause], self._checks[cause]).remedy
        return self._evidence.after(remedy) if remedy else self._evidence

    def _after(self, cause: str, name: str) -> Finding:
        """A check once another's fault is mended. Robust errors leave the residuals as they are, but weights do not."""
        finding, check = self._open[cause], self._checks[name]
        if cause == "autocorrelation" and finding.alternative:  # tests keep their size better under AR errors than HAC
            return run(check, self._evidence.after(finding.alternative))
        if name in FORM or finding.weights is None:
            return run(check, self._trial(cause))
        return run(check, self._evidence.after(Remedy(), finding.weights))

    def _ends(self, cause: str, name: str) -> bool:
        """Whether the remedy for `cause` ends the alarm of the check `name`."""
        if cause == name or cause not in _EXPLAINED_BY.get(name, ()):
            return False
        if cause not in _MEAN and name in FORM and self._open[cause].verdict != "problem":
            return False
        if name == "normality" and len(self._open[cause].rows) > 2 and is_long_tail(self.result.get("outliers")):
            return False  # any tail can be cut off
        after = self._after(cause, name)
        if cause in ROWS and self._lingers(cause, name, after):
            return False
        if cause == "autocorrelation":  # the first test was not valid, so this is no second chance
            return after.verdict != "problem"
        return not _stands(after) and not after.verdict == self._open[name].verdict == "handled"

    def _lingers(self, cause: str, name: str, after: Finding) -> bool:
        """Whether a fault still shows faintly without rows that are not wild, and so accounts for them more simply."""
        rows, before, note = self._open[cause], self._open[name], after.note
        if before.verdict != "problem" or rows.gain > DECISIVE + min(max(before.gain - 10, 0), DECISIVE):
            return False
        if (
            rows.gain < DECISIVE
            and self._evidence.estimate.n < _SMALL_SAMPLE
            and isinstance(note, Shape | UnequalSpread)
        ):
            return True  # too few rows are left to show it
        if isinstance(note, Shape) and isinstance(before.note, Shape):
            return note.skewness * math.copysign(1, before.note.skewness) > 0.15
        if isinstance(note, FurtherTerm):  # whose p-value is the least of several
            return name == "curvature" and note.subjects[:1] == before.subjects[:1] and note.p_value < 0.07
        return isinstance(note, UnequalSpread) and note.p_value < 0.2

    def _leaves_doubt(self, cause: str, name: str) -> bool:
        """Whether an alarm that a remedy ends is still nearly as good an explanation as the remedy's own."""
        gain, finding = self._open[cause].gain, self._open[name]
        if name == "unit root" and cause == "repeated units":  # the rows were never one series
            return False
        if name in ROWS and cause not in _MEAN:
            return len(finding.rows) <= FEW_ROWS and (name == "influence" or self._open[cause].verdict == "doubtful")
        if name in ROWS:
            margin = 1 if cause == "response scale" else 1.5
            return gain < max(finding.gain * margin, 2 * DECISIVE if len(finding.rows) <= 2 else DECISIVE)
        if name == "interactions" and cause not in FORM and gain < DECISIVE:
            return True
        outweighed = cause in ROWS and name in _MEAN and finding.gain > gain
        return outweighed or self._after(cause, name).verdict == "doubtful"

    def _mend(self, cause: str) -> None:
        """Settle one alarm and those that its remedy ends. The rest go on from the mended model."""
        gain, trial, first = self._open[cause].gain, self._trial(cause), self._evidence.remedy == Remedy()
        for name in [name for name in self._open if self._ends(cause, name)]:
            doubtful = self._leaves_doubt(cause, name)
            if self.result[name].verdict == "problem" or (self.result[name].verdict == "doubtful" and not doubtful):
                self.result[name] = _explained(self.result[name], cause if first else "others", doubtful)
            del self._open[name]
        del self._open[cause]
        if cause in _MEAN:
            self._move_to(trial)
        wild = cause in ROWS and not is_long_tail(self.result[cause])
        if first and (wild or cause in ("response scale", "trend and season")) and self.result[cause].remedy:
            remedy = completed(self._original, self.result[cause], self._checks[cause]).remedy or Remedy()
            # What is found on the wrong scale, or beside a wild row, is partly about that, so it is found again.
            rows = ROWS if cause not in ROWS and gain > DECISIVE and self._whole else ()
            names = {"response scale", *FORM, "normality", *rows}
            for name in self._open.keys() & ({"autocorrelation"} if cause == "trend and season" else names):
                if self.result[name].verdict == "problem":
                    again = completed(trial, self._open[name], self._checks[name])
                    both = remedy.then(again.remedy) if again.remedy else None
                    again = replace(again, statistics=self.result[name].statistics)  # those stay the user's model's
                    self.result[name] = replace(again, remedy=both, cause=cause, restated=True, further=again.remedy)

    def _move_to(self, evidence: Evidence) -> None:
        """An alarm that does not show on the new evidence stands as it is, and explains no other."""
        found = {name: run(self._checks[name], evidence) for name in self._open}
        self._evidence = evidence
        self._open = {name: one for name, one in found.items() if _stands(one) or one.weights is not None}
