"""Advice agrees with every run, and suggested commands run as printed."""

import re
import shlex
import zipfile

import pytest

from tests.toys import BUG, CHECKS, FIX, breaks_at
from tests.user import have_package, site_packages

slow = pytest.mark.slow


def test_the_headline_says_that_the_good_end_fails(user, line):
    done = user.finds(5, "import keras, math\ngetattr(math, 'Inf' if keras.N < 5 else 'inf')")
    assert "## The script fails at v3.0.0, which you called good, and passes at v3" in done.report
    assert "pip install" not in done.report


@pytest.fixture
def moved_on(user, history, index):
    """Up to commit 3 Keras uses a name that the user's `lib` no longer has. The bug comes at 2."""
    old = {"lib/__init__.py": "Inf = inf = 1\n"}
    new = "inf = 1\ndef __getattr__(name):\n    raise AttributeError('it went in 2.0')\n"
    for number in ("1.0", "1.1"):
        index.add("lib", number, old)
    index.add("lib", "2.0", {"lib/__init__.py": new})
    zipfile.ZipFile(index.add("lib", "2.1", {"lib/__init__.py": new})).extractall(user.own_python())
    index.add("follower", "1.0", {"follower.py": ""}, ["lib"])
    follower = index.add(
        "follower", "2.0", {"follower.py": "import lib\nassert 'Inf' not in vars(lib)"}, ["lib>=2"]
    )
    zipfile.ZipFile(follower).extractall(site_packages(user.python))
    uses = "import lib\ndef works():\n    return lib.{}\n"
    history.commit("Uses it", {"keras/core.py": uses.format("Inf")}, tag="v3.1.0")
    history.steps(2)
    history.commit("Follows", {"keras/core.py": uses.format("inf")}, tag="v3.2.0")
    return CHECKS + "import follower\nprint('size', 1 + (keras.N >= 2))"


@slow
def test_a_package_that_has_moved_on_is_fitted_to_the_good_end(user, moved_on):
    done = user.finds(2, moved_on, good="3.1", bad="3.2")
    assert "Your lib 2.1 does not fit these versions of Keras, so the runs use lib==1.1" in done.out
    assert "install 'keras==3.0.0'" in done.out
    assert "worked with 3.0.0 in your environment" in done.out
    assert user.finds(2, None, good="3.1", bad="3.2").runs() == done.runs()


def suggested(text):
    return [shlex.split(line) for line in re.findall(r"(?m)^ +kbisect (.*)$", text)]


def follow(user, done, status=0):
    return user.kbisect(*suggested(done.text)[-1], status=status)


@slow
@pytest.mark.full
def test_with_leads_to_override_which_keeps_the_other_packages(user, history, moved_on):
    packages = site_packages(user.python)
    (packages / "mine.py").write_text("")
    have_package(packages, "mine", "1.0")
    ends = {"good": "3.1", "bad": "3.2"}
    refused = user.search("import mine\n" + moved_on, "--with", "lib<2", status=2, **ends)
    assert "--override 'lib<2'" in refused.err
    assert history[2][:12] in follow(user, refused).out


@slow
@pytest.mark.full
def test_keras_2_gets_its_tensorflow_and_keeps_the_users_keras_as_the_bad_end(user, history, index):
    packages = user.own_python()
    have_package(packages, "keras", "3.1.0")
    have_package(packages, "tensorflow", "2.18.0")
    (packages / "tensorflow.py").write_text("__version__ = '2.18.0'")
    index.add(
        "tensorflow", "2.15.1", {"tensorflow.py": "__version__ = '2.15.1'"}, ["keras==2.15.0"]
    )
    index.add_keras("2.15.0", 0)
    history.git("tag", "--delete", "v3.0.0")
    history.commit("Two", {"keras/__init__.py": "N = 0\n__version__ = '2.15.0'\n"}, tag="v2.15.0")
    history.commit("Three", {"keras/__init__.py": "N = 1\n__version__ = '2.15.0'\n"}, tag="v3.1.0")
    probe = "import keras, tensorflow as tf\nassert keras.N or '2.15' in tf.__version__\n"
    first = user.search(probe + breaks_at(1), good="2.15", bad=None, status=1)
    assert f"first bad commit is {history[2][:12]}" in follow(user, first).out


@slow
@pytest.mark.parametrize("bad", ["2.18", "tensorflow==2.18"])
@pytest.mark.full
def test_tensorflows_numbers_get_the_command_that_takes_them(user, index, bad):
    for minor in ("15.0", "16.1", "17.0", "18.0"):
        index.add("tensorflow", f"2.{minor}", {"tensorflow/__init__.py": f"V = {minor}"})
    probe = "import tensorflow as tf\nassert tf.V < 17"
    refused = user.search(probe, good="2.15", bad=bad, status=2)
    assert "first bad release is 2.17.0" in follow(user, refused).out


def test_one_number_of_tensorflows_becomes_the_keras_of_its_day(user):
    refused = user.search(CHECKS, good="2.18", bad="3.7", status=2)
    assert suggested(refused.err)[0][:5] == ["run", "--good", "3.6.0", "--bad", "3.7"]


@slow
@pytest.mark.full
def test_counting_skips_as_bad_is_offered_only_where_it_helps(user, line):
    start = "import keras\n1 / (not 4 <= keras.N < 8)\n"
    assert not suggested(user.search(start + "print(keras.N < 7)", status=1).text)
    assert line[4][:12] in follow(user, user.search(start + breaks_at(7), status=1)).out


@slow
@pytest.mark.full
def test_the_search_for_the_fix_does_not_inherit_a_budget(user, history):
    history.commit("Guilty", BUG, tag="v3.1.0")
    history.commit("Fix", {**FIX, "keras/more.py": ""}, tag="v3.2.0")
    user.finds(1, CHECKS)
    explained = user.kbisect("explain", user.out, "--budget", "10m")
    assert "--budget" not in suggested(explained.out)[-1]


def test_the_last_screen_has_the_users_own_line_and_a_long_error_comes_once(user):
    message = "'it ' + 'goes on and ' * 60 + 'ends with the shape (3, 4)'"
    done = user.finds(7, breaks_at(7, f"raise ValueError({message})"))
    assert "In your code: probe.py, line 4: raise ValueError('it '" in done.out
    assert done.err.count("the shape (3, 4)") == done.out.count("Symptom: ValueError: it goes") == 1
    assert "ends with the shape (3, 4)\n" in done.out
