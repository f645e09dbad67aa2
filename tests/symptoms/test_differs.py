"""Whole searches over what a made-up probe prints, with no process."""

import random
from dataclasses import replace

import pytest

from kbisect.model.observation import Limits
from kbisect.session.tester import Request
from tests.core.fakes import (
    PASSES,
    FakeTester,
    named,
    prints,
    raises,
    search,
    search_with,
    version,
)


def changing(before, after, at=11):
    return lambda n: prints(*(before if n < at else after).splitlines())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<class 'str'>", "<class 'list'>"),
        ("shape (1, 3, 10, 14)", "shape (1, 6, 10, 7)"),
        ("shape (None, 3)", "shape (3,)"),
        ("trained for 5 epochs", "trained for 2 epochs"),
        ("[[1.  2. ]\n[3.  4. ]]", "[[1.  2. ]\n[3.  4.5]]"),
        ("start\ndone", "start\nretracing\ndone"),
        ("start\nsaved\ndone", "start\ndone"),
        ("kernel\nbias\nscale", "bias\nkernel\nscale"),
        ("row 1\nrow 2\nrow 3", "row 1\nrow 7\nrow 3"),
        ("tick\ntick", "tick\ntick\ntick"),
        ("sum 0.30000001", "sum 0.30000004"),
        ("time steps: 10", "time steps: 5"),
        ("max 0.98 min 0.01", "max 0.12 min 0.01"),
        ("Decoded 10 tokens", "Decoded 25 tokens"),
        ("['dense_1', 'dense_2']", "['dense_2', 'dense_1']"),
        ("saved to /a/b/model.h5", "saved to /a/b/model.keras"),
        ("valid until 2024-12-31", "valid until 2025-01-01"),
        ("format 1.2.0", "format 1.3.0"),
    ],
)
def test_a_difference_is_found(before, after):
    assert set(named(search(changing(before, after)))) == {11}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Keras 3.6.0", "Keras 3.7.0.dev2024"),
        ("in keras/src/a.py, line 3", "in keras/src/b.py, line 9"),
        ("<object at 0x7f3a10aa>", "<object at 0x7e99c0bb>"),
        ("[ 1.  2.\n 3.]", "[1. 2. 3.]"),
    ],
)
def test_what_kbisect_itself_varies_is_no_difference(before, after):
    def rule(n):
        version = "3.6.0" if n < 11 else "3.7.0.dev2024"
        return replace(changing(before, after)(n), versions={"keras": version})

    assert named(search(rule)) == ["both-good"]


def test_what_looks_like_noise_ranks_last():
    assert named(search(lambda n: prints(f"dense_{n // 3 > 0:d}", f"ok {n < 11}"))) == [11]


def test_a_clock_is_no_difference_even_if_one_end_ran_earlier():
    clock = ["23:59:00"]
    tester = FakeTester(lambda *_: prints(f"started {clock[0]}"))
    tester.observe([Request(version(16), Limits())] * 12)
    clock[0] = "00:07:00"
    assert named(search_with(tester)) == ["both-good"]


@pytest.mark.parametrize("moves_at_bad", [True, False])
def test_a_constant_that_becomes_random_or_the_reverse(moves_at_bad):
    dice = random.Random(0)

    def rule(n):
        moves = (n >= 5) == moves_at_bad
        return prints(f"weight {1 + dice.gauss(0, 1) * moves}", draws=str(dice.random()))

    assert [named(search(rule)) for _ in range(20)] == [[5]] * 20


@pytest.mark.parametrize(("same_draws", "answer"), [(True, 9), (False, "both-good")])
def test_one_seed_shows_what_the_spread_over_seeds_hides(same_draws, answer):
    def rule(name, request):
        changed, x = int(name) >= 9, random.Random(request.seed).random()
        draws = f"{request.seed} {changed and not same_draws}"
        return prints(f"prediction {x * (0.9 if changed else 1)}", draws=draws)

    endings = search_with(FakeTester(rule))
    assert named(endings) == [answer]
    assert not same_draws or "other seeds give" in endings[0].symptom.description


def test_other_noise_is_learned_by_running_again():
    dice = random.Random(0)
    rule = lambda n: prints(f"run {dice.choice('abcdefghijklmnop') * 3}", f"id {dice.random()}")  # noqa: E731
    assert named(search(rule)) == ["both-good"]


def test_each_difference_has_its_own_culprit():
    assert named(search(lambda n: prints(f"first {n // 9}", f"second {n < 3}"))) == [3, 9]


def test_the_scripts_own_lines_come_first_and_rounding_last():
    def rule(n):
        warnings = ("UserWarning: old",) * (n >= 7)
        return prints(f"sum {0.5 + 1e-7 * (n >= 3):.8f}", f"ok {n < 11}", warnings=warnings)

    assert named(search(rule)) == [11]
    assert named(search(lambda n: rule(min(n, 10)))) == [7]


def test_a_caught_error_may_be_reworded():
    def rule(n):
        message = "bad size" if n < 12 else "invalid crop"
        return prints("1") if n < 5 else prints(message, caught=(raises(message=message).error,))

    assert named(search(rule)) == [5]


@pytest.mark.slow
def test_chance_is_never_blamed_and_a_real_drop_is_found():
    dice = random.Random(0)

    def scored(mean, digits):
        return prints(f"accuracy {dice.gauss(mean, 0.02):.{digits}f}", draws=str(dice.random()))

    for digits in (1, 2, 4) * 100:
        endings = search(lambda n, digits=digits: scored(0.9, digits))
        assert {ending.outcome for ending in endings} == {"no-difference"}
    answers = [named(search(lambda n: scored(0.9 if n < 11 else 0.5, 4)))[0] for _ in range(100)]
    assert answers == [11] * 100


@pytest.mark.parametrize(
    ("part", "said"), [("work", "after the imports"), ("imports", "imports take")]
)
def test_the_work_is_timed_apart_from_the_imports(part, said):
    dice = random.Random(0)

    def rule(n):
        slow = n >= 11
        importing = dice.uniform(1, 4) if part == "work" else 1 + 2 * slow + dice.random() / 10
        work = 0.1 + 0.5 * slow * (part == "work") + dice.random() / 100
        return replace(PASSES, seconds=importing + work, importing=importing)

    endings = search(rule, bad_if="slower")
    assert (named(endings), said in endings[0].symptom.description) == ([11], True)
