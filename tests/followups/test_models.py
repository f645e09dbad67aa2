"""Where two versions of real Keras part. Of its two last commits, only the second has bugs."""

import subprocess
import sys
import zipfile
from importlib.metadata import version

import pytest

from tests.user import and_in_full

pytestmark = pytest.mark.slow

START = "import keras\nimport numpy as np\nfrom keras import layers\n"
SEQUENTIAL = """\
model = keras.Sequential([
    keras.Input((3,)), layers.Dense(4), layers.Dropout(0.5), {}, layers.Dense(2, name="last")
])
"""
SUBCLASSED = """\
class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.first, self.middle, self.last = layers.Dense(4), {}, layers.Dense(2)

    def call(self, inputs):
        return self.last(self.middle(self.first(inputs)))

model = Net()
"""
SHIFT = "layers.Rescaling(2, offset=1, name='shift')"
TRAINS = """\
model.compile("sgd", "mse")
print("loss", model.fit(np.ones((8, 3)), np.ones((8, 2)), verbose=0).history["loss"][0])
"""
ENDS = {"good": "v3.1.0", "bad": "v3.2.0"}


@pytest.fixture
def user(user, real_keras):
    user.history, user.python = real_keras, sys.executable
    return user


@pytest.mark.parametrize(
    ("name", "backend"), and_in_full(("net.keras", "tensorflow"), ("net.h5", "jax"))
)
def test_a_saved_model_is_a_probe_and_stays_out_of_the_report(user, name, backend):
    saving = f"{START}{SEQUENTIAL.format(SHIFT)}model.save({name!r})"
    env = {**user.env, "KERAS_BACKEND": backend}
    subprocess.run([sys.executable, "-c", saving], cwd=user.folder, env=env, check=True)
    saved = (user.folder / name).read_bytes()

    done = user.finds(2, None, "--backend", backend, name=name, **ENDS)

    divergence = done.result["divergence"]
    assert (divergence["layer"], divergence["stage"]) == ("shift", "output")
    assert "`shift` (Rescaling)" in done.report
    assert "In your code" not in done.out
    assert "shift" in user.kbisect("report", user.out, "--format", "html").out
    user.kbisect("report", user.out, "--zip")
    assert not [n for n in zipfile.ZipFile(user.out / "report.zip").namelist() if name in n]
    assert not list(user.out.rglob(name))
    assert (user.folder / name).read_bytes() == saved


@pytest.mark.parametrize(
    ("backend", "model"),
    [("tensorflow", SUBCLASSED), ("jax", SUBCLASSED), ("torch", SEQUENTIAL)],
    ids=["tensorflow", "jax", "torch"],
)
@pytest.mark.full
def test_explain_names_the_setting_and_no_later_layer(user, backend, model):
    probe = START + model.format("layers.LeakyReLU(name='bend')") + TRAINS

    done = user.finds(2, probe, "--backend", backend, "--explain", **ENDS)

    assert done.result["divergence"] == {
        "layer": "bend",
        "stage": "config",
        "detail": "`bend` (LeakyReLU): negative_slope defaults to 0.1; it was 0.3",
    }


@pytest.mark.full
def test_a_model_that_both_versions_agree_on_is_not_blamed(user):
    probe = START + SEQUENTIAL.format("layers.BatchNormalization()") + TRAINS
    probe += "from keras.number import N\nassert N == 0\n"

    done = user.finds(1, probe, "--backend", "jax", "--explain")

    assert done.result["divergence"] is None
    assert "No layer is to blame" in done.report


@pytest.mark.full
def test_a_change_in_the_rewrite_comes_with_its_layer_and_a_tested_way_back(user):
    probe = START + (
        "memory = layers.ConvLSTM2D(2, 1, name='memory')\n"
        "model = keras.Sequential([keras.Input((2, 3, 3, 1)), memory])\n"
        "model.set_weights([np.full(each.shape, 0.5) for each in model.get_weights()])\n"
        "print('predicts', model.predict(np.ones((1, 2, 3, 3, 1)), verbose=0).sum())\n"
    )
    user.history = None

    done = user.search(probe, "--releases", good="2.15", bad=version("keras"))

    assert done.culprit == "3.0.0"
    assert done.result["divergence"]["detail"] == (
        "`memory` (ConvLSTM2D): recurrent_activation defaults to sigmoid; it was hard_sigmoid"
    )
    assert "Your script worked with Keras 2" in done.text
    assert "TF_USE_LEGACY_KERAS=1" in done.text
    assert "from keras import layers  ->  from tf_keras import layers" in done.text


@pytest.mark.full
def test_each_shape_of_input_is_compared_with_its_mask(user):
    probe = START + (
        "class Masked(layers.Layer):\n"
        "    def call(self, inputs):\n"
        "        mask, inputs._keras_mask = inputs._keras_mask, None\n"
        "        return inputs * keras.ops.where(mask, 1.0, N)[..., None]\n"
        "from keras.number import N\n"
        "words = keras.Input((None,), dtype='int32')\n"
        "embedded = layers.Embedding(5, 2, mask_zero=True)(words)\n"
        "masked = Masked(name='masked')\n"
        "masked.compute_output_shape = lambda shape: shape\n"
        "model = keras.Model(words, masked(embedded))\n"
        "model(np.array([[1, 2]]))\n"
        "assert not np.any(model(np.array([[1, 2, 0]]))[0, 2])\n"
    )

    done = user.finds(1, probe, "--backend", "jax", "--explain")

    assert done.result["divergence"]["layer"] == "masked"
