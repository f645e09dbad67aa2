"""Someone at a terminal, with a folder, a home and a Python of their own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
# Each of kbisect's requirements that Kaggle or Colab has, no newer than it is there.
KAGGLES = [
    "click==8.1.0",
    "rich==13.7.0",
    "GitPython==3.1.40",
    "packaging==24.0",
    "filelock==3.13.1",
    "ipython==7.34.0",
    "Jinja2==3.1.2",
    "nbformat==5.9.2",
    "pip==24.0",
    "platformdirs==3.11.0",
    "psutil==5.9.5",
]
_TIMEOUT = 600
_FOREIGN = ("KAGGLE_", "COLAB_", "GITHUB_", "GH_", "JPY_", "KERAS_", "CUDA_", "MPLBACKEND", "RAY_")


def plain_environment():
    env = {name: text for name, text in os.environ.items() if not name.startswith(_FOREIGN)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    return env


def and_in_full(first, *more):
    """Cases of one test. All but the first are more of the same, and left to `--full`."""
    as_tuples = (case if isinstance(case, tuple) else (case,) for case in more)
    return [first, *(pytest.param(*case, marks=pytest.mark.full) for case in as_tuples)]


def lacks(what):
    """In CI, a test that cannot run fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def need(tool):
    if not (path := shutil.which(tool)):
        lacks(f"{tool} is not installed")
    return path


def python_of(version):
    """One that `scripts/pythons` has provided."""
    python = ROOT / ".venv" / "pythons" / version
    if not python.exists():
        lacks(f"there is no Python {version}")
    return python.resolve()


def need_view():
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        lacks("this kernel refuses namespaces")


def _heed_ctrl_c():
    """A shell starts a job in the background with SIGINT ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return value


def new_python(folder, base=sys.executable):
    subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin" / "python"


def pip(python, *arguments):
    command = [sys.executable, "-m", "pip", "--python", python, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def have_package(packages, name, version):
    info = packages / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")


def site_packages(python):
    return next(python.parent.parent.glob("lib/*/site-packages"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@dataclass
class Done:
    status: int
    out: str
    err: str
    folder: Path

    def __post_init__(self):
        with suppress(FileNotFoundError):
            self.report = (self.folder / "report.md").read_text(encoding="utf-8")
            self.result = json.loads((self.folder / "result.json").read_text())

    @property
    def text(self):
        return self.err + self.out

    @property
    def culprit(self):
        return (self.result["culprit"] or {}).get("id")

    def runs(self, phase=None):
        return [run for run in self.result["runs"] if phase in (None, run["phase"])]


class User:
    def __init__(self, home, python, cache, history, signals, preloaded=None):
        self.folder, self.python, self.history = home / "work", python, history
        self.folder.mkdir()
        self.signals = signals  # the one folder in which a probe's writes last
        self.out, self._tag = self.folder / "out", uuid.uuid4().hex
        self._preloaded = preloaded
        self.env = plain_environment()
        self.env.update(KBISECT_CACHE=str(cache), TEST_TAG=self._tag, SIGNALS=str(signals))
        self.env["KERAS_HOME"] = str(home / ".keras")

    def own_cache(self):
        """Empty but for the index's lists of releases, which take pip seconds to fetch."""
        shared, own = Path(self.env["KBISECT_CACHE"]), self.folder.parent / "cache"
        for listed in shared.glob("packages/*/listed.json") if shared != own else ():
            shutil.copytree(listed.parent, own / "packages" / listed.parent.name)
        self.env["KBISECT_CACHE"] = str(own)
        return own

    def start_afresh(self):
        self._preloaded = None

    def without_view(self):
        self.env["KBISECT_PRIVATE_VIEW"] = "0"

    def true_verdicts(self, done, culprit):
        numbers = (self.history.commits.index(run["id"]) for run in done.runs())
        truths = ["bad" if number >= culprit else "good" for number in numbers]
        return [run["verdict"] for run in done.runs()] == truths

    def own_python(self, base=sys.executable):
        self.python = new_python(self.folder.parent / "venv", base)
        return site_packages(self.python)

    def use_index(self, index):
        self.own_cache()
        self.env = {name: text for name, text in self.env.items() if not name.startswith("PIP_")}
        self.env.update(PIP_INDEX_URL=index.url, PIP_CONFIG_FILE=os.devnull, PIP_RETRIES="0")
        self.env.update(PIP_NO_CACHE_DIR="1", PIP_RESUME_RETRIES="0", no_proxy="127.0.0.1")

    def install_tool(self, name, script):
        path = self.folder.parent / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        self.env["PATH"] = f"{path.parent}{os.pathsep}{self.env['PATH']}"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "kbisect", *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            encoding="utf-8",
            **{**pipes, "preexec_fn": _heed_ctrl_c, **options},
        )

    def finish(self, process, status=0, typing=""):
        try:
            out, err = process.communicate(typing, timeout=_TIMEOUT)
        finally:
            process.kill()
        return self._checked(process.returncode, out, err, status)

    def _checked(self, status, out, err, expected):
        for log in re.findall(r"attach (/\S+)", f"{err}\n{out}"):
            err += Path(log).read_text()[-1500:]
        assert expected in (None, status), f"exit {status}\n{err}{out}"
        assert "kbisect has a bug" not in f"{err}{out}", f"{err}{out}"
        return Done(status, out, err, self.out)

    def kbisect(self, *arguments, status=0, typing=""):
        # Forks share one hash seed, which could hide that a second command keys its runs otherwise.
        preloaded, self._preloaded = self._preloaded, None
        if preloaded and preloaded.can_run_with(self.env) and not typing:
            return self._checked(*preloaded.run(arguments, self.folder, self.env, _TIMEOUT), status)
        return self.finish(self.start(*arguments), status, typing)

    def arguments(self, *more, good="v3.0.0", bad="v3.1.0", name="probe.py"):
        """Of a search over `history`."""
        ends = (["--good", good] if good else []) + (["--bad", bad] if bad else [])
        where = ["--repo", self.history.folder] if self.history else []
        probe = [name] if name else []
        return ["run", *where, "--python", self.python, "--out", self.out, *ends, *probe, *more]

    def search(self, probe, *more, status=0, typing="", name="probe.py", **ends):
        if probe is not None:
            self.write(name, probe)
        return self.kbisect(*self.arguments(*more, name=name, **ends), status=status, typing=typing)

    def finds(self, number, probe, *more, **options):
        done = self.search(probe, *more, **options)
        assert done.culprit == self.history[number], done.text
        return done

    def ran_warm(self):
        return any(record["run"]["warm"] for record in self.journal())

    def ran_plain(self):
        """The commits that ran in a new interpreter, untraced."""
        records = self.journal()
        return {r["target"]["id"] for r in records if not (r["run"]["warm"] or r["run"]["traced"])}

    def journal(self):
        """The finished runs."""
        records = []
        with suppress(FileNotFoundError):
            for line in (self.out / "journal.jsonl").read_text().splitlines():
                with suppress(ValueError, KeyError):
                    records.append(json.loads(line)["record"])
        return records

    def processes(self):
        """Whatever this user's commands started and is still alive."""
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("TEST_TAG") == self._tag
        ]
