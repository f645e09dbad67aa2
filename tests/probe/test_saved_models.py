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


@pytest.mark.parametrize(
    ("source", "module", "objects"),
    [
        ("", "my_module", ", custom_objects={'Gate': my_module.Gate}"),
        ("class Gate(Layer): ...", "parts", ", custom_objects={'Gate': parts.Gate}"),
        ("@register_keras_serializable()\nclass Gate(Layer): ...", "parts", ""),
    ],
)
def test_custom_objects_get_their_script(tmp_path, source, module, objects):
    (tmp_path / "parts.py").write_text(source)

    with pytest.raises(BadInput, match="needs code of yours: Gate") as refusal:
        saved_model.load(given(tmp_path, zipped(DENSE, OWN)))

    script = f"  import keras, {module}\n  keras.models.load_model('net.keras'{objects})"
    assert str(refusal.value).endswith(script)


def test_a_custom_loss_is_left_out_and_named(tmp_path):
    loss = {"module": "builtins", "class_name": "function", "config": "quartic"}

    probe = saved_model.load(given(tmp_path, zipped(DENSE, compile_config={"loss": loss})))

    assert "compile=False" in probe.text
    assert "my_module.quartic" in probe.notices[0]
