"""The manual's links lead somewhere, and its commands work."""

import re
import shlex

import click
import pytest

from kbisect.cli import commands
from tests.user import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NAMES = "|".join(commands.commands)
COMMAND = re.compile(
    rf"(?m)^(?:\$ )?kbisect ((?:{NAMES})(?: [^#\n]*)?)$|`kbisect (run --good[^`]*)`"
)
TYPED = sorted(
    {
        (in_block or in_text).strip()
        for path in (*PAGES, *ROOT.glob("examples/*.py"))
        if path.name != "demo-report.md"
        for in_block, in_text in COMMAND.findall(path.read_text())
    }
)
# These need other machines, packages or files. Each has tests of its own.
ELSEWHERE = re.compile(
    r"--(ray|package|with|releases|good-env|issue-in|flaky|backend torch)|gpu:|\.keras|\.ipynb"
    r"|--bad-if (hang|memory|value)|^(kaggle|demo)| 2\.15|^run train.py"
)
VERSIONS = [
    "3.5.0",
    "3.6.0",
    "3.7.0",
    "3.8.0",
    "3.9.0",
    "3.10.0",
    "3.11.0",
    "3.11.1",
    "3.11.3",
    "3.12.0",
]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_has_only_options_that_exist():
    assert len(TYPED) > 30
    for line in TYPED:
        name, *words = shlex.split(line)
        command = commands.commands[name]
        command.make_parser(click.Context(command)).parse_args(words)


def test_the_manual_shows_the_example_workflow():
    workflow = (ROOT / "examples/github-workflow.yml").read_text()
    assert workflow[workflow.index("name:") :] in (ROOT / "docs/watch.md").read_text()


def probe_for(line):
    """It breaks right after the good version that the command names."""
    good = re.search(r"--good v?3\.(\d+)", line)
    minor = int(good[1]) if good else 6
    if "--bad-if warning" in line:
        return f"import keras, warnings\nif keras.minor() > {minor}: warnings.warn('structure')\n"
    return f"import keras\nassert keras.minor() <= {minor}\n"


@pytest.mark.slow
def test_the_commands_run_on_a_tiny_keras(user, history):
    for version in VERSIONS:
        core = f"def minor():\n    return {version.split('.')[1]}\n"
        history.commit(f"Release {version}", {"keras/core.py": core}, tag=f"v{version}")
    where = ["--repo", history.folder, "--python", user.python]
    runnable = [line for line in TYPED if not ELSEWHERE.search(line)]
    searches = [line for line in runnable if line.startswith(("run", "check", "watch"))]
    assert len(searches) >= 8

    for line in searches:
        name, *words = shlex.split(line)
        probe = next(word for word in words if word.endswith((".py", "/")))
        if probe.endswith("/"):
            user.write(f"{probe}test_it.py", f"def test_it():\n    exec({probe_for(line)!r})")
        else:
            user.write(probe, probe_for(line))
        if name == "watch" and "--good" not in words:  # no Keras is installed to start from
            words += ["--good", "3.6"]
        done = user.kbisect(name, *where, *words, status=int(name == "watch"))
        assert "first bad commit" in done.out or name == "check", line

    user.write("train.py", probe_for(""))
    user.kbisect("run", *where, "--good", "3.6", "--bad", "3.7", "--fresh", "train.py")
    for line in sorted(set(runnable) - set(searches)):
        user.kbisect(*shlex.split(line))
