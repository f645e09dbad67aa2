"""Reads the secrets in a `.env` or a credentials file. Their place makes them secret."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from kbisect.agent.hooks.credentials import holds_credentials
from kbisect.model.secrets import names_a_secret
from kbisect.probe import sources

_LARGEST = 200_000
_SHORTEST = 4
_BINDING = re.compile(r"\s*(?:export\s+|-\s+)?([\w.-]+)\s*(?:=|:\s)\s*(.*)")
_QUOTED = re.compile(r"""(["'])(.*?)(?<!\\)\1""")
# They choose how Keras runs, and a report has to be able to say so.
_SETTINGS = re.compile(r"(KERAS|TF|XLA|JAX|TORCH|CUDA)_\w+|type")
_ORDINARY = re.compile(r"(?i)true|false|none|null|[-+]?[\d.]{1,5}|\d[\d.]*e-?\d+|[=\s]*")


def beside(folders: Iterable[Path]) -> list[Path]:
    """A shell may read these unseen."""
    files = (file for folder in folders for file in (*folder.glob(".env*"), *folder.glob("*.env")))
    return [file for file in files if holds_credentials(str(file))]


def secrets_in(path: Path, code: str) -> set[str]:
    """`code` is the user's. A plain word that stands there too is no secret."""
    found: set[str] = set()
    with suppress(OSError, ValueError, SyntaxError):
        if path.is_file() and path.stat().st_size <= _LARGEST:
            for name, value in _entries(sources.decode(path.read_bytes())):
                if _is_secret(name, value, code):
                    found.update(_forms(value))
    return {secret for secret in found if len(secret) >= _SHORTEST}


def _is_secret(name: str, value: str, code: str) -> bool:
    if name and names_a_secret(name):
        return True
    if _SETTINGS.fullmatch(name) or _ORDINARY.fullmatch(value):
        return False
    return not (value.isalpha() and re.search(rf"\b{value}\b", code))


def _entries(text: str) -> Iterator[tuple[str, str]]:
    try:
        yield from _leaves("", json.loads(text))
    except ValueError:
        for line in text.splitlines():
            yield from _entries_of_line(line.strip())


def _leaves(name: str, data: object) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _leaves(key, value)
    elif isinstance(data, list):
        for value in data:
            yield from _leaves(name, value)
    else:
        yield name, str(data)


def _entries_of_line(line: str) -> Iterator[tuple[str, str]]:
    if line.startswith(("#", ";", "[", "-----")) or re.fullmatch(r"[\w.-]+:", line):
        return
    binding = _BINDING.fullmatch(line)
    if not binding or not binding[2].strip("="):  # a bare key, or the words of a .netrc
        words = re.sub(r"\b(machine|login|password|default)\b", "", line).split()
        yield from (
            ("", word.strip("\"'")) for word in words if not re.fullmatch(r"[A-Z_]+=", word)
        )
    elif quoted := _QUOTED.match(binding[2]):
        yield binding[1], quoted[2]
    else:
        yield binding[1], binding[2]
        yield binding[1], re.sub(r"\s+#.*", "", binding[2])


def _forms(value: str) -> Iterator[str]:
    """As it may be printed: whole, by line, escaped, or as the password of a URL."""
    for text in (value, *value.splitlines(), *re.findall(r"://[^/:]*:([^/]+)@", value)):
        if not text.startswith("-----"):
            yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1], quote(text, safe=""))
