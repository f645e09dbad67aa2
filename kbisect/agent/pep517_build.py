"""Builds the project in the current folder through its own back end, as PEP 517 has it.

Its arguments are the back end, the folder for the wheel, and the back end's own paths. If the back
end asks for more tools than it was given, they are written to `wanted.json` in that folder.
"""

import functools
import importlib
import json
import os
import sys

if __name__ == "__main__":
    name, dist, *paths = sys.argv[1:]
    sys.path[:1] = map(os.path.abspath, paths)
    module, _, attribute = name.partition(":")
    backend = functools.reduce(
        getattr, filter(None, attribute.split(".")), importlib.import_module(module)
    )
    wanted = os.path.join(dist, "wanted.json")
    if os.path.exists(wanted):
        backend.build_wheel(dist)
    else:
        with open(wanted, "w") as file:
            json.dump(getattr(backend, "get_requires_for_build_wheel", list)(), file)
