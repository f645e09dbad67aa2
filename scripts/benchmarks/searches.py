"""The runs and the time that a search takes."""

import argparse
import json
import os
import random
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import mkdtemp

from kbisect.search.graph import Graph
from kbisect.search.joint import next_steps
from kbisect.search.steps import Continue, Evidence, Found, Question, Trial
from kbisect.store.journal import Journal
from kbisect.symptoms.chance import Hints, SignsOfChance

from .measuring import (
    Cost,
    Row,
    measure,
    search,
    tiny_history,
    tiny_search,
)

INSTALL = """\
grep -q bazel pip_build.py && echo "Keras 2's pip_build.py deletes files." && exit 255
rm -rf dist
python pip_build.py --install && ls dist/*.whl || exit 125
"""
CHECKOUT = 'export PYTHONPATH="$PWD"\n'
# Like a careful person, the baselines skip a commit that cannot be imported.
JUDGE = """\
cd .. && python {probe} 2> stderr && exit 0
grep -qE '^(ImportError|ModuleNotFoundError)' stderr && exit 125
exit 1
"""


def git_bisect(given: argparse.Namespace, prepare: str, scratch: Path) -> Cost:
    """In a new environment that sees the probe's packages, so that installs go nowhere else."""
    folder = Path(mkdtemp(dir=scratch))
    measure(given.python, "-m", "venv", "--without-pip", "venv", cwd=folder)
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = measure(given.python, "-c", where, cwd=folder).output.strip()
    (next(folder.glob("venv/lib/*/site-packages")) / "probe.pth").write_text(packages)
    for name in ("pip", "pip3"):
        (folder / "venv/bin" / name).write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (folder / "venv/bin" / name).chmod(0o755)
    measure("git", "clone", "--shared", given.repo, "clone", cwd=folder)
    measure("git", "bisect", "start", given.bad, given.good, cwd=folder / "clone")
    (folder / "step").write_text(prepare + JUDGE.format(probe=shlex.quote(str(given.probe))))
    path = f"{folder}/venv/bin{os.pathsep}{os.environ['PATH']}"
    return measure("git", "bisect", "run", "sh", "../step", cwd=folder / "clone", PATH=path)


def runs(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "Time", "Runs between the ends", "All runs", "Training steps"
    cost, folder = search(given, scratch)
    records = Journal(folder).current()
    between = sum(r.phase == "search" for r in records)
    steps = sum(r.run.steps for r in records)
    yield f"{cost.seconds:.0f} s", str(between), str(len(records)), f"{steps:,}"


def compare(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "Method", "Time", "Against kbisect", "Runs", "Names"
    ours, folder = search(given, scratch)
    result = json.loads((folder / "result.json").read_text())
    between = sum(run["phase"] == "search" for run in result["runs"])
    made = f"{len(result['runs'])}, of which {between} between the ends"
    name = f"kbisect (own memory {ours.megabytes:.0f} MB)"
    yield name, f"{ours.seconds:.0f} s", "1.00", made, result["culprit"]["id"][:12]
    for name, prepare in (("with `pip_build.py --install`", INSTALL), ("on a checkout", CHECKOUT)):
        cost = git_bisect(given, prepare, scratch)
        named = re.findall(r"(?m)^(\w{12})\w+ is the first bad commit", cost.output)[0]
        made = f"{cost.output.count('../step')}, ends unchecked"
        ratio = f"{cost.seconds / ours.seconds:.2f}"
        yield f"`git bisect run` {name}", f"{cost.seconds:.0f} s", ratio, made, named


def jobs(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "`--jobs`", "Time for three searches", "Share of `--jobs 1`"
    repo = tiny_history(146, scratch)
    totals = {}
    for slots in (1, 3, 8):
        costs = (tiny_search(repo, culprit, 5, slots, scratch) for culprit in (23, 77, 131))
        totals[slots] = sum(cost.seconds for cost in costs)
        yield str(slots), f"{totals[slots]:.0f} s", f"{totals[slots] / totals[1]:.2f}"


def joint_runs(culprits: list[int], seconds: float = 600) -> int:
    """How many simulated runs name the culprit of each symptom, among 146 commits."""
    question = Question(Graph.chain([str(n) for n in range(147)]), seconds=seconds)
    ends = (Trial("146", "bad", seed=1), Trial("0", "good", seed=1))
    evidence = [Evidence(ends, SignsOfChance(Hints()).prior)] * len(culprits)
    while True:
        steps, lead = next_steps([question] * len(culprits), evidence)
        if lead is None or not isinstance(step := steps[lead], Continue):
            break
        (pick,) = step.picks
        evidence = [
            own.adding(Trial(pick.id, "bad" if int(pick.id) >= culprit else "good", seed=pick.seed))
            for own, culprit in zip(evidence, culprits, strict=True)
        ]
    if steps != [Found(str(culprit)) for culprit in culprits]:
        sys.exit(f"The search gave {steps} for {culprits}.")
    return len(evidence[0].trials)


def several(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "Symptoms", "Runs in one search", "Runs in separate searches", "Share"
    dice = random.Random(0)
    for name, draws in {
        "3, with 3 culprits": [dice.sample(range(1, 147), 3) for _ in range(1000)],
        "30, with 1 culprit": [[culprit] * 30 for culprit in range(1, 147)],
    }.items():
        alone = {culprit: joint_runs([culprit]) for culprit in range(1, 147)}
        together = fmean(map(joint_runs, draws))
        apart = fmean(sum(map(alone.__getitem__, draw)) for draw in draws)
        yield name, f"{together:.1f}", f"{apart:.1f}", f"{together / apart:.3f}"
