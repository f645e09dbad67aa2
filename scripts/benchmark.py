#!/usr/bin/env python3
"""Times kbisect against `git bisect run`, against itself with --jobs, and on large inputs.

Run it in the environment that scripts/test sets up, on an otherwise idle machine.
"""

import argparse
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.builds import builds
from benchmarks.models import models
from benchmarks.searches import compare, interfaces, jobs, runs, several
from benchmarks.sizes import environments, files, growth, output, scale

from kbisect.builds.interpreter import Interpreter
from kbisect.demo import practice, practice_history

sys.path.append(str(Path(__file__).parent.parent))
PROBE = Path(__file__).parent.parent / "examples" / "nan_two_devices.py"


def main() -> None:
    parts = {
        part.__name__: part
        for part in (
            compare,
            runs,
            interfaces,
            jobs,
            scale,
            files,
            output,
            growth,
            several,
            environments,
            models,
            builds,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="compare")
    parser.add_argument("--repo", type=os.path.abspath, help="default: the demo's history")
    parser.add_argument("--good", default=practice.GOOD, help="an ancestor of --bad")
    parser.add_argument("--bad", default=practice.BAD)
    parser.add_argument("--probe", type=os.path.abspath, default=PROBE, help="exits 0 if good")
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable)
    parser.add_argument("--options", type=shlex.split, default=[], help="more for kbisect run")
    parser.add_argument("--rounds", type=int, default=3, help="of compare")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # it would slow down only the baselines
    with TemporaryDirectory() as scratch:
        os.environ["KBISECT_CACHE"] = mkdtemp(dir=scratch)
        given.repo = given.repo or practice_history(Interpreter.at(given.python), lambda _: None)
        for number, row in enumerate(parts[given.part](given, Path(scratch))):
            print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (not number), flush=True)


if __name__ == "__main__":
    main()
