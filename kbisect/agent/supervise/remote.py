"""A Ray worker's side of a run: unpacks what arrived and supervises the probe."""

from __future__ import annotations

import io
import os
import platform
import shutil
import socket
import sys
import zipfile
from pathlib import Path
from typing import Any

from .. import describe, mixing, tether
from ..files import trial, turns
from ..wire.job import Files, Order, Placed
from . import client


def unpack(archive: bytes, folder: str) -> str:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for member in files.infolist():
            # zipfile drops ".." and leading slashes, and makes no links.
            path = files.extract(member, folder)
            if member.external_attr >> 16 & 0o100:
                os.chmod(path, 0o755)
    os.makedirs(folder, exist_ok=True)
    return folder


def run(
    order: Order,
    files: Files,
    env: dict[str, str],
    needs: dict[str, str],
    mix: tuple[int, list[str], list[str]] | None,
    home: str,
    *archives: bytes,
) -> dict[str, Any] | None:
    """`mix` counts the archives that replace packages, and names those left out and opened."""
    work, gifts, *packages = (unpack(data, f"{home}/{n}") for n, data in enumerate(archives))
    installed = describe.packages()
    unlike = {
        name: installed.get(name)
        for name, version in needs.items()
        if installed.get(name) != version
    }
    if unlike:
        return {"unlike": unlike, "host": socket.gethostname()}
    python = sys.executable
    count = mix[0] if mix else 1
    if mix:
        folder = Path(home, "mix")
        site = str(
            mixing.make_environment(folder, python, describe.sites(), packages[:count], *mix[1:])
        )
        python = str(folder / "bin" / "python")
    else:
        site = packages[0]
    if order["argv"][0] == order["python"]:
        order["argv"][0] = python
    if order["argv"][1] in (gift["path"] for gift in files["given"]):
        order["argv"][1] = work + order["argv"][1]
    job: Placed = {
        **order,
        "python": python,
        "env": {**os.environ, **env},
        "site": site,
        "side": packages[count:],
        "files": files,
        # The folder that the supervisor removes, should this worker be killed.
        "scratch": home,
        "bytecode": f"{home}/bytecode",
        "installs": f"{home}/installs",
        "pip": [sys.executable, "-m", "pip"],
    }
    os.makedirs(work + job["roots"][-1], exist_ok=True)
    lasting = os.path.expanduser("~/.cache/kbisect")
    files.update({"work": work, "gifts": gifts, "backups": f"{lasting}/kbisect-backups"})
    files["keep_in"] = os.path.expanduser("~/kbisect-replaced")
    ways = trial.try_ways(home, order["roots"])
    files["private"] = ways["private"] if files["private"] else []
    files["listener"] &= ways["listener"]
    hardware = [f"{os.cpu_count()} {platform.machine()} cores", *_gpu_names(job["env"])]
    reply = client.run_cold(job, client.RunControl(), lambda _: None)
    turns.recover(files["backups"])
    return reply and {**reply, "hardware": ", ".join(hardware)}


def _gpu_names(env: dict[str, str]) -> list[str]:
    ids = env.get("CUDA_VISIBLE_DEVICES")
    if not ids or ids == "-1":
        return []
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", f"--id={ids}", "--query-gpu=name", "--format=csv,noheader"]
        status, names = tether.run(query)
        if not status:
            return names.splitlines()
    return [f"GPU {id}" for id in ids.split(",")]
