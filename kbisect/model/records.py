"""Dataclasses to JSON and back. Unknown keys are ignored, and missing ones take their default."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_CLASS = "class"  # the key that tells a dataclass from others that may stand in its place


def dump(value: Any, stand_in: Callable[[object], Any] = lambda _: None) -> Any:
    """Unlike `asdict`, it names each class. `stand_in` may give a dataclass a shorter form."""
    if is_dataclass(value):
        short = stand_in(value)
        if short:
            return short
        data = {field.name: dump(getattr(value, field.name), stand_in) for field in fields(value)}
        return {_CLASS: type(value).__name__, **data}
    if isinstance(value, Counter):
        return [dump(pair, stand_in) for pair in value.items()]
    if isinstance(value, dict):
        return {key: dump(item, stand_in) for key, item in value.items()}
    if isinstance(value, frozenset):
        return [dump(item, stand_in) for item in sorted(value)]
    if isinstance(value, list | tuple):
        return [dump(item, stand_in) for item in value]
    return value


def load(kind: type[T], data: Any) -> T:
    """Makes only the classes that the type hints allow, whatever the data names."""
    loaded: T = _load(kind, data)
    return loaded


def _load(kind: Any, data: Any) -> Any:
    if data is None or kind is str or is_dataclass(data):
        return data
    origin = get_origin(kind)
    if origin:
        return _load_generic(origin, get_args(kind), data)
    if isinstance(kind, type) and is_dataclass(kind):
        return _load_dataclass([kind], data)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(data)
    return data


def _load_generic(origin: Any, arguments: tuple[Any, ...], data: Any) -> Any:
    if origin in (Union, UnionType):
        kinds = [kind for kind in arguments if kind is not NoneType]
        if is_dataclass(kinds[0]):
            return _load_dataclass(kinds, data)
        return _load(kinds[0], data)
    if origin is tuple and arguments[-1] is not ...:
        return tuple(map(_load, arguments, data))
    if origin in (tuple, list, frozenset):
        if arguments[0] in (str, float):  # there may be very many
            return origin(data)
        return origin(_load(arguments[0], item) for item in data)
    if origin is Counter:
        return Counter({_load(arguments[0], key): count for key, count in data})
    if origin is dict:
        return {key: _load(arguments[1], item) for key, item in data.items()}
    return data


def _load_dataclass(kinds: list[Any], data: dict[str, Any]) -> Any:
    kind = kinds[0]
    if _CLASS in data:
        named = {owner.__name__: owner for base in kinds for owner in _with_subclasses(base)}
        kind = named[data[_CLASS]]
    hints = _hints(kind)
    return kind(**{key: _load(hints[key], data[key]) for key in hints.keys() & data.keys()})


def _with_subclasses(kind: Any) -> Iterator[type]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}
