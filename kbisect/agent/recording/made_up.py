"""Writes code that makes a value like one of the user's: the same structure, types and range."""

from __future__ import annotations

import functools
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

_FEW = 8  # numbers; more than these are data, and no setting
_MOST_ITEMS, _MOST_BATCHES = 16, 16


_LITERAL = re.compile(r"(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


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


def rounded(number: float, digits: int) -> float:
    return type(number)(float(f"{number:.{digits}g}"))


def _outwards(number: float, direction: Callable[[float], int]) -> float:
    """Rounds away from a range to one digit, so that its limits give no value away."""
    unit = 10.0 ** math.floor(math.log10(abs(number))) if number else 1
    return float(f"{direction(number / unit) * unit:.1g}")


def _spelled(numbers: Iterable[float]) -> str:
    return "".join(f" {abs(each):g} " for each in numbers)


@functools.lru_cache(maxsize=1)
def _numbers_in(source: str) -> str:
    return _spelled(float(each.replace("_", "")) for each in _LITERAL.findall(source))


class MadeUp:
    """Once the probe has read data, a value stands only if it is plain or in the probe's text."""

    def __init__(self, has_read_data: bool, other: Callable[[Any], str]) -> None:
        """`other` gives the code for what is no data, such as a layer, or raises `Unknown`."""
        self.has_read_data, self.source, self._other = has_read_data, "", other
        self._words: dict[str, str] = {}

    def code(self, value: Any, is_setting: bool = False) -> str:
        """A setting is a whole argument, such as the name of an activation."""
        with suppress(Unknown):
            return self._other(value)
        if isinstance(value, (str, os.PathLike)):
            return repr(self._text(os.fspath(value), is_setting))
        if value is None or value is Ellipsis or isinstance(value, (bool, slice, range)):
            return "..." if value is Ellipsis else repr(value)
        if isinstance(value, (int, float)):
            return self._number(value, is_setting)
        if type(value).__name__ == "DataFrame":
            columns = ", ".join(f"{self.code(n)}: {self.array(value[n].to_numpy())}" for n in value)
            return f"pd.DataFrame({{{columns}}})"
        if isinstance(value, Mapping):
            items = list(value.items())[: 4 * _MOST_ITEMS]
            return (
                "{"
                + ", ".join(f"{self.code(k)}: {self.code(v, is_setting)}" for k, v in items)
                + "}"
            )
        if isinstance(value, (list, tuple)):
            return self._sequence(value, is_setting)
        if (array := as_array(value)) is not None:
            is_numpy = type(value).__module__.partition(".")[0] in ("numpy", "pandas")
            return self.array(array) if is_numpy else f"keras.ops.array({self.array(array)})"
        if hasattr(value, "element_spec"):
            data, batch = self.batches(value)
            return f"tf.data.Dataset.from_tensor_slices({data}).batch({batch})"
        raise Unknown(type(value).__name__)

    def _text(self, text: str, is_setting: bool) -> str:
        if "/" in text and (text[0] in "/~." or "." in text.rpartition("/")[2]):
            return text.rstrip("/").rpartition("/")[2]
        is_name = is_setting and re.fullmatch(r"[a-z][a-z_\d.]{0,40}|[A-Z][a-z]+[A-Z]\w*", text)
        if not self.has_read_data or is_name or text in self.source:
            return text
        return self._words.setdefault(text, f"word{len(self._words)}")

    def _number(self, number: float, is_setting: bool) -> str:
        if isinstance(number, float):
            number = float(number)
            if not math.isfinite(number):
                return f"float('{number}')"
        is_size = isinstance(number, int) and is_setting and abs(number) <= 4096
        if self.has_read_data and not (is_size or self._are_typed_in([number])):
            number = rounded(number, 2 if is_setting else 1)
        return repr(number)

    def _sequence(self, items: Sequence[Any], is_setting: bool) -> str:
        is_numbers = all(isinstance(item, (int, float)) for item in items)
        if is_numbers and len(items) > _FEW and (np := sys.modules.get("numpy")):
            return f"{self.array(np.array(items))}.tolist()"
        is_shape = is_setting and not any(isinstance(item, (str, float)) for item in items)
        codes = []
        for item in items[:_MOST_ITEMS] if self.has_read_data and not is_shape else items:
            codes.append(self.code(item, is_shape))
        if isinstance(items, tuple):
            return f"({', '.join(codes)}{',' if len(codes) == 1 else ''})"
        return f"[{', '.join(codes)}]"

    def array(self, array: Any, rows: int | None = None) -> str:
        np = sys.modules["numpy"]
        shape = array.shape if rows is None else (rows, *array.shape[1:])
        dtype = str(array.dtype)
        as_type = "" if dtype == "float64" else f".astype({dtype!r})"
        if array.dtype.kind in "OUS":
            return f"rng.choice(['one', 'two', 'three'], {shape})"
        if array.dtype.kind == "c" or array.dtype.kind in "mM":
            raise Unknown(dtype)
        numbers = array[:10_000].astype(float) if array.ndim else array.astype(float)
        finite = numbers[np.isfinite(numbers)]
        if not finite.size or not finite.any() or (finite == 1).all():
            return f"np.{'ones' if finite.any() else 'zeros'}({shape}, {dtype!r})"
        is_small = array.size <= 2 * _FEW and rows is None
        if is_small and not self.has_read_data and self._are_typed_in(finite):
            listed = self._nested(
                numbers.round(4).tolist() if array.dtype.kind == "f" else array.tolist()
            )
            return f"np.array({listed}, {dtype!r})"
        low, high = finite.min(), finite.max()
        if (finite == finite.round()).all():
            if (
                (low, high) == (0, 1)
                and shape[1:]
                and shape[-1] > 1
                and (numbers.sum(-1) == 1).all()
            ):
                classes = f"rng.integers(0, {shape[-1]}, {shape[:-1]})"
                return f"np.eye({shape[-1]}, dtype={dtype!r})[{classes}]"
            # Inwards, since these may be indices.
            top = int(high) + 1 if high < 1000 else int(_outwards(high, math.floor))
            as_type = "" if dtype == "int64" else f".astype({dtype!r})"
            return (
                f"rng.integers({min(0, int(_outwards(low, math.ceil)))}, {top}, {shape}){as_type}"
            )
        if low >= 0 and high <= 1:
            return f"rng.random({shape}){as_type}"
        limits = f"{_outwards(low, math.floor):g}, {_outwards(high, math.ceil):g}"
        return f"rng.uniform({limits}, {shape}){as_type}"

    def _are_typed_in(self, numbers: Iterable[float]) -> bool:
        """In this order. Any others may be data that came unseen, as from a database."""
        return _spelled(numbers) in _numbers_in(self.source)

    def _nested(self, numbers: Any) -> str:
        if isinstance(numbers, list):
            return f"[{', '.join(map(self._nested, numbers))}]"
        return self._number(numbers, is_setting=True)

    def batches(self, source: Any) -> tuple[str, int]:
        """Arrays in the place of a data set or a generator, and the size of its batches."""
        try:
            first = next(iter(source)) if hasattr(source, "__iter__") else source[0]
        except Exception as error:
            raise Unknown(type(source).__name__) from error
        count, sizes = _MOST_BATCHES, []
        with suppress(Exception):
            count = min(count, len(source))

        def whole(part: Any) -> str:
            if isinstance(part, Mapping):
                return "{" + ", ".join(f"{self.code(k)}: {whole(v)}" for k, v in part.items()) + "}"
            if isinstance(part, (list, tuple)):
                return f"({''.join(whole(each) + ', ' for each in part)})"
            if (array := as_array(part)) is None or not array.ndim:
                raise Unknown(type(part).__name__)
            sizes.append(len(array))
            return self.array(array, rows=count * len(array))

        return whole(first), sizes[0]
