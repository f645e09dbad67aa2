"""A link to a new issue on GitHub, with the report filled in."""

from urllib.parse import urlencode

from kbisect.model.result import Findings
from kbisect.report import markdown

LONGEST_URL = 8000


def new_issue_link(findings: Findings) -> str:
    story = findings._story
    title = f"{story.symptom[:120]}. {story.headline}" if story.symptom else story.headline
    base = f"https://github.com/{story.repository or 'keras-team/keras'}/issues/new?"
    more = "\n<!-- Drop report.zip here. `kbisect report --zip` writes it. -->\n"
    summaries = (markdown.summary(findings, room) + more for room in (2000, 600, 200))
    bodies = (markdown.report(findings), *summaries, more)
    links = (base + urlencode({"title": title, "body": body}) for body in bodies)
    return next(link for link in links if len(link) <= LONGEST_URL)
