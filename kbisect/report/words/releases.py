"""Puts the claims about releases into words: one sentence with a run, and one without."""

from itertools import groupby

from packaging.version import Version

from kbisect.core.answer import Finding
from kbisect.core.claims import Came, Contains, Fixed, Releases, StillBroken, Undone
from kbisect.model.report import Block, Prose, command
from kbisect.report.words.commands import install


def is_it_fixed(finding: Finding, releases: Releases | None, project: str) -> str:
    """With which release the culprit came, and what has become of the bug since."""
    lifetime = releases.lifetimes.get(finding.suspects[0]) if releases else None
    if not (releases and lifetime):
        return ""
    is_fix = not finding.route.broke and not finding.ends.only_good_fails
    said = _start(lifetime.start, is_fix, project)
    is_released = lifetime.start.release and not isinstance(lifetime.start, Undone)
    if finding.route.broke and is_released and not finding.ends.only_good_fails:
        said += " " + _end(lifetime.end, releases)
    return said


def _start(claim: Came | Undone | Contains, is_fix: bool, project: str) -> str:
    it = "the fix" if is_fix else "it"
    match claim:
        case Came(release, is_first=True):
            return f"{it.capitalize()} came with {project} {release}."
        case Came(release):
            return f"{project} {release} has {it}."
        case Undone(release) if is_fix:
            return f"{project} {release} is the first with this commit, yet still shows the bug."
        case Undone(release):
            return (
                f"No release was seen to have it: {release}, the first with this commit, is clean."
            )
        case Contains(None):
            return f"No release has {it} yet."
        case _:
            return f"{project} {claim.release} is the first release with this commit."


def _end(claim: Fixed | StillBroken | None, releases: Releases) -> str:
    newest = releases.versions[-1]
    match claim:
        case Fixed(release, is_first=True):
            return f"It was fixed in {release}."
        case Fixed(release):
            return f"It is fixed: {release} no longer has it."
        case StillBroken(release) if release == newest:
            return f"It is still in {release}, the newest release."
    if newest in releases.runs:
        return f"Whether it is fixed is not known, since the script gives no verdict with {newest}."
    return f"Whether it is fixed is not known, since {newest} was not tried."


def is_open(finding: Finding, releases: Releases | None) -> bool:
    """Whether it is a bug that the maintainers may not have mended yet."""
    if not (finding.culprit and finding.route.broke) or finding.ends.only_good_fails:
        return False
    lifetime = releases.lifetimes.get(finding.suspects[0]) if releases else None
    return not (lifetime and isinstance(lifetime.end, Fixed))


def what_to_install(releases: Releases, is_upgrade: bool, pip: str) -> list[Block]:
    pin = releases.pin
    if pin is None:
        failing = ", ".join(releases.failing)
        return [Prose(f"None of the releases that were tried works: {failing}.")] if failing else []
    version = pin.versions[0][1]
    if not pin.passed:
        said = f"{version} should avoid it, but is untested in your environment:"
    elif pin.beside:
        said = f"Your script worked with {version}, though only with other packages too:"
    elif is_upgrade:
        said = f"Your script worked with {version} in your environment, so upgrade:"
    else:
        said = f"Your script worked with {version} in your environment, so go back to that:"
    return [Prose(said), command(install(pin, pip))]


def is_upgrade(main: Finding, releases: Releases) -> bool:
    if not (main.route.broke and releases.pin):
        return True
    pinned = Version(releases.pin.versions[0][1] or "0")
    starts = (lifetime.start.release for lifetime in releases.lifetimes.values())
    return all(start and Version(start) <= pinned for start in starts)


def requirement(releases: Releases, project: str) -> str:
    """One that avoids every release which has, or may have, one of the bugs."""
    affected = {
        version for lifetime in releases.lifetimes.values() for version in lifetime.affected
    }
    versions = list(releases.versions)
    if not affected.intersection(versions):
        return ""
    clauses = []
    ceiling = ""
    while versions and versions[-1] in affected:
        ceiling = versions.pop()
    for minor, same in groupby(versions, key=lambda version: version.rpartition(".")[0]):
        patches = list(same)
        if affected.issuperset(patches) and minor.count(".") == 1:
            clauses.append(f"!={minor}.*")
        else:
            clauses += [f"!={version}" for version in patches if version in affected]
    if ceiling:
        clauses.append(f"<{ceiling}")
    return project + ",".join(clauses)
