"""Read-only questions to a git repository."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version
from unidiff import PatchSet

from kbisect.history import refs
from kbisect.history.git import Git, GitFailed
from kbisect.history.layout import REQUIREMENTS, Layout
from kbisect.model.errors import BadInput, BuildFailed, EnvironmentProblem
from kbisect.model.target import Target, digest

MOST_COMMITS = 20_000
_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Change:
    """One file before and after a commit."""

    path: str
    before: str  # blob ids; all zeros for a file that is not there
    after: str


@dataclass(frozen=True)
class Span:
    """The commits after an old end, up to a new one, oldest first."""

    parents: dict[str, list[str]]
    same: dict[str, str] = field(default_factory=dict)  # a parent that ships the same files
    changes: dict[str, list[Change]] = field(default_factory=dict)  # to shipped files


class Repository:
    """A git repository, which is never written to."""

    def __init__(
        self,
        git: Git,
        name: str,
        fetch: Callable[..., None] | None = None,
        up_to_date: bool = False,
    ) -> None:
        self.git = git
        self.name = name
        self._download = fetch
        self._up_to_date = up_to_date
        self.layout = Layout()
        self._content_keys: dict[str, str] = {}

    @cached_property
    def releases(self) -> dict[Version, str]:
        """The tag of each version, oldest first."""
        return refs.releases_among(self.tags(), self.layout.package)

    def tagged(self) -> dict[Version, Target]:
        """The commit of each release, from one call."""
        fields = "--format=%(refname:strip=2) %(*objectname) %(objectname)"
        rows = map(str.split, self.git("for-each-ref", fields, "refs/tags").splitlines())
        commits = {tag: commit for tag, commit, *_ in rows}
        return {
            version: Target(commits[tag], label=refs.label(version, tag))
            for version, tag in self.releases.items()
        }

    @cached_property
    def default_branch(self) -> str:
        names = ("origin/HEAD", "master", "main", "origin/master", "origin/main", "HEAD")
        bare = self.git("rev-parse", "--is-bare-repository") == "true"
        return next(name for name in (("HEAD",) if bare else names) if self._commit(name))

    @cached_property
    def github(self) -> str:
        """The "owner/name" that pull request numbers in the history belong to."""
        remotes = self.git.ask("config", "--get-regexp", r"^remote\..*\.url$") or ""
        found: list[str] = re.findall(
            r"(?m)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", remotes
        )
        return self.upstream or (found[0] if found else "")

    @cached_property
    def upstream(self) -> str:
        """The project's "owner/name", if this is a copy of that repository."""
        tag, commit = self.layout.landmark or ("", "")
        is_copy = tag and (self._commit(f"refs/tags/{tag}") or "").startswith(commit)
        return self.layout.github if is_copy else ""

    def is_pushed(self, commit: str) -> bool:
        """Whether a link to it can work, as far as this clone knows."""
        if self.git("rev-parse", "--is-bare-repository") == "true":
            return True
        return bool(self.git("for-each-ref", "--count=1", "--contains", commit, "refs/remotes"))

    def update(self) -> None:
        """Fetches, at most once, if this is kbisect's own clone."""
        if self._download and not self._up_to_date:
            self._up_to_date = True
            self._download()
            self.__dict__.pop("releases", None)

    def _pull_request(self, number: str) -> Target:
        head = f"refs/pull/{number}/head"
        if self._download:
            with suppress(EnvironmentProblem):  # an earlier fetch may have to do
                self._download(f"+{head}:{head}")
        for name in (head, f"pr/{number}", f"origin/pr/{number}"):
            commit = self._commit(name)
            if commit:
                return self.target(commit, f"pr/{number}")
        remedy = "Check its number and the connection."
        if not self._download:
            source = f"https://github.com/{self.github}.git" if self.github else "origin"
            fetch = shlex.join(["git", "-C", self.name, "fetch", source, f"{head}:{head}"])
            remedy = f"kbisect only reads your clone. Fetch it first:\n  {fetch}"
        raise BadInput(f"There is no pull request {number} in {self.name}.\n{remedy}")

    def resolve(self, ref: str) -> Target:
        pull = re.fullmatch(r"pr/(\d+)", ref)
        if pull:
            return self._pull_request(pull[1])
        moving = ref.lower() == "latest" or refs.as_moment(ref)
        if moving or self._commit(f"refs/heads/{ref}") or ref == "HEAD":
            with suppress(EnvironmentProblem):  # offline, the last fetch has to do
                self.update()
        if not self._find(ref):
            self.update()
        found = self._find(ref)
        if found:
            return self.target(*found)
        names = self.git("for-each-ref", "--format=%(refname:short)").splitlines()
        self._refuse_shallow(f"{ref!r} is not in it")
        hint = "If it is newer than your clone, run `git fetch --tags` there."
        raise refs.unknown(ref, self.name, names, hint if Path(self.name).exists() else "")

    def _find(self, ref: str) -> tuple[str, str] | None:
        """The commit, and what to call it."""
        moment = refs.as_moment(ref)
        if moment:
            before = f"--before={moment.isoformat()}"
            commit = self.git("rev-list", "-1", "--first-parent", before, self.default_branch)
            return (commit, ref) if commit else None
        version = refs.as_version(ref)
        if ref.lower() == "latest":
            version = max((v for v in self.releases if not v.is_prerelease), default=None)
        version = version or next((v for v, tag in self.releases.items() if tag == ref), None)
        tag = self.releases.get(version) if version else None
        names = [f"refs/tags/{tag}"] if tag else [ref, ref.lower(), f"origin/{ref}", ref.upper()]
        for name in names:
            found = self._commit(name)
            if found:
                if version and tag:
                    return found, refs.label(version, tag)
                return found, "" if found.startswith(ref.lower()) else name
        return None

    def _commit(self, name: str) -> str | None:
        try:
            return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        except GitFailed:
            return None

    def has(self, commit: str) -> bool:
        if not self._commit(commit):  # it may have been pinned on another machine
            self.update()
        return bool(self._commit(commit))

    def tags(self, *filters: str) -> list[str]:
        return self.git(
            "for-each-ref", "--format=%(refname:strip=2)", *filters, "refs/tags"
        ).split()

    def target(self, commit: str, label: str = "") -> Target:
        subject = self.git("log", "-1", "--format=%s", commit, "--")
        return Target(commit, "commit", label, subject)

    def parents(self, commit: str) -> list[str]:
        return self.git("rev-parse", f"{commit}^@").split()

    def contains(self, descendant: str, ancestor: str) -> bool:
        return self.git.ask("merge-base", "--is-ancestor", ancestor, descendant) is not None

    def merge_base(self, one: Target, other: Target) -> str:
        base = self.git.ask("merge-base", one.id, other.id)
        if base:
            sides = self.git("rev-list", "--count", "--left-right", f"{one.id}...{other.id}")
            _refuse_too_many(max(map(int, sides.split())))
            return base
        self._refuse_shallow(f"it does not connect {one.name} and {other.name}")
        raise BadInput(
            f"{one.name} and {other.name} share no history, so nothing lies between them.\n"
            "Choose two refs of the same project, or compare them with `kbisect check`."
        )

    def _refuse_shallow(self, consequence: str) -> None:
        if self.git("rev-parse", "--is-shallow-repository") == "true":
            raise EnvironmentProblem(
                f"{self.name} is a shallow clone, and {consequence}.\n"
                "Run `git fetch --unshallow --tags` there, or leave --repo out."
            )

    def between(self, old: str, new: str) -> dict[str, list[str]]:
        lines = self.git("rev-list", "--parents", "--topo-order", "--reverse", new, f"^{old}")
        return {commit: rest for commit, *rest in map(str.split, lines.splitlines())}

    def mainline(self, start: str, end: str) -> list[str]:
        """The first-parent commits on the way from one to the other, over their merge base."""
        down, up = (
            self.git("rev-list", "--first-parent", tip, f"^{other}").split()
            for tip, other in ((start, end), (end, start))
        )
        way = [*down, self.git("merge-base", start, end), *reversed(up)]
        return way[1:]

    def span(self, old: str, new: str) -> Span:
        span = Span(self.between(old, new))
        _refuse_too_many(len(span.parents))
        for parents in span.parents.values():
            if not parents:
                self._refuse_shallow("commits of this range are missing from it")
                parents.append(old)  # an unrelated history that was merged in
        pairs = [
            (commit, parent) for commit, of_commit in span.parents.items() for parent in of_commit
        ]
        feed = "".join(f"{commit} {parent}\n" for commit, parent in pairs).encode()
        output = self.git.raw(*_DIFF, "--stdin", "--always", feed=feed).decode(errors="replace")
        listed = self._builds_from_requirements(old) or self._builds_from_requirements(new)
        blocks = re.split(r"(?m)^[0-9a-f]{40,}\n", output)[1:]
        for (commit, parent), block in zip(pairs, blocks, strict=True):
            rows = re.findall(r'(?m)^:\d+ \d+ (\w+) (\w+) \w+\t"?(.*?)"?$', block)
            changes = [
                Change(path, before, after)
                for before, after, path in rows
                if self.layout.ships(path, listed)
            ]
            if not changes:
                span.same.setdefault(commit, parent)
            if commit in span.changes:  # a merge's own changes differ from every parent
                paths = {change.path for change in changes}
                changes = [change for change in span.changes[commit] if change.path in paths]
            span.changes[commit] = changes
        return span

    def blobs(self, names: Iterable[str]) -> dict[str, bytes]:
        """The content of each blob id or "commit:path" that exists."""
        names = list(names)
        output = self.git.raw("cat-file", "--batch", feed="".join(f"{n}\n" for n in names).encode())
        blobs = {}
        start = 0
        for name in names:
            end = output.index(b"\n", start)
            header = output[start:end].split()
            start = end + 1
            if header[-1].isdigit():
                blobs[name] = output[start : start + int(header[-1])]
                start += int(header[-1]) + 1
        return blobs

    def content_key(self, commit: str) -> str:
        """The same for two commits that ship the same files."""
        if commit not in self._content_keys:
            entries = self.git("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")
            listed = self._builds_from_requirements(commit)
            shipped = (e for e in entries if self.layout.ships(e.partition("\t")[2], listed))
            self._content_keys[commit] = digest(*shipped)
        return self._content_keys[commit]

    def _builds_from_requirements(self, commit: str) -> bool:
        files = ("setup.py", "setup.cfg", "pyproject.toml", "pip_build.py")
        blobs = self.blobs(f"{commit}:{name}" for name in files).values()
        return any(re.search(REQUIREMENTS.encode(), blob) for blob in blobs)

    def diff(self, commit: str, *options: str) -> PatchSet:
        """Its changes from its first parent. Bytes that are not UTF-8 survive as surrogates."""
        sides = [*self.parents(commit)[:1], commit]
        patch = self.git.raw(*_DIFF, "-p", *options, "--root", "--no-commit-id", *sides)
        # Only "\n" ends a line in a diff, whatever else the files hold.
        return PatchSet(re.findall(r".*\n", patch.decode(errors="surrogateescape")))

    def export(self, target: Target, folder: Path) -> None:
        """Writes the target's files, through an index of its own: the repository is untouched."""
        folder.mkdir()
        with TemporaryDirectory(dir=folder.parent) as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
            self.git.raw("--git-dir=.", "read-tree", target.id, env=env)
            self.git.raw("--git-dir=.", "checkout-index", "--all", env=env)
        if target.patch:
            outside = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
            patch = target.patch.encode(errors="surrogateescape")
            try:
                Git(folder).raw("apply", "-C1", feed=patch, env=outside)
            except GitFailed as failure:
                if failure.status != 1:
                    raise
                raise BuildFailed("the patch does not apply", failure.stderr) from None

    def lend_history(self, target: Target, folder: Path) -> None:
        """Makes exported files a checkout, for a build that asks git. The objects stay here."""
        own = Git(folder)
        object_format = self.git("rev-parse", "--show-object-format")
        own("init", "--quiet", "--template=", f"--object-format={object_format}")
        ours = Path(self.git.folder, self.git("rev-parse", "--git-common-dir"))
        objects = [str(ours / "objects"), *self.git.env.values()]
        (folder / ".git/objects/info/alternates").write_text("\n".join(objects))
        if (ours / "shallow").exists():
            shutil.copy(ours / "shallow", folder / ".git")
        tags = self.git.raw("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
        own.raw("update-ref", "--stdin", feed=tags)
        own("update-ref", "--no-deref", "HEAD", target.id)
        own("reset", "--quiet")

    def bundle(self, file: Path, commits: Iterable[str]) -> None:
        """One file with these commits, the tags and the default branch."""
        with TemporaryDirectory() as scratch:
            copy = Git(Path(scratch), self.git.env)
            copy("clone", "--quiet", "--bare", "--shared", "--", str(self.git.folder), ".")
            kept = {f"refs/heads/end-{n}": commit for n, commit in enumerate(commits)}
            kept["refs/heads/master"] = self.resolve(self.default_branch).id
            for name, commit in kept.items():
                copy("update-ref", name, commit)
            copy("symbolic-ref", "HEAD", "refs/heads/master")
            copy("bundle", "create", "--quiet", str(file), "HEAD", "--tags", *kept)


def _refuse_too_many(commits: int) -> None:
    if commits > MOST_COMMITS:
        raise BadInput(
            f"The range holds {commits:,} commits; the limit is {MOST_COMMITS:,}.\n"
            "Narrow it first with --releases."
        )
