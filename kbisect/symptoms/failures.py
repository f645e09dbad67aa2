"""Describes how a run ended, and tells whether two runs failed in the same way."""

import re
from difflib import SequenceMatcher

from kbisect.model.observation import SKIP_STATUS, Observation, Raised
from kbisect.model.units import duration, plural

_GPU_FULL = re.compile(
    r"OOM when allocating|CUDA out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
    r"|RESOURCE_EXHAUSTED: (Out of memory|Failed to allocate|Error allocating)|_ALLOC_FAILED"
    r"|CUDA error: out of memory|ResourceExhaustedError.*failed to allocate memory",
    re.DOTALL,
)
# Keras and TensorFlow wrap the real message in a call stack and a list of arguments.
_WRAPPING = re.compile(
    r"^\s*File [\"<].*(\n {6,}.*)*$|^Detected at node .*$|^(Call a|A)rguments received(.|\n)*"
    r"|^Exception encountered when calling .*$|^in user code:$|^Graph execution error:$"
    r"|^-+\nFor simplicity, JAX.*$",
    re.MULTILINE,
)
_VOLATILE = re.compile(
    r"0x[0-9a-f]+|\b[0-9a-f]{8,}\b|(?<![\w.])/[\w.+@/-]+|\{\{.*?\}\}|\[\[.*?\]\]"
    r"|[(\[][-\d\s,.?]*(None[-\d\s,.?]*)*[)\]]|_\d+|[-+]?\d+(\.\d*)?(e[-+]?\d+)?"
)
# Long messages get reworded a little between releases; short ones must match in full.
_SIMILAR = 0.9


def gist(message: str) -> str:
    return " ".join((_WRAPPING.sub("", message).strip() or message).split())


def words(message: str) -> list[str]:
    """The message without addresses, paths, shapes and numbers."""
    return re.findall(r"\w+", _VOLATILE.sub(" ", gist(message)))[:200]


def alike(one: str, other: str, similarity: float = _SIMILAR) -> bool:
    return SequenceMatcher(None, words(one), words(other), autojunk=False).ratio() >= similarity


def same_failure(one: Observation, other: Observation) -> bool:
    if not (one.failed and other.failed) or one.signal != other.signal:
        return False
    if one.error and other.error:
        return _same_error(one.error, other.error)
    return (one.error, one.exit_code) == (other.error, other.exit_code)


def _same_error(one: Raised, other: Raised) -> bool:
    if one.type != other.type:
        return False
    if out_of_gpu_memory(one) and out_of_gpu_memory(other):
        return True
    if (mine := _users_line(one)) and (theirs := _users_line(other)) and mine != theirs:
        return False
    same_place = [f.function for f in one.frames[-1:]] == [f.function for f in other.frames[-1:]]
    return alike(one.message, other.message, _SIMILAR if same_place else 1)


def _users_line(error: Raised) -> tuple[str, int] | None:
    mine = [frame for frame in error.frames if frame.mine]
    return (mine[-1].file.rpartition("/")[2], mine[-1].line) if mine else None


def out_of_gpu_memory(error: Raised | None) -> bool:
    return bool(error and _GPU_FULL.search(f"{error.type}: {error.message}"))


def shorten(text: str, width: int = 200) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def nonfinite_text(run: Observation, name: str) -> str:
    step = run.nonfinite[name]
    value = str(run.values.get(name)).replace("nan", "NaN")
    when = f"at step {step}" if run.fitted else f"in print {step}" if step else "in evaluate()"
    return f"{name} is {value if value in ('NaN', 'inf', '-inf') else 'not finite'} {when}"


def happened(run: Observation) -> str:
    """How the run ended, in one line."""
    if run.build_error:
        return f"does not build: {shorten(run.build_error)}"
    if run.stopped == "symptom":
        seen = [nonfinite_text(run, name) for name in run.nonfinite if run.limits.nan]
        return shorten(run.matched or ", ".join(seen) or gist(run.warnings[-1]))
    if run.stopped == "steps":
        return f"stopped after {plural(run.steps, 'step')}"
    if run.stopped:
        return f"still running after {duration(run.seconds)}"
    if run.signal:
        return f"crashed with {run.signal}"
    if run.error and run.failed:
        cells = [f" ({f.file}, line {f.line})" for f in run.error.frames if is_cell(f.file)]
        kind = f"{run.error.type}: "  # autograph repeats it in the message
        message = (kind + gist(run.error.message).removeprefix(kind)).rstrip(": ")
        return shorten(message) + "".join(cells[-1:])
    if run.exit_code == SKIP_STATUS:
        return f"the probe asked to skip (exit {SKIP_STATUS})"
    return f"exit {run.exit_code}"


def is_cell(file: str) -> bool:
    return bool(re.fullmatch(r"<cell \d+>", file))
