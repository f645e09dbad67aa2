"""Random canaries in every kind of input, looked for in every file that is meant for posting."""

import json
import pickle
import random
import sqlite3
import string
import zipfile
from contextlib import closing

import pytest

pytestmark = pytest.mark.slow
dice = random.Random(0)


def word(alphabet=string.ascii_lowercase, length=9):
    return "".join(dice.choices(alphabet, k=length))


def breaks(history, error):
    history.git("tag", "--delete", "v3.0.0")
    history.commit("Fit", {"keras/core.py": "def fit(*data, **more):\n    pass\n"}, tag="v3.0.0")
    broken = f"def fit(*data, **more):\n    raise ValueError({error})\n"
    history.commit("Break it", {"keras/core.py": broken}, tag="v3.1.0")


def posted(user):
    user.kbisect("report", "--zip", user.out)
    link = user.kbisect("report", "--new-issue", user.out).out
    with zipfile.ZipFile(user.out / "report.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()} | {"link": link}


def found_in(files, canaries):
    return [(name, canary) for name, text in files.items() for canary in canaries if canary in text]


DATA = """\
import configparser, csv, json, os, pickle, sqlite3, subprocess, sys
import keras

keras.fit(
    json.load(open("records.json")),
    list(csv.DictReader(open("table.csv"))),
    open("notes.txt").read().splitlines(),
    open("notes.txt", "rb").read(),
    pickle.load(open("names.pickle", "rb")),
    sqlite3.connect("people.db").execute("select * from people").fetchall(),
    os.environ["CUSTOMER"],
    os.listdir("photos"),
    os.path.abspath("photos/" + os.listdir("photos")[0]),
    subprocess.check_output(["cat", "." + "hidden"], text=True),
    **json.load(open("settings.json")),
)
"""


def test_no_data_reaches_a_reproducer(user, history):
    breaks(history, "'unsupported input'")
    c = [word() for _ in range(13)] + [word().capitalize() + word().capitalize(), "734919"]
    user.write("records.json", json.dumps([{c[0]: c[1], "salary": int(c[14])}]))
    user.write("table.csv", f"{c[2]}\n{c[13]}\n")
    user.write("notes.txt", f"Seen on 3/4. {c[3]}\n{c[4]}.{c[5]}\n")
    user.write("names.pickle", pickle.dumps({"all": (c[6],)}))
    with closing(sqlite3.connect(user.folder / "people.db")) as database:
        database.executescript(f"create table people (name); insert into people values ('{c[7]}')")
    user.env["CUSTOMER"] = c[8]
    user.write(f"photos/{c[9]}.png", "")
    user.write(".hidden", c[10])
    user.write("settings.json", json.dumps({c[11]: c[12]}))

    done = user.finds(2, DATA, "--shrink")

    assert done.result["reproducer"]["standalone"]
    assert found_in(posted(user), c) == []


KEYS = """\
import json, os, keras

texts = [open(os.path.expanduser(name)).read() for name in {}]
print(texts)
keras.fit(*(each for text in texts for each in text.replace("=", " ").replace('"', " ").split()))
"""


def test_no_key_from_a_file_reaches_anything_that_is_posted(user, history):
    breaks(history, "f'Received: {data}'")
    user.env["HOME"] = str(user.folder.parent)
    c = [word("0123456789abcdef", 32) for _ in range(4)] + [word() for _ in range(4)]
    files = {
        ".env": f"\ufeffexport TRACKER={c[0]}\r\nDB='postgres://me:{c[4]}@db/runs' # ours\r\n",
        "config/credentials.json": json.dumps({"nested": {"id": c[1], "phrase": c[5]}}),
        "~/.cache/huggingface/token": c[2],
        "~/.netrc": f"machine example.com login me password {c[6]}\n",
        "secrets.yaml": f"tracker:\n  value: {c[3]}\n  words: '{c[7]}'\n",
    }
    for name, text in files.items():
        user.write(name.replace("~", ".."), text)

    user.finds(2, KEYS.format(list(files)), "--shrink")

    assert found_in(posted(user), c) == []


def test_a_setting_in_dotenv_is_no_secret_and_one_that_the_bug_needs_is_brought(user, history):
    history.git("tag", "--delete", "v3.0.0")
    history.commit("Fit", {"keras/core.py": "def fit(name):\n    pass\n"}, tag="v3.0.0")
    broken = "import os\ndef fit(name):\n    assert 'JAX_ENABLE_X64' not in os.environ, name\n"
    history.commit("Break it", {"keras/core.py": broken}, tag="v3.1.0")
    user.write(".env", "OPTIMIZER=adamw\n")
    user.env.update(JAX_ENABLE_X64="1", TF_CONFIG="our-cluster")

    user.finds(2, "import keras\nkeras.fit('adamw')\n", "--shrink")

    script = (user.out / "reproducer.py").read_text()
    assert 'os.environ["JAX_ENABLE_X64"] = "1"' in script
    assert "adamw" in script and "TF_CONFIG" not in script
