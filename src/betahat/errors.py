"""The exception tree, and the phrases that its messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence


class BetahatError(Exception):
    """Any error that input can cause. Its message names the cause and the way out.

    >>> import betahat as bh
    >>> try:
    ...     bh.fit("price ~ aera", bh.example("houses"))
    ... except bh.BetahatError as error:
    ...     print(error)
    There is no column 'aera'. Did you mean 'area'?
    ...
    """


class FormulaError(BetahatError):
    """A formula, hypothesis or expression cannot be read.

    >>> bh.fit("price ~ age^2", bh.example("houses"))
    Traceback (most recent call last):
    betahat.errors.FormulaError: ... write I(age^2)...
    """

    def __init__(self, message: str, text: str = "", start: int = 0, stop: int = 0) -> None:
        super().__init__(f"{message}\n{_point_at(text, start, stop)}" if text else message)


class DataError(BetahatError):
    """A file or frame cannot be read, or holds a value that the model cannot use.

    >>> bh.fit("price ~ age", "nowhere.csv")
    Traceback (most recent call last):
    betahat.errors.DataError: ...nowhere.csv...
    """


class ModelError(BetahatError):
    """The model cannot be fitted, or cannot answer the question put to it.

    >>> bh.compare("price ~ age", bh.fit("price ~ area", bh.example("houses")))
    Traceback (most recent call last):
    betahat.errors.ModelError: ...nested...
    """


class LimitError(BetahatError):
    """The input is past one of the stated limits.

    >>> bh.fit("y ~ C(x)", {"x": range(20_000), "y": range(20_000)})
    Traceback (most recent call last):
    betahat.errors.LimitError: ...10,000...
    """


def _point_at(text: str, start: int, stop: int) -> str:
    left, right = max(0, start - 40), min(max(stop, start + 1), start + 60)
    lead = "..." if left else ""
    shown = "".join(c if c.isprintable() else " " for c in text[left : right + 30])
    tail = "..." if right + 30 < len(text) else ""
    return f"    {lead}{shown}{tail}\n    {' ' * (len(lead) + start - left)}{'^' * (right - start)}"


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Items as a sentence lists them: "a, b and c", cut short past `most`."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def quoted(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Like `listing`, with each item in quotes."""
    return listing((repr(str(item)) for item in items), most, last)


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Sequence[str], what: str) -> str:
    """The sentence after "there is no such name": the nearest known names, or else all of them."""
    folded = {option.casefold(): option for option in known}
    near = difflib.get_close_matches(name.casefold(), folded, n=3, cutoff=0.7)
    if near:
        return f"Did you mean {quoted((folded[option] for option in near), last='or')}?"
    return f"The {what} are {quoted(known, 20)}." if known else f"There are no {what}."


def choose(value: object, options: Sequence[str], what: str) -> str:
    """The option that `value` names, whatever its letter case."""
    for option in options:
        if str(value).casefold() == option.casefold():
            return option
    raise BetahatError(f"{what} must be {quoted(options, 30, 'or')}, not {value!r}.")


def missing_extra(what: str, extra: str) -> BetahatError:
    return BetahatError(f"{what} needs the extra '{extra}'. In betahat's folder, run: pip install '.[{extra}]'")
