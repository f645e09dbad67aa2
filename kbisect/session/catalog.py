"""Where versions come from: a repository's commits, or an index's releases."""

import filecmp
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from packaging.version import Version

from kbisect.builds import sources
from kbisect.history import ancestry, refs
from kbisect.history.repository import Repository, Span
from kbisect.history.suspicion import Trace, score_commits
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Observation
from kbisect.model.target import Target
from kbisect.projects.base import Rewrite
from kbisect.session.builder import Builder
from kbisect.session.published import Releases, release
from kbisect.store.journal import Journal


class Targets(Protocol):
    """What can be tested."""

    noun: str

    @property
    def repository(self) -> Repository | None: ...

    def target(self, id: str) -> Target: ...


class Catalog(ABC):
    """The versions that can be tested, and their order."""

    noun: str
    repository: Repository | None = None

    def __init__(self, builder: Builder, journal: Journal, emit: Emit) -> None:
        self._builder = builder
        self._journal = journal
        self._emit = emit
        self.project = builder.project

    @property
    def rewrite(self) -> Rewrite | None:
        """Its project's, if it has the commits of the releases on both sides."""
        rewrite = self.project.rewrite
        tagged = self.repository.releases if self.repository else {}
        return rewrite if rewrite and rewrite.last in tagged and rewrite.first in tagged else None

    def named(self, typed: str) -> Target:
        """What a ref meant when the search started."""
        ref = refs.tidy(typed)
        key = f"{self.noun} {ref}"
        target = self._journal.refs.get(key)
        if target is None or (self.repository and not self.repository.has(target.id)):
            target = self.resolve(ref)
            self._journal.note_ref(key, target)
        as_typed = target.name.lstrip("v") == ref.lower().lstrip("v") and not refs.as_moment(ref)
        is_hash = target.kind == "commit" and target.id.startswith(ref.lower())
        if not (as_typed or is_hash):
            meaning = target.id[:12] if target.name == ref else target.name
            name = "HEAD, the newest commit," if ref == "HEAD" else ref
            self._emit(Notice(f"{name} means {meaning}."))
        return target

    def missing_companion(self, end: Target, run: Observation) -> str | None:
        return self.project.missing_companion(end, run, self._builder.index.python)

    def scores(self, span: Span, trace: Trace) -> dict[str, float]:
        """How suspect each version is, by the code that ran."""
        return score_commits(self.repository, span, trace) if self.repository else {}

    def other_wheel(self, target: Target) -> Target | None:
        """The published wheel of a tag, if it has other code than the tag."""
        return None

    @abstractmethod
    def resolve(self, ref: str) -> Target: ...

    @abstractmethod
    def target(self, id: str) -> Target: ...

    @abstractmethod
    def precedes(self, one: Target, other: Target) -> bool: ...

    @abstractmethod
    def span(self, old: str, new: str) -> Span: ...

    @abstractmethod
    def releases_before(self, target: Target) -> list[Version]: ...

    @abstractmethod
    def merge_base(self, one: Target, other: Target) -> Target:
        """Refuses targets that share no history, or lie too far apart."""

    @abstractmethod
    def releases_near(self, target: Target) -> dict[Version, tuple[Target, ...]]:
        """The releases of its major version. Each has its tag, and last what pip installs."""

    @abstractmethod
    def releases_with(self, id: str, among: Sequence[Version]) -> set[Version]:
        """The releases that hold this change, by their ancestry alone."""

    @abstractmethod
    def is_yanked(self, version: Version) -> bool: ...


class Commits(Catalog):
    """The commits of a git repository."""

    noun = "commit"
    repository: Repository

    def __init__(self, repository: Repository, builder: Builder, journal: Journal, emit: Emit):
        super().__init__(builder, journal, emit)
        self.repository = repository

    def merge_base(self, one: Target, other: Target) -> Target:
        return self.target(self.repository.merge_base(one, other))

    def other_wheel(self, target: Target) -> Target | None:
        # A fork's tags need not have anything to do with the index.
        if not (self.repository.github and (version := refs.as_version(target.label))):
            return None
        sites = self._builder.site(target), self._builder.site(release(version))
        names = {str(path.relative_to(site)) for site in sites for path in site.rglob("*.py")}
        same = filecmp.cmpfiles(*sites, names, shallow=False)[0]
        return release(version) if len(same) < len(names) else None

    @cached_property
    def _listed(self) -> dict[Version, bool]:
        return self._builder.index.recently_listed(self.project.name)

    @cached_property
    def _is_published(self) -> bool:
        own = sources.installed(self.project.name, self._builder.index.python)
        named = (own and sources.repository_of(own)) or ""
        github = self.repository.github
        return bool(
            self.repository.upstream or (github and named.lower().endswith(f"/{github.lower()}"))
        )

    def releases_near(self, target: Target) -> dict[Version, tuple[Target, ...]]:
        own = refs.as_version(target.label) or max(self.releases_before(target), default=None)
        tags = self.repository.tagged()
        # A fork's tags need not have anything to do with the index's wheels.
        published = self._listed if self._is_published else {}
        near = {}
        for version in published or tags:
            if version.is_prerelease or (own and version.major != own.major):
                continue
            targets = [tags[version]] if version in tags else []
            if published:
                targets.append(release(version))
            near[version] = tuple(targets)
        return near

    def releases_with(self, id: str, among: Sequence[Version]) -> set[Version]:
        merged, picked = ancestry.releases_with(self.repository, self.target(id))
        newest = max(self.repository.releases, default=Version("0"))
        untagged = (version for version in among if merged and version > newest)
        return {*merged, *picked, *untagged}.intersection(among)

    def is_yanked(self, version: Version) -> bool:
        return self._listed.get(version, False)

    def resolve(self, ref: str) -> Target:
        return self.repository.resolve(ref)

    def target(self, id: str) -> Target:
        return self.repository.target(id)

    def precedes(self, one: Target, other: Target) -> bool:
        return self.repository.contains(other.id, one.id)

    def span(self, old: str, new: str) -> Span:
        return self.repository.span(old, new)

    def releases_before(self, target: Target) -> list[Version]:
        tags = self.repository.releases
        own = refs.as_version(target.label)
        if own is None or own not in tags:
            contained = self.repository.tags("--merged", target.id)
            own = max((version for version, tag in tags.items() if tag in contained), default=None)
            older = [version for version in tags if own and version <= own]
        else:
            older = [version for version in tags if version < own and version.major == own.major]
        oldest = self.project.oldest if self.repository.github else Version("0")
        return [version for version in older if version >= oldest and not version.is_prerelease]


class Published(Releases, Catalog):
    """The releases in a package index."""

    noun = "release"

    def __init__(self, builder: Builder, journal: Journal, emit: Emit) -> None:
        Releases.__init__(self, builder.project, builder.index)
        Catalog.__init__(self, builder, journal, emit)

    def merge_base(self, one: Target, other: Target) -> Target:
        return one if self.precedes(one, other) else other

    def releases_near(self, target: Target) -> dict[Version, tuple[Target, ...]]:
        own = Version(target.id)
        known = self.nightlies if own.is_devrelease and own in self.nightlies else self.stable
        same = (v for v in known if v.major == own.major or not self.project.stands_alone)
        return {version: (self.target(str(version)),) for version in same}

    def releases_with(self, id: str, among: Sequence[Version]) -> set[Version]:
        return {version for version in among if version >= Version(id)}

    def releases_before(self, target: Target) -> list[Version]:
        own = Version(target.id)
        return [version for version in self.stable if version < own and version.major == own.major]


def open_catalog(builder: Builder, journal: Journal, emit: Emit) -> Catalog:
    if builder.repository:
        return Commits(builder.repository, builder, journal, emit)
    return Published(builder, journal, emit)
