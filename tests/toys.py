"""Real git repositories and a real package index, filled with a tiny package called keras."""

import http.server
import io
import os
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from functools import partial

PIP_BUILD = """\
import os, pathlib, zipfile

os.makedirs("dist", exist_ok=True)
with zipfile.ZipFile("dist/keras-3.0.0-py3-none-any.whl", "w") as wheel:
    for path in pathlib.Path("keras").rglob("*.py"):
        wheel.write(path)
    wheel.write("METADATA", "keras-3.0.0.dist-info/METADATA")
"""
METADATA = "Metadata-Version: 2.1\nName: keras\nVersion: 3.0.0\n"
INIT = "from keras.number import N\nfrom keras.core import *\n__version__ = '3.0.0'\n"
BASE = {
    "pip_build.py": PIP_BUILD,
    "METADATA": METADATA,
    "keras/__init__.py": INIT,
    "keras/number.py": "N = 0\n",
    "keras/core.py": "def works():\n    return True\n",
}
BUG = {"keras/core.py": "def works():\n    return False\n"}
FIX = {"keras/core.py": BASE["keras/core.py"]}
CHECKS = "import keras\nassert keras.works(), 'it is broken'\n"

_GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "tests",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_COMMITTER_NAME": "tests",
    "GIT_COMMITTER_EMAIL": "",
}


class History:
    """The dates are fixed, one commit a day from 2024-01-01, so the hashes are too."""

    def __init__(self, folder, files=BASE):
        self.folder, self.commits = folder, []
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=master", "--template=")
        self.commit("Start", files, tag="v3.0.0")

    def __getitem__(self, number):
        return self.commits[number]

    def git(self, *arguments, feed=None):
        date = f"{1_704_110_400 + 86_400 * len(self.commits)} +0000"
        env = {**os.environ, **_GIT_ENV, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        command = ["git", "-C", self.folder, *arguments]
        done = subprocess.run(command, env=env, input=feed, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    def commit(self, subject, files, tag=None):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text, encoding="utf-8")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self._made(tag)

    def steps(self, count, tag=None):
        """Commits that set `keras.N` to their own number."""
        for _ in range(count):
            number = len(self.commits)
            self.commit(f"Step {number} (#{number})", {"keras/number.py": f"N = {number}\n"})
        if tag:
            self.git("tag", tag)

    @contextmanager
    def branch(self, name, start="HEAD"):
        self.git("switch", "--create", name, start)
        yield
        self.git("switch", "master")

    def merge(self, name, tag=None):
        self.git("merge", "--no-ff", "--strategy-option=ours", "--message", f"Merge {name}", name)
        return self._made(tag)

    def _made(self, tag):
        if tag:
            self.git("tag", tag)
        self.commits.append(self.git("rev-parse", "HEAD"))
        return self.commits[-1]


def breaks_at(number, then="raise ValueError('it is broken')"):
    return f"import os, sys, time\nimport keras\nif keras.N >= {number}:\n    {then}\n"


class PackageIndex:
    """Served on the loopback interface. While `failing` matches a path, its reply breaks off."""

    def __init__(self, folder):
        self.folder, self.failing, self.requests, self.yanked = folder, None, [], set()
        folder.mkdir()
        index = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                self.send_error(403) if "forbidden" in self.path else super().do_GET()

            def list_directory(self, path):
                marks = {
                    name: " data-yanked=''" if name in index.yanked else ""
                    for name in os.listdir(path)
                }
                page = "".join(f"<a href='{name}'{mark}>{name}</a>" for name, mark in marks.items())
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                return io.BytesIO(f"<!DOCTYPE html>{page}".encode())

            def copyfile(self, source, target):
                data = source.read()
                broken = index.failing and index.failing in self.path
                target.write(data[: len(data) // 2] if broken else data)

            def log_message(self, *arguments):
                pass

        handler = partial(Handler, directory=folder)
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, project, version, files, requires=(), python="", extra=""):
        name = project.replace("-", "_")
        info = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
        metadata += "".join(f"Requires-Dist: {line}\n" for line in requires)
        metadata += f"Provides-Extra: {extra}\n" if extra else ""
        metadata += f"Requires-Python: {python}\n" if python else ""
        files = {
            **files,
            f"{info}/METADATA": metadata,
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        wheel = self.folder / project / f"{name}-{version}-py3-none-any.whl"
        wheel.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(wheel, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        return wheel

    def add_keras(self, version, number, project="keras", requires=()):
        init = f"N = {number}\n__version__ = {version!r}\n"
        return self.add(project, version, {"keras/__init__.py": init}, requires)
