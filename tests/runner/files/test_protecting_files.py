"""A search leaves the user's files as they were, in each way of protecting them."""

import os
import shutil
import socket
import subprocess
import sys
from tempfile import TemporaryDirectory

import pytest

from kbisect.agent.files.undo_log import LARGE
from tests.runner.files.searches import kept, outside, short_search
from tests.runner.ways import choose
from tests.toys import breaks_at
from tests.user import and_in_full, contents, need_view

pytestmark = pytest.mark.slow


WRITERS = {
    "open": "open(path, 'w').write('new')",
    "h5py": "h5py.File(path, 'w').close()",
    "numpy": "numpy.ones(3).tofile(path)",
    "sqlite": "os.truncate(path, 0), sqlite3.connect(path).execute('create table t (a)')",
    "torch": "torch.save(torch.ones(3), path)",
    "tf.io": "tf.io.write_file(path, 'new')",
    "shell": "subprocess.run(['cp', '/dev/null', path], check=True)",
}


@pytest.mark.parametrize("how", and_in_full("listener", "view", "hooks"))
def test_no_writer_harms_any_place(user, how):
    choose(how, user, ordinary=True)
    user.python = sys.executable
    for number in range(3000):
        user.write(f"images/{number}.png", "")
    (user.folder / "link").symlink_to(outside(user, "linked/other", "").parent)
    drive = outside(user, "other", "").parent
    places = ["small", "large", "images/zebra", "link/file", f"{drive}/file", "~/.keras/file"]
    probe = "import os, sqlite3, subprocess, h5py, numpy, torch, tensorflow as tf\n"
    originals = {}
    for name, writer in WRITERS.items():
        for place in places:
            text = b"mine" * (1_500_000 if place == "large" else 1)
            spelled = f"{place}-{name}"
            originals[user.write(spelled.replace("~", user.env["HOME"]), text)] = text
            probe += f"path = os.path.expanduser({spelled!r})\n"
            probe += f"assert os.path.getsize(path) == {len(text)}\n{writer}\n"
            probe += f"assert os.path.getsize(path) != {len(text)}\n"

    done = short_search(user, probe)

    assert [path for path, text in originals.items() if path.read_bytes() != text] == []
    assert {record["run"]["warm"] for record in user.journal()} == {True, False}
    assert ("Not protected:" in done.err) == (how == "hooks")
    assert ("put back" in done.err) == (how != "view")


def test_runs_see_neither_each_others_files_nor_change_the_users(user, any_way):
    for number in range(400):
        user.write(f"../a{number}", "")
    beside, log = user.write("../beside", "read me"), outside(user, "logs/old", "results")
    probe = f"""\
import os
assert open("../beside").read() == "read me" and os.listdir("{log.parent}") == ["old"]
assert not os.path.exists("new") and not os.path.exists("{log.parent}-new")
os.system("echo > ../beside; rm -r {log.parent}; touch new {log.parent}-new")
"""
    short_search(user, probe)

    assert (beside.read_text(), log.read_text()) == ("read me", "results")
    assert not (user.folder / "new").exists()
    assert os.listdir(log.parent.parent) == ["logs"]


def test_paths_that_python_builds_as_it_runs_are_safe(user, any_way):
    files = [outside(user, name, name) for name in ("written", "removed", "replaced")]
    user.env["DRIVE"] = str(files[0].parent)
    probe = """\
import os
os.chdir(os.environ["DRIVE"])
assert sorted(open(name).read() for name in os.listdir()) == ["removed", "replaced", "written"]
open("written", "w").write("x")
os.remove("removed")
open("new", "w").write("x")
os.replace("new", "replaced")
os.makedirs("made/deep")
open("made/deep/new", "w").write("x")
"""
    short_search(user, probe)

    assert contents(files[0].parent) == {path: path.name.encode() for path in files}
    assert kept(user) == []


def test_h5py_is_watched_although_the_warm_start_imported_it(user):
    choose("hooks", user)
    user.python, weights = sys.executable, outside(user, "weights.h5", "mine")
    user.env["WEIGHTS"] = str(weights)
    probe = "import os, h5py\nh5py.File(os.environ['WEIGHTS'], 'w').close()\n"
    short_search(user, probe, "--backend", "numpy")
    assert (weights.read_text(), user.ran_warm()) == ("mine", True)


def test_a_download_happens_once_and_replaces_nothing(user, any_way):
    old = user.write("../home/.keras/datasets/old.npz", "mine")
    probe = """\
import os
for cache in (".keras/datasets", ".cache/huggingface/hub", ".cache/torch", "tensorflow_datasets"):
    folder = os.path.join(os.environ["HOME"], cache)
    os.makedirs(folder, exist_ok=True)
    if not os.path.exists(folder + "/new"):
        open(folder + "/new", "w").write("downloaded")
        os.system("echo >> $SIGNALS/count")
open(os.path.expanduser("~/.keras/datasets/old.npz"), "w").close()
open(os.path.expanduser("~/.cache/answer"), "x").close()
"""
    short_search(user, probe)
    assert ((user.signals / "count").read_text(), old.read_text()) == ("\n" * 4, "mine")


def test_what_a_set_up_writes_anywhere_reaches_every_run_and_is_gone_afterwards(user, any_way):
    best = outside(user, "best", "mine")
    names = ["here", "../above", str(best), f"{best.parent}/new/file"]
    writes = "".join(f"os.system('echo old > {name}')\n" for name in names)
    user.write("save.py", f"import os, keras\nos.mkdir('{best.parent}/new')\n{writes}")

    short_search(
        user, f"assert {{open(n).read() for n in {names}}} == {{'old\\n'}}\n", "--setup", "save.py"
    )

    assert contents(best.parent) == {best: b"mine"}
    assert not any((user.folder / name).exists() for name in names[:2])


@pytest.mark.parametrize("way", ["listener", "hooks"])
def test_a_file_too_large_to_save_stops_the_run_before_it_writes(user, way):
    choose(way, user)
    huge = user.write("huge.pt", "")
    os.truncate(huge, size := shutil.disk_usage(huge).total)
    if not subprocess.run(["cp", "--reflink", huge, f"{huge}2"], capture_output=True).returncode:
        pytest.skip("on this file system every copy is affordable")
    done = user.search("open('huge' + '.pt', 'w')\n" + breaks_at(7), status=3)
    assert f"about to change {huge}, which cannot be saved first" in done.err
    assert huge.stat().st_size == size


def test_a_large_file_that_is_opened_for_update_is_named(user, way):
    os.truncate(data := user.write("data.bin", ""), LARGE)
    where = ["--repo", user.history.folder, "--python", user.python]
    user.write("probe.py", "import keras\nopen('data.bin', 'r+b').read(1)\n")
    done = user.kbisect("check", *where, "probe.py", "v3.0.0")
    assert f"{data} is large, and each run copies it" in done.err


@pytest.mark.parametrize("way", ["listener", "hooks"])
def test_a_database_keeps_its_write_ahead_log_and_an_escaped_folder_its_files(user, way):
    choose(way, user)
    log = outside(user, "My Drive/logs/old", "results")
    user.env["DRIVE"] = str(drive := log.parents[2])
    killed = "import os, sqlite3\nc = sqlite3.connect(os.environ['DRIVE'] + '/study.db')\n"
    filled = "c.executescript('pragma journal_mode=wal; create table t(x)')\nos._exit(0)"
    subprocess.run([sys.executable, "-c", killed + filled], env=user.env, check=True)
    before = contents(drive)
    probe = "c.execute('select * from t'), c.close()\n"
    probe += "assert not os.system(r'rm -r $DRIVE/My\\ Drive/logs&&echo gone')\n"

    short_search(user, killed + probe)

    assert contents(drive) == before and drive / "study.db-wal" in before


def test_the_journal_and_the_backups_are_out_of_reach(user, way):
    notes = outside(user, "experiment/notes", "mine")
    user.out = notes.parent / "bisect"
    probe = f"""\
import os, shutil
assert os.path.exists("{notes}")
shutil.rmtree("{notes.parent}")
os.makedirs("{notes.parent}")
os.system("echo > {user.out}/journal.jsonl; rm -rf $KBISECT_CACHE/kbisect-backups")
"""
    done = short_search(user, probe)
    assert (notes.read_text(), len(user.journal())) == ("mine", len(done.runs()))


@pytest.mark.full
def test_the_warm_start_leaves_no_settings_of_keras(user, way):
    user.python, user.history = sys.executable, None
    user.write("probe.py", "import keras\n")
    user.kbisect(
        "run",
        "--releases",
        "--good",
        "3.6.0",
        "--bad",
        "3.7.0",
        "--out",
        user.out,
        "--python",
        sys.executable,
        "probe.py",
        status=1,
    )
    assert user.ran_warm() and not os.path.exists(user.env["HOME"] + "/.keras")


def test_a_run_that_the_view_breaks_is_made_again_without_it(user):
    choose("view", user, ordinary=True)
    log = user.write("logs/old", "results")
    done = short_search(user, "import os\nos.rename('logs', 'last-logs')\n")
    assert "got in the way (Invalid cross-device link)" in done.err
    assert (user.true_verdicts(done, 12), log.read_text()) == (True, "results")


def test_sockets_and_shared_memory_work_in_the_view(user):
    need_view()
    with socket.socket(socket.AF_UNIX) as server, TemporaryDirectory() as folder:
        server.bind(f"{folder}/socket")
        server.listen(50)
        probe = f"""\
import multiprocessing, socket
socket.socket(socket.AF_UNIX).connect("{folder}/socket")
multiprocessing.Lock()
"""
        short_search(user, probe)


def test_temporary_files_neither_stay_nor_make_runs_take_turns(user):
    user.without_view()
    theirs = user.write("../tmp/theirs", "").resolve()
    user.env["TMPDIR"] = str(theirs.parent)
    probe = """\
import os, tempfile
tempfile.NamedTemporaryFile(delete=False)
os.system(f"touch {tempfile.mkdtemp()}/native")
"""
    done = short_search(user, probe, "--jobs", "2")

    assert "take turns" not in done.text
    assert list(theirs.parent.iterdir()) == [theirs]


def test_clearing_and_starting_over_leave_the_users_files(user):
    user.env["KBISECT_CACHE"], user.out = str(user.folder), user.folder
    short_search(user, "")
    names = ["logs/mine.log", f"builds/{'a' * 20}/mine", f"bytecode/{'b' * 32}", "scratch/tmp/lock"]
    mine = [user.write(name, "mine") for name in names]

    short_search(user, "", "--fresh")
    user.kbisect("cache", "--clear")

    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert list(contents(user.folder / "builds")) == [mine[1]]
