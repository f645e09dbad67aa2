"""Says what `shrink` came to. Without a reproducer, gathers what else a maintainer will need."""

import os
from dataclasses import replace
from pathlib import Path

from kbisect.core.answer import Searched
from kbisect.drivers.facts import Facts
from kbisect.followups.shrink.reducing import OwnFault, Refusal, Shrunk
from kbisect.model.observation import Observation
from kbisect.model.result import Findings, Reproducer, Story
from kbisect.model.units import listing, plural
from kbisect.session.parts import Session
from kbisect.store import results
from kbisect.store.inputs import files_read

_REFUSALS = {
    Refusal.FLAKY: "the bug shows only sometimes, so one run cannot tell whether a shorter script "
    "still has it. Make it show every time, as with more epochs, and search again.",
    Refusal.UNCHECKABLE: "a script cannot check for a time, a size or your own judgement on "
    "another machine. Send your probe as it is.",
    Refusal.NOT_SHOWN: "no single script that kbisect could write shows the symptom. Send your "
    "probe with `kbisect report --zip`.",
    Refusal.BUDGET: "the time budget ended first. Run the same command to go on.",
}
_LONGEST_MODULE, _MOST_FILES = 20_000, 20


def with_reproducer(findings: Findings, facts: Facts) -> Findings:
    session, shrunk, story = facts.session, facts.shrunk, findings._story
    if isinstance(shrunk, Shrunk):
        is_keras = session.builder.project.has_backends
        story = replace(
            story,
            reproducer=shrunk.script,
            reproducer_as_test=shrunk.as_test if is_keras and shrunk.stands_alone else "",
            about_reproducer=_about(shrunk),
            unfinished=story.unfinished or not shrunk.is_whole,
        )
        made = Reproducer(results.REPRODUCER, shrunk.script.count("\n"), shrunk.stands_alone)
        return replace(findings, reproducer=made, _story=story)
    earlier = None if shrunk else results.stored_findings(session.folder)
    if earlier and earlier.reproducer and earlier.suspects == findings.suspects:
        names = ("reproducer", "reproducer_as_test", "about_reproducer")
        story = replace(story, **{name: getattr(earlier._story, name) for name in names})
        return replace(findings, reproducer=earlier.reproducer, _story=story)
    ends = facts.endings[0].ends
    if shrunk:
        why = _own_fault(shrunk.what) if isinstance(shrunk, OwnFault) else _REFUSALS[shrunk]
        said = f"There is no reproducer, because {why}"
        story = replace(
            story, about_reproducer=said, unfinished=story.unfinished or shrunk is Refusal.BUDGET
        )
    elif findings.culprit and not facts.environments and _may_shrink(facts):
        story = replace(story, offer="kbisect shrink")
    return replace(
        findings, _story=_with_surroundings(story, ends.bad_run, session) if ends else story
    )


def _may_shrink(facts: Facts) -> bool:
    first = facts.endings[0]
    if facts.session.here.probe.is_model:
        return False
    if not isinstance(first, Searched) or first.certainty.flaky or facts.session.options.flaky:
        return False
    return first.symptom.sign(first.ends.bad_run) is not None


def _about(shrunk: Shrunk) -> str:
    lines = plural(shrunk.script.count("\n"), "line")
    said = [f"{results.REPRODUCER} shows it in {lines}, found in {plural(shrunk.runs, 'run')}."]
    if shrunk.stands_alone:
        said.append("It runs alone, and holds none of your data.")
    else:
        said.append(_why_it_reads(shrunk))
    if shrunk.checks_data:
        said.append("Its check holds values that come from there, so read it before you post it.")
    if not shrunk.is_whole:
        said.append("The time budget ended before its last check. Run the same command to go on.")
    if shrunk.misjudged:
        versions = listing(shrunk.misjudged, 5)
        said.append(
            f"It tells the culprit from its parent, but is unlike your script at {versions}."
        )
    return " ".join(said)


def _why_it_reads(shrunk: Shrunk) -> str:
    reads = listing(shrunk.reads, 5)
    if shrunk.own_fault:
        return f"It still reads {reads}, because {_own_fault(shrunk.own_fault)}"
    if shrunk.needs_data:
        return f"The bug needs your data, so it still reads {reads}."
    return f"It still reads {reads}, since kbisect could not make up data that the script accepts."


def _own_fault(what: str) -> str:
    return f"kbisect has a fault in recording your script ({what}). Please report that."


def _with_surroundings(story: Story, run: Observation, session: Session) -> Story:
    probe, cwd = session.here.probe, session.options.cwd
    errors = filter(None, [run.error, *run.caught, *(test.error for test in run.tests.values())])
    touched = {Path(cwd, frame.file).resolve() for error in errors for frame in error.frames}
    modules = {
        os.path.relpath(path, cwd): text[:_LONGEST_MODULE]
        for path, text in probe.shareable.items()
        if path in touched and probe.sources[path] != probe.text and path.name not in probe.main
    }
    packed = {path.resolve() for path in probe.shareable}
    left_out = [
        name for name in files_read(run) if Path(cwd, name).expanduser().resolve() not in packed
    ]
    return replace(
        story, modules=modules, left_out=[n.removeprefix("./") for n in left_out[:_MOST_FILES]]
    )
