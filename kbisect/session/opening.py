"""Sets up what a search needs before its first run, and takes it down afterwards."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache as lazily
from functools import partial
from pathlib import Path

import psutil

from kbisect.agent.hooks.credentials import holds_credentials
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter, users_python
from kbisect.history.repository import Repository
from kbisect.model.events import Emit, Note, Notes, Notice
from kbisect.model.options import Options
from kbisect.model.units import duration
from kbisect.probe import credential_files, history_file
from kbisect.probe.load import load_file, load_probe
from kbisect.probe.model import Probe
from kbisect.probe.syntax import check_syntax
from kbisect.projects import project_named
from kbisect.projects.standard_build import Compiled
from kbisect.runner.file_safety import Protection
from kbisect.runner.restores import finish_restores
from kbisect.runner.warm import chosen_backend
from kbisect.session import machine
from kbisect.session.attempts import Attempts
from kbisect.session.builder import Builder
from kbisect.session.catalog import Catalog, open_catalog
from kbisect.session.machine import Machine
from kbisect.session.mixes import open_mixer
from kbisect.session.repositories import compiled, open_repository
from kbisect.session.scheduler import Ask, Scheduler
from kbisect.session.setup_script import SetUpScript
from kbisect.session.tester import Tester
from kbisect.store import results
from kbisect.store.fingerprint import Setting
from kbisect.store.folder import PARENT, continue_journal, open_journal, own_paths
from kbisect.store.inputs import Inputs
from kbisect.store.journal import Journal
from kbisect.symptoms import table
from kbisect.symptoms.base import BadIf

# Kaggle ends a notebook after so many hours, and may then drop its output.
_KAGGLE_HOURS = 12
_KAGGLE_TPU_HOURS = 9


@dataclass(frozen=True)
class Command:
    """What all sessions of one command share."""

    emit: Emit
    ask: Ask | None = None
    deadline: float | None = None  # on the monotonic clock


@dataclass(frozen=True)
class Session:
    """All that a search works with. A function is handed only what it uses."""

    options: Options
    wanted: BadIf
    folder: Path
    notes: Notes
    here: Machine
    builder: Builder
    catalog: Catalog
    journal: Journal
    tester: Tester
    setup: SetUpScript | None
    changed: str  # for a follow-up, what is not as it was in the search


@contextmanager
def open_session(
    options: Options,
    folder: Path,
    command: Command,
    fitted: tuple[str, ...] = (),
    is_follow_up: bool = False,
) -> Iterator[Session]:
    """`fitted` are requirements that stand in for some of the user's packages."""
    wanted = table.parse(options.bad_if, options.ask)
    project = project_named(options.project)
    emit = Notes(command.emit)
    cache = Cache()
    # These are opened as late as possible, so that the warm start imports while git works.
    users_own = lazily(lambda: Interpreter.at(users_python(options)))
    history = lazily(
        lambda: open_repository(options, lambda: Index(users_own(), cache), cache, emit)
    )
    probe, script = _load_probes(options, history)
    emit.names = probe.cell_names
    probes = [probe, script] if script else [probe]
    with ExitStack() as stack:
        scratch = stack.enter_context(cache.in_use())
        finish_restores(cache.backups, emit)
        cache.require_room()
        users = users_own()
        project.check(options, users)
        python, beside = machine.interpreter(options, fitted, probe, users, cache, emit)
        for code in probes:
            check_syntax(code, python, scratch)
        gpus = machine.usable_gpus(options, python, emit)
        here = Machine(probe, python, gpus, Index(python, cache), users, tuple(beside))
        protection = _protection(probes, folder, Path(options.cwd), cache, scratch, emit)
        stack.callback(protection.close)
        local = machine.local_runner(options, wanted, here, protection, scratch, cache, emit)
        stack.callback(local.close)

        repository = None if options.releases or options.good_env else history()
        builder = Builder(project, repository, here.index, cache, scratch)
        builder.always += [n for probe in probes for n in probe.needs if n not in python.packages]
        if options.good_env:
            builder.mixer = open_mixer(options, emit, builder, probe)
        setting = _setting(options, here, script, builder)
        inputs = Inputs(options.cwd, [folder, Path(options.cwd, PARENT), cache.root], cache.backups)
        changed = ""
        if is_follow_up:
            journal, changed = stack.enter_context(
                continue_journal(folder, options, setting, inputs)
            )
        else:
            journal = stack.enter_context(open_journal(folder, options, setting, inputs, emit))
            journal.remember(replace(options, fresh=False, resume_from=None), fitted)
        _learn_secrets(probes, journal)
        _save_sources(probes, folder)

        job_for = partial(machine.job, options, wanted, here)
        attempts = Attempts(
            builder, local, job_for, lambda *run: inputs.of_run(protection.inputs(*run)), emit
        )
        setup = None
        if script:
            setup = SetUpScript(script, attempts, protection, journal, command.deadline)
        if options.ray:
            cluster = machine.cluster(options, here, protection, scratch)
            stack.callback(cluster.close)
            attempts = replace(attempts, runner=cluster)
        tester = Scheduler(attempts, journal, emit, command.deadline, command.ask)
        stack.callback(tester.close)
        stack.callback(cache.closing.set)
        for notice in probe.notices:
            emit(Note(notice))
        catalog = open_catalog(builder, journal, emit)
        try:
            yield Session(
                options,
                wanted,
                folder,
                emit,
                here,
                builder,
                catalog,
                journal,
                tester,
                setup,
                changed,
            )
            _save_sources(probes, folder)  # again, since the runs may have read more secrets
        except Compiled:
            raise compiled(options) from None


def _load_probes(options: Options, history: Callable[[], Repository]) -> tuple[Probe, Probe | None]:
    """The probe and the script of `--setup`."""
    from_history = None
    if history_file.names_one(options):
        from_history = history_file.fetch(options, history())
    probe = load_probe(options, from_history)
    if not options.setup:
        return probe, None
    return probe, load_file(options.setup, (), options, probe.folders[-1])


def _protection(
    probes: list[Probe], folder: Path, cwd: Path, cache: Cache, scratch: Path, emit: Emit
) -> Protection:
    ours = [*own_paths(folder, cwd), cwd / PARENT, *cache.own_paths]
    return Protection(probes, ours, scratch, cache.backups, folder / results.REPLACED, emit)


def _learn_secrets(probes: list[Probe], journal: Journal) -> None:
    read = [file for record in journal.records.values() for file in record.run.credentials]
    for probe in probes:
        named = [path for path in probe.sources if holds_credentials(str(path))]
        probe.learn_secrets([*read, *named, *credential_files.beside(probe.folders)])


def _save_sources(probes: list[Probe], folder: Path) -> None:
    shareable = {path: text for probe in probes for path, text in probe.shareable.items()}
    results.save_sources(folder, shareable)


def deadline_of(options: Options, emit: Emit) -> float | None:
    budget = options.budget_seconds
    if budget is None and os.environ.get("KAGGLE_KERNEL_RUN_TYPE"):
        on_tpu = "ISTPUVM" in os.environ or "TPU_NAME" in os.environ
        on_tpu |= "tpu" in (options.devices or "").lower()
        limit = 3600 * (_KAGGLE_TPU_HOURS if on_tpu else _KAGGLE_HOURS)
        # The notebook began with the container's first process.
        age = time.time() - psutil.Process(1).create_time()
        budget = max(limit - 3600 - (age if age < limit else 0), 300)
        emit(
            Notice(f"On Kaggle the search pauses after {duration(budget)}; --budget changes that.")
        )
    return budget and time.monotonic() + budget


def _setting(options: Options, here: Machine, setup: Probe | None, builder: Builder) -> Setting:
    beside_the_point = {"kbisect", "pip", options.project}
    return Setting(
        probe=here.probe.code,
        setup=setup.code if setup else None,
        good=options.good,
        python=here.python.version,
        packages=sorted(p for p in here.python.packages.items() if p[0] not in beside_the_point),
        backend=options.backend or chosen_backend(here.probe, os.environ),
        project=options.project,
        devices=options.wanted_devices,
        gpus=[gpu.name for gpu in here.gpus],
        environments=builder.mixer.ends if builder.mixer else "",
    )
