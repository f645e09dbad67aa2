"""Forks commands from a Python that has already imported kbisect."""

import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from tempfile import TemporaryFile

_MODULES = ("kbisect.cli", "kbisect.api", "kbisect.report.terminal")
# Any other variable might be read while Python starts or kbisect is imported.
_READ_LATE = ("KBISECT_", "KERAS_", "PIP_", "PYTEST_", "SIGNALS", "TEST_TAG", "no_proxy")


def _read_early(env):
    return {name: text for name, text in env.items() if not name.startswith(_READ_LATE)}


def _capture():
    return TemporaryFile("w+", encoding="utf-8")


class Preloaded:
    def __init__(self, env):
        self._env, self._server = _read_early(env), None

    def can_run_with(self, env):
        return _read_early(env) == self._env

    def run(self, arguments, folder, env, timeout):
        """Returns the exit status, the output and the errors."""
        if not self._server:
            self._start()
        request = json.dumps([list(map(str, arguments)), str(folder), env]).encode()
        with _capture() as out, _capture() as err:
            self._socket.settimeout(timeout)
            socket.send_fds(self._socket, [request], [out.fileno(), err.fileno()])
            try:
                status = int(self._socket.recv(16))
            except BaseException:
                self.close()
                raise
            out.seek(0)
            err.seek(0)
            return status, out.read(), err.read()

    def close(self):
        if server := self._server:
            self._server = None
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            self._socket.close()

    def _start(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )


def _next_request_in_a_fork(tests):
    """Returns only in a fork, which then ends as any Python program does."""
    while True:
        request, streams, _, _ = socket.recv_fds(tests, 2**20, 2)
        if not request:
            sys.exit()
        if not (child := os.fork()):
            return json.loads(request), streams
        for stream in streams:
            os.close(stream)
        tests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    for module in _MODULES:
        importlib.import_module(module)
    with socket.socket(fileno=int(sys.argv[1])) as tests:
        (sys.argv[1:], folder, env), streams = _next_request_in_a_fork(tests)
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.update(env)
    runpy.run_module("kbisect", run_name="__main__", alter_sys=True)
