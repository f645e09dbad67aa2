"""Joins the answers for several symptoms into one result."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Ending, Searched
from kbisect.history import hunks
from kbisect.model.result import Blame, Change, Difference, Findings, Story
from kbisect.model.units import listing, plural
from kbisect.session.catalog import Targets
from kbisect.symptoms.failures import shorten
from kbisect.symptoms.kinds.tests import Tally

_LONGEST_DIFF, _MOST_LISTED = 50_000, 10


def joined(answers: Sequence[Findings], endings: Sequence[Ending], catalog: Targets) -> Findings:
    """The top-level keys describe the first symptom."""
    first, story = answers[0], answers[0]._story
    pairs = [(a, e) for a, e in zip(answers, endings, strict=True) if e.symptom and a.direction]
    pairs = _one_for_each_bug(pairs)
    differences = [
        Difference(
            a._story.symptom, a.outcome, a.direction, a.culprit, a.suspects, _changes(e, catalog)
        )
        for a, e in pairs
    ]
    groups: dict[tuple[str, ...], list[tuple[Findings, Ending]]] = defaultdict(list)
    for answer, ending in pairs:
        groups[(answer.outcome, *answer.suspects)].append((answer, ending))

    others = [_blame(group, catalog) for group in list(groups.values())[1:] if group[0][0].culprit]
    own = [group for group in groups.values() if not _is_earlier(group[0][1])]
    story = replace(
        story,
        others=others,
        warning=" ".join(
            _earlier(a, e, catalog.noun) for a, e in pairs if isinstance(e, Searched) and e.earlier
        ),
        overview=_overview(own) if len(own) > 1 else [],
        unfinished=any(answer.outcome == "paused" for answer in answers),
    )
    if story.unfinished and first.outcome != "paused":
        story = replace(story, advice="The time budget ended first. Run the same command to go on.")
    culprits = sum(bool(group[0][0].culprit) for group in own)
    ends = endings[0].ends
    if ends and ends.good_run.tests and ends.bad_run.tests:
        story = _with_tests(
            story, Tally.of(ends.good_run, ends.bad_run), own, culprits, catalog.noun
        )
    elif culprits > 1 and first.outcome != "paused":
        headline = f"{sum(map(len, own))} things changed, at {plural(culprits, catalog.noun)}."
        story = replace(story, headline=headline)
    return replace(first, symptoms=differences, _story=story)


def _one_for_each_bug(pairs: Sequence[tuple[Findings, Ending]]) -> list[tuple[Findings, Ending]]:
    """Differences that end at the same commits are one bug. Each test keeps its own entry."""
    bugs: dict[object, tuple[Findings, Ending]] = {}
    for answer, ending in pairs:
        test = ending.symptom.test if ending.symptom else ""
        bugs.setdefault((test, answer.outcome, *answer.suspects), (answer, ending))
    return list(bugs.values())


def _changes(ending: Ending, catalog: Targets) -> list[Change]:
    changes = ending.changes if isinstance(ending, Searched) else ()
    return [Change(each.id, catalog.target(each.id).subject, each.behaviour) for each in changes]


def _is_earlier(ending: Ending) -> bool:
    return isinstance(ending, Searched) and ending.earlier


def _name(id: str) -> str:
    return id[:12] if re.fullmatch("[0-9a-f]{40,}", id) else id


def _overview(groups: Sequence[Sequence[tuple[Findings, Ending]]]) -> list[str]:
    done = [group for group in groups if group[0][0].outcome != "paused"]
    waiting = [pair for group in groups if group not in done for pair in group]
    return [*map(_row, done), *([_row(waiting)] if waiting else [])]


def _row(group: Sequence[tuple[Findings, Ending]]) -> str:
    answer = group[0][0]
    names = [
        (e.symptom and e.symptom.test.partition("::")[2]) or shorten(a._story.symptom, 70)
        for a, e in group
    ]
    if answer.outcome == "paused":
        return f"Still open:  {_listed(names)}"
    if not answer.culprit:
        return f"{answer._story.headline}  {_listed(names)}"
    return f"{_name(answer.culprit.id)}  {shorten(answer.culprit.subject, 50):50}  {_listed(names)}"


def _listed(names: Sequence[str]) -> str:
    return listing(names, _MOST_LISTED)


def _blame(group: Sequence[tuple[Findings, Ending]], catalog: Targets) -> Blame:
    answer, ending = group[0]
    assert answer.culprit and isinstance(ending, Searched)
    id, repository = answer.culprit.id, catalog.repository
    diff = hunks.joined(hunks.pieces_of(repository, id, ending.trace)) if repository else ""
    symptoms = [each._story.symptom for each, _ in group]
    return Blame(
        id, answer.culprit.subject, symptoms, answer._story.pull_request, diff[:_LONGEST_DIFF]
    )


def _earlier(answer: Findings, searched: Searched, noun: str) -> str:
    ends, culprit = searched.ends, answer.culprit
    began = f"Where that changed is not known. {answer._story.headline}"
    if culprit:
        named = f"{_name(culprit.id)} ({culprit.subject})"
        began = f"That changed at {named}, which may be the {noun} that you want."
    unlike = f"But its neighbour {ends.bad.name} is not like {ends.good.name} either"
    return f"{unlike}: {answer._story.symptom}. {began}"


def _with_tests(
    story: Story,
    tally: Tally,
    groups: Sequence[Sequence[tuple[Findings, Ending]]],
    culprits: int,
    noun: str,
) -> Story:
    def verb(tests: list[str], one: str, many: str) -> str:
        return f"{len(tests)} {one if len(tests) == 1 else many}"

    rest = f"{verb(tally.failing, 'fails', 'fail')} at both versions, and " if tally.failing else ""
    rest += f"{verb(tally.passing, 'passes', 'pass')}."
    lists = {
        "Failing at both versions": tally.failing,
        "Fixed": tally.fixed,
        "Skipped, expected to fail or not reached": tally.other,
    }
    notes = [f"{title}: {_listed(tests)}." for title, tests in lists.items() if tests]
    if not (culprits and tally.broke):
        return replace(
            story, notes=[*story.notes, f"Of the tests, {len(tally.broke)} broke. {rest}", *notes]
        )
    blamed = sum(len(group) for group in groups if group[0][0].culprit)
    if more := len(tally.broke) - blamed:
        rest = f"{more} more broke, and {'has' if more == 1 else 'have'} no {noun} yet. {rest}"
    headline = f"{plural(blamed, 'test')} broke, by {plural(culprits, noun)}. {rest}"
    return replace(
        story, headline=headline, overview=_overview(groups), notes=[*story.notes, *notes]
    )
