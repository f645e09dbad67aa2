"""The one interface behind which probes run, here or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from kbisect.agent.supervise.client import RunControl
from kbisect.agent.wire.job import Order
from kbisect.model import secrets
from kbisect.model.errors import CutShort
from kbisect.model.observation import Observation
from kbisect.model.options import Devices
from kbisect.model.privacy import each_text
from kbisect.model.records import load
from kbisect.model.target import Build
from kbisect.probe.model import Probe

_FROM_OUTSIDE = {"SIGKILL": 137, "SIGTERM": 143, "SIGHUP": 129, "SIGINT": 130}
_TEXTS = ("error", "stack", "warnings", "matched", "tail", "caught", "ignored", "hooks")
_DISK_FULL = ("No space left on device", "Disk quota exceeded")


@dataclass(frozen=True)
class Job:
    """One run of a probe on a build."""

    probe: Probe
    build: Build
    order: Order  # what the agent is told
    env: dict[str, str]
    cold: bool  # in a new interpreter, not a fork of the warm one
    timed: bool  # its time or memory will be judged
    gpus: int
    required: Devices | None  # accelerators that the probe must have seen

    def observation(
        self, reply: dict[str, Any] | None, alone: bool, **more: Any
    ) -> tuple[Observation, str]:
        """Reads a supervisor's reply, and refuses a run that the machine spoiled."""
        if reply is None or "facts" not in reply:
            raise CutShort(reply["problem"] if reply else "its supervisor was killed")
        self.probe.learn_secrets(reply["facts"]["credentials"])
        # At once, since a secret that has been cut in half can no longer be recognised.
        hide = partial(secrets.hide, known=self.probe.secrets)
        texts = {key: reply["facts"][key] for key in _TEXTS if key in reply["facts"]}
        compared = {key: reply["facts"][key] for key in ("lines", "logged")}
        facts = {
            "limits": self.order["limits"],
            **reply["facts"],
            **each_text(texts, hide),
            **each_text(compared, partial(hide, mask=secrets.marked)),
            **more,
            "traced": self.order["trace"],
        }
        for test in facts.get("tests", {}).values():
            test["error"] = each_text(test["error"], hide)
        facts.update(
            package=self.build.module,
            timed=self.timed and alone,
            unwatched=self.timed,
            seed=self.order["seed"],
            only=self.order["only"],
        )
        run = load(Observation, facts)
        for name, status in _FROM_OUTSIDE.items():
            if run.signal == name or (self.probe.shell and run.exit_code == status):
                why = ", as happens when memory runs out" if name == "SIGKILL" else ""
                raise CutShort(f"something outside ended it with {name}{why}")
        if run.failed and any(words in run.tail for words in _DISK_FULL):
            raise CutShort("the disk is full")
        return run, hide(reply["log"])


class Runner(Protocol):
    """Runs jobs, up to `slots` at a time."""

    slots: int
    can_tighten: bool  # the limits of a run that is under way

    @property
    def has_spare(self) -> bool:
        """Whether one more run may use an idle core, while there is memory for it."""

    def run(
        self, job: Job, control: RunControl, show: Callable[[str], None]
    ) -> tuple[Observation, str]:
        """The facts and the log. Called from several threads. Raises CutShort or Cancelled."""

    def close(self) -> None: ...
