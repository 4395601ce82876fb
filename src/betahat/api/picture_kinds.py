"""Each kind of picture that `plot` offers: what it is to show by default, and which options it takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from matplotlib.figure import Figure

from betahat.api.fit import Fit
from betahat.api.population import Population
from betahat.api.posterior import Posterior
from betahat.arguments import several
from betahat.diagnostics.spatial import coordinate_columns
from betahat.effects.events import EventStudy, event_studies
from betahat.effects.findings import by_strength
from betahat.effects.surface import surface
from betahat.errors import BetahatError, LimitError, ModelError, quoted, suggestion
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.distributions import checked_level
from betahat.inference.lookup import find_columns
from betahat.inference.response import response_scale
from betahat.note import worded
from betahat.plotting.coefficients import estimated, leading_predictors, slopes_of, strongest
from betahat.plotting.interactions import cell_means, pairs_of
from betahat.plotting.partial_residuals import NoEffect
from betahat.plotting.response import own_unit
from betahat.plotting.scatters import Scatters
from betahat.posterior.draws import Draws
from betahat.posterior.summary import sources_of
from betahat.render.figures import coefficients, effects, pairs, residuals
from betahat.render.figures.events import event_caption, event_panel
from betahat.render.figures.interaction import interaction_caption, interaction_panel
from betahat.render.figures.posterior import contours, contours_caption, draws_histogram
from betahat.render.figures.style import Panel, figure_of
from betahat.render.figures.surface import contour_caption, contour_panel
from betahat.spelling import either, literal, option

Item = TypeVar("Item")
Drawn = tuple[list[Panel], str]
"""Panels, and a line to go under them."""

MOST_PANELS = 24
_BY_DEFAULT = 9


def _diagnostics(fit: Model, *, seed: int = 0) -> Drawn:
    rows = Scatters(fit, seed=seed)
    kinds = (residuals.against_fitted, residuals.normal_quantiles, residuals.scale_location, residuals.influence)
    return [panel(rows) for panel in kinds], rows.note


def _one_panel(panel: Callable[[Scatters], Panel]) -> Callable[..., Drawn]:
    def kind(fit: Model, *, seed: int = 0) -> Drawn:
        rows = Scatters(fit, seed=seed)
        return [panel(rows)], rows.note

    return kind


def _residuals(fit: Model, *columns: str, seed: int = 0) -> Drawn:
    rows = Scatters(fit, _limited(columns), seed)
    panels = [residuals.against(rows, rows.named(name)) for name in columns]
    return panels or [residuals.against_fitted(rows)], rows.note


def _predictors(fit: Model, *, seed: int = 0) -> Drawn:
    keys, cut = _strongest_predictors(fit)
    rows = Scatters(fit, seed=seed)
    return [residuals.against(rows, rows.predictor(key)) for key in keys], f"{cut} {rows.note}"


def _added_variable(fit: Model, *terms: str, seed: int = 0) -> Drawn:
    columns, cut = _columns(fit, terms, _BY_DEFAULT)
    rows = Scatters(fit, seed=seed)
    return [residuals.added_variable(rows, j) for j in _limited(columns)], f"{cut} {rows.note}"


def _acf(fit: Model, *, level: float = 0.95) -> Drawn:
    fit.source.check_unchanged()
    return residuals.autocorrelation(fit, level), residuals.autocorrelation_caption(fit.estimate)


def _map(fit: Model, *columns: str, seed: int = 0) -> Drawn:
    fit.source.check_unchanged()
    names = coordinate_columns(fit.source, columns or None)
    if names is None:
        raise ModelError(
            f"No columns of longitude and latitude were found. Name two columns, {_naming('map', 'x', 'y')}."
        )
    rows = Scatters(fit, names, seed)
    return [residuals.residual_map(rows, *map(rows.named, names))], rows.note


def _pairs(fit: Model, *columns: str, seed: int = 0) -> Drawn:
    rows = Scatters(fit, columns, seed)
    if columns:
        return [pairs.scatter_matrix(rows, [rows.named(name) for name in columns])], rows.note
    numbers = [column for column in map(rows.predictor, by_strength(fit.estimate)) if not column.labels]
    shown = numbers[: pairs.MOST_VARIATES - 1]
    cut = _cut(len(shown), len(numbers), "numeric predictors")
    return [pairs.scatter_matrix(rows, [*shown, rows.response])], f"{cut} {rows.note}"


def _coefficients(fit: Model, *terms: str, level: float = 0.95, scaled: bool = False) -> Drawn:
    if not isinstance(scaled, bool):
        raise BetahatError(f"scaled must be True or False, not {scaled!r:.40}.")
    studies, others = _studies(fit, terms)
    drawn = {j for study in studies for j in find_columns(fit.estimate.design, study.term.name)}
    columns = (
        [j for j in _columns(fit, others, len(fit.estimate.kept))[0] if j not in drawn] if others or not terms else []
    )
    panels = [event_panel(study, level) for study in studies]
    panels += [coefficients.forest(fit.estimate, columns, level, scaled)] if columns else []
    return panels, " ".join(map(event_caption, studies[:1]))


def _studies(fit: Model, names: Sequence[str], by_input: bool = False) -> tuple[list[EventStudy], list[str]]:
    """The event studies named, by their terms or also by what is treated, or else all; and the other names."""
    every, design = event_studies(fit.estimate), fit.estimate.design

    def named(name: str) -> EventStudy | None:
        for study in every:
            if by_input and name == (study.treatment or study.time):
                return study
            with suppress(BetahatError):
                if list(find_columns(design, name)) == list(find_columns(design, study.term.name)):
                    return study
        return None

    found = [(name, named(name)) for name in names]
    return [study for _, study in found if study] if names else every, [name for name, study in found if not study]


def _event_study(fit: Model, *terms: str, level: float = 0.95) -> Drawn:
    studies, others = _studies(fit, terms, by_input=True)
    if others or not studies:
        raise ModelError(
            f"The model has no event study{f' in {quoted(others)}' * bool(others)}. That is a treatment crossed with "
            "the periods, beside the units' and the periods' own effects, as in "
            "'y ~ treat:C(year, baseline=2005) | firm + year'."
        )
    return [event_panel(study, level) for study in _limited(studies)], event_caption(studies[0])


def _effect_kind(cases: bool | None) -> Callable[..., Drawn]:
    """`cases` asks for the prediction band."""

    def kind(
        fit: Model,
        *predictors: str,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        compare: Fit | Population | Sequence[Fit | Population] | None = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> Drawn:
        others = list(map(_compared, several(compare)))
        if by is not None and not predictors:
            raise BetahatError(f"With {option('by')}, name the predictor too, {_naming('effect', 'age')}.")
        plain = by is None and at is None and not others and not cases
        studies, keys = _studies(fit, predictors, by_input=True) if plain else ([], list(predictors))
        events, cut = [event_panel(study, level) for study in studies], " ".join(map(event_caption, studies[:1]))
        if not predictors:
            keys, more = _strongest_predictors(fit, [key for one in studies for key in (one.time, one.treatment)])
            cut += f" {more}"
        if not keys:
            return events, cut
        rows = Scatters(fit, seed=seed) if fit.has_rows else None
        drawn: list[effects.EffectPanel] = []
        reasons: list[str] = []
        for key in _limited(keys):
            try:
                drawn.append(effects.effect_panel(fit.estimate, rows, key, by, at, level, others, cases))
            except NoEffect as reason:
                if predictors or len(reasons) + 1 == len(keys) + len(events):
                    raise
                reasons.append(str(reason))
        cut = " ".join([cut, *reasons])
        held = drawn[0].held if len(drawn) == 1 else effects.others_held(fit.estimate)
        points = f"Points are partial residuals. {rows.note}" if rows and held else rows.note if rows else ""
        remarks = " ".join(dict.fromkeys(remark for one in drawn for remark in one.remarks))
        return [*events, *(one.panel for one in drawn)], f"{cut} {held} {points} {remarks}"

    return kind


def _compared(other: Any) -> Estimate | effects.Stated:
    if isinstance(other, Population):
        return effects.Stated(other._design, lambda cases: other.predict(cases)["prediction"])
    if not isinstance(other, Fit):
        raise BetahatError("compare must be another fit or a population, or a list of them.")
    return other._model.estimate


def _two(fit: Model, names: Sequence[str], kind: str, discrete: bool) -> tuple[str, str]:
    """The two predictors named, or else the strongest pair that shares a term."""
    found = [names] if names else pairs_of(fit.estimate, discrete, crossed=False)
    if not found or len(found[0]) != 2:
        what = "factors" if discrete else "predictors that are numbers"
        raise ModelError(f"This picture needs two {what}, {_naming(kind, 'a', 'b')}.")
    return found[0][0], found[0][1]


def _interaction(
    fit: Model, *factors: str, by: str | None = None, at: Mapping[str, Any] | None = None, level: float = 0.95
) -> Drawn:
    means = cell_means(fit.estimate, *_two(fit, [*factors, *several(by)], "interaction", True), at, level)
    return [interaction_panel(means)], interaction_caption(means, level)


def _contour(
    fit: Model, *predictors: str, at: Mapping[str, Any] | None = None, level: float = 0.95, seed: int = 0
) -> Drawn:
    found = surface(fit, *_two(fit, predictors, "contour", False), at, checked_level(level))
    rows = Scatters(fit, seed=seed) if fit.has_rows else None
    return [
        contour_panel(fit.estimate, found, rows)
    ], f"{contour_caption(fit.estimate, found)} {rows.note if rows else ''}"


def _posterior(
    fit: Model, *quantities: str, prior: Any = None, draws: int = 10_000, level: float = 0.95, seed: int = 0
) -> Drawn:
    return posterior_panels(Fit(fit).posterior(draws, seed, prior=prior), quantities, level)


def posterior_panels(found: Posterior, quantities: Sequence[str], level: float) -> Drawn:
    fit, sampler, cut = found._model, found._sampler, ""
    if quantities:
        named = {name: found.derive(name) for name in _limited(quantities)}
    else:
        columns, cut = _columns(fit, (), _BY_DEFAULT - 1)
        if sampler.mixture:  # those with a prior come first
            chosen = list(dict.fromkeys([*sampler.mixture.prior.columns, *columns]))
            columns = chosen[: MOST_PANELS - 1]
            cut = "Name other coefficients to see them too." * bool(cut or chosen != columns)
        names = [fit.estimate.design.names[j] for j in columns]
        named = {name: found.coef[name] for name in names} | {"(sigma)" if "sigma" in names else "sigma": found.sigma}
    panels = [
        draws_histogram(values, f"Posterior of {name}", name, level, sources_of(sampler, name))
        for name, values in named.items()
    ]
    return panels, " ".join([*worded(sampler.warnings), cut])


def _predictive(
    fit: Model, *, new: Any = None, prior: Any = None, draws: int = 10_000, level: float = 0.95, seed: int = 0
) -> Drawn:
    if new is None:
        example = either('new={"age": 20}', "--case age=20")
        raise BetahatError(f"Give the cases to predict, as in {example}.")
    _limited(range(len(Fit(fit).posterior(1, seed).predict(new).names)))
    posterior = Fit(fit).posterior(draws, seed, prior=prior)
    found = posterior.predict(new, original=response_scale(fit.estimate) is not None)
    if not found.names:
        raise BetahatError("The new data has no rows.")
    response = own_unit(fit.estimate).name
    cases = (Draws.of(found[:, place], [name]) for place, name in enumerate(found.names))
    panels = [draws_histogram(case, f"Predicted {case.names[0]}", response, level) for case in cases]
    return panels, " ".join(worded(posterior._sampler.warnings))


def _hpd(fit: Model, *names: str, prior: Any = None, level: float = 0.95) -> Drawn:
    found = Fit(fit).posterior(prior=prior)
    levels = [checked_level(level), *(inner for inner in (0.8, 0.5) if inner < level)]
    regions = [found.region(*names, level=each) for each in levels]
    if len(regions[0].names) != 2:
        raise ModelError(
            f"Contours need just two coefficients, not {quoted(regions[0].names, 5)}. "
            f"Name two, {_naming('hpd', 'age', 'area')}."
        )
    if prior:
        data_alone = Fit(fit).posterior().region(*names, level=level)
        return contours(regions, data_alone), " ".join(worded(found._sampler.warnings))
    return contours(regions), contours_caption(regions[0])


KINDS: dict[str, Callable[..., Drawn]] = {
    "diagnostics": _diagnostics,
    "residuals": _residuals,
    "predictors": _predictors,
    "fitted": _one_panel(residuals.observed),
    "qq": _one_panel(residuals.normal_quantiles),
    "scale-location": _one_panel(residuals.scale_location),
    "influence": _one_panel(residuals.influence),
    "acf": _acf,
    "added-variable": _added_variable,
    "map": _map,
    "pairs": _pairs,
    "coefficients": _coefficients,
    "effect": _effect_kind(None),
    "fitted-line": _effect_kind(True),
    "interaction": _interaction,
    "contour": _contour,
    "event-study": _event_study,
    "posterior": _posterior,
    "predictive": _predictive,
    "hpd": _hpd,
}
_OTHER_NAMES = {"leverage": "influence", "scatter-matrix": "pairs", "effects": "effect", "contours": "hpd"}
_OTHER_NAMES |= {"autocorrelation": "acf", "line": "fitted-line", "surface": "contour", "event": "event-study"}


def fit_figure(fit: Model, kind: Any, names: Sequence[Any], options: Mapping[str, Any]) -> Figure:
    spelt = str(kind).strip().casefold().replace("_", "-").replace(" ", "-")
    function = KINDS.get(_OTHER_NAMES.get(spelt, spelt))
    if function is None and isinstance(kind, str) and _studies(fit, [kind])[0]:
        function, names = _event_study, [kind, *names]
    if function is None:
        hint = "That is a picture of a selection." if spelt == "path" else suggestion(spelt, list(KINDS), "kinds")
        raise BetahatError(f"A fit has no picture of the kind {kind!r:.60}. {hint}")
    parameters = inspect.signature(function).parameters.values()
    allowed = [one.name for one in parameters if one.kind is one.KEYWORD_ONLY]
    takes_names = any(one.kind is one.VAR_POSITIONAL for one in parameters)
    flat = [name for given in names for name in several(given)]
    if flat and not takes_names:
        raise BetahatError(f"The picture {spelt!r} takes no names, but was given {quoted(flat)}.")
    if stray := [name for name in options if name not in allowed]:
        hint = f" Name what it is to show {_naming(spelt, 'age')}." * takes_names
        raise BetahatError(f"The picture {spelt!r} takes the options {quoted(allowed)}, but not {quoted(stray)}.{hint}")
    panels, note = function(fit, *flat, **options)
    return figure_of(panels, note=" ".join(note.split()))


def _naming(kind: str, *names: str) -> str:
    return "as in " + either(f"plot({', '.join(map(literal, (kind, *names)))})", option("of", names))


def _limited(items: Sequence[Item]) -> Sequence[Item]:
    if len(items) > MOST_PANELS:
        raise LimitError(f"That makes {len(items):,} panels, and a picture holds at most {MOST_PANELS}. Ask for fewer.")
    return items


def _cut(shown: int, total: int, what: str) -> str:
    return f"These are the {shown} strongest of {total:,} {what}." if shown < total else ""


def _strongest_predictors(fit: Model, drawn: Sequence[str | None] = ()) -> tuple[list[str], str]:
    keys = leading_predictors(fit.estimate)
    if not keys:
        raise ModelError("The model has no predictors to draw.")
    keys = [key for key in keys if key not in drawn]
    return keys[:_BY_DEFAULT], _cut(_BY_DEFAULT, len(keys), "predictors")


def _columns(fit: Model, terms: Sequence[str], most: int) -> tuple[list[int], str]:
    """Those of the terms or coefficients named, or else the strongest."""
    estimate = fit.estimate
    if terms:
        named = list(dict.fromkeys(j for term in terms for j in find_columns(estimate.design, term)))
        known = set(estimated(estimate))
        if known.isdisjoint(named):
            raise ModelError(
                f"There is nothing to draw of {quoted(terms)}: it is aliased, or the data do not identify it."
            )
        return [j for j in named if j in known], ""
    slopes = slopes_of(estimate) or estimated(estimate)
    if not slopes:
        raise ModelError("The model has no coefficient to draw.")
    return strongest(estimate, slopes, most), _cut(most, len(slopes), "coefficients")
