"""Answers `python -m build` with a direct call of the backend: no new environment, no sdist."""

import argparse
import gc
import importlib
import os
import sys

parser = argparse.ArgumentParser()
parser.add_argument("source", nargs="?", default=".")
parser.add_argument("--outdir", "-o")
parser.add_argument("--config-setting", "-C")
parser.add_argument("--installer")
arguments = parser.parse_known_args()[0]
dist = os.path.abspath(arguments.outdir or os.path.join(arguments.source, "dist"))
os.chdir(arguments.source)
os.makedirs(dist, exist_ok=True)
sys.path[0] = os.getcwd()
backend = os.environ["KBISECT_BUILD_BACKEND"]
# The wheel is unpacked at once, so compressing it is wasted time.
settings = {"--build-option": "--compression=stored"} if backend.startswith("setuptools") else None
gc.disable()
importlib.import_module(backend).build_wheel(dist, settings)
