"""Fills several slots: asks the policy what it would run after each likely verdict."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice

from kbisect.model.observation import Judgement
from kbisect.search.policy import Choice, decide
from kbisect.search.steps import Continue, Evidence, Pick, Question, Step, Trial

_WORTH_STARTING = 0.1  # a run that is less likely to be needed leaves its slot idle


def next_step(
    question: Question,
    evidence: Evidence,
    running: Sequence[Pick] = (),
    slots: int = 1,
    ahead: int = 0,
) -> Step:
    """What to run on the free slots and up to `ahead` runs beyond them, or the outcome."""
    first = decide(question, evidence)
    if not isinstance(first, Choice):
        return first
    wanted = list(islice(_likeliest_runs(question, evidence, first, running), slots + ahead))
    moot = tuple((Counter(running) - Counter(wanted)).elements())
    new = list(wanted)
    kept = Counter(running) & Counter(wanted)
    for pick in kept.elements():
        new.remove(pick)
    free = max(0, slots - kept.total())
    belief = first.belief
    is_flaky = bool(belief.verdicts.old & belief.verdicts.new)
    return Continue(
        picks=tuple(new[:free]),
        suspects=question.graph.names(belief.suspects()),
        runs_left=first.runs_left,
        likely=question.graph.names(belief.suspects(0.9 if is_flaky else 0.5)),
        moot=moot,
        ahead=tuple(new[free:]),
        flaky=is_flaky,
    )


def _likeliest_runs(
    question: Question, evidence: Evidence, first: Choice, running: Sequence[Pick]
) -> Iterator[Pick]:
    """Walks the tree of verdicts, likeliest branch first. A run may serve several branches."""
    order = count()
    branches: list[tuple[float, int, Evidence, tuple[Pick, ...]]] = [
        (-1, next(order), evidence, ())
    ]
    given: Counter[Pick] = Counter()
    while branches:
        minus_likely, _, evidence, path = heapq.heappop(branches)
        choice = decide(question, evidence) if path else first
        if not isinstance(choice, Choice):
            continue
        unused = (Counter(running) - Counter(path)).elements()
        pick = next(filter(choice.can_use, unused), choice.pick)
        path = (*path, pick)
        if path.count(pick) > given[pick]:
            given[pick] += 1
            yield pick
        shown = choice.belief.rates()[question.graph[pick.id]]
        verdicts: dict[Judgement, float] = {"bad": shown, "good": 1 - shown}
        for verdict, probability in verdicts.items():
            if -minus_likely * probability >= _WORTH_STARTING:
                after = evidence.adding(Trial(pick.id, verdict, pick.plain, pick.seed))
                heapq.heappush(branches, (minus_likely * probability, next(order), after, path))
