"""A whole search, between commits, releases or environments.

Run again, it replays the journal and goes on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kbisect.core.answer import Alike, Ends, Unusable
from kbisect.core.ends import may_be_unfit
from kbisect.drivers import environments, versions
from kbisect.drivers.facts import Facts
from kbisect.drivers.refit import refitted
from kbisect.model.events import Emit
from kbisect.model.options import Options
from kbisect.probe import saved_model
from kbisect.projects import project_named
from kbisect.session.parts import open_session
from kbisect.session.scheduler import Ask
from kbisect.store.folder import location, with_confirmed_repository, with_earlier_refit
from kbisect.symptoms import startup


@contextmanager
def search(options: Options, show: Emit, ask: Ask | None, advise: bool = True) -> Iterator[Facts]:
    """`advise` is off where another search gives the pin."""
    options.check()
    options = saved_model.with_its_version(options)
    folder = location(options)
    options = with_earlier_refit(options, folder)
    if not project_named(options.project).github:
        options = with_confirmed_repository(options, folder)
    if options.good_env:
        with open_session(options, folder, show, ask) as session:
            yield _retiring_failures(environments.search(session))
        return
    before_fitting_bad_end = None
    fits_bad_end = True
    while True:
        with open_session(options, folder, show, ask) as session:
            facts = _retiring_failures(versions.search(session, advise, fits_bad_end))
            first = facts.endings[0]
            if not isinstance(first, Alike | Unusable):
                yield facts
                return
            if fits_bad_end and _only_bad_end_is_unfit(first.ends):
                before_fitting_bad_end = before_fitting_bad_end or options
            refit = refitted(first.ends, options, session.here) if fits_bad_end else None
            if not (refit or before_fitting_bad_end):
                yield facts
                return
        if refit is None:  # there is no other bug, so its crash is what the user means
            refit = before_fitting_bad_end or options
            before_fitting_bad_end = None
            fits_bad_end = False
        options = replace(refit, resume_from=None, fresh=False)


def _only_bad_end_is_unfit(ends: Ends) -> bool:
    return may_be_unfit(ends) and not startup.moved_on(ends.good_run)


def _retiring_failures(facts: Facts) -> Facts:
    """The user may mend why the good end failed, and type the same command again."""
    first, journal = facts.endings[0], facts.session.journal
    if isinstance(first, Alike | Unusable) and first.ends.good_run.failed:
        journal.retire(record for record in journal.current() if record.run.failed)
    return facts
