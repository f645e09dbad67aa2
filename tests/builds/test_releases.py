import re
import sys

import pytest

from tests.toys import breaks_at
from tests.user import ROOT, contents, have_package

pytestmark = pytest.mark.slow
VERSIONS = ["3.0.0", "3.1.0", "3.1.1", "3.2.0", "3.9.0", "3.10.0"]


@pytest.fixture
def published(user, index):
    user.history = None
    for number, version in enumerate(VERSIONS):
        index.add_keras(version, number)
    index.add_keras("3.11.0rc1", 0)
    return index


def test_names_the_first_bad_release_without_git(user, published):
    user.install_tool("git", "exit 1")
    done = user.search(breaks_at(3), "--releases", good="3.0", bad="latest")
    assert (done.culprit, {run["kind"] for run in done.runs()}) == ("3.2.0", {"release"})
    assert f"kbisect run --good 3.1.1 --bad 3.2.0 --python {user.python} probe.py" in done.out


@pytest.mark.full
def test_an_index_that_breaks_off_gives_no_verdict(user, published):
    probe = "import keras\nassert keras.N >= 2"
    published.failing = "keras-3.1.0"
    user.search(probe, "--releases", good="3.1.1", bad="3.0", status=3)
    published.failing = None

    done = user.search(probe, "--releases", good="3.1.1", bad="3.0")

    assert (done.culprit, done.result["direction"]) == ("3.1.1", "fixed")


@pytest.mark.full
def test_nightlies_are_ordered_by_date(user, published):
    nightlies = ["3.2.0.dev2024010103", "3.1.0.dev2024010203", "3.1.0.dev2024010303"]
    for number, version in enumerate(nightlies):
        published.add_keras(version, number, "keras-nightly")
    done = user.search(breaks_at(1), "--releases", good="2024-01-01", bad=nightlies[-1])
    assert done.culprit == nightlies[1]


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.full
def test_searches_a_backend_and_moves_keras_only_where_they_are_paired(user, published, paired):
    packages = user.own_python()
    (packages / "keras.py").write_text("__version__ = '3.10.0'")
    have_package(packages, "keras", "3.10.0")
    for number, keras in enumerate(VERSIONS[:3]):
        files = {"tensorflow/__init__.py": f"import keras\nN = {number}"}
        published.add(
            "tensorflow-cpu", f"2.{number}.0", files, [f"keras{'==' if paired else '>='}{keras}"]
        )

    options = ["--releases", "--package", "tensorflow-cpu"]
    done = user.search("import tensorflow as tf\nassert tf.N < 2", *options, good="2.0", bad="2.2")

    assert done.culprit == "2.2.0"
    assert ("moved with it, from 3.1.0 to 3.1.1" if paired else "stayed at 3.10.0") in done.out


@pytest.mark.parametrize("way", ["--with", "header"])
def test_runs_in_an_environment_of_its_own(user, index, way):
    index.add("helper", "1.0", {"helper.py": "LIMIT = 12"})
    index.add("helper", "2.0", {"helper.py": "LIMIT = 0"})
    user.env["VIRTUAL_ENV"] = str(user.python.parent.parent)
    before = contents(user.python.parent.parent / "lib")
    header = '# /// script\n# dependencies = ["helper==1.0"]\n# ///\n' * (way == "header")
    user.write("probe.py", header + "from helper import LIMIT\n" + breaks_at("LIMIT"))
    command = ["run", "--repo", user.history.folder, "--good", "3.0", "--bad", "3.1", "probe.py"]
    command += ["--with", "helper==1.0"] * (way == "--with")

    assert user.history[12][:12] in user.kbisect(*command).out
    assert "Installing" not in user.kbisect(*command, "--fresh").err
    assert contents(user.python.parent.parent / "lib") == before


@pytest.mark.full
def test_an_old_tensorflow_gets_the_numpy_that_it_can_import(user, index):
    index.add("tensorflow-cpu", "2.14.0", {"old_backend.py": "import numpy"}, ["numpy>=1.20"])
    index.add("numpy", "1.26.4", {"numpy.py": ""})
    index.add("numpy", "2.0.0", {"numpy.py": "raise ImportError('too new')"})
    user.finds(12, "import old_backend\n" + breaks_at(12), "--with", "tensorflow-cpu==2.14.*")


def test_says_when_a_wheel_behaves_unlike_its_tag(user, history, index):
    history.steps(1, tag="v3.1.0")
    history.git("remote", "add", "origin", "https://github.com/keras-team/keras.git")
    index.add_keras("3.1.0", 5)
    assert "wheel of 3.1.0 behaves unlike the tag" in user.search(breaks_at(5), status=1).out


@pytest.mark.full
def test_the_real_index_names_the_release_with_the_nan_bug(user):
    user.history, user.python = None, sys.executable
    probe = (ROOT / "examples/nan_two_devices.py").read_text()
    assert user.search(probe, "--releases", good="3.4.1", bad="3.9.2").culprit == "3.7.0"


@pytest.mark.full
def test_pip_settings_do_not_get_in_the_way_and_a_yanked_release_is_marked(user, published):
    published.yanked.add("keras-3.2.0-py3-none-any.whl")
    user.env["PIP_CONSTRAINT"] = str(user.write("../pins.txt", "keras==3.0.0"))
    user.env["PIP_EXTRA_INDEX_URL"] = f"{published.url}/forbidden"

    done = user.search(breaks_at(3), "--releases", good="3.1.1", bad="3.9")

    assert done.result["culprit"] == {"id": "3.2.0", "subject": "release 3.2.0 (yanked)"}
    assert "3.2.0 was yanked" in done.report
    assert "index has no x" in user.search(None, "--releases", "--package", "x", status=2).err


@pytest.mark.full
def test_a_yanked_sdist_does_not_mark_the_next_release(user, index):
    for version in ("1.0", "1.1", "1.2"):
        index.add("lib", version, {"lib.py": f"V = {version}"})
    (index.folder / "lib/lib-1.0.tar.gz").touch()
    index.add("lib", "1.1.5", {}).rename(index.folder / "lib/lib-1.1.5-cp27-none-win32.whl")
    index.yanked |= {"lib-1.0.tar.gz", "lib-1.2-py3-none-any.whl"}
    ends = {"good": "1.0", "bad": "1.2"}
    done = user.search("import lib\nassert lib.V < 1.1", "--releases", "--package", "lib", **ends)
    assert re.findall(r"(\S+) was yanked", done.out) == ["1.2"]
