"""Reproducers for bugs in real Keras, which come from what the script asked of it."""

import re
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.full]

MODELS = """\
import keras

class Doubled(keras.layers.Layer):
    def call(self, inputs):
        return 2 * inputs

def make(loss, *more):
    dense = [keras.layers.Dense(4), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((2,)), *more, *dense])
    model.compile("adam", loss)
    return model
"""
TRAIN = """\
import keras
import numpy as np
from models import Doubled, make

table = np.loadtxt("salaries.csv", delimiter=",")
model = make({})
model.fit(table[:, :2] / 1e5, table[:, 2] / 1e5, epochs=2, verbose=0)
print("loss", model.evaluate(table[:, :2] / 1e5, table[:, 2] / 1e5, verbose=0))
"""


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        ("keras.losses.Huber(), Doubled()", "uber"),
        ("'mse', Doubled(), keras.layers.Rescaling(1, 5)", "Rescaling"),
    ],
    ids=["an error", "a number"],
)
def test_the_project_and_its_data_are_left_behind(user, real_keras, arguments, needed):
    user.history, user.python = real_keras, sys.executable
    where = {"good": "v3.1.0", "bad": "v3.2.0"}
    user.write("models.py", MODELS)
    user.write("salaries.csv", "".join(f"{73419 + n},{51877 - n},{90313 + n}\n" for n in range(40)))

    done = user.finds(2, TRAIN.format(arguments), "--backend", "jax", "--shrink", **where)

    script = (user.out / "reproducer.py").read_text()
    assert done.result["reproducer"]["standalone"]
    assert done.result["reproducer"]["lines"] <= 20
    assert needed in script
    assert not re.search(r"salaries|import models|734|518|903", script)
    (empty := user.folder / "empty").mkdir()
    as_test = done.report.partition("as a test in Keras")[2].split("```")[1].removeprefix("python")
    (empty / "test_it.py").write_text(as_test)
    (empty / "reproducer.py").write_text(script)
    env = {**user.env, "KERAS_BACKEND": "jax"}
    for command in (["reproducer.py"], ["-m", "pytest", "test_it.py"]):
        assert subprocess.run([sys.executable, *command], cwd=empty, env=env).returncode == 0


def test_a_test_with_fixtures_needs_no_pytest_afterwards(user, real_keras):
    user.history, user.python = real_keras, sys.executable
    tests = (
        "import keras, numpy, pytest\n"
        "@pytest.fixture\n"
        "def zeros():\n    return numpy.zeros((2, 3))\n"
        "@pytest.mark.parametrize('offset', [5])\n"
        "def test_shift(zeros, offset):\n"
        "    assert keras.layers.Rescaling(1, offset)(zeros).sum() == 30\n"
    )
    where = {"good": "v3.1.0", "bad": "v3.2.0", "name": "test_probe.py"}

    done = user.finds(2, tests, "--backend", "jax", "--shrink", **where)

    assert done.result["reproducer"]["standalone"]
    assert "pytest" not in (user.out / "reproducer.py").read_text()
