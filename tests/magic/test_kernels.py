import json
import os
import re
import signal
import sys
import threading

import pytest
from jupyter_client import KernelManager

from tests.drivers.test_resuming import HELD
from tests.notebooks import execute, kernel_for, notebook
from tests.toys import breaks_at
from tests.user import eventually, pip

pytestmark = pytest.mark.slow


def magic(user, cell, *more):
    where = f"--repo {user.history.folder} --out out --backend numpy --good {user.history[5]}"
    return f"%%kbisect {where} --bad {user.history[9]} {' '.join(more)}\n{cell}"


@pytest.fixture(params=["current IPython", pytest.param("IPython 7.34", marks=pytest.mark.full)])
def python(request, user, tmp_path):
    if request.param == "current IPython":
        return sys.executable
    old, wheel = map(request.getfixturevalue, ["kaggle_like", "wheel"])
    pip(old, "install", "--target", tmp_path / "side", "--no-deps", wheel, "unidiff")
    user.env["PYTHONPATH"] = str(tmp_path / "side")
    return old


def test_a_cell_is_the_probe_and_an_interrupt_loses_nothing(user, line, python):
    cells = notebook(
        "%load_ext kbisect",
        magic(user, HELD.replace("0 < keras.N", "5 < keras.N").replace("< 12", "< 9")),
        "!touch $SIGNALS/go",
        magic(user, HELD.replace("0 < keras.N", "5 < keras.N").replace("< 12", "< 9")),
        "import sys\nprint(_.culprit.id, {'keras', 'tensorflow'} & set(sys.modules))",
        magic(user, "1", "--weird{2}"),
        "LIMIT = 8",
        "LIMIT = 1 / 0",
        magic(user, breaks_at("LIMIT")),
        magic(user, "import keras", "--ask"),
    )
    client = kernel_for(cells, python)

    def interrupt():
        if eventually((user.signals / "waiting").exists, 300):
            os.kill(client.km.provisioner.pid, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    _, interrupted, _, result, state, refused, _, _, replaying, asked = execute(client, user)

    assert "Interrupted. Finished runs are kept" in interrupted
    assert "Resuming: 2 finished runs" in result
    assert [output.output_type for output in cells.cells[3].outputs] == [
        "display_data",
        "execute_result",
    ]
    assert '<span class="line add">+N = 9' in result
    assert "<textarea readonly" in result
    assert state.split() == [line[9], "set()"]
    assert "--weird{2}" in refused.partition("No such option")[2]
    assert "[7] LIMIT = 8\n" in replaying
    assert f"first bad commit is {line[8][:12]}" in replaying
    assert "Nobody can type" in asked
    assert "Traceback" not in interrupted + refused


def test_a_cell_that_trains_on_tensorflow(user, real_keras):
    where = f"--repo {real_keras.folder} --good 3.1 --bad 3.2 --backend tensorflow"
    cells = notebook(
        "%load_ext kbisect",
        "import numpy as np\nx = np.ones((4, 1))",
        f"%%kbisect {where}\nimport keras\nmodel = keras.Sequential([keras.layers.Dense(1)])\n"
        "model.compile('sgd', keras.losses.Huber())\nmodel.fit(x, x)",
    )

    shown = execute(kernel_for(cells), user)[-1]

    assert f"first bad commit is {real_keras[2][:12]}" in shown
    assert "Huber cannot take these labels" in shown


def test_a_shell_line_prints_plain_lines_and_never_asks(user, line):
    user.write("probe.py", breaks_at(7))
    command = f"!{sys.executable} -m kbisect {' '.join(map(str, user.arguments()))}"

    found, asked = execute(kernel_for(notebook(command, command + " --ask")), user)

    assert line[7][:12] in found
    assert "\x1b" not in found
    assert "Nobody can type" in asked
    assert json.loads((user.out / "result.json").read_text())["outcome"] == "found"


def test_a_kernel_asks_for_each_verdict(user, line):
    manager = KernelManager()
    manager.kernel_spec.argv = [
        sys.executable,
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
    ]
    manager.start_kernel(cwd=str(user.folder), env=user.env)
    client = manager.client()

    def answer(message):
        client.input(
            "bad" if re.search("last line: [89]", message["content"]["prompt"]) else "good"
        )

    try:
        client.start_channels()
        client.wait_for_ready(120)
        for cell in ("%load_ext kbisect", magic(user, "import keras\nprint(keras.N)", "--ask")):
            client.execute_interactive(cell, allow_stdin=True, stdin_hook=answer, timeout=300)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert json.loads((user.out / "result.json").read_text())["culprit"]["id"] == line[8]
