"""The commands: each parses, calls and prints. They import the rest late, to keep --help quick."""

import io
import os
import sys

import click

from kbisect.cli import cache_command, report_command, run_commands
from kbisect.model.errors import Interrupted, KbisectError, machine_errors
from kbisect.model.privacy import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="kbisect")
def commands() -> None:
    """Finds the Keras commit that broke your script.

    \b
      kbisect run --good 3.6.0 --bad 3.7.0 my_script.py
    """
    cache_command.finish_restores()


for command in (
    run_commands.run,
    run_commands.check,
    run_commands.explain,
    run_commands.shrink,
    run_commands.kaggle,
    run_commands.demo,
    report_command.report,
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
