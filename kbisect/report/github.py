"""A link to a new issue on GitHub, with the report filled in."""

from urllib.parse import urlencode

from kbisect.model.errors import BadInput
from kbisect.model.result import Findings
from kbisect.projects import project_named
from kbisect.report import markdown

LONGEST_URL = 8000


def new_issue_link(findings: Findings, searched: str) -> str:
    """`searched` is the package whose versions were searched."""
    story = findings._story
    package = findings.packages[0].name if findings.packages else searched
    repository = story.repository or project_named(package).github
    if not repository:
        raise BadInput(
            f"kbisect does not know where {package} takes issues, since the search had no "
            "repository on GitHub.\nOpen one on its own site, and paste report.md into it."
        )
    title = f"{story.symptom[:120]}. {story.headline}" if story.symptom else story.headline
    base = f"https://github.com/{repository}/issues/new?"
    more = "\n<!-- Drop report.zip here. `kbisect report --zip` writes it. -->\n"
    summaries = (markdown.summary(findings, room) + more for room in (2000, 600, 200))
    bodies = (markdown.report(findings), *summaries, more)
    links = (base + urlencode({"title": title, "body": body}) for body in bodies)
    return next(link for link in links if len(link) <= LONGEST_URL)
