"""Whole commands on a toy history, with scripted run times. They run in the test's own process."""

import json
import os
import platform
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from kbisect import cli
from kbisect.runner.jobs import Job
from tests.toys import History


class TextFiles(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    """Commit 4n is the release 3.n.0, up to 3.4.0."""
    history = History(tmp_path_factory.mktemp("releases") / "keras")
    for minor in range(1, 5):
        history.steps(4, tag=f"v3.{minor}.0")
    return history


class Terminal:
    def __init__(self, user, monkeypatch, capsys, snapshot):
        self.user, self._monkeypatch, self._capsys = user, monkeypatch, capsys
        self._snapshot = snapshot.use_extension(TextFiles)
        self.seconds = iter(())  # of the next runs; all later ones take two
        observation = Job.observation

        def scripted(job, *arguments, **more):
            run, log = observation(job, *arguments, **more)
            seconds = next(self.seconds, 2.0)
            return replace(run, seconds=seconds, importing=1.0, memory=10**8, hardware="a CPU"), log

        monkeypatch.setattr(Job, "observation", scripted)
        monkeypatch.chdir(user.folder)

    def type(self, *words):
        """The command's exit status and last screen."""
        with self._monkeypatch.context() as patch:
            for name in os.environ.keys() - self.user.env.keys():
                patch.delenv(name)
            for name, value in {**self.user.env, "COLUMNS": "80"}.items():
                patch.setenv(name, value)
            patch.setattr(sys, "argv", ["kbisect", *map(str, words)])
            with pytest.raises(SystemExit) as exited:
                cli.main()
        shown = self._capsys.readouterr()
        status = exited.value.code or 0
        return status, shown.err if status in (2, 3) else shown.out

    def search(self, probe, *more, good="3.0", bad="3.3", name="probe.py"):
        self.user.write(name, probe)
        return self.type(*self.user.arguments("--jobs", "1", *more, good=good, bad=bad, name=name))

    def matches(self, ended):
        status, screen = ended
        shown = [f"exit status {status}", "===== last screen", screen]
        if (self.user.out / "result.json").exists():
            result = json.loads((self.user.out / "result.json").read_text())
            public = {key: value for key, value in result.items() if not key.startswith("_")}
            runs = [" ".join(map(str, run.values())) for run in public["runs"]]
            shown += ["===== report.md", (self.user.out / "report.md").read_text()]
            shown += ["===== result.json", json.dumps({**public, "runs": runs}, indent=1)]
        assert self._steady("\n".join(shown) + "\n") == self._snapshot

    def _steady(self, text):
        user = self.user
        places = {user.out: "out", user.python: "PYTHON", user.folder: "WORK"}
        if user.history:
            places[user.history.folder] = "REPO"
        for path, name in places.items():
            as_reported = str(path).replace(str(Path.home()), "~", 1)
            text = text.replace(str(path), name).replace(as_reported, name)
        text = re.sub(rf"{re.escape(platform.python_version())} on [\w.-]+", "3.x on Linux", text)
        return re.sub(r"<!-- kbisect \w+ -->", "<!-- kbisect ID -->", text)


@pytest.fixture
def terminal(user, releases, monkeypatch, capsys, snapshot):
    user.history = releases
    return Terminal(user, monkeypatch, capsys, snapshot)
