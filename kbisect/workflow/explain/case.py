"""A found culprit, and the means to try variations of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbisect.history.repository import Repository
from kbisect.history.suspicion import Trace
from kbisect.model.observation import Judgement, Observation, Verdict
from kbisect.model.target import Target
from kbisect.workflow.bench import Bench
from kbisect.workflow.ends import Ends
from kbisect.workflow.inquiry import Inquiry
from kbisect.workflow.lab import Condition

# A bug that shows in half of its runs passes this many in a row once in 64 times.
_FLAKY_REPEATS = 6


@dataclass(frozen=True)
class Seen:
    verdict: Verdict
    run: Observation


@dataclass(frozen=True)
class Case:
    bench: Bench
    repository: Repository
    ends: Ends
    culprit: Target
    parent: Target
    broke: bool
    trace: Trace
    flaky: bool

    @classmethod
    def of(cls, bench: Bench, inquiry: Inquiry) -> "Case":
        assert bench.repository and inquiry.ends and inquiry.route
        culprit = bench.catalog.target(inquiry.suspects[0])
        parent = bench.catalog.target(bench.repository.parents(culprit.id)[0])
        broke, flaky = inquiry.route.broke, inquiry.confidence is not None
        return cls(
            bench, bench.repository, inquiry.ends, culprit, parent, broke, inquiry.trace, flaky
        )

    @property
    def like_culprit(self) -> Judgement:
        return "bad" if self.broke else "good"

    def test(self, targets: Sequence[Target], conditions: Sequence[Condition] = ()) -> list[Seen]:
        """Each target under its condition, side by side where there are several slots."""
        lab = self.bench.lab
        assert lab.symptom is not None
        requests = [
            # No confirmation follows these, so they take no shortcut.
            replace(self.bench.request(target, "explain", lab.symptom.limits, True), condition=how)
            for target, how in zip(targets, conditions or [Condition()] * len(targets), strict=True)
        ]
        seen = {}
        open_requests = list(dict.fromkeys(requests))
        for repeats in range(1, (_FLAKY_REPEATS if self.flaky else 1) + 1):
            records = lab.gather(open_requests * repeats, usable=lab.verdict)
            for request, record in zip(open_requests, records[-len(open_requests) :], strict=True):
                seen[request] = Seen(lab.verdict(record) or Verdict("skip"), record.run)
            open_requests = [r for r in open_requests if seen[r].verdict.value == "good"]
            if not open_requests:
                break
        return [seen[request] for request in requests]
