"""Answers a maintainer's next questions about a culprit."""

from dataclasses import asdict, replace

from kbisect.core.answer import Answer, Finding
from kbisect.followups.explain import conditions, patches, releases, words
from kbisect.history.hunks import pieces_of
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Step
from kbisect.model.report import Block, Heading, Part, Position, Prose, Section, command
from kbisect.model.result import Explanation, Hunk
from kbisect.report.words.commands import Invocation
from kbisect.session.opening import Session

_IN_THE_REPORT = "Which lines do it, which releases have it, and when it happens"


def follow(answer: Answer, session: Session) -> Part:
    """Each culprit is explained by its first symptom. The first one gives the keys and patch."""
    by_culprit = {finding.suspects: finding for finding in reversed(answer.found)}
    findings = [finding for finding in answer.found if by_culprit[finding.suspects] is finding]
    part = Part("explain")
    blocks: list[Block] = []
    try:
        for finding in findings:
            if len(findings) > 1:
                blocks.append(Heading(f"About {finding.suspects[0][:12]}"))
            _explain(finding, answer, session, part if finding is findings[0] else None, blocks)
    except OutOfTime:
        part = replace(part, is_paused=True)

    for_maintainers = [block for block in blocks if not words.is_for_the_user(block)]
    part.report.append(Section(Position.MORE, for_maintainers, _IN_THE_REPORT))
    part.screen.append(Section(Position.TOP, blocks, name="changes"))
    if part.is_paused:
        again = command(Invocation.of(session).follow_up("explain"))
        said = Prose("The time budget ended before the commit was explained. To go on, run:")
        part.screen.append(Section(Position.MORE, [said, again]))
    return part


def unasked(answer: Answer, session: Session) -> None:
    return None


def _explain(
    finding: Finding, answer: Answer, session: Session, part: Part | None, blocks: list[Block]
) -> None:
    """Adds each answer as it comes, so that a budget that ends costs only the later ones."""
    tester = session.tester
    repository = session.catalog.repository
    assert repository
    session.notes(Step(f"Taking {finding.suspects[0][:12]} apart."))
    pieces = pieces_of(repository, finding.suspects[0], answer.trace)
    shipped = sorted((piece for piece in pieces if piece.ships), key=lambda piece: piece.order)

    smallest = patches.smallest_change(finding, shipped, tester)
    blocks += words.smallest(finding, smallest, len(shipped))
    if part:
        hunks = [Hunk(piece.path, piece.header + piece.text) for piece in smallest]
        part.keys["explanation"] = asdict(Explanation(hunks))

    undoing = patches.mend_bad_end(finding, smallest, shipped, tester)
    blocks += words.undoing(finding, undoing, is_saved=bool(part))
    if part and undoing.judged.is_good:
        part.files[words.PATCH] = undoing.patch

    reach = releases.which_releases(finding, session.catalog, tester)
    blocks += words.reach(finding, reach, session.options, session.catalog)

    if finding.ends.bad_run.backend:
        variations = conditions.when_it_happens(finding, session)
        blocks += words.variations(finding, variations, session.here.probe.sets_backend)
