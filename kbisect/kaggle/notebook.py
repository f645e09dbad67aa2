"""A notebook that carries kbisect and the probe, since a push uploads that one file only."""

import base64
import io
import os
import re
import zipfile
from dataclasses import fields, replace
from importlib.metadata import requires
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.probe.model import Probe

LARGEST = 1_000_000
_PACKAGE = Path(__file__).parent.parent

_UNPACK = """\
# Unpacks kbisect and the probe into a temporary folder. Nothing installed here is changed.
import base64, glob, importlib.metadata, io, os, subprocess, sys, tempfile, zipfile
from packaging.requirements import Requirement

working, home = globals().get("working", os.getcwd()), tempfile.mkdtemp()
inputs = os.path.join(os.path.dirname(working), "input")
{offline}
def lacking(line):
    try:
        return importlib.metadata.version(Requirement(line).name) not in Requirement(line).specifier
    except importlib.metadata.PackageNotFoundError:
        return True

if missing := list(filter(lacking, {requirements!r})):
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", home + "/side"]
    subprocess.run(install + missing, check=True)
packed = "{packed}"
zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))).extractall(home)
sys.path = [home + "/tool", *sys.path, home + "/side"]
os.makedirs(home + "/probe", exist_ok=True)
os.chdir(home + "/probe")"""

_OFFLINE = """\
attached = [path for depth in (1, 2, 3) for path in glob.glob(inputs + "/*" * depth + "/{marker}")]
assert attached, "Attach the data set that `kbisect kaggle --offline` wrote."
data = os.path.dirname(attached[0])
wheels = data + "/wheels"
if not os.path.isdir(wheels):  # Kaggle may have unpacked it
    wheels = home + "/wheels"
    zipfile.ZipFile(data + "/wheels.zip").extractall(wheels)
os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=wheels)
"""

_RUN = """\
import pathlib
import kbisect
from kbisect.store.earlier import name_of, searches_in

# To go on after a pause, attach this notebook's earlier output as an input.
attached = map(name_of, searches_in(pathlib.Path(inputs)))
kbisect.run(
{arguments}    out=working + "/kbisect-out/{name}",
    resume_from=inputs if "{name}" in attached else None,
)"""
MARKER = "kbisect-offline.txt"


def own_requirements() -> list[str]:
    return [line for line in requires("kbisect") or () if "extra" not in line]


def carried_files(probes: list[Probe], options: Options) -> tuple[dict[str, str], Options]:
    """The probe, the set-up and their local imports by relative path, and options to match."""
    sources = {path.resolve(): text for probe in probes for path, text in probe.sources.items()}
    start = Path(options.cwd).resolve()
    inside = options.command or all(path.is_relative_to(start) for path in sources)
    root = start if inside else Path(os.path.commonpath([path.parent for path in sources]))

    def moved(typed: str | None) -> str | None:
        return typed and str(Path(options.path(typed)).resolve().relative_to(root))

    files = {
        str(p.relative_to(root)): text for p, text in sources.items() if p.is_relative_to(root)
    }
    return files, replace(options, probe=moved(options.probe), setup=moved(options.setup))


def compose(options: Options, name: str, files: dict[str, str], probe: Probe, offline: bool) -> str:
    arguments = [
        f"    {field.name}={getattr(options, field.name)!r},\n"
        for field in fields(options)
        if field.name != "cwd" and getattr(options, field.name) != field.default
    ]
    if offline and not options.releases:
        arguments.append('    repo=data + "/history.bundle",\n')
    fence = "`" * (max(map(len, re.findall("`+", probe.text)), default=2) + 3)
    unpack = _UNPACK.format(
        offline=_OFFLINE.format(marker=MARKER) if offline else "",
        requirements=own_requirements(),
        packed=_packed(files),
    )
    cells = [
        new_markdown_cell(
            "# Which Keras commit broke it?\n\nRun all cells. The search pauses before Kaggle's "
            f"time limit, and its report is saved in `kbisect-out/{name}`. It runs this probe:"
            f"\n\n{fence}python\n{probe.text[:20_000] or probe.name}\n{fence}"
        ),
        new_code_cell(
            unpack, metadata={"_kg_hide-input": True, "jupyter": {"source_hidden": True}}
        ),
        new_code_cell(_RUN.format(name=name, arguments="".join(arguments))),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    text: str = nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": kernel}))
    if len(text) > LARGEST:
        raise BadInput(
            "With the probe and its imports, the notebook would pass Kaggle's limit of 1 MB.\n"
            "Move the large parts to a Kaggle data set, and let the probe read them from there."
        )
    return text


def _packed(files: dict[str, str]) -> str:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as out:
        for path in sorted(_PACKAGE.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                out.write(path, f"tool/{path.relative_to(_PACKAGE.parent)}")
        for name, text in files.items():
            out.writestr(f"probe/{name}", text)
    return base64.b64encode(archive.getvalue()).decode()
