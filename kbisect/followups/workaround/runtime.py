"""What every workaround holds below its list of bugs. It must run on Python 3.8, by itself."""

from __future__ import annotations

import ast
import hashlib
import importlib.metadata
import inspect
import linecache
import re
import sys
import textwrap
import warnings
from typing import Any


def functions_in(source: str) -> dict[str, str]:
    """The text of each function and method, without its decorators."""
    lines = source.split("\n")
    tree = ast.parse(source)
    classes = [(f"{node.name}.", node) for node in tree.body if isinstance(node, ast.ClassDef)]
    found: dict[str, str] = {}
    for prefix, scope in [("", tree), *classes]:
        for node in scope.body:  # type: ignore[attr-defined]
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                name = prefix + node.name
                name += " setter" * (name in found)
                found[name] = textwrap.dedent("\n".join(lines[node.lineno - 1 : node.end_lineno]))
    return found


def fingerprint(text: str | None) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10] if text else "new"


def edited(text: str, diff: str) -> str:
    for hunk in diff.strip("\n").split("\n@@\n"):
        lines = hunk.split("\n")
        old = "\n".join(line[1:] for line in lines if not line.startswith("+"))
        new = "\n".join(line[1:] for line in lines if not line.startswith("-"))
        text = text.replace(old, new, 1)
    return text


def _define(module: Any, name: str, text: str) -> None:
    """Changes functions and classes in place, so that every alias and subclass follows."""
    class_name, _, own_name = name.replace(" setter", "").rpartition(".")
    owner = getattr(module, class_name) if class_name else module
    if not text:
        if own_name in vars(owner):
            delattr(owner, own_name)
        return
    if class_name:  # for super() and private names
        text = f"class {class_name}:\n{textwrap.indent(text, '    ')}"
    file = f"<{__name__}: {name} {fingerprint(text)}>"
    linecache.cache[file] = (0, None, f"{text}\n".splitlines(True), file)  # tf.function reads this
    made: dict[str, Any] = {}
    exec(compile(text, file, "exec"), vars(module), made)
    new = vars(made[class_name])[own_name] if class_name else made[own_name]
    if class_name:
        for cell in getattr(_function_of(new, name), "__closure__", None) or ():
            if cell.cell_contents is made[class_name]:
                cell.cell_contents = owner
    old = _function_of(vars(owner).get(own_name), name)
    can_swap = inspect.isfunction(new) and getattr(old, "__globals__", None) is vars(module)
    if can_swap and old.__code__.co_freevars == new.__code__.co_freevars:
        for attribute in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(old, attribute, getattr(new, attribute))
    else:
        setattr(owner, own_name, new)


def _function_of(member: Any, name: str) -> Any:
    if isinstance(member, property):
        member = member.fset if name.endswith(" setter") else member.fget
    return inspect.unwrap(getattr(member, "__func__", member))


def _mend(changes: list[tuple[str, str, str, str]], mended: dict[str, dict[str, str]]) -> bool:
    """Makes all of these changes, or none if it does not recognise the code."""
    plan = []
    for module_name, name, known, diff in changes:
        if ".backend." in module_name and module_name not in sys.modules:
            continue  # another backend's
        try:
            module = importlib.import_module(module_name)
            functions = mended.setdefault(module_name, functions_in(inspect.getsource(module)))
        except (ImportError, OSError):
            return False
        has_owner = "." not in name or hasattr(module, name.partition(".")[0])
        if not has_owner or fingerprint(functions.get(name)) != known:
            return False
        plan.append((module, name, edited(functions.get(name, ""), diff) if diff else ""))
    for module, name, text in plan:
        _define(module, name, text)
        mended[module.__name__][name] = text
    return True


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _mend_all(package: Any, project: str, bugs: list[dict[str, Any]]) -> None:
    version = str(getattr(package, "__version__", "") or importlib.metadata.version(project))
    mended: dict[str, dict[str, str]] = {}
    for bug in bugs:
        is_older = bug["came_with"] and _numbers(version) < _numbers(bug["came_with"])
        is_fixed = bug["fixed_in"] and _numbers(version) >= _numbers(bug["fixed_in"])
        if (is_older or is_fixed) and version not in bug["tested_on"]:
            continue
        if not any(_mend(changes, mended) for changes in bug["ways"]):
            said = f"{__name__} does not know the code of {project} {version}, and does nothing."
            warnings.warn(f"{said} If the bug is gone, delete it.", stacklevel=1)


class _AfterImport:
    """Waits for your own import, since settings such as the backend must be made before it."""

    def __init__(self, module: str, project: str, bugs: list[dict[str, Any]]) -> None:
        self.module, self.project, self.bugs = module, project, bugs

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.module:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (each.find_spec(name, path) for each in others)), None)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_mend(module: Any) -> None:
                execute(module)
                _mend_all(sys.modules[name], self.project, self.bugs)

            spec.loader.exec_module = execute_and_mend
        return spec


def install(module: str, project: str, bugs: list[dict[str, Any]]) -> None:
    if module in sys.modules:
        _mend_all(sys.modules[module], project, bugs)
    elif not any(getattr(finder, "bugs", None) == bugs for finder in sys.meta_path):
        sys.meta_path.insert(0, _AfterImport(module, project, bugs))
