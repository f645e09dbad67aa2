"""Reports a value as expressions that a check could compare, each with what it gives."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..wire import channel
from .made_up import as_array

_MOST_ITEMS = 200
_SHORT = 70
_SMALL_ARRAY = 6
_MOST_VIEWS = 400


def observe(code: str, value: Any) -> None:
    """`code` is the expression that gave the value."""
    for expression, literal in itertools.islice(_views(code, value, 0), _MOST_VIEWS):
        channel.send("item", of="observed", expression=expression, literal=repr(literal))


def _is_exact(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_exact, value))
    return value is None or type(value) in (str, int, bool)


def _views(code: str, value: Any, depth: int) -> Iterator[tuple[str, object]]:
    if type(value) is float or (
        _is_exact(value) and (isinstance(value, str) or len(repr(value)) <= _SHORT)
    ):
        yield code, value
    elif depth > 3:
        return
    elif isinstance(history := getattr(value, "history", None), dict):
        for name, values in history.items():
            yield from _views(f"{code}.history[{name!r}][-1]", values[-1], depth + 1)
    elif isinstance(value, dict):
        keys = list(filter(_is_exact, value))[:_MOST_ITEMS]
        yield f"list({code})", keys
        for key in keys:
            yield from _views(f"{code}[{key!r}]", value[key], depth + 1)
    elif isinstance(value, (list, tuple)):
        yield f"len({code})", len(value)
        for index, item in enumerate(value[:_MOST_ITEMS]):
            yield from _views(f"{code}[{index}]", item, depth + 1)
    elif hasattr(value, "shape") and not isinstance(value, type):
        yield from _of_array(code, value)
    elif " at 0x" not in (text := str(value)) and not text.startswith("<") and len(text) < 300:
        yield f"str({code})", text


def _of_array(code: str, value: Any) -> Iterator[tuple[str, object]]:
    with suppress(Exception):
        yield f"tuple({code}.shape)", tuple(value.shape)
        yield f"str({code}.dtype)", str(value.dtype)
    array = as_array(value)
    if array is None or array.dtype.kind in "OUScmM" or not array.size:
        return
    numbers = array.astype(float)
    if hasattr(value, "detach"):
        code = f"{code}.detach().cpu().numpy()"
    if not array.ndim:
        yield f"float({code})", float(numbers)
        return
    if array.size > _SMALL_ARRAY:
        yield f"np.abs({code}).mean()", float(abs(numbers).mean())
    for index in range(0, array.size, max(1, array.size // 16)):
        yield f"np.ravel({code})[{index}]", float(numbers.flat[index])
