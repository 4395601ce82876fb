"""What to do about a finding, in English."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from betahat.diagnostics import notes
from betahat.errors import listing
from betahat.formula.syntax import backticked
from betahat.note import words
from betahat.render.words.diagnostics.findings import coefficient_moves, row_names
from betahat.spelling import either, option

if TYPE_CHECKING:
    from betahat.diagnostics.finding import Finding
    from betahat.diagnostics.remedy import Remedy


def advice(finding: Finding, options: bool = True) -> str:
    """What to do about a problem or a suggestion. Without `options`, no option is named."""
    if finding.verdict not in ("problem", "suggestion"):
        return ""
    if finding.advice:
        return str(finding.advice)
    text = _advice(finding, finding.further if finding.restated else finding.remedy, options)
    return f"after that, {text}" if finding.further else text


def _advice(finding: Finding, remedy: Remedy | None, options: bool) -> str:
    note = finding.note
    change = listing(_steps(remedy, options), 30) if remedy else ""
    if finding.stages and isinstance(note, notes.FurtherTerm | notes.TrendAndSeason):
        change = "; for what would then show, ".join(listing(_steps(stage, options), 30) for stage in finding.stages)
    if finding.r_squared and remedy and not remedy.dropped:
        change += f": {_rise(*finding.r_squared)}"
    match note:
        case notes.KindOfResponse():
            return f"read the fit as a rough probability, and {change}; logistic regression would suit it better"
        case notes.LeftOut():
            return (
                f"{change}; but leave it out if it is a consequence of the response, or of a treatment whose effect "
                "you want"
            )
        case notes.Outliers() if remedy is None:
            return f"list them with {either('rows()', 'betahat rows')}, and look for what they have in common"
        case notes.Outliers() | notes.InfluentialRows():
            more = sorted(set(remedy.exclude if remedy else ()).difference(finding.rows))
            it = "it" if len(finding.rows) == 1 else "them"
            it += f", and {row_names([notes.Row(row, '') for row in more])}, which would then stand out" * bool(more)
            action = "for what they have in common" if len(note.rows) > 10 else "for errors, and correct what is wrong"
            return f"check {row_names(sorted(note.rows))} {action}; otherwise report the fit both with and without {it}"
        case notes.Shape():
            holds = "with this many rows, it does not harm those for coefficients"
            rough = "with so few rows, take p-values as rough too"
            return f"do not rely on intervals or probabilities for single cases; {holds if note.many_rows else rough}"
        case notes.Overlap():
            return (
                f"test these terms together, or combine them; to read single coefficients, {change}, and the others "
                "will carry that effect. Where the aim is prediction nothing need change, though ridge regression may "
                f"do better: {either('shrink()', 'betahat shrink')} with {option('method', 'ridge')}"
            )
        case notes.UnitRoot():
            lead = "if the rows are in time order, " * (note.time is None)
            if remedy is None:
                return f"{lead}fit the changes from one time to the next, and not the levels"
            return f"{lead}{'fit the changes, not the levels: ' * bool(remedy.response)}{change}"
        case notes.Autocorrelation() if remedy and not remedy.changes_formula:
            if (remedy.cov or "").startswith("HAC("):
                change += f", since {_cov('HAC', options)} would be too short for so long a memory"
            if finding.alternative:
                other = listing(_steps(finding.alternative, options))
                change += (
                    f". That keeps the coefficients; or {other}, to estimate them more precisely and predict better"
                )
            return f"{'if the rows are in time order, ' * (note.time is None)}{change}"
        case notes.RepeatedUnits() if remedy and remedy.added:
            return f"{change}; the units are too few for clustered errors"
        case notes.Regional() if not remedy or remedy.added:
            regions = (
                f"name a column of regions with {option('cluster')}" if options else "cluster the errors by region"
            )
            return f"{change or 'add what differs between regions'}; or {regions}"
    return change or "no term that mends this could be fitted; look at the residuals against the predictors"


def _steps(remedy: Remedy, options: bool) -> Iterator[str]:
    uses = [f"{remedy.response} as the response"] * bool(remedy.response)
    replaced: dict[str, list[str]] = {}
    for old, new in remedy.replaced:
        replaced.setdefault(new, []).append(old)
    uses += [f"{new} in place of {listing(old)}" for new, old in replaced.items()]
    yield from (f"{'use ' * (not place)}{text}" for place, text in enumerate(uses))
    if remedy.added:
        yield f"add {' + '.join(remedy.added)}"
    if remedy.dropped:
        yield f"leave out {listing(remedy.dropped)}"
    instead = " in place of the autoregressive errors" * (remedy.errors == "")
    if remedy.cluster:
        cov = (f" with {_cov(remedy.cov, options)}" if remedy.cov else "") + instead
        yield (
            f"use {option('cluster', remedy.cluster)}" if options else f"cluster the errors by {remedy.cluster}"
        ) + cov
    elif remedy.cov:
        yield f"use {_cov(remedy.cov, options)}{instead}"
    if remedy.errors:
        yield f"use {option('errors', remedy.errors)}" if options else f"fit {remedy.errors} errors"


def _cov(name: str, options: bool) -> str:
    return option("cov", name) if options else f"{name} standard errors"


def _rise(before: float, after: float) -> str:
    places = min(max(3, math.ceil(-math.log10(max(after - before, 1e-12)))), 12)
    return f"R² {before:z.{places}f} to {after:z.{places}f}"


@words(notes.Absorbing)
def _(note: notes.Absorbing) -> str:
    cov = f" with {option('cov', note.covariance)}" if note.covariance else ""
    lost = f"; {listing(note.between, 4)} would have no estimate" * bool(note.between)
    return (
        f"use {option('cluster', note.column)}{cov}. To compare each {note.column} only with itself, absorb it as "
        f"well, by ending the formula with | {backticked(note.column)}: {coefficient_moves(note.within)}{lost}"
    )
