"""Turns a target into a build, through the cache."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version

from kbisect.builds import side, wheels
from kbisect.builds.cache import Cache
from kbisect.builds.distributions import fits
from kbisect.builds.index import Index, Unavailable
from kbisect.builds.interpreter import Interpreter
from kbisect.builds.mixer import Mixer
from kbisect.history.repository import Repository
from kbisect.model.errors import BuildFailed
from kbisect.model.observation import Observation
from kbisect.model.target import Build, Target, digest
from kbisect.projects.base import Project
from kbisect.projects.workshop import Workshop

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
        self.project = project
        self.repository = repository
        self.index = index
        self.cache = cache
        self._scratch = scratch
        self.mixer: Mixer | None = None  # where two environments are the ends
        # The version of the rewrite's heir that runs in a target's place, if any.
        self.stand_in: Callable[[Target], str | None] = lambda _: None
        # Most projects declare much that a script never imports, so a run has to miss it first.
        self._supplies = project.stands_alone
        self.always: list[str] = []  # requirements of the probe's own
        self._name = project.name
        self._module = project.module

    def build(self, target: Target, also: Sequence[str] = ()) -> Build:
        """`also` names requirements beyond those that the target declares."""
        also = [*self.always, *also]
        if self.mixer:
            return replace(self.mixer.build(target, self._module), side=self._aside(also))
        if self.project.rewrite and (version := self.stand_in(target)):
            heir = self.project.rewrite.heir
            site = side.alone(heir.requirement(version), self.index)
            return Build(
                site, heir.module, self._aside(also), stands_for=self._module, env=heir.env
            )
        if not (self.project.stands_alone or self._runs_on_users_packages(target)):
            site = self._overlay(target.id)
            return Build(site, wheels.main_module(site, self._name), self._aside(also))
        site = self.site(target)
        module = self._module if self.project.stands_alone else wheels.main_module(site, self._name)
        missing = self._missing(site) if self._supplies else []
        return Build(site, module, self._aside(missing) + self._aside(also), env=self.project.env)

    def _runs_on_users_packages(self, target: Target) -> bool:
        """A commit always does. A release does in a search of commits, if they meet its needs."""
        if target.kind != "release" or not self.repository:
            return target.kind != "release"
        python = self.index.python
        declared = wheels.requirements(self.site(target), python)
        has = ((python.packages.get(r.name), r.specifier) for r in declared)
        return all(version is None or fits(version, specifier) for version, specifier in has)

    def _missing(self, site: Path) -> list[str]:
        python = self.index.python
        declared = wheels.requirements(site, python)
        return [str(r) for r in declared if side.is_lacking(r.name, python)]

    def site(self, target: Target) -> Path:
        """The unpacked wheel alone."""
        return self._release(target.id) if target.kind == "release" else self._commit(target)

    def intact(self, build: Build) -> bool:
        folders = build.side if build.python else (build.site, *build.side)
        return all(map(self.cache.intact, folders))

    def outdated_by(self, run: Observation, target: Target, build: Build) -> bool:
        """Whether the run showed that this build lacks a package, or has a wrong version of one."""
        if not self.mixer:
            misses = run.error and run.error.type == "ModuleNotFoundError"
            if not misses or self.project.stands_alone or not self._runs_on_users_packages(target):
                return False
            self._supplies = True
            return self._aside(self._missing(build.site)) not in ((), build.side[:1])
        self.mixer.learn(run)
        return self.mixer.build(target, self._module).python != build.python

    def _commit(self, target: Target) -> Path:
        repository = self.repository
        assert repository is not None

        def make(site: Path) -> None:
            with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
                source = Path(scratch, "source")
                repository.export(target, source)
                if self.project.builds_with_git:
                    repository.lend_history(target, source)
                workshop = Workshop(self.cache, self._tools, self._release_up_to)
                self.project.build(source, site, workshop)

        content = target.id if self.project.builds_with_git else repository.content_key(target.id)
        key = digest(_RECIPE, self._module, content, target.patch)
        try:
            return self.cache.entry("builds", key, make)
        except BuildFailed:
            self.cache.require_room()
            raise

    def _release(self, version: str) -> Path:
        def make(site: Path) -> None:
            with TemporaryDirectory(dir=self._scratch) as scratch:
                try:
                    wheel = self.index.download(self.project.requirement(version), Path(scratch))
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
        """Installs what a build needs, for kbisect's own Python, in which builds run."""
        try:
            return side.replacing(requirements, self._own_index)
        except Unavailable as error:
            if self.project.stands_alone:  # those are kbisect's choice, and no fault of a commit
                raise
            raise BuildFailed(f"its build needs {', '.join(requirements)}", str(error)) from None
