"""The append-only record of a search. It holds observations; verdicts are drawn from them anew."""

import json
import os
import threading
import uuid
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from kbisect.model.errors import BadInput
from kbisect.model.observation import Judgement, Observation, Phase
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.model.records import load
from kbisect.model.target import Target
from kbisect.store.convert import journals as earlier_formats
from kbisect.store.fingerprint import Fingerprint
from kbisect.store.inputs import Inputs

FORMAT = 3
FILE = "journal.jsonl"


@dataclass(frozen=True)
class Record:
    """A finished run."""

    number: int
    target: Target
    phase: Phase
    run: Observation
    condition: str = ""  # the name of what was changed for this run
    probe: str = ""  # the key of the one that ran in place of the search's own
    is_evidence: bool = True  # for the search, and not only for what follows it
    setting: str = ""  # a digest, if a follow-up made it after the user's environment had changed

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
        self.id = ""
        self.format = FORMAT
        self.fingerprint: Fingerprint = {}
        self.options: Options | None = None
        self.fitted: tuple[str, ...] = ()  # requirements that the runs had on the side
        self.refs: dict[str, Target] = {}  # what each meant when the search began
        self.setting = ""  # of the runs that count
        self.records: dict[int, Record] = {}
        self.setup_inputs: dict[str, str] = {}
        self.outdated: set[int] = set()  # runs whose inputs are not today's
        self._retired: set[int] = set()
        self._lock = threading.RLock()
        path = folder / FILE
        content = path.read_bytes() if path.exists() else b""
        for line in content.split(b"\n"):
            try:
                self._apply(json.loads(line))
            except (ValueError, TypeError, AttributeError, KeyError):
                continue  # torn by a crash or a full disk

    def _apply(self, entry: dict[str, Any]) -> None:
        if self.format < FORMAT:
            entry = earlier_formats.converted(entry)
        if "format" in entry:
            refuse_newer(self.folder, entry["format"], FORMAT)
            self.id = entry["id"]
            self.format = entry["format"]
            self.fingerprint = entry["fingerprint"]
        elif "options" in entry:
            self.options = load(Options, entry["options"])
            self.fitted = tuple(entry["fitted"])
        elif "ref" in entry:
            self.refs[entry["ref"]] = load(Target, entry["target"])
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
            self.setup_inputs = entry["setup"]
            self._replace_inputs(entry["numbers"], entry["moved"])

    def _replace_inputs(self, numbers: list[int], now: dict[str, str]) -> None:
        for number in numbers:
            record = self.records[number]
            run = replace(record.run, inputs={name: now[name] for name in record.run.inputs})
            self.records[number] = replace(record, run=run)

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

    def remember(self, options: Options, fitted: tuple[str, ...]) -> None:
        if (options, fitted) != (self.options, self.fitted):
            self._append(options=asdict(options), fitted=fitted)

    def note_ref(self, ref: str, target: Target) -> None:
        self._append(ref=ref, target=asdict(target))

    def add(self, record: Record, log: str) -> Record:
        with self._lock:
            record = replace(record, number=max(self.records, default=0) + 1, setting=self.setting)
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
        numbers = [record.number for record in records]
        if numbers:
            self._append(retired=numbers)

    def keep_only(self, numbers: Collection[int]) -> None:
        """Deletes all other runs. Only a search that goes on for ever has to."""
        dropped = [record for record in self.records.values() if record.number not in numbers]
        if not dropped:
            return
        for record in dropped:
            del self.records[record.number]
        entries: list[dict[str, Any]] = [
            {"format": FORMAT, "id": self.id, "fingerprint": self.fingerprint},
            {"options": self.options and asdict(self.options), "fitted": self.fitted},
            {"setup_inputs": self.setup_inputs},
            *({"record": asdict(record)} for record in self.records.values()),
        ]
        partial = self.folder / f".{FILE}.partial"
        partial.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
        partial.replace(self.folder / FILE)
        for record in dropped:
            (self.folder / record.log).unlink(missing_ok=True)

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
        """The runs of today's inputs and environment."""
        with self._lock:
            return [
                record
                for record in self.records.values()
                if record.number not in self.outdated and record.setting == self.setting
                if of_any_probe or not record.probe
            ]
