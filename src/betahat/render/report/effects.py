"""The pictures of a report's section on effects: for each predictor, the kind that suits it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from betahat.effects.events import event_studies
from betahat.effects.means import grid_for
from betahat.effects.surface import surface
from betahat.estimation.model import Model
from betahat.inference.distributions import percent
from betahat.plotting.interactions import cell_means, is_curved, pairs_of
from betahat.plotting.response import own_unit
from betahat.plotting.scatters import Scatters
from betahat.render.figures.effects import effect_panel, others_held
from betahat.render.figures.events import event_caption, event_panel
from betahat.render.figures.interaction import interaction_caption, interaction_panel
from betahat.render.figures.surface import contour_caption, contour_panel
from betahat.render.report.document import Gallery, Part, Pictures
from betahat.render.report.parts import as_far_as_applies

_MOST_EFFECTS = 6
_MOST_HELD = 4


def event_pictures(model: Model, level: float) -> list[Pictures]:
    return [Pictures([event_panel(study, level)], event_caption(study)) for study in event_studies(model.estimate)]


def effect_pictures(model: Model, rows: Scatters | None, predictors: Sequence[str], level: float) -> Iterator[Part]:
    """Of the strongest `predictors`, but for those of an event study, which has its own picture."""
    estimate = model.estimate
    along_time = {key for study in event_studies(estimate) for key in (study.time, study.treatment)}
    keys = [key for key in predictors if key not in along_time]
    if not (shown := keys[:_MOST_EFFECTS]):
        return
    grid, response = grid_for(estimate, "equal", *predictors), own_unit(estimate)
    ranked = list(map(grid.find, predictors))
    crossed = {key: pair for pair in reversed(pairs_of(estimate, discrete=True)) for key in pair}

    def of_one(key: str) -> Iterator[Part]:
        """A number is drawn by whatever it interacts with; a factor by itself, which saves a repeat."""
        partners = [] if grid.inputs[key].discrete else grid.partners(key)
        by = min(
            partners,
            key=lambda other: (not grid.inputs[other].discrete, other not in ranked or ranked.index(other)),
            default=None,
        )
        drawn = effect_panel(estimate, rows, key, by, level=level)
        held = drawn.held * (len(predictors) <= _MOST_HELD and not estimate.absorbed)
        yield Pictures([drawn.panel], " ".join([held, *drawn.remarks]).strip())

    def of_two(first: str, second: str) -> Iterator[Part]:
        means = cell_means(estimate, first, second, None, level)
        yield Pictures([interaction_panel(means)], interaction_caption(means, level))

    def of_surface(first: str, second: str) -> Iterator[Part]:
        found = surface(model, first, second, level=level)
        if found.stationary:
            yield Pictures([contour_panel(estimate, found, rows)], contour_caption(estimate, found))

    groups = dict.fromkeys(crossed.get(key, (key,)) for key in map(grid.find, shown))
    curved = [pair for pair in pairs_of(estimate, discrete=False) if any(is_curved(grid, key) for key in pair)]
    wanted = [
        *(of_surface(*pair) for pair in curved[:1]),
        *((of_one if len(keys) == 1 else of_two)(*keys) for keys in groups),
    ]
    drawn = [part for parts in wanted for part in as_far_as_applies(parts)]
    if any(len(keys) == 1 for keys in groups):
        adjusted = rows and (len(predictors) > 1 or estimate.absorbed or estimate.own_dummies.any())
        yield (
            f"A picture of an effect shows the {response.centre} of {response.name} as one predictor changes, with its "
            f"{percent(level)} interval."
            + f" {others_held(estimate)} Each point is a row adjusted to those values." * bool(adjusted)
            + f" These are the {len(shown)} strongest of {len(keys):,} predictors." * (shown != keys)
        )
    yield Gallery([part for part in drawn if isinstance(part, Pictures)])
    yield from (part for part in drawn if isinstance(part, str))
