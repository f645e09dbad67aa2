"""Keeps one issue for each breakage in the user's own repository. It runs no probe.

The stored memory may come from a job in which upstream's code ran, so all of it is taken as text.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kbisect.drivers.watch import words
from kbisect.drivers.watch.memory import Breakage, Memory, recall
from kbisect.history.issues import Posted, Tracker
from kbisect.model.errors import BadInput
from kbisect.model.report import Block, Code, Link, Position, Prose, Report, Section, arranged
from kbisect.projects import project_named
from kbisect.report import markdown

_ON_GITHUB = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+/(?:pull|commit)/(\w+))")


def check_destination(destination: str, *upstreams: str) -> None:
    if destination.lower() in (upstream.lower() for upstream in upstreams):
        raise BadInput(
            f"{destination} is the repository that is watched, and kbisect never writes there.\n"
            "Give --issue-in a repository of your own."
        )


def keep_issues(folder: Path, destination: str) -> Iterator[str]:
    """Yields a line for each thing that it did."""
    memory = recall(folder)
    if not re.fullmatch(r"\w+", memory.name):
        raise BadInput(f"{folder} holds no finished look.\nMake one with `kbisect watch`.")
    check_destination(destination, memory.upstream, project_named(memory.project).github)
    tracker = Tracker.named(destination)
    marker = re.compile(rf"<!-- kbisect watch-{memory.name}-(\w+) -->\s*\Z")
    posted = {found[1]: issue for issue in tracker.own() if (found := marker.search(issue.body))}

    for breakage in memory.breakages:
        key = re.sub(r"\W", "", breakage.key)
        done = _keep_one(
            breakage, _report(breakage, key, memory), posted.pop(key, None), tracker, memory
        )
        if done:
            yield done
    # The folder that knew of these was lost.
    for issue in posted.values():
        if issue.is_open and memory.status in ("works", "fixed"):
            tracker.edit(issue, state="closed")
            tracker.comment(issue, "This no longer shows with the newest commit.")
            yield f"Closed {issue.url}"


def _keep_one(
    breakage: Breakage, report: Report, issue: Posted | None, tracker: Tracker, memory: Memory
) -> str | None:
    body = markdown.render(report)
    if issue is None:
        if breakage.is_fixed:
            return None
        title = re.sub(r"[@#]", "", report.title)[:200]
        return f"Opened {tracker.open(title, body)}"
    if issue.body.strip() == body.strip():
        return None
    if not breakage.is_fixed:
        tracker.edit(issue, body=body)
        return f"Updated {issue.url}"
    tracker.edit(issue, body=body, state="closed")
    tracker.comment(issue, markdown.blocks(words.about_fix(breakage, memory.project)))
    return f"{'Closed' if issue.is_open else 'Updated'} {issue.url}"


def _report(breakage: Breakage, key: str, memory: Memory) -> Report:
    news = words.about_fix(breakage, memory.project) if breakage.is_fixed else []
    sections = [
        Section(Position.TOP, news + words.what_to_require(breakage)),
        *breakage.part.report,
    ]
    quiet = [replace(section, blocks=list(map(_quiet, section.blocks))) for section in sections]
    return Report(breakage.part.title, arranged(quiet), search_id=f"watch-{memory.name}-{key}")


def _quiet(block: Block) -> Block:
    """A link to github.com would leave a back-link on upstream's pull request."""
    if isinstance(block, Code):
        return replace(block, language=re.sub(r"\W", "", block.language))
    if not isinstance(block, Link):
        return block
    address = _ON_GITHUB.fullmatch(block.url)
    if not address:
        return Prose(block.label, block.url)
    label = "Pull request" if "/pull/" in block.url else "Commit"
    return Link(label, address[2], f"https://redirect.github.com/{address[1]}")
