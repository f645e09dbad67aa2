"""Prints what an interpreter has installed, as JSON, without importing any of it."""

from __future__ import annotations

import json
import platform
import re
import sys


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def packages() -> dict[str, str]:
    from importlib.metadata import distributions

    found: dict[str, str] = {}
    for distribution in distributions():
        # Parsing the whole of each file takes seconds on an image with a thousand packages.
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        name, version = (re.search(rf"(?m)^{key}: *(\S+)", text) for key in ("Name", "Version"))
        if name and version:
            found.setdefault(canonical(name[1]), version[1])
    return found


def sites() -> list[str]:
    return [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]


if __name__ == "__main__":
    del sys.path[0]
    facts = {
        "executable": sys.executable,
        "version": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "packages": packages(),
        "sites": sites(),
    }
    print("\n" + json.dumps(facts))
