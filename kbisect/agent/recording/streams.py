"""Looks at the first batch of a data set or a generator, without taking it from the probe."""

from __future__ import annotations

import functools
import io
import itertools
import threading
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

_peeking = threading.Event()


class Empty(Exception):
    """There is no first batch."""


def is_used_up_by_reading(source: Any) -> bool:
    return hasattr(source, "__next__") and not (_has_index(source) or isinstance(source, io.IOBase))


def _has_index(source: Any) -> bool:
    return hasattr(source, "__getitem__") and hasattr(source, "__len__")


def twice(iterator: Iterator[Any]) -> tuple[Iterator[Any], list[Any]]:
    """One to use in its place, and a list of its first batch."""
    first = list(itertools.islice(iterator, 1))
    whole = itertools.chain(first, iterator)
    if isinstance(iterator, GeneratorType):  # Keras takes no other kind of iterator
        return (batch for batch in whole), first
    return whole, first


def first_of(source: Any) -> Any:
    """Takes what can be read again, such as a list, a PyDataset or a tf.data set."""
    _peeking.set()
    try:
        return source[0] if _has_index(source) else next(iter(source))
    except (IndexError, StopIteration):
        raise Empty from None
    finally:
        _peeking.clear()


def watch_tensorflow(tf: Any) -> None:
    """`from_generator(lambda: batches)` makes a data set that is used up all the same."""
    usual = tf.data.Dataset.from_generator

    @functools.wraps(usual)
    def from_generator(generator: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return usual(_Rewinding(generator), *args, **kwargs)

    tf.data.Dataset.from_generator = staticmethod(from_generator)


class _Rewinding:
    """Hands out again what a look has taken, if it is asked for the same iterator."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self._make = make
        self._lock = threading.Lock()  # the look's prefetching may outlast it
        self._source: Any = None
        self._taken: list[Any] = []

    def __call__(self, *args: Any) -> Iterator[Any]:
        source = iter(self._make(*args))
        with self._lock:
            if source is not self._source:
                self._source = source
                self._taken = []
        return self._looking(source) if _peeking.is_set() else self._reading(source)

    def _looking(self, source: Iterator[Any]) -> Iterator[Any]:
        for index in itertools.count():
            with self._lock:
                if not _peeking.is_set():
                    return
                if index == len(self._taken):
                    self._taken += itertools.islice(source, 1)
                batch = self._taken[index : index + 1]
            if not batch:
                return
            yield batch[0]

    def _reading(self, source: Iterator[Any]) -> Iterator[Any]:
        with self._lock:
            taken = self._taken
            self._taken = []
        return itertools.chain(taken, source)
