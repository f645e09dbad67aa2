"""The first command works on a script as its author wrote it, and ends with the next step."""

import re
import shlex
import subprocess
import sys

import pexpect
import pytest

from tests.toys import BUG, CHECKS, breaks_at
from tests.user import have_package

slow = pytest.mark.slow
NOISE = """\
import datetime, os, keras
print("Keras", keras.__version__, "from", keras.__file__)
print("started", datetime.datetime.now(), "as", os.getpid(), object())
"""


def test_a_script_that_only_prints(user):
    done = user.finds(7, NOISE + "print(type([] if keras.N >= 7 else ''))")
    said = "Symptom: it prints `<class 'list'>` in place of `<class 'str'>`"
    assert done.err.index(said) < done.err.index("Looking for")


def test_a_script_that_prints_the_error_it_caught(user):
    probe = "import keras\ntry:\n    assert keras.N < 5, f'wording {chr(97 + keras.N)}'\n"
    done = user.finds(5, probe + "except Exception as error:\n    print(error)")
    assert "the script catches AssertionError" in done.out


def test_what_keras_logs_ranks_below_what_the_script_prints(user, history):
    history.commit(
        "Logs", {"keras/core.py": "def works():\n    print('Found none')\n    return True\n"}
    )
    history.steps(2, tag="v3.1.0")
    done = user.finds(3, "import keras\nkeras.works()\nprint(keras.N > 2)")
    assert "were not searched: it prints `Found none`" in done.out


@slow
def test_a_commit_that_reshuffles_random_numbers_is_not_blamed(user):
    probe = "import random, keras\nkeras.N < 4 or random.random()\nprint('score', random.random())"
    assert user.search(NOISE + probe, status=1).result["outcome"] == "no-difference"


@slow
def test_each_run_has_a_recorded_seed_and_the_scripts_own_seed_wins(user):
    user.python = sys.executable
    probe = """\
import random, numpy, torch
print("a:", random.random(), ", b:", numpy.random.rand(), ", c:", torch.rand(1))
print("d:", numpy.random.default_rng().random())
random.seed(3)
print("own:", random.random())
"""
    user.finds(12, probe + breaks_at(12), "--backend", "torch", good=user.history[11])

    runs = [record["run"] for record in user.journal()]
    seeds = [run["seed"] for run in runs]
    assert seeds[0] == seeds[1] and len(set(seeds)) > 2
    for name in "abcd":
        assert len({(run["seed"], run["values"][name]) for run in runs}) == len(set(seeds))
        assert len({run["values"][name] for run in runs}) == len(set(seeds))
    assert len({run["values"]["own"] for run in runs}) == 1


def test_the_good_version_may_be_the_one_that_raises(user):
    done = user.finds(7, "import keras\nassert keras.N >= 7, 'too large'")
    assert "only the good version fails, with AssertionError: too large" in done.out
    assert "If you swapped the two" in done.out


@slow
def test_a_backend_that_fits_goes_on_the_side(user, history, index):
    packages = user.own_python()
    (packages / "jax.py").write_text("")
    (packages / "mine.py").write_text("")
    have_package(packages, "jax", "0.7.2")
    index.add("jax", "0.4.35", {"jax.py": "spmd_mode = 1\n"})
    history.commit("Fit", {"keras/core.py": "import jax\ndef works():\n    return jax.spmd_mode\n"})
    history.steps(3, tag="v3.1.0")
    probe = "import mine\n" + CHECKS + breaks_at(3)

    done = user.finds(3, probe, good=history[1])

    assert "the runs use jax==0.4.35, installed on the side" in done.report
    assert (packages / "jax.py").read_text() == ""
    assert user.finds(3, probe, good=history[1]).runs() == done.runs()


@pytest.mark.parametrize(
    ("probe", "hint"), [("import keras_hub", "Install keras-hub for"), ("open('a.csv')", "--setup")]
)
@pytest.mark.parametrize("good", ["v3.0.0", None])
@pytest.mark.slow
def test_a_fault_in_the_users_set_up_is_a_usage_error(user, probe, hint, good):
    done = user.search(f"import keras\n{probe}", status=2, good=good)
    assert hint in done.err
    assert "Not a regression" not in done.text


def test_the_last_screen_has_the_answer_and_the_next_step(user, history):
    unused = {"keras/unused.py": "def f():\n    pass\n"}
    long = {"keras/core.py": "def works():\n" + "    pass\n" * 80 + "    return False\n"}
    history.commit("Guilty", long | unused, tag="v3.1.0")
    done = user.finds(1, CHECKS)

    screen = "\n".join(done.out.splitlines()[-20:])
    for part in (
        history[1][:12],
        "Symptom",
        "came with keras 3.1.0",
        "worked with 3.0.0",
        "Report:",
    ):
        assert part in screen
    assert "pip install 'keras==3.0.0'" in screen
    assert "unused.py" not in done.out
    assert not re.search(r"\b(shipped|hunks?|ends?)\b", done.text + done.report)


@slow
def test_explain_advises_a_newer_release_that_is_clean(user, history):
    history.commit("Guilty", BUG, tag="v3.1.0")
    history.commit("Fix", {"keras/core.py": "def works():\n    return 1\n"}, tag="v3.2.0")
    done = user.finds(1, CHECKS, "--explain")
    assert "Your script worked with 3.2.0" in done.out
    assert "install 'keras==3.2.0'" in done.out
    assert "untested" not in done.out + user.finds(1, None).out


def test_a_bug_that_came_and_went_is_found_between_the_ends(user, history):
    for minor in (1, 2, 3):
        history.steps(2, tag=f"v3.{minor}.0")
    done = user.finds(3, "import keras\nassert keras.N not in (3, 4)", bad="3.3")
    assert "came and went" in done.out


def test_a_mistyped_ref_leaves_no_folder_and_gets_the_likely_one(user, history):
    for minor in (6, 7, 12, 13):
        history.steps(1, tag=f"v3.{minor}.0")
    user.out = user.folder / "new" / "out"
    assert "nearest names are v3.6.0" in user.search(CHECKS, good="3.66", bad="3.7", status=2).err
    assert not user.out.parent.exists()


def test_check_shows_how_the_output_differs(user, line):
    user.write("probe.py", NOISE + "print('shape', (keras.N // 7, 3))")
    where = ["--repo", line.folder, "--python", user.python]
    table = " ".join(user.kbisect("check", *where, "probe.py", "3.0", line[1], "3.1").out.split())
    assert re.search(
        r"good .* good .* differs .* `shape \(1, 3\)` in place of `shape \(0, 3\)`", table
    )


def run_as_printed(user, text, which="run"):
    command = re.findall(rf"(?m)^ +kbisect ({which} .*)$", text)[-1]
    return user.kbisect(*shlex.split(command))


@slow
def test_suggested_commands_run_as_printed(user, history, index):
    (user.own_python() / "only_here.py").write_text("")
    history.steps(1, tag="v3.1.0")
    history.steps(1, tag="v3.2.0")
    for minor in range(2):
        index.add_keras(f"3.{minor}.0", minor)
    probe = "import only_here, keras\nprint('loss:', 'nan' if keras.N == 1 else 1)\n"

    swapped = user.search(probe, good="3.1", bad="3.0", status=1)
    assert history[1][:12] in run_as_printed(user, swapped.out).out
    release = user.search(None, "--releases")
    assert history[1][:12] in run_as_printed(user, release.out).out
    assert "reproducer.py shows it" in run_as_printed(user, release.out, "shrink").out
    index.add_keras("3.2.0", 2)
    user.finds(1, None)
    paused = user.kbisect("explain", user.out, "--budget", "0.001", status=4)
    explained = run_as_printed(user, paused.out, "explain")
    assert f"first fixed commit is {history[2][:12]}" in run_as_printed(user, explained.out).out


@slow
def test_the_page_of_a_nan_plots_it_and_goes_to_a_file_on_a_terminal(user):
    probe = "import keras\nfor n in range(40):\n"
    probe += "    print('loss:', 1e300 * (9.0**n if keras.N > 6 else 1))"
    user.finds(7, probe)
    arguments = ["-m", "kbisect", "report", str(user.out), "--format", "html"]
    said = pexpect.spawn(sys.executable, arguments, env=user.env, encoding="utf-8").read()
    assert f"Wrote {user.out / 'report.html'}" in said
    page = (user.out / "report.html").read_text()
    assert (page.count("<polyline"), page.count("✖ NaN")) == (2, 1)


def test_the_report_lists_the_packages_that_the_script_imports(user):
    packages = user.own_python()
    (packages / "keras_hub.py").write_text("")
    have_package(packages, "keras_hub", "0.18.1")
    assert re.search(
        r"keras-hub(.|\n)*0\.18\.1", user.finds(12, "import keras_hub\n" + breaks_at(12)).report
    )


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("--bad-i", "--bad-if"), ("--bad-if v", "value:"), ("--repo REPO --good 3.1", "3.1.0")],
)
def test_the_shell_completes(user, line, typed, offered):
    words = f"kbisect run {typed}".replace("REPO", str(line.folder))
    asking = {
        "_KBISECT_COMPLETE": "bash_complete",
        "COMP_WORDS": words,
        "COMP_CWORD": str(words.count(" ")),
    }
    done = subprocess.run(
        [sys.executable, "-m", "kbisect"], env=user.env | asking, capture_output=True, text=True
    )
    assert done.stdout.split() == [f"plain,{offered}"]
