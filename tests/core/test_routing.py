from dataclasses import replace

import pytest
from packaging.version import Version

from kbisect.core.answer import Route
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.route import choose_route, walk_back
from kbisect.model.observation import Limits
from kbisect.projects.keras import Keras
from kbisect.symptoms import table
from kbisect.symptoms.chance import Hints
from tests.core.fakes import PASSES, FakeCatalog, FakeTester, raises, version

BRIEF = Brief(table.parse(None), Limits())
FORKED = FakeCatalog("base patch", "base main")
REWRITTEN = FakeCatalog("2.12.0 2.15.0 3.0.0 3.5.0", rewrite=Keras.rewrite)


def failing_at(names, otherwise_at=""):
    def rule(name, _):
        run = raises() if name in names.split() else PASSES
        return replace(
            raises("KeyError") if name == otherwise_at else run, versions={"keras": name}
        )

    return FakeTester(rule)


def route(good, bad, catalog, tester, flaky=False):
    differ = compare_ends(version(good), version(bad), BRIEF, tester)
    return choose_route(differ, replace(BRIEF, hints=Hints(flaky)), catalog, tester, lambda _: None)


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
    chosen = route(good, bad, catalog, failing_at(failing), flaky)
    assert chosen == Route(version(old), version(new), broke)


def test_a_merge_base_without_a_verdict_blocks_the_way():
    assert route("patch", "main", FORKED, failing_at("main", "base")).reason == "merge-base"


def test_the_rewrite_is_blamed_as_a_whole():
    blocked = route("2.12.0", "3.5.0", REWRITTEN, failing_at("3.0.0 3.5.0"))
    assert (blocked.reason, blocked.route.old.id) == ("keras-3-rewrite", "2.15.0")


def walk(first_bad):
    tester = failing_at(" ".join(f"3.{n}.0" for n in range(first_bad, 9)))
    older = [Version(f"3.{n}.0") for n in range(8)]
    return walk_back(version("3.8.0"), FakeCatalog(older=older), BRIEF, tester)


def test_walks_back_in_growing_strides_and_keeps_the_oldest_bad_release():
    assert (walk(3).ends.good.id, walk(3).nearer_bad.id) == ("3.1.0", "3.5.0")


def test_says_how_far_back_it_never_worked():
    assert (walk(0).reason, walk(0).ends.good.id) == ("never-worked", "3.0.0")
