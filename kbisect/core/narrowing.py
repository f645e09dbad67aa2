"""The loop between the pure search and the runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from kbisect.core.answer import Unfinished
from kbisect.core.evidence import Jury
from kbisect.core.shortcuts import NO_OPENING, Opening
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit, Notice, Progress
from kbisect.model.observation import NEW_SEED
from kbisect.model.target import Target
from kbisect.search.joint import next_steps
from kbisect.search.steps import Pick, Question, Settled, Test
from kbisect.session.tester import Pool, Request, typical_seconds
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.chance import Hints

_REPEATING = "Repeating runs, since a bug that shows only sometimes can pass one by luck."
_FLAKY = "Two runs of the same version disagree, so this takes more runs than usual."


def narrow(
    questions: Sequence[Question],
    symptoms: Sequence[Symptom],
    hints: Hints,
    target: Callable[[str], Target],
    noun: str,
    pool: Pool,
    emit: Emit,
    opening: Opening = NO_OPENING,
) -> list[Settled | Unfinished]:
    """Tests commits until the verdicts settle for each symptom. Every run is judged for all."""
    target, say_once = cache(target), cache(lambda text: emit(Notice(text)))
    juries = [Jury(symptom, hints) for symptom in symptoms]
    ahead = 0 if any(symptom.timed for symptom in symptoms) else pool.ahead
    picks: dict[Request, Pick] = {}

    def request(pick: Pick, symptom: Symptom, only: tuple[str, ...]) -> Request:
        request = Request.judged(target(pick.id), pick.phase, symptom, pick.plain)
        request = replace(request, only=only, seed=request.seed or pick.seed or NEW_SEED)
        if pick.phase == "search" and not pick.plain and pick.seed == opening.seed:
            request = replace(request, forks=opening.forks)
        picks[request] = pick
        return request

    while True:
        records = pool.records()
        evidence = [jury.evidence(records) for jury in juries]
        pool.steer([], [each for each in pool.running if each not in picks])
        running = [picks[each] for each in pool.running]
        steps, lead = next_steps(questions, evidence, running, pool.slots, ahead)
        so_far = [Unfinished(step.suspects) if isinstance(step, Test) else step for step in steps]
        if lead is None:
            pool.steer([], pool.running)
            return so_far
        step, symptom = steps[lead], symptoms[lead]
        assert isinstance(step, Test)
        if step.flaky:
            say_once(_FLAKY)
        elif any(pick.phase == "confirm" for pick in (*running, *step.picks)):
            say_once(_REPEATING)

        going = [
            (s, each) for s, each in zip(symptoms, steps, strict=True) if isinstance(each, Test)
        ]
        only = tuple(s.test for s, _ in going) if any("::" in s.test for s, _ in going) else ()
        under_way = pool.running
        moot = []
        for pick in step.moot:
            moot.append(next(each for each in under_way if picks[each] == pick))
            under_way.remove(moot[-1])
        wanted = [request(pick, symptom, only) for pick in step.picks]
        likely = [request(pick, symptom, only) for pick in step.ahead]
        try:
            pool.steer(wanted, moot, likely)
            left = {each.suspects: each.runs_left for _, each in going}
            seconds = sum(left.values()) * typical_seconds(records) / pool.slots
            emit(Progress(len(set().union(*left)), noun, sum(left.values()), seconds))
            pool.wait([each.target for each in likely])
        except OutOfTime:
            return so_far
