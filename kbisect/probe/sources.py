"""Reads Python source as people save it, and finds what can be known without running it."""

import ast
import json
import re
import sys
import tomllib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import decode_source
from io import BytesIO, TextIOWrapper
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from kbisect.model.errors import BadInput
from kbisect.model.units import size

LARGEST_SCRIPT = 5e6
LARGEST_NOTEBOOK = 200e6
_MOST_UNKNOWN_LINES = 200
_LONG_TEXT = 200_000
_LONG_BRACKET = 500
# Comments and strings are matched too, since brackets mean nothing in them.
_BRACKETS = re.compile(r"""[][(){}]|#.*|(?s:(\"\"\"|'''|"|')(?:[^\\"']++|\\.|(?!\1)["'])*+\1)""")
_UNSTEADY = re.compile(
    r"[Tt]hread|multiprocessing|concurrent|asyncio|workers|num_parallel|subprocess|os\.(system|fork)"
    r"|time\.(?!sleep)\w+\(|from time import|datetime|getpid"
    r"|def on_\w*batch|socket|requests|urllib|(default_rng|Random)\(\)"
)
_DRAWS = re.compile(r"\brandom(\.(?!default_rng|Random)| import)|torch\.rand")
_SEEDS = re.compile(r"seed\(\w")
_HEADER = re.compile(r"(?m)^# /// script *\n((?:#.*\n)*?)# /// *$")


def read_text(path: Path, shown: str) -> str:
    limit = LARGEST_NOTEBOOK if path.suffix.lower() == ".ipynb" else LARGEST_SCRIPT
    if not path.is_file():
        raise BadInput(
            f"There is no file {shown} in {Path.cwd()}.\n"
            "Name your script or notebook, or use --command to run something else."
        )
    if path.stat().st_size > limit:
        raise BadInput(
            f"{shown} is larger than {size(limit)}, the limit for a probe.\n"
            "Move its data to a file of its own, or clear the notebook's outputs."
        )
    data = path.read_bytes()
    try:
        return decode(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise BadInput(
            f"{shown} is not text that Python can read: {error}.\nSave it as UTF-8."
        ) from None


def decode(data: bytes) -> str:
    """As Python reads source, and also the UTF-16 that PowerShell's `>` writes."""
    encoding = json.detect_encoding(data)
    return (
        decode_source(data)
        if "utf-8" in encoding
        else TextIOWrapper(BytesIO(data), encoding).read()
    )


def for_python(data: bytes) -> bytes:
    """The file itself, unless it is one that Python cannot read."""
    return data if "utf-8" in json.detect_encoding(data) else as_utf8(decode(data)).encode()


def as_utf8(text: str) -> str:
    """Without a coding line, which would no longer be true."""
    return re.sub(r"\A((?:.*\n)??)#.*coding[:=].*", r"\1#", text)


def parse(text: str) -> ast.Module:
    """Empty if our Python cannot parse it. The probe's own Python has the last word on syntax."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(slim(text))
    return ast.Module([], [])


def parse_leniently(text: str) -> ast.Module:
    """Without the lines that our Python cannot parse, which the probe's may be new enough for."""
    lines = slim(text).split("\n")
    for _ in range(_MOST_UNKNOWN_LINES):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            lines[index] = _stand_in_for(lines[index])
        except (ValueError, RecursionError):
            break
    return ast.Module([], [])


def _stand_in_for(line: str) -> str:
    """A line of the same shape. If that does not parse either, the next try leaves it out."""
    code = line.strip()
    indent = line[: len(line) - len(line.lstrip())]
    definition = re.match(r"(?:async )?(def|class) (\w+)", code)
    simpler = "unknown()"
    if definition:
        body = "" if code.partition("#")[0].rstrip().endswith(":") else " pass"
        simpler = f"{definition[0]}():{body}"
        if code.endswith(("(", ",")):  # its parameters go on in the next line
            simpler = f"{definition[0]}("
    elif code.startswith("except"):
        simpler = "except Exception:"
    elif code.startswith("type "):
        simpler = "pass"
    elif code.endswith(":"):
        simpler = "if unknown:"
    return "" if code == simpler else indent + simpler


def slim(text: str) -> str:
    """A long text with its long brackets emptied: a tree takes 500 times the room of its data."""
    if len(text) < _LONG_TEXT:
        return text
    pieces = []
    done = 0
    depth = 0
    start = 0
    for token in _BRACKETS.finditer(text):
        if token[0] in "([{":
            start = start if depth else token.end()
            depth = depth + 1
        elif token[0] in ")]}":
            depth -= 1
            if not depth and token.start() - start > _LONG_BRACKET:
                pieces += [text[done:start], "\n" * text.count("\n", start, token.start())]
                done = token.start()
    return "".join([*pieces, text[done:]])


def without_comments(text: str) -> str:
    return _BRACKETS.sub(lambda token: "" if token[0].startswith("#") else token[0], text)


def imports(tree: ast.AST) -> Iterator[str]:
    """Dotted names, with leading dots for relative imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (base + alias.name for alias in node.names)


def local_modules(text: str, folders: list[Path]) -> dict[Path, str]:
    """The user's own modules that this source imports, directly or through each other."""
    found: dict[Path, str] = {}
    pending = [(text, folders[0])]
    while pending:
        source, home = pending.pop()
        for name in imports(parse_leniently(source)):
            parts = name.lstrip(".").split(".")
            dots = len(name) - len(name.lstrip("."))
            roots = [home.joinpath(*[".."] * (dots - 1))] if dots else folders
            stems = [root.joinpath(*parts[: n + 1]) for root in roots for n in range(len(parts))]
            if dots or parts[0] not in ("keras", "tf_keras"):
                for stem in stems:
                    for path in (
                        stem.with_suffix(".py").resolve(),
                        (stem / "__init__.py").resolve(),
                    ):
                        if path not in found and path.is_file():
                            found[path] = path.read_bytes().decode(errors="replace")
                            pending.append((found[path].lstrip("\ufeff"), path.parent))
    return found


def early_settings(statements: Iterable[ast.stmt]) -> dict[str, str]:
    """The `os.environ[NAME] = "text"` lines that come before any third-party import."""
    settings = {}
    for statement in statements:
        if any(
            name.partition(".")[0] not in sys.stdlib_module_names for name in imports(statement)
        ):
            break
        match statement:
            case ast.Assign(
                [ast.Subscript(ast.Attribute(attr="environ"), ast.Constant(str(name)))],
                ast.Constant(str(value)),
            ):
                settings[name] = value
    return settings


def inline_requirements(text: str, shown: str) -> tuple[list[str], str] | None:
    """The dependencies and the Python versions in a PEP 723 header."""
    header = _HEADER.search(text)
    if not header:
        return None
    try:
        table = tomllib.loads(re.sub(r"(?m)^# ?", "", header[1]))
        requirements = [str(Requirement(line)) for line in table.get("dependencies", [])]
        return requirements, str(SpecifierSet(table.get("requires-python", "")))
    except (ValueError, TypeError) as error:
        raise BadInput(
            f"The `# /// script` header of {shown} cannot be read: {error}\n"
            'It should hold a line like: # dependencies = ["tensorflow==2.18.0"]'
        ) from None


def leaves_to_chance(text: str) -> bool:
    """Whether this code has threads, clocks, other processes or unseeded draws of its own.

    Keras calls a callback for batches from a thread.
    """
    return bool(_UNSTEADY.search(text) or (_DRAWS.search(text) and not _SEEDS.search(text)))
