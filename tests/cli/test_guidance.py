"""What a command tells a user to do next can be typed on the command line."""

import re

import click
import pytest
from click.testing import CliRunner

from betahat.cli import main

HOUSES = ["price ~ age * type", "example:houses"]


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        (["diagnose", "log(price) ~ log(area)", "example:houses"], 0, "use --cov HC3"),
        (["effects", *HOUSES, "--slopes", "age"], 0, "with --by or --at"),
        (["effects", *HOUSES, "--slopes", "type"], 2, "Use --means or --difference"),
        (["posterior", *HOUSES, "--cov", "HC3"], 2, "Use 'betahat test' for hypotheses, or refit with --cov classical"),
        (["select", *HOUSES, "--method", "forward"], 0, "--method best"),
        (["compare", "price ~ area", *HOUSES], 2, "with --no-test"),
        (["fit", *reversed(HOUSES)], 2, "FORMULA comes before the DATA"),
        (["select", "price", "~", "age", "example:houses"], 2, "in quotes"),
        (["columns"], 2, "Give the DATA"),
    ],
)
def test_advice_names_options(words, status, advice):
    result = CliRunner().invoke(main, words)
    assert result.exit_code == status and advice in " ".join(result.output.split())


def test_the_help_lists_each_command_under_a_question_with_its_summary_whole():
    listed = CliRunner().invoke(main, ["--help"], terminal_width=78).output.partition("?\n")[2]
    assert re.findall(r"^  (\S+)", listed, re.MULTILINE) == main.list_commands(click.Context(main))
    assert "..." not in listed


def test_a_repeated_option_is_never_dropped():
    result = CliRunner().invoke(main, ["fit", "price ~ age", "example:houses", "--weights", "area", "--weights=age"])
    assert result.exit_code == 2 and "--weights is given 2 times" in result.output
