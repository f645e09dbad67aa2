"""Examines each model as the probe first uses it, and ends the run before it trains."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Tuple

from ..hooks.imports import Importer
from ..hooks.origins import is_users
from ..wire import channel
from . import examination, streams
from .examination import Batch, Facts
from .made_up import as_array
from .summaries import leaves, mapped, summaries

Arguments = Tuple[Tuple[Any, ...], Facts]

_MODULES = (
    "keras.src.models.model",
    "keras.src.engine.training",
    "keras.engine.training",
    "tf_keras.src.engine.training",
)
_USES = ("fit", "evaluate", "predict", "train_on_batch", "__call__")
_MOST_EXAMINATIONS = 3
_ROWS = 8
_ROWS_IF_LARGE = 2
_LARGE = 10_000  # numbers in a row


def start(importer: Importer) -> None:
    watcher = _Watcher()
    importer.after("tensorflow", streams.watch_tensorflow)
    for module in _MODULES:
        importer.after(module, watcher.attach)
    for package in ("keras", "tf_keras"):
        importer.after(package, watcher.watch_loading)


class _Watcher:
    """Stands between the probe and the methods of `Model`."""

    def __init__(self) -> None:
        self._loaded: dict[int, list[Facts]] = {}
        self._done: list[tuple[Any, object]] = []
        self._held: list[Any] = []  # so that no other layer gets a loaded one's id
        self._is_busy = False

    def attach(self, module: Any) -> None:
        model = getattr(module, "Model", None)
        if model:
            for name in _USES:
                setattr(model, name, self._examining(name, getattr(model, name)))
            model.load_weights = self._noting(model.load_weights)

    def watch_loading(self, keras: Any) -> None:
        """Under each public name that `load_model` has."""
        for name, module in list(sys.modules.items()):
            is_public = name.startswith(f"{keras.__name__}.") and ".src" not in name
            if is_public and "load_model" in getattr(module, "__dict__", ()):
                vars(module)["load_model"] = self._noting(module.load_model)

    def _noting(self, load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def loading(*args: Any, **kwargs: Any) -> Any:
            result = load(*args, **kwargs)
            model = result if hasattr(result, "fit") else args[0]
            with suppress(Exception):
                for unit in examination.units_of(model):
                    self._loaded[id(unit.layer)] = summaries(unit.layer.get_weights())
                    self._held.append(unit.layer)
            return result

        return loading

    def _examining(self, use: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def using(model: Any, *args: Any, **kwargs: Any) -> Any:
            if self._is_busy:
                return method(model, *args, **kwargs)
            self._is_busy = True
            try:
                if is_users(sys._getframe(1).f_code.co_filename):
                    (args, kwargs), examined = _for_two_readers(args, kwargs)
                    self._examine(model, use, *examined)
                return method(model, *args, **kwargs)
            finally:
                self._is_busy = False

        return using

    def _examine(self, model: Any, use: str, args: tuple[Any, ...], kwargs: Facts) -> None:
        batch = first_batch(model, use, args, kwargs)
        if not batch:
            return
        way = (use, [leaf.shape[1:] for leaf in leaves(batch.x)])
        if any(model is other and way == earlier for other, earlier in self._done):
            return
        self._done.append((model, way))
        trains = use in ("fit", "train_on_batch")
        is_last = trains or len(self._done) == _MOST_EXAMINATIONS
        own = (
            model.get_weights()
            if model.built and not (is_last or self._has_loaded(model))
            else None
        )
        channel.send("item", of="models", **examination.examine(model, batch, trains, self._loaded))
        if is_last:
            os._exit(0)
        if own:
            model.set_weights(own)

    def _has_loaded(self, model: Any) -> bool:
        return all(id(unit.layer) in self._loaded for unit in examination.units_of(model))


def _for_two_readers(args: tuple[Any, ...], kwargs: Facts) -> tuple[Arguments, Arguments]:
    """The arguments twice, so that a batch which the examination takes is not lost to the probe."""
    x = args[0] if args else kwargs.get("x")
    if not streams.is_used_up_by_reading(x):
        return (args, kwargs), (args, kwargs)
    whole, first = streams.twice(x)  # type: ignore[arg-type]

    def with_x(batches: Any) -> Arguments:
        return ((batches, *args[1:]), kwargs) if args else (args, {**kwargs, "x": batches})

    return with_x(whole), with_x(iter(first))


def first_batch(model: Any, use: str, args: tuple[Any, ...], kwargs: Facts) -> Batch | None:
    """None for symbolic inputs."""
    x: Any = args[0] if args else kwargs.get("x", kwargs.get("inputs"))
    y = args[1] if args[1:] and use not in ("predict", "__call__") else kwargs.get("y")
    weights = kwargs.get("sample_weight")
    if use != "__call__" and not isinstance(x, (list, tuple, dict)) and not hasattr(x, "shape"):
        try:
            first = streams.first_of(x)
        except streams.Empty:
            return None
        x, y, weights = (
            (*first, None, None)[:3] if isinstance(first, (tuple, list)) else (first, None, None)
        )
    if isinstance(x, list) and not any(hasattr(leaf, "shape") for leaf in leaves(x)):
        x = sys.modules["numpy"].asarray(x)
    arrays = [as_array(leaf) for leaf in leaves(x)]
    if not arrays or any(array is None or not array.ndim for array in arrays):
        return None
    rows = min(_rows_for(model, arrays), len(arrays[0]))

    def cut(leaf: Any) -> Any:
        array = as_array(leaf)
        return leaf if array is None else array[:rows]

    more = {name: kwargs[name] for name in ("class_weight",) if name in kwargs}
    x, y, weights = mapped(cut, (x, y, weights))
    return Batch(x, y, weights, rows, more)


def _rows_for(model: Any, arrays: list[Any]) -> int:
    """Run layer by layer, a model holds every activation at once, so large rows must be few."""
    with suppress(Exception):  # not every model knows its inputs
        fixed = model.inputs[0].shape[0]
        if fixed:
            return int(fixed)
    return _ROWS_IF_LARGE if sum(array[:1].size for array in arrays) > _LARGE else _ROWS
