"""Does it also happen on another backend, in eager execution, or on one device?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbisect.core.answer import Finding
from kbisect.core.claims import Judged
from kbisect.core.evidence import request_like, try_like
from kbisect.model.target import Target
from kbisect.projects.backends import VARIABLE
from kbisect.session.opening import Session
from kbisect.session.tester import Condition

EAGER = Condition("in eager execution", hooks=("eager",))


@dataclass(frozen=True)
class Variation:
    """The side of the culprit that has the symptom, under one condition."""

    condition: Condition
    judged: Judged
    other_side: Judged | None = None  # only a failure needs this control

    @property
    def took_effect(self) -> bool:
        run = self.judged.run
        if self.condition == EAGER:
            compiled = run.hooks.get("eager")
            return bool(compiled and compiled[-1]["took_effect"])
        if self.condition.one_device:
            return len(run.devices) < 2
        return run.backend in (None, dict(self.condition.env)[VARIABLE])


def when_it_happens(finding: Finding, session: Session) -> list[Variation]:
    clean, affected = finding.sides

    def tried(target: Target, conditions: Sequence[Condition]) -> dict[Condition, Judged]:
        requests = [request_like(finding, target, condition) for condition in conditions]
        return dict(zip(conditions, try_like(finding, requests, session.tester), strict=True))

    variations = [
        Variation(*pair) for pair in tried(affected, _conditions(finding, session)).items()
    ]
    failing = [
        variation.condition
        for variation in variations
        if variation.took_effect and not variation.judged.is_good
    ]
    controls = tried(clean, failing)
    return [
        replace(variation, other_side=controls.get(variation.condition)) for variation in variations
    ]


def _conditions(finding: Finding, session: Session) -> list[Condition]:
    usual = finding.ends.bad_run
    here = session.here
    conditions = []
    if session.catalog.project.has_backends and not here.probe.sets_backend:
        others = [name for name in here.python.backends if name != usual.backend]
        conditions += [Condition(f"on {name}", env=((VARIABLE, name),)) for name in others]
    conditions.append(EAGER)
    if len(usual.devices) > 1:
        first_gpu = tuple(("CUDA_VISIBLE_DEVICES", gpu.id) for gpu in here.gpus[:1])
        conditions.append(Condition("on one device", env=first_gpu, one_device=True))
    return conditions
