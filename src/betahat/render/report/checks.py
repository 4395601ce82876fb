"""The parts of a report that judge the model: the verdicts, and the pictures that show the reasons for them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.diagnostics.collinearity import WHOLE_TERM_NOTE, Collinearity
from betahat.diagnostics.diagnosis import Diagnosis
from betahat.effects.findings import by_strength
from betahat.errors import listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import row_labels
from betahat.estimation.model import Model
from betahat.formula.syntax import backticked, names_in
from betahat.plotting.coefficients import slopes_of, strongest
from betahat.plotting.scatters import Scatters
from betahat.render.figures import pairs, residuals
from betahat.render.report.document import Card, Cards, Gallery, Part, Pictures
from betahat.render.report.parts import NO_ROWS, as_far_as_applies, first_rows
from betahat.table import Table

_STATUS = {"problem": "alarm", "side effect": "aside", "handled": "fine", "ok": "fine", "not checked": "skipped"}
_MOST_PREDICTORS = 6
_MOST_ADDED = 4
_MOST_INFLUENTIAL = 5
_MOST_INFLATED = 20


def subjects(diagnosis: Diagnosis | None, check: str) -> list[str]:
    """The term at fault, if the check found one."""
    return [row["subject"] for row in (diagnosis.rows() if diagnosis else ()) if row["check"] == check and row["alarm"]]


def left_out(model: Model, diagnosis: Diagnosis) -> list[str]:
    """The column that the diagnosis most wants in the model, if any."""
    wanted = set(subjects(diagnosis, "left-out columns"))
    return [name for name in model.source.names if {name, backticked(name)} & wanted]


def with_verdicts(diagnosis: Diagnosis, *verdicts: str) -> list[Card]:
    return [
        Card(row["check"], row["verdict"], row["finding"], row["advice"])
        for row in diagnosis.rows()
        if row["verdict"] in verdicts
    ]


def what_is_wrong(diagnosis: Diagnosis | None, luck: Card | None) -> Iterator[Part]:
    problems = with_verdicts(diagnosis, "problem") if diagnosis else []
    problems = [luck, *problems] if luck else problems
    if diagnosis is None:
        yield from (Cards(problems), NO_ROWS)
        return
    named = {verdict: diagnosis["check"][diagnosis["verdict"] == verdict] for verdict in _STATUS}
    if len(named["not checked"]) == len(diagnosis):
        yield from (Cards(problems), f"No check could be made. {diagnosis['finding'][0]}")
        return
    if len(named["problem"]) > 1:
        yield "The weightiest problem is first. Mend that one and look again, since one fault can show as several."
    elif not len(named["problem"]):
        yield "None of the checks found a problem."
    yield Cards(problems)
    leads = {
        "side effect": "Likely side effects of the above",
        "handled": "Already allowed for",
        "ok": "Passed",
        "not checked": "Not checked",
    }
    yield " ".join(f"{lead}: {listing(named[verdict], 12)}." for verdict, lead in leads.items() if len(named[verdict]))


def diagnostics(
    estimate: Estimate, diagnosis: Diagnosis | None, rows: Scatters | None, places: tuple[str, str] | None
) -> Iterator[Part]:
    if diagnosis is None or rows is None:
        yield NO_ROWS
    else:
        yield from as_far_as_applies(_of_rows(diagnosis, rows, places))
    yield from _collinearity(estimate, rows)


def _of_rows(diagnosis: Diagnosis, rows: Scatters, places: tuple[str, str] | None) -> Iterator[Part]:
    residuals.require_residuals(rows)
    estimate = rows.estimate
    if (diagnosis["verdict"] != "not checked").any():
        yield Cards(with_verdicts(diagnosis, "side effect", "handled", "ok", "not checked"), "The other checks")
    yield from diagnosis.notes
    yield Gallery(list(_four_views(rows)), "The residuals", rows.note)
    keys = [key for key in by_strength(estimate) if np.ptp(rows.column(key).values)]
    suspects = " ".join(diagnosis["subject"][diagnosis["alarm"]])
    shown = sorted(keys, key=lambda key: not re.search(rf"(?<!\w){re.escape(key)}(?!\w)", suspects))[:_MOST_PREDICTORS]
    others = [rows.named(name) for name in left_out(rows.model, diagnosis)]
    in_order = estimate.design.plan.time or "autocorrelation" in diagnosis["check"][diagnosis["alarm"]]
    others += [rows.order] if in_order and rows.order.name not in shown else []
    yield Pictures(
        [residuals.against(rows, variate) for variate in (*map(rows.predictor, shown), *others)],
        "The smooth, or each level's mean, should keep to 0 within its band. A bend asks for a square or a logarithm"
        + ", and any pattern in a column outside the model asks for that column" * bool(others)
        + "."
        + f" These are {len(shown)} of the {len(keys):,} predictors." * (len(shown) < len(keys)),
        "Residuals against each predictor",
    )
    if places and not np.isnan(sum(rows.named(name).values for name in places)).all():
        caption = (
            "Orange rows lie above the fit and blue ones below it. The colours should be mixed; a patch of one colour "
            "is a region that the model gets wrong."
        )
        yield Pictures([residuals.residual_map(rows, *map(rows.named, places))], caption, "Where the residuals lie")
    slopes = slopes_of(estimate)
    numbers = [j for j in slopes if not estimate.design.layout.columns[j].cell]
    if len(slopes) > 1:
        yield Pictures(
            [residuals.added_variable(rows, j) for j in strongest(estimate, numbers, _MOST_ADDED)],
            "Each shows what a column adds once the others are allowed for, and the line's slope is its coefficient. "
            "The whole cloud should carry the line, and not a few far points; those that pull hardest are named.",
            "Added-variable plots",
        )
    yield _influential(rows)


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
        "fit. The three that move it most are named. Dashes, if in view, mark Cook's distance 0.5 and 1.",
    )


def _influential(rows: Scatters) -> Table:
    measures = rows.measures
    top = np.argsort(-measures.cooks_distance, kind="stable")[:_MOST_INFLUENTIAL]
    columns: dict[str, Any] = {"row": measures.row[top]}
    if labels := row_labels(rows.model, measures.row[top].tolist()):
        columns["label"] = labels
    columns["observed"] = rows.response.values[top]
    columns |= {name: getattr(measures, name)[top] for name in ("fitted", "studentized", "leverage", "cooks_distance")}
    note = (
        "Rows are numbered from 1 as in the source, without its header. Check them for mistakes before leaving any out."
    )
    return Table(columns, "The rows that move the fit most", note)


def _collinearity(estimate: Estimate, rows: Scatters | None) -> Iterator[Part]:
    if len(estimate.design.terms) < 2:
        return
    found = Collinearity(estimate)
    order = np.argsort(-found["se_factor"], kind="stable") if len(found) > _MOST_INFLATED else slice(None)
    columns = {name: found[name][order] for name in found if name != "overlaps" or any(found[name])}
    columns["vif"] = columns["se_factor"] ** 2  # a generalised VIF grows with df, and alarms for nothing
    note = (
        "The SE factor is how many times wider a term's interval is than it would be if the predictors were unrelated."
    )
    note += " The VIF is per degree of freedom." * bool((found["df"] > 1).any())
    table = Table(
        columns, "Overlap among the predictors", (note, *(own for own in found.notes if own != WHOLE_TERM_NOTE))
    )
    yield first_rows(table, _MOST_INFLATED)
    if rows is None:
        return
    inflated = {
        name.key
        for term, verdict in zip(estimate.design.terms, found["verdict"], strict=True)
        if verdict in ("moderate", "high")
        for variable in term.variables
        for name in names_in(variable.expression)
    }
    numbers = [
        column
        for column in map(rows.predictor, [key for key in by_strength(estimate) if key in inflated])
        if not column.labels
    ][:4]
    if len(numbers) > 1:
        caption = "Predictors whose points lie along a line carry much the same information."
        yield Pictures([pairs.scatter_matrix(rows, numbers)], caption)
