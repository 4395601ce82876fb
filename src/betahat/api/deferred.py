"""Methods that are imported on first use, so that a program which only fits does not pay for all that it could ask."""

from __future__ import annotations

import importlib
from typing import Any

from betahat.numerics import entry_point


class Deferred:
    """Stands in for a module of `api` in a class's body, so that `anova = questions.anova` imports nothing yet."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, function: str) -> _Method:
        return _Method(f"betahat.api.{self._module}", function)


class _Method:
    """Puts the real method in its own place when it is first looked up."""

    def __init__(self, module: str, function: str) -> None:
        self._module, self._function = module, function

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        method = entry_point(getattr(importlib.import_module(self._module), self._function))
        setattr(self._owner, self._name, method)
        return method.__get__(instance, owner)
