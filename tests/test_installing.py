import re
import subprocess
import sys

import pytest

from tests.toys import breaks_at
from tests.user import KAGGLES, ROOT, new_python, pip


def installed_finds_the_culprit(user, python):
    """As under pipx, kbisect's own Python is not the user's."""
    user.write(
        "probe.py", f"import sys\nassert sys.executable == {str(user.python)!r}\n" + breaks_at(7)
    )
    env = {**user.env, "PATH": f"{user.python.parent}:{user.env['PATH']}", "VIRTUAL_ENV": ""}
    command = [python.with_name("kbisect"), "run", "--repo", user.history.folder, "probe.py"]
    command += ["--good", "3.0", "--bad", "3.1"]
    done = subprocess.run(command, cwd=user.folder, env=env, capture_output=True, text=True)
    assert user.history[7][:12] in done.stdout, done.stderr


@pytest.mark.slow
def test_the_wheel_upgrades_nothing_on_kaggle_and_runs_there(user, wheel, tmp_path):
    python = new_python(tmp_path / "kaggle")
    pip(python, "install", "--no-compile", *KAGGLES)
    before = set(pip(python, "list", "--format=freeze").split())

    pip(python, "install", wheel)

    after = set(pip(python, "list", "--format=freeze").split())
    # Anything else that is new here may be on Kaggle already, and then belongs in KAGGLES.
    assert {line.partition("==")[0] for line in after ^ before} == {"kbisect", "unidiff"}
    assert not any(line.startswith(("keras", "tensorflow")) for line in after)
    user.own_cache()
    installed_finds_the_culprit(user, python)


@pytest.mark.full
def test_installs_from_a_git_url(user, tmp_path):
    python = new_python(tmp_path / "tool")
    pip(python, "install", f"git+{ROOT.as_uri()}")
    installed_finds_the_culprit(user, python)


@pytest.mark.parametrize(("minor", "taken"), [(10, False), (14, True)])
def test_the_scripts_take_the_pythons_that_tensorflow_runs_on(user, minor, taken):
    pretend = f"import sys; sys.version_info = (3, {minor}, 0)"
    user.install_tool("other", f'exec {sys.executable} -c "{pretend}; $2"')
    command = ["bash", "-c", f". {ROOT}/scripts/environment.sh; PYTHON=other find_python"]
    assert (subprocess.run(command, env=user.env, capture_output=True).returncode == 0) is taken


def test_the_workflows_use_no_action_that_runs_on_node_20():
    first_on_node_24 = {"checkout": 5, "setup-python": 6, "upload-artifact": 6}
    for file in ("examples/github-workflow.yml", ".github/workflows/ci.yml"):
        used = re.findall(r"actions/(\S+)@v(\d+)", (ROOT / file).read_text())
        assert used
        assert all(int(major) >= first_on_node_24[name] for name, major in used)
