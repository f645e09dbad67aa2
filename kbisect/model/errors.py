"""What can go wrong. A message says what happened, why, and what to type next."""


class KbisectError(Exception):
    """Ends a command with one message and no traceback."""

    exit_status = 3


class BadInput(KbisectError):
    """The command, the probe or a ref is wrong."""

    exit_status = 2


class EnvironmentProblem(KbisectError):
    """The machine, the network or an installed tool is in the way."""


class BuildFailed(Exception):
    """This version does not build, through its own fault."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


class CutShort(Exception):
    """The machine spoiled a run. It says nothing about Keras and is tried again."""


class Cancelled(Exception):
    """A run was ended because its verdict is no longer wanted."""


class OutOfTime(Exception):
    """The budget has no room for another run."""
