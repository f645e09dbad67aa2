import pytest

from kbisect.followups.shrink.checks import telling_apart


@pytest.mark.parametrize("lost", ["nan", "inf", "-Infinity"])
def test_text_that_stops_being_finite_gets_a_check_that_tells_it_apart(lost):
    good, bad = "info: loss 0.5", f"info: loss {lost}"

    (check,) = telling_apart([{"line": repr(good)}], {"line": repr(bad)}, nan=True)

    exec(check.plain(has_numpy=False), {"line": good})
    with pytest.raises(AssertionError):
        exec(check.plain(has_numpy=False), {"line": bad})
