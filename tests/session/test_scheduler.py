"""The scheduler, with a real journal and a runner that starts no process."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from kbisect.model.errors import Cancelled, OutOfTime
from kbisect.model.observation import Limits
from kbisect.session.scheduler import Scheduler
from kbisect.session.tester import Request
from kbisect.store.journal import Journal
from tests.core.fakes import PASSES, version


class FakeAttempts:
    def __init__(self, slots, rule):
        self.runner = SimpleNamespace(slots=slots, has_spare=False, can_tighten=True)
        self.builder = SimpleNamespace(build=lambda target: None)
        self.made, self._rule = [], rule

    def run(self, request, control):
        self.made.append(request)
        run = self._rule(request, control)
        return replace(run, limits=request.limits, seed=request.seed, warm=not request.plain), "log"


@pytest.fixture
def scheduler(tmp_path):
    opened = []

    def make(rule=lambda *_: PASSES, slots=1, seconds=None, ask=None):
        attempts = FakeAttempts(slots, rule)
        deadline = seconds and time.monotonic() + seconds
        opened.append(Scheduler(attempts, Journal(tmp_path), lambda _: None, deadline, ask))
        return opened[-1], attempts.made

    yield make
    for each in opened:
        each.close()


def request(name, **more):
    return Request(version(name), Limits(), **more)


def test_a_stored_run_is_not_made_again_even_by_another_command(scheduler):
    scheduler()[0].observe([request(1)])
    tester, made = scheduler()
    tester.observe([request(1), request(2)])
    assert [each.target.id for each in made] == ["2"]


def test_first_runs_share_a_seed_and_each_repeat_has_its_own(scheduler):
    runs = scheduler()[0].observe([request(1), request(2), request(1), request(1)])
    assert sorted(run.seed for run in runs) == [1, 1, 2, 3]


@pytest.mark.parametrize(
    ("stored", "wanted", "is_reused"),
    [
        ({"plain": True}, {}, True),
        ({}, {"plain": True}, False),
        ({}, {"is_evidence": False}, True),
        ({"is_evidence": False}, {}, False),
    ],
)
def test_which_stored_run_will_do(scheduler, stored, wanted, is_reused):
    tester, made = scheduler()
    tester.observe([request(1, **stored)])
    tester.observe([request(1, **wanted)])
    assert len(made) == (1 if is_reused else 2)


def test_runs_fill_the_slots(scheduler):
    together = threading.Barrier(3, timeout=30)

    def rule(*_):
        together.wait()
        return PASSES

    assert len(scheduler(rule, slots=3)[0].observe(list(map(request, range(6))))) == 6


def test_a_cancelled_run_leaves_no_record(scheduler):
    def rule(_, control):
        assert control.wait(30)
        raise Cancelled

    tester, _ = scheduler(rule)
    tester.steer([request(1)], [])
    tester.steer([], moot=[request(1)])
    tester.close()
    assert (tester.running, tester.records()) == ([], [])


def test_starts_no_run_that_would_outlast_the_budget(scheduler):
    tester, made = scheduler(lambda *_: replace(PASSES, seconds=600), seconds=300)
    with pytest.raises(OutOfTime):
        tester.observe([request(1), request(2)])
    assert len(made) == len(tester.records()) == 1


def test_a_run_that_lost_its_gpu_gives_no_verdict(scheduler):
    def rule(request, _):
        return replace(PASSES, devices=("GPU:0",) if request.target.id == "1" else ("CPU:0",))

    runs = scheduler(rule)[0].observe([request(1), request(2)])
    assert [run.untestable for run in runs] == [False, True]


def test_undo_asks_about_the_run_before_again(scheduler):
    answers = iter(["good", "undo", "bad", "skip"])
    runs = scheduler(ask=lambda *_: next(answers))[0].observe([request(1), request(2)])
    assert [run.answer for run in runs] == ["bad", "skip"]
