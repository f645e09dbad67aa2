"""Reports each test of a unittest run, and lets pytest's plugin do the same."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..wire import channel
from . import errors, tracer

only: list[str] = []  # if any, the tests to which this run is limited
_open: set[str] = set()  # the tests of unittest that have started, and have no outcome yet


def started(test: str) -> None:
    tracer.start_over()
    channel.send("test", id=test, outcome="crashed")  # unless another report follows


def ended(test: str, outcome: str, error: BaseException | None = None) -> None:
    failed = outcome == "failed"
    described = errors.described(error) if error and failed else None
    channel.send("test", id=test, outcome=outcome, error=described)
    if failed:
        for function in sorted(tracer.recent):
            channel.send("executed_by_test", id=test, function=function)


def watch_unittest(module: Any) -> None:
    """pytest gives its own result object to a `TestCase`, so it never comes through here."""
    outcomes = {
        "addSuccess": "passed",
        "addFailure": "failed",
        "addError": "failed",
        "addSubTest": "failed",
        "addUnexpectedSuccess": "failed",
        "addSkip": "skipped",
        "addExpectedFailure": "xfailed",
        "startTest": "",
        "stopTest": "stopped",
    }
    for name, outcome in outcomes.items():
        setattr(module.TestResult, name, _reporting(getattr(module.TestResult, name), outcome))


def _reporting(method: Callable[..., Any], outcome: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def report(result: Any, test: Any, *more: Any) -> Any:
        name = test.id().replace("__main__.", "").replace("unittest.loader._FailedTest.", "")
        if not outcome:
            result.failfast = False  # an old failure must not hide the others
            _open.add(name)
            started(name)
        elif outcome == "stopped":
            if name in _open:  # unittest reports no success after a skipped subtest
                ended(name, "passed")
            _open.discard(name)
        elif more[-1:] != (None,) and not hasattr(test, "test_case"):  # no subtest that went well
            _open.discard(name)
            ended(name, outcome, more[-1][1] if more and isinstance(more[-1], tuple) else None)
        return method(result, test, *more)

    return report
