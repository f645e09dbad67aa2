"""The supervisor's part in keeping the user's files safe: before, during and after one run."""

from __future__ import annotations

import errno
import filecmp
import os
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..wire.job import Job
from . import downloads, listener, named, restore, trees, turns, view
from .changes import Changes
from .listener import Listener
from .trees import inside

ELSEWHERE = "%root"  # in a set-up's outputs, stands for the root of the real disk
_PATIENCE = 0.1  # seconds between two tries for the turn


class RunFiles:
    """The layer of the view where there is one, and the undo log for all else."""

    def __init__(self, job: Job) -> None:
        self._job, self._files, self._layer = job, job["files"], f"{job['scratch']}/layer"
        self._turn = turns.Turn(self._files["backups"], job["name"], self._files["keep_in"])
        self._changes = Changes(job, self._wait_to_write)
        self._listener = Listener(self._changes) if self._files["listener"] else None
        self._ours, self._theirs = socket.socketpair()
        self._given: dict[str, trees.State | None] = {}
        self._group, self._is_over = 0, False
        self.waited = 0.0  # for other runs, with the probe stopped

    @property
    def unsaved(self) -> tuple[str, str] | None:
        """The path that the probe was kept from changing, and why."""
        error = self._listener and self._listener.unsaved
        return (error.filename, str(error.strerror)) if error else None

    def set_up(self, cancelled: Callable[[], bool]) -> bool:
        """Waits for this run's turn. False if it was cancelled meanwhile."""
        files, work = self._files, self._files["work"]
        # Without a listener or a view, nobody would know when the probe begins to write.
        alone = not (self._listener or files["private"])
        while not self._turn.take(alone):
            if cancelled():
                return False
        for name, path, is_near in files["given"]:
            gift = os.path.realpath(f"{files['gifts']}/{name}")
            if work and is_near:
                path = work + path
                os.makedirs(os.path.dirname(path), exist_ok=True)
            elif inside(path, files["private"]):
                trees.make_parents(self._layer, path)
                path = self._layer + path
            elif os.path.isfile(path) and filecmp.cmp(gift, path, shallow=False):
                continue
            else:
                while not self._turn.take(alone=True):
                    if cancelled():
                        return False
                self._changes.wrote_shared = True
                self._changes.log.give(gift, path)
            if not os.path.lexists(path) or inside(path, [work or self._layer]):
                trees.remove(path)
                trees.copy(gift, path)
            self._given[path] = trees.state(path)
        if not self._listener:
            named.Saver(self._changes).save(files["named"], work + self._job["cwd"])
        return True

    def enter(self) -> None:
        """In the process that is about to become the probe."""
        job, files = self._job, self._files
        self._turn.close()
        self._ours.close()
        if files["private"]:
            shared = [job["bytecode"], job["installs"], files["backups"]]
            places = [*job["roots"], os.path.realpath(os.path.expanduser("~")), "/var/tmp"]
            try:
                view.enter(files["private"], job["scratch"], shared, places)
            except OSError as error:
                raise OSError(f"{view.FAILED}: {error}") from None
        os.chdir(files["work"] + job["cwd"])
        if self._listener:
            listener.hand_over(self._theirs)
        self._theirs.close()

    def watch(self, group: int) -> None:
        """Once the probe's process exists."""
        self._group = group
        self._theirs.close()
        if self._listener:
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
            sys.setswitchinterval(0.0005)  # a call must not wait while output is being read
            threading.Thread(target=self._listener.serve, args=[self._ours], daemon=True).start()

    def _wait_to_write(self) -> None:
        """The probe stands still meanwhile, so that it reads nothing that another run wrote."""
        if self._turn.take(alone=True):
            return
        os.killpg(self._group, signal.SIGSTOP)
        while not self._turn.take(alone=True):
            if self._is_over:
                raise OSError(errno.EIO, "the run is over")
            time.sleep(_PATIENCE)
            self.waited += _PATIENCE
        os.killpg(self._group, signal.SIGCONT)

    def take_down(self, complete: bool, cached: dict[str, bool]) -> dict[str, Any]:
        """`complete` is false if the run may have been ended in the middle of a download."""
        job, changes, self._is_over = self._job, self._changes, True
        if self._listener:
            self._listener.busy.acquire()
        try:
            if job["keep"]:
                self._keep_outputs()
        finally:
            restored = restore.restore(self._turn.folder, complete, changes.log.held)
            downloaded = [path for path in cached if cached[path]]
            for path in cached:
                root = self._layer if inside(path, self._files["private"]) else ""
                downloads.drop_derived(root + path, [root + each for each in downloaded])
            self._turn.close()
        for folder in job["downloads"] if complete else ():
            downloads.adopt(self._layer, folder)
        self._adopt_bytecode()
        restored["paths"] = [path for path in restored["paths"] if path not in self._given]
        copied = [*changes.copied_by_view, *changes.log.copied_whole]
        return {
            "restored": [*self._turn.recovered, restored],
            "wrote_shared": changes.wrote_shared,
            "copied": list(dict.fromkeys(copied))[:5],
        }

    def _adopt_bytecode(self) -> None:
        """Keeps new bytecode, or an environment without any would be compiled in every run."""
        environment = os.path.realpath(os.path.dirname(os.path.dirname(self._job["python"])))
        for path, _ in list(trees.walk(self._layer + environment)):
            real = path[len(self._layer) :]
            if path.endswith("/__pycache__") and os.path.isdir(os.path.dirname(real)):
                downloads.adopt(self._layer, real)

    def _keep_outputs(self) -> None:
        """Copies what a set-up wrote to `keep`, by its place relative to the current folder."""
        job = self._job
        for top in {self._layer, *restore.written(self._turn.folder)}:
            for path, found in trees.walk(top):
                real = path[len(top) :] if top == self._layer else path
                is_output = found[0] == "file" and found != self._given.get(path)
                if not is_output or "__pycache__" in real or inside(real, job["downloads"]):
                    continue
                name = ELSEWHERE + real
                if inside(real, job["roots"]):
                    name = os.path.relpath(real, job["cwd"]).replace("../", "%up/")
                os.makedirs(os.path.dirname(f"{job['keep']}/{name}"), exist_ok=True)
                trees.copy(path, f"{job['keep']}/{name}")
