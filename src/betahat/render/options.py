"""Advice is written for Python. This respells it for the command line."""

from __future__ import annotations

import re

_CALLS = {
    "means() or difference()": "--means or --difference",
    "its slopes()": "its --slopes",
    "posterior().probability()": "'betahat posterior --probability'",
    "posterior().derive()": "'betahat posterior --derive'",
    "select(method='forward')": "'betahat select --method forward'",
    "side_by_side()": "--no-test",
    "a small max_size": "a small --max-size",
    "call fit()": "use 'betahat fit'",
    " test()": " 'betahat test'",
}
_WITH_VALUE = re.compile(r"""(?<= )(cov|method|criterion|dates|time)=(['"])([\w%()-]+)\2""")
_BARE = re.compile(r"(?<= )(by|at|cluster)=(?=[ .,;]|$)")


def as_options(text: str) -> str:
    """Only the library's own phrases are changed, so that names and levels stay as they are.

    >>> as_options('Use cov="HC3" or cov="HAC(8)", or name a column in cluster=.')
    'Use --cov HC3 or --cov "HAC(8)", or name a column in --cluster.'
    """
    for call, option in _CALLS.items():
        text = text.replace(call, option)
    text = _WITH_VALUE.sub(lambda m: f'--{m[1]} "{m[3]}"' if "(" in m[3] else f"--{m[1]} {m[3]}", text)
    return _BARE.sub(r"--\1", text)
