"""What the agent is told about a run. Each stage on its way adds what it knows."""

from __future__ import annotations

import json
import os
from typing import Any, Literal, TypedDict

from ..supervise.first_logs import EarlyDifference

# Some wheels ship these by mistake, and the user may have their own.
NOT_THE_PRODUCT = ("tests", "test", "docs", "examples")


class Order(TypedDict):
    """What to run and what to watch for, on whichever machine."""

    argv: list[str]
    launcher: str  # if any, the text of a script that is written to the scratch folder
    python: str
    cwd: str  # the user's current folder, or an empty one in the run's own
    roots: list[str]  # that and the probe's own folder
    module: str  # the package under test
    stands_for: str  # if any, the name under which the user imports it
    mixed: bool  # the build is a whole environment, and `python` is its own
    limits: dict[str, Any]  # the fields of `Limits`
    trace: bool
    hooks: list[str]  # optional ones, from `hooks/optional.py`
    values: bool  # whether to read the logs of `fit`
    cpus: int  # devices to simulate
    seed: int
    only: list[str]  # the tests to run; empty for all
    early_differences: list[EarlyDifference]  # by which the run may stop on a guess
    wanted: str  # the name of a value that must be kept
    keep: str  # where a set-up's new files go; empty for a probe
    unset: list[str]  # variables that the run must not inherit
    colab: bool  # whether to stand in for `google.colab`
    verbose: bool


class Gift(TypedDict):
    """A file that each run is to see as it is in kbisect's copy."""

    name: str  # of the copy
    path: str
    is_near: bool  # whether `work` would hold it
    role: Literal["python", "other", "output"]  # of the probe, or written by the set-up


class Files(TypedDict):
    """How the user's files are kept safe in one run."""

    private: list[str]  # the folders that the private view covers
    listener: bool  # whether the kernel tells of each change outside those
    work: str  # on a Ray worker, a mirror of the disk that holds the user's folder
    gifts: str  # the folder that holds the files of `given`
    given: list[Gift]
    guarded: list[str]  # kbisect's own, which the probe may not change
    named: list[str]  # words that may be paths, to be saved where there is no listener
    backups: str
    keep_in: str  # for what a restore can neither put back nor throw away


class Placed(Order):
    """An order with the paths of the machine that runs it."""

    env: dict[str, str]
    site: str  # the build
    side: list[str]  # further folders for `sys.path`
    files: Files
    scratch: str  # the run's own, removed afterwards
    bytecode: str
    installs: str  # holds what the probe's `pip install` has added, for all runs
    pip: list[str]  # the command


class Job(Placed):
    """A placed order with the paths inside its scratch folder."""

    name: str  # unique among all runs
    events: str
    stacks: str
    downloads: list[str]
    write_socket: str  # the socket for changes to files, where there is no listener
    sources: dict[str, str]  # copies of the probe's Python files, for the import hook
    agent: str


def current_job() -> Job:
    """Inside a run."""
    with open(os.environ["KBISECT_JOB"], encoding="utf-8") as file:
        job: Job = json.load(file)
    return job
