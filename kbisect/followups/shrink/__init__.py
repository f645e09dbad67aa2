"""Writes a short script that tells a culprit from its parent as the user's probe does.

`reducing.py` and `trials.py` make the runs. The other files only turn code into other code.
"""

from dataclasses import asdict

from kbisect.core.answer import Answer
from kbisect.followups.shrink import words
from kbisect.followups.shrink.reducing import Refusal, Shrunk, shrink
from kbisect.followups.shrink.trials import REPRODUCER
from kbisect.model.report import Code, Heading, Part, Position, Prose, Section, command
from kbisect.model.result import Reproducer
from kbisect.report.issue import SCRIPT
from kbisect.report.words.commands import Invocation, as_typed
from kbisect.report.words.releases import is_open
from kbisect.session.opening import Session


def follow(answer: Answer, session: Session) -> Part:
    shrunk = shrink(answer.found[0], session)
    if not isinstance(shrunk, Shrunk):
        return Part(
            "shrink",
            keys={"reproducer": None},
            screen=[Section(Position.MORE, [Prose(words.why_not(shrunk))])],
            is_paused=shrunk is Refusal.BUDGET,
        )

    script = Code(shrunk.script, "python")
    report = [Section(Position.TOP, [script], name=SCRIPT)]
    if shrunk.stands_alone:
        report.append(Section(Position.END, [], name="rest of script"))
    if shrunk.stands_alone and session.catalog.project.has_backends:
        as_test = Code(shrunk.as_test, "python")
        report.append(Section(Position.END, [as_test], "The script as a test in Keras"))
    path = as_typed(Invocation.of(session).users_folder / REPRODUCER)
    reproducer = Reproducer(REPRODUCER, shrunk.script.count("\n"), shrunk.stands_alone)
    return Part(
        "shrink",
        keys={"reproducer": asdict(reproducer)},
        screen=[
            Section(Position.TOP, [Heading(f"{REPRODUCER}:"), script], name="changes"),
            Section(Position.MORE, [Prose(words.about(shrunk, str(path)))]),
        ],
        report=report,
        files={REPRODUCER: shrunk.script},
        is_paused=not shrunk.is_whole,
    )


def unasked(answer: Answer, session: Session) -> Part | None:
    """A reproducer is offered for a bug that is worth reporting."""
    if not answer.found or answer.rewrite or session.here.probe.is_model or session.options.flaky:
        return None
    finding = answer.found[0]
    can_be_checked = finding.symptom.sign(finding.ends.bad_run) and not finding.certainty.flaky
    if not (can_be_checked and is_open(finding, answer.releases)):
        return None
    said = Prose("For a short script with the same bug and none of your data:")
    offer = command(Invocation.of(session).follow_up("shrink"))
    return Part("shrink", screen=[Section(Position.MORE, [said, offer])])
