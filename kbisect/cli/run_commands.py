"""The commands that run probes, or prepare to."""

import sys
from typing import TYPE_CHECKING, Any

import click

from kbisect.cli import options
from kbisect.cli.options import WithProbeArguments

if TYPE_CHECKING:
    from kbisect.model.options import Options

_ENVIRONMENTS = ("good_env", "bad_env")
_SEARCH_ONLY = ("good", "bad", "flaky", "ask", "resume_from", "explain", "shrink", "cold", "json")
_CONTINUING = ("repo", "python", "budget", "jobs", "ray", "json", "verbose")
_THIS_MACHINE_ONLY = ("python", "ask", "ray", "out", "resume_from", "fresh", "json")


def _search(chosen: "Options", as_json: bool, wants_reproducer: bool = False) -> int:
    from kbisect.api import perform
    from kbisect.model.result import exit_status
    from kbisect.report import streams, terminal
    from kbisect.store import results

    result = perform(chosen)
    if as_json:
        streams.write(sys.stdout, results.as_json(result))
    else:
        terminal.show_result(result, result.folder, result._about_files)
    return exit_status(result) or int(wants_reproducer and not result.reproducer)


@click.command(cls=WithProbeArguments, params=options.without())
@click.argument("probe", required=False, type=click.Path(readable=False))
@click.pass_context
def run(context: click.Context, /, json: bool, **_: Any) -> int:
    """Find the commit that broke (or fixed) a script, a notebook or tests.

    A REF is a version, tag, branch, commit, date or `latest`. The same command again resumes.
    """
    return _search(options.parsed(context), json)


@click.command(cls=WithProbeArguments, params=options.without(*_SEARCH_ONLY, *_ENVIRONMENTS))
@click.argument("words", nargs=-1, metavar="PROBE REF...")
@click.pass_context
def check(context: click.Context, /, words: tuple[str, ...], **_: Any) -> int:
    """Run the probe at each version and print a table."""
    from dataclasses import replace

    from kbisect.drivers import check_table as versions
    from kbisect.drivers.check import check as check_versions
    from kbisect.report import outline, progress, terminal
    from kbisect.report.prompts import with_repository
    from kbisect.session.repositories import Unconfirmed

    chosen = options.parsed(context)
    if words and not chosen.command:
        chosen, words = replace(chosen, probe=words[0]), words[1:]
    if not words:
        raise click.UsageError("Name a probe and versions, as in: kbisect check train.py 3.6 3.7")
    with progress.open_display(chosen.verbose) as display:
        try:
            checked = check_versions(chosen, words, display.emit)
        except Unconfirmed as address:
            chosen = with_repository(chosen, Unconfirmed(address.url, chosen, words), display)
            checked = check_versions(chosen, words, display.emit)
    rows = versions.rows(checked)
    terminal.show([outline.Table([["Version", "Verdict", "Time", "What happened"], *rows])])
    if len(rows) < len(words):
        terminal.show([outline.Prose("The time budget ended here. Run the same command to go on.")])
    return 4 if len(rows) < len(words) else 0


def _continued(folder: str | None, step: str, given: dict[str, Any]) -> "Options":
    import os
    from dataclasses import replace

    from kbisect.drivers.follow_up import continued

    for name in ("repo", "python"):  # the search may have been started from another folder
        if given[name] and os.path.exists(given[name]):
            given[name] = os.path.abspath(given[name])
    changed = {name: value for name, value in given.items() if value not in (None, False)}
    return replace(continued(folder, step), **changed)


@click.command(params=options.only(*_CONTINUING))
@click.argument("folder", required=False, metavar="[DIR]")
def explain(folder: str | None, json: bool, **given: Any) -> int:
    """Narrow a found culprit to hunks, releases and conditions.

    DIR is a result folder. Default: the latest one under kbisect-out/.
    """
    return _search(_continued(folder, "explain", given), json)


@click.command(params=options.only(*_CONTINUING))
@click.argument("folder", required=False, metavar="[DIR]")
def shrink(folder: str | None, json: bool, **given: Any) -> int:
    """Write reproducer.py: a short script with the same bug and none of your data.

    DIR is a result folder. Default: the latest one under kbisect-out/.
    """
    return _search(_continued(folder, "shrink", given), json, wants_reproducer=True)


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
