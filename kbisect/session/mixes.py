"""The catalog of a search whose ends are environments: what can move, and with what."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

from packaging.version import Version

from kbisect.builds import listings
from kbisect.builds.distributions import fits
from kbisect.builds.index import Unavailable
from kbisect.builds.mixer import ALL, OWN_PYTHON, Mixer
from kbisect.history.refs import as_version
from kbisect.model.events import Emit
from kbisect.model.options import Options
from kbisect.model.target import Target, digest
from kbisect.probe.model import Probe
from kbisect.session.builder import Builder

# Packages that can only move together. The one that needs the others comes first.
Group = tuple[str, ...]


class Mixes:
    """Names the mixes of two environments."""

    noun = "environment"
    repository = None

    def __init__(self, mixer: Mixer) -> None:
        self.mixer = mixer
        self.good = Target("good-env", "environment")
        self.bad = Target("bad-env", "environment", changes=(ALL,))
        self.own_python = Target("good-python", "environment", changes=(OWN_PYTHON,))
        self._named = {end.id: end for end in (self.good, self.bad, self.own_python)}
        self.pinned: dict[str, str | None] = {}  # what the bad environment has gone back on

    def pinning(self, versions: Mapping[str, str | None]) -> "Mixes":
        """The same two environments, once the bad one has these versions."""
        other = copy(self)
        other.bad = self.mix(versions, "pinned", from_bad=True)
        other.pinned = {**self.pinned, **versions}
        return other

    def add_overlooked(self) -> bool:
        """Whether the good environment has gained packages that its first run went without."""
        versions = self.mixer.overlooked()
        if versions:
            changes = tuple(
                f"{name}=={version or ''}" for name, version in sorted(versions.items())
            )
            self.good = Target(digest(changes), "environment", "good-env", changes=changes)
            self._named[self.good.id] = self.good
        return bool(versions)

    def suspects(self) -> list[str]:
        return [name for name in self.mixer.suspects() if not listings.same(*self.versions(name))]

    def target(self, id: str) -> Target:
        return self._named[id]

    def versions(self, name: str) -> tuple[str | None, str | None]:
        """Its versions in the good environment and in the bad one."""
        good, bad = (self.mixer.version(name, end) for end in (self.mixer.good, self.mixer.bad))
        return good, self.pinned.get(name, bad)

    def mix(self, versions: Mapping[str, str | None], label: str, from_bad: bool = False) -> Target:
        """One of the two environments, with these versions in place of its own."""
        side = 1 if from_bad else 0
        changed = {n: v for n, v in versions.items() if v != self.versions(n)[side]}
        if not changed:
            return self.bad if from_bad else self.good
        if not from_bad and changed == self.at_bad(self.suspects()):
            return self.bad
        changed = {**self.pinned, **changed} if from_bad else changed
        changes = (
            *([ALL] if from_bad else []),
            *(f"{n}=={v or ''}" for n, v in sorted(changed.items())),
        )
        target = Target(digest(changes), "environment", label, changes=changes)
        return self._named.setdefault(target.id, target)

    def at_bad(self, names: Iterable[str]) -> dict[str, str | None]:
        return {name: self.versions(name)[1] for name in names}

    def prerequisites(self) -> dict[str, set[str]]:
        """For each suspect, the packages that have to move when it does, itself included."""
        mixer = self.mixer
        needs = {name: {name} for name in self.suspects()}
        for name in needs:
            for side, version in enumerate(self.versions(name)):
                own = mixer.distribution(name, version)
                if own:
                    for each in own.requires(mixer.python, extras=True):
                        if each.name not in needs:
                            continue
                        its, other = self.versions(each.name)[:: -1 if side else 1]
                        optional = other is None and "extra" in str(each.marker)
                        if fits(its, each.specifier) and not (
                            optional or fits(other, each.specifier)
                        ):
                            mover, first = (name, each.name) if side else (each.name, name)
                            needs[mover].add(first)
        for middle in needs:
            for reached in needs.values():
                reached |= needs[middle] if middle in reached else set()
        return needs

    def groups(self) -> list[Group]:
        """The groups of suspects, in an order in which they can move one after the other."""
        needs = self.prerequisites()
        together = {frozenset(n for n in needs[name] if name in needs[n]) for name in needs}
        groups = [
            tuple(sorted(names, key=lambda n: (-self._leads(n, names), n))) for names in together
        ]
        return sorted(groups, key=lambda group: (len(needs[group[0]]), group))

    def _leads(self, name: str, group: Collection[str]) -> int:
        own = self.mixer.distribution(name, self.versions(name)[1])
        return (
            sum(requirement.name in group for requirement in own.requires(self.mixer.python))
            if own
            else -1
        )

    def is_yanked(self, name: str, version: str | None) -> bool:
        with suppress(Unavailable):
            self.mixer.index.versions(name)
        return (name, as_version(version or "")) in self.mixer.index.yanked

    def newest(self, name: str) -> str | None:
        """The index's newest release, if that is newer than both environments' versions."""
        known = list(filter(None, (as_version(version or "") for version in self.versions(name))))
        with suppress(Unavailable):
            listed = (v for v in self.mixer.index.versions(name) if not v.is_prerelease)
            newer = [v for v in listed if known and v > max(known)]
            return next((str(v) for v in reversed(newer) if not self.is_yanked(name, str(v))), None)
        return None

    def releases_between(self, name: str) -> Sequence[str]:
        """The releases from the good version towards the bad one, without those two."""
        good, bad = (as_version(version or "") for version in self.versions(name))
        listed: list[Version] = []
        with suppress(Unavailable):
            if good and bad:
                low, high = sorted(Version(end.public) for end in (good, bad))
                listed = [v for v in self.mixer.index.versions(name) if low < v < high]
                listed.sort(reverse=bad < good)
        return [str(version) for version in listed if not version.is_prerelease]


def open_mixer(options: Options, emit: Emit, builder: Builder, probe: Probe) -> Mixer:
    python = builder.index.python
    good, bad = (
        listings.read(Path(options.path(typed)), typed, python)
        if typed
        else listings.Listing.of(python, "your environment")
        for typed in (options.good_env, options.bad_env)
    )
    mixer = Mixer(good, bad, builder.index, builder.cache, emit)
    mixer.expect(probe.needs, probe.imports, probe.unguarded_imports)
    return mixer
