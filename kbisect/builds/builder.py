"""Turns a target into a build, through the cache."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.utils import canonicalize_name
from packaging.version import Version

from kbisect.builds import side, wheels
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index, Unavailable
from kbisect.builds.interpreter import Interpreter
from kbisect.builds.mixer import Mixer
from kbisect.history.repository import Repository
from kbisect.model.errors import BuildFailed
from kbisect.model.observation import Observation
from kbisect.model.target import Build, Target, digest
from kbisect.projects.base import Project, Workshop

_RECIPE = 1  # part of every build's key: raise it when builds would come out differently


class Builder:
    """Builds the targets of one project, and what they need beside them."""

    def __init__(
        self,
        project: Project,
        repository: Repository | None,
        index: Index,
        cache: Cache,
        scratch: Path,
    ) -> None:
        self.project, self.repository, self.index = project, repository, index
        self.cache, self._scratch = cache, scratch
        self.mixer: Mixer | None = None  # where two environments are the ends
        self.always: list[str] = []  # requirements of the probe's own
        self._name, self._module = project.name, project.module

    def build(self, target: Target, also: Sequence[str] = ()) -> Build:
        """`also` names requirements beyond those that the target declares."""
        also = [*self.always, *also]
        if self.mixer:
            return replace(self.mixer.build(target, self._module), side=self._aside(also))
        if not self.project.stands_alone:
            site = self._overlay(target.id)
            return Build(site, wheels.main_module(site, self._name), self._aside(also))
        site = self.site(target)
        python = self.index.python
        declared = wheels.requirements(site, python.version)
        missing = [str(r) for r in declared if side.is_lacking(canonicalize_name(r.name), python)]
        return Build(site, self._module, self._aside(missing) + self._aside(also))

    def site(self, target: Target) -> Path:
        """The unpacked wheel alone."""
        return self._release(target.id) if target.kind == "release" else self._commit(target)

    def intact(self, build: Build) -> bool:
        folders = build.side if build.python else (build.site, *build.side)
        return all(map(self.cache.intact, folders))

    def outdated_by(self, run: Observation, target: Target, build: Build) -> bool:
        """Whether the run imported a package of which this mix should have had another version."""
        if not self.mixer:
            return False
        self.mixer.learn(run)
        return self.mixer.build(target, self._module).python != build.python

    def _commit(self, target: Target) -> Path:
        repository = self.repository
        assert repository is not None

        def make(site: Path) -> None:
            with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
                source = Path(scratch, "source")
                repository.export(target, source)
                workshop = Workshop(self.cache, self._tools, self._release_up_to)
                self.project.build(source, site, workshop)
            if not (site / self._module / "__init__.py").exists():
                raise BuildFailed(f"its wheel has no {self._module} package")

        key = digest(_RECIPE, self._module, repository.content_key(target.id), target.patch)
        try:
            return self.cache.entry("builds", key, make)
        except BuildFailed:
            self.cache.require_room()
            raise

    def _release(self, version: str) -> Path:
        def make(site: Path) -> None:
            name = f"{self._name}-nightly" if Version(version).is_devrelease else self._name
            with TemporaryDirectory(dir=self._scratch) as scratch:
                try:
                    wheel = self.index.download(f"{name}=={version}", Path(scratch))
                except Unavailable as error:
                    raise BuildFailed("it has no wheel", str(error)) from None
                wheels.unpack(wheel, site)

        return self.cache.entry("builds", digest(_RECIPE, self._name, version), make)

    @cached_property
    def _stable(self) -> list[Version]:
        return [v for v in self.index.versions(self._name, True) if not v.is_prerelease]

    def _release_up_to(self, version: str) -> Path:
        older = [published for published in self._stable if published <= Version(version)]
        return self._release(str(older[-1] if older else self._stable[0]))

    def _overlay(self, version: str) -> Path:
        """The release, with those of its requirements that the environment does not meet."""
        requirement = f"{self._name}=={version}"
        try:
            if self.index.python.packages.get(self._name) == version:
                return side.alone(requirement, self.index)
            return side.replacing([requirement], self.index)
        except Unavailable as error:
            raise BuildFailed("pip cannot install it here", str(error)) from None

    def _aside(self, requirements: Sequence[str]) -> tuple[Path, ...]:
        try:
            return (side.lacking(requirements, self.index),) if requirements else ()
        except Unavailable as error:
            raise BuildFailed(f"it needs {', '.join(requirements)}", str(error)) from None

    @cached_property
    def _own_index(self) -> Index:
        return Index(Interpreter.at(sys.executable), self.cache)

    def _tools(self, requirements: list[str]) -> Path:
        """For builds, which run in kbisect's own Python."""
        return side.replacing(requirements, self._own_index)
