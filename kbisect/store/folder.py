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
from kbisect.store import earlier, results
from kbisect.store.convert import format_1
from kbisect.store.fingerprint import NAMES, Fingerprint, Setting
from kbisect.store.inputs import SETTINGS, Inputs
from kbisect.store.journal import FILE, FORMAT, Journal
from kbisect.store.results import ANSWER, ARCHIVE, COMMIT, PAGE, REPLACED, REPORT, RESULT

PARENT = "kbisect-out"
CELL_PREFIX = f"{PARENT}/cell-"  # of the notebooks in which `%%kbisect` saves its cells
_OURS = (ARCHIVE, PAGE, REPORT, RESULT, ANSWER, "probe", "setup", COMMIT, "logs", FILE)


def _own_names(folder: Path) -> list[str]:
    """The journal is last, so that a move that was cut short is taken up again."""
    return [*results.files_of_parts(folder), *_OURS]


def location(options: Options, prefix: str = "") -> Path:
    if options.out:
        return Path(options.path(options.out))
    name = _stem(options.probe) if options.probe else "command"
    variant: tuple[object, ...] = (options.command, options.args, options.backend, options.devices)
    variant += (options.with_, options.override) if options.override else (options.with_,)
    parts = [prefix, name, options.good, options.bad, "releases" if options.releases else ""]
    parts += [Path(path).name for path in (options.good_env, options.bad_env) if path]
    parts += [options.project] if options.project != DEFAULT_PACKAGE else []

    def named(hashed: str) -> Path:
        given = filter(None, [*parts, hashed[:6] if any(variant) else ""])
        words = (re.sub(r"[^\w.]+", "-", part.strip().lower())[-40:] for part in given)
        return Path(options.cwd, PARENT, "-".join(word.strip("-.") for word in words))

    older = named(format_1.hashed(variant))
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


def fitted_earlier(options: Options, folder: Path) -> tuple[str, ...]:
    """A search that has put packages on the side goes on with them."""
    if options.fresh:
        return ()
    journal = Journal(folder)
    if options.resume_from:
        with earlier.opened(Path(options.path(options.resume_from)), folder.name) as source:
            journal = Journal(source)
    stored = journal.options
    if stored is None or (stored.with_, stored.override) != (options.with_, options.override):
        return ()
    return journal.fitted


def own_paths(folder: Path, cwd: Path) -> list[Path]:
    """With `--out .`, the user's files lie beside ours."""
    if cwd.is_relative_to(folder):
        return [folder / name for name in (*_own_names(folder), ".lock", REPLACED)]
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
    # A search that is typed again adds no run to its journal, but writes its result anew.
    written = [*journals, *(journal.with_name(RESULT) for journal in journals)]
    return max(filter(Path.exists, written), key=lambda path: path.stat().st_mtime).parent


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    # Both refuse a newer format, before anything is written.
    Journal(folder)
    results.read(folder)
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


@contextmanager
def continue_journal(
    folder: Path, options: Options, setting: Setting, inputs: Inputs
) -> Iterator[tuple[Journal, str]]:
    """For a follow-up, which never starts over. Also gives what has changed since the search."""
    with _claimed(folder):
        journal = Journal(folder)
        changed = _changes(journal, setting, inputs)
        if NAMES["probe"] in changed or NAMES["setup"] in changed:
            raise BadInput(
                f"The search in {folder} cannot go on, because of a change in {_listed(changed)}."
                f"\nUndo that change, or search again:\n  {options.command_line()}"
            )
        if journal.format < FORMAT:
            journal.begin(_stored_fingerprint(journal, setting))
        if changed:
            journal.setting = digest(setting.fingerprint())
        yield journal, _listed(changed + journal.compare(inputs))


def _current_journal(
    folder: Path, options: Options, setting: Setting, inputs: Inputs, emit: Emit
) -> Journal:
    journal = Journal(folder)
    if options.resume_from:
        with earlier.opened(Path(options.path(options.resume_from)), folder.name) as source:
            journal = _resume_from(Journal(source), journal, emit)
        journal.move_to(inputs)
    if (folder / FILE).exists() and (options.fresh or _changes(journal, setting, inputs)):
        _start_over(journal, options.fresh, setting, inputs, emit)
        journal = Journal(folder)
    if not journal.id or journal.format < FORMAT:
        journal.begin(setting.fingerprint())
    edited = journal.compare(inputs)
    if journal.current():
        emit(Notice(f"Resuming: {len(journal.current())} finished runs still count."))
    if edited:
        emit(Notice(f"Runs that read another version of {_listed(edited)} do not count."))
    return journal


def _start_over(
    journal: Journal, is_asked: bool, setting: Setting, inputs: Inputs, emit: Emit
) -> None:
    """Puts the runs aside, and brings back earlier ones if they fit today's setting."""
    folder = journal.folder
    why = "as asked"
    fitting = None
    if not is_asked:
        why = f"because of a change in {_listed(_changes(journal, setting, inputs))}"
        fitting = _latest_that_fits(folder, setting, inputs)
    aside = _put_aside(folder)
    if journal.records:
        doing = "Going back to earlier runs" if fitting else "Starting over"
        emit(Notice(f"{doing}, {why}. The last runs are kept in {aside}."))
    if fitting:
        _move(fitting, folder)


def _latest_that_fits(folder: Path, setting: Setting, inputs: Inputs) -> Path | None:
    journals = sorted(folder.glob(f"earlier-*/{FILE}"), key=lambda path: -path.stat().st_mtime)
    for path in journals:
        if not _changes(Journal(path.parent), setting, inputs):
            return path.parent
    return None


def _stored_fingerprint(journal: Journal, setting: Setting) -> Fingerprint:
    if journal.format == 1:
        return format_1.upgraded(journal.fingerprint, setting)
    return journal.fingerprint


def _changes(journal: Journal, setting: Setting, inputs: Inputs) -> list[str]:
    """What keeps all of a journal's runs from counting."""
    stored = _stored_fingerprint(journal, setting)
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
    for name in _own_names(source.folder):
        path = source.folder / name
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            copy = own.folder / file.relative_to(source.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return Journal(own.folder)


def forget_earlier_runs(folder: Path) -> None:
    for journal in folder.glob(f"earlier-*/{FILE}"):
        remove(journal.parent)


def _put_aside(folder: Path) -> Path:
    places = (folder / f"earlier-{number}" for number in count(1))
    aside = next(place for place in places if not (place / FILE).exists())
    _move(folder, aside)
    return aside


def _move(source: Path, target: Path) -> None:
    # With `--out .`, the user's own logs may have joined ours.
    logs = [record.log for record in Journal(source).records.values()]
    for name in (*logs, *(name for name in _own_names(source) if name != "logs")):
        if (source / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, target / name)
