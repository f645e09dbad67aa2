"""Several searches that read the same runs."""

import math
from collections.abc import Sequence

from kbisect.search.nodes import holds
from kbisect.search.slots import next_step
from kbisect.search.steps import Continue, Evidence, Pick, Question, Step


def next_steps(
    questions: Sequence[Question],
    evidence: Sequence[Evidence],
    running: Sequence[Pick] = (),
    slots: int = 1,
    ahead: int = 0,
) -> tuple[list[Step], int | None]:
    """Each search's step, and which of them to follow. None once all have settled.

    Searches whose verdicts have always agreed are one, until a run tells them apart.
    """
    keys = list(zip(questions, evidence, strict=True))
    groups: dict[object, tuple[int, Step]] = {}
    for index, (question, own) in enumerate(keys):
        if (question, own) not in groups:
            within = [pick for pick in running if pick.id in question.graph]
            free = slots - len(running) + len(within)
            groups[question, own] = index, next_step(question, own, within, free, ahead)
    going = {index: step for index, step in groups.values() if isinstance(step, Continue)}

    def gain(index: int) -> float:
        pick = going[index].picks[0]
        return sum(_bits(questions[other], step, pick) for other, step in going.items())

    # With several slots one search keeps the lead, since the runs under way are its own.
    lead = (
        max(going, key=gain)
        if slots == 1 and len(going) > 1 and not running
        else next(iter(going), None)
    )
    return [groups[key][1] for key in keys], lead


def _bits(question: Question, step: Continue, pick: Pick) -> float:
    """How much a run of this commit is expected to tell one search."""
    graph = question.graph
    if pick.id not in graph:
        return 0.0
    nodes = [graph[id] for id in step.suspects]
    before = graph.ancestors[graph[pick.id]]
    total = sum(question.weights[node] for node in nodes)
    share = sum(question.weights[node] for node in nodes if holds(before, node)) / (total or 1)
    return -sum(part * math.log2(part) for part in (share, 1 - share) if part > 0)
