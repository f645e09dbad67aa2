"""Keeps secrets, home folders and terminal control codes out of what gets shared."""

import os
import re
from pathlib import Path
from typing import Any

_SECRET_NAME = r"(?:token|secret|passw(?:or)?d|credentials?|(?:api|access|private|kaggle)_?key)"
_TOKENS = re.compile(
    r"\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|hf_[A-Za-z0-9]{20,}|KGAT_\w{16,}"
    r"|sk-[\w-]{20,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}"
    r"|pypi-[\w-]{40,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?<=://)[^/\s@]{1,300}(?=@)|(?<=Bearer )[\w.~+/=-]{12,}"
)
_ASSIGNED = re.compile(
    rf"""(?ix) ( {_SECRET_NAME} \\?["']? \]? [ ]? [:=] [ ]? \\?["'] ) [^"'\s\\]{{8,}}
             | ( {_SECRET_NAME} [ =] | {_SECRET_NAME} :[ ] ) (?=[a-z_+/-]*\d) [\w+/-]{{12,}}
             | ( \bkey \\?["']? [ ]? [:=] [ ]? \\?["'] ) [0-9a-f]{{32,}}"""
)
_HINTS = ("token", "secret", "passw", "credential", "key")  # far quicker to look for
_HOMES = re.compile(r"(?<![\w.~])(?:/home|/Users|/mnt/[a-z]/Users)/[^/\s\"']+")
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_HIDDEN = "[hidden]"


def printable(text: str) -> str:
    """The text without anything that a terminal would obey."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def scrub(text: str) -> str:
    text = printable(text)
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search(rf"(?i){_SECRET_NAME}(_|$)|_KEY$", name):
            text = text.replace(value, _HIDDEN)
    text = _TOKENS.sub(_HIDDEN, text)
    if any(map(text.lower().__contains__, _HINTS)):
        text = _ASSIGNED.sub(lambda match: (match[1] or match[2] or match[3]) + _HIDDEN, text)
    if len(home := str(Path.home())) > 1 and home in text:
        text = re.sub(rf"(?<![\w.~]){re.escape(home)}(?![\w.-])", "~", text)
    return _HOMES.sub("~", text)


def scrub_all(data: Any) -> Any:
    """Every string inside JSON data."""
    if isinstance(data, dict):
        return {key: scrub_all(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [scrub_all(item) for item in data]
    return scrub(data) if isinstance(data, str) else data
