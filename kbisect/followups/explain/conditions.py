"""Does it also happen on another backend, in eager execution, or on one device?"""

from dataclasses import dataclass, replace

from kbisect.core.evidence import Seen
from kbisect.followups.explain.case import Case
from kbisect.projects.backends import VARIABLE
from kbisect.projects.base import Project
from kbisect.session.machine import Machine
from kbisect.session.tester import Condition


@dataclass(frozen=True)
class Variation:
    """The side of the culprit that has the symptom, under one condition."""

    condition: Condition
    seen: Seen
    control: Seen | None = None  # the other side, which only a failure needs

    @property
    def took_effect(self) -> bool:
        run = self.seen.run
        if self.condition.eager:
            return run.made_eager
        if self.condition.one_device:
            return len(run.devices) < 2
        return run.backend in (None, dict(self.condition.env)[VARIABLE])


@dataclass(frozen=True)
class Variations:
    """All that were tried."""

    tried: list[Variation]
    backend_is_fixed: bool  # by the script itself


def when_it_happens(case: Case, project: Project, here: Machine) -> Variations:
    usual, (spared, affected) = case.ends.bad_run, case.sides
    backends = here.python.backends if project.has_backends and not here.probe.sets_backend else []
    others = [name for name in backends if name != usual.backend]
    conditions = [Condition(f"on {name}", env=((VARIABLE, name),)) for name in others]
    conditions.append(Condition("in eager execution", eager=True))
    if len(usual.devices) > 1:
        first_gpu = tuple(("CUDA_VISIBLE_DEVICES", gpu.id) for gpu in here.gpus[:1])
        conditions.append(Condition("on one device", env=first_gpu, one_device=True))

    tried = list(map(Variation, conditions, case.test([affected] * len(conditions), conditions)))
    failed = [v.condition for v in tried if v.seen.verdict.value != "good" and v.took_effect]
    controls = dict(zip(failed, case.test([spared] * len(failed), failed), strict=True))
    tried = [replace(each, control=controls.get(each.condition)) for each in tried]
    return Variations(tried, here.probe.sets_backend)
