"""The real `gh`, talking to a stand-in for GitHub's API on a Unix socket."""

import shlex
import sys

import pexpect
import pytest

from kbisect.probe.issue import code_of, versions_of
from tests.github import ISSUE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("me", ["me", "github-actions[bot]"])
def test_posting_again_updates_ones_own_comment(user, hostile, github, me):
    github.login = me
    user.env.update(CLICOLOR_FORCE="1", GH_FORCE_TTY="1")
    quoted = {"id": 0, "user": {"login": "someone"}, "body": hostile.report}
    github.comments.append(dict(quoted))
    command = ["report", hostile.folder, "--post", ISSUE, "--yes"]

    assert f"Posted {ISSUE}#issuecomment-1" in user.kbisect(*command).out
    assert f"Updated {ISSUE}#issuecomment-1" in user.kbisect(*command).out

    assert github.comments == [quoted, {"id": 1, "user": {"login": me}, "body": hostile.report}]


def test_sends_nothing_when_nobody_can_be_asked(user, hostile, github):
    done = user.kbisect("report", hostile.folder, "--post", ISSUE, status=2, typing="y\n")
    assert (done.out, github.requests) == (hostile.report, [])


@pytest.mark.parametrize(("answer", "comments"), [("", 0), ("y", 1)])
def test_asks_at_a_terminal(user, hostile, github, answer, comments):
    arguments = ["-m", "kbisect", "report", str(hostile.folder), "--post", ISSUE]
    terminal = pexpect.spawn(sys.executable, arguments, env=user.env, timeout=120)
    terminal.expect("Post this to")
    assert not github.requests
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert len(github.comments) == comments


@pytest.mark.parametrize(
    ("status", "message", "remedy"),
    [
        (403, "You have exceeded a secondary rate limit", "Wait a while"),
        (403, "Unable to create comment because issue is locked.", "may be locked"),
        (401, "Bad credentials", "gh auth login"),
        (404, "Not Found", "Check the link"),
        (502, "Bad Gateway", "updated and not repeated"),
    ],
)
def test_a_refusal_is_explained_and_never_retried(user, hostile, github, status, message, remedy):
    github.refusal = (status, message)
    done = user.kbisect("report", hostile.folder, "--post", ISSUE, "--yes", status=3)
    assert message in done.err
    assert remedy in done.err
    assert github.requests.count("POST") == 1


REPORT = """It worked in Keras 3.0.0, but on 3.1.0 it fails (Python 3.11, tensorflow 2.18).

```python
!pip install keras
import keras
```
then
```
assert keras.N < 7, str(1)
```
```
Traceback (most recent call last):
```
"""


def issue_command(user, github):
    github.issue = {"title": "It broke", "body": REPORT.replace("\n", "\r\n")}
    return list(map(str, user.arguments(name=ISSUE, good=None, bad=None)))


def test_an_issues_code_is_saved_and_not_run_when_nobody_can_be_asked(user, line, github):
    done = user.kbisect(*issue_command(user, github), status=2)
    assert not user.journal()
    command = shlex.split(done.err.splitlines()[-1])
    assert command[2:6] == ["--good", "3.0.0", "--bad", "3.1.0"]
    assert user.kbisect(*command[1:]).culprit == line[7]


@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("", 2)])
def test_an_issues_code_is_shown_before_it_runs(user, github, answer, status):
    arguments = ["-m", "kbisect", *issue_command(user, github)]
    terminal = pexpect.spawn(sys.executable, arguments, cwd=user.folder, env=user.env, timeout=120)
    terminal.expect("assert keras.N < 7(.|\n)*Run it?")
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), bool(user.journal())) == (status, not status)


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("Fails with keras==3.7.0. Downgrading to 3.6 helps.", ("3.6", "3.7.0")),
        ("Keras 3.5.0 and Keras 3.8.0 differ, on Python 3.10.12", ("3.5.0", "3.8.0")),
        ("It does not work in v3.9.2, and works on 3.10.0", ("3.10.0", "3.9.2")),
        ("Keras version: 3.3.3, loss 3.5", (None, "3.3.3")),
        ("No versions here", (None, None)),
    ],
)
def test_takes_the_versions_from_an_issues_text(text, versions):
    assert versions_of(text) == versions


def test_a_link_to_a_comment_takes_that_comments_code(user, github):
    github.issue, github.comment = {"title": "", "body": REPORT}, {"body": "```py\nprint(7)\n```"}
    done = user.kbisect(*user.arguments(name=f"{ISSUE}#issuecomment-5"), status=2)
    assert done.err.startswith("print(7)\n")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```shell\nimport keras\nkeras.fit()\n```", "import keras\nkeras.fit()\n"),
        ("```shell\npip install keras\n```\n```shell\nls -l\n```", ""),
        (
            "```\n>>> for n in m:\n...     f(n)\n...\n3\n>>> g()\n```",
            "for n in m:\n    f(n)\n\ng()\n",
        ),
    ],
)
def test_takes_the_code_however_it_is_fenced(text, code):
    assert code_of(text) == code
