"""A search between two commits or two releases, then `explain` and the pin."""

from contextlib import suppress
from dataclasses import replace

from kbisect.core.answer import Blocked, Paused, Searched
from kbisect.core.claims import WayOut
from kbisect.core.end_names import name_ends
from kbisect.core.evidence import sides_of
from kbisect.core.preparation import brief_of, set_up
from kbisect.core.releases import way_out
from kbisect.core.rewrite import let_heir_stand_in, lies_in_rewrite, ways_out
from kbisect.core.search import investigate
from kbisect.drivers.facts import Facts
from kbisect.followups.explain import explain_all
from kbisect.followups.models.parting import where_they_part
from kbisect.followups.models.uncompiled import works_without_training
from kbisect.followups.shrink.reducing import shrink
from kbisect.model.errors import OutOfTime
from kbisect.search.steps import Found
from kbisect.session.catalog import open_catalog
from kbisect.session.parts import Session


def search(session: Session, advise: bool, fits_bad_end: bool) -> Facts:
    options, here, pool, emit = session.options, session.here, session.pool, session.notes
    catalog = open_catalog(session.builder, session.journal, emit)
    installed_in = here.users if here.users.version_of(options.project) else here.python
    good, bad = name_ends(options, installed_in, catalog, emit)
    let_heir_stand_in([good, bad] if good else [], session, catalog)
    try:
        if good:
            set_up(session, good)
        brief = brief_of(session, trace=catalog.repository is not None)
        brief = replace(brief, fits_bad_end=fits_bad_end and good is not None)
        if good:
            brief = replace(brief, exchanged=options.exchanged(good.name, bad.name, session.folder))
        endings = investigate(good, bad, brief, catalog, pool, emit)
    except OutOfTime:
        endings = [Paused()]

    explained = explain_all(endings, session, catalog) if options.explain else []
    first, rewrite, way = endings[0], None, WayOut()
    own = catalog.project.rewrite
    if own and isinstance(first, Blocked | Searched) and lies_in_rewrite(first, own):
        rewrite = ways_out(first, own.heir, session, catalog)
    else:
        searches = [e for e in endings if isinstance(e, Searched) and advise and not e.earlier]
        beside = None if here.python == here.users else here.beside
        way = way_out(searches, options.project, beside, options.explain, catalog, pool)

    found = next(
        (e for e in endings if isinstance(e, Searched) and isinstance(e.result, Found)), None
    )
    parted, wants_models = None, options.explain or here.probe.is_model
    with suppress(OutOfTime):
        if rewrite and first.ends and not first.ends.bad_run.failed:
            parted = where_they_part(first.ends.good, first.ends.bad, first.ends, pool)
        elif found and not rewrite and wants_models and found.ends.bad_run.backend:
            parted = where_they_part(*sides_of(found, catalog), found.ends, pool)
    loads_uncompiled = False
    with suppress(OutOfTime):
        if found and here.probe.is_model:
            loads_uncompiled = works_without_training(found.ends, here.probe, pool)
    shrunk = shrink(found, catalog, session) if found and options.shrink else None
    return Facts(
        session,
        catalog,
        endings,
        explained,
        way,
        parted=parted,
        rewrite=rewrite,
        shrunk=shrunk,
        loads_uncompiled=loads_uncompiled,
    )
