"""The `betahat` command. Each module here that defines `command` is one subcommand, imported when it is called."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any

import click

from betahat.errors import BetahatError, suggestion
from betahat.table import printable
from betahat.version import __version__

_NOT_COMMANDS = ("common", "data_options")


class _InputError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if module.name not in _NOT_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        if cmd_name not in known:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}. {suggestion(cmd_name, known, 'commands')}")
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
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
