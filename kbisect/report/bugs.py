"""Groups an answer's findings as the user sees them: those with the same suspects are one bug."""

from dataclasses import dataclass

from kbisect.core.answer import Answer, Finding


@dataclass(frozen=True)
class Bug:
    findings: list[Finding]  # several only where each is a test

    @property
    def main(self) -> Finding:
        return self.findings[0]


def distinct(answer: Answer) -> list[Finding]:
    """Each test keeps a finding of its own."""
    kept: dict[object, Finding] = {}
    for finding in answer.findings:
        kept.setdefault((finding.symptom.test, finding.outcome, finding.suspects), finding)
    return list(kept.values())


def bugs_of(answer: Answer) -> list[Bug]:
    """Without the earlier changes, which are only remarks on another bug."""
    bugs: dict[object, Bug] = {}
    for finding in distinct(answer):
        if not finding.is_earlier:
            suspects = () if finding.outcome == "paused" else finding.suspects
            bugs.setdefault((finding.outcome, suspects), Bug([])).findings.append(finding)
    return list(bugs.values())
