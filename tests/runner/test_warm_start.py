import sysconfig

import pytest

from tests.probe.test_notebooks import saved
from tests.toys import breaks_at

pytestmark = pytest.mark.slow

# Like the real ones, this backend reads its settings as it is imported.
BACKEND = """\
import os
os.system("echo >> $SIGNALS/imports")
PID, SETTING = os.getpid(), os.environ.get("SETTING")
"""


@pytest.fixture
def imports(user):
    (user.own_python() / "jax.py").write_text(BACKEND)
    return lambda: len((user.signals / "imports").read_text())


def test_the_backend_is_imported_once_and_again_only_near_the_culprit(user, imports):
    user.finds(7, "import jax\n" + breaks_at(7), "--jobs", "1")

    assert set(user.history[6:8]) <= user.ran_plain() <= set(user.history[6:9])
    assert imports() == 1 + len(user.ran_plain()) < len(user.journal())


def test_a_notebook_starts_warm_too(user, imports):
    packages = next(user.python.parent.parent.glob("lib/*/site-packages"))
    (packages / "ipython.pth").write_text(sysconfig.get_path("purelib"))
    cells = saved("%matplotlib inline\n!echo", "import jax\n" + breaks_at(12))

    done = user.finds(12, cells, "--backend", "jax", name="train.ipynb", good=user.history[11])

    assert user.ran_warm(), done.err


def test_cold_starts_a_new_interpreter_for_every_run(user, imports):
    assert len(user.finds(7, "import jax\n" + breaks_at(7), "--cold").runs()) == imports()


@pytest.mark.parametrize(
    ("setting", "warm"),
    [("os.environ['SETTING'] = 'on'", True), ("os.environ.update(SETTING='on')", False)],
)
def test_the_probes_own_settings_take_effect(user, imports, setting, warm):
    probe = f"import os\n{setting}\nimport jax\nassert jax.SETTING == 'on'\n" + breaks_at(12)
    done = user.finds(12, probe)
    assert user.ran_warm() == warm
    assert ("the probe sets SETTING" in done.err) != warm


def test_a_variable_that_scikit_learn_sets_is_no_setting_of_the_probes(user):
    packages = user.own_python()
    (packages / "jax.py").write_text("")
    (packages / "sklearn.py").write_text("import os\nos.environ.setdefault('KMP_AT_FORK', 'no')\n")
    info = packages / "scikit_learn-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: scikit-learn\nVersion: 1.0\n")

    done = user.finds(12, "import sklearn, jax\n" + breaks_at(12))

    assert user.ran_warm(), done.err


def test_a_backend_that_starts_threads_is_not_forked(user):
    thread = (
        "import threading, time\nthreading.Thread(target=time.sleep, args=[99], daemon=1).start()"
    )
    (user.own_python() / "jax.py").write_text(thread)
    assert "starts threads" in user.finds(12, "import jax\n" + breaks_at(12)).err
    assert not user.ran_warm()


@pytest.mark.parametrize(
    "when_forked",
    [3, pytest.param(99, marks=pytest.mark.full), pytest.param(0, marks=pytest.mark.full)],
)
def test_fast_runs_that_mislead_are_discarded(user, imports, when_forked):
    probe = "import jax\n" + breaks_at(f"(8 if jax.PID == os.getpid() else {when_forked})")
    done = user.finds(8, probe)
    assert "discarded" in done.report
    assert done.result["confidence"] is None


@pytest.mark.parametrize(("start", "stays_warm"), [("", True), ("random.random()", False)])
def test_a_backend_that_draws_as_it_is_imported_hides_no_small_change(user, start, stays_warm):
    (user.own_python() / "jax.py").write_text("import random\nrandom.random()\n")
    probe = f"import random\n{start}\nimport jax, keras\n"
    probe += "print('loss', random.random() + 0.01 * (keras.N >= 7))\n"

    done = user.finds(7, probe)

    assert "skip" not in done.err
    assert user.ran_warm() == stays_warm
