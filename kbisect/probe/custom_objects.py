"""Finds what a saved model needs of the user's code, and writes the script that supplies it."""

import keyword
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.probe.sources import read_text

_KERAS_OWN = re.compile(r"(tf_)?keras(_hub|_nlp|_cv)?(\..*)?")
_UNKNOWN_MODULE = "my_module"


def named_in(config: dict[str, Any]) -> list[str]:
    """The objects that are not Keras's own. An .h5 file does not say, so only a run tells."""
    names = []
    for part in _parts(config):
        if {"module", "class_name"} <= part.keys() and not _KERAS_OWN.fullmatch(
            str(part["module"])
        ):
            if part["class_name"] == "function":
                names.append(str(part["config"]))
            else:
                names.append(str(part.get("registered_name") or part["class_name"]))
    return list(dict.fromkeys(names))


def holds_code(config: dict[str, Any]) -> bool:
    """A Lambda layer may also name a function, which then is a custom object or Keras's own."""
    return any(
        part.get("class_name") == "__lambda__" or part.get("function_type") == "lambda"
        for part in _parts(config)
    )


def script_for(options: Options, names: Sequence[str]) -> str:
    """Registered objects are left for Keras to look up, since that may be what broke."""
    modules, objects = {"keras": None}, []
    for name in names:
        identifier = re.split("[>.]", name)[-1]
        module, is_registered = _definition(identifier, Path(options.cwd))
        modules[module] = None
        if not is_registered:
            objects.append(f"{name!r}: {module}.{identifier}")
    supplied = f", custom_objects={{{', '.join(objects)}}}" if objects else ""
    filled_in = (
        f" with your own module for {_UNKNOWN_MODULE}," if _UNKNOWN_MODULE in modules else ""
    )
    return (
        f"Save this as load.py,{filled_in} and give kbisect that:\n"
        f"  import {', '.join(modules)}\n"
        f"  keras.models.load_model({options.probe!r}{supplied})"
    )


def _definition(identifier: str, folder: Path) -> tuple[str, bool]:
    """The module in this folder that defines it, and whether that registers it with Keras."""
    pattern = re.compile(rf"(?m)^(?:class|def) {re.escape(identifier)}\b")
    for path in sorted(folder.glob("*.py")):
        if path.stem.isidentifier() and not keyword.iskeyword(path.stem):
            with suppress(BadInput, OSError):
                text = read_text(path, path.name)
                if found := pattern.search(text):
                    decorators = text[: found.start()].rpartition("\n\n")[2]
                    return path.stem, "register_keras_serializable(" in decorators
    return _UNKNOWN_MODULE, False


def _parts(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    for each in pending:
        if isinstance(each, dict):
            yield each
            pending += each.values()
        elif isinstance(each, list):
            pending += each
