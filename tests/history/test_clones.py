import pytest

from kbisect.history.repository import MOST_COMMITS
from tests.toys import breaks_at
from tests.user import contents

pytestmark = pytest.mark.slow


@pytest.fixture
def upstream(user, history):
    """Stands where keras-team/keras would be. The user gives no --repo."""
    history.steps(4, tag="v3.1.0")
    user.history = None
    user.own_cache()
    user.env.update(
        GIT_CONFIG_COUNT="1",
        GIT_CONFIG_KEY_0=f"url.{history.folder.as_uri()}.insteadOf",
        GIT_CONFIG_VALUE_0="https://github.com/keras-team/keras.git",
    )
    return history


def test_clones_once_and_fetches_only_a_missing_ref(user, upstream):
    hook = user.write("../hooks/reference-transaction", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    attributes = user.write("../attributes", "* text eol=crlf")
    settings = f"[core]\nhooksPath={hook.parent}\nattributesFile={attributes}\n"
    settings += "autocrlf=true\neol=crlf\n[safe]\nbareRepository=explicit\n"
    user.env["GIT_CONFIG_GLOBAL"] = str(user.write("../gitconfig", settings))
    done = user.search(breaks_at(3) + "assert b'\\r' not in open(keras.__file__, 'rb').read()")
    assert "  https://github.com/keras-team/keras/pull/3\n" in done.out
    assert "[keras-team/keras#3](" in done.report
    assert "Downloading" not in user.search(None).err

    upstream.steps(2, tag="v3.2.0")
    assert user.search(breaks_at(6), bad="3.2").culprit == upstream[6]


def test_offers_releases_when_the_history_is_out_of_reach(user, upstream):
    upstream.folder.rename(upstream.folder.with_name("gone"))
    done = user.search(breaks_at(3), status=3)
    assert f"--bad v3.1.0 --python {user.python} --releases probe.py" in done.err


def test_a_clone_or_fetch_that_breaks_off_is_taken_up_again(user, upstream):
    breaking = user.write(
        "../gitconfig", '[uploadpack]\npackObjectsHook = "f() { $@ | head -c 200; }; f"'
    )
    for culprit, bad in ((3, "3.1"), (6, "3.2")):
        user.env["GIT_CONFIG_GLOBAL"] = str(breaking)
        assert "could not be downloaded" in user.search(breaks_at(culprit), bad=bad, status=3).err
        del user.env["GIT_CONFIG_GLOBAL"]
        assert user.search(None, bad=bad).culprit == upstream[culprit]
        upstream.steps(2, tag=f"v3.{culprit // 3 + 1}.0")


def test_a_damaged_clone_is_replaced(user, upstream):
    user.search(breaks_at(3))
    for pack in (user.folder.parent / "cache").glob("clones/*/objects/pack/*"):
        pack.unlink()
    assert user.search(None).culprit == upstream[3]


@pytest.mark.parametrize("ref", ["pr/123", "https://github.com/keras-team/keras/pull/123/files"])
def test_a_pull_request_is_a_ref(user, history, ref):
    with history.branch("work"):
        history.steps(2)
    history.git("update-ref", "refs/pull/123/head", "work")
    history.git("branch", "-D", "work")
    user.own_cache()
    user.finds(2, breaks_at(2), "--repo", history.folder.as_uri(), bad=ref)
    assert "fetch origin refs/pull/9/head" in user.search(None, bad="pr/9", status=2).err


def test_says_that_uncommitted_changes_are_not_tested(user, history):
    history.steps(1, tag="v3.1.0")
    assert "uncommitted" not in user.finds(1, breaks_at(1)).text
    (history.folder / "keras/number.py").write_text("N = 0  # mended")
    assert "has uncommitted changes" in user.finds(1, None).report


def test_a_blobless_clone_is_only_read_and_unpushed_work_gets_no_link(user, history):
    history.steps(3)
    history.git("config", "uploadpack.allowFilter", "true")
    clone = user.folder.parent / "clone"
    history.git("clone", "--filter=blob:none", history.folder.as_uri(), clone)
    history.folder = clone
    history.git("remote", "add", "up", "https://github.com/keras-team/keras.git")
    history.steps(1, tag="v3.1.0")
    before = contents(clone / ".git/objects")

    assert "github.com/keras-team/keras/commit" in user.finds(2, breaks_at(2)).report
    assert "/commit/" not in user.finds(4, breaks_at(4)).report
    assert contents(clone / ".git/objects") == before


def test_a_range_past_the_limit_is_refused_before_any_run(user, history):
    commit = "commit refs/heads/long\ncommitter tests <> 1 +0000\ndata 0\n"
    history.git("fast-import", feed=f"{commit}from {history[0]}\n" + commit * MOST_COMMITS)
    assert "the limit is 20,000" in user.search(breaks_at(1), bad="long", status=2).err
    assert not user.journal()
