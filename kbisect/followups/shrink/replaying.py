"""Drafts from the recorded calls alone, with the user's definitions that they mention."""

import ast
import math
import re
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import groupby

from kbisect.agent.recording.replay import OWN, STREAM
from kbisect.followups.shrink import code
from kbisect.followups.shrink.code import Body
from kbisect.followups.shrink.feeding import spots_of
from kbisect.followups.shrink.recorded import Recorded
from kbisect.followups.shrink.slicing import Spot
from kbisect.model.observation import Raised
from kbisect.symptoms.places import place_of

_MARGIN = 2  # times as many steps as the recorded run took to show the symptom
_DEFAULT_BATCH = 32


def replayed(
    recording: Sequence[Recorded], program: Body, until_error: Raised | None, steps: int
) -> Body:
    """`until_error` is what the last call must raise. `steps` size a last `fit`."""
    calls = _calls(recording, until_error)
    parts = []
    for call in calls:
        statements = code.parse(call.code)
        statements[-1].made_at = spots_of(call.file)[-1:]  # type: ignore[attr-defined]
        parts += [(statement, call.replicas) for statement in statements]
    if not parts:
        return []
    body = [statement for statement, _ in parts]
    if steps:
        _size_last_fit(body, _MARGIN * steps)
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


def _batches_in(sources: list[ast.AST], batch_size: int | None) -> int | None:
    """`sources` are the nodes that make up the data."""
    shapes = (node.elts[0] for node in sources if isinstance(node, ast.Tuple) and node.elts)
    rows = next((size.value for size in shapes if isinstance(size, ast.Constant)), None)
    if not isinstance(rows, int):
        return None
    for node in sources:
        if isinstance(node, ast.Call) and _is_batching(node):
            batch_size = ast.literal_eval(node.args[0])
            break
    return math.ceil(rows / (batch_size or _DEFAULT_BATCH))


def _size_last_fit(body: Body, steps: int) -> None:
    """Gives a `fit` that ended at the symptom as many epochs as it needs to get there."""
    call = getattr(body[-1], "value", None)
    if not (isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "fit"):
        return
    given = {keyword.arg: getattr(keyword.value, "value", None) for keyword in call.keywords}
    names = code.used(*call.args)
    sources = list(code.nodes(*(line for line in body if code.defined(line) & names)))
    batches = _batches_in(sources, given.get("batch_size"))
    if batches is None:
        return
    epochs = math.ceil(steps / batches)
    if not any(name.startswith(STREAM) for name in names):  # then an epoch is as long as the user's
        epochs = min(epochs, given.get("epochs") or 1)
    call.keywords = [keyword for keyword in call.keywords if keyword.arg != "epochs"]
    if epochs > 1:
        call.keywords.append(ast.keyword("epochs", ast.Constant(epochs)))


def _is_batching(call: ast.Call) -> bool:
    return getattr(call.func, "attr", "") == "batch"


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
        n for statement in nested for n in code.needed(statement)
    }
    wanted -= {"keras", "np", "tf", "pd", "rng"} - code.used(*nested)
    # The rest of the program is what the replay is there to get rid of.
    plain: Body = [
        statement
        for statement in program
        if isinstance(statement, (*code.DEFINITIONS, *code.IMPORTS, ast.Assign))
    ]
    kept = code.relevant(
        plain, wanted - {name for statement in nested for name in code.defined(statement)}
    )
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


def observing_results(body: Body, made_at: Collection[Spot] | None) -> Body:
    """Observes the result of each call that the user made at one of these spots, or anywhere."""
    observed: Body = []
    for statement in body:
        observed.append(statement)
        for each in statement.body if isinstance(statement, ast.With) else [statement]:
            spots = getattr(each, "made_at", None)
            is_wanted = spots is not None and (made_at is None or set(spots) & set(made_at))
            if is_wanted and isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name):
                observed.append(code.observation(ast.Name(each.targets[0].id, ast.Load())))
    return observed
