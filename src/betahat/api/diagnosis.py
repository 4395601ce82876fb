"""What `fit.diagnose()` returns."""

from __future__ import annotations

from typing import Any

from betahat.api.fit import Fit
from betahat.diagnostics.checkup import Checkup
from betahat.errors import ModelError, choose, listing
from betahat.render import diagnosis
from betahat.render.words.diagnostics import advice
from betahat.table import Page, Table, plain


class Diagnosis(Table):
    """One row for each check, the weightiest problem first. `tests` has every statistic behind the verdicts.

    >>> found = bh.fit("price ~ area", bh.example("houses")).diagnose()
    >>> found.columns
    ('check', 'verdict', 'advice', 'finding', 'alarm', 'subject', 'test', 'statistic', 'p_value', 'rows')
    """

    def __init__(self, checkup: Checkup) -> None:
        title = f"Checks of {checkup.model.estimate.design.formula.text}"
        super().__init__(diagnosis.check_columns(checkup), title, checkup.notes)
        self._checkup = checkup
        self.tests = diagnosis.tests_table(checkup)

    def follow(self, check: str | None = None) -> Fit:
        """The fit with the first problem's advice carried out, or that of the check named. This reads the data again.

        A suggestion or a doubt is followed only when it is named.

        >>> bh.fit("price ~ area + age", bh.example("houses")).diagnose().follow().formula
        'log(price) ~ log(area) + age'
        """
        problems = self._checkup.having("problem")
        if check is not None:
            finding = self._checkup[choose(check, self["check"].tolist(), "check")]
        elif problems:
            finding = problems[0]  # those that have a remedy come first
        else:
            named = listing((f"follow({one.check!r})" for one in self._checkup.having("suggestion")), last="or")
            hint = f" To take up the suggestion, call {named}." * bool(named)
            raise ModelError(f"No check found a problem, so there is no advice to follow.{hint}")
        if finding.remedy is None and finding.verdict == "problem":
            raise ModelError(f"No change to the model mends the problem of {finding.check}. Advice: {advice(finding)}.")
        if finding.remedy is None:
            raise ModelError(f"The verdict on {finding.check} is {finding.verdict!r}, so it has no advice to follow.")
        return Fit(finding.remedy.applied(self._checkup.model))

    def to_dict(self) -> dict[str, Any]:
        """The checks, each with the command that follows its advice, the statistics and the notes as plain data.

        >>> bh.fit("price ~ area", bh.example("houses")).diagnose().to_dict()["checks"][0]["verdict"]
        'problem'
        """
        result: dict[str, Any] = plain({"checks": self, "tests": self.tests, "notes": self.notes})
        for row, finding in zip(result["checks"], self._checkup.findings, strict=True):
            row["command"] = diagnosis.mended_command(self._checkup, finding)
        return result

    def page(self) -> Page:
        """The findings as sentences under their verdicts."""
        return diagnosis.diagnosis_page(self._checkup, self.title)
