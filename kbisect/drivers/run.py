"""`kbisect run`: one search, whose answer is stored before anything else is tried."""

from dataclasses import replace
from functools import partial

from kbisect.core import rewrite
from kbisect.core.answer import Answer
from kbisect.core.culprits import with_earlier_changes
from kbisect.core.end_names import name_ends
from kbisect.core.goal import Goal
from kbisect.core.preparation import goal_of, prepare
from kbisect.core.release_runs import runs_to_spend
from kbisect.core.releases import try_releases
from kbisect.core.search import search
from kbisect.drivers import refit
from kbisect.drivers.keeping import Keeper, give_up_on_ends
from kbisect.followups import FOLLOW_UPS
from kbisect.model.errors import BadInput, OutOfTime
from kbisect.model.events import Notice, Step
from kbisect.model.options import Options
from kbisect.probe import saved_model
from kbisect.projects import project_named
from kbisect.report.words.culprits import naming
from kbisect.session.opening import Command, Session, open_session
from kbisect.store.folder import fitted_earlier, location, with_confirmed_repository
from kbisect.store.results import Writer


def run(options: Options, command: Command, tries_releases: bool = True) -> Writer:
    """Run again, it replays the journal and goes on."""
    check(options)
    options = saved_model.with_its_version(options)
    folder = location(options)
    if not project_named(options.project).github:
        options = with_confirmed_repository(options, folder)
    fitting = refit.Fitting(fitted_earlier(options, folder))
    while True:
        with open_session(options, folder, command, fitting.requirements) as session:
            answer = _search(session, fitting.may_downgrade)
            give_up_on_ends(answer, session.journal)
            another = refit.after(answer, fitting, options, session.here)
            if another is None:
                return _conclude(answer, session, tries_releases)
        fitting = another
        options = replace(options, resume_from=None, fresh=False)


def check(options: Options) -> None:
    options.check()
    for follow_up in FOLLOW_UPS:
        if options.releases and follow_up.needs_commit and follow_up.name in options.follow_ups:
            raise BadInput(
                f"--{follow_up.name} takes a commit apart, and --releases finds no commit.\n"
                "Leave one of them out."
            )


def _search(session: Session, may_downgrade: bool) -> Answer:
    options = session.options
    here = session.here
    installed_in = here.users if here.users.version_of(options.project) else here.python
    good, bad = name_ends(options, installed_in, session.catalog, session.notes)
    goal = _goal(session)
    if good:
        if_swapped = options.exchanged(good.name, bad.name, session.folder)
        goal = replace(goal, may_downgrade=may_downgrade, if_swapped=if_swapped)
        try:
            prepare(good, bad, session)
        except OutOfTime:
            return Answer()
    return search(good, bad, goal, session.catalog, session.tester, session.notes)


def _goal(session: Session) -> Goal:
    return replace(goal_of(session), trace=session.catalog.repository is not None)


def _conclude(answer: Answer, session: Session, tries_releases: bool) -> Writer:
    keeper = Keeper(session)
    keeper.keep(answer)
    for finding in answer.found[:1]:
        assert finding.culprit
        said = naming(finding, finding.culprit, session.catalog.noun)
        session.notes(Notice(f"{said} {finding.culprit.commit.subject}"))

    if answer.findings and not answer.is_paused:
        earlier = partial(_with_earlier_changes, session=session)
        keeper.improve("looking for an earlier change", earlier)
        if tries_releases:
            keeper.improve("trying releases", partial(_with_way_out, session=session))
    keeper.follow_up()
    return keeper.writer


def _with_earlier_changes(answer: Answer, session: Session) -> Answer:
    goal = _goal(session)
    return with_earlier_changes(answer, goal, session.catalog, session.tester, session.notes)


def _with_way_out(answer: Answer, session: Session) -> Answer:
    main = answer.findings[0]
    own_rewrite = session.catalog.project.rewrite
    if own_rewrite and rewrite.lies_in_rewrite(main, own_rewrite):
        session.notes(Step("Finding a version to install."))
        return replace(answer, rewrite=rewrite.ways_out(main, own_rewrite.heir, session))
    found = [finding for finding in answer.found if not finding.is_earlier]
    if not found:
        return answer
    session.notes(Step("Finding a version to install."))
    allowed = runs_to_spend(found[0])
    beside = session.here.beside
    releases = try_releases(found, allowed, beside, session.catalog, session.tester)
    return replace(answer, releases=releases)
