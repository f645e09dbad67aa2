"""Seeds whatever the script leaves to chance. Its own seeds come later, and so win."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import random
import sys
from contextlib import suppress
from typing import Any, Callable

from ..wire import channel
from .imports import Importer, as_import_system
from .origins import is_users

SEEDED = "KBISECT_SEEDED"
_held_back: list[Callable[[], object]] = []
_seeded: list[Any] = []  # the state that `random` was given


def note_device(path: object, *_: object) -> None:
    """Shared memory outlasts a run, so no seed fixes it, just as none fixes random bytes."""
    if str(path).startswith(("/dev/shm/", "/dev/urandom", "/dev/random")):
        channel.send("fact", entropy=True)


def watch_entropy(site: str) -> None:
    urandom = os.urandom

    @functools.wraps(urandom)
    def reporting(size: int) -> bytes:
        frame: Any = sys._getframe(1)
        while frame.f_globals.get("__name__") in ("random", "secrets", "uuid") and frame.f_back:
            frame = frame.f_back
        if is_users(frame.f_code.co_filename) or frame.f_code.co_filename.startswith(
            f"{site}/keras"
        ):
            channel.send("fact", entropy=True)
            os.urandom = random._urandom = urandom  # type: ignore[attr-defined]
        return urandom(size)

    reporting.__module__ = "os"  # where pickle must look for it
    os.urandom = random._urandom = reporting  # type: ignore[attr-defined]


def seed_all(seed: int, importer: Importer) -> Callable[[], None]:
    """Returns a function that reports what has been drawn, for a run that may be stopped."""
    # Children are not seeded, or a script's workers would all draw the same numbers.
    if os.environ.get(SEEDED):
        _held_back[:] = [functools.partial(_seed, seed, importer)]
        return lambda: None
    return _seed(seed, importer)


def seed_this_child() -> None:
    """Seeds a child after all, since it does the script's own work, as under xdist."""
    for seed in _held_back:
        seed()


def _seed(seed: int, importer: Importer) -> Callable[[], None]:
    os.environ[SEEDED] = "1"
    entropy = random.Random(seed)
    states: list[tuple[Callable[[], object], str]] = []

    def track(state: Callable[[], object]) -> None:
        states.append((state, str(state())))

    def seed_numpy(module: Any) -> None:
        module.seed(seed)
        track(lambda: (module.get_state()[1][:4].tolist(), module.get_state()[2]))
        with suppress(AttributeError):  # where default_rng() gets its entropy
            module.bit_generator.randbits = entropy.getrandbits

    def seed_torch(torch: Any) -> None:
        torch.manual_seed(seed)
        track(lambda: bytes(torch.get_rng_state().tolist()))

    def report() -> None:
        """Sends a digest of the generators, which a script's own seed makes always the same."""
        drawn = [now for state, before in states if (now := str(state())) != before]
        if drawn:
            channel.send("fact", draws=hashlib.sha256(str(drawn).encode()).hexdigest()[:12])

    random.seed(seed)
    _undo_draws_of_imports()
    track(random.getstate)
    track(entropy.getstate)
    os.register_at_fork(after_in_child=entropy.seed)
    for name, action in {
        "numpy.random": seed_numpy,
        "torch": seed_torch,
        "tensorflow": lambda tf: tf.random.set_seed(seed),
    }.items():
        importer.after(name, _quietly(action))
    return atexit.register(_quietly(report))


def is_untouched() -> bool:
    """The script has neither seeded `random` nor drawn from it."""
    return random.getstate() in _seeded


def _undo_draws_of_imports() -> None:
    """A library may draw as it is imported, which a warm start has done before the seed.

    Once the script has seeded or drawn for itself, its numbers are left as they come.
    """
    machinery: Any = sys.modules["_frozen_importlib"]
    load = machinery._find_and_load
    _seeded[:] = [random.getstate()]

    def loading(name: str, *arguments: Any) -> Any:
        was_untouched = "." not in name and is_untouched()
        module = load(name, *arguments)
        if was_untouched and not is_users(getattr(module, "__file__", None) or "<built in>"):
            random.setstate(_seeded[0])
        return module

    machinery._find_and_load = as_import_system(loading)


def _quietly(action: Callable[..., None]) -> Callable[..., None]:
    def attempt(*arguments: Any) -> None:
        with suppress(Exception):  # seeding must never fail a run
            action(*arguments)

    return attempt
