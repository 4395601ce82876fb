"""Values as text for people: how many digits a number gets, and which rows of a long table are seen."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from betahat.table.page import Code, Tabular
from betahat.table.values import python_values

Side: TypeAlias = Literal["left", "centre", "right"]

MISSING = "–"
MOST_ROWS = 60
"""A longer table shows only its ends, unless it is asked for whole."""
_END_ROWS = 10
_WIDEST_ALIGNED = 14  # lining up the points of 123,456,789 and 1.234e-08 wastes more room than it is worth

# Statistics without a unit, or read only by their differences, take a fixed number of decimals.
_DECIMALS = {
    **dict.fromkeys(("t", "z", "f", "aic", "bic", "vif", "aic_change", "ljung_box", "standardized", "studentized"), 2),
    **dict.fromkeys(("share", "cumulative_share", "correlation", "acf", "pacf", "band", "bartlett_band"), 3),
    **dict.fromkeys(("inclusion", "prior_inclusion", "inclusion_error"), 3),
    **dict.fromkeys(("coverage", "naive_coverage", "seasonal_coverage", "mean_coverage"), 3),
    **dict.fromkeys(("vif_per_df", "se_factor"), 2),
    **dict.fromkeys(("peak", "trough", "peak_by", "trough_by"), 3),
    **dict.fromkeys(("r_squared", "adj_r_squared", "alone", "last", "lmg", "gain", "above_zero"), 4),
}
# An estimate and its limits are rounded alike, and finely enough to tell them apart.
_WITH_LIMITS = (
    *("estimate", "prediction", "slope", "mean", "median", "difference", "vertex"),
    *("mean_lower", "mean_upper", "lower", "upper", "hpd_lower", "hpd_upper"),
)

_UP_TO_POINT = re.compile(r"\(?-?\d[\d,]*")
# Control codes, line separators, overrides of the writing direction and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""`text` with each control code spelt out, so that it cannot steer a terminal or break a line.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def cell_width(text: str) -> int:
    """The width of a text in a terminal's cells: 東 takes two, and a combining accent none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int, side: Side = "left") -> str:
    room = width - cell_width(text)
    before = {"left": 0, "centre": room // 2, "right": room}[side]
    return " " * before + text + " " * (room - before)


def number(value: float, digits: int = 4) -> str:
    """A number for a sentence: `digits` significant digits, but every digit before the point.

    >>> [number(x) for x in (0.902297, 2.5, 1987.0, 180796.06, -0.000012345)]
    ['0.9023', '2.5', '1987', '180,796', '-1.234e-05']
    """
    text = _significant(float(value), digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def with_limits(value: float, lower: float, upper: float) -> tuple[str, str, str]:
    """An estimate and its limits for a sentence, rounded alike: at the second digit of the margin.

    >>> with_limits(7.4421, 7.1875, 7.7019), with_limits(2.4968, 0.6765, 4.3172)
    (('7.44', '7.19', '7.70'), ('2.5', '0.7', '4.3'))
    """
    margin = min(value - lower, upper - value)
    if not 0 < margin < math.inf:
        return number(value), number(lower), number(upper)

    def text(x: float) -> str:
        digits = _exponent(x) - _exponent(margin) + 2 if math.isfinite(x) else 1
        return _significant(float(x), min(max(digits, 1), 12))

    return text(value), text(lower), text(upper)


def _significant(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else _not_finite(value)
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{min(digits, 12)}g}"
    return f"{value:z{',' if abs(value) >= 1e4 else ''}.{max(0, digits - 1 - _exponent(value))}f}"


def p_value(value: float) -> str:
    """A tail area, to as many digits as anyone reads.

    >>> [p_value(p) for p in (0.5, 0.0321, 0.00123, 1.23e-34, 0.0)]
    ['0.500', '0.032', '0.0012', '1.2e-34', '<1e-300']
    """
    if math.isnan(value):
        return "undefined"
    if value < 1e-300:
        return "<1e-300"
    return f"{value:.3f}" if value >= 0.01 else f"{value:.4f}" if value >= 0.001 else f"{value:.1e}"


def p_clause(value: float) -> str:
    """For a sentence: "p = 0.032", or "p < 1e-300"."""
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def label(value: Any) -> str:
    """One value of any type as text, with nothing escaped. A missing one is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else number(float(value))
    if isinstance(value, list | tuple):
        return ", ".join(map(label, value))
    return "" if value is None else str(value)


def code_terms(code: Code) -> list[list[str]]:
    """Each line of an equation, cut before every plus and minus sign."""
    if code.unbroken:
        return [[printable(code.text)]]
    return [re.split(r" (?=[-+−] )", printable(line)) for line in code.text.split("\n")] if code.text else []


@dataclass(frozen=True)
class Cells:
    """A column ready to draw. Numbers are padded on the right so that, set flush right, their points line up."""

    name: str
    texts: list[str]
    numeric: bool
    centred: bool = False
    """For a model's column, which has both figures and words."""
    pointed: range = range(0)
    """The rows of a centred column whose figures line up at their points."""

    @property
    def side(self) -> Side:
        return "right" if self.numeric else "centre" if self.centred else "left"

    def shifts(self, measure: Callable[[str], float]) -> list[float]:
        """The space to add after each centred text, or before it if negative, so that the `pointed` line up."""
        figures = {row: found for row in self.pointed if (found := _UP_TO_POINT.match(self.texts[row]))}
        heads = {row: measure(found[0]) for row, found in figures.items()}
        tails = {row: measure(self.texts[row]) - head for row, head in heads.items()}
        lean = max(tails.values(), default=0) - max(heads.values(), default=0)
        return [lean + heads[row] - tails[row] if row in figures else 0 for row in range(len(self.texts))]

    @property
    def sentences(self) -> bool:
        """Whether the column holds prose, rather than names or lists of them."""
        return any(len(text) > 60 and text.endswith(".") for text in self.texts)


@dataclass(frozen=True)
class Excerpt:
    """The visible part of a table. `hidden` rows are left out after the first `gap`."""

    columns: list[Cells]
    gap: int = 0
    hidden: int = 0
    rules: tuple[int, ...] = ()
    """The rows that have a rule above them."""
    with_next: frozenset[int] = frozenset()
    """The rows after which no page may end."""

    @property
    def remark(self) -> str:
        """What stands in the gap, or in a table that has no rows."""
        return f"… {self.hidden:,} more rows, {self.hidden + 2 * self.gap:,} in all" if self.hidden else "no rows"


def naming_columns(columns: Sequence[Cells]) -> int:
    """How many leading columns tell the rows apart, as two do in a table of pairs; 0 if more than two are needed."""
    if any(column.centred for column in columns):
        return 1
    rows = [list(zip(*(column.texts for column in columns[:count]), strict=True)) for count in (1, 2)]
    return next((count for count, keys in enumerate(rows, 1) if len(set(keys)) == len(keys)), 0)


def column_groups(widths: Sequence[float], room: float, gutter: float, leading: int) -> list[list[int]]:
    """The columns in groups that fit across the page, each with the `leading` ones."""
    groups = [list(range(leading))] if widths else []
    for place in range(leading, len(widths)):
        if len(groups[-1]) > leading and sum(widths[other] + gutter for other in groups[-1]) + widths[place] > room:
            groups.append(list(range(leading)))
        groups[-1].append(place)
    return groups


def excerpt(table: Tabular, whole: bool) -> Excerpt:
    """Format the rows of `table` that will be seen. A table may bring an arrangement of its own."""
    if isinstance(arranged := getattr(table, "_arranged", None), Excerpt):
        return arranged
    hidden = 0 if whole or len(table) <= MOST_ROWS else len(table) - 2 * _END_ROWS
    seen = np.r_[:_END_ROWS, -_END_ROWS:0] if hidden else slice(None)
    columns = {name: table[name][seen] for name in table.columns}
    floats = {name: values.astype(float) for name, values in columns.items() if values.dtype.kind == "f"}
    # Rows with names are terms, each in a unit of its own. Rows without are cases, which share the column's unit.
    named = any(values.dtype.kind in "OUT" for values in columns.values())
    together = _estimates_with_limits(floats, named)
    cells = []
    for name, values in columns.items():
        texts = together.get(name) or (_floats(name, floats[name], named) if name in floats else _others(values))
        cells.append(Cells(printable(name), texts, values.dtype.kind in "fiu"))
    return Excerpt(cells, _END_ROWS, hidden)


def _others(values: NDArray[Any]) -> list[str]:
    if values.dtype.kind in "iu":
        return _fixed(values, "d")
    if values.dtype.kind == "M":
        units = ("D", "m", "s", "ms", "us")
        unit = next((u for u in units if np.array_equal(values.astype(f"M8[{u}]"), values, equal_nan=True)), "ns")
        texts = values.astype(f"M8[{unit}]").astype(str).tolist()
        return [MISSING if text == "NaT" else text.replace("T", " ") for text in texts]
    return [printable(label(value)) for value in python_values(values)]


def _floats(name: str, values: NDArray[np.float64], named: bool) -> list[str]:
    if name.endswith("p_value"):
        return [MISSING if math.isnan(value) else p_value(value) for value in values.tolist()]
    finite = values[np.isfinite(values)]
    largest = np.abs(finite).max(initial=0)
    if name.endswith("r_squared") and (finite[finite < 1] > 0.9999).any():  # nearly exact must not pass for exact
        return _fixed(values, f".{min(15, 1 - _exponent(1 - finite[finite < 1].max()))}f")
    if largest < 1e12:
        if name in _DECIMALS and (finite != finite.round()).any() and largest >= 10.0 ** (1 - _DECIMALS[name]):
            return _fixed(values, f".{_DECIMALS[name]}f")
        for decimals in range(3):  # counts, and values that were typed in
            if (finite == finite.round(decimals)).all():
                return _fixed(values, f".{decimals}f")
    spread = float(finite.max()) - float(finite.min()) if finite.size else 0.0
    return _figures(values[np.newaxis], np.full(len(values), spread), named)[0]


def _estimates_with_limits(floats: Mapping[str, NDArray[np.float64]], named: bool) -> dict[str, list[str]]:
    if "lower" not in floats or "upper" not in floats:
        return {}
    # A column with limits of its own, such as the median beside the mean of a logarithm, may be in another unit.
    names = [name for name in _WITH_LIMITS if name in floats and (name == "mean" or f"{name}_lower" not in floats)]
    with np.errstate(invalid="ignore", over="ignore"):
        widths = np.abs(floats["upper"] - floats["lower"])
    return dict(zip(names, _figures(np.array([floats[name] for name in names]), widths, named), strict=True))


def _figures(columns: NDArray[np.float64], spreads: NDArray[np.float64], named: bool) -> list[list[str]]:
    """Columns whose rows each get four digits, or up to eight if the row's spread needs them to show three.

    All rows share one number of decimals where that costs none of them much; otherwise each has its own.
    """
    sizes = np.where(np.isfinite(columns), np.abs(columns), 0).max(axis=0, initial=0)
    used = sizes > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        exponents = np.floor(np.log10(np.where(used, sizes, 1)))
        finer = np.where(spreads > sizes * 1e-12, 2 - np.floor(np.log10(spreads)), -np.inf)
    wanted = np.clip(finer, 3 - exponents, 7 - exponents).astype(int)
    if not used.any():
        return [_fixed(column, ".0f") for column in columns]
    top = int(exponents[used].max())
    usual, most = np.quantile(wanted[used], [1, 1] if named else [0.5, 0.9], method="higher")
    decimals = max(0, min(int(usual), 7 - max(top, 0)))
    if top < 12 and decimals >= most - (1 if named else 2):
        return [_fixed(column, f".{decimals}f") for column in columns]
    if not named and len(columns) == 1 and exponents[used].min() < -4:
        return [_fixed(columns[0], f".{(wanted + exponents)[used].max():.0f}e")]
    places = wanted.tolist()
    return [_aligned([_figure(*pair) for pair in zip(column.tolist(), places, strict=True)]) for column in columns]


def _figure(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return _not_finite(value)
    if value == 0:
        return "0"
    if decimals > 7 or abs(value) >= 1e9:
        return f"{value:.{max(1, _exponent(value) + decimals)}e}"
    return f"{value:z{',' if abs(value) >= 1e4 else ''}.{max(decimals, 0)}f}"


def _fixed(values: NDArray[Any], form: str) -> list[str]:
    """Thousands are marked only from 10,000 up, so that years stay years."""
    large = (np.abs(values[np.isfinite(values)]) >= 1e4).any()
    spec = f"{'' if form == 'd' else 'z'}{',' if large else ''}{form}"
    return [format(value, spec) if math.isfinite(value) else _not_finite(value) for value in values.tolist()]


def _aligned(texts: list[str]) -> list[str]:
    tails = [len(text) - text.index(".") if "." in text else 0 for text in texts]
    longest = max(tails)
    padded = [text + " " * (longest - tail) for text, tail in zip(texts, tails, strict=True)]
    return padded if max(map(len, padded)) <= _WIDEST_ALIGNED else texts


def _not_finite(value: float) -> str:
    return MISSING if math.isnan(value) else "∞" if value > 0 else "-∞"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0
