"""Hooks that a run has only if its request names them. Each reports under its own name."""

from __future__ import annotations

import functools
import os
import sys
import types
from typing import Any

from ..wire import channel
from ..wire.job import Job
from .imports import Importer

_TRAINERS = {
    "keras.src.trainers.trainer": "Trainer",
    "keras.src.engine.training": "Model",
    "keras.engine.training": "Model",
    "tf_keras.src.engine.training": "Model",
}


def _examine_models(job: Job, importer: Importer) -> None:
    from ..recording import models

    models.start(importer)


def _record_calls(job: Job, importer: Importer) -> None:
    from ..recording import recorder

    recorder.start(job, importer)


def _run_eagerly(job: Job, importer: Importer) -> None:
    for module, name in _TRAINERS.items():
        importer.after(module, functools.partial(_force_eager, name))


def _force_eager(name: str, module: Any) -> None:
    trainer = getattr(module, name, None)
    if trainer is None:
        return
    compile_model = trainer.compile

    @functools.wraps(compile_model)
    def compile_eagerly(self: Any, *args: Any, **kwargs: Any) -> Any:
        chosen = "run_eagerly" in kwargs or kwargs.get("jit_compile") is True
        channel.send("item", of="eager", took_effect=not chosen)
        if not chosen:
            kwargs.update(run_eagerly=True, jit_compile=False)
        return compile_model(self, *args, **kwargs)

    trainer.compile = compile_eagerly


def _import_first(job: Job, importer: Importer) -> None:
    """As if the script's first line imported the module that these variables hold."""
    name = os.environ["KBISECT_IMPORT_NAME"]
    module = sys.modules[name] = types.ModuleType(name)
    exec(
        compile(os.environ["KBISECT_IMPORT_TEXT"], f"{name}.py", "exec", dont_inherit=True),
        vars(module),
    )


HOOKS = {
    "models": _examine_models,
    "calls": _record_calls,
    "eager": _run_eagerly,
    "import": _import_first,
}
