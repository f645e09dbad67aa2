"""Statements about releases. Each holds the run behind it, so no run can contradict it."""

from dataclasses import dataclass, field

from kbisect.model.observation import Observation, Verdict


@dataclass(frozen=True)
class Judged:
    """A run and its verdict."""

    verdict: Verdict
    run: Observation

    @property
    def is_good(self) -> bool:
        return self.verdict.value == "good"

    @property
    def is_bad(self) -> bool:
        return self.verdict.value == "bad"


@dataclass(frozen=True)
class Pin:
    """Versions to install. None stands for a package to remove."""

    versions: tuple[tuple[str, str | None], ...]
    passed: Observation | None  # None if it was not seen to work in the user's environment
    beside: tuple[str, ...] = ()  # further requirements, without which it did not pass


@dataclass(frozen=True)
class Came:
    """The first release that was seen to behave as the culprit does."""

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
class Fixed:
    """The oldest release that was seen to be free of the bug again."""

    release: str
    clean: Observation
    is_first: bool  # the release before it was seen to have the bug


@dataclass(frozen=True)
class StillBroken:
    """The newest release that was seen to have the bug. No later one was seen to be free of it."""

    release: str
    shown: Observation


@dataclass(frozen=True)
class Lifetime:
    """When one culprit's change was released, and what has become of the bug since."""

    start: Came | Undone | Contains
    end: Fixed | StillBroken | None = None
    affected: tuple[str, ...] = ()  # the releases to avoid: those with the bug, or perhaps with it


@dataclass(frozen=True)
class Releases:
    """What is known of the releases around the culprits."""

    versions: tuple[str, ...]  # all that can be installed, oldest first
    lifetimes: dict[str, Lifetime]  # by the culprit's id
    runs: dict[str, Observation] = field(default_factory=dict)  # by version
    pin: Pin | None = None
    failing: tuple[str, ...] = ()  # those that were tried for a pin, in vain


@dataclass(frozen=True)
class AroundRewrite:
    """What is known beyond the fact that a project's rewrite behaves otherwise."""

    heir: Pin | None = None  # only if it was seen to work
    newest: str = ""  # release after the rewrite
    at_newest: Judged | None = None
