"""The workflow wired to a display. The command line, the magic and `run` all come through here."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from kbisect.drivers.environments import words as packages
from kbisect.drivers.run import search
from kbisect.history.issues import is_issue
from kbisect.model.errors import BadInput, EnvironmentProblem, machine_errors
from kbisect.model.events import Emit, Notice
from kbisect.model.options import Options
from kbisect.model.result import Findings
from kbisect.model.target import DEFAULT_PACKAGE
from kbisect.probe.issue import from_issue
from kbisect.report import html, markdown, terminal
from kbisect.report.progress import Display, open_display
from kbisect.report.prompts import asker, confirmed, with_repository
from kbisect.report.words import write_up
from kbisect.session.repositories import Unconfirmed, comparison_link
from kbisect.session.scheduler import Ask
from kbisect.store import results
from kbisect.store.results import REPORT, as_json

Text = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Findings):
    """The keys of `result.json` as attributes, and the folder that holds it."""

    folder: Path
    _about_files: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Result: {self._story.headline} See {self.folder / REPORT}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython in a terminal shows this."""
        printer.text(terminal.last_screen(self, self.folder, self._about_files))

    def _repr_html_(self) -> str:
        return html.inline(self, self.folder)


def perform(options: Options) -> Result:
    if is_issue(options.probe or ""):
        with machine_errors(passing=(click.Abort,)):
            options = confirmed(*from_issue(options))
    with (
        machine_errors(passing=(click.Abort,)),
        open_display(options.verbose or options.ask) as display,
    ):
        ask, begun = asker(display) if options.ask else None, time.monotonic()
        findings, folder, inner = _search(options, display, ask)
        if inner:
            if budget := options.budget_seconds:
                inner = replace(
                    inner, budget=f"{max(0.001, budget + begun - time.monotonic()):.3f}"
                )
            findings = _with_commit(findings, folder, inner, display, ask)
        markdown.add_to_step_summary(findings)
    return Result(**vars(findings), folder=folder, _about_files=tuple(display.about_files.values()))


def _search(
    options: Options, display: Display, ask: Ask | None, advise: bool = True
) -> tuple[Findings, Path, Options | None]:
    """The stored findings, their folder, and the search that goes on from a release to a commit."""
    try:
        return _stored(options, display.emit, ask, advise)
    except Unconfirmed as address:
        return _stored(with_repository(options, address, display), display.emit, ask, advise)


def _stored(
    options: Options, show: Emit, ask: Ask | None, advise: bool
) -> tuple[Findings, Path, Options | None]:
    with search(options, show, ask, advise) as facts:
        folder, written = facts.session.folder, write_up(facts)
        findings = written.findings
        results.save(folder, findings, markdown.report(findings), written.diff, written.patch)
        return findings, folder, facts.environments.commit_search if facts.environments else None


def _with_commit(
    outer: Findings, folder: Path, inner: Options, display: Display, ask: Ask | None
) -> Findings:
    display.emit(Notice(outer._story.headline))
    try:
        findings = packages.with_commit(
            outer, _search(inner, display, ask, advise=False)[0], inner.project
        )
    except (BadInput, EnvironmentProblem) as obstacle:
        findings = packages.without_commit(outer, obstacle, comparison_link(inner))
    names = (results.DIFF, results.PATCH)
    diff, patch = (results.stored_patch(folder / results.COMMIT, name) for name in names)
    results.save(folder, findings, markdown.report(findings), diff, patch)
    return findings


def run(
    probe: Text | None = None,
    args: Sequence[str] = (),
    *,
    good: str | None = None,
    bad: str | None = None,
    good_env: Text | None = None,
    bad_env: Text | None = None,
    repo: Text | None = None,
    python: Text | None = None,
    backend: str | None = None,
    command: str | None = None,
    setup: Text | None = None,
    bad_if: str | None = None,
    steps: int | None = None,
    timeout: str | float | None = None,
    budget: str | float | None = None,
    devices: str | None = None,
    flaky: bool = False,
    ask: bool = False,
    releases: bool = False,
    package: str = DEFAULT_PACKAGE,
    with_: str | Sequence[str] = (),
    override: str | Sequence[str] = (),
    jobs: int | None = None,
    ray: str | None = None,
    out: Text | None = None,
    resume_from: Text | None = None,
    fresh: bool = False,
    explain: bool = False,
    shrink: bool = False,
    cold: bool = False,
    json: bool = False,
    verbose: bool = False,
) -> Result:
    """Does what `kbisect run` does. The probe runs in this Python unless `python` names another."""
    given = {name: value for name, value in locals().items() if name != "json"}
    for name, value in given.items():
        if name in ("args", "with_", "override"):
            given[name] = (value,) if isinstance(value, str) else tuple(map(str, value))
        elif name not in ("steps", "jobs") and not isinstance(value, bool | None):
            given[name] = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    result = perform(Options(**given, cwd=os.getcwd(), caller=sys.executable))
    if json:
        print(as_json(result), end="")
    return result
