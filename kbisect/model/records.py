"""Dataclasses back from JSON. Unknown keys are ignored and missing ones take their default."""

from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")


def load(kind: type[T], data: Any) -> T:
    loaded: T = _load(kind, data)
    return loaded


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _load(kind: Any, data: Any) -> Any:
    origin = get_origin(kind)
    if data is None:
        return None
    if origin in (Union, UnionType):
        return _load(next(arm for arm in get_args(kind) if arm is not NoneType), data)
    if origin in (tuple, list):
        item = get_args(kind)[0]
        return origin(data if item is str else (_load(item, each) for each in data))
    if origin is dict and (is_dataclass(item := get_args(kind)[1]) or get_origin(item) is tuple):
        return {key: _load(item, value) for key, value in data.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{key: _load(hints[key], data[key]) for key in hints.keys() & data.keys()})
    return data
