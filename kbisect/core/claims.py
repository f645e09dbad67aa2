"""Statements about releases. Each holds the run behind it, so no run can contradict it."""

from dataclasses import dataclass

from kbisect.model.observation import Observation


@dataclass(frozen=True)
class Pin:
    """Versions to install. None stands for a package to remove."""

    versions: tuple[tuple[str, str | None], ...]
    passed: Observation | None  # None if no run was spent on it
    beside: tuple[str, ...] = ()  # further requirements, without which it did not pass


@dataclass(frozen=True)
class Came:
    """The first release that behaves as the culprit does."""

    release: str
    shown: Observation
    is_first: bool  # every earlier release with the commit was seen to behave otherwise


@dataclass(frozen=True)
class Undone:
    """The first release with the commit does not behave as it does, nor does any that was tried."""

    release: str
    clean: Observation


@dataclass(frozen=True)
class Contains:
    """Ancestry alone: the first release with the commit, if there is one."""

    release: str | None


@dataclass(frozen=True)
class WayOut:
    """What is known of the releases around a culprit."""

    release: Came | Undone | Contains | None = None
    pin: Pin | None = None
    tried: tuple[str, ...] = ()  # releases that were run for a pin, in vain
