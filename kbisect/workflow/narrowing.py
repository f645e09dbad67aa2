"""The loop between the pure search and the lab."""

from collections.abc import Callable, Sequence
from functools import cache

from kbisect.model.events import Progress
from kbisect.model.observation import Judgement, Phase
from kbisect.model.target import Target
from kbisect.search import flaky, next_step
from kbisect.search.steps import Contradiction, Outcome, Pick, Question, Test, Trial
from kbisect.symptoms.failures import words
from kbisect.workflow.bench import Bench
from kbisect.workflow.lab import Request


class ShortcutMisled(Exception):
    """A warm or traced run disagrees with another run of the same files."""


def trials(bench: Bench) -> list[Trial]:
    lab = bench.lab
    return [
        Trial(
            record.target.id,
            verdict.value,
            record.phase,
            record.run.fresh,
            " ".join(words(verdict.detail)) if verdict.value == "skip" else "",
        )
        for record in lab.journal.counting()
        if record.phase != "explain" and (verdict := lab.verdict(record))
    ]


def verdicts(bench: Bench, targets: Sequence[Target], phase: Phase) -> list[Judgement]:
    """One run of each, judged by the symptom."""
    lab = bench.lab
    assert lab.symptom is not None
    requests = [bench.request(target, phase, lab.symptom.limits) for target in targets]
    records = lab.gather(requests, usable=lab.verdict)
    return [verdict.value for record in records if (verdict := lab.verdict(record))]


def narrow(
    bench: Bench, question: Question, ends: Sequence[Target], left: Callable[[Sequence[str]], None]
) -> Outcome:
    """Tests commits until the verdicts settle on an outcome. `left` hears of the suspects."""
    lab = bench.lab
    assert lab.symptom is not None
    limits, named = lab.symptom.limits, {end.id: end for end in ends}
    target = cache(lambda id: named.get(id) or bench.catalog.target(id))
    picks: dict[Request, Pick] = {}

    def request(pick: Pick) -> Request:
        request = bench.request(target(pick.id), pick.phase, limits, pick.fresh)
        picks[request] = pick
        return request

    while True:
        known = trials(bench)
        running = [picks[each] for each in lab.running]
        step = next_step(question, known, running, lab.runner.slots)
        if not isinstance(step, Test):
            break
        left(step.suspects)
        if step.noisy and not question.flaky:
            lab.note(
                "Two runs of the same commit disagree, so the probe is flaky. The search repeats "
                f"runs until it is {flaky.CONFIDENCE_UNFLAGGED:.0%} sure."
            )
        for pick in step.moot:
            lab.cancel(request(pick))
        for pick in step.picks:
            lab.start(request(pick))
        seconds = step.runs_left * lab.typical_seconds() / lab.runner.slots
        bench.emit(Progress(len(step.suspects), bench.catalog.noun, step.runs_left, seconds))
        if len(step.picks) == lab.runner.slots == 1 and not bench.timed:
            lab.prepare(map(target, _after(question, known, step.picks[0])))
        lab.wait()

    lab.prepare([])
    for unwanted in lab.running:
        lab.cancel(unwanted)
    if isinstance(step, Contradiction):
        raise ShortcutMisled
    return step


def _after(question: Question, known: list[Trial], pick: Pick) -> list[str]:
    """The commits that could be next, whichever way this run turns out."""
    outcomes: tuple[Judgement, ...] = ("good", "bad")
    steps = (
        next_step(question, [*known, Trial(pick.id, verdict, pick.phase, pick.fresh)])
        for verdict in outcomes
    )
    likely = (step for step in steps if isinstance(step, Test) and step.picks)
    return [step.picks[0].id for step in likely if pick.phase == "search"]
