"""The other end of a supervisor's connection: in kbisect itself, or in a Ray worker."""

from __future__ import annotations

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, Callable

from ..wire.job import Placed
from .workspace import BOOT


class RunControl(threading.Event):
    """Setting it cancels a run, and giving it limits tightens the run's own."""

    limits: dict[str, Any] | None = None


def run_cold(
    job: Placed, control: RunControl, show: Callable[[str], None]
) -> dict[str, Any] | None:
    ours, theirs = socket.socketpair()
    with theirs:
        supervisor = subprocess.Popen(
            [
                sys.executable,
                "-SEB",
                "-m",
                "_kbisect_agent.supervise.supervisor",
                str(theirs.fileno()),
            ],
            cwd=BOOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    with supervisor:
        return converse(ours, job, control, show)


def converse(
    connection: socket.socket,
    job: Placed,
    control: RunControl,
    show: Callable[[str], None],
) -> dict[str, Any] | None:
    """The supervisor's last message, or None if it died. Cancelling waits for its clean-up."""
    group = None
    pending = b""
    sent = None
    with connection, suppress(ConnectionError):
        connection.sendall(json.dumps(job).encode() + b"\n")
        while True:
            if control.is_set():
                connection.shutdown(socket.SHUT_WR)
                if group is None:  # nothing has started yet
                    return None
            elif group and control.limits != sent:
                sent = control.limits
                connection.sendall(json.dumps(sent).encode())
            if not select.select([connection], [], [], 0.02)[0]:
                continue
            data = connection.recv(1 << 20)
            if not data:
                break
            *lines, pending = (pending + data).split(b"\n")
            for line in lines:
                message: dict[str, Any] = json.loads(line)
                if "group" in message:
                    group = message["group"]
                elif "output" in message:
                    show(message["output"])
                else:
                    return message
    if group:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    return None
