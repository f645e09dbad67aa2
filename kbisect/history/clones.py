"""Finds the repository to search: the user's own, or a clone in the cache."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock

from kbisect.agent import tether
from kbisect.history.git import Git, GitFailed
from kbisect.history.repository import Repository
from kbisect.model.errors import BadInput, EnvironmentProblem
from kbisect.model.events import Activity, Emit
from kbisect.model.privacy import scrub
from kbisect.model.target import digest

_BRANCHES = "+refs/heads/*:refs/heads/*"


class Unreachable(EnvironmentProblem):
    """The history could not be cloned or fetched."""


def is_url(location: str) -> bool:
    return bool(re.match(r"\w[\w+.-]*://|[\w.-]+@[\w.-]+:", location))


def open_local(path: Path) -> Repository:
    try:
        git_folder = Git(path)("rev-parse", "--absolute-git-dir") if path.is_dir() else None
    except GitFailed as failure:
        if "not a git repository" not in failure.stderr:
            raise
        git_folder = None
    if git_folder is None:
        raise BadInput(
            f"--repo {path} is not a git repository.\n"
            "Give the folder of a clone or a URL, or leave --repo out to use the package's own."
        )
    # From the git folder, paths are the same whichever subfolder was named.
    return Repository(Git(Path(git_folder)), str(path))


def completed(repository: Repository, clones: Path, emit: Emit) -> Repository:
    """A partial clone would fetch each missing file alone. It borrows them from a whole one."""
    git = repository.git
    marks = git.ask("config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.partialclone$")
    if not (
        mark := re.search(r"(?m)^remote\.(.*)\.promisor true|^extensions\S+ (.*)", marks or "")
    ):
        return repository
    whole = open_clone(git("config", f"remote.{mark[1] or mark[2]}.url"), clones, emit)
    with suppress(Unreachable):
        whole.update()
    borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(whole.git.folder / "objects")}
    return Repository(Git(git.folder, borrowed), repository.name)


def has_uncommitted_changes(path: Path) -> bool:
    with suppress(GitFailed):  # a bare repository has no files to change
        # `git diff` would rewrite the user's index.
        changes = Git(path)("status", "--porcelain=v2", "--untracked-files=no").splitlines()
        return any("D" not in line.split()[1] for line in changes if not line.startswith("#"))
    return False


def place_of(url: str, clones: Path) -> Path:
    return clones / digest(url.removesuffix("/").removesuffix(".git"))


def open_clone(url: str, clones: Path, emit: Emit) -> Repository:
    clones.mkdir(parents=True, exist_ok=True)
    folder = place_of(url, clones)
    lock = FileLock(f"{folder}.lock")

    def download(git: Git, *arguments: str) -> None:
        emit(Activity(f"Downloading the history from {scrub(url)}"))
        try:
            git.download(*arguments)
        except GitFailed as failure:
            raise Unreachable(
                f"The history could not be downloaded from {scrub(url)}:\n"
                f"  {scrub(failure.stderr)}\n"
                "Check the connection and try again, or name a clone with --repo PATH."
            ) from None

    def fetch(which: str = _BRANCHES) -> None:
        with lock:
            for stale in folder.rglob("*.lock"):  # from a fetch that was killed
                stale.unlink()
            download(Git(folder), "fetch", "--quiet", "--tags", "--force", "--", url, which)

    with lock:
        if not _intact(folder):
            for leftover in clones.glob(f"{folder.name}*/"):
                shutil.rmtree(leftover, ignore_errors=True)
            partial = Path(mkdtemp(prefix=f"{folder.name}.", dir=clones))
            download(Git(clones), "clone", "--quiet", "--bare", "--", url, str(partial))
            partial.rename(folder)
            return Repository(Git(folder), scrub(url), fetch, up_to_date=True)
    return Repository(Git(folder), scrub(url), fetch)


def _intact(folder: Path) -> bool:
    try:
        return folder.is_dir() and bool(Git(folder)("--git-dir=.", "rev-list", "--count", "--all"))
    except GitFailed:
        return False


def remote_tags(url: str) -> list[str]:
    """The names of a remote's tags, or none if it does not answer soon."""
    deadline = time.monotonic() + 15
    command = ["env", "GIT_TERMINAL_PROMPT=0", "git", "ls-remote", "--tags", "--refs", "--", url]
    return re.findall(
        r"(?m)\trefs/tags/(\S+)$", tether.run(command, lambda: time.monotonic() > deadline)[1]
    )
