"""The report of a search: how the model was chosen, and then the chosen model's own report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from betahat.errors import LimitError, ModelError, counted, listing
from betahat.estimation.model import Model
from betahat.note import worded
from betahat.render.figures import selection as figures
from betahat.render.report.document import Card, Gallery, Part, Pictures, Points, Report, Section
from betahat.render.report.fit import FitSections, Settings
from betahat.render.report.invocation import Invocation
from betahat.render.report.parts import first_rows
from betahat.render.report.provenance import provenance
from betahat.render.report.validation import ValidationOutcome
from betahat.selection import tables
from betahat.selection.cautions import headline, search_notes, shared_notes
from betahat.selection.cross_validation import cross_validate_search
from betahat.selection.full_model import Candidates
from betahat.selection.noise import NoiseCheck, noise_check
from betahat.selection.search import Outcome, Search
from betahat.spelling import either, for_shell
from betahat.table import Code, number, p_value
from betahat.validation.cross_validation import folds_of
from betahat.validation.folds import USUAL_FOLDS

_NOISE_RUNS = 99
_MOST_EXAMINED = {"best": 500_000, "stepwise": 20_000_000}
"""In all repeats of a search. A count, unlike a time limit, gives the same report every time."""
_LUCK = "luck in the search"
_MOST_MODELS = 20
_USUAL = {"top": 5, "each_size": False, "keep": (), "hierarchy": True}


def selection_report(
    candidates: Candidates, search: Search, outcome: Outcome, fit: Model, options: Mapping[str, Any], settings: Settings
) -> Report:
    """`options` are the arguments that make `select` run the search again."""
    given = {name: value for name, value in options.items() if name != "formula" and value != _USUAL.get(name)}
    invocation = Invocation(candidates.full, "select", options["formula"], given, settings.changed)
    with for_shell(invocation.in_shell):
        check, against_noise = _noise(candidates, search, outcome, settings.seed)
        unseen = _held_out(candidates, search, outcome, fit, settings.seed)
        parts = FitSections(fit, settings, unseen, invocation, _luck(candidates, outcome, check))
        found, wrong, *others = parts.sections()
        points, *rest = found.blocks
        assert isinstance(points, Points)
        points = replace(points, sentences=[_choice(candidates, outcome), *points.sentences])
        sections = [
            Section(found.title, [points, *rest]),
            wrong,
            Section("The search", list(_search(candidates, search, outcome))),
            Section("Against noise", against_noise),
            *others,
            provenance(invocation),
        ]
        title, line = parts.heading()
        subtitle = f"{headline(candidates, search, outcome)}. {line}"
        return Report(title, subtitle, parts.highlights(), sections, invocation.in_shell, "Model selection report")


def _choice(candidates: Candidates, outcome: Outcome) -> str:
    chosen, *runner_up = tables.leading(outcome, 2)
    kept, every = candidates.names(chosen.model), [term.name for term in candidates.formula.terms]
    left = [name for name in every if name not in kept]
    if kept and left:
        sentence = f"The search kept {listing(kept, 6)}, and left out {listing(left, 6)}."
    else:
        sentence = f"The search kept {'every one' if kept else 'none'} of the {counted(len(every), 'candidate term')}."
    if runner_up and outcome.criterion.name in ("aic", "aicc", "bic", "cp"):
        first, second = tables.values(outcome.criterion, [chosen, *runner_up])
        if abs(gap := float(tables.difference(second, first))) < 2:
            sentence += (
                f" The choice is close: the runner-up is {number(abs(gap), 2)} behind in {outcome.criterion.label}."
            )
    return sentence


def _search(candidates: Candidates, search: Search, outcome: Outcome) -> Iterator[Part]:
    criterion = outcome.criterion
    better = "Higher" if criterion.name == "adj_r_squared" else "Lower"
    yield "The candidates were the terms of this formula:"
    yield Code(" ".join(candidates.formula.text.split()))
    yield " ".join(worded([*search_notes(candidates, search, outcome), *shared_notes(candidates)]))
    what = "Each row is a step, read from the top" if outcome.steps else "Each point is one of the best models"
    yield Gallery(
        [
            Pictures([figures.path(candidates, outcome)], f"{what}. {better} {criterion.label} is better."),
            Pictures(
                [figures.membership(candidates, outcome)],
                "Each column is a model, the chosen one first. A term that comes and goes is left open by the data.",
            ),
        ]
    )
    if outcome.steps:
        yield first_rows(tables.path_table(candidates, outcome))
    leading = tables.leading(outcome, min(search.top, _MOST_MODELS))
    yield tables.model_table(
        candidates, criterion, leading, "The leading models", ["Delta is the distance from the best."]
    )
    if outcome.by_size:
        yield tables.model_table(candidates, criterion, outcome.by_size, "The best model of each size")


def _is_too_long(outcome: Outcome, runs: int) -> bool:
    return bool(outcome.stopped) or outcome.examined * runs > _MOST_EXAMINED["stepwise" if outcome.steps else "best"]


def _held_out(candidates: Candidates, search: Search, outcome: Outcome, fit: Model, seed: int) -> ValidationOutcome:
    if _is_too_long(outcome, USUAL_FOLDS):
        way = either("cross_validate()", "--cross-validate")
        return ValidationOutcome(reason=f"This search is too long to repeat in each fold here. Use {way}.")
    try:
        folds = folds_of(candidates.full, USUAL_FOLDS, seed, None, fit)
        return ValidationOutcome(*cross_validate_search(candidates, search, fit, folds, math.inf))
    except (ModelError, LimitError) as reason:
        return ValidationOutcome(reason=str(reason))


def _noise(
    candidates: Candidates,
    search: Search,
    outcome: Outcome,
    seed: int,
) -> tuple[NoiseCheck | None, list[Part]]:
    """The check, and the parts that show it or say why there is none."""
    if _is_too_long(outcome, _NOISE_RUNS):
        way = either("noise_check()", "--noise-check")
        return None, [f"This search is too long to repeat on noise here, so luck is not ruled out. Use {way}."]
    try:
        check = noise_check(search, outcome, candidates.df_resid, None, _NOISE_RUNS, seed, math.inf)
    except ModelError as reason:
        return None, [str(reason)]
    return check, [check.verdict, check.comparison, check.padding]


def _luck(candidates: Candidates, outcome: Outcome, check: NoiseCheck | None) -> Card | None:
    """The noise check as one of the checks, if the search chose anything."""
    if outcome.best[0].model == outcome.criterion.problem.kept:
        return None
    if check is None:
        return Card(_LUCK, "doubtful", "The search was not repeated on noise, so the terms it chose may be luck.")
    p = f"(p = {p_value(check.p_value)})"
    if not check.beyond_luck:
        sentence = f"The same search can do as well on pure noise {p}, so the terms that it chose could be luck."
        return Card(_LUCK, "problem", sentence, "do not tell these terms as findings until they hold on new data")
    sentence = f"The search did better on these data than it is likely to do on pure noise {p}."
    if candidates.df_resid:
        return Card(_LUCK, "ok", sentence)
    return Card(_LUCK, "doubtful", f"{sentence} But with no fewer candidates than rows, many of its terms may be luck.")
