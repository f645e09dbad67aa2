"""`report.md`, for a maintainer: the script, what was expected and seen, and the commit.

All else is folded, and nothing in it is about the user's machine or their next step.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kbisect.builds.interpreter import project_of
from kbisect.core.answer import Answer, Ends, Finding, NoDifference
from kbisect.core.claims import Came
from kbisect.history import hunks
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.model.report import (
    Block,
    Code,
    Curve,
    CurvesPlot,
    Heading,
    Position,
    Prose,
    Section,
    Table,
    command,
    paragraphs,
)
from kbisect.model.target import Target
from kbisect.projects import project_named
from kbisect.report import screen
from kbisect.report.bugs import Bug, bugs_of
from kbisect.report.words import advice, commands, culprits, evidence, releases, suites
from kbisect.report.words.commands import Invocation
from kbisect.session.catalog import Targets
from kbisect.session.opening import Session
from kbisect.store.folder import CELL_PREFIX
from kbisect.store.inputs import files_read
from kbisect.store.journal import Record
from kbisect.symptoms.failures import shorten

SCRIPT = "script"  # the name of the section with the script, in whose place a reproducer may come
_LONGEST_TEXT = 300_000  # of a diff or a script; the result folder has them whole
_LONGEST_MODULE = 20_000
_MOST_FILES = 20
_MOST_TESTS = 10
# Longer ones are folded.
_LINES_OF_SCRIPT = 24
_LINES_OF_DIFF = 20
_LINES_OF_TRACEBACK = 10


def title(answer: Answer, session: Session, targets: Targets) -> str:
    """It names the bug, where there is one."""
    if isinstance(answer.compared, NoDifference):
        return advice.about_ends(answer.compared, Invocation.of(session)).headline
    if not answer.findings:
        return advice.when_paused((), "").headline
    main = answer.findings[0]
    tally = suites.tally_of(answer)
    if tally and len(answer.findings) > 1:
        return suites.summary(tally, answer.found, targets.noun)
    bug = shorten(evidence.what_broke(main.symptom, main.ends.bad_run), 100)
    project = project_named(session.options.project).title
    if main.outcome == "paused":
        return f"Paused: {bug}"
    if not main.culprit:
        return f"Between {project} {main.route.old.name} and {main.route.new.name}: {bug}"
    since = main.culprit.commit.name
    lifetime = answer.releases and answer.releases.lifetimes.get(main.suspects[0])
    if lifetime and isinstance(lifetime.start, Came) and lifetime.start.is_first:
        since = lifetime.start.release
    return f"{'Since' if main.route.broke else 'Before'} {project} {since}: {bug}"


def sections(
    answer: Answer, notes: Sequence[str], session: Session, targets: Targets
) -> list[Section]:
    shown = [script(session)]
    if isinstance(answer.compared, NoDifference):
        shown.append(Section(Position.ANSWER, [Code(advice.both_runs(answer.compared.ends))]))
        shown.append(_traceback(evidence.traceback(None, answer.compared.ends.bad_run)))
    for bug in bugs_of(answer):
        shown += expected_and_seen(bug.findings)
        shown.append(Section(Position.ANSWER, _cause(bug, answer, session, targets)))
        shown += _diffs(bug.main, answer, targets)
    if answer.releases and suites.tally_of(answer):
        shown.append(Section(Position.ANSWER, [suites.by_release(answer.found, answer.releases)]))
    if answer.found:
        shown.append(Section(Position.MORE, _curves(answer.found[0], session.journal.current())))
    return shown + details(answer.ends, notes, session)


def script(session: Session) -> Section:
    probe = session.here.probe
    text = scrub(probe.text, probe.secrets)[:_LONGEST_TEXT]
    blocks: list[Block] = [Code(text, "python")] if text else []
    if text.count("\n") > _LINES_OF_SCRIPT or probe.is_model:
        return Section(Position.TOP, blocks, f"The script, {os.path.basename(probe.name)}", SCRIPT)
    return Section(Position.TOP, blocks, name=SCRIPT)


def expected_and_seen(findings: Sequence[Finding]) -> list[Section]:
    main = findings[0]
    ends = main.ends
    expected = evidence.expected(main.symptom, ends)
    blocks: list[Block] = [Prose(f"Expected, as with {ends.good.name}:", expected)]
    for finding in findings[:_MOST_TESTS]:
        seen = evidence.what_broke(finding.symptom, ends.bad_run)
        blocks.append(Prose(f"Seen with {ends.bad.name}:", seen))
    traceback = evidence.traceback(main.symptom, ends.bad_run)
    return [Section(Position.ANSWER, blocks), _traceback(traceback)]


def _traceback(text: str) -> Section:
    is_long = text.count("\n") >= _LINES_OF_TRACEBACK
    return Section(
        Position.ANSWER, [Code(text)] if text else [], "The traceback" if is_long else ""
    )


def _cause(bug: Bug, answer: Answer, session: Session, targets: Targets) -> list[Block]:
    finding = bug.main
    culprit = finding.culprit
    records = session.journal.current()
    if not culprit:
        said = advice.without_culprit(finding, targets.noun, session.options, records)
        blocks = [Heading(said.headline), *screen.suspects(finding, targets)]
        return blocks + culprits.forms(finding) + paragraphs(said.facts)

    blocks = paragraphs(releases.is_it_fixed(finding, answer.releases, session.options.project))
    pin = answer.releases.pin if answer.releases else None
    if pin and pin.passed and finding is answer.found[0]:
        blocks.append(Prose("The script works after", commands.install(pin, "pip")))
    blocks.append(Heading(culprits.naming(finding, culprit, targets.noun)))
    if targets.repository:
        blocks.append(Prose("", culprit.commit.subject))
    blocks += culprits.links(culprit.commit, targets.repository)
    blocks += culprits.forms(finding)
    if finding is answer.findings[0]:
        earlier = (other for other in answer.findings if other.is_earlier)
        blocks += [Prose(culprits.earlier_change(other, targets.noun)) for other in earlier]
    blocks.append(Prose(culprits.certainty(finding, culprit, targets.noun, records)))
    return blocks


def _diffs(finding: Finding, answer: Answer, targets: Targets) -> list[Section]:
    repository = targets.repository
    if not (repository and finding.culprit):
        return []
    commit = finding.culprit.commit
    whole = hunks.joined(hunks.pieces_of(repository, commit.id, answer.trace))
    telling = hunks.most_telling(repository, commit.id, answer.trace)
    first: list[hunks.Piece] = []
    for piece in telling:
        if hunks.joined([*first, piece]).count("\n") <= _LINES_OF_DIFF:
            first.append(piece)
    rest = [piece for piece in telling if piece not in first]
    ran = any(piece.ran for piece in telling)

    shown = []
    if first:
        intro = "Its changes to code that the script ran:" if ran else "Its changes:"
        shown.append(Section(Position.ANSWER, [Prose(intro), Code(hunks.joined(first), "diff")]))
    if rest and ran:
        title = f"{'More' if first else 'Its'} changes to code that the script ran"
        shown.append(Section(Position.ANSWER, [_diff(hunks.joined(rest))], title))
    if whole.count("\n@@") > len(first):
        shown.append(Section(Position.END, [_diff(whole)], f"The whole of {commit.name}"))
    return shown


def _diff(text: str) -> Code:
    return Code(text[:_LONGEST_TEXT], "diff")


def _curves(finding: Finding, records: Sequence[Record]) -> list[Block]:
    """The quantity that turns NaN, at the culprit and at its parent."""
    name = finding.symptom.curve
    culprit = finding.culprit
    if not (name and culprit):
        return []
    curves = []
    sides = {culprit.parent: culprit.runs_before(records), culprit.commit: culprit.runs_at(records)}
    for commit, runs in sides.items():
        for run in runs:
            verdict = finding.symptom.verdict_on(run)
            if verdict and name in run.curves:
                label = f"{name} at {commit.name}"
                curves.append(Curve(label, verdict, run.curves[name], name in run.nonfinite))
                break
    return [CurvesPlot(curves)] if curves else []


def details(ends: Ends | None, notes: Sequence[str], session: Session) -> list[Section]:
    bad_run = ends.bad_run if ends else Observation()
    environment = _environment(bad_run, session)
    table = Table([list(environment), list(environment.values())])
    rest = _rest_of_script(bad_run, session)
    repeat = command(_command(session.options, ends, session.catalog))
    return [
        Section(Position.MORE, [table], name="environment"),
        Section(Position.END, rest, "What else the script needs", name="rest of script"),
        Section(Position.END, [repeat, *map(Prose, notes)], "How it was found", name="command"),
    ]


def _environment(run: Observation, session: Session) -> dict[str, str]:
    options = session.options
    python = session.here.python
    environment = {"Python": f"{python.version} on {python.platform}", "Backend": run.backend or ""}
    for name in map(project_of, sorted(session.here.probe.imports)):
        if name not in (options.project, project_of(run.package)):
            environment[name] = python.version_of(name) or ""
    searched = run.package or options.project.replace("-", "_")
    environment |= {name: version for name, version in run.versions.items() if name != searched}
    if run.devices:
        is_simulated = "cpu" in (options.devices or "")
        environment["Devices seen"] = ", ".join(run.devices) + " (simulated)" * is_simulated
    hardware = dict.fromkeys(record.run.hardware for record in session.journal.current())
    environment["Hardware"] = "; ".join(filter(None, hardware))
    return {name: value for name, value in environment.items() if value}


def _rest_of_script(run: Observation, session: Session) -> list[Block]:
    """The user's modules that a traceback touches, and the files that are in no attachment."""
    probe = session.here.probe
    cwd = session.options.cwd
    errors = filter(None, [run.error, *run.caught, *(test.error for test in run.tests.values())])
    touched = {Path(cwd, frame.file).resolve() for error in errors for frame in error.frames}
    blocks: list[Block] = []
    for path, text in probe.shareable.items():
        if path in touched and probe.sources[path] != probe.text and path.name not in probe.main:
            blocks.append(Prose("Its module", os.path.relpath(path, cwd)))
            blocks.append(Code(text[:_LONGEST_MODULE], "python"))
    attached = {path.resolve() for path in probe.shareable}
    left_out = [
        _without_local_folders(name)
        for name in files_read(run)
        if Path(cwd, name).expanduser().resolve() not in attached
    ]
    if left_out:
        said = "It reads these, which are in neither this report nor its zip:"
        blocks.append(Prose(said, ", ".join(left_out[:_MOST_FILES])))
    return blocks


def _without_local_folders(path: str) -> str:
    return os.path.basename(path) if path.startswith(("/", "~")) else path.removeprefix("./")


def _command(options: Options, ends: Ends | None, targets: Targets) -> str:
    """The command for others: its refs mean the same tomorrow, and it names no local folder."""
    if ends and not options.good_env:
        options = replace(options, good=_lasting_name(ends.good), bad=_lasting_name(ends.bad))
    if options.repo and "://" not in options.repo:
        github = targets.repository.github if targets.repository else ""
        if github and github == project_named(options.project).github:
            options = replace(options, repo=None)
        else:
            options = replace(options, repo=f"https://github.com/{github}" if github else "CLONE")
    if (options.probe or "").startswith(CELL_PREFIX):
        return shlex.join(["%%kbisect", *replace(options, probe=None).words()])
    if options.probe:
        options = replace(options, probe=_without_local_folders(options.probe))
    return options.for_others()


def _lasting_name(end: Target) -> str:
    is_release = end.kind == "release" or re.fullmatch(r"v?\d+\.[\w.-]+", end.label)
    return end.name if is_release else end.id[:12]
