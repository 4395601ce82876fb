"""Simulated values of a quantity: a NumPy array that also knows its intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.arguments import finite_number
from betahat.arrays import Floats
from betahat.errors import LimitError, counted
from betahat.inference.distributions import checked_level, percent
from betahat.note import Note, worded
from betahat.numerics import EntryPoints
from betahat.table import Page, Table

MAX_NUMBERS = 1 << 28


def check_size(count: int, width: int, way_out: str) -> None:
    if count * width > MAX_NUMBERS:
        raise LimitError(f"{count:,} times {width:,} values is past the limit of {MAX_NUMBERS:,} (2 GB). {way_out}")


class Draws(np.ndarray[Any, np.dtype[np.float64]], EntryPoints):
    """Draws of one quantity, or of several in columns. Printing gives their summary; NumPy sees an array.

    >>> posterior = bh.fit("log(price) ~ age + log(area)", bh.example("houses")).posterior(draws=20_000, seed=1)
    >>> loss = posterior.derive("1 - exp(age)")
    >>> loss.shape, round(float(np.median(loss)), 4), loss.above(0)
    ((20000,), 0.0061, 1.0)
    """

    names: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: Floats, names: Sequence[str], notes: Sequence[Note] = ()) -> Draws:
        draws = values.view(cls)
        draws.names, draws.notes = names, worded(notes)
        draws.setflags(write=False)
        return draws

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from draws is no longer the named quantity, and so is a plain array or number."""
        return array[()] if return_scalar or not array.ndim else array.view(np.ndarray)

    def __getitem__(self, key: Any) -> Any:
        return self.draws[key]

    @property
    def draws(self) -> Floats:
        """The same values as a plain array."""
        return self.view(np.ndarray)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The interval that leaves equal tails.

        >>> Draws.of(np.arange(101.0), ["x"]).interval(0.5)
        (25.0, 75.0)
        """
        tail = (1 - checked_level(level)) / 2
        lower, upper = np.quantile(self.draws, [tail, 1 - tail], axis=0)
        return _plain(lower), _plain(upper)

    def hpd(self, level: float = 0.95) -> tuple[Any, Any]:
        """The shortest interval that holds this share of the draws: that of highest density, if there is one mode.

        >>> Draws.of(np.arange(100.0) ** 2, ["x"]).hpd(0.5)
        (0.0, 2401.0)
        """
        ordered, span = np.sort(self.draws, axis=0), max(math.ceil(checked_level(level) * len(self) - 1e-9), 1) - 1
        with np.errstate(invalid="ignore"):
            start = np.argmin(ordered[span:] - ordered[: len(self) - span], axis=0, keepdims=True)
        lower, upper = (np.take_along_axis(ordered, start + step, 0)[0] for step in (0, span))
        return _plain(lower), _plain(upper)

    def above(self, value: float = 0.0) -> Any:
        """The share of draws above a value.

        >>> Draws.of(np.arange(10.0), ["x"]).above(6.5)
        0.3
        """
        return self._share(self.draws > finite_number(value, "The value"))

    def below(self, value: float = 0.0) -> Any:
        """The share of draws below a value.

        >>> Draws.of(np.arange(10.0), ["x"]).below(6.5)
        0.7
        """
        return self._share(self.draws < finite_number(value, "The value"))

    def _share(self, which: Any) -> Any:
        return _plain(np.where(np.isnan(self.draws[0]), np.nan, which.mean(axis=0)))

    def summary(self, level: float = 0.95) -> Table:
        """The mean, median and standard deviation, both intervals, and the share of draws above 0.

        >>> Draws.of(np.arange(101.0), ["x"]).summary()["median"]
        array([50.])
        """
        values = self.draws
        with np.errstate(all="ignore"):
            columns = {"mean": values.mean(axis=0), "median": np.median(values, axis=0), "sd": values.std(axis=0)}
        limits = (*self.interval(level), *self.hpd(level))
        columns |= dict(zip(("lower", "upper", "hpd_lower", "hpd_upper"), limits, strict=True))
        columns["above_zero"] = self.above(0)
        names = list(self.names) or [""] * math.prod(self.shape[1:])
        title = f"From {counted(len(self), 'draw')}, with {percent(level)} equal-tailed and highest-density intervals"
        return Table({"quantity": names} | {name: np.ravel(one) for name, one in columns.items()}, title, self.notes)

    def page(self) -> Page:
        """The summary, before it is set as text or HTML."""
        return self.summary().page()

    def __repr__(self) -> str:
        return repr(self.summary()) if self.names else repr(self.draws)

    def __str__(self) -> str:
        return str(self.summary()) if self.names else str(self.draws)

    def _repr_html_(self) -> str | None:
        return self.summary()._repr_html_() if self.names else None


def _plain(value: Any) -> Any:
    return value if np.ndim(value) else float(value)
