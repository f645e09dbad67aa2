"""Turns a draft into a file: its imports and settings, its code, and its check."""

import ast
import re
import sys
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise

from kbisect.followups.shrink import code
from kbisect.followups.shrink.checks import Check
from kbisect.followups.shrink.code import Body
from kbisect.model.observation import FIRST_SEED, Observation, Sign

_WIDTH = 100
_IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "tf": "import tensorflow as tf",
}
_STANDARD = ("faulthandler", "math", "os", "random", "warnings")
_OBSERVER = "from _kbisect_agent.recording.views import observe"


@dataclass(frozen=True)
class Setting:
    """What kbisect gave the user's probe, and a reproducer has to bring along."""

    packages: tuple[str, ...]  # that a replay may mention
    backend: str = ""  # empty for the default
    has_numpy: bool = True
    cpus: int = 0  # devices, if there were several and all were on the CPU
    seed: int | None = None
    seeds_through: str = ""  # the function that seeds all generators, if there is one


def setting_of(run: Observation, sign: Sign, module: str, seed: int | None) -> Setting:
    """Takes a run that shows the sign, and the seed under which the search saw it."""
    is_keras_3 = "numpy" in run.versions and not run.versions.get("keras", "2").startswith("2")
    is_seeded = run.draws and (
        sign.kind in ("nan", "differs") or not sign.error or sign.error.type == "AssertionError"
    )
    return Setting(
        packages=(module, "keras"),
        backend="" if run.backend == "tensorflow" else run.backend or "",
        has_numpy="numpy" in run.versions,
        cpus=len(run.devices) if len(run.devices) > 1 and not run.accelerators else 0,
        seed=(seed or 0) if is_seeded or (seed and seed != FIRST_SEED) else None,
        seeds_through="keras.utils.set_random_seed" if is_keras_3 and run.devices else "",
    )


def users_settings(variables: Mapping[str, str], stored: Mapping[str, object]) -> Body:
    """Statements for the variables that tune a backend, and for the keys of keras.json."""
    lines = [f"os.environ[{name!r}] = {text!r}" for name, text in variables.items()]
    for key, value in stored.items():
        if key in ("floatx", "epsilon", "image_data_format"):
            lines.append(f"keras.backend.set_{key}({value!r})")
        else:
            lines.append(f"os.environ[{f'KERAS_{key.upper()}'!r}] = {str(value).lower()!r}")
    statements = code.parse("\n".join(lines))
    for statement in statements:
        statement.is_setting = True  # type: ignore[attr-defined]
    return statements


def for_trial(body: Body, setting: Setting) -> str:
    """Each observation goes to kbisect."""
    body = deepcopy(body)
    for statement in filter(code.is_observation, body):
        value = ast.unparse(code.observed(statement))
        is_atom = isinstance(
            code.observed(statement), ast.Name | ast.Attribute | ast.Call | ast.Subscript
        )
        label = value if is_atom else f"({value})"
        body[body.index(statement)] = code.parse(f"{_OBSERVER}; observe({label!r}, {value})")[1]
    head, rest = _completed(body, setting)
    return code.text_of(
        [*head, *code.parse(_OBSERVER if "observe" in code.used(*rest) else ""), *rest]
    )


def as_script(body: Body, check: Check | None, setting: Setting, remark: str) -> str:
    taken = code.bound(*body) | code.used(*body)
    checking = check.plain(setting.has_numpy, taken) if check else ""
    head, rest = _completed(_checked(body, checking), setting)
    lines = [*_lines(head), "", *_lines(rest[:-1]), f"# {remark}", *_lines(rest[-1:])]
    return "\n".join(lines).strip() + "\n"


def as_test(body: Body, check: Check | None, setting: Setting) -> str:
    """As the tests in Keras's own repository are written, where the backend is chosen outside."""
    checked = _checked(body, check.in_a_test if check else "")
    head, rest = _completed(checked, replace(setting, backend=""))
    imports = code.parse("from keras.src import testing")
    (case,) = code.parse(
        "class RegressionTest(testing.TestCase):\n def test_regression(self): pass"
    )
    case.body[0].body = rest  # type: ignore[attr-defined]
    return "\n".join([*_lines(head + imports), "", "", *_lines([case])]) + "\n"


def _checked(body: Body, check: str) -> Body:
    body = [
        statement for statement in deepcopy(body) if not code.is_observation(statement)
    ] + code.parse(check)
    code.without_unused(body)
    names = sorted(
        {n for n in code.bound(*body) if re.fullmatch(r"[a-z_]+_\d+", n)}, key=_by_number
    )
    taken = (code.bound(*body) | code.used(*body)) - set(names)
    renamed = {}
    for name in names:  # the replay's numbers have gaps by now
        noun = name.rpartition("_")[0]
        renamed[name] = next(
            n for n in chain([noun], (f"{noun}_{i}" for i in count(2))) if n not in taken
        )
        taken.add(renamed[name])
    is_variable = {
        n.id for n in code.nodes(*body) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    }
    if set(names) <= is_variable:
        for node in code.nodes(*body):
            if isinstance(node, ast.Name):
                node.id = renamed.get(node.id, node.id)
    return body


def _by_number(name: str) -> int:
    return int(name.rpartition("_")[2])


def _completed(body: Body, setting: Setting) -> tuple[Body, Body]:
    """The imports with what must come before them, and the rest."""
    text = code.text_of(body)
    early = []
    start = []
    if setting.backend and "KERAS_BACKEND" not in text:
        early.append(f"os.environ['KERAS_BACKEND'] = {setting.backend!r}")
    if setting.cpus and setting.backend == "jax" and "XLA_FLAGS" not in text:
        flag = f"--xla_force_host_platform_device_count={setting.cpus}"
        early.append(f"os.environ['XLA_FLAGS'] = {flag!r}")
    elif setting.cpus and "MirroredStrategy()" in text:
        if "set_logical_device_configuration" not in text:
            parts = f"[tf.config.LogicalDeviceConfiguration()] * {setting.cpus}"
            start.append("cpu = tf.config.list_physical_devices('CPU')[0]")
            start.append(f"tf.config.set_logical_device_configuration(cpu, {parts})")
        devices = [f"CPU:{number}" for number in range(setting.cpus)]
        text = text.replace("MirroredStrategy()", f"MirroredStrategy({devices})")
    start += _seeding(text, setting)
    if "rng" in code.used(*body) - code.bound(*body):
        start.append("rng = np.random.default_rng(0)")

    rest = code.parse("\n".join(start)) + code.parse(text)
    settings = code.parse("\n".join(early)) + [
        statement for statement in rest if _sets_variable(statement)
    ]
    own, others = _imports(settings, rest, setting)
    head = [*code.parse("\n".join(own)), *settings, *code.parse("\n".join(others))]
    return head, [n for n in rest if not isinstance(n, code.IMPORTS) and n not in settings]


def _seeding(text: str, setting: Setting) -> list[str]:
    if setting.seed is None or "seed(" in text:
        return []
    if setting.seeds_through:
        return [f"{setting.seeds_through}({setting.seed})"]
    used = [name for name in ("random", "np.random") if re.search(rf"(?<![\w.]){name}\.", text)]
    return [f"{name}.seed({setting.seed})" for name in used]


def _imports(settings: Body, rest: Body, setting: Setting) -> tuple[list[str], list[str]]:
    """Those of the standard library, and the others."""
    imports = {ast.unparse(statement) for statement in rest if isinstance(statement, code.IMPORTS)}
    for name in code.used(*settings, *rest) - code.bound(*rest):
        if name in (*_IMPORTS, *setting.packages, *_STANDARD):
            imports.add(_IMPORTS.get(name, f"import {name}"))
    own = sorted(line for line in imports if re.split(r"[ .]", line)[1] in sys.stdlib_module_names)
    others = sorted(imports.difference(own), key=lambda line: (line.startswith("from"), line))
    return own, others


def _sets_variable(statement: ast.stmt) -> bool:
    return ast.unparse(statement).startswith("os.environ") and code.used(statement) == {"os"}


def _lines(body: Body) -> list[str]:
    text = _double_quoted(code.text_of(body)) if body else ""
    return [part for line in text.strip("\n").splitlines() for part in _wrapped(line)]


def _double_quoted(text: str) -> str:
    text = re.sub(r"""(?m)(?<=, )f'([^'"\n]*)'$""", r'f"\1"', text)  # the message of a check
    lines = text.splitlines(keepends=True)
    for token in tokenize.generate_tokens(iter(text.splitlines(keepends=True)).__next__):
        if token.type == tokenize.STRING and re.fullmatch(r"""'[^'"\n]*'""", token.string):
            (row, start) = token.start
            end = token.end[1]
            line = lines[row - 1]
            if not re.search(r"""\bf['"]""", line):  # older Pythons allow no like quotes in those
                lines[row - 1] = f'{line[:start]}"{token.string[1:-1]}"{line[end:]}'
    return "".join(lines)


def _wrapped(line: str) -> list[str]:
    """A long statement is broken after the commas of its last, outermost brackets."""
    depth = 0
    opened = 0
    commas = list[int]()
    checked = re.fullmatch(r"""(\s*)(assert .*?), (f["'].*)""", line)
    if len(line) > _WIDTH and checked:
        indent, condition, message = checked.groups()
        return [f"{indent}{condition}, (", f"{indent}    {message}", f"{indent})"]
    if len(line) <= _WIDTH or line[-1] not in ")]}":
        return [line]
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(iter([line]).__next__):
            if token.type != tokenize.OP:
                continue
            depth += (token.string in "([{") - (token.string in ")]}")
            if depth == 1 and token.string in "([{":
                opened = token.end[1]
                commas = []
            elif depth == 1 and token.string == ",":
                commas.append(token.end[1])
        indent = " " * (len(line) - len(line.lstrip()))
        parts = [line[a:b].strip() for a, b in pairwise([opened, *commas, len(line) - 1])]
        if len(f"{indent}    {' '.join(parts)}") <= _WIDTH:
            parts = [" ".join(parts)]
        inside = (each for part in parts for each in _wrapped(f"{indent}    {part}"))
        if not depth and any(parts):
            return [line[:opened], *inside, indent + line[-1]]
    return [line]
