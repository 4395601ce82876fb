"""TRANSITIONAL"""

import importlib

from betahat.effects.coefficients import meaning_table

__all__ = ["interval_words", "meaning_table"]


def interval_words(found: tuple[float, float, float], level: float) -> str:
    return str(importlib.import_module("betahat.render.words.effects").interval_words(found, level))
