"""Large inputs: many commits, files, lines and packages."""

import argparse
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from tempfile import mkdtemp

from kbisect.builds import listings
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.builds.mixer import Mixer
from kbisect.demo import practice, practice_history
from kbisect.history.clones import open_local
from kbisect.history.suspicion import Trace, score_commits
from kbisect.model.target import Target
from kbisect.projects import project_named
from kbisect.store.journal import Journal

from .measuring import (
    Row,
    kbisect,
    measure,
    search,
    tiny_history,
    tiny_probe,
    tiny_search,
)


def scale(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "Job", "Time", "Own memory"
    cost = measure(sys.executable, "-m", "kbisect", "--help", cwd=scratch)
    yield "`kbisect --help`", f"{cost.seconds:.2f} s", ""
    bad, good = (record.run for record in Journal(search(given, scratch)[1]).current()[:2])
    for steps in (335, 3335):
        repo = open_local(practice_history(Interpreter.at(given.python), lambda _: None, steps))
        repo.layout = project_named("keras").layout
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
            *(f"{1000 * second:.0f} ms" for second in seconds),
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


def growth(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    yield "The probe", "Alone", "A run in a search", "Largest process of kbisect's"
    repo = tiny_history(4, scratch)
    for doing, line in {
        "prints one line of 50 MB": "for _ in range(50_000): print('word 12 ' * 125, end='')",
        "reads 100,000 files": "for n in range(100_000): open(f'data/{n % 100}/{n}').read()",
    }.items():
        _, python, probe = tiny_probe(1, 0, scratch)
        folder = Path(str(probe)).parent
        for number in range(100_000 if "data" in line else 0):
            path = folder / f"data/{number % 100}/{number}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("x")
        alone = measure(sys.executable, "-c", line, cwd=folder)
        (folder / "probe.py").write_text(f"import keras\n{line}\nassert keras.N < 3\n")
        out = Path(mkdtemp(dir=scratch))
        where = ["--repo", repo, "--good", "start", "--bad", "master", "--python", python]
        command = [sys.executable, "-m", "kbisect", "run", *where, "--jobs", 1, "--out", out, probe]
        cost = measure(*command, cwd=folder, with_children=True)
        each = cost.seconds / len(Journal(out).current())
        yield doing, f"{alone.seconds:.1f} s", f"{each:.1f} s", f"{cost.megabytes:.0f} MB"


def environments(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Of 900 packages 40 have changed, and the probe imports 15 of those."""
    index = import_module("tests.toys").PackageIndex(scratch / "index")
    _, python, probe = tiny_probe(1, 0, scratch)
    site = next(Path(str(python)).glob("lib/*/site-packages"))
    good = scratch / "good.txt"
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
