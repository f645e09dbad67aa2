"""Tells the user what became of their files, and finishes what an earlier command could not."""

from collections.abc import Callable, Mapping
from pathlib import Path

from kbisect.agent.files import turns
from kbisect.agent.files.restore import Restored
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.events import AboutFiles, Emit, Notice
from kbisect.model.units import listing, plural
from kbisect.runner.folder_copy import FolderCopy

_MOST_NAMED = 5


class NotPutBack(EnvironmentProblem):
    """No run may start while a file of the user's is as an earlier run left it."""


def finish_restores(store: Path, emit: Emit) -> None:
    """For restores that failed, and for runs that died with all their processes."""
    recovered = turns.recover(str(store))
    for restored in recovered:
        for path in restored["put_back"][:_MOST_NAMED]:
            emit(Notice(f"An earlier search had changed {path}. That is put back now."))
        tell_of_kept_files(restored, emit)
    for copy in FolderCopy.abandoned(store):
        tell_of_unheard_changes(copy, emit)
        copy.discard()
    for restored in recovered:
        refuse_failed(restored)


def tell_of_kept_files(restored: Restored, emit: Emit) -> None:
    _tell(restored["left"], _left, emit)
    _tell(restored["displaced"], _displaced, emit)


def tell_of_unheard_changes(copy: FolderCopy, emit: Emit) -> None:
    _tell(copy.changed(), _unheard, emit)


def _tell(kept: Mapping[str, str], sentence: Callable[[str, str], str], emit: Emit) -> None:
    paths = sorted(kept, key=lambda path: not kept[path])
    for path in paths[:_MOST_NAMED]:
        emit(AboutFiles(sentence(path, kept[path]), path))
    rest = paths[_MOST_NAMED:]
    if rest:
        more = f"The same goes for {plural(len(rest), 'more file')}: {listing(rest, 20)}."
        emit(AboutFiles(more, rest[0]))


def _left(path: str, earlier: str) -> str:
    said = f"Another program changed {path} while a run was using it, so it is left as it stands."
    return f"{said} What it held before is in {earlier}." if earlier else said


def _displaced(path: str, kept: str) -> str:
    return (
        f"{path} is back as it was before a run. In case you or another program changed it, "
        f"the changed one is kept as {kept}."
    )


def _unheard(path: str, earlier: str) -> str:
    return (
        f"{path} has changed since the search began, perhaps through your script. "
        f"What it held before is in {earlier}."
    )


def refuse_failed(restored: Restored) -> None:
    if not restored["failed"]:
        return
    # The oldest step comes last, and has the contents from before the run.
    by_path = {failure["path"]: failure for failure in restored["failed"]}
    lines = []
    for failure in sorted(by_path.values(), key=lambda failure: not failure["copy"]):
        where = f" Its contents are safe in {failure['copy']}." if failure["copy"] else ""
        lines.append(f"{failure['path']}: {failure['why']}.{where}")
    listed = listing(lines, _MOST_NAMED, separator="\n  ")
    raise NotPutBack(
        f"After a run, kbisect could not put these back as they were:\n  {listed}\n"
        "Free some space, or mend what else is in the way. The next kbisect command then puts "
        f"them back. To do without, delete {restored['folder']}."
    )
