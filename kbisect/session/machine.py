"""Chooses where and how probes run: the interpreter, the devices, the runner and each job."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kbisect.agent.wire.job import Order
from kbisect.builds import environments, side
from kbisect.builds.cache import Cache
from kbisect.builds.distributions import fits
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter, project_of
from kbisect.model.errors import BadInput
from kbisect.model.events import Activity, Emit, Note, Notice
from kbisect.model.observation import FIRST_SEED
from kbisect.model.options import Devices, Options
from kbisect.model.target import Build
from kbisect.probe import sources
from kbisect.probe.model import IN_SCRATCH, Probe
from kbisect.projects import backends, project_named
from kbisect.runner import hardware
from kbisect.runner.cluster import RayRunner
from kbisect.runner.file_safety import Protection
from kbisect.runner.jobs import Job, Runner
from kbisect.runner.local import LocalRunner
from kbisect.session.tester import Request
from kbisect.symptoms.base import BadIf
from kbisect.symptoms.chance import ChanceHints

_GPU_IN_USE = 0.3


@dataclass(frozen=True)
class Machine:
    """The probe, and what it runs on."""

    probe: Probe
    python: Interpreter
    gpus: list[hardware.Gpu]
    index: Index  # for that Python
    users: Interpreter  # their own, which `python` may stand in for
    beside: tuple[str, ...] = ()  # what makes the difference between the two

    @property
    def has_accelerator(self) -> bool:
        return bool(self.gpus or backends.other_accelerator(self.python))

    def hints(self, options: Options) -> ChanceHints:
        return ChanceHints(
            options.flaky, possible=self.has_accelerator or self.probe.leaves_to_chance
        )


def interpreter(
    options: Options,
    fitted: Sequence[str],
    probe: Probe,
    users: Interpreter,
    cache: Cache,
    emit: Emit,
) -> tuple[Interpreter, list[str]]:
    """The Python that runs the probe, and what was installed to make it."""
    header = None
    if not (options.python or options.good_env):
        header = sources.inline_requirements(probe.text, probe.name)
    if not header and not options.with_:
        return _users_but_for(options, fitted, probe, Index(users, cache), emit)
    requirements, pythons = header or ([], "")
    given = [*options.with_, *options.override]
    chosen = {canonicalize_name(Requirement(line).name) for line in given}
    kept = [
        line for line in requirements if canonicalize_name(Requirement(line).name) not in chosen
    ]
    wanted = _accelerated([*kept, *given], options, users, emit)
    return environments.managed(wanted, pythons, users, cache, emit), wanted


def _users_but_for(
    options: Options, fitted: Sequence[str], probe: Probe, index: Index, emit: Emit
) -> tuple[Interpreter, list[str]]:
    """The user's environment, but for what they override and what had to be fitted."""
    users = index.python
    project = project_named(options.project)
    wanted = list(options.override)
    for line in fitted:
        line = backends.as_installed(line, users)
        name = Requirement(line).name
        if not fits(users.version_of(name), Requirement(line).specifier):
            wanted.append(line)
            said = f"Your {name} {users.version_of(name)} does not fit these versions of "
            emit(Note(f"{said}{project.title}, so the runs use {line}, installed on the side."))
    if not wanted:
        return users, []
    if any(Requirement(line).name in backends.KNOWN_TO_WORK for line in wanted):
        wanted = _accelerated(wanted, options, users, emit)
    used = {*map(project_of, probe.imports), *project.imports}
    emit(Activity(f"Installing {' '.join(wanted)} on the side"))
    python = side.overriding(wanted, used - {options.project}, index)
    named = {canonicalize_name(Requirement(line).name) for line in wanted}
    for name, version in python.packages.items():
        if name not in named and users.packages.get(name, version) != version:
            wanted.append(f"{name}=={version}")
    return python, wanted


def _accelerated(lines: list[str], options: Options, users: Interpreter, emit: Emit) -> list[str]:
    """A plain `jax` or `tensorflow` would run on the CPU."""
    wanted = options.wanted_devices
    if wanted and wanted.kind == "cpu":
        return lines
    other = backends.other_accelerator(users)
    if other:
        emit(Note(
            f"kbisect cannot add {other} support to an environment of its own. Name its packages "
            "with --with, or the probe runs on the CPU."
        ))  # fmt: skip
    elif hardware.visible_gpus():
        lines = list(map(backends.with_cuda, lines))
        for line in filter(backends.lacks_cuda, lines):
            emit(Note(f"{line} brings no CUDA libraries, so it may run on the CPU."))
    return lines


def usable_gpus(options: Options, python: Interpreter, emit: Emit) -> list[hardware.Gpu]:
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


def local_runner(
    options: Options,
    bad_if: BadIf,
    here: Machine,
    protection: Protection,
    scratch: Path,
    cache: Cache,
    emit: Emit,
) -> LocalRunner:
    slots = _local_slots(options, bad_if, here.gpus, emit)
    bytecode = cache.root / "bytecode"
    spare = _may_use_idle_core(options, bad_if, here)
    local = LocalRunner(
        here.python, here.probe, protection, scratch, bytecode, here.gpus, slots, spare, emit
    )
    project = project_named(options.project)
    is_cold = options.cold or options.flaky or options.ask or options.ray or bad_if.timed
    # Between two environments, the backend itself differs from run to run.
    if project.may_start_warm(here.python) and not (is_cold or options.good_env):
        local.warm_up(project.module, _probe_env(options))
    return local


def _local_slots(options: Options, bad_if: BadIf, gpus: list[hardware.Gpu], emit: Emit) -> int:
    asked = options.jobs or 1
    wanted = options.wanted_devices
    slots = asked
    why = ""
    if bad_if.timed or options.ask or (wanted and wanted.kind == "tpu"):
        slots = 1
        why = "each run needs the machine to itself"
    elif wanted and gpus:
        slots = min(asked, len(gpus) // wanted.count)
        why = f"there are {len(gpus)} GPUs"
    if slots < asked and not options.ray:
        emit(Notice(f"Running {slots} at a time, not {asked}: {why}."))
    return slots


def _may_use_idle_core(options: Options, bad_if: BadIf, here: Machine) -> bool:
    """Only for a probe on the CPU whose verdict cannot depend on what runs beside it."""
    by_the_clock = bad_if.timed or bad_if.needs_timeout or options.timeout
    if by_the_clock or options.jobs or options.ask or options.flaky or options.good_env:
        return False
    return hardware.cores() > 1 and not here.hints(options).possible


def cluster(options: Options, here: Machine, protection: Protection, scratch: Path) -> Runner:
    wanted = options.wanted_devices
    if wanted and wanted.kind == "tpu":
        raise BadInput("--ray does not assign TPUs.\nRun on the TPU machine itself, without --ray.")
    gpus = wanted.count if wanted and wanted.kind == "gpu" else 0
    return RayRunner(options.ray or "", here.python, protection, scratch, gpus, options.jobs)


def _probe_env(options: Options) -> dict[str, str]:
    env = {
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "MPLBACKEND": "agg",
    }
    if options.backend:
        env[backends.VARIABLE] = options.backend
    if options.wanted_devices and options.wanted_devices.kind == "cpu":
        env.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    return env


def job(options: Options, bad_if: BadIf, here: Machine, request: Request, build: Build) -> Job:
    condition = request.condition
    probe = request.probe or here.probe
    python = build.python or here.python.executable
    if condition.users_python:
        python = here.users.executable
    devices = _device_counts(options.wanted_devices, request)
    env = _probe_env(options) | dict(build.env + condition.env)
    unset = []
    if probe.stands_alone:  # it has to bring its settings along, as on another machine
        unset = [name for name in backends.tuning(os.environ) if name not in env]
        if backends.unusual_settings(os.environ):
            env[backends.HOME_VARIABLE] = f"{IN_SCRATCH}settings"
    is_plain = request.plain or request.timed
    order: Order = {
        "argv": probe.argv if probe.shell else [python, *probe.argv],
        "launcher": probe.launcher,
        "python": python,
        "cwd": f"{IN_SCRATCH}empty" if probe.stands_alone else str(probe.folders[-1]),
        "roots": [str(root) for root in probe.folders],
        "module": build.module,
        "stands_for": build.stands_for,
        "mixed": bool(build.python),
        "limits": asdict(request.limits),
        "trace": request.trace,
        "hooks": list(condition.hooks),
        "values": not request.timed,  # reading them would wait for the GPU at every step
        "cpus": devices.get("cpu", 0),
        "seed": request.seed or FIRST_SEED,
        "only": list(request.only),
        "early_differences": list(request.early_differences),
        "wanted": bad_if.argument,
        "unset": unset,
        "colab": probe.needs_colab,
        "keep": "",
        "verbose": options.verbose or options.ask,
    }
    if is_plain:
        order.update({"only": [], "early_differences": []})
    # A fork of the warm start has the usual Python and settings.
    is_unusual = any((condition.name, build.stands_for, unset, backends.HOME_VARIABLE in env))
    return Job(
        probe,
        build,
        order,
        env=env,
        cold=is_plain or is_unusual,
        timed=request.timed,
        gpus=devices.get("gpu", 0),
        required=None if condition.name else _accelerators(options),
    )


def _device_counts(wanted: Devices | None, request: Request) -> dict[str, int]:
    makes_its_own = request.probe and request.probe.stands_alone
    if wanted is None or (wanted.kind == "cpu" and makes_its_own):
        return {}
    return {wanted.kind: 1 if request.condition.one_device else wanted.count}


def _accelerators(options: Options) -> Devices | None:
    wanted = options.wanted_devices
    return wanted if wanted and wanted.kind != "cpu" else None
