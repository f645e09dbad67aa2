import sys

import pytest

from kbisect.demo.practice import CULPRIT


@pytest.mark.slow
@pytest.mark.full
def test_finds_the_real_bug_in_the_practice_history(user):
    done = user.kbisect("demo", "--python", sys.executable, "--out", user.out)

    assert done.result["culprit"]["subject"] == CULPRIT
    assert "Symptom: iou becomes NaN" in done.out
    assert "146 commits" in done.err


@pytest.mark.full
def test_explains_the_real_bug(user):
    done = user.kbisect("demo", "--python", sys.executable, "--out", user.out, "--explain")

    assert len(done.result["explanation"]["hunks"]) == 2
    assert "on one device no symptom" in " ".join(done.out.split())
