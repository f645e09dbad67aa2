"""Where versions come from: a repository's commits, or an index's releases."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

from packaging.version import Version

from kbisect.builds.cache import Cache
from kbisect.builds.releases import Releases, release
from kbisect.history import cloning, refs
from kbisect.history.repository import Repository, Span
from kbisect.model.events import Emit
from kbisect.model.options import Options
from kbisect.model.target import Target


class Catalog(Protocol):
    noun: str

    def resolve(self, ref: str) -> Target: ...
    def has(self, target: Target) -> bool: ...
    def target(self, id: str) -> Target: ...
    def precedes(self, one: Target, other: Target) -> bool: ...
    def span(self, old: str, new: str) -> Span: ...
    def releases_before(self, target: Target) -> list[Version]: ...


class Commits:
    noun = "commit"

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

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

    def releases_before(self, target: Target) -> list[Version]:
        tags = self.repository.releases
        own = refs.as_version(target.label)
        if own is None or own not in tags:
            contained = self.repository.tags("--merged", target.id)
            own = max((version for version, tag in tags.items() if tag in contained), default=None)
            older = [version for version in tags if own and version <= own]
        else:
            older = [version for version in tags if version < own and version.major == own.major]
        return [version for version in older if not version.is_prerelease]


class Published(Releases):
    noun = "release"

    def has(self, target: Target) -> bool:
        return True

    def target(self, id: str) -> Target:
        return release(id)

    def releases_before(self, target: Target) -> list[Version]:
        own = Version(target.id)
        return [version for version in self.stable if version < own and version.major == own.major]


def open_repository(options: Options, cache: Cache, emit: Emit) -> Repository:
    if options.repo and not cloning.is_url(options.repo.strip()):
        path = Path(options.path(options.repo))
        if path.suffix == ".bundle" and path.is_file():
            return cloning.open_clone(str(path), cache.root / "clones", emit)
        return cloning.open_local(path)
    url = (options.repo or cloning.default_url(options.project)).strip()
    try:
        return cloning.open_clone(url, cache.root / "clones", emit)
    except cloning.Unreachable as error:
        ends = (refs.tidy(ref) for ref in (options.good, options.bad) if ref)
        if not all(refs.as_version(ref) or ref == "latest" for ref in ends):
            raise
        offer = replace(options, releases=True, repo=None, explain=False).command_line()
        raise cloning.Unreachable(
            f"{error}\nBoth ends are releases, so you can find the first bad release without "
            f"the history:\n  {offer}"
        ) from None
