"""Run every check, tell faults from their side effects, and put the weightiest first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from betahat.diagnostics import (
    autocorrelation,
    collinearity,
    functional_form,
    left_out,
    normality,
    outliers,
    response,
    seasons,
    spatial,
    unit_root,
    units,
    variance,
)
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Verdict, not_checked
from betahat.diagnostics.influence import has_leverage
from betahat.diagnostics.notes import NotTried, Sampled, ScaledMeasures, TestedUnder
from betahat.diagnostics.side_effects import with_side_effects
from betahat.diagnostics.trials import Check, obstacle_to_all
from betahat.diagnostics.unsuitable_columns import unsuitable_columns
from betahat.errors import BetahatError, DataError
from betahat.estimation.model import Model
from betahat.linalg.threads import single_threaded_blas
from betahat.note import Note

CHECKS: dict[str, Check] = {
    "kind of response": response.kind_of_response,
    "response scale": response.response_scale,
    "trend and season": seasons.trend_and_season,
    "unit root": unit_root.unit_root,
    "curvature": functional_form.curvature,
    "lack of fit": functional_form.lack_of_fit,
    "interactions": functional_form.interactions,
    "influence": outliers.influence,
    "outliers": outliers.outliers,
    "repeated units": units.repeated_units,
    "few clusters": units.few_clusters,
    "regional clustering": spatial.regional_clustering,
    "unequal variance": variance.unequal_variance,
    "autocorrelation": autocorrelation.autocorrelation,
    "collinearity": collinearity.collinearity,
    "normality": normality.normality,
    "left-out columns": left_out.left_out_columns,
}
"""To add a check, write a function from `Evidence` to a `Finding`, and enter it here, in the order of mending."""

ALPHA = 0.006
"""Each check's chance of a false alarm, set so that a sound model raises any alarm less than 1 time in 10."""
_BY_GAIN = ("curvature", "trend and season", "lack of fit", "interactions", "influence", "outliers")
"""These may be rival accounts of one misfit, so they are ranked by the fall in BIC that their remedies give."""
_MOST_OTHERS = 200


@dataclass(frozen=True, eq=False)
class Checkup:
    model: Model
    findings: tuple[Finding, ...]
    """One for each check, the weightiest first."""
    notes: tuple[Note, ...]

    def __getitem__(self, check: str) -> Finding:
        return {finding.check: finding for finding in self.findings}[check]

    def having(self, *verdicts: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict in verdicts]


def run_checks(
    model: Model, coordinates: Sequence[str] | None = None, seed: int = 0, only: Iterable[str] = CHECKS
) -> Checkup:
    checks, places = {name: CHECKS[name] for name in only}, spatial.coordinate_columns(model.source, coordinates)
    if obstacle := obstacle_to_all(model.estimate):
        return Checkup(model, tuple(replace(not_checked(obstacle), check=name) for name in checks), ())
    model.source.check_unchanged()
    with single_threaded_blas():  # the matrices are small, and the passes have threads of their own
        unused = _unused(model) if checks.keys() & {"left-out columns", "repeated units"} else []
        evidence = _gathered(model, unused[:_MOST_OTHERS], places, seed)
        findings = with_side_effects(evidence, checks)
        notes = tuple(_notes(evidence, unused))
    named = (replace(finding, check=name, weights=None) for name, finding in findings.items())
    return Checkup(model, tuple(sorted(named, key=_urgency)), notes)


def _unused(model: Model) -> list[str]:
    plan = model.estimate.design.plan
    used = {name.key for name in plan.formula.inputs} | {plan.weights, *plan.clusters, plan.label}
    return [name for name in dict.fromkeys(model.source.names) if name not in used]


def _gathered(model: Model, unused: Sequence[str], places: tuple[str, str] | None, seed: int) -> Evidence:
    """The evidence after its first pass. A column that the model does not use may be unreadable without harm."""

    def gathered(read: bool) -> Evidence:
        others = tuple(name for name in unused if _is_usable(model, name, read))
        evidence = Evidence(model, ALPHA, others, places, seed)
        _ = evidence.sample  # makes the pass
        return evidence

    try:
        return gathered(read=False)
    except DataError:
        return gathered(read=True)


def _is_usable(model: Model, name: str, read: bool) -> bool:
    with suppress(BetahatError):  # a repeated name, say
        if model.source.kind(model.source.find(name)) != "other":
            return not read or sum(batch.size for batch in model.source.batches([name])) > 0
    return False


def _notes(evidence: Evidence, unused: Sequence[str]) -> Iterator[Note]:
    for reason, names in evidence.once(unsuitable_columns).items():
        yield NotTried(reason, tuple(names))
    if unread := tuple(name for name in unused if name not in evidence.others):
        yield NotTried("unread", unread)
    if evidence.estimate.n > normality.MOST_SHAPIRO:
        yield Sampled(len(evidence.rows), evidence.estimate.n)
    if evidence.estimate.robust:
        yield TestedUnder(evidence.estimate.robust.name)
    if evidence.estimate.errors:
        yield ScaledMeasures("checked innovations")
    if not has_leverage(evidence.estimate):
        yield ScaledMeasures("rough leverage")


def _urgency(finding: Finding) -> tuple[int, bool, int, bool, float]:
    """By verdict; then what can be mended, in the order of `CHECKS`, or of gain among rival changes to the fit."""
    rival = finding.check in _BY_GAIN or finding.restated
    place = list(CHECKS).index(_BY_GAIN[0] if rival else finding.check)
    verdict = get_args(Verdict).index(finding.verdict)
    return verdict, finding.remedy is None, place, finding.restated, -finding.gain * rival
