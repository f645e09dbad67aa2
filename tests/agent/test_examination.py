"""Real models go through the examination's steps in one process, with no search around them."""

import json
import os
import subprocess
import sys

import pytest

from kbisect.followups.models.divergence import compare
from kbisect.followups.models.examined import Examined
from kbisect.model.records import load

pytestmark = pytest.mark.slow

EXAMINES = """\
import json
import keras
import numpy as np
from keras import layers
from kbisect.agent.recording.examination import examine
from kbisect.agent.recording.models import first_batch

def examined(slope=0.3, rate=0.01):
    first, bend = layers.Dense(4, name="first"), layers.LeakyReLU(slope, name="bend")
    model = keras.Sequential([keras.Input((3,)), first, layers.Dropout(0.5), bend, layers.Dense(2)])
    model.compile(keras.optimizers.SGD(rate), "mse")
    batch = first_batch(model, "fit", (np.ones((20, 3)), np.ones((20, 2))), {})
    return examine(model, batch, True, {})

print(json.dumps([examined(), examined(), examined(slope=0.1), examined(rate=0.5)]))
"""
PREDICTS = """\
import keras
import numpy as np
from kbisect.agent.recording import models

models.channel.send = lambda event, **facts: print("examined")
models._Watcher().attach(keras)
model = keras.Sequential([keras.Input((1,)), keras.layers.Identity()])

def batches():
    return ((np.full((1, 1), number),) for number in range(3))

print(*model.predict(batches(), verbose=0).ravel())
print(*model.predict(x=batches(), verbose=0).ravel())
"""


def _printed_by(script, home):
    env = {**os.environ, "KERAS_BACKEND": "jax", "KERAS_HOME": str(home)}
    (home / "probe.py").write_text(script)
    return subprocess.check_output([sys.executable, home / "probe.py"], env=env, text=True)


def test_models_part_where_they_were_made_to_and_nowhere_else(tmp_path):
    printed = _printed_by(EXAMINES, tmp_path)
    usual, *others = (load(Examined, each) for each in json.loads(printed))

    twin, bent, faster = (compare([usual], [other]) for other in others)

    assert (twin.parting, twin.obstacle) == (None, "")
    assert (bent.parting.stage, bent.parting.layer.name) == ("config", "bend")
    assert (faster.parting.stage, faster.parting.layer.name) == ("update", "first")


def test_examining_takes_no_batch_from_the_probes_generator(tmp_path):
    printed = _printed_by(PREDICTS, tmp_path)

    assert printed.splitlines() == ["examined", "0.0 1.0 2.0", "0.0 1.0 2.0"]
