"""A report's cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from betahat.errors import LimitError, ModelError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.note import worded
from betahat.render.figures.validation import panels
from betahat.render.report.document import Part, Pictures, Points
from betahat.render.report.parts import NO_ROWS
from betahat.selection.notes import Selected
from betahat.validation.cross_validation import Validated, cross_validate, folds_of
from betahat.validation.folds import USUAL_FOLDS


class HeldOut(NamedTuple):
    """The result, with a search's share of folds for each term; or the reason why there is none."""

    result: Validated | None = None
    shares: dict[str, float] | None = None
    reason: str = ""

    def parts(self, estimate: Estimate) -> Iterator[Part]:
        if self.result is None:
            yield self.reason
            return
        errors, *choices = panels(self.result, estimate, self.shares)
        yield Points(worded(self.result.notes), Pictures([errors], "Each point is a fold."))
        if choices:
            yield Pictures(choices, "A term that only some folds choose is left open by the data.")


def held_out(model: Model, seed: int) -> HeldOut:
    if not model.has_rows:
        return HeldOut(reason=NO_ROWS)
    if any(isinstance(note, Selected) for note in model.remarks):
        return HeldOut(reason="These terms were chosen on all rows. The search's own report has the honest error.")
    try:
        return HeldOut(cross_validate(model, folds_of(model, USUAL_FOLDS, seed, None)))
    except (ModelError, LimitError) as reason:
        return HeldOut(reason=str(reason))
