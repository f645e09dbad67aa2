"""Which stretch of history a whole search takes, and in which direction."""

from dataclasses import replace

import pytest
from packaging.version import Version

from kbisect.core.answer import Route
from kbisect.projects.keras import Keras
from kbisect.symptoms.chance import ChanceHints
from tests.core.fakes import PASSES, FakeCatalog, FakeTester, answer_of, prints, raises, version

FORKED = FakeCatalog("base patch", "base main")
REWRITTEN = FakeCatalog("2.12.0 2.15.0 3.0.0 3.5.0", rewrite=Keras.rewrite)
MINORS = [f"3.{n}.0" for n in range(9)]


def scripted(runs, otherwise=PASSES):
    return FakeTester(lambda name, _: replace(runs.get(name, otherwise), versions={"keras": name}))


def failing_at(names):
    return scripted(dict.fromkeys(names.split(), raises()))


@pytest.mark.parametrize(
    ("good", "bad", "catalog", "failing", "old", "new", "broke"),
    [
        ("base", "main", FORKED, "main", "base", "main", True),
        ("main", "base", FORKED, "base", "base", "main", False),
        ("patch", "main", FORKED, "main", "base", "main", True),
        ("main", "patch", FORKED, "base patch", "base", "main", False),
        ("2.12.0", "3.5.0", REWRITTEN, "3.5.0", "3.0.0", "3.5.0", True),
        ("2.12.0", "3.5.0", REWRITTEN, "2.15.0 3.0.0 3.5.0", "2.12.0", "2.15.0", True),
    ],
)
@pytest.mark.parametrize("flaky", [False, True])
def test_chooses_the_stretch_and_the_direction(good, bad, catalog, failing, old, new, broke, flaky):
    (finding,) = answer_of(
        good, bad, catalog, failing_at(failing), hints=ChanceHints(flaky)
    ).findings
    assert finding.route == Route(version(old), version(new), broke)
    assert finding.suspects == (new,)


def test_a_merge_base_without_a_verdict_blocks_the_way():
    tester = scripted({"main": raises(), "base": raises("KeyError")})
    assert answer_of("patch", "main", FORKED, tester).findings[0].reason == "merge-base"


@pytest.mark.parametrize("at_first", [raises(), raises("TypeError", "another habit", line=2)])
def test_the_rewrite_is_blamed_as_a_whole_wherever_the_script_fails_after_it(at_first):
    tester = scripted({"3.0.0": at_first, "3.5.0": raises()})
    (finding,) = answer_of("2.12.0", "3.5.0", REWRITTEN, tester).findings
    assert (finding.reason, finding.route.old.id) == ("keras-3-rewrite", "2.15.0")


def without_good_end(tester):
    catalog = FakeCatalog(" ".join(MINORS), older=map(Version, MINORS[:-1]))
    return answer_of(None, MINORS[-1], catalog, tester)


def test_walks_back_in_growing_strides_and_keeps_the_oldest_bad_release():
    (finding,) = without_good_end(failing_at(" ".join(MINORS[3:]))).findings
    assert (finding.route.old.id, finding.route.new.id) == ("3.1.0", "3.5.0")
    assert finding.suspects == ("3.3.0",)


def test_says_how_far_back_it_never_worked():
    alike = without_good_end(failing_at(" ".join(MINORS))).compared
    assert (alike.reason, alike.ends.good.id) == ("never-worked", "3.0.0")


def test_a_crash_in_an_old_release_is_not_taken_for_the_good_end():
    answer = without_good_end(scripted({"3.0.0": raises(), "3.1.0": raises()}, prints("fine")))
    assert (answer.findings, answer.compared.reason) == ((), "both-good")
