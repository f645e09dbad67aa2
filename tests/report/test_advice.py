from dataclasses import replace

import pytest

from kbisect.builds.interpreter import Interpreter
from kbisect.model.observation import Limits
from kbisect.model.options import Options
from kbisect.report.story import advice
from kbisect.symptoms import table
from kbisect.workflow.phases.ends import Brief, compare_ends
from tests.workflow.fakes import PASSES, FakeTester, raises, search_with, version

PYTHON = Interpreter("/env/python", "3.11.7", "Linux", {"jax": "0.4.35"})


def compare(tester, bad_if):
    return compare_ends(version(0), version(8), Brief(table.parse(bad_if), Limits()), tester)


@pytest.mark.parametrize(
    ("good", "bad", "bad_if", "expected"),
    [
        (raises(), PASSES, "nan", "--good 8 --bad 0"),
        (PASSES, raises(), "nan", "Leave --bad-if out"),
        (raises(), raises(), None, "Try an older --good"),
        (PASSES, replace(PASSES, warnings=("UserWarning: too wide",)), "nan", "'warning:too wide'"),
        (*[replace(PASSES, values={"loss": 1})] * 2, "value:auc", "Both versions report loss"),
        (
            *[replace(raises("ImportError", "No module named 'tensorflow'"), imported_from=None)]
            * 2,
            None,
            "--backend jax",
        ),
    ],
)
def test_ends_without_a_symptom_get_the_next_step(good, bad, bad_if, expected):
    compared = compare(FakeTester(lambda name, _: good if name == "0" else bad), bad_if)
    options = Options(probe="probe.py", good="0", bad="8", bad_if=bad_if)
    assert expected in advice.about_ends(compared, options, PYTHON)[1]


def test_a_range_says_how_its_commits_failed():
    runs = [PASSES] * 3 + [raises("KeyError", "other", line=2)] * 2 + [raises()] * 4
    tester = FakeTester(lambda name, _: runs[int(name)])
    (searched,) = search_with(tester, 8)
    options = Options(probe="probe.py")

    headline, said = advice.about_search(
        searched.result, "commit", searched, options, tester.records()
    )

    assert "one of 3 commits" in headline
    assert "2 skipped: KeyError: other" in said
