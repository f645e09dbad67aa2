"""Each golden answer fits its screen, and each report is short."""

import re
from pathlib import Path

import pytest

from kbisect.report.terminal import wrapped

GOLDEN = sorted(Path(__file__).parent.glob("__snapshots__/*/*.txt"))
WITH_RESULT = [path for path in GOLDEN if "===== report.md" in path.read_text()]
OF_ONE_BUG = [path for path in WITH_RESULT if path.read_text().count('"description"') == 1]


@pytest.mark.parametrize("path", WITH_RESULT, ids=lambda path: path.stem)
def test_the_answer_fits_80_by_24_and_the_report_names_no_local_path(path):
    screen, report, _ = re.split(r"===== (?:report.md|result.json)\n", path.read_text())
    last_answer = screen[max(0, screen.rfind("\n\nSymptom:")) :].strip()
    rows = [wrapped(line, 80) for line in last_answer.splitlines()]
    assert "\n".join(rows).count("\n") < 24
    assert not re.search("WORK|REPO|PYTHON", report)


@pytest.mark.parametrize("path", OF_ONE_BUG, ids=lambda path: path.stem)
def test_the_report_of_one_bug_has_under_80_unfolded_lines(path):
    report = re.split(r"===== (?:report.md|result.json)\n", path.read_text())[1]
    assert re.sub(r"(?s)(</summary>).*?</details>", r"\1", report).count("\n") < 80
