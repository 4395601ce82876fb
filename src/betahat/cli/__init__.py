"""The `betahat` command. Each subcommand is `command` in the module of its name, imported when it is called."""

from __future__ import annotations

import importlib
from collections import Counter
from dataclasses import fields
from typing import Any

import click

from betahat.atomic import sparing_inputs
from betahat.errors import BetahatError, suggestion
from betahat.sources.options import Options
from betahat.spelling import for_shell
from betahat.table import printable
from betahat.version import __version__

_QUESTIONS = {
    "What does the data say?": ("report", "fit", "columns"),
    "Which terms matter?": ("anova", "test", "compare", "importance"),
    "How large is an effect?": ("effects", "derive", "posterior", "side-by-side"),
    "What about new cases?": ("predict", "probability", "calibrate", "population"),
    "How well will it predict?": ("cross-validate", "score"),
    "Which model should I use?": ("select", "average", "shrink", "extensions"),
    "Is anything wrong with it?": ("diagnose", "rows", "collinearity", "plot", "design"),
    "What does a series do next?": ("ar", "acf"),
}
_FILES = {"data", "model", "output", "report", "save", "new", "future"}
_READING = {field.name for field in fields(Options)}


class _InputError(click.ClickException):
    exit_code = 2


def _command(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _QUESTIONS.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for question, names in _QUESTIONS.items():
            summaries = [_command(name).get_short_help_str(formatter.width - width - 4) for name in names]
            formatter.write(f"\n{question}\n")
            with formatter.indentation():
                formatter.write_dl([(name.ljust(width), text) for name, text in zip(names, summaries, strict=True)])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        if cmd_name not in known:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}. {suggestion(cmd_name, known, 'commands')}")
        command = _command(cmd_name)
        # Help lists a command's own options before the many that every command has for reading files.
        command.params.sort(key=lambda parameter: parameter.name in _READING)
        for parameter in command.params:
            if parameter.name in _FILES:  # so that the shell completes them
                parameter.type = click.Path(readable=False)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click keeps only the last value of an option that is repeated, and says nothing."""
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _, _, given = command.make_parser(click.Context(command, resilient_parsing=True)).parse_args(list(rest))
            for option, count in Counter(given).items():
                if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                    ctx.fail(
                        f"{max(option.opts, key=len)} is given {count} times, and takes one value. Run it for each."
                    )
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with sparing_inputs(), for_shell():
                return super().invoke(ctx)
        except BetahatError as error:
            raise _InputError("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="betahat", message="%(prog)s %(version)s")
def main() -> None:
    """Multiple linear regression, from a file and a formula.

    \b
    Examples:
      betahat fit "log(price) ~ age + log(area)" example:houses
      betahat report "log(price) ~ age * type + log(area)" example:houses -o houses.html
      betahat columns sales.xlsx

    DATA is a file, several files, a glob, - for standard input, or example:houses, example:penguins or
    example:sunspots. 'betahat COMMAND --help' shows a command's options and examples.
    """
