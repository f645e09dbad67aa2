"""A search between two environments: the packages at fault, and their releases."""

from dataclasses import replace
from pathlib import Path

from kbisect.builds import sources
from kbisect.core.answer import Blocked, Differ, Ending, Paused, Route
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.preparation import brief_of, set_up
from kbisect.core.symptoms import announce
from kbisect.drivers.environments.all_causes import Mended, mend
from kbisect.drivers.environments.one_cause import Sifted
from kbisect.drivers.facts import Facts, OfEnvironments
from kbisect.model.errors import BadInput, OutOfTime
from kbisect.model.events import Emit, Note, Notice
from kbisect.model.options import Options
from kbisect.model.result import Reason
from kbisect.session.mixes import Mixes
from kbisect.session.parts import Session
from kbisect.session.tester import Pool
from kbisect.store import results


def search(session: Session) -> Facts:
    mixer, emit = session.builder.mixer, session.notes
    assert mixer
    mixes = Mixes(mixer)
    pythons = _pythons(mixes, emit)
    for record in session.journal.current():
        mixer.learn(record.run)
    try:
        set_up(session, mixes.good)
        other_python = bool(pythons) and not session.options.ray
        found = _investigate(brief_of(session), other_python, mixes, session.pool, emit)
    except OutOfTime:
        found = Paused()

    if isinstance(found, Mended):
        causes = [] if found.paused else [each for each in found.causes if each.at_fault]
        causes.sort(key=lambda each: each.at_fault[0][0] != session.options.project)
        searches = (_commit_search(each, mixes, session.options, session.folder) for each in causes)
        mixed = OfEnvironments(mixes, found, None, next(filter(None, searches), None))
        return Facts(session, mixes, [found.causes[0].searched], environments=mixed)
    is_python = found.ends and found.ends.good == mixes.own_python
    mixed = OfEnvironments(mixes, None, pythons if is_python else None, None)
    return Facts(session, mixes, [found], environments=mixed)


def _pythons(mixes: Mixes, emit: Emit) -> tuple[str, str] | None:
    """The Python versions of the good and the bad environment, if they are known to differ."""
    good, bad = mixes.mixer.good.python, mixes.mixer.python
    if good and good.minor != bad.minor:
        emit(Note(
            f"The good environment has Python {good.version}, and the bad one {bad.version}. "
            f"The good packages are tried on {bad.version} first."
        ))  # fmt: skip
        return good.version, bad.version
    if not mixes.mixer.differing():
        raise BadInput(
            f"{mixes.mixer.good.name} and {mixes.mixer.bad.name} have the same versions.\n"
            "Give --good-env an environment from before the upgrade."
        )
    return None


def _investigate(
    brief: Brief, other_python: bool, mixes: Mixes, pool: Pool, emit: Emit
) -> Mended | Ending:
    compared = compare_ends(mixes.good, mixes.bad, brief, pool)
    if not isinstance(compared, Differ) and mixes.add_overlooked():
        compared = compare_ends(mixes.good, mixes.bad, brief, pool)
    if not isinstance(compared, Differ) and other_python:
        at_home = compare_ends(mixes.own_python, mixes.bad, brief, pool)
        compared = at_home if isinstance(at_home, Differ) else compared
    if not isinstance(compared, Differ):
        return compared
    others = (*(each.description for each in compared.more), *compared.unsearched)
    announce(replace(compared, more=(), unsearched=others), emit)
    suspects = mixes.mixer.suspects()
    if compared.ends.good == mixes.own_python or not suspects:
        route = Route(compared.ends.good, mixes.bad, broke=True)
        return Blocked(compared.ends, compared.symptom, route, Reason.SAME_FILES)
    emit(Notice(f"Of the packages that differ, the probe needs {', '.join(suspects)}."))
    return mend(compared, brief, mixes, pool, emit)


def _commit_search(sifted: Sifted, mixes: Mixes, options: Options, folder: Path) -> Options | None:
    """The search between two releases, with every other package as it was in their runs."""
    name = sifted.at_fault[0][0]
    if options.releases or len(sifted.releases) != 2 or not sifted.bad_mix:
        return None
    # If the default package changed too, --repo is meant for that, unless this one names it.
    own = sources.installed(name, mixes.mixer.python)
    is_anothers = name != options.project and options.project in mixes.suspects()
    if own and options.repo == sources.repository_of(own):
        is_anothers = False
    return replace(
        options,
        package=name,
        repo=None if is_anothers else options.repo,
        good=sifted.releases[0],
        bad=sifted.releases[1],
        good_env=None,
        bad_env=None,
        python=mixes.mixer.build(sifted.bad_mix, options.project).python,
        ray=None,  # that Python is on this machine only
        out=str(folder / results.COMMIT),
        resume_from=None,
        fresh=False,
    )
