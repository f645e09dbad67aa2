"""Which releases have a commit. Ancestry decides, never dates."""

from packaging.version import Version

from kbisect.history.repository import Repository
from kbisect.model.target import Target


def releases_with(repository: Repository, commit: Target) -> tuple[list[Version], list[Version]]:
    """Those that descend from it, and those that only have a cherry-pick."""
    tags = {
        version: tag for version, tag in repository.releases.items() if not version.is_prerelease
    }
    descending = set(repository.tags("--contains", commit.id))
    copied: set[str] = set()
    for copy in _cherry_picks(repository, commit):
        copied.update(repository.tags("--contains", copy))
    return (
        [version for version, tag in tags.items() if tag in descending],
        [version for version, tag in tags.items() if tag in copied - descending],
    )


def _cherry_picks(repository: Repository, target: Target) -> list[str]:
    """Tagged commits on other branches that bring in the same change, alone or squashed."""
    others = ["--tags", f"^{target.id}", f"^{repository.default_branch}"]
    changed = _changed_lines(repository, target.id)
    wanted = {path: lines for path, lines in changed.items() if repository.layout.ships(path)}
    if not wanted:
        return []
    return [
        commit
        for commit in repository.git("rev-list", "--no-merges", *others, "--", *wanted).split()
        if (theirs := _changed_lines(repository, commit))
        and all(lines <= theirs.get(path, set()) for path, lines in wanted.items())
    ]


def _changed_lines(repository: Repository, commit: str) -> dict[str, set[str]]:
    return {
        file.path: {
            str(line).rstrip()
            for hunk in file
            for line in hunk
            if not line.is_context and line.value.strip()
        }
        for file in repository.diff(commit)
    }
