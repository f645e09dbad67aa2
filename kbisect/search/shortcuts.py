"""The one rule about shortcuts: if plain runs disagree with them, the search goes on without."""

from kbisect.search.belief import Belief
from kbisect.search.steps import Evidence, Question
from kbisect.search.verdicts import Verdicts

_HOW_OFTEN_THEY_MISLEAD = 0.003


def disagree_with_plain_runs(question: Question, evidence: Evidence) -> bool:
    trials = [trial for trial in evidence.trials if trial.id in question.graph]
    plain = [trial for trial in trials if trial.plain]
    quick = [trial for trial in trials if not trial.plain]
    if not (plain and quick):
        return False

    verdicts = Verdicts(question, trials)
    is_flaky = False
    for runs in verdicts.runs.values():
        of_plain = {run.verdict for run in runs if run.plain}
        of_quick = {run.verdict for run in runs if not (run.plain or run.guess)}
        if "skip" in of_quick and of_plain - {"skip"}:
            return True
        is_flaky |= any({"good", "bad"} <= alike for alike in (of_plain, of_quick))
    # Like runs that disagree show chance, which also explains why unlike runs do.
    if is_flaky or not (verdicts.undone or verdicts.old & verdicts.new):
        return False

    together = Belief(question, trials, evidence.prior).likelihood
    apart = Belief(question, plain, evidence.prior).likelihood
    apart *= Belief(question, quick, evidence.prior).likelihood
    return _HOW_OFTEN_THEY_MISLEAD * apart > together
