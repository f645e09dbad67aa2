"""Turns how a search ended into its result."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import assert_never

from kbisect.core.answer import (
    Alike,
    Blocked,
    Ending,
    Ends,
    Paused,
    Searched,
    Unfinished,
    Unusable,
)
from kbisect.drivers.facts import Facts
from kbisect.followups.explain.words import answers_of
from kbisect.followups.models.words import with_models
from kbisect.followups.shrink.words import with_reproducer
from kbisect.history import hunks
from kbisect.model.events import Note
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.privacy import each_text, scrub
from kbisect.model.records import load
from kbisect.model.result import Culprit, Findings, Outcome, Reason, Story
from kbisect.model.secrets import HIDDEN
from kbisect.model.units import plural
from kbisect.projects import project_named
from kbisect.report.words import advice, culprits, evidence, next_step, several
from kbisect.search.steps import Found, NoChange, Range
from kbisect.store.folder import CELL_PREFIX
from kbisect.store.journal import Record
from kbisect.symptoms import table

LONGEST_TEXT = 300_000  # of a diff or a probe in result.json; the folder has them whole
_LISTED_SUSPECTS = 40
_DISCARDED = (
    "Runs with a shortcut, such as the warm start, disagreed with other runs, so they were "
    "discarded. The answer rests on whole runs in new interpreters."
)


@dataclass(frozen=True)
class Written:
    """What goes into the result folder."""

    findings: Findings  # free of secrets
    diff: str  # the culprit's, whole
    patch: str


def conclude(facts: Facts) -> Written:
    session, endings, catalog = facts.session, facts.endings, facts.catalog
    options, here, journal, notes = session.options, session.here, session.journal, session.notes
    records, repository = journal.current(), catalog.repository
    each = [_answer(ending, facts, records) for ending in endings]
    findings, ending, pieces = several.joined(each, endings, catalog), endings[0], []
    graph = ending.graph if isinstance(ending, Searched) else None
    if isinstance(ending, Searched) and (culprit := findings.culprit):
        if warning := culprits.partial_gap(ending, culprit.id, catalog.noun, records):
            notes(Note(warning))
        if smaller := culprits.smaller_move(ending, culprit.id, records):
            notes(Note(smaller))
        pieces = hunks.pieces_of(repository, culprit.id, ending.trace) if repository else []
        if ending.trace.is_whole and pieces and not any(piece.reached for piece in pieces):
            notes(Note(
                f"None of the code that {culprit.id[:12]} changed ran at {ending.ends.good.name} "
                f"or {ending.ends.bad.name}, so read its diff with care."
            ))  # fmt: skip
    if isinstance(ending, Searched) and ending.certainty.misled:
        notes(Note(_DISCARDED))
    if isinstance(ending, Searched) and (limit := culprits.step_limit(ending, options, records)):
        notes(Note(limit))
    number = ending.symptom.number if ending.symptom else None
    quantity = number.quantity if number else table.parse(options.bad_if).quantity
    runs, run_notes = evidence.runs_of(journal, ending, quantity)
    bad_run = ending.ends.bad_run if ending.ends else Observation()
    listed = findings.suspects[:_LISTED_SUSPECTS] if graph and not findings.culprit else ()
    may_be_swapped = bool(ending.ends and ending.ends.only_good_fails)
    is_fix = findings.direction == "fixed" and not may_be_swapped
    step, install = next_step.what_to_install(facts.way_out, is_fix, options)
    ran = [p for p in pieces if p.ran] or [p for p in pieces if p.reached] or pieces
    named = dict.fromkeys(each.culprit.id for each in findings.symptoms if each.culprit)
    answers = answers_of(facts, named)
    story = replace(
        findings._story,
        short_diff=hunks.joined(ran)[:LONGEST_TEXT],
        next_step=step,
        is_worth_reporting=not (may_be_swapped or is_fix or facts.rewrite),
        install=install,
        own_line=evidence.own_line(ending, here.probe),
        curves=evidence.curves(ending, findings.suspects[0], records)
        if findings.culprit and isinstance(ending, Searched)
        else [],
        search_id=journal.id,
        evidence=evidence.shown_by(bad_run),
        notes=[*findings._story.notes, *notes.texts],
        repository=repository.github if repository else "",
        unpushed=[id for id in named if repository and not repository.is_pushed(id)],
        suspects=[f"{t.name} {t.subject}" for t in map(catalog.target, listed)],
        diff=hunks.joined(pieces)[:LONGEST_TEXT],
        environment=evidence.environment(bad_run, options, here, records),
        probe_name=here.probe.name,
        probe_text=scrub(here.probe.text, here.probe.secrets)[:LONGEST_TEXT],
        command=_command(options, ending.ends, repository.github if repository else ""),
        unit=quantity.unit if quantity else "",
        runs=run_notes,
        sections=answers.sections,
        unfinished=answers.unfinished or findings._story.unfinished,
    )
    findings = replace(findings, runs=runs, explanation=answers.explanation, _story=story)
    findings = with_reproducer(with_models(findings, facts), facts)
    findings = load(
        Findings,
        each_text(asdict(findings), lambda s: scrub(notes.as_user_sees(s), here.probe.secrets)),
    )
    story = findings._story
    if count := sum(t.count(HIDDEN) for t in (story.probe_text, story.evidence, story.command)):
        story.notes.append(f"The report hides {plural(count, 'thing')} that may be secret.")
    return Written(findings, hunks.as_patch(pieces), answers.patch)


def _answer(ending: Ending, facts: Facts, records: list[Record]) -> Findings:
    options, python, catalog = facts.session.options, facts.session.here.users, facts.catalog
    match ending:
        case Paused():
            return _no_culprit("paused", Reason.BUDGET, advice.when_paused((), catalog.noun))
        case Alike() | Unusable():
            outcome: Outcome = "no-difference" if isinstance(ending, Alike) else "inconclusive"
            return _no_culprit(outcome, ending.reason, advice.about_ends(ending, options, python))
        case Blocked():
            outcome = "range" if ending.reason is Reason.REWRITE else "inconclusive"
            found = _no_culprit(
                outcome, ending.reason, advice.about_route(ending, options), ending.suspects
            )
        case Searched():
            found = _searched(ending, facts, records)
        case _:
            assert_never(ending)
    route, learned = ending.route, ending.learned if isinstance(ending, Searched) else ""
    ends, symptom = [route.old.name, route.new.name], ending.symptom.description
    story = replace(found._story, symptom=symptom, ends=ends, learned=learned)
    return replace(found, direction="broke" if route.broke else "fixed", _story=story)


def _no_culprit(
    outcome: Outcome, reason: Reason, said: advice.Advice, suspects: Sequence[str] = ()
) -> Findings:
    story = Story(headline=said[0], advice=said[1])
    return Findings(outcome, reason=reason.value, suspects=list(suspects), _story=story)


def _searched(searched: Searched, facts: Facts, records: list[Record]) -> Findings:
    options, python, catalog = facts.session.options, facts.session.here.users, facts.catalog
    result, noun = searched.result, catalog.noun
    match result:
        case Unfinished(left):
            return _no_culprit("paused", Reason.BUDGET, advice.when_paused(left, noun), left)
        case Range(ids, reason):
            said = advice.about_search(result, noun, searched, options, records)
            findings = _no_culprit("range", reason, said, ids)
        case NoChange():
            said = advice.about_search(result, noun, searched, options, records)
            why = Reason.TOO_NOISY if searched.symptom.timed else Reason.SAME_RATE
            findings = _no_culprit("no-difference", why, said)
        case Found(id):
            target, which = catalog.target(id), "bad" if searched.route.broke else "fixed"
            number = re.search(r"\(#(\d+)\)$|^Merge pull request #(\d+)", target.subject)
            certainty, assumes = culprits.certainty(searched, result, noun, records)
            headline = f"The first {which} {noun} is {target.name}."
            next_search = ""
            ends = searched.ends
            if noun == "release":
                next_search = culprits.after_release(searched, id, options, python, records)
            if ends.only_good_fails:
                headline = f"{advice.good_fails(ends)} That changed at {target.name}."
                next_search = advice.if_swapped(ends, options, facts.session.folder)
            story = Story(
                headline=headline,
                advice=next_search,
                certainty=certainty,
                more_runs=replace(options, flaky=True).command_line() if assumes else "",
                pull_request=int(number[1] or number[2]) if number else None,
            )
            findings = Findings(
                "found", culprit=Culprit(id, target.subject), suspects=[id], _story=story
            )
        case _:
            assert_never(result)
    sure = result.certainty
    # Drift makes the runs of a noisy number depend on each other, which the belief leaves out.
    if (sure.flaky or options.flaky) and not searched.symptom.timed:
        findings = replace(findings, confidence=round(min(sure.confidence, 0.9999), 4))
    return findings


def _command(options: Options, ends: Ends | None, github: str) -> str:
    """The command for others: its refs mean the same tomorrow, and it names no local clone."""
    if ends and not options.good_env:
        good, bad = (
            end.name
            if end.kind == "release" or re.fullmatch(r"v?\d+\.[\w.-]+", end.label)
            else end.id[:12]
            for end in (ends.good, ends.bad)
        )
        options = replace(options, good=good, bad=bad)
    if github and github == project_named(options.project).github:
        options = replace(options, repo=options.repo if "://" in (options.repo or "") else None)
    if (options.probe or "").startswith(CELL_PREFIX):
        return shlex.join(["%%kbisect", *replace(options, probe=None).words()])
    return options.for_others()
