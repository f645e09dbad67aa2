"""Shows a search at work: redrawn in a terminal or a notebook, and as plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape

from rich.live import Live
from rich.text import Text

from kbisect.model.events import AboutFiles, Activity, Event, Notice, Output, Progress, Ran
from kbisect.model.privacy import printable
from kbisect.model.units import duration, plural
from kbisect.report import streams
from kbisect.report.terminal import COLOURS
from kbisect.symptoms.failures import shorten

_LONG = 80


class Display:
    """Plain lines on stderr. Events come from several threads."""

    tick_seconds = 60.0

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._lock = threading.RLock()
        self._activity = self._left = self._last_line = ""
        self._since = time.monotonic()
        self._said: list[str] = []
        self.about_files: dict[str, str] = {}  # the first notice about each path

    def emit(self, event: Event) -> None:
        with self._lock:
            match event:
                case AboutFiles(text, path):
                    self.about_files.setdefault(path, text)
                    self.say(printable(text))
                case Notice(text):
                    self.say(printable(self._once(text)))
                case Activity(text):
                    self._activity = printable(text)
                    self._last_line = ""
                    self._since = time.monotonic()
                    if not text.startswith(("Building", "Running")):  # these end in a line
                        self.mention(self._activity)
                case Output(text) if text := printable(text).strip("\n"):
                    self._last_line = text.rpartition("\n")[2][:200]
                    if self._verbose:
                        self.say(text)
                case Ran():
                    self._say_run(event)
                case Progress(suspects, noun, runs, seconds):
                    left = f"{plural(suspects, noun)} left, about {plural(runs, 'run')}"
                    if not self._left.startswith(f"{plural(suspects, noun)} left"):
                        self.mention(f"      {left} and {duration(seconds)}")
                    self._left = f"{left} and {duration(seconds)}"

    def _say_run(self, ran: Ran) -> None:
        verdict = ran.verdict.value if ran.verdict else "ran"
        happened = self._once(ran.happened, is_error=True)
        if ran.verdict and ran.verdict.otherwise:
            happened = f"like neither version: {happened}"
        line = f"{verdict:5} {ran.target.name:12}  {duration(ran.seconds):>7}  {happened}"
        self.say(printable(line), COLOURS.get(verdict, ""))

    def _once(self, text: str, is_error: bool = False) -> str:
        """A long error is printed whole only the first time."""
        for earlier in self._said:
            text = text.replace(earlier, f"{shorten(earlier, _LONG // 2)} (as above)")
        if is_error and len(text) > _LONG:
            self._said.append(text)
        return text

    def status(self) -> list[str]:
        doing = self._activity and f"{self._activity} ({duration(time.monotonic() - self._since)})"
        return [line for line in (self._left, doing, self._last_line) if line]

    def say(self, line: str, colour: str = "") -> None:
        streams.write(sys.stderr, line + "\n")

    def mention(self, line: str) -> None:
        """For what a display that redraws shows in its status."""
        self.say(line)

    def tick(self) -> None:
        if time.monotonic() - self._since > self.tick_seconds / 2:
            self.say("      " + " | ".join(self.status()))

    def rest(self) -> None:
        """Takes the status away, until the next activity."""
        with self._lock:
            self._activity = self._last_line = ""

    def keep_ticking(self, done: threading.Event) -> None:
        while not done.wait(self.tick_seconds):
            with self._lock:
                if self._activity:
                    self.tick()


class _Terminal(Display):
    """Lines on a terminal, above a status that is redrawn."""

    tick_seconds = 0.2

    def __init__(self, verbose: bool) -> None:
        super().__init__(verbose)
        self._live = Live(
            console=streams.console(sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def say(self, line: str, colour: str = "") -> None:
        with suppress(OSError):
            self._live.console.print(Text.assemble((line[:4], colour), line[4:]), soft_wrap=True)

    def mention(self, line: str) -> None:
        pass

    def tick(self) -> None:
        with suppress(OSError):
            self._live.start()
            status = Text("\n".join(self.status()), "dim", no_wrap=True, overflow="ellipsis")
            self._live.update(status, refresh=True)

    def rest(self) -> None:
        with self._lock, suppress(OSError):
            super().rest()
            self._live.update("")
            self._live.stop()


class _Notebook(Display):
    """One output of a cell, which is redrawn."""

    tick_seconds = 1.0
    _MOST_LINES = 40

    def __init__(self, verbose: bool) -> None:
        from IPython.display import display

        super().__init__(verbose)
        self._lines: list[str] = []
        self._output = display(self._bundle(), raw=True, display_id=True)

    def say(self, line: str, colour: str = "") -> None:
        self._lines = [*self._lines, *line.splitlines()][-self._MOST_LINES :]

    def mention(self, line: str) -> None:
        pass

    def tick(self) -> None:
        self._output.update(self._bundle(), raw=True)

    def rest(self) -> None:
        with self._lock:
            super().rest()
            self._left = ""
            self.tick()

    def _bundle(self) -> dict[str, str]:
        done = "\n".join(self._lines)
        status = "\n".join(self.status())
        style = "white-space:pre-wrap;font-family:monospace"
        page = f'<pre style="{style}">{escape(done)}\n<b>{escape(status)}</b></pre>'
        return {"text/plain": f"{done}\n{status}".strip(), "text/html": page}


@contextmanager
def open_display(verbose: bool = False) -> Iterator[Display]:
    redraws = streams.is_terminal(sys.stderr) and not streams.console(sys.stderr).is_dumb_terminal
    in_terminal = _Terminal if redraws else Display
    display = _Notebook(verbose) if streams.kernel() else in_terminal(verbose)
    done = threading.Event()
    threading.Thread(target=display.keep_ticking, args=[done], daemon=True).start()
    try:
        yield display
    finally:
        done.set()
        display.rest()
