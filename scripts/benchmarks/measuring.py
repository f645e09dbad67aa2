"""Times commands, and makes the histories and probes that they run on."""

import argparse
import os
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

import psutil

from kbisect.demo import practice

Row = tuple[str, ...]
_CULPRIT = re.compile(rb"first (bad|fixed) commit is")
TINY_BUILD = """\
import os, zipfile
os.mkdir("dist")
with zipfile.ZipFile("dist/keras-3-py3-none-any.whl", "w") as wheel:
    wheel.write("keras/__init__.py")
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # the peak of one process
    output: str
    until_culprit: float = 0.0  # seconds


def measure(
    *command: object, cwd: Path, status: int = 0, with_children: bool = False, **env: str
) -> Cost:
    begun = time.monotonic()
    peak = 0
    until_culprit = 0.0
    with TemporaryFile("w+") as output:
        process = psutil.Popen(
            list(map(str, command)), cwd=cwd, env=os.environ | env, stdout=output, stderr=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [process, *(process.children(recursive=True) if with_children else ())]
                peak = max(peak, *(each.memory_info().rss for each in processes))
            if not until_culprit and _CULPRIT.search(os.pread(output.fileno(), 1 << 20, 0)):
                until_culprit = time.monotonic() - begun
            time.sleep(0.05)
        seconds = time.monotonic() - begun
        output.seek(0)
        text = output.read()
    if process.returncode != status:
        sys.exit(f"{text[-3000:]}\n{' '.join(map(str, command))} exited with {process.returncode}.")
    return Cost(seconds, peak / 1e6, text, until_culprit or seconds)


def kbisect(*arguments: object, scratch: Path) -> tuple[Cost, Path]:
    """With an empty cache. Also returns the result folder."""
    folder = Path(mkdtemp(dir=scratch))
    command = [sys.executable, "-m", "kbisect", *arguments, "--out", "out"]
    return measure(*command, cwd=folder, KBISECT_CACHE=mkdtemp(dir=scratch)), folder / "out"


def search(given: argparse.Namespace, scratch: Path) -> tuple[Cost, Path]:
    where = ["--repo", given.repo, "--good", given.good, "--bad", given.bad]
    return kbisect(
        "run", *where, "--python", given.python, *given.options, given.probe, scratch=scratch
    )


def tiny_history(commits: int, scratch: Path) -> Path:
    """Every commit sets `keras.N` to its own number, so all are equally suspect."""
    history = practice.History({})
    folder = Path(mkdtemp(dir=scratch))
    head = history.commit("Start", {"pip_build.py": TINY_BUILD, "keras/__init__.py": "N = 0"})
    history.tag("start", head)
    for number in range(1, commits + 1):
        head = history.commit(f"Step {number}", {"keras/__init__.py": f"N = {number}"}, head)
    history.save(folder)
    return folder


def tiny_probe(culprit: int, seconds: float, scratch: Path) -> list[object]:
    """The probe, and an interpreter in which it starts at once."""
    folder = Path(mkdtemp(dir=scratch))
    measure(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    text = f"import time, keras\ntime.sleep({seconds})\nassert keras.N < {culprit}\n"
    (folder / "probe.py").write_text(text)
    return ["--python", folder / "venv", folder / "probe.py"]


def tiny_search(repo: Path, culprit: int, seconds: float, slots: int, scratch: Path) -> Cost:
    where = ["--repo", repo, "--good", "start", "--bad", "master", "--jobs", slots]
    cost, _ = kbisect("run", *where, *tiny_probe(culprit, seconds, scratch), scratch=scratch)
    if f" Step {culprit}\n" not in cost.output:
        sys.exit(f"{cost.output}\nThat is not step {culprit}.")
    return cost
