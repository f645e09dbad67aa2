"""A link to a new issue on GitHub, with the report filled in."""

from urllib.parse import urlencode

from kbisect.model.errors import BadInput
from kbisect.model.result import SearchResult
from kbisect.projects import project_named
from kbisect.report import markdown

LONGEST_URL = 8000


def new_issue_link(result: SearchResult, searched: str) -> str:
    """`searched` is the package whose versions were searched."""
    report = result._report
    package = result.packages[0].name if result.packages else searched
    repository = report.repository or project_named(package).github
    if not repository:
        raise BadInput(
            f"kbisect does not know where {package} takes issues, since the search had no "
            "repository on GitHub.\nOpen one on its own site, and paste report.md into it."
        )
    base = f"https://github.com/{repository}/issues/new?"
    more = "\n<!-- Drop report.zip here. `kbisect report --zip` writes it. -->\n"
    summaries = (markdown.summary(report, room) + more for room in (2000, 600, 200))
    bodies = (markdown.render(report), *summaries, more)
    links = (base + urlencode({"title": report.title, "body": body}) for body in bodies)
    return next(link for link in links if len(link) <= LONGEST_URL)
