"""Shortcuts that save runs and steps, and the signs of chance that turn them off."""

from dataclasses import replace
from itertools import count

import pytest

from kbisect.probe.sources import leaves_to_chance
from kbisect.runner import hardware
from kbisect.symptoms.chance import ChanceHints
from tests.core.fakes import PASSES, FakeTester, named, raises, search_with
from tests.toys import breaks_at
from tests.user import lacks

slow = pytest.mark.slow
CALLBACKS = """\
class CallbackList:
    def on_train_batch_end(self, batch, logs=None):
        pass
"""
# The loss is other from `drifts` on, and turns NaN at step 100 from 9 on.
TRAINS = """\
import itertools, keras, keras.callbacks
for step in itertools.count():
    loss = float("nan") if keras.N >= 9 and step >= 99 else (1 + (keras.N >= {drifts})) / (step + 1)
    keras.callbacks.CallbackList().on_train_batch_end(step, {{"loss": loss}})
"""


@pytest.mark.parametrize(
    ("text", "by_chance"),
    [
        ("x = np.random.default_rng(0).random(3)", False),
        ("keras.utils.set_random_seed(0)\nnp.random.rand(3)", False),
        ("np.random.rand(3)", True),
        ("np.random.default_rng()", True),
        ("from random import choice", True),
        ("random.seed(0)\nrandom.SystemRandom()", True),
        ("Data(workers=2)", True),
        ("start = time.time()", True),
    ],
)
def test_signs_of_chance_in_the_text(text, by_chance):
    assert leaves_to_chance(text) is by_chance


def runs_of(run, hints=None):
    """Of a search for a steady bug, whose runs take ten minutes."""
    ends_so = lambda n: raises() if n >= 7 else PASSES  # noqa: E731
    tester = FakeTester(lambda name, _: run(replace(ends_so(int(name)), seconds=600)))
    assert named(search_with(tester, hints=hints)) == [7]
    return len(tester.requests)


def test_a_sign_of_chance_buys_more_runs_and_repeated_numbers_fewer():
    words = (f"word {'z' * n}" for n in count())
    logs = {"loss": [1.2345 / n for n in range(1, 9)]}
    usual = runs_of(lambda run: run)

    assert runs_of(lambda run: replace(run, entropy=True)) > usual
    assert runs_of(lambda run: replace(run, devices=("GPU:0",))) > usual
    assert runs_of(lambda run: run, ChanceHints(possible=True)) > usual
    assert runs_of(lambda run: replace(run, lines=(next(words),))) > usual
    assert runs_of(lambda run: replace(run, first_logs=logs)) < usual


@pytest.mark.slow
def test_random_bytes_are_seen_and_the_last_pair_runs_in_new_interpreters(user, line):
    user.finds(7, "import os\nos.urandom(1)\n" + breaks_at(7), "--jobs", "1")
    assert all(record["run"]["entropy"] for record in user.journal())
    assert user.ran_plain() >= {line[6], line[7]}


@slow
def test_a_bug_that_half_of_all_seeds_show_is_compared_under_one_of_those(user):
    user.finds(7, "import keras, random\nassert keras.N < 7 or random.random() < 0.5")


@slow
@pytest.mark.parametrize("drifts", [9, 3])
def test_long_training_is_cut_short_by_guesses_that_never_decide(user, history, drifts):
    history.commit("Callbacks", {"keras/callbacks.py": CALLBACKS})
    history.steps(15, tag="v3.1.0")

    user.finds(9, TRAINS.format(drifts=drifts), good=history[1])

    records = [(history.commits.index(r["target"]["id"]), r["run"]) for r in user.journal()]
    guesses = [(number, run["guess"], run["steps"]) for number, run in records if run["guess"]]
    assert guesses
    assert all(guess == (guess[0], "bad" if guess[0] >= drifts else "good", 5) for guess in guesses)
    whole = {number: run["steps"] for number, run in records if not (run["warm"] or run["guess"])}
    assert (whole[8], whole[9]) == (300, 100)


@slow
@pytest.mark.parametrize("view", ["1", "0"])
def test_the_ends_share_the_cores_only_where_that_is_safe(user, view):
    user.env["KBISECT_PRIVATE_VIEW"] = view
    if hardware.cores() < 2 or hardware.free_memory() < 8e9:
        lacks("this machine has no room for a second run")
    probe = """\
import os, pathlib, time, keras
signals = pathlib.Path(os.environ["SIGNALS"])
(signals / str(keras.N)).touch()
for _ in range(200 * (keras.N == 12)):
    if (signals / "0").exists():
        print("together: 1")
        break
    time.sleep(0.01)
"""
    for more, together in (([], True), (["--timeout", "60"], False)):
        for signal in user.signals.iterdir():
            signal.unlink()
        user.finds(12, probe + breaks_at(12), "--fresh", *more)
        ends = (record["run"] for record in user.journal() if record["phase"] == "end")
        assert any("together" in run["values"] for run in ends) is together
