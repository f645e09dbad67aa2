"""From a belief and the cost of a run: the run that tells most, or the answer.

The search stops when the chance of being wrong, times what a wrong answer costs a person, is less
than the cost of another run.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count, pairwise
from operator import mul

from kbisect.model.observation import Judgement, Phase
from kbisect.model.result import Reason
from kbisect.search.belief import Belief, believe
from kbisect.search.nodes import Nodes, holds, members, newest, set_of, single, size, without
from kbisect.search.steps import (
    Certainty,
    Evidence,
    Found,
    NoChange,
    Pick,
    Question,
    Range,
    Settled,
)

# Costs, in seconds of a person's time.
_WRONG_COMMIT = 6 * 3600
MISSED_BUG = 1800  # of hearing that nothing differs, when something does
_AROUND_A_RUN = 30  # building, starting and looking on

_MOST_DOUBT = 0.03  # however long a run takes
_MOST_DOUBT_IF_BY_CHANCE = 0.05
_BLAMING_NOISE = 30  # times as bad as blaming another commit for a real change
RUN_LIMIT = 200
_NO_GAIN = 1e-6
_MOST_TRIES = 12
_TURNS = 3
# A stretch that fails alike throughout is sampled until no gap exceeds this share of the suspects.
_STRETCH_SAMPLING = 1 / 4
_BETWEEN_SKIPS = 1e-3  # small, so that the edges of a broken stretch are found first


@dataclass(frozen=True)
class Choice:
    """The next run, and the belief that asks for it."""

    pick: Pick
    belief: Belief
    gains: list[float]
    needed: tuple[Pick, ...] = ()  # the plain runs that the likeliest answer still lacks

    def can_use(self, running: Pick) -> bool:
        """Whether a run that is already under way is worth waiting for."""
        graph = self.belief.graph
        node = graph[running.id]
        if running.seed not in (None, self.belief.verdicts.seed_for(node)) and not running.plain:
            return False
        if running.plain and any(graph[pick.id] == node for pick in self.needed):
            return True
        return self.gains[node] > max(self.gains) / 4

    @property
    def runs_left(self) -> int:
        belief = self.belief
        unknown = -sum(mass * math.log(mass) for mass in belief.culprit if mass)
        each = math.log(2) * (1 - belief.chance / 2 if belief.chance > 0.5 else 1)
        doubt = min(belief.chance, 1 - max(belief.culprit))
        repeats = math.log2(max(1, doubt / _doubt_allowed(belief)))
        return max(len(self.needed), math.ceil(unknown / each + repeats), 1)


def _doubt_allowed(belief: Belief) -> float:
    by_cost = min(_MOST_DOUBT, (belief.question.seconds + _AROUND_A_RUN) / _WRONG_COMMIT)
    if belief.prior.repeats:
        return by_cost
    # Few probes race, so a small doubt overall can be a large one for those that do.
    return min(by_cost, _MOST_DOUBT_IF_BY_CHANCE * max(belief.prior.chance, belief.chance))


def tries(chance: float, seconds: float, stake: float = 0, rate: float = 0.5) -> int:
    """How many runs of one version must pass before it counts as free of the symptom.

    `chance` is that of a symptom which shows only at `rate`, and `stake` the cost of missing it.
    """
    allowed = min(1, (seconds + 1) / stake) if stake else 1
    odds = chance / max(1 - chance, 1e-3)
    return next(n for n in count(1) if odds * (1 - rate) ** n < allowed or n == _MOST_TRIES)


def decide(question: Question, evidence: Evidence) -> Choice | Settled:
    decision = _decide(believe(question, evidence), evidence)
    whole = tuple(trial for trial in evidence.trials if not trial.guess)
    if isinstance(decision, Choice) or len(whole) == len(evidence.trials):
        return decision
    # Guesses may lead the way, but the answer must stand without them.
    again = decide(question, replace(evidence, trials=whole))
    return (
        replace(again, pick=replace(again.pick, plain=True)) if isinstance(again, Choice) else again
    )


def _decide(belief: Belief, evidence: Evidence) -> Choice | Settled:
    graph, allowed, runs = belief.graph, _doubt_allowed(belief), len(evidence.trials)
    if belief.unchanged >= 1 - _MOST_DOUBT:
        return NoChange(_certainty(belief, belief.unchanged))

    may_work = _may_work(belief)
    leading = _leading(belief, may_work)
    gains = list(map(mul, belief.gains(with_seed=False), may_work))
    fresh = _use_seed(belief, gains, may_work)
    mass = belief.mass(leading)
    doubt = 1 - mass + (_BLAMING_NOISE - 1) * belief.unchanged
    needed = _needed(belief, leading)
    if evidence.prior.drifts and doubt < allowed and not needed:
        needed = _next_in_turn(belief, leading, evidence)
    best = max(range(len(gains)), key=gains.__getitem__)
    is_stuck = gains[best] < _NO_GAIN or runs >= RUN_LIMIT

    if needed and mass > 0.9 and runs < RUN_LIMIT:
        return Choice(needed[0], belief, gains, needed)
    if doubt < allowed and not needed:
        return _answer(belief, leading, mass)
    if is_stuck:
        if belief.unchanged > 0.5:
            return NoChange(_certainty(belief, belief.unchanged))
        left = belief.suspects(1 - _MOST_DOUBT)
        certainty = _certainty(belief, belief.mass(left))
        if runs >= RUN_LIMIT:
            return Range(graph.names(left), Reason.RUN_LIMIT, certainty)
        return Range(graph.names(left), Reason.SKIPPED, certainty)
    pick = _pick(belief, best, _pays_to_run_plain(belief, best))
    return Choice(replace(pick, seed=None) if holds(fresh, best) else pick, belief, gains, needed)


def _use_seed(belief: Belief, gains: list[float], may_work: list[float]) -> Nodes:
    """Raises the gains where the showing seed tells more. Returns where a new one clearly does."""
    fresh, open_nodes = 0, belief.verdicts.open_to_seed
    with_seed = belief.gains(with_seed=True) if open_nodes else []
    for node in members(open_nodes):
        gain = with_seed[node] * may_work[node]
        if gains[node] > 2 * gain:
            fresh |= single(node)
        else:
            gains[node] = gain
    return fresh


def _certainty(belief: Belief, confidence: float) -> Certainty:
    return Certainty(confidence, belief.chance, belief.rate, belief.verdicts.seed, belief.misled)


def _answer(belief: Belief, leading: Nodes, mass: float) -> Settled:
    graph, certainty = belief.graph, _certainty(belief, mass)
    last = graph.ids[newest(leading)]
    if size(leading) > 1 or graph[last] in belief.skips:
        return Range(graph.names(leading), Reason.SKIPPED, certainty)
    broken = [parent for parent in graph.parents[last] if graph[parent] in belief.skips]
    return Range((*broken, last), Reason.SKIPPED, certainty) if broken else Found(last, certainty)


def _may_work(belief: Belief) -> list[float]:
    """For each node, how likely a run is to give a verdict. Broken commits come in stretches."""
    graph, skips = belief.graph, belief.skips
    old = graph[graph.old]
    may_work = [float(node >= old) for node in range(len(graph.ids))]
    if not skips:
        return may_work
    suspects = size(belief.suspects())
    tested = sorted({old, len(graph.ids) - 1, *belief.verdicts.runs, *skips})
    for low, high in pairwise(tested):
        gap = high - low
        worth_a_look = (
            skips.get(low) != skips.get(high)
            or gap - 1 > _STRETCH_SAMPLING * suspects
            or suspects <= 2 / _STRETCH_SAMPLING
        )
        for node in range(max(low + 1, old), high):
            if low in skips and high in skips:
                away = min(node - low, high - node) / gap
                may_work[node] = _BETWEEN_SKIPS * away if worth_a_look else 0.0
            elif low in skips or high in skips:
                may_work[node] = (node - low if low in skips else high - node) / gap
    for node in skips:
        may_work[node] = 0.0
    return may_work


def _leading(belief: Belief, may_work: list[float]) -> Nodes:
    """The likeliest culprit, with those that no run could tell from it."""
    graph, masses = belief.graph, belief.culprit
    if not belief.skips:
        return single(max(members(graph.candidates), key=masses.__getitem__))
    testable = set_of(node for node, may in enumerate(may_work) if may)
    groups: dict[Nodes, list[int]] = defaultdict(list)
    for node in members(belief.suspects()):
        groups[graph.descendants[node] & testable].append(node)
    return set_of(max(groups.values(), key=lambda nodes: sum(masses[node] for node in nodes)))


def _needed(belief: Belief, leading: Nodes) -> tuple[Pick, ...]:
    """No answer rests on shortcuts: its edges, and one of its skips, must have run plain."""
    question, graph, verdicts = belief.question, belief.graph, belief.verdicts
    nodes = list(members(leading))
    wanted: dict[int, tuple[str, Judgement]] = {
        graph[parent]: (parent, question.old_verdict)
        for node in nodes
        for parent in graph.parents[graph.ids[node]]
        if not holds(leading, graph[parent])
    }
    wanted[nodes[-1]] = graph.ids[nodes[-1]], question.new_verdict
    wanted = {node: each for node, each in wanted.items() if node not in belief.skips}
    skipped = [node for node in nodes if node in verdicts.skips]
    if skipped and not any(verdicts.ran_plain(node, "skip") for node in skipped):
        wanted[skipped[0]] = graph.ids[skipped[0]], "skip"
    return tuple(
        replace(_pick(belief, node, plain=True), id=id)
        for node, (id, verdict) in wanted.items()
        if not verdicts.ran_plain(node, verdict)
    )


def _next_in_turn(belief: Belief, leading: Nodes, evidence: Evidence) -> tuple[Pick, ...]:
    """A machine's speed drifts, so only runs that take turns show a gap between two commits."""
    question, graph = belief.question, belief.graph
    new = graph.ids[newest(leading)]
    old = graph.parents[graph.ids[members(leading)[0]]][0]
    expected = {graph[old]: question.old_verdict, graph[new]: question.new_verdict}
    if expected.keys() & belief.skips.keys():
        return ()
    last, in_turns = None, 0
    for trial in (trial for trial in evidence.trials if trial.id in graph):
        node = graph[trial.id]
        in_turns = 0 if expected.get(node) != trial.verdict else 1 if node == last else in_turns + 1
        if in_turns == 2 * _TURNS:
            return ()
        last = node
    return (_pick(belief, graph[old if last == graph[new] else new], plain=True),)


def _pick(belief: Belief, node: int, plain: bool) -> Pick:
    graph, verdicts = belief.graph, belief.verdicts
    id = graph.new if node == graph[graph.new] and node in verdicts.runs else graph.ids[node]
    phase: Phase = "confirm" if node in verdicts.runs else "search"
    return Pick(id, phase, plain or belief.misled, verdicts.seed_for(node))


def _pays_to_run_plain(belief: Belief, node: int) -> bool:
    """If the node ends up in the last pair, a plain run now saves another one later."""
    graph, suspects = belief.graph, belief.suspects()
    if any(run.plain for run in belief.verdicts.runs.get(node, ())):
        return False
    children = without(graph.descendants[node] & suspects, single(node))
    near = [n for n in members(children) if node in graph.above[n]]
    near += [node] if holds(suspects, node) else []
    # The mean with an even share, since the weights often overstate their favourite.
    share = (sum(belief.culprit[n] for n in near) + len(near) / size(suspects)) / 2
    return share >= belief.question.saving - 1e-9
