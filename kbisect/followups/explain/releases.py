"""Which releases have the culprit? Ancestry and runs decide, never dates."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from kbisect.core.evidence import Seen
from kbisect.followups.explain.case import Case
from kbisect.history.ancestry import releases_with
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.observation import Judgement
from kbisect.session.catalog import Catalog


class Role(Enum):
    """Why a version was tried."""

    LAST_WITHOUT = auto()
    FIRST_WITH = auto()
    CHERRY_PICK = auto()
    FIRST_DESCENDANT = auto()
    NEWEST = auto()
    DEFAULT_BRANCH = auto()
    LAST_AFFECTED = auto()
    FIRST_CLEAN = auto()


@dataclass
class Reach:
    """How far the culprit's effect reaches. A version is known by the ref that names it."""

    first_with: str | None
    tip: str  # the default branch
    roles: dict[str, list[Role]]
    seen: dict[str, Seen]
    last_affected: str | None = None
    clean_again: str | None = None

    def verdict(self, version: object) -> Judgement | None:
        seen = self.seen.get(str(version))
        return seen.verdict.value if seen else None


def which_releases(case: Case, catalog: Catalog) -> Reach:
    """Runs the releases around the culprit. The answer's pin reuses these runs."""
    repository = case.repository
    with suppress(EnvironmentProblem):
        repository.update()
    versions = [version for version in repository.releases if not version.is_prerelease]
    merged, picked = releases_with(repository, case.culprit)
    having = sorted(merged + picked)
    # The last release without it is one that users of the first one with it could go back to.
    before = [v for v in versions if v not in having and (not having or v < having[0])]
    roles: dict[str, list[Role]] = defaultdict(list)
    for role, chosen in (
        (Role.LAST_WITHOUT, before[-1:]),
        (Role.FIRST_WITH, having[:1]),
        (Role.CHERRY_PICK, picked[:1]),
        (Role.FIRST_DESCENDANT, merged[:1] if picked else []),
        (Role.NEWEST, versions[-1:]),
    ):
        for version in chosen:
            roles[str(version)].append(role)
    targets = [*map(catalog.pin, roles), catalog.pin(repository.default_branch)]
    tip = targets[-1].id[:12]
    roles[tip].append(Role.DEFAULT_BRANCH)
    seen = dict(zip(roles, case.test(targets), strict=True))
    reach = Reach(str(having[0]) if having else None, tip, dict(roles), seen)

    affected = [version for version in having if reach.verdict(version) == "bad"]
    clean = [version for version in versions if reach.verdict(version) == "good"]
    if case.broke and affected:
        reach.last_affected = str(affected[-1])
        if clean and clean[-1] > affected[-1]:
            _narrow(
                case, [str(v) for v in versions if affected[-1] <= v <= clean[-1]], reach, catalog
            )
    elif case.broke:
        reach.clean_again = next((str(v) for v in having if v in clean), None)
    return reach


def _narrow(case: Case, versions: list[str], reach: Reach, catalog: Catalog) -> None:
    """Bisects releases from an affected one to a clean one."""
    while len(versions) > 2:
        middle = len(versions) // 2
        (reach.seen[versions[middle]],) = case.test([catalog.pin(versions[middle])])
        match reach.verdict(versions[middle]):
            case "good":
                versions = versions[: middle + 1]
            case "bad":
                versions = versions[middle:]
            case "skip":
                del versions[middle]
    reach.last_affected, reach.clean_again = versions
    reach.roles.setdefault(versions[0], [Role.LAST_AFFECTED])
    reach.roles.setdefault(versions[1], [Role.FIRST_CLEAN])
