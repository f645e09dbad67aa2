"""The table that `kbisect check` prints."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from kbisect.model.observation import Observation, Verdict
from kbisect.model.target import Target
from kbisect.model.units import listing
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, at_face_value
from kbisect.symptoms.differences import candidates
from kbisect.symptoms.quantity import Quantity


@dataclass
class Row:
    """Its fields are the keys of `--json`."""

    version: str
    id: str
    verdict: str | None  # a number has none
    seconds: float
    happened: str
    failed_tests: list[str] = field(default_factory=list)


def rows_of(
    runs: Sequence[tuple[Target, Observation]], wanted: BadIf, twice: Sequence[Observation]
) -> list[Row]:
    """`twice` holds two runs of one version, or none."""
    shared = _shown_by_all([run for _, run in runs if not run.build_error])
    rows = [_row(target, run, shared, wanted) for target, run in runs]
    if not wanted.any_output:
        return rows
    noise = notable_differences(*twice) if twice else {}
    passing = [
        (row, run) for row, (_, run) in zip(rows, runs, strict=True) if row.verdict == "good"
    ]
    for (earlier, old), (row, new) in pairwise(passing):
        found = notable_differences(old, new)
        differences = [text for topic, text in found.items() if topic not in noise]
        if differences:
            row.verdict = "differs"
            row.happened = f"Unlike {earlier.version}, {'; '.join(differences[:3])}"
    return rows


def notable_differences(old: Observation, new: Observation) -> dict[object, str]:
    """The first on each topic, in words. Takes two runs with the same seed."""
    found: dict[object, str] = {}
    for candidate in candidates(old, new, new.limits):
        if candidate.weight.is_notable:
            found.setdefault(candidate.topic, candidate.change(old, new))
    return found


def _shown_by_all(runs: Sequence[Observation]) -> Observation:
    """That is no difference between the versions."""
    if len(runs) < 2:
        return Observation()
    names = set.intersection(*(set(run.nonfinite) for run in runs)) - {"loss"}
    warnings = min((run.warnings for run in runs), key=len)
    return Observation(nonfinite=dict.fromkeys(names, 0), warnings=warnings)


def _row(target: Target, run: Observation, shared: Observation, wanted: BadIf) -> Row:
    if isinstance(wanted, Quantity):
        value = wanted.read(run)
        shown = failures.happened(run) if value is None or run.failed else wanted.show(value)
        return Row(target.name, target.id, None, run.seconds, shown)
    verdict = _verdict(run, shared, wanted)
    failed = [id for id, test in run.tests.items() if test.outcome in ("failed", "crashed")]
    happened = verdict.detail
    if failed:
        happened += f". Failing: {listing(failed, 10)}"
    return Row(target.name, target.id, verdict.value, run.seconds, happened, failed)


def _verdict(run: Observation, shared: Observation, wanted: BadIf) -> Verdict:
    verdict = at_face_value(run)
    if verdict.value == "skip":
        return verdict
    symptom = wanted.derive(replace(shared, values=run.values), run, run.limits)
    if symptom:
        return Verdict("bad", symptom.shown(run) or "")
    return replace(verdict, value="skip") if verdict.value == "bad" else verdict
