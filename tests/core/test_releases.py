"""From scripted runs to what is said of releases: when a bug came, if it is fixed, and the pin."""

from dataclasses import replace

import pytest
from packaging.version import Version

from kbisect.core.release_runs import runs_to_spend
from kbisect.core.releases import try_releases
from kbisect.model.target import Target
from kbisect.report.words import commands
from kbisect.report.words import releases as words
from tests.core.fakes import PASSES, FakeTester, Released, answer_of, prints, raises

CRASHES = raises("KeyError", "further on", line=9)
CANNOT_START = raises("ImportError", "too new", line=1)


class WithoutItsNewestTag(Released):
    def releases_near(self, target):
        return super().releases_near(target) | {Version("3.10.0"): (Target("40", "release"),)}

    def releases_with(self, id, among):
        return super().releases_with(id, among) - {Version("3.10.0")}


class Advice:
    def __init__(self, rule, good=0, bad=16, seconds=1, catalog=None, own=None, unhurried=False):
        """`own` is the rule in the user's environment, if the search had NumPy 1 on the side."""

        def run(name, request):
            chosen = own if request.condition.users_python else rule
            return replace(chosen(int(name)), seconds=seconds)

        tester = FakeTester(run)
        catalog = catalog or Released()
        found = answer_of(good, bad, catalog, tester).found
        allowed = None if unhurried else runs_to_spend(found[0])
        self.releases = try_releases(found, allowed, ["numpy<2"] if own else [], catalog, tester)
        self.fixed = words.is_it_fixed(found[0], self.releases, "keras")
        self.is_open = words.is_open(found[0], self.releases)
        is_upgrade = words.is_upgrade(found[0], self.releases)
        blocks = words.what_to_install(self.releases, is_upgrade, "pip")
        self.said = blocks[0].text if blocks else ""
        pin = self.releases.pin
        self.pin = commands.install(pin, "pip").removeprefix("pip install ") if pin else ""


def broken(first, until=99, **others):
    return lambda n: others.get(f"at{n}") or (raises() if first <= n < until else PASSES)


@pytest.mark.parametrize(
    ("rule", "more", "pin", "verb"),
    [
        (broken(10), {}, "3.2.0", "go back to that"),
        (broken(10, 22), {}, "3.10.0", "upgrade"),
        (broken(10), {"catalog": Released(yanked=[2])}, "3.1.0", "go back to that"),
        (broken(10, 22), {"catalog": Released(yanked=[10])}, "3.9.0", "upgrade"),
        (broken(13, 15), {"bad": 14}, "3.10.0", "upgrade"),
        (broken(10, 22, at40=CRASHES), {}, "3.9.0", "upgrade"),
        (lambda n: CANNOT_START if n > 29 else broken(10, 22)(n), {}, "3.7.0", "upgrade"),
        (broken(0, 10), {"good": 16, "bad": 0}, "3.10.0", "upgrade"),
    ],
)
def test_the_pin_is_the_newest_release_that_was_seen_to_work(rule, more, pin, verb):
    advice = Advice(rule, **more)
    assert advice.said == f"Your script worked with {pin} in your environment, so {verb}:"
    assert advice.pin == f"'keras=={pin}'"


@pytest.mark.parametrize(
    ("rule", "more", "said", "is_open"),
    [
        (
            broken(10),
            {},
            "It came with keras 3.3.0. It is still in 3.10.0, the newest release.",
            True,
        ),
        (
            broken(10, 22),
            {},
            "It came with keras 3.3.0. It is fixed: 3.10.0 no longer has it.",
            False,
        ),
        (
            broken(10, 22),
            {"unhurried": True},
            "It came with keras 3.3.0. It was fixed in 3.6.0.",
            False,
        ),
        (broken(0, 10), {"good": 16, "bad": 0}, "The fix came with keras 3.3.0.", False),
        (
            broken(13, 15),
            {"bad": 14},
            "No release was seen to have it: 3.4.0, the first with this commit, is clean.",
            False,
        ),
        (
            broken(10, at40=CANNOT_START),
            {},
            "It came with keras 3.3.0. "
            "Whether it is fixed is not known, since the script gives no verdict with 3.10.0.",
            True,
        ),
    ],
)
def test_says_whether_it_is_fixed(rule, more, said, is_open):
    advice = Advice(rule, **more)
    assert (advice.fixed, advice.is_open) == (said, is_open)


@pytest.mark.parametrize(
    ("rule", "requirement"),
    [(broken(10), "keras<3.3.0"), (broken(10, 18), "keras!=3.3.*,!=3.4.*")],
)
def test_a_requirement_avoids_each_release_with_the_bug(rule, requirement):
    assert words.requirement(Advice(rule, unhurried=True).releases, "keras") == requirement


def test_long_runs_are_not_spent_on_advice_which_then_says_so():
    advice = Advice(broken(35), good=33, bad=35, seconds=3600)
    assert advice.fixed == (
        "keras 3.9.0 is the first release with this commit. "
        "Whether it is fixed is not known, since 3.10.0 was not tried."
    )
    assert advice.said == "3.8.0 should avoid it, but is untested in your environment:"
    assert advice.pin == "'keras==3.8.0'"


def test_a_release_that_the_search_has_run_costs_nothing_however_long_runs_take():
    advice = Advice(broken(15), seconds=3600)
    assert advice.fixed.startswith("It came with keras 3.4.0.")
    assert advice.pin == "'keras==3.3.0'"


def test_nothing_is_said_of_what_works_if_the_good_end_fails():
    advice = Advice(lambda n: raises() if n < 5 else PASSES)
    assert (advice.said, advice.pin) == ("", "")


@pytest.mark.parametrize(
    ("rule", "ends", "said"),
    [
        (broken(0, 38), {"good": 39, "bad": 36}, "The fix came with keras 3.10.0."),
        (broken(0, 38, at40=raises()), {"good": 39, "bad": 36}, "No release has the fix yet."),
        (broken(38, 40), {"good": 36, "bad": 39}, "No release has it yet."),
        (
            broken(38),
            {"good": 36, "bad": 39},
            "It came with keras 3.10.0. It is still in 3.10.0, the newest release.",
        ),
    ],
)
def test_a_release_that_the_clone_lacks_is_placed_by_its_run(rule, ends, said):
    assert Advice(rule, catalog=WithoutItsNewestTag(), **ends).fixed == said


def test_a_pin_that_works_only_beside_other_packages_names_them():
    advice = Advice(broken(10), own=lambda n: CANNOT_START if n < 10 else raises())
    assert advice.pin == "'keras==3.2.0' 'numpy<2'"


def test_a_run_that_cannot_be_compared_is_no_reason_to_downgrade_a_package():
    def score(n):
        return prints(f"score: {0.5 if n < 10 else 0.9}", values={"score": 0.5 if n < 10 else 0.9})

    cannot_be_compared = replace(prints("score: 0.7"), stopped="steps", steps=1)
    advice = Advice(score, good=16, bad=0, own=lambda n: cannot_be_compared)
    assert advice.pin == "'keras==3.4.0'"
    assert "untested in your environment" in advice.said
