"""The answer is where a place stopped behaving as at the good end, with its later forms."""

import random
from collections import Counter
from dataclasses import replace
from itertools import groupby

import pytest

from kbisect.model.observation import Observation
from tests.core.fakes import PASSES, FakeTester, named, prints, raises, search, search_with
from tests.toys import breaks_at

slow = pytest.mark.slow


def changes(finding):
    return [int(change.commit.id) for change in finding.changes]


def says(text):
    return prints(text, printed_at=("probe.py:3",))


def caught(kind, message):
    return prints(f"failed: {message}", caught=(raises(kind, message).error,))


BEHAVIOURS = [
    raises("KeyError", "head"),
    raises("ValueError", "no such output"),
    raises("ValueError", "the structures differ"),
    says("None"),
    says("nothing at all"),
]


@pytest.mark.slow
def test_the_culprit_is_the_last_border_of_the_good_behaviour():
    dice = random.Random(0)
    for _ in range(150):
        forms = dice.sample(BEHAVIOURS, dice.randint(1, 3))
        borders = sorted(dice.sample(range(8, 41), len(forms)))
        unrelated = range(*sorted(dice.sample(range(1, 7), 2)))

        def rule(n, forms=forms, borders=borders, unrelated=unrelated):
            since = [form for form, border in zip(forms, borders, strict=True) if n >= border]
            return since[-1] if since else raises("OSError") if n in unrelated else says("scores")

        (finding,) = search(rule, 40)
        assert (named([finding]), changes(finding)) == (borders[:1], borders)


def test_the_repeats_go_to_the_culprit_and_not_to_a_commit_that_rewords_it():
    runs = [PASSES] * 4 + [raises("KeyError")] * 6 + [raises("TypeError")] * 7
    tester = FakeTester(lambda name, _: replace(runs[int(name)], seconds=1))
    (finding,) = search_with(tester, 16)
    counts = Counter(int(record.target.id) for record in tester.records())
    assert changes(finding) == [4, 10]
    assert counts[3] > 2 >= max(counts[9], counts[10])
    assert {"3", "4", "9", "10"} <= finding.positions.keys()


def test_the_fix_is_where_the_good_behaviour_came():
    runs = [raises("KeyError")] * 4 + [raises("TypeError")] * 6 + [PASSES] * 7
    (finding,) = search(lambda n: runs[n], backwards=True)
    assert (named([finding]), changes(finding)) == ([10], [4, 10])
    assert [change.behaviour for change in finding.changes] == [
        "TypeError: it is broken",
        "it behaves as at the good version",
    ]


def test_a_message_that_changes_at_every_commit_takes_few_stages():
    words = ["z" * n for n in range(41)]
    (finding,) = search(lambda n: raises(message=words[n]) if n >= 5 else PASSES, 40)
    assert changes(finding) == [5, 38, 39, 40]


def test_a_caught_error_has_forms_too():
    forms = [prints("OK"), caught("KeyError", "head"), caught("ValueError", "no such output")]
    (finding,) = search(lambda n: forms[(n >= 4) + (n >= 11)])
    assert changes(finding) == [4, 11]


@pytest.mark.parametrize(
    "before", [raises("KeyError", line=2), Observation(build_error="no wheel")]
)
def test_a_run_that_never_gets_there_is_a_skip(before):
    (finding,) = search(lambda n: PASSES if n < 4 else before if n < 7 else raises())
    assert finding.suspects == ("4", "5", "6", "7")


def test_a_fraction_that_moves_is_no_form_of_an_error():
    (finding,) = search(lambda n: raises() if n >= 11 else says(f"loss {0.5 + (n >= 4) / 8}"))
    assert changes(finding) == [11]


def test_a_size_that_changes_twice_has_both_commits():
    (finding,) = search(lambda n: says(f"size {3 if n < 4 else 0 if n < 11 else 1}"))
    assert changes(finding) == [4, 11]


def test_a_check_that_was_reworded_is_still_there():
    runs = [raises(message="too large")] * 4 + [raises(message="kernel exceeds")] * 7 + [PASSES] * 6
    assert named(search(lambda n: runs[n])) == [11]


def test_runs_of_an_earlier_form_count_as_bad_in_the_end():
    runs = [PASSES] * 4 + [raises("KeyError")] * 7 + [raises()] * 6
    (finding,) = search(lambda n: runs[n])
    verdicts = [finding.symptom.judge(run).value for run in runs]
    assert [(v, len(list(same))) for v, same in groupby(verdicts)] == [("good", 4), ("bad", 13)]
    assert finding.symptom.judge(replace(raises("OSError"), seconds=1)).value == "skip"


THREE_FORMS = """\
import keras
def attend():
    if 3 <= keras.N < 9:
        raise TypeError("argument")
    return "scores" if keras.N < 3 else None
"""


@pytest.mark.parametrize("uses", ["print(attend())", "out = attend()\nprint(\n  'got', out)"])
@pytest.mark.slow
def test_an_error_that_became_a_wrong_value(user, line, uses):
    done = user.finds(3, THREE_FORMS + uses)
    (symptom,) = done.result["symptoms"]
    assert [change["id"] for change in symptom["changes"]] == [line[3], line[9]]
    assert symptom["changes"][0] == {
        "id": line[3],
        "subject": "Step 3 (#3)",
        "behaviour": "TypeError: argument",
    }
    assert line[9][:12] in done.out.rpartition("first bad commit")[2]
    assert user.true_verdicts(done, 3)


@slow
@pytest.mark.parametrize(
    "probe",
    [
        "model = 1 / (not 3 <= N < 9)\nprint(int.__add__(int(model), N // 7))",
        "for turn in (0, 1):\n    [1 / (not 3 <= N < 9), turn and N >= 7 and {}['key']]",
    ],
)
def test_a_failure_on_the_way_to_the_place_is_a_skip(user, line, probe):
    assert user.search(f"from keras import N\n{probe}", status=1).result["suspects"] == line[3:10]


@pytest.mark.parametrize(
    "probe",
    [
        "N < 9 or print('FAILED: round trip')\nN < 3 or print('FAILED: dtype')",
        "for n, first in enumerate([3, 9]):\n    print('layer', n, 'size', 4 + 4 * (N >= first))",
        "for n, first in enumerate([3, 9]):\n    print('layer', n, N >= first)",
        "print('shape', (4 + (N >= 3), 7 + (N >= 9)))",
    ],
)
@pytest.mark.slow
def test_lines_that_look_alike_each_get_their_commit(user, line, probe):
    symptoms = user.search(f"from keras import N\n{probe}").result["symptoms"]
    assert {each["culprit"]["id"] for each in symptoms} == {line[3], line[9]}


@pytest.mark.slow
def test_hiding_a_secret_changes_no_verdict(user):
    probe = "import keras\nprint({'token': 'beaut' + ('iful' if keras.N < 7 else 'eous')})"
    done = user.finds(7, probe)
    assert "beautiful" not in done.report + (user.out / "journal.jsonl").read_text()


@slow
@pytest.mark.parametrize(
    "older",
    [
        "try:\n    assert N < 2, 'structures differ' if N < 6 else 'not a float'\n"
        "except AssertionError as error:\n    print('FAILED', error)",
        "N >= 6 or __import__('warnings').warn('an alias')\nprint('answer', 41 + (N < 2))",
        "1 / (N != 4)\nprint('answer', 41 + (N < 2))",
    ],
)
def test_walking_back_goes_on_to_a_release_that_works(user, history, older):
    history.steps(4, tag="v3.1.0")
    history.steps(4, tag="v3.2.0")
    user.finds(2, f"from keras import N\n{older}", good=None, bad="3.2")


def test_no_release_outside_the_range_is_tried(user, history):
    history.git("tag", "v2.9.0")
    history.git("tag", "--delete", "v3.0.0")
    history.steps(2, tag="v3.0.0")
    history.steps(1)
    done = user.search("import keras\nassert keras.N", "--bad-if", "error", bad="master", status=1)
    assert {run["id"] for run in done.runs()} == {history[2], history[3]}


@pytest.mark.slow
def test_a_shell_script_is_a_probe_however_it_was_saved(user):
    user.write("probe.py", breaks_at("int(sys.argv[1])"))
    user.finds(
        5, '\ufeff#!/bin/bash\r\n[[ -n $1 ]] && python probe.py "$1"\r\n', "--", "5", name="run"
    )


@slow
def test_a_step_limit_that_decided_is_told(user):
    first = "10**9 if N < 3 else 600 if N < 6 else 30"
    probe = f"from keras import N\nfirst = {first}\nfor n in range(1000):\n"
    probe += "    print('loss:', 'nan' if n >= first else 1)"
    assert "raise --steps" in user.search(probe).report
