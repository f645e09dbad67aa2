"""A whole search, between commits, releases or environments.

Run again, it replays the journal and goes on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kbisect.model.events import Emit
from kbisect.model.options import Options
from kbisect.probe import saved_model
from kbisect.projects import project_named
from kbisect.session.parts import open_session
from kbisect.session.scheduler import Ask
from kbisect.store.folder import location, with_confirmed_repository, with_earlier_refit
from kbisect.workflow import environments, versions
from kbisect.workflow.endings import Alike, Unusable
from kbisect.workflow.facts import Facts
from kbisect.workflow.phases.refit import refitted


@contextmanager
def search(options: Options, show: Emit, ask: Ask | None, advise: bool = True) -> Iterator[Facts]:
    """`advise` is off where another search gives the pin."""
    options.check()
    options = saved_model.with_its_version(options)
    folder = location(options)
    options = with_earlier_refit(options, folder)
    if not project_named(options.project).github:
        options = with_confirmed_repository(options, folder)
    while True:
        with open_session(options, folder, show, ask) as session:
            if options.good_env:
                facts = environments.search(session)
            else:
                facts = versions.search(session, advise)
            first, journal, refit = facts.endings[0], session.journal, None
            if isinstance(first, Alike | Unusable) and first.ends.good_run.failed:
                # The user may mend the cause, and type the same command again.
                journal.retire(record for record in journal.current() if record.run.failed)
            if isinstance(first, Alike | Unusable) and not options.good_env:
                refit = refitted(first.ends, options, session.here)
            if refit is None:
                yield facts
                return
        options = replace(refit, resume_from=None)
