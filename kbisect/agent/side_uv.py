"""Answers a probe's `uv`: an install goes to the side like pip's, and nothing else is changed."""

from __future__ import annotations

import os
import re
import sys

from . import side_pip
from .wire.job import current_job

# uv's own options, which pip would refuse. None changes which packages the probe asks for.
_WITH_VALUE = re.compile(
    r"-[pP]|--(python(-\w+)?|color|directory|project|config-file|cache-dir|link-mode|resolution"
    r"|index-strategy|keyring-provider|prerelease|exclude-newer|torch-backend|fork-strategy"
    r"|allow-insecure-host|(upgrade|reinstall|refresh)-package)"
)
_ALONE = re.compile(
    r"-[nqv]+|--(quiet|verbose|offline|native-tls|preview|refresh|reinstall|strict|exact"
    r"|(no-)?compile-bytecode|no-(progress|config|sources|cache|python-downloads))"
)
_IN_PIP = {"--default-index": "--index-url", "--index": "--extra-index-url"}
_CHANGING = (["pip", "uninstall"], ["pip", "sync"], ["sync"], ["add"], ["remove"])


def index_url(setting: str) -> str:
    """uv lets an index have a name, as in `mirror=https://...`."""
    return re.sub(r"^[\w.-]+=", "", setting)


def _as_for_pip(words: list[str]) -> list[str]:
    kept = []
    pending = iter(words)
    for word in pending:
        option, has_value, value = word.partition("=")
        if option in _IN_PIP:
            kept += [_IN_PIP[option], index_url(value if has_value else next(pending, ""))]
        elif _WITH_VALUE.fullmatch(option):
            if not has_value:
                next(pending, None)
        elif not _ALONE.fullmatch(word):
            kept.append(word)
    return kept


def main(real_uv: str, words: list[str]) -> int:
    plain = _as_for_pip(words)
    if plain[:2] == ["pip", "install"]:
        index = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
        if index:
            os.environ["PIP_INDEX_URL"] = index_url(index)
        return side_pip.pip(current_job(), plain[1:])
    if any(plain[: len(command)] == command for command in _CHANGING):
        print(f"kbisect left out `uv {' '.join(words)}`: it would change your environment.")
        return 0
    if not os.path.isabs(real_uv):
        print("uv: command not found", file=sys.stderr)
        return 127
    os.execve(real_uv, [real_uv, *words], {**os.environ, "UV_NO_SYNC": "1"})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
