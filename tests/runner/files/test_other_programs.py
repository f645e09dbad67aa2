"""Without a private view, what another program does during a run stays as it left it."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.runner.files.searches import held, kept, release
from tests.runner.ways import choose

pytestmark = pytest.mark.slow


@pytest.fixture(params=["listener", "hooks"], autouse=True)
def way(request, user):
    return choose(request.param, user)


def test_its_checkpoint_of_the_same_name(user):
    process = held(user, "os.makedirs('runs', exist_ok=True)\nopen('runs/best', 'w').close()")
    user.write("runs/best.tmp", "a night of training").replace(best := user.folder / "runs/best")
    done = release(user, process)
    assert best.read_text() == "a night of training"
    assert f"changed {best} while" in done.out


def test_its_rows_in_a_database_that_the_probe_reads(user):
    with closing(sqlite3.connect(user.folder / "runs.db", isolation_level=None)) as tracker:
        tracker.execute("create table runs (name)")
        process = held(user, "import sqlite3\nsqlite3.connect('runs.db').execute('select 1')")
        tracker.execute("insert into runs values ('overnight')")
        release(user, process, status=None)
    with closing(sqlite3.connect(user.folder / "runs.db")) as tracker:
        assert tracker.execute("select name from runs").fetchall() == [("overnight",)]


def test_a_repository_that_both_add_to_stays_whole(user):
    def git(line):
        return subprocess.check_output(f"git {line}", shell=True, cwd=user.folder, text=True)

    git("init -q")
    user.write("probes.txt", "one")
    user.write("theirs.txt", "other")
    process = held(user, "os.system('git add probes.txt')")
    git("add theirs.txt")
    release(user, process)
    assert git("cat-file blob :theirs.txt") + git("cat-file blob :probes.txt") == "otherone"


def test_a_log_that_it_holds_open_and_does_not_write_is_put_back(user):
    log = user.write("train.log", "old\n")
    with log.open("a"):
        done = release(user, held(user, "open('train.log', 'w').write('probe')"))
    assert (log.read_text(), kept(user)) == ("old\n", [])
    assert "Another program" not in done.text


@pytest.mark.parametrize("doing", ["os.remove('train.log')", "os.rename('train.log', 'last.log')"])
def test_it_goes_on_with_a_log_that_the_probe_takes_away(user, doing):
    log = user.write("train.log", "old\n")
    with log.open("a", buffering=1) as theirs:
        process = held(user, doing)
        theirs.write("during\n")
        release(user, process, status=3)  # since a file that the probe names has changed
        theirs.write("after\n")
    assert log.read_text() == "old\nduring\nafter\n"
    assert not (user.folder / "last.log").exists()


def test_it_writes_through_another_name_of_the_file(user):
    best = user.write("best", "old")
    os.link(best, other_name := user.folder.parent / "latest")
    process = held(user, "open('best', 'w').write('probe')")
    other_name.write_text("theirs")
    release(user, process)
    assert (best.read_text(), kept(user)) == ("theirs", [b"old"])


def test_it_makes_anew_a_folder_that_the_probe_moved_aside(user):
    user.write("logs/old", "results")
    process = held(user, "os.rename('lo' + 'gs', 'last')\nos.mkdir('lo' + 'gs')")
    user.write("logs/new", "theirs")
    release(user, process)
    assert sorted(os.listdir(user.folder / "logs")) == ["new", "old"]
    assert not (user.folder / "last").exists()


def test_the_user_edits_settings_that_the_probe_reads(user):
    settings = user.write("settings.json", "{}")
    process = held(user, "open('settings.json').read()")
    settings.write_text('{"rate": 1}')
    done = release(user, process, status=3)
    assert "settings.json changed while the search was running" in done.err
    assert settings.read_text() == '{"rate": 1}'
