import shlex
from dataclasses import replace

import pytest

from kbisect.builds.interpreter import Interpreter
from kbisect.cli.options import parsed
from kbisect.cli.run_commands import run as run_command
from kbisect.model.observation import Frame, Raised
from kbisect.model.options import Options
from kbisect.report.words import advice, causes
from kbisect.report.words.commands import Invocation
from tests.core.fakes import PASSES, FakeTester, raises, search_with, version

PYTHON = Interpreter("/env/python", "3.11.7", "Linux", {"jax": "0.4.35"})


def compare(tester, bad_if):
    return search_with(tester, 8, bad_if)[0]


@pytest.mark.parametrize(
    ("good", "bad", "bad_if", "expected"),
    [
        (raises(), PASSES, "nan", "--good 8 --bad 0"),
        (PASSES, raises(), "nan", "Leave --bad-if out"),
        (raises(), raises(), None, "Try an older --good"),
        (PASSES, replace(PASSES, warnings=("UserWarning: too wide",)), "nan", "'warning:too wide'"),
        (*[replace(PASSES, values={"loss": 1})] * 2, "value:auc", "Both versions report loss"),
        (
            *[replace(raises("ImportError", "No module named 'tensorflow'"), imported_from=None)]
            * 2,
            None,
            "--backend jax",
        ),
    ],
)
def test_ends_without_a_symptom_get_the_next_step(good, bad, bad_if, expected):
    compared = compare(FakeTester(lambda name, _: good if name == "0" else bad), bad_if)
    options = Options(probe="probe.py", good="0", bad="8", bad_if=bad_if)
    assert expected in advice.about_ends(compared, Invocation(options, PYTHON)).text


def test_a_range_says_how_its_commits_failed():
    runs = [PASSES] * 3 + [raises("KeyError", "other", line=2)] * 2 + [raises()] * 4
    tester = FakeTester(lambda name, _: runs[int(name)])
    (finding,) = search_with(tester, 8)

    said = advice.without_culprit(finding, "commit", Options(probe="probe.py"), tester.records())

    assert "one of 3 commits" in said.headline
    assert "2 skipped: KeyError: other" in said.text


def lacks(module):
    frames = (Frame("keras/src/trainer.py", 5, "fit"),)
    error = Raised("AttributeError", f"module '{module}' has no attribute 'gone'", frames)
    return replace(raises(), error=error)


OLD_KERAS = replace(raises(), versions={"keras": "2.12.0", "tensorflow": "2.18.0"})
WAYS = [
    {"good": "0"},
    {"good": "0", "with_": ("scipy",)},
    {"good": "0", "override": ("scipy",)},
    {"good": "0", "ray": "local"},
    {"good_env": "old.txt"},
]


@pytest.mark.parametrize("way", WAYS, ids=lambda way: list(way)[-1])
@pytest.mark.parametrize(
    ("run", "package"),
    [(lacks("jax"), "jax"), (lacks("numpy"), "numpy"), (OLD_KERAS, "tensorflow")],
    ids=["a known version", "an unknown one", "a companion"],
)
def test_another_version_of_a_package_is_advised_in_a_way_that_is_accepted(run, package, way):
    options = Options(probe="probe.py", **way)

    said = causes.in_environment(version(0), run, Invocation(options, PYTHON))

    assert package in said.partition(". ")[2]
    if "kbisect run" in said:
        words = shlex.split(said.partition("kbisect run")[2])
        parsed(run_command.make_context("run", words)).check()
    for flag, field in (("--with ", "with_"), ("--override ", "override")):
        if flag in said and "kbisect run" not in said:
            replace(options, **{field: (package,)}).check()


def test_a_good_end_that_cannot_be_imported_is_not_only_taken_for_a_mix_up():
    crash = replace(raises("TypeError", "Descriptors cannot be created"), imported_from=None)
    compared = compare(FakeTester(lambda name, _: crash if name == "0" else PASSES), None)

    said = advice.about_ends(
        compared, Invocation(Options("probe.py", good="0", bad="8"), PYTHON)
    ).text

    assert "--override PACKAGE==VERSION" in said
