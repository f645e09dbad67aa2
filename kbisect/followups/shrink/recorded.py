"""What the agent's hooks report for `shrink`."""

from dataclasses import dataclass
from typing import Literal

from kbisect.model.observation import Observation
from kbisect.model.records import load

HOOK = "calls"


@dataclass(frozen=True)
class Recorded:
    """One thing that a probe did while it was followed.

    A `call` is one of the package, and `void` or `raised` says how the last call ended. `ran` is a
    line of the probe's own. `data` is a statement that read some, with code that makes up the like.
    A `fault` is an error of the recorder's own.
    """

    kind: Literal["call", "void", "raised", "ran", "data", "fault"]
    code: str = ""  # of a call, Python that repeats it; of a void, its name; of an error, its type
    file: str = ""  # for a call or an error, the statements that led to it
    line: int = 0
    replicas: int = 0  # of the strategy in whose scope it was


def recording_of(run: Observation) -> list[Recorded]:
    return [load(Recorded, step) for step in run.hooks.get(HOOK, ())]


def observed_in(run: Observation) -> dict[str, str]:
    """The expressions that a draft looked at, and the `repr` of each."""
    return {item["expression"]: item["literal"] for item in run.hooks.get("observed", ())}
