"""The symptoms. The bad end defines each, so a run that fails in another way is skipped."""

import math
from dataclasses import dataclass

from kbisect.model.observation import SKIP_STATUS, Limits, Observation, Verdict
from kbisect.model.units import duration
from kbisect.symptoms import failures
from kbisect.symptoms.numbers import Quantity

# A warning's wording drifts more than an error's, and mistaking one for another costs less.
WARNING_SIMILARITY = 0.6


def at_face_value(run: Observation) -> Verdict:
    """For a run that no symptom is there to judge."""
    detail = failures.happened(run)
    if run.build_error or run.exit_code == SKIP_STATUS or run.stopped == "stall":
        return Verdict("skip", detail)
    return Verdict("bad" if run.failed or run.stopped in ("timeout", "symptom") else "good", detail)


@dataclass(frozen=True, kw_only=True)
class Symptom:
    description: str
    limits: Limits
    tolerated: tuple[Observation, ...] = ()  # failures of the ends that are beside the point

    def shown(self, run: Observation) -> str | None:
        """How the run shows the symptom, if it does."""
        raise NotImplementedError

    def blind(self, run: Observation) -> str | None:
        """Why a run without the symptom does not show its absence either."""
        return None

    def judge(self, run: Observation) -> Verdict | None:
        """None if the run says nothing about this symptom and must be made again."""
        if run.build_error or run.exit_code == SKIP_STATUS:
            return Verdict("skip", failures.happened(run))
        if detail := self.shown(run):
            return Verdict("bad", detail)
        if failures.out_of_gpu_memory(run.error) or not run.covers(self.limits):
            return None
        as_ends = any(failures.same_failure(run, end) for end in self.tolerated)
        if run.stopped not in (None, "steps") or (run.failed and not as_ends):
            return Verdict("skip", failures.happened(run))
        if detail := self.blind(run):
            return Verdict("skip", detail)
        return Verdict("good", failures.happened(run))


@dataclass(frozen=True, kw_only=True)
class Failure(Symptom):
    like: Observation | None = None  # None accepts any failure

    def shown(self, run: Observation) -> str | None:
        if self.like:
            counts = failures.same_failure(run, self.like)
        else:
            counts = run.failed and not failures.out_of_gpu_memory(run.error)
            counts |= any(failures.same_failure(run, end) for end in self.tolerated)
        return failures.happened(run) if counts else None


@dataclass(frozen=True, kw_only=True)
class NonFinite(Symptom):
    names: frozenset[str]  # as the bad end showed it
    counted: frozenset[str]
    always: frozenset[str] = frozenset()  # not finite at the good end either
    reported: bool = True  # whether good runs print or log these names too

    def shown(self, run: Observation) -> str | None:
        names = sorted(self.counted & run.nonfinite.keys())
        return ", ".join(failures.nonfinite_text(run, name) for name in names) or None

    def blind(self, run: Observation) -> str | None:
        if others := sorted(run.nonfinite.keys() - self.always):
            return failures.nonfinite_text(run, others[0])
        if self.reported and not self.names & run.values.keys():
            return f"never reported {' or '.join(sorted(self.names))}"
        return None


@dataclass(frozen=True, kw_only=True)
class Hang(Symptom):
    def shown(self, run: Observation) -> str | None:
        stuck = run.stopped == "timeout" and run.covers(self.limits)
        return f"still running after {duration(run.limits.timeout or 0)}" if stuck else None


@dataclass(frozen=True, kw_only=True)
class Warns(Symptom):
    like: tuple[str, ...] = ()  # used when there is no pattern

    def shown(self, run: Observation) -> str | None:
        found = run.warning_matching(self.limits.warning) if self.limits.warning else None
        for warning in run.warnings:
            if any(failures.alike(warning, known, WARNING_SIMILARITY) for known in self.like):
                found = found or warning
        return found and failures.shorten(failures.gist(found))


@dataclass(frozen=True, kw_only=True)
class Prints(Symptom):
    def shown(self, run: Observation) -> str | None:
        line = run.line_matching(self.limits.output or "")
        return None if line is None else f"printed: {failures.shorten(line.strip())}"


@dataclass(frozen=True, kw_only=True)
class Number(Symptom):
    """Bad if nearer to the bad end's value than to the good end's."""

    quantity: Quantity
    good: float
    bad: float

    def judge(self, run: Observation) -> Verdict | None:
        if run.build_error is None and not self.quantity.comparable(run, self.limits):
            return None
        verdict = super().judge(run)
        value = self.quantity.read(run)
        if verdict is None or value is None:
            return verdict
        if verdict.value == "good":
            return Verdict("bad" if self._like_bad(value) else "good", self.quantity.show(value))
        # A run that was cut off is at least this slow or large.
        if run.stopped == "timeout" and self.quantity.costly and self._like_bad(value):
            return Verdict("bad", f"over {self.quantity.show(value)}")
        return verdict

    def shown(self, run: Observation) -> str | None:
        return None

    def blind(self, run: Observation) -> str | None:
        value = self.quantity.read(run)
        if value is None:
            return f"never reported {self.quantity.name}"
        expected = math.isfinite(value) or not math.isfinite(self.bad - self.good)
        return None if expected else self.quantity.show(value)

    def _like_bad(self, value: float) -> bool:
        if not math.isfinite(self.bad - self.good):
            return math.isfinite(value) == math.isfinite(self.bad)
        return abs(value - self.bad) < abs(value - self.good)


@dataclass(frozen=True, kw_only=True)
class Asked(Symptom):
    def judge(self, run: Observation) -> Verdict | None:
        if run.build_error:
            return Verdict("skip", failures.happened(run))
        return Verdict(run.answer, "your verdict") if run.answer else None
