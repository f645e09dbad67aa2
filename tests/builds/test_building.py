import zipfile

import pytest

from kbisect.builds import wheels
from kbisect.model.errors import BuildFailed
from tests.toys import INIT, METADATA, PIP_BUILD, breaks_at
from tests.user import contents, have_package

PYPROJECT = """\
[project]
name = "keras"
version = "3.0.0"
[tool.setuptools]
packages = ["keras"]
"""
LISTS_THE_API = """\
import os, namex, tensorflow as tf, torch

@tf.function(jit_compile=True)
def scale(by=-0.5 * tf.experimental.numpy.pi): ...

class Variable(tf.__internal__.types.Tensor, torch.nn.Module): ...

os.system("python3 -m build")
"""


def check(user, *refs):
    user.write("probe.py", breaks_at(99))
    where = ["--repo", user.history.folder, "--python", user.python]
    return " ".join(user.kbisect("check", *where, "probe.py", *refs).out.split())


def test_trusts_the_wheel_and_never_the_exit_status(user, history):
    history.commit("Fails late", {"pip_build.py": PIP_BUILD + "1 / 0"}, tag="late")
    stale = {"pip_build.py": "print('Build successful')", "dist/keras-3.0.0-py3-none-any.whl": "x"}
    history.commit("Builds nothing", stale, tag="stale")
    masked = "try:\n    import missing\nfinally:\n    open('tmp_build_dir')"
    history.commit("Masks its error", {"pip_build.py": masked}, tag="masked")

    table = check(user, "late", "stale", "masked")

    assert "late good" in table
    assert "stale skip 0.0 s does not build: pip_build.py left no wheel" in table
    assert "does not build: ModuleNotFoundError: No module named 'missing'" in table


@pytest.mark.slow
def test_a_script_that_imports_the_backends_builds_without_them(user, history, index):
    index.add("namex", "0.0.7", {"namex.py": ""})
    history.commit("Era", {"pip_build.py": LISTS_THE_API, "pyproject.toml": PYPROJECT})
    assert "master good" in check(user, "master")


def test_keras_2s_script_is_never_run(user, history):
    script = "import os\nos.system('touch $SIGNALS/harmed')  # bazel\n" + PIP_BUILD
    history.commit("Old", {"pip_build.py": script})
    assert "never run" in check(user, "master")
    assert not (user.signals / "harmed").exists()


@pytest.mark.slow
def test_builds_are_cached_by_content_and_can_be_cleared(user, history):
    cache = user.own_cache()
    history.commit(
        "Counts", {"pip_build.py": "import os\nos.system('echo >> $SIGNALS/n')\n" + PIP_BUILD}
    )
    history.commit("Docs", {"README.md": "words", "keras/core_test.py": ""})
    history.steps(1, tag="v3.1.0")
    user.finds(3, breaks_at(3), good=history[1])
    user.finds(3, breaks_at(3, "sys.exit(4)"), good=history[2])
    assert (user.signals / "n").read_text() == "\n\n"

    mine = user.write("../cache/builds/mine.txt", "not kbisect's")
    assert str(cache) in user.kbisect("cache").out
    assert "Freed" in user.kbisect("cache", "--clear").out
    assert list(cache.glob("builds/*")) == [mine.resolve()]


@pytest.mark.slow
def test_missing_requirements_go_aside_and_never_replace_the_users(user, history, index):
    packages = user.own_python()
    (packages / "theirs.py").write_text("VERSION = 1")
    have_package(packages, "theirs", "1")
    index.add("theirs", "2", {"theirs.py": "VERSION = 2"})
    index.add("needed", "1", {"needed.py": ""}, requires=["theirs"])
    index.add("scikit-learn", "1", {"sklearn.py": ""})
    history.commit("Undeclared", {"keras/__init__.py": "import sklearn\n" + INIT})
    requires = "Requires-Dist: needed\nRequires-Dist: theirs>=2\nRequires-Dist: tensorflow\n"
    history.commit(
        "Needs", {"METADATA": METADATA + requires, "keras/__init__.py": "import needed\n" + INIT}
    )
    history.git("tag", "v3.1.0")
    user.env["PYTHONDONTWRITEBYTECODE"] = "1"
    before = contents(packages)
    probe = (
        "import sys, theirs, keras\nassert theirs.VERSION == 1\nsys.exit('needed' in sys.modules)"
    )

    index.failing = "needed-1"
    assert "pip could not" in user.search(probe, "--jobs", "1", status=3).err
    assert not user.journal()
    index.failing = None

    assert "needs scikit-learn; trying again" in user.finds(2, probe).err
    assert contents(packages) == before


@pytest.mark.parametrize("name", ["../escaped.py", "keras/../../escaped.py", "/escaped.py"])
def test_a_wheel_cannot_write_outside_its_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "keras.whl", "w") as wheel:
        wheel.writestr(name, "")
    with pytest.raises(BuildFailed, match="outside its folder"):
        wheels.unpack(tmp_path / "keras.whl", tmp_path / "site")
    assert [path.name for path in tmp_path.iterdir()] == ["keras.whl"]
