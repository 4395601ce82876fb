"""The report of a fit: its sections, in the order that a reader needs them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from betahat.arguments import seed_number
from betahat.diagnostics.checkup import run_checks
from betahat.diagnostics.spatial import coordinate_columns
from betahat.effects.findings import findings, meaning_table
from betahat.errors import BetahatError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference import statistics
from betahat.inference.anova import anova_table
from betahat.inference.caveats import fit_notes
from betahat.inference.distributions import checked_level
from betahat.note import worded
from betahat.plotting.coefficients import leading_predictors, slopes_of
from betahat.plotting.scatters import Scatters
from betahat.render import errors, summary
from betahat.render.figures import coefficients, residuals
from betahat.render.report import checks, opening
from betahat.render.report.document import Card, Gallery, Part, Pictures, Points, Report, Section
from betahat.render.report.effects import effect_pictures, event_pictures
from betahat.render.report.extensions import extensions
from betahat.render.report.invocation import Invocation
from betahat.render.report.parts import (
    as_far_as_applies,
    first_rows,
    without,
)
from betahat.render.report.provenance import provenance
from betahat.render.report.validation import ValidationOutcome, held_out
from betahat.selection.importance import importance_table
from betahat.selection.notes import is_selected
from betahat.spelling import for_shell
from betahat.table import Table, notes_of
from betahat.table.cells import cell_width

_MOST_SENTENCES = 5
_MOST_EXPLAINED = 16
_MOST_SHARED_OUT = 40
_FOR_SPECIALISTS = ("std_error", "t", "retained", "depreciation")
_DEPENDENT = "The rows are not independent, so the intervals on this page may be far too narrow."
_MISSHAPEN = "The model's form does not suit the data, so the figures that follow are only rough."
_WARNINGS = {
    **dict.fromkeys(("response scale", "trend and season", "curvature", "lack of fit"), _MISSHAPEN),
    "few clusters": "The clusters are few or uneven, so the intervals on this page may be too narrow.",
    "unit root": "The series wander, and so can seem related when they are not: what follows may be spurious.",
    "influence": "What follows leans on very few rows, and changes without them.",
    **dict.fromkeys(("repeated units", "autocorrelation", "regional clustering"), _DEPENDENT),
}


@dataclass(frozen=True)
class Settings:
    title: str | None = None
    level: float = 0.95
    coordinates: Sequence[str] | None = None
    seed: int = 0

    @classmethod
    def checked(cls, title: Any, level: Any, coordinates: Any, seed: Any) -> Settings:
        if title is not None and not isinstance(title, str):
            raise BetahatError(f"title must be text, not {title!r:.40}.")
        return cls(title, checked_level(level), coordinates, seed_number(seed))

    @property
    def changed(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != getattr(Settings, name)}


def fit_report(model: Model, settings: Settings) -> Report:
    invocation = Invocation.of_fit(model, settings.changed)
    with for_shell(invocation.in_shell):
        parts = FitSections(model, settings, held_out(model, settings.seed))
        return Report(
            *parts.heading(), parts.highlights(), [*parts.sections(), provenance(invocation)], invocation.in_shell
        )


class FitSections:
    """What several sections show is worked out once."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        unseen: ValidationOutcome,
        search: Invocation | None = None,
        luck: Card | None = None,
    ) -> None:
        """A searched model has the `search` that chose it, and the verdict on whether that was `luck`."""
        self._luck, self._unseen = luck, unseen
        self._by_luck = luck is not None and luck.verdict == "problem"
        self._model, self._estimate, self._settings = model, model.estimate, settings
        self._formula = model.estimate.design.formula
        self._response = self._formula.response.name if self._formula.response else ""
        self._places = coordinate_columns(model.source, settings.coordinates) if model.has_rows else None
        self._findings = findings(model, settings.level)
        self._predictors = leading_predictors(model.estimate)
        self._events = event_pictures(model, settings.level)
        self._checkup = run_checks(model, self._places, settings.seed) if model.has_rows else None
        self._cards = [luck] if luck else []
        if self._checkup:
            self._cards += checks.cards_of(self._checkup, Invocation.of_fit(model, settings.changed), search)

    @cached_property
    def _rows(self) -> Scatters | None:
        if self._checkup is None:
            return None
        return Scatters(self._model, [*(self._places or ()), *checks.left_out(self._checkup)], self._settings.seed)

    def heading(self) -> tuple[str, str]:
        """The title, and the line under it."""
        formula, title = " ".join(self._formula.text.split()), self._settings.title
        if cell_width(formula) > 140:
            formula = f"{self._response} on {counted(len(self._formula.terms), 'term')}"
        line = opening.method(self._model)
        return (title, f"{formula} · {line}") if title else (formula, line)

    def highlights(self) -> list[tuple[str, str]]:
        return opening.highlights(self._estimate, self._unseen)

    def sections(self) -> list[Section]:
        parts = {
            "What was found": self._found(),
            "What is wrong": checks.what_is_wrong(self._cards, self._model.has_rows),
            "The model": self._model_parts(),
            "Analysis of variance": chain(as_far_as_applies(self._variance()), self._importance()),
            "Effects": self._effects(),
            "Diagnostics": checks.diagnostics(self._model, self._checkup, self._cards, self._rows, self._places),
            "Prediction": self._unseen.parts(self._estimate),
            "Extensions": extensions(self._model, self._checkup),
        }
        return [Section(title, as_far_as_applies(blocks)) for title, blocks in parts.items()]

    def _found(self) -> Iterator[Part]:
        caption = "Each point is a row. The nearer the points lie to the line, the better the model fits."
        rows = self._rows if self._predictors else None
        caption += " The fitted values include the absorbed effects." * bool(self._estimate.absorbed)
        picture = Pictures([residuals.observed(rows)], f"{caption} {rows.note}") if rows else None
        trusted = not self._warning() and not is_selected(self._model.remarks)
        overall = opening.overall(self._estimate, self._settings.level, trusted)
        told = [] if self._by_luck else self._findings.sentences[:_MOST_SENTENCES]
        luck = [self._luck.sentence] if self._luck else []
        unseen = self._unseen.sentences(_DEPENDENT in self._warning())
        yield Points(
            [*overall, *unseen, *self._warning(), *luck, *told, *worded(self._model.remarks)],
            self._events[0] if self._events and not self._by_luck else picture,
            note="".join(self._findings.notes[:1]) if told else "",
        )

    def _warning(self) -> list[str]:
        """What the problems mean for the findings, which a reader meets first."""
        problems = [card.check for card in self._cards if card.verdict == "problem"]
        return list(dict.fromkeys(_WARNINGS[check] for check in problems if check in _WARNINGS))

    def _model_parts(self) -> Iterator[Part]:
        estimate, level = self._estimate, self._settings.level
        yield summary.equation(estimate)
        yield summary.facts(estimate)
        yield first_rows(_without_units(estimate, statistics.coefficient_table(estimate, level)))
        yield from worded(fit_notes(estimate))
        if estimate.errors:
            yield from (*errors.process_blocks(estimate.errors, level), *errors.notes(estimate.errors))
        if len(slopes := slopes_of(estimate)) > 1 and not self._events:
            within = " within the absorbed levels" * bool(estimate.absorbed)
            caption = (
                f"The change in {self._response} for one standard deviation of a number{within}, or for a level "
                "against its baseline, so that the terms can be compared. A grey square marks an interval that "
                "includes 0."
            )
            if any(len(term.variables) > 1 for term in self._formula.terms):
                caption += " A term that is also in an interaction is taken where its partner is 0, or at its baseline."
            yield Pictures([coefficients.forest(estimate, slopes, level, scaled=True)], caption)
        if 0 < len(estimate.design.names) <= _MOST_EXPLAINED:
            yield meaning_table(self._model, level)

    def _variance(self) -> Iterator[Part]:
        if self._formula.terms:
            yield first_rows(anova_table(self._estimate, 2))
        else:
            yield "The model has no terms to share the variation among."

    def _importance(self) -> Iterator[Part]:
        if 1 < len(self._formula.terms) <= _MOST_SHARED_OUT and self._estimate.ssr:
            table = importance_table(self._estimate, True, self._settings.seed)
            yield table if table["lmg_error"].any() else without(table, "lmg_error")

    def _effects(self) -> Iterator[Part]:
        if not self._predictors:
            yield "The model has no predictors, and so no effects."
            return
        if later := self._events[0 if self._by_luck else 1 :]:
            yield Gallery(later)
        yield from effect_pictures(self._model, self._rows, self._predictors, self._settings.level)
        if (more := self._findings.sentences[_MOST_SENTENCES:]) and not self._by_luck:
            yield Points(more, title="The weaker predictors")
        yield from (without(table, *_FOR_SPECIALISTS) for table in self._findings.tables)


def _without_units(estimate: Estimate, table: Table) -> Table:
    """The coefficients, less the units' own dummies."""
    own = estimate.own_dummies[estimate.design.shown]
    if not own.any() or own.all():
        return table
    note = f"The units' {int(own.sum()):,} own dummies are left out of this table."
    return Table({name: table[name][~own] for name in table}, table.title, (note, *notes_of(table)))
