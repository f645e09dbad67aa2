"""Unpacks wheels and reads what they require."""

import zipfile
import zlib
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kbisect.model.errors import BuildFailed

_LARGEST = 2e9


def unpack(wheel: Path, site: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                path = PurePosixPath(member.filename)
                if path.is_absolute() or ".." in path.parts:
                    raise BuildFailed(f"its wheel would write outside its folder: {path}")
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise BuildFailed("its wheel unpacks to more than 2 GB")
            archive.extractall(site)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise BuildFailed(f"its wheel is damaged: {error}") from None


def requirements(site: Path, python_version: str) -> list[Requirement]:
    markers = {
        "python_full_version": python_version,
        "python_version": python_version.rpartition(".")[0],
        "extra": "",
    }
    found = []
    for metadata in site.glob("*.dist-info"):
        for line in Distribution.at(metadata).requires or ():
            try:
                requirement = Requirement(line)
            except InvalidRequirement:
                continue
            if requirement.marker is None or requirement.marker.evaluate(markers):
                requirement.marker = None
                found.append(requirement)
    return found


def main_module(site: Path, project: str) -> str:
    """What people import from a project: tensorflow for tensorflow-cpu, keras_hub for keras-hub."""
    name = project.replace("-", "_")
    if not (infos := sorted(site.glob("*.dist-info"))):
        return name
    metadata = next(
        (m for m in infos if canonicalize_name(m.name.partition("-")[0]) == project), infos[0]
    )
    files = [file for file in Distribution.at(metadata).files or () if file.suffix == ".py"]
    tops = [file.parts[0].removesuffix(".py") for file in files]
    tops = [top for top in tops if top not in ("tests", "test", "docs", "examples", "..")] or tops
    return name if name in tops or not tops else max(sorted(set(tops)), key=tops.count)
