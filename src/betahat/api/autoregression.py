"""The ordinary fit inside an autoregression, whose checks know that it is one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, get_args

from betahat.api.fit import Fit
from betahat.arguments import seed_number
from betahat.diagnostics.finding import Finding, Verdict
from betahat.diagnostics.remedy import Remedy
from betahat.estimation.model import Model
from betahat.timeseries.process import Process
from betahat.timeseries.remedies import Misspecification, misspecification

if TYPE_CHECKING:
    from betahat.api.diagnosis import Diagnosis


@dataclass(frozen=True)
class _Replacement(Remedy):
    """Another autoregression, with lags of its own."""

    mended: Model = field(kw_only=True)

    def formula(self, model: Model) -> str:
        return self.mended.estimate.design.formula.text

    def applied(self, model: Model) -> Model:
        return self.mended


@dataclass(frozen=True, eq=False, repr=False)
class LaggedFit(Fit):
    _process: Process

    def diagnose(self, coordinates: Sequence[str] | None = None, seed: int = 0) -> Diagnosis:
        """The checks of any fit, led by a trend, a season or a unit root that the autoregression lacks.

        >>> found = bh.ar("y", {"y": [t + t * t % 7 for t in range(60)]}, order=1).fit.diagnose()
        >>> found["check"][0]
        'unit root'
        """
        from betahat.api.diagnosis import Diagnosis
        from betahat.diagnostics.checkup import run_checks

        seed = seed_number(seed)
        checkup = run_checks(self._model, coordinates, seed)
        if not (found := misspecification(self._process)):
            return Diagnosis(checkup)
        first = _finding(found)
        others = [finding for finding in checkup.findings if finding.check != first.check]
        if found.mended and (alarms := [finding.check for finding in others if finding.verdict == "problem"]):
            ended = {one.check for one in run_checks(found.mended.model, coordinates, seed, alarms).having("ok")}
            others = [replace(one, verdict="side effect", remedy=None) if one.check in ended else one for one in others]
        ranked = sorted([first, *others], key=lambda finding: get_args(Verdict).index(finding.verdict))
        return Diagnosis(replace(checkup, findings=tuple(ranked)))


def _finding(found: Misspecification) -> Finding:
    """The check of a unit root in the residuals cannot see one that the lags have taken up, and so gives way."""
    remedy = _Replacement(mended=found.mended.model) if found.mended else None
    check = "unit root" if found.fault.root else found.fault.check
    return Finding("problem", found.fault, remedy=remedy, check=check, advice=found.advice)
