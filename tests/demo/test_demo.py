import sys

import pytest

from kbisect.demo.practice import CULPRIT


@pytest.mark.slow
def test_finds_the_real_bug_in_the_practice_history_and_explains_it(user):
    done = user.kbisect("demo", "--python", sys.executable, "--out", user.out, "--explain")

    assert done.result["culprit"]["subject"] == CULPRIT
    assert "Symptom: iou becomes NaN" in done.out
    assert "146 commits" in done.err
    assert len(done.result["explanation"]["hunks"]) == 2
    assert "on one device no symptom" in " ".join(done.out.split())
