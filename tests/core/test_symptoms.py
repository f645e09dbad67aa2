import pytest

from kbisect.symptoms import bounds
from kbisect.symptoms.kinds import automatic
from tests.toys import breaks_at
from tests.user import and_in_full

pytestmark = pytest.mark.slow

ENDLESS_LOOP = """\
import itertools, keras
for step in itertools.count(1):
    print(f"auc: nan, loss: {'nan' if keras.N >= 8 and step >= 50 else 1 / step}")
"""


def test_an_endless_loop_is_stopped_at_its_nan_or_at_a_multiple_of_that_step(user):
    done = user.finds(8, ENDLESS_LOOP)
    assert "Symptom: loss becomes NaN" in done.out
    assert "loss is NaN in print 50" in done.report
    assert "good after 150 steps: 3 times as far" in done.report


def test_a_nan_that_moves_from_a_metric_to_the_loss_is_the_same_symptom(user):
    probe = "import keras\nprint('iou:', 'nan' if keras.N >= 9 else 1)\n"
    probe += "print('loss:', 'nan' if keras.N >= 4 else 1)"
    assert "loss is NaN" in user.finds(4, probe).report


def test_steps_sets_how_far_a_good_run_goes(user):
    done = user.finds(8, ENDLESS_LOOP, "--steps", "60", "--bad-if", "nan")
    assert "stopped after 60 steps" in done.report


def test_lists_other_differences_and_reuses_the_ends(user):
    probe = breaks_at(4, "import warnings; warnings.warn(f'The structure of {keras.N} is off')")
    probe += "print('total:', 28 if keras.N >= 9 else 14)\n"
    done = user.search(probe, "--bad-if", "error", status=1)

    assert "--bad-if 'warning:The structure of'" in done.out
    assert "total is 28, not 14\n    --bad-if value:total" in done.out

    assert len(user.finds(4, probe, "--bad-if", "warning:The structure of").runs("end")) == 2
    user.finds(4, probe, "--bad-if", "warning")
    user.finds(9, probe, "--bad-if", "value:total")


def test_output_ends_the_run_that_prints_it(user):
    probe = breaks_at(5, "print('Falling back to CPU'); time.sleep(600)")
    user.finds(5, probe, "--bad-if", "output:(?i)falling back")


def test_a_value_that_moves_twice_is_only_partly_explained(user):
    probe = "import keras\nprint('score =', 10 + 3 * (keras.N >= 3) + 7 * (keras.N >= 8))"
    done = user.finds(8, probe, "--bad-if", "value:score")
    assert "explains only 70% of the gap" in done.out


@pytest.mark.parametrize(
    ("printed", "reason"),
    [("'score:', random.SystemRandom().random()", "too-noisy"), ("'other:', 1", "no-value")],
)
def test_a_value_that_cannot_tell_the_ends_apart_names_nothing(user, printed, reason):
    done = user.search(
        f"import keras, random\nprint({printed})", "--bad-if", "value:score", status=1
    )
    assert done.result["reason"] == reason


@pytest.mark.parametrize(
    ("symptom", "cost"), [("memory", "held = b'x' * 200_000_000"), ("slower", "time.sleep(3)")]
)
def test_costs_are_judged_only_on_plain_runs(user, symptom, cost):
    done = user.finds(12, breaks_at(12, cost), "--bad-if", symptom, "--jobs", "2")

    assert "Running 1 at a time" in done.err
    judged = [record["run"] for record in user.journal()[2:]]
    assert len(judged) == len(done.runs())
    assert all(run["timed"] and not run["traced"] and not run["warm"] for run in judged)


def test_a_hang_is_reported_with_the_stuck_stack(user):
    probe = "def wait_for_ever():\n    time.sleep(600)\n" + breaks_at(12, "wait_for_ever()")
    done = user.finds(12, probe, "--timeout", "3")
    assert "does not end within 3.0 s" in done.out
    assert "line 2 in wait_for_ever" in done.report


@pytest.mark.full
def test_a_stalled_bad_end_gets_its_time_limit_from_the_good_end(user, monkeypatch):
    import kbisect

    monkeypatch.setattr(automatic, "STALL_SECONDS", 1)
    monkeypatch.setattr(bounds, "hang_timeout", lambda good: good.seconds + 3)
    monkeypatch.setenv("KBISECT_CACHE", user.env["KBISECT_CACHE"])
    monkeypatch.chdir(user.folder)
    probe = user.write("probe.py", breaks_at(12, "time.sleep(600)"))

    result = kbisect.run(
        probe, good="3.0", bad="3.1", repo=user.history.folder, python=user.python, out=user.out
    )

    assert result.culprit.id == user.history[12]
    at_bad_end = [r["run"] for r in user.journal() if r["target"]["id"] == user.history[12]]
    assert [run["stopped"] for run in at_bad_end[:2]] == ["stall", "timeout"]


def test_a_timeout_is_a_skip_when_the_bad_end_fails_otherwise(user, line):
    done = user.finds(10, breaks_at(10) + "time.sleep(600 * (keras.N == 6))", "--timeout", "3s")
    assert [run["verdict"] for run in done.runs() if run["id"] == line[6]] == ["skip"]


def test_a_native_crash_is_a_symptom_with_its_python_stack(user):
    done = user.finds(6, "def crash():\n    os.abort()\n" + breaks_at(6, "crash()"))
    assert "crashed with SIGABRT" in done.out
    assert "line 2 in crash" in done.report


@pytest.mark.parametrize(
    "mishap", ["os.kill(os.getpid(), 9)", "raise RuntimeError('CUDA out of memory')"]
)
def test_a_run_that_the_machine_spoils_is_made_again(user, mishap):
    once = f"if keras.N == 6 and not os.system('mkdir $SIGNALS/once'):\n    {mishap}\n"
    done = user.finds(7, breaks_at(7) + once)
    assert {run["verdict"] for run in done.runs() if run["id"] == user.history[6]} == {"good"}


def test_runs_that_are_always_killed_stop_the_search_without_a_verdict(user):
    done = user.search(breaks_at(7, "os.kill(os.getpid(), 9)"), status=3)
    assert "no verdict on Keras" in done.err
    assert not user.journal()


def test_a_person_gives_the_verdicts_and_can_undo_one(user, line):
    user.write("probe.py", "import keras\nprint('picture', keras.N)")
    process, slips = user.start(*user.arguments("--ask")), ["good", "undo"]
    for said in process.stderr:
        if "Its last line: picture" in said:
            number = int(said.split()[-1])
            truth = "bad" if number >= 5 else "good"
            print(
                slips.pop(0) if slips and 0 < number < 12 else truth, file=process.stdin, flush=True
            )

    assert user.finish(process).culprit == line[5]
    assert not slips


EVERY_OTHER_RUN = """\
import os, keras
runs = f"$SIGNALS/runs-{keras.N}"
count = int(os.popen(f"echo >> {runs}; wc -l < {runs}").read())
assert keras.N < 5 or (count + (keras.N < 12)) % 2 == 0
"""


@pytest.mark.parametrize("option", and_in_full("--flaky", "--cold", "--verbose"))
def test_a_flaky_probe_is_noticed_with_or_without_the_flag(user, option):
    done = user.finds(5, EVERY_OTHER_RUN, option)
    assert done.result["confidence"] >= 0.97
    assert "The bug shows only sometimes" in done.report
