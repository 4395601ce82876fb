"""Run every check, tell faults from their side effects, and set out the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from betahat.diagnostics import form, scale, serial, spatial, tails, variance
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, Verdict, not_checked
from betahat.diagnostics.paged import PagedTable
from betahat.diagnostics.untangle import untangled
from betahat.errors import BetahatError, DataError, counted, listing
from betahat.estimation.model import Model
from betahat.linalg.threads import single_threaded_blas
from betahat.selection.candidates import unused_columns
from betahat.table import Block, Facts, Page, Table, plain

CHECKS: dict[str, Callable[[Evidence], list[Finding]]] = {
    "curvature": form.curvature,
    "interactions": form.interactions,
    "left-out columns": form.left_out_columns,
    "response scale": scale.response_scale,
    "unequal variance": variance.unequal_variance,
    "normality": tails.normality,
    "outliers": tails.outliers,
    "influence": tails.influence,
    "autocorrelation": serial.autocorrelation,
    "regional clustering": spatial.regional_clustering,
}
"""To add a check, write a function from `Evidence` to its findings, and enter it here."""

FALSE_ALARMS = 0.07
"""Shared out among the checks. It is under 1 in 10 because some of their p-values are approximate."""
_MOST_OTHERS = 200
_MOST_ADVISED = 3
_ORDER = get_args(Verdict)


class Diagnosis(PagedTable):
    """One row for each check, the weightiest problem first. `tests` has every statistic behind the verdicts.

    >>> found = bh.fit("price ~ area", bh.example("houses")).diagnose()
    >>> found.columns
    ('check', 'verdict', 'advice', 'finding', 'alarm', 'subject', 'test', 'statistic', 'p_value')
    """

    def __init__(self, formula: str, findings: Mapping[str, Sequence[Finding]], notes: Sequence[str]) -> None:
        rows = {check: _merged(own) for check, own in findings.items()}
        rows = dict(sorted(rows.items(), key=lambda pair: _urgency(pair[1])))
        leading = [own.statistics[0] if own.statistics else Statistic("", math.nan) for own in rows.values()]
        columns: dict[str, Any] = {
            "check": list(rows),
            "verdict": [own.verdict for own in rows.values()],
            "advice": [own.advice for own in rows.values()],
            "finding": [own.text for own in rows.values()],
            "alarm": [own.verdict == "problem" for own in rows.values()],
            "subject": [own.subject for own in rows.values()],
            **{name: [getattr(own, name) for own in leading] for name in ("test", "statistic", "p_value")},
        }
        super().__init__(columns, f"Checks of {formula}", notes)
        tests = [(check, *test) for check, own in findings.items() for finding in own for test in finding.statistics]
        kinds = {"check": object, "test": object, "statistic": float, "df": float, "p_value": float}
        self.tests = Table(
            {name: np.array([test[i] for test in tests], kind) for i, (name, kind) in enumerate(kinds.items())},
            "Test statistics",
            "These p-values do not allow for the number of checks. The verdicts do, and weigh size as well.",
        )

    def to_dict(self) -> dict[str, Any]:
        """The checks, the statistics and the notes as plain data.

        >>> bh.fit("price ~ area", bh.example("houses")).diagnose().to_dict()["checks"][0]["verdict"]
        'problem'
        """
        result: dict[str, Any] = plain({"checks": self, "tests": self.tests, "notes": self.notes})
        return result

    def page(self) -> Page:
        """The findings as sentences under their verdicts."""
        rows, count = self.rows(), int(self["alarm"].sum())
        problems = listing(self["check"][self["alarm"]], len(self))
        blocks: list[Block] = [f"{counted(count, 'problem')}: {problems}." if count else "No problem was found."]
        for row in rows[:count]:
            blocks.append(Facts([(row["check"].ljust(19), row["finding"]), ("", f"Advice: {row['advice']}")]))
        headings = ("Likely side effects", "Already handled", "Passed", "Not checked")
        for verdict, heading in zip(_ORDER[1:], headings, strict=True):
            if own := [(row["check"].ljust(19), row["finding"]) for row in rows if row["verdict"] == verdict]:
                blocks.append(Page(heading, [Facts(own)]))
        return Page(self.title, [*blocks, *self.notes])


def diagnose(
    model: Model, coordinates: Sequence[str] | None = None, seed: int = 0, only: Iterable[str] = CHECKS
) -> Diagnosis:
    checks = {name: CHECKS[name] for name in only}
    estimate = model.estimate
    formula, places = estimate.design.formula.text, spatial.coordinate_columns(model.source, coordinates)
    if estimate.exact or estimate.df_resid < 3:
        reason = "The fit is exact." if estimate.exact else "Too few rows are left over to check the fit with."
        return Diagnosis(formula, dict.fromkeys(checks, not_checked(reason)), ())
    with single_threaded_blas():  # the matrices are small, and the passes have threads of their own
        evidence = _gathered(model, places, seed)
        findings = untangled(evidence, {name: check(evidence) for name, check in checks.items()}, checks)
    return Diagnosis(formula, findings, list(_notes(evidence)))


def _gathered(model: Model, places: tuple[str, str] | None, seed: int) -> Evidence:
    """The evidence after its first pass. A column that the model does not use may be unreadable without harm."""

    def gathered(others: Sequence[str]) -> Evidence:
        evidence = Evidence(model, FALSE_ALARMS / len(CHECKS), (*others, *(places or ())), places, seed)
        assert len(evidence.sample)
        return evidence

    others = [candidate.columns[0] for candidate in unused_columns(model)][:_MOST_OTHERS]
    try:
        return gathered(others)
    except DataError:
        return gathered([name for name in others if _is_readable(model, name)])


def _is_readable(model: Model, name: str) -> bool:
    with suppress(BetahatError):
        return sum(batch.size for batch in model.source.batches([name])) > 0
    return False


def _notes(evidence: Evidence) -> Iterator[str]:
    yield from form.passed_over(evidence)
    if not evidence.complete:
        yield (
            f"Box-Cox, Moran's I, the first sifting of further terms and the trial of remedies use a random "
            f"{len(evidence.rows):,} of the {evidence.estimate.n:,} rows. Shapiro-Wilk uses 5,000. The rest use all."
        )
    elif evidence.estimate.n > 5000:
        yield "Shapiro-Wilk uses a random 5,000 of the rows."
    if robust := evidence.estimate.robust:
        yield f"Further terms are judged by the classical F. Confirm one under {robust.name} errors with test()."


def _merged(findings: Sequence[Finding]) -> Finding:
    """A check's findings as one: those that have its gravest verdict."""
    gravest = min(_ORDER.index(own.verdict) for own in findings)
    shown = [own for own in findings if own.verdict == _ORDER[gravest]][:_MOST_ADVISED]
    text, advice = shown[0].text, "; ".join(own.advice for own in shown if own.advice)
    if len(shown) > 1 and text.endswith(ending := f"{shown[0].subject}."):
        text = f"{text.removesuffix(ending)}{listing(own.subject for own in shown)}."
    return replace(shown[0], text=text, advice=advice)


def _urgency(finding: Finding) -> tuple[int, bool, float]:
    """The response's scale comes first, since every other check depends on it."""
    remedy = finding.remedy
    gain = 0.0 if remedy is None else math.inf if remedy.response else remedy.gain
    return _ORDER.index(finding.verdict), finding.later, -gain
