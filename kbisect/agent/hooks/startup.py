"""What the agent sets up inside a probe, before the probe's first line.

Every Python of every run pays for the imports here, so what few of them need is imported late.
"""

from __future__ import annotations

import atexit
import faulthandler
import functools
import os
import sys
import warnings
from typing import Any, Callable

from ..files import downloads
from ..wire import channel
from ..wire.excerpts import head
from ..wire.job import NOT_THE_PRODUCT, Job, current_job
from . import (
    colab,
    devices,
    errors,
    fit_logs,
    imports,
    interrupts,
    optional,
    origins,
    prints,
    reads,
    script,
    seeds,
    sources,
    suites,
    tracer,
)
from .imports import Census, Importer, time_imports


def start_new_python() -> None:
    start()
    script.run_if_edited()


def start() -> None:
    try:
        job = current_job()
    except OSError:  # the run is over
        return
    channel.connect(job["events"])
    sys.path += job["side"]
    importer = Importer(_built_names(job), job["site"], job["bytecode"])
    sys.meta_path[:0] = [Census(), importer] if job["mixed"] else [importer]
    sources.keep_to(job["sources"], importer)

    stacks = os.open(job["stacks"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    faulthandler.enable(stacks)
    faulthandler.register(channel.DUMP_STACKS, stacks)
    channel.send("started", pid=os.getpid())
    devices.versioned.append(job["module"])
    importer.after(job["module"], _imported)
    # Registered this late, it runs before JAX forgets its devices on the way out.
    importer.after(job["module"], lambda _: atexit.register(devices.report))
    # Again at the end, in case another import hook got ahead of ours.
    atexit.register(_report_import, job["module"], importer.built)

    origins.add_libraries([job["site"], *job["side"]])
    atexit.register(lambda: channel.send("leaving"))
    _watch_warnings()
    prints.watch()
    report_draws = seeds.seed_all(job["seed"], importer)
    seeds.watch_entropy(job["site"])
    suites.only[:] = job["only"]
    importer.after("unittest.result", suites.watch_unittest)
    importer.after("pip._internal.cli.main", functools.partial(_send_pip_aside, job))
    importer.after("uv", functools.partial(_send_uv_to_shim, job))
    if job["colab"]:
        colab.stand_in()
    _audit(job, importer)
    if job["cpus"]:
        devices.simulate(job["cpus"], importer)
    wake = tracer.start(job["site"]) if job["trace"] else lambda: None
    fit_logs.watch(importer, wake, report_draws, read_values=job["values"])
    time_imports()
    if job["stands_for"]:
        imports.redirect_users_imports(job["stands_for"], job["module"])
    for name in job["hooks"]:
        optional.HOOKS[name](job, importer)


def _audit(job: Job, importer: Importer) -> None:
    ours = [job["bytecode"], job["installs"], job["files"]["backups"], *job["downloads"]]
    ours += [job["events"], job["files"]["gifts"], "/dev", "/proc", "/sys"]
    reader = reads.Reader(ours)

    def uncaught(hook: object, kind: type, error: BaseException, trace: Any) -> None:
        if isinstance(error, ModuleNotFoundError) and error.name:
            reader.missed_module(error.name)
        channel.send("error", error=errors.described(error, trace))

    derived = downloads.Derived(job["site"], downloads.of_keras(os.environ))
    hooks: dict[str, list[Callable[..., None]]] = {
        "open": [reader.opened, seeds.note_device, derived.opened],
        "os.mkdir": [derived.making],
        "os.listdir": [reader.listed],
        "os.scandir": [reader.listed],
        "sqlite3.connect": [reader.opened],
        "h5py.File": [reader.opened_by_h5py],
        "sys.excepthook": [uncaught],
    }
    if job["files"]["listener"]:
        interrupts.retry_interrupted_calls(importer)
    else:
        from ..files import write_hooks

        for event, hook in write_hooks.WriteHooks(job, importer).audited().items():
            hooks.setdefault(event, []).append(hook)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in hooks:
            for hook in hooks[event]:
                hook(*arguments)

    sys.addaudithook(audit)
    importer.after("h5py", _audit_h5py)


def _audit_h5py(h5py: Any) -> None:
    """It opens files from native code, which raises no audit event."""
    create = h5py.File.__init__

    @functools.wraps(create)
    def audited(file: Any, name: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> None:
        sys.audit("h5py.File", name, mode)
        create(file, name, mode, *args, **kwargs)

    h5py.File.__init__ = audited


def _send_pip_aside(job: Job, module: Any) -> None:
    from .. import side_pip

    side_pip.take_over(job, module)


def _send_uv_to_shim(job: Job, module: Any) -> None:
    """`python -m uv`, which IPython's %uv runs, would go straight to the real program."""
    shim = os.path.join(job["scratch"], "bin", "uv")
    module.find_uv_bin = lambda: shim


def _built_names(job: Job) -> list[str]:
    """All that the wheel holds. A mix is a whole environment, which needs no such care."""
    names = {job["module"].partition(".")[0]}
    if not job["mixed"]:
        stems = (entry.partition(".")[0] for entry in os.listdir(job["site"]))
        names.update(stem for stem in stems if stem.isidentifier() and stem not in NOT_THE_PRODUCT)
    return sorted(names)


def _report_import(main: str, built: list[str]) -> None:
    """A probe may use only another of the wheel's packages."""
    modules = (sys.modules.get(name) for name in (main, *built))
    with_code = (module for module in modules if getattr(module, "__dict__", {}).get("__file__"))
    _imported(next(with_code, None))


def _imported(module: Any) -> None:
    if module is not None:
        channel.send("imported", file=str(getattr(module, "__file__", None)))
    devices.report()


def _watch_warnings() -> None:
    show = warnings._showwarnmsg  # type: ignore[attr-defined]

    def show_and_send(warning: warnings.WarningMessage) -> None:
        show(warning)
        channel.send("warning", text=head(f"{warning.category.__name__}: {warning.message}", 1000))

    warnings._showwarnmsg = show_and_send  # type: ignore[attr-defined]
