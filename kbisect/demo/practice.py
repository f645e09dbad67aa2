"""Makes up a history in which one commit among harmless ones brings in a real Keras bug.

Keras 3.7.0 passes `aggregation` to `tf.Variable`, so on two devices its metrics double at each
step. The history starts from 3.7.0 without that, and the culprit puts it back.
"""

import random
import re
from pathlib import Path

from kbisect.history.git import Git
from kbisect.model.options import PRACTICE_TAG

FILES = Path(__file__).with_name("files")
GOOD = "practice-good"
BAD = PRACTICE_TAG
CULPRIT = "Practice: pass `aggregation` to `tf.Variable`"
_CORE = "keras/src/backend/tensorflow/core.py"
_BUG = re.compile(r" *aggregation=self\._map_\w+\(.*\n|\n    def _map_aggregation.*\n(?: {8}.*\n)+")
_FUNCTION = re.compile(r"(?m)^( *)def (\w+)\(.*\):\n(?! *r?\"\"\")")
# As in Keras itself, work gathers in the code that every model runs.
_BUSY = re.compile(
    r"keras/src/(trainers/(trainer|compile_utils)|layers/layer|models/\w+|metrics/metric"
    r"|optimizers/base_optimizer|backend/(common/variables|tensorflow/trainer))\.py"
)
STEPS = 122  # with the side branches, 146 commits
_MERGE_EVERY = 20
_CULPRIT_AT = 100
_IMPORT_BROKEN = (84, 88)
_BUILD_BROKEN = (47, 49)


class History:
    """A stream for `git fast-import`."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files
        self.stream = bytearray()
        self.count = 0
        self._dice = random.Random(0)
        editable = sorted(p for p, text in files.items() if _FUNCTION.search(text) and p != _CORE)
        self._editable = [path for path in editable if path.startswith("keras/src/")]
        self._busy = list(filter(_BUSY.fullmatch, editable))

    def commit(self, subject: str, changes: dict[str, str], *parents: int) -> int:
        self.count += 1
        self.files.update(changes)
        when = 1_700_000_000 + 3600 * self.count
        lines = ["commit refs/heads/master", f"mark :{self.count}"]
        lines += [f"committer kbisect demo <> {when} +0000", _data(subject)]
        lines += [f"{'merge' if n else 'from'} :{parent}" for n, parent in enumerate(parents)]
        lines += [f"M 100644 inline {path}\n{_data(text)}" for path, text in changes.items()]
        self.stream += "\n".join([*lines, ""]).encode()
        return self.count

    def tag(self, name: str, commit: int) -> None:
        self.stream += f"reset refs/tags/{name}\nfrom :{commit}\n".encode()

    def save(self, folder: Path) -> None:
        git = Git(folder)
        git("init", "--quiet", "--bare", "--initial-branch=master", "--template=")
        git.raw("--git-dir=.", "fast-import", "--quiet", feed=bytes(self.stream))

    def harmless(self) -> tuple[str, dict[str, str]]:
        kind = self._dice.random()
        if kind < 0.25:
            return "Practice: add a note", {f"docs/note-{self.count}.md": "Nothing ships here.\n"}
        path = self._dice.choice(self._busy if kind < 0.7 else self._editable)
        text = self.files[path]
        function = self._dice.choice(list(_FUNCTION.finditer(text)))
        line = f"{function[1]}    _practice = {self.count}\n"
        edited = text[: function.end()] + line + text[function.end() :]
        return f"Practice: touch `{function[2]}` in {Path(path).name}", {path: edited}


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}"


def generate(site: Path, folder: Path, steps: int) -> None:
    """`site` holds the unpacked wheel, and `folder` becomes a bare repository."""
    files = {str(p.relative_to(site)): p.read_text("utf-8") for p in sorted(site.rglob("*.py"))}
    for name in ("pip_build.py", "pyproject.toml"):
        files[name] = (FILES / f"{name}.txt").read_text("utf-8")
    with_bug = files[_CORE]
    files[_CORE] = _BUG.sub("", files[_CORE])
    faults = {
        _IMPORT_BROKEN: ("`import keras`", "keras/src/__init__.py", "import keras.src.typo\n"),
        _BUILD_BROKEN: ("the build", "pyproject.toml", "[typo\n"),
    }
    planned = {}
    for (start, end), (what, path, line) in faults.items():
        planned[start] = (f"Practice: break {what}", {path: files[path] + line})
        planned[end] = (f"Practice: repair {what}", {path: files[path]})

    history = History(files)
    head = history.commit("Practice: Keras 3.7.0 without its bug", dict(files))
    history.tag(GOOD, head)
    for step in range(1, steps + 1):
        if step % _MERGE_EVERY:
            head = history.commit(*(planned.get(step) or history.harmless()), head)
            continue
        side = head
        merged = {}
        for place in range(4):
            guilty = (step, place) == (_CULPRIT_AT, 1)
            subject, changes = (CULPRIT, {_CORE: with_bug}) if guilty else history.harmless()
            side = history.commit(subject, changes, side)
            merged.update(changes)
        head = history.commit("Practice: merge a branch", merged, head, side)
    history.tag(BAD, head)
    history.save(folder)
