"""Two environments as the ends. Each package has a module of its name, with its version as `V`."""

import shutil
import sys
import zipfile

import pytest

from tests.toys import breaks_at
from tests.user import and_in_full, contents, new_python, python_of, site_packages

pytestmark = pytest.mark.slow


class Upgrade:
    """The user has the last version of each package, and good.txt lists the first."""

    def __init__(self, user, index):
        self.user, self.index, self.good, self.site = user, index, [], user.own_python()

    def add(self, name, versions=(1, 2), code="", requires=lambda _: (), good=True, bad=True):
        for number in versions:
            files = {f"{name}/__init__.py": f"V = {number}\n{code}"}
            wheel = self.index.add(name, f"{number}.0", files, requires(number))
        if bad:
            zipfile.ZipFile(wheel).extractall(self.site)
        self.good += [f"{name}=={versions[0]}.0"] * good

    def search(self, probe, *more, status=0):
        self.user.write("good.txt", "\n".join(self.good))
        before = contents(self.site)
        more = ("--good-env", "good.txt", *more)
        done = self.user.search(probe, *more, status=status, good=None, bad=None)
        assert {path: path.read_bytes() for path in before} == before
        return done


@pytest.fixture
def upgrade(user, index):
    return Upgrade(user, index)


def blamed(done):
    return sorted(package["name"] for package in done.result["packages"])


@pytest.mark.full
def test_one_package_is_narrowed_to_its_release_and_the_rest_is_never_fetched(upgrade, index):
    upgrade.add("a", code="import b")
    upgrade.add("b", range(1, 6))
    upgrade.add("c")
    upgrade.add("unused")
    upgrade.good += ["private==1.0+local", "built @ file:///tmp/built"]
    probe = "import a, c\nassert a.b.V < 4\ntry:\n  import private\nexcept ImportError:\n  pass"

    upgrade.search(probe, "--budget", "0.001", status=4)
    done = upgrade.search(probe)

    assert done.result["packages"] == [{"name": "b", "good": "1.0", "bad": "5.0"}]
    assert done.result["culprit"] == {"id": "4.0", "subject": "b 4.0"}
    assert "5 packages differ. One is at fault: b 1.0 -> 5.0." in done.out
    assert "pip install 'b==3.0'" in done.out
    assert "as you have them: private, built." in done.out
    assert "/unused/" not in index.requests
    wheels = [path for path in index.requests if path.endswith(".whl")]
    assert len(wheels) == len(set(wheels))
    assert upgrade.search(probe).runs() == done.runs()


def test_two_that_fail_only_together(upgrade):
    for name in "abcd":
        upgrade.add(name)
    done = upgrade.search("import a, b, c, d\nassert a.V + c.V < 4", "--jobs", "2", status=1)
    assert (done.result["outcome"], blamed(done)) == ("range", ["a", "c"])
    assert done.out.count("==1.0'") == 1


@pytest.mark.parametrize("was_added", [True, False])
@pytest.mark.full
def test_a_package_that_came_or_went(upgrade, was_added):
    upgrade.add("a")
    upgrade.add("extra", [1], good=not was_added, bad=was_added)
    probe = (
        "import a\ntry:\n  import extra\n  print('with')\nexcept ImportError:\n  print('without')"
    )
    done = upgrade.search(probe, status=1)
    assert blamed(done) == ["extra"]
    assert ("uninstall -y extra" if was_added else "install 'extra==1.0'") in done.out


def test_packages_in_lockstep_move_together(upgrade):
    upgrade.add("front", (1, 2, 3), "import lib\nassert lib.V == V", lambda n: [f"lib=={n}.0"])
    upgrade.add("lib", (1, 2, 3))
    upgrade.add("other")
    done = upgrade.search("import front, other\nassert front.lib.V < 2, 'broken'")
    assert (blamed(done), done.result["culprit"]["subject"]) == (["front", "lib"], "front 2.0")
    assert "'front==1.0' 'lib==1.0'" in done.out
    assert "skip" not in [run["verdict"] for run in done.runs()]


@pytest.mark.parametrize(("culprit", "more"), [("d", []), ("b", ["--bad-if", "error"])])
@pytest.mark.full
def test_a_mix_that_does_not_import_is_a_skip(upgrade, culprit, more):
    upgrade.add("a", code="import c\nif c.V != V:\n  raise ImportError('built for another c')")
    for name in "bcd":
        upgrade.add(name)
    done = upgrade.search(f"import a, b, d\nassert {culprit}.V == 1", *more)
    assert blamed(done) == [culprit]
    assert "skip" in [run["verdict"] for run in done.runs()]


def test_keras_goes_on_to_the_commit(upgrade, index, line):
    upgrade.add("a")
    index.add_keras("3.0.0", 0)
    zipfile.ZipFile(index.add_keras("3.1.0", 12)).extractall(upgrade.site)
    upgrade.good.append("keras==3.0.0")
    probe = "import a\n" + breaks_at(7)

    assert upgrade.search(probe, "--releases").culprit == "3.1.0"
    done = upgrade.search(probe)

    assert (done.culprit, blamed(done)) == (line[7], ["keras"])
    assert "keras 3.0.0 -> 3.1.0." in done.out
    assert f"The first bad commit is {line[7][:12]}." in done.out
    assert "+N = 7" in (done.folder / "culprit.diff").read_text()
    assert "To tell the maintainers" in done.out
    assert "The smallest change" in upgrade.user.kbisect("explain", done.folder).out

    index.add_keras("3.2.0", 0)
    fixed = upgrade.search(probe).out
    assert "It is fixed: keras 3.2.0 no longer has it." in fixed
    assert "maintainers" not in fixed


def test_a_folder_needs_no_index(upgrade, user, index):
    upgrade.add("a")
    good = new_python(user.folder.parent / "good")
    zipfile.ZipFile(next(index.folder.glob("a/a-1.0*"))).extractall(site_packages(good))
    shutil.rmtree(index.folder / "a")
    done = upgrade.search("import a\nassert a.V == 1", "--good-env", good.parent.parent)
    assert done.culprit == "2.0"


def test_says_when_python_alone_is_at_fault(upgrade, user):
    new_python(user.folder / "good", python_of("3.8"))
    probe = "import sys\nassert sys.version_info < (3, 10)"
    done = upgrade.search(probe, "--good-env", "good", status=1)
    assert blamed(done) == ["python"]
    assert "Python itself is at fault: 3.8" in done.out


def test_a_search_of_keras_that_finds_nothing_points_here(user):
    assert "--good-env" in user.search("import keras", status=1).out


@pytest.mark.full
def test_a_flaky_probe(upgrade):
    for name in "ab":
        upgrade.add(name)
    probe = "import random, a, b\nassert b.V == 1 or random.random() < 0.2"
    done = upgrade.search(probe, "--flaky")
    assert (blamed(done), done.result["confidence"] > 0.9) == (["b"], True)


@pytest.mark.parametrize("then", and_in_full("assert late.V == 1", "print(late.V)"))
def test_every_cause_is_found_and_the_pin_mends_them_all(upgrade, then):
    upgrade.add("early", (1, 2, 3))
    upgrade.add("late")
    done = upgrade.search(f"import early, late\nassert early.V < 3, 'early'\n{then}")
    subjects = [each["culprit"]["subject"] for each in done.result["symptoms"]]
    assert (blamed(done), subjects) == (["early", "late"], ["early 3.0", "late 2.0"])
    assert "install 'early==2.0' 'late==1.0'" in done.out


@pytest.mark.full
def test_a_budget_that_ends_at_the_second_cause_keeps_the_first(upgrade):
    upgrade.add("early")
    upgrade.add("late")
    probe = "import early, late, time\nassert early.V == 1\ntime.sleep(99 * (late.V - 1))"
    done = upgrade.search(probe, "--budget", "12s", status=4)
    assert blamed(done) == ["early"]
    assert "install" not in done.out


@pytest.mark.full
def test_the_pin_is_the_newest_release_that_works_and_was_not_yanked(upgrade, index):
    upgrade.add("a", (1, 2, 3))
    index.yanked.add("a-2.0-py3-none-any.whl")
    assert "install 'a==1.0'" in upgrade.search("import a\nassert a.V != 3").out
    index.add("a", "4.0", {"a/__init__.py": "V = 4"})
    assert "install 'a==4.0'" in upgrade.search("import a\nassert a.V != 3").out


@pytest.mark.full
def test_a_removed_package_whose_module_has_another_name_and_is_optional(upgrade, index):
    upgrade.add("a")
    index.add("speedups", "1.0", {"fastx.py": ""})
    upgrade.good.append("speedups==1.0")
    probe = "import a\ntry:\n  import fastx\nexcept ImportError:\n  fastx = None\nassert fastx"
    assert blamed(upgrade.search(probe, status=1)) == ["speedups"]


@pytest.mark.full
def test_a_whole_freeze_that_lacks_one_requirement_is_not_called_partial(upgrade):
    upgrade.add("a", code="import needed", requires=lambda _: ["needed"])
    upgrade.add("b")
    upgrade.add("needed", [1], good=False)
    done = upgrade.search("import a\nassert a.V == 1")
    assert blamed(done) == ["a"]
    assert "only some" not in done.out
    assert "needed: needed but not listed" in done.out


@pytest.mark.full
def test_a_fetched_backend_finds_its_neighbours_and_a_console_script_runs_in_the_mix(upgrade, user):
    upgrade.add("nvidia", [1])
    upgrade.add("flow", code="import os\nGPU = os.path.isdir(__path__[0] + '/../nvidia')")
    upgrade.add("lib")
    upgrade.add("launch", [1], "import runpy, sys\ndef main():\n    runpy.run_path(sys.argv[1])")
    scripts = "[console_scripts]\nlaunch = launch:main"
    (upgrade.site / "launch-1.0.dist-info/entry_points.txt").write_text(scripts)
    user.install_tool("launch", f'exec {user.python} "$@"')
    user.write("probe.py", "import flow, lib\nassert not (flow.GPU and lib.V == 2)")
    user.write("good.txt", "\n".join(upgrade.good))
    more = ("--good-env", "good.txt", "--command", "launch probe.py")
    assert blamed(user.search(None, *more, good=None, bad=None, name=None)) == ["lib"]


@pytest.mark.parametrize("by_link", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_local_version_is_varied_through_its_link_or_its_public_release(upgrade, index, by_link):
    upgrade.add("a", good=False)
    local = index.add("a", "1.0+cu124", {"a/__init__.py": "V = 1"})
    link = local.rename(index.folder / local.name).name.replace("+", "%2B")
    upgrade.good.append(f"a @ {index.url}/{link}" if by_link else "a==1.0+cu124")
    done = upgrade.search("import a\nassert a.V == 1")
    assert blamed(done) == ["a"]
    assert ("comes from its link" if by_link else "so the runs use a==1.0.") in done.out
    assert (f"install 'a @ {index.url}" if by_link else "install 'a==1.0'") in done.out


@pytest.mark.full
def test_ray_workers_make_each_mix_for_themselves(user):
    user.python = sys.executable
    user.write("good.txt", "unidiff==0.7.0\n")
    probe = (
        "import os, sys, unidiff\nassert not sys.prefix.startswith(os.environ['KBISECT_CACHE'])\n"
    )
    probe += "assert unidiff.VERSION < '0.7.2'\n"

    done = user.search(
        probe, "--good-env", "good.txt", "--ray", "local", "--releases", good=None, bad=None
    )

    assert done.result["culprit"]["subject"] == "unidiff 0.7.2"
