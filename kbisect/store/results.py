"""A search's stored answer, the parts of its result, and the files that are written from them."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from kbisect.agent.files.keeping import keep
from kbisect.model.errors import BadInput
from kbisect.model.events import AboutFiles, Emit
from kbisect.model.records import dump, load
from kbisect.model.report import Part, Position, Report, Section, arranged
from kbisect.model.result import SCHEMA, SearchResult
from kbisect.model.target import digest
from kbisect.store.convert import results as earlier_formats
from kbisect.store.journal import Journal, refuse_newer

REPORT = "report.md"
RESULT = "result.json"
ANSWER = "answer.json"
ARCHIVE = "report.zip"
PAGE = "report.html"
COMMIT = "commit-search"  # the result folder of the search that follows one of environments
REPLACED = "replaced"  # contents of the user's files that could not stay in their place


@dataclass
class Stored:
    """What `answer.json` holds. It has the user's paths, so it is not for sharing."""

    search_id: str = ""
    answer: Any = None  # as the core wrote it; a result of an earlier format has none
    runs: list[int] = field(default_factory=list)  # the numbers of those that it rests on
    parts: list[Part] = field(default_factory=list)  # without their files' texts
    written: dict[str, str] = field(default_factory=dict)  # a digest of each file as it was written

    def part(self, name: str) -> Part | None:
        return next((part for part in self.parts if part.name == name), None)

    def result(self) -> SearchResult:
        keys = {key: value for part in self.parts for key, value in part.keys.items()}
        head = next(part for part in reversed(self.parts) if part.title)
        sections = arranged(section for part in self.parts for section in part.report)
        report = Report(head.title, sections, head.repository, self.search_id)
        return replace(load(SearchResult, keys), _report=report)


def read(folder: Path) -> Stored:
    """A folder without a result gives one without parts."""
    result = _json_in(folder / RESULT)
    refuse_newer(folder, result.get("schema", SCHEMA), SCHEMA)
    try:
        if "_story" in result:
            return _converted(folder, result)
        stored = load(Stored, _json_in(folder / ANSWER))
    except (KeyError, TypeError, ValueError):  # it was edited by hand
        return Stored()
    # The folder may be a stranger's, and must not name files outside itself.
    names = [name for part in stored.parts for name in part.files]
    return stored if all(Path(name).name == name for name in names) else Stored()


def _json_in(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return data if isinstance(data, dict) else {}


def _converted(folder: Path, result: dict[str, Any]) -> Stored:
    story = result["_story"]
    stored = Stored(story["search_id"], parts=earlier_formats.parts_of(result))
    for part in stored.parts:
        name = earlier_formats.FILES.get(part.name)
        if name and (folder / name).exists():
            part.files[name] = ""
    # Only the reproducer's text was stored, so that only there can an edit be told.
    stored.written = {name: _digest_of(folder / name) for name in (RESULT, "culprit.diff")}
    stored.written["reproducer.py"] = digest(story.get("reproducer", ""))
    return stored


class Writer:
    """Adds parts to a result, and brings the folder's files up to date with each."""

    def __init__(self, folder: Path, render: Callable[[Report], str], emit: Emit) -> None:
        self.stored = read(folder)
        self.added: set[str] = set()  # the names of the parts that this command has made
        self.folder = folder
        self._render = render
        self._emit = emit

    def keep_only(self, *names: str) -> None:
        for part in list(self.stored.parts):
            if part.name not in names:
                self._remove_files(part, keeping={})
                self.stored.parts.remove(part)
        self.stored.answer = None

    def screen(self) -> list[Section]:
        """What is long is shown only by the command that made it."""
        return arranged(
            section
            for part in self.stored.parts
            for section in part.screen
            if part.name in self.added or section.position is not Position.TOP
        )

    def add(self, *parts: Part) -> None:
        """Each takes the place of an earlier one of its name."""
        stored = self.stored
        for part in parts:
            for name, text in part.files.items():
                self._write(name, text)
            without_texts = replace(part, files=dict.fromkeys(part.files, ""))
            earlier = stored.part(part.name)
            if earlier:
                self._remove_files(earlier, keeping=part.files)
                stored.parts[stored.parts.index(earlier)] = without_texts
            else:
                stored.parts.append(without_texts)
            self.added.add(part.name)
        result = stored.result()
        self._write(REPORT, self._render(result._report))
        self._write(RESULT, as_json(result))
        write(self.folder / ANSWER, json.dumps(dump(stored)))

    def _write(self, name: str, text: str) -> None:
        path = self.folder / name
        if path.exists() and self.stored.written.get(name) == digest(text):
            return  # so an edit of the user's stays
        if not (path.is_file() and _digest_of(path) == digest(text)):
            self._keep_if_edited(name)
            write(path, text)
        self.stored.written[name] = digest(text)

    def _remove_files(self, part: Part, keeping: Mapping[str, str]) -> None:
        for name in part.files.keys() - keeping.keys():
            self._keep_if_edited(name)
            (self.folder / name).unlink(missing_ok=True)
            self.stored.written.pop(name, None)

    def _keep_if_edited(self, name: str) -> None:
        path = self.folder / name
        if path.is_file() and _digest_of(path) != self.stored.written.get(name):
            copy = keep(str(path), name, str(self.folder / REPLACED), may_move=False)
            said = f"{name} is written anew. It may hold changes of yours, so it is kept as {copy}."
            self._emit(AboutFiles(said, str(path)))


def _digest_of(path: Path) -> str:
    return digest(text_of(path))


def text_of(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def as_json(result: SearchResult) -> str:
    data = {key: value for key, value in asdict(result).items() if key in vars(SearchResult())}
    for symptom in data["symptoms"]:
        if symptom["changes"] is None:  # an older result reads as it was stored
            del symptom["changes"]
    data["_report"] = dump(result._report)
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def write(path: Path, text: str) -> None:
    """Writes the file whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
    os.replace(partial, path)


def save_sources(folder: Path, sources: Mapping[Path, str]) -> None:
    root = os.path.commonpath([path.parent for path in sources]) if sources else ""
    for path, text in sources.items():
        write(folder / "probe" / path.relative_to(root), text)


def files_of_parts(folder: Path) -> list[str]:
    return [name for part in read(folder).parts for name in part.files]


def attachments(folder: Path) -> list[Path]:
    """The files that may be shared beside the report."""
    files = [folder / name for name in files_of_parts(folder)]
    files += folder.glob("probe/**/*")
    for search in (folder, folder / COMMIT):
        files += sorted(search.glob("logs/[0-9]*.log"))
    return [file for file in files if file.is_file() and not file.is_symlink()]


def finished(folder: Path) -> SearchResult:
    stored = read(folder)
    if stored.parts:
        return stored.result()
    unpacked = _json_in(folder / RESULT)  # from report.zip, which has no answer.json
    if "_report" in unpacked:
        return load(SearchResult, unpacked)
    options = Journal(folder).options
    raise BadInput(
        f"The search in {folder} has no result yet.\n"
        f"Finish it with: {options.command_line() if options else 'kbisect run'}"
    )
