"""Finished result folders, as the last release with format 2 wrote them."""

import json
import re
import shutil
import sys

import pytest

from kbisect.report import html, markdown
from kbisect.store import results
from kbisect.store.journal import Journal
from tests.user import ROOT, contents

FIXTURES = ROOT / "tests/fixtures"
FOLDERS = sorted(folder.name for folder in FIXTURES.iterdir())


@pytest.mark.parametrize("name", FOLDERS)
def test_opens_whole(name):
    folder = FIXTURES / name
    stored = json.loads((folder / "result.json").read_text())

    result = results.finished(folder)

    opened = json.loads(results.as_json(result))
    assert {key: opened[key] for key in stored if key[0] != "_"} == {
        key: value for key, value in stored.items() if key[0] != "_"
    }
    report = markdown.render(result._report)
    code = re.findall(r"(?ms)^```\w*\n(.*?)\n```", (folder / "report.md").read_text())
    assert [block for block in code if block not in report] == []
    assert all(run["name"] in report for run in stored["_story"]["runs"])
    assert markdown.marker(result._report) in (folder / "report.md").read_text()
    assert result._report.title in html.page(result._report).replace("&gt;", ">")
    lines = (folder / "journal.jsonl").read_text().splitlines()
    assert len(Journal(folder).records) == sum(line.startswith('{"record"') for line in lines)


@pytest.mark.slow
def test_a_follow_up_goes_on_from_one_and_keeps_what_another_found(user, line):
    shutil.copytree(FIXTURES / "version-2-explained", user.out)
    journal = user.out / "journal.jsonl"
    text = journal.read_text().replace("3.11.7", sys.version.split()[0])
    journal.write_text(text.replace("/example/repo", str(line.folder)))
    shutil.copy(user.out / "probe/probe.py", user.folder)
    user.env = {k: v for k, v in user.env.items() if not re.match("TF_|XLA_|JAX_|(PY)?TORCH_", k)}
    before = json.loads((user.out / "result.json").read_text())
    diff = contents(user.out)[user.out / "culprit.diff"]

    done = user.kbisect("shrink", user.out, "--python", user.python)

    assert done.culprit == line[7]
    assert done.runs("search") == [run for run in before["runs"] if run["phase"] == "search"]
    assert done.result["explanation"] == before["explanation"]
    assert (user.out / "culprit.diff").read_bytes() == diff
    assert done.result["reproducer"]["standalone"]
