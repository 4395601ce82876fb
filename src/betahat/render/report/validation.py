"""A report's cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from betahat.errors import LimitError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.note import worded
from betahat.render.figures.labels import short
from betahat.render.figures.validation import panels
from betahat.render.report.document import Gallery, Part, Pictures, Points
from betahat.render.report.parts import NO_ROWS, share_words
from betahat.selection.notes import is_selected
from betahat.spelling import either
from betahat.table import number
from betahat.validation.cross_validation import Validated, cross_validate, folds_of
from betahat.validation.folds import USUAL_FOLDS

_BELOW_ZERO = "below 0"
_MOST_COLUMNS = 500


class ValidationOutcome(NamedTuple):
    """The result, with a search's share of folds for each term; or the reason why there is none."""

    result: Validated | None = None
    shares: dict[str, float] | None = None
    reason: str = ""

    def highlights(self) -> list[tuple[str, str]]:
        if self.result is None:
            return []
        share, error = _figures(self.result)
        return [(share, f"R² on {'later' if self.result.folds.forward else 'unseen'} rows, with RMSE {error}")]

    def sentences(self, dependent: bool = False) -> list[str]:
        """`dependent` says that the checks found the rows not to be independent."""
        if self.result is None:
            return []
        (share, error), folds, lost = _figures(self.result), self.result.folds, self.result.total.unpredicted
        rows = {"time": "later rows", "clusters": f"a new {folds.column}"}.get(folds.split, "unseen rows")
        how = "with the search repeated in each fold" if self.shares else f"in {len(folds.labels)} folds"
        text = f"For {rows}, cross-validated {how}, R² is {share} and the root mean squared error {error}."
        text += " A constant would have done better." * (share == _BELOW_ZERO)
        text += f" That leaves out {counted(lost, 'row')} that could not be predicted." * bool(lost)
        return [text + " Other units, places or times may fare worse." * (dependent and folds.split == "rows")]

    def parts(self, estimate: Estimate) -> Iterator[Part]:
        if self.result is None:
            yield self.reason
            return
        captions = ("Each point is a fold.", "A term that only some folds choose is left open by the data.")
        drawn = zip(panels(self.result, estimate, self.shares), captions, strict=False)
        pictures, told = [Pictures([panel], caption) for panel, caption in drawn], worded(self.result.notes)
        yield Points([*self.sentences(), *told], None if self.shares else pictures[0])
        if self.shares:
            yield Gallery(pictures)


def _figures(result: Validated) -> tuple[str, str]:
    """R², and the RMSE in the response's own unit."""
    total, scale = result.total, result.scorer.scale
    r_squared, error = total.errors.r_squared(result.scorer.centred), number(total.errors.rmse, 3)
    if scale and total.own_unit.rows == total.errors.rows:
        error = f"{number(total.own_unit.rmse, 3)} in {short(scale.name, 24)}"
    return _BELOW_ZERO if r_squared < 0 else share_words(r_squared), error


def held_out(model: Model, seed: int) -> ValidationOutcome:
    if not model.has_rows:
        return ValidationOutcome(reason=NO_ROWS)
    if model.estimate.exact or not (model.estimate.df_model or model.estimate.absorbed):
        return ValidationOutcome(reason=f"The model {'fits exactly' if model.estimate.exact else 'has no predictors'}.")
    if is_selected(model.remarks):
        return ValidationOutcome(
            reason="These terms were chosen on all rows. The search's own report has the honest error."
        )
    if len(model.estimate.design.names) > _MOST_COLUMNS:
        way = either("cross_validate()", "'betahat cross-validate'")
        return ValidationOutcome(reason=f"The model is too large to fit again in each fold here. Use {way}.")
    try:
        return ValidationOutcome(cross_validate(model, folds_of(model, USUAL_FOLDS, seed, None)))
    except (ModelError, LimitError) as reason:
        return ValidationOutcome(reason=str(reason))
