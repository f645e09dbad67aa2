"""The plain facts of one run, and the verdict that a symptom draws from them."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from kbisect.model.target import DEFAULT_PACKAGE

Judgement = Literal["good", "bad", "skip"]
Phase = Literal["end", "search", "confirm"]
SKIP_STATUS = 125
FIRST_SEED = 1
NEW_SEED = -1  # asks for a seed that no run has had


@dataclass(frozen=True)
class Verdict:
    """What one run says about one symptom."""

    value: Judgement
    detail: str = ""
    otherwise: bool = False  # a skip that got to the place, and did as neither end does there


@dataclass(frozen=True)
class Frame:
    """One entry of a traceback."""

    file: str
    line: int
    function: str
    mine: bool = False  # in the user's own code
    past: tuple[int, ...] = ()  # the first and last line that can run only once this one is done
    statement: int = 0  # the first line of its statement
    text: str = ""  # of its line
    turn: str = ""  # a digest of the variables of the loops around it
    feeds: tuple[int, ...] = ()  # the statements that only print or check its result


@dataclass(frozen=True)
class Raised:
    """An exception."""

    type: str
    message: str
    frames: tuple[Frame, ...] = ()


@dataclass(frozen=True)
class Tested:
    """What became of one test, or of one file of tests as it was collected."""

    outcome: Literal["passed", "failed", "skipped", "xfailed", "crashed", "collected"]
    error: Raised | None = None
    executed: tuple[str, ...] = ()  # by a failed test of a traced run


@dataclass(frozen=True)
class Sign:
    """How a run shows a symptom, in terms that another script can check for."""

    kind: Literal["raises", "warns", "hangs", "nan", "differs"]
    error: Raised | None = None
    text: str = ""  # of the warning
    at_good: bool = False  # it is the good version that shows this, and the bad one lacks it


@dataclass(frozen=True)
class Limits:
    """When to end a run that has not ended by itself."""

    steps: int | None = None
    counter: str | None = "loss"  # without fit(), each print of this name is a step
    timeout: float | None = None
    stall: float | None = None  # seconds with no sign of life
    nan: str | None = None  # a pattern for the names whose first non-finite value ends the run
    unless_tests: bool = False  # `nan` was not asked for: it stops no tests, and not at once
    warning: str | None = None
    output: str | None = None


@dataclass(frozen=True)
class Observation:
    """What one run did."""

    limits: Limits = Limits()
    build_error: str | None = None
    exit_code: int | None = None
    signal: str | None = None
    stopped: Literal["steps", "symptom", "timeout", "stall", "guess"] | None = None
    seconds: float = 0.0
    memory: int = 0  # peak resident bytes
    error: Raised | None = None
    stack: str = ""  # where it crashed or was stuck
    warnings: tuple[str, ...] = ()
    values: dict[str, float] = field(default_factory=dict)  # the last of each name
    nonfinite: dict[str, int] = field(default_factory=dict)  # name -> first such step
    curves: dict[str, list[list[float]]] = field(default_factory=dict)  # some steps and values
    first_logs: dict[str, list[float]] = field(default_factory=dict)  # of `fit`
    guess: Judgement | None = None  # the end whose first logs it followed, until it was stopped
    guessed_for: str = ""  # the description of the symptom that `guess` is about
    steps: int = 0
    epochs: int = 0  # that were begun
    credentials: tuple[str, ...] = ()  # the files of keys that it read
    fitted: bool = False  # whether steps count batches of fit() or printed lines
    matched: str | None = None  # the line that limits.output found
    tail: str = ""
    tail_is_all: bool = True
    imported_from: str | None = None  # "build", or else the path
    versions: dict[str, str] = field(default_factory=dict)  # of Keras and the loaded backends
    backend: str | None = None
    devices: tuple[str, ...] = ()
    usual_devices: tuple[str, ...] = ()  # of the search's other runs, if they are unlike these
    hardware: str = ""
    executed: tuple[str, ...] = ()  # "file:function"
    tracer_slept: bool = False  # so `executed` may lack some
    modules: tuple[str, ...] = ()  # the packages that it imported or tried to, in a mix
    warm: bool = False
    traced: bool = False
    timed: bool = False  # it had the machine to itself, and nothing slowed it down
    unwatched: bool = False  # the logs of fit() were not read, so as not to slow it down
    only: tuple[str, ...] = ()  # the tests to which it was limited, if it was
    seed: int | None = None
    draws: str = ""  # a digest of its random generators at the end, if it drew from them
    entropy: bool = False  # it took random bytes or shared memory, which no seed fixes
    importing: float | None = None  # the part of `seconds` that went to imports and to leaving
    lines: tuple[str, ...] | None = None  # what the script itself printed
    printed_at: tuple[str, ...] | None = None  # for each of those, the statements that led to it
    logged: tuple[str, ...] = ()  # what its libraries printed
    logged_values: tuple[str, ...] = ()  # the names in `values` that come from Keras's logs
    caught: tuple[Raised, ...] = ()  # errors that the script caught, and printed something about
    ignored: tuple[Raised, ...] = ()  # errors of its shell lines and children that did not end it
    tests: dict[str, Tested] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # digests of what it read of the user's
    package: str = ""  # the module under test
    hooks: dict[str, list[Any]] = field(default_factory=dict)  # what each optional hook reported
    answer: Judgement | None = None  # what a person said of it, with --ask

    @property
    def plain(self) -> bool:
        """Whether it ran exactly as `python probe.py` would, with no shortcut."""
        return not (self.warm or self.traced or self.only or self.guess)

    @property
    def accelerators(self) -> int:
        return sum("CPU" not in device for device in self.devices)

    @property
    def failed(self) -> bool:
        return self.stopped is None and (
            self.signal is not None or self.exit_code not in (None, 0, SKIP_STATUS)
        )

    @property
    def untestable(self) -> bool:
        return bool(self.build_error or self.usual_devices) or self.exit_code == SKIP_STATUS

    @property
    def version(self) -> str:
        """Of the package under test, as it gave it. Older records do not name the package."""
        return self.versions.get(self.package or DEFAULT_PACKAGE, "")

    def line_matching(self, pattern: str) -> str | None:
        if pattern == self.limits.output:
            return self.matched
        return next((line for line in self.tail.splitlines() if re.search(pattern, line)), None)

    def warning_matching(self, pattern: str) -> str | None:
        if pattern == self.limits.warning and self.stopped == "symptom" and self.warnings:
            return self.warnings[-1]  # it matched before its paths and secrets were taken out
        return next((warning for warning in self.warnings if re.search(pattern, warning)), None)

    def as_long_as(self, wanted: Limits) -> bool:
        """Whether it trained just as far as a new run would, so that their numbers compare."""
        ended_sooner = self.stopped is None and self.steps < (wanted.steps or math.inf)
        return self.stopped != "symptom" and (self.limits.steps == wanted.steps or ended_sooner)

    @property
    def has_values(self) -> bool:
        return not (self.timed or self.unwatched)

    def overshot(self, wanted: Limits) -> bool:
        """Whether something happened in it that these tighter limits might have cut off."""
        other_timeout = wanted.timeout != self.limits.timeout and self.stopped != "timeout"
        if other_timeout and self.seconds > (wanted.timeout or math.inf):
            return True
        if not wanted.steps or wanted.steps == self.limits.steps or self.steps < wanted.steps:
            return False
        return bool(
            self.failed
            or self.stopped not in (None, "steps")
            or any(step > wanted.steps for step in self.nonfinite.values())
            or (wanted.output and self.line_matching(wanted.output))
            or (wanted.warning and self.warning_matching(wanted.warning))
        )

    def covers(self, wanted: Limits) -> bool:
        """Whether a new run under these limits would show the same."""
        if self.guess or self.overshot(wanted) or (wanted.nan and not self.has_values):
            return False
        if wanted.output and self.line_matching(wanted.output) is not None:
            return True
        if wanted.output not in (None, self.limits.output) and not self.tail_is_all:
            return False
        match self.stopped:
            case "steps":
                return wanted.steps is not None and self.steps >= wanted.steps
            case "timeout":
                return wanted.timeout is not None and wanted.timeout <= (self.limits.timeout or 0)
            case "stall":
                return wanted.stall is not None
            case "symptom":
                nan = wanted.nan and any(re.search(wanted.nan, name) for name in self.nonfinite)
                return bool(nan or (wanted.warning and self.warning_matching(wanted.warning)))
        return True
