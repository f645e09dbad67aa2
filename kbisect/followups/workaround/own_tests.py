"""Runs the tests that came with a culprit, to see which of them its undoing breaks."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from kbisect.followups.workaround import trials
from kbisect.followups.workaround.runtime import functions_in
from kbisect.history.repository import Repository
from kbisect.model.observation import Limits
from kbisect.model.target import Target
from kbisect.probe.model import Probe
from kbisect.session.opening import Session
from kbisect.session.tester import Request

_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
_MOST_FILES = 3
_SECONDS = 180
_LAUNCHER = """\
import pathlib, sys, pytest
for name, text in {files!r}.items():
    pathlib.Path(name).write_text(text, encoding="utf-8")
sys.exit(pytest.main(["-c", "/dev/null", "--rootdir=.", "-p", "no:cacheprovider", *{tests!r}]))
"""


@dataclass(frozen=True)
class OwnTests:
    passed: list[str]  # without the workaround
    broken: list[str]  # by it


def run_own_tests(culprit: Target, base: Target, text: str, session: Session) -> OwnTests | None:
    """None if the commit has none, or none of them passes here to begin with."""
    assert session.catalog.repository
    probe = _probe_of(culprit, session.catalog.repository, session.here.probe)
    if probe is None:
        return None
    if "pytest" not in session.here.python.packages and "pytest" not in session.builder.always:
        session.builder.always.append("pytest")
    plain = Request(base, Limits(timeout=_SECONDS), is_evidence=False, plain=True, probe=probe)
    mended = replace(plain, condition=trials.importing(text, session))
    before, after = session.tester.observe([plain, mended])
    passed = [id for id, test in before.tests.items() if test.outcome == "passed"]
    still_pass = {id for id, test in after.tests.items() if test.outcome == "passed"}
    return OwnTests(passed, [id for id in passed if id not in still_pass]) if passed else None


def _probe_of(culprit: Target, repository: Repository, users: Probe) -> Probe | None:
    """It runs only the tests that the commit added or changed."""
    paths = [file.path for file in repository.diff(culprit.id) if _TEST_FILE.fullmatch(file.path)]
    files = {}
    names = set()
    for number, path in enumerate(paths[:_MOST_FILES]):
        blobs = [f"{culprit.id}^:{path}", f"{culprit.id}:{path}"]
        found = repository.blobs(blobs)
        before, after = (found.get(blob, b"").decode(errors="replace") for blob in blobs)
        try:
            changed = functions_in(after).items() - functions_in(before).items()
        except SyntaxError:
            continue
        tests = {name.rpartition(".")[2] for name, _ in changed if "test" in name}
        if tests:
            name = PurePosixPath(path).name
            files[f"{number}_{name}" if name in files else name] = after
            names |= tests
    if not files:
        return None
    launcher = _LAUNCHER.format(files=files, tests=[*files, "-k", " or ".join(sorted(names))])
    return users.variant("own_tests.py", launcher, stands_alone=True)
