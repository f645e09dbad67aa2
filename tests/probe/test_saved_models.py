"""What a model's file says of itself, before anything runs."""

import io
import json
import sys
import zipfile

import h5py
import pytest

from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.probe import saved_model

DENSE = {"module": "keras.layers", "class_name": "Dense", "config": {}}
OWN = {"module": "parts", "class_name": "Gate", "config": {}, "registered_name": "Gate"}
LAMBDA = {**DENSE, "config": {"function": {"class_name": "__lambda__", "config": {"code": "x"}}}}


def zipped(*layers, version="3.6.0", **more):
    config = {"module": "keras", "class_name": "Sequential", "config": {"layers": layers}, **more}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("metadata.json", json.dumps({"keras_version": version}))
    return data.getvalue()


def hdf5(**attributes):
    with h5py.File(data := io.BytesIO(), "w") as file:
        file.attrs.update(attributes)
    return data.getvalue()


def given(folder, data, name="net.keras", **more):
    (folder / name).write_bytes(data)
    return Options(probe=name, cwd=str(folder), python=sys.executable, **more)


@pytest.mark.parametrize(
    ("data", "good", "expected"),
    [
        (zipped(DENSE), None, "3.6.0"),
        (zipped(DENSE), "3.1", "3.1"),
        (zipped(DENSE, version="2.18.0"), None, "2.15.0"),
        (hdf5(model_config='{"class_name": "Model"}', keras_version="2.4.0-tf"), None, "2.15.0"),
    ],
    ids=["its own", "the one typed", "tf-keras", "an old h5"],
)
def test_the_version_that_saved_it_is_the_good_end(tmp_path, data, good, expected):
    assert saved_model.with_its_version(given(tmp_path, data, good=good)).good == expected


REFUSED = {
    "is empty": b"",
    "cut off or damaged": zipped(DENSE)[:150],
    "is cut off": hdf5(model_config="{}")[:300],
    "no model that Keras saved": b"\x80\x04a pickle",
    "is no model": hdf5(title="measurements"),
    "weights alone": hdf5(layer_names="dense"),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    "would run that code": zipped(LAMBDA),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_serve_names_the_cause(tmp_path, cause):
    with pytest.raises(BadInput, match=cause):
        saved_model.load(given(tmp_path, REFUSED[cause]))


def function(name, module="builtins", **more):
    return {"module": module, "class_name": "function", "config": name, **more}


def layer(kind, **config):
    return {"module": "keras.layers", "class_name": kind, "config": config}


def with_member(name, data):
    with zipfile.ZipFile(model := io.BytesIO(zipped(DENSE)), "a") as archive:
        archive.writestr(name, data)
    return model.getvalue()


NOT_PLAIN = {
    "a pickle among the weights": with_member("model.weights.npz", b"PK"),
    "weights that are not HDF5": with_member("model.weights.h5", b"PK"),
    "a lambda as a list": zipped(layer("Lambda", function=["4wEA", None, None])),
    "a lambda for the shape": zipped(
        layer("Lambda", function=function("relu"), output_shape=["4w"])
    ),
    "a built-in function": zipped(layer("Activation", activation=function("eval"))),
    "another module's function": zipped(layer("Lambda", function=function("system", "os"))),
    "a function of Keras that downloads": zipped(function("get_file", "keras.utils")),
    "a second name": zipped(function("relu", "keras.src.utils", registered_name="get_file")),
    "a torch module": zipped(layer("TorchModuleWrapper", module="gASV")),
    "a SavedModel": zipped(layer("TFSMLayer", filepath="other")),
    "an operation that writes": zipped(layer("TFOpLambda", function="io.write_file")),
    "a vocabulary in a file": zipped(layer("StringLookup", vocabulary="/etc/passwd")),
    "an unknown field": zipped({**DENSE, "loader": "x"}),
    "code in the training settings": zipped(DENSE, compile_config={"loss": LAMBDA}),
    "a zip behind HDF5": hdf5(model_config='{"class_name": "Model"}') + zipped(LAMBDA),
}


@pytest.mark.parametrize("trick", NOT_PLAIN)
def test_only_what_is_known_to_be_plain_is_loaded(tmp_path, trick):
    (tmp_path / "mine.py").write_text("def system(): ...\ndef eval(): ...\ndef get_file(): ...")
    with pytest.raises(BadInput, match=r"save this as load\.py"):
        saved_model.load(given(tmp_path, NOT_PLAIN[trick]))


def test_a_function_of_keras_is_not_the_users(tmp_path):
    training = {"loss": function("mean_squared_error")}
    model = zipped(layer("Lambda", function=function("relu")), compile_config=training)
    probe = saved_model.load(given(tmp_path, model))
    assert (probe.notices, "compile=False" in probe.text) == ([], False)


def test_a_model_that_was_saved_unzipped(tmp_path):
    zipfile.ZipFile(io.BytesIO(zipped(DENSE))).extractall(tmp_path / "model")
    options = Options(probe="model", cwd=str(tmp_path))
    assert saved_model.with_its_version(options).good == "3.6.0"
    assert saved_model.load(options).is_model


def test_a_layer_that_is_not_in_the_folder_gets_a_script(tmp_path):
    with pytest.raises(BadInput, match="needs code of yours: Gate") as refusal:
        saved_model.load(given(tmp_path, zipped(DENSE, OWN)))
    assert "'net.keras', custom_objects={'Gate': my_module.Gate})" in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "supplies", "objects"),
    [
        ("class Gate(Layer): ...", "import parts", ", custom_objects={'Gate': parts.Gate}"),
        ("@register_keras_serializable()\nclass Gate(Layer): ...", "import parts", ""),
        (
            "class Gate(Layer): ...\nm = train()\nw = m.weights",
            "class Gate",
            ", custom_objects={'Gate': Gate}",
        ),
    ],
    ids=["plain", "registered", "in a script that trains"],
)
def test_a_layer_in_the_folder_is_taken_from_there(tmp_path, source, supplies, objects):
    (tmp_path / "parts.py").write_text(source)

    probe = saved_model.load(given(tmp_path, zipped(DENSE, OWN)))

    assert supplies in probe.text
    assert f"load_model('net.keras'{objects})" in probe.text
    assert "train()" not in probe.text and "m.weights" not in probe.text
    assert "Gate from parts.py" in probe.notices[0]


def test_a_custom_loss_is_left_out_and_named(tmp_path):
    loss = {"module": "builtins", "class_name": "function", "config": "quartic"}

    probe = saved_model.load(given(tmp_path, zipped(DENSE, compile_config={"loss": loss})))

    assert "compile=False" in probe.text
    assert "my_module.quartic" in probe.notices[0]
