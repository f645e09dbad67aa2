"""Writes code that makes a value like one of the user's: the same structure, types and range."""

from __future__ import annotations

import math
import os
import random
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from . import streams
from .vocabulary import Vocabulary

_FEW = 8  # numbers; more than these are data, and no setting
_MOST_ITEMS = 16
_MOST_KEYS = 64
_MOST_BATCHES = 16
_LARGEST_SIZE = 4096
_PLAIN = (str, bytes, int, float, Mapping, list, tuple)


class Unknown(Exception):
    """No code can be written for this value."""


def as_array(value: Any) -> Any:
    """None unless it is an array or a tensor with content."""
    np = sys.modules.get("numpy")
    if np and hasattr(value, "shape") and not isinstance(value, type):
        with suppress(Exception):
            array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
            return array if array.shape == tuple(value.shape) else None
    return None


def _outwards(number: float, direction: Callable[[float], int]) -> float:
    """Rounds away from a range to one digit, so that its limits give no value away."""
    unit = 10.0 ** math.floor(math.log10(abs(number))) if number else 1
    return float(f"{direction(number / unit) * unit:.1g}")


def _is_size(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_is_size, value))
    return value is None or isinstance(value, int)


class MadeUp:
    """A value stands only if the vocabulary has it. Equal values get the same stand-in."""

    def __init__(self, vocabulary: Vocabulary, other: Callable[[Any], str]) -> None:
        """`other` gives the code for what is no data, such as a layer, or raises `Unknown`."""
        self._vocabulary = vocabulary
        self._other = other
        self._words: dict[str, str] = {}
        self._numbers: dict[str, float] = {}
        self._dice = random.Random(0)

    def code(self, value: Any, is_setting: bool = False) -> str:
        """A setting is an argument that is no data. It keeps its sizes, and roughly its rates."""
        with suppress(Unknown):
            return self._other(value)
        if isinstance(value, (str, os.PathLike)):
            return repr(self.text(os.fsdecode(value)))
        if isinstance(value, bytes):
            return repr(self.text(value.decode("latin-1")).encode("latin-1"))
        if value is None or value is Ellipsis or isinstance(value, (bool, slice, range)):
            return "..." if value is Ellipsis else repr(value)
        if isinstance(value, (int, float)):
            return self._number(value, is_setting)
        if type(value).__name__ == "DataFrame":
            columns = self._mapping(value, lambda name: self.array(value[name].to_numpy()))
            return f"pd.DataFrame({columns})"
        if isinstance(value, Mapping):
            return self._mapping(value, lambda key: self.code(value[key], is_setting))
        if isinstance(value, (list, tuple)):
            return self._sequence(value, is_setting)
        return self._tensor(value)

    def _tensor(self, value: Any) -> str:
        array = as_array(value)
        if array is not None:
            is_numpy = type(value).__module__.partition(".")[0] in ("numpy", "pandas")
            return self.array(array) if is_numpy else f"keras.ops.array({self.array(array)})"
        if hasattr(value, "element_spec") and not streams.is_used_up_by_reading(value):
            data, batch = self.batches(value)
            return f"tf.data.Dataset.from_tensor_slices({data}).batch({batch})"
        raise Unknown(type(value).__name__)

    def text(self, text: str) -> str:
        text = str(text)
        name = text.rstrip("/").rpartition("/")[2]
        is_path = "/" in text and (text[0] in "/~." or "." in name)
        # The reproducer runs in an empty folder.
        if self._vocabulary.has_string(name if is_path else text):
            return name if is_path else text
        word = self._words.setdefault(text, f"word{len(self._words)}")
        ending = next(
            (suffix for suffix in (".weights.h5", ".h5", ".keras") if text.endswith(suffix)), ""
        )
        return word + ending

    def _mapping(self, keys: Iterable[Any], code_of: Callable[[Any], str]) -> str:
        keys = list(keys)[:_MOST_KEYS]
        # Keras sorts the keys of a dict, so their stand-ins are handed out in that order.
        for key in sorted(key for key in keys if isinstance(key, str)):
            self.text(key)
        return "{" + ", ".join(f"{self.code(key)}: {code_of(key)}" for key in keys) + "}"

    def _number(self, number: float, is_setting: bool) -> str:
        number = float(number) if isinstance(number, float) else int(number)
        if not math.isfinite(number):
            return f"float('{number}')"
        if number in (0, 1) or self._vocabulary.has_numbers([number]):
            return repr(number)
        if is_setting and abs(number) <= _LARGEST_SIZE:
            return repr(number if isinstance(number, int) else float(f"{number:.2g}"))
        return repr(self._numbers.setdefault(repr(number), self._of_like_size(number)))

    def _of_like_size(self, number: float) -> float:
        unit = 10.0 ** math.floor(math.log10(abs(number)))
        drawn = math.copysign(self._dice.randint(11, 99) / 10 * unit, number)
        return type(number)(float(f"{drawn:.2g}"))

    def _sequence(self, items: Sequence[Any], is_setting: bool) -> str:
        is_numbers = all(isinstance(item, (int, float)) for item in items)
        np = sys.modules.get("numpy")
        if is_numbers and len(items) > _FEW and np:
            return f"{self.array(np.array(items))}.tolist()"
        if all(isinstance(item, _PLAIN) for item in items):
            items = items[:_MOST_ITEMS]
            is_setting = is_setting and _is_size(items)
        codes = [self.code(item, is_setting) for item in items]
        if isinstance(items, tuple):
            return f"({', '.join(codes)}{',' if len(codes) == 1 else ''})"
        return f"[{', '.join(codes)}]"

    def array(self, array: Any, rows: int | None = None) -> str:
        np = sys.modules["numpy"]
        shape = array.shape if rows is None else (rows, *array.shape[1:])
        dtype = str(array.dtype)
        if array.dtype.kind in "OUS":
            return f"rng.choice(['one', 'two', 'three'], {shape})"
        if array.dtype.kind in "cmM":
            raise Unknown(dtype)
        numbers = array[:10_000].astype(float) if array.ndim else array.astype(float)
        finite = numbers[np.isfinite(numbers)]
        if not finite.any() or (finite == 1).all():
            return f"np.{'ones' if finite.any() else 'zeros'}({shape}, {dtype!r})"
        if array.size == finite.size <= 2 * _FEW and rows is None:
            typed = [float(f"{number:.6g}") for number in numbers.ravel()]
            if self._vocabulary.has_numbers(typed):
                listed = np.reshape(typed, shape) if array.dtype.kind == "f" else array
                return f"np.array({listed.tolist()}, {dtype!r})"
        if (finite == finite.round()).all():
            return _whole_numbers(numbers, finite, shape, dtype)
        return _fractions(finite.min(), finite.max(), shape, dtype)

    def batches(self, source: Any, length: int | None = None) -> tuple[str, int]:
        """Arrays in the place of a data set, and the size of its batches."""
        try:
            first = streams.first_of(source)
        except streams.Empty:
            raise Unknown(type(source).__name__) from None
        count = length or _MOST_BATCHES
        with suppress(Exception):
            count = length or min(count, len(source))
        sizes = []

        def whole(part: Any) -> str:
            if isinstance(part, Mapping):
                return self._mapping(part, lambda key: whole(part[key]))
            if isinstance(part, (list, tuple)):
                return f"({''.join(whole(item) + ', ' for item in part)})"
            array = as_array(part)
            if array is None or not array.ndim:
                raise Unknown(type(part).__name__)
            sizes.append(len(array))
            return self.array(array, rows=count * len(array))

        return whole(first), sizes[0]

    def batches_like(self, first: list[Any]) -> tuple[str, int]:
        """Takes a list of a generator's first batch."""
        return self.batches(first, _MOST_BATCHES)


def _whole_numbers(numbers: Any, finite: Any, shape: tuple[int, ...], dtype: str) -> str:
    low = finite.min()
    high = finite.max()
    has_classes = (low, high) == (0, 1) and len(shape) > 1 and shape[-1] > 1
    if has_classes and (numbers.sum(-1) == 1).all():
        return f"np.eye({shape[-1]}, dtype={dtype!r})[rng.integers(0, {shape[-1]}, {shape[:-1]})]"
    # Inwards, since these may be indices.
    bottom = min(0, int(_outwards(low, math.ceil)))
    top = int(high) + 1 if high < 1000 else int(_outwards(high, math.floor))
    as_type = "" if dtype == "int64" else f".astype({dtype!r})"
    return f"rng.integers({bottom}, {max(top, bottom + 1)}, {shape}){as_type}"


def _fractions(low: float, high: float, shape: tuple[int, ...], dtype: str) -> str:
    as_type = "" if dtype == "float64" else f".astype({dtype!r})"
    if low >= 0 and high <= 1:
        return f"rng.random({shape}){as_type}"
    limits = f"{_outwards(low, math.floor):g}, {_outwards(high, math.ceil):g}"
    return f"rng.uniform({limits}, {shape}){as_type}"
