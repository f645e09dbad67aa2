"""`--ask`."""

from kbisect.model.observation import Limits, Observation, Verdict
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Symptom


class IfAsked(BadIf):
    """Leaves each verdict to a person."""

    by_person = True

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        return Asked(description="whatever you judged to be bad", limits=limits)


class Asked(Symptom):
    """Whatever the person called bad."""

    effort = 600
    may_be_guessed = False

    def judge(self, run: Observation) -> Verdict | None:
        if run.build_error:
            return Verdict("skip", failures.happened(run))
        return Verdict(run.answer, "your verdict") if run.answer else None
