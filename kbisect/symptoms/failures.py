"""Describes how a run ended, and tells whether two runs failed in the same way."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import dropwhile

from kbisect.agent.hooks.statements import END_OF_FILE
from kbisect.model.observation import SKIP_STATUS, Frame, Observation, Raised
from kbisect.model.units import duration, plural

_GPU_FULL = re.compile(
    r"OOM when allocating|CUDA out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
    r"|RESOURCE_EXHAUSTED: (Out of memory|Failed to allocate|Error allocating)|_ALLOC_FAILED"
    r"|CUDA error: out of memory|ResourceExhaustedError.*failed to allocate memory"
    r"|Out of memory while trying to allocate|Dst tensor is not initialized|HIP out of memory",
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
_LONG_ERROR = 300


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
        return same_error(one.error, other.error)
    return (one.error, one.exit_code) == (other.error, other.exit_code)


def same_error(one: Raised, other: Raised) -> bool:
    if out_of_gpu_memory(one) and out_of_gpu_memory(other):
        return one.type == other.type
    if not same_kind_and_place(one, other):
        return False
    if (
        one.type == "AssertionError"
        and _users_stack(one)
        and all(map(_checked_by_user, (one, other)))
    ):
        return True  # its message shows the values, which change
    same_function = [f.function for f in one.frames[-1:]] == [f.function for f in other.frames[-1:]]
    return alike(one.message, other.message, _SIMILAR if same_function else 1)


def same_kind_and_place(one: Raised, other: Raised) -> bool:
    """The place is the user's whole stack: two checks may share a helper."""
    stacks = _users_stack(one), _users_stack(other)
    return one.type == other.type and (stacks[0] == stacks[1] or not all(stacks))


def _users_stack(error: Raised) -> list[tuple[str, int]]:
    return list(dict.fromkeys(_line(frame) for frame in error.frames if frame.mine))


def _line(frame: Frame) -> tuple[str, int]:
    return frame.file.rpartition("/")[2], frame.line


def _checked_by_user(error: Raised) -> bool:
    return error.frames[-1].mine or "testing" in error.frames[-1].file if error.frames else False


def got_past(later: Raised, earlier: Raised) -> bool:
    """Whether a run that raised `later` must have finished the statement that raised `earlier`."""
    stacks = (dropwhile(lambda frame: not frame.mine, error.frames) for error in (later, earlier))
    for here, there in zip(*stacks, strict=False):
        if not (here.mine and there.mine and there.past):
            return False
        if is_cell(here.file) and is_cell(there.file) and here.file != there.file:
            later_cell = int(here.file[6:-1]) > int(there.file[6:-1])
            return later_cell and there.past[1] == END_OF_FILE and here.function == "<module>"
        if _line(here) != _line(there):
            same_code = (here.file, here.function) == (there.file, there.function)
            return same_code and there.past[0] <= here.line <= there.past[1]
    return False


def out_of_gpu_memory(error: Raised | None) -> bool:
    return bool(error and _GPU_FULL.search(f"{error.type}: {error.message}"))


def shorten(text: str, width: int = 200) -> str:
    """Cuts between two words, unless the last one would take half of the room with it."""
    if len(text) <= width:
        return text
    whole_words = text[: width - 1].rpartition(" ")[0]
    if len(whole_words) > width / 2:
        return whole_words + " …"
    return text[: width - 1] + "…"


def nonfinite_text(run: Observation, name: str) -> str:
    value = str(run.values.get(name)).replace("nan", "NaN")
    if value not in ("NaN", "inf", "-inf"):
        value = "not finite"
    return f"{name} is {value} {when_nonfinite(run, name)}"


def when_nonfinite(run: Observation, name: str) -> str:
    step = run.nonfinite[name]
    if run.fitted:
        return f"at step {step}"
    return f"in print {step}" if step else "in evaluate()"


def happened(run: Observation) -> str:
    """How the run ended, in one line."""
    if run.build_error:
        return f"does not build: {shorten(run.build_error)}"
    if run.usual_devices:
        return f"ran on {', '.join(run.devices)}, and other runs on {', '.join(run.usual_devices)}"
    if run.stopped:
        return _why_stopped(run)
    if run.signal:
        return f"crashed with {run.signal}"
    outcomes = Counter(t.outcome for t in run.tests.values() if t.outcome != "collected")
    if outcomes:
        return ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    if run.error and run.failed:
        return error_text(run.error)
    if run.exit_code == SKIP_STATUS:
        return f"the script asked to skip (exit {SKIP_STATUS})"
    return f"exit {run.exit_code}"


def _why_stopped(run: Observation) -> str:
    if run.stopped == "symptom":
        seen = [nonfinite_text(run, name) for name in run.nonfinite if run.limits.nan]
        warned = gist("".join(run.warnings[-1:]))
        return shorten(run.matched or ", ".join(seen) or warned or "stopped at the symptom")
    if run.guess:
        return f"a guess: its first {run.steps} steps are like the {run.guess} version's"
    if run.stopped == "steps":
        return f"stopped after {plural(run.steps, 'step')}"
    return f"still running after {duration(run.seconds)}"


def error_text(error: Raised) -> str:
    cells = [f" ({f.file}, line {f.line})" for f in error.frames if is_cell(f.file)]
    kind = f"{error.type}: "  # autograph repeats it in the message
    text = (kind + gist(error.message).removeprefix(kind)).rstrip(": ")
    # Keras ends a long message with what it received, which is often the useful part.
    if len(text) > _LONG_ERROR:
        end = text[-_LONG_ERROR // 2 :]
        text = f"{shorten(text, _LONG_ERROR // 2)} {end.partition(' ')[2] or end}"
    return text + "".join(cells[-1:])


def is_cell(file: str) -> bool:
    return bool(re.fullmatch(r"<cell \d+>", file))
