"""The parts of a report that judge the model: the verdicts, and the pictures that show the reasons for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from betahat.diagnostics.checkup import Checkup
from betahat.diagnostics.finding import Finding
from betahat.effects.findings import by_strength
from betahat.errors import listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import row_labels
from betahat.estimation.model import Model
from betahat.formula.syntax import names_in
from betahat.formula.terms import Variable
from betahat.inference.notes import Aliased, AlsoAliased
from betahat.note import worded
from betahat.plotting.coefficients import leading_predictors, slopes_of, strongest
from betahat.plotting.scatters import Scatters
from betahat.render.collinearity import Collinearity
from betahat.render.commands import changed_options
from betahat.render.diagnosis import with_and_without
from betahat.render.figures import pairs, residuals
from betahat.render.report.document import Card, Cards, Gallery, Part, Pictures
from betahat.render.report.invocation import Invocation
from betahat.render.report.parts import NO_ROWS, as_far_as_applies, first_rows
from betahat.render.words.diagnostics import advice, sentence
from betahat.table import Table, notes_of

_PASSED_OVER = {
    "side effect": "Likely side effects of the problems",
    "handled": "Already allowed for",
    "ok": "Passed",
    "not checked": "Not checked",
}
_MOST_PREDICTORS = 6
_MOST_ADDED = 4
_MOST_INFLUENTIAL = 5
_MOST_INFLATED = 20


def subjects(checkup: Checkup, check: str) -> tuple[str, ...]:
    """The terms or columns that a check objects to, if any."""
    finding = checkup[check]
    return finding.subjects if finding.verdict in ("problem", "doubtful", "suggestion") else ()


def left_out(checkup: Checkup) -> list[str]:
    """The column that would add most to the model, if one is suggested."""
    return [name for name in subjects(checkup, "left-out columns")[:1] if name in checkup.model.source.names]


def cards_of(checkup: Checkup, fit: Invocation, search: Invocation | None) -> list[Card]:
    """A remedy that changes only the options of a searched model keeps the search."""

    def card(finding: Finding) -> Card:
        remedy, text, command = finding.remedy, advice(finding), ""
        if remedy and text:
            options = changed_options(checkup.model, remedy.options())
            if search and not remedy.changes_formula:
                command = search.mended(search.subject, {**search.options, **options})
            else:
                command = fit.mended(remedy.formula(checkup.model), options)
        table = with_and_without(finding) if finding.verdict in ("problem", "doubtful") else None
        return Card(finding.check, finding.verdict, sentence(finding), text, command, table)

    return list(map(card, checkup.findings))


def what_is_wrong(cards: Sequence[Card], has_rows: bool) -> Iterator[Part]:
    def having(verdict: str) -> list[Card]:
        return [card for card in cards if card.verdict == verdict]

    if not has_rows:
        yield NO_ROWS
        return
    if len(having("not checked")) == len(cards):
        yield f"No check could be made. {cards[0].sentence}"
        return
    if len(having("problem")) > 1:
        yield "The weightiest problem is first. Mend that one and look again, since one fault can show as several."
    elif not having("problem"):
        yield f"None of the checks found a {'clear ' * bool(having('doubtful'))}problem."
    yield Cards(having("problem"))
    yield Cards(having("doubtful"), "In doubt")
    yield Cards(having("suggestion"), "A suggestion, not a fault")
    named = {lead: [card.check for card in having(verdict)] for verdict, lead in _PASSED_OVER.items()}
    yield " ".join(f"{lead}: {listing(names, len(names))}." for lead, names in named.items() if names)


def diagnostics(
    model: Model,
    checkup: Checkup | None,
    cards: Sequence[Card],
    rows: Scatters | None,
    places: tuple[str, str] | None,
) -> Iterator[Part]:
    if checkup is None or rows is None:
        yield NO_ROWS
    else:
        if any(card.verdict != "not checked" for card in cards):
            yield Cards([card for card in cards if card.verdict in _PASSED_OVER], "The other checks")
        yield from worded(checkup.notes)
        yield from as_far_as_applies(_of_rows(model, checkup, rows, places))
    yield from _collinearity(model.estimate, rows)


def _of_rows(model: Model, checkup: Checkup, rows: Scatters, places: tuple[str, str] | None) -> Iterator[Part]:
    residuals.require_residuals(rows)
    estimate = rows.estimate
    yield Gallery(
        list(_four_views(rows)), "The innovations" if estimate.errors else "The residuals", _of_residuals(rows)
    )
    keys = [key for key in leading_predictors(estimate) if np.ptp(rows.column(key).values)]
    named = {name for finding in checkup.having("problem", "doubtful") for name in finding.subjects}
    suspects = named | _columns_of(v for v in estimate.design.formula.variables if v.name in named)
    shown = sorted(keys, key=lambda key: key not in suspects)[:_MOST_PREDICTORS]
    others = [rows.named(name) for name in left_out(checkup)]
    in_order = estimate.design.plan.time or "problem" in (
        checkup["autocorrelation"].verdict,
        checkup["unit root"].verdict,
    )
    others += [rows.order] if in_order and rows.order.name not in shown else []
    yield Pictures(
        [residuals.against(rows, variate) for variate in (*map(rows.predictor, shown), *others)],
        "The smooth, or each level's mean, should keep to 0 within its band. A bend asks for a square or a logarithm"
        + ", and a pattern in a column outside the model shows what that column could add" * bool(others)
        + "."
        + f" These are {len(shown)} of the {len(keys):,} predictors." * (len(shown) < len(keys)),
        f"{'Innovations' if estimate.errors else 'Residuals'} against each predictor",
    )
    if estimate.errors or (in_order and checkup["autocorrelation"].verdict != "not checked"):
        yield from as_far_as_applies(_autocorrelation(model))
    if places and not np.isnan(sum(rows.named(name).values for name in places)).all():
        caption = (
            "Orange rows lie above the fit and blue ones below it. The colours should be mixed; a patch of one colour "
            "is a region that the model gets wrong."
        )
        yield Pictures([residuals.residual_map(rows, *map(rows.named, places))], caption, "Where the residuals lie")
    slopes = slopes_of(estimate)
    numbers = [j for j in slopes if not estimate.design.layout.columns[j].cell]
    if numbers and (len(slopes) > 1 or estimate.absorbed or len(estimate.design.terms) > 1):
        yield Pictures(
            [residuals.added_variable(rows, j) for j in strongest(estimate, numbers, _MOST_ADDED)],
            f"Each shows what a column adds once the others{' and the absorbed factors' * bool(estimate.absorbed)} are "
            "allowed for, and the line's slope is its coefficient. "
            "The whole cloud should carry the line, and not a few far points; those that pull hardest are named.",
            "Added-variable plots",
        )
    yield _influential(rows)


def _of_residuals(rows: Scatters) -> str:
    estimate = rows.estimate
    sentences = [
        "An innovation is the part of a residual that the earlier ones do not predict." * bool(estimate.errors),
        "The bands take the rows as independent, so with these standard errors they may be too narrow."
        * bool(estimate.robust and not estimate.robust.name.startswith("HC")),
        rows.note,
    ]
    return " ".join(filter(None, sentences))


def _autocorrelation(model: Model) -> Iterator[Part]:
    panels = residuals.autocorrelation(model, 0.95)
    yield Pictures(panels, residuals.autocorrelation_caption(model.estimate), "Memory in the residuals")


def _columns_of(variables: Iterable[Variable]) -> set[str]:
    return {name.key for variable in variables for name in names_in(variable.expression)}


def _four_views(rows: Scatters) -> Iterator[Pictures]:
    yield Pictures(
        [residuals.against_fitted(rows)],
        "The points should form a level band about 0. A bent smooth means that the model's form is wrong, and a fan "
        "that the variance is unequal.",
    )
    yield Pictures(
        [residuals.normal_quantiles(rows)],
        "Normal errors keep every point inside the grey band at least 19 times in 20. Ends that leave it mean outliers "
        "or heavy tails, which harm the intervals for single cases most.",
    )
    yield Pictures(
        [residuals.scale_location(rows)],
        "The height is the size of the error. A smooth that rises or falls means unequal variance, and then the "
        "classical standard errors are wrong.",
    )
    yield Pictures(
        [residuals.influence(rows)],
        "Rows far to the right have unusual predictors, and rows far from 0 fit badly; those that are both move the "
        "fit. The three that move it most are named."
        + " Dashes, if in view, mark Cook's distance 0.5 and 1."
        * rows.has_cooks_contours,
    )


def _influential(rows: Scatters) -> Table:
    measures = rows.measures
    once = np.unique(measures.row, return_index=True)[1]  # frequency weights repeat a row
    top = once[np.argsort(-measures.cooks_distance[once], kind="stable")[:_MOST_INFLUENTIAL]]
    columns: dict[str, Any] = {"row": measures.row[top]}
    if labels := row_labels(rows.model, measures.row[top].tolist()):
        columns["label"] = labels
    columns["observed"] = rows.response.values[top]
    columns |= {name: getattr(measures, name)[top] for name in ("fitted", "studentized", "leverage", "cooks_distance")}
    note = (
        "Rows are numbered from 1 as in the source, without its header. Check them for mistakes before leaving any out."
    )
    note += " Here fitted is the prediction from the rows before." * bool(rows.estimate.errors)
    note += " Cook's distance is that of the slopes alone." * bool(rows.estimate.absorbed)
    return Table(columns, "The rows that move the fit most", note)


def _collinearity(estimate: Estimate, rows: Scatters | None) -> Iterator[Part]:
    if len(estimate.design.terms) < 2:
        return
    found = Collinearity(estimate)
    order = np.argsort(-found["se_factor"], kind="stable") if len(found) > _MOST_INFLATED else slice(None)
    unneeded = [*["overlaps"] * (not any(found["overlaps"])), *["vif_per_df"] * bool((found["df"] <= 1).all())]
    note = (
        "The SE factor is how many times wider a term's interval is than it would be if the predictors were unrelated."
    )
    said_above = (Aliased, AlsoAliased)
    notes = [note, *(other for other in notes_of(found) if not isinstance(other, said_above))]
    columns = {name: found[name][order] for name in found if name not in unneeded}
    yield first_rows(Table(columns, "Overlap among the predictors", notes), _MOST_INFLATED)
    if rows is None:
        return
    verdicts = zip(estimate.design.terms, found["verdict"], strict=True)
    inflated = _columns_of(v for term, verdict in verdicts if verdict in ("moderate", "high") for v in term.variables)
    numbers = [
        column
        for column in map(rows.predictor, [key for key in by_strength(estimate) if key in inflated])
        if not column.labels
    ][:4]
    if len(numbers) > 1:
        caption = "Predictors whose points lie along a line carry much the same information."
        yield Pictures([pairs.scatter_matrix(rows, numbers)], caption)
