"""Carries a commit's changes over to another version, one function at a time.

It reads builds and not the repository, since a build may move files and rewrite their imports.
"""

import ast
import difflib
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kbisect.followups.workaround.runtime import edited, fingerprint, functions_in
from kbisect.history.merging import merged


@dataclass(frozen=True)
class Edit:
    """One definition as the user's version has it, and as it should be. None is for none."""

    path: str
    name: str
    old: str | None
    new: str | None
    is_helper: bool = False  # a new import, constant or function, which only other edits need

    @property
    def module(self) -> str:
        return self.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.old)

    @property
    def diff(self) -> str:
        """With the least context that leaves no doubt about where each hunk belongs."""
        if self.new is None:
            return ""
        old_lines = self.old.split("\n") if self.old else []
        for context in (1, 3, 10, len(old_lines)):
            lines = difflib.unified_diff(old_lines, self.new.split("\n"), n=context, lineterm="")
            diff = "\n".join("@@" if line[:2] == "@@" else line for line in list(lines)[3:])
            if edited(self.old or "", diff) == self.new:
                break
        return diff


@dataclass(frozen=True)
class Carried:
    edits: list[Edit]
    obstacles: list[str]  # what the commit changes that no edit can

    @property
    def choices(self) -> list[Edit]:
        return [edit for edit in self.edits if not edit.is_helper]

    def completed(self, chosen: Sequence[Edit]) -> list[Edit]:
        """These edits, after the new definitions that they use."""
        needed = list(chosen)
        for edit in needed:  # it grows
            used = _names_in(edit.new or "")
            for other in self.edits:
                is_in_reach = other.path == edit.path or not other.is_helper
                is_used = other.old is None and other.name.rpartition(".")[2] in used
                if is_in_reach and is_used and other not in needed:
                    needed.append(other)
        return sorted((e for e in self.edits if e in needed), key=lambda edit: not edit.is_helper)


def carry(
    undesired: Path, desired: Path, users: Path, earlier: Sequence[Edit] = (), wider: bool = False
) -> Carried:
    """The three are builds. `earlier` are edits that the user's version has had already.

    `wider` also takes what other commits have changed in the same files, since one commit's
    code may depend on that.
    """
    edits: list[Edit] = []
    obstacles = []
    for path in _differing_files(undesired, desired):
        sources = [site / path for site in (undesired, desired, users)]
        if not path.endswith(".py"):
            obstacles.append(f"it changes {path}, which is not Python")
        elif not all(source.exists() for source in sources):
            obstacles.append(f"{path} was added, removed or moved")
        else:
            before, after, now = (_Module(source.read_text("utf-8")) for source in sources)
            made = {edit.name: edit.new for edit in earlier if edit.path == path and edit.new}
            now.functions |= made
            now.whole |= made
            edits += _helpers(path, after, now)
            edits += _edits(path, now if wider else before, after, now)
            if before.rest != after.rest:
                obstacles.append(f"it changes code in {path} that runs at import")
    return Carried(edits, obstacles)


def _differing_files(one: Path, other: Path) -> list[str]:
    def contents(site: Path) -> dict[str, bytes]:
        paths = (path for path in site.rglob("*") if path.is_file())
        files = {str(path.relative_to(site)): path for path in paths}
        return {name: path.read_bytes() for name, path in files.items() if _is_code(name)}

    ours = contents(one)
    theirs = contents(other)
    return sorted(
        name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)
    )


def _is_code(path: str) -> bool:
    is_bookkeeping = path.startswith(".") or ".dist-info/" in path or "__pycache__" in path
    return not (is_bookkeeping or path.endswith("_test.py"))


class _Module:
    def __init__(self, source: str) -> None:
        self.functions = functions_in(source)
        self.whole: dict[str, str] = {}  # all that has a name, with its decorators
        self.rest: list[str] = []  # what lies outside functions
        self._lines = source.split("\n")
        self._read(ast.parse(source).body, prefix="")

    def _read(self, body: list[ast.stmt], prefix: str) -> None:
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                first = min(part.lineno for part in (node, *node.decorator_list))
                text = textwrap.dedent("\n".join(self._lines[first - 1 : node.end_lineno]))
                self.whole.setdefault(prefix + node.name, text)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._read_import(node)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                self.rest.append(ast.unparse(node))
                if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                    self.whole[prefix + node.targets[0].id] = ast.unparse(node)
            if isinstance(node, ast.ClassDef) and not prefix:
                self.rest += map(ast.unparse, (*node.bases, *node.decorator_list))
                self._read(node.body, f"{node.name}.")

    def _read_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            alone = type(node)(**{**vars(node), "names": [alias]})
            self.whole[alias.asname or alias.name.partition(".")[0]] = ast.unparse(alone)


def _helpers(path: str, after: _Module, now: _Module) -> Iterator[Edit]:
    """What the user's version lacks, but for methods, which may take effect by themselves."""
    for name, text in after.whole.items():
        is_method = "." in name and name in after.functions
        if name not in now.whole and not is_method and _has_owner(name, now):
            yield Edit(path, name, None, text, is_helper=True)


def _edits(path: str, before: _Module, after: _Module, now: _Module) -> Iterator[Edit]:
    for name in {**after.functions, **before.functions}:
        undesired = before.functions.get(name)
        desired = after.functions.get(name)
        users = now.functions.get(name)
        if desired in (undesired, users) or not _has_owner(name, now):
            continue
        if desired is None:
            if "." in name:  # what it overrode then serves again
                yield Edit(path, name, users, None)
        elif users is None:
            if "." in name and name in after.whole:
                yield Edit(path, name, None, after.whole[name])
        elif _code_of(desired) != _code_of(undesired):
            # If later commits changed the same lines, the whole function is taken as it was.
            new = merged(users, undesired or "", desired) or desired
            if new != users:
                yield Edit(path, name, users, new)


def _has_owner(name: str, module: _Module) -> bool:
    return "." not in name or name.partition(".")[0] in module.whole


def _code_of(function: str | None) -> str:
    """Without its comments and its docstring."""
    try:
        (node,) = ast.parse(function or "").body
    except (SyntaxError, ValueError):
        return function or ""
    if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
        del node.body[0]
    return ast.dump(node)


def _names_in(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text))
