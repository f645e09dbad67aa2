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
PRACTICE_TAG = "practice-bad"  # the bad version of the demo's made-up history
_NO_OPTIONS = ("probe", "args", "follow_ups", "cwd", "caller")
# These say where and how fast a search runs, so a report's command leaves them out.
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
    follow_ups: tuple[str, ...] = ()  # their names
    cold: bool = False
    verbose: bool = False
    cwd: str = "."  # where the command was typed
    caller: str | None = None  # the Python of the program or kernel that asked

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
        _ = self.wanted_devices, self.timeout_seconds, self.budget_seconds  # these parse
        for requirement in (*self.with_, *self.override, self.package):
            try:
                Requirement(requirement)
            except InvalidRequirement:
                raise BadInput(
                    f"{requirement!r} does not name a package.\n"
                    "Write it like --with tensorflow==2.18.0 or --package tensorflow."
                ) from None
        self._check_what_to_run()
        self._check_versions()
        self._check_how_to_search()

    def _check_what_to_run(self) -> None:
        if not (self.probe or self.command):
            raise BadInput(
                "There is nothing to run.\n"
                "Name your script, notebook or tests, as in: kbisect run train.py"
            )
        if self.probe and self.command:
            raise BadInput(
                "--command takes the place of a probe file.\nGive one of them, not both."
            )
        if self.backend is not None and not re.fullmatch(r"[\w.-]+", self.backend):
            raise BadInput(f"Keras has no backend called {self.backend!r}.\n{KNOWN_BACKENDS}")

    def _check_versions(self) -> None:
        if self.bad_env and not self.good_env:
            raise BadInput(
                "--bad-env needs an environment that worked.\nName that with --good-env."
            )
        names_versions = self.good or self.bad or self.with_ or self.package != DEFAULT_PACKAGE
        if self.good_env and names_versions:
            raise BadInput(
                "With --good-env, the two environments give all versions.\n"
                "Leave out --good, --bad, --with and --package."
            )
        if self.override and (self.with_ or self.good_env or self.ray):
            raise BadInput(
                "--override changes your own environment's packages, for runs on this machine.\n"
                "Leave out --with, --good-env and --ray."
            )
        if self.project in [canonicalize_name(Requirement(line).name) for line in self.override]:
            raise BadInput(
                f"The search itself chooses the version of {self.project}.\n"
                "Give it with --good and --bad, not with --override."
            )

    def _check_how_to_search(self) -> None:
        if self.ask and self.bad_if:
            raise BadInput(
                "With --ask you are the judge, so --bad-if has no use.\nLeave one of them out."
            )
        if self.fresh and self.resume_from:
            raise BadInput(
                "--fresh starts over and --resume-from continues.\nLeave one of them out."
            )
        if any(count is not None and count < 1 for count in (self.steps, self.jobs)):
            raise BadInput(
                "--steps and --jobs count from 1.\nGive a larger number, or leave the option out."
            )

    def words(self, hidden: Collection[str] = _LOCAL) -> list[str]:
        """The arguments of `kbisect run`, by default for another machine."""
        words: list[str] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in (*_NO_OPTIONS, *hidden) or value == field.default:
                continue
            flag = "--" + field.name.rstrip("_").replace("_", "-")
            if value is True:
                words.append(flag)
            elif isinstance(value, tuple):
                words += [word for item in value for word in (flag, item)]
            else:
                words += [flag, str(value)]
        words += [f"--{name}" for name in self.follow_ups]
        if self.probe:
            words.append(self.probe)
        if self.args:
            words += ["--", *self.args]
        return words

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
        return replace(self, out=None, follow_ups=(), **changes).command_line()
