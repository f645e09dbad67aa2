import sys

import pytest

from kbisect.probe.notebooks import code_cells
from tests.notebooks import saved


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("!pip install -U keras", "pass"),
        ("%pip install -q 'tensorflow[and-cuda]==2.18' tqdm", "%pip install -q tqdm"),
        ("!{sys.executable} -m pip install keras-nightly", "pass"),
        ("!pip install git+https://github.com/keras-team/keras.git@master", "pass"),
        ("  !pip uninstall -y numpy", "  pass"),
        ("%conda install jax", "pass"),
        ("%%bash\npip install \\\n  torch", "%%bash\n:"),
        ("!pip install keras-hub", "!pip install keras-hub"),
    ],
)
def test_leaves_out_what_would_install_keras_or_a_backend(line, kept):
    ((_, source),), notices, _ = code_cells(saved(line), "a.ipynb")
    assert (source.rstrip(), bool(notices)) == (kept, kept != line)


@pytest.mark.slow
def test_runs_the_code_cells_and_names_the_failing_line(user):
    user.python = sys.executable
    cells = saved(
        "!pip install -U keras\n%matplotlib inline\n%env LIMIT=12",
        "import matplotlib.pyplot as plt\nplt.plot([1])\nplt.show()\nlimit = !echo $LIMIT",
        "%%time\nimport keras, beside\nopen('beside.py')",
        "\n# é\nassert keras.N < int(limit[0])",
    )
    user.write("sub/beside.py", "")
    as_saved = cells.replace("\n", "\r\n").encode("utf-16")

    done = user.finds(
        12, as_saved, "--backend", "numpy", name="sub/train.ipynb", good=user.history[11]
    )

    assert "Cell 1: left out the install in `!pip install -U keras`" in done.err
    assert "AssertionError (<cell 4>, line 3)" in done.out


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not a Jupyter notebook"), (saved(""), "no code"), (saved("", "if"), "cell 2, line 1")],
)
def test_refuses_a_notebook_that_cannot_run(user, text, message):
    assert message in user.search(text, name="train.ipynb", status=2).err


@pytest.mark.parametrize("source", ['"source": null', '"x": 1'])
def test_a_cell_without_a_source_is_empty(source):
    text = saved("", "1").replace('"source": []', source)
    assert source in text
    assert code_cells(text, "a.ipynb")[0] == [(1, ""), (2, "1")]
