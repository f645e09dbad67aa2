"""Arrays that are the same in every run, and a few numbers that stand for a large array."""

from __future__ import annotations

import functools
import sys
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from .made_up import as_array

_PERIOD = 10_007  # a prime, so that no shape lines up with it
_SAMPLES = 24
_PARTS = 8


@functools.lru_cache(maxsize=1)
def _period() -> Any:
    return sys.modules["numpy"].random.RandomState(0).standard_normal(_PERIOD).astype("float32")


def noise(shape: Sequence[int], name: str) -> Any:
    """Standard normal. Repeating one stretch is many times faster than drawing it all."""
    np = sys.modules["numpy"]
    return np.resize(np.roll(_period(), zlib.crc32(name.encode()) % _PERIOD), tuple(shape))


def summary(value: Any) -> dict[str, Any] | None:
    """Its shape, some of its numbers, and the mean size of those in each part of it."""
    np = sys.modules["numpy"]
    array = as_array(value)
    if array is None or array.dtype.kind in "OUScmM":
        return None
    flat = array.reshape(-1)
    if flat.dtype.kind != "f":
        flat = flat.astype("float32")
    samples = flat[(np.arange(min(_SAMPLES, flat.size)) * _PERIOD) % max(1, flat.size)]
    parts = np.array_split(flat, _PARTS) if flat.size > _SAMPLES else []
    numbers = [*samples, *(np.abs(part).mean(dtype="float64") for part in parts)]
    return {
        "shape": list(array.shape),
        "numbers": [float(f"{float(number):.7g}") for number in numbers],
        "is_coarse": array.dtype.itemsize < 4 and array.dtype.kind not in "biu",
    }


def leaves(structure: Any) -> list[Any]:
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure, key=str)]
    if isinstance(structure, (list, tuple)):
        return [leaf for part in structure for leaf in leaves(part)]
    return [structure]


def summaries(structure: Any) -> list[dict[str, Any]]:
    return list(filter(None, map(summary, leaves(structure))))


def mapped(change: Callable[[Any], Any], structure: Any) -> Any:
    if isinstance(structure, dict):
        return {key: mapped(change, value) for key, value in structure.items()}
    if isinstance(structure, (list, tuple)):
        kind = tuple if isinstance(structure, tuple) else list
        return kind(mapped(change, part) for part in structure)
    return change(structure)
