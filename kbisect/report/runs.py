"""The part of a result that lists its runs."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from kbisect.core.answer import Answer, Finding
from kbisect.model.observation import Verdict
from kbisect.model.report import Block, Dot, Part, Position, Prose, RunsPlot, Section, Table
from kbisect.model.result import Run
from kbisect.model.units import duration, plural
from kbisect.store.journal import Record
from kbisect.symptoms.base import at_face_value
from kbisect.symptoms.quantity import Number

_PURPOSES = {"end": "compare the versions", "search": "narrow down", "confirm": "double-check"}


def runs_part(answer: Answer, records: Sequence[Record]) -> Part:
    main = answer.findings[0] if answer.findings else None
    symptom = main.symptom if main else answer.compared and answer.compared.symptom
    runs = []
    rows = [["Version", "Run to", "Verdict", "Time", "What happened"]]
    dots = []
    for record in records:
        run = record.run
        verdict = symptom.judge_or_guess(run) if symptom else at_face_value(run)
        if verdict is None:
            continue
        runs.append(_as_key(record, verdict))
        is_discarded = bool(main and main.shortcuts_misled and not run.plain)
        name = f"{record.target.name} {record.condition}".strip()
        purpose = _PURPOSES[record.phase] if record.is_evidence else "follow up"
        happened = f"{verdict.detail} (discarded)" if is_discarded else verdict.detail
        rows.append([name, purpose, verdict.value, duration(run.seconds), happened])
        is_varied = record.target.patch or record.condition
        if main and record.target.id in main.positions and not (is_varied or is_discarded):
            dots.append(_dot(record, verdict, main))

    total = duration(sum(run.seconds for run in runs))
    table: list[Block] = [Prose(f"{plural(len(runs), 'run')} took {total}."), Table(rows)]
    sections = [Section(Position.END, table, "Every run")] if runs else []
    if main and dots:
        sections.append(Section(Position.MORE, [_plot(dots, main)]))
    return Part("runs", {"runs": list(map(asdict, runs))}, report=sections)


def _as_key(record: Record, verdict: Verdict) -> Run:
    return Run(
        id=record.target.id,
        kind=record.target.kind,
        phase=record.phase if record.is_evidence else "explain",
        verdict=verdict.value,
        seconds=record.run.seconds,
        hardware=record.run.hardware,
    )


def _dot(record: Record, verdict: Verdict, main: Finding) -> Dot:
    value = main.symptom.quantity.read(record.run) if isinstance(main.symptom, Number) else None
    if value is not None and not math.isfinite(value):
        value = None
    title = f"{record.target.name}: {verdict.value}, {verdict.detail}"
    return Dot(title, verdict.value, main.positions[record.target.id], value)


def _plot(dots: list[Dot], main: Finding) -> RunsPlot:
    unit = main.symptom.quantity.unit if isinstance(main.symptom, Number) else ""
    culprit_at = main.positions.get(main.culprit.commit.id) if main.culprit else None
    return RunsPlot(main.route.old.name, main.route.new.name, dots, unit, culprit_at)
