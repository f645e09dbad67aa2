import pytest

from tests.toys import BASE, BUG, CHECKS, History
from tests.user import have_package

DESTRUCTIVE = "import os\nos.system('touch $SIGNALS/harmed')  # bazel\n"
CORE = """\
from {0}.protobuf import saved_metadata_pb2

def keras_export(*names, v1=None):
    return lambda symbol: symbol

@keras_export("keras.utils.works", v1=[])
def works():
    return {1}
"""
PROBE = "from {0}.api._v2.keras.utils import works\nassert works(), 'it is broken'\n"


def keras2(folder, index, module="keras"):
    index.add(module.replace("_", "-"), "2.12.0", {f"{module}/protobuf/saved_metadata_pb2.py": ""})
    files = {
        f"{module}/__init__.py": "__version__ = '2.12.0'\n",
        f"{module}/core.py": CORE.format(module, 1),
        f"{module}/protobuf/saved_metadata.proto": "",
    }
    history = History(folder / "keras2", files)
    history.git("tag", "--delete", "v3.0.0")
    history.git("tag", "v2.12.0")
    return history


@pytest.mark.slow
@pytest.mark.parametrize("module", ["keras", pytest.param("tf_keras", marks=pytest.mark.full)])
def test_searches_commits_without_bazel_or_their_script(user, index, tmp_path, module):
    history = user.history = keras2(tmp_path, index, module)
    history.commit("The script arrives", {"pip_build.py": DESTRUCTIVE})
    history.commit("Guilty", {f"{module}/core.py": CORE.format(module, 0)})
    history.commit("Later", {f"{module}/more.py": ""})
    legacy = f"import os\nassert ('TF_USE_LEGACY_KERAS' in os.environ) == {module != 'keras'}\n"

    done = user.finds(
        2, legacy + PROBE.format(module), "--package", module, good="2.12", bad="master"
    )

    assert "add --with 'tensorflow==2.12.*'" in done.out
    assert not (user.signals / "harmed").exists()


@pytest.mark.slow
@pytest.mark.full
def test_a_good_end_that_needs_another_tensorflow_gets_a_stand_in(user, index, tmp_path):
    have_package(user.own_python(), "tensorflow", "2.12.1")
    history = user.history = keras2(tmp_path, index)
    for works in (0, False, 0.0, 1, 2):
        history.commit("Step", {"keras/core.py": CORE.format("keras", works)})
    history.commit("Too new", {"keras/__init__.py": "__version__ = '2.13.0'\nimport newer"})
    history.git("tag", "v2.13.0")

    done = user.finds(4, PROBE.format("keras"), good="2.13", bad=history[1])

    assert "v2.13.0 does not run on this TensorFlow" in done.out


@pytest.mark.slow
@pytest.mark.parametrize("broken_by", ["the rewrite", "a later commit"])
def test_checks_both_sides_of_the_rewrite_first(user, history, broken_by):
    history.git("tag", "--delete", "v3.0.0")
    old = BASE["keras/__init__.py"].replace("3.0.0", "2.15.0")
    history.commit("Keras 2", {"keras/__init__.py": old}, tag="v2.15.0")
    for number in range(5):
        history.commit(
            "No keras", {"keras/__init__.py": None if number == 0 else "1 / 0" + " " * number}
        )
    history.commit("Keras 3", BASE | (BUG if broken_by == "the rewrite" else {}), tag="v3.0.0")
    history.commit("Guilty", BUG)
    history.steps(2, tag="v3.1.0")

    done = user.search(CHECKS, good="2.15", status=None)

    assert not {run["id"] for run in done.runs()} & set(history[2:7])
    if broken_by == "the rewrite":
        assert (done.status, done.result["reason"]) == (1, "keras-3-rewrite")
    else:
        assert done.culprit == history[8]
