"""The supervisor's part in keeping the user's files safe, before and after one run."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any, Callable, Iterator

from ..supervise.workspace import BOOT
from ..wire.job import Job
from . import backups, downloads, trees, view
from .trees import highest_missing, inside

ELSEWHERE = "%root"  # in a set-up's outputs, stands for the root of the real disk
_MOST_WATCHED, _WATCHING_SECONDS = 20_000, 2


def try_view(scratch: str, roots: list[str]) -> tuple[list[str], list[str]]:
    """The folders that a private view can cover on this machine, and those that refuse it."""
    if os.environ.get("KBISECT_PRIVATE_VIEW") == "0":
        return [], []
    folder = tempfile.mkdtemp(dir=scratch)
    command = [sys.executable, "-SEB", "-m", "_kbisect_agent.files.view", folder]
    done = subprocess.run(
        [*command, *roots, os.path.expanduser("~")], cwd=BOOT, capture_output=True
    )
    trees.remove(folder)
    found = {"private": [], "refused": []} if done.returncode else json.loads(done.stdout)
    return found["private"], found["refused"]


class Shield:
    """Backups for the paths that no view covers, and the layer for those that one does."""

    def __init__(self, job: Job) -> None:
        self._job, self._files, self._layer = job, job["files"], f"{job['scratch']}/layer"
        self._claims = backups.Claims(self._files["backups"], job["name"])
        self._restored: list[backups.Restored] = []
        self._watched: dict[str, trees.State] = {}
        self._before: dict[str, trees.State] = {}

    def set_up(self, cancelled: Callable[[], bool]) -> bool:
        """Waits for this run's turn. False if it was cancelled meanwhile."""
        files = self._files
        gifts = [(name, self._place(path, in_copy)) for name, path, in_copy in files["given"]]
        mirrors = [self._layer, files["work"] or self._layer]
        real = [highest_missing(path) for _, path in gifts if not inside(path, mirrors)]
        paths = [*files["saved"], *files["alone"], *real]
        while True:
            self._restored += backups.recover(files["backups"])
            if self._claims.begin(
                paths, files["alone"] + real, files["keep_in"], self._job["downloads"]
            ):
                break
            if cancelled():
                return False
        for name, path in gifts:
            if inside(path, [self._layer]):
                trees.make_parents(self._layer, path[len(self._layer) :])
            elif not inside(path, mirrors):
                self._claims.claim(highest_missing(path), covered=True)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            trees.remove(path)
            trees.copy(os.path.realpath(f"{files['gifts']}/{name}"), path)
        deadline = time.monotonic() + _WATCHING_SECONDS
        entries = itertools.chain.from_iterable(map(trees.walk, files["watched"]))
        in_time = itertools.takewhile(lambda _: time.monotonic() < deadline, entries)
        self._watched = dict(itertools.islice(in_time, _MOST_WATCHED))
        if self._job["keep"]:
            self._before = {path: found for path, _, found in self._mirrored()}
        return True

    def _place(self, path: str, in_copy: bool) -> str:
        work = self._files["work"]
        if work and in_copy:
            parent, name = os.path.split(work + path)
            path = os.path.join(os.path.realpath(parent), name)  # it may lie behind a link
            if inside(path, [work]):
                return path
        return self._layer + path if inside(path, self._files["private"]) else path

    def enter(self) -> None:
        """In the process that is about to become the probe."""
        job = self._job
        os.close(self._claims.lock)
        if self._files["private"]:
            shared = [job["bytecode"], job["installs"], self._files["backups"]]
            shared += filter(None, [self._files["work"]])
            places = [*job["roots"], os.path.realpath(os.path.expanduser("~")), "/var/tmp"]
            try:
                view.enter(self._files["private"], job["scratch"], shared, places)
            except OSError as error:
                raise OSError(f"{view.FAILED}: {error}") from None
        os.chdir(self._files["work"] + job["cwd"])

    def take_down(self, complete: bool, cached: dict[str, bool]) -> dict[str, Any]:
        """`complete` is false if the run may have been ended in the middle of a download."""
        job = self._job
        try:
            downloaded = [path for path in cached if cached[path]]
            for path in cached:
                root = self._layer if inside(path, self._files["private"]) else ""
                downloads.drop_derived(root + path, [root + each for each in downloaded])
            if job["keep"]:
                self._keep_outputs()
        finally:
            learned = [p for p in self._claims.listed("path") if p not in self._files["saved"]]
            restored = self._claims.finish()
        for folder in job["downloads"] if complete else ():
            downloads.adopt(self._layer, folder)
        # Or an environment without bytecode would be compiled again in every run.
        environment = os.path.realpath(os.path.dirname(os.path.dirname(job["python"])))
        for path, _ in list(trees.walk(self._layer + environment)):
            if path.endswith("/__pycache__") and os.path.isdir(
                os.path.dirname(path)[len(self._layer) :]
            ):
                downloads.adopt(self._layer, path[len(self._layer) :])
        return {
            "restored": [*self._restored, restored],
            "learned": [path for path in learned if inside(path, restored["paths"])],
            "damaged": [p for p, found in self._watched.items() if trees.state(p) != found][:10],
        }

    def _mirrored(self) -> Iterator[tuple[str, str, trees.State]]:
        """Each file in the layer or the copy, with the path that it stands for."""
        for mirror in filter(None, (self._layer, self._files["work"])):
            for path, found in trees.walk(mirror):
                if found[0] == "file":
                    yield path, path[len(mirror) :], found

    def _keep_outputs(self) -> None:
        """Copies what a set-up wrote to `keep`, by its place relative to the current folder."""
        job, work = self._job, self._files["work"]
        written = [(p, real) for p, real, found in self._mirrored() if self._before.get(p) != found]
        for changed in self._claims.changed():
            written += [(path, path) for path, found in trees.walk(changed) if found[0] == "file"]
        for path, real in written:
            if "__pycache__" in real or inside(real, job["downloads"]):
                continue
            name = ELSEWHERE + real
            if inside(path, [work]) if work else path != real and inside(real, job["roots"]):
                name = os.path.relpath(real, job["cwd"]).replace("../", "%up/")
            os.makedirs(os.path.dirname(f"{job['keep']}/{name}"), exist_ok=True)
            trees.copy(path, f"{job['keep']}/{name}")
