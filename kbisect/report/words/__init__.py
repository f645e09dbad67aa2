"""Puts the facts of a search into words."""

from dataclasses import replace

from kbisect.core.answer import Alike, Unusable
from kbisect.core.dead_ends import is_users_fault
from kbisect.drivers.environments import words as packages
from kbisect.drivers.facts import Facts
from kbisect.model.errors import BadInput
from kbisect.model.events import Note
from kbisect.report.words import advice
from kbisect.report.words.conclusion import Written, conclude


def write_up(facts: Facts) -> Written:
    session, first, mixed = facts.session, facts.endings[0], facts.environments
    if isinstance(first, Alike | Unusable) and is_users_fault(first.ends):
        raise BadInput("\n".join(advice.about_ends(first, session.options, session.here.users)))
    for note in packages.notes(mixed.mixes) if mixed else ():
        session.notes(Note(note))
    written = conclude(facts)
    findings = written.findings
    if mixed and mixed.mended and mixed.mended.causes[0].at_fault:
        findings = packages.with_packages(findings, mixed.mended, mixed.mixes, session.options)
    elif mixed and mixed.pythons:
        findings = packages.blaming_python(findings, *mixed.pythons)
    return replace(written, findings=findings)
