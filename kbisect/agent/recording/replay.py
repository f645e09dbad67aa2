"""Writes each call from the probe into the package under test as a statement that repeats it."""

from __future__ import annotations

import builtins
import inspect
import itertools
import keyword
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..hooks.origins import is_users
from . import streams
from .callees import Callee, public_name
from .made_up import MadeUp, Unknown
from .vocabulary import Vocabulary

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**", "matmul": "@"}
_RESULTS = {
    "fit": "history",
    "predict": "predictions",
    "evaluate": "scores",
    "Input": "inputs",
}
_TAKE_DATA = ("fit", "evaluate", "predict")
_DATA = ("x", "y", "inputs", "data", "sample_weight", "validation_data", "y_true", "y_pred")
# Made-up data is shorter than the user's, and would run out.
_LENGTHS = ("steps_per_epoch", "validation_steps", "steps")
STREAM = "batches"  # the name of made-up data that stands for a longer stream
OWN = "__own__"  # a call of this stands for a definition of the user's: its file, line and name


class Replay:
    """Knows each object that the package has returned by the name that it has in the replay."""

    def __init__(self, packages: Sequence[str]) -> None:
        self._packages = packages
        self.vocabulary = Vocabulary(packages)
        self.made_up = MadeUp(self.vocabulary, self._reference)
        self.stand_ins: dict[int, Any] = {}  # for the iterators that the last call was given
        self._known: dict[int, tuple[str, Any]] = {}  # holding an object keeps its id its own
        self._uses: Counter[str] = Counter()

    def statements(self, callee: Callee) -> tuple[list[str], str]:
        """The lines that make up its data and repeat the call, and the name of its result."""
        name = callee.function.__name__
        positional = list(callee.positional)
        keywords = dict(callee.keywords)
        self.stand_ins = {}
        lines: list[str] = []
        arguments = []
        first = positional[0][1] if name in _TAKE_DATA and positional else None
        if _is_stream(first) or hasattr(first, "element_spec"):
            keywords = {key: value for key, value in keywords.items() if key not in _LENGTHS}
            del positional[0]
            variable = self._fresh(STREAM)
            if _is_stream(first):
                data, keywords["batch_size"] = self._batches(first)
            else:
                data = self.made_up.code(first)
            lines.append(f"{variable} = {data}")
            arguments.append(f"*{variable}" if data[0] == "(" and name != "predict" else variable)
        arguments += [self._argument(hint, value, lines) for hint, value in positional]
        for key, value in keywords.items():
            with suppress(Unknown):  # the runs will tell whether it mattered
                code = self._argument(key, value, lines)
                arguments.append(f"{self._keyword(key, callee)}={code}")
        call, result = self._call(callee, arguments)
        return [*lines, f"{result} = {call}" if result else call], result

    def _keyword(self, key: str, callee: Callee) -> str:
        """With `**`, a name too may come from a file."""
        is_declared = key in inspect.signature(callee.function).parameters
        return key if is_declared else self.made_up.text(key)

    def _batches(self, stream: Any) -> tuple[str, int]:
        if not streams.is_used_up_by_reading(stream):
            return self.made_up.batches(stream)
        self.stand_ins[id(stream)], first = streams.twice(stream)
        return self.made_up.batches_like(first)

    def _call(self, callee: Callee, arguments: list[str]) -> tuple[str, str]:
        name = callee.function.__name__
        listed = ", ".join(arguments)
        if callee.role == "function":
            return f"{self._reference(callee.function)}({listed})", self._fresh(
                _RESULTS.get(name, "result")
            )
        if name == "__init__":
            kind = type(callee.receiver)
            roles = (c.__name__ for c in kind.__mro__ if c.__name__ in ("Model", "Optimizer"))
            noun = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", next(roles, kind.__name__)).lower()
            return f"{self._reference(kind)}({listed})", self._fresh(noun)
        receiver = self._reference(callee.receiver)
        operation = name.strip("_")
        if callee.role == "setter":
            return f"{receiver}.{name} = {listed}", ""
        if name == "__setattr__":
            return f"{receiver}.{self.made_up.text(callee.positional[0][1])} = {arguments[1]}", ""
        if callee.role == "getter":
            return f"{receiver}.{name}", self._fresh(name)
        if name in ("__call__", "__getitem__"):
            return (
                f"{receiver}({listed})" if name == "__call__" else f"{receiver}[{listed}]",
                self._fresh("outputs"),
            )
        if name.endswith("__") and operation in _OPERATORS:
            return f"{receiver} {_OPERATORS[operation]} {listed}", self._fresh("outputs")
        return f"{receiver}.{name}({listed})", self._fresh(_RESULTS.get(name, "result"))

    def _argument(self, hint: str, value: Any, lines: list[str]) -> str:
        if _is_stream(value) and hint == "validation_data":
            code = self._batches(value)[0]
        else:
            code = self.made_up.code(value, is_setting=hint not in _DATA)
        if not re.search(r"\b(rng|np)\.", code):
            return code
        variable = self._fresh(hint)
        lines.append(f"{variable} = {code}")
        self._known[id(value)] = variable, value
        return variable

    def _fresh(self, noun: str) -> str:
        noun += "_" if keyword.iskeyword(noun) or hasattr(builtins, noun) else ""
        self._uses[noun] += 1
        return noun if self._uses[noun] == 1 else f"{noun}_{self._uses[noun]}"

    def returned(self, name: str, value: Any, depth: int = 0) -> None:
        if value is None or isinstance(value, (str, int, float)):
            return
        self._known.setdefault(id(value), (name, value))
        if isinstance(value, (list, tuple, dict)) and depth < 2:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for key, item in itertools.islice(items, 200):
                index = self.made_up.text(key) if isinstance(key, str) else key
                self.returned(f"{name}[{index!r}]", item, depth + 1)

    def _reference(self, value: Any) -> str:
        if isinstance(value, tuple) and all(isinstance(n, (int, type(None))) for n in value):
            raise Unknown  # a shape reads better as it is
        if id(value) in self._known:
            return self._known[id(value)][0]
        if isinstance(value, type) or inspect.isfunction(value):
            return self._definition(value)
        if type(value).__module__.partition(".")[0] in self._packages:
            for name, owner in list(self._known.values()):
                for attribute, member in getattr(owner, "__dict__", {}).items():
                    if member is value and attribute[0] != "_":
                        return f"{name}.{attribute}"
        raise Unknown

    def _definition(self, value: Any) -> str:
        members = vars(value).values() if isinstance(value, type) else [value]
        codes = (getattr(inspect.unwrap(m), "__code__", None) for m in members if callable(m))
        code = next((code for code in codes if code and is_users(code.co_filename)), None)
        if code or value.__module__ == "__main__":
            where = (os.path.basename(code.co_filename), code.co_firstlineno) if code else ("", 0)
            return f"{OWN}({where[0]!r}, {where[1]}, {value.__name__!r})"
        kinds = value.__mro__[:-1] if isinstance(value, type) else ()
        for each in sorted(kinds, key=lambda kind: -len(kind.__mro__)) or [value]:
            name = public_name(each, self._packages)
            if name:
                return name
        raise Unknown


def _is_stream(value: Any) -> bool:
    """A generator or a loader of batches. A tf.data set is made up as one of its own kind."""
    kinds = {owner.__name__ for owner in type(value).__mro__}
    return streams.is_used_up_by_reading(value) or bool(kinds & {"PyDataset", "DataLoader"})
