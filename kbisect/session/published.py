"""The published versions of a package."""

from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from packaging.version import Version

from kbisect.builds.index import Index, Unavailable
from kbisect.history import refs
from kbisect.history.repository import Span
from kbisect.model.errors import BadInput
from kbisect.model.target import Target
from kbisect.projects.base import Project

YANKED = " (yanked)"


def release(version: Version | str) -> Target:
    return Target(str(version), "release", subject=f"release {version}")


class Releases:
    """Finds and orders the versions of one project in an index."""

    def __init__(self, project: Project, index: Index) -> None:
        self.project = project
        self._project = project.name
        self._index = index

    @cached_property
    def published(self) -> list[Version]:
        try:
            return self._index.versions(self._project, self.project.stands_alone)
        except Unavailable:
            raise BadInput(
                f"Your package index has no {self._project} for Python "
                f"{self._index.python.version}.\nCheck the name after --package."
            ) from None

    @property
    def stable(self) -> list[Version]:
        return [version for version in self.published if not version.is_prerelease]

    @cached_property
    def nightlies(self) -> list[Version]:
        """Sorted by date, since a version's nightlies go on for weeks after its release."""
        with suppress(Unavailable):
            if self.project.has_nightlies:
                listed = self._index.versions(f"{self._project}-nightly", any_python=True)
                dated = [version for version in listed if refs.as_moment(str(version))]
                return sorted(dated, key=lambda version: str(version.dev).ljust(10, "0"))
        return []

    def is_yanked(self, version: Version) -> bool:
        return (self._project, version) in self._index.yanked

    def target(self, id: str) -> Target:
        yanked = Version(id) in self.published and self.is_yanked(Version(id))
        return Target(id, "release", subject=f"release {id}" + (YANKED if yanked else ""))

    def resolve(self, ref: str) -> Target:
        version = refs.as_version(ref)
        moment = refs.as_moment(ref)
        if ref.lower() == "latest" and self.stable:
            return self.target(str(max(self.stable, key=lambda v: (not self.is_yanked(v), v))))
        if moment and not version:
            built = [v for v in self.nightlies if (refs.as_moment(str(v)) or moment) <= moment]
            if built:
                return release(built[-1])
        known = self.nightlies if moment else self.published
        if version in known:
            return self.target(str(known[known.index(version)]))
        where = f"the {'nightlies' if moment else 'releases'} of {self._project}"
        hint = "" if version else "Commits and branches are searched without --releases."
        raise refs.unknown(ref, where, map(str, known), hint)

    def precedes(self, one: Target, other: Target) -> bool:
        first = Version(one.id)
        second = Version(other.id)
        if first in self._nightlies_of(first, second):
            return self.nightlies.index(first) < self.nightlies.index(second)
        return first < second

    def span(self, old: str, new: str) -> Span:
        first = Version(old)
        last = Version(new)
        nightlies = self._nightlies_of(first, last)
        if nightlies:
            between = nightlies[nightlies.index(first) + 1 : nightlies.index(last)]
        else:
            between = [version for version in self.stable if first < version < last]
        ids = [old, *map(str, between), new]
        return Span({child: [parent] for parent, child in pairwise(ids)})

    def _nightlies_of(self, *ends: Version) -> list[Version]:
        both = all(end.is_devrelease and end in self.nightlies for end in ends)
        return self.nightlies if both else []
