"""Runs releases after a search, as far as the user's time allows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from packaging.version import Version

from kbisect.core.answer import Finding
from kbisect.core.evidence import request_like, try_like, works
from kbisect.model.errors import OutOfTime
from kbisect.model.observation import Judgement, Observation
from kbisect.model.target import Target
from kbisect.session.tester import Condition, Tester

# Runs beyond the search that nobody has to ask for.
MOST_RUNS = 7
_MOST_SECONDS = 180


def runs_to_spend(finding: Finding) -> int:
    seconds = finding.ends.seconds + finding.symptom.effort
    return min(MOST_RUNS, int(_MOST_SECONDS / max(seconds, 1)))


class ReleaseRuns:
    """What releases did under one condition. A run that the search has made costs nothing."""

    def __init__(
        self,
        findings: Sequence[Finding],
        releases: Mapping[Version, tuple[Target, ...]],
        condition: Condition,
        allowed: int,
        tester: Tester,
    ) -> None:
        """Each release has its tag, if there is one, and last what pip installs."""
        self.allowed = allowed
        self.runs: dict[Version, Observation] = {}
        self._findings = findings
        self._releases = releases
        self._condition = condition
        self._tester = tester
        for version in releases:
            self._take_from_journal(version, only_evidence=True)

    def run(self, *versions: Version, keeping: int = 0) -> None:
        """Runs these side by side, but leaves `keeping` of the allowed runs for later."""
        new = [version for version in dict.fromkeys(versions) if version not in self.runs]
        new = new[: max(0, self.allowed - keeping)]
        self.allowed -= len(new)
        for version in new:
            self._take_from_journal(version, only_evidence=False)
        new = [version for version in new if version not in self.runs]
        main = self._findings[0]
        targets = [self._releases[version][-1] for version in new]
        requests = [request_like(main, target, self._condition) for target in targets]
        with suppress(OutOfTime):
            for version, judged in zip(new, try_like(main, requests, self._tester), strict=True):
                self.runs[version] = judged.run

    def verdict(self, version: Version, finding: Finding | None = None) -> Judgement | None:
        """For one finding, or else for all together. None if that release has not run."""
        if version not in self.runs:
            return None
        findings = [finding] if finding else self._findings
        return _verdict(self.runs[version], findings) or "skip"

    def those(self, verdict: Judgement, finding: Finding | None = None) -> list[Version]:
        return sorted(version for version in self.runs if self.verdict(version, finding) == verdict)

    def is_tagged(self, version: Version) -> bool:
        return self._releases[version][0].kind != "release"

    def failing(self, among: Sequence[Version]) -> list[Version]:
        return [version for version in among if version in self.runs and self.went_wrong(version)]

    def went_wrong(self, version: Version) -> bool:
        """A run that merely could not be compared says nothing against its release."""
        run = self.runs[version]
        is_cut_off = run.stopped not in (None, "steps")
        is_bad = self.verdict(version) == "bad"
        return is_bad or run.failed or is_cut_off or bool(run.build_error)

    def _take_from_journal(self, version: Version, only_evidence: bool) -> None:
        main = self._findings[0]
        targets = self._releases[version]
        keys = {target.key for target in targets}
        runs = [
            record.run
            for record in self._tester.records()
            if record.target.key in keys and record.condition == self._condition.name
            if record.is_evidence or not only_evidence
        ]
        usable = [run for run in runs if _counts(run, main) and _verdict(run, self._findings)]
        if not usable:
            return
        worst = max(usable, key=lambda run: _verdict(run, self._findings) == "bad")
        may_be_luck = main.certainty.flaky and _verdict(worst, self._findings) == "good"
        if not may_be_luck or targets[0].id == main.ends.good.id:
            self.runs[version] = worst


def _counts(run: Observation, finding: Finding) -> bool:
    return run.plain or not (finding.shortcuts_misled or run.only or run.guess)


def _verdict(run: Observation, findings: Sequence[Finding]) -> Judgement | None:
    """Bad if it shows any of their symptoms, and good only if the probe works."""
    verdicts = {finding.symptom.verdict_on(run) for finding in findings}
    if "bad" in verdicts:
        return "bad"
    if None in verdicts:
        return None
    is_one_test = len(findings) == 1 and findings[0].symptom.test
    if verdicts == {"good"} and (is_one_test or works(run, findings[0].ends.good_run)):
        return "good"
    return "skip"
