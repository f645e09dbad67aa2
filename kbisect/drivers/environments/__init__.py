"""A search between two environments: the packages at fault, their releases, and one's commit."""

from dataclasses import replace
from pathlib import Path

from kbisect.builds import sources
from kbisect.core.answer import Answer, Difference, Finding, Route
from kbisect.core.comparing import announce
from kbisect.core.ends import compare_ends
from kbisect.core.goal import Goal
from kbisect.core.preparation import goal_of, set_up
from kbisect.drivers import run
from kbisect.drivers.environments import words
from kbisect.drivers.environments.all_causes import Mended, mend
from kbisect.drivers.environments.one_cause import Cause
from kbisect.drivers.keeping import Keeper, give_up_on_ends
from kbisect.followups import FOLLOW_UPS
from kbisect.model.errors import BadInput, KbisectError, OutOfTime
from kbisect.model.events import Emit, Note, Notice, Step
from kbisect.model.options import Options
from kbisect.model.report import Part
from kbisect.model.result import Reason
from kbisect.report import markdown
from kbisect.report.describe import describe
from kbisect.session.mixes import Mixes
from kbisect.session.opening import Command, Session, open_session
from kbisect.store import results
from kbisect.store.folder import location
from kbisect.store.journal import Journal
from kbisect.store.results import Writer


def search_environments(options: Options, command: Command) -> Writer:
    run.check(options)
    folder = location(options)
    with open_session(options, folder, command) as session:
        writer, for_commit = _find_packages(session)
    if for_commit is None:
        return writer
    try:
        inner = run.run(for_commit, command, tries_releases=False)
    except (KbisectError, KeyboardInterrupt) as obstacle:
        writer.add(words.without_commit(obstacle, for_commit))
        return writer
    return with_commit(folder, inner, command.emit)


def with_commit(folder: Path, inner: Writer, emit: Emit) -> Writer:
    """Takes over what the search for the commit found. Without a commit, the release stands."""
    outer = Writer(folder, markdown.render, emit)
    own_runs = outer.stored.part("runs") or Part("runs")
    inner_runs = inner.stored.part("runs") or Part("runs")
    all_runs = own_runs.keys["runs"] + inner_runs.keys["runs"]
    searched = Journal(inner.folder).options
    assert searched
    parts = [replace(inner_runs, name="commit runs", keys={"runs": all_runs})]
    parts.append(words.about_commit(outer.stored, inner.stored, searched.project))
    if inner.stored.result().culprit:
        follow_ups = filter(None, (inner.stored.part(follow_up.name) for follow_up in FOLLOW_UPS))
        parts += follow_ups
    outer.add(*(_with_texts(part, inner.folder) for part in parts))
    outer.added = {"commit", *inner.added}
    return outer


def _with_texts(part: Part, folder: Path) -> Part:
    return replace(part, files={name: results.text_of(folder / name) for name in part.files})


def _find_packages(session: Session) -> tuple[Writer, Options | None]:
    """Also gives the options of the search that goes on from a release to its commit."""
    assert session.builder.mixer
    mixes = Mixes(session.builder.mixer)
    pythons = _differing_pythons(mixes, session.notes)
    for record in session.journal.current():
        mixes.mixer.learn(record.run)
    try:
        set_up(session, mixes.good)
        tries_other_python = bool(pythons) and not session.options.ray
        found = _search(goal_of(session), tries_other_python, mixes, session)
    except OutOfTime:
        found = Answer()
    for note in words.notes(mixes):
        session.notes(Note(note))

    keeper = Keeper(session)
    if isinstance(found, Answer):
        give_up_on_ends(found, session.journal)
        if pythons and found.findings and found.findings[0].ends.good == mixes.own_python:
            keeper.keep(found, words.blaming_python(found.findings[0], pythons, session))
        else:
            keeper.keep(found)
        return keeper.writer, None

    first = found.causes[0]
    answer = Answer(Difference(first.finding.ends, (first.finding.symptom,)), (first.finding,))
    if not first.at_fault:
        keeper.keep(answer, describe(answer, session, mixes))
        return keeper.writer, None
    keeper.keep(answer, words.blaming_packages(found, mixes, session))
    session.notes(Notice(words.headline(found, mixes)))
    return keeper.writer, None if found.is_paused else _for_commit(found, mixes, session)


def _differing_pythons(mixes: Mixes, emit: Emit) -> tuple[str, str] | None:
    """The Python versions of the good and the bad environment, if they are known to differ."""
    good = mixes.mixer.good.python
    bad = mixes.mixer.python
    if good and good.minor != bad.minor:
        said = f"The good environment has Python {good.version}, and the bad one {bad.version}."
        emit(Note(f"{said} The good packages are tried on {bad.version} first."))
        return good.version, bad.version
    if not mixes.mixer.differing():
        raise BadInput(
            f"{mixes.mixer.good.name} and {mixes.mixer.bad.name} have the same versions.\n"
            "Give --good-env an environment from before the upgrade."
        )
    return None


def _search(
    goal: Goal, tries_other_python: bool, mixes: Mixes, session: Session
) -> Mended | Answer:
    tester = session.tester
    emit = session.notes
    emit(Step("Comparing the two environments."))
    compared = compare_ends(mixes.good, mixes.bad, goal, tester)
    if not isinstance(compared, Difference) and mixes.add_overlooked():
        compared = compare_ends(mixes.good, mixes.bad, goal, tester)
    if not isinstance(compared, Difference) and tries_other_python:
        on_own_python = compare_ends(mixes.own_python, mixes.bad, goal, tester)
        if isinstance(on_own_python, Difference):
            compared = on_own_python
    if not isinstance(compared, Difference):
        return Answer(compared)

    others = (*(symptom.description for symptom in compared.symptoms[1:]), *compared.unsearched)
    difference = replace(compared, symptoms=compared.symptoms[:1], unsearched=others)
    announce(difference, emit)
    ends = difference.ends
    if ends.good == mixes.own_python or not mixes.mixer.suspects():
        route = Route(ends.good, mixes.bad, broke=True)
        finding = Finding(ends, difference.symptom, route, "inconclusive", Reason.SAME_FILES)
        return Answer(difference, (finding,))
    emit(
        Step(f"Of the packages that differ, your script needs {', '.join(mixes.mixer.suspects())}.")
    )
    return mend(difference, goal, mixes, tester, emit)


def _for_commit(mended: Mended, mixes: Mixes, session: Session) -> Options | None:
    """Of several causes, the default package has its commit found first."""
    options = session.options
    causes = [cause for cause in mended.causes if len(cause.releases) == 2 and cause.bad_mix]
    if options.releases or not causes:
        return None
    cause = min(causes, key=lambda cause: cause.package != options.project)
    assert cause.bad_mix
    return replace(
        options,
        package=cause.package,
        repo=options.repo if _is_repository_of(cause, mixes, options) else None,
        good=cause.releases[0],
        bad=cause.releases[1],
        good_env=None,
        bad_env=None,
        # Every other package stays as it was in the runs of those two releases.
        python=mixes.mixer.build(cause.bad_mix, options.project).python,
        ray=None,  # that Python is on this machine only
        out=str(session.folder / results.COMMIT),
        resume_from=None,
        fresh=False,
    )


def _is_repository_of(cause: Cause, mixes: Mixes, options: Options) -> bool:
    """If the default package changed too, --repo is meant for that, unless this one names it."""
    if cause.package == options.project or options.project not in mixes.suspects():
        return True
    installed = sources.installed(cause.package, mixes.mixer.python)
    return bool(installed and options.repo == sources.repository_of(installed))
