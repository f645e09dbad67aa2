"""A probe that runs tests: each test that broke is a symptom of its own."""

from dataclasses import dataclass

from kbisect.model.observation import Limits, Observation, Tested, Verdict
from kbisect.symptoms import failures
from kbisect.symptoms.base import Symptom

_BROKEN, _FINE = ("failed", "crashed"), ("passed", "collected")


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
        for id in {**good.tests, **bad.tests}:
            before, after = _outcome(good, id), _outcome(bad, id)
            if after in _BROKEN and id in bad.tests:
                is_new = before in _FINE or (before is None and not good.failed)
                (
                    tally.broke if is_new else tally.failing if before in _BROKEN else tally.other
                ).append(id)
            elif before in _BROKEN and after in _FINE and id in good.tests:
                tally.fixed.append(id)
            elif "collected" not in (before, after) and after not in _BROKEN:
                (tally.passing if before == after == "passed" else tally.other).append(id)
        return tally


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
            silent_if_fine=id not in good.tests,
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
    silent_if_fine: bool  # unittest reports a module or a class only if its set-up fails

    def judge(self, run: Observation) -> Verdict | None:
        tested, wanted = run.tests.get(self.test), self.like.tests[self.test]
        if run.untestable:
            return Verdict("skip", failures.happened(run))
        if run.lines is None or run.overshot(self.limits):
            return None
        if tested is None:
            return self._unreported(run)
        if tested.outcome in _FINE:
            return Verdict("good", failures.happened(run))
        if tested.outcome not in _BROKEN:
            return Verdict("skip", f"{self.test} {tested.outcome}")
        if tested.error and wanted.error:
            same = failures.same_error(tested.error, wanted.error)
        else:
            same = _how(run, tested) == _how(self.like, wanted)
        if not same and failures.out_of_gpu_memory(tested.error):
            return None
        return Verdict("bad" if same else "skip", f"{self.test}: {_how(run, tested)}")

    def _unreported(self, run: Observation) -> Verdict | None:
        file = run.tests.get(self.test.partition("::")[0])
        if file and file.outcome == "failed":
            return Verdict("skip", _how(run, file))
        if run.only and self.test not in run.only:
            return None
        if self.silent_if_fine and run.tests and not (run.signal or run.stopped):
            return Verdict("good", failures.happened(run))
        return Verdict("skip", f"{self.test} did not run ({failures.happened(run)})")
