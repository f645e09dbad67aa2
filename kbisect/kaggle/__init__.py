"""Writes a folder that `kaggle kernels push` takes as it is."""

import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kbisect.history import clones, refs
from kbisect.kaggle import notebook, offline
from kbisect.model.errors import BadInput
from kbisect.model.events import Emit, Notice
from kbisect.model.options import Options
from kbisect.model.target import digest
from kbisect.probe.load import load_file, load_probe
from kbisect.probe.model import Probe
from kbisect.projects import project_named
from kbisect.store.folder import location
from kbisect.store.results import write
from kbisect.symptoms import table

_ANONYMOUS = "your-user-name"
_USES_GPUS = re.compile(r"MirroredStrategy|DataParallel|ModelParallel|\b(?i:gpu|cuda)\b")


def write_folder(
    options: Options, target: str, user: str | None, no_internet: bool, emit: Emit
) -> str:
    """Returns what to do next."""
    options.check()
    project_named(options.project).check(options)
    table.parse(options.bad_if)
    _check_ends(options, no_internet)
    probe = load_probe(options)
    probes = [probe, load_file(options.setup, (), options)] if options.setup else [probe]
    machine = _machine(options, probe)
    folder = Path(options.path(target))
    name = location(options).name
    # A title has 50 characters at most, and two probes may have the same name.
    mark = digest(name, options.path(options.probe or "."), options.bad_if)[:6]
    slug = re.sub(r"[^a-z0-9]+", "-", f"kbisect-{name}"[:37] + f"-{mark}")
    user = user or _configured_user() or _ANONYMOUS
    data_set = f"{user}/{slug}-data"
    files, options = notebook.carried_files(probes, options)
    if no_internet:
        options = offline.write_data_set(options, probe, folder / "dataset", data_set, emit)
    options = replace(options, repo=options.repo if not no_internet else None)
    write(folder / "kbisect.ipynb", notebook.compose(options, name, files, probe, no_internet))
    metadata = {
        "id": f"{user}/{slug}",
        "title": slug,
        "code_file": "kbisect.ipynb",
        "language": "python",
        "kernel_type": "notebook",
        "is_private": True,
        "enable_gpu": machine == "gpu",
        "enable_tpu": machine == "tpu",
        **({"machine_shape": "NvidiaTeslaT4"} if machine == "gpu" else {}),
        "enable_internet": not no_internet,
        "dataset_sources": [data_set] if no_internet else [],
        "kernel_sources": [],
    }
    write(folder / "kernel-metadata.json", json.dumps(metadata, indent=2) + "\n")
    if user == _ANONYMOUS:
        emit(Notice("Your Kaggle user name is unknown. To push, run this again with --user NAME."))
    commands = _upload(f"{target}/dataset", data_set) if no_internet else []
    commands.append(f"kaggle kernels push -p {shlex.quote(target)}")
    asks = {"gpu": "two T4s", "tpu": "a TPU"}.get(machine, "no GPU (--devices gpu:2 asks for two)")
    carried = ", ".join(files) or "no files"
    return (
        f"Wrote a private notebook that asks for {asks}. It carries {carried}; "
        "attach any data on Kaggle. To start it:\n  " + "\n  ".join(commands)
    )


def _upload(folder: str, data_set: str) -> list[str]:
    """`create` refuses a data set that exists, and both return before it can be attached."""
    folder = shlex.quote(folder)
    status = f"kaggle datasets status {shlex.quote(data_set)}"
    return [
        f"if {status}; then kaggle datasets version -p {folder} -m kbisect; "
        f"else kaggle datasets create -p {folder}; fi",
        f"until {status} | grep -xE 'ready|failed'; do sleep 10; done",
    ]


def _check_ends(options: Options, no_internet: bool) -> None:
    if not options.bad or (no_internet and not options.good):
        raise BadInput(
            "Kaggle has another Keras installed than this machine, so there is no default.\n"
            "Name them, as in --good 3.6.0 --bad 3.7.0."
        )
    for ref in filter(None, (options.good, options.bad)):
        refs.tidy(ref)
    if options.repo and not (no_internet or clones.is_url(options.repo)):
        raise BadInput(
            f"Kaggle cannot see {options.repo}.\n"
            "Give --repo a URL, leave it out, or add --offline to send the history along."
        )


def _machine(options: Options, probe: Probe) -> str:
    wanted = options.wanted_devices
    if wanted and wanted.kind == "gpu" and wanted.count > 2:
        raise BadInput(f"Kaggle offers two GPUs.\nUse --devices gpu:2 or cpu:{wanted.count}.")
    uses_gpus = any(map(_USES_GPUS.search, probe.sources.values()))
    if wanted:
        return wanted.kind
    return "gpu" if uses_gpus else "cpu"


def _configured_user() -> str | None:
    newer = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "kaggle")
    chosen = os.environ.get("KAGGLE_CONFIG_DIR")
    for folder in [Path(chosen)] if chosen else [Path.home() / ".kaggle", newer]:
        with suppress(OSError, ValueError, KeyError):
            return os.environ.get("KAGGLE_USERNAME") or str(
                json.loads((folder / "kaggle.json").read_bytes())["username"]
            )
    return None
