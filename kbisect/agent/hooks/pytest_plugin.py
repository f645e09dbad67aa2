"""Reports each test's outcome from pytest's own hooks. Every pytest of a run loads it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
from typing import Any, Iterator

import pytest

from ..wire import channel
from . import errors, seeds, suites

# A pytest that one of the tests starts is part of that test.
_NESTED = "PYTEST_CURRENT_TEST" in os.environ


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Iterator[None]:
    outcome: Any = yield
    if outcome.excinfo:
        error = outcome.excinfo[1]
        channel.send("error", error=errors.described(error.__cause__ or error))


def pytest_configure(config: Any) -> None:
    if hasattr(config, "workerinput"):  # under xdist, the tests run in children
        seeds.seed_this_child()
    # Neither a file that no longer imports nor an old failure may hide what became of the others.
    if not _NESTED:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    if suites.only and not _NESTED:
        wanted = set(suites.only)
        # A case's id may hold an address or come from the library, so it is known by its turn.
        renamed = {id.partition("[")[0] for id in wanted - {item.nodeid for item in items}}
        items[:] = [n for n in items if n.nodeid in wanted or n.nodeid.partition("[")[0] in renamed]


def pytest_collectreport(report: Any) -> None:
    if report.nodeid.endswith(".py") and not report.failed and not _NESTED:
        suites.ended(report.nodeid, "skipped" if report.skipped else "collected")


def pytest_exception_interact(node: Any, call: Any) -> None:
    if call.when == "collect" and not _NESTED:
        error = call.excinfo.value
        is_wrapped = type(error).__name__ == "CollectError" and error.__cause__
        suites.ended(node.nodeid, "failed", error.__cause__ if is_wrapped else error)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_setup(item: Any) -> Iterator[None]:
    if not _NESTED:
        suites.started(item.nodeid)
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Iterator[None]:
    outcome: Any = yield
    report = outcome.get_result()
    if not _NESTED and (call.when == "call" or not report.passed):
        result = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        suites.ended(item.nodeid, result, call.excinfo and call.excinfo.value)
