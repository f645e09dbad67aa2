"""`kbisect check`: runs the probe at each of some versions, with no search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from kbisect.core.preparation import goal_of, set_up
from kbisect.drivers.check_table import Row, notable_differences, rows_of
from kbisect.model.errors import OutOfTime
from kbisect.model.observation import FIRST_SEED, Limits, Observation
from kbisect.model.options import Options
from kbisect.model.target import Target
from kbisect.session.opening import Command, open_session
from kbisect.session.tester import Request, Tester
from kbisect.store.folder import location
from kbisect.symptoms import bounds
from kbisect.symptoms.base import BadIf, at_face_value


def check(options: Options, refs: Sequence[str], command: Command) -> list[Row]:
    """A row for as many of the versions as the budget allows."""
    options.check()
    with open_session(options, location(options, "check"), command) as session:
        wanted = session.wanted
        tester = session.tester
        targets = [session.catalog.named(ref) for ref in refs]
        limits = wanted.watching(goal_of(session).limits)
        # With no good end to compare with, only a NaN loss is sure to be the symptom.
        limits = replace(limits, nan=limits.nan and "^loss$", stall=None)
        requests = [_request(target, limits, wanted) for target in targets]
        twice: list[Observation] = []
        with suppress(OutOfTime):
            set_up(session, targets[0])
            if wanted.needs_timeout and limits.timeout is None:
                (first,) = tester.observe(requests[:1])
                limits = replace(limits, timeout=bounds.hang_timeout(first))
                requests[1:] = [replace(request, limits=limits) for request in requests[1:]]
            twice = _run_all(list(dict.fromkeys(requests)), wanted, tester)

        runs = []
        for request in requests:
            record = next(filter(request.met_by, tester.records()), None)
            if record:
                runs.append((request.target, record.run))
        return rows_of(runs, wanted, twice)


def _request(target: Target, limits: Limits, wanted: BadIf) -> Request:
    request = Request(target, limits, plain=True, supply=True, seed=FIRST_SEED)
    return replace(request, timed=wanted.timed, values=not wanted.timed)


def _run_all(requests: list[Request], wanted: BadIf, tester: Tester) -> list[Observation]:
    """Returns two runs of the first version whose output differs, to show what is only noise."""
    runs = dict(zip(requests, tester.observe(requests), strict=True))
    if not wanted.any_output:
        return []
    passing = [request for request, run in runs.items() if at_face_value(run).value == "good"]
    for old, new in pairwise(passing):
        if notable_differences(runs[old], runs[new]):
            return tester.observe([new, new])
    return []
