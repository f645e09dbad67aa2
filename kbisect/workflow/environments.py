"""A whole search between two environments: the packages, the release, and Keras's commit."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from kbisect.model.errors import BadInput, EnvironmentProblem, OutOfTime
from kbisect.model.events import Emit, Note, Notes, Notice
from kbisect.model.observation import Limits
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.model.result import Findings, Reason
from kbisect.session.mixes import Mixes, open_mixes
from kbisect.session.opening import open_session
from kbisect.session.scheduler import Ask
from kbisect.session.tester import Pool
from kbisect.store import results
from kbisect.store.folder import location
from kbisect.symptoms import table
from kbisect.workflow import run
from kbisect.workflow.claims import WayOut
from kbisect.workflow.endings import Blocked, Differ, Ending, Paused, Route
from kbisect.workflow.explain import Answers
from kbisect.workflow.phases.ends import Brief, compare_ends
from kbisect.workflow.phases.mending import Mended, mend
from kbisect.workflow.phases.setting_up import set_up
from kbisect.workflow.phases.sifting import Sifted
from kbisect.workflow.summary import packages
from kbisect.workflow.summary.conclusion import conclude
from kbisect.workflow.symptoms import announce


def search(
    options: Options, show: Emit, ask: Ask | None, as_markdown: Callable[[Findings], str]
) -> tuple[Findings, Path]:
    options.check()
    wanted, folder, emit = table.parse(options.bad_if, options.ask), location(options), Notes(show)
    begun, catalog = time.monotonic(), partial(open_mixes, options, emit)
    session = open_session(options, wanted, folder, catalog, emit, ask)
    with session as (here, mixes, journal, pool, setup):
        pythons = _pythons(mixes, emit)
        for record in journal.current():
            mixes.mixer.learn(record.run)
        limits = Limits(steps=options.steps, timeout=options.timeout_seconds)
        brief = Brief(wanted, limits, here.hints(options))
        emit.names = here.probe.cell_names
        try:
            if setup:
                set_up(setup, mixes.good, limits.timeout, folder, emit)
            found = _investigate(brief, bool(pythons), mixes, pool, emit)
        except OutOfTime:
            found = Paused()
        ending = found.causes[0].searched if isinstance(found, Mended) else found
        run.refuse_users_fault(ending, options, here, journal)
        for note in packages.notes(mixes):
            emit(Note(note))
        findings, _ = conclude([ending], Answers(), WayOut(), options, here, mixes, journal, emit)
        keras = None
        if isinstance(found, Mended) and found.causes[0].at_fault:
            findings = packages.with_packages(findings, found, mixes, options)
            searches = (_keras_search(each, mixes, options, folder) for each in found.causes)
            keras = None if found.paused else next(filter(None, searches), None)
        elif pythons and ending.ends and ending.ends.good == mixes.own_python:
            findings = packages.blaming_python(findings, *pythons)
        results.save(folder, findings, as_markdown(findings), "", "")
    if keras:
        if budget := options.budget_seconds:
            keras = replace(keras, budget=f"{max(0.001, budget + begun - time.monotonic()):.3f}")
        findings = _with_commit(findings, keras, show, ask, as_markdown)
        inner = folder / results.COMMIT
        patches = (results.stored_patch(inner, name) for name in (results.DIFF, results.PATCH))
        results.save(folder, findings, as_markdown(findings), *patches)
    return findings, folder


def _pythons(mixes: Mixes, emit: Emit) -> tuple[str, str] | None:
    """The good environment's and the bad one's, if they are known to differ."""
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
    emit(Notice(f"{packages.differ_in(mixes)} The probe needs {', '.join(suspects)}."))
    return mend(compared, brief, mixes, pool, emit)


def _keras_search(sifted: Sifted, mixes: Mixes, options: Options, folder: Path) -> Options | None:
    """Between the two releases, with every other package as it was in their runs."""
    is_keras = sifted.at_fault[0][0] == "keras" and len(sifted.releases) == 2
    if options.releases or not (is_keras and sifted.bad_mix):
        return None
    return replace(
        options,
        good=sifted.releases[0],
        bad=sifted.releases[1],
        good_env=None,
        bad_env=None,
        python=mixes.mixer.build(sifted.bad_mix).python,
        out=str(folder / results.COMMIT),
        resume_from=None,
        fresh=False,
    )


def _with_commit(
    findings: Findings,
    keras: Options,
    show: Emit,
    ask: Ask | None,
    as_markdown: Callable[[Findings], str],
) -> Findings:
    show(Notice(findings._story.headline))
    try:
        return packages.with_commit(
            findings, run.search(keras, show, ask, as_markdown, advise=False)[0]
        )
    except (BadInput, EnvironmentProblem) as obstacle:
        note = scrub(f"Its commit is not known: {str(obstacle).partition(chr(10))[0]}")
        return replace(
            findings, _story=replace(findings._story, notes=[*findings._story.notes, note])
        )
