import json
import sys

import pytest

from kbisect.model.options import Options
from kbisect.probe.load import load_probe
from kbisect.probe.notebooks import code_cells
from tests.notebooks import saved
from tests.toys import breaks_at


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


SECRET = "0123456789abcdef" * 2


@pytest.mark.parametrize(
    "cells",
    [
        [f"os.environ.setdefault('KAGGLE_KEY', '{SECRET}')", "files = !ls"],
        [f"files = !ls\nos.environ.setdefault('KAGGLE_KEY', '{SECRET}')", "%%bash\nif [ a ]"],
        [f"%%time\nlogin(\n    '{SECRET}')"],
        [f"cd /content\nconnect('{SECRET}' oops"],
    ],
)
def test_ipythons_syntax_lets_no_secret_out(tmp_path, cells):
    (tmp_path / "a.ipynb").write_text(saved(*cells))
    assert SECRET in load_probe(Options(probe="a.ipynb", cwd=str(tmp_path))).secrets


@pytest.mark.parametrize(("seed", "by_chance"), [("", False), ("# ", True)])
def test_a_seed_that_is_commented_out_is_no_seed(tmp_path, seed, by_chance):
    (tmp_path / "a.ipynb").write_text(saved(f"{seed}np.random.seed(0)", "np.random.rand()"))
    assert load_probe(Options(probe="a.ipynb", cwd=str(tmp_path))).leaves_to_chance is by_chance


@pytest.mark.slow
def test_colabs_magics_work_and_a_cell_is_named_as_the_user_sees_it(user):
    user.python = sys.executable
    notebook = json.loads(saved("%tensorflow_version 2.x", "%%shell\n[[ -d . ]]", breaks_at(12)))
    notebook["cells"][2]["execution_count"] = 41
    more = {"name": "a.ipynb", "good": user.history[11]}
    done = user.finds(12, json.dumps(notebook), "--backend", "numpy", **more)
    assert "In your code: In [41], line 4: raise ValueError" in done.out
    assert "<cell" not in done.text
