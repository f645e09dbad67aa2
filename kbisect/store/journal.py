"""The append-only record of a search. It holds observations; verdicts are drawn from them anew."""

import json
import os
import threading
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from kbisect.model.errors import BadInput
from kbisect.model.observation import Judgement, Observation, Phase
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.model.records import load
from kbisect.model.target import Target
from kbisect.store import version_1
from kbisect.store.fingerprint import Fingerprint
from kbisect.store.inputs import Inputs

FORMAT = 2
FILE = "journal.jsonl"


@dataclass(frozen=True)
class Record:
    """A finished run."""

    number: int
    target: Target
    phase: Phase
    run: Observation
    condition: str = ""  # what `explain` changed for this run
    probe: str = ""  # the key of the one that ran in place of the search's own

    @property
    def log(self) -> str:
        return f"logs/{self.number:03}-{self.target.id[:12]}.log"


def refuse_newer(folder: Path, found: int, known: int) -> None:
    if found > known:
        raise BadInput(
            f"{folder} was written by a newer kbisect (format {found}; this one reads up to "
            f"{known}), so it is left as it is.\nUpgrade kbisect, or choose another folder."
        )


class Journal:
    """The state of a search, rebuilt from the lines of its file. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id, self.format = "", FORMAT
        self.fingerprint: Fingerprint = {}
        self.options: Options | None = None
        self.pins: dict[str, Target] = {}
        self.records: dict[int, Record] = {}
        self.setup_inputs: dict[str, str] = {}
        self.outdated: set[int] = set()  # runs whose inputs are not today's
        self._retired: set[int] = set()
        self._lock = threading.RLock()
        path = folder / FILE
        for line in path.read_bytes().split(b"\n") if path.exists() else ():
            try:
                self._apply(json.loads(line))
            except (ValueError, TypeError, AttributeError, KeyError):
                continue  # torn by a crash or a full disk

    def _apply(self, entry: dict[str, Any]) -> None:
        if "format" in entry:
            refuse_newer(self.folder, entry["format"], FORMAT)
            self.id, self.format = entry["id"], entry["format"]
            self.fingerprint = entry["fingerprint"]
        elif "options" in entry:
            self.options = load(Options, version_1.options(entry["options"]))
        elif "pin" in entry:
            self.pins[entry["pin"]] = load(Target, entry["target"])
        elif "record" in entry:
            record = load(Record, entry["record"])
            self.records[record.number] = record
        elif "answer" in entry:
            record = self.records[entry["number"]]
            run = replace(record.run, answer=entry["answer"])
            self.records[record.number] = replace(record, run=run)
        elif "setup_inputs" in entry:
            self.setup_inputs = entry["setup_inputs"]
        elif "retired" in entry:
            self._retired.update(entry["retired"])
        elif "moved" in entry:
            now, self.setup_inputs = entry["moved"], entry["setup"]
            for record in [self.records[number] for number in entry["numbers"]]:
                run = replace(record.run, inputs={name: now[name] for name in record.run.inputs})
                self.records[record.number] = replace(record, run=run)

    def _append(self, **entry: Any) -> None:
        line = json.dumps(entry).encode()
        with self._lock, open(self.folder / FILE, "ab+") as file:
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write((b"\n" if torn else b"") + line + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self._apply(json.loads(line))

    def begin(self, fingerprint: Fingerprint) -> None:
        """Starts the journal, or goes on in today's format after the lines of an older one."""
        self._append(format=FORMAT, id=self.id or uuid.uuid4().hex[:16], fingerprint=fingerprint)

    def remember(self, options: Options) -> None:
        if options != self.options:
            self._append(options=asdict(options))

    def pin(self, ref: str, target: Target) -> None:
        self._append(pin=ref, target=asdict(target))

    def add(self, record: Record, log: str) -> Record:
        with self._lock:
            record = replace(record, number=max(self.records, default=0) + 1)
            self._append(record=asdict(record))
        (self.folder / "logs").mkdir(exist_ok=True)
        (self.folder / record.log).write_text(scrub(log.replace("\r", "\n")), encoding="utf-8")
        return record

    def answer(self, record: Record, answer: Judgement | None) -> None:
        self._append(answer=answer, number=record.number)

    def note_setup(self, inputs: dict[str, str]) -> None:
        self._append(setup_inputs=inputs)

    def retire(self, records: Iterable[Record]) -> None:
        """Stops replaying these runs, since the user may mend their failure unseen."""
        if numbers := [record.number for record in records]:
            self._append(retired=numbers)

    def compare(self, inputs: Inputs) -> list[str]:
        """Marks the runs that no longer count, and returns the names that changed."""
        changed = {n: inputs.changed(record.run.inputs) for n, record in self.records.items()}
        names = [name for n, names in changed.items() if n not in self._retired for name in names]
        self.outdated = {number for number, names in changed.items() if names} | self._retired
        return list(dict.fromkeys(names))

    def move_to(self, inputs: Inputs) -> None:
        """Takes this machine's copies for the files that the runs read on another one."""
        fitting = [r for r in self.records.values() if not inputs.changed(r.run.inputs, moved=True)]
        now = {name: inputs.digest(name) for record in fitting for name in record.run.inputs}
        setup = self.setup_inputs
        if not inputs.changed(setup, moved=True):
            setup = {name: inputs.digest(name) for name in setup}
        self._append(moved=now, numbers=[record.number for record in fitting], setup=setup)

    def current(self, of_any_probe: bool = False) -> list[Record]:
        """The runs of today's inputs."""
        with self._lock:
            counting = (r for r in self.records.values() if r.number not in self.outdated)
            return [record for record in counting if of_any_probe or not record.probe]
