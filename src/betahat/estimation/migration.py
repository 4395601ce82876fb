"""Format 1 of a saved model, brought to format 2.

It kept what it knew of time zones and percentages only in its notes. Their wording is frozen in those files, and this
is the one place that reads it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from betahat.design.plan import Plan

_IN_UTC, _AS_DAYS = "has time zones, and is read in UTC.", "has only local midnights, read as days."
_IN_PERCENT = "is in percent: 12% is read as 12."
_QUOTED_LINE = re.compile(
    r"(Skipped [\d,]+ rows? (?:above the table|under the data)|Skipped the units under the header"
    r"|Left out the first column)(?:, from |: )(?:'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\")"
)


def fit_of_format_1(content: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    """The fields that format 2 adds. Format 1 wrote every matrix as lists, which format 2 still allows."""
    notes: Sequence[str] = content["reading"]
    ranges = dict(zip(plan.numeric, zip(content["lows"], content["highs"], strict=True), strict=True))

    def says(column: str, ending: str) -> bool:
        about = (note for note in notes if note.endswith(ending))
        return any(repr(column) in note or " more " in note for note in about)  # a long list of columns was cut short

    zones, refused, percent = {}, [], []
    for name in plan.inputs:
        column, kind = name.name, plan.kinds[name.name]
        low, high = ranges.get(name.key, (0, 0))
        if kind == "date" and says(column, _AS_DAYS):
            zones[column] = {"zone": "", "local": True}
        elif kind == "date" and (says(column, _IN_UTC) or low % 1 or high % 1):
            zones[column] = {"zone": "UTC", "local": False}
            refused += [column] * says(column, _IN_UTC)
        # 12% in new text was 12 in any column. That was never meant where the fitted values were fractions.
        elif kind == "number" and (says(column, _IN_PERCENT) or max(-low, high) > 1):
            percent.append(column)
    conventions = {"zones": zones, "midnights_refused": refused, "percent_as_written": percent}
    if robust := content["robust"]:
        clusters = {"counts": [robust["df"] + 1], "own": [], "singletons": 0, "repaired": False}
        robust |= {"clusters": clusters if plan.clusters else None, "satterthwaite": None}
    return {"df_resid": None, "aliases_last": True, "averages": {}, "working_low": None, **conventions}


def without_quoted_lines(note: str) -> str:
    """Format 1 quoted the lines that were skipped. They are not written again."""
    return _QUOTED_LINE.sub(r"\1", note)
