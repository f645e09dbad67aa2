"""The commits of packages other than Keras, each built by its own back end."""

import shlex
import sys

import pexpect
import pytest

from tests.toys import History
from tests.user import contents

pytestmark = pytest.mark.slow

PROBE = "import gadgets\nassert gadgets.N < 2, 'it is broken'\n"
ADDRESS = "https://example.invalid/tools/gadget-kit.git"


def described(tools, backend, more='version = "1.0"'):
    return (
        f'[build-system]\nrequires = {tools!r}\nbuild-backend = "{backend}"\n'
        f'[project]\nname = "gadget-kit"\ndescription = "Gadgets"\n{more}\n'
    )


FLIT = described(["flit_core>=3.4,<4"], "flit_core.buildapi")
FLIT += '[tool.flit.module]\nname = "gadgets"\n'
HATCH = described(["hatchling"], "hatchling.build")
HATCH += '[tool.hatch.build.targets.wheel]\npackages = ["gadgets"]\n'
FROM_GIT = described(
    ["setuptools>=70.1", "setuptools-scm"], "setuptools.build_meta", 'dynamic = ["version"]'
)
FROM_GIT += '[tool.setuptools_scm]\nversion_file = "src/gadgets/version.py"\n'
SETUP = "from setuptools import setup\nsetup(name='gadget_kit', version='1', packages=['gadgets'])"
SIBLING = {"libs/a/pyproject.toml": FLIT.replace("gadget-kit", "another")}


def gadget_history(user, files, module="gadgets/__init__.py", tag="v{}"):
    """Commits 0 to 3, from 1.0 to 1.1, in which `gadgets.N` is the commit's number."""
    history = History(user.folder.parent / "gadgets", {**files, module: "N = 0\n"})
    history.git("tag", "--delete", "v3.0.0")
    history.git("tag", tag.format("1.0"))
    for number in (1, 2, 3):
        history.commit(f"Step {number}", {module: f"N = {number}\n"})
    history.git("tag", tag.format("1.1"))
    user.history = history
    return history


def search(user, probe, *more, status=0):
    more = ("--package", "gadget-kit", *more)
    return user.search(probe, *more, good="1.0", bad="1.1", status=status)


def installed(user, metadata="", tag="py3-none-any"):
    """Version 1.1, as pip leaves it."""
    site = user.own_python()
    files = {"gadgets/__init__.py": "N = 3\n"}
    if "none" not in tag:
        files["gadgets/fast.so"] = ""
    info = "gadget_kit-1.1.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: gadget-kit\nVersion: 1.1\n{metadata}"
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nTag: {tag}\n"
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in files)
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    return site


def with_address(user):
    """The package names a repository, which git finds on this machine."""
    history = gadget_history(user, {"pyproject.toml": FLIT})
    installed(user, f"Project-URL: Docs, https://example.invalid\nProject-URL: Source, {ADDRESS}\n")
    user.history = None
    user.env["GIT_CONFIG_COUNT"] = "1"
    user.env["GIT_CONFIG_KEY_0"] = f"url.{history.folder}.insteadOf"
    user.env["GIT_CONFIG_VALUE_0"] = ADDRESS
    return history


def suggested(text):
    return shlex.split(next(line for line in text.splitlines() if line.startswith("  kbisect ")))[
        1:
    ]


@pytest.mark.parametrize(
    ("files", "module", "tag"),
    [
        ({"pyproject.toml": FLIT}, "src/gadgets/__init__.py", "{}"),
        (
            {"libs/b/pyproject.toml": HATCH, **SIBLING},
            "libs/b/gadgets/__init__.py",
            "gadget-kit=={}",
        ),
        ({"setup.py": SETUP}, "gadgets/__init__.py", "release-{}"),
    ],
    ids=["flit in src", "hatchling in a subfolder", "setup.py alone"],
)
@pytest.mark.full
def test_each_back_end_and_layout(user, files, module, tag):
    history, site = gadget_history(user, files, module, tag), installed(user)
    before = contents(site)

    done = search(user, PROBE)

    assert done.culprit == history[2]
    assert "+N = 2" in done.report
    assert {path: path.read_bytes() for path in before} == before
    assert not history.git("status", "--porcelain", "--ignored")


@pytest.mark.full
def test_a_version_from_git_is_that_of_each_commit(user):
    history = gadget_history(user, {"pyproject.toml": FROM_GIT}, "src/gadgets/__init__.py")
    installed(user)
    probe = "from gadgets.version import version\nassert version == '1.0' or '.dev1+' in version\n"

    assert search(user, probe).culprit == history[2]


def test_explain_and_shrink_work_on_it(user):
    gadget_history(user, {"pyproject.toml": FLIT})
    installed(user)

    done = search(user, "import os\nprint(os.sep)\n" + PROBE, "--explain", "--shrink")

    assert [hunk["path"] for hunk in done.result["explanation"]["hunks"]] == ["gadgets/__init__.py"]
    script = (user.out / "reproducer.py").read_text()
    assert "gadgets.N" in script
    assert "os.sep" not in script
    assert "keras" not in script


def test_an_address_from_metadata_is_not_cloned_without_a_terminal(user):
    history, cache = with_address(user), user.own_cache()

    refused = search(user, PROBE, status=2)
    checking = ["check", "--python", user.python, "--package", "gadget-kit", "probe.py", "1.0"]
    unchecked = user.kbisect(*checking, status=2)

    assert not list(cache.glob("clones/*"))
    assert user.kbisect(*suggested(refused.err)).culprit == history[2]
    assert "good" in user.kbisect(*suggested(unchecked.err)).out


@pytest.mark.full
def test_a_terminal_is_shown_the_address_once(user):
    history = with_address(user)
    user.write("probe.py", PROBE)
    arguments = user.arguments("--package", "gadget-kit", good="1.0", bad="1.1")
    command = ["-m", "kbisect", *map(str, arguments)]

    def answer(reply):
        with pexpect.spawn(sys.executable, command, cwd=user.folder, env=user.env) as terminal:
            terminal.expect_exact(ADDRESS)
            terminal.expect_exact("[y/N]")
            terminal.sendline(reply)
            terminal.expect(pexpect.EOF, timeout=300)
        return terminal.exitstatus

    assert (answer("n"), answer("y")) == (2, 0)
    assert search(user, None).culprit == history[2]


def test_an_installed_compiled_package_is_refused_with_a_command_that_works(user, index):
    gadget_history(user, {"pyproject.toml": FLIT})
    installed(user, tag="cp311-abi3-linux_x86_64")
    for version, number in (("1.0", 0), ("1.1", 3)):
        index.add("gadget-kit", version, {"gadgets/__init__.py": f"N = {number}\n"})

    refused = search(user, PROBE, status=2)

    assert "has compiled parts" in refused.err
    assert not user.journal()
    assert "The first bad release is 1.1" in user.kbisect(*suggested(refused.err)).out


def test_a_history_that_compiles_is_refused_before_any_run(user):
    gadget_history(user, {"setup.py": SETUP.replace("packages=", "ext_modules=[], packages=")})
    installed(user)

    assert "--releases" in suggested(search(user, PROBE, status=2).err)
    assert not user.journal()


def test_two_ends_that_fail_inside_a_package_point_to_it(user, line):
    with_address(user)
    user.history = line
    site = next(user.python.parent.parent.glob("lib/*/site-packages"))
    (site / "gadgets/__init__.py").write_text("def run():\n    raise ValueError('no')\n")

    done = user.search("import keras, gadgets\ngadgets.run()\n", status=1)

    assert "Both fail inside gadget-kit" in done.out
    assert "--package gadget-kit" in done.out


@pytest.mark.full
def test_an_environment_search_goes_on_to_the_commit_once_the_address_is_given(user, index):
    # The only index has no build tools, so this project brings its own back end.
    backend = (
        "import zipfile\ndef build_wheel(folder):\n"
        "    with zipfile.ZipFile(f'{folder}/gadget_kit-1-py3-none-any.whl', 'w') as wheel:\n"
        "        wheel.write('gadgets/__init__.py')\n"
        "        wheel.writestr('gadget_kit-1.dist-info/METADATA', 'Name: gadget-kit')\n"
        "        wheel.writestr('gadget_kit-1.dist-info/RECORD', 'gadgets/__init__.py,,')\n"
    )
    own = described([], "backend").replace("[project]", 'backend-path = ["."]\n[project]')
    history = gadget_history(user, {"pyproject.toml": own, "backend.py": backend})
    installed(user, f"Project-URL: Source, {ADDRESS}\n")
    for version, number in (("1.0", 0), ("1.1", 3)):
        index.add("gadget-kit", version, {"gadgets/__init__.py": f"N = {number}\n"})
    user.write("good.txt", "gadget-kit==1.0\n")
    user.history, where = None, {"good": None, "bad": None}

    release = user.search(PROBE, "--good-env", "good.txt", **where)
    commit = user.search(None, "--good-env", "good.txt", "--repo", history.folder, **where)

    assert release.culprit == "1.1"
    assert f"add --repo {ADDRESS}" in release.out
    assert commit.culprit == history[2]


def test_the_repository_of_another_project_is_not_searched_in_its_place(user):
    gadget_history(user, {"pyproject.toml": FLIT.replace("gadget-kit", "another")})
    installed(user)

    done = search(user, PROBE, status=1)

    assert "it builds another, and not gadget-kit" in done.out
    assert "--releases" in suggested(done.out)


def test_a_module_with_the_name_of_a_test_is_shipped_and_can_be_blamed(user):
    files = {"pyproject.toml": FLIT, "gadgets/t_test.py": "P = 1\n"}
    history = gadget_history(user, files)
    history.commit("Break it", {"gadgets/t_test.py": "P = 0\n"})
    history.commit("Go on", {"gadgets/__init__.py": "N = 5\n"})
    history.git("tag", "--force", "v1.1")
    installed(user)

    assert search(user, "from gadgets.t_test import P\nassert P\n").culprit == history[4]


def test_uvs_back_end_with_a_compiler_among_the_tools_for_development(user):
    settings = '[tool.uv.build-backend]\nmodule-name = "gadgets"\n'
    settings += '[dependency-groups]\ndev = ["maturin"]\n'
    pyproject = described(["uv_build"], "uv_build") + settings
    history = gadget_history(user, {"pyproject.toml": pyproject}, "src/gadgets/__init__.py")
    assert search(user, PROBE).culprit == history[2]


def test_a_namespace_package_shares_its_folder_with_the_users_others(user):
    pyproject = FLIT.replace('name = "gadgets"', 'name = "acme.gadgets"')
    history = gadget_history(user, {"pyproject.toml": pyproject}, "acme/gadgets/__init__.py")
    user.write("acme/tools/__init__.py", "")
    user.write("acme/gadgets/__init__.py", "N = 3\n")
    probe = "import acme.tools\nfrom acme import gadgets\nassert gadgets.N < 2"
    assert search(user, probe).culprit == history[2]


def test_every_package_of_the_wheel_comes_from_the_build_even_in_the_checkout(user):
    pyproject = HATCH.replace('["gadgets"]', '["gadgets", "innards"]')
    files = {"pyproject.toml": pyproject, "gadgets/__init__.py": "from innards import N\n"}
    history = gadget_history(user, files, "innards/__init__.py")
    user.folder = history.folder
    assert search(user, PROBE).culprit == history[2]


def test_a_version_from_git_in_the_formats_of_git_3(user, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    history = gadget_history(user, {"pyproject.toml": FROM_GIT}, "src/gadgets/__init__.py")
    user.env["GIT_DEFAULT_REF_FORMAT"] = "reftable"  # a git before 2.47 ignores this
    probe = "from gadgets.version import version\nassert version.startswith('1.')\n" + PROBE
    assert search(user, probe).culprit == history[2]
    assert len(history[2]) == 64


def test_a_strangers_nightly_is_never_installed(user, index):
    index.add("gadget-kit", "1.0", {"gadgets/__init__.py": "N = 0\n"})
    index.add("gadget-kit-nightly", "1.1.dev2024010100", {"gadgets/__init__.py": "N = 3\n"})
    user.history = None
    more = ("--package", "gadget-kit", "--releases")
    user.search(PROBE, *more, good="1.0", bad="1.1.dev2024010100", status=2)
    assert not [path for path in index.requests if "nightly" in path]


def test_a_new_issue_is_never_opened_with_keras_for_another_package(user):
    gadget_history(user, {"pyproject.toml": FLIT})
    search(user, PROBE)
    assert "gadget-kit" in user.kbisect("report", user.out, "--new-issue", status=2).err
