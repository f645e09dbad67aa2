"""Answers a probe's `pip`: an install happens once, on the side, and adds what is lacking."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

from . import describe
from .wire import channel
from .wire.job import Job, current_job

# These decide what is being tested, so only the search itself may bring them.
PROTECTED = re.compile(r"((tf-)?keras|tensorflow(-cpu|-gpu|-macos)?|tf|jax(lib)?|torch)(-nightly)?")
_IGNORED = re.compile(r"--(upgrade|force-reinstall|ignore-installed|user|system|no-cache)|-[UIq]+")
_OWN_PLACE = re.compile(r"-t|--(target|prefix|root|dry-run)(=.*)?")
_SETTINGS = {"PIP_USER": "0", "PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_REQUIRE_VIRTUALENV": "0"}


def take_over(job: Job, module: Any) -> None:
    """Every way of starting pip ends in this module's `main`."""
    own = module.main
    settings = f"{sys.prefix}/pyvenv.cfg"
    if os.path.exists(settings) and os.path.getmtime(settings) >= os.path.getmtime(job["stacks"]):
        return  # the probe has made this environment itself

    def main(words: list[str] | None = None) -> int:
        words = sys.argv[1:] if words is None else words
        if {"install", "uninstall"}.isdisjoint(words):
            return int(own(words))
        if "--python" in words:  # whichever Python was meant, the probe's gets the packages
            at = words.index("--python")
            words = words[:at] + words[at + 2 :]
        return subprocess.call([job["python"], "-m", __name__, *words])

    module.main = main


def pip(job: Job, words: list[str]) -> int:
    if "uninstall" in words:
        print(f"kbisect left out `pip {' '.join(words)}`: it would change your environment.")
        return 0
    if "install" not in words or any(map(_OWN_PLACE.fullmatch, words)):
        status, output = _run(job, words)
        print(output, end="")
        return status
    words = [word for word in words if not _IGNORED.fullmatch(word)]
    threading.Thread(target=_show_life, daemon=True).start()
    key = hashlib.sha256(repr(words).encode()).hexdigest()
    with open(f"{job['installs']}/lock", "a") as lock, open(
        f"{job['installs']}/{key}", "a+"
    ) as done:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done.seek(0)
        outcome = done.read()
        if not outcome:
            with tempfile.TemporaryDirectory(dir=job["scratch"]) as scratch:
                outcome = json.dumps(_install(job, words, scratch))
            done.write(outcome)
    # A failure is repeated too, so that all runs of the search compare.
    status, output = json.loads(outcome)
    print(output if status else "", end="", file=sys.stderr)
    return int(status)


def _show_life() -> None:
    while True:
        time.sleep(10)
        channel.send("fact")


def _install(job: Job, words: list[str], scratch: str) -> tuple[int, str]:
    have = describe.packages()
    pins = {"tensorflow": have.get("tensorflow-cpu"), **have}
    with open(f"{scratch}/pins", "w") as file:
        file.writelines(f"{n}=={v}\n" for n, v in pins.items() if re.fullmatch(r"[\d.]+", v or ""))
    planning = [*words, "--dry-run", "--report", f"{scratch}/report"]
    # What fits the installed versions is best. Failing that, those stay all the same.
    status, output = _run(job, [*planning, "-c", f"{scratch}/pins"])
    if status:
        status, output = _run(job, planning)
    if status:
        return status, output
    with open(f"{scratch}/report", "rb") as report:
        urls = [
            url_of(item["download_info"]) for item in _lacking(json.load(report)["install"], have)
        ]
    if not urls:
        return 0, ""
    status, output = _run(job, ["install", "--no-deps", "--target", f"{scratch}/new", *urls])
    if not status:
        shutil.copytree(f"{scratch}/new", job["side"][-1], dirs_exist_ok=True)
    return status, output


def _lacking(plan: list[Any], have: dict[str, str]) -> list[Any]:
    """Without what is installed or protected, and what only those would need."""
    items = {_name(item["metadata"]["name"]): item for item in plan}
    needs = {n: set(map(_name, i["metadata"].get("requires_dist", ()))) for n, i in items.items()}
    needed = set().union(*needs.values())
    pending = [n for n, i in items.items() if i.get("requested") or n not in needed]
    kept = {}
    for name in pending:
        if name in items and not (name in kept or name in have or PROTECTED.fullmatch(name)):
            kept[name] = items[name]
            pending += needs[name]
    return list(kept.values())


def _name(requirement: str) -> str:
    return describe.canonical(re.split(r"[^\w.-]", requirement)[0])


def url_of(source: dict[str, Any]) -> str:
    url = str(source["url"])
    vcs = source.get("vcs_info")
    url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
    return f"{url}#subdirectory={source['subdirectory']}" if "subdirectory" in source else url


def _run(job: Job, words: list[str]) -> tuple[int, str]:
    """The real pip, which sees the build and the side folders, and has no agent."""
    env = {**os.environ, **_SETTINGS, "PIP_CONSTRAINT": os.devnull}
    env["PYTHONPATH"] = os.pathsep.join([job["site"], *job["side"]])
    del env["KBISECT_JOB"]
    done = subprocess.run(
        job["pip"] + words, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.returncode, done.stdout.decode(errors="replace")


if __name__ == "__main__":
    sys.exit(pip(current_job(), sys.argv[1:]))
