"""Reports the backend and devices that a probe used, and simulates devices on the CPU."""

from __future__ import annotations

import functools
import os
import re
import sys
from contextlib import suppress
from typing import Any

from ..wire import channel
from .imports import Importer

versioned = ["keras", "tf_keras", "tensorflow", "jax", "torch", "numpy"]


def _devices_of(backend: str | None, modules: dict[str, Any]) -> list[str]:
    if backend == "tensorflow":
        context = modules["tensorflow.python.eager.context"].context_safe()
        if context._initialized:
            return [device.name[8:] for device in context.list_logical_devices()]
    if backend == "jax" and modules["jax._src.xla_bridge"]._backends:
        return [f"{device.platform}:{device.id}".upper() for device in modules["jax"].devices()]
    if backend == "torch":
        cuda = modules["torch"].cuda
        count = cuda.device_count() if cuda.is_available() else 0  # Keras has asked already
        return [f"GPU:{index}" for index in range(count)] or ["CPU:0"]
    return []


def report() -> None:
    """Looks only at what the probe has started: asking a backend for devices would start it."""
    modules: dict[str, Any] = dict(sys.modules)
    backend = None
    with suppress(Exception):
        backend = modules["keras.src.backend.config"].backend()
    if backend is None and ("keras" in modules or "tf_keras" in modules):
        backend = "tensorflow"
    names = []
    with suppress(Exception):
        names = _devices_of(backend, modules)
    accelerators = [name for name in names if "CPU" not in name]
    versions = {}
    for name in versioned:
        if "__version__" in getattr(modules.get(name), "__dict__", ()):
            versions[name] = str(modules[name].__version__)
    if os.environ.get("TF_USE_LEGACY_KERAS") == "1" and "tf_keras" in versions:
        versions["keras"] = versions["tf_keras"]  # whichever other Keras a library has loaded
    channel.send("state", backend=backend, devices=accelerators or names, versions=versions)


def simulate(count: int, importer: Importer) -> None:
    importer.after("tensorflow", functools.partial(_split_tensorflow, count))
    importer.after("jax", functools.partial(_split_jax, count))


def _split_jax(count: int, jax: Any) -> None:
    # JAX reads this when it first computes, so the probe's own XLA_FLAGS are in place by now.
    flag = "--xla_force_host_platform_device_count"
    flags = os.environ.get("XLA_FLAGS", "")
    if flag not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {flag}={count}".strip()


def _split_tensorflow(count: int, tf: Any) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
    tf.config.set_logical_device_configuration(cpu, parts)
    strategy = tf.distribute.MirroredStrategy
    create = strategy.__init__

    # Left to itself, the strategy takes every GPU, or else only the first CPU.
    @functools.wraps(create)
    def create_on_cpus(self: Any, devices: Any = None, cross_device_ops: Any = None) -> None:
        names = [re.sub("(?i)gpu", "CPU", str(getattr(d, "name", d))) for d in devices or ()]
        if type(cross_device_ops).__name__ in ("NcclAllReduce", "HierarchicalCopyAllReduce"):
            cross_device_ops = None
        create(self, names or [f"CPU:{index}" for index in range(count)], cross_device_ops)

    strategy.__init__ = create_on_cpus
