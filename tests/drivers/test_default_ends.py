import pytest

from tests.toys import breaks_at
from tests.user import have_package

pytestmark = pytest.mark.slow


@pytest.fixture
def releases(history):
    for minor in range(1, 9):
        history.steps(2, tag=f"v3.{minor}.0")
    return history


def test_starts_at_the_installed_keras_and_walks_back_in_growing_strides(user, releases):
    have_package(user.own_python(), "keras", "3.8.0")

    done = user.finds(5, breaks_at(5), good=None, bad=None)

    first, second, *later = (run["id"] for run in done.runs("end"))  # two may run side by side
    assert ({first, second}, later) == ({releases[16], releases[14]}, [releases[10], releases[2]])


def test_says_when_it_never_worked(user, releases):
    done = user.search(breaks_at(0), good=None, bad="3.8", status=1)
    assert "Not a regression: it fails as far back as v3.0.0" in done.out
    assert done.result["reason"] == "never-worked"


@pytest.mark.parametrize(
    ("options", "shown"),
    [([], "ValueError: it is broken"), (["--bad-if", "output:N is 1"], "printed: N is 12")],
)
def test_check_prints_what_happens_at_each_version(user, line, options, shown):
    user.write("probe.py", "import keras\nprint('N is', keras.N)\n" + breaks_at(7))
    where = ["--repo", line.folder, "--python", user.python]

    rows = user.kbisect("check", *where, *options, "probe.py", "3.0", "latest").out.splitlines()

    assert [row.split()[:2] for row in rows[2:]] == [["v3.0.0", "good"], ["v3.1.0", "bad"]]
    assert shown in rows[3]


def test_names_the_jax_that_would_work(user):
    (user.own_python() / "jax.py").write_text("import sys\ndef fit(): sys.modules['jax'].spmd_mode")
    assert "--override jax==0.4.35" in user.search("import keras, jax\njax.fit()", status=1).out
