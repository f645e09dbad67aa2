"""The table that `kbisect check` prints."""

from dataclasses import replace
from itertools import pairwise

from kbisect.drivers import check
from kbisect.drivers.check import Checked
from kbisect.model.observation import Observation, Verdict
from kbisect.model.target import Target
from kbisect.model.units import duration
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, at_face_value

Row = list[str]  # the version, the verdict, the time, what happened


def rows(checked: Checked) -> list[Row]:
    runs, wanted, twice = checked.runs, checked.wanted, checked.twice
    # What every version shows is no difference between them.
    ran, shared = [run for _, run in runs if not run.build_error], Observation()
    if ran[1:]:
        names = set.intersection(*(set(run.nonfinite) for run in ran)) - {"loss"}
        warnings = min((run.warnings for run in ran), key=len)
        shared = Observation(nonfinite=dict.fromkeys(names, 0), warnings=warnings)
    table = [_row(target, run, shared, wanted) for target, run in runs]
    passing = [(row, run) for row, (_, run) in zip(table, runs, strict=True) if row[1] == "good"]
    if wanted.any_output:
        noise = _differences(*twice) if twice else {}
        for (before, old), (row, new) in pairwise(passing):
            if differences := [t for on, t in _differences(old, new).items() if on not in noise]:
                row[1], row[3] = "differs", f"Unlike {before[0]}, {'; '.join(differences[:3])}"
    return table


def _differences(old: Observation, new: Observation) -> dict[object, str]:
    """The first difference on each topic, in words."""
    found: dict[object, str] = {}
    for each in check.differences(old, new):
        found.setdefault(each.topic, each.change(old, new))
    return found


def _row(target: Target, run: Observation, shared: Observation, wanted: BadIf) -> Row:
    verdict = at_face_value(run)
    if quantity := wanted.quantity:
        value = quantity.read(run)
        shown = failures.happened(run) if value is None or run.failed else quantity.show(value)
        return [target.name, "", duration(run.seconds), shown]
    if verdict.value != "skip":
        if symptom := wanted.derive(replace(shared, values=run.values), run, run.limits):
            verdict = Verdict("bad", symptom.shown(run) or "")
        elif verdict.value == "bad":
            verdict = replace(verdict, value="skip")
    return [target.name, verdict.value, duration(run.seconds), verdict.detail]
