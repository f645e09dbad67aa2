"""Nights of `kbisect watch` on a generated history, with the real `gh` against a stand-in."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.toys import BUG, CHECKS, FIX, PIP_BUILD
from tests.user import ROOT, have_package, need

pytestmark = pytest.mark.slow

TESTS = """\
import keras, os
def test_one():
    assert keras.one() and not os.path.exists("broken here")
def test_other():
    assert keras.other()
"""


def core(one=1, other=1):
    return {"keras/core.py": f"def one():\n    return {one}\ndef other():\n    return {other}\n"}


def look(user, *more, status=0, probe="probe.py"):
    where = ["--repo", user.history.folder, "--python", user.python, "--out", user.out]
    return user.kbisect("watch", *where, "--jobs", "1", *more, probe, status=status)


def seen(done):
    return done.result["watch"]["status"], len(done.runs())


def test_a_week_of_nights(user, history, github):
    history.git("remote", "add", "origin", "https://github.com/upstream/keras")
    history.commit("Two functions", core(), tag="v3.1.0")
    packages = user.own_python()
    have_package(packages, "keras", "3.1.0")
    user.write("test_mine.py", TESTS)

    def night(status=0):
        return look(user, "--issue-in", "me/library", status=status, probe="test_mine.py")

    history.steps(2)
    done = night()
    assert (seen(done), done.result["watch"]["last_good"]) == (("works", 1), history[3])
    assert seen(night()) == ("works", 0)

    history.steps(2)
    guilty = history.commit("Tidy up, thanks @someone (#12)", core(one=0))
    history.git("update-ref", "refs/remotes/origin/master", "HEAD")
    history.steps(2)
    done = night(status=1)
    assert (seen(done)[0], done.culprit) == ("broke", guilty)
    (issue,) = github.issues
    assert guilty[:12] in issue["body"]
    assert "`keras<=3.1.0`" in issue["body"]
    assert "https://redirect.github.com/upstream/keras/pull/12" in issue["body"]
    assert not re.search(
        r"//github\.com/upstream|@\w|#\d", re.sub(r"(?s)```.*?```|`.*?`", "", issue["body"])
    )

    history.steps(1)
    done = night(status=1)
    assert (seen(done), done.culprit, len(github.written)) == (("still-broken", 1), guilty, 1)

    second = history.commit("Break the other", core(one=0, other=0))
    history.steps(1)
    done = night(status=1)
    assert (seen(done)[0], [each["culprit"]["id"] for each in done.result["symptoms"]]) == (
        "broke",
        [second],
    )
    assert (len(github.issues), len(github.written)) == (2, 2)

    history.steps(1)
    fix = history.commit("Mend both", core())
    history.steps(1)
    done = night()
    assert (seen(done)[0], done.result["watch"]["fixed_by"]) == (
        "fixed",
        {"id": fix, "subject": "Mend both"},
    )
    assert [issue["state"] for issue in github.issues] == ["closed", "closed"]
    assert all(fix[:12] in comment["body"] for comment in github.comments)

    history.git("tag", "v3.2.0")
    done = night()
    assert (seen(done), "keras 3.2.0 has the fix" in done.out) == (("fixed", 0), True)
    assert "keras 3.2.0 has the fix" in github.comments[-1]["body"]
    assert len(user.journal()) <= 2

    have_package(packages, "numpy", "9.0")
    user.write("broken here", "")
    done = night(status=2)
    assert "the change is on your side" in done.err
    assert "numpy not installed -> 9.0" in done.err
    assert len(github.issues) == 2
    assert all(path.startswith("/repos/me/library/") for path in github.written)


@pytest.fixture
def broken(user, history):
    history.steps(3)
    history.commit("Guilty", BUG)
    history.steps(2)
    user.write("probe.py", CHECKS)
    return history


def test_a_lost_folder_and_a_rewritten_branch_open_no_second_issue(user, broken, github):
    options = ["--good", "3.0", "--issue-in", "me/library"]
    look(user, *options, status=1)
    shutil.rmtree(user.out)
    broken.git("reset", "--hard", broken[2])
    again = broken.commit("Guilty", BUG)
    assert look(user, *options, status=1).culprit == again
    assert [issue["state"] for issue in github.issues] == ["open"]

    shutil.rmtree(user.out)
    broken.commit("Mend it", FIX)
    look(user, *options)
    assert [issue["state"] for issue in github.issues] == ["closed"]


def test_a_strangers_copy_of_the_marker_is_not_taken_over(user, broken, github):
    look(user, "--good", "3.0", "--issue-in", "me/library", status=1)
    github.issues[0]["user"] = {"login": "someone"}
    user.kbisect("report", user.out, "--issue-in", "me/library")
    assert [issue["user"]["login"] for issue in github.issues] == ["someone", "me"]


def test_sends_nothing_unasked_and_never_writes_upstream(user, broken, github):
    look(user, "--good", "3.0", status=1)
    assert "never writes there" in look(user, "--issue-in", "Keras-Team/keras", status=2).err
    assert github.requests == []


def test_a_head_that_does_not_build_and_a_budget_that_ends(user, broken):
    broken.commit("Break the build", {"pip_build.py": "raise SystemExit(1)\n" + PIP_BUILD})
    assert look(user, "--good", "3.0", "--budget", "0.001", status=4).result["outcome"] == "paused"
    done = look(user, "--good", "3.0", status=1)
    assert (done.culprit, done.result["watch"]["head"]) == (broken[4], broken[6])


def test_an_edited_script_is_run_again_and_keeps_its_culprit(user, broken):
    look(user, "--good", "3.0", status=1)
    user.write("probe.py", "\n\n" + CHECKS)
    done = look(user, status=1)
    assert (seen(done)[0], done.culprit) == ("still-broken", broken[4])
    user.write("probe.py", "import keras")
    done = look(user)
    assert (seen(done), done.result["watch"]["fixed_by"]) == (("fixed", 2), None)  # at both ends
    assert not list(user.out.glob("earlier-*"))


def test_a_test_that_fails_now_and_then_everywhere_blames_nobody(user, history):
    history.steps(6)
    coin = "random.Random(f'{random.random()} {keras.N}').random() < 0.5"
    user.write("probe.py", f"import keras, random\nassert {coin}")
    done = look(user, "--good", "3.0", status=None)
    assert done.status in (0, 2)
    assert not getattr(done, "result", {}).get("culprit")


class Job:
    """Runs the action's own steps. The cache and the artifact are folders."""

    def __init__(self, user, store, **inputs):
        self.action = yaml.safe_load((ROOT / "action.yml").read_text())
        defaults = {name: each["default"] for name, each in self.action["inputs"].items()}
        self.user, self.store, self.temp = user, store, store / "temp"
        self.values = {f"inputs.{name}": text for name, text in (defaults | inputs).items()}
        self.values |= {"runner.temp": self.temp, "github.token": "x"}

    def run(self):
        """Its exit status and its outputs."""
        shutil.rmtree(self.temp / "kbisect-watch", ignore_errors=True)
        self.temp.mkdir(exist_ok=True)
        (self.temp / "output").write_text("")
        status = 0
        for step in self.action["runs"]["steps"]:
            condition = step.get("if", "")
            posts = bool(self.values["inputs.issue-in"])
            is_for_other_job = ("== ''" if posts else "!= ''") in condition
            if is_for_other_job or (status and "always()" not in condition):
                continue
            if "uses" in step:
                self._use(step["uses"])
            elif "pip" not in step["run"] or not (self.temp / "kbisect").exists():
                status = self._run(step)
        return status, dict(line.split("=") for line in (self.temp / "output").read_text().split())

    def _use(self, action):
        folder = self.temp / "kbisect-watch"
        kept = self.store / ("cache" if "cache" in action else "artifact")
        if "upload" in action:
            kept.mkdir(exist_ok=True)
            for name in ("watch.json", "result.json", "report.md"):
                shutil.copy(folder / name, kept)
        elif "save" in action:
            shutil.copytree(folder, kept, dirs_exist_ok=True)
        elif kept.exists():
            shutil.copytree(kept, folder)

    def _run(self, step):
        assert step["shell"] == "bash"
        assert "${{" not in step["run"]
        env = {
            name: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: str(self.values[found[1]]), text)
            for name, text in step.get("env", {}).items()
        }
        env |= {
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
        }
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=self.user.folder, env=self.user.env | env).returncode


def test_the_actions_own_steps(user, broken, github, tmp_path):
    github.login = "github-actions[bot]"
    options = f"--good 3.0 --repo '{broken.folder}' --python {user.python} -- '$(touch injected)'"
    searching = Job(user, tmp_path, probe="probe.py", options=options)

    assert searching.run() == (1, {"status": "broke", "culprit": broken[4]})
    assert broken[4][:12] in (tmp_path / "temp/summary").read_text()
    assert not github.requests
    assert not (user.folder / "injected").exists()

    for _ in range(2):
        assert Job(user, tmp_path, **{"issue-in": "me/library"}).run() == (0, {})
    assert len(github.issues) == len(github.written) == 1

    broken.steps(1)
    assert searching.run() == (1, {"status": "still-broken", "culprit": broken[4]})


def test_actionlint_passes_on_the_workflows():
    workflows = [*ROOT.glob(".github/workflows/*.yml"), ROOT / "examples/github-workflow.yml"]
    done = subprocess.run([need("actionlint"), *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
