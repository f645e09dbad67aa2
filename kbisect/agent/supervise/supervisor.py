"""Stands between kbisect and one probe.

It has a session of its own and outlives even a SIGKILL of kbisect: when their connection
closes, it ends the probe's processes and puts the user's files back.
"""

from __future__ import annotations

import fcntl
import json
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any, Callable, NoReturn

from ..files import trees
from ..files.gifts import Edited
from ..files.run_files import RunFiles
from ..wire import channel
from ..wire.job import Job, Placed
from . import processes, workspace
from .facts import Watch

_PIPE_CHUNK = 1 << 20
_SET_PIPE_SIZE = 1031
_SHOW_EVERY = 0.1


def execute(job: Job, env: dict[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    os.execve(job["argv"][0], job["argv"], env)


def serve(
    connection: socket.socket,
    job: Placed,
    become_probe: Callable[[Job, dict[str, str]], NoReturn],
) -> None:
    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: connection.shutdown(socket.SHUT_RD))
    try:
        reply = _Run(connection, job, become_probe).supervise()
    except Edited as edited:
        reply = {"edited": str(edited)}
    except OSError as error:
        reply = {"problem": str(error)}
    trees.remove(job["scratch"])
    _tell(connection, **reply)


def _tell(connection: socket.socket, **message: Any) -> None:
    with suppress(OSError):
        connection.sendall(json.dumps(message).encode() + b"\n")


class _Run:
    """One probe, from its start until its processes are gone."""

    def __init__(
        self,
        connection: socket.socket,
        placed: Placed,
        become_probe: Callable[[Job, dict[str, str]], NoReturn],
    ) -> None:
        job, env = workspace.prepare(placed)
        self._connection = connection
        self._job = job
        self._files = RunFiles(job)
        self._watch = Watch(job)
        self._cancelled = False
        is_ready = False
        try:
            is_ready = self._files.set_up(
                lambda: bool(select.select([connection], [], [], 0.05)[0])
            )
        finally:
            if not is_ready:
                self._files.take_down(False, {}, [])
        if not is_ready:
            raise OSError("it was cancelled")
        self._events = os.open(job["events"], os.O_RDWR | os.O_NONBLOCK)
        self._output, writer = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(writer, _SET_PIPE_SIZE, _PIPE_CHUNK)
        self._begun = self._last_sign = self._last_shown = time.monotonic()
        self._unshown = ""
        self._pid = os.fork()
        if not self._pid:
            try:
                processes.detach()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                for source, target in ((os.open(os.devnull, 0), 0), (writer, 1), (writer, 2)):
                    os.dup2(source, target)
                for descriptor in (writer, self._output, self._events, connection.detach()):
                    os.close(descriptor)
                self._files.enter()
                become_probe(job, env)
            except BaseException as error:
                print(f"kbisect could not start the probe: {error}", flush=True)
            finally:
                os._exit(127)
        os.close(writer)
        self._files.watch(self._pid)
        os.set_blocking(self._output, False)
        _tell(connection, group=self._pid)

    def supervise(self) -> dict[str, Any]:
        watch = self._watch
        try:
            ending = self._wait()
            ended = time.monotonic()
            if watch.stopped in ("timeout", "stall"):
                self._dump_stacks()
            if ending is None:
                processes.kill(self._pid)
                ending = os.wait4(self._pid, 0)
        finally:
            processes.clear_away(self._pid)
            try:
                while self._read():
                    pass
            finally:
                is_stuck = watch.stopped in ("timeout", "stall")
                is_cut = self._cancelled or self._files.unsaved or is_stuck
                files = self._files.take_down(not is_cut, watch.cached, watch.only_read)
        self._show(watch.output(b""), now=True)

        _, status, usage = ending
        with open(self._job["stacks"], errors="replace") as stacks:
            facts = watch.summary(stacks.read(), bool(status and not watch.stopped), ended)
        facts["seconds"] = round(max(0, ended - self._begun - self._files.waited), 3)
        facts["memory"] = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        if not watch.stopped and os.WIFSIGNALED(status):
            names = {number.value: number.name for number in signal.Signals}
            facts["signal"] = names.get(os.WTERMSIG(status), f"signal {os.WTERMSIG(status)}")
        elif not watch.stopped:
            facts["exit_code"] = os.WEXITSTATUS(status)
        too_late = facts.get("too_late")
        return {"facts": facts, "log": watch.log(), "too_late": too_late, "files": files}

    def _wait(self) -> tuple[int, int, Any] | None:
        """Until the probe ends, or has to be ended (None)."""
        watch = self._watch
        limits = self._job["limits"]
        sources: list[Any] = [self._connection, self._events, self._output]
        while True:
            ready = select.select(sources, [], [], 0.05 if self._output in sources else 0.002)[0]
            if self._connection in ready:
                with suppress(OSError, ValueError):  # anything but new limits means the end
                    watch.tighten(json.loads(self._connection.recv(1 << 16)))
                    continue
                self._cancelled = True
                return None
            if not self._read() and self._output in ready:
                sources.remove(self._output)
            ending = os.wait4(self._pid, os.WNOHANG)
            if ending[0]:
                return ending
            now = self._clock()
            if limits["timeout"] and now - self._begun > limits["timeout"]:
                watch.stopped = watch.stopped or "timeout"
            if limits["stall"] and now - self._last_sign > limits["stall"]:
                watch.stopped = watch.stopped or "stall"
            if watch.stopped or self._files.unsaved:
                return None
            if watch.is_flooded:  # waking for each line would slow the probe down
                time.sleep(0.02)

    def _clock(self) -> float:
        """A clock that stands still while the probe waits for its turn."""
        return time.monotonic() - self._files.waited

    def _read(self) -> bool:
        # The output first, so that whatever tells of a line has arrived before that is read.
        output = _available(self._output)
        events = _available(self._events)
        if events or output:
            self._last_sign = self._clock()
        self._watch.events(events)
        self._show(self._watch.output(output) if output else "")
        return bool(events or output)

    def _show(self, lines: str, now: bool = False) -> None:
        self._unshown = self._unshown + lines if self._job["verbose"] else lines or self._unshown
        if self._unshown and (now or time.monotonic() - self._last_shown > _SHOW_EVERY):
            _tell(self._connection, output=self._unshown[-1_000_000:])
            self._unshown = ""
            self._last_shown = time.monotonic()

    def _dump_stacks(self) -> None:
        alive = processes.descendants()
        for pid in [pid for pid in self._watch.started if pid in alive][:3]:
            with suppress(OSError):
                os.kill(pid, channel.DUMP_STACKS)
                time.sleep(0.2)


def _available(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, _PIPE_CHUNK)
    except BlockingIOError:
        return b""


def receive_job(connection: socket.socket) -> Placed | None:
    with connection.makefile("rb") as stream:
        line = stream.readline()
    return json.loads(line) if line.endswith(b"\n") else None


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    # A dying Ray worker kills its direct children. Either of these two cleans up after the other.
    processes.adopt_orphans()
    child = os.fork()
    if child:
        connection.close()
        os.waitpid(child, 0)
        processes.clear_away(child)
    elif job := receive_job(connection):
        serve(connection, job, execute)


if __name__ == "__main__":
    main()
