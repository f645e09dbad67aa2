from kbisect.core.forecast import Forecast
from kbisect.model.target import Target
from kbisect.search.steps import Continue
from kbisect.store.journal import Record
from tests.core.fakes import PASSES


class Finished:
    slots = 1

    def __init__(self):
        self.runs = []

    def records(self):
        return self.runs


def left(forecast, tester, count, flaky=False):
    step = Continue((), ("a", "b"), count, likely=("a",), flaky=flaky)
    progress = forecast.after([step])
    tester.runs.append(Record(len(tester.runs), Target("a"), "search", PASSES))
    return progress.runs_left


def test_the_count_falls_with_each_run_and_rises_only_if_runs_disagree():
    tester = Finished()
    forecast = Forecast("commit", tester)
    assert [left(forecast, tester, count) for count in (6, 7, 6, 2, 4, 1)] == [6, 5, 4, 2, 2, 1]
    assert left(forecast, tester, 30, flaky=True) == 30
