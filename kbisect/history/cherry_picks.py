"""Finds where a commit's change was copied to other branches."""

from kbisect.history.repository import Repository
from kbisect.model.target import Target


def cherry_picks(repository: Repository, target: Target) -> list[str]:
    """Tagged commits on other branches that bring in the same change, alone or squashed."""
    others = ["--tags", f"^{target.id}", f"^{repository.default_branch}"]
    changed = _changed_lines(repository, target.id)
    wanted = {path: lines for path, lines in changed.items() if repository.ships(path)}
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
