"""Chooses how the user's files are kept safe, and learns from each run how well that went."""

import os
import re
import shutil
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from kbisect.agent.files import named, run_files, trial, turns, view
from kbisect.agent.files.trees import inside
from kbisect.agent.wire.job import Files, Gift
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.events import Emit, Note, Notice
from kbisect.model.units import listing, size
from kbisect.probe.model import Probe
from kbisect.runner import restores
from kbisect.runner.folder_copy import FolderCopy

# A view cannot rename a folder, copy a file of another group or of some mounts, or run sudo.
_VIEW_AT_FAULT = re.compile(
    "Invalid cross-device link|Value too large for defined data type"
    r"|(?:Function not implemented|Operation not supported)(?=: ['\"]|'\))"
    rf"|sudo: \S+ (?:must be|is) owned by uid|{view.FAILED}"
)
_LISTENER_AT_FAULT = re.compile(r'sudo: (?:The "no new privileges" flag|effective uid is not 0)')
_MOST_NAMED_INPUTS = 100
_UNPROTECTED = (
    "Not protected: what native code or another program writes, unless your script spells out its "
    "path. If that changes a file in your folder, kbisect names it and has a copy."
)


def _is_our_output(path: str) -> bool:
    """As after `kbisect run ... 2> log`, where the probe may well hold the word "log"."""
    with suppress(OSError):
        return any(os.path.samestat(os.stat(path), os.fstat(stream)) for stream in (1, 2))
    return False


class Protection:
    """A private view where the kernel allows one, and an undo log for all else."""

    def __init__(
        self,
        probes: Sequence[Probe],
        ours: Sequence[Path],
        scratch: Path,
        store: Path,
        keep_in: Path,
        emit: Emit,
    ) -> None:
        """`ours` is what belongs to kbisect: its results and its cache."""
        self._probes = probes
        self._emit = emit
        self._store = store.resolve()
        self._keep_in = keep_in
        self._cwd = str(probes[0].folders[-1])
        self.roots = sorted({str(folder) for probe in probes for folder in probe.folders})
        self.ours = [os.path.realpath(path) for path in ours]
        ways = trial.try_ways(str(scratch), self.roots)
        self._private = ways["private"]
        self._hears = ways["listener"]
        self._at_fault: set[str] = set()
        self.takes_turns = not (self._private or self._hears)
        self._lock = threading.RLock()

        self.gifts = scratch / "gifts"
        self.gifts.mkdir()
        self._given: list[Gift] = []
        for probe in probes:
            self._give_as_it_is_now(probe)
        self._copy: FolderCopy | None = None
        unprotected = "" if self._hears else f" {_UNPROTECTED}"
        if not self._private:
            why = f" ({ways['why_no_view']})" if ways["why_no_view"] else ""
            emit(Notice(
                f"Runs have no private view of the disk{why}, so what they change is put back "
                f"after each.{unprotected}"
            ))  # fmt: skip
        elif unprotected:
            uncovered = ways["refused"] + [r for r in self.roots if not inside(r, self._private)]
            if uncovered:
                emit(Notice(f"The private view leaves out {listing(uncovered, 5)}.{unprotected}"))
        self._copy_folder_if_unheard()

    def _give_as_it_is_now(self, probe: Probe) -> None:
        """The probe runs as it was at the start, however it is edited meanwhile."""
        for path, data in probe.files.items():
            is_python = path.suffix == ".py" or not probe.shell
            gift = self._give(str(path), "python" if is_python else "other", is_near=True)
            gift.write_bytes(data)
            shutil.copystat(path, gift)

    def _copy_folder_if_unheard(self) -> None:
        uncovered = [root for root in self.roots if not inside(root, self._private)]
        if self._hears or self._copy or not uncovered:
            return
        with turns.undisturbed(str(self._store), self._cwd):
            self._copy = FolderCopy.make(self._store, uncovered, self.ours, self._keep_in)
        if self._copy.left_out:
            self._emit(Notice(
                f"The copy of your folder is not whole: it holds at most {size(named.MOST_BYTES)} "
                f"and {named.MOST_ENTRIES:,} files, those nearest the top first."
            ))  # fmt: skip

    def _give(self, path: str, role: Literal["python", "other", "output"], is_near: bool) -> Path:
        name = str(len(self._given))
        self._given.append({"name": name, "path": path, "is_near": is_near, "role": role})
        return self.gifts / name

    def hand_out(self, outputs: Path) -> None:
        """Every later run gets what the set-up wrote."""
        for output in filter(Path.is_file, outputs.rglob("*")):
            name = str(output.relative_to(outputs))
            path = os.path.join(
                self._cwd, name.removeprefix(run_files.ELSEWHERE).replace("%up/", "../")
            )
            is_near = not name.startswith(run_files.ELSEWHERE)
            self._give(os.path.normpath(path), "output", is_near).symlink_to(output)

    @cached_property
    def _words(self) -> list[str]:
        return [word for probe in self._probes for word in probe.words]

    @cached_property
    def _named_files(self) -> list[str]:
        files = dict.fromkeys(filter(os.path.isfile, named.paths(self._words, self._cwd)))
        theirs = (path for path in files if not (inside(path, self.ours) or _is_our_output(path)))
        return list(theirs)[:_MOST_NAMED_INPUTS]

    def inputs(self, seen: Mapping[str, str], of: Probe) -> list[str]:
        """What a run read of the user's, with the named files that native code may have read."""
        if of.stands_alone:
            return [name for name in seen if not seen[name]]
        given = {gift["path"] for gift in self._given}
        variables = [f"${name}" for probe in self._probes for name in probe.shell_variables]
        names = dict.fromkeys((*seen, *self._named_files, *variables))
        return [name for name in names if not seen.get(name) and name not in given]

    def files(self, remote: bool = False) -> Files:
        """The orders for one run. A Ray worker finds out for itself what works there."""
        with self._lock:
            anywhere = [] if "view" in self._at_fault else ["/"]
            return {
                "private": anywhere if remote else self._private,
                "listener": "listener" not in self._at_fault if remote else self._hears,
                "work": "",
                "gifts": str(self.gifts),
                "given": list(self._given),
                "guarded": self.ours,
                "named": self._words if remote or not self._hears else [],
                "backups": str(self._store),
                "keep_in": str(self._keep_in),
            }

    def spoiled(self, files: Files, reply: dict[str, Any] | None) -> bool:
        """Tells the user what the run did to their files. True if it has to be made again."""
        if reply and "edited" in reply:
            raise EnvironmentProblem(
                f"{reply['edited']} changed while the search was running, and the probe uses it, "
                "so its runs no longer compare.\nRun the same command again. If you undo the "
                "change first, the finished runs still count."
            )
        if not reply or "files" not in reply:
            return False
        self._tell(reply["files"])
        with self._lock:
            self.takes_turns |= reply["files"]["wrote_shared"]
            if files["private"] and (fault := _VIEW_AT_FAULT.search(reply["log"])):
                self._private = []
                self._give_up("view", f"The private view of the disk got in the way ({fault[0]}).")
            elif files["listener"] and (fault := _LISTENER_AT_FAULT.search(reply["log"])):
                self._hears = False
                self._give_up(
                    "listener", "The watch on the probe's writes keeps sudo from working."
                )
            else:
                return bool(reply["files"]["is_outdated"])
            return True

    def _give_up(self, way: str, why: str) -> None:
        if way not in self._at_fault:
            self._at_fault.add(way)
            self.takes_turns |= not (self._private or self._hears)
            unprotected = "" if self._hears else f" {_UNPROTECTED}"
            self._emit(Notice(f"{why} Runs now go without it.{unprotected}"))
            self._copy_folder_if_unheard()

    def _tell(self, done: dict[str, Any]) -> None:
        for restored in done["restored"]:
            for path in restored["put_back"][:5]:
                self._emit(Note(f"The probe changed {path}. It is put back after each run."))
            restores.tell_of_kept_files(restored, self._emit)
            restores.refuse_failed(restored)
        self._tell_of_unheard_changes()
        for path in done["copied"]:
            self._emit(Note(
                f"{path} is large, and each run copies it because the probe opens it for update. "
                'If it is only read, open it so, as with np.memmap(..., mode="r").'
            ))  # fmt: skip
        if done["unsaved"]:
            path, why = done["unsaved"]
            raise EnvironmentProblem(
                f"The probe was about to change {path}, which cannot be saved first: {why}.\n"
                "The run was stopped, and the file is as it was. Let the probe write to a new "
                "name, or set KBISECT_CACHE to a folder on a larger disk. Then run the same "
                "command again."
            )

    def _tell_of_unheard_changes(self) -> None:
        if self._copy:
            with turns.undisturbed(str(self._store), self._cwd), self._lock:
                restores.tell_of_unheard_changes(self._copy, self._emit)

    def close(self) -> None:
        restores.finish_restores(self._store, self._emit)
        self._tell_of_unheard_changes()
        if self._copy:
            self._copy.discard()
