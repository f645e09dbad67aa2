"""The report as one self-contained page, or as a notebook's output."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, Template

from kbisect.model.result import Curve, Findings
from kbisect.report import markdown, outline

_LONGEST_BLOCK, _LONGEST_INLINE = 200_000, 20_000
_LEAST_GAP = 1e-7
_DIFF_MARKS = {"diff ": "file", "+++": "file", "---": "file", "+": "add", "-": "del", "@@": "hunk"}


@dataclass(frozen=True)
class Dot:
    """One run in a plot."""

    x: float  # both from 0 to 1
    y: float
    verdict: str
    title: str


def page(findings: Findings) -> str:
    return _render(findings, _LONGEST_BLOCK, whole_page=True)


def inline(findings: Findings, folder: Path) -> str:
    return _render(findings, _LONGEST_INLINE, copyable=markdown.report(findings), folder=folder)


def _render(findings: Findings, longest: int, **more: object) -> str:
    story = findings._story
    placed = [
        (r, n) for r, n in zip(findings.runs, story.runs, strict=True) if n.position is not None
    ]
    values = [note.value for _, note in placed if note.value is not None]
    low, high = min(values, default=0), max(values, default=0)
    steps, levels = [], []
    for order, (run, note) in enumerate(placed):
        title, x = f"{note.name}: {run.verdict}, {note.happened}", note.position or 0
        steps.append(Dot(x, order / max(1, len(placed) - 1), run.verdict, title))
        if note.value is not None:
            levels.append(Dot(x, (high - note.value) / (high - low or 1), run.verdict, title))
    return _template().render(
        story=story,
        answer=[*outline.reproducer(findings), *outline.answer(findings)],
        rest=[*outline.explanation(findings), *outline.details(findings)],
        steps=steps,
        levels=levels,
        scale=(f"{high:.5g}", f"{low:.5g}"),
        culprit_at=next((n.position for r, n in placed if findings.suspects == [r.id]), None),
        **_curves(story.curves),
        bars=_bars(story.gaps),
        parts_at=findings.divergence and findings.divergence.layer,
        cut=lambda text: outline.cut(text, longest),
        **more,
    )


def _bars(gaps: dict[str, float]) -> list[tuple[str, float, float]]:
    """Each layer with its gap, and its height on a logarithmic scale that starts at rounding."""
    return [
        (name, gap, 1 - math.log(max(gap, _LEAST_GAP), _LEAST_GAP)) for name, gap in gaps.items()
    ]


def _curves(curves: list[Curve]) -> dict[str, object]:
    """On a logarithmic scale if the values are positive and span more than a thousandfold."""
    values = [value for curve in curves for _, value in curve.points]
    if not values:
        return {}
    low, high, last = min(values), max(values), max(curve.points[-1][0] for curve in curves) or 1
    scale = math.log if 0 < 1000 * low < high else float
    span = scale(high) - scale(low) or 1
    lines = [
        (
            curve,
            [(step / last, (scale(high) - scale(value)) / span) for step, value in curve.points],
        )
        for curve in curves
    ]
    return {"curves": lines, "curve_scale": (f"{high:.3g}", f"{low:.3g}", f"{last:.0f}")}


@cache
def _template() -> Template:
    loader = PackageLoader("kbisect.report", ".")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["diff_class"] = lambda line: next(
        (name for mark, name in _DIFF_MARKS.items() if line.startswith(mark)), ""
    )
    return environment.get_template("page.html")
