"""Which releases have a commit. Ancestry decides, never dates."""

from packaging.version import Version

from kbisect.history.cherry_picks import cherry_picks
from kbisect.history.repository import Repository
from kbisect.model.target import Target


def releases_with(repository: Repository, commit: Target) -> tuple[list[Version], list[Version]]:
    """Those that descend from it, and those that only have a cherry-pick."""
    tags = {
        version: tag for version, tag in repository.releases.items() if not version.is_prerelease
    }
    descending = set(repository.tags("--contains", commit.id))
    copied: set[str] = set()
    for copy in cherry_picks(repository, commit):
        copied.update(repository.tags("--contains", copy))
    return (
        [version for version, tag in tags.items() if tag in descending],
        [version for version, tag in tags.items() if tag in copied - descending],
    )
