"""Everything that a search needs before its first run, set up and later taken down."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil

from kbisect.builds.builder import Builder
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter, users_python
from kbisect.history import refs
from kbisect.history.repository import Repository
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Limits, Phase
from kbisect.model.options import Options
from kbisect.model.target import Target, digest
from kbisect.model.units import duration
from kbisect.runner import hardware, snapshot
from kbisect.runner.local import LocalRunner
from kbisect.runner.probe import Probe, load_file, load_probe
from kbisect.runner.warm import chosen_backend
from kbisect.workflow import equipment
from kbisect.workflow import folder as result_folder
from kbisect.workflow.catalog import Catalog, Commits, Published, open_repository
from kbisect.workflow.lab import Ask, Lab, Request

# Kaggle ends a session after 12 hours, and may then drop its output.
_KAGGLE_SECONDS = 11 * 3600


@dataclass(frozen=True)
class Bench:
    options: Options
    folder: Path
    scratch: Path
    probe: Probe
    setup: Probe | None
    python: Interpreter
    gpus: list[hardware.Gpu]
    catalog: Catalog
    repository: Repository | None
    lab: Lab
    local: LocalRunner
    emit: Emit

    @property
    def limits(self) -> Limits:
        return Limits(steps=self.options.steps, timeout=self.options.timeout_seconds)

    @property
    def timed(self) -> bool:
        return equipment.is_timed(self.options)

    def request(self, target: Target, phase: Phase, limits: Limits, fresh: bool = False) -> Request:
        """An untraced run, which is new and alone wherever the symptom calls for that."""
        fresh |= self.timed or self.lab.journal.cold
        return Request(target, phase, limits, fresh=fresh, timed=self.timed)

    def pinned(self, typed: str) -> Target:
        """A ref means what it meant when the search started."""
        ref = refs.tidy(typed)
        key, journal = f"{self.catalog.noun} {ref}", self.lab.journal
        if key not in journal.pins or not self.catalog.has(journal.pins[key]):
            journal.pin(key, self.catalog.resolve(ref))
        target = journal.pins[key]
        as_typed = target.name.lstrip("v") == ref.lower().lstrip("v") and not refs.as_moment(ref)
        is_hash = target.kind == "commit" and target.id.startswith(ref.lower())
        if not (as_typed or is_hash):
            meaning = target.id[:12] if target.name == ref else target.name
            self.emit(Notice(f"{ref} means {meaning}."))
        return target


@contextmanager
def open_bench(options: Options, folder: Path, emit: Emit, ask: Ask | None) -> Iterator[Bench]:
    deadline = _deadline(options, emit)
    probe = load_probe(options)
    setup = load_file(options.setup, (), options) if options.setup else None
    probes = [probe, setup] if setup else [probe]
    cache = Cache()
    with ExitStack() as stack:
        scratch = stack.enter_context(cache.in_use())
        cache.require_room()
        python = Interpreter.at(users_python(options))
        for each in probes:
            each.check_syntax(python, scratch)
        python = equipment.interpreter(options, probe, python, cache, emit)
        gpus = equipment.usable_gpus(options, python, emit)
        local = equipment.local_runner(options, probe, python, gpus, scratch, cache, emit)
        stack.callback(local.close)

        index = Index(python, cache)
        repository = None if options.releases else open_repository(options, cache, emit)
        catalog = Commits(repository) if repository else Published(options.project, index)
        stack.enter_context(result_folder.claimed(folder))
        fingerprint = _fingerprint(options, probe, setup, python, gpus)
        journal = result_folder.open_journal(folder, options, fingerprint, emit)
        journal.remember(replace(options, fresh=False, resume_from=None, resume_only=False))
        leave_out = {folder, Path(options.folder, result_folder.PARENT), cache.root}
        snapshot.take(scratch / "snapshot", probes, leave_out)

        builder = Builder(options.project, repository, index, cache, scratch)
        runner = equipment.cluster(options, python, probe, scratch) if options.ray else local
        lab = Lab(
            builder, runner, journal, partial(equipment.job, options, probe), emit, deadline, ask
        )
        stack.callback(lab.close)
        stack.callback(cache.closing.set)
        if any(each.is_notebook for each in probes) and "ipython" not in python.packages:
            builder.always.append("ipython")
        for notice in probe.notices:
            lab.note(notice)
        yield Bench(
            options, folder, scratch, probe, setup, python, gpus,
            catalog, repository, lab, local, emit,
        )  # fmt: skip


def _deadline(options: Options, emit: Emit) -> float | None:
    budget = options.budget_seconds
    if budget is None and os.environ.get("KAGGLE_KERNEL_RUN_TYPE"):
        # The session began with the container's first process.
        age = time.time() - psutil.Process(1).create_time()
        budget = max(_KAGGLE_SECONDS - age, 300) if age < 12 * 3600 else _KAGGLE_SECONDS
        emit(
            Notice(f"On Kaggle the search pauses after {duration(budget)}; --budget changes that.")
        )
    return budget and time.monotonic() + budget


def _fingerprint(
    options: Options,
    probe: Probe,
    setup: Probe | None,
    python: Interpreter,
    gpus: list[hardware.Gpu],
) -> dict[str, str]:
    """What has to stay the same for old runs to count. The keys are shown to the user."""
    beside_the_point = {"kbisect", "pip", options.project}
    packages = sorted(item for item in python.packages.items() if item[0] not in beside_the_point)
    backend = options.backend or chosen_backend(probe, dict(os.environ))
    return {
        "the probe, its imports or its arguments": probe.fingerprint,
        "the set-up": digest(setup.fingerprint, options.good) if setup else "",
        "the Python version": python.version,
        "the installed packages": digest(packages),
        "the backend": backend,
        "the package under test": options.project,
        "the devices": digest(options.wanted_devices, [gpu.name for gpu in gpus]),
    }
