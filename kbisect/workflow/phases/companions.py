"""Keras 2 goes with the TensorFlow of its own minor version, so one end of a range may not run."""

from kbisect.builds.interpreter import Interpreter
from kbisect.history.repository import Repository
from kbisect.model.events import Emit, Note
from kbisect.model.observation import Observation
from kbisect.model.target import Target
from kbisect.projects import project_named
from kbisect.session.tester import Request, Tester
from kbisect.workflow.endings import Compared
from kbisect.workflow.evidence import try_each


def needed_tensorflow(
    end: Target, run: Observation, project: str, python: Interpreter
) -> str | None:
    """A requirement, if this end is a Keras 2 that ran on another version's TensorFlow."""
    searched = project_named(project)
    own = run.versions.get(searched.module) if run.package in ("", searched.module) else None
    if not (companion := searched.companion(own or end.name)):
        return None
    name, minor = companion
    used = run.versions.get(name) or python.version_of(name) or ""
    return None if used.startswith(f"{minor}.") else f"{name}=={minor}.*"


def stand_in(
    compared: Compared,
    project: str,
    python: Interpreter,
    repository: Repository | None,
    tester: Tester,
    emit: Emit,
) -> Target | None:
    """A good commit nearer to the bad end, if the TensorFlow keeps the good end from running."""
    ends, symptom = compared.ends, compared.symptom
    verdict = symptom and symptom.judge(ends.good_run)
    if not (repository and symptom and verdict and verdict.value == "skip"):
        return None
    good_unfit = needed_tensorflow(ends.good, ends.good_run, project, python)
    if not good_unfit or needed_tensorflow(ends.bad, ends.bad_run, project, python):
        return None
    if any(run.versions.get("keras", "2")[0] != "2" for run in (ends.good_run, ends.bad_run)):
        return None
    path = repository.mainline(ends.bad.id, ends.good.id)[:-1]
    while path:
        middle = repository.target(path[len(path) // 2])
        (seen,) = try_each([Request.judged(middle, "end", symptom)], 1, tester)
        match seen.verdict.value:
            case "good":
                emit(Note(
                    f"{ends.good.name} does not run on this TensorFlow, so {middle.name} stands in "
                    "as the good version."
                ))  # fmt: skip
                return middle
            case "bad":
                path = path[len(path) // 2 + 1 :]
            case _:
                path = path[: len(path) // 2]
    return None
