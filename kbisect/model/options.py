"""What the user asked for, checked once for the command line, the magic and the API."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kbisect.model.errors import BadInput
from kbisect.model.target import DEFAULT_PACKAGE
from kbisect.model.units import parse_duration

BACKENDS = ("tensorflow", "jax", "torch")
KNOWN_BACKENDS = "Use --backend tensorflow, jax or torch, or another that your Keras has."
# These say where and how fast a search runs, so a report's command leaves them out.
_NO_OPTIONS = ("probe", "args", "cwd", "caller", "resume_only", "refit", "fitted")
_LOCAL = ("python", "budget", "jobs", "ray", "out", "resume_from", "fresh", "verbose")


@dataclass(frozen=True)
class Devices:
    """The devices that `--devices` asks for."""

    kind: str
    count: int

    @classmethod
    def parse(cls, typed: str | None) -> "Devices | None":
        if typed is None:
            return None
        match = re.fullmatch(r"(cpu|gpu|tpu)\s*:\s*([1-9]\d{0,3})", typed.strip().lower())
        if not match:
            raise BadInput(
                f"--devices {typed!r} is not a kind and a count.\n"
                "Write it like --devices gpu:2, --devices cpu:2 or --devices tpu:8."
            )
        return cls(match[1], int(match[2]))


@dataclass(frozen=True)
class Options:
    """The options as typed, so that they can be stored and shown again."""

    probe: str | None = None
    args: tuple[str, ...] = ()
    good: str | None = None
    bad: str | None = None
    good_env: str | None = None
    bad_env: str | None = None
    repo: str | None = None
    python: str | None = None
    backend: str | None = None
    command: str | None = None
    setup: str | None = None
    bad_if: str | None = None
    steps: int | None = None
    timeout: str | None = None
    budget: str | None = None
    devices: str | None = None
    flaky: bool = False
    ask: bool = False
    releases: bool = False
    package: str = DEFAULT_PACKAGE
    with_: tuple[str, ...] = ()
    override: tuple[str, ...] = ()
    jobs: int | None = None
    ray: str | None = None
    out: str | None = None
    resume_from: str | None = None
    fresh: bool = False
    explain: bool = False
    shrink: bool = False
    cold: bool = False
    verbose: bool = False
    cwd: str = "."  # where the command was typed
    caller: str | None = None  # the Python of the program or kernel that asked
    resume_only: bool = False  # refuse to start over
    refit: str | None = None  # a backend to put on the side, in a version that fits old Keras
    fitted: tuple[str, ...] = ()  # older versions of other packages, for the same reason

    @property
    def wanted_devices(self) -> Devices | None:
        return Devices.parse(self.devices)

    @property
    def timeout_seconds(self) -> float | None:
        return None if self.timeout is None else parse_duration(self.timeout, "--timeout")

    @property
    def budget_seconds(self) -> float | None:
        return None if self.budget is None else parse_duration(self.budget, "--budget")

    @property
    def project(self) -> str:
        return canonicalize_name(self.package.strip())

    def path(self, typed: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, os.path.expanduser(typed)))

    def check(self) -> None:
        _ = self.wanted_devices, self.timeout_seconds, self.budget_seconds
        for requirement in (*self.with_, *self.override, self.package):
            try:
                Requirement(requirement)
            except InvalidRequirement:
                raise BadInput(
                    f"{requirement!r} does not name a package.\n"
                    "Write it like --with tensorflow==2.18.0 or --package tensorflow."
                ) from None
        for wrong, message in (
            (
                not (self.probe or self.command),
                "There is no probe to run.\nName a script or notebook, or use --command.",
            ),
            (
                self.probe and self.command,
                "--command takes the place of a probe file.\nGive one of them, not both.",
            ),
            (
                self.bad_env and not self.good_env,
                "--bad-env needs an environment that worked.\nName that with --good-env.",
            ),
            (
                self.good_env
                and (self.good or self.bad or self.with_ or self.package != DEFAULT_PACKAGE),
                "With --good-env, the two environments give all versions.\n"
                "Leave out --good, --bad, --with and --package.",
            ),
            (
                self.override and (self.with_ or self.good_env or self.ray),
                "--override changes your own environment's packages, for runs on this machine.\n"
                "Leave out --with, --good-env and --ray.",
            ),
            (
                any(canonicalize_name(Requirement(r).name) == self.project for r in self.override),
                f"The search itself chooses the version of {self.project}.\n"
                "Give it with --good and --bad, not with --override.",
            ),
            (
                self.ask and self.bad_if,
                "With --ask you are the judge, so --bad-if has no use.\nLeave one of them out.",
            ),
            (
                self.releases and self.explain,
                "--explain takes a commit apart, and --releases finds no commit.\n"
                "Leave one of them out.",
            ),
            (
                self.fresh and self.resume_from,
                "--fresh starts over and --resume-from continues.\nLeave one of them out.",
            ),
            (
                any(count is not None and count < 1 for count in (self.steps, self.jobs)),
                "--steps and --jobs count from 1.\nGive a larger number, or leave the option out.",
            ),
            (
                self.backend is not None and not re.fullmatch(r"[\w.-]+", self.backend),
                f"Keras has no backend called {self.backend!r}.\n{KNOWN_BACKENDS}",
            ),
        ):
            if wrong:
                raise BadInput(message)

    def words(self, hidden: Collection[str] = _LOCAL) -> list[str]:
        """The arguments of `kbisect run`, by default for another machine."""
        words: list[str] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in (*_NO_OPTIONS, *hidden) or value == field.default:
                continue
            flag = "--" + field.name.rstrip("_").replace("_", "-")
            for item in value if isinstance(value, tuple) else [value]:
                words += [flag] if item is True else [flag, str(item)]
        words += [self.probe] if self.probe else []
        return [*words, "--", *self.args] if self.args else words

    def command_line(
        self, hidden: Collection[str] = ("resume_from", "fresh"), checked: Sequence[str] = ()
    ) -> str:
        """The command that goes on here with this search, or with a check of some versions."""
        if checked:
            arguments = ["--", *self.args] if self.args else []
            words = replace(self, args=()).words(hidden)
            return shlex.join(["kbisect", "check", *words, *checked, *arguments])
        return shlex.join(["kbisect", "run", *self.words(hidden)])

    def for_others(self) -> str:
        return self.command_line(_LOCAL)

    def exchanged(self, good: str, bad: str, folder: os.PathLike[str]) -> str:
        """The command with these ends the other way round, in the folder that has their runs."""
        out = self.out or os.path.relpath(folder, self.cwd)
        return replace(self, good=self.bad or bad, bad=self.good or good, out=out).command_line()

    def suggestion(self, **changes: Any) -> str:
        """The command for a related search here, which gets a result folder of its own."""
        return replace(self, out=None, explain=False, shrink=False, **changes).command_line()
