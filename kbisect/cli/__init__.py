"""The commands: each parses, calls and prints. They import the rest late, to keep --help quick."""

import io
import os
import shlex
import sys

import click

from kbisect.cli import cache_command, report_command, run_commands, watch_command
from kbisect.followups import WITH_COMMANDS
from kbisect.model.errors import BadInput, Interrupted, KbisectError, machine_errors
from kbisect.model.privacy import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order in which a user meets them

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_probe = os.path.exists(args[0]) or args[0].endswith((".py", ".ipynb", ".keras"))
        if args[0] not in self.commands and is_probe and not ctx.resilient_parsing:
            typed = shlex.join(["kbisect", "run", *args])
            raise BadInput(f"{args[0]} is not a command. To search with it, run:\n  {typed}")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kbisect")
def commands() -> None:
    """Finds the Keras commit that broke your script.

    \b
      kbisect run --good 3.6.0 --bad 3.7.0 train.py    find the commit
      kbisect check train.py 3.6 3.7 latest            try some versions
      kbisect demo                                     watch a whole search

    Your script is called the probe. It can also be a notebook, tests or a saved model, and it
    needs no changes.
    """
    cache_command.finish_restores()


for command in (
    run_commands.run,
    run_commands.check,
    *map(run_commands.command_for, WITH_COMMANDS),
    report_command.report,
    watch_command.watch,
    run_commands.kaggle,
    run_commands.demo,
    cache_command.cache,
):
    commands.add_command(command)


def main() -> None:
    _steady_streams()
    try:
        try:
            with machine_errors(passing=(click.ClickException, click.Abort)):
                status = commands.main(prog_name="kbisect", standalone_mode=False)
        except (click.Abort, KeyboardInterrupt):
            raise Interrupted from None
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except KbisectError as error:
        click.echo(printable(str(error)), err=True)
        status = error.exit_status
    sys.exit(status)


def _steady_streams() -> None:
    # With one of the three closed, the next file opened would take its number and its output.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
