"""Double-double arrays: each number is the unevaluated sum of two float64, good to about 32 digits."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from betahat.arrays import Floats


def two_sum(a: Any, b: Any) -> tuple[Floats, Floats]:
    """a + b and its rounding error, exactly (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Any) -> tuple[Floats, Floats]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def two_product(a: Any, b: Any) -> tuple[Floats, Floats]:
    """a * b and its rounding error, exactly (Dekker)."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


class Doubled:
    """An array with NumPy's indexing and arithmetic, so that one piece of code serves both precisions."""

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # makes `array * doubled` come here

    def __init__(self, high: Floats, low: Floats | None = None) -> None:
        self.high = high
        self.low = np.zeros(np.shape(high)) if low is None else low

    @classmethod
    def _normalised(cls, high: Floats, low: Floats) -> Self:
        total = high + low
        return cls(total, low - (total - high))

    @property
    def T(self) -> Doubled:
        return Doubled(self.high.T, self.low.T)

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, index: Any) -> Doubled:
        return Doubled(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.high[index], self.low[index] = (value.high, value.low) if isinstance(value, Doubled) else (value, 0.0)

    def copy(self) -> Doubled:
        return Doubled(self.high.copy(), self.low.copy())

    def reshape(self, *shape: int) -> Doubled:
        return Doubled(self.high.reshape(shape), self.low.reshape(shape))

    def shift(self, amounts: Floats) -> None:
        """Subtract in place from numbers that have no low part yet: `two_sum`, with one temporary array."""
        high, low, total = self.high, self.low, self.high - amounts
        np.subtract(total, high, out=low)
        total -= low
        np.subtract(high, total, out=total)
        low += amounts
        np.subtract(total, low, out=low)
        high -= amounts

    def __neg__(self) -> Doubled:
        return Doubled(-self.high, -self.low)

    def __add__(self, other: Any) -> Doubled:
        total, error = two_sum(self.high, rounded(other))
        error += self.low + other.low if isinstance(other, Doubled) else self.low
        return self._normalised(total, error)

    def __sub__(self, other: Any) -> Doubled:
        return self.__add__(-other)

    def __mul__(self, other: Any) -> Doubled:
        product, error = two_product(self.high, rounded(other))
        error += self.low * rounded(other)
        if isinstance(other, Doubled):
            error += self.high * other.low
        return self._normalised(product, error)

    def __truediv__(self, other: Any) -> Doubled:
        quotient = self.high / rounded(other)
        remainder = self - Doubled(quotient) * other
        return self._normalised(quotient, remainder.high / rounded(other))

    def __rtruediv__(self, other: Any) -> Doubled:
        return Doubled(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def sqrt(self) -> Doubled:
        root = np.sqrt(self.high)
        return self._normalised(root, (self - Doubled(*two_product(root, root))).high / (2 * root))


def rounded(value: Any) -> Any:
    """The nearest float64 array."""
    return value.high if isinstance(value, Doubled) else value


def zeros_like(value: Any, *shape: int) -> Any:
    """Zeros in the precision of `value`."""
    return Doubled(np.zeros(shape)) if isinstance(value, Doubled) else np.zeros(shape)


def hstack(*parts: Any) -> Any:
    """Matrices joined along their rows, in double-double if any of them is."""
    high = np.hstack([rounded(part) for part in parts])
    if not any(isinstance(part, Doubled) for part in parts):
        return high
    return Doubled(high, np.hstack([part.low if isinstance(part, Doubled) else 0 * part for part in parts]))
