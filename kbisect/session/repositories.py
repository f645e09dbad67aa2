"""Opens the history of the searched package, and refuses one whose commits cannot be built."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kbisect.builds import sources
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter, users_python
from kbisect.history import clones, refs
from kbisect.history.repository import Repository
from kbisect.model.errors import BadInput
from kbisect.model.events import Emit, Note
from kbisect.model.options import Options
from kbisect.projects import project_named
from kbisect.projects.standard_build import DESCRIPTIONS


class Unconfirmed(BadInput):
    """The address of the repository comes from a package's metadata, and nobody has seen it."""

    def __init__(self, url: str, options: Options, checked: Sequence[str] = ()) -> None:
        """`checked` are the versions, if the command was `check`."""
        command = replace(options, repo=url).command_line(checked=checked)
        super().__init__(
            f"The metadata of {options.project} names {url} as its repository.\n"
            "Building a commit runs that repository's code, so confirm the address with --repo:\n"
            f"  {command}"
        )
        self.url = url


def compiled(options: Options) -> BadInput:
    ends = {"good": options.good, "bad": options.bad}
    versions = {
        end: ref if ref and refs.as_version(refs.tidy(ref)) else None for end, ref in ends.items()
    }
    return BadInput(
        f"{options.project} has compiled parts, and kbisect builds only pure Python.\n"
        f"This searches its releases:\n  {options.suggestion(releases=True, repo=None, **versions)}"
    )


def open_repository(
    options: Options, index: Callable[[], Index], cache: Cache, emit: Emit
) -> Repository:
    project = project_named(options.project)
    if not project.github:
        if sources.is_compiled(project.name, index()):
            raise compiled(options)
        if not options.repo:
            raise _without_address(options, index())
    repository = _open(options, cache, emit)
    repository.layout = project.layout
    if not project.github and not _describes_a_package(repository):
        raise BadInput(
            f"{options.repo} has no pyproject.toml or setup.py to build {project.name} with.\n"
            "Add --releases to search its releases, or name its own repository with --repo."
        )
    return repository


def _describes_a_package(repository: Repository) -> bool:
    paths = repository.git("ls-tree", "-r", "--name-only", repository.default_branch).splitlines()
    return any(path.endswith(DESCRIPTIONS) for path in paths)


def _without_address(options: Options, index: Index) -> BadInput:
    own = sources.described(options.project, index)
    url = own and sources.repository_of(own)
    if url:
        return Unconfirmed(url, options)
    why = "names no repository" if own else "is neither installed nor a wheel in your index"
    return BadInput(
        f"{options.project} {why}.\nName its repository with --repo, or search its releases:\n"
        f"  {options.suggestion(releases=True)}"
    )


def _open(options: Options, cache: Cache, emit: Emit) -> Repository:
    if options.repo and not clones.is_url(options.repo.strip()):
        path = Path(options.path(options.repo))
        if path.suffix == ".bundle" and path.is_file():
            return clones.open_clone(str(path), cache.root / "clones", emit)
        repository = clones.completed(clones.open_local(path), cache.root / "clones", emit)
        if clones.has_uncommitted_changes(path):
            emit(Note(f"{options.repo} has uncommitted changes. Only commits are tested."))
        return repository
    url = (options.repo or project_named(options.project).url).strip()
    try:
        return clones.open_clone(url, cache.root / "clones", emit)
    except clones.Unreachable as error:
        ends = (refs.tidy(ref) for ref in (options.good, options.bad) if ref)
        if not all(refs.as_version(ref) or ref == "latest" for ref in ends):
            raise
        offer = options.suggestion(releases=True, repo=None)
        raise clones.Unreachable(
            f"{error}\nBoth ends are releases, so you can find the first bad release without "
            f"the history:\n  {offer}"
        ) from None


def comparison_link(options: Options) -> str:
    """GitHub's comparison of the tags of the two ends. Nothing is cloned for it."""
    own = sources.installed(options.project, Interpreter.at(users_python(options)))
    url = (own and sources.repository_of(own)) or ""
    ends = sorted(filter(None, (refs.as_version(ref or "") for ref in (options.good, options.bad))))
    if not url.startswith("https://github.com/") or len(ends) != 2:
        return ""
    tags = refs.releases_among(clones.remote_tags(url), options.project)
    return f"{url}/compare/{'...'.join(tags.get(version, f'v{version}') for version in ends)}"
