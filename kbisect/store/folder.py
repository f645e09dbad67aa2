"""The result folder: where it is, who may write to it, and what happens to an outdated one."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from kbisect.agent.files.trees import remove
from kbisect.model.errors import BadInput, EnvironmentProblem
from kbisect.model.events import Emit, Notice
from kbisect.model.options import Options
from kbisect.model.target import DEFAULT_PACKAGE, digest
from kbisect.store import earlier, version_1
from kbisect.store.fingerprint import NAMES, Setting
from kbisect.store.inputs import SETTINGS, Inputs
from kbisect.store.journal import FILE, FORMAT, Journal
from kbisect.store.results import (
    ARCHIVE,
    COMMIT,
    DIFF,
    PAGE,
    PATCH,
    REPLACED,
    REPORT,
    REPRODUCER,
    RESULT,
    stored_findings,
)

PARENT = "kbisect-out"
CELL_PREFIX = f"{PARENT}/cell-"  # of the notebooks in which `%%kbisect` saves its cells
# The journal moves last, so that a move that was cut short is taken up again.
_OURS = (
    ARCHIVE,
    PAGE,
    REPORT,
    RESULT,
    DIFF,
    PATCH,
    REPRODUCER,
    "probe",
    "setup",
    COMMIT,
    "logs",
    FILE,
)


def location(options: Options, prefix: str = "") -> Path:
    if options.out:
        return Path(options.path(options.out))
    name = _stem(options.probe) if options.probe else "command"
    variant: tuple[object, ...] = (options.command, options.args, options.backend, options.devices)
    variant += (options.with_, options.override) if options.override else (options.with_,)
    parts = [prefix, name, options.good, options.bad, "releases" if options.releases else ""]
    parts += [Path(each).name for each in (options.good_env, options.bad_env) if each]
    parts += [options.project] if options.project != DEFAULT_PACKAGE else []

    def named(hashed: str) -> Path:
        given = filter(None, [*parts, hashed[:6] if any(variant) else ""])
        words = (re.sub(r"[^\w.]+", "-", part.strip().lower())[-40:] for part in given)
        return Path(options.cwd, PARENT, "-".join(word.strip("-.") for word in words))

    older = named(version_1.hashed(variant))
    return older if older.exists() else named(digest(variant))


def _stem(probe: str) -> str:
    file, _, test = probe.partition("::")
    return "-".join(filter(None, [Path(file).stem or "tests", test]))


def with_confirmed_repository(options: Options, folder: Path) -> Options:
    """An address that the user has confirmed for this search is not asked about again."""
    stored = None if options.repo else Journal(folder).options
    return (
        replace(options, repo=stored.repo)
        if stored and stored.project == options.project
        else options
    )


def with_earlier_refit(options: Options, folder: Path) -> Options:
    """A search that has put packages on the side goes on with them."""
    if options.refit or options.fitted or options.fresh:
        return options
    stored = Journal(folder).options
    if options.resume_from:
        with earlier.opened(Path(options.path(options.resume_from)), folder.name) as source:
            stored = Journal(source).options
    if stored is None or (stored.with_, stored.override) != (options.with_, options.override):
        return options
    return replace(options, refit=stored.refit, fitted=stored.fitted)


def own_paths(folder: Path, cwd: Path) -> list[Path]:
    """With `--out .`, the user's files lie beside ours."""
    if cwd.is_relative_to(folder):
        return [folder / name for name in (*_OURS, ".lock", REPLACED)]
    return [folder]


def setup_outputs(folder: Path) -> tuple[Path, Path]:
    """Where the set-up's files are kept, and where they gather until it has succeeded."""
    return folder / "setup", folder / ".setup.partial"


def find(typed: str | None) -> Path:
    """The named result folder, or else the latest search under it or under kbisect-out."""
    folder = Path(typed or PARENT).expanduser().absolute()
    if (folder / FILE).exists() or (folder / RESULT).exists():
        return folder
    journals = [*folder.glob(f"*/{FILE}"), *folder.glob(f"{PARENT}/*/{FILE}")]
    journals = [path for path in journals if not path.parent.name.startswith("check-")]
    if not journals:
        raise BadInput(
            f"There is no search in {typed or PARENT}.\n"
            "Name the folder that holds its report.md, or start one with `kbisect run`."
        )
    return max(journals, key=lambda path: path.stat().st_mtime).parent


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    # Both refuse a newer format, before anything is written.
    Journal(folder)
    stored_findings(folder)
    taken = [name for name in _OURS if (folder / name).exists()]
    if folder.is_file() or (taken and FILE not in taken):
        raise BadInput(
            f"{folder} already holds {taken[0] if taken else 'a file'} that is no part of a "
            "search, and kbisect does not overwrite it.\nChoose a new folder with --out."
        )
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise EnvironmentProblem(
            f"Another search is running in {folder}.\n"
            "Wait for it, or give this one its own folder with --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_journal(
    folder: Path, options: Options, setting: Setting, inputs: Inputs, emit: Emit
) -> Iterator[Journal]:
    """The journal of the runs that still count. No other search can use the folder meanwhile."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    with _claimed(folder):
        journal = _current_journal(folder, options, setting, inputs, emit)
        journal.remember(replace(options, fresh=False, resume_from=None, resume_only=False))
        try:
            yield journal
        except BadInput:
            # A mistyped ref leaves nothing behind.
            if new and not journal.records and not (folder / REPLACED).exists():
                remove(folder)
                with suppress(OSError):
                    for parent in new[1:]:
                        parent.rmdir()
            raise


def _current_journal(
    folder: Path, options: Options, setting: Setting, inputs: Inputs, emit: Emit
) -> Journal:
    journal = Journal(folder)
    if options.resume_from:
        with earlier.opened(Path(options.path(options.resume_from)), folder.name) as source:
            journal = _resume_from(Journal(source), journal, emit)
        journal.move_to(inputs)
    changed, edited = _changes(journal, setting, inputs), journal.compare(inputs)
    if options.resume_only and (changed or (edited and not journal.current())):
        raise BadInput(
            f"The search in {folder} cannot go on, because of a change in "
            f"{_listed(changed or edited)}.\nUndo that change, or search again:\n"
            f"  {options.command_line()}"
        )
    if (folder / FILE).exists() and (changed or options.fresh):
        older = sorted(folder.glob(f"earlier-*/{FILE}"), key=lambda path: -path.stat().st_mtime)
        fitting = (p.parent for p in older if not _changes(Journal(p.parent), setting, inputs))
        back, aside = None if options.fresh else next(fitting, None), _put_aside(folder)
        why = "as asked" if options.fresh else f"because of a change in {_listed(changed)}"
        if journal.records:
            doing = "Going back to earlier runs" if back else "Starting over"
            emit(Notice(f"{doing}, {why}. The last runs are kept in {aside}."))
        if back:
            _move(back, folder)
        journal = Journal(folder)
        edited = journal.compare(inputs)
    if not journal.id or journal.format < FORMAT:
        journal.begin(setting.fingerprint())
    if journal.current():
        emit(Notice(f"Resuming: {len(journal.current())} finished runs still count."))
    if edited:
        emit(Notice(f"Runs that read another version of {_listed(edited)} do not count."))
    return journal


def _changes(journal: Journal, setting: Setting, inputs: Inputs) -> list[str]:
    """What keeps all of a journal's runs from counting."""
    stored = journal.fingerprint
    if journal.format == 1:
        stored = version_1.upgraded(stored, setting)
    changed = [NAMES[key] for key, now in setting.fingerprint().items() if stored.get(key) != now]
    return changed + inputs.changed(journal.setup_inputs)


def _listed(names: list[str]) -> str:
    shown = ["the backends' variables" if name == SETTINGS else name for name in names[:4]]
    return " and ".join(shown + (["more"] if len(names) > 4 else []))


def _resume_from(source: Journal, own: Journal, emit: Emit) -> Journal:
    if source.id == own.id and len(own.records) >= len(source.records):
        return own
    if own.id:
        aside = _put_aside(own.folder)
        emit(Notice(f"What was in the result folder is kept in {aside}."))
    # Contents only: the source may be read-only, and the copy must not be.
    (own.folder / FILE).touch()
    for name in _OURS:
        path = source.folder / name
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            copy = own.folder / file.relative_to(source.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return Journal(own.folder)


def _put_aside(folder: Path) -> Path:
    aside = next(p for n in count(1) if not ((p := folder / f"earlier-{n}") / FILE).exists())
    _move(folder, aside)
    return aside


def _move(source: Path, target: Path) -> None:
    # With `--out .`, the user's own logs may have joined ours.
    logs = [record.log for record in Journal(source).records.values()]
    for name in (*logs, *(name for name in _OURS if name != "logs")):
        if (source / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, target / name)
