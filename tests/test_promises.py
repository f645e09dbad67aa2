"""What programs rely on. Things may be added here, and never changed or taken away."""

import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kbisect
from kbisect.cli import commands
from kbisect.model import errors
from tests.toys import breaks_at
from tests.user import ROOT, contents

PROBING = """--repo --backend --command --setup --bad-if --steps --timeout --budget --devices
    --releases --package --with --override --jobs --out --verbose -v"""
OPTIONS = {
    "run": f"""{PROBING} --good --bad --python --flaky --ask --ray --resume-from --fresh --explain
        --cold --json --good-env --bad-env --shrink --workaround""",
    "check": f"{PROBING} --python --ray --fresh --json",
    "kaggle": f"""{PROBING} --good --bad --flaky --explain --shrink --workaround --cold
        --user --offline""",
    "explain": "--repo --python --budget --jobs --ray --json --verbose -v",
    "shrink": "--repo --python --budget --jobs --ray --json --verbose -v",
    "workaround": "--repo --python --budget --jobs --ray --json --verbose -v",
    "watch": f"""{PROBING} --good --bad --python --flaky --ray --resume-from --fresh --explain
        --cold --json --shrink --workaround --issue-in""",
    "report": "--format --zip --post --yes --new-issue --issue-in",
    "demo": "--python --out --fresh --explain --json --verbose -v",
    "cache": "--clear",
}
KEYS = """schema outcome reason direction confidence culprit suspects runs explanation symptoms
    packages reproducer divergence workaround watch"""


def test_commands_and_options():
    assert {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        for name, command in commands.commands.items()
    } == {name: set(flags.split()) for name, flags in OPTIONS.items()}


@pytest.mark.slow
def test_exit_statuses(user):
    user.search(breaks_at(12), "--budget", "0.001", status=4)
    user.search(None, status=0)
    user.search("import keras", status=1)
    user.search(None, good="nowhere", status=2)
    user.search(None, "--devices", "gpu:999", status=3)
    assert errors.Interrupted.exit_status == 130


@pytest.mark.slow
def test_the_python_api_and_the_json_keys(user, line, monkeypatch):
    assert kbisect.__all__ == ["Result", "load_ipython_extension", "run"]
    keywords = {flag[2:].replace("-", "_") for flag in OPTIONS["run"].split()} - {"", "with"}
    parameters = inspect.signature(kbisect.run).parameters
    assert (list(parameters)[:2], set(list(parameters)[2:])) == (
        ["probe", "args"],
        keywords | {"with_"},
    )
    monkeypatch.setenv("KBISECT_CACHE", user.env["KBISECT_CACHE"])
    monkeypatch.chdir(user.folder)
    probe = user.write("probe.py", breaks_at(12))

    result = kbisect.run(
        probe, good="3.0", bad="3.1", repo=line.folder, python=user.python, explain=True
    )

    assert isinstance(result, kbisect.Result)
    assert {name for name in dir(result) if name[0] != "_"} == {*KEYS.split(), "folder"}
    assert result.folder.parent == user.folder / "kbisect-out"
    stored = json.loads((result.folder / "result.json").read_text())
    assert [key for key in stored if key[0] != "_"] == KEYS.split()
    assert stored["culprit"] == vars(result.culprit) == {"id": line[12], "subject": "Step 12 (#12)"}
    assert set(stored["runs"][0]) == {"id", "kind", "phase", "verdict", "seconds", "hardware"}
    assert set(stored["explanation"]["hunks"][0]) == {"path", "diff"}


def test_help_imports_nothing_heavy():
    code = "import sys, kbisect.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"git", "rich", "jinja2", "nbformat", "kbisect.core"} & set(loaded)


def test_windows_is_pointed_to_wsl(monkeypatch):
    run = kbisect.run
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(errors.EnvironmentProblem, match="wsl --install"):
        run("probe.py")


def stored_search(user, version):
    """A search of `line` that its budget paused. Only its Python version is made to fit."""
    shutil.copytree(Path(__file__).with_name("fixtures") / f"version-{version}", user.out)
    journal = user.out / "journal.jsonl"
    journal.write_text(journal.read_text().replace("3.11.7", sys.version.split()[0]))
    shutil.copy(user.out / "probe/probe.py", user.folder)
    user.write("limit.txt", "9\n")
    user.env = {k: v for k, v in user.env.items() if not re.match("TF_|XLA_|JAX_|(PY)?TORCH_", k)}
    user.env["TEST_HOME"] = str(user.signals)
    (user.signals / "go").touch()
    return user.out


@pytest.fixture
def version_1(user):
    return stored_search(user, 1)


@pytest.mark.parametrize(("version", "end_runs"), [(1, 2), (2, 4)])
@pytest.mark.slow
def test_a_folder_of_each_format_opens_and_resumes(user, version, end_runs):
    folder = stored_search(user, version)
    stored = json.loads((folder / "result.json").read_text())
    opened = json.loads(user.kbisect("report", folder, "--format", "json").out)
    assert all(opened[key] == stored[key] for key in stored if key[0] != "_")
    assert "Paused" in user.kbisect("report", folder, "--format", "html").out

    done = user.finds(9, None)

    assert done.runs()[: len(stored["runs"])] == stored["runs"]
    assert len(done.runs("end")) == end_runs


@pytest.mark.parametrize(("file", "key"), [("journal.jsonl", "format"), ("result.json", "schema")])
@pytest.mark.slow
def test_a_newer_folder_is_refused_untouched(user, version_1, file, key):
    path = version_1 / file
    path.write_text(path.read_text().replace(f'"{key}": 1', f'"{key}": 99'))
    before = contents(version_1)

    assert "newer kbisect" in user.search(None, "--fresh", status=2).err
    assert "newer kbisect" in user.kbisect("explain", version_1, status=2).err

    assert contents(version_1) == before


def test_the_manual_lists_every_option():
    manual = (ROOT / "docs/options.md").read_text()
    listed = set(re.findall(r"`(--?[a-z-]+)", manual))
    assert {flag for flags in OPTIONS.values() for flag in flags.split()} <= listed
