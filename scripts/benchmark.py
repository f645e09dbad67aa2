#!/usr/bin/env python3
"""Times kbisect against `git bisect run`, against itself with --jobs, and on large inputs.

Run it in the environment that scripts/test sets up, on an otherwise idle machine.
"""

import argparse
import json
import os
import random
import re
import shlex
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp

import psutil

from kbisect.builds import listings
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.builds.mixer import Mixer
from kbisect.demo import practice, practice_history
from kbisect.history.clones import open_local
from kbisect.history.suspicion import Trace, score_commits
from kbisect.model.target import Target
from kbisect.search.graph import Graph
from kbisect.search.joint import next_steps
from kbisect.search.steps import Evidence, Found, Question, Test, Trial
from kbisect.store.journal import Journal
from kbisect.symptoms.chance import Hints, Signs

sys.path.append(str(Path(__file__).parent.parent))
Row = tuple[str, ...]
PROBE = Path(__file__).parent.parent / "examples" / "nan_two_devices.py"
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
TINY_BUILD = """\
import os, zipfile
os.mkdir("dist")
with zipfile.ZipFile("dist/keras-3-py3-none-any.whl", "w") as wheel:
    wheel.write("keras/__init__.py")
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # the peak of that one process, without its children
    output: str


def measure(*command: object, cwd: Path, status: int = 0, **env: str) -> Cost:
    begun, peak = time.monotonic(), 0
    with TemporaryFile("w+") as output:
        process = psutil.Popen(
            list(map(str, command)), cwd=cwd, env=os.environ | env, stdout=output, stderr=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        seconds = time.monotonic() - begun
        output.seek(0)
        text = output.read()
    if process.returncode != status:
        sys.exit(f"{text[-3000:]}\n{' '.join(map(str, command))} exited with {process.returncode}.")
    return Cost(seconds, peak / 1e6, text)


def kbisect(*arguments: object, scratch: Path) -> tuple[Cost, Path]:
    """With an empty cache. Also returns the result folder."""
    folder = Path(mkdtemp(dir=scratch))
    command = [sys.executable, "-m", "kbisect", *arguments, "--out", "out"]
    return measure(*command, cwd=folder, KBISECT_CACHE=mkdtemp(dir=scratch)), folder / "out"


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


def search(given: argparse.Namespace, scratch: Path) -> tuple[Cost, Path]:
    where = ["--repo", given.repo, "--good", given.good, "--bad", given.bad]
    return kbisect(
        "run", *where, "--python", given.python, *given.options, given.probe, scratch=scratch
    )


def runs(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "Time", "Runs between the ends", "All runs", "Training steps"
    cost, folder = search(given, scratch)
    records = Journal(folder).current()
    between, steps = sum(r.phase == "search" for r in records), sum(r.run.steps for r in records)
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


def tiny_history(commits: int, scratch: Path) -> Path:
    """Every commit sets `keras.N` to its own number, so all are equally suspect."""
    history, folder = practice.History({}), Path(mkdtemp(dir=scratch))
    head = history.commit("Start", {"pip_build.py": TINY_BUILD, "keras/__init__.py": "N = 0"})
    history.tag("start", head)
    for number in range(1, commits + 1):
        head = history.commit(f"Step {number}", {"keras/__init__.py": f"N = {number}"}, head)
    history.save(folder)
    return folder


def tiny_probe(culprit: int, seconds: float, scratch: Path) -> list[object]:
    """The probe, and an interpreter in which it starts at once."""
    folder = Path(mkdtemp(dir=scratch))
    measure(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    text = f"import time, keras\ntime.sleep({seconds})\nassert keras.N < {culprit}\n"
    (folder / "probe.py").write_text(text)
    return ["--python", folder / "venv", folder / "probe.py"]


def tiny_search(repo: Path, culprit: int, seconds: float, slots: int, scratch: Path) -> Cost:
    where = ["--repo", repo, "--good", "start", "--bad", "master", "--jobs", slots]
    cost, _ = kbisect("run", *where, *tiny_probe(culprit, seconds, scratch), scratch=scratch)
    if f"\nStep {culprit}\n" not in cost.output:
        sys.exit(f"{cost.output}\nThat is not step {culprit}.")
    return cost


def jobs(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "`--jobs`", "Time for three searches", "Share of `--jobs 1`"
    repo, totals = tiny_history(146, scratch), {}
    for slots in (1, 3, 8):
        costs = (tiny_search(repo, culprit, 5, slots, scratch) for culprit in (23, 77, 131))
        totals[slots] = sum(cost.seconds for cost in costs)
        yield str(slots), f"{totals[slots]:.0f} s", f"{totals[slots] / totals[1]:.2f}"


def scale(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "Job", "Time", "Own memory"
    cost = measure(sys.executable, "-m", "kbisect", "--help", cwd=scratch)
    yield "`kbisect --help`", f"{cost.seconds:.2f} s", ""
    bad, good = (record.run for record in Journal(search(given, scratch)[1]).current()[:2])
    for steps in (335, 3335):
        repo = open_local(practice_history(Interpreter.at(given.python), lambda _: None, steps))
        ends = [repo.resolve(ref).id for ref in (practice.GOOD, practice.BAD)]
        begun = time.monotonic()
        score_commits(repo, span := repo.span(*ends), Trace.of(good, bad))
        yield f"Weighing {len(span.parents):,} commits", f"{time.monotonic() - begun:.1f} s", ""
    for commits in (500, 5000):
        cost = tiny_search(tiny_history(commits, scratch), commits // 3, 0, 1, scratch)
        yield f"Searching {commits:,} commits", f"{cost.seconds:.1f} s", f"{cost.megabytes:.0f} MB"
    for count in (100, 1000):
        where = ["--repo", tiny_history(count, scratch), *tiny_probe(count // 3, 0, scratch)]
        cost, _ = kbisect("check", *where, *(f"master~{n}" for n in range(count)), scratch=scratch)
        yield f"Checking {count:,} commits", f"{cost.seconds:.0f} s", f"{cost.megabytes:.0f} MB"


def files(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """The time from one run's start to the next one's, with putting the files back."""
    yield "The probe", "Private view", "Undo log", "Ratio"
    repo = tiny_history(1, scratch)
    for doing, line in {
        "does nothing": "pass",
        "reads 10,000 files": "open(f'data/{n}').read()",
        "writes 10,000 files": "open(f'data/new{n}', 'w').write('x')",
    }.items():
        *python, probe = tiny_probe(1, 0, scratch)
        folder = Path(str(probe)).parent
        text = f"import time, keras\nprint('at:', time.time())\nfor n in range(10_000): {line}\n"
        (folder / "probe.py").write_text(text)
        (folder / "data").mkdir()
        for number in range(10_000):
            (folder / "data" / str(number)).write_text("x")
        seconds = []
        for view in ("1", "0"):
            out = Path(mkdtemp(dir=scratch))
            # Runs that never fail make a flaky search repeat the bad end a dozen times.
            where = ["--repo", repo, "--good", "start", "--bad", "master", "--flaky", "--out", out]
            command = [sys.executable, "-m", "kbisect", "run", *where, *python, probe]
            measure(*command, "--bad-if", "error", cwd=folder, status=1, KBISECT_PRIVATE_VIEW=view)
            starts = [record.run.values["at"] for record in Journal(out).current()]
            seconds.append(median(b - a for a, b in pairwise(starts)))
        yield (
            doing,
            *(f"{1000 * each:.0f} ms" for each in seconds),
            f"{seconds[1] / seconds[0]:.2f}",
        )


def output(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """A search needs each line at once, as a terminal does, so its probes are not buffered."""
    yield "A million lines like", "Alone, buffered", "Alone, unbuffered", "In a search"
    repo = tiny_history(1, scratch)
    for line in ('"line", n', 'f"step {n} loss: {1 / (n + 1):.6f} acc={n % 97 / 97:.3f}"'):
        _, python, probe = tiny_probe(1, 0, scratch)
        text = f"for n in range(1_000_000):\n    print({line})\n"
        alone = [
            measure(sys.executable, "-c", text, cwd=scratch, PYTHONUNBUFFERED=setting).seconds
            for setting in ("", "1")
        ]
        Path(str(probe)).write_text(f"import keras\n{text}")
        _, folder = kbisect(
            "check", "--repo", repo, "--python", python, probe, "master", scratch=scratch
        )
        (watched,) = (record.run.seconds for record in Journal(folder).current())
        yield f"`print({line})`", *(f"{seconds:.1f} s" for seconds in (*alone, watched))


def environments(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Of 900 packages 40 have changed, and the probe imports 15 of those."""
    index = import_module("tests.toys").PackageIndex(scratch / "index")
    _, python, probe = tiny_probe(1, 0, scratch)
    site, good = next(Path(str(python)).glob("lib/*/site-packages")), scratch / "good.txt"
    for number in range(900):
        for version in (1, 2)[: 1 + (number < 40)]:
            wheel = index.add(
                f"p{number}", f"{version}.0", {f"p{number}/__init__.py": f"V = {version}"}
            )
        shutil.unpack_archive(wheel, site, "zip")
    good.write_text("".join(f"p{number}==1.0\n" for number in range(900)))
    os.environ.update(PIP_INDEX_URL=index.url, PIP_CONFIG_FILE=os.devnull, no_proxy="127.0.0.1")
    counts = []
    for culprit in range(15):
        imports = "".join(f"import p{number}\n" for number in range(15))
        Path(str(probe)).write_text(f"{imports}assert p{culprit}.V == 1\n")
        out = Path(mkdtemp(dir=scratch))
        where = ["--good-env", good, "--python", python, "--out", out, probe]
        if (
            f"fault: p{culprit} "
            not in measure(sys.executable, "-m", "kbisect", "run", *where, cwd=scratch).output
        ):
            sys.exit(f"The search did not name p{culprit}.")
        counts.append(sum(record.phase != "end" for record in Journal(out).current()))
    downloads = Counter(path for path in index.requests if path.endswith(".whl"))

    users = Interpreter.at(f"{python}/bin/python")
    ends = listings.read(good, "good", users), listings.Listing.of(users, "bad")
    mixer = Mixer(*ends, Index(users, Cache()), Cache(), lambda _: None)
    begun = time.monotonic()
    mixer.expect((), [f"p{number}" for number in range(15)], ())
    mixer.build(Target("new", "environment", changes=("p3==2.0", "p8==2.0", "p13==2.0")), "keras")
    yield "What", "Measured"
    yield "Runs after the ends, with the pin's: mean; most", f"{fmean(counts):.1f}; {max(counts)}"
    yield (
        "Versions downloaded; most downloads of one",
        f"{len(downloads)}; {max(downloads.values())}",
    )
    yield "Putting a new mix together", f"{time.monotonic() - begun:.2f} s"
    index.close()


def joint_runs(culprits: list[int], seconds: float = 600) -> int:
    """How many simulated runs name the culprit of each symptom, among 146 commits."""
    question = Question(Graph.chain([str(n) for n in range(147)]), seconds=seconds)
    ends = (Trial("146", "bad", seed=1), Trial("0", "good", seed=1))
    evidence = [Evidence(ends, Signs(Hints()).prior)] * len(culprits)
    while True:
        steps, lead = next_steps([question] * len(culprits), evidence)
        if lead is None or not isinstance(step := steps[lead], Test):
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


def main() -> None:
    parts = {
        part.__name__: part
        for part in (compare, runs, jobs, scale, files, output, several, environments)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="compare")
    parser.add_argument("--repo", type=os.path.abspath, help="default: the demo's history")
    parser.add_argument("--good", default=practice.GOOD, help="an ancestor of --bad")
    parser.add_argument("--bad", default=practice.BAD)
    parser.add_argument("--probe", type=os.path.abspath, default=PROBE, help="exits 0 if good")
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable)
    parser.add_argument("--options", type=shlex.split, default=[], help="more for kbisect run")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # it would slow down only the baselines
    with TemporaryDirectory() as scratch:
        os.environ["KBISECT_CACHE"] = mkdtemp(dir=scratch)
        given.repo = given.repo or practice_history(Interpreter.at(given.python), lambda _: None)
        for number, row in enumerate(parts[given.part](given, Path(scratch))):
            print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (not number), flush=True)


if __name__ == "__main__":
    main()
