"""An answer in, its part of the result out: the keys, the last screen, the report and the diff."""

from dataclasses import replace

from kbisect.core.answer import Answer, Finding
from kbisect.history import hunks
from kbisect.model import secrets
from kbisect.model.privacy import each_text, printable, scrub
from kbisect.model.records import dump, load
from kbisect.model.report import Code, Part, Position, Prose, Section
from kbisect.model.units import plural
from kbisect.report import issue, screen
from kbisect.report.keys import keys_of
from kbisect.report.words import culprits, suites
from kbisect.session.catalog import Targets
from kbisect.session.opening import Session

DIFF = "culprit.diff"
_DISCARDED = (
    "Runs with a shortcut, such as the warm start, disagreed with other runs, so they were "
    "discarded. The answer rests on whole runs in new interpreters."
)


def describe(answer: Answer, session: Session, targets: Targets) -> Part:
    repository = targets.repository
    main = answer.findings[0] if answer.findings else None
    pieces = []
    if repository and main and main.culprit:
        pieces = hunks.pieces_of(repository, main.culprit.commit.id, answer.trace)
    tally = suites.tally_of(answer)
    notes = suites.other_tests(tally) if tally else []
    if main:
        notes += _notes_on(main, session, targets.noun)
    if main and pieces and answer.trace.is_whole and not any(piece.reached for piece in pieces):
        notes.append(
            f"None of the code that {main.suspects[0][:12]} changed ran at {main.ends.good.name} "
            f"or {main.ends.bad.name}, so read its diff with care."
        )
    notes = list(dict.fromkeys([*session.notes.texts, *notes]))
    return Part(
        "answer",
        keys=keys_of(answer, session.options.flaky),
        screen=screen.sections(answer, notes, session, targets),
        report=issue.sections(answer, notes, session, targets),
        files={DIFF: hunks.as_patch(pieces)} if pieces else {},
        title=issue.title(answer, session, targets),
        repository=repository.github if repository else "",
        is_paused=answer.is_paused,
    )


def _notes_on(finding: Finding, session: Session, noun: str) -> list[str]:
    records = session.journal.current()
    notes = []
    if finding.culprit:
        notes += culprits.other_moves(finding, finding.culprit, noun, records)
    if finding.shortcuts_misled:
        notes.append(_DISCARDED)
    notes.append(culprits.step_limit(finding, session.options.steps, records))
    return list(filter(None, notes))


def made_safe(part: Part, session: Session) -> Part:
    """Nothing in it holds a secret, and only the screen holds a home folder."""
    known = session.here.probe.secrets
    as_user_sees = session.notes.as_user_sees

    def for_others(text: str) -> str:
        return scrub(as_user_sees(text), known)

    def for_the_user(text: str) -> str:
        return secrets.hide(printable(as_user_sees(text)), known)

    data = each_text(dump(replace(part, screen=[], files={})), for_others)
    data["screen"] = each_text(dump(part.screen), for_the_user)
    safe = replace(load(Part, data), files=part.files)
    hidden = _hidden_in(safe)
    if hidden and part.title:
        said = Prose(f"The report hides {plural(hidden, 'thing')} that may be secret.")
        safe.report.append(Section(Position.END, [said]))
    return safe


def _hidden_in(part: Part) -> int:
    """Only code counts, since the sentences repeat what stands there."""
    blocks = (block for section in part.report for block in section.blocks)
    return sum(block.text.count(secrets.HIDDEN) for block in blocks if isinstance(block, Code))
