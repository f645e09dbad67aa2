"""Of several differences, a search takes the one that the user would call the bug."""

import re
import shlex
from dataclasses import replace

import pytest

from tests.core.fakes import PASSES, named, prints, raises, search
from tests.toys import breaks_at

slow = pytest.mark.slow


def accuracy(n):
    return prints(f"accuracy {0.91 - 0.01 * (n >= 3) - 0.8 * (n >= 11):.2f}")


def inf_then_crash(n):
    run = raises() if n >= 11 else PASSES
    if n < 3:
        return replace(run, lines=("best: None",))
    return replace(run, lines=("best: inf",), values={"best": float("inf")}, nonfinite={"best": 1})


def one_handler(n):
    caught = raises("KeyError", "old format", line=2) if 3 <= n < 10 else raises()
    if 3 <= n < 10 or n >= 13:
        return replace(prints("Training failed"), exit_code=1, caught=(caught.error,))
    return PASSES


def warning_and_shape(n):
    warnings = ("UserWarning: this format is old",) * (n >= 3)
    return prints(f"channels {3 if n < 11 else 1}", warnings=warnings)


@pytest.mark.parametrize(
    ("rule", "culprit"),
    [
        (accuracy, 11),
        (inf_then_crash, 11),
        (one_handler, 13),
        (warning_and_shape, 11),
        (lambda n: prints(f"mask {0xFFFF00 if n < 6 else 0xFF00FF:#x}"), 6),
    ],
)
def test_the_main_culprit(rule, culprit):
    assert named(search(rule))[0] == culprit


def test_rounding_is_called_rounding():
    (finding,) = search(lambda n: prints(f"sum {510807.654251 + 0.0012 * (n >= 5):.6f}"))
    assert "That is rounding" in finding.symptom.description


@slow
def test_a_line_in_the_middle_of_long_output_is_compared(user):
    flood = "for n in range(1200):\n    print('image', n)\n"
    user.finds(7, f"import keras\n{flood}print('channels', 3 if keras.N < 7 else 1)\n{flood}")


@slow
def test_one_of_many_like_lines_is_compared(user):
    user.finds(
        7, "import keras\nfor n in range(3000):\n    print('row', n + (n == 1500 and keras.N >= 7))"
    )


@slow
def test_the_command_with_the_ends_exchanged_reuses_the_runs(user, line):
    done = user.search(breaks_at(7), good="v3.1.0", bad="v3.0.0")
    assert "fix" not in done.out
    words = shlex.split(re.search(r"kbisect (run .*)", done.out)[1])

    exchanged = user.kbisect(*words)

    assert (exchanged.culprit, exchanged.result["direction"]) == (line[7], "broke")
    assert [(run["id"], run["seconds"]) for run in exchanged.runs("search")] == [
        (run["id"], run["seconds"]) for run in done.runs("search")
    ]
