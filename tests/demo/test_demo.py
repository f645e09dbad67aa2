"""The founding bug with real TensorFlow, from the search to what follows from it."""

import re
import subprocess
import sys

import pytest

from kbisect.demo.practice import CULPRIT
from scripts import demo_pages
from tests.user import ROOT

pytestmark = pytest.mark.slow


def steady(text):
    """Without what varies from search to search."""
    return re.sub(r"\d+", "0", re.sub(r"(?m)^(Checked |\| ).*\n", "", text))


def test_finds_shrinks_and_works_around_the_real_bug(user):
    done = user.kbisect("demo", "--python", sys.executable, "--out", user.out)

    assert done.result["culprit"]["subject"] == CULPRIT
    assert "Symptom: iou becomes NaN" in done.out
    assert "146 commits" in done.err
    assert "maintainers" not in done.out
    stale = "The manual shows another answer. Run scripts/demo_pages.py."
    page = (ROOT / "docs/demo-report.md").read_text()
    unfolded = [
        text.partition("<details>")[0] for text in (demo_pages.report_page(done.report), page)
    ]
    assert steady(unfolded[0]) == steady(unfolded[1]), stale
    pictured = re.sub(r"<[^>]*>|\s|&#160;", "", (ROOT / "docs/run.svg").read_text())
    for line in done.out[done.out.rindex("Symptom:") :].splitlines():
        is_steady = not line.startswith(("  ", "Checked", "Report"))
        assert not is_steady or "".join(line.split()) in pictured, stale

    shrunk = user.kbisect("shrink", user.out).result["reproducer"]
    assert shrunk["standalone"]
    assert shrunk["lines"] <= 25

    assert user.kbisect("workaround", user.out).result["workaround"]["method"] == "revert"
    # The installed Keras is the published 3.7.0 wherever a TensorFlow of its time exists.
    if sys.version_info < (3, 13):
        for imports, status in (("reproducer", 1), ("keras_workaround, reproducer", 0)):
            command = [sys.executable, "-c", f"import {imports}"]
            assert subprocess.run(command, cwd=user.out, env=user.env).returncode == status


@pytest.mark.full
def test_explains_the_real_bug(user):
    done = user.kbisect("demo", "--python", sys.executable, "--out", user.out, "--explain")

    assert len(done.result["explanation"]["hunks"]) == 2
    assert "on one device no symptom" in " ".join(done.out.split())
