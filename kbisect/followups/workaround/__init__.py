"""Writes a file whose import takes the bug out of the version that the user has, and proves it."""

from dataclasses import asdict

from kbisect.core.answer import Answer, Finding
from kbisect.followups.workaround import script, trials
from kbisect.followups.workaround.mending import Base, NoWorkaround, mending_for
from kbisect.followups.workaround.own_tests import OwnTests, run_own_tests
from kbisect.followups.workaround.script import Mending
from kbisect.history.hunks import pieces_of
from kbisect.history.refs import as_version
from kbisect.model.errors import OutOfTime
from kbisect.model.report import Block, Code, Part, Position, Prose, Section, command
from kbisect.model.result import Workaround
from kbisect.model.target import Target
from kbisect.model.units import listing
from kbisect.report.words.commands import Invocation, as_typed
from kbisect.session.opening import Session

NAME = "workaround"


def unasked(answer: Answer, session: Session) -> Part | None:
    """It is offered where the commit changed a function that the probe ran."""
    repository = session.catalog.repository
    if not (repository and answer.found) or answer.found[0].ends.only_good_fails:
        return None
    finding = answer.found[0]
    if not any(piece.ran for piece in pieces_of(repository, finding.suspects[0], answer.trace)):
        return None
    said = Prose(f"To keep {finding.ends.bad.name} and work around the bug:")
    offer = command(Invocation.of(session).follow_up(NAME))
    return Part(NAME, screen=[Section(Position.MORE, [said, offer])])


def follow(answer: Answer, session: Session) -> Part:
    findings = [finding for finding in answer.found if not finding.is_earlier]
    try:
        bases = _bases(findings[0], session)
        mendings = _mendings(findings, answer, bases, session)
        text = trials.text_of(mendings, findings[0], session)
        proven = [base for base in bases if _is_proven(findings, base, text, session)]
        if not proven:
            raise NoWorkaround("With all of its parts together, your script still does not work.")
        own_tests = [
            run_own_tests(mending.culprit, proven[0].target, text, session)
            for mending in mendings
            if mending.method == "revert"
        ]
    except NoWorkaround as reason:
        return _refusal(str(reason), session)
    except OutOfTime:
        said = Prose("The time budget ended before a workaround was proven. To go on, run:")
        again = command(Invocation.of(session).follow_up(NAME))
        return Part(NAME, {NAME: None}, [Section(Position.MORE, [said, again])], is_paused=True)
    return _part(mendings, text, proven, list(filter(None, own_tests)), session)


def _bases(finding: Finding, session: Session) -> list[Base]:
    """The installed release and the bad end, as pip installs them, if they show the bug."""
    releases = session.catalog.releases_near(finding.ends.bad)
    installed = as_version(session.here.users.version_of(session.options.project) or "")
    bad = as_version(finding.ends.bad.label)
    targets: list[Target] = []
    if installed and installed in releases:
        targets.append(releases[installed][-1])
    targets.append(releases[bad][-1] if bad and bad in releases else finding.ends.bad)
    bases = []
    for target in dict.fromkeys(targets):
        judged = trials.tried(finding, target, "", session)
        if judged.is_bad:
            bases.append(Base(target, judged.run.version or target.name.lstrip("v")))
    if not bases:
        raise NoWorkaround(f"{targets[-1].name} no longer shows the bug in your environment.")
    return bases


def _mendings(
    findings: list[Finding], answer: Answer, bases: list[Base], session: Session
) -> list[Mending]:
    """One for each culprit, and a further one where another of its tests needs other edits."""
    mendings: list[Mending] = []
    for finding in findings:
        text = trials.text_of(mendings, finding, session) if mendings else ""
        with_bug = [b for b in bases if not trials.tried(finding, b.target, text, session).is_good]
        if with_bug:
            mendings.append(mending_for(finding, answer, with_bug, mendings, session))
    return mendings


def _is_proven(findings: list[Finding], base: Base, text: str, session: Session) -> bool:
    """The file as it stands must mend every symptom."""
    for finding in findings:
        judged = trials.tried(finding, base.target, text, session)
        if not trials.is_mended(finding, judged, has_other_bugs=bool(finding.symptom.test)):
            return False
    return True


def _refusal(reason: str, session: Session) -> Part:
    blocks: list[Block] = [
        Prose(f"There is no workaround. {reason}"),
        Prose("Install a version that works. Or, for a patch of the files themselves, try:"),
        command(Invocation.of(session).follow_up("explain")),
    ]
    return Part(NAME, {NAME: None}, [Section(Position.MORE, blocks)])


def _part(
    mendings: list[Mending],
    text: str,
    proven: list[Base],
    own_tests: list[OwnTests],
    session: Session,
) -> Part:
    project = session.options.project
    name = script.file_name(project)
    versions = [base.target.name.lstrip("v") for base in proven]
    facts: list[Block] = []
    for mending in mendings:
        facts.append(Prose(script.what_it_does(mending, project), mending.source.subject))
        if mending.fixed_in:
            facts.append(Prose(script.when_to_delete(mending, project)))
    facts += map(_about_own_tests, own_tests)
    worked = f"worked with it on {project} {' and '.join(versions)}"
    path = as_typed(Invocation.of(session).users_folder / name)
    importing = f"import {name.removesuffix('.py')}"
    on_screen: list[Block] = [
        Prose(f"There is a workaround. Your script {worked}."),
        *facts,
        Prose(f"Copy {path} beside your script, and start the script with:"),
        Code(importing, "python"),
    ]
    in_report: list[Block] = [
        Prose(f"The script {worked}. Save it as {name}, and add", importing),
        *facts,
        Code(text, "python"),
    ]
    is_backport = all(mending.method == "backport" for mending in mendings)
    result = Workaround(name, "backport" if is_backport else "revert", versions)
    return Part(
        NAME,
        keys={NAME: asdict(result)},
        screen=[Section(Position.MORE, on_screen)],
        report=[Section(Position.MORE, in_report, "A workaround")],
        files={name: text},
    )


def _about_own_tests(tests: OwnTests) -> Prose:
    own = f"the tests that came with that commit ({len(tests.passed)} ran)"
    if not tests.broken:
        return Prose(f"It breaks none of {own}.")
    return Prose(f"It breaks {len(tests.broken)} of {own}:", listing(tests.broken, 5))
