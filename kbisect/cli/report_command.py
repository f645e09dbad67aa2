"""`kbisect report`."""

import sys
from typing import TYPE_CHECKING

import click

from kbisect.cli import watch_command
from kbisect.model.errors import BadInput

if TYPE_CHECKING:
    from kbisect.model.report import Report


@click.command(params=[watch_command.ISSUE_IN])
@click.argument("typed", required=False, metavar="[DIR]")
@click.option(
    "--format", "form", type=click.Choice(["markdown", "json", "html"]), default="markdown"
)
@click.option("--zip", "zipped", is_flag=True, help="Pack the report, probe, logs and patch.")
@click.option("--post", metavar="ISSUE_URL", help="Comment on this issue, through your `gh`.")
@click.option("--yes", is_flag=True, help="Post without asking.")
@click.option("--new-issue", is_flag=True, help="Print a link to a prefilled new issue.")
def report(
    typed: str | None,
    form: str,
    zipped: bool,
    post: str | None,
    yes: bool,
    new_issue: bool,
    issue_in: str | None,
) -> None:
    """Print, convert or post the report of a search.

    DIR is a result folder. Default: the latest one under kbisect-out/.
    """
    from kbisect.report import archive, github, html, markdown, streams
    from kbisect.store import results
    from kbisect.store.folder import find
    from kbisect.store.journal import Journal

    folder = find(typed)
    if issue_in:
        watch_command.post(folder, issue_in)
        return
    result = results.finished(folder)
    if zipped:
        streams.write(sys.stdout, f"{archive.pack(result, folder)}\n")
        streams.write(sys.stderr, "It holds your script and each run's output. Read it first.\n")
    if new_issue:
        options = Journal(folder).options
        link = github.new_issue_link(result, options.project if options else "this package")
        streams.write(sys.stdout, f"{link}\n")
    if post:
        _post(result._report, post, is_confirmed=yes)
    if zipped or new_issue or post:
        return
    if form == "html" and sys.stdout.isatty():
        results.write(folder / results.PAGE, html.page(result._report))
        streams.write(sys.stdout, f"Wrote {folder / results.PAGE}. Open it in a browser.\n")
        return
    if form == "json":
        streams.write(sys.stdout, results.as_json(result))
    else:
        render = html.page if form == "html" else markdown.render
        streams.write(sys.stdout, render(result._report))
    markdown.add_to_step_summary(result._report)


def _post(report: "Report", url: str, is_confirmed: bool) -> None:
    from kbisect.history.issues import Issue
    from kbisect.report import markdown, streams

    issue = Issue.parse(url)
    text = markdown.render(report)
    streams.write(sys.stdout, text)
    if not is_confirmed and not streams.is_terminal(sys.stdin):
        raise BadInput(
            "Nothing was posted, because nobody is here to confirm it.\n"
            "Read the text above, then add --yes."
        )
    if not (is_confirmed or click.confirm(f"Post this to {url}?", err=True)):
        streams.write(sys.stderr, "Nothing was posted.\n")
        return
    link, updated = issue.post(text, markdown.marker(report))
    streams.write(sys.stdout, f"{'Updated' if updated else 'Posted'} {link}\n")
