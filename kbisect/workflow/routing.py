"""Decides which stretch of history to search, and in which direction."""

from dataclasses import dataclass, replace

from packaging.version import Version

from kbisect.model.errors import BadInput
from kbisect.model.events import Notice
from kbisect.model.target import Target
from kbisect.search.graph import Graph
from kbisect.search.steps import Found, Question
from kbisect.workflow.bench import Bench
from kbisect.workflow.ends import Ends, compare
from kbisect.workflow.narrowing import narrow, verdicts

LAST_KERAS_2, FIRST_KERAS_3 = Version("2.15.0"), Version("3.0.0")
_OLDEST_BUILDABLE = Version("2.8.0")


@dataclass(frozen=True)
class Route:
    old: Target
    new: Target
    broke: bool
    reason: str | None = None  # why it cannot be searched


def walk_back(bench: Bench, bad: Target) -> tuple[Ends, Target]:
    """Looks for a good release in growing strides. Also returns the oldest bad one seen."""
    older = bench.catalog.releases_before(bad)
    firsts = {version.release[:2]: version for version in reversed(older)}
    minors = [v for v in firsts.values() if v.major == older[-1].major]
    if bench.repository and bench.repository.github:
        minors = [version for version in minors if version >= _OLDEST_BUILDABLE]
    if not minors:
        raise BadInput(
            f"There is no earlier release of the same major version as {bad.name} to go back to.\n"
            "Name a version that worked with --good."
        )
    strides = dict.fromkeys(min(2**n - 2, len(minors) - 1) for n in range(1, 12))
    oldest_bad = bad
    for index in strides:
        candidate = bench.pinned(str(minors[index]))
        ends = compare(bench, candidate, bad)
        comparing = ends.measured or bench.options.symptom.kind == "warning"
        if ends.reason is None or not (ends.symptom or comparing or ends.reason == "both-bad"):
            return ends, oldest_bad
        shown = ends.symptom.shown(ends.good_run) if ends.symptom else ends.bad_run.nonfinite
        oldest_bad = candidate if shown or ends.measured else oldest_bad
    if oldest_bad == bad:
        return ends, bad
    return replace(ends, good=oldest_bad, reason="never-worked"), oldest_bad


def route(bench: Bench, ends: Ends, bad: Target) -> Route:
    good = ends.good
    majors = [run.versions.get("keras", "")[:2] for run in (ends.good_run, ends.bad_run)]
    tags = bench.repository.releases if bench.repository else {}
    if sorted(majors) == ["2.", "3."] and LAST_KERAS_2 in tags and FIRST_KERAS_3 in tags:
        across = Route(good, bad, True) if majors[0] == "2." else Route(bad, good, False)
        side = _side_of_rewrite(bench, across)
        if side.reason:
            return side
        good, bad = (side.old, side.new) if side.broke else (side.new, side.old)
    if bench.catalog.precedes(good, bad):
        return Route(good, bad, broke=True)
    if bench.catalog.precedes(bad, good):
        return Route(bad, good, broke=False)
    return _from_merge_base(bench, good, bad)


def _side_of_rewrite(bench: Bench, across: Route) -> Route:
    """Most commits between Keras 2 and 3 have no `keras` package, so none of them is tried."""
    last, first = (bench.pinned(str(version)) for version in (LAST_KERAS_2, FIRST_KERAS_3))
    old, new = ("good", "bad") if across.broke else ("bad", "good")
    before, after = verdicts(bench, [last, first], "end")
    if after == old:
        return replace(across, old=first)
    if before == new:
        return replace(across, new=last)
    reason = "keras-3-rewrite" if (before, after) == (old, new) else "skipped"
    return Route(last, first, across.broke, reason)


def _from_merge_base(bench: Bench, good: Target, bad: Target) -> Route:
    assert bench.repository is not None
    base = bench.catalog.target(bench.repository.merge_base(good, bad))
    bench.emit(
        Notice(f"Neither end descends from the other. Testing {base.name}, where they part.")
    )
    if bench.options.flaky:
        question = Question(Graph.chain([good.id, base.id, bad.id]), flaky=True)
        found = narrow(bench, question, [good, base, bad], lambda _: None)
        verdict = ("bad" if found.id == base.id else "good") if isinstance(found, Found) else "skip"
    else:
        (verdict,) = verdicts(bench, [base], "end")
    if verdict == "bad":
        return Route(base, good, broke=False)
    return Route(base, bad, broke=True, reason="merge-base" if verdict == "skip" else None)
