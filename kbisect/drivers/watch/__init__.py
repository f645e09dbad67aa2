"""`kbisect watch`: one look at upstream, which goes on from what the last look remembered."""

import re
from dataclasses import replace

from kbisect.core.answer import Answer, Ends
from kbisect.core.claims import Contains, Lifetime, Releases
from kbisect.core.preparation import prepare
from kbisect.drivers import run
from kbisect.drivers.keeping import Keeper
from kbisect.drivers.watch import look, words
from kbisect.drivers.watch.look import Look
from kbisect.drivers.watch.memory import Breakage, Memory, recall, remember
from kbisect.history.hunks import pieces_of
from kbisect.history.repository import Repository
from kbisect.history.suspicion import Trace
from kbisect.model.errors import BadInput, EnvironmentProblem, OutOfTime
from kbisect.model.events import Notice, Step
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.result import Status
from kbisect.model.target import Target, digest
from kbisect.report.bugs import bugs_of
from kbisect.report.describe import describe, made_safe
from kbisect.report.words.releases import requirement
from kbisect.session.opening import Command, Session, open_session
from kbisect.store.folder import forget_earlier_runs, location, with_confirmed_repository
from kbisect.store.results import Writer

_STEPS_BACK = (1, 2, 4, 8)  # from a head that does not build


def watch(options: Options, command: Command) -> Writer:
    run.check(options)
    if options.releases:
        raise BadInput("`watch` follows a branch, and --releases has none.\nLeave --releases out.")
    folder = location(replace(options, good=None), "watch")  # --good is needed only once
    options = with_confirmed_repository(options, folder)
    with open_session(options, folder, command) as session:
        memory = Memory() if options.fresh else recall(folder)
        keeper = Keeper(session)
        keeper.lists_runs_after = max(session.journal.records, default=0)
        _orient(memory, session)
        try:
            found = _take_a_look(memory, session)
        except OutOfTime:
            keeper.writer.keep_only()
            keeper.add(words.paused(memory))
            return keeper.writer
        _write(found, memory, keeper, session)
        remember(memory, folder)
        _tidy(memory, keeper, session)
        return keeper.writer


def _repository(session: Session) -> Repository:
    assert session.catalog.repository
    return session.catalog.repository


def _orient(memory: Memory, session: Session) -> None:
    options = session.options
    repository = _repository(session)
    memory.name = digest(options.project, options.probe, options.command, options.backend)[:8]
    memory.project = options.project
    memory.upstream = repository.github
    if memory.start and repository.has(memory.start.id):
        return
    ref = options.good or session.here.users.version_of(options.project)
    if not ref:
        raise BadInput(
            f"The first look starts from the installed {options.project}, and there is none.\n"
            "Name a version that works, as in --good 3.7.0."
        )
    memory.start = repository.resolve(ref.partition("+")[0])
    memory.last_good = memory.start


def _take_a_look(memory: Memory, session: Session) -> Look | None:
    """None if there is nothing new to see."""
    repository = _repository(session)
    repository.update()
    tip = repository.resolve(session.options.bad or repository.default_branch)
    tip = replace(tip, label="")  # the branch's name will mean another commit tomorrow
    assert memory.start and memory.last_good
    if not (
        repository.has(memory.last_good.id) and session.catalog.precedes(memory.last_good, tip)
    ):
        memory.last_good = memory.start  # the branch was rewritten
    if _is_as_before(tip, memory, session):
        memory.head = tip
        return None

    prepare(memory.last_good, tip, session)
    head, head_run = _newest_that_builds(tip, session)
    if _is_as_before(head, memory, session):
        return None
    found = look.look_at(head, head_run, memory, session)
    if found.new and found.new.is_paused:
        raise OutOfTime
    if found.both_fail and not memory.open:
        _refuse(found.both_fail, memory, session)
    return found


def _is_as_before(head: Target, memory: Memory, session: Session) -> bool:
    """Whether the last head had the same files, and its run still counts with what the user has."""
    repository = _repository(session)
    if not (memory.head and repository.has(memory.head.id)):
        return False
    has_same_files = repository.content_key(memory.head.id) == repository.content_key(head.id)
    return has_same_files and memory.head_run in _runs_that_count(session)


def _runs_that_count(session: Session) -> dict[str, Observation]:
    journal = session.journal
    return {f"{journal.id} {record.number}": record.run for record in journal.current()}


def _newest_that_builds(tip: Target, session: Session) -> tuple[Target, Observation]:
    repository = _repository(session)
    session.notes(Step(f"Trying the newest commit, {tip.name}."))
    at_tip = look.run_head(tip, session)
    if not at_tip.untestable:
        return tip, at_tip
    ancestors = repository.git("rev-list", "--first-parent", "-9", tip.id).split()
    for steps in _STEPS_BACK:
        for commit in ancestors[steps : steps + 1]:
            head = repository.target(commit)
            head_run = look.run_head(head, session)
            if not head_run.untestable:
                session.notes(words.instead_of(tip, at_tip, head))
                return head, head_run
    raise EnvironmentProblem(
        f"{tip.name} cannot be tested, nor can the commits before it: "
        f"{at_tip.build_error or 'the script skips them'}\nThe next look tries again."
    )


def _refuse(ends: Ends, memory: Memory, session: Session) -> None:
    # The user may mend it in a way that kbisect cannot see.
    session.journal.retire(record for record in session.tester.records() if record.run.failed)
    raise BadInput(words.on_users_side(ends, memory.packages, session.here.python.packages))


def _write(found: Look | None, memory: Memory, keeper: Keeper, session: Session) -> None:
    """Brings the memory up to date, and then the result."""
    answer = None
    if found:
        found = _without_false_fixes(found, session)
        fresh = _note_breakages(found, memory, session)
        memory.status = _status(bool(fresh), bool(found.gone), memory)
        memory.head = found.head
        runs = _runs_that_count(session)
        memory.head_run = next(name for name, made in runs.items() if made is found.run)
        if not memory.open:
            memory.last_good = found.head
            memory.packages = dict(session.here.python.packages)
        fixes = [fix for _, fix in found.gone if fix]
        answer = found.new if fresh else None
        if memory.status == "fixed" and fixes:
            answer = fixes[0]
    else:
        session.notes(Notice("Nothing has changed, upstream or here, so nothing is run."))
    for breakage in memory.breakages:
        _note_releases(breakage, session)

    if answer:
        keeper.keep(replace(answer, releases=_by_ancestry(answer, session)))
        keeper.add(words.status(memory, is_news=True))
        remember(memory, session.folder)  # before the follow-ups, which may take long
        if memory.status == "broke":
            keeper.follow_up()
    else:
        keeper.writer.keep_only()
        keeper.add(words.standing(memory), words.status(memory, is_news=False))


def _without_false_fixes(found: Look, session: Session) -> Look:
    """After an edit of the script, a known bug can seem to be gone, and be found anew."""
    repository = _repository(session)
    findings = found.new.findings if found.new else ()
    keys = {_key_of(repository.target(finding.suspects[-1]), repository) for finding in findings}
    gone = [(breakage, fix) for breakage, fix in found.gone if breakage.key not in keys]
    return replace(found, gone=gone)


def _status(has_broken: bool, has_mended: bool, memory: Memory) -> Status:
    if has_broken:
        return "broke"
    if memory.open:
        return "still-broken"
    return "fixed" if has_mended else "works"


def _note_breakages(found: Look, memory: Memory, session: Session) -> list[Breakage]:
    """Returns the new ones."""
    for breakage, fix in found.gone:
        breakage.is_fixed = True
        if fix and fix.found[0].culprit:
            breakage.fix = fix.found[0].culprit.commit
    for breakage in memory.open:
        breakage.last_seen = found.head
    if not found.new:
        return []

    fresh = []
    repository = _repository(session)
    for bug in bugs_of(found.new):
        culprit = repository.target(bug.main.suspects[-1])
        key = _key_of(culprit, repository)
        known = next((breakage for breakage in memory.open if breakage.key == key), None)
        if known:  # it fails in other words, or one more test fails by it
            others = [old for old in known.findings if old.symptom.test]
            known.findings = [*others, *bug.findings]
            continue
        alone = replace(found.new, findings=tuple(bug.findings))
        part = made_safe(describe(alone, session, session.catalog), session)
        part = replace(part, screen=[], files={})
        fresh.append(Breakage(key, culprit, bug.findings, part, last_seen=found.head))
    memory.breakages = [old for old in memory.breakages if old.key not in {b.key for b in fresh}]
    memory.breakages += fresh
    return fresh


def _key_of(culprit: Target, repository: Repository) -> str:
    hunks = "".join(piece.text for piece in pieces_of(repository, culprit.id, Trace({})))
    return digest(culprit.subject, re.findall(r"(?m)^[-+].*", hunks))[:12]


def _releases_with(commit: Target, session: Session) -> list[str]:
    repository = _repository(session)
    if not repository.has(commit.id):
        return []
    return list(
        map(str, sorted(session.catalog.releases_with(commit.id, list(repository.releases))))
    )


def _note_releases(breakage: Breakage, session: Session) -> None:
    """By ancestry alone, since a look spends no run on releases."""
    with_fix = _releases_with(breakage.fix, session) if breakage.fix else []
    breakage.fix_released_in = "".join(with_fix[:1])
    affected = [v for v in _releases_with(breakage.culprit, session) if v not in with_fix]
    versions = [str(v) for v in _repository(session).releases if not v.is_prerelease]
    lifetime = Lifetime(Contains(None), affected=tuple(affected))
    project = session.options.project
    breakage.requirement = requirement(Releases(tuple(versions), {"": lifetime}), project)
    if versions and not (affected or breakage.is_fixed):
        breakage.requirement = f"{project}<={versions[-1]}"


def _by_ancestry(answer: Answer, session: Session) -> Releases | None:
    versions = [str(v) for v in _repository(session).releases if not v.is_prerelease]
    lifetimes = {}
    for finding in answer.found:
        assert finding.culprit
        having = _releases_with(finding.culprit.commit, session)
        lifetimes[finding.suspects[0]] = Lifetime(Contains(having[0] if having else None))
    return Releases(tuple(versions), lifetimes) if versions else None


def _tidy(memory: Memory, keeper: Keeper, session: Session) -> None:
    """Keeps only the runs that the result lists, and those that the next look can use."""
    ends = [memory.last_good, memory.head]
    files = {_repository(session).content_key(end.id) for end in ends if end}
    useful = [
        record.number
        for record in session.tester.records()
        if record.phase == "end" and _repository(session).has(record.target.id)
        if _repository(session).content_key(record.target.id) in files
    ]
    session.journal.keep_only({*useful, *keeper.writer.stored.runs})
    forget_earlier_runs(session.folder)
