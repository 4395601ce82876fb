"""Options and calls as the user would type them: in Python or, while a command runs, in the shell."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

_shell = False  # not a context variable, since the threads that read rows raise errors too


@contextmanager
def for_shell(shell: bool = True) -> Iterator[None]:
    global _shell
    before, _shell = _shell, shell
    try:
        yield
    finally:
        _shell = before


def in_shell() -> bool:
    return _shell


def either(python: str, shell: str) -> str:
    """For what has quite another form in each, as test() and 'betahat test' do."""
    return shell if _shell else python


def option(name: str, value: object = ...) -> str:
    """A keyword argument or its twin on the command line, with or without a value.

    >>> option("cov", "HAC(8)"), option("max_size")
    ('cov="HAC(8)"', 'max_size=')
    >>> with for_shell():
    ...     option("cov", "HAC(8)"), option("max_size"), option("exclude", [7, 18])
    ("--cov 'HAC(8)'", '--max-size', '--exclude 7 --exclude 18')
    """
    if not _shell:
        return f"{name}={'' if value is ... else literal(value)}"
    flag = name.replace("_", "-")
    if value is ... or isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(item))}" for item in values)


def literal(value: object) -> str:
    """A value as Python source, with text in double quotes unless it holds some."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) and '"' not in value else repr(value)
