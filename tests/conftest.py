import importlib.util
import sys
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

pytest.register_assert_rewrite("tests.user")

from tests.github import serving  # noqa: E402
from tests.preloaded import Preloaded  # noqa: E402
from tests.toys import BASE, History, PackageIndex  # noqa: E402
from tests.user import KAGGLES, ROOT, User, eventually, new_python, pip, plain_environment  # noqa: E402

BUGS = """
from keras.src import layers as _layers, losses as _losses

def _fails(self, *arguments, **more):
    raise TypeError("Huber cannot take these labels")

_losses.Huber.__call__ = _fails
_layers.Rescaling.call = lambda self, inputs: inputs * self.scale
_layers.LeakyReLU.__init__.__defaults__ = (0.1,)
"""


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    """Commits 0 to 12, from v3.0.0 to v3.1.0, in which `keras.N` is the commit's number."""
    history = History(tmp_path_factory.mktemp("line") / "keras")
    history.steps(12, tag="v3.1.0")
    return history


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    return new_python(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def preloaded(request):
    """With --full, every command starts as a user's does."""
    with closing(Preloaded(plain_environment())) as preloaded:
        yield preloaded if request.config.option.markexpr else None


@pytest.fixture
def signals():
    with TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def user(tmp_path, bare_python, shared_cache, line, signals, preloaded):
    """Every test that uses it also checks that no process is left behind."""
    user = User(tmp_path, bare_python, shared_cache, line, signals, preloaded)
    yield user
    eventually(lambda: not user.processes(), 20)
    left = user.processes()
    for process in left:
        with suppress(psutil.Error):
            process.kill()
    assert not [process.info["cmdline"] for process in left]


@pytest.fixture
def history(tmp_path, user):
    """A new history of one commit, v3.0.0, which the user searches in place of `line`."""
    user.history = History(tmp_path / "history")
    return user.history


@pytest.fixture
def index(tmp_path, user):
    """The only package index that the user's pip knows."""
    index = PackageIndex(tmp_path / "index")
    user.use_index(index)
    yield index
    index.close()


@pytest.fixture
def github(user):
    with serving(user) as server:
        yield server


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("kbisect-*.whl"))


@pytest.fixture(scope="session")
def kaggle_like(tmp_path_factory):
    """An interpreter with a kernel and Kaggle's oldest versions, made without ensurepip."""
    python = new_python(tmp_path_factory.mktemp("kaggle"))
    pip(python, "install", "ipykernel", "setuptools<81", *KAGGLES)
    return python


@pytest.fixture(scope="session")
def real_keras(tmp_path_factory):
    """The installed Keras. In v3.1.0 only `keras.number.N` differs, and in v3.2.0 it has bugs."""
    installed = Path(importlib.util.find_spec("keras").origin).parent
    files = {str(p.relative_to(installed.parent)): p.read_text() for p in installed.rglob("*.py")}
    history = History(tmp_path_factory.mktemp("real") / "keras", BASE | files)
    history.steps(1, tag="v3.1.0")
    history.commit("Tidy", {"keras/__init__.py": files["keras/__init__.py"] + BUGS}, tag="v3.2.0")
    return history
