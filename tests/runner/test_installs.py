"""A probe's own `pip install`, and its use of `google.colab`."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.toys import breaks_at
from tests.user import contents, have_package, need

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("view", ["1", "0"])
def test_an_install_happens_once_and_adds_only_what_is_lacking(user, index, view):
    user.env["KBISECT_PRIVATE_VIEW"] = view
    packages = user.own_python()
    have_package(packages, "numpy", "1.0")
    before = contents(packages)
    index.add_keras("9.0.0", 99)
    index.add("numpy", "2.0", {"numpy.py": ""})
    index.add("tensorflow", "2.0", {"tensorflow.py": ""}, ["board"])
    index.add("board", "1.0", {"board.py": ""})
    index.add("text", "1.0", {"text.py": "LIMIT = 11"}, ["tensorflow"])
    index.add(
        "keras-hub", "1.0", {"keras_hub.py": "from text import LIMIT"}, ["keras", "numpy", "text"]
    )
    probe = """\
import importlib.util, os
assert not os.system("pip install -qU keras keras-hub numpy")
from keras_hub import LIMIT
assert not any(map(importlib.util.find_spec, ["numpy", "tensorflow", "board"]))
"""
    user.finds(11, probe + breaks_at("LIMIT"), good=user.history[9])

    assert index.requests.count("/keras-hub/") == 1
    assert contents(packages) == before


COLAB = """\
from google.colab import drive, files, userdata
drive.mount("/content/drive")
LIMIT = int(files.upload()["limit.txt"]) + int(userdata.get("MORE"))
files.download("limit.txt")
"""


def test_colabs_helpers_work_where_they_can(user):
    user.env["MORE"] = "2"
    probe = COLAB + breaks_at("LIMIT")
    assert "Put it beside the probe" in user.search(probe, status=2).err
    user.write("limit.txt", "10")
    del user.env["MORE"]
    assert "Set the variable MORE" in user.search(probe, status=2).err
    user.env["MORE"] = "2"
    user.finds(12, probe, good=user.history[11])


def test_a_guarded_import_of_colab_fails_as_it_does_for_the_user(user):
    probe = "try:\n    import google.colab\nexcept ImportError:\n    LIMIT = 12\n"
    user.finds(12, probe + breaks_at("LIMIT"), good=user.history[11])


def test_a_file_that_cannot_be_read_does_not_stop_the_search(user):
    user.without_view()
    (user.folder / "notes.gdoc").symlink_to("/proc/self/mem")  # listed as a file, and unreadable
    user.finds(12, "'notes.gdoc'\n" + breaks_at(12), good=user.history[11])


@pytest.mark.parametrize(
    "uv",
    [
        "uv -q pip install --system --prerelease allow",
        "python -m uv --color=never pip install --no-progress",
    ],
)
@pytest.mark.full
def test_uv_installs_on_the_side_too(user, index, uv):
    packages = user.own_python()
    (packages / "uv").symlink_to(Path(find_spec("uv").origin).parent)
    (user.python.parent / "uv").symlink_to(need("uv"))
    before = set(packages.iterdir())
    index.add("text", "1.0", {"text.py": "LIMIT = 12"})
    user.without_view()
    user.env["UV_DEFAULT_INDEX"] = f"mirror={user.env.pop('PIP_INDEX_URL')}"
    probe = f"import os\nassert not os.system('{uv} text')\nfrom text import LIMIT\n"
    user.finds(12, probe + breaks_at("LIMIT"), good=user.history[11])
    assert set(packages.iterdir()) == before


UNPACKS = """\
import os, urllib.request
def works():
    cache = os.path.join(os.environ["KERAS_HOME"], "datasets")
    os.makedirs(cache, exist_ok=True)
    if not os.path.exists(cache + "/cats.zip"):
        urllib.request.urlretrieve("data:,archive", cache + "/cats.zip")
        os.system("echo >> $SIGNALS/downloads")
    os.makedirs(cache + "/{folder}", exist_ok=True)
    open(cache + "/{folder}/cat.png", "w").close()
    return cache
"""


@pytest.mark.parametrize("view", ["1", "0"])
def test_a_download_stays_and_what_a_commit_made_of_it_does_not(user, history, view):
    user.env["KBISECT_PRIVATE_VIEW"] = view
    history.commit("Unpacks", {"keras/core.py": UNPACKS.format(folder="cats")})
    history.steps(1)
    history.commit("Elsewhere", {"keras/core.py": UNPACKS.format(folder="extracted/cats")})
    history.steps(1, tag="v3.1.0")
    probe = "import os, keras\nos.listdir(keras.works() + '/cats')"
    user.finds(3, probe, "--jobs", "1", good=history[1])
    assert (user.signals / "downloads").read_text() == "\n"
    assert [path.name for path in Path(user.env["KERAS_HOME"], "datasets").iterdir()] == [
        "cats.zip"
    ]
