"""`compare` and `side_by_side`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from betahat.api.fit import Fit
from betahat.arguments import several, whole_number
from betahat.errors import BetahatError, LimitError, counted
from betahat.estimation.covariance import with_covariance
from betahat.estimation.model import Model
from betahat.estimation.refitting import covariance_option, refit
from betahat.inference.comparing import nested_test
from betahat.inference.f_tests import FTest
from betahat.numerics import entry_point
from betahat.render.side_by_side import Style, side_by_side_table
from betahat.selection.notes import Selected
from betahat.spelling import either
from betahat.table import Table
from betahat.table.cells import label

_MOST_MODELS = 200


def _model(value: Any, function: str) -> Model:
    """A fit, or the fit that a search or an autoregression holds."""
    found = getattr(value, "fit", value)
    if not isinstance(found, Fit):
        raise BetahatError(f"{function}() takes least-squares fits, as fit() gives, not a {type(value).__name__}.")
    return found._model


@entry_point
def compare(small: Any, big: Any = None, *bigger: Any) -> FTest:
    """The F test of a model against a larger one in which it is nested.

    Nesting is judged by what the columns span, not by how they are spelt. Models that are not nested, or that differ
    in their response, rows or weights, are refused with the cause. A formula may stand for any but the last fit, and
    is then fitted on its rows. With three or more, the test is of the two largest, and its `table` has every step.

    >>> houses = bh.example("houses")
    >>> test = bh.compare(bh.fit("price ~ age + I(age^2)", houses), bh.fit("price ~ poly(age, 4)", houses))
    >>> test.df, test.df_resid
    (2, 2925)
    >>> bh.compare("price ~ 1", "price ~ age", bh.fit("price ~ age + type", houses)).table["df"]
    array([nan,  1.,  4.])
    """
    *others, last = small if big is None and isinstance(small, list | tuple) and small else (small, big, *bigger)
    if last is None or not others:
        raise BetahatError("compare() needs at least two models.")
    largest = _model(last, "compare")
    models = [refit(largest, one) if isinstance(one, str) else _model(one, "compare") for one in others]
    for place in range(len(others)) if len(others) > 1 and largest.estimate.robust else ():
        if isinstance(others[place], str):
            models[place] = with_covariance(models[place], covariance_option(largest) or "classical")
    return nested_test(*models, largest)


@entry_point
def side_by_side(
    *fits: Any,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    stars: bool | float | Sequence[float] | Mapping[str, float] = False,
    names: Sequence[str] | None = None,
    digits: int = 3,
    title: str | None = None,
    notes: str | Sequence[str] = (),
    beneath: bool = True,
) -> Table:
    """A table for a paper: the coefficients and standard errors of several fits, a column for each.

    Args:
        fits: The fits, or one list of them, a mapping from their names, or what `fit_many` gives.
        keep: The terms or coefficients to show, in this order. A * stands for any text.
        drop: Those to hide. A hidden factor gets a row that says "yes", as an absorbed one does.
        labels: Words for the names of variables, terms, coefficients, responses and rows.
        stars: True marks p-values under 0.05, 0.01 and 0.001. Or give the levels, or each mark's: {"†": 0.1}.
        names: The columns' titles.
        digits: The significant digits of an estimate.
        title: The caption.
        notes: Further sentences to go under the table.
        beneath: False shows each standard error beside its estimate, as the table's cells have it.

    >>> houses = bh.example("houses")
    >>> table = bh.side_by_side(bh.fit("price ~ bedrooms", houses), bh.fit("price ~ bedrooms + area", houses))
    >>> table.rows()[1]
    {'term': 'bedrooms', '(1)': '13,889 (1,765)', '(2)': '-29,149 (1,372)'}
    """
    named = _named_models(fits, names)
    if not isinstance(labels, Mapping | None):
        raise BetahatError(f"labels must map names to words, as {{'educ': 'Schooling'}} does; not {labels!r:.60}.")
    style = Style(
        keep=None if keep is None else list(map(str, several(keep))),
        drop=list(map(str, several(drop))),
        labels={str(name): str(text) for name, text in (labels or {}).items()},
        stars=_marks(stars),
        digits=min(whole_number(digits, "digits", 1), 17),
        title=None if title is None else str(title),
        notes=list(map(str, several(notes))),
        beneath=bool(beneath),
    )
    selected = [name for name, model in named.items() if any(isinstance(note, Selected) for note in model.remarks)]
    return side_by_side_table({name: model.estimate for name, model in named.items()}, style, selected)


def _named_models(fits: Any, names: Sequence[str] | None) -> dict[str, Model]:
    from betahat.api.many import ManyFits

    if len(fits) == 1 and isinstance(fits[0], Mapping | ManyFits | list | tuple):
        (fits,) = fits
    if not len(fits):
        raise BetahatError("side_by_side() needs at least one fit.")
    if len(fits) > _MOST_MODELS:
        raise LimitError(f"A table may have {_MOST_MODELS} models side by side, and these are {len(fits):,}.")
    if not isinstance(fits, list | tuple):
        names = [label(key) for key in fits] if names is None else names
        fits = [fits[key] for key in fits]
    models = [_model(fit, "side_by_side") for fit in fits]
    titles = [f"({place + 1})" for place in range(len(fits))] if names is None else list(map(str, several(names)))
    if not len(titles) == len(set(titles) - {"term"}) == len(fits):
        raise BetahatError(f"names must list {counted(len(fits), 'name')}, all different, and none of them 'term'.")
    return dict(zip(titles, models, strict=True))


def _marks(stars: Any) -> dict[float, str]:
    if stars is None or isinstance(stars, bool | np.bool_):
        stars = [0.05, 0.01, 0.001] * bool(stars)
    given = stars.values() if isinstance(stars, Mapping) else several(stars)
    levels = [float(level) for level in given if isinstance(level, Real) and 0 < float(level) < 1]
    if len(set(levels)) < len(given):
        raise BetahatError(
            f"stars takes different levels between 0 and 1, such as {either('[0.1, 0.05, 0.01]', '0.1,0.05,0.01')}; "
            f"not {stars!r:.60}."
        )
    if isinstance(stars, Mapping):
        return dict(zip(levels, map(str, stars), strict=True))
    return {level: "*" * count for count, level in enumerate(sorted(levels, reverse=True), 1)}
