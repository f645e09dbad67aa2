"""Imports the backend once, without Keras, and forks a supervisor for each run.

`import tensorflow` imports part of Keras and notes where it lies. Here it finds an empty
package, and each run then corrects the paths and makes up for the imports.
"""

from __future__ import annotations

import array
import copy
import gc
import importlib
import json
import os
import random
import signal
import socket
import sys
import threading
import types
import weakref
from contextlib import suppress
from importlib.machinery import ModuleSpec
from typing import Any, NoReturn

from ..hooks import script, seeds, startup
from ..wire import channel
from ..wire.job import Job
from . import supervisor

_BACKENDS = ("tensorflow", "jax", "torch")
# Keras or the backend reads these on first use, which is after the fork.
_READ_LATE = (
    "KERAS_BACKEND",
    "KERAS_HOME",
    "XLA_FLAGS",
    "CUDA_VISIBLE_DEVICES",
    "TF_CONFIG",
    "TF_FORCE_GPU_ALLOW_GROWTH",  # Keras itself sets this before it imports JAX or torch
    seeds.SEEDED,
    "PYTEST_VERSION",  # pytest sets these two itself
    "PYTEST_CURRENT_TEST",
    "IPYTHONDIR",  # set for a notebook, and read only by IPython
)


def _settings(before: dict[str, str]) -> dict[str, str | None]:
    names = (set(os.environ) | set(before)).difference(_READ_LATE)
    return {n: os.environ.get(n) for n in names if os.environ.get(n) != before.get(n)}


class _Preloaded:
    """The imported backends. In a run they stay hidden until the probe imports them."""

    def __init__(self, placeholder: str, early: dict[str, str]) -> None:
        self.placeholder = placeholder
        self._early = early
        self.keras_imports: list[str] = []
        self.exported: dict[str, str | None] = {}
        self._hidden: dict[str, types.ModuleType] = {}
        self._specs: dict[str, Any] = {}
        self._expected_env: dict[str, str] = {}
        self._drew = False

    def load(self, names: list[str]) -> None:
        os.environ.update(self._early)
        before = dict(os.environ)
        random_state = random.getstate()
        sys.meta_path.insert(0, self)
        gc.disable()  # collecting takes a quarter of the import's time, and frees little
        for name in names:
            with suppress(ImportError):
                importlib.import_module(name)
        sys.meta_path.remove(self)
        self.exported = _settings(before)
        self._drew = random.getstate() != random_state
        for name in [name for name in sys.modules if name.partition(".")[0] == "keras"]:
            del sys.modules[name]
        self._paths = [
            vars(module)["__path__"]
            for name, module in list(sys.modules.items())
            if name.startswith("tensorflow") and "__path__" in vars(module)
        ]
        gc.freeze()  # or each run's first collection would copy all of this memory
        gc.enable()

    def adopt(self, site: str) -> None:
        for path in self._paths:
            if isinstance(path, list):
                path[:] = [str(entry).replace(self.placeholder, site) for entry in path]
        os.environ.update({name: value for name, value in self.exported.items() if value})
        self._expected_env = {**os.environ, **self._early}
        # What the backend's import left in a temporary folder serves every run.
        for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
            finalizer.atexit = False
        self._hidden = {name: sys.modules.pop(name) for name in _BACKENDS if name in sys.modules}
        self._specs = {name: module.__spec__ for name, module in self._hidden.items()}
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._hidden:
            spec: ModuleSpec = copy.copy(self._specs[name] or ModuleSpec(name, None))
            spec.loader = copy.copy(self)  # type: ignore[assignment]
            return spec
        if not self._specs and name.startswith("keras.src") and name not in self.keras_imports:
            self.keras_imports.append(name)
        return None

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return self._hidden.pop(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        module.__spec__ = self._specs[module.__name__]
        late = sorted(_settings(self._expected_env))
        if late:
            _give_up(f"the probe sets {late[0]} before it imports {module.__name__}")
        is_first = len(self._hidden) == len(self._specs) - 1
        if self._drew and is_first and not seeds.is_untouched():
            _give_up(f"the probe uses `random` before it imports {module.__name__}, which does too")
        if module.__name__ == "tensorflow":
            for name in self.keras_imports[-1:]:
                with suppress(ImportError, AttributeError):
                    importlib.import_module(name)


def _give_up(why: str) -> NoReturn:
    channel.send("fact", too_late=why)
    os._exit(1)


def _unsafe_to_fork() -> str | None:
    if threading.active_count() > 1:
        return "importing the backend starts threads"
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}").startswith(("/dev/nvidia", "/dev/kfd")):
                return "importing the backend starts the GPU driver"
    return None


def _become_probe(preloaded: _Preloaded, job: Job, env: dict[str, str]) -> NoReturn:
    path = os.path.abspath(job["argv"][1])
    folder = os.path.dirname(os.path.realpath(path))
    entries = [os.path.abspath(entry) for entry in env["PYTHONPATH"].split(os.pathsep)]
    inherited = [entry for entry in sys.path if entry not in (*entries, preloaded.placeholder)]
    sys.path[:] = [folder, *entries, *inherited]
    sys.path_importer_cache.clear()
    sys.argv = job["argv"][1:]
    os.environ.clear()
    os.environ.update(env)
    preloaded.adopt(job["site"])
    beside = os.listdir("." if job["launcher"] else folder)
    startup.start()
    for name in beside:
        if name.endswith(".py") and name[:-3] in sys.modules and name != "__main__.py":
            _give_up(f"{name} has the name of a module that is already imported")
    script.run(path)


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    settings = json.loads(sys.argv[2])
    del sys.path[0]
    preloaded = _Preloaded(settings["placeholder"], settings["early"])
    preloaded.load(settings["modules"])
    refusal = _unsafe_to_fork()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        _, ancillary, _, _ = control.recvmsg(1, socket.CMSG_LEN(4))
        if not ancillary:
            os._exit(0)
        with socket.socket(fileno=array.array("i", ancillary[0][2])[0]) as connection:
            job = supervisor.receive_job(connection)
            if job and refusal:
                connection.sendall(json.dumps({"too_late": refusal}).encode() + b"\n")
            elif job and not os.fork():
                try:
                    control.close()
                    os.setsid()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    supervisor.serve(connection, job, lambda *run: _become_probe(preloaded, *run))
                finally:
                    os._exit(0)


if __name__ == "__main__":
    main()
