"""A data set with the history and every wheel that a search needs without internet."""

import json
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from kbisect.agent.side_pip import PROTECTED
from kbisect.builds import wheels
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.history import refs
from kbisect.history.repository import Repository
from kbisect.kaggle.notebook import MARKER, own_requirements
from kbisect.model.errors import BadInput, BuildFailed
from kbisect.model.events import Activity, Emit
from kbisect.model.options import Options
from kbisect.model.target import DEFAULT_PACKAGE, Target
from kbisect.probe import sources
from kbisect.probe.model import Probe
from kbisect.projects import project_named
from kbisect.projects.base import Project
from kbisect.session.builder import Builder
from kbisect.session.published import Releases
from kbisect.session.repositories import open_repository

# Kaggle's, and this machine's so that the notebook can be tried here first.
_PYTHONS = sorted({"3.12", "3.13", f"{sys.version_info.major}.{sys.version_info.minor}"})
_PACKAGING = ("setup.py", "setup.cfg", "pyproject.toml", "pip_build.py")


def write_data_set(options: Options, probe: Probe, folder: Path, id: str, emit: Emit) -> Options:
    """Returns the options with their ends pinned. Wheels are zipped: a data set takes 50 files."""
    if (
        options.project != DEFAULT_PACKAGE
        or options.with_
        or sources.inline_requirements(probe.text, probe.name)
    ):
        raise BadInput(
            "--offline carries Keras, and runs it on the backends that Kaggle has installed.\n"
            "Leave out --package, --with and the probe's script header, or leave out --offline."
        )
    folder.mkdir(parents=True, exist_ok=True)
    cache = Cache()
    project = project_named(options.project)
    with cache.in_use() as scratch:
        downloads = scratch / "wheels"
        index = Index(Interpreter.at(sys.executable), cache)
        repository = (
            None if options.releases else open_repository(options, lambda: index, cache, emit)
        )
        catalog = repository or Releases(project, index)
        good, bad = (catalog.resolve(refs.tidy(ref or "")) for ref in (options.good, options.bad))
        emit(Activity("Collecting the history and the wheels"))
        if isinstance(catalog, Repository):
            catalog.bundle(folder / "history.bundle", [good.id, bad.id])
            targets, needed = _packaging_changes(project, catalog, good, bad)
        else:
            old, new = (good, bad) if catalog.precedes(good, bad) else (bad, good)
            targets = [old, *map(catalog.target, catalog.span(old.id, new.id).parents)]
            needed = set()
            for target in targets:
                index.download(project.requirement(target.id), downloads)
        builder = Builder(project, repository, index, cache, scratch)
        declared = {requirement for target in targets for requirement in _declared(builder, target)}
        for python in _PYTHONS:
            emit(Activity(f"Downloading wheels for Python {python}"))
            for group in (own_requirements(), sorted(needed), sorted(declared)):
                if group:
                    index.download_for(python, group, downloads)
        shutil.make_archive(str(folder / "wheels"), "zip", downloads)
    (folder / MARKER).write_text("The notebook finds this data set by this file.\n")
    metadata = {"id": id, "title": id.partition("/")[2], "licenses": [{"name": "other"}]}
    (folder / "dataset-metadata.json").write_text(json.dumps(metadata, indent=2) + "\n")
    good_ref, bad_ref = (
        end.label if refs.as_version(end.label) and ".dev" not in end.label else end.id
        for end in (good, bad)
    )
    return replace(options, good=good_ref, bad=bad_ref)


def _packaging_changes(
    project: Project, repository: Repository, good: Target, bad: Target
) -> tuple[list[Target], set[str]]:
    """The commits at which requirements may change, and the tools that build them."""
    base = repository.merge_base(good, bad)
    commits = {base, good.id, bad.id} | {
        commit
        for end in (good, bad)
        for commit, changes in repository.span(base, end.id).changes.items()
        if any(change.path in _PACKAGING for change in changes)
    }

    def read(commit: str, name: str) -> str:
        return b"".join(repository.blobs([f"{commit}:{name}"]).values()).decode(errors="replace")

    tools = {tool for commit in commits for tool in project.build_tools(partial(read, commit))}
    return [repository.target(commit) for commit in commits], tools


def _declared(builder: Builder, target: Target) -> list[str]:
    try:
        requirements = wheels.requirements(
            builder.site(target), replace(builder.index.python, version="3.12.0")
        )
    except BuildFailed:
        return []
    return [r.name for r in requirements if not PROTECTED.fullmatch(r.name)]
