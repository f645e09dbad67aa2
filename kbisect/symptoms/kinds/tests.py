"""A probe that runs tests: each test that broke is a symptom of its own."""

from dataclasses import dataclass, replace

from kbisect.model.observation import Limits, Observation, Sign, Tested, Verdict
from kbisect.symptoms import failures, startup
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.places import Place

_BROKEN = ("failed", "crashed")
_FINE = ("passed", "collected")


@dataclass(frozen=True)
class Tally:
    """What became of the tests between the two ends, by their ids."""

    broke: list[str]
    fixed: list[str]
    failing: list[str]  # at both ends
    passing: list[str]
    other: list[str]  # skipped, expected to fail, or never reached at an end

    @classmethod
    def of(cls, good: Observation, bad: Observation) -> "Tally":
        tally = cls([], [], [], [], [])
        renamed = {_id_in(good, id, bad) for id in bad.tests} - bad.tests.keys()
        for id in (id for id in {**good.tests, **bad.tests} if id not in renamed):
            before = _outcome(good, _id_in(good, id, bad))
            after = _outcome(bad, id)
            if after in _BROKEN and id in bad.tests:
                if before in _FINE or (before is None and _is_set_up(id) and not good.failed):
                    tally.broke.append(id)
                else:
                    (tally.failing if before in _BROKEN else tally.other).append(id)
            elif before in _BROKEN and after in _FINE and _id_in(good, id, bad) in good.tests:
                tally.fixed.append(id)
            elif "collected" not in (before, after) and after not in _BROKEN:
                (tally.passing if before == after == "passed" else tally.other).append(id)
        return tally


def _is_set_up(id: str) -> bool:
    """unittest reports a module or a class only if it cannot be imported or set up."""
    is_test = "::" in id or ("." in id and id.rpartition(".")[2].startswith("test"))
    return not is_test


def _id_in(run: Observation, id: str, known_from: Observation) -> str:
    """The test's id in `run`. A case whose id differs between runs is matched by its position."""
    if id in run.tests or "[" not in id:
        return id
    function = id.partition("[")[0] + "["
    theirs, ours = ([n for n in side.tests if n.startswith(function)] for side in (run, known_from))
    # Cases that have kept their ids may have moved, and the others then keep their order.
    theirs, ours = [n for n in theirs if n not in ours], [n for n in ours if n not in theirs]
    return theirs[ours.index(id)] if len(theirs) == len(ours) else id


def _outcome(run: Observation, id: str) -> str | None:
    """A test in a file that cannot be imported has the outcome of that file."""
    file = run.tests.get(id.partition("::")[0])
    tested = run.tests.get(id) or (file if file and file.outcome != "collected" else None)
    return tested.outcome if tested else None


def broken_tests(good: Observation, bad: Observation, limits: Limits) -> list[Symptom]:
    return [
        TestFails(
            description=f"{id}: {_how(bad, bad.tests[id])}",
            limits=limits,
            test=id,
            like=bad,
            place=Place(frozenset([id])),
        )
        for id in Tally.of(good, bad).broke
    ]


def _how(run: Observation, tested: Tested) -> str:
    if tested.outcome == "crashed":
        return (
            "never ends"
            if run.stopped
            else f"crashes the whole run with {run.signal or f'exit {run.exit_code}'}"
        )
    return failures.error_text(tested.error) if tested.error else "passes, but is expected to fail"


@dataclass(frozen=True, kw_only=True)
class TestFails(Symptom):
    """One test fails as it does at the bad end, whatever the others do."""

    like: Observation
    instead: Observation | None = None  # a run in which it fails as it did before that

    def _tested(self, run: Observation) -> Tested | None:
        return run.tests.get(_id_in(run, self.test, self.like))

    def sign(self, run: Observation) -> Sign | None:
        tested = self._tested(run)
        return Sign("raises", tested.error if tested else None)

    def form_in(self, run: Observation) -> Symptom | None:
        tested = self._tested(run)
        how = _how(run, tested) if tested else ""
        return replace(self, description=f"{self.test}: {how}", instead=run)

    def judge(self, run: Observation) -> Verdict | None:
        like = self.instead or self.like
        tested = self._tested(run)
        wanted = self._tested(like)
        assert wanted
        if run.untestable:
            return Verdict("skip", failures.happened(run))
        if run.lines is None or run.overshot(self.limits):
            return None
        if tested is None:
            return self._unreported(run)
        if tested.outcome in _FINE:
            return Verdict("good", f"{self.test} passes")
        if tested.outcome not in _BROKEN:
            return Verdict("skip", f"{self.test} {tested.outcome}")
        if tested.error and wanted.error:
            same = failures.same_error(tested.error, wanted.error)
        else:
            same = _how(run, tested) == _how(like, wanted)
        if not same and failures.out_of_gpu_memory(tested.error):
            return None
        detail = f"{self.test}: {_how(run, tested)}"
        if same:
            return Verdict("bad", detail)
        return Verdict("skip", detail) if startup.mismatched_module(run) else self.third(detail)

    def _unreported(self, run: Observation) -> Verdict | None:
        file = run.tests.get(self.test.partition("::")[0])
        if file and file.outcome == "failed":
            return Verdict("skip", _how(run, file))
        if run.only and self.test not in run.only:
            return None
        if _is_set_up(self.test) and run.tests and not (run.signal or run.stopped):
            return Verdict("good", f"{self.test} passes")
        return Verdict("skip", f"{self.test} did not run ({failures.happened(run)})")
