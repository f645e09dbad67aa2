"""Real Keras on the real backends, with a history of two commits over the installed package."""

import sys

import pytest

from tests.user import and_in_full

pytestmark = pytest.mark.slow

PROBE = """\
import numpy as np
import keras
from keras.number import N

class Overflows(keras.metrics.Metric):
    def __init__(self):
        super().__init__(name="size")
        self.steps = self.add_variable(shape=(), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.steps.assign(self.steps + 1)

    def result(self):
        return keras.ops.sqrt(1 + N * (18.5 - self.steps))

def always_nan(y_true, y_pred):
    return y_pred * np.nan

model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse", metrics=[Overflows(), always_nan])
x = np.ones((200, 1), "float32")
"""


@pytest.fixture
def user(user, real_keras):
    user.history, user.python = real_keras, sys.executable
    return user


@pytest.mark.parametrize("backend", and_in_full("tensorflow", "jax", "torch"))
def test_names_the_quantity_and_step_of_a_nan_in_fit(user, backend):
    probe = PROBE + "model.fit(x, x, batch_size=1, epochs=10**6, verbose=0)"

    done = user.finds(1, probe, "--backend", backend)

    assert "Symptom: size becomes NaN" in done.out
    assert "size is NaN at step 20" in done.report
    assert "stopped after 100 steps" in done.report
    assert "discarded" not in done.report
    assert user.ran_warm(), done.err
    assert {record["run"]["backend"] for record in user.journal()} == {backend}


@pytest.mark.parametrize(
    "backend",
    [
        "tensorflow",
        "jax",
        pytest.param("torch", marks=pytest.mark.full),
    ],
)
def test_watches_evaluate(user, backend):
    user.write("probe.py", PROBE + "model.evaluate(x, x, batch_size=5, verbose=0)")
    where = ["--repo", user.history.folder, "--python", user.python, "--backend", backend]
    assert "size is NaN in evaluate()" in user.kbisect("check", *where, "probe.py", "3.1").out


@pytest.mark.full
def test_explain_tries_other_backends_eager_execution_and_one_device(user):
    probe = """\
import keras, numpy as np
from keras.number import N
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.evaluate(np.ones((2, 1)), np.ones((2, 1)))
assert not N or len(keras.distribution.list_devices()) < 2 or model.run_eagerly
"""
    done = user.finds(1, probe, "--backend", "jax", "--devices", "cpu:2", "--explain")

    assert "CPU:0, CPU:1 (simulated)" in done.report
    table = " ".join(done.out.split())
    assert "on tensorflow shows the symptom on torch fails in another way" in table
    assert "in eager execution no symptom on one device no symptom" in table
