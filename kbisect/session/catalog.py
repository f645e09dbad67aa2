"""Where versions come from: a repository's commits, or an index's releases."""

import filecmp
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

from packaging.version import Version

from kbisect.builds import sources
from kbisect.builds.builder import Builder
from kbisect.builds.releases import Releases, release
from kbisect.history import ancestry, refs
from kbisect.history.repository import Repository, Span
from kbisect.history.suspicion import Trace, score_commits
from kbisect.model.events import Emit, Notice
from kbisect.model.target import Target
from kbisect.store.journal import Journal


class Targets(Protocol):
    """What can be tested."""

    noun: str

    @property
    def repository(self) -> Repository | None: ...

    def target(self, id: str) -> Target: ...


class Catalog(Targets, Protocol):
    """The versions that can be tested, and their order."""

    @property
    def rewrite(self) -> tuple[Version, Version] | None:
        """Two releases that it has, between which the commits cannot be imported."""

    def resolve(self, ref: str) -> Target: ...
    def has(self, target: Target) -> bool: ...
    def precedes(self, one: Target, other: Target) -> bool: ...
    def span(self, old: str, new: str) -> Span: ...
    def releases_before(self, target: Target) -> list[Version]: ...

    def scores(self, span: Span, trace: Trace) -> dict[str, float]:
        """How suspect each version is, by the code that ran."""

    def merge_base(self, one: Target, other: Target) -> Target:
        """Refuses targets that share no history, or lie too far apart."""

    def other_wheel(self, target: Target) -> Target | None:
        """The published wheel of a tag, if it has other code than the tag."""

    def releases_near(self, target: Target) -> dict[Version, tuple[Target, ...]]:
        """Those of its major version, each as its tag and last as what pip would install."""

    def releases_with(self, id: str, among: Sequence[Version]) -> set[Version]:
        """Those that hold this change, by their ancestry alone."""

    def is_yanked(self, version: Version) -> bool: ...


Pin = Callable[[str], Target]


def pinned(catalog: Catalog, journal: Journal, emit: Emit, typed: str) -> Target:
    """What a ref meant when the search started."""
    ref = refs.tidy(typed)
    key = f"{catalog.noun} {ref}"
    if key not in journal.pins or not catalog.has(journal.pins[key]):
        journal.pin(key, catalog.resolve(ref))
    target = journal.pins[key]
    as_typed = target.name.lstrip("v") == ref.lower().lstrip("v") and not refs.as_moment(ref)
    is_hash = target.kind == "commit" and target.id.startswith(ref.lower())
    if not (as_typed or is_hash):
        emit(Notice(f"{ref} means {target.id[:12] if target.name == ref else target.name}."))
    return target


class Commits:
    """The commits of a git repository."""

    noun = "commit"

    def __init__(self, repository: Repository, builder: Builder) -> None:
        self.repository, self._builder = repository, builder

    @property
    def rewrite(self) -> tuple[Version, Version] | None:
        between = self._builder.project.rewrite
        return between if between and set(between) <= self.repository.releases.keys() else None

    def merge_base(self, one: Target, other: Target) -> Target:
        return self.target(self.repository.merge_base(one, other))

    def other_wheel(self, target: Target) -> Target | None:
        if not (version := refs.as_version(target.label)):
            return None
        sites = self._builder.site(target), self._builder.site(release(version))
        names = {str(path.relative_to(site)) for site in sites for path in site.rglob("*.py")}
        same = filecmp.cmpfiles(*sites, names, shallow=False)[0]
        return release(version) if len(same) < len(names) else None

    @cached_property
    def _listed(self) -> dict[Version, bool]:
        return self._builder.index.recently_listed(self._builder.project.name)

    @cached_property
    def _is_published(self) -> bool:
        own = sources.installed(self._builder.project.name, self._builder.index.python)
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
        return {
            version: (
                *([tags[version]] if version in tags else []),
                *([release(version)] if published else []),
            )
            for version in published or tags
            if not version.is_prerelease and (own is None or version.major == own.major)
        }

    def releases_with(self, id: str, among: Sequence[Version]) -> set[Version]:
        merged, picked = ancestry.releases_with(self.repository, self.target(id))
        newest = max(self.repository.releases, default=Version("0"))
        untagged = (version for version in among if merged and version > newest)
        return {*merged, *picked, *untagged}.intersection(among)

    def is_yanked(self, version: Version) -> bool:
        return self._listed.get(version, False)

    def resolve(self, ref: str) -> Target:
        return self.repository.resolve(ref)

    def has(self, target: Target) -> bool:
        return self.repository.has(target.id)

    def target(self, id: str) -> Target:
        return self.repository.target(id)

    def precedes(self, one: Target, other: Target) -> bool:
        return self.repository.contains(other.id, one.id)

    def span(self, old: str, new: str) -> Span:
        return self.repository.span(old, new)

    def scores(self, span: Span, trace: Trace) -> dict[str, float]:
        return score_commits(self.repository, span, trace)

    def releases_before(self, target: Target) -> list[Version]:
        tags = self.repository.releases
        own = refs.as_version(target.label)
        if own is None or own not in tags:
            contained = self.repository.tags("--merged", target.id)
            own = max((version for version, tag in tags.items() if tag in contained), default=None)
            older = [version for version in tags if own and version <= own]
        else:
            older = [version for version in tags if version < own and version.major == own.major]
        oldest = self._builder.project.oldest if self.repository.github else Version("0")
        return [version for version in older if version >= oldest and not version.is_prerelease]


class Published(Releases):
    """The releases in a package index."""

    noun = "release"
    repository = None
    rewrite = None

    def merge_base(self, one: Target, other: Target) -> Target:
        return one if self.precedes(one, other) else other

    def other_wheel(self, target: Target) -> Target | None:
        return None

    def releases_near(self, target: Target) -> dict[Version, tuple[Target, ...]]:
        own = Version(target.id)
        known = self.nightlies if own.is_devrelease and own in self.nightlies else self.stable
        same = (v for v in known if v.major == own.major or not self.project.stands_alone)
        return {version: (self.target(str(version)),) for version in same}

    def releases_with(self, id: str, among: Sequence[Version]) -> set[Version]:
        return {version for version in among if version >= Version(id)}

    def has(self, target: Target) -> bool:
        return True

    def scores(self, span: Span, trace: Trace) -> dict[str, float]:
        return {}

    def releases_before(self, target: Target) -> list[Version]:
        own = Version(target.id)
        return [version for version in self.stable if version < own and version.major == own.major]


def open_catalog(builder: Builder) -> Catalog:
    if builder.repository:
        return Commits(builder.repository, builder)
    return Published(builder.project, builder.index)
