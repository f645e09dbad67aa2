"""The one rule about shortcuts: if plain runs disagree with them, the search goes on without."""

from kbisect.search.belief import Belief
from kbisect.search.steps import Evidence, Question, Trial
from kbisect.search.verdicts import Verdicts

_HOW_OFTEN_THEY_MISLEAD = 0.003


def disagree_with_plain_runs(question: Question, evidence: Evidence) -> bool:
    trials = [trial for trial in evidence.trials if trial.id in question.graph]
    plain = [trial for trial in trials if trial.plain]
    quick = [trial for trial in trials if not trial.plain]
    if not (plain and quick):
        return False

    verdicts = Verdicts(question, trials)
    if any(map(_only_fails_with_shortcuts, verdicts.runs.values())):
        return True
    # Like runs that disagree show chance, which also explains why unlike runs do.
    is_flaky = any(map(_like_runs_disagree, verdicts.runs.values()))
    if is_flaky or not (verdicts.undone or verdicts.old & verdicts.new):
        return False

    together = Belief(question, trials, evidence.prior).likelihood
    apart = Belief(question, plain, evidence.prior).likelihood
    apart *= Belief(question, quick, evidence.prior).likelihood
    return _HOW_OFTEN_THEY_MISLEAD * apart > together


def _only_fails_with_shortcuts(runs: list[Trial]) -> bool:
    return "skip" in _verdicts(runs, plain=False) and bool(_verdicts(runs, plain=True) - {"skip"})


def _like_runs_disagree(runs: list[Trial]) -> bool:
    return any({"good", "bad"} <= _verdicts(runs, plain) for plain in (True, False))


def _verdicts(runs: list[Trial], plain: bool) -> set[str]:
    return {run.verdict for run in runs if run.plain == plain and not run.guess}
