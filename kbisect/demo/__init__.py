"""A real search on a practice history, which is generated from the published Keras 3.7.0."""

import shutil
from dataclasses import replace
from pathlib import Path

from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter, users_python
from kbisect.demo import practice
from kbisect.model.events import Activity, Emit, Notice
from kbisect.model.options import Options
from kbisect.model.target import digest
from kbisect.projects import project_named
from kbisect.session.builder import Builder
from kbisect.session.published import release
from kbisect.store.folder import PARENT


def practice_history(python: Interpreter, emit: Emit, steps: int = practice.STEPS) -> Path:
    cache = Cache()
    with cache.in_use() as scratch:

        def make(folder: Path) -> None:
            emit(Activity("Generating the practice history from Keras 3.7.0"))
            builder = Builder(project_named("keras"), None, Index(python, cache), cache, scratch)
            practice.generate(builder.site(release("3.7.0")), folder, steps)

        return cache.entry("demo", digest(Path(practice.__file__).read_text("utf-8"), steps), make)


def prepare(options: Options, emit: Emit) -> Options:
    """The options of the demo's search. The probe is put where the user can read it."""
    python = Interpreter.at(users_python(options))
    repository = practice_history(python, emit)
    probe = Path(PARENT, "demo", "train.py")
    probe.parent.mkdir(parents=True, exist_ok=True)
    if not probe.exists():
        shutil.copyfile(practice.FILES / "train.py.txt", probe)
    options = replace(
        options,
        probe=str(probe),
        good=practice.GOOD,
        bad=practice.BAD,
        repo=str(repository),
        backend="tensorflow",
        devices="cpu:2",
        out=options.out or str(probe.parent),
        with_=() if python.version_of("tensorflow") else ("tensorflow",),
    )
    story = "These commits are made up, but the bug and the runs are real. The demo runs:"
    emit(Notice(f"{story}\n  {options.for_others()}"))
    return options
