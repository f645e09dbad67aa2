"""Starts and talks to the process that has the backend imported, ready to fork."""

import json
import os
import shutil
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kbisect.agent.supervise.workspace import BOOT
from kbisect.builds.interpreter import Interpreter
from kbisect.model.observation import FIRST_SEED
from kbisect.model.options import BACKENDS
from kbisect.probe.model import Probe
from kbisect.projects import backends

# Keras imports these whenever they are installed. None starts a thread or a device. Some set
# variables as they are imported, which in a run would look like a setting for the backend.
_ALSO_IMPORTED = {
    "numpy": ["numpy"],
    "h5py": ["h5py"],
    "optree": ["optree"],
    "rich": ["rich.table"],
    "scipy": ["scipy.sparse", "scipy.signal", "scipy.io"],
    "scikit-learn": ["sklearn"],
    "pandas": ["pandas"],
    "matplotlib": ["matplotlib.pyplot"],
    "ipython": ["IPython"],
}


def chosen_backend(probe: Probe, env: Mapping[str, str]) -> str:
    own = probe.early_settings.get(backends.VARIABLE)
    return own or backends.chosen(env)


class WarmServer:
    """A process that has imported the backend, and forks for each run."""

    def __init__(
        self, python: Interpreter, probe: Probe, package: str, env: dict[str, str], scratch: Path
    ) -> None:
        placeholder = scratch / "placeholder"
        (placeholder / package).mkdir(parents=True, exist_ok=True)
        (placeholder / package / "__init__.py").touch()
        wanted = {chosen_backend(probe, env), *probe.imports}
        # torch goes first: importing it after TensorFlow can crash.
        modules = [name for name in reversed(BACKENDS) if name in wanted]
        for name, its_modules in _ALSO_IMPORTED.items():
            if name in python.packages:
                modules += its_modules
        settings = {
            "placeholder": str(placeholder),
            "modules": modules,
            "early": {
                n: text for n, text in probe.early_settings.items() if n != backends.HOME_VARIABLE
            },
        }
        theirs = filter(os.path.isabs, env.get("PYTHONPATH", "").split(os.pathsep))
        env = {**env, "PYTHONPATH": os.pathsep.join([BOOT, str(placeholder), *theirs])}
        env.pop("KBISECT_JOB", None)
        # Importing TensorFlow writes Keras's settings if there are none, and nothing undoes that.
        with suppress(OSError):
            shutil.copy(backends.settings_file(env), placeholder)
        env[backends.HOME_VARIABLE] = str(placeholder)
        env.setdefault("PYTHONHASHSEED", str(FIRST_SEED))  # a fork cannot change it
        self._control, remote = socket.socketpair()
        with remote:
            arguments = [
                "_kbisect_agent.supervise.warm",
                str(remote.fileno()),
                json.dumps(settings),
            ]
            self._process = subprocess.Popen(
                [python.executable, "-m", *arguments],
                cwd=placeholder / package,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[remote.fileno()],
                start_new_session=True,
            )

    def connect(self) -> socket.socket:
        """A connection to a new supervisor. If the server has died, it is a closed one."""
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):
            socket.send_fds(self._control, [b"!"], [theirs.fileno()])
        return ours

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()
