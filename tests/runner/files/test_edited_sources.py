"""Runs get the code as it was at the start, and kbisect never writes to the user's source."""

import pytest

from tests.runner.files.searches import WAIT, release, waiting

pytestmark = pytest.mark.slow


def untouched_by_search(user, process, edits):
    """Makes the edits in the first run, and then lets the search finish."""
    for name, text in edits.items():
        (user.folder / name).unlink() if text is None else user.write(name, text)
    paths = [user.folder / name for name, text in edits.items() if text is not None]
    changed_at = [path.stat().st_ctime_ns for path in paths]
    done = release(user, process)
    assert [path.stat().st_ctime_ns for path in paths] == changed_at
    assert not any((user.folder / name).exists() for name in edits if edits[name] is None)
    assert user.true_verdicts(done, 12)
    return done


def test_a_script_and_its_modules(user, any_way):
    user.write("limits.py", "def check(n):\n    assert n < 12, 'too new'\n")
    user.write("extra.py", "")
    script = f"import os\n{WAIT}\nimport keras, limits, extra\nlimits.check(keras.N)\n"
    user.write("probe.py", script)
    edits = {"probe.py": "half an edit (", "limits.py": "def check(n): pass", "extra.py": None}

    done = untouched_by_search(user, waiting(user), edits)

    assert "assert n < 12" in done.report
    assert not list(user.folder.glob("__pycache__/*"))


def test_a_shell_script_that_starts_python(user, way):
    user.write("train.py", f"import os, keras\n{WAIT}\nassert keras.N < 12\n")
    user.write("go.sh", 'cd "$(dirname "${BASH_SOURCE[0]}")" && python train.py\n')
    untouched_by_search(user, waiting(user, name="go.sh"), {"go.sh": "true", "train.py": ""})
    assert not list(user.folder.glob(".kbisect-*"))


@pytest.mark.full
def test_a_file_of_tests(user):
    user.without_view()
    user.write("test_n.py", f"import os, keras\n{WAIT}\ndef test_n():\n    assert keras.N < 12\n")
    edits = {"test_n.py": "import keras\ndef test_n():\n    pass\n"}
    assert (
        "assert 12 < 12" in untouched_by_search(user, waiting(user, name="test_n.py"), edits).text
    )


def test_a_file_that_only_a_shell_reads_stops_the_search(user):
    user.without_view()
    user.write("train.py", f"import os, keras\n{WAIT}\nassert keras.N < 12\n")
    user.write("go.sh", "sh inner.sh\n")
    inner = user.write("inner.sh", "python train.py\n")
    process = waiting(user, name="go.sh")
    inner.write_text("python train.py --quick\n")
    assert f"{inner} changed while the search was running" in release(user, process, 3).err
    assert inner.read_text() == "python train.py --quick\n"
