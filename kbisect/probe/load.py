"""Reads a script, a notebook, tests or a command, once, when a search starts."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kbisect.model.options import Options
from kbisect.probe import notebooks, saved_model, sources, suites
from kbisect.probe.model import IN_SCRATCH, Probe
from kbisect.store.fingerprint import Code
from kbisect.store.folder import PARENT

_PYTEST = """import os, sys
sys.path[0] = os.getcwd()
import pytest
sys.exit(pytest.main(sys.argv[1:]))
"""


def load_probe(options: Options, fetched: str | None = None) -> Probe:
    """`fetched` is the saved copy of a probe that is no file of the user's."""
    if options.command:
        return _command(" ".join([options.command, shlex.join(options.args)]).strip(), options)
    if saved_model.is_named(options):
        return saved_model.load(options)
    typed = fetched or options.probe or ""
    file, marks, test = typed.partition("::")
    path = Path(options.path(file))
    if path.is_dir() or marks or suites.holds_tests(path):
        return _tests(file, marks + test, path, options, alone=bool(fetched))
    shell = _shell_of(path)
    if shell:
        return _shell_script(shell, typed, options)
    return load_file(typed, options.args, options)


def _shell_of(path: Path) -> str | None:
    """The shell that a script's first line names, or that its suffix suggests."""
    first = b""
    with suppress(OSError), path.open("rb") as file:
        first = file.readline(200)
    named = re.match(rb"(?:\xef\xbb\xbf)?#!.*\b((?:ba|da|k|z)?sh)\b", first)
    if named:
        return named[1].decode()
    return "bash" if path.suffix in (".sh", ".bash") else None


def _shell_script(shell: str, typed: str, options: Options) -> Probe:
    """Each run sees it as a shell can read it, whichever editor saved it."""
    path = Path(options.path(typed))
    text = sources.read_text(path, typed)
    probe = _command(shlex.join([shell, typed, *options.args]), options)
    files = (
        probe.files | {path.resolve(): text.encode()}
        if path.resolve() in probe.files
        else probe.files
    )
    return replace(probe, name=typed, text=probe.text or text, files=files)


def _tests(typed: str, test: str, path: Path, options: Options, alone: bool) -> Probe:
    """`alone` keeps the user's own settings for pytest away from it."""
    folder = Path(options.cwd)
    texts = {
        file.resolve(): sources.read_text(file, os.path.relpath(file))
        for file in suites.files(path, typed, path.parent if alone else folder)
    }
    for file, text in list(texts.items()):
        texts = sources.local_modules(text, [file.parent, folder]) | texts
    own = ["-c", os.devnull, f"--rootdir={path.parent}", f"--confcutdir={path.parent}"]
    roots = own if alone else []
    folders = [folder]
    if not path.is_relative_to(folder):
        folders.insert(0, path if path.is_dir() else path.parent)
    return Probe(
        name=options.probe or typed,
        text=texts.get(path.resolve(), ""),
        argv=[f"{IN_SCRATCH}kbisect_tests.py", typed + test, *roots, *options.args],
        launcher=_PYTEST,
        code=Code("pytest", (typed + test, *options.args), sorted(texts.values())),
        folders=folders,
        files={file: file.read_bytes() for file in texts},
        sources=texts,
        python=tuple(texts.values()),
        needs=("pytest",),
    )


def load_file(
    typed: str, args: tuple[str, ...], options: Options, start: Path | None = None
) -> Probe:
    """`start` is the folder to run in, if that is not the one in which the user would run it."""
    path = Path(options.path(typed))
    is_notebook = path.suffix.lower() == ".ipynb"
    in_own_folder = is_notebook and PARENT not in path.parts  # as in Jupyter
    folder = start or (path.parent.resolve() if in_own_folder else Path(options.cwd))
    text = sources.read_text(path, typed)
    notices: list[str] = []
    cell_names: dict[str, str] = {}
    if is_notebook:
        cells, notices, cell_names = notebooks.code_cells(text, typed)
        text = "\n\n".join(f"# Cell {number}\n{source.strip()}" for number, source in cells)
        python = [notebooks.as_python(source) for _, source in cells]
        # IPython drops leading blank lines, which would shift the line numbers.
        main = {
            f"<cell {number}>": "\n" * source[: -len(source.lstrip())].count("\n") + code
            for (number, source), code in zip(cells, python, strict=True)
        }
        launcher = f"from _kbisect_agent.hooks.notebook import run\nrun({cells!a})"
        folders = [folder]
        first = f"{IN_SCRATCH}kbisect_notebook.py"
        files = {}
    else:
        python = [text]
        script = path.resolve()
        launcher = ""
        main = {path.name: text}
        folders = [script.parent, folder]
        files = {script: sources.for_python(path.read_bytes())}
        as_typed = not os.path.isabs(typed) and script == path and folder == Path(options.cwd)
        first = typed if as_typed else str(script)
    local = {
        p: module for code in python for p, module in sources.local_modules(code, folders).items()
    }
    return Probe(
        name=typed,
        text=text,
        argv=[first, *args],
        code=Code(text, args, sorted(local.values())),
        folders=folders,
        launcher=launcher,
        main=main,
        files={path: path.read_bytes() for path in local} | files,
        sources={
            path.resolve(): notebooks.as_notebook(cells) if is_notebook else sources.as_utf8(text),
            **local,
        },
        python=(*python, *local.values()),
        early_settings=sources.early_settings(
            s for code in python for s in sources.parse_leniently(code).body
        ),
        notices=notices,
        cell_names=cell_names,
        needs=("ipython",) if is_notebook else (),
    )


def _named_by(command: str, options: Options) -> list[Path]:
    """Whatever a command names is part of the probe: files, modules and folders of tests."""
    folder = Path(options.cwd)
    words = command.split()
    with suppress(ValueError):
        words = shlex.split(command)
    named = [folder / "conftest.py"]
    for word in words:
        with suppress(OSError):
            path = Path(options.path(word.partition("::")[0]))
            named += [path, folder / f"{word.replace('.', '/')}.py"]
            if path.is_dir() and path.is_relative_to(folder):
                named += islice(path.rglob("test*.py"), 1000)
    if "pytest" in command:
        named += [*folder.glob("test*.py"), *folder.glob("tests/**/*.py")]
    return named


def _command(command: str, options: Options) -> Probe:
    folder = Path(options.cwd)
    named = _named_by(command, options)
    texts = {}
    for path in named:
        if path in texts:
            continue
        with suppress(OSError):
            if path.is_file() and path.stat().st_size < sources.LARGEST_SCRIPT:
                texts[path] = path.read_bytes().decode(errors="replace")
                texts |= sources.local_modules(texts[path], [path.parent, folder])
                if _shell_of(path):  # and whatever that starts or sources
                    called = re.findall(r"[\w./-]+\.(?:sh|env|py)\b", texts[path])
                    named += [Path(options.path(name)) for name in called]
    scripts = [texts[path] for path in named[1:] if path in texts and path.suffix == ".py"]
    return Probe(
        name=command,
        text=scripts[0] if scripts else "",
        argv=["/bin/sh", "-c", command],
        code=Code(command, None, sorted(texts.values())),
        folders=[folder],
        shell=True,
        main={path.name: texts[path] for path in named if texts.get(path) in scripts[:1]},
        python=tuple(text for path, text in texts.items() if path.suffix == ".py"),
        needs=("pytest",) if re.search(r"\bpy\.?test\b", command) else (),
        files={p.resolve(): p.read_bytes() for p in texts if p.resolve().is_relative_to(folder)},
        sources=texts,
    )
