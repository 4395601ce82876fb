"""`compare` and `side_by_side`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from betahat.api.fit import Fit
from betahat.arguments import whole_number
from betahat.errors import BetahatError, counted
from betahat.estimation.covariance import with_covariance
from betahat.estimation.model import Model
from betahat.estimation.refitting import covariance_option, refit
from betahat.inference.comparing import nested_test
from betahat.inference.f_tests import FTest
from betahat.numerics import entry_point
from betahat.render.side_by_side import side_by_side_table
from betahat.selection.notes import Selected
from betahat.table import Table


def _model(value: Any, function: str) -> Model:
    """A fit, or the fit that a search or an autoregression holds."""
    found = getattr(value, "fit", value)
    if not isinstance(found, Fit):
        raise BetahatError(f"{function}() takes fitted models, from fit() or load(), not a {type(value).__name__}.")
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
def side_by_side(*fits: Any, names: Sequence[str] | None = None, digits: int = 3, stars: bool = False) -> Table:
    """The coefficients and standard errors of several fits, a column for each, as text that is ready for a paper.

    The fits may also come as one list, or as a mapping from their names. `stars` marks p-values under 0.05, 0.01
    and 0.001. `save` writes the table as tex, md, html, xlsx or csv.

    >>> houses = bh.example("houses")
    >>> table = bh.side_by_side(bh.fit("price ~ bedrooms", houses), bh.fit("price ~ bedrooms + area", houses))
    >>> table.rows()[1]
    {'term': 'bedrooms', '(1)': '13,889 (1,765)', '(2)': '-29,149 (1,372)'}
    """
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        names, fits = names or list(fits[0]), tuple(fits[0].values())
    elif len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if not fits:
        raise BetahatError("side_by_side() needs at least one fit.")
    models = [_model(fit, "side_by_side") for fit in fits]
    if names is None:
        names = [f"({place + 1})" for place in range(len(fits))]
    labels = [str(name) for name in names] if isinstance(names, list | tuple) else []
    if not len(labels) == len(set(labels) - {"term"}) == len(fits):
        raise BetahatError(f"names must list {counted(len(fits), 'name')}, all different, and none of them 'term'.")
    digits = min(whole_number(digits, "digits", 1), 17)
    named = dict(zip(labels, models, strict=True))
    selected = [label for label, model in named.items() if any(isinstance(note, Selected) for note in model.remarks)]
    return side_by_side_table({label: model.estimate for label, model in named.items()}, digits, bool(stars), selected)
