"""A program that follows the manual of release 0.1.0 still works.

names.txt has that release's reference: each function and member with its arguments, and each command with its options.
The models that it saved are in tests/estimation/saved_format_1.
"""

import inspect
import re
from pathlib import Path

import click
import pytest
from test_docs import failures
from test_public_names import members

import betahat as bh
from betahat.cli import main

HERE = Path(__file__).parent
_, *SECTIONS = re.split(r"^## (.*)\n", (HERE / "examples.md").read_text("utf-8"), flags=re.MULTILINE)
PAGES = dict(zip(SECTIONS[::2], SECTIONS[1::2], strict=True))


@pytest.mark.parametrize("page", PAGES)
def test_its_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if reports := failures(PAGES[page], page, capsys):
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.mark.parametrize("line", (HERE / "names.txt").read_text("utf-8").splitlines())
def test_its_names_are_still_there(line):
    name, *arguments = line.split()
    if name == "betahat":
        command = main.get_command(click.Context(main), arguments[0])
        assert set(arguments[1:]) <= {flag for option in command.params for flag in option.opts}
        return
    owner, _, member = name.partition(".")
    found = getattr(bh, owner)
    assert not member or hasattr(found, member) or member in members(found)
    if arguments:
        taken = inspect.signature(getattr(found, member) if member else found).parameters
        by_position = [one.name for one in taken.values() if one.kind is one.POSITIONAL_OR_KEYWORD]
        by_position = by_position[bool(member) :][: len(arguments)]
        assert set(arguments) <= set(taken)
        assert arguments[: len(by_position)] == by_position
