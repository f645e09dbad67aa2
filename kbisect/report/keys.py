"""The keys of `result.json` that come from the answer."""

from dataclasses import asdict
from typing import Any

from kbisect.core.answer import Answer, Finding, NoDifference
from kbisect.model.result import Blamed, Change, Reason, SymptomResult
from kbisect.report.bugs import distinct


def keys_of(answer: Answer, said_to_be_flaky: bool) -> dict[str, Any]:
    """All but `symptoms` describe the first finding."""
    if isinstance(answer.compared, NoDifference):
        return {"outcome": answer.compared.outcome, "reason": answer.compared.reason.value}
    if not answer.findings:
        return {"outcome": "paused", "reason": Reason.BUDGET.value}
    main = answer.findings[0]
    symptoms = [asdict(result_of(finding)) for finding in distinct(answer)]
    return {
        **{key: symptoms[0][key] for key in ("outcome", "direction", "culprit", "suspects")},
        "reason": main.reason.value if main.reason else None,
        "confidence": confidence_of(main, said_to_be_flaky),
        "symptoms": symptoms,
    }


def result_of(finding: Finding) -> SymptomResult:
    culprit = finding.culprit
    return SymptomResult(
        description=finding.symptom.description,
        outcome=finding.outcome,
        direction="broke" if finding.route.broke else "fixed",
        culprit=Blamed(culprit.commit.id, culprit.commit.subject) if culprit else None,
        suspects=list(finding.suspects),
        changes=[
            Change(change.commit.id, change.commit.subject, change.behaviour)
            for change in finding.changes
        ],
    )


def confidence_of(finding: Finding, said_to_be_flaky: bool) -> float | None:
    was_narrowed = finding.positions and finding.outcome != "paused"
    # Drift makes the runs of a time depend on each other, which the belief leaves out.
    if not was_narrowed or finding.symptom.timed:
        return None
    if finding.certainty.flaky or said_to_be_flaky:
        return round(min(finding.certainty.confidence, 0.9999), 4)
    return None
