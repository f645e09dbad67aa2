"""The commands that run probes, or prepare to."""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from kbisect.cli import options
from kbisect.cli.options import WithProbeArguments
from kbisect.followups import WITH_COMMANDS, FollowUp

if TYPE_CHECKING:
    from kbisect.api import Result
    from kbisect.model.options import Options

PAUSED = 4
_ENVIRONMENTS = ("good_env", "bad_env")
_FOLLOW_UPS = tuple(follow_up.name for follow_up in WITH_COMMANDS)
_SEARCH_ONLY = ("good", "bad", "flaky", "ask", "resume_from", "cold", *_FOLLOW_UPS)
_FOR_FOLLOW_UPS = ("repo", "python", "budget", "jobs", "ray", "json", "verbose")
_THIS_MACHINE_ONLY = ("python", "ask", "ray", "out", "resume_from", "fresh", "json")


def show(result: "Result", as_json: bool) -> None:
    from kbisect.report import streams, terminal
    from kbisect.store import results

    if as_json:
        streams.write(sys.stdout, results.as_json(result))
    else:
        terminal.show(result._last_screen(result._screen))


def _search(chosen: "Options", as_json: bool) -> int:
    from kbisect.api import perform

    result = perform(chosen)
    show(result, as_json)
    if {"answer", "commit"}.intersection(result._paused):
        return PAUSED
    return 0 if result.outcome == "found" else 1


@click.command(cls=WithProbeArguments, params=options.without())
@click.argument("probe", required=False, type=click.Path(readable=False))
@click.pass_context
def run(context: click.Context, /, json: bool, **_: Any) -> int:
    """Find the commit that broke your script, or the one that fixed it.

    \b
      kbisect run --good 3.6.0 --bad 3.7.0 train.py
      kbisect run --good 3.6.0 tests/
      kbisect run --devices cpu:2 train.py -- --epochs 3

    PROBE is whatever shows the bug: a script, a notebook, tests or a saved model. It needs no
    changes. A VERSION is a release, tag, branch, commit or date, or `latest`. If a search stops,
    the same command resumes it.
    """
    return _search(options.parsed(context), json)


@click.command(cls=WithProbeArguments, params=options.without(*_SEARCH_ONLY, *_ENVIRONMENTS))
@click.argument("words", nargs=-1, metavar="PROBE VERSION...")
@click.pass_context
def check(context: click.Context, /, words: tuple[str, ...], json: bool, **_: Any) -> int:
    """Run your script at some versions, and print a table.

    \b
      kbisect check train.py 3.6 3.7 latest
    """
    from dataclasses import asdict, replace
    from json import dumps

    from kbisect.api import drive
    from kbisect.drivers.check import check as check_versions
    from kbisect.model.report import Prose, Table
    from kbisect.model.units import duration
    from kbisect.report import streams, terminal

    chosen = options.parsed(context)
    versions = words
    if words and not chosen.command:
        chosen = replace(chosen, probe=words[0])
        versions = words[1:]
    if not versions:
        raise click.UsageError("Name a script and versions, as in: kbisect check train.py 3.6 3.7")
    rows, about_files = drive(
        lambda chosen, command: check_versions(chosen, versions, command), chosen, versions
    )
    status = PAUSED if len(rows) < len(versions) else 0
    if json:
        streams.write(sys.stdout, dumps({"versions": list(map(asdict, rows))}, indent=2) + "\n")
        return status
    cells = [[row.version, row.verdict or "", duration(row.seconds), row.happened] for row in rows]
    table = Table([["Version", "Verdict", "Time", "What happened"], *cells])
    terminal.show([table, *map(Prose, about_files)])
    if status:
        terminal.show([Prose("The time budget ended here. Run the same command to go on.")])
    return status


def command_for(follow_up: FollowUp) -> click.Command:
    where = "DIR is the result folder of a search. Default: the latest one under kbisect-out/."

    @click.command(
        follow_up.name, help=f"{follow_up.help}\n\n{where}", params=options.only(*_FOR_FOLLOW_UPS)
    )
    @click.argument("folder", required=False, metavar="[DIR]")
    def command(folder: str | None, json: bool, **given: Any) -> int:
        from kbisect.api import follow
        from kbisect.store.folder import find

        given = {name: value for name, value in given.items() if value not in (None, False)}
        for name in ("repo", "python"):  # the search may have been started from another folder
            if name in given and os.path.exists(given[name]):
                given[name] = os.path.abspath(given[name])
        result = follow(follow_up, find(folder), given)
        show(result, json)
        if follow_up.name in result._paused:
            return PAUSED
        return 1 if follow_up.key and getattr(result, follow_up.key) is None else 0

    return command


@click.command(cls=WithProbeArguments, params=options.without(*_THIS_MACHINE_ONLY, *_ENVIRONMENTS))
@click.argument("probe", required=False, type=click.Path(readable=False))
@click.option("--out", "target", default="kbisect-kaggle", metavar="DIR", help="Where to write.")
@click.option("--user", metavar="NAME", help="Your Kaggle user name. Default: from your settings.")
@click.option("--offline", is_flag=True, help="Add a data set, for a notebook without internet.")
@click.pass_context
def kaggle(
    context: click.Context, /, target: str, user: str | None, offline: bool, **_: Any
) -> None:
    """Write a notebook that runs a search on Kaggle."""
    from kbisect.kaggle import write_folder
    from kbisect.report import progress, streams

    with progress.open_display() as display:
        what_next = write_folder(options.parsed(context), target, user, offline, display.emit)
    streams.write(sys.stdout, what_next + "\n")


@click.command(params=options.only("python", "out", "fresh", "explain", "json", "verbose"))
@click.pass_context
def demo(context: click.Context, /, json: bool, **_: Any) -> int:
    """Run a whole search on a practice history, with no GitHub."""
    from kbisect.demo import prepare
    from kbisect.report import progress

    with progress.open_display() as display:
        chosen = prepare(options.parsed(context), display.emit)
    return _search(chosen, json)
