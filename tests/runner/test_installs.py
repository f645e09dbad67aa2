"""A probe's own `pip install`, and its use of `google.colab`."""

import pytest

from tests.toys import breaks_at
from tests.user import contents, have_package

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
