"""A user's overrides of how files are read."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from betahat.arguments import whole_number
from betahat.errors import BetahatError, choose
from betahat.spelling import either, option

FORMATS = ("text", "excel", "parquet", "arrow", "json", "stata", "spss", "sas", "xport")
DATE_ORDERS = ("day-first", "month-first", "year-first", "excel", "excel-1904")
RAGGED = ("fill", "drop")
NO_SEPARATOR = "\x1f"
ALIGNED = "  "
SEPARATORS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "pipe": "|",
    "aligned": ALIGNED,
    "space": " ",
    "none": NO_SEPARATOR,
}


@dataclass(frozen=True)
class Options:
    """Each is documented at `betahat.read`. None leaves the choice to the file."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    footer: int | None = None
    missing: tuple[str, ...] = ()
    valid: tuple[float, ...] = ()
    dates: str | None = None
    text: tuple[str, ...] = ()
    ragged: str | None = None
    quotes: bool = True
    labels: bool = True
    encoding: str | None = None
    format: str | None = None

    @classmethod
    def checked(cls, **given: Any) -> Options:
        """Options from what a user typed."""
        return cls(**{name: _CHECKS[name](value, name) for name, value in given.items() if value is not None})


@dataclass(frozen=True, repr=False)
class Files:
    """Files and how to read them. They are opened once the formula is known, since it tells what to look for."""

    paths: tuple[Any, ...]
    options: Options = Options()

    def __repr__(self) -> str:
        paths = [str(path) for path in self.paths]
        given = {field.name: getattr(self.options, field.name) for field in fields(Options)}
        changed = "".join(f", {name}={value!r}" for name, value in given.items() if value != getattr(Options, name))
        return f"read({paths[0] if len(paths) == 1 else paths!r}{changed})"


def override(name: str, value: object) -> str:
    """An override as a message offers it, for the library or for the command line."""
    spelt = option(name, value[0] if isinstance(value, list | tuple) and len(value) == 1 else value)
    return either(f"bh.read(..., {spelt})", spelt)


def _sheet(value: Any, name: str) -> str | int:
    if isinstance(value, str) or (type(value) is int and value >= 1):
        return value
    raise BetahatError(f"{name} must be a sheet's name, or its number counting from 1, not {value!r}.")


def _separator(value: Any, name: str) -> str:
    sign = (SEPARATORS | {"\\t": "\t", "whitespace": " "}).get(str(value).lower(), value)
    if isinstance(sign, str) and (sign == ALIGNED or (len(sign) == 1 and sign.isascii() and sign not in '"\r\n')):
        return sign
    raise BetahatError(f"{name} must be one ASCII character or one of {', '.join(SEPARATORS)}, not {value!r}.")


def _words(value: Any, name: str) -> tuple[str, ...]:
    words = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]
    if not all(isinstance(word, str | int | float) and not isinstance(word, bool) for word in words):
        raise BetahatError(f"{name} must be a text or a list of them, not {value!r}.")
    return tuple(str(word).strip() for word in words)


def _numbers(value: Any, name: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, _words(value, name)))
    except (ValueError, BetahatError):
        raise BetahatError(f"{name} must be a number or a list of them, not {value!r}.") from None


def _dates(value: Any, name: str) -> str:
    if isinstance(value, str) and "%" in value:
        return value
    return choose(value, DATE_ORDERS, f"{name}, unless it is a format such as '%Y%m%d',")


def _switch(value: Any, name: str) -> bool:
    if isinstance(value, bool):
        return value
    raise BetahatError(f"{name} must be True or False, not {value!r}.")


def _encoding(value: Any, name: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        raise BetahatError(f"{name} must name a text encoding, such as 'cp1251' or 'utf-8', not {value!r}.") from None
    return codecs.lookup(value).name


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "sheet": _sheet,
    "separator": _separator,
    "decimal": lambda value, name: choose({"point": ".", "comma": ","}.get(str(value).lower(), value), ".,", name),
    "header": partial(whole_number, least=0),
    "footer": partial(whole_number, least=0),
    "missing": _words,
    "valid": _numbers,
    "dates": _dates,
    "text": _words,
    "ragged": lambda value, name: choose(value, RAGGED, name),
    "quotes": _switch,
    "labels": _switch,
    "encoding": _encoding,
    "format": lambda value, name: choose(value, FORMATS, name),
}
