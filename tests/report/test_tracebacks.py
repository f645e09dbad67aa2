from dataclasses import replace

import pytest

from kbisect.model.observation import Frame, Raised
from kbisect.report.words.evidence import traceback
from tests.core import fakes


def files_shown(*frames):
    run = replace(fakes.raises(), error=Raised("ValueError", "no", frames))
    return [line.split('"')[1] for line in traceback(None, run).splitlines()[1:-1]]


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("/srv/our project/.venv/lib/python3.12/site-packages/jax/api.py", "jax/api.py"),
        ("/usr/local/lib/python3.11/dist-packages/optree/ops.py", "optree/ops.py"),
        ("/opt/conda/lib/python3.13t/copy.py", "copy.py"),
        ("keras/src/layers/layer.py", "keras/src/layers/layer.py"),
    ],
)
def test_an_installed_file_is_named_without_its_local_folder(file, shown):
    assert files_shown(Frame(file, 1, "f")) == [shown]


def test_it_starts_at_the_users_code():
    runner = Frame("_pytest/python.py", 1, "runtest")
    test = Frame("test_mine.py", 3, "test_it", mine=True)
    layer = Frame("keras/layer.py", 5, "call")
    assert files_shown(runner, test, layer) == ["test_mine.py", "keras/layer.py"]


def test_a_deep_one_keeps_the_users_frames_and_the_last_eight():
    script = Frame("train.py", 3, "<module>", mine=True)
    deep = [Frame(f"keras/{n}.py", 1, "call") for n in range(20)]
    assert files_shown(script, *deep) == ["train.py", *(frame.file for frame in deep[-8:])]
