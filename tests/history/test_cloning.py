import pytest

from tests.toys import breaks_at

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
    done = user.search(breaks_at(3))
    assert "Pull request: https://github.com/keras-team/keras/pull/3" in done.out
    assert "[keras-team/keras#3](" in done.report
    assert "Downloading" not in user.search(None).err

    upstream.steps(2, tag="v3.2.0")
    assert user.search(breaks_at(6), bad="3.2").culprit == upstream[6]


def test_offers_releases_when_the_history_is_out_of_reach(user, upstream):
    upstream.folder.rename(upstream.folder.with_name("gone"))
    done = user.search(breaks_at(3), status=3)
    assert "kbisect run --good v3.0.0 --bad v3.1.0 --releases probe.py" in done.err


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
