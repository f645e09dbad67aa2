"""Tells from a frame which function was called with what, and what users call it."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple


class Callee(NamedTuple):
    """A call as its caller made it."""

    function: Any
    role: str  # "function", "method", "getter" or "setter"
    receiver: Any
    positional: list[tuple[str, Any]]  # each with the name of its parameter
    keywords: dict[str, Any]


def _members(receiver: Any, name: str) -> list[tuple[str, Any]]:
    """The functions of that name in its class and its bases, each with its role."""
    kind = receiver if isinstance(receiver, type) else type(receiver)
    found = []
    for member in (vars(owner)[name] for owner in kind.__mro__ if name in vars(owner)):
        if isinstance(member, property):
            found += [("getter", member.fget), ("setter", member.fset)]
        else:
            found.append(("method", getattr(member, "__func__", member)))
    return found


def callee_of(frame: Any) -> Callee | None:
    info = inspect.getargvalues(frame)
    given = info.locals
    count = frame.f_code.co_argcount
    args = [*(given[name] for name in info.args[:count]), *given.get(info.varargs or "", ())]
    kwargs = {
        **{name: given[name] for name in info.args[count:]},
        **given.get(info.keywords or "", {}),
    }
    name = frame.f_code.co_name
    function: Any = None
    if info.varargs and count <= 1:  # a decorator's, which holds the real function
        held = (given.get(variable) for variable in frame.f_code.co_freevars)
        function = next(filter(inspect.isroutine, held), None)
        if inspect.ismethod(function):
            args = [function.__self__, *args]
            function = function.__func__
        name = getattr(function, "__name__", name)
    code = inspect.unwrap(function).__code__ if function else frame.f_code

    def is_it(candidate: Any) -> bool:
        return getattr(inspect.unwrap(candidate), "__code__", None) is code

    members = _members(args[0], name) if args else []
    for role, member in members:
        if callable(member) and is_it(member):
            return Callee(member, role, args[0], *_as_written(member, args, kwargs, 1))
    function = function or frame.f_globals.get(name)
    if callable(function) and is_it(function):
        return Callee(function, "function", None, *_as_written(function, args, kwargs, 0))
    return None


def _as_written(
    function: Any, args: list[Any], kwargs: dict[str, Any], skipped: int
) -> tuple[list[tuple[str, Any]], dict[str, Any]]:
    """Without the defaults. The first parameter, and any that is required, goes by position."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs).arguments
    positional: list[tuple[str, Any]] = []
    keywords: dict[str, Any] = {}
    for index, parameter in enumerate(list(signature.parameters.values())[skipped:]):
        value = bound.get(parameter.name, parameter.default)
        default = parameter.default
        is_plain = type(value) is type(default) and isinstance(value, (str, int, float, tuple))
        if value is default or (is_plain and value == default):
            continue
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += [("x", item) for item in value]
        elif parameter.kind is parameter.VAR_KEYWORD:
            keywords.update(value)
        elif (
            index == len(positional)
            and parameter.kind is not parameter.KEYWORD_ONLY
            and (not index or default is parameter.empty or parameter.name == "y")
        ):
            positional.append((parameter.name, value))
        else:
            keywords[parameter.name] = value
    return positional, keywords


def public_name(thing: Any, packages: Sequence[str]) -> str | None:
    """Its shortest dotted name outside the private modules."""
    name = getattr(thing, "__name__", "")
    thing = inspect.unwrap(thing)
    marked = getattr(thing, "__dict__", {}).get("_api_export_path")
    if marked:
        return str(marked if isinstance(marked, str) else min(marked, key=len))
    found = []
    for path, module in list(sys.modules.items()):
        parts = [part for part in path.split(".") if part not in ("api", "_v2")]
        if parts[:1] and parts[0] in packages and not any(p == "src" or p[0] == "_" for p in parts):
            member = getattr(module, "__dict__", {}).get(name)
            if callable(member) and inspect.unwrap(member) is thing:
                found.append(".".join([*dict.fromkeys(parts), name]))
    return min(found, key=len, default=None)
