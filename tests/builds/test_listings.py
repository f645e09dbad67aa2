import sys

import pytest

from kbisect.agent.mixing import installed_in, link_together
from kbisect.builds import listings
from kbisect.builds.distributions import Distribution
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput

PYTHON = Interpreter(sys.executable, "3.11.7", "Linux", {})
FREEZE = """\
# saved last month
--extra-index-url https://example.org/simple
Keras==3.6.0
ml_dtypes==0.4.1 \\
    --hash=sha256:00
old==1 ; python_version < "3.9"
"""
TABLE = """\
Package   Version Editable project location
--------- ------- -------------------------
keras     3.6.0
ml-dtypes 0.4.1   /src/ml-dtypes

[notice] A new release of pip is available: 24.0 -> 25.1
"""
UV = """\
[[package]]
name = "keras"
version = "3.6.0"
[[package]]
name = "ml-dtypes"
version = "0.3.0"
resolution-markers = ["python_full_version < '3.10'"]
[[package]]
name = "ml-dtypes"
version = "0.4.1"
resolution-markers = ["python_full_version >= '3.10'"]
[[package]]
name = "mine"
source = { virtual = "." }
"""
PYLOCK = """\
[[packages]]
name = "keras"
version = "3.6.0"
[[packages]]
name = "ml-dtypes"
version = "0.4.1"
marker = "python_version >= '3.9'"
"""
JSON = '[{"name": "keras", "version": "3.6.0"}, {"name": "ml_dtypes", "version": "0.4.1"}]'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list").write_text(text, encoding, newline="\r\n")
    return listings.read(tmp_path / "list", "list", PYTHON)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [FREEZE, TABLE, UV, PYLOCK, JSON], ids=range(5))
def test_reads_each_form(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding).versions == {"keras": "3.6.0", "ml-dtypes": "0.4.1"}


def test_takes_the_odd_lines_of_a_real_freeze(tmp_path):
    listing = read(
        tmp_path,
        "a @ file:///build/a_123/work\n-e git+https://example.org/b@1#egg=b\n-e /src/c\n"
        "torch @ https://example.org/torch-2.1.0%2Bcu121-cp311-none-any.whl\napt==2.4.0+ubuntu4\n",
    )
    assert listing.versions == {"a": "?", "b": "?", "torch": "2.1.0+cu121", "apt": "2.4.0+ubuntu4"}
    assert listing.unnamed == ["-e /src/c"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keras>=3", "which version"),
        ("", "no packages"),
        ("a==1\na==2", "two versions"),
        ("a = 1", "`a = 1`"),
    ],
)
def test_refuses_what_is_ambiguous(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)


def test_a_mix_keeps_what_shares_a_folder_with_a_replaced_package(tmp_path):
    for site, name, files in [
        ("users", "proto-2", ["google/proto/__init__.py", "google/proto/new.py"]),
        ("users", "auth-1", ["google/auth/__init__.py"]),
        ("old", "proto-1", ["google/proto/__init__.py"]),
    ]:
        files.append(f"{name}.dist-info/RECORD")
        for file in files:
            (tmp_path / site / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / site / file).write_text("\n".join(files) if "RECORD" in file else name)
    mix, replaced = tmp_path / "mix", installed_in([tmp_path / "users"])["proto"]
    mix.mkdir()

    link_together(mix, [str(tmp_path / "old"), str(tmp_path / "users")], replaced, [])

    assert Distribution(replaced[0]).modules == {"proto", "google.proto"}
    assert [path.read_text() for path in (mix / "google/proto").iterdir()] == ["proto-1"]
    assert (mix / "google/auth/__init__.py").read_text() == "auth-1"
    assert sorted(path.stem for path in mix.glob("*-info")) == ["auth-1", "proto-1"]


def test_of_two_versions_for_conflicting_extras_the_newest_is_taken(tmp_path):
    entry = '[[package]]\nname = "torch"\nversion = "{}"\nsource = {{ registry = "https://a" }}\n'
    (tmp_path / "uv.lock").write_text(entry.format("2.5.1") + entry.format("2.10.0"))
    python = Interpreter("/env/python", "3.11.7", "Linux", {})
    assert listings.read(tmp_path / "uv.lock", "uv.lock", python).versions == {"torch": "2.10.0"}
