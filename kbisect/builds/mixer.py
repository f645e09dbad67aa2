"""Environments between a good one and a bad one.

A mix is the good environment with some changes: `name==version`, `name==` for a package that is
left out, and `*` for all that the bad environment has. It is the user's environment, with other
versions of only those packages that some run has asked for.
"""

import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from packaging.specifiers import SpecifierSet

from kbisect.builds import side
from kbisect.builds.cache import Cache
from kbisect.builds.distributions import Distribution, fits, installed_in
from kbisect.builds.index import Index, Unavailable
from kbisect.builds.interpreter import Interpreter, project_of
from kbisect.builds.listings import UNKNOWN, Listing, same
from kbisect.history.refs import as_version
from kbisect.model.errors import BuildFailed, EnvironmentProblem
from kbisect.model.events import Activity, Emit
from kbisect.model.observation import Observation
from kbisect.model.target import Build, Mix, Target, digest

ALL = "*"
OWN_PYTHON = "python"
_TOOLS = ("pip", "setuptools", "wheel", "kbisect")  # a freeze leaves them out
_NATIVE = re.compile(r"nvidia-|cuda-|mkl|intel-|libtpu|triton|.*-(pjrt|plugin|libs?)$")
_MOST_GUESSES = 20


class Mixer:
    """Builds mixes, and learns from their runs which packages matter."""

    def __init__(self, good: Listing, bad: Listing, index: Index, cache: Cache, emit: Emit) -> None:
        self.good = good
        self.bad = bad
        self.index = index
        self.python = index.python
        self._cache = cache
        self._emit = emit
        self._lock = threading.RLock()
        self.ends = digest(good.versions, bad.versions)
        self._users = installed_in(self.python.sites)
        self._fetched: dict[tuple[str, str], Distribution | None] = {}
        self._asked_for: set[str] = set()
        self._in_play: set[str] = set()
        self._tools = set(_TOOLS)
        self.partial: set[str] = set()  # listings that name only some of their packages
        self.unlisted: set[str] = set()  # needed, though a whole listing lacks them
        self.stand_ins: dict[tuple[str, str], str] = {}  # what was installed for a local version
        self.unvaried: set[str] = set()  # packages of which a version is not to be had

    def expect(
        self, tools: Iterable[str], imports: Iterable[str], essential: Iterable[str]
    ) -> None:
        """What the probe's text tells: what runs it, what it imports, and what it cannot lack."""
        pending = list(tools)
        for name in pending:
            if name not in self._tools and name in self._users:
                self._tools.add(name)
                pending += [
                    requirement.name for requirement in self._users[name][0].requires(self.python)
                ]
        listed = {stem for name in self.good.versions for stem in _stem(name)}
        for module in (name for name in essential if project_of(name) not in listed):
            owners = (name for name in self._users if project_of(module) in _stem(name))
            self._lacks(self.good, owners)
        self._asked_for.update(imports)

    def _lacks(self, listing: Listing, needed: Iterable[str]) -> None:
        """Notes that the probe needs these packages, which the listing may have left out."""
        unlisted = {name for name in needed if name not in listing.versions and name not in _TOOLS}
        if unlisted and not listing.python:
            if len(listing.versions) < len(self.python.packages) / 2:
                self.partial.add(listing.name)
            else:
                self.unlisted |= unlisted

    def version(self, name: str, listing: Listing) -> str | None:
        """The version that runs for this listing. None if the package is left out."""
        listed = listing.versions.get(name)
        users = self.python.packages.get(name)
        implied = listed is None and (
            name in self._tools
            or name in self.unlisted
            or listing.name in self.partial
            or (listing.unnamed and name in self._users and self._users[name][0].is_direct)
        )
        unknown = UNKNOWN in (self.good.versions.get(name), self.bad.versions.get(name))
        return users if implied or unknown or name in self.unvaried else listed

    def differing(self) -> list[str]:
        names = sorted({*self.good.versions, *self.bad.versions})
        return [n for n in names if not same(self.version(n, self.good), self.version(n, self.bad))]

    def suspects(self) -> list[str]:
        with self._lock:
            self._settle()
            return [name for name in self.differing() if name in self._in_play]

    def distribution(self, name: str, version: str | None) -> Distribution | None:
        """The user's copy, or else one that is fetched once. None if there is no such wheel."""
        if version is None or same(version, self.python.packages.get(name)):
            return self._users[name][0] if version and name in self._users else None
        with self._lock:
            if (name, version) not in self._fetched:
                self._fetched[name, version] = self._fetch(name, version)
            return self._fetched[name, version]

    def _fetch(self, name: str, version: str) -> Distribution | None:
        self._emit(Activity(f"Getting {name} {version}"))
        good = self.good.python
        if good and good.minor == self.python.minor and good.packages.get(name) == version:
            key = digest(good.executable, name, version)
            with suppress(KeyError):  # it may have been installed without a .dist-info
                folder = self._cache.entry("packages", key, partial(_copy, name, good))
                return installed_in([folder])[name][0]
        for requirement in self._sources(name, version):
            # A link may be dead, or be that of a wheel for another Python.
            with suppress(EnvironmentProblem if "@" in requirement else Unavailable):
                folder = side.alone(requirement, self.index)
                if requirement != f"{name}=={version}":
                    self.stand_ins[name, version] = requirement
                return installed_in([folder])[name][0]
        return None

    def _sources(self, name: str, version: str) -> list[str]:
        """PyPI has no local version, such as Colab's torch 2.5.1+cu124."""
        listings = (end for end in (self.good, self.bad) if end.versions.get(name) == version)
        links = [
            f"{name} @ {listing.wheels[name]}" for listing in listings if name in listing.wheels
        ]
        parsed = as_version(version)
        versions = dict.fromkeys([version, parsed.public] if parsed else [])
        return [*links[:1], *(f"{name}=={version}" for version in versions)]

    def learn(self, run: Observation) -> None:
        with self._lock:
            self._asked_for.update(run.modules)
            errors = (run.error, *(test.error for test in run.tests.values()))
            missing = (re.match(r"No module named '([\w.]+)'", e.message) for e in errors if e)
            modules = {match[1] for match in missing if match} - self._provided()
            self._in_play |= self._owners(modules, _MOST_GUESSES)

    def overlooked(self) -> dict[str, str | None]:
        """Removed packages that a run tried to import in vain, with their good versions."""
        with self._lock:
            found = self._owners(self._asked_for, 5 * _MOST_GUESSES) - self._in_play
            self._in_play |= found
            return {name: self.version(name, self.good) for name in found}

    def _owners(self, modules: set[str], most: int) -> set[str]:
        """The packages that the user lacks and that hold these modules. Only their files tell."""
        strangers = [name for name in self._not_the_users() if name not in self._users]
        if not modules or len(strangers) > most:
            return set()
        return {name for name in strangers if any(d.modules & modules for d in self._both(name))}

    def _provided(self) -> set[str]:
        return {module for name in self._in_play for d in self._both(name) for module in d.modules}

    def _not_the_users(self) -> list[str]:
        names = {*self.good.versions, *self.bad.versions, *self.python.packages}
        return [
            name
            for name in sorted(names)
            for ends in [{self.version(name, end) for end in (self.good, self.bad)}]
            if not all(same(version, self.python.packages.get(name)) for version in ends)
        ]

    def _both(self, name: str) -> list[Distribution]:
        versions = (self.version(name, end) for end in (self.good, self.bad))
        return list(filter(None, (self.distribution(name, version) for version in versions)))

    def _settle(self) -> None:
        """Brings into play what was asked for, and what that cannot run without."""
        stems = {project_of(module) for module in self._asked_for}
        open_names = self._not_the_users()
        pending = [
            name
            for name in open_names
            if name in self._in_play
            or (
                self._users[name][0].modules & self._asked_for
                if name in self._users
                else _stem(name) & stems
            )
        ]
        for name in pending:
            for listing in (self.good, self.bad):
                version = self.version(name, listing)
                own = self.distribution(name, version)
                if own:
                    needed = self._needed_by(own, listing)
                    pending += needed.intersection(open_names).difference(pending)
                elif version:
                    self.unvaried.add(name)
        self._in_play = set(pending)

    def _needed_by(self, own: Distribution, listing: Listing) -> set[str]:
        """What the user's environment cannot give it, and its native libraries."""
        plain = own.requires(self.python)
        self._lacks(listing, (requirement.name for requirement in plain))
        unmet = {r.name for r in plain if not fits(self.python.packages.get(r.name), r.specifier)}
        native = {r.name for r in own.requires(self.python, extras=True) if _NATIVE.match(r.name)}
        return unmet | native

    def versions_in(self, target: Target) -> dict[str, str | None]:
        """The versions in this mix that differ from the user's."""
        with self._lock:
            self._settle()
            base = self.bad if ALL in target.changes else self.good
            wanted = {name: self.version(name, base) for name in self._in_play}
            pins = (change.partition("==") for change in target.changes if "==" in change)
            wanted |= {name: version or None for name, _, version in pins}
            self._complete(wanted, base)
        users = self.python.packages
        return {n: version for n, version in wanted.items() if not same(version, users.get(n))}

    def _complete(self, wanted: dict[str, str | None], base: Listing) -> None:
        """Adds what is required by a release that neither environment has, or by a short list."""

        def has(name: str) -> str | None:
            return wanted.get(name, self.python.packages.get(name))

        def ends(name: str) -> list[str | None]:
            return [self.version(name, end) for end in (self.good, self.bad)]

        new = [name for name, version in wanted.items() if version not in ends(name)]
        pending = list(wanted) if base.name in self.partial or self.unlisted else new[:]
        for name in pending:
            own = self.distribution(name, wanted[name])
            if own:
                for each in own.requires(self.python):
                    is_open = name in new or each.name not in base.versions
                    if (
                        is_open
                        and each.name not in new
                        and not fits(has(each.name), each.specifier)
                    ):
                        known = (v for v in ends(each.name) if fits(v, each.specifier))
                        wanted[each.name] = next(known, None) or self._newest(
                            each.name, each.specifier
                        )
                        new.append(each.name)
                        pending.append(each.name)

    def _newest(self, name: str, specifier: SpecifierSet) -> str | None:
        with suppress(Unavailable):
            return next(map(str, reversed(list(specifier.filter(self.index.versions(name))))), None)
        return None

    def _users_that_load(self, changed: Iterable[str]) -> Iterator[str]:
        """The user's packages that load a native library of which this mix has another version."""
        native = set(filter(_NATIVE.match, changed))
        if native:
            for name, (own, *_) in self._users.items():
                if any(
                    requirement.name in native
                    for requirement in own.requires(self.python, extras=True)
                ):
                    yield name

    def build(self, target: Target, module: str) -> Build:
        if OWN_PYTHON in target.changes and (own := self.good.python):
            return Build(Path(own.sites[0]), module, python=own.executable)
        versions = self.versions_in(target)
        added = {name: self.distribution(name, v) for name, v in versions.items() if v}
        lacking = [name for name, distribution in added.items() if distribution is None]
        if lacking:
            raise BuildFailed(f"{lacking[0]} {versions[lacking[0]]} has no wheel for this Python")
        folders = tuple(distribution.info.parent for distribution in added.values() if distribution)
        mix = Mix(folders, tuple(versions), tuple(self._users_that_load(versions)))
        folder = side.environment(mix, self.index)
        site = next(folder.glob("lib/*/site-packages"))
        return Build(site, module, python=str(folder / "bin" / "python"), mix=mix)


def _copy(name: str, source: Interpreter, folder: Path) -> None:
    own = installed_in(source.sites)[name][0]
    for file in own.files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError, IsADirectoryError):
            shutil.copy2(own.info.parent / file, folder / file)


def _stem(name: str) -> set[str]:
    """What a package that is not at hand is probably imported as."""
    return {name, re.sub(r"^(python-|py|dm-)|-(py|python|cpu|gpu|headless)$|\d$", "", name)}
