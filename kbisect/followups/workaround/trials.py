"""Runs the user's own probe with a workaround, in a new interpreter."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Finding
from kbisect.core.claims import Judged
from kbisect.core.evidence import request_like, try_like, works
from kbisect.followups.workaround import script
from kbisect.followups.workaround.script import Mending
from kbisect.model.privacy import scrub
from kbisect.model.target import Target, digest
from kbisect.session.opening import Session
from kbisect.session.tester import AS_USUAL, Condition


def text_of(mendings: Sequence[Mending], finding: Finding, session: Session) -> str:
    module = finding.ends.bad_run.package or session.catalog.project.module
    return script.written(mendings, module, session.options.project)


def importing(text: str, session: Session) -> Condition:
    name = script.file_name(session.options.project).removesuffix(".py")
    env = (("KBISECT_IMPORT_NAME", name), ("KBISECT_IMPORT_TEXT", text))
    return Condition(f"with workaround {digest(text)[:6]}", env, hooks=("import",))


def tried(finding: Finding, target: Target, text: str, session: Session) -> Judged:
    """Without a text, the probe runs as it is."""
    condition = importing(text, session) if text else AS_USUAL
    request = replace(request_like(finding, target, condition), plain=True)
    return try_like(finding, [request], session.tester)[0]


def is_mended(finding: Finding, judged: Judged, has_other_bugs: bool) -> bool:
    """While another bug is left, the probe need not get to its end."""
    return judged.is_good and (has_other_bugs or works(judged.run, finding.ends.good_run))


def without_secrets(text: str, session: Session) -> str:
    return scrub(session.notes.as_user_sees(text), session.here.probe.secrets)
