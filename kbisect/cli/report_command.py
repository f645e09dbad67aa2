"""`kbisect report`."""

import sys

import click

from kbisect.model.errors import BadInput


@click.command()
@click.argument("typed", required=False, metavar="[DIR]")
@click.option(
    "--format", "form", type=click.Choice(["markdown", "json", "html"]), default="markdown"
)
@click.option("--zip", "zipped", is_flag=True, help="Pack the report, probe, logs and patch.")
@click.option("--post", metavar="ISSUE_URL", help="Comment on this issue, through your `gh`.")
@click.option("--yes", is_flag=True, help="Post without asking.")
@click.option("--new-issue", is_flag=True, help="Print a link to a prefilled new issue.")
def report(
    typed: str | None, form: str, zipped: bool, post: str | None, yes: bool, new_issue: bool
) -> None:
    """Print, convert or post the report of a search.

    DIR is a result folder. Default: the latest one under kbisect-out/.
    """
    from kbisect.history.issues import Issue
    from kbisect.report import archive, github, html, markdown, streams
    from kbisect.store import results
    from kbisect.store.folder import find
    from kbisect.store.journal import Journal

    folder = find(typed)
    findings = results.finished(folder)
    if zipped:
        streams.write(sys.stdout, f"{archive.pack(findings, folder)}\n")
    if new_issue:
        options = Journal(folder).options
        link = github.new_issue_link(findings, options.project if options else "this package")
        streams.write(sys.stdout, f"{link}\n")
    if post:
        issue = Issue.parse(post)
        streams.write(sys.stdout, markdown.report(findings))
        if not yes and not streams.is_terminal(sys.stdin):
            raise BadInput(
                "Nothing was posted, because nobody is here to confirm it.\n"
                "Read the text above, then add --yes."
            )
        if not (yes or click.confirm(f"Post this to {post}?", err=True)):
            return streams.write(sys.stderr, "Nothing was posted.\n")
        link, updated = issue.post(markdown.report(findings), markdown.marker(findings))
        streams.write(sys.stdout, f"{'Updated' if updated else 'Posted'} {link}\n")
    if form == "html" and sys.stdout.isatty() and not (zipped or new_issue or post):
        results.write(folder / results.PAGE, html.page(findings))
        streams.write(sys.stdout, f"Wrote {folder / results.PAGE}. Open it in a browser.\n")
    elif not (zipped or new_issue or post):
        render = {"markdown": markdown.report, "html": html.page, "json": results.as_json}
        streams.write(sys.stdout, render[form](findings))
        markdown.add_to_step_summary(findings)
