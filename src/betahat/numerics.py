"""The library counts on NumPy's usual handling of underflow and 0/0, whatever its caller has set."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def entry_point(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a public function, so that it works under `np.errstate(all="raise")`."""

    @functools.wraps(function)
    def shielded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if "raise" not in np.geterr().values():
            return function(*arguments, **keywords)
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return shielded


class EntryPoints:
    """A base for results, which makes each public method and property of a subclass an `entry_point`."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("__repr__", "__str__", "_repr_html_"):
                continue
            if isinstance(member, FunctionType):
                setattr(cls, name, entry_point(member))
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(entry_point(member.fget)))
            elif isinstance(member, functools.cached_property):
                member.func = entry_point(member.func)
