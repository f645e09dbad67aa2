"""`kbisect explain` and the other commands that start from a stored answer."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kbisect.core.answer import Answer, Finding
from kbisect.core.evidence import request_like, try_like
from kbisect.core.preparation import prepare
from kbisect.core.stored import restored
from kbisect.drivers import environments
from kbisect.drivers.keeping import Keeper
from kbisect.drivers.run import run
from kbisect.followups import FollowUp
from kbisect.model.errors import BadInput, EnvironmentProblem
from kbisect.model.events import Notice
from kbisect.model.options import Options
from kbisect.model.report import Part, Position, Prose, Section
from kbisect.model.result import Reason
from kbisect.session.opening import Command, Session, open_session
from kbisect.store import results
from kbisect.store.journal import Journal
from kbisect.store.results import COMMIT, Writer


def options_for(follow_up: FollowUp, folder: Path, given: Mapping[str, Any]) -> Options:
    """Those of the search, but for what is `given` now. Refuses a search without a culprit."""
    result = results.finished(folder)
    options = Journal(folder).options
    if result.reason == Reason.REWRITE:
        raise BadInput(
            f"That change came with a rewrite of the whole package, so `{follow_up.name}` has no "
            "commit to start from.\nRun that search again to see what you can install instead."
        )
    if options is None or not (
        result.culprit or any(symptom.culprit for symptom in result.symptoms)
    ):
        raise BadInput(
            f"The search in {folder} named no single commit, so `{follow_up.name}` has nothing to "
            "start from.\nRun that search again to see what to try next."
        )
    if options.good_env:
        if not (folder / COMMIT / results.RESULT).exists():
            raise BadInput(
                f"That search found a release among several packages, and `{follow_up.name}` needs "
                "a commit.\nRun that search again to see what to install."
            )
        return options_for(follow_up, folder / COMMIT, given)
    if options.releases and follow_up.needs_commit:
        raise BadInput(
            f"That search found a release, and `{follow_up.name}` takes a commit apart.\n"
            f"To find the commit, run:\n  {options.suggestion(releases=False)}"
        )
    if not os.path.isdir(options.cwd):  # the result folder has come from another machine
        options = replace(options, cwd=os.getcwd(), python=None)
    options = replace(options, out=str(folder), budget=None, verbose=False)
    return replace(options, follow_ups=(follow_up.name,), **given)


def follow(follow_up: FollowUp, options: Options, command: Command) -> Writer:
    folder = Path(options.out or "")
    writer = _from_stored_answer(follow_up, options, folder, command)
    if writer is None:
        # An earlier release stored no answer, so the search is made again from its journal.
        bad = options.bad or _bad_end(Journal(folder), options)
        run(replace(options, bad=bad, follow_ups=()), command, tries_releases=folder.name != COMMIT)
        writer = _from_stored_answer(follow_up, options, folder, command)
    if writer is None:
        raise BadInput(f"The search in {folder} names no commit any more.\nSee its report.md.")
    if folder.name == COMMIT:
        return environments.with_commit(folder.parent, writer, command.emit)
    return writer


def _bad_end(journal: Journal, options: Options) -> str:
    """It was the installed version then, which need not be the installed one now."""
    refs = list(journal.refs)
    return refs[1 if options.good else 0].partition(" ")[2]


def _from_stored_answer(
    follow_up: FollowUp, options: Options, folder: Path, command: Command
) -> Writer | None:
    fitted = Journal(folder).fitted
    with open_session(options, folder, command, fitted, is_follow_up=True) as session:
        answer = restored(results.read(folder).answer, session.journal)
        if not (answer and answer.found):
            return None
        prepare(answer.found[0].ends.good, answer.found[0].ends.bad, session)
        keeper = Keeper(session, answer)
        keeper.add(_about_changes(answer, session))
        keeper.follow_up(insisting_on=follow_up.name)
        return keeper.writer


def _about_changes(answer: Answer, session: Session) -> Part:
    if not session.changed:
        return Part("changes")
    since = f"Since the search, there is a change in {session.changed}."
    session.notes(Notice(f"{since} Checking that the bug is still there."))
    _require_the_bug(answer.found[0], since, session)
    said = f"{since} The bug is still there, and the runs after the search use what you have now."
    section = Section(Position.MORE, [Prose(said)])
    return Part("changes", screen=[section], report=[section])


def _require_the_bug(finding: Finding, since: str, session: Session) -> None:
    clean, affected = finding.sides
    requests = [request_like(finding, clean), request_like(finding, affected)]
    at_clean, at_affected = try_like(finding, requests, session.tester)
    if at_clean.is_good and at_affected.is_bad:
        return
    search_again = replace(session.options, follow_ups=()).command_line()
    raise EnvironmentProblem(
        f"{since} With that, the bug no longer shows as it did:\n"
        f"  {clean.name}  {at_clean.verdict.detail}\n"
        f"  {affected.name}  {at_affected.verdict.detail}\n"
        f"The result is kept. Undo that change, or search again:\n  {search_again}"
    )
