"""What the tests on generated input share. BETAHAT_EXAMPLES asks for a longer run, on fresh examples."""

import inspect
import os
from contextlib import suppress
from datetime import timedelta

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import betahat as bh

_EXAMPLES = int(os.environ.get("BETAHAT_EXAMPLES", "0"))
generated = settings(
    max_examples=_EXAMPLES or 150,
    derandomize=not _EXAMPLES,
    database=None,
    deadline=timedelta(seconds=20),
    suppress_health_check=list(HealthCheck),
)

ROWS = 48
_rng, _row = np.random.default_rng(0), np.arange(ROWS)
DATA = {
    "y": _rng.uniform(1, 9, ROWS),
    "x": np.where(_row == 5, np.nan, _rng.normal(size=ROWS)),
    "z": _rng.uniform(1, 3, ROWS),
    "k": _row % 3,
    "t": _row + 2000,
    "g": list("abcdefgh" * 6),
    "wave": _row // 8,  # with g, a balanced panel
    "on": _row % 2 == 0,
    "day": np.datetime64("2024-01-01") + 7 * _row,
    "one": np.ones(ROWS),
}
_ARGUMENTS = {
    "new": DATA,
    "predictor": "x",
    "factor": "g",
    "event": "y > 5",
    "y": 5.0,
    "rows": [2],
    "weights": {"a": 1, "b": -1},
    "first": {"x": 1},
    "second": {"x": 0},
    "hypotheses": "x",
    "expressions": "exp(x)",
    "low": 0.1,
    "high": 0.2,
    "steps": 3,
    "draws": 50,
    "runs": 9,
    "prior": {"x": (0, 1)},
    "folds": 3,
}


def questions(model):
    """Up to three of a result's public members. Pictures are slow, and have tests of their own."""
    names = [name for name in dir(model) if name[0] != "_" and name not in ("plot", "report", "save", "of", "decoded")]
    return st.lists(st.sampled_from(names), max_size=3)


def ask(model, names):
    """Each answer can be printed, or else is refused with one of our errors."""
    for name in names:
        with suppress(bh.BetahatError):
            answer = getattr(model, name)
            if inspect.ismethod(answer):
                taken = [one for one in inspect.signature(answer).parameters.values() if one.name in _ARGUMENTS]
                many = [_ARGUMENTS[one.name] for one in taken if one.kind is one.VAR_POSITIONAL]
                answer = answer(*many) if many else answer(**{one.name: _ARGUMENTS[one.name] for one in taken})
            str(answer)
