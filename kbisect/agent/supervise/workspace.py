"""Lays out one run's scratch folder and environment."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from pathlib import Path

from ..files import downloads, gifts
from ..wire.job import Job, Placed

AGENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
BOOT = os.path.join(AGENT, "boot")
_PLUGIN = "_kbisect_agent.hooks.pytest_plugin"

_REFUSE = (
    '#!/bin/sh\necho "kbisect left out \\`${0##*/} $*\\`: it would change your environment."\n'
)


def prepare(placed: Placed) -> tuple[Job, dict[str, str]]:
    """The job with the run's own paths, and the probe's environment."""
    scratch = placed["scratch"]
    work = placed["files"]["work"]
    name = os.urandom(8).hex()
    job: Job = {
        **placed,
        "env": {},  # it may hold secrets, and the job is written to a file
        "argv": [word.replace("\0", f"{scratch}/") for word in placed["argv"]],
        "cwd": placed["cwd"].replace("\0", f"{scratch}/"),
        "name": name,
        "events": f"{scratch}/events",
        "stacks": f"{scratch}/stacks",
        "downloads": downloads.folders(placed["env"]),
        "write_socket": f"/tmp/kbisect-{name}/hooks",  # a socket's path has to be short
        "sources": gifts.for_import_hook(placed["files"]),
        "agent": AGENT,
    }
    if job["cwd"] != placed["cwd"]:
        os.mkdir(job["cwd"])
        work = job["files"]["work"] = ""
    if job["launcher"]:
        Path(job["argv"][1]).write_text(job["launcher"], encoding="utf-8")
    os.mkfifo(job["events"])
    open(job["stacks"], "w").close()
    os.makedirs(job["bytecode"], exist_ok=True)

    inherited = (item for item in placed["env"].items() if item[0] not in job["unset"])
    env = {name: text.replace("\0", f"{scratch}/") for name, text in inherited}
    installed = f"{job['installs']}/site-packages"
    os.makedirs(installed, exist_ok=True)
    job["side"] = [*job["side"], installed]
    python_path = filter(None, [BOOT, "" if job["mixed"] else job["site"], env.get("PYTHONPATH")])
    path = [_shims(job, env), os.path.dirname(job["python"]), env["PATH"], f"{installed}/bin"]
    env.update(
        KBISECT_JOB=os.path.join(scratch, "job.json"),
        PYTHONPATH=os.pathsep.join(python_path),
        PATH=os.pathsep.join(path),
        PWD=work + job["cwd"],
        PYTEST_PLUGINS=",".join(filter(None, [env.get("PYTEST_PLUGINS"), _PLUGIN])),
    )
    env.pop("PYTEST_CURRENT_TEST", None)  # kbisect itself may be running in a test
    env.setdefault("PYTHONHASHSEED", str(job["seed"]))
    with open(env["KBISECT_JOB"], "w", encoding="utf-8") as file:
        json.dump(job, file)
    return job, env


def _shims(job: Job, env: dict[str, str]) -> str:
    """`python`, `pytest` and `pip` use the probe's interpreter. conda is held back."""
    folder = os.path.join(job["scratch"], "bin")
    os.mkdir(folder)
    python = f'#!/bin/sh\nexec {shlex.quote(job["python"])} "$@"\n'
    scripts = {"python": python, "python3": python, "conda": _REFUSE, "mamba": _REFUSE}
    scripts.update(dict.fromkeys(("pytest", "py.test"), python.replace('"$@"', '-m pytest "$@"')))
    pip = python.replace('"$@"', '-m _kbisect_agent.side_pip "$@"')
    scripts.update(pip=pip, pip3=pip)
    user_scripts = os.path.expanduser("~/.local/bin")
    places = os.pathsep.join([os.path.dirname(job["python"]), env["PATH"], user_scripts])
    uv = shlex.quote(shutil.which("uv", path=places) or "uv")
    scripts["uv"] = python.replace('"$@"', f'-m _kbisect_agent.side_uv {uv} "$@"')
    for name, text in scripts.items():
        with open(os.path.join(folder, name), "w", errors="surrogateescape") as script:
            script.write(text)
        os.chmod(script.name, 0o755)
    return folder
