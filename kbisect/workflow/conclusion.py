"""Turns what a search learned into its result."""

import math
import re
import shlex
from dataclasses import replace
from statistics import median

from kbisect.history import hunks
from kbisect.model.observation import Observation
from kbisect.model.options import KERAS_PACKAGES
from kbisect.model.result import Culprit, Findings, Run, RunNote, Story
from kbisect.model.units import plural
from kbisect.symptoms import failures
from kbisect.symptoms.kinds import Number, at_face_value
from kbisect.symptoms.numbers import Quantity
from kbisect.workflow import advice
from kbisect.workflow.bench import Bench
from kbisect.workflow.folder import CELL_PREFIX
from kbisect.workflow.inquiry import Inquiry
from kbisect.workflow.narrowing import trials

LONGEST_TEXT = 300_000  # of a diff or a probe in result.json; the folder has them whole
_LISTED_SUSPECTS = 40
_WHOLE_GAP = 0.8


def conclude(bench: Bench, inquiry: Inquiry) -> tuple[Findings, str]:
    """The findings, and the culprit's whole diff."""
    route, ends, repository = inquiry.route, inquiry.ends, bench.repository
    culprit, pieces, pull_request, certainty = None, [], None, ""
    if inquiry.outcome == "found" and route:
        target = bench.catalog.target(inquiry.suspects[0])
        culprit = Culprit(target.id, target.subject)
        which = "bad" if route.broke else "fixed"
        headline, counsel = f"The first {which} {bench.catalog.noun} is {target.name}.", ""
        certainty = _certainty(bench, inquiry)
        _note_partial_gap(bench, inquiry)
        if repository:
            pieces = hunks.pieces_of(repository, target.id, inquiry.trace)
            number = re.search(r"\(#(\d+)\)$|^Merge pull request #(\d+)", target.subject)
            pull_request = int(number[1] or number[2]) if number else None
        else:
            counsel = _after_release(bench, inquiry)
    else:
        headline, counsel = advice.without_culprit(bench, inquiry)
    listed = inquiry.suspects[:_LISTED_SUSPECTS] if not culprit and inquiry.graph else ()
    runs, run_notes = _runs(bench, inquiry)
    quantity = Quantity.of(bench.options.symptom)
    story = Story(
        search_id=bench.lab.journal.id,
        headline=headline,
        advice=counsel,
        symptom=ends.symptom.description if ends and ends.symptom and route else "",
        evidence=_evidence(ends.bad_run) if ends else "",
        certainty=certainty,
        learned=inquiry.learned,
        notes=list(bench.lab.notes),
        ends=[route.old.name, route.new.name] if route else [],
        repository=repository.github if repository else "",
        pull_request=pull_request,
        suspects=[f"{t.name} {t.subject}" for t in map(bench.catalog.target, listed)],
        diff=hunks.joined(pieces)[:LONGEST_TEXT],
        environment=_environment(bench, ends.bad_run if ends else Observation()),
        probe_name=bench.probe.name,
        probe_text=bench.probe.text[:LONGEST_TEXT],
        command=_command(bench, inquiry),
        unit=quantity.unit if quantity else "",
        runs=run_notes,
    )
    findings = Findings(
        outcome=inquiry.outcome,
        reason=inquiry.reason,
        direction=("broke" if route.broke else "fixed") if route else None,
        confidence=inquiry.confidence and round(min(inquiry.confidence, 0.9999), 4),
        culprit=culprit,
        suspects=list(inquiry.suspects),
        runs=runs,
        _story=story,
    )
    return findings, hunks.as_patch(pieces)


def _command(bench: Bench, inquiry: Inquiry) -> str:
    """With refs that mean the same tomorrow, and without the path of a local clone."""
    options, ends = bench.options, inquiry.ends
    if ends:
        good, bad = (
            end.name
            if end.kind == "release" or re.fullmatch(r"v?\d+\.[\w.-]+", end.label)
            else end.id[:12]
            for end in (ends.good, ends.bad)
        )
        options = replace(options, good=good, bad=bad)
    if bench.repository and bench.repository.github == f"keras-team/{options.project}":
        options = replace(options, repo=options.repo if "://" in (options.repo or "") else None)
    if (options.probe or "").startswith(CELL_PREFIX):
        return shlex.join(["%%kbisect", *replace(options, probe=None).words()])
    return options.command_line()


def _after_release(bench: Bench, inquiry: Inquiry) -> str:
    assert inquiry.graph is not None and inquiry.route is not None
    found = inquiry.suspects[0]
    (before,) = inquiry.graph.parents[found]
    if bench.options.project in KERAS_PACKAGES:
        if (before[:2], found[:2]) == ("2.", "3."):
            return "That is the Keras 3 rewrite, in which no single commit can be named."
        good, bad = (before, found) if inquiry.route.broke else (found, before)
        search = replace(bench.options, good=good, bad=bad, releases=False)
        return f"To find the commit, run:\n  {search.command_line()}"
    keras = {r.target.id: r.run.versions.get("keras") for r in bench.lab.journal.counting()}
    if keras[before] == keras[found]:
        return (
            f"Keras stayed at {keras[found]} in both {before} and {found}." if keras[found] else ""
        )
    return (
        f"Keras moved with it, from {keras[before]} to {keras[found]}, because these releases "
        "each require their own. The change may lie in either."
    )


def _certainty(bench: Bench, inquiry: Inquiry) -> str:
    graph, culprit = inquiry.graph, inquiry.suspects[0]
    assert graph is not None
    judged = [trial for trial in trials(bench) if trial.id in graph and trial.verdict != "skip"]
    if inquiry.confidence:
        sure = math.floor(inquiry.confidence * 1000) / 10
        return f"The probe is flaky. After {plural(len(judged), 'run')} this is {sure:g}% certain."
    own = sum(graph[trial.id] == graph[culprit] for trial in judged)
    parents = {graph[parent] for parent in graph.parents[culprit]}
    before = sum(graph[trial.id] in parents for trial in judged)
    return (
        f"This assumes a repeatable probe. {plural(own, 'run')} of this {bench.catalog.noun} and "
        f"{before} of what precedes it agree, out of {len(judged)} with a verdict."
    )


def _note_partial_gap(bench: Bench, inquiry: Inquiry) -> None:
    symptom, graph, culprit = bench.lab.symptom, inquiry.graph, inquiry.suspects[0]
    if not isinstance(symptom, Number) or graph is None:
        return

    def level(commit: str) -> float:
        records = (r for r in bench.lab.journal.counting() if r.target.id in graph)
        own = (r for r in records if graph[r.target.id] == graph[commit] and r.phase != "explain")
        readings = (symptom.quantity.read(r.run) for r in own if bench.lab.verdict(r))
        return median([reading for reading in readings if reading is not None] or [math.nan])

    before, after = level(graph.parents[culprit][0]), level(culprit)
    share = abs((after - before) / (symptom.bad - symptom.good))
    if share < _WHOLE_GAP:
        show = symptom.quantity.show
        bench.lab.note(
            f"This {bench.catalog.noun} explains only {share:.0%} of the gap between the ends "
            f"({show(before)} before it, {show(after)} with it). Others explain the rest."
        )


def _runs(bench: Bench, inquiry: Inquiry) -> tuple[list[Run], list[RunNote]]:
    lab, graph = bench.lab, inquiry.graph
    quantity = Quantity.of(bench.options.symptom)
    runs, notes = [], []
    for record in list(lab.journal.records.values()):
        verdict = lab.verdict(record) if lab.symptom else at_face_value(record.run)
        if verdict is None:
            continue
        target, run = record.target, record.run
        runs.append(
            Run(target.id, target.kind, record.phase, verdict.value, run.seconds, run.hardware)
        )
        discarded = lab.journal.cold and not run.fresh
        plain = not (target.patch or record.condition or discarded)
        position = None
        if graph and plain and target.id in graph:
            position = graph.position(target.id)
        value = quantity.read(run) if quantity else None
        notes.append(
            RunNote(
                name=f"{target.name} {record.condition}".strip(),
                happened=verdict.detail + " (discarded)" * discarded,
                log=record.log,
                position=position,
                value=value if value is not None and math.isfinite(value) else None,
            )
        )
    return runs, notes


def _evidence(run: Observation) -> str:
    if run.stack:
        return run.stack
    if run.error and run.failed and run.error.frames:
        frames = [f'  File "{f.file}", line {f.line}, in {f.function}' for f in run.error.frames]
        message = failures.shorten(run.error.message, 3000)
        return "\n".join(["Traceback:", *frames[-25:], f"{run.error.type}: {message}"])
    return "\n".join(line[:300] for line in run.tail.strip().splitlines()[-12:] if line.strip())


def _environment(bench: Bench, run: Observation) -> dict[str, str]:
    project = bench.options.project.replace("-", "_")
    simulated = " (simulated)" * bool(bench.options.devices and "cpu" in bench.options.devices)
    hardware = dict.fromkeys(record.run.hardware for record in bench.lab.journal.counting())
    environment = {
        "Python": f"{bench.python.version} on {bench.python.platform}",
        "Backend": run.backend or "",
        **{name: version for name, version in run.versions.items() if name != project},
        "Devices seen": ", ".join(run.devices) + simulated if run.devices else "",
        "Hardware": "; ".join(filter(None, hardware)),
    }
    return {name: value for name, value in environment.items() if value}
