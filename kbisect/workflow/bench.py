"""Everything that a search needs before its first run, set up and later taken down."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kbisect.builds import environments
from kbisect.builds.builder import Builder
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter, users_python
from kbisect.history import refs
from kbisect.history.repository import Repository
from kbisect.model.errors import BadInput
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Limits, Phase
from kbisect.model.options import Options
from kbisect.model.target import Build, Target, digest
from kbisect.model.units import duration
from kbisect.runner import hardware, snapshot, sources
from kbisect.runner.jobs import Job, Runner
from kbisect.runner.local import LocalRunner
from kbisect.runner.probe import Probe, load_file, load_probe
from kbisect.runner.warm import chosen_backend
from kbisect.symptoms.numbers import Quantity
from kbisect.workflow import folder as result_folder
from kbisect.workflow.catalog import Catalog, Commits, Published, open_repository
from kbisect.workflow.lab import Ask, Lab, Request

# Kaggle ends a session after 12 hours, and may then drop its output.
_KAGGLE_SECONDS = 11 * 3600
_GPU_IN_USE = 0.3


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
        return _is_timed(self.options)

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


def _is_timed(options: Options) -> bool:
    quantity = Quantity.of(options.symptom)
    return bool(quantity and quantity.costly)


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
        python = _environment(options, probe, python, cache, emit)
        gpus = _gpus(options, python, emit)
        local = LocalRunner(
            python, probe, Path(options.folder), scratch, cache.root / "bytecode", gpus,
            _local_slots(options, gpus, emit), emit,
        )  # fmt: skip
        stack.callback(local.close)
        if _may_start_warm(options, python):
            local.warm_up(_probe_env(options))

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
        runner = _cluster(options, python, probe, scratch) if options.ray else local
        lab = Lab(builder, runner, journal, partial(_job, options, probe), emit, deadline, ask)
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


def _environment(
    options: Options, probe: Probe, users: Interpreter, cache: Cache, emit: Emit
) -> Interpreter:
    header = None if options.python else sources.inline_requirements(probe.text, probe.name)
    if not header and not options.with_:
        return users
    requirements, pythons = header or ([], "")
    chosen = {canonicalize_name(Requirement(line).name) for line in options.with_}
    kept = [
        line for line in requirements if canonicalize_name(Requirement(line).name) not in chosen
    ]
    return environments.managed([*kept, *options.with_], pythons, users, cache, emit)


def _gpus(options: Options, python: Interpreter, emit: Emit) -> list[hardware.Gpu]:
    wanted = options.wanted_devices
    if options.ray:
        return []
    gpus = [] if wanted and wanted.kind != "gpu" else hardware.visible_gpus()
    hardware.require(wanted, gpus, python)
    for gpu in gpus:
        if gpu.used > _GPU_IN_USE:
            emit(Notice(
                f"Another process holds {gpu.used:.0%} of the memory of GPU {gpu.id}, so probes "
                "may run out. If it is this notebook's kernel, restart the kernel and run kbisect "
                "before anything imports a backend."
            ))  # fmt: skip
    return gpus


def _local_slots(options: Options, gpus: list[hardware.Gpu], emit: Emit) -> int:
    asked, wanted = options.jobs or 1, options.wanted_devices
    slots, why = asked, ""
    if _is_timed(options) or options.ask or (wanted and wanted.kind == "tpu"):
        slots, why = 1, "each run needs the machine to itself"
    elif wanted and gpus:
        slots, why = min(asked, len(gpus) // wanted.count), f"there are {len(gpus)} GPUs"
    if slots < asked and not options.ray:
        emit(Notice(f"Running {slots} at a time, not {asked}: {why}."))
    return slots


def _may_start_warm(options: Options, python: Interpreter) -> bool:
    if options.cold or options.flaky or options.ask or options.ray or options.project != "keras":
        return False
    # Up to 2.15, importing TensorFlow loads all of Keras and keeps hold of it.
    paired = re.match(r"2\.(\d|1[0-5])\.", python.version_of("tensorflow") or "")
    return not (paired or _is_timed(options) or os.environ.get("TF_USE_LEGACY_KERAS"))


def _cluster(options: Options, python: Interpreter, probe: Probe, scratch: Path) -> Runner:
    from kbisect.runner.cluster import RayRunner

    wanted = options.wanted_devices
    if wanted and wanted.kind == "tpu":
        raise BadInput("--ray does not assign TPUs.\nRun on the TPU machine itself, without --ray.")
    gpus = wanted.count if wanted and wanted.kind == "gpu" else 0
    return RayRunner(options.ray or "", python, probe.folders, scratch, gpus, options.jobs)


def _probe_env(options: Options) -> dict[str, str]:
    env = {
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "MPLBACKEND": "agg",
    }
    if options.backend:
        env["KERAS_BACKEND"] = options.backend
    if options.project == "tf-keras":
        env["TF_USE_LEGACY_KERAS"] = "1"
    if options.wanted_devices and options.wanted_devices.kind == "cpu":
        env.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    return env


def _job(options: Options, probe: Probe, request: Request, build: Build) -> Job:
    wanted, condition = options.wanted_devices, request.condition
    count = {wanted.kind: 1 if condition.one_device else wanted.count} if wanted else {}
    return Job(
        probe,
        build,
        request.limits,
        fresh=request.fresh or bool(condition.name),
        trace=request.trace,
        timed=request.timed,
        env={**_probe_env(options), **dict(condition.env)},
        cpus=count.get("cpu", 0),
        gpus=count.get("gpu", 0),
        eager=condition.eager,
        wanted=options.symptom.argument,
        verbose=options.verbose or options.ask,
    )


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
