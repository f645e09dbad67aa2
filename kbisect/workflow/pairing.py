"""Keras 2 goes with the TensorFlow of its own minor version, so one end of a range may not run."""

import re

from kbisect.model.observation import Observation
from kbisect.model.options import KERAS_PACKAGES
from kbisect.model.target import Target
from kbisect.workflow.bench import Bench
from kbisect.workflow.ends import Ends
from kbisect.workflow.narrowing import verdicts


def mismatch(bench: Bench, end: Target, run: Observation) -> str | None:
    """What to do, if this end is a Keras 2 that ran on another version's TensorFlow."""
    project = bench.options.project
    keras = re.match(r"v?2\.(\d+)", run.versions.get(project.replace("-", "_")) or end.name)
    if not keras or project not in KERAS_PACKAGES:
        return None
    if (bench.python.version_of("tensorflow") or "").startswith(f"2.{keras[1]}."):
        return None
    return (
        f"Keras 2.{keras[1]} needs the TensorFlow of its own version. "
        f"Add --with 'tensorflow==2.{keras[1]}.*'"
    )


def stand_in(bench: Bench, ends: Ends) -> Target | None:
    """A good commit nearer to the bad end, if the TensorFlow keeps the good end from running."""
    repository, symptom = bench.repository, ends.symptom
    verdict = symptom and symptom.judge(ends.good_run)
    if not (repository and verdict and verdict.value == "skip"):
        return None
    if not mismatch(bench, ends.good, ends.good_run) or mismatch(bench, ends.bad, ends.bad_run):
        return None
    if any(run.versions.get("keras", "2")[0] != "2" for run in (ends.good_run, ends.bad_run)):
        return None
    path = repository.mainline(ends.bad.id, ends.good.id)[:-1]
    while path:
        middle = bench.catalog.target(path[len(path) // 2])
        match verdicts(bench, [middle], "end"):
            case ["good"]:
                bench.lab.note(
                    f"{ends.good.name} does not run on this TensorFlow, so {middle.name} stands in "
                    "as the good end."
                )
                return middle
            case ["bad"]:
                path = path[len(path) // 2 + 1 :]
            case _:
                path = path[: len(path) // 2]
    return None
