"""What can go wrong. A message says what happened, why, and what to type next."""

import errno
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class KbisectError(Exception):
    """Ends a command with one message and no traceback."""

    exit_status = 3

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class BadInput(KbisectError):
    """The command, the probe or a ref is wrong."""

    exit_status = 2


class EnvironmentProblem(KbisectError):
    """The machine, the network or an installed tool is in the way."""


class Interrupted(KbisectError):
    """The user pressed Ctrl-C."""

    exit_status = 130

    def __init__(self) -> None:
        super().__init__("Interrupted. Finished runs are kept: run the same again to go on.")


class BuildFailed(Exception):
    """This version does not build, through its own fault."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


class CutShort(Exception):
    """The machine spoiled a run. It says nothing about the version, and is tried again."""


class Cancelled(Exception):
    """A run was ended because its verdict is no longer wanted."""


class OutOfTime(Exception):
    """The budget has no room for another run."""


def _own_fault(error: Exception) -> KbisectError:
    from kbisect.model.privacy import scrub

    details = (
        f"Python {sys.version}\n{sys.platform}\n\n{''.join(traceback.format_exception(error))}"
    )
    what = scrub(f"{type(error).__name__}: {error}")[:200]
    where = "Please report it with this:\n" + scrub(details)
    with suppress(OSError):
        descriptor, log = tempfile.mkstemp(prefix="kbisect-error-", suffix=".log")
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(scrub(details))
        where = f"Please report it, and attach {log}"
    return KbisectError(
        f"kbisect has a bug ({what}). That is no verdict, and finished runs are kept.\n{where}"
    )


@contextmanager
def machine_errors(passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turns whatever the operating system refuses, and kbisect's own bugs, into a message."""
    if sys.platform == "win32":
        raise EnvironmentProblem(
            "kbisect needs Linux or macOS to start and stop probes safely.\n"
            "On Windows, run `wsl --install` in PowerShell and use kbisect inside WSL."
        )
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise EnvironmentProblem(
            f"{'The disk is full' if full else 'The system refused'}: {error}\n"
            f"Finished runs are kept. {'Free some space' if full else 'Fix that'} and run the same "
            "command again. --out moves the result folder, and KBISECT_CACHE the cache."
        ) from error
    except Exception as error:
        if isinstance(error, (KbisectError, *passing)):
            raise
        raise _own_fault(error) from error
