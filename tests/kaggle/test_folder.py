import json
import os
import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from tests.notebooks import execute, kernel_for
from tests.toys import INIT, METADATA, breaks_at
from tests.user import contents, site_packages

pytestmark = pytest.mark.slow

# The real package checks the folder and builds its requests. Only the sending is replaced.
PUSH = """\
import json, os
from unittest.mock import MagicMock
from kaggle import api
from requests import HTTPError

client = MagicMock()
api.build_kaggle_client = lambda: MagicMock(__enter__=lambda _: client)
api.dataset_status = MagicMock(side_effect=HTTPError)
api._upload_blob = MagicMock(return_value="token")
if os.path.isdir("kbisect-kaggle/dataset"):
    api.dataset_create_new("kbisect-kaggle/dataset", quiet=True)
    assert client.datasets.dataset_api_client.create_dataset.call_args[0][0].is_private
api.kernels_push("kbisect-kaggle")
request = client.kernels.kernels_api_client.save_kernel.call_args[0][0]
print(json.dumps(request.to_dict() | {"uploads": api._upload_blob.call_count}))
"""
# A data set that is not ready until someone has waited for it.
KAGGLE = """\
case $2 in
status) [ -e calls ] && if [ -e ready ]; then echo ready; else echo pending; fi ;;
push) rm ready && echo push >> calls ;;
*) echo $2 >> calls ;;
esac"""


def write(user, *more, status=0):
    user.env.update(KAGGLE_USERNAME="me", KAGGLE_KEY="x", KAGGLE_CONFIG_DIR=user.env["SIGNALS"])
    ends = ["--good", "3.0", "--bad", "3.1", "--backend", "numpy"]
    return user.kbisect("kaggle", *ends, *more, "probe.py", status=status)


def push(user):
    env = {**user.env, "HOME": user.env["SIGNALS"]}
    output = subprocess.check_output([sys.executable, "-c", PUSH], cwd=user.folder, env=env)
    return json.loads(output)  # a warning from the package would not parse


def on_kaggle(user, python):
    working = user.folder.parent / "kaggle/working"
    working.mkdir(parents=True)
    user.env["KAGGLE_KERNEL_RUN_TYPE"] = "Batch"
    cells = nbformat.read(user.folder / "kbisect-kaggle/kbisect.ipynb", 4)
    nbformat.validate(cells)
    return "".join(execute(kernel_for(cells, python), user, working)), working


@pytest.mark.parametrize(
    ("probe", "shape"),
    [("import keras", None), ("tf.distribute.MirroredStrategy()", "NvidiaTeslaT4")],
)
def test_the_kaggle_package_accepts_the_folder(user, probe, shape):
    user.write("probe.py", probe)
    assert "kaggle kernels push -p kbisect-kaggle" in write(user).out

    request = push(user)

    assert (request["isPrivate"], request["enableInternet"]) == (True, True)
    assert (request.get("machineShape"), request["enableGpu"]) == (shape, bool(shape))
    assert request["slug"] == f"me/{request['newTitle']}"


def test_a_local_clone_needs_the_offline_folder(user, line):
    user.write("probe.py", "import keras")
    assert "--offline" in write(user, "--repo", line.folder, status=2).err


def test_the_notebook_carries_kbisect_and_goes_on_from_its_earlier_output(user, line, kaggle_like):
    user.write("helper.py", "LIMIT = 7")
    user.write("probe.py", "from helper import LIMIT\n" + breaks_at("LIMIT"))
    write(user, "--repo", line.folder.as_uri())
    for name in ("helper.py", "probe.py"):
        (user.folder / name).unlink()
    installed = sorted(os.listdir(site_packages(kaggle_like)))

    shown, working = on_kaggle(user, kaggle_like)

    assert f"first bad commit is {line[7][:12]}" in shown
    assert "On Kaggle the search pauses after" in shown
    assert os.listdir(working) == ["kbisect-out"]
    assert sum(map(len, contents(working).values())) < 100_000
    assert sorted(os.listdir(site_packages(kaggle_like))) == installed

    shutil.make_archive(working.with_name("input") / "notebooks/me/it/_output_", "zip", working)
    shutil.rmtree(working)
    assert "finished runs still count" in on_kaggle(user, kaggle_like)[0]


@pytest.mark.full
def test_the_offline_folder_needs_no_index_and_no_repository(user, history, kaggle_like):
    history.steps(2)
    needs = {
        "METADATA": METADATA + "Requires-Dist: namex\n",
        "keras/__init__.py": "import namex\n" + INIT,
    }
    history.commit("Needs more", needs)
    history.steps(2, tag="v3.1.0")
    user.write("probe.py", breaks_at(4))
    commands = write(user, "--repo", history.folder, "--offline").out.partition("start it:")[2]
    user.install_tool("kaggle", KAGGLE)
    user.install_tool("sleep", "touch ready")
    for _ in range(2):
        subprocess.run(["sh", "-ec", commands], cwd=user.folder, env=user.env, check=True)
    assert (user.folder / "calls").read_text().split() == ["create", "push", "version", "push"]
    data_set = user.folder / "kbisect-kaggle/dataset"

    request = push(user)

    assert (request["enableInternet"], len(request["datasetDataSources"])) == (False, 1)
    assert request["uploads"] == len(contents(data_set)) - 1 == 3
    shutil.copytree(data_set, user.folder.parent / "kaggle/input/data")
    shutil.rmtree(history.folder)
    user.own_cache()
    user.env.update(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=history.folder.as_uri())
    assert f"first bad commit is {history[4][:12]}" in on_kaggle(user, kaggle_like)[0]


def test_namesakes_get_their_own_notebook_and_the_user_name_is_found(user):
    user.env.update(HOME=str(user.signals), XDG_CONFIG_HOME=str(user.folder / "config"))
    user.write("config/kaggle/kaggle.json", '{"username": "found"}')
    ids = set()
    for name in ("a/train.py", "b/train.py", "a/train.py"):
        user.write(name, "import keras")
        user.kbisect("kaggle", "--bad", "3.1", name)
        ids.add(json.loads((user.folder / "kbisect-kaggle/kernel-metadata.json").read_text())["id"])
    assert [id.partition("/")[0] for id in ids] == ["found", "found"]


def test_a_search_on_a_tpu_pauses_within_nine_hours(user):
    user.env.update(KAGGLE_KERNEL_RUN_TYPE="Batch", ISTPUVM="1")
    done = user.finds(12, breaks_at(12), good=user.history[11])
    number, unit = re.search(r"pauses after (\S+) (\w+)", done.err).groups()
    assert unit != "h" or float(number) <= 8


@pytest.mark.parametrize("zipped", [True, False])
def test_resumes_from_an_attached_output(user, zipped):
    user.finds(12, breaks_at(12), good=user.history[11])
    mounted = user.folder.parent / "input/notebooks/me/earlier"
    shutil.move(user.out, mounted / "kbisect-out/probe")
    if zipped:
        shutil.move(shutil.make_archive(user.signals / "_output_", "zip", mounted), mounted)
        shutil.rmtree(mounted / "kbisect-out")
    more = ["--resume-from", "../input/earlier"]
    assert "runs still count" in user.finds(12, None, *more, good=user.history[11]).err
