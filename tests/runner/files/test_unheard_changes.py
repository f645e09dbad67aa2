"""Where the kernel offers no protection, a file that changed unheard is named and has a copy."""

import os

import pytest

from kbisect.agent.files import named
from kbisect.runner.folder_copy import FolderCopy
from tests.runner.files.searches import held, kept, short_search
from tests.runner.ways import choose
from tests.user import eventually

UNHEARD = "import ctypes\nctypes.CDLL(None).creat(b'/'.join([b'mod' + b'els', b'best']), 0o644)\n"


@pytest.mark.slow
def test_native_code_overwrites_a_path_that_the_script_puts_together(user):
    choose("hooks", user)
    best = user.write("models/best", "trained")
    done = short_search(user, UNHEARD)
    assert f"{best} has changed since the search began" in done.out
    assert f"is in {user.out}/replaced/1-best" in done.out
    assert kept(user) == [b"trained"]


@pytest.mark.slow
def test_the_next_command_names_it_if_the_search_was_killed(user):
    choose("hooks", user)
    best = user.write("models/best", "trained")
    process = held(user, UNHEARD)
    process.kill()
    user.finish(process, status=-9)
    assert eventually(lambda: not user.processes())
    assert f"{best} has changed" in user.kbisect("cache").err
    assert kept(user) == [b"trained"]


def test_a_data_set_does_not_crowd_out_the_files_above_it(tmp_path, monkeypatch):
    monkeypatch.setattr(named, "MOST_ENTRIES", 5)
    work = tmp_path / "work"
    (work / "a").mkdir(parents=True)
    for name in ("best", "same", *(f"a/{number}" for number in range(10))):
        (work / name).write_text("mine")
    copy = FolderCopy.make(tmp_path / "store", [str(work)], [], tmp_path / "replaced")
    (work / "best").unlink()
    os.utime(work / "same", (1, 1))

    assert copy.left_out
    assert copy.changed() == {str(work / "best"): str(tmp_path / "replaced/1-best")}
    assert copy.changed() == {}
