"""Does it also happen on another backend, in eager execution, or on one device?"""

from kbisect.model.result import Section
from kbisect.projects import project_named
from kbisect.session.machine import Machine
from kbisect.session.tester import Condition
from kbisect.workflow.evidence import Seen
from kbisect.workflow.explain.case import Case


def when_it_happens(case: Case, project: str, here: Machine) -> Section:
    usual = case.ends.bad_run
    affected, spared = (case.culprit, case.parent) if case.broke else (case.parent, case.culprit)
    devices = f" on {len(usual.devices)} devices" if len(usual.devices) > 1 else ""
    results = {f"as searched: {usual.backend}{devices}": "shows the symptom"}
    backends = here.python.backends if project_named(project).has_backends else []
    others = [name for name in backends if name != usual.backend]
    if here.probe.sets_backend:
        results["on another backend"], others = "not applicable: the script sets its own", []
    conditions = [Condition(f"on {name}", env=(("KERAS_BACKEND", name),)) for name in others]
    conditions.append(Condition("in eager execution", eager=True))
    if len(usual.devices) > 1:
        first_gpu = tuple(("CUDA_VISIBLE_DEVICES", gpu.id) for gpu in here.gpus[:1])
        conditions.append(Condition("on one device", env=first_gpu, one_device=True))
    else:
        results["on one device"] = "not applicable: the probe already runs on one"

    seen = dict(zip(conditions, case.test([affected] * len(conditions), conditions), strict=True))
    # Only a failure needs the other side of the commit for comparison.
    doubtful = [c for c in conditions if seen[c].verdict.value != "good" and _applied(c, seen[c])]
    control = dict(zip(doubtful, case.test([spared] * len(doubtful), doubtful), strict=True))
    for condition in conditions:
        results[condition.name] = _result(case, condition, seen[condition], control.get(condition))
    rows = [["Condition", "Result"], *map(list, results.items())]
    return Section("When does it happen?", f"At {affected.name}, one change at a time:", rows=rows)


def _applied(condition: Condition, seen: Seen) -> bool:
    if condition.eager:
        return seen.run.made_eager
    if condition.one_device:
        return len(seen.run.devices) < 2
    return seen.run.backend in (None, dict(condition.env)["KERAS_BACKEND"])


def _result(case: Case, condition: Condition, seen: Seen, control: Seen | None) -> str:
    if not _applied(condition, seen):
        compiles = " or compiles no model" if condition.eager else ""
        return f"not applicable: the probe makes that choice itself{compiles}"
    if control is None:
        # A tf.distribute strategy does nothing on another backend.
        fewer = (
            0 < len(seen.run.devices) < len(case.ends.bad_run.devices) and not condition.one_device
        )
        return "no symptom" + (f", but it used only {', '.join(seen.run.devices)}" if fewer else "")
    if control.verdict.value != "good":
        other = "parent" if case.broke else "fixed commit"
        return f"not applicable: the {other} fails too ({control.verdict.detail})"
    if seen.verdict.value == "bad":
        return "shows the symptom"
    return f"fails in another way ({seen.verdict.detail})"
