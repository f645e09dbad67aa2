"""The supervisor's part in keeping the user's files safe: before, during and after one run."""

from __future__ import annotations

import errno
import os
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ..wire.job import Job
from . import downloads, listener, named, restore, trees, turns, view
from .changes import Changes
from .gifts import Gifts
from .hook_server import HookServer
from .listener import Listener
from .trees import inside
from .undo_log import UndoLog

ELSEWHERE = "%root"  # in a set-up's outputs, stands for the root of the real disk
_PATIENCE = 0.1  # seconds between two tries for the turn
_GLANCE = 0.01  # seconds between two looks at what others do, once the run has written


class RunFiles:
    """The layer of the view where there is one, and the undo log for all else."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._files = files = job["files"]
        self._layer = f"{job['scratch']}/layer"
        self._turn = turns.Turn(files["backups"], job["roots"][-1], job["name"], files["keep_in"])
        # Unheard code could delete the copies along with the working folder.
        beside_results = restore.beside_results(files["keep_in"], self._turn.folder)
        log = UndoLog(
            self._turn.folder, beside_results if files["listener"] else "", job["downloads"]
        )
        self._changes = Changes(job, log, self._wait_to_write)
        self._gifts = Gifts(job, self._layer, self._changes)
        self._saver = named.Saver(self._changes)
        self._hearing = Listener(self._changes) if files["listener"] else None
        self._hooks = (
            None if self._hearing else HookServer(job["write_socket"], self._changes, self._saver)
        )
        self._ours, self._theirs = socket.socketpair()
        self._group = 0
        self._is_over = False
        self.waited = 0.0  # for other runs, with the probe stopped

    @property
    def unsaved(self) -> tuple[str, str] | None:
        """The path that the probe was kept from changing, and why."""
        error = self._changes.unsaved
        return (error.filename, str(error.strerror)) if error else None

    def set_up(self, cancelled: Callable[[], bool]) -> bool:
        """Waits for this run's turn. False if it was cancelled meanwhile."""
        files = self._files
        # Without a listener or a view, nobody would know when the probe begins to write.
        is_unheard = not (self._hearing or files["private"])
        if not self._wait_for_turn(is_unheard, cancelled):
            return False
        if self._gifts.unlike_real_disk() and not self._wait_for_turn(True, cancelled):
            return False
        self._gifts.lay_out()
        if not self._hearing:
            self._saver.save(files["named"], files["work"] + self._job["cwd"])
        return True

    def _wait_for_turn(self, alone: bool, cancelled: Callable[[], bool]) -> bool:
        while not self._turn.take(alone):
            if cancelled():
                return False
        return True

    def enter(self) -> None:
        """In the process that is about to become the probe."""
        job = self._job
        files = self._files
        self._turn.close()
        self._changes.log.close()
        self._ours.close()
        if files["private"]:
            shared = [job["bytecode"], job["installs"], files["backups"]]
            places = [*job["roots"], os.path.realpath(os.path.expanduser("~")), "/var/tmp"]
            try:
                view.enter(files["private"], job["scratch"], shared, places)
            except OSError as error:
                raise OSError(f"{view.FAILED}: {error}") from None
        os.chdir(files["work"] + job["cwd"])
        if self._hooks:
            self._hooks.stop_listening()
        else:
            listener.hand_over(self._theirs)
        self._theirs.close()

    def watch(self, group: int) -> None:
        """Once the probe's process exists."""
        self._group = group
        self._theirs.close()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        sys.setswitchinterval(0.0005)  # a call must not wait while output is being read
        if self._hearing:
            threading.Thread(target=self._hearing.serve, args=[self._ours], daemon=True).start()
        elif self._hooks:
            threading.Thread(target=self._hooks.serve, daemon=True).start()
        threading.Thread(target=self._watch_others, daemon=True).start()

    def _watch_others(self) -> None:
        changes = self._changes
        while True:
            time.sleep(_GLANCE if changes.log.has_entries else _PATIENCE / 2)
            with changes.lock:
                if changes.log.has_entries:
                    changes.witness.catch_up()
                    changes.witness.keep_closes_apart()
                    changes.log.show_life()

    def _wait_to_write(self) -> None:
        """The probe stands still meanwhile, so that it reads nothing that another run wrote."""
        if self._turn.take(alone=True):
            return
        self._signal_probe(signal.SIGSTOP)
        while not self._turn.take(alone=True):
            if self._is_over:
                raise OSError(errno.EIO, "the run is over")
            time.sleep(_PATIENCE)
            self.waited += _PATIENCE
        self._signal_probe(signal.SIGCONT)

    def _signal_probe(self, number: int) -> None:
        if self._group:
            os.killpg(self._group, number)

    def take_down(
        self, complete: bool, cached: dict[str, bool], read: Iterable[str]
    ) -> dict[str, Any]:
        """`complete` is false if the run may have been ended in the middle of a download."""
        job = self._job
        changes = self._changes
        self._is_over = True
        changes.lock.acquire()
        try:
            if job["keep"]:
                self._keep_outputs()
        finally:
            restored = self._restore(complete, read)
            downloaded = [path for path in cached if cached[path]]
            for path in cached:
                root = self._layer if inside(path, self._files["private"]) else ""
                downloads.drop_derived(root + path, [root + path for path in downloaded])
            is_outdated = self._gifts.were_edited_under_the_run()
            self._turn.close()
        if complete:
            for folder in job["downloads"]:
                downloads.adopt(self._layer, folder)
        self._adopt_bytecode()
        restored["put_back"] = [p for p in restored["put_back"] if p not in self._gifts.laid]
        copied = [*changes.copied_by_view, *changes.log.copied_whole]
        return {
            "restored": [*self._turn.recovered, restored],
            "wrote_shared": changes.wrote_shared,
            "copied": list(dict.fromkeys(copied))[:5],
            "unsaved": self.unsaved,
            "is_outdated": is_outdated,
        }

    def _restore(self, complete: bool, read: Iterable[str]) -> restore.Restored:
        log = self._changes.log
        witness = self._changes.witness
        log.show_life()
        vouched = witness.finish()
        if self._hooks:
            self._hooks.close()
            # Of a file that the probe names and only reads, a change is the user's edit.
            for path in map(os.path.realpath, (*read, *self._job["sources"])):
                if not witness.was_told_of(path):
                    log.theirs(path)
        account = restore.Account(complete, vouched, log.held, log.unlogged)
        return restore.restore(self._turn.folder, account)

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
                is_output = found[0] == "file" and found != self._gifts.laid.get(path)
                if not is_output or "__pycache__" in real or inside(real, job["downloads"]):
                    continue
                name = ELSEWHERE + real
                if inside(real, job["roots"]):
                    name = os.path.relpath(real, job["cwd"]).replace("../", "%up/")
                os.makedirs(os.path.dirname(f"{job['keep']}/{name}"), exist_ok=True)
                trees.copy(path, f"{job['keep']}/{name}")
