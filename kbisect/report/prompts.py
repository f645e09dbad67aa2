"""Takes verdicts from a person."""

import sys
from dataclasses import replace
from typing import Literal

import click

from kbisect.model.errors import BadInput
from kbisect.model.observation import Judgement, Observation
from kbisect.model.options import Options
from kbisect.model.privacy import printable
from kbisect.model.target import Target
from kbisect.report import streams
from kbisect.report.progress import Display
from kbisect.session.repositories import Unconfirmed
from kbisect.session.scheduler import Ask
from kbisect.symptoms.failures import happened

_ANSWERS: tuple[Judgement | Literal["undo"], ...] = ("good", "bad", "skip", "undo")


def asker(display: Display) -> Ask:
    if streams.under_notebook() and not streams.kernel():
        raise BadInput(
            "Nobody can type into `!kbisect`, so --ask cannot work there.\n"
            "Use the %%kbisect magic or a terminal, or name the symptom with --bad-if."
        )

    if not getattr(streams.kernel(), "_allow_stdin", True):
        raise BadInput(
            "Nobody can type into a notebook that runs as a batch, so --ask cannot work here.\n"
            "Run the cell by hand, or name the symptom with --bad-if."
        )

    def ask(target: Target, run: Observation) -> Judgement | Literal["undo"]:
        display.rest()
        last = run.tail.strip().rpartition("\n")[2][:200]
        shown = printable(f"{target.name}: {happened(run)}. Its last line: {last}")
        while True:
            typed = _read(f"{shown}\nIs that [g]ood or [b]ad? Or [s]kip it, or [u]ndo: ")
            for answer in _ANSWERS:
                if typed and answer.startswith(typed):
                    return answer

    return ask


def _read(prompt: str) -> str:
    if not streams.kernel():
        streams.write(sys.stderr, prompt)
    try:
        return input(prompt if streams.kernel() else "").strip().lower()
    except (EOFError, RuntimeError):  # a kernel in a batch run raises the latter
        raise BadInput(
            "\n--ask needs a person to answer, and the input has ended.\n"
            "Finished runs and answers are kept. Run the same command in a terminal."
        ) from None


def with_repository(options: Options, unconfirmed: Unconfirmed, display: Display) -> Options:
    """Nothing is cloned from an address before the user has seen it."""
    if not streams.is_terminal(sys.stdin):
        raise unconfirmed
    display.rest()
    streams.write(
        sys.stderr, printable(f"{options.project} names {unconfirmed.url} as its repository.\n")
    )
    if not click.confirm("Clone it, and run its code with your rights?", err=True):
        raise BadInput("Nothing was cloned.\nName the repository with --repo, or add --releases.")
    return replace(options, repo=unconfirmed.url)


def confirmed(options: Options, code: str) -> Options:
    """Nothing from an issue runs before the user has seen it."""
    streams.write(sys.stderr, f"{code}\n")
    warning = "That is a stranger's code, and it would run with your rights."
    command = options.command_line()
    if not streams.is_terminal(sys.stdin):
        raise BadInput(f"{warning}\nRead it in {options.probe}, then run:\n  {command}")
    streams.write(sys.stderr, f"{warning} It is saved as {options.probe}.\n  {command}\n")
    if not click.confirm("Run it?", err=True):
        raise BadInput("Nothing was run.\nThe command above runs it later.")
    return options
