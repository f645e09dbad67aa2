"""Gathers the facts of a run from its output and events, and decides when to stop it."""

from __future__ import annotations

import codecs
import json
import math
import re
import sys
import time
import zlib
from typing import Any

from ..wire.excerpts import head, tail
from ..wire.job import Job
from .first_logs import FirstLogs
from .transcript import Transcript, checksum
from .values import condensed, named

LOG_HEAD = 200_000
LOG_TAIL = 800_000
_TAIL = 8000
_LONGEST_LINE = _FLOOD = 100_000
_PATIENCE = 3  # times the step of a first NaN
_LEAST_PATIENCE = 20  # steps
_MOST_NAMES = 500
_MOST_WARNINGS = 100
_MOST_ERRORS = 20
_MOST_FAILURES = 100
_MOST_CURVES = 8

_ALWAYS_HEARD = {"state", "imported", "executed", "own", "not_own", "cached", "asked_for"}
_ALWAYS_HEARD |= {"read", "credentials"}
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x08+")
_LOGGED_WARNING = re.compile(r"(?m)^WARNING:\w+:.*")


class Watch:
    """The facts of one run so far."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._limits = job["limits"]
        self.facts: dict[str, Any] = {"values": {}, "nonfinite": {}, "versions": {}, "steps": 0}
        self.stopped: str | None = None
        self.started: list[int] = []
        self.cached: dict[str, bool] = {}  # new paths in Keras's cache, and if they are downloads
        self._warnings: dict[str, None] = {}
        self._executed: set[str] = set()
        self._modules: set[str] = set()
        self._first_logs = FirstLogs(job["early_differences"])
        self._transcript = Transcript()
        self._logged_values: set[str] = set()
        self._caught: list[dict[str, Any]] = []
        self._uncaught: list[dict[str, Any]] = []
        self._read: dict[str, bool] = {}  # False for a file that the run wrote first
        self._credentials: set[str] = set()
        self._importing = self._left = 0.0
        self._failures = 0
        self._explained = False
        self._prints: dict[str, int] = {}
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial_line = ""
        self._partial_event = b""
        self._overflow = 0
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def tighten(self, limits: dict[str, Any]) -> None:
        self._limits.update(limits, steps=max(limits["steps"], self.facts["steps"] + 1))
        self.facts["limits"] = self._limits

    def output(self, data: bytes) -> str:
        """Takes the next bytes, or none at the end. Returns the lines that they complete."""
        self._size += len(data)
        room = LOG_HEAD - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-LOG_TAIL]
        lines = self._whole_lines(self._decoder.decode(data).replace("\r", "\n"), is_last=not data)
        if "\x1b" in lines or "\x08" in lines:
            lines = _COLOURS.sub("", lines)
        if not self.stopped:
            self._transcript.add(lines)
            self._scan(lines)
        return lines

    def _whole_lines(self, text: str, is_last: bool) -> str:
        """Of a very long line, the start and a checksum of the rest stand for the whole."""
        more, newline, later = text.partition("\n")
        room = _LONGEST_LINE - len(self._partial_line)
        self._partial_line += more[:room]
        if more[room:]:
            self._overflow = zlib.crc32(more[room:].encode(errors="replace"), self._overflow)
        if not (newline or is_last):
            return ""
        first = self._partial_line + (f" {checksum(self._overflow)}" if self._overflow else "")
        self._partial_line = ""
        self._overflow = 0
        whole, last_newline, unfinished = later.rpartition("\n")
        lines = first + newline + whole + last_newline
        return lines + self._whole_lines(unfinished, is_last) if unfinished else lines

    def _scan(self, lines: str) -> None:
        pattern = self._limits["output"]
        if pattern:
            for line in filter(re.compile(pattern).search, lines.splitlines()):
                self.facts["matched"] = self._tidy(head(line, 1000))
                self.stopped = "symptom"
                return
        if "WARNING:" in lines:
            for warning in _LOGGED_WARNING.findall(lines):
                self._on_warning(head(warning, 1000))
        if ":" not in lines and "=" not in lines:
            return
        for text, times in self._batches(lines):
            for word, name, value in named(text):
                if not self.stopped:
                    self._printed(name, value, times)
                    if word:
                        self.facts["values"].update(self._room_for(f"{word} {name}", value))

    def _batches(self, lines: str) -> list[tuple[str, int]]:
        """A flood is read in brief, except where the very print at which a run stops matters."""
        if self.is_flooded:
            batches = condensed(lines)
            found = [(n, v, times) for text, times in batches for _, n, v in named(text)]
            steps = sum(times for name, _, times in found if name == self._limits["counter"])
            if self.facts["steps"] + steps < (self._limits["steps"] or math.inf) and all(
                math.isfinite(value) or name in self.facts["nonfinite"] for name, value, _ in found
            ):
                return batches
        return [(lines, 1)]

    @property
    def is_flooded(self) -> bool:
        return self._size > _FLOOD

    def _room_for(self, name: str, value: float) -> dict[str, float]:
        values = self.facts["values"]
        roomy = name in values or len(values) < _MOST_NAMES or name == self._job["wanted"]
        return {name: value} if roomy else {}

    def _printed(self, name: str, value: float, times: int) -> None:
        if not self._room_for(name, value) and math.isfinite(value):
            return
        count = self._prints[name] = self._prints.get(name, 0) + times
        if self.facts.get("fitted"):
            self._note({name: value}, self.facts["steps"])
            return
        if name == self._limits["counter"]:
            self.facts["steps"] = count
        self._note({name: value}, count)

    def _note(self, values: dict[str, float], step: int) -> None:
        self.facts["values"].update(values)
        pattern = self._limits["nan"]
        limit = self._limits["steps"]
        if self._limits["unless_tests"] and "tests" in self.facts:
            pattern = None
        for name, value in values.items():
            if pattern and math.isfinite(value):
                self._plot(name, step, value)
            if not math.isfinite(value) and len(self.facts["nonfinite"]) < _MOST_NAMES:
                self.facts["nonfinite"].setdefault(name, step)
                if pattern and re.search(pattern, name) and self._ends_the_run(name, value, step):
                    self.stopped = "symptom"
        if not self.stopped and limit and self.facts["steps"] >= limit:
            self.stopped = "steps"

    def _ends_the_run(self, name: str, value: float, step: int) -> bool:
        """Unless the user asked for it, it may be harmless, and the real bug may be yet to come."""
        is_training_dead = name == "loss" and (math.isnan(value) or name in self._logged_values)
        is_lasting = step >= max(_PATIENCE * self.facts["nonfinite"][name], _LEAST_PATIENCE)
        return is_training_dead or is_lasting or not self._limits["unless_tests"]

    def _plot(self, name: str, step: int, value: float) -> None:
        """Keeps about a hundred evenly spaced points, and the last."""
        curves = self.facts.setdefault("curves", {})
        if name in curves or len(curves) < _MOST_CURVES:
            points = curves.setdefault(name, [])
            if len(points) > 2 and points[-1][0] - points[-2][0] < step / 100:
                points.pop()
            points.append([step, float(f"{value:.5g}")])
            if len(points) > 150:
                points[1:-1] = points[2:-1:2]

    def events(self, data: bytes) -> None:
        *lines, self._partial_event = (self._partial_event + data).split(b"\n")
        for line in lines:
            try:
                event = json.loads(line)
            except ValueError:  # two processes wrote long events at once
                continue
            kind = event.pop("event")
            # Whatever slips in between the decision to stop and the stop is left out.
            if not self.stopped or kind in _ALWAYS_HEARD:
                getattr(self, f"_on_{kind}")(**event)

    def _on_started(self, pid: int) -> None:
        self.started.append(pid)

    def _on_imported(self, file: str) -> None:
        if self.facts.get("imported_from", "build") == "build":  # a wrong one is never forgotten
            from_build = file.startswith(self._job["site"] + "/")
            self.facts["imported_from"] = "build" if from_build else self._tidy(file)

    def _on_state(self, versions: dict[str, str], **state: Any) -> None:
        self.facts["versions"].update(versions)
        self.facts.update({key: value for key, value in state.items() if value})

    def _on_logs(self, steps: int, values: dict[str, float]) -> None:
        if steps and not self.facts.get("fitted"):
            self.facts.update(fitted=True, steps=0)
        self.facts["steps"] += steps
        self._logged_values.update(values)
        self._note(values, self.facts["steps"])
        if steps and (side := self._first_logs.add(values)) and not self.stopped:
            self.facts["guess"] = side
            self.stopped = "guess"

    def _on_warning(self, text: str) -> None:
        wanted = self._limits["warning"] and re.search(self._limits["warning"], text)
        if wanted or len(self._warnings) < _MOST_WARNINGS:
            self._warnings[self._tidy(text)] = None
        if wanted:
            self.stopped = "symptom"

    def _on_error(self, error: dict[str, Any]) -> None:
        last = self.facts.get("error")
        if (
            error["type"] == "ShellError"
            and last
            and last["type"] != "ShellError"
            and not self._explained
        ):
            self._explained = True  # the error of the Python that the line started says more
            return
        self._explained = False
        self.facts["error"] = self._tidied(error)
        self._uncaught = [*self._uncaught[: _MOST_ERRORS - 1], self.facts["error"]]

    def _on_caught(self, error: dict[str, Any]) -> None:
        self._caught = [*self._caught, self._tidied(error)][:_MOST_ERRORS]

    def _on_test(self, id: str, outcome: str, error: dict[str, Any] | None = None) -> None:
        tests = self.facts.setdefault("tests", {})
        # A teardown does not replace a failure, but a rerun starts afresh.
        if tests.get(id, {}).get("outcome") != "failed" or outcome == "crashed":
            tests[id] = {"outcome": outcome, "error": error and self._tidied(error), "executed": []}
            if outcome == "failed":
                self._failures += 1
            if error and self._failures > _MOST_FAILURES:
                brief = {"message": head(tests[id]["error"]["message"], 200), "frames": []}
                tests[id]["error"].update(brief)

    def _on_executed_by_test(self, id: str, function: str) -> None:
        if self._failures <= _MOST_FAILURES and id in self.facts.get("tests", ()):
            self.facts["tests"][id]["executed"].append(function)

    def _tidied(self, error: dict[str, Any]) -> dict[str, Any]:
        ours = (self._job["agent"], "<frozen ")
        frames = [frame for frame in error["frames"] if not frame["file"].startswith(ours)]
        frames = [{**frame, "file": self._tidy(frame["file"])} for frame in frames]
        return {**error, "message": self._tidy(error["message"]), "frames": frames}

    def _on_read(self, name: str) -> None:
        self._read.setdefault(self._real(name), True)

    def _on_credentials(self, path: str) -> None:
        self._credentials.add(self._real(path))

    def _on_epoch(self) -> None:
        self.facts["epochs"] = self.facts.get("epochs", 0) + 1

    def _on_wrote(self, name: str) -> None:
        self._read.setdefault(self._real(name), False)

    @property
    def only_read(self) -> list[str]:
        return [name for name, is_read in self._read.items() if is_read and name[0] == "/"]

    def _real(self, path: str) -> str:
        work = self._job["files"]["work"]
        return path[len(work) :] if work and path.startswith(work) else path

    def _on_not_own(self, line: str, is_warning: bool) -> None:
        self._transcript.not_own(_COLOURS.sub("", line), is_warning)

    def _on_own(self, line: str, statement: str) -> None:
        self._transcript.own(_COLOURS.sub("", line), statement)

    def _on_cached(self, path: str, downloaded: bool) -> None:
        self.cached[path] = downloaded

    def _on_importing(self, seconds: float) -> None:
        self._importing += seconds

    def _on_leaving(self) -> None:
        self._left = time.monotonic()

    def _on_fact(self, **facts: Any) -> None:
        self.facts.update(facts)

    def _on_asked_for(self, module: str) -> None:
        if module.partition(".")[0] not in getattr(sys, "stdlib_module_names", ()):
            self._modules.add(module)

    def _on_executed(self, function: str) -> None:
        self._executed.add(function)

    def _on_item(self, of: str, **item: Any) -> None:
        self.facts.setdefault("hooks", {}).setdefault(of, []).append(item)

    def _tidy(self, text: str) -> str:
        """Paths as the user knows them, without the scratch folder and the cache."""
        job = self._job
        work = self._job["files"]["work"]
        for folder in (job["site"], work + job["cwd"], job["scratch"]):
            text = text.replace(f"{folder}/", "")
        text = text.replace(job["site"], ".")
        return text.replace(work, "") if work else text

    def log(self) -> str:
        left_out = self._size - len(self._head) - len(self._tail)
        text = (self._head + self._tail).decode(errors="replace")
        if left_out:
            start, end = (part.decode(errors="replace") for part in (self._head, self._tail))
            start = head(start, len(start) - 1)
            end = tail(end, len(end) - 1)
            text = f"{start}\n[{left_out:,} bytes left out]\n{end}"
        return self._tidy(text)

    def summary(self, stack: str, failed: bool = False, ended: float = 0) -> dict[str, Any]:
        """`ended` is on the monotonic clock."""
        text = _COLOURS.sub("", self.log()).replace("\r", "\n")
        ours = (f'  File "{self._job["agent"]}', '  File "<frozen ')
        stack = "\n".join(line for line in stack.splitlines() if not line.startswith(ours))
        printed = self._transcript.sorted_lines()
        # Tearing a backend down belongs with importing it. A child's exit does not count.
        leaving = ended - self._left if len(self.started) == 1 and self._left else 0
        return {
            **self.facts,
            "stopped": self.stopped,
            "warnings": list(self._warnings),
            "executed": sorted(self._executed),
            "first_logs": self._first_logs.values,
            "modules": sorted(self._modules),
            "stack": tail(self._tidy(stack), _TAIL),
            "tail": tail(text, _TAIL),
            "tail_is_all": len(text) <= _TAIL,
            **{key: list(map(self._tidy, lines)) for key, lines in printed.items()},
            "logged_values": sorted(self._logged_values),
            "credentials": sorted(self._credentials),
            "caught": self._caught,
            "ignored": self._uncaught[:-1] if failed else self._uncaught,
            "importing": round(self._importing + max(0, leaving), 3),
            "inputs": {name: "" if read else "written" for name, read in self._read.items()},
        }
