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
from kbisect.search.belief import Belief
from kbisect.search.nodes import Nodes, holds, members, newest, set_of, single, size, without
from kbisect.search.steps import (
    Certainty,
    Conclusion,
    Evidence,
    Found,
    NoChange,
    Pick,
    Question,
    Range,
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
_PLAIN_RUNS_IN_A_DISPUTE = 3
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


def decide(question: Question, evidence: Evidence) -> Choice | Conclusion:
    """The commit to run next, or the conclusion if another run is not worth its cost."""
    decision = _decide(question, evidence)
    whole = tuple(trial for trial in evidence.trials if not trial.guess)
    if isinstance(decision, Choice) or len(whole) == len(evidence.trials):
        return decision
    # Guesses may lead the way, but the answer must stand without them.
    decision = _decide(question, replace(evidence, trials=whole))
    if isinstance(decision, Choice):
        return replace(decision, pick=replace(decision.pick, plain=True))
    return decision


def _decide(question: Question, evidence: Evidence) -> Choice | Conclusion:
    belief = Belief(question, evidence.trials, evidence.prior)
    if belief.unchanged >= 1 - _MOST_DOUBT:
        return _unless_disputed(belief)

    may_work = _may_work(belief)
    leading = _leading(belief, may_work)
    mass = belief.mass(leading)
    doubt = 1 - mass + (_BLAMING_NOISE - 1) * belief.unchanged
    is_sure = doubt < _doubt_allowed(belief) or _only_changes_the_form(belief, leading)
    needed = _needed(belief, leading)
    if evidence.prior.drifts and is_sure and not needed:
        needed = _next_in_turn(belief, leading, evidence)
    if is_sure and not needed:
        return _answer(belief, leading, mass)
    if len(evidence.trials) >= RUN_LIMIT:
        return _without_answer(belief, Reason.RUN_LIMIT)

    gains, better_with_new_seed = _gains(belief, may_work)
    if needed and (is_sure or mass > 0.9):
        return Choice(needed[0], belief, gains, needed)
    best = max(range(len(gains)), key=gains.__getitem__)
    if gains[best] < _NO_GAIN:
        return _without_answer(belief, Reason.SKIPPED)
    pick = _pick(belief, best, _pays_to_run_plain(belief, best))
    if holds(better_with_new_seed, best):
        pick = replace(pick, seed=None)
    return Choice(pick, belief, gains, needed)


def _unless_disputed(belief: Belief) -> Choice | NoChange:
    """What looks like chance may be a shortcut's doing, which only more plain runs can show."""
    for node, runs in belief.verdicts.runs.items():
        plain = [run.verdict for run in runs if run.plain]
        quick = [run.verdict for run in runs if not run.plain]
        is_disputed = plain and len(quick) > 1 and set(quick).isdisjoint(plain)
        if is_disputed and len(plain) < _PLAIN_RUNS_IN_A_DISPUTE:
            pick = _pick(belief, node, plain=True)
            return Choice(pick, belief, belief.gains(with_seed=False), (pick,))
    return NoChange(_certainty(belief, belief.unchanged))


def _only_changes_the_form(belief: Belief, leading: Nodes) -> bool:
    """Such a commit is only a step on the way to the culprit, and so is not worth any repeats."""
    graph = belief.graph
    if size(leading) > 1 or belief.chance > 0.5:
        return False
    commit = newest(leading)
    pair = [graph[graph.parents[graph.ids[commit]][0]], commit]
    without_it, with_it = pair if belief.question.broke else reversed(pair)
    runs = belief.verdicts.runs
    shows_it = any(run.verdict == "bad" for run in runs.get(with_it, ()))
    return shows_it and any(run.other_form for run in runs.get(without_it, ()))


def _gains(belief: Belief, may_work: list[float]) -> tuple[list[float], Nodes]:
    """How much a run of each node would tell, and the nodes that should get a new seed.

    The others are run under the seed that has shown the symptom, where that can tell anything.
    """
    gains = list(map(mul, belief.gains(with_seed=False), may_work))
    better_with_new_seed = 0
    if not belief.verdicts.open_to_seed:
        return gains, better_with_new_seed
    with_known_seed = belief.gains(with_seed=True)
    for node in members(belief.verdicts.open_to_seed):
        gain = with_known_seed[node] * may_work[node]
        if gains[node] > 2 * gain:
            better_with_new_seed |= single(node)
        else:
            gains[node] = gain
    return gains, better_with_new_seed


def _without_answer(belief: Belief, reason: Reason) -> Conclusion:
    if belief.unchanged > 0.5:
        return NoChange(_certainty(belief, belief.unchanged))
    left = belief.suspects(1 - _MOST_DOUBT)
    return Range(belief.graph.names(left), reason, _certainty(belief, belief.mass(left)))


def _certainty(belief: Belief, confidence: float) -> Certainty:
    return Certainty(confidence, belief.chance, belief.rate, belief.verdicts.seed)


def _answer(belief: Belief, leading: Nodes, mass: float) -> Conclusion:
    graph = belief.graph
    certainty = _certainty(belief, mass)
    last = graph.ids[newest(leading)]
    if size(leading) > 1 or graph[last] in belief.skips:
        return Range(graph.names(leading), Reason.SKIPPED, certainty)
    broken = [parent for parent in graph.parents[last] if graph[parent] in belief.skips]
    if broken:
        return Range((*broken, last), Reason.SKIPPED, certainty)
    return Found(last, certainty)


def _may_work(belief: Belief) -> list[float]:
    """For each node, how likely a run is to give a verdict. Broken commits come in stretches."""
    graph = belief.graph
    skips = belief.skips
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
    graph = belief.graph
    masses = belief.culprit
    if not belief.skips:
        return single(max(members(graph.candidates), key=masses.__getitem__))
    testable = set_of(node for node, may in enumerate(may_work) if may)
    groups: dict[Nodes, list[int]] = defaultdict(list)
    for node in members(belief.suspects()):
        groups[graph.descendants[node] & testable].append(node)
    return set_of(max(groups.values(), key=lambda nodes: sum(masses[node] for node in nodes)))


def _needed(belief: Belief, leading: Nodes) -> tuple[Pick, ...]:
    """No answer rests on shortcuts: its edges, and one of its skips, must have run plain."""
    question = belief.question
    graph = belief.graph
    verdicts = belief.verdicts
    nodes = list(members(leading))
    wanted: dict[int, tuple[str, Judgement]] = {
        graph[parent]: (parent, question.old_verdict)
        for node in nodes
        for parent in graph.parents[graph.ids[node]]
        if not holds(leading, graph[parent])
    }
    wanted[nodes[-1]] = graph.ids[nodes[-1]], question.new_verdict
    wanted = {node: need for node, need in wanted.items() if node not in belief.skips}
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
    question = belief.question
    graph = belief.graph
    new = graph.ids[newest(leading)]
    old = graph.parents[graph.ids[members(leading)[0]]][0]
    expected = {graph[old]: question.old_verdict, graph[new]: question.new_verdict}
    if expected.keys() & belief.skips.keys():
        return ()
    last = None
    in_turns = 0
    for trial in evidence.trials:
        if trial.id not in graph:
            continue
        node = graph[trial.id]
        if expected.get(node) != trial.verdict:
            in_turns = 0
        elif node == last:
            in_turns = 1
        else:
            in_turns += 1
        if in_turns == 2 * _TURNS:
            return ()
        last = node
    return (_pick(belief, graph[old if last == graph[new] else new], plain=True),)


def _pick(belief: Belief, node: int, plain: bool) -> Pick:
    graph = belief.graph
    verdicts = belief.verdicts
    id = graph.new if node == graph[graph.new] and node in verdicts.runs else graph.ids[node]
    phase: Phase = "confirm" if node in verdicts.runs else "search"
    return Pick(id, phase, plain, verdicts.seed_for(node))


def _pays_to_run_plain(belief: Belief, node: int) -> bool:
    """If the node ends up in the last pair, a plain run now saves another one later."""
    graph = belief.graph
    suspects = belief.suspects()
    if any(run.plain for run in belief.verdicts.runs.get(node, ())):
        return False
    children = without(graph.descendants[node] & suspects, single(node))
    near = [n for n in members(children) if node in graph.above[n]]
    if holds(suspects, node):
        near.append(node)
    # The mean with an even share, since the weights often overstate their favourite.
    share = (sum(belief.culprit[n] for n in near) + len(near) / size(suspects)) / 2
    return share >= belief.question.saving - 1e-9
