"""What each run starts, and what its text tells about it."""

import ast
import os
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path

from kbisect.agent.files.named import shell_words
from kbisect.model import secrets
from kbisect.model.privacy import scrub
from kbisect.model.target import digest
from kbisect.probe import credential_files, sources
from kbisect.probe.secret_literals import in_code, in_unparsed
from kbisect.store.fingerprint import Code

IN_SCRATCH = "\0"  # in an argument, stands for the run's own folder
_MOST_WORDS = 5000


@dataclass(frozen=True)
class Probe:
    """What to start in each run, and what its text tells about it."""

    name: str
    text: str  # for people to read
    argv: list[str]  # after the interpreter, unless it is a shell command
    code: Code
    folders: list[Path]  # its own, and last the current one
    shell: bool = False
    is_model: bool = False  # the user gave a saved model, and kbisect wrote the script
    stands_alone: bool = False  # it runs in an empty folder
    launcher: str = ""  # the script that `argv` starts with, if that is none of the user's
    files: dict[Path, bytes] = field(default_factory=dict)  # what each run sees at these paths
    sources: dict[Path, str] = field(default_factory=dict)  # its text and its local imports
    python: tuple[str, ...] = ()  # each file or cell of it that is Python, as Python runs it
    main: dict[str, str] = field(default_factory=dict)  # of those, the ones that it starts with
    early_settings: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    cell_names: dict[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()  # what runs it, and goes on the side if the user lacks it
    # Those that its runs have read from files. It grows, and its variants share it.
    read_secrets: set[str] = field(default_factory=set, compare=False)

    def variant(self, name: str, text: str, stands_alone: bool = False) -> "Probe":
        """A script of kbisect's own making, to run in this one's place."""
        return Probe(
            name=name,
            text=text,
            argv=[IN_SCRATCH + name],
            code=Code(text, (str(stands_alone),), []),
            folders=self.folders,
            stands_alone=stands_alone,
            launcher=text,
            read_secrets=self.read_secrets,
        )

    @cached_property
    def key(self) -> str:
        return digest(astuple(self.code))

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def _trees(self) -> list[ast.Module]:
        return list(map(sources.parse_leniently, self.python))

    @cached_property
    def imports(self) -> frozenset[str]:
        names = (name for tree in self._trees for name in sources.imports(tree))
        return frozenset(name.partition(".")[0] for name in names)

    @property
    def unguarded_imports(self) -> list[str]:
        """The packages without which it cannot start."""
        top = (
            s
            for tree in self._trees
            for s in tree.body
            if isinstance(s, ast.Import | ast.ImportFrom)
        )
        return [name.partition(".")[0] for statement in top for name in sources.imports(statement)]

    @property
    def secrets(self) -> frozenset[str]:
        return self._written_secrets | self.read_secrets

    def learn_secrets(self, files: Iterable[str | Path]) -> None:
        code = "\n".join(self.python)
        for file in set(files):
            self.read_secrets.update(credential_files.secrets_in(Path(file), code))

    @cached_property
    def _written_secrets(self) -> frozenset[str]:
        found = secrets.in_text(" ".join(self.argv)) | secrets.in_text(self.text)
        for text in self.sources.values():
            found |= secrets.in_text(text)
        for text in self.python:
            tree = sources.parse(text)  # a lenient one could leave a secret out
            found |= in_code(tree, text) if tree.body else in_unparsed(text)
        return frozenset(found)

    @cached_property
    def leaves_to_chance(self) -> bool:
        return self.shell or sources.leaves_to_chance(
            "\n".join(map(sources.without_comments, self.python))
        )

    @property
    def sets_backend(self) -> bool:
        setting = r"""(?m)^[^#\n]*(KERAS_BACKEND["'\\]*\]? *=|%env KERAS_BACKEND)"""
        return any(
            re.search(setting, text) for text in (self.name, self.text, *self.sources.values())
        )

    @cached_property
    def needs_colab(self) -> bool:
        """Off Colab, a guarded import of `google.colab` must fail as it does for the user."""
        on_colab = "COLAB_RELEASE_TAG" in os.environ and "KAGGLE_KERNEL_RUN_TYPE" not in os.environ
        indent = ".*" if on_colab else ""
        imports = rf"(?m)^{indent}(from|import) google(\.colab| import colab)"
        return any(re.search(imports, text) for text in (self.text, *self.sources.values()))

    @property
    def shell_variables(self) -> list[str]:
        """The variables that its command, its shell scripts and its shell lines spell out."""
        scripts = [text for path, text in self.sources.items() if path.suffix != ".py"]
        return re.findall(r"\$\{?([A-Za-z_]\w*)", "\n".join([self.name, *scripts]))

    @cached_property
    def words(self) -> list[str]:
        """Whatever may be a path: its arguments, its strings and the words of its shell lines."""
        nodes = (node for tree in self._trees for node in ast.walk(tree))
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        strings = dict.fromkeys(os.fsdecode(v) for v in values if isinstance(v, str | bytes))
        scripts = (text for path, text in self.sources.items() if path.suffix in (".sh", ".bash"))
        lines = [*self.argv[1:], *scripts, *(text for text in strings if "/" in text)]
        words = [*self.argv[1:], *(word for line in lines for word in shell_words(line)), *strings]
        return list(dict.fromkeys(words))[:_MOST_WORDS]

    @property
    def shareable(self) -> dict[Path, str]:
        """Its code without secrets. Settings and data that a command names are left out."""
        return {
            path: scrub(text, self.secrets)
            for path, text in self.sources.items()
            if not self.shell or path.suffix in (".py", ".sh", ".ipynb")
        }
