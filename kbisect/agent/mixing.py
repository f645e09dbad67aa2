"""Links an environment together from the user's packages and others that take their place.

A package is known here by the path of its .dist-info.
"""

from __future__ import annotations

import csv
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from . import tether
from .describe import canonical

_SCRIPT = """import functools, importlib, sys
sys.argv[0] = {path!r}
del sys.path[0]
sys.exit(functools.reduce(getattr, {function!r}.split("."), importlib.import_module({module!r}))())
"""


def installed_in(sites: Iterable[str | Path]) -> dict[str, list[Path]]:
    """The copies of each package, starting with the one that Python would import."""
    found: dict[str, list[Path]] = defaultdict(list)
    for info in (info for site in sites for info in sorted(Path(site).glob("*.*-info"))):
        found[canonical(info.stem.partition("-")[0])].append(info)
    return dict(found)


def files_of(info: Path) -> list[str]:
    """Relative to the folder that holds it. Debian and conda may record only the top level."""
    read = metadata.Distribution.at(info).read_text
    listed = [row[0] for row in csv.reader((read("RECORD") or "").splitlines()) if row]
    if not listed:
        tops = [*(read("top_level.txt") or "").split(), info.name]
        found = (path for top in tops for path in info.parent.glob(f"{top}*/**/*"))
        listed = [str(path.relative_to(info.parent)) for path in found]
        listed = [file for file in listed if file.partition("/")[0] in tops]
        listed += [f"{top}.py" for top in tops] + [info.name]
    return [file for file in listed if not file.startswith(("..", "/"))]


def make_environment(
    folder: Path,
    python: str,
    sites: Sequence[str],
    added: Sequence[str],
    left_out: Iterable[str],
    opened: Iterable[str],
) -> Path:
    """Returns its folder of packages: those in `added`, and then those of the user's `sites`.

    `left_out` and `opened` name packages of the user's, as `link_together` takes them.
    """
    status, output = tether.run([python, "-m", "venv", "--without-pip", str(folder)])
    if status:
        raise ChildProcessError(output.strip())
    site = next(folder.glob("lib/*/site-packages"))
    users = installed_in(sites)
    new = installed_in(added)
    link_together(
        site,
        [*added, *sites],
        [info for name in {*new, *left_out} for info in users.get(name, ())],
        [info[0] for info in new.values()] + [users[name][0] for name in opened if name in users],
    )
    _add_scripts(folder, site)
    return site


def _add_scripts(folder: Path, site: Path) -> None:
    """An installed command such as torchrun names the Python that installed it, not this one."""
    python = shlex.quote(str(folder / "bin" / "python"))
    for info, *_ in installed_in([site]).values():
        for script in metadata.Distribution.at(info).entry_points:
            path = folder / "bin" / Path(script.name).name
            if script.group == "console_scripts" and script.attr and not os.path.lexists(path):
                code = _SCRIPT.format(path=str(path), module=script.module, function=script.attr)
                path.write_text(f'#!/bin/sh\nexec {python} -c {shlex.quote(code)} "$@"\n')
                path.chmod(0o755)


def _native_folders(info: Path) -> set[str]:
    """Its packages' own folders, and all on the way to a shared library."""
    anchors = (f for f in files_of(info) if re.search(r"\.so(\.|$)|^[^/]+/__init__\.py$", f))
    parents = {parent for file in anchors for parent in list(Path(file).parents)[:-1]}
    return {f"{info.parent}/{parent}" for parent in parents}


def link_together(
    site: Path,
    folders: Sequence[str],
    left_out: Iterable[Path],
    opened: Iterable[Path],
) -> None:
    """Fills `site` with links to what these folders hold, where the first has its way.

    Native code finds its neighbours through `..`, which leads out of `site` from behind a link to
    a folder. So the `opened` packages get real folders on the way to their libraries.
    """
    real = {folder for info in opened for folder in _native_folders(info)}
    hidden = {f"{info.parent}/{file}" for info in left_out for file in files_of(info)}
    touched: set[str] = set()
    for path in hidden:
        while (path := os.path.dirname(path)) not in touched:
            touched.add(path)

    def is_gone(path: str) -> bool:
        if path not in touched:
            return path in hidden
        names = os.listdir(path) if os.path.isdir(path) else []
        inside = {f"{path}/{name}" for name in names if name != "__pycache__"}
        return path.endswith("-info") or _has_code(path, hidden) or all(map(is_gone, inside))

    def link(target: str, sources: Sequence[str]) -> None:
        entries: dict[str, list[str]] = defaultdict(list)
        for source in filter(os.path.isdir, sources):
            for name in os.listdir(source):
                if name != "__pycache__" and name[0] != "." and not is_gone(f"{source}/{name}"):
                    entries[name].append(f"{source}/{name}")
        for name, (first, *more) in entries.items():
            shared = (more or first in touched) and os.path.isdir(first) and not _has_code(first)
            if shared and not name.endswith("-info"):
                os.mkdir(f"{target}/{name}")
                link(f"{target}/{name}", [first, *more])
            elif first in real:
                os.mkdir(f"{target}/{name}")
                link(f"{target}/{name}", [first])
            else:
                os.symlink(first, f"{target}/{name}")

    link(str(site), folders)


def _has_code(folder: str, among: set[str] | None = None) -> bool:
    """Whether one project owns it. Projects that share a folder leave its `__init__.py` empty."""
    init = f"{folder}/__init__.py"
    return (among is None or init in among) and os.path.isfile(init) and os.path.getsize(init) > 1
