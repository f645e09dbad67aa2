"""Real models go through the examination's steps in one process, with no search around them."""

import json
import os
import subprocess
import sys

import pytest

from kbisect.model.examined import Examined
from kbisect.model.records import load
from kbisect.symptoms.divergence import compare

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


def test_models_part_where_they_were_made_to_and_nowhere_else(tmp_path):
    env = {**os.environ, "KERAS_BACKEND": "jax", "KERAS_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", EXAMINES], env=env)
    usual, *others = (load(Examined, each) for each in json.loads(printed))

    twin, bent, faster = (compare([usual], [other]) for other in others)

    assert (twin.parting, twin.obstacle) == (None, "")
    assert (bent.parting.stage, bent.parting.layer.name) == ("config", "bend")
    assert (faster.parting.stage, faster.parting.layer.name) == ("update", "first")
