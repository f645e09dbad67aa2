"""A reproducer fails by the user's own symptom, and says so when kbisect itself is at fault."""

import subprocess
import sys

import pytest

from kbisect.followups.shrink.checks import telling_apart

PADDING = "".join(f"print({number})\n" for number in range(30))


def keras(name, accuracy):
    return f"def name():\n    return {name!r}\ndef evaluate(data):\n    return {accuracy}\n"


def begin(history, source):
    history.git("tag", "--delete", "v3.0.0")
    history.commit("Begin", {"keras/core.py": source}, tag="v3.0.0")


def status_with(user, source):
    user.write("empty/keras.py", source)
    script = user.write("empty/reproducer.py", (user.out / "reproducer.py").read_text())
    return subprocess.run([sys.executable, "-B", script], cwd=script.parent).returncode


@pytest.mark.slow
@pytest.mark.parametrize("padding", ["", PADDING], ids=["a slice", "a replay"])
def test_a_harmless_change_of_the_same_commit_is_not_checked(user, history, padding):
    begin(history, keras("dense", 0.9))
    history.commit("Break it", {"keras/core.py": keras("dense_1", 0.1)}, tag="v3.1.0")
    user.write("data.json", "[0.5, 0.25]")
    probe = f"""\
import json, keras
{padding}data = json.load(open('data.json'))
name = keras.name()
accuracy = keras.evaluate([data, name])
percent = 100 * accuracy
assert percent > 80
"""
    user.finds(2, probe, "--shrink")

    assert [status_with(user, keras(*each)) for each in [("dense_1", 0.9), ("dense", 0.1)]] == [
        0,
        1,
    ]


def test_a_check_names_its_quantity_and_both_values():
    good = {"history.history['loss'][-1]": "9.0", "history.history['age_loss'][-1]": "0.5"}
    bad = {"history.history['loss'][-1]": "0.001", "history.history['age_loss'][-1]": "50.3"}
    check = telling_apart([good], bad, nan=False, symptom="it prints `age_loss 50.3`")[0]

    class history:
        history = {"age_loss": [50.25]}  # noqa: RUF012

    with pytest.raises(AssertionError, match=r"age_loss is 50.25 \(good: 0.5, bad: 50.3\)"):
        exec(check.plain(has_numpy=False), {"history": history})


def test_a_check_passes_on_every_version_that_works():
    goods = [{"loss": "1.0", "name": "'a'"}, {"loss": "1.7", "name": "'b'"}]
    (check,) = telling_apart(goods, {"loss": "3.0", "name": "'c'"}, nan=False)
    for loss in (1.0, 1.7):
        exec(check.plain(has_numpy=False), {"loss": loss})
    with pytest.raises(AssertionError):
        exec(check.plain(has_numpy=False), {"loss": 3.0})


@pytest.mark.slow
def test_recording_takes_nothing_from_a_generator(user, history):
    fit = "def fit(x):\n    assert len(list(x)) == 3\n"
    begin(history, fit)
    history.commit("Break", {"keras/core.py": f"{fit}    raise KeyError('x')\n"}, tag="v3.1.0")

    user.finds(2, "import keras\nkeras.fit(n for n in range(3))\n", "--shrink")

    (recorded,) = (each["run"] for each in user.journal() if "calls" in each["run"]["hooks"])
    assert recorded["error"]["type"] == "KeyError"


@pytest.mark.slow
def test_a_fault_of_the_recorder_is_not_blamed_on_the_data(user, history):
    begin(history, "def fit(x):\n    pass\n")
    history.commit("Break", {"keras/core.py": "def fit(x):\n    x.rows[3]\n"}, tag="v3.1.0")
    user.write("rows.txt", "1\n")
    probe = """\
import keras
class Rows(dict):
    def __iter__(self):
        raise RuntimeError
    rows = open("rows.txt").readlines()
keras.fit(Rows(rows=open("rows.txt").read()) if open("rows.txt") else None)
"""
    done = user.finds(2, probe, "--shrink")

    assert "kbisect has a fault in recording" in done.out
    assert "needs your data" not in done.out
