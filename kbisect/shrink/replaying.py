"""Drafts from the recorded calls alone, with the user's definitions that they mention."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import groupby

from kbisect.agent.recording.replay import OWN
from kbisect.model.observation import Raised, Recorded
from kbisect.shrink import code
from kbisect.shrink.code import Body
from kbisect.symptoms.places import place_of

_MARGIN = 2  # times as many steps as the recorded run took to show the symptom
_DEFAULT_BATCH = 32


def replayed(
    recording: Sequence[Recorded], program: Body, until_error: Raised | None, steps: int
) -> Body:
    """`until_error` is what the last call must raise. `steps` cut a last `fit` short."""
    calls = _calls(recording, until_error)
    parts = [(each, call.replicas) for call in calls for each in code.parse(call.code)]
    if not parts:
        return []
    body = [statement for statement, _ in parts]
    if steps:
        _shorten(body, _MARGIN * steps)
    definitions = _definitions(body, program)
    replicas = dict(parts)
    _nest(body, replicas)
    scoped: Body = []
    for count, group in groupby(body, replicas.__getitem__):
        statements = list(group)
        if count:
            statements = [ast.With([ast.withitem(code.expression("strategy.scope()"))], statements)]
        scoped += statements
    if any(replicas.values()):
        scoped[:0] = code.parse("strategy = tf.distribute.MirroredStrategy()")
    return [*definitions, *scoped]


def _calls(recording: Sequence[Recorded], until_error: Raised | None) -> list[Recorded]:
    """A call that raised another error is left out."""
    alike = [
        s for s in recording if until_error and (s.kind, s.code) == ("raised", until_error.type)
    ]
    there = [step for step in alike if step.file in place_of(until_error).statements]
    last = next(iter(there or alike), None)
    calls: list[Recorded] = []
    for step in recording:
        if step is last:
            return calls
        if step.kind == "call":
            calls.append(step)
        elif step.kind == "void":
            plain = re.sub(rf"(?m)^{step.code} = ", "", calls[-1].code)
            calls[-1] = replace(calls[-1], code=plain)
        elif step.kind == "raised":
            calls.pop()
    return [] if until_error else calls


def _shorten(body: Body, steps: int) -> None:
    """Gives a `fit` that was stopped at the symptom no more epochs than it needs."""
    match body[-1]:
        case ast.Assign(value=call) | ast.Expr(call) if ".fit(" in ast.unparse(call):
            data, keywords = ast.Tuple(getattr(call, "args", [])), getattr(call, "keywords", [])
            given = {each.arg: each for each in keywords}
            numbers = {n: getattr(each.value, "value", None) for n, each in given.items()}
            sources = [each for each in body if code.defined(each) & code.used(data)]
            shapes = (
                n.elts[0] for n in code.nodes(*sources) if isinstance(n, ast.Tuple) and n.elts
            )
            rows = next((n.value for n in shapes if isinstance(n, ast.Constant)), None)
            if isinstance(rows, int) and isinstance(epochs := numbers.get("epochs"), int):
                per_epoch = math.ceil(rows / (numbers.get("batch_size") or _DEFAULT_BATCH))
                given["epochs"].value = ast.Constant(min(epochs, math.ceil(steps / per_epoch)))


def _definitions(body: Body, program: Body) -> Body:
    """Puts names and lambdas in place of the recording's marks, and returns what they need."""
    nested: Body = []

    def change(node: ast.AST) -> object:
        match node:
            case ast.Call(
                ast.Name(mark), [ast.Constant(file), ast.Constant(line), ast.Constant(str(name))]
            ) if mark == OWN:
                found = _find(program, name, file, line)
                if isinstance(found, ast.Lambda):
                    return deepcopy(found)
                if isinstance(found, ast.stmt) and found not in (*program, *nested):
                    nested.append(found)
                return ast.Name(name if name.isidentifier() else "unknown", ast.Load())
        return node

    code.replace_nodes(body, change)
    wanted = (code.used(*body) - code.bound(*body)) | {
        n for each in nested for n in code.needed(each)
    }
    wanted -= {"keras", "np", "tf", "pd", "rng"} - code.used(*nested)
    # The rest of the program is what the replay is there to get rid of.
    plain: Body = [
        each for each in program if isinstance(each, (*code.DEFINITIONS, *code.IMPORTS, ast.Assign))
    ]
    kept = code.relevant(plain, wanted - {name for each in nested for name in code.defined(each)})
    return deepcopy([*kept, *nested])


def _find(program: Body, name: str, file: object, line: object) -> ast.AST | None:
    for node in code.nodes(*program):
        if isinstance(node, ast.Lambda) and name == "<lambda>":
            if (getattr(node, "file", ""), node.lineno) == (file, line):
                return node
        elif isinstance(node, code.DEFINITIONS) and node.name == name:
            return node
    return None


def _nest(body: Body, replicas: Mapping[ast.stmt, int]) -> None:
    """An object that is made and then used once is made where it is used, as people write it."""
    for statement in list(body):
        match statement:
            case ast.Assign(
                [ast.Name(name)], ast.Call(ast.Attribute(attr=kind) | ast.Name(kind)) as made
            ):
                uses = [(s, n) for s in body for n in ast.walk(s) if getattr(n, "id", "") == name][
                    1:
                ]
                if len(uses) != 1 or not kind[0].isupper() or name.startswith("model"):
                    continue
                ((user, use),) = uses
                is_owner = any(
                    getattr(n, "value", None) is use
                    for n in ast.walk(user)
                    if isinstance(n, ast.Attribute)
                )
                is_apart = kind == "Input" and "Sequential" not in ast.unparse(user)
                if replicas[user] == replicas[statement] and not (is_owner or is_apart):
                    code.replace_nodes([user], partial(_swap, use, made))
                    body.remove(statement)


def _swap(old: ast.AST, new: ast.AST, node: ast.AST) -> ast.AST:
    return new if node is old else node


def observing_results(body: Body) -> Body:
    """Each result that is no part of a model is observed as soon as it is there."""
    observed: Body = []
    for statement in body:
        observed.append(statement)
        inside = statement.body if isinstance(statement, ast.With) else [statement]
        for each in inside:
            match each:
                case ast.Assign([ast.Name(name)], value) if code.used(value) - {"np", "rng", "tf"}:
                    if not getattr(each, "file", ""):  # it is none of the user's definitions
                        observed.append(code.observation(ast.Name(name, ast.Load())))
    return observed
