"""Scores each commit by whether the probe ran the functions that it changed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from kbisect.history.layout import module_path
from kbisect.history.repository import Change, Repository, Span
from kbisect.model.observation import Observation

_RAN = 1
_ONE_END_ONLY = 4
_IN_TRACEBACK = 8
_BLOBS_AT_ONCE = 500  # bounds memory on long ranges
# Indentation finds functions some fifty times faster than a parser, and a slip only costs a run.
_DEFINITION = re.compile(r"\n( *)(?:async )?(def|class) (\w+)|\n(?=[A-Za-z_])")
_PROSE = re.compile(r'"""[^"]*(?:"(?!"")[^"]*)*"""|#.*|\s+')


@dataclass(frozen=True, eq=False)
class Trace:
    """A score for each function that ran, by file."""

    files: dict[str, dict[str, int]]
    imported: frozenset[str] = frozenset()
    is_whole: bool = False  # the tracer missed nothing

    @classmethod
    def of(cls, good: Observation, bad: Observation) -> "Trace":
        files: dict[str, dict[str, int]] = defaultdict(dict)
        frames = bad.error.frames if bad.error else ()
        raised = {(module_path(frame.file), frame.function) for frame in frames}
        ran = [{module_path(entry) for entry in run.executed} for run in (good, bad)]
        modules = {entry for entry in ran[0] | ran[1] if entry.endswith(":<module>")}
        for entry in (ran[0] | ran[1]) - modules:
            path, _, function = entry.rpartition(":")
            score = _RAN if entry in ran[0] and entry in ran[1] else _RAN + _ONE_END_ONLY
            if (path, function.rpartition(".")[2]) in raised:
                score += _IN_TRACEBACK
            files[path][function] = score
        imported = frozenset(entry.rpartition(":")[0] for entry in modules)
        is_whole = all(run.executed and not run.tracer_slept for run in (good, bad))
        return cls(dict(files), imported, is_whole)

    def name_of(self, path: str) -> str:
        """What the trace calls a file of the repository, whose package may be in a subfolder."""
        parts = module_path(path).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        known = (tail for tail in tails if tail in self.files or tail in self.imported)
        return next(known, path)

    def score(self, path: str, functions: Iterable[str]) -> int:
        """A sum, since each changed function that ran is one more chance of being the cause."""
        ran = self.files.get(self.name_of(path), {})
        # Before Python 3.11 a trace lacks the class names.
        return sum(ran.get(name) or ran.get(name.rpartition(".")[2], 0) for name in functions)


def outline(source: str) -> list[tuple[str, int, int]]:
    """Each outermost function or method, with the offsets at which it starts and ends."""
    spans: list[tuple[str, int, int]] = []
    classes: list[tuple[int, str]] = []
    current: tuple[str, int, int] | None = None  # name, indent, start
    for match in _DEFINITION.finditer("\n" + source):
        indent = len(match[1] or "")
        if current and indent > current[1]:
            continue
        if current:
            spans.append((current[0], current[2], match.start()))
            current = None
        classes = [entry for entry in classes if entry[0] < indent]
        if match[2] == "class":
            classes.append((indent, match[3]))
        elif match[2]:
            current = (".".join([*(name for _, name in classes), match[3]]), indent, match.start())
    return [*spans, (current[0], current[2], len(source))] if current else spans


def functions_at(source: str, lines: Collection[int]) -> set[str]:
    return {
        name
        for name, start, end in outline(source)
        if any(source.count("\n", 0, start) < n <= source.count("\n", 0, end) + 1 for n in lines)
    }


def _bodies(blob: bytes) -> dict[str, str]:
    source = blob.decode(errors="replace")
    bodies: dict[str, str] = defaultdict(str)
    for name, start, end in outline(source):
        bodies[name] += source[start:end]  # a property and its setter share a name
    return bodies


def _changed(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return [
        name
        for name in {name for name, _ in before.items() ^ after.items()}
        if _PROSE.sub("", before.get(name, "")) != _PROSE.sub("", after.get(name, ""))
    ]


def score_commits(repository: Repository, span: Span, trace: Trace) -> dict[str, float]:
    relevant: list[tuple[str, Change]] = [
        (commit, change)
        for commit, changes in span.changes.items()
        for change in changes
        if trace.name_of(change.path) in trace.files
    ]
    # By file, so that one commit's "after" is still at hand as the next one's "before".
    relevant.sort(key=lambda pair: pair[1].path)
    scores: dict[str, float] = {}
    for start in range(0, len(relevant), _BLOBS_AT_ONCE // 2):
        batch = relevant[start : start + _BLOBS_AT_ONCE // 2]
        blobs = repository.blobs({blob for _, c in batch for blob in (c.before, c.after)})
        bodies = {name: _bodies(blob) for name, blob in blobs.items()}
        for commit, change in batch:
            changed = _changed(bodies.get(change.before, {}), bodies.get(change.after, {}))
            score = trace.score(change.path, changed)
            if score:
                scores[commit] = score + scores.get(commit, 0)
    return scores
