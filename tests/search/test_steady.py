import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbisect.search import steps
from kbisect.search.graph import Graph
from kbisect.search.shortcuts import disagree_with_plain_runs
from kbisect.search.slots import next_step
from kbisect.search.steps import Evidence, Found, Prior, Question, Range, Trial

NO_SIGN = Prior(race=0.1, seeded=0.02)
REPEATS = Prior(race=0.1, seeded=0.02, repeats=True)
MINUTES = 600


def chain(length, seconds=MINUTES, **more):
    return Question(Graph.chain([str(n) for n in range(length + 1)]), seconds=seconds, **more)


def ends_of(question, prior=NO_SIGN, plain=True):
    graph = question.graph
    old, new = (graph.old, question.old_verdict), (graph.new, question.new_verdict)
    return Evidence((Trial(*new, plain), Trial(*old, plain)), prior)


def search(question, verdict, slots=1, dice=None, prior=NO_SIGN):
    """The outcome, and the runs after the ends'. With several slots they end in a random order."""
    evidence, running, dice = ends_of(question, prior), [], dice or random.Random(0)
    while isinstance(step := next_step(question, evidence, running, slots), steps.Continue):
        for pick in step.moot:
            running.remove(pick)
        running += step.picks
        assert 0 < len(running) <= slots
        pick = running.pop(dice.randrange(len(running)))
        evidence = evidence.adding(Trial(pick.id, verdict(pick.id), pick.plain))
    return step, evidence.trials[2:]


def from_on(culprit):
    return lambda id: "bad" if int(id) >= culprit else "good"


def commits(trials):
    return {trial.id for trial in trials}


@st.composite
def histories(draw):
    size = draw(st.integers(1, 30))
    parents = {}
    for n in range(1, size + 1):
        nearby = st.integers(max(0, n - 6), n - 1)
        parents[n] = draw(st.lists(nearby, min_size=1, max_size=2, unique=True))
    tips = set(range(1, size)) - {parent for each in parents.values() for parent in each}
    parents[size] += sorted(tips)
    return {str(n): [str(parent) for parent in each] for n, each in parents.items()}


@settings(max_examples=300, deadline=None, derandomize=True)
@given(histories(), st.data(), st.booleans(), st.integers(1, 4), st.randoms())
@pytest.mark.slow
def test_agrees_with_a_linear_scan(parents, data, broke, slots, dice):
    ids = list(parents)
    culprit = data.draw(st.sampled_from(ids))
    skipped = data.draw(st.sets(st.sampled_from(ids))) - {ids[-1]}
    scores = data.draw(st.dictionaries(st.sampled_from(ids), st.floats(0.1, 13)))
    seconds = data.draw(st.sampled_from([2, MINUTES]))
    changed = {culprit}
    for commit in ids:
        if changed & set(parents[commit]):
            changed.add(commit)

    def verdict(commit):
        return "skip" if commit in skipped else "bad" if (commit in changed) == broke else "good"

    question = Question(Graph("0", parents), broke, scores, seconds, saving=0.5)
    outcome, _ = search(question, verdict, slots, dice)

    if isinstance(outcome, Found):
        assert outcome.id == culprit
        assert not skipped & {culprit, *parents[culprit]}
    else:
        assert culprit in outcome.ids
        assert skipped & set(outcome.ids)


@pytest.mark.parametrize("culprit", [1, 2, 73, 145, 146])
@pytest.mark.parametrize(("prior", "repeats"), [(REPEATS, 3), (NO_SIGN, 5)])
def test_long_runs_buy_bisection_and_few_repeats(culprit, prior, repeats):
    outcome, trials = search(chain(146), from_on(culprit), prior=prior)

    assert outcome == Found(str(culprit))
    assert len(commits(trials) - {"0", "146"}) <= 8
    assert len(trials) <= 8 + repeats


def test_short_runs_buy_more_certainty_at_the_last_pair():
    long, few = search(chain(146), from_on(73), prior=REPEATS)
    short, many = search(chain(146, seconds=2), from_on(73), prior=REPEATS)

    assert 0.97 < long.certainty.confidence < 0.998 < short.certainty.confidence
    assert commits(many[len(few) :]) == {"72", "73"}


@pytest.mark.parametrize("suspected", [1, 5, 40, 100])
@pytest.mark.slow
def test_a_misleading_trace_costs_at_most_four_commits(suspected):
    dice = random.Random(suspected)
    scores = {str(n): dice.choice([1, 1, 5, 13]) for n in dice.sample(range(1, 147), suspected)}
    question = chain(146, scores=scores)
    for culprit in range(1, 147):
        outcome, trials = search(question, from_on(culprit))
        assert outcome == Found(str(culprit))
        assert len(commits(trials)) <= math.ceil(math.log2(146)) + 4


def test_a_telling_trace_saves_runs():
    _, trials = search(chain(146, scores={"90": 13}), from_on(90))
    assert len(commits(trials)) <= 3


@pytest.mark.parametrize(
    ("culprit", "found"), [(150, False), (30, True), (301, False), (302, True)]
)
def test_finds_the_edges_of_a_broken_stretch_by_bisection(culprit, found):
    def verdict(id):
        return "skip" if 100 <= int(id) <= 300 else from_on(culprit)(id)

    outcome, trials = search(chain(400), verdict)

    hidden = Range(tuple(map(str, range(100, 302))), "skipped")
    assert outcome == (Found(str(culprit)) if found else hidden)
    assert len(commits(trials)) < 30


def test_a_commit_that_ships_nothing_new_is_no_suspect():
    graph = Graph("0", {"1": ["0"], "2": ["1"], "3": ["2"]}, same={"1": "0", "3": "2"})
    outcome, trials = search(Question(graph, seconds=MINUTES), from_on(2))
    assert outcome == Found("2")
    assert commits(trials) <= {"0", "3"}


def test_a_shortcut_that_disagrees_is_not_taken_for_flakiness():
    question, plain_pass = chain(4), Trial("4", "good")
    after_shortcuts = ends_of(question, plain=False).adding(plain_pass)
    after_plain_runs = ends_of(question).adding(plain_pass)
    assert next_step(question, after_plain_runs).flaky
    assert all(pick.plain for pick in next_step(question, after_shortcuts).picks)


@pytest.mark.parametrize(("with_shortcut", "is_set_aside"), [("bad", True), ("good", False)])
def test_shortcuts_are_set_aside_once_plain_runs_keep_contradicting_them(
    with_shortcut, is_set_aside
):
    evidence = ends_of(chain(4))
    for _ in range(8):
        evidence = evidence.adding(Trial("2", with_shortcut, plain=False)).adding(
            Trial("2", "good")
        )
    assert disagree_with_plain_runs(chain(4), evidence) == is_set_aside


def test_parallel_picks_split_the_weight_evenly():
    question = chain(100)
    picks = next_step(question, ends_of(question, Prior(0.001, 0.001)), slots=3).picks
    assert sorted(int(pick.id) for pick in picks) == pytest.approx([25, 50, 75], abs=1)


def test_an_idle_core_gets_the_run_that_is_likeliest_to_come_next():
    question = chain(146, scores={"90": 13})
    evidence = ends_of(question)
    step = next_step(question, evidence, ahead=1)
    (first,) = step.picks
    then = next_step(question, evidence.adding(Trial(first.id, from_on(90)(first.id))))
    assert step.ahead == then.picks


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(1, 40), st.booleans(), st.sampled_from([2, MINUTES]))
def test_guesses_that_follow_another_commit_never_decide(culprit, drifts, broke, seconds):
    question = chain(40, seconds, broke=broke, saving=0.9)
    evidence = ends_of(question)
    while isinstance(step := next_step(question, evidence), steps.Continue):
        (pick,) = step.picks
        guess = pick.phase == "search" and not pick.plain
        is_bad = (int(pick.id) >= (drifts if guess else culprit)) == broke
        trial = Trial(pick.id, "bad" if is_bad else "good", pick.plain, guess=guess)
        evidence = evidence.adding(trial)
    assert step == Found(str(culprit))
