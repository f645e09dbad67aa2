"""What the build of any commit may draw on, and how its process is run."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kbisect.agent import tether
from kbisect.builds.cache import Cache
from kbisect.model.errors import Cancelled, CutShort

_MACHINE_TROUBLE = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|MemoryError"
    r"|Too many open files|Resource temporarily unavailable|(?m:^Killed$)"
)


@dataclass(frozen=True)
class Workshop:
    """What the build of a commit may draw on."""

    cache: Cache
    install_tools: Callable[[list[str]], Path]  # gives the folder that holds these requirements
    release_up_to: Callable[[str], Path]  # gives the newest published wheel up to that, unpacked


def run_build(
    arguments: list[str], cwd: Path, env: dict[str, str], tools: list[Path], cache: Cache
) -> str:
    """Runs it in kbisect's own Python and returns the log. Raises if the machine spoiled it."""
    # Builds run beside probes, and the probe is what the user waits for.
    command = ["nice", sys.executable, *arguments]
    status, log = tether.run(command, cache.closing.is_set, cwd=cwd, env=env)
    if cache.closing.is_set():
        raise Cancelled
    if status < 0 or _MACHINE_TROUBLE.search(log) or not all(map(cache.intact, tools)):
        cache.require_room()
        raise CutShort(f"its build was cut short: {first_error(log, 'it was killed')}")
    return log


def first_error(log: str, otherwise: str) -> str:
    """The first, since a script's clean-up may fail too and hide the real error."""
    errors = re.findall(r"(?m)^(?:[\w.]+(?:Error|Exception)\b|error: ).*", log)
    return str(errors[0]) if errors else otherwise
