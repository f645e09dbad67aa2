"""What the bad version did, and where in the user's code."""

import re

from kbisect.agent.hooks.statements import last_of
from kbisect.core.answer import Ends
from kbisect.model.observation import Frame, Observation, Raised
from kbisect.probe.model import Probe
from kbisect.symptoms import failures
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.places import place_of

_MOST_FRAMES = 8
# The folder of the user's packages or of their Python's own, which means nothing to a reader.
_INSTALLED_IN = re.compile(r'(?<=File ")[^"\n]*/(?:(?:site|dist)-packages|lib/python3[.\dt]*)/')


def what_broke(symptom: Symptom, bad: Observation) -> str:
    if symptom.curve and symptom.curve in bad.nonfinite:
        return f"{symptom.description} {failures.when_nonfinite(bad, symptom.curve)}"
    tested = bad.tests.get(symptom.test)
    if tested and tested.error and tested.error.type == "AssertionError":
        # pytest explains an assertion in many more lines, which the report has.
        first_line = tested.error.message.partition("\n")[0]
        if not first_line.startswith("assert "):
            first_line = f"AssertionError: {first_line}".rstrip(": ")
        return f"{symptom.test}: {failures.shorten(first_line)}"
    if symptom.description == f"exit {bad.exit_code}":
        return f"the script exits with status {bad.exit_code}"
    return symptom.description


def expected(symptom: Symptom, ends: Ends) -> str:
    """What the good version did in its place."""
    run = ends.good_run
    verdict = symptom.judge(run)
    detail = verdict.detail if verdict else failures.happened(run)
    if symptom.curve and symptom.curve in run.values:
        return f"{symptom.curve} stays finite, and ends at {run.values[symptom.curve]:.4g}"
    if detail == "exit 0":
        return "the script finishes, without the problem below"
    return detail


def own_line(symptom: Symptom, bad: Observation, probe: Probe) -> str:
    """The statement of the user's that fails, or that prints the difference."""
    if probe.is_model:
        return ""
    error = _error_of(symptom, bad)
    frames = [frame for frame in error.frames if frame.mine] if error else []
    if frames:
        return _line(frames[-1].file, frames[-1].line, frames[-1].text)
    printing = symptom.place.statements.intersection(bad.printed_at or ())
    if not printing:
        return ""
    file, number = last_of(min(printing))
    text = next((text for path, text in probe.sources.items() if path.name == file), "")
    return _line(file, number, "".join(text.splitlines()[number - 1 : number]))


def _line(file: str, number: int, text: str) -> str:
    return f"{file}, line {number}: {failures.shorten(text.strip(), 120)}".rstrip(": ")


def _error_of(symptom: Symptom, run: Observation) -> Raised | None:
    """The one that is the symptom, whether or not it ended the run."""
    if symptom.test in run.tests:
        return run.tests[symptom.test].error
    for error in filter(None, [run.error, *run.caught, *run.ignored]):
        if symptom.place.meets(place_of(error)) or (run.failed and not symptom.place.statements):
            return error
    return None


def traceback(symptom: Symptom | None, run: Observation) -> str:
    """Empty where the symptom's own words say it all."""
    return _INSTALLED_IN.sub("", _with_whole_paths(symptom, run))


def _with_whole_paths(symptom: Symptom | None, run: Observation) -> str:
    if run.stack:
        return run.stack
    error = _error_of(symptom, run) if symptom else run.error
    if error and error.frames:
        lines = [
            f'  File "{frame.file}", line {frame.line}, in {frame.function}'
            for frame in _worth_showing(error.frames)
        ]
        message = failures.shorten(error.message, 3000)
        return "\n".join(["Traceback:", *lines[-25:], f"{error.type}: {message}"])
    if not run.failed or (symptom and symptom.curve):
        return ""
    last_lines = [line for line in run.tail.splitlines() if line.strip()][-12:]
    return "\n".join(failures.shorten(line, 300) for line in last_lines)


def _worth_showing(frames: tuple[Frame, ...]) -> list[Frame]:
    """The user's own and the last few, without those that only started the user's code."""
    first = next((index for index, frame in enumerate(frames) if frame.mine), 0)
    last_few = frames[first:][-_MOST_FRAMES:]
    earlier = frames[: len(frames) - len(last_few)]
    return [*(frame for frame in earlier if frame.mine), *last_few]
