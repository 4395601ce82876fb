"""A diagnosis as a table for programs, and as a page for people."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.diagnostics.finding import Finding, Statistic
from betahat.diagnostics.notes import InfluentialRows
from betahat.errors import counted, listing
from betahat.render.commands import fit_command
from betahat.render.words.diagnostics import advice, sentence
from betahat.spelling import in_shell
from betahat.table import Block, Code, Facts, Page, Table

if TYPE_CHECKING:
    from betahat.diagnostics.checkup import Checkup

_HEADINGS = {
    "doubtful": "Doubtful",
    "suggestion": "Suggestion",
    "side effect": "Likely side effects",
    "handled": "Already handled",
    "ok": "Passed",
    "not checked": "Not checked",
}


def check_columns(checkup: Checkup) -> dict[str, Any]:
    findings = checkup.findings
    leading = [one.statistics[0] if one.statistics else Statistic("", math.nan) for one in findings]
    return {
        "check": [one.check for one in findings],
        "verdict": [one.verdict for one in findings],
        "advice": list(map(advice, findings)),
        "finding": list(map(sentence, findings)),
        "alarm": [one.verdict == "problem" for one in findings],
        "subject": [one.subjects[0] if one.subjects else "" for one in findings],
        **{name: [getattr(one, name) for one in leading] for name in ("test", "statistic", "p_value")},
        "rows": [", ".join(map(str, one.rows)) for one in findings],
    }


def tests_table(checkup: Checkup) -> Table:
    tests = [(finding.check, *test) for finding in checkup.findings for test in finding.statistics]
    kinds = {"check": object, "test": object, "statistic": float, "df": float, "p_value": float}
    return Table(
        {name: np.array([test[i] for test in tests], kind) for i, (name, kind) in enumerate(kinds.items())},
        "Test statistics",
        "These p-values do not allow for the number of checks. The verdicts do, and weigh size as well.",
    )


def _named(checks: list[str]) -> str:
    """One check's own name has an "and" in it."""
    return "; ".join(checks) if any(" and " in check for check in checks) else listing(checks, len(checks))


def headline(checkup: Checkup) -> str:
    """The problems and the doubts, counted and named."""
    parts = [
        f"{counted(len(found), noun)}: {_named([one.check for one in found])}."
        for noun, found in (("problem", checkup.having("problem")), ("doubt", checkup.having("doubtful")))
        if found
    ]
    if len(checkup.having("not checked")) == len(checkup.findings):
        return "No check could be made."
    lead = [] if checkup.having("problem") else ["No clear problem." if parts else "No problem was found."]
    return " ".join(lead + parts)


def mended_command(checkup: Checkup, finding: Finding, command: str = "fit", alternative: bool = False) -> str | None:
    """The whole command, or Python call, that carries out a finding's advice."""
    remedy, model = finding.alternative if alternative else finding.remedy, checkup.model
    return fit_command(model, remedy.formula(model), command, **remedy.options()) if remedy else None


def with_and_without(finding: Finding) -> Table | None:
    """The coefficients that influential rows move most."""
    if not isinstance(finding.note, InfluentialRows) or not finding.note.moves:
        return None
    names, before, after, *_ = zip(*finding.note.moves, strict=True)
    return Table({"term": names, "with": before, "without": after}, "With and without those rows")


def diagnosis_page(checkup: Checkup, title: str) -> Page:
    def blocks_of(finding: Finding) -> list[Block]:
        text, commands = advice(finding), (mended_command(checkup, finding, alternative=one) for one in (False, True))
        facts = Facts([(finding.check.ljust(19), sentence(finding)), *[("", f"Advice: {text}")] * bool(text)])
        return [facts, *(Code(command, unbroken=True) for command in commands if command and in_shell())]

    blocks: list[Block] = [headline(checkup), *(block for one in checkup.having("problem") for block in blocks_of(one))]
    if not in_shell() and any(one.remedy for one in checkup.having("problem")):
        blocks.append("follow() gives the fit with the first advice carried out, and follow(check) with that check's.")
    for verdict, heading in _HEADINGS.items():
        found = checkup.having(verdict)
        if verdict == "suggestion" and found:
            blocks.append(Page(heading, blocks_of(found[0])))
        elif found:
            blocks.append(Page(heading, [Facts([(one.check.ljust(19), sentence(one)) for one in found])]))
    return Page(title, [*blocks, *map(str, checkup.notes)])
