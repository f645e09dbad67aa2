"""Counts the steps of `fit` and reports the logs of `fit` and `evaluate`.

It wraps `CallbackList`, which every trainer calls. One more callback would change how Keras
schedules the user's own.
"""

from __future__ import annotations

import functools
import math
from contextlib import suppress
from typing import Any, Callable

from ..wire import channel
from . import devices
from .imports import Importer

_CALLBACK_MODULES = (
    "keras.src.callbacks.callback_list",
    "keras.src.callbacks",
    "keras.callbacks",
    "tf_keras.src.callbacks",
)


def watch(
    importer: Importer,
    wake: Callable[[], None],
    report_draws: Callable[[], None],
    read_values: bool,
) -> None:
    watcher = _Watcher(wake, report_draws, read_values)
    for module in _CALLBACK_MODULES:
        importer.after(module, watcher.attach)


class _Watcher:
    """Hears every call of Keras's callbacks, and sends the logs on."""

    def __init__(
        self, wake: Callable[[], None], report_draws: Callable[[], None], read_values: bool
    ) -> None:
        self._wake = wake
        self._report_draws = report_draws
        self._read_values = read_values
        self._attached = self._fitting = False
        self._done = 0

    def attach(self, module: Any) -> None:
        callbacks = getattr(module, "CallbackList", None)
        if callbacks is None or self._attached:
            return
        self._attached = True
        for name in vars(_Watcher):
            if name.startswith("on_") and hasattr(callbacks, name):
                setattr(callbacks, name, _followed(getattr(callbacks, name), getattr(self, name)))

    def on_train_begin(self, _: Any, logs: Any = None) -> None:
        self._fitting = True
        self._wake()
        self._report_draws()
        devices.report()

    def on_epoch_begin(self, _: Any, epoch: int, logs: Any = None) -> None:
        self._done = 0
        channel.send("epoch")

    def on_train_batch_end(self, callbacks: Any, batch: int, logs: Any = None) -> None:
        # With steps_per_execution, `batch` is a group's first step before 3.11, and its last since.
        group = _steps_per_execution(callbacks)
        total = (getattr(callbacks, "params", None) or {}).get("steps") or math.inf
        done = min((int(batch) // group + 1) * group, total)
        steps = max(1, int(done) - self._done)
        self._done = int(done)
        self._send(logs, steps=steps)

    def on_test_batch_end(self, _: Any, batch: int, logs: Any = None) -> None:
        self._send(logs, prefix="val_" if self._fitting else "")

    def on_test_begin(self, _: Any, logs: Any = None) -> None:
        self._wake()

    def on_test_end(self, _: Any, logs: Any = None) -> None:
        self._send(logs, prefix="val_" if self._fitting else "")

    def on_epoch_end(self, _: Any, epoch: int, logs: Any = None) -> None:
        self._send(logs)

    def on_train_end(self, _: Any, logs: Any = None) -> None:
        self._fitting = False
        self._wake()

    def _send(self, logs: Any, steps: int = 0, prefix: str = "") -> None:
        values = _numbers(logs, prefix) if self._read_values and logs else {}
        channel.send("logs", steps=steps, values=values)


def _steps_per_execution(callbacks: Any) -> int:
    with suppress(Exception):
        model = vars(callbacks).get("_model") or callbacks.model
        group = vars(model).get("steps_per_execution", vars(model).get("_steps_per_execution"))
        return max(1, int(group.numpy() if hasattr(group, "numpy") else group))
    return 1


def _numbers(logs: Any, prefix: str) -> dict[str, float]:
    numbers = {}
    for name, value in logs.items():
        if isinstance(value, dict):
            numbers.update(_numbers(value, prefix))
            continue
        with suppress(Exception):
            value = value.detach() if hasattr(value, "detach") else value
            is_vector = len(getattr(value, "shape", ())) == 1
            numbers[f"{prefix}{name}"] = float(sum(value) / len(value) if is_vector else value)
    return numbers


def _followed(method: Callable[..., Any], then: Callable[..., None]) -> Callable[..., Any]:
    @functools.wraps(method)
    def both(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        with suppress(Exception):  # watching must never fail a run
            then(self, *args, **kwargs)
        return result

    return both
