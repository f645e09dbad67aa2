import json
import subprocess
import sys
import zipfile
from importlib.metadata import version

import pytest

from kbisect.followups.workaround import script
from kbisect.followups.workaround.changes import carry
from kbisect.model.target import Target
from tests.toys import BUG, CHECKS, FIX

slow = pytest.mark.slow
BASE = "class Base:\n    def size(self):\n        return 1\n\n\n"


def layer(*body):
    return (
        BASE
        + "class Layer(Base):\n    '''A layer.'''\n"
        + "".join(f"    {line}\n" for line in body)
    )


def site(folder, core, number="2.0"):
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/__init__.py").write_text(f"from lib.core import *\n__version__ = {number!r}\n")
    (folder / "lib/core.py").write_text(core)
    return folder


class Mended:
    """A workaround that goes from `bad` back to `good`, on `users` if the code has moved on."""

    def __init__(self, folder, good, bad, users=None):
        self.folder = folder
        self.users = site(folder / "users", users or bad)
        self.carried = carry(site(folder / "bad", bad), site(folder / "good", good), self.users)
        commit = Target("a" * 40, subject='Tidy """ up')
        edits = self.carried.completed(self.carried.choices)
        mending = script.Mending(
            "it is broken", commit, "revert", commit, "2.0", "4.0", {"2.0": edits}
        )
        (folder / "lib_workaround.py").write_text(script.written([mending], "lib", "lib"))

    def run(self, code, on=None):
        env = {"PYTHONPATH": str(on or self.users), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-W", "always", "-c", code]
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr.count("UserWarning")


GOOD = "def size(extra=1):\n    total = extra\n    total += 0\n    total += 0\n    return total\n"
BAD = GOOD.replace("total = extra", "total = -extra")
CHANGES = {
    "a function": (GOOD, BAD, "size()"),
    "a default": (GOOD, GOOD.replace("extra=1", "extra=5"), "size()"),
    "an import that went": ("import math\ndef size():\n    return math.ceil(0.5)\n", BAD, "size()"),
    "a helper that went": (
        "ONE = 1\ndef one():\n    return ONE\ndef size():\n    return one()\n",
        BAD,
        "size()",
    ),
    "super() that went": (
        layer("def size(self):", "    return super().size()"),
        layer("def size(self):", "    return 2"),
        "Layer().size()",
    ),
    "an override that came": (layer(), layer("def size(self):", "    return 2"), "Layer().size()"),
    "a method that went": (layer("def width(self):", "    return 1"), layer(), "Layer().width()"),
    "a property": (
        layer("@property", "def width(self):", "    return 1"),
        layer("@property", "def width(self):", "    return 2"),
        "Layer().width",
    ),
    "a wrapped static method with a private name": (
        "import functools\n"
        + layer(
            "__one = 1",
            "@staticmethod",
            "@functools.cache",
            "def width():",
            "    return Layer.__one",
        ),
        "import functools\n"
        + layer("__one = 1", "@staticmethod", "@functools.cache", "def width():", "    return 2"),
        "Layer.width()",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "imports",
    ["import lib_workaround\nfrom lib import *", "from lib import *\nimport lib_workaround"],
    ids=["first", "after the names were taken"],
)
def test_takes_effect_for(tmp_path, change, imports):
    good, bad, expression = CHANGES[change]
    assert Mended(tmp_path, good, bad).run(f"{imports}\nprint({expression})") == ("1", 0)


def test_keeps_what_later_commits_changed_in_the_function(tmp_path):
    mended = Mended(tmp_path, GOOD, BAD, users=BAD.replace("return total", "return total * 10"))
    assert mended.run("import lib_workaround, lib\nprint(lib.size())") == ("10", 0)


def test_importing_it_twice_is_harmless_and_it_does_not_import_the_package(tmp_path):
    code = "import sys, importlib, lib_workaround as w\nassert 'lib' not in sys.modules\n"
    code += "importlib.reload(w)\nimport lib\nimportlib.reload(w)\nprint(lib.size())"
    assert Mended(tmp_path, GOOD, BAD).run(code) == ("1", 0)


@pytest.mark.parametrize(("number", "warnings"), [("1.9", 0), ("3.0", 1), ("4.1", 0)])
def test_leaves_unknown_code_alone_and_warns_unless_it_is_known_to_be_clean(
    tmp_path, number, warnings
):
    other = site(tmp_path / "other", "def size():\n    return 7\n", number)
    ran = Mended(tmp_path, GOOD, BAD).run("import lib_workaround, lib\nprint(lib.size())", on=other)
    assert ran == ("7", warnings)


@slow
def test_reverts_only_the_function_that_matters_and_names_the_test_that_this_breaks(user, history):
    def core(works, size):
        return f"def works():\n    return {works}\ndef size():\n    return {size}\n"

    own = "import keras\ndef test_a():\n    assert not keras.works()\n"
    own += "def test_b():\n    assert keras.size()\n"
    history.commit("Before", {"keras/core.py": core(True, 0)}, tag="v3.0.1")
    history.commit(
        "Tidy up", {"keras/core.py": core(False, 1), "tests/test_core.py": own}, tag="v3.1.0"
    )
    assert (
        "kbisect workaround"
        in user.finds(2, "import keras\nkeras.size()\n" + CHECKS, good="3.0.1").out
    )

    done = user.kbisect("workaround", user.out)

    written = (user.out / "keras_workaround.py").read_text()
    assert done.result["workaround"] == {
        "path": "keras_workaround.py",
        "method": "revert",
        "versions": ["3.1.0"],
    }
    assert "'works'" in written
    assert "'size'" not in written
    assert history[2][:12] in written.partition("import ast")[0]
    assert (
        "breaks 1 of the tests that came with that commit (2 ran): test_core.py::test_a" in done.out
    )
    assert "def install(" in done.report


@slow
def test_brings_back_the_fix_if_there_is_one(user, history):
    history.commit("Guilty", BUG, tag="v3.1.0")
    history.steps(2)
    history.commit("Mend it", FIX)
    history.steps(1, tag="v3.2.0")

    done = user.finds(1, CHECKS, "--workaround")

    assert done.result["workaround"]["method"] == "backport"
    assert f"own fix, commit {history[4][:12]}" in done.out
    assert "3.2.0 or newer" in " ".join(
        (user.out / "keras_workaround.py").read_text().replace("#", "").split()
    )


@slow
def test_also_undoes_what_a_later_commit_built_on_the_culprit(user, history):
    def core(state, works):
        code = f"class State:\n    def __init__(self):\n        self.{state} = True\n"
        return {"keras/core.py": f"{code}def works():\n    return {works}\n"}

    history.commit("Before", core("old", "State().old"), tag="v3.0.1")
    history.commit("Guilty", core("old", "False"))
    history.commit("Drop what is unused", core("new", "False"), tag="v3.1.0")

    done = user.finds(2, CHECKS, "--workaround", good="3.0.1")

    assert "and of later ones that build on it" in done.out


@slow
def test_one_file_covers_several_culprits(user, history):
    def core(one, other):
        return {
            "keras/core.py": f"def one():\n    return {one}\ndef other():\n    return {other}\n"
        }

    history.commit("Before", core(1, 1), tag="v3.0.1")
    history.commit("First", core(0, 1))
    history.commit("Second", core(0, 0), tag="v3.1.0")
    tests = "import keras\ndef test_a():\n    assert keras.one()\n"
    tests += "def test_b():\n    assert keras.other()\n"

    user.finds(2, tests, "--workaround", good="3.0.1", name="test_mine.py")

    code = "import keras_workaround, keras\nassert keras.one() and keras.other()"
    env = {"PYTHONPATH": str(history.folder), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=user.out, env=env, check=True)


@slow
def test_a_change_that_takes_effect_at_import_is_refused(user):
    user.finds(7, "import keras\nassert keras.N < 7")
    done = user.kbisect("workaround", user.out, status=1)
    assert "code in keras/number.py that runs at import" in done.out
    assert "pip install 'keras==3.0.0'" in done.out
    assert not list(user.out.glob("*workaround.py"))


TRACED = """\
import keras_workaround
import numpy as np, tensorflow as tf, keras
from keras.layers import Rescaling

class Own(Rescaling):
    pass

x = np.ones((1, 2), "float32")
for function in (Own(2.0, offset=1.0).call, tf.keras.layers.Rescaling(2.0, 1.0)):
    print(float(tf.function(function)(x)[0, 0]))
keras.Sequential([keras.Input((2,)), Rescaling(2.0)]).save("model.keras")
"""


@slow
def test_mends_the_published_keras_inside_tf_function_and_saves_as_ever(user, real_keras, tmp_path):
    real_keras.git("clone", "--quiet", ".", str(tmp_path / "clone"), "--branch", "v3.1.0")
    history = user.history = type(real_keras).__new__(type(real_keras))
    history.folder, history.commits = tmp_path / "clone", real_keras.commits[:2]
    history.git("switch", "--force-create", "master")
    history.git("tag", "--delete", "v3.2.0")
    history.git("remote", "remove", "origin")
    path = "keras/src/layers/preprocessing/rescaling.py"
    broken = (history.folder / path).read_text().replace("* scale + offset", "* scale - offset")
    history.commit("Tidy", {path: broken}, tag="v3.2.0")
    user.python = sys.executable
    probe = (
        "import keras, numpy as np\nprint(float(keras.layers.Rescaling(2.0, 1.0)(np.ones(1))[0]))"
    )

    user.finds(2, probe, "--workaround", "--backend", "jax", good="3.1", bad="3.2")

    env = {**user.env, "PYTHONPATH": str(history.folder), "KERAS_BACKEND": "tensorflow"}
    ran = subprocess.run(
        [sys.executable, "-c", TRACED], cwd=user.out, env=env, capture_output=True, text=True
    )
    assert ran.stdout.split() == ["3.0", "3.0"], f"{ran.stderr} with Keras {version('keras')}"
    config = json.loads(zipfile.Path(user.out / "model.keras", "config.json").read_text())
    assert config["config"]["layers"][-1]["module"] == "keras.layers"
