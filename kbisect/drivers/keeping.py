"""Stores an answer at once, and then whatever follows from it. Nothing later can lose it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kbisect.core.answer import Answer, NoDifference
from kbisect.core.second_tries import is_users_fault
from kbisect.core.stored import as_stored
from kbisect.followups import FOLLOW_UPS, FollowUp
from kbisect.model.errors import BadInput, KbisectError, OutOfTime, machine_errors
from kbisect.model.report import Part, Position, Section, paragraphs
from kbisect.report import markdown
from kbisect.report.describe import describe, made_safe
from kbisect.report.runs import runs_part
from kbisect.report.words import advice
from kbisect.report.words.commands import Invocation
from kbisect.session.opening import Session
from kbisect.store.journal import Journal
from kbisect.store.results import Writer


def give_up_on_ends(answer: Answer, journal: Journal) -> None:
    """The user may mend why the good end failed, and type the same command again."""
    if isinstance(answer.compared, NoDifference) and answer.compared.ends.good_run.failed:
        journal.retire(record for record in journal.current() if record.run.failed)


class Keeper:
    """Writes the result of one session."""

    def __init__(self, session: Session, answer: Answer | None = None) -> None:
        """`answer` is one that is stored already."""
        self.writer = Writer(session.folder, markdown.render, session.notes)
        self.lists_runs_after = 0  # the number of the last run that the result leaves out
        self._session = session
        self._answer = answer or Answer()
        self._troubles: list[str] = []
        self._is_stopped = False

    def keep(self, answer: Answer, part: Part | None = None) -> None:
        """`part` describes it, where a driver has words of its own."""
        session = self._session
        if isinstance(answer.compared, NoDifference) and is_users_fault(answer.compared.ends):
            said = advice.about_ends(answer.compared, Invocation.of(session))
            raise BadInput(f"{said.headline}\n{said.text}")
        part = part or describe(answer, session, session.catalog)
        stored = self.writer.stored
        earlier = stored.part("answer")
        if not (earlier and answer.found and earlier.keys.get("suspects") == part.keys["suspects"]):
            self.writer.keep_only("answer")  # the follow-ups were about something else
        stored.search_id = session.journal.id
        stored.answer = as_stored(answer, session.journal)
        stored.runs = []
        self._answer = answer
        self.add(part)

    def add(self, *parts: Part) -> None:
        """The list of runs is brought up to date too."""
        journal = self._session.journal
        stored = self.writer.stored
        numbers = {*stored.runs, *(record.number for record in journal.current())}
        stored.runs = sorted(number for number in numbers if number > self.lists_runs_after)
        records = [journal.records[number] for number in stored.runs if number in journal.records]
        troubles = paragraphs("\n".join(self._troubles))
        always = (
            runs_part(self._answer, records),
            Part("troubles", screen=[Section(Position.MORE, troubles)]),
        )
        self.writer.add(*(made_safe(part, self._session) for part in (*parts, *always)))

    def improve(self, doing: str, step: Callable[[Answer], Answer]) -> None:
        """`doing` names the step to the user, should it fail."""
        if self._is_stopped:
            return
        with self._at_no_loss(doing):
            answer = step(self._answer)
            if answer != self._answer:
                self.keep(answer)

    def follow_up(self, insisting_on: str = "") -> None:
        """If the one that the user insists on fails, so does their command."""
        for follow_up in FOLLOW_UPS:
            if follow_up.name == insisting_on:
                self._follow(follow_up)
            elif not self._is_stopped:
                with self._at_no_loss(f"running `{follow_up.name}`"):
                    self._follow(follow_up)

    def _follow(self, follow_up: FollowUp) -> None:
        session = self._session
        if follow_up.name in session.options.follow_ups and self._answer.found:
            self.add(follow_up.code.follow(self._answer, session))
            return
        earlier = self.writer.stored.part(follow_up.name)
        if earlier and (earlier.keys or earlier.report):  # it has been run, and not only offered
            return
        part = follow_up.code.unasked(self._answer, session)
        if part or earlier:
            self.add(part or Part(follow_up.name))

    @contextmanager
    def _at_no_loss(self, doing: str) -> Iterator[None]:
        try:
            with machine_errors(passing=(OutOfTime,)):
                yield
        except OutOfTime:
            trouble = f"The time budget ended while {doing}. Run the same command to go on."
        except KeyboardInterrupt:
            self._is_stopped = True
            trouble = f"You stopped it while {doing}. Run the same command to go on."
        except KbisectError as error:
            trouble = f"The answer stands, but something went wrong while {doing}:\n{error}"
        else:
            return
        self._troubles.append(trouble)
        self.add()
