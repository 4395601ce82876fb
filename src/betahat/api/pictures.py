"""The methods that draw: `plot` and `report`, of a fit and of a selection. Only they import matplotlib."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from betahat.atomic import output_path, replacing
from betahat.errors import BetahatError, quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from betahat.api.fit import Fit

_FORMATS: dict[str, dict[str, None] | None] = {
    ".png": None,
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
    ".jpg": None,
    ".jpeg": None,
}
"""With the metadata that would make two runs differ."""
_DPI = 200


def plot(fit: Fit, kind: str = "diagnostics", *names: str, **options: Any) -> Figure:
    """A picture of the fit, as a matplotlib Figure: it shows itself in a notebook, and has `savefig`.

    Args:
        kind: What to draw, followed by the `names` of the columns or coefficients that it is to show.

            - "diagnostics": residuals against fitted values, "qq", "scale-location" and "influence", together.
            - "residuals": against the fitted values, or against any columns named.
            - "predictors": residuals against each predictor.
            - "fitted": the response against the fitted values.
            - "acf": the residuals' autocorrelation, in time order and within units.
            - "added-variable": what each coefficient rests on.
            - "map": residuals over longitude and latitude, or over the two columns named.
            - "pairs": the scatter matrix of the predictors.
            - "coefficients": with their intervals; `scaled=True` puts them on a common scale.
            - "effect": a predictor's curve and band. `by` gives a line for each level of a factor or each half of
              a number, `at` holds other predictors at given values, and `compare` lays another fit, or a stated
              population, over it.
            - "fitted-line": the same, with the prediction band for single cases.
            - "interaction": the means of one factor's levels, with a line for each level of another.
            - "contour": the surface over two numbers, with its stationary point.
            - "event-study": a treatment's effect along time, with the reference period at 0.
            - "posterior": histograms of coefficients, or of expressions in them.
            - "predictive": histograms for the cases in `new`.
            - "hpd": the joint posterior of two coefficients, and its contour through zero.
        options: Those above, and where they apply `level`, `prior`, `draws` and `seed`.

    Beyond 10,000 rows a picture shows a random sample of them, together with the extreme ones.

    >>> fit = bh.fit("log(price) ~ age * type + log(area)", bh.example("houses"))
    >>> len(fit.plot().axes)
    4
    >>> fit.plot("effect", "age", by="type").savefig("age.png")
    """
    from betahat.api.picture_kinds import fit_figure

    return fit_figure(fit._model, kind, names, options)


def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    level: float = 0.95,
    coordinates: Sequence[str] | None = None,
    seed: int = 0,
) -> None:
    """Write one HTML file: what was found and what is wrong, then the tables and pictures behind that.

    Args:
        path: A file whose name ends in .html.
        title: The heading, in place of the formula.
        level: The coverage of intervals.
        coordinates: Two columns that place each row on a map. Longitude and latitude are found by their names.
        seed: For the sample that stands for large data.

    >>> bh.fit("body_mass_g ~ flipper_length_mm", bh.example("penguins")).report("penguins.html")
    """
    from betahat.render.report.document import check_path, write_report
    from betahat.render.report.fit import Settings, fit_report

    check_path(path)
    write_report(path, fit_report(fit._model, Settings.checked(title, level, coordinates, seed)))


def plot_selection(selection: Any, kind: str = "path") -> Figure:
    """A picture of the search: its "path", or the terms of the leading "models".

    The exact search takes no steps, so its path is the best models by their size.

    >>> chosen = bh.select("price ~ area + age + longitude", bh.example("houses"), method="forward")
    >>> chosen.plot("path").savefig("path.png")
    """
    from betahat.render.figures.selection import selection_figure

    return selection_figure(selection._candidates, selection._outcome, kind)


def report_selection(
    selection: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    level: float = 0.95,
    coordinates: Sequence[str] | None = None,
    seed: int = 0,
) -> None:
    """Write one HTML file on the search, what it would find in noise, and the chosen model. Options are as for a fit.

    >>> bh.select("body_mass_g ~ sex + bill_depth_mm", bh.example("penguins")).report("chosen.html")
    """
    from betahat.render.report.document import check_path, write_report
    from betahat.render.report.fit import Settings
    from betahat.render.report.selection import selection_report

    check_path(path)
    settings = Settings.checked(title, level, coordinates, seed)
    write_report(
        path,
        selection_report(
            selection._candidates,
            selection._search,
            selection._outcome,
            selection.fit._model,
            selection.options,
            settings,
        ),
    )


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure whole or not at all, in the format that the suffix of `path` names."""
    suffix = output_path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise BetahatError(f"A picture's name must end in {quoted(_FORMATS, last='or')}, unlike {os.fspath(path)!r}.")
    with replacing(path) as temporary:
        figure.savefig(temporary, format=suffix[1:], dpi=_DPI, metadata=_FORMATS[suffix])
