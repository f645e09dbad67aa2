"""Accepts a model's config only as far as it is known to be plain.

Loading a config makes Keras import and call what it names, and old versions check little of that.
A list of known tricks would stay incomplete, so this lists what is allowed.
"""

import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

_KERAS_MODULE = re.compile(r"(tf_keras|keras|tensorflow\.python\.keras)(\.\w+)*")
_FIELDS = {"module", "class_name", "config", "registered_name", "name", "inbound_nodes"}
_FIELDS |= {"build_config", "compile_config", "shared_object_id", "keras_version", "backend"}
_FIELDS |= {"items", "value", "__passive_serialization__"}
_VALUES = {"__tuple__", "__ellipsis__", "__slice__", "__bytes__", "__numpy__", "__tensor__"}
_VALUES |= {"__keras_tensor__", "TensorShape"}
_LAMBDA_FIELDS = {"name", "trainable", "dtype", "batch_input_shape", "function", "arguments"}
_LAMBDA_FIELDS |= {"module", "function_type", "output_shape", "output_shape_type"}
_LAMBDA_FIELDS |= {"output_shape_module", "mask", "mask_type", "mask_module"}
# Keras 2 saves an operation of TensorFlow by its name.
_OPERATIONS = ("TFOpLambda", "SlicingOpLambda")
_ARITHMETIC = re.compile(
    r"(math|nn|linalg|__operators__)\.\w+|cast|concat|stack|split|reshape|squeeze|expand_dims"
    r"|transpose|clip_by_value|(compat\.v1\.)?(shape|transpose|squeeze|gather)"
)


class NotPlain(Exception):
    """Its message says what in the config could run code."""


@dataclass(frozen=True)
class Needed:
    """A class or a function that is not Keras's own."""

    name: str  # by which Keras looks it up, such as `shop>Gate`
    module: str  # as the file gives it; empty if it does not

    @property
    def identifier(self) -> str:
        return re.split("[>.]", self.name)[-1]


@cache
def _plain_names() -> frozenset[str]:
    text = resources.files(__package__).joinpath("plain_names.txt").read_text()
    return frozenset(re.sub("#.*", "", text).split())


def needed_by(config: object) -> list[Needed]:
    """What the user's code has to supply. Raises NotPlain for what no such code can."""
    found = [_checked(part) for part in _parts(config) if "class_name" in part]
    return list(dict.fromkeys(filter(None, found)))


def _checked(part: dict[str, Any]) -> Needed | None:
    kind = part["class_name"]
    settings = part.get("config")
    if not isinstance(kind, str) or kind == "__lambda__":
        raise NotPlain("holds Python code, in a Lambda layer")
    unknown = sorted(part.keys() - _FIELDS)
    if unknown:
        raise NotPlain(f"may hold Python code, in its field {unknown[0]!r}")
    if kind in _VALUES and not part.get("module"):
        return None
    if isinstance(settings, dict):
        _check_settings(kind, settings)
    name = str(settings) if kind == "function" else kind
    module = str(part.get("module") or "")
    registered = str(part.get("registered_name") or "function")
    # Keras saves each function under `builtins`, its own too.
    is_of_keras = module in ("", "builtins") or _KERAS_MODULE.fullmatch(module)
    is_plain = name in _plain_names() or name in _OPERATIONS
    if is_of_keras and is_plain and registered in ("function", name):
        return None
    needed = Needed(name if registered == "function" else registered, module)
    # Failing the registered name, Keras would look for the other one in that module.
    if not name.endswith(needed.identifier) or hasattr(builtins, needed.identifier):
        raise NotPlain(f"holds Python code: a call of {module}.{name}")
    return needed


def _check_settings(kind: str, settings: dict[str, Any]) -> None:
    if kind == "Lambda" and not _is_plain_lambda(settings):
        raise NotPlain("holds Python code, in a Lambda layer")
    if kind in _OPERATIONS and not _ARITHMETIC.fullmatch(str(settings.get("function"))):
        raise NotPlain(f"holds Python code: a call of tf.{settings.get('function')}")
    if isinstance(settings.get("vocabulary"), str):
        raise NotPlain(f"makes Keras's code read another file, {settings['vocabulary']}")


def _is_plain_lambda(settings: dict[str, Any]) -> bool:
    """Its function is given by name, and checked like any other."""
    function = settings.get("function")
    is_named = isinstance(function, dict) and function.get("class_name") == "function"
    if isinstance(function, str):
        is_of_keras = _KERAS_MODULE.fullmatch(str(settings.get("module")))
        is_named = bool(is_of_keras) and function in _plain_names()
    kinds = {settings.get(f"{part}_type") for part in ("function", "output_shape", "mask")}
    return (
        is_named
        and settings.keys() <= _LAMBDA_FIELDS
        and kinds <= {None, "function", "raw"}
        and all(_is_shape(settings.get(part)) for part in ("output_shape", "mask"))
    )


def _is_shape(value: object) -> bool:
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        return _is_shape(value.get("items") or value.get("config", {}).get("value"))
    if isinstance(value, list):
        return all(map(_is_shape, value))
    return value is None or isinstance(value, int)


def _parts(config: object) -> Iterator[dict[str, Any]]:
    pending = [config]
    for each in pending:
        if isinstance(each, dict):
            yield each
            pending += each.values()
        elif isinstance(each, list):
            pending += each
