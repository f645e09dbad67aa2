"""The report as one self-contained page, or as a notebook's output."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, Template

from kbisect.model.report import Block, Curve, Dot, Plot, Report
from kbisect.report import markdown
from kbisect.report.excerpts import cut

_LONGEST_BLOCK = 200_000
_LONGEST_INLINE = 20_000
_LEAST_GAP = 1e-7
_DIFF_MARKS = {"diff ": "file", "+++": "file", "---": "file", "+": "add", "-": "del", "@@": "hunk"}


@dataclass(frozen=True)
class _Axis:
    """Values from the top of a plot, at 0, to its bottom, at 1."""

    low: float
    high: float
    is_logarithmic: bool = False

    def place(self, value: float) -> float:
        scale = math.log if self.is_logarithmic else float
        span = scale(self.high) - scale(self.low)
        return (scale(self.high) - scale(value)) / (span or 1)


def page(report: Report) -> str:
    return _template().render(report=report, longest=_LONGEST_BLOCK)


def inline(report: Report, screen: Sequence[Block]) -> str:
    """What a terminal would show last, then the plots, and the report folded."""
    blocks = (block for section in report.sections for block in section.blocks)
    return _template().render(
        report=report,
        longest=_LONGEST_INLINE,
        screen=screen,
        plots=[block for block in blocks if isinstance(block, Plot)],
        copyable=markdown.render(report),
    )


def _axis_of_dots(dots: Sequence[Dot]) -> _Axis:
    values = [dot.value for dot in dots if dot.value is not None]
    return _Axis(min(values), max(values))


def _axis_of_curves(curves: Sequence[Curve]) -> _Axis:
    """Logarithmic if the values are positive and span more than a thousandfold."""
    values = [value for curve in curves for _, value in curve.points]
    return _Axis(min(values), max(values), 0 < 1000 * min(values) < max(values))


def _height_of_gap(gap: float) -> float:
    """On a logarithmic scale that starts at rounding."""
    return 1 - math.log(max(gap, _LEAST_GAP), _LEAST_GAP)


def _diff_class(line: str) -> str:
    return next((name for mark, name in _DIFF_MARKS.items() if line.startswith(mark)), "")


@cache
def _template() -> Template:
    loader = PackageLoader("kbisect.report", ".")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        kind=lambda block: type(block).__name__,
        cut=cut,
        diff_class=_diff_class,
        axis_of_dots=_axis_of_dots,
        axis_of_curves=_axis_of_curves,
        last_step=lambda curves: max(curve.points[-1][0] for curve in curves) or 1,
        height_of_gap=_height_of_gap,
    )
    return environment.get_template("page.html")
