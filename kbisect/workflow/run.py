"""A whole search: set up, compare the ends, narrow, explain, and store the result.

Run again, it replays the journal and goes on.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from kbisect.model.errors import BadInput, OutOfTime
from kbisect.model.events import Emit, Notes
from kbisect.model.observation import Limits
from kbisect.model.options import Options
from kbisect.model.result import Findings
from kbisect.session.catalog import open_catalog, pinned
from kbisect.session.machine import Machine
from kbisect.session.opening import open_session
from kbisect.session.scheduler import Ask
from kbisect.store import results
from kbisect.store.folder import location, with_earlier_refit
from kbisect.store.journal import Journal
from kbisect.symptoms import table
from kbisect.workflow.endings import Alike, Ending, Paused, Searched, Unusable
from kbisect.workflow.explain.resuming import answer_all
from kbisect.workflow.investigation import investigate
from kbisect.workflow.phases import dead_ends
from kbisect.workflow.phases.ends import Brief
from kbisect.workflow.phases.naming import name_ends
from kbisect.workflow.phases.refitting import refitted
from kbisect.workflow.phases.releasing import way_out
from kbisect.workflow.phases.setting_up import set_up
from kbisect.workflow.summary import advice
from kbisect.workflow.summary.conclusion import conclude


def search(
    options: Options,
    show: Emit,
    ask: Ask | None,
    as_markdown: Callable[[Findings], str],
    advise: bool = True,
) -> tuple[Findings, Path]:
    """`advise` is off where a search between environments gives the pin."""
    options.check()
    wanted, folder, emit = table.parse(options.bad_if, options.ask), location(options), Notes(show)
    options, refit = with_earlier_refit(options, folder), None
    session = open_session(options, wanted, folder, open_catalog, emit, ask)
    with session as (here, catalog, journal, pool, setup):
        emit.names = here.probe.cell_names
        pin, python = partial(pinned, catalog, journal, emit), here.python
        good, bad = name_ends(
            options,
            here.users if here.users.version_of(options.project) else python,
            catalog,
            pin,
            emit,
        )
        limits = Limits(steps=options.steps, timeout=options.timeout_seconds)

        try:
            if setup and good:
                set_up(setup, good, limits.timeout, folder, emit)
            brief = Brief(wanted, limits, here.hints(options), trace=catalog.repository is not None)
            endings = investigate(good, bad, brief, options, python, catalog, pin, pool, emit)
        except OutOfTime:
            endings = [Paused()]
        if isinstance(first := endings[0], Alike | Unusable):
            refit = refitted(first.ends, options, here)
        refuse_users_fault(first, options, here, journal)
        if not refit:
            answers = answer_all(endings, options, here, catalog, pin, pool, folder)
            searches = [each for each in endings if isinstance(each, Searched) and not each.earlier]
            beside = None if here.python == here.users else here.beside
            way = way_out(
                searches if advise else [], options.project, beside, options.explain, catalog, pool
            )
            findings, diff = conclude(endings, answers, way, options, here, catalog, journal, emit)
            results.save(folder, findings, as_markdown(findings), diff, answers.patch)
            return findings, folder
    return search(replace(refit, resume_from=None), show, ask, as_markdown, advise)


def refuse_users_fault(ending: Ending, options: Options, here: Machine, journal: Journal) -> None:
    if isinstance(ending, Alike | Unusable):
        journal.retire(r for r in journal.current() if r.run.failed and ending.ends.good_run.failed)
        if dead_ends.is_users_fault(ending.ends):
            raise BadInput("\n".join(advice.about_ends(ending, options, here.users)))
