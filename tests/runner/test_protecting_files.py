from tests.toys import breaks_at
from tests.user import eventually


def test_runs_see_neither_each_others_files_nor_change_the_users(user):
    small, large = user.write("data/small", "mine"), user.write("large", b"x" * 6_000_000)
    user.write("../beside", "read me")
    probe = """\
import os
assert open("data/small").read() == "mine" and os.path.getsize("large") == 6_000_000
assert open("../beside").read() == "read me" and not os.path.exists("new")
for name in ("data/small", "large", "new"):
    open(name, "a").write("changed")
"""
    user.finds(12, probe + breaks_at(12))

    assert (small.read_text(), large.stat().st_size) == ("mine", 6_000_000)
    assert not (user.folder / "new").exists()


def test_files_changed_by_absolute_path_are_put_back_and_named(user):
    files = [user.write(f"../outside/{name}", name) for name in ("written", "removed", "replaced")]
    probe = f"""\
import os
os.chdir({str(files[0].parent)!r})
assert sorted(open(name).read() for name in os.listdir()) == ["removed", "replaced", "written"]
open("written", "w").write("x")
os.remove("removed")
open("new.keras", "w").write("x")
os.replace("new.keras", "replaced")
open("new.keras", "w").write("x")
"""
    done = user.finds(12, probe + breaks_at(12))

    assert [path.read_text() for path in files] == ["written", "removed", "replaced"]
    assert f"The probe changed {files[0].resolve()}. It is put back" in done.err


def test_a_file_is_put_back_even_when_kbisect_is_killed(user):
    checkpoint = user.write("../checkpoint", "ten hours")
    user.write("probe.py", breaks_at(1, f"open({str(checkpoint)!r}, 'w').close(); time.sleep(600)"))
    process = user.start(*user.arguments())
    assert eventually(lambda: not checkpoint.read_text())

    process.kill()
    user.finish(process, status=-9)

    assert eventually(lambda: checkpoint.read_text() == "ten hours")


def test_temporary_files_and_other_programs_files_are_left_alone(user):
    theirs = user.write("../tmp/theirs", "")
    user.env["TMPDIR"] = str(theirs.parent)
    probe = """\
import os, tempfile
with tempfile.NamedTemporaryFile(), tempfile.TemporaryDirectory() as folder:
    os.system(f"touch {folder}/native; echo >> $TMPDIR/theirs")
"""
    done = user.finds(12, probe + breaks_at(12))

    assert "put back" not in done.text
    assert theirs.read_text() == "\n" * len(done.runs())
