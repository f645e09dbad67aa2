"""The runs and the time that a search takes."""

import argparse
import json
import os
import random
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, median
from tempfile import mkdtemp

from kbisect.search.graph import Graph
from kbisect.search.joint import next_steps
from kbisect.search.steps import Continue, Evidence, Found, Question, Trial
from kbisect.store.journal import Journal
from kbisect.symptoms.chance import ChanceHints, SignsOfChance

from .measuring import (
    Cost,
    Row,
    measure,
    search,
    tiny_history,
    tiny_probe,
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
    """The floor is what its runs would take, one after another, if each were the quickest."""
    yield "Time", "Floor", "Runs between the ends", "All runs"
    cost, folder = search(given, scratch)
    records = Journal(folder).current()
    between = sum(record.phase == "search" and record.is_evidence for record in records)
    floor = len(records) * min(record.run.seconds for record in records if not record.run.failed)
    yield f"{cost.seconds:.0f} s", f"{floor:.0f} s", str(between), str(len(records))


def compare(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """The methods take turns, and each time is the median of `--rounds`."""
    yield "Method", "Time", "Share of the checkout's", "Runs", "Names"
    ours = []
    by_hand: dict[str, list[Cost]] = {CHECKOUT: [], INSTALL: []}
    for round in range(given.rounds):
        cost, folder = search(given, scratch)
        ours.append(cost)
        by_hand[CHECKOUT].append(git_bisect(given, CHECKOUT, scratch))
        if round == 0:  # it takes minutes
            by_hand[INSTALL].append(git_bisect(given, INSTALL, scratch))
    fastest_by_hand = median(cost.seconds for cost in by_hand[CHECKOUT])

    def times(seconds: Iterable[float]) -> Row:
        middle = median(seconds)
        return f"{middle:.0f} s", f"{middle / fastest_by_hand:.2f}"

    for prepare, name in ((INSTALL, "with `pip_build.py --install`"), (CHECKOUT, "on a checkout")):
        output = by_hand[prepare][0].output
        named = re.findall(r"(?m)^(\w{12})\w+ is the first '?bad'? commit", output)[0]
        seconds = (cost.seconds for cost in by_hand[prepare])
        yield f"`git bisect run` {name}", *times(seconds), str(output.count("../step")), named
    result = json.loads((folder / "result.json").read_text())
    named = result["culprit"]["id"][:12]
    for_search = str(sum(run["phase"] != "explain" for run in result["runs"]))
    yield "kbisect, until the culprit", *times(c.until_culprit for c in ours), for_search, named
    yield "kbisect, with the pin", *times(c.seconds for c in ours), str(len(result["runs"])), named


def interfaces(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """The probe ends at once, so all of this time is kbisect's own."""
    yield "Commits", "The command, first", "The command again", "`kbisect.run()`", "`%%kbisect`"
    for commits in (20, 2000):
        repo = tiny_history(commits, scratch)
        _, python, probe = tiny_probe(commits // 3, 0, scratch)
        keywords = {"repo": str(repo), "python": str(python), "good": "start", "bad": "master"}
        options = [word for name, value in keywords.items() for word in (f"--{name}", value)]
        cell = f"%%kbisect {shlex.join(options)}\n{Path(str(probe)).read_text()}"
        command = ["-m", "kbisect", "run", *options, str(probe)]
        call = ["-c", f"import kbisect; kbisect.run({str(probe)!r}, **{keywords})"]
        magic = ["-m", "IPython", "--ext", "kbisect", "-c", cell]
        cache = mkdtemp(dir=scratch)
        costs = [
            measure(sys.executable, *way, cwd=Path(mkdtemp(dir=scratch)), KBISECT_CACHE=cache)
            for way in (command, command, call, magic, magic)
        ]
        del costs[3]  # it installs IPython for the probe, which a real kernel has
        if not all(_names_step(cost, commits // 3) for cost in costs):
            sys.exit(f"Not every way named step {commits // 3}.")
        yield f"{commits:,}", *(f"{cost.seconds:.1f} s" for cost in costs)


def _names_step(cost: Cost, step: int) -> bool:
    return bool(re.search(rf"first bad commit is \w+\. Step {step}\n", cost.output))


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
    evidence = [Evidence(ends, SignsOfChance(ChanceHints()).prior)] * len(culprits)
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
