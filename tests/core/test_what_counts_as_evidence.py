"""Exit status 0 means the right commit."""

import random
import sys
from dataclasses import replace

import pytest

from kbisect import cli
from kbisect.core.answer import Ends, NoDifference
from kbisect.core.wheel_check import compare_wheels
from kbisect.model.observation import Limits, Observation, Raised
from kbisect.model.result import Reason
from kbisect.session.tester import Request
from kbisect.store.journal import Record
from kbisect.symptoms import failures, table
from tests.core.fakes import PASSES, prints, raises, search, version
from tests.drivers.test_resuming import HELD, let_go
from tests.notebooks import saved
from tests.toys import BUG, CHECKS, PIP_BUILD, breaks_at
from tests.user import eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "style",
    [
        pytest.param("raised", marks=pytest.mark.full),
        pytest.param("caught", marks=pytest.mark.full),
        "printed",
    ],
)
def test_the_answer_is_where_the_symptom_began_or_a_range_that_holds_it(style):
    """With a second bug before or after it, a reworded message and broken stretches."""
    dice, found = random.Random(0), 0
    for _ in range(300):
        culprit, reworded = sorted(dice.sample(range(1, 41), 2))
        reworded = dice.choice([reworded, 0])
        other = range(*sorted(dice.sample(range(1, 41), 2)))
        other_line = dice.choice([2, 7])
        broken = {
            start + n for start in dice.sample(range(1, 36), 2) for n in range(dice.randrange(5))
        }

        def rule(
            n, culprit=culprit, reworded=reworded, other=other, line=other_line, broken=broken
        ):
            message = "the size is wrong" if n < reworded else "invalid crop"
            if n in broken:
                return (
                    Observation(build_error="no wheel") if n % 2 else raises("ImportError", line=1)
                )
            if n in other and (line < 3 or n < culprit or style != "raised"):
                return raises(message="another bug", line=line)
            if n < culprit:
                return prints("result 1")
            if style == "raised":
                return raises(message=message)
            caught = (raises(message=message).error,) * (style == "caught")
            return prints(f"failed: {message}", caught=caught)

        finding = search(rule, 40)[0]
        found += finding.outcome == "found"
        assert str(culprit) in finding.suspects
    assert found > 40


TWO_BUGS = "import keras\nanswer, other = keras.N < 10, not 4 <= keras.N < 12\n"


@pytest.mark.parametrize(
    "checks",
    [
        "def check(holds):\n    assert holds\ncheck(answer)\ncheck(other)",
        "import unittest\nclass Checks(unittest.TestCase):\n"
        "    def test_answer(self): self.assertTrue(answer)\n"
        "    def test_other(self): self.assertTrue(other)\nunittest.main()",
    ],
)
def test_two_checks_are_two_failures(user, checks):
    user.finds(10, TWO_BUGS + checks)


def test_a_failure_in_a_loop_is_not_passed_by_failing_further_down(user, line):
    probe = (
        TWO_BUGS
        + "for n in range(2):\n    assert answer or not n\n    assert other or keras.N > 9\n"
    )
    assert user.search(probe, status=1).result["suspects"] == line[4:11]


@pytest.mark.parametrize(
    "cells",
    [
        ["%%capture\n" + breaks_at(7)],
        pytest.param(["!false\n!ls nowhere", "!python train.py"], marks=pytest.mark.full),
        pytest.param(["!python -c 'import keras; exit(keras.N >= 7)'"], marks=pytest.mark.full),
    ],
)
def test_an_error_does_not_vanish_in_a_notebook(user, cells):
    user.python = sys.executable
    user.write("train.py", breaks_at(7))
    user.finds(7, saved(*cells), "--backend", "numpy", name="a.ipynb", good=user.history[5])


@pytest.mark.parametrize(
    ("bad_if", "says"),
    [
        (
            "output:invalid crop",
            "print('ok' if N < 5 else 'bad size' if N < 9 else 'invalid crop')",
        ),
        ("warning:invalid crop", "N < 5 or warnings.warn('bad size' if N < 9 else 'invalid crop')"),
        ("value:size", "print('size:', 10 if N < 5 else 13 if N < 9 else 20)"),
    ],
)
def test_a_parent_that_is_unlike_the_good_end_leads_to_a_second_commit(user, line, bad_if, says):
    done = user.finds(9, f"import warnings\nfrom keras import N\n{says}", "--bad-if", bad_if)
    assert [each["culprit"]["id"] for each in done.result["symptoms"]] == [line[9], line[5]]
    top = done.report.partition("Symptom:")[0]
    assert line[5][:12] in top
    assert "bad size" in top or "size = 13" in top


@pytest.mark.parametrize(
    ("files", "probe"),
    [
        ({"lib/limit.py": "N = {}"}, "sys.path.insert(0, 'lib'); from limit import N"),
        pytest.param({"a.cfg": "{}"}, "N = int(open('a' + '.cfg').read())", marks=pytest.mark.full),
        pytest.param(
            {"../elsewhere/n": "{}"},
            "N = int(os.popen('cat ../elsewhere/n').read())",
            marks=pytest.mark.full,
        ),
        ({}, "N = int(os.environ.get('LIMIT'))"),
    ],
)
def test_runs_count_while_what_they_read_is_unchanged(user, files, probe):
    def with_limit(number):
        user.env.update(LIMIT=str(number), UNREAD=str(len(user.journal())))
        for name, text in files.items():
            user.write(name, text.format(number))
        start = f"import os, sys\ndict(os.environ)\n{probe}\n"
        return user.finds(number, start + breaks_at("N")).runs()

    first = with_limit(5)
    with_limit(11)
    made = len(user.journal())

    assert with_limit(5) == first
    assert len(user.journal()) == made


@pytest.mark.full
def test_a_script_behind_shell_scripts_is_an_input(user):
    user.write("go.sh", "sh inner.sh")
    for number in (5, 11):
        user.write("inner.sh", f"python probe.py {number}")
        user.write("probe.py", breaks_at("int(sys.argv[1])"))
        user.finds(number, None, "--command", "sh go.sh", name=None)


@pytest.mark.parametrize(
    "looks",
    [
        "open('data' + '.csv')",
        "assert os.path.exists('data' + '.csv')",
        "assert not os.system('cat d*.csv')",
    ],
)
def test_a_missing_file_is_supplied_and_the_same_command_is_typed(user, looks):
    assert user.search(f"import os\n{looks}\n" + breaks_at(7), status=None).status in (1, 2)
    user.write("data.csv", "1")
    user.finds(7, None)


def test_undoing_an_edit_of_the_probe_brings_its_runs_back(user):
    first = user.finds(7, breaks_at(7)).runs()
    user.finds(3, breaks_at(3))
    assert user.finds(7, breaks_at(7)).runs() == first


def test_a_file_that_changes_during_the_search_stops_it(user):
    user.write("limit", "9")
    user.write("probe.py", HELD.replace("< 9", "< int(open('limit').read())"))
    process = user.start(*user.arguments())
    assert eventually((user.signals / "waiting").exists)
    user.write("limit", "3")
    let_go(user)
    assert "limit changed while the search was running" in user.finish(process, status=3).err
    user.finds(3, None)


def test_large_data_with_other_times_is_the_same_on_another_machine(user):
    data = user.write("data", b"x" * 6_000_000)
    runs = user.finds(7, "open('data').close()\n" + breaks_at(7)).runs()
    earlier, user.out = user.out, user.folder / "moved"
    data.touch()
    assert user.finds(7, None, "--resume-from", earlier).runs() == runs
    assert user.finds(7, None).runs() == runs


@pytest.mark.parametrize(
    ("stored", "wanted", "answers"),
    [
        (replace(PASSES, seconds=50), Limits(timeout=60), True),
        (replace(PASSES, seconds=50), Limits(timeout=10), False),
        (replace(PASSES, steps=500), Limits(steps=100), True),
        (raises(steps=500), Limits(steps=100), False),
        (replace(PASSES, steps=500, nonfinite={"loss": 400}), Limits(steps=100), False),
        (replace(PASSES, timed=True), Limits(nan="loss"), False),
    ],
)
def test_a_stored_run_answers_only_what_it_can(stored, wanted, answers):
    assert Request(version(1), wanted).met_by(Record(1, version(1), "end", stored)) == answers


def test_a_timed_run_is_no_evidence_about_values():
    symptom = search(lambda n: replace(PASSES, values={"x": n // 9}), bad_if="value:x")[0].symptom
    run = replace(PASSES, values={"x": 0})
    assert (symptom.judge(run).value, symptom.judge(replace(run, timed=True))) == ("good", None)


def test_a_culprit_whose_code_never_ran_is_said_so_and_its_parent_repeated(user, history):
    history.commit("Unused", {"keras/core.py": BUG["keras/core.py"]})
    history.steps(1, tag="v3.1.0")
    done = user.finds(1, "import inspect, keras\nassert 'True' in inspect.getsource(keras.works)")
    assert "None of the code that" in done.out
    assert [run["id"] for run in done.runs()].count(history[0]) >= 3
    assert "None of the code" not in user.finds(1, CHECKS).out


def test_a_machine_that_was_slow_for_a_while_blames_nobody():
    made = []

    def rule(n):
        made.append(n)
        unlucky = len(made) < 11 and n >= 12
        return replace(PASSES, seconds=(9 if unlucky else 3) + len(made) % 3 / 100)

    (finding,) = search(rule, bad_if="slower")
    assert finding.symptom.timed
    assert finding.culprit is None


def test_a_commit_that_only_adds_a_requirement_is_a_suspect(user, history, index):
    index.add("extra", "1.0", {"extra.py": ""})
    metadata = 'open("METADATA", "a").write(open("requirements.txt").read())\n'
    history.commit("Read them", {"pip_build.py": metadata + PIP_BUILD, "requirements.txt": ""})
    history.steps(1)
    history.commit("Require", {"requirements.txt": "Requires-Dist: extra\n"})
    history.steps(1, tag="v3.1.0")
    probe = "import importlib.util, keras\nassert not importlib.util.find_spec('extra')"
    assert "None of the code" not in user.finds(3, probe).out


def test_an_error_without_frames_and_a_stop_without_warnings_are_described():
    run = Observation(exit_code=1, error=Raised("ModuleNotFoundError", "No module named 'a'"))
    compare_wheels(
        NoDifference(Ends(version(0), version(1), run, run), Reason.BOTH_BAD), None, None, None
    )
    assert failures.happened(Observation(stopped="symptom")) == "stopped at the symptom"


def test_a_bug_of_kbisects_own_gets_status_3_and_a_log(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(table, "parse", lambda *_: [][0])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("KBISECT_CACHE", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["kbisect", "run", "probe.py"])
    with pytest.raises(SystemExit, match="3"):
        cli.main()
    (log,) = tmp_path.glob("*.log")
    assert f"attach {log}" in capsys.readouterr().err
    assert "IndexError" in log.read_text()
