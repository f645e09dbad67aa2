"""`kbisect watch`."""

import sys
from pathlib import Path
from typing import Any

import click

from kbisect.cli import options
from kbisect.cli.run_commands import PAUSED, show

ISSUE_IN = click.Option(
    ["--issue-in"],
    metavar="OWNER/REPO",
    help="Keep one issue there for each commit that `watch` blames, through your `gh`.",
)


@click.command(
    cls=options.WithProbeArguments,
    params=[*options.without("good_env", "bad_env", "ask"), ISSUE_IN],
)
@click.argument("probe", required=False, type=click.Path(readable=False))
@click.pass_context
def watch(context: click.Context, /, json: bool, issue_in: str | None, **_: Any) -> int:
    """Try the newest commit, and name the one that broke your script.

    \b
      kbisect watch tests/
      kbisect watch --issue-in me/my-library tests/

    It takes one look and ends, so run it every night. The first look starts from --good, or from
    the installed release. --bad names the branch.
    """
    from kbisect.api import result_of
    from kbisect.drivers import watch as driver
    from kbisect.drivers.watch.posting import check_destination
    from kbisect.history.issues import Tracker
    from kbisect.projects import project_named

    chosen = options.parsed(context)
    if issue_in:  # a mistake should show before the runs, and not after them
        check_destination(issue_in, project_named(chosen.project).github)
        Tracker.named(issue_in)
    result = result_of(driver.watch, chosen)
    show(result, json)
    if result.outcome == "paused":
        return PAUSED
    if issue_in:
        post(result.folder, issue_in)
    return 1 if result.watch and result.watch.status in ("broke", "still-broken") else 0


def post(folder: Path, destination: str) -> None:
    from kbisect.drivers.watch.posting import keep_issues
    from kbisect.report import streams

    for line in keep_issues(folder, destination):
        streams.write(sys.stderr, f"{line}\n")
