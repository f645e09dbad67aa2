"""The drivers wired to a display. The command line, the magic and `run` all come through here."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from kbisect.drivers import follow_up as follow_up_driver
from kbisect.drivers import run as run_driver
from kbisect.drivers.environments import search_environments
from kbisect.followups import WITH_COMMANDS, FollowUp
from kbisect.history.issues import is_issue
from kbisect.model.errors import machine_errors
from kbisect.model.options import Options
from kbisect.model.report import Block, Position, Section
from kbisect.model.result import SearchResult
from kbisect.model.target import DEFAULT_PACKAGE
from kbisect.probe.issue import from_issue
from kbisect.report import markdown, terminal
from kbisect.report.progress import open_display
from kbisect.report.prompts import asker, confirmed, with_repository
from kbisect.report.words.commands import as_typed
from kbisect.session.opening import Command, deadline_of
from kbisect.session.repositories import Unconfirmed
from kbisect.store.results import REPORT, Writer, as_json

Text = str | os.PathLike[str]
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(SearchResult):
    """The keys of `result.json` as attributes, and the folder that holds it."""

    folder: Path
    _screen: list[Section]
    _about_files: list[str]
    _paused: list[str]  # the parts that the time budget cut short

    def __repr__(self) -> str:
        return f"<Result: {self._report.title} See {self.folder / REPORT}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython in a terminal shows this."""
        sections = [section for section in self._screen if section.position is not Position.TOP]
        printer.text(terminal.as_plain_text(self._last_screen(sections)))

    def _repr_html_(self) -> str:
        from kbisect.report import html

        top = [section for section in self._screen if section.position is Position.TOP]
        answer = [section for section in self._screen if section not in top]
        blocks = [block for section in top for block in section.blocks]
        return html.inline(self._report, self._last_screen(answer) + blocks)

    def _last_screen(self, sections: Sequence[Section]) -> list[Block]:
        return terminal.last_screen(sections, as_typed(self.folder / REPORT), self._about_files)


def drive(
    driver: Callable[[Options, Command], T], options: Options, checked: Sequence[str] = ()
) -> tuple[T, list[str]]:
    """What the driver returns, and the notices about the user's files.

    `checked` are the versions, if the command is `check`.
    """
    with (
        machine_errors(passing=(click.Abort,)),
        open_display(options.verbose or options.ask) as display,
    ):
        options.check()
        ask = asker(display) if options.ask else None
        command = Command(display.emit, ask, deadline_of(options, display.emit))
        try:
            returned = driver(options, command)
        except Unconfirmed as address:
            question = Unconfirmed(address.url, options, checked)
            returned = driver(with_repository(options, question, display), command)
    return returned, list(display.about_files.values())


def result_of(driver: Callable[[Options, Command], Writer], options: Options) -> Result:
    writer, about_files = drive(driver, options)
    result = writer.stored.result()
    with machine_errors():
        markdown.add_to_step_summary(result._report)
    paused = [part.name for part in writer.stored.parts if part.is_paused]
    return Result(
        **vars(result),
        folder=writer.folder,
        _screen=writer.screen(),
        _about_files=about_files,
        _paused=paused,
    )


def perform(options: Options) -> Result:
    if is_issue(options.probe or ""):
        with machine_errors(passing=(click.Abort,)):
            options = confirmed(*from_issue(options))
    return result_of(search_environments if options.good_env else run_driver.run, options)


def follow(follow_up: FollowUp, folder: Path, given: dict[str, Any]) -> Result:
    """`given` are the options that replace those of the search."""
    options = follow_up_driver.options_for(follow_up, folder, given)
    return result_of(partial(follow_up_driver.follow, follow_up), options)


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
    workaround: bool = False,
    cold: bool = False,
    json: bool = False,
    verbose: bool = False,
) -> Result:
    """Does what `kbisect run` does. The probe runs in this Python unless `python` names another."""
    given = {name: value for name, value in locals().items() if name != "json"}
    follow_ups = tuple(
        with_command.name for with_command in WITH_COMMANDS if given.pop(with_command.name)
    )
    for name, value in given.items():
        if name in ("args", "with_", "override"):
            given[name] = (value,) if isinstance(value, str) else tuple(map(str, value))
        elif name not in ("steps", "jobs") and not isinstance(value, bool | None):
            given[name] = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    result = perform(
        Options(**given, follow_ups=follow_ups, cwd=os.getcwd(), caller=sys.executable)
    )
    if json:
        print(as_json(result), end="")
    return result
