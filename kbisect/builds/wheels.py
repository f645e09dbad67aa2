"""Unpacks wheels and reads what they require."""

import zipfile
import zlib
from collections import Counter
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement

from kbisect.agent.wire.job import NOT_THE_PRODUCT
from kbisect.builds.distributions import Distribution, installed_in
from kbisect.builds.interpreter import Interpreter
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


def requirements(site: Path, python: Interpreter) -> list[Requirement]:
    """Those that hold for this Python, without their markers."""
    found = [
        requirement
        for info in site.glob("*.dist-info")
        for requirement in Distribution(info).requires(python)
    ]
    for requirement in found:
        requirement.marker = None
    return found


def main_module(site: Path, project: str) -> str:
    """What people import from a project: tensorflow for tensorflow-cpu, keras_hub for keras-hub."""
    name = project.replace("-", "_")
    infos = sorted(site.glob("*.dist-info"))
    if not infos:
        return name
    own = installed_in([site]).get(project, [Distribution(infos[0])])[0]
    code = {file for file in own.files if file.endswith(".py")}
    packages = Counter(_package_of(file, code) for file in sorted(code))
    shipped = [package for package, _ in packages.most_common() if package not in NOT_THE_PRODUCT]
    if name in packages or not packages:
        return name
    return shipped[0] if shipped else packages.most_common()[0][0]


def _package_of(file: str, code: set[str]) -> str:
    """The outermost one with code of its own. Several projects may share a folder without any."""
    parts = file.removesuffix(".py").split("/")
    for depth in range(1, len(parts)):
        if "/".join([*parts[:depth], "__init__.py"]) in code:
            return ".".join(parts[:depth])
    return ".".join(parts)
