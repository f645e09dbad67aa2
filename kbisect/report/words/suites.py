"""What became of a suite's tests."""

from collections.abc import Sequence

from kbisect.core.answer import Answer, Finding
from kbisect.core.claims import Releases
from kbisect.model.report import Table
from kbisect.model.units import listing, plural
from kbisect.symptoms.kinds.tests import Tally

_MOST_LISTED = 10
_CELLS = {"good": "passes", "bad": "fails"}


def tally_of(answer: Answer) -> Tally | None:
    ends = answer.ends
    if ends and ends.good_run.tests and ends.bad_run.tests:
        return Tally.of(ends.good_run, ends.bad_run)
    return None


def summary(tally: Tally, found: Sequence[Finding], noun: str) -> str:
    passing = _count(len(tally.passing), "passes", "pass") if tally.passing else "no other passes"
    rest = f"{passing}."
    if tally.failing:
        rest = f"{_count(len(tally.failing), 'fails', 'fail')} at both versions, and {rest}"
    rest = rest.capitalize()
    if not (found and tally.broke):
        return f"Of the tests, {len(tally.broke)} broke. {rest}"
    without_culprit = len(tally.broke) - len(found)
    if without_culprit:
        verb = "has" if without_culprit == 1 else "have"
        rest = f"{without_culprit} more broke, and {verb} no {noun} yet. {rest}"
    culprits = len({finding.suspects for finding in found})
    return f"{plural(len(found), 'test')} broke, by {plural(culprits, noun)}. {rest}"


def _count(number: int, singular: str, plural: str) -> str:
    return f"{number} {singular if number == 1 else plural}"


def other_tests(tally: Tally) -> list[str]:
    groups = {
        "Failing at both versions": tally.failing,
        "Fixed": tally.fixed,
        "Skipped, expected to fail or not reached": tally.other,
    }
    return [f"{title}: {listing(tests, _MOST_LISTED)}." for title, tests in groups.items() if tests]


def by_release(found: Sequence[Finding], releases: Releases) -> Table:
    rows = [["Test", *releases.runs]]
    for finding in found:
        verdicts = map(finding.symptom.verdict_on, releases.runs.values())
        rows.append([name_of(finding), *(_CELLS.get(verdict or "", "?") for verdict in verdicts)])
    return Table(rows)


def name_of(finding: Finding) -> str:
    return finding.symptom.test.partition("::")[2] or finding.symptom.test
