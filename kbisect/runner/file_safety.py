"""Chooses how the user's files are kept safe, and learns from each run how well that went."""

import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from kbisect.agent.files import backups, run_files, view
from kbisect.agent.files.trees import inside, overlap
from kbisect.agent.wire.job import Files
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.events import Activity, Emit, Note, Notice
from kbisect.probe.model import Probe
from kbisect.runner import copies
from kbisect.runner.named_paths import affordable, named_paths

# A folder that cannot be renamed, a file of another group, and sudo: none of them works in a view.
_VIEW_AT_FAULT = re.compile(
    "Invalid cross-device link|Value too large for defined data type"
    rf"|sudo: \S+ (?:must be|is) owned by uid|{view.FAILED}"
)
_MOST_NAMED_INPUTS = 100
_UNPROTECTED = (
    "Not protected: paths outside this folder that your script builds as it runs, and writes "
    "with native code or another program."
)


def finish_restores(store: Path, emit: Emit) -> None:
    """Of runs that died with all their processes, as in a power cut."""
    for restored in backups.recover(str(store), tidy=True):
        for path in restored["paths"][:5]:
            emit(Notice(f"A search was cut off while it had changed {path}. That is put back now."))
        for path in restored["kept"][:5]:
            emit(Notice(f"What stood in its place is kept as {path}."))


class Protection:
    """A private view where the kernel allows one, and copies and backups for all else."""

    def __init__(
        self,
        probes: Sequence[Probe],
        leave_out: Sequence[Path],
        scratch: Path,
        store: Path,
        keep_in: Path,
        emit: Emit,
    ) -> None:
        self._probes, self._scratch, self._emit = probes, scratch, emit
        self._store, self._keep_in = store, keep_in
        self._cwd = str(probes[0].folders[-1])
        self.roots = sorted({str(folder) for probe in probes for folder in probe.folders})
        self.leave_out = [os.path.realpath(path) for path in leave_out]
        self._private, refused = run_files.try_view(str(scratch), self.roots)
        self._copying = not all(inside(root, self._private) for root in self.roots)
        self._view_at_fault = False
        self._risks: dict[tuple[bool, bool], tuple[list[str], list[str]]] = {}
        self._alone: list[str] = []
        self._learned: list[str] = []
        self._idle: list[copies.Copy] = []
        self._lock = threading.RLock()

        self.gifts = scratch / "gifts"
        self.gifts.mkdir()
        self._given: list[tuple[str, str, bool]] = []
        # The probe runs as it was at the start, however it is edited meanwhile.
        for path, data in (item for probe in probes for item in probe.files.items()):
            gift = self._give(str(path), in_copy=True)
            gift.write_bytes(data)
            if path.exists():
                shutil.copystat(path, gift)
        if not self._private:
            emit(Notice(f"Runs get a copy of this folder, and no private view. {_UNPROTECTED}"))
        elif uncovered := refused + [r for r in self.roots if not inside(r, self._private)]:
            emit(Notice(f"The private view leaves out {', '.join(uncovered[:5])}. {_UNPROTECTED}"))

    @property
    def is_private(self) -> bool:
        return not self._copying

    def _give(self, path: str, in_copy: bool) -> Path:
        self._given.append((str(len(self._given)), path, in_copy))
        return self.gifts / self._given[-1][0]

    def hand_out(self, outputs: Path) -> None:
        """Every later run gets what the set-up wrote."""
        for output in filter(Path.is_file, outputs.rglob("*")):
            name = str(output.relative_to(outputs))
            path = os.path.join(
                self._cwd, name.removeprefix(run_files.ELSEWHERE).replace("%up/", "../")
            )
            in_copy = not name.startswith(run_files.ELSEWHERE)
            self._give(os.path.normpath(path), in_copy).symlink_to(output)

    @cached_property
    def _named(self) -> tuple[list[str], list[str]]:
        texts = [text for p in self._probes for text in (*p.argv[1:], p.text, *p.sources.values())]
        texts += [f'"{word}"' for probe in self._probes for word in probe.argv[1:]]
        near, real = named_paths(texts, self._cwd, self.leave_out)
        real += [path for path in near if not inside(path, self.roots)]
        return near, [path for path in real if not inside(path, self.leave_out)]

    def inputs(self, seen: Mapping[str, str]) -> list[str]:
        """What a run read of the user's, with the named files that native code may have read."""
        near, real = self._named
        named = [path for path in (*near, *real) if os.path.isfile(path)][:_MOST_NAMED_INPUTS]
        given = {path for _, path, _ in self._given}
        variables = [f"${name}" for probe in self._probes for name in probe.shell_variables]
        names = dict.fromkeys((*seen, *named, *variables))
        return [name for name in names if not seen.get(name) and name not in given]

    @cached_property
    def _layout(self) -> copies.Layout:
        self._emit(Activity("Copying your folder"))
        room = copies.Allowance.of(self._scratch)
        return copies.lay_out(self.roots, self._named[0], self.leave_out, room)

    def _at_risk(self, private: list[str], copying: bool) -> tuple[list[str], list[str]]:
        """The paths to save, and those to watch."""
        room = copies.Allowance.of(self._scratch)
        linked = self._layout.too_large if copying else []
        named = [*self._named[1], *(p for p in self._named[0] if inside(p, linked))]
        exposed = [path for path in dict.fromkeys(named) if not inside(path, private)]
        saved = [path for path in exposed if affordable(path, room)]
        watched = [p for p in (*exposed, *linked) if p not in saved and not inside(p, private)]
        return saved, watched

    def files(self, remote: bool = False) -> Files:
        """For one run, without its copy. A Ray worker finds out for itself what its view covers."""
        with self._lock:
            private = [] if remote else self._private
            key = (bool(private), self._copying and not remote)
            if key not in self._risks:
                self._risks[key] = self._at_risk(private, key[1])
            saved, watched = self._risks[key]
            return {
                "private": (["/"] if not self._view_at_fault else []) if remote else private,
                "work": "",
                "gifts": str(self.gifts),
                "given": list(self._given),
                "saved": [*saved, *self._learned],
                "watched": watched,
                "alone": list(self._alone),
                "backups": str(self._store),
                "keep_in": str(self._keep_in),
            }

    @contextmanager
    def lend(self) -> Iterator[Files]:
        """For a run on this machine. A copy serves again only if the block ends normally."""
        with self._lock:
            files, copy = self.files(), None
            if self._copying:
                copy = self._idle.pop() if self._idle else None
                copy = copy or copies.Copy(self._layout, mkdtemp(prefix="copy-", dir=self._scratch))
        if copy:
            copy.mend()
            files["work"] = copy.root
        yield files
        self._idle += [copy] if copy else []

    def spoiled(self, files: Files, reply: dict[str, Any] | None) -> bool:
        """Tells the user what the run did to their files. True if it has to be made again."""
        if not reply or "files" not in reply:
            return False
        restores: list[backups.Restored] = reply["files"]["restored"]
        for restored in restores:
            for path in restored["paths"][:5]:
                self._emit(Note(f"The probe changed {path}. It is put back after each run."))
            for folder in {os.path.dirname(path) for path in restored["kept"]}:
                self._emit(Note(
                    f"Whatever kbisect took away to put your files back is kept in {folder}, in "
                    "case you or another program wrote it."
                ))  # fmt: skip
        if damaged := reply["files"]["damaged"]:
            raise EnvironmentProblem(
                "These changed during a run, and were too large for kbisect to save beforehand:\n  "
                + "\n  ".join(damaged)
                + "\nThe search stops, so that no more is changed. Check those files. Let the "
                "probe write to a new name in the current folder, then run the same command again."
            )
        with self._lock:
            self._learned += [p for p in reply["files"]["learned"] if p not in self._learned]
            shared = restores[-1]["shared"]
            for path in (path for path in shared if not overlap(path, self._alone)):
                self._emit(Notice(f"Runs side by side share {path}, so they now take turns."))
                self._alone.append(path)
            if not (files["private"] and (fault := _VIEW_AT_FAULT.search(reply["log"]))):
                return bool(shared)
            # A copy of the folder cures most faults, and keeps the view for the rest of the disk.
            self._copying, instead = True, "Runs now get a copy of this folder."
            if files["work"]:
                self._private, self._view_at_fault = [], True
                instead = f"Runs now go without it. {_UNPROTECTED}"
            self._emit(
                Notice(f"The private view of the disk got in the way ({fault[0]}). {instead}")
            )
            return True

    def close(self) -> None:
        finish_restores(self._store, self._emit)
