"""What a report shows of the runs and of the machine."""

import math
from collections.abc import Sequence

from kbisect.agent.hooks.statements import last_of
from kbisect.builds.interpreter import project_of
from kbisect.core.answer import Ending, Searched
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.result import Curve, Run, RunNote
from kbisect.probe.model import Probe
from kbisect.session.machine import Machine
from kbisect.store.journal import Journal, Record
from kbisect.symptoms import failures
from kbisect.symptoms.base import at_face_value
from kbisect.symptoms.places import place_of
from kbisect.symptoms.quantity import Quantity


def runs_of(
    journal: Journal, ending: Ending, quantity: Quantity | None
) -> tuple[list[Run], list[RunNote]]:
    runs, notes, symptom = [], [], ending.symptom
    graph = ending.graph if isinstance(ending, Searched) else None
    misled = isinstance(ending, Searched) and ending.certainty.misled
    for record in journal.current():
        verdict = symptom.judge_or_guess(record.run) if symptom else at_face_value(record.run)
        if verdict is None:
            continue
        target, run = record.target, record.run
        runs.append(
            Run(target.id, target.kind, record.phase, verdict.value, run.seconds, run.hardware)
        )
        discarded = misled and not run.plain
        in_range = not (target.patch or record.condition or discarded)
        position = None
        if graph and in_range and target.id in graph:
            position = graph.position(target.id)
        value = quantity.read(run) if quantity else None
        notes.append(
            RunNote(
                name=f"{target.name} {record.condition}".strip(),
                happened=verdict.detail + (" (discarded)" if discarded else ""),
                log=record.log,
                position=position,
                value=value if value is not None and math.isfinite(value) else None,
            )
        )
    return runs, notes


def curves(searched: Searched, culprit: str, records: Sequence[Record]) -> list[Curve]:
    """The quantity that turns NaN, at the culprit and at its parent."""
    symptom, graph, found = searched.symptom, searched.graph, []
    if (name := symptom.curve) is None:
        return []
    for commit in (graph.parents[culprit][0], culprit):
        for run in searched.runs_at(commit, records):
            if name in run.curves and (verdict := symptom.judge(run)):
                label = f"{name} at {commit[:12]}"
                found.append(Curve(label, verdict.value, run.curves[name], name in run.nonfinite))
                break
    return found


def own_line(ending: Ending, probe: Probe) -> str:
    """The statement of the user's that fails, or that prints the difference."""
    if probe.is_model or not (ending.symptom and ending.ends):
        return ""
    run, place = ending.ends.bad_run, ending.symptom.place
    tested = run.tests.get(ending.symptom.test)
    errors = [tested.error] if tested else [run.error, *run.caught, *run.ignored]
    for error in errors:
        frames = [frame for frame in (error.frames if error else ()) if frame.mine]
        if frames and (
            tested or place.meets(place_of(error)) or (run.failed and not place.statements)
        ):
            return f"{frames[-1].file}, line {frames[-1].line}: {frames[-1].text}".rstrip(": ")
    for statement in sorted(place.statements.intersection(run.printed_at or ()))[:1]:
        file, line = last_of(statement)
        texts = (text for path, text in probe.sources.items() if path.name == file)
        source = "".join(next(texts, "").splitlines()[line - 1 : line]).strip()
        return f"{file}, line {line}: {failures.shorten(source)}".rstrip(": ")
    return ""


def shown_by(run: Observation) -> str:
    if run.stack:
        return run.stack
    if run.error and run.failed and run.error.frames:
        frames = [f'  File "{f.file}", line {f.line}, in {f.function}' for f in run.error.frames]
        message = failures.shorten(run.error.message, 3000)
        return "\n".join(["Traceback:", *frames[-25:], f"{run.error.type}: {message}"])
    return "\n".join(line[:300] for line in run.tail.strip().splitlines()[-12:] if line.strip())


def environment(
    run: Observation, options: Options, here: Machine, records: Sequence[Record]
) -> dict[str, str]:
    python, projects = here.python, map(project_of, sorted(here.probe.imports))
    imported = {
        name: python.version_of(name) or ""
        for name in projects
        if name not in (options.project, project_of(run.package))
    }
    project = run.package or options.project.replace("-", "_")
    simulated = " (simulated)" if options.devices and "cpu" in options.devices else ""
    hardware = dict.fromkeys(record.run.hardware for record in records)
    environment = {
        "Python": f"{python.version} on {python.platform}",
        "Backend": run.backend or "",
        **imported,
        **{name: version for name, version in run.versions.items() if name != project},
        "Devices seen": ", ".join(run.devices) + simulated if run.devices else "",
        "Hardware": "; ".join(filter(None, hardware)),
    }
    return {name: value for name, value in environment.items() if value}
