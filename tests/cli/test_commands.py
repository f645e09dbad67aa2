import json
import shlex

import pytest
from click.testing import CliRunner

from kbisect.cli import commands
from kbisect.cli.options import parsed
from kbisect.cli.run_commands import run
from kbisect.model.errors import BadInput


def options_of(line):
    return parsed(run.make_context("run", shlex.split(line)))


@pytest.mark.parametrize(
    "line",
    [
        "--good 3.6 --bad 3.7 train.py",
        "--with a --with 'b<2' --explain --workaround 'my script.py' -- --epochs 3 --good x",
        "--command 'python -m train' --flaky --steps 5",
    ],
)
def test_a_printed_command_means_what_was_typed(line):
    options = options_of(line)
    assert options_of(options.command_line().removeprefix("kbisect run")) == options


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "nothing to run"),
        ("--budget 1h30 a.py", "not a length of time"),
        ("--ask --bad-if nan a.py", "you are the judge"),
        ("--good-env old.txt --good 3.6 a.py", "give all versions"),
        ("--override keras==3.6 a.py", "chooses the version of keras"),
    ],
)
def test_options_that_cannot_work_are_refused(line, said):
    with pytest.raises(BadInput, match=said):
        options_of(line).check()


def test_a_script_in_place_of_a_command_gets_the_command():
    refusal = CliRunner().invoke(commands, ["my train.py", "--good", "3.6"]).exception
    assert str(refusal).endswith("\n  kbisect run 'my train.py' --good 3.6")


@pytest.mark.slow
def test_check_names_the_tests_that_fail(user, line):
    user.write(
        "test_a.py", "import keras\ndef test_a():\n    assert keras.N < 7\ndef test_b():\n    pass"
    )
    words = ["check", "--repo", line.folder, "--python", user.python, "test_a.py", "3.0", "3.1"]

    rows = json.loads(user.kbisect(*words, "--json").out)["versions"]

    assert [(row["verdict"], row["failed_tests"]) for row in rows] == [
        ("good", []),
        ("bad", ["test_a.py::test_a"]),
    ]
    assert "Failing: test_a.py::test_a" in user.kbisect(*words).out
