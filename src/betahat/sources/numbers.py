"""Numbers as people write them: decimal commas, thousands separators, currencies, percentages, and missing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from betahat.sources.base import UNSEEN

_MISSING_WORDS = ("na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "<na>", "(na)", "missing", "\\n")
NOT_AVAILABLE = ("#N/A", "#NA", "#NV", "#N/D", "#N/B", "#Н/Д")
_SHEET_ERRORS = (
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "#wert!", "#bezug!", "#zahl!", "#valeur!"),
    *("#nombre!", "#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#valor!", "#valore!", "#waarde!", "#deel/0!"),
)
MISSING = frozenset(("", ".", "..", "?", *_MISSING_WORDS, *map(str.lower, NOT_AVAILABLE), *_SHEET_ERRORS))
"""What is missing among numbers and dates, in lower case. Not "None", which can as well mean zero."""
_MARK = re.compile(r"(?![^-−–—]*[-−–—][^-−–—]*$)[^\w+∞]+|_+|: [a-z]{1,3}")
"""No letter or digit. But a lone dash can mean zero, and plus signs are a grade."""

_CURRENCY = r"(?:US|NZ|HK|[ACR])?\$|[€£¥￥₹₩₽₺₪฿₫¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč"
_GAPS = "[ '’\u00a0\u202f\u2009]"
_EXPONENT = "[eE][-+]?[0-9]+"
_PLAIN_SIGNS = dict(zip("−–－．，％０１２３４５６７８９", "---.,%0123456789", strict=True)) | dict.fromkeys(UNSEEN, "")

WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
PLAIN = re.compile(rf"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:{_EXPONENT})?|(?i:inf|infinity))")
POINTED = re.compile(r"[-+]?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]*\.[0-9]*")
"""A plain number whose point cannot be a thousands separator."""
LOOSE = re.compile(
    rf"[-+−–(]?(?:{_CURRENCY})?\s?[-+−(]?[.,]?\d[\d.,．，'’\s]*(?:{_EXPONENT})?(?:%|{_CURRENCY})?[-)]?\s?(?:%|{_CURRENCY})?"
)
"""Whatever might be a number."""
_FLAG = r" ?[*#†‡]+| ?[(\[]\w\w?[)\]]| (?![cd]r$)(?:[bcdefprsuz]{1,3}|[EFPR])"
FLAGGED = re.compile(rf"[-+−]?[\d.,]*\d%?(?:{_FLAG})|-?\d+[.,]\d+[eprEPR]")
"""A number with a short flag, such as an office's "p" for provisional."""
_REMARKED = re.compile(r"([-+−$€£]?[\d.,]*\d%?)(.*)")
_REMARK = re.compile(rf"{_FLAG}| +(?:est|rev|prov)\.?| *[(\[][^\W\d]\D{{0,24}}[)\]]| +[^\W\d]{{5,15}}(?<!s)\.?")
_SCALE = re.compile(
    r"(?i).*(illi|thousand|hundred|dozen|cent|crore|grand|half|third|quarter|year|month|week|hour|minute|second|met[er]"
    r"|lit[er]|pound|ounce|tonne|gallon|degree|dollar|[(\[]([km]|(lb|oz|hr|day|ft|cm|bn)s?[)\]]))"
)
MEASURED = re.compile(r"[-+]?[0-9][0-9.,]*(?: ([^\W\d]{1,12}|[^\d\s]{1,3}/[^\d\s]{1,4})| ?(°[CF]?|[a-zµ]{2,3}|[gms]))")
"""A number with its unit."""
_SERIAL = re.compile(r"[2-5][0-9]{4}(?:[.,][0-9]+(?:e0)?)?")


def _grammar(decimal: str) -> str:
    """Thousands come in threes, or in twos before the last as in India. A point before an exponent is decimal."""
    other = "," if decimal == "." else "."
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{2,3}})*[{other}][0-9]{{3}}|(?:{_GAPS}[0-9]{{3}})+)"
    ungrouped = rf"(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:{_EXPONENT})?"
    return rf"^[-+]?(?:{ungrouped}|{grouped}(?:[{decimal}][0-9]*)?|[0-9]*\.[0-9]*{_EXPONENT}|(?i:inf|infinity))$"


_GRAMMARS = {decimal: _grammar(decimal) for decimal in ".,"}


@dataclass(frozen=True)
class DecimalEvidence:
    """The first values that show a decimal point, that show a decimal comma, and that could be read both ways."""

    point: str | None = None
    comma: str | None = None
    either: str | None = None

    @property
    def decimal(self) -> str | None:
        return "." if self.point else "," if self.comma else None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or bool(_MARK.fullmatch(cell))


def unflagged(cell: str) -> str:
    """A number without the flag or remark after it. What may be a unit or a multiple, as in "2 million", stays."""
    found = _REMARKED.fullmatch(cell)
    if found and (FLAGGED.fullmatch(cell) or _REMARK.fullmatch(found[2])) and not _SCALE.match(found[2]):
        return found[1]
    return cell


def without_signs(cells: pl.Series, unit: str = "") -> tuple[pl.Series, pl.Series | None]:
    """The cells with a plain minus and no currency, percent sign or `unit`; and the sign that each had, if any did."""
    if not cells.str.contains(r"[^-+0-9.,eE]|-$").any():
        return cells, None
    cells = cells.str.replace_many(_PLAIN_SIGNS)
    signs = "|".join([_CURRENCY, "%", *([pl.escape_regex(unit)] if unit else [])])
    found = cells.str.extract(signs, 0)
    if has_signs := found.null_count() < len(found):
        cells = cells.str.replace(rf"^([-+(]?)\s*(?:{_CURRENCY})\s*|\s*(?:{signs})([-)]?)$", "${1}${2}")
    if cells.str.contains(r"[-)]$").any():
        cells = cells.str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    return cells, found if has_signs else None


def is_number(bare: pl.Series) -> pl.Series:
    return bare.str.contains(_GRAMMARS["."]) | bare.str.contains(_GRAMMARS[","])


def evidence(bare: pl.Series) -> DecimalEvidence:
    marked = bare.filter(bare.str.contains("[.,][^eE]*$|,"))
    point, comma = (marked.str.contains(grammar) for grammar in _GRAMMARS.values())
    found = (marked.filter(mask) for mask in (point & ~comma, comma & ~point, point & comma))
    return DecimalEvidence(*(values[0] if len(values) else None for values in found))


def parse(bare: pl.Series, decimal: str) -> pl.Series:
    """Floats, and null for whatever is not a number with this decimal mark."""
    if decimal == ".":
        plain = bare.cast(pl.Float64, strict=False)
        if plain.null_count() == bare.null_count():
            return plain
    elif not bare.str.contains("[^-0-9,]").any():
        return bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    cell = pl.first()
    thousands = f"{_GAPS}|," if decimal == "." else rf"{_GAPS}|\."
    digits = pl.when(cell.str.contains("[eE]")).then(cell).otherwise(cell.str.replace_all(thousands, ""))
    value = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return bare.to_frame().select(pl.when(cell.str.contains(_GRAMMARS[decimal])).then(value)).to_series()


def are_serials(values: Sequence[str]) -> bool:
    """Whether they are what a spreadsheet would keep for days from 1954 to 2064."""
    return all(map(_SERIAL.fullmatch, values))
